package plan

import "github.com/heddledb/heddle/internal/expr"

// usualColumns is as many as most nodes have, so that listing them takes no allocation.
const usualColumns = 32

// Defines returns the columns that n itself sets.
func Defines(n Node) expr.ColumnSet {
	ids := make([]expr.ColumnID, 0, usualColumns)
	visitor{define: func(id expr.ColumnID) { ids = append(ids, id) }}.visit(n)
	return expr.SetOf(ids...)
}

// Reads returns the columns that n itself reads, by ID or in expressions and their subqueries.
func Reads(n Node) expr.ColumnSet {
	ids := make([]expr.ColumnID, 0, usualColumns)
	var set expr.ColumnSet
	visitor{
		read: func(id *expr.ColumnID) { ids = append(ids, *id) },
		expr: func(e **expr.Expr) { set = set.Union((*e).Columns()) },
	}.visit(n)
	return set.With(ids...)
}

// Produces returns the columns that are set for each row of n.
func Produces(n Node) expr.ColumnSet {
	switch n := n.(type) {
	case *Aggregate:
		return Defines(n).With(n.GroupBy...)
	case *SetOp, *Recursive, *Temporal:
		return Defines(n)
	case *Insert:
		return expr.SetOf(n.Row.Columns...)
	case *With:
		return Produces(n.Body)
	case *Join:
		if n.Kind == SemiJoin || n.Kind == AntiJoin {
			return Produces(n.Left)
		}
	}
	set := Defines(n)
	visitor{input: func(input *Node) { set = set.Union(Produces(*input)) }}.visit(n)
	return set
}

// Outer returns the columns that are read within n and defined outside it.
func Outer(n Node) expr.ColumnSet {
	var read, defined expr.ColumnSet
	var gather func(*Node)
	gather = func(n *Node) {
		read, defined = read.Union(Reads(*n)), defined.Union(Defines(*n))
		visitor{input: gather}.visit(*n)
	}
	gather(&n)
	return read.Without(defined)
}

// Lateral reports whether the right side of j reads columns of the left.
func (j *Join) Lateral() bool {
	outer := Outer(j.Right)
	return !outer.Empty() && outer.Meets(Produces(j.Left))
}
