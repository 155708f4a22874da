package flow

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/predicate"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// audience is the selections that read one node.
type audience struct {
	members predicate.Index[*selector]
	shapes  map[digest]*shape
	env     expr.Env
	dealt   uint64 // the number of changes so far
	size    int    // of members
}

// shape is what selections have in common that differ only in their constants.
type shape struct {
	setting
	digest  digest
	test    *expr.Expr
	outputs []*expr.Expr
	members int

	passes  test
	project projection

	// The projection of the change with that number.
	projected uint64
	row       value.Row
	err       error
}

func newShape(sel *selection, from *spec) *shape {
	return &shape{
		setting: from.setting, digest: sel.shape, test: sel.test, outputs: from.outputs,
		passes: compileTest(sel.test), project: newProjection(from.outputs),
	}
}

// admit makes a selection a member of n's audience.
func (n *node) admit(m *selector, sel *selection, from *spec) {
	if n.audience == nil {
		n.audience = &audience{shapes: map[digest]*shape{}}
	}
	a := n.audience
	if m.shape = a.shapes[sel.shape]; m.shape == nil {
		m.shape = newShape(sel, from)
		a.shapes[sel.shape] = m.shape
		if env := from.newEnv(); len(env.Columns) > len(a.env.Columns) {
			a.env = *env
		}
	}
	if m.shape.members++; !sel.prepares {
		m.passes = m.shape.passes
	}
	a.size++
	a.members.Add(&m.entry, sel.condition, from.zone, m)
}

// dismiss undoes admit.
func (n *node) dismiss(m *selector) {
	a := n.audience
	a.size--
	a.members.Remove(&m.entry)
	if m.shape.members--; m.shape.members == 0 {
		delete(a.shapes, m.shape.digest)
	}
	if len(a.shapes) == 0 {
		n.audience = nil
	}
}

// each visits the members' nodes.
func (a *audience) each(visit func(*node)) { a.members.All(func(m *selector) { visit(m.node) }) }

// deal gives each change to the members that select it.
func (a *audience) deal(g *Graph, changes []table.Change) {
	for _, c := range changes {
		a.dealt++
		setRow(&a.env, 0, c.Row)
		a.members.Match(&a.env, func(m *selector) {
			if a.size > crowd {
				m.anticipate()
				defer m.trail.Finish()
			}
			n := m.node
			row, err := a.offer(m)
			switch {
			case err != nil:
				n.faults.add(expr.FaultOf(err), c.Weight)
			case row != "":
				n.inbox[0] = append(n.inbox[0], table.Change{Row: row, Weight: c.Weight})
			default:
				return
			}
			g.schedule(n)
		})
	}
}

// offer returns what a member makes of the current row, which is no row if it does not select it.
func (a *audience) offer(m *selector) (value.Row, error) {
	s := m.shape
	if a.env.Zone = s.zone; !m.exact {
		if a.env.Params = m.constants.AppendValues(a.env.Params[:0]); m.passes == nil {
			m.passes = compileTest(s.test)
		}
		if ok, err := m.passes(&a.env); !ok {
			return "", err
		}
	}
	if s.projected != a.dealt {
		s.projected = a.dealt
		s.row, s.err = s.project.row(&a.env)
	}
	return s.row, s.err
}
