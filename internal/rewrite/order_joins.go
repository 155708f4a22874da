package rewrite

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// orderJoins starts each nest of inner joins at its smallest member, and goes on to whichever adds the
// fewest rows among those that a term connects. Ties keep the written order.
func (r *rewriter) orderJoins(n plan.Node) plan.Node {
	j, ok := n.(*plan.Join)
	if !ok || !inRegion(j) {
		return plan.MapInputs(n, r.orderJoins)
	}
	g := newRegion(j)
	g.assign()
	candidates := make([]*candidate, len(g.members))
	for i, m := range g.members {
		m.node = r.orderJoins(m.node)
		candidates[i] = r.newCandidate(m, g)
	}
	if isSorted(g.members[0].node) {
		candidates[0].standing = leading
	}
	var order []*member
	var joined expr.ColumnSet
	for len(candidates) > 0 {
		for _, c := range candidates {
			c.ready = c.lateral.Within(joined)
			c.keyless = r.cached && keyless(push(c.filtered(), c.on)) != nil
		}
		best := slices.MinFunc(candidates, compareCandidates)
		candidates = slices.DeleteFunc(candidates, func(c *candidate) bool { return c == best })
		order, joined = append(order, best.member), joined.Union(plan.Produces(best.node))
		r.connect(best, candidates)
	}
	return g.join(order)
}

// candidate is a member that has yet to be joined.
type candidate struct {
	*member
	lateral  expr.ColumnSet // what it reads of other members
	ready    bool           // they have all been joined
	keyless  bool           // it would read a cached table with no key
	standing standing
	on       []*expr.Expr // the links that joining it now would complete
	rows     float64      // that it would give for each row so far
}

// standing is a candidate's claim to come next, the best first.
type standing uint8

const (
	leading  standing = iota // the join is to keep its order
	equated                  // an equality links it to what has been joined
	linked                   // some other term does
	varying                  // it changes each time that the region is run, so hashing it would not pay
	distant                  // its links are to members that have not been joined
	unlinked                 // it makes a cross product wherever it comes
)

func (r *rewriter) newCandidate(m *member, g *region) *candidate {
	n := m.filtered()
	c := &candidate{member: m, lateral: plan.Outer(n).Intersect(g.produces), standing: unlinked}
	if len(m.links) > 0 {
		c.standing, c.rows = distant, r.estimate(n)
		if c.lateral.Empty() && varies(n) {
			c.standing = varying
		}
	}
	if r.cached && r.remembers && plan.Events(n) { // so that it is they that wait for the keys
		c.standing = leading
	}
	m.place = -1
	return c
}

func compareCandidates(a, b *candidate) int {
	switch {
	case a.ready == b.ready && a.keyless == b.keyless:
		return cmp.Or(cmp.Compare(a.standing, b.standing), cmp.Compare(a.rows, b.rows))
	case a.ready && !b.ready, a.ready == b.ready && b.keyless:
		return -1
	}
	return 1
}

// connect gives the candidates the links that they alone keep open, now that another has been joined.
func (r *rewriter) connect(joined *candidate, candidates []*candidate) {
	joined.place = 0
	for _, l := range joined.links {
		open := slices.DeleteFunc(slices.Clone(l.members), func(m *member) bool { return m.place >= 0 })
		if len(open) != 1 {
			continue
		}
		c := candidates[slices.IndexFunc(candidates, func(c *candidate) bool { return c.member == open[0] })]
		c.on, c.standing = append(c.on, l.term), min(c.standing, linked)
		if _, ok := plan.AsEquality(l.term, plan.Produces(c.node)); ok {
			c.standing = equated
		}
		c.rows = r.estimateFiltered(c.node, slices.Concat(c.terms, c.on))
	}
}

// isSorted reports whether n's rows come in an order that was asked for.
func isSorted(n plan.Node) bool { return len(plan.OrderOf(n)) > 0 }

// varies reports whether n may give other rows when it is started again in the same run.
func varies(n plan.Node) bool {
	recalls := false
	eachNode(n, func(n plan.Node) {
		_, ok := n.(*plan.Recall)
		recalls = recalls || ok
	})
	return recalls || !plan.Outer(n).Empty()
}
