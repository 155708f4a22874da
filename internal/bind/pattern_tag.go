package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/pattern"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// patternTag is a name for the events that a pattern matches. A repeated one stands for its latest event within its
// repeat, and for them all outside.
type patternTag struct {
	source      *patternSource
	slots       []int // among the source's own
	latest, all *entry
}

func (b *patternBinder) findTag(name string) int {
	return slices.IndexFunc(b.tags, func(tag *patternTag) bool { return tag.latest.name == name })
}

// declare returns the number of a tag, which several events of one source may share.
func (b *patternBinder) declare(name sql.Name, source *patternSource) int {
	if i := b.findTag(name.Text); i >= 0 {
		if b.tags[i].source != source {
			fail(name.Pos, sqlerr.DuplicateAlias, "tag %q is used for two different sources", name.Text)
		} else if (b.tags[i].all != nil) != (b.repeats > 0) {
			fail(name.Pos, sqlerr.DuplicateAlias, "tag %q is used both inside and outside a repeat", name.Text)
		}
		return i
	}
	if len(b.tags) >= maxFromItems {
		fail(name.Pos, sqlerr.StatementTooComplex, "the pattern has more than %d tags", maxFromItems)
	}
	tag := &patternTag{source: source, latest: &entry{name: name.Text, joined: true}}
	for slot, c := range source.entry.columns {
		if c.name != "" {
			c.expr = b.tagColumn(name.Text+"."+c.name, c.expr.Type)
			tag.slots, tag.latest.columns = append(tag.slots, slot), append(tag.latest.columns, c)
		}
	}
	if b.repeats > 0 {
		tag.all = repeatedEntry(tag.latest, b.tagColumn(name.Text, recordOf(tag.latest.columns).Type.ArrayOf()))
	}
	b.tags, b.known = append(b.tags, tag), append(b.known, tag.latest)
	return len(b.tags) - 1
}

// tagColumn adds a column of the query that the pattern is in.
func (b *patternBinder) tagColumn(name string, t value.Type) *expr.Expr {
	id := b.parent.newColumn(name, t)
	b.tagged = b.tagged.With(id)
	return b.plan.Ref(id)
}

// repeatedEntry returns the entry whose name alone is an array of events, and whose columns are arrays of theirs.
func repeatedEntry(latest *entry, events *expr.Expr) *entry {
	e := &entry{name: latest.name, joined: true, scalar: true, repeated: true, columns: []column{{expr: events}}}
	for i, c := range latest.columns {
		if !c.expr.Type.Array {
			c.expr = function.Fields(events, i)
			e.columns = append(e.columns, c)
		}
	}
	return e
}

// subscripts binds the ends of an index, counted from 1.
func (s *scope) subscripts(operand sql.Expr, bound *expr.Expr, index sql.Index) []*expr.Expr {
	ends := s.exprs([]sql.Expr{index.Lower, index.Upper})
	for i, end := range ends {
		if end != nil && s.isRepeatedTag(operand, bound) {
			ends[i] = operator("+", operand.Position(), end, integer(1, value.Int4))
		}
	}
	return ends
}

// isRepeatedTag reports whether an expression was bound as one, and so has subscripts from 0.
func (s *scope) isRepeatedTag(e sql.Expr, bound *expr.Expr) bool {
	ref, ok := e.(*sql.ColumnRef)
	if !ok {
		return false
	}
	_, tag := s.findEntry("", ref.Name, ref.Pos)
	return tag != nil && tag.repeated && tag.columns[0].expr == bound
}

func (t *patternTag) definition() (d pattern.Tag) {
	for i, slot := range t.slots {
		d.Slots, d.Columns = append(d.Slots, len(t.source.computed)+slot), append(d.Columns, t.latest.columns[i].expr.Column)
	}
	if t.all != nil {
		d.All = t.all.columns[0].expr.Column
	}
	return d
}

// output returns its columns in the machine's rows.
func (t *patternTag) output() []expr.ColumnID {
	d := t.definition()
	if t.all != nil {
		return []expr.ColumnID{d.All}
	}
	return d.Columns
}

// patternEntries returns an entry for each tag, and one for the pattern that has all their columns. With several
// tags, each of those has its tag's name before its own, so that no two are alike.
func (s *scope) patternEntries(node plan.Node, tags []*patternTag, alias sql.Alias) (plan.Node, []*entry) {
	p, whole := s.project(node), &entry{name: alias.Name}
	var entries []*entry
	for _, tag := range tags {
		e := tag.latest
		if tag.all != nil {
			e = tag.all
		}
		for i, c := range e.columns {
			c.expr = p.ref(e.name+"."+c.name, c.expr)
			if e.columns[i] = c; c.name == "" {
				continue
			}
			if len(tags) > 1 {
				c.name = e.name + "_" + c.name
			}
			whole.columns = append(whole.columns, c)
		}
		e.schema = alias.Name
		entries = append(entries, s.adopt(e))
	}
	checkDistinctNames(entries, []*entry{whole}, alias.Pos)
	return p.done(), append(entries, s.adopt(whole.renamed(alias)))
}
