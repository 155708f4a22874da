package plan

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
)

// Subquery is a plan inside an expression. It implements expr.Subquery, and is immutable.
type Subquery struct {
	Root Node

	produces, outer expr.ColumnSet
	volatile        bool
}

// NewSubquery returns the subquery that runs root.
func NewSubquery(root Node) *Subquery {
	return &Subquery{Root: root, produces: Produces(root), outer: Outer(root), volatile: CallsVolatile(root)}
}

// Produces is the columns that q sets for each row.
func (q *Subquery) Produces() expr.ColumnSet { return q.produces }

// Outer is the columns of enclosing queries that q reads.
func (q *Subquery) Outer() expr.ColumnSet { return q.outer }

// Subqueries passes f each subquery of e, but not those within them.
func Subqueries(e *expr.Expr, f func(*Subquery)) {
	if e.Query != nil {
		f(e.Query.(*Subquery))
	}
	for _, arg := range e.Args {
		Subqueries(arg, f)
	}
}

// Volatile reports whether e, which may be nil, calls a volatile function, even within a subquery.
func Volatile(e *expr.Expr) bool {
	return e != nil && (e.Op == expr.OpCall && e.Func.Volatility == expr.Volatile ||
		e.Query != nil && e.Query.(*Subquery).volatile || slices.ContainsFunc(e.Args, Volatile))
}

// CallsVolatile reports whether any expression of a plan is Volatile.
func CallsVolatile(n Node) bool {
	found := false
	visitor{
		input: func(input *Node) { found = found || CallsVolatile(*input) },
		expr:  func(e **expr.Expr) { found = found || Volatile(*e) },
	}.visit(n)
	return found
}
