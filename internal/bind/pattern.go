package bind

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/pattern"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// patternBinder is the state of one pattern. Its scope is that of the pattern's own expressions.
type patternBinder struct {
	*scope
	sources []*patternSource
	tags    []*patternTag
	tagged  expr.ColumnSet // all the columns by which tags are read
	repeats int            // that the part being bound is the repeated operand of
	shape   strings.Builder
}

// patternTable binds a pattern, which sees nothing else of this FROM.
func (s *scope) patternTable(table *sql.PatternTable) (plan.Node, []*entry) {
	entries, lacksHistory := s.entries, s.lacksHistory
	s.entries = nil
	b := &patternBinder{scope: s.child()}
	root, _ := b.part(table.Pattern, nil)
	s.entries, s.lacksHistory = entries, lacksHistory // history would be of no use to a pattern

	definition := &pattern.Definition{Root: root, Shape: b.shape.String()}
	node := &plan.Temporal{Machine: definition}
	for _, source := range b.sources {
		arm := source.arm(table.Pos)
		node.Inputs = append(node.Inputs, arm)
		definition.Inputs = append(definition.Inputs, pattern.Input{Columns: arm.Columns, Relation: source.relation})
	}
	for _, tag := range b.tags {
		definition.Tags = append(definition.Tags, tag.definition())
		node.Columns = append(node.Columns, tag.output()...)
	}
	return s.patternEntries(node, b.tags, table.Alias)
}

var patternOps = [...]pattern.Op{
	sql.PatternEvent: pattern.Event, sql.PatternInterval: pattern.Timer, sql.PatternAt: pattern.Timer,
	sql.PatternEvery: pattern.Every, sql.PatternNot: pattern.Not, sql.PatternSequence: pattern.Sequence,
	sql.PatternAnd: pattern.And, sql.PatternOr: pattern.Or, sql.PatternRepeat: pattern.Repeat,
	sql.PatternWithin: pattern.Guard, sql.PatternWhile: pattern.Guard,
}

// part binds a part of the pattern that may read some earlier tags. It also returns the tags that its matches add.
func (b *patternBinder) part(p *sql.Pattern, earlier []*entry) (n *pattern.Node, added []*entry) {
	n = &pattern.Node{Op: patternOps[p.Op], Text: p.Source}
	b.shape.WriteString(n.Op.String() + "(")
	for i, operand := range p.Operands {
		child, tags := b.operand(p, i, operand, earlier, added)
		n.Operands, added = append(n.Operands, child), withTags(added, tags)
	}
	switch p.Op {
	case sql.PatternEvent:
		added = b.event(n, p, earlier)
	case sql.PatternInterval, sql.PatternWithin:
		construct := "a pattern's timer"
		n.Period = b.sealed(asPeriod(b.over(earlier, p.Args[0].Expr, construct), construct, p.Pos), p.Pos)
	case sql.PatternAt:
		n.Calendar = b.calendar(p)
	case sql.PatternEvery:
		b.distinct(n, p, withTags(earlier, added))
	case sql.PatternWhile:
		n.Test = b.sealed(asBoolean(b.over(withTags(earlier, added), p.Args[0].Expr, "while"), "while", p.Pos), p.Pos)
		b.shaped(p.Source)
	default:
	}
	n.Least, n.Most = b.count(p.Least, earlier), b.count(p.Most, earlier)
	b.shape.WriteString(")")
	return n, added
}

// operand binds one of a part's operands, given the tags that those before it add.
func (b *patternBinder) operand(p *sql.Pattern, i int, operand *sql.Pattern, earlier, before []*entry) (
	*pattern.Node, []*entry,
) {
	if p.Op == sql.PatternSequence {
		return b.part(operand, withTags(earlier, before))
	}
	if p.Op != sql.PatternRepeat || i > 0 {
		return b.part(operand, earlier)
	}
	b.repeats++
	n, added := b.part(operand, earlier)
	b.repeats--
	for j, e := range added {
		added[j] = b.tags[b.findTag(e.name)].all
	}
	return n, added
}

// withTags returns two lists of tags as one, in which the later of two with one name counts.
func withTags(earlier, later []*entry) []*entry {
	if len(later) == 0 {
		return earlier
	}
	hidden := func(e *entry) bool {
		return slices.ContainsFunc(later, func(l *entry) bool { return l.name == e.name })
	}
	return append(slices.DeleteFunc(slices.Clone(earlier), hidden), later...)
}

// shaped adds some of the pattern's text to what saved state depends on.
func (b *patternBinder) shaped(text string) { b.shape.WriteString(sql.Canonical(text) + ";") }

// over binds an expression that may read some entries.
func (b *patternBinder) over(entries []*entry, e sql.Expr, construct string) *expr.Expr {
	b.entries = entries
	bound := b.exprIn(clause{name: construct}, e)
	b.entries = nil
	return bound
}

// sealed returns an expression as the machine takes it. It may read only tags and the given columns.
func (b *patternBinder) sealed(e *expr.Expr, position int, columns ...expr.ColumnID) *expr.Expr {
	if e.Contains(needsPlan) {
		err := sqlerr.Unsupported("a subquery, a variable or a changing function in this part of a pattern")
		panic(raise(err.WithHint("They work in the filter of a stream, where they must not depend on a tag."), position))
	}
	if !e.Columns().Within(b.tagged.With(columns...)) {
		panic(raise(sqlerr.Unsupported("a pattern that depends on the row of another query"), position))
	}
	pinning{b.source.zone, true}.expr(e)
	return expr.Fold(e, b.source.zone)
}

// needsPlan reports whether a node is one that a machine cannot evaluate.
func needsPlan(e *expr.Expr) bool {
	return e.Query != nil || e.Op == expr.OpCall && e.Func.Volatility > expr.Zoned
}

// count binds a bound of a repeat or of timer:withinmax, which may be absent.
func (b *patternBinder) count(e sql.StoredExpr, earlier []*entry) *expr.Expr {
	if b.shaped(e.Source); e.Expr == nil {
		return nil
	}
	const construct = "a pattern's count"
	position := e.Expr.Position()
	return b.sealed(argument(b.over(earlier, e.Expr, construct), value.Int8.Type(), construct, position), position)
}

// distinct binds the arguments of every-distinct: keys, which read tags, and last perhaps a constant interval.
func (b *patternBinder) distinct(n *pattern.Node, p *sql.Pattern, tags []*entry) {
	const construct = "every-distinct"
	for i, arg := range p.Args {
		e, position := b.over(tags, arg.Expr, construct), arg.Expr.Position()
		switch {
		case !e.Columns().Empty():
			n.Keys = append(n.Keys, b.sealed(asKey(e, position), position))
			b.shaped(arg.Source)
		case i > 0 && i == len(p.Args)-1 && (e.Type.Is(value.Interval) || e.Type.Is(value.Unknown)):
			n.Period = b.sealed(asPeriod(e, construct, position), position)
		default:
			err := sqlerr.New(sqlerr.InvalidParameterValue, "a key of every-distinct must depend on a tag")
			panic(raise(err.WithHint("A period comes last, with its unit: every-distinct(a.id, 10 sec)."), position))
		}
	}
}
