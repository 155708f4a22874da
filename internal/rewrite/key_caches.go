package rewrite

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// A cached table has only the rows that have been asked for. So a plan must come to it with a whole primary key, which is
// given by equalities in a filter or in the condition of a join whose right side it is in. This file has what brings plans
// into that form, and demand_keys.go what then sees to it that the keys are fetched.

// keyCaches turns a test of a cached table's key against a list or a subquery into a join with their distinct values.
func (r *rewriter) keyCaches(root plan.Node) plan.Node {
	if !r.cached {
		return root
	}
	return bottomUp(root, func(n plan.Node) plan.Node {
		switch n := n.(type) {
		case *plan.Filter:
			return filter(r.joinLists(n.Input, expr.Conjuncts(n.Test)))
		case *plan.Join:
			return r.keyJoin(n)
		}
		return n
	})
}

func (r *rewriter) keyJoin(j *plan.Join) plan.Node {
	terms, keys := expr.Conjuncts(j.On), keyColumns(j.Left)
	if j.Kind == plan.SemiJoin && slices.ContainsFunc(terms, func(term *expr.Expr) bool { return equates(term, keys) }) {
		return invert(j)
	} else if j.Kind == plan.InnerJoin {
		product := &plan.Join{Left: j.Left, Right: j.Right}
		if n, terms := r.joinLists(product, terms); n != product {
			return filter(n, terms)
		}
	} else if right, terms := r.joinLists(j.Right, terms); right != j.Right && j.Kind != plan.FullJoin {
		return &plan.Join{Kind: j.Kind, Left: j.Left, Right: right, On: conjunction(terms)}
	}
	return j
}

// joinLists returns n joined with each list that some terms look for a key in, and those terms with equalities instead.
func (r *rewriter) joinLists(n plan.Node, terms []*expr.Expr) (plan.Node, []*expr.Expr) {
	terms = slices.Clone(terms)
	for id := range keyColumns(n).All() {
		given := func(term *expr.Expr) bool { return equates(term, expr.SetOf(id)) }
		for i := 0; i < len(terms) && !slices.ContainsFunc(terms, given); i++ {
			if list := listFor(terms[i], id); list != nil && steady(list) && !list.Columns().Has(id) {
				element := r.newColumn("element", list.Type.Element())
				call := &expr.Expr{Op: expr.OpCall, Type: element.Type, Func: distinctElements, Args: []*expr.Expr{list}}
				n = &plan.Join{Left: n, Right: &plan.Expand{Calls: []*expr.Expr{call}, Columns: [][]expr.ColumnID{{element.Column}}}}
				terms[i] = expr.Test(expr.OpEqual, r.statement.Ref(id), element)
			}
		}
	}
	return n, terms
}

// listFor returns the array that a term says a column is in, or nil.
func listFor(term *expr.Expr, id expr.ColumnID) *expr.Expr {
	isColumn := func(e *expr.Expr) bool { return e.Op == expr.OpColumn && e.Column == id }
	if term.Op == expr.OpIn && isColumn(term.Args[0]) {
		return term.Args[1]
	} else if term.Op != expr.OpOr {
		return nil
	}
	list := &expr.Expr{Op: expr.OpCall, Func: elements}
	for _, arm := range disjuncts(term) {
		side := slices.IndexFunc(arm.Args, isColumn)
		if arm.Op != expr.OpEqual || side < 0 || arm.Args[side].Type.Array {
			return nil
		}
		list.Type, list.Args = arm.Args[side].Type.Plain().ArrayOf(), append(list.Args, arm.Args[1-side])
	}
	return list
}

var elements = &expr.Func{Name: "elements", Safe: true, Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
	return func(env *expr.Env) (_ value.Value, err error) {
		values := make([]value.Value, len(args))
		for i := 0; i < len(args) && err == nil; i++ {
			values[i], err = args[i](env)
		}
		return value.List(value.Pack(values...)), err
	}
}}

var distinctElements = &expr.Func{
	Name: "distinct_elements", Strict: true, Safe: true,
	Expand: func(_ *expr.Env, _ *expr.Expr, args []value.Value, yield func([]value.Value) error) (err error) {
		list := slices.DeleteFunc(args[0].List().AppendValues(nil), value.Value.IsNull)
		slices.SortFunc(list, value.Compare)
		list = slices.CompactFunc(list, func(a, b value.Value) bool { return value.Compare(a, b) == 0 })
		for i := 0; i < len(list) && err == nil; i++ {
			err = yield(list[i : i+1])
		}
		return err
	},
}

