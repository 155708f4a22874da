package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// region is a nest of inner joins and filters taken apart, so that it can be put together in any order.
type region struct {
	members  []*member
	produces expr.ColumnSet
	terms    []*expr.Expr // as they were found, the lowest first

	links []*link
	gate  []*expr.Expr // the terms that read no member
}

// member is one of the things that a region joins.
type member struct {
	node  plan.Node
	terms []*expr.Expr // those that read no other member
	links []*link
	place int // in the order of joining
}

// link is a term that reads several members.
type link struct {
	term    *expr.Expr
	members []*member
}

func inRegion(n plan.Node) bool {
	switch n := n.(type) {
	case *plan.Join:
		return n.Kind == plan.InnerJoin && steady(n.On)
	case *plan.Filter:
		return steady(n.Test)
	}
	return false
}

func newRegion(n *plan.Join) *region {
	g := &region{produces: plan.Produces(n)}
	g.gather(n)
	return g
}

func (g *region) gather(n plan.Node) {
	if !inRegion(n) {
		g.members = append(g.members, &member{node: n})
		return
	}
	for _, input := range plan.Inputs(n) {
		g.gather(input)
	}
	plan.Exprs(n, func(test *expr.Expr) { g.terms = append(g.terms, expr.Conjuncts(test)...) })
}

// assign shares out the region's terms, and then some more.
func (g *region) assign(more ...[]*expr.Expr) {
	owners := map[expr.ColumnID]*member{}
	for _, m := range g.members {
		for id := range plan.Produces(m.node).All() {
			owners[id] = m
		}
	}
	for _, term := range append(g.terms, slices.Concat(more...)...) {
		l := &link{term: term}
		for id := range term.Columns().All() {
			if m := owners[id]; m != nil && !slices.Contains(l.members, m) {
				l.members = append(l.members, m)
			}
		}
		switch len(l.members) {
		case 0:
			g.gate = append(g.gate, term)
		case 1:
			l.members[0].terms = append(l.members[0].terms, term)
		default:
			g.links = append(g.links, l)
			for _, m := range l.members {
				m.links = append(m.links, l)
			}
		}
	}
}

// join puts the members together from the left, with each link at the first join that can test it.
func (g *region) join(order []*member) plan.Node {
	for place, m := range order {
		m.place = place
	}
	conditions := make([][]*expr.Expr, len(order))
	for _, l := range g.links {
		last := slices.MaxFunc(l.members, func(a, b *member) int { return a.place - b.place })
		conditions[last.place] = append(conditions[last.place], l.term)
	}
	n := order[0].filtered()
	for _, m := range order[1:] {
		n = &plan.Join{Left: n, Right: m.filtered(), On: conjunction(conditions[m.place])}
	}
	return filter(n, g.gate)
}

func (m *member) filtered() plan.Node { return filter(m.node, m.terms) }
