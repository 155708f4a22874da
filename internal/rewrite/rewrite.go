// Package rewrite owns the rewrites that turn a bound plan into one that is cheap to run. Each gives the
// same rows. None moves or copies a volatile expression, and a test that can fail stays behind those that
// were written before it, except that a join's tests go to its sides, as they do in PostgreSQL.
// It reads no rows, and knows of tables only their definitions and sizes.
package rewrite

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// rewrite is given a tree: the plan of the statement or of one subquery, after the subqueries within it.
type rewrite func(*rewriter, plan.Node) plan.Node

var logical = []rewrite{
	(*rewriter).foldConstants,
	(*rewriter).factorDisjunctions,
	(*rewriter).inlineAliases,
	(*rewriter).joinSubqueries,
	(*rewriter).reduceOuterJoins,
	(*rewriter).keyCaches,
	(*rewriter).pushFilters,
	(*rewriter).orderJoins,
	(*rewriter).dropUnused,
}

var physical = []rewrite{
	(*rewriter).seekAcrossPartitions,
	(*rewriter).invertSemiJoins,
	(*rewriter).sortBeforeJoining,
	(*rewriter).orderJoins,
	(*rewriter).chooseJoinMethods,
	(*rewriter).seekExtremes,
	(*rewriter).chooseIndexes,
}

// Logical returns s after the rewrites that suit both running it once and keeping it. Calls that depend
// on the time zone are folded unless zone is nil.
func Logical(s *plan.Statement, zone *time.Location) *plan.Statement {
	r := newRewriter(s)
	r.zone = zone
	r.applyEach(logical)
	return &r.statement
}

// Physical returns the result of Logical with its indexes and join methods chosen, for running once.
// Rows gives the present size of a table.
func Physical(s *plan.Statement, rows func(catalog.ID) int) *plan.Statement {
	r := newRewriter(s)
	r.rows = rows
	r.apply(physical) // all on one tree before the next, so that an Access shares its subqueries with its filter
	r.demandKeys(false)
	return &r.statement
}

type rewriter struct {
	statement plan.Statement
	zone      *time.Location
	rows      func(catalog.ID) int // nil if sizes are unknown

	nested bool           // there are subqueries
	cached bool           // there are scans of cached tables
	output expr.ColumnSet // of the statement
	wanted expr.ColumnSet // of the tree that is being rewritten

	// Of a query that is to be kept:
	remembers bool // as plan.Remembers has it
	clocked   bool // it reads the clock
	places    int  // of machines, so far
	err       error
}

func newRewriter(s *plan.Statement) *rewriter {
	r := &rewriter{statement: *s, output: expr.SetOf(s.Output...)}
	r.statement.Columns = slices.Clip(s.Columns) // a pass may add some
	plan.Walk(s.Root, func(n plan.Node) {
		scan, ok := n.(*plan.Scan)
		r.cached = r.cached || ok && scan.Roster != nil
		plan.Exprs(n, func(e *expr.Expr) { r.nested = r.nested || e.HasSubquery() })
	})
	return r
}

// applyEach finishes one rewrite on the whole statement before it begins the next.
func (r *rewriter) applyEach(rewrites []rewrite) {
	for i := range rewrites {
		r.apply(rewrites[i : i+1])
	}
}

func (r *rewriter) apply(rewrites []rewrite) {
	r.statement.Root = r.tree(r.statement.Root, r.output, rewrites)
}

func (r *rewriter) tree(root plan.Node, wanted expr.ColumnSet, rewrites []rewrite) plan.Node {
	if r.nested {
		root = bottomUp(root, func(n plan.Node) plan.Node {
			return plan.MapExprs(n, func(e *expr.Expr) *expr.Expr { return r.subqueries(e, rewrites) })
		})
	}
	r.wanted = wanted
	for _, rewrite := range rewrites {
		root = rewrite(r, root)
	}
	return root
}

func (r *rewriter) subqueries(e *expr.Expr, rewrites []rewrite) *expr.Expr {
	e = e.MapArgs(func(arg *expr.Expr) *expr.Expr { return r.subqueries(arg, rewrites) })
	if e.Query == nil {
		return e
	}
	root := r.tree(rootOf(e), wantedBy(e), rewrites)
	if root == rootOf(e) {
		return e
	}
	changed := *e
	changed.Query = plan.NewSubquery(root)
	return &changed
}

func rootOf(subquery *expr.Expr) plan.Node { return subquery.Query.(*plan.Subquery).Root }

// wantedBy returns the columns that an expression reads in the rows of its subquery.
func wantedBy(subquery *expr.Expr) expr.ColumnSet {
	if subquery.Op == expr.OpAnyRow {
		return subquery.Args[0].Columns()
	}
	return expr.SetOf(subquery.Column)
}

// bottomUp applies f to each node of a tree, after its inputs.
func bottomUp(n plan.Node, f func(plan.Node) plan.Node) plan.Node {
	return f(plan.MapInputs(n, func(input plan.Node) plan.Node { return bottomUp(input, f) }))
}

// topDown applies f to each node of a tree, and then to the inputs of what f returned.
func topDown(n plan.Node, f func(plan.Node) plan.Node) plan.Node {
	return plan.MapInputs(f(n), func(input plan.Node) plan.Node { return topDown(input, f) })
}

// eachNode passes f each node of a tree, after its inputs.
func eachNode(root plan.Node, f func(plan.Node)) {
	bottomUp(root, func(n plan.Node) plan.Node {
		f(n)
		return n
	})
}
