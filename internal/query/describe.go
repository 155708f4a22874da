package query

import (
	"cmp"
	"fmt"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

var (
	joinNames = [...]string{
		plan.InnerJoin: "Join", plan.LeftJoin: "Left Join", plan.FullJoin: "Full Join",
		plan.SemiJoin: "Semi Join", plan.AntiJoin: "Anti Join",
	}
	setNames = [...]string{
		plan.UnionAll: "Union All", plan.Intersect: "Intersect", plan.IntersectAll: "Intersect All",
		plan.Except: "Except", plan.ExceptAll: "Except All",
	}
	waitNames = [...]string{plan.Block: "", plan.NoWait: " nowait", plan.SkipLocked: " skip locked"}
)

// describe returns a node's line in a plan.
func (x *explainer) describe(n plan.Node) string {
	switch n := n.(type) {
	case *plan.Scan:
		return x.scan(n)
	case *plan.Values:
		return fmt.Sprintf("Values (%d)", len(n.Rows))
	case *plan.Expand:
		return list("Expand ", n.Calls, x.expr)
	case *plan.Filter:
		return "Filter " + x.expr(n.Test)
	case *plan.Barrier:
		return "Barrier"
	case *plan.Demand:
		return "Fetch from " + n.Table.Name + list(" by ", n.Key, x.name)
	case *plan.Compute:
		return "Compute" + list(" ", n.Columns, x.computed)
	case *plan.Join:
		return joinMethod(n) + " " + joinNames[n.Kind] + x.clause("on", n.On)
	case *plan.Aggregate:
		return "Aggregate" + list(" ", n.Calls, x.aggregateCall) + list(" by ", n.GroupBy, x.name)
	case *plan.Window:
		return "Window" + list(" ", n.Calls, x.windowCall) + x.arrangement(n.Partition, n.Order)
	case *plan.Sort:
		return list("Sort by ", n.Order, x.sortKey)
	case *plan.Limit:
		return x.limit(n)
	case *plan.SetOp:
		return setNames[n.Kind]
	case *plan.With:
		return fmt.Sprintf("With %d", n.ID)
	case *plan.Recursive:
		return fmt.Sprintf("Recursive %d", n.ID)
	case *plan.Recall:
		return fmt.Sprintf("Recall %d", n.ID)
	case *plan.Temporal:
		return n.Machine.String()
	case *plan.Instant:
		return "Instant"
	case *plan.Occur:
		return "Occur"
	case *plan.Gather:
		return x.gather(n)
	case *plan.Insert:
		return "Insert on " + n.Table.Name + conflictAction(n.OnConflict)
	case *plan.Update:
		return "Update on " + n.Target.Table.Name
	case *plan.Delete:
		return "Delete on " + n.Target.Table.Name
	case *plan.Lock:
		return "Lock rows of " + n.Target.Table.Name + waitNames[n.Wait]
	}
	return "Supplied rows"
}

func (x *explainer) scan(n *plan.Scan) string {
	target := " on " + n.Relation.Name
	if n.Alias != "" && n.Alias != n.Relation.Name {
		target += " " + n.Alias
	}
	a := n.Access
	if a == nil {
		return "Seq Scan" + target
	}
	var keys []string
	parts := n.Indexes[a.Index].Parts
	for i, e := range a.Equal {
		if seeksNull(e) {
			keys = append(keys, x.expr(parts[i])+" IS NULL")
		} else {
			keys = append(keys, x.expr(parts[i])+x.clause("=", e))
		}
	}
	for i, e := range []*expr.Expr{a.In, a.Spans, a.Low, a.High} {
		if e != nil {
			keys = append(keys, x.expr(parts[len(a.Equal)])+x.clause([]string{"= ANY", "IN", ">=", "<="}[i], e))
		}
	}
	method := "Index Scan"
	if a.Reverse {
		method += " Backward"
	}
	index := cmp.Or(n.Relation.Indexes[a.Index].Name, "row order")
	if a.Index == n.Relation.ExpiryIndex() {
		index = "expiry order"
	}
	return method + " using " + index + target + list(": ", keys, func(key string) string { return key })
}

func (x *explainer) gather(n *plan.Gather) string {
	text := "Gather from " + cmp.Or(list("the partitions of ", n.Keys, x.expr), "all partitions")
	if n.Sorted {
		text += x.arrangement(nil, n.Order)
	}
	return text
}

// whereabouts says what it means for a node that it is not in a share.
func whereabouts(n plan.Node) string {
	switch n := n.(type) {
	case *plan.Scan:
		switch {
		case !n.Relation.Partitioned():
		case n.Access != nil && n.Access.In == nil && givesUniqueKey(n):
			return "  (asks one partition)"
		default:
			return "  (asks the partitions)"
		}
	case *plan.Join:
		if left, right := plan.Partitioned(n.Left), plan.Partitioned(n.Right); left && right {
			return "  (at the merge: not colocated)"
		} else if left || right {
			return "  (at the merge)"
		}
	}
	return ""
}

func (x *explainer) computed(c plan.Computed) string { return x.name(c.Column) + x.clause("=", c.Expr) }

func joinMethod(n *plan.Join) string {
	if n.Lateral() {
		return "Lookup"
	}
	if equalities, _ := plan.SplitEqualities(n.On, plan.Produces(n.Right)); equalities != nil {
		return "Hash"
	}
	return "Nested Loop"
}

func (x *explainer) limit(n *plan.Limit) string {
	text := "Limit" + x.clause("to", n.Count) + x.clause("after", n.Offset) + x.arrangement(n.Partition, n.Order)
	if n.WithTies {
		text += " with ties"
	}
	return text
}

func (x *explainer) aggregateCall(c plan.AggregateCall) string {
	opening := ""
	if c.Distinct {
		opening = "DISTINCT "
	}
	args := cmp.Or(list(opening, c.Args, x.expr), "*") + list(" order by ", c.Order, x.sortKey)
	return c.Func.Name + "(" + args + ")" + x.clause("where", c.Filter)
}

func (x *explainer) windowCall(c plan.WindowCall) string {
	name := c.Name
	if c.Aggregate != nil {
		name = c.Aggregate.Name
	}
	return name + "(" + list("", c.Args, x.name) + ")"
}

func (x *explainer) arrangement(partition []expr.ColumnID, order []plan.SortKey) string {
	return list(" for each ", partition, x.name) + list(" order by ", order, x.sortKey)
}

func (x *explainer) sortKey(key plan.SortKey) string {
	text := x.name(key.Column)
	if key.Descending {
		text += " DESC"
	}
	switch key.NullsFirst {
	case key.Descending:
		return text
	case true:
		return text + " NULLS FIRST"
	}
	return text + " NULLS LAST"
}

func conflictAction(on *plan.OnConflict) string {
	switch {
	case on == nil:
		return ""
	case on.Update == nil:
		return ", on conflict do nothing"
	}
	return ", on conflict do update"
}
