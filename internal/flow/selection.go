package flow

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/predicate"
	"github.com/heddledb/heddle/internal/prefetch"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// selection filters and projects. Every query ends in one, and for most it is all that they do not share.
//
//	Δselect(A) = select(ΔA)
//
// State: its constants, and an entry in its input's predicate index. Cost: nothing for a change that misses
// that entry. Selections that differ only in their constants have one shape, which projects a row once for all.
type selection struct {
	test      *expr.Expr // may be nil; once settled, it reads its constants as parameters
	condition predicate.Condition

	constants value.Row
	prepares  bool // the test does work on a constant that it remembers, such as compiling a pattern
	shape     digest
}

func (*selection) String() string { return "Select" }

func (s *selection) visit(f func(**expr.Expr)) { f(&s.test) }

func (s *selection) settle(within *spec) {
	for _, arm := range s.condition {
		for i := range arm {
			arm[i].Term = within.overSlots(arm[i].Term)
		}
	}
	constants := make([]value.Value, 0, usualConstants)
	if s.test != nil {
		s.test = s.liftConstants(s.test, &constants)
	}
	s.constants = value.Pack(constants...)
}

const (
	// maxSharedElements is the longest IN list that is scanned for each row, which saves a hash table of its own.
	maxSharedElements = 32
	// usualConstants is enough for most tests.
	usualConstants = 8
)

// liftConstants makes a parameter of each constant that a term of the test takes directly.
func (s *selection) liftConstants(e *expr.Expr, constants *[]value.Value) *expr.Expr {
	if e.Func == fieldFunc {
		return e
	}
	return e.MapArgs(func(arg *expr.Expr) *expr.Expr {
		switch {
		case arg.Op == expr.OpConst:
			*constants = append(*constants, arg.Value)
			s.prepares = s.prepares || e.Op == expr.OpCall ||
				e.Op == expr.OpIn && arg == e.Args[1] && !arg.Value.IsNull() && arg.Value.List().Len() > maxSharedElements
			return &expr.Expr{Op: expr.OpParam, Type: arg.Type, Param: len(*constants) - 1}
		case e.Op == expr.OpAnd || e.Op == expr.OpOr || e.Op == expr.OpNot:
			return s.liftConstants(arg, constants)
		}
		return arg
	})
}

// membersWorthAnIndex is how many selections of one shape scan their input before an index is kept for them.
// Building one costs about as much as that many scans.
const membersWorthAnIndex = 8

func (s *selection) start(g *Graph, n *node, from *spec) operator {
	if from.tie == ofQuery {
		return s.startSieve(g, from)
	}
	m := &selector{node: n, constants: s.constants, exact: s.condition.Exact()}
	n.inputs[0].admit(m, s, from)
	if l := from.lookup; l != nil && (l.free || m.shape.members >= membersWorthAnIndex || g.nodes[g.digestOf(l.index)] != nil) {
		m.lookup, m.path, m.spans = g.acquire(l.index), l.path, l.spans
	}
	return m
}

// selector is all that is kept of a selection.
type selector struct {
	node   *node
	shape  *shape
	exact  bool   // the predicate index leaves nothing to test
	offers uint32 // that it has anticipated
	entry  predicate.Entry[*selector]
	trail  prefetch.List

	constants value.Row
	passes    test // the shape's, unless it prepares: then nil until a row first reaches it

	lookup *node // may be nil
	path   []int
	spans  []table.Span
}

// step has nothing left to do: the input's audience has tested and projected.
func (*selector) step(in inbox, out *output) { out.changes = append(out.changes, in[0]...) }

func (m *selector) read(v *view, r *reading, yield func(table.Change) bool) bool {
	input := v.inputs[0]
	if v.lookup != nil {
		input = input.narrowed(m.path, v.lookup, m.spans)
	}
	return m.shape.read(input, m.constants, r, r.reporter(v), yield)
}

// read yields what a selection of this shape makes of its input's rows. It compiles its own code, having no lock.
func (s *shape) read(input *view, constants value.Row, r *reading, fail func(error, int), yield func(table.Change) bool) bool {
	env := s.newEnv()
	env.Params = constants.AppendValues(nil)
	passes, project := compileTest(s.test), newProjection(s.outputs)
	return input.read(r, func(c table.Change) bool {
		setRow(env, 0, c.Row)
		ok, err := passes(env)
		if ok {
			c.Row, err = project.row(env)
		}
		if err != nil {
			fail(err, c.Weight)
		}
		return !ok || err != nil || yield(c)
	})
}
