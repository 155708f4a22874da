package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/plan"
)

// sortBeforeJoining moves a limit's sorting onto one table of the joins beneath it, if an index of that
// table has the order. The joins keep the order, and so can stop once the limit is reached.
func (r *rewriter) sortBeforeJoining(root plan.Node) plan.Node {
	return bottomUp(root, func(n plan.Node) plan.Node {
		limit, ok := n.(*plan.Limit)
		if !ok || limit.Count == nil || len(limit.Order) == 0 || len(limit.Partition) > 0 || limit.WithTies {
			return n
		}
		if input := r.sortedJoin(limit.Input, limit.Order); input != nil {
			return &plan.Limit{Input: input, Count: limit.Count, Offset: limit.Offset}
		}
		return n
	})
}

// sortedJoin returns nil unless n is a join that can be made to give its rows in order. It leaves alone
// a join in which some other table is filtered, for that may be the better place to start.
func (r *rewriter) sortedJoin(n plan.Node, order []plan.SortKey) plan.Node {
	j, ok := n.(*plan.Join)
	if !ok || j.Kind == plan.FullJoin {
		return nil
	}
	if !inRegion(j) {
		if left := r.sorted(j.Left, order); left != nil {
			return plan.WithInputs(j, left, j.Right)
		}
		return nil
	}
	g := newRegion(j)
	g.assign()
	for i, m := range g.members {
		others := slices.Delete(slices.Clone(g.members), i, i+1)
		if !all(others, func(other *member) bool { return len(other.terms) == 0 }) || varies(m.node) {
			continue
		}
		if first := r.sorted(m.filtered(), order); first != nil {
			m.node, m.terms = first, nil
			return g.join(slices.Insert(others, 0, m))
		}
	}
	return nil
}

func (r *rewriter) sorted(n plan.Node, order []plan.SortKey) plan.Node {
	if _, ok := n.(*plan.Join); ok {
		return r.sortedJoin(n, order)
	}
	if r.inOrder(n, r.ordering(order), limitedShare) == nil || r.cached && keyless(n) != nil {
		return nil
	}
	return &plan.Sort{Input: n, Order: order}
}
