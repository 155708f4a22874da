package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// followClock turns each expression over now() and a relation into a column, which a machine beneath its node keeps
// current. So no other operator knows the time. It comes after the tests have been pushed down, and holds few rows.
func (r *rewriter) followClock(root plan.Node) plan.Node {
	if !r.clocked {
		return root
	}
	return r.timeless(root, r.wanted)
}

// timeless returns a tree that does not read the clock, and still gives the needed columns.
func (r *rewriter) timeless(n plan.Node, need expr.ColumnSet) plan.Node {
	if nodeReadsClock(n) {
		n = r.sampleFor(plan.MapExprs(plan.MapExprs(n, r.withoutLets), r.testWithin), need)
	}
	need = need.Union(plan.Reads(n))
	if j, ok := n.(*plan.Join); ok {
		need = need.Union(plan.Outer(j.Right))
	}
	return plan.MapInputs(n, func(input plan.Node) plan.Node { return r.timeless(input, need) })
}

// maxUnfoldedNodes bounds what an expression over the clock may gain when the values that it names are written out.
const maxUnfoldedNodes = 1000

// withoutLets writes out the values that e names, so that each part of it can be evaluated alone.
func (r *rewriter) withoutLets(e *expr.Expr) *expr.Expr {
	if e = e.MapArgs(r.withoutLets); e.Op != expr.OpLet || !readsClock(e) {
		return e
	}
	body := expr.Substitute(e.Args[1], map[expr.ColumnID]*expr.Expr{e.Column: e.Args[0]})
	if body.Columns().Has(e.Column) || size(body) > size(e.Args[1])+maxUnfoldedNodes {
		r.refuse(sqlerr.New(sqlerr.StatementTooComplex, "an expression over now() is too complex to keep"))
		return expr.Const(value.Null, e.Type)
	}
	return body.As(e.Type)
}

// testWithin moves the test of each ANY that reads the clock into its subquery, among the rows that it is about.
func (r *rewriter) testWithin(e *expr.Expr) *expr.Expr {
	if e.Op != expr.OpAnyRow || !readsClock(e) {
		return e.MapArgs(r.testWithin)
	}
	rows, moved := &plan.Compute{Input: rootOf(e)}, *e
	test := r.compute(rows, "test", e.Args[0])
	moved.Args, moved.Query = []*expr.Expr{test}, plan.NewSubquery(r.timeless(rows, test.Columns()))
	return &moved
}

// sampleFor returns a tree in place of n, whose own top does not read the clock.
func (r *rewriter) sampleFor(n plan.Node, need expr.ColumnSet) plan.Node {
	if !nodeReadsClock(n) {
		return n
	}
	switch n := n.(type) {
	case *plan.Filter:
		before, rest := advance(expr.Conjuncts(n.Test), func(term *expr.Expr) bool { return !readsClock(term) })
		return r.sampleInput(&plan.Filter{Input: filter(n.Input, before), Test: expr.And(rest...)}, need)
	case *plan.Compute:
		own := plan.Defines(n)
		for i, c := range slices.Backward(n.Columns) {
			if readsClock(c.Expr) && c.Expr.Columns().Meets(own) {
				before := &plan.Compute{Input: n.Input, Columns: n.Columns[:i]}
				return r.sampleFor(&plan.Compute{Input: before, Columns: n.Columns[i:]}, need)
			}
		}
		return r.sampleInput(n, need)
	case *plan.Aggregate:
		return r.sampleInput(n, expr.ColumnSet{})
	case *plan.Join:
		return r.sampleForJoin(n, need)
	case *plan.Values, *plan.Expand:
		s := r.newSampling()
		rows := plan.MapExprs(n, s.read)
		return &plan.Join{Left: s.over(oneRow(), expr.ColumnSet{}), Right: rows}
	}
	r.refuse(sqlerr.Unsupported("keeping a query whose LIMIT, OFFSET or frame depends on the time"))
	return n
}

