package expr

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/heddledb/heddle/internal/value"
)

var (
	boolean = value.Bool.Type()
	truths  = []value.Value{value.Null, value.Boolean(false), value.Boolean(true)}
)

func columnName(id ColumnID) string { return fmt.Sprint("c", id) }

// randomTest returns a boolean expression over the columns 1 to count. Those that it binds come after.
func randomTest(random *rand.Rand, count, depth int) *Expr {
	truth := func() value.Value { return truths[random.IntN(len(truths))] }
	arg := func() *Expr { return randomTest(random, count, depth-1) }
	array := Const(value.List(value.Pack([]value.Value{truth(), truth()}[:random.IntN(3)]...)), boolean.ArrayOf())
	if depth == 0 || random.IntN(4) == 0 {
		if random.IntN(2) == 0 {
			return Const(truth(), boolean)
		}
		return Column(ColumnID(1+random.IntN(count)), boolean)
	}
	switch op := OpEqual + Op(random.IntN(int(OpAnyElement-OpEqual)+1)); op {
	case OpNot, OpIsNull:
		return Test(op, arg())
	case OpIn:
		return Test(op, arg(), array)
	case OpCase:
		return Test(op, arg(), arg(), arg(), arg(), arg())
	case OpLet, OpAnyElement:
		e := Test(op, array, randomTest(random, count+1, 0))
		if e.Column = ColumnID(count + 1); op == OpLet {
			e.Args[0] = randomTest(random, count, 0)
		}
		e.Args[1] = Test(OpLess, e.Args[1], Column(e.Column, boolean))
		return e
	default:
		return Test(op, arg(), arg())
	}
}

// TestToolsAgreeWithEvaluation holds what is said of random expressions to their values on every row.
func TestToolsAgreeWithEvaluation(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		e := randomTest(random, 2, 3)
		text := Format(e, columnName)
		if !e.Columns().Within(SetOf(1, 2)) {
			t.Fatalf("%s reads a column that it binds", text)
		}
		for i := range len(truths) * len(truths) {
			a, b := truths[i%3], truths[i/3]
			env := &Env{Columns: []value.Value{1: a, 2: b, 3: {}}}
			want, _ := Compile(e, nil)(env)
			folded, _ := Compile(Fold(e, nil), nil)(env)
			filled, _ := Compile(Fold(Substitute(e, map[ColumnID]*Expr{1: Const(a, boolean)}), nil), nil)(env)
			switch {
			case folded != want || filled != want:
				t.Fatalf("%s on %v, %v is %v, but %v and %v once folded", text, a, b, want, folded, filled)
			case a.IsNull() && (e.RejectsNull(SetOf(1)) && want.Bool() || e.PropagatesNull(SetOf(1)) && !want.IsNull()):
				t.Fatalf("%s on NULL, %v is %v", text, b, want)
			}
		}
	}
}

func TestInFollowsAChangingArray(t *testing.T) {
	in := Compile(Test(OpIn, Column(1, value.Int4.Type()), &Expr{Op: OpParam}), nil)
	for round, missing := range []value.Value{value.Boolean(false), value.Null, value.Boolean(false)} {
		var elements []value.Value
		for i := range 2 * maxScannedElements {
			elements = append(elements, value.Int(int64(3*i+round)))
		}
		if missing.IsNull() {
			elements[0] = value.Null
		}
		for n := range int64(60) {
			want := missing
			if slices.Contains(elements, value.Int(n)) {
				want = value.Boolean(true)
			}
			env := &Env{Columns: []value.Value{1: value.Int(n)}, Params: []value.Value{value.List(value.Pack(elements...))}}
			if got, _ := in(env); got != want {
				t.Errorf("round %d: %d gives %v, want %v", round, n, got, want)
			}
		}
	}
}

func TestFoldLeavesWhatFails(t *testing.T) {
	failing := &Expr{Op: OpCall, Type: boolean, Func: &Func{Name: "fail", Compile: func(*Expr, []Eval) Eval {
		return func(*Env) (value.Value, error) { return value.Null, errors.New("failed") }
	}}}
	e := Fold(And(Column(1, boolean), nil, And(Test(OpIsNull, Const(value.Null, boolean)), failing)), nil)
	if got := Format(e, columnName); got != "(c1 AND fail())" || !e.CanFail() {
		t.Errorf("got %s", got)
	}
}
