package window_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
	"github.com/heddledb/heddle/internal/window"
)

// The columns of a row, in the order of their slots.
const (
	key expr.ColumnID = iota + 1
	amount
	startEdge
	endEdge
)

type sum struct {
	total    int64
	takeBack bool
}

func (s *sum) Add(_ *expr.Env, args []value.Value, copies int) error {
	if copies > 0 || s.takeBack {
		s.total += args[0].Int() * int64(copies)
	}
	return nil
}

func (s *sum) Result(*expr.Env) (value.Value, error) { return value.Int(s.total), nil }

// TestFramesMatchTheirDefinition compares random frames with a test of each row against each other.
func TestFramesMatchTheirDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	aggregate := &expr.Aggregate{
		Once: func() expr.Accumulator { return &sum{} },
		Kept: func() expr.Accumulator { return &sum{takeBack: true} },
	}
	for range 2000 {
		frame := plan.Frame{
			Unit: plan.FrameUnit(random.IntN(3)), Exclude: plan.Exclusion(random.IntN(4)),
			Start: randomBound(random, plan.UnboundedPreceding, startEdge), End: randomBound(random, plan.Preceding, endEdge),
		}
		rows := randomRows(random, frame)
		n := &plan.Window{Order: []plan.SortKey{{Column: key}}, Calls: []plan.WindowCall{
			{Aggregate: aggregate, Args: []expr.ColumnID{amount}, Frame: frame},
			{Name: "last_value", Args: []expr.ColumnID{amount}, Frame: frame},
		}}
		compile := func(e *expr.Expr) expr.Eval { return expr.Compile(e, nil) }
		evaluator := window.New(n, []expr.ColumnID{key, amount, startEdge, endEdge}, compile, window.Mode(random.IntN(2)))
		var got [][2]value.Value
		err := evaluator.Run(&expr.Env{}, rows, func(_ int, results []value.Value) error {
			got = append(got, [2]value.Value(results))
			return nil
		})
		if want := recompute(rows, frame); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%+v over %d rows: got %v, %v; want %v", frame, len(rows), got, err, want)
		}
	}
}

func randomBound(random *rand.Rand, least plan.BoundKind, edge expr.ColumnID) plan.FrameBound {
	b := plan.FrameBound{Kind: least + plan.BoundKind(random.IntN(4))}
	if b.Kind == plan.Preceding || b.Kind == plan.Following {
		b.Offset, b.Edge = expr.Const(value.Int(random.Int64N(40)), value.Int8.Type()), edge
	}
	return b
}

func reach(b plan.FrameBound) int64 {
	const far = 1 << 20
	offset := int64(0)
	if b.Offset != nil {
		offset = b.Offset.Value.Int()
	}
	return []int64{-far, -offset, 0, offset, far}[b.Kind]
}

func randomRows(random *rand.Rand, f plan.Frame) []value.Row {
	rows, k := make([]value.Row, 1+random.IntN(80)), int64(0)
	for i := range rows {
		k += random.Int64N(3)
		rows[i] = value.Pack(value.Int(k), value.Int(random.Int64N(1000)),
			value.Int(k+reach(f.Start)), value.Int(k+reach(f.End)))
	}
	return rows
}

func recompute(rows []value.Row, f plan.Frame) (results [][2]value.Value) {
	places, group := make([]int64, len(rows)), int64(0) // in the frame's unit
	for i, row := range rows {
		if i > 0 && row.Get(0) != rows[i-1].Get(0) {
			group++
		}
		places[i] = []int64{plan.RangeUnit: row.Get(0).Int(), plan.RowsUnit: int64(i), plan.GroupsUnit: group}[f.Unit]
	}
	for i, current := range rows {
		total, last := int64(0), value.Null
		for j, row := range rows {
			peer := row.Get(0) == current.Get(0)
			excluded := []bool{false, i == j, peer, peer && i != j}[f.Exclude]
			if distance := places[j] - places[i]; distance >= reach(f.Start) && distance <= reach(f.End) && !excluded {
				total, last = total+row.Get(1).Int(), row.Get(1)
			}
		}
		results = append(results, [2]value.Value{value.Int(total), last})
	}
	return results
}
