package function

import (
	"cmp"
	"math"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// extreme is min or max. Of equal values it keeps the last, as PostgreSQL does.
type extreme struct {
	sign int // 1 for max, -1 for min
	best value.Value
}

func (e *extreme) Add(_ *expr.Env, args []value.Value, _ int) error {
	if v := args[0]; !v.IsNull() && (e.best.IsNull() || value.Compare(v, e.best)*e.sign >= 0) {
		e.best = v
	}
	return nil
}

func (e *extreme) Result(*expr.Env) (value.Value, error) { return e.best, nil }

// runningExtreme is min or max over events. Of equal values it keeps the one that a multiset would give.
type runningExtreme extreme

func (e *runningExtreme) Add(_ *expr.Env, args []value.Value, _ int) error {
	v := args[0]
	if !v.IsNull() && (e.best.IsNull() || compareWithForms(v, e.best)*e.sign > 0) {
		e.best = value.Pack(v).Get(0) // a copy, so as not to hold on to the event
	}
	return nil
}

func (e *runningExtreme) Result(*expr.Env) (value.Value, error) { return e.best, nil }

// ranked is an aggregate that picks from its values in sorted order.
type ranked struct {
	pick   func(values *multiset) (value.Value, error)
	values *multiset
}

func (r *ranked) Add(_ *expr.Env, args []value.Value, copies int) error {
	if !args[0].IsNull() && copies != 0 {
		r.values = r.values.with(args[0], copies)
	}
	return nil
}

func (r *ranked) Result(*expr.Env) (value.Value, error) {
	if r.values == nil {
		return value.Null, nil
	}
	return r.pick(r.values)
}

func pickLeast(values *multiset) (value.Value, error)    { return values.at(0), nil }
func pickGreatest(values *multiset) (value.Value, error) { return values.at(values.size() - 1), nil }

func pickMedian(values *multiset) (value.Value, error) {
	return continuous(betweenFloats)(values.at, values.size(), 0.5)
}

// meanDeviation is avedev: the mean distance of the values from their mean.
func meanDeviation(values *multiset) (value.Value, error) {
	var sum, distances floatSum
	values.each(func(v value.Value, copies int) { sum.add(v.Float(), copies) })
	if !sum.finite() {
		return value.Float(math.NaN()), nil
	}
	rows := float64(values.size())
	mean := sum.rounded() / rows
	values.each(func(v value.Value, copies int) { distances.add(math.Abs(v.Float()-mean), copies) })
	return floatResult(value.Float8, distances.rounded()/rows, false, true)
}

// percentileRule picks from count values, of which there is at least one, the one at the given fraction.
type percentileRule func(at func(rank int) value.Value, count int, fraction float64) (value.Value, error)

func discrete(at func(int) value.Value, count int, fraction float64) (value.Value, error) {
	return at(max(int(math.Ceil(fraction*float64(count)))-1, 0)), nil
}

func continuous(between func(a, b value.Value, fraction float64) (value.Value, error)) percentileRule {
	return func(at func(int) value.Value, count int, fraction float64) (value.Value, error) {
		rank, beyond := math.Modf(fraction * float64(count-1))
		if beyond == 0 {
			return at(int(rank)), nil
		}
		return between(at(int(rank)), at(int(rank)+1), beyond)
	}
}

func betweenFloats(a, b value.Value, fraction float64) (value.Value, error) {
	return value.Float(a.Float() + float64(fraction*(b.Float()-a.Float()))), nil
}

func betweenIntervals(a, b value.Value, fraction float64) (value.Value, error) {
	span, err := b.Span().Subtract(a.Span())
	if err == nil {
		span, err = span.Multiply(fraction)
	}
	if err == nil {
		span, err = span.Add(a.Span())
	}
	return span.Value(), err
}

// percentiles picks the value at a fraction, or if there are many, at each of an array of them.
type percentiles struct {
	rule percentileRule
	many bool
}

func (p percentiles) pick(at func(rank int) value.Value, count int, fractions value.Value) (value.Value, error) {
	if !p.many || fractions.IsNull() {
		return p.pickOne(at, count, fractions)
	}
	if count == 0 {
		return value.Null, nil
	}
	results := fractions.List().AppendValues(nil)
	for i, fraction := range results {
		var err error
		if results[i], err = p.pickOne(at, count, fraction); err != nil {
			return value.Null, err
		}
	}
	return value.List(value.Pack(results...)), nil
}

func (p percentiles) pickOne(at func(rank int) value.Value, count int, fraction value.Value) (value.Value, error) {
	switch f := fraction.Float(); {
	case f < 0 || f > 1 || math.IsNaN(f):
		return value.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "percentile value %g is not between 0 and 1", f)
	case fraction.IsNull() || count == 0:
		return value.Null, nil
	}
	return p.rule(at, count, fraction.Float())
}

// percentile is given its values in order, each with the fractions wanted.
type percentile struct {
	percentiles
	values    []value.Value
	fractions value.Value
}

func (p *percentile) Add(_ *expr.Env, args []value.Value, copies int) error {
	if p.fractions = args[1]; !args[0].IsNull() {
		p.values = appendCopies(p.values, args[0], copies)
	}
	return nil
}

func (p *percentile) Result(*expr.Env) (value.Value, error) {
	return p.pick(func(rank int) value.Value { return p.values[rank] }, len(p.values), p.fractions)
}

// keptPercentile puts its values in ascending order itself. It counts the fractions too: they are the same
// for all rows, but rows with new ones may come before those with the old have gone.
type keptPercentile struct {
	percentiles
	values, fractions ranked
}

func (p *keptPercentile) Add(env *expr.Env, args []value.Value, copies int) error {
	return cmp.Or(p.values.Add(env, args[:1], copies), p.fractions.Add(env, args[1:], copies))
}

func (p *keptPercentile) Result(*expr.Env) (value.Value, error) {
	values, fractions := p.values.values, p.fractions.values
	if fractions == nil {
		return value.Null, nil
	}
	return p.pick(values.at, values.size(), fractions.at(0))
}

// longestRun is mode. It is given its values in order.
type longestRun struct {
	best, last             value.Value
	bestCopies, lastCopies int
}

func (r *longestRun) Add(_ *expr.Env, args []value.Value, copies int) error {
	if args[0].IsNull() {
		return nil
	}
	if value.Compare(args[0], r.last) != 0 {
		r.last, r.lastCopies = args[0], 0
	}
	if r.lastCopies += copies; r.lastCopies > r.bestCopies {
		r.best, r.bestCopies = r.last, r.lastCopies
	}
	return nil
}

func (r *longestRun) Result(*expr.Env) (value.Value, error) { return r.best, nil }