// keyColumns returns those that n produces of the keys that cached tables in it lack.
func keyColumns(n plan.Node) (columns expr.ColumnSet) {
	for _, scan := range keyless(n) {
		columns = columns.Union(columnsOf(scan.Indexes[0].Parts))
	}
	return columns.Intersect(plan.Produces(n))
}

func columnsOf(list []*expr.Expr) expr.ColumnSet { return expr.Test(expr.OpAnd, list...).Columns() }

// equates reports whether a term says what one of some columns is equal to.
func equates(term *expr.Expr, columns expr.ColumnSet) bool {
	return term.Op == expr.OpEqual &&
		slices.ContainsFunc(term.Args, func(side *expr.Expr) bool { return side.Op == expr.OpColumn && columns.Has(side.Column) })
}

// keyOf returns the primary key that some terms give a scan, or nil.
func keyOf(scan *plan.Scan, terms []*expr.Expr) (key []*expr.Expr) {
	found := restrictionsOf(scan, terms)
	for _, part := range scan.Indexes[0].Parts {
		given := found.find(part, expr.OpEqual)
		if given == nil || isNull(given) {
			return nil
		}
		key = append(key, given)
	}
	return key
}

// eachCached passes f each scan of a cached table in a tree, with the key that it is given there or nil.
func eachCached(n plan.Node, f func(scan *plan.Scan, key []*expr.Expr)) {
	input, terms := unfilter(n)
	if scan, ok := input.(*plan.Scan); ok && scan.Roster != nil {
		f(scan, keyOf(scan, terms))
	} else if j, ok := n.(*plan.Join); ok {
		eachCached(j.Left, f)
		eachCached(withCondition(j), f)
	} else {
		for _, input := range plan.Inputs(n) {
			eachCached(input, f)
		}
	}
}

// withCondition returns the right side of a join with the join's condition in it, if that can narrow what is read there.
func withCondition(j *plan.Join) plan.Node {
	if j.On == nil || j.Kind == plan.FullJoin || plan.CallsVolatile(j.Right) {
		return j.Right
	}
	terms, _ := advance(expr.Conjuncts(j.On), steady)
	return push(j.Right, terms)
}

// keyless returns the scans of cached tables in a tree that it gives no key.
func keyless(n plan.Node) (scans []*plan.Scan) {
	eachCached(n, func(scan *plan.Scan, key []*expr.Expr) {
		if key == nil {
			scans = append(scans, scan)
		}
	})
	return scans
}

// byKey returns a join with its condition in its right side if that gives a cached table its key, and otherwise nil.
func (r *rewriter) byKey(j *plan.Join) *plan.Join {
	if r.cached && len(keyless(withCondition(j))) < len(keyless(j.Right)) {
		return &plan.Join{Kind: j.Kind, Left: j.Left, Right: withCondition(j)}
	}
	return nil
}

// Unkeyed returns an error if a result of Physical would read a foreign table other than by its key.
func Unkeyed(s *plan.Statement) (err error) {
	var unread plan.Node // such as a scan for a key that is NULL
	plan.Walk(s.Root, func(n plan.Node) {
		if f, ok := n.(*plan.Filter); ok && f.Test.Op == expr.OpConst && !f.Test.Value.Bool() {
			unread = f.Input
		} else if scan, ok := n.(*plan.Scan); ok && err == nil && n != unread && scan.Relation.Foreign() && !scan.ByPrimaryKey() {
			err = errUnkeyed(scan.Relation)
		}
	})
	return err
}

func errUnkeyed(r *catalog.Relation) error {
	var names []string
	for _, part := range r.Indexes[0].Parts {
		names = append(names, r.Columns[part.Slot].Name)
	}
	return sqlerr.New(sqlerr.FeatureNotSupported, "foreign table %q can only be read by its key (%s)", r.Name, strings.Join(names, ", ")).
		WithDetail("Its cache has only the rows that have been asked for.").
		WithHint("Compare each column of the key, as it is, by = or IN with a value or with a column of another table. " +
			"For other queries, copy the whole table with CREATE SOURCE.")
}
