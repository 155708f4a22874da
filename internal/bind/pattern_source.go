package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/pattern"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// patternSource is a relation that a pattern names. It is one input, however often it is named.
type patternSource struct {
	*projection     // its rows, and the values that the machine cannot compute
	identity    any // its *catalog.Relation or *commonTable
	entry       *entry
	own         []expr.ColumnID
	relation    bool // it gives no events of its own

	wanted []*expr.Expr // each a test that the events of one of its steps must pass
	all    bool         // one of them has no such test
}

func (b *patternBinder) findSource(name sql.QualifiedName) int {
	var identity any
	if table := b.findCommonTable(name); table != nil {
		identity = table
	} else {
		r, _ := b.findRelation(name)
		b.source.record(name.Schema, name.Name, r)
		identity = r
	}
	if i := slices.IndexFunc(b.sources, func(s *patternSource) bool { return s.identity == identity }); i >= 0 {
		return i
	}
	if len(b.sources) >= maxFromItems {
		fail(name.Pos, sqlerr.StatementTooComplex, "the pattern has more than %d sources", maxFromItems)
	}
	node, e := b.tableRef(&sql.TableRef{QualifiedName: name})
	source := &patternSource{projection: b.project(node), identity: identity, entry: e, relation: !plan.Events(node)}
	for _, c := range e.columns {
		source.own = append(source.own, c.expr.Column)
	}
	b.sources = append(b.sources, source)
	return len(b.sources) - 1
}

// event binds tag=source(filters), and returns its tag if it has one. In the filters, a column's name alone, or after
// the source's or the tag's, is that of the event at hand.
func (b *patternBinder) event(n *pattern.Node, p *sql.Pattern, earlier []*entry) (added []*entry) {
	b.shaped(p.Source)
	n.Input, n.Tag = b.findSource(p.Relation), pattern.NoTag
	source := b.sources[n.Input]
	plain := &entry{columns: source.entry.columns}
	named := func(name string) []*entry { return []*entry{{name: name, columns: plain.columns, joined: true}} }
	entries := withTags(named(p.Relation.Name), earlier)
	if p.Tag.Text != "" {
		n.Tag = b.declare(p.Tag, source)
		entries, added = withTags(entries, named(p.Tag.Text)), []*entry{b.tags[n.Tag].latest}
	}
	var terms []*expr.Expr
	for _, arg := range p.Args {
		const construct = "a pattern's filter"
		position := arg.Expr.Position()
		test := source.hoist(asBoolean(b.over(append(entries, plain), arg.Expr, construct), construct, position))
		terms = append(terms, b.sealed(test, position, source.slots()...))
	}
	n.Test = expr.And(terms...)
	source.want(n.Test)
	return added
}

// hoist returns a test with what only a plan can evaluate made columns of the input. A relation's rows would change
// with those values, and seem to be events, so it has none.
func (s *patternSource) hoist(test *expr.Expr) *expr.Expr {
	return expr.Rewrite(test, func(e *expr.Expr) *expr.Expr {
		if s.relation || !needsPlan(e) || !e.Columns().Within(expr.SetOf(s.own...)) {
			return nil
		}
		return s.plan.Ref(s.compute("", e))
	})
}

// slots returns the columns of the input. The computed ones are first, so that a stream may gain more of its own.
func (s *patternSource) slots() (columns []expr.ColumnID) {
	for _, c := range s.computed {
		columns = append(columns, c.Column)
	}
	return append(columns, s.own...)
}

// want notes the terms of a test that can be applied before the machine. One that may fail is not among them, as it
// would cost the other steps their event.
func (s *patternSource) want(test *expr.Expr) {
	own := expr.SetOf(s.own...)
	early := expr.And(slices.DeleteFunc(expr.Conjuncts(test), func(term *expr.Expr) bool {
		return term.CanFail() || !term.Columns().Within(own)
	})...)
	if early == nil {
		s.all = true
	} else if !slices.ContainsFunc(s.wanted, func(other *expr.Expr) bool { return expr.Equal(other, early) }) {
		s.wanted = append(s.wanted, early)
	}
}

func (s *patternSource) arm(position int) plan.Arm {
	switch {
	case s.all:
	case len(s.wanted) == 1:
		s.node = filter(s.node, s.wanted[0])
	default:
		s.node = filter(s.node, expr.Test(expr.OpOr, s.wanted...))
	}
	arm := plan.Arm{Input: s.done(), Columns: s.slots()}
	if !plan.Outer(arm.Input).Empty() {
		panic(raise(sqlerr.Unsupported("a pattern that depends on the row of another query"), position))
	}
	return arm
}
