package function

import (
	"math"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/prefetch"
	"github.com/heddledb/heddle/internal/value"
)

// moments is what every statistic of floats is computed from. An aggregate of one argument uses only
// y; one of two takes y first.
type moments struct {
	rows       float64
	sum        [2]float64 // of y and x
	squares    [2]float64 // of their distances from their means
	crossTerms float64    // the sum of the products of those distances
}

const ofY, ofX = 0, 1

// statistic computes a result from at least one row, and reports whether it is defined.
type statistic func(m moments) (float64, bool)

func (s statistic) of(m moments) value.Value {
	if f, defined := s(m); defined && m.rows > 0 {
		return value.Float(f)
	}
	return value.Null
}

func meanOfY(m moments) (float64, bool) { return m.sum[ofY] / m.rows, true }

func (k spreadKind) statistic(m moments) (float64, bool) {
	freedom := m.rows - float64(k.freedomLost)
	if k.root {
		return math.Sqrt(m.squares[ofY] / freedom), freedom > 0
	}
	return m.squares[ofY] / freedom, freedom > 0
}

// pairStatistics are the aggregates of (y, x).
var pairStatistics = map[string]statistic{
	"covar_pop":  func(m moments) (float64, bool) { return m.crossTerms / m.rows, true },
	"covar_samp": func(m moments) (float64, bool) { return m.crossTerms / (m.rows - 1), m.rows > 1 },
	"regr_avgx":  func(m moments) (float64, bool) { return m.sum[ofX] / m.rows, true },
	"regr_avgy":  meanOfY,
	"regr_sxx":   func(m moments) (float64, bool) { return m.squares[ofX], true },
	"regr_syy":   func(m moments) (float64, bool) { return m.squares[ofY], true },
	"regr_sxy":   func(m moments) (float64, bool) { return m.crossTerms, true },
	"regr_slope": func(m moments) (float64, bool) { return m.crossTerms / m.squares[ofX], m.squares[ofX] != 0 },
	"regr_intercept": func(m moments) (float64, bool) {
		return (m.sum[ofY] - m.sum[ofX]*m.crossTerms/m.squares[ofX]) / m.rows, m.squares[ofX] != 0
	},
	"regr_r2": func(m moments) (float64, bool) {
		if m.squares[ofY] == 0 {
			return 1, m.squares[ofX] != 0
		}
		return m.crossTerms * m.crossTerms / (m.squares[ofX] * m.squares[ofY]), m.squares[ofX] != 0
	},
	"corr": func(m moments) (float64, bool) {
		return m.crossTerms / math.Sqrt(m.squares[ofX]*m.squares[ofY]), m.squares[ofX] != 0 && m.squares[ofY] != 0
	},
}

// runningMoments follows Youngs and Cramer, and rounds at each step just as PostgreSQL does.
type runningMoments struct {
	finish statistic
	moments
}

func (r *runningMoments) Add(_ *expr.Env, args []value.Value, copies int) error {
	if slices.ContainsFunc(args, value.Value.IsNull) {
		return nil
	}
	for range copies {
		if err := r.step(args); err != nil {
			return err
		}
	}
	return nil
}

func (r *runningMoments) step(args []value.Value) error {
	pairs := max(r.rows*(r.rows+1), 1)
	r.rows++
	var distance [2]float64
	for i, arg := range args {
		f, before := arg.Float(), r.sum[i]
		r.sum[i] += f
		distance[i] = float64(f*r.rows) - r.sum[i] // here and below, the conversions forbid fused operations
		if len(args) == 1 {
			r.squares[i] += distance[i] * distance[i] / pairs
		} else {
			r.squares[i] += float64(distance[i] * distance[i] * (1 / pairs))
		}
		if isInfinite(r.sum[i]) || isInfinite(r.squares[i]) {
			if !isInfinite(before) && !isInfinite(f) {
				return errFloatOverflow
			}
			r.squares[i] = math.NaN()
		}
	}
	r.crossTerms += float64(distance[ofX] * distance[ofY] * (1 / pairs))
	return nil
}

func (r *runningMoments) Result(*expr.Env) (value.Value, error) { return r.finish.of(r.moments), nil }

// runningSum adds floats in the order in which they come.
type runningSum struct {
	base value.Base
	sum  value.Value
}

func (r *runningSum) Add(_ *expr.Env, args []value.Value, copies int) (err error) {
	if args[0].IsNull() {
		return nil
	}
	for ; copies > 0 && err == nil; copies-- {
		if r.sum.IsNull() {
			r.sum = args[0]
		} else {
			r.sum, err = addFloats(r.base, r.sum.Float(), args[0].Float())
		}
	}
	return err
}

func (r *runningSum) Result(*expr.Env) (value.Value, error) { return r.sum, nil }

// keptSum is the sum or the mean of floats, which it adds exactly.
type keptSum struct {
	base                value.Base
	mean                bool
	rows, negativeZeros int
	sum                 floatSum
}

func (k *keptSum) Add(_ *expr.Env, args []value.Value, copies int) error {
	if args[0].IsNull() {
		return nil
	}
	f := args[0].Float()
	k.rows += copies
	k.sum.add(f, copies)
	if f == 0 && math.Signbit(f) {
		k.negativeZeros += copies
	}
	return nil
}

// Parts implements prefetch.Whole.
func (k *keptSum) Parts(l *prefetch.List) {
	l.Fields(&k.base, &k.sum)
	l.Add(k.sum.parts)
}

func (k *keptSum) Result(*expr.Env) (value.Value, error) {
	switch sum, finite := k.sum.rounded(), k.sum.finite(); {
	case k.rows == 0:
		return value.Null, nil
	case k.mean:
		return floatResult(k.base, sum/float64(k.rows), !finite, true)
	case k.rows == k.negativeZeros:
		return value.Float(math.Copysign(0, -1)), nil
	default:
		return floatResult(k.base, sum, !finite, true)
	}
}

// keptMoments derives moments from exact sums of the arguments, their squares and their products.
type keptMoments struct {
	finish        statistic
	rows          int
	sums, squares [2]floatSum
	products      floatSum
}

func (k *keptMoments) Add(_ *expr.Env, args []value.Value, copies int) error {
	if slices.ContainsFunc(args, value.Value.IsNull) {
		return nil
	}
	k.rows += copies
	for i, arg := range args {
		k.sums[i].add(arg.Float(), copies)
		k.squares[i].addProduct(arg.Float(), arg.Float(), copies)
	}
	if len(args) > ofX {
		k.products.addProduct(args[ofY].Float(), args[ofX].Float(), copies)
	}
	return nil
}

func (k *keptMoments) Result(*expr.Env) (value.Value, error) {
	if k.rows <= 0 {
		return value.Null, nil
	}
	m := moments{rows: float64(k.rows), crossTerms: k.products.centered(&k.sums[ofY], &k.sums[ofX], k.rows)}
	for i := range k.sums {
		m.sum[i], m.squares[i] = k.sums[i].rounded(), k.squares[i].centered(&k.sums[i], &k.sums[i], k.rows)
		if k.sums[i].finite() && (isInfinite(m.sum[i]) || isInfinite(m.squares[i])) {
			return value.Null, errFloatOverflow
		}
	}
	return k.finish.of(m), nil
}
