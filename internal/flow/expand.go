package flow

import (
	"errors"
	"fmt"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// expansion pairs each row with those that set-returning calls give for it. The second row of a pair is its
// ordinality, and then the columns of each call.
//
//	Δexpand(A) = expand(ΔA)
//
// State: none. Cost: the rows that a change expands to.
type expansion struct {
	calls  []*expr.Expr
	widths []int
}

// maxExpandedRows bounds what one row may expand to. A step cannot be cancelled, and holds up every writer.
const maxExpandedRows = 1 << 22

func (x *expansion) String() string { return fmt.Sprint("Expand ", x.widths) }

func (x *expansion) visit(f func(**expr.Expr)) { visitAll(x.calls, f) }

func (x *expansion) start(_ *Graph, _ *node, s *spec) operator {
	return newExpander(x, s.outputs, s.setting)
}

type expander struct {
	*expansion
	outputs []*expr.Expr
	setting setting

	env     *expr.Env
	args    []tuple
	project projection
}

func newExpander(x *expansion, outputs []*expr.Expr, s setting) *expander {
	e := &expander{expansion: x, outputs: outputs, setting: s, env: s.newEnv(), project: newProjection(outputs)}
	for _, c := range x.calls {
		e.args = append(e.args, newTuple(c.Args))
	}
	return e
}

func (e *expander) step(in inbox, out *output) {
	for _, c := range in[0] {
		if !e.expand(c, func() bool { return true }, out.fail, out.take) {
			return
		}
	}
}

func (e *expander) read(v *view, r *reading, yield func(table.Change) bool) bool {
	own, fail := newExpander(e.expansion, e.outputs, e.setting), r.reporter(v)
	return v.inputs[0].read(r, func(c table.Change) bool { return own.expand(c, r.proceed, fail, yield) })
}

var errStopped = errors.New("stopped")

func (e *expander) expand(c table.Change, proceed func() bool, fail func(error, int), yield func(table.Change) bool) bool {
	setRow(e.env, 0, c.Row)
	sets, longest := make([][]value.Row, len(e.calls)), 0
	for i := range e.calls {
		var err error
		if sets[i], err = e.run(i, proceed); errors.Is(err, errStopped) {
			return false
		} else if err != nil {
			fail(err, c.Weight)
			return true
		}
		longest = max(longest, len(sets[i]))
	}
	var values []value.Value
	for n := range longest {
		values = append(values[:0], value.Int(int64(n+1)))
		for i, set := range sets {
			if n < len(set) {
				values = set[n].AppendValues(values)
			} else {
				values = append(values, make([]value.Value, e.widths[i])...)
			}
		}
		setRow(e.env, 1, value.Pack(values...))
		if row, _ := e.project.row(e.env); !yield(table.Change{Row: row, Weight: c.Weight}) {
			return false
		}
	}
	return true
}

// run returns the rows of one call.
func (e *expander) run(i int, proceed func() bool) (set []value.Row, err error) {
	c, args := e.calls[i], e.args[i]
	if err := args.evaluate(e.env); err != nil || c.Func.Strict && slices.Contains(args.values, value.Null) {
		return nil, err
	}
	err = c.Func.Expand(e.env, c, args.values, func(values []value.Value) error {
		if len(set) == maxExpandedRows {
			return sqlerr.New(sqlerr.ProgramLimitExceeded,
				"%s gives more than %d rows for one row of a kept query", c.Func.Name, maxExpandedRows)
		}
		if set = append(set, value.Pack(values...)); !proceed() {
			return errStopped
		}
		return nil
	})
	return set, err
}
