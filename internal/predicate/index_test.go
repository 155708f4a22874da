package predicate

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

var (
	number = value.Int8.Type()
	a, b   = expr.Column(1, number), expr.Column(2, number)
	s      = expr.Column(3, value.Text.Type())

	startsWith = &expr.Func{Name: "starts_with", Compile: func(e *expr.Expr, _ []expr.Eval) expr.Eval {
		return func(env *expr.Env) (value.Value, error) {
			return value.Boolean(strings.HasPrefix(env.Columns[3].Str(), e.Args[1].Value.Str())), nil
		}
	}}
)

func constant(n int) *expr.Expr { return expr.Const(value.Int(int64(n)), number) }

type dice struct{ *rand.Rand }

func (d dice) number() value.Value {
	if d.IntN(8) == 0 {
		return value.Null
	}
	return value.Int(int64(d.IntN(9)-3) * 100)
}

// text has a common beginning that is longer than the head of a key.
func (d dice) text() value.Value {
	return value.String("customers/" + []string{"", "a", "a\x00", "ab", "b"}[d.IntN(5)])
}

func (d dice) row() *expr.Env {
	return &expr.Env{Columns: []value.Value{{}, d.number(), d.number(), d.text()}}
}

func (d dice) test(depth int) *expr.Expr {
	term, other := []*expr.Expr{a, b}[d.IntN(2)], expr.Const(d.number(), number)
	switch n := d.IntN(12); {
	case n < 6 && depth > 0:
		return expr.Test([]expr.Op{expr.OpAnd, expr.OpAnd, expr.OpOr}[n%3], d.test(depth-1), d.test(depth-1))
	case n == 6:
		return expr.Test(expr.OpIn, term, expr.Const(value.List(value.Pack(d.number(), d.number())), number.ArrayOf()))
	case n == 7:
		return expr.Test(expr.OpIsNull, term)
	case n == 8:
		return &expr.Expr{Op: expr.OpCall, Func: startsWith, Args: []*expr.Expr{s, expr.Const(d.text(), s.Type)}}
	case n == 9:
		term, other = other, term
	}
	return expr.Test(expr.OpEqual+expr.Op(d.IntN(7)), term, other)
}

func passes(test *expr.Expr, env *expr.Env) bool {
	v, _ := expr.Compile(test, nil)(env)
	return v.Bool()
}

func matches(x *Index[int], env *expr.Env) (found []int) {
	x.Match(env, func(i int) { found = append(found, i) })
	return found
}

func TestAnIndexFindsEachTestThatARowPassesOnce(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 2))}
	var x Index[int]
	tests, entries := make([]*expr.Expr, 200), make([]*Entry[int], 200)
	for range 2000 {
		if i := d.IntN(len(tests)); tests[i] == nil {
			tests[i] = d.test(3)
			entries[i] = new(Entry[int])
			x.Add(entries[i], Analyze(tests[i]), time.UTC, i)
		} else {
			x.Remove(entries[i])
			tests[i] = nil
		}
		env, times := d.row(), map[int]int{}
		for _, i := range matches(&x, env) {
			times[i]++
		}
		for i, test := range tests {
			if n := times[i]; n > 1 || test == nil && n > 0 || test != nil && n == 0 && passes(test, env) {
				t.Fatalf("test %d was found %d times for %v", i, n, env.Columns)
			}
		}
	}
	for i, test := range tests {
		if test != nil {
			x.Remove(entries[i])
		}
	}
	if len(x.families)+len(x.named) > 0 {
		t.Errorf("%d families are left", len(x.families))
	}
}

func TestRangesUnderAnEqualityTakeOneProbeAndFindNoOthers(t *testing.T) {
	var x Index[int]
	for i := range 10_000 {
		x.Add(new(Entry[int]), Analyze(expr.And(expr.Test(expr.OpEqual, a, constant(i/100)),
			expr.Test(expr.OpGreaterOrEqual, b, constant(i%100*10)), expr.Test(expr.OpLess, b, constant(i%100*10+20)))), time.UTC, i)
	}
	found := matches(&x, &expr.Env{Columns: []value.Value{{}, value.Int(42), value.Int(500)}})
	if !slices.Equal(found, []int{4249, 4250}) || len(x.families) != 1 {
		t.Errorf("found %v in %d families", found, len(x.families))
	}
}

func TestATermThatFailsRulesNothingOut(t *testing.T) {
	failing := &expr.Expr{Op: expr.OpCall, Type: number, Func: &expr.Func{Name: "fail", Compile: func(*expr.Expr, []expr.Eval) expr.Eval {
		return func(*expr.Env) (value.Value, error) { return value.Null, sqlerr.New(sqlerr.DivisionByZero, "no") }
	}}}
	var x Index[int]
	for i := range 3 {
		x.Add(new(Entry[int]), Analyze(expr.Test(expr.OpEqual, failing, constant(i))), time.UTC, i)
	}
	if found := matches(&x, &expr.Env{}); !slices.Equal(found, []int{0, 1, 2}) {
		t.Errorf("found %v", found)
	}
}

func TestSpansHoldEachRowThatPassesOnce(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(3, 4))}
	for range 5000 {
		test, parts := d.test(3), []*expr.Expr{a, b, s}
		d.Shuffle(len(parts), func(i, j int) { parts[i], parts[j] = parts[j], parts[i] })
		spans, fit := Analyze(test).Spans(parts)
		for range min(fit, 1) * 20 {
			env, key := d.row(), ""
			for _, part := range parts {
				key += encode(env.Columns[part.Column])
			}
			holding := slices.DeleteFunc(slices.Clone(spans), func(s table.Span) bool { return key < s.From || s.To != "" && key >= s.To })
			if len(holding) > 1 || len(holding) == 0 && passes(test, env) {
				t.Fatalf("%d of %q hold %v", len(holding), spans, env.Columns)
			}
		}
	}
}

func TestIndexDecidesAnExactTest(t *testing.T) {
	d, exact := dice{rand.New(rand.NewPCG(3, 4))}, 0
	for range 3000 {
		test := expr.And(d.test(0), d.test(0), d.test(d.IntN(2)))
		if !Analyze(test).Exact() {
			continue
		}
		exact++
		var x Index[int]
		x.Add(new(Entry[int]), Analyze(test), time.UTC, 1)
		for range 200 {
			if row := d.row(); passes(test, row) != (matches(&x, row) != nil) {
				t.Fatalf("the index and the test %v disagree on %v", Analyze(test), row.Columns)
			}
		}
	}
	if exact < 20 {
		t.Errorf("only %d tests were exact", exact)
	}
}
