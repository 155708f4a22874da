package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// bandRegion makes a band of a term that confines one side of a join to a region of the other. Each row of
// that other side is repeated for each span of its region. Spans do not overlap, so no pair is found twice.
func (l *lowering) bandRegion(c *connection) {
	for _, test := range c.rest {
		for _, confined := range expr.Confinements(test) {
			side := c.sideOf(confined.Spans)
			repeatable := c.kind == plan.InnerJoin || side == 1 && c.kind != plan.FullJoin // it never stands alone
			if side < 0 || c.sideOf(confined.Subject) != 1-side || !repeatable {
				continue
			}
			from, to := l.newColumn("span_from", keyType), l.newColumn("span_to", keyType)
			l.expand(c.sides[side], &plan.Expand{
				Calls:   []*expr.Expr{{Op: expr.OpCall, Type: keyType, Func: eachSpanFunc, Args: []*expr.Expr{confined.Spans}}},
				Columns: [][]expr.ColumnID{{from.Column, to.Column}},
			})
			key := &expr.Expr{Op: expr.OpCall, Type: keyType, Func: indexKeyFunc, Args: []*expr.Expr{confined.Subject}}
			c.rest = slices.Insert(c.rest, 0, expr.Test(expr.OpGreaterOrEqual, key, from), expr.Test(expr.OpLess, key, to))
			return
		}
	}
}

var keyType = value.Bytea.Type()

var eachSpanFunc = &expr.Func{Name: "each_span", Expand: eachSpan}

func eachSpan(_ *expr.Env, _ *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
	if args[0].IsNull() {
		return nil
	}
	for ends := range slices.Chunk(args[0].List().AppendValues(nil), 2) {
		if err := yield(ends); err != nil {
			return err
		}
	}
	return nil
}

var indexKeyFunc = &expr.Func{Name: "index_key", Safe: true, Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
	var key []byte
	return func(env *expr.Env) (value.Value, error) {
		v, err := args[0](env)
		key = value.AppendKey(key[:0], v)
		return value.String(string(key)), err
	}
}}
