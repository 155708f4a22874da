package function

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// awkward has values of each type that overflow, cancel, tie or are not finite.
var awkward = map[value.Base]string{
	value.Bool:     "{t,f,t,NULL}",
	value.Int4:     "{0,1,-1,7,12,2147483647,NULL}",
	value.Int8:     "{3,-5,9223372036854775807,-9223372036854775808,NULL}",
	value.Numeric:  "{1,1.0,1.00,-2.5,0.001,922337203685477580.7,1e40,1e-30,NaN,inf,-inf,NULL}",
	value.Float4:   "{0.1,-0,16777216,3e38,NULL}",
	value.Float8:   "{0,-0,0.1,0.2,3,1e16,-1e16,1e-9,1e150,1e308,5e-324,NaN,inf,-inf,NULL}",
	value.Text:     `{a,b,ab,"",NULL}`,
	value.Interval: "{1 day,24 hours,-1 mon,1 us,2147483647 days,NULL}",
}

func aggregateAnswer(a *expr.Aggregate, accumulator expr.Accumulator) string {
	v, err := accumulator.Result(&expr.Env{Zone: time.UTC})
	if err != nil {
		return string(sqlerr.From(err).Code)
	} else if v.IsNull() {
		return "NULL"
	}
	return string(value.AppendText(nil, v, a.Type, time.UTC))
}

// TestKeptAggregates checks every kept aggregate, after each change, against a new one that is given
// only the rows still held, and against the one that runs once wherever that is exact. Percentiles need a
// fraction and an order, so they are checked in kept queries.
func TestKeptAggregates(t *testing.T) {
	for name, all := range aggregates() {
		for _, o := range all {
			base := value.Text
			if len(o.params) > 0 && o.params[0].Base != anyType {
				base = o.params[0].Base
			}
			if _, kept := o.accumulate(o.params); kept == nil || awkward[base] == "" || IsOrderedSet(name) {
				continue
			}
			a, _, err := Aggregate(name, slices.Repeat([]*expr.Expr{expr.Column(0, base.Type())}, len(o.params)))
			pool, parseErr := value.ParseText(awkward[base], base.Type().ArrayOf(), time.UTC)
			if err != nil || parseErr != nil {
				t.Fatal(err, parseErr)
			}
			t.Run(fmt.Sprint(name, " ", base.Type()), func(t *testing.T) {
				checkKept(t, a, len(o.params), pool.List().AppendValues(nil))
				if a.Running != nil {
					checkRunning(t, a, len(o.params), pool.List().AppendValues(nil))
				} else if name != "median" && name != "avedev" {
					t.Error("it has no running form")
				}
			})
		}
	}
}

func checkKept(t *testing.T, a *expr.Aggregate, width int, pool []value.Value) {
	random, kept := rand.New(rand.NewPCG(1, 2)), a.Kept()
	var held [][]value.Value
	add := func(to expr.Accumulator, row []value.Value, copies int) {
		if err := to.Add(nil, row, copies); err != nil {
			t.Fatal(err)
		}
	}
	for range 500 {
		if i := random.IntN(8); i < len(held) {
			add(kept, held[i], -1)
			held = slices.Delete(held, i, i+1)
		} else {
			row := []value.Value{pool[random.IntN(len(pool))], pool[random.IntN(len(pool))]}[:width]
			copies := 1 + random.IntN(5)/4*2
			add(kept, row, copies)
			held = append(held, slices.Repeat([][]value.Value{row}, copies)...)
		}
		twins := []expr.Accumulator{a.Kept()}
		if !slices.Contains(floatBases, a.Type.Base) && !strings.HasPrefix(a.Name, "m") { // min and max break ties by order
			twins = append(twins, a.Once())
		}
		for _, twin := range twins {
			for _, row := range slices.Backward(held) {
				add(twin, row, 1)
			}
			if got, want := aggregateAnswer(a, kept), aggregateAnswer(a, twin); got != want {
				t.Fatalf("over %v: got %s, want %s", held, got, want)
			}
		}
	}
}

// checkRunning checks the running form against the kept one, saving and loading it on the way.
func checkRunning(t *testing.T, a *expr.Aggregate, width int, pool []value.Value) {
	random := rand.New(rand.NewPCG(7, 8))
	for range 60 {
		kept, running := a.Kept(), a.Running.New()
		for range 6 {
			row, copies := []value.Value{pool[random.IntN(len(pool))], pool[random.IntN(len(pool))]}[:width], 1+random.IntN(3)
			if err := errors.Join(kept.Add(nil, row, copies), running.Add(nil, row, copies)); err != nil {
				t.Fatal(err)
			}
			if random.IntN(2) == 0 {
				running = a.Running.Load(a.Running.Save(running))
			}
			if got, want := aggregateAnswer(a, running), aggregateAnswer(a, kept); got != want {
				t.Fatalf("after %v: got %s, want %s", row, got, want)
			}
		}
	}
}

func TestFloatSumIsRoundedOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		var sum floatSum
		exact, spread := new(big.Rat), []int{60, 120, 2000}[random.IntN(3)]
		for range 8 {
			f, copies := math.Ldexp(float64(random.IntN(7)-3), random.IntN(spread)-spread/2), random.IntN(7)-3
			sum.add(f, copies)
			term := new(big.Rat).SetFloat64(f)
			want, _ := exact.Add(exact, term.Mul(term, big.NewRat(int64(copies), 1))).Float64()
			if got := sum.rounded(); got != want {
				t.Fatalf("%v rounds to %v, want %v", sum, got, want)
			}
		}
	}
}

func TestMultisetStaysSortedAndShallow(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	var set *multiset
	var sorted []int64
	for step := range int64(20000) {
		if i := random.IntN(2000); i < len(sorted) {
			set, sorted = set.with(value.Int(sorted[i]), -1), slices.Delete(sorted, i, i+1)
		} else {
			n := step + random.Int64N(50)
			at, _ := slices.BinarySearch(sorted, n)
			set, sorted = set.with(value.Int(n), 1), slices.Insert(sorted, at, n)
		}
		rank := random.IntN(len(sorted))
		if set.size() != len(sorted) || set.at(rank).Int() != sorted[rank] ||
			float64(set.height) > 1.45*math.Log2(float64(len(sorted)+2)) {
			t.Fatalf("step %d: %d values in %d levels, with %v at %d", step, set.size(), set.height, set.at(rank), rank)
		}
	}
}