// sampleForJoin samples the pairs that pass the other terms. A join that is not inner must know whether there is one,
// and asks in a subquery.
func (r *rewriter) sampleForJoin(n *plan.Join, need expr.ColumnSet) plan.Node {
	before, rest := advance(expr.Conjuncts(n.On), func(term *expr.Expr) bool { return !readsClock(term) })
	j := &plan.Join{Kind: n.Kind, Left: n.Left, Right: n.Right, On: conjunction(before)}
	if n.Kind == plan.InnerJoin {
		return r.sampleFor(filter(j, rest), need)
	}
	passes := expr.Test(expr.OpExists)
	passes.Query = plan.NewSubquery(r.timeless(filter(oneRow(), rest), expr.ColumnSet{}))
	j.On = expr.And(j.On, passes)
	return j
}

func (r *rewriter) sampleInput(n plan.Node, need expr.ColumnSet) plan.Node {
	s := r.newSampling()
	n = plan.MapExprs(n, s.read)
	return plan.MapInputs(n, func(input plan.Node) plan.Node { return s.over(input, need.Union(plan.Reads(n))) })
}

// sampling gathers what one node wants of the clock.
type sampling struct {
	*rewriter
	now      *expr.Expr
	machine  *temporal.Sample
	outcomes []expr.ColumnID
	nested   *plan.Compute // the subqueries within the readings, which a machine cannot evaluate
}

func (r *rewriter) newSampling() *sampling {
	now := r.newClock()
	return &sampling{rewriter: r, now: now, machine: &temporal.Sample{Clock: now.Column}, nested: &plan.Compute{}}
}

// read returns e with columns for its largest parts that read the clock and change in steps.
func (s *sampling) read(e *expr.Expr) *expr.Expr {
	if !readsClock(e) {
		return e
	}
	if e.Op == expr.OpCall && e.Func.Expand != nil {
		return e.MapArgs(s.read)
	}
	if e = atTime(e, s.now); !s.steps(e) {
		s.refuse(sqlerr.Unsupported("keeping a value that changes continuously with now()").
			WithHint("Compare it, as in now() - placed > interval '1 hour', or round it, as in date_trunc('minute', now())."))
		return e
	}
	return s.readParts(e)
}

func (s *sampling) steps(e *expr.Expr) bool {
	return (&course{clock: s.now.Column, zone: s.zone}).hold(e)
}

// readParts is read for an expression that steps. It leaves a subquery where it is if it can, behind its guards.
func (s *sampling) readParts(e *expr.Expr) *expr.Expr {
	switch {
	case !e.Columns().Has(s.now.Column):
		return e
	case e.HasSubquery() && e.Op != expr.OpAnyElement && all(e.Args, s.steps):
		return e.MapArgs(s.readParts)
	}
	e = expr.Rewrite(e, func(part *expr.Expr) *expr.Expr {
		if !part.HasSubquery() || part.Columns().Has(s.now.Column) {
			return nil
		}
		return s.compute(s.nested, "subquery", part)
	})
	c := course{clock: s.now.Column, zone: s.zone, atoms: s.machine.Atoms}
	c.hold(e)
	outcome, result := s.newOutcome("reading", e.Type, e.CanFail())
	s.machine.Readings, s.machine.Atoms, s.outcomes = append(s.machine.Readings, e), c.atoms, append(s.outcomes, outcome...)
	return result
}

// over returns the needed columns of an input, in its order, with the readings.
func (s *sampling) over(input plan.Node, need expr.ColumnSet) plan.Node {
	order := plan.OrderOf(input)
	for _, key := range order {
		need = need.With(key.Column)
	}
	carried := need.Intersect(plan.Produces(input))
	if len(s.nested.Columns) > 0 {
		s.nested.Input, input = input, s.nested
	}
	var read expr.ColumnSet
	for _, e := range s.machine.Readings {
		read = read.Union(e.Columns())
	}
	columns := slices.Collect(carried.All())
	s.machine.Carried = len(columns)
	s.machine.Inputs = slices.AppendSeq(slices.Clone(columns), read.Without(carried.With(s.now.Column)).All())
	var sampled plan.Node = &plan.Temporal{
		Inputs: []plan.Arm{{Input: input, Columns: s.machine.Inputs}}, Columns: append(columns, s.outcomes...), Machine: s.machine,
	}
	if order != nil {
		sampled = &plan.Sort{Input: sampled, Order: order}
	}
	return sampled
}
