package function

import (
	"math/big"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// wideSum is a sum of integers that cannot overflow. It allocates only when an int64 would.
type wideSum struct {
	word  int64
	spill *big.Int
}

func (s *wideSum) add(n int64, copies int) {
	if term, ok := value.MultiplyInts(n, int64(copies)); ok && (s.word+term > s.word) == (term > 0) {
		s.word += term
		return
	}
	s.addBig(big.NewInt(n), copies)
}

// addBig takes n for its own.
func (s *wideSum) addBig(n *big.Int, copies int) {
	n.Mul(n, big.NewInt(int64(copies))).Add(n, s.total())
	*s = wideSum{spill: n}
	if n.IsInt64() {
		*s = wideSum{word: n.Int64()}
	}
}

func (s *wideSum) total() *big.Int {
	n := big.NewInt(s.word)
	if s.spill != nil {
		n.Add(n, s.spill)
	}
	return n
}

func (s *wideSum) numeric(scale int) (value.Value, error) {
	if s.spill == nil {
		return value.Decimal(s.word, scale), nil
	}
	return value.BigDecimal(s.total(), scale)
}

// bounded returns s as a bigint.
func (s *wideSum) bounded() (int64, error) {
	if s.spill == nil {
		return s.word, nil
	}
	if n := s.total(); n.IsInt64() {
		return n.Int64(), nil
	}
	return 0, outOfRange(value.Int8)
}

// integerTotal is sum and avg of integers.
type integerTotal struct {
	finish func(sum *wideSum, rows int) (value.Value, error)
	rows   int
	sum    wideSum
}

func (t *integerTotal) Add(_ *expr.Env, args []value.Value, copies int) error {
	if !args[0].IsNull() {
		t.rows += copies
		t.sum.add(args[0].Int(), copies)
	}
	return nil
}

func (t *integerTotal) Result(*expr.Env) (value.Value, error) {
	if t.rows == 0 {
		return value.Null, nil
	}
	return t.finish(&t.sum, t.rows)
}

func sumAsBigint(sum *wideSum, _ int) (value.Value, error) {
	n, err := sum.bounded()
	return value.Int(n), err
}

func sumAsNumeric(sum *wideSum, _ int) (value.Value, error) { return sum.numeric(0) }

func integerMean(sum *wideSum, rows int) (value.Value, error) {
	total, _ := sum.numeric(0) // no number of bigints reaches a numeric's limit
	return value.DivideNumeric(total, countAsNumeric(rows))
}

func countAsNumeric(n int) value.Value { return value.Decimal(int64(n), 0) }

// numericSum adds up each scale apart, so that its own is always that of the terms that it still holds.
type numericSum struct {
	parts     []scalePart
	nonFinite [3]int // by sign, from -1; NaN has the sign 0
}

type scalePart struct {
	scale, terms int
	sum          wideSum
}

func (s *numericSum) add(v value.Value, copies int) {
	if !v.NumericFinite() {
		s.nonFinite[v.NumericSign()+1] += copies
		return
	}
	scale := v.NumericScale()
	i := s.place(scale)
	if n, ok := v.UnscaledInt(); ok {
		s.parts[i].sum.add(n, copies)
	} else {
		s.parts[i].sum.addBig(v.Unscaled(scale), copies)
	}
	s.count(i, copies)
}

// place returns the index of the part for a scale, which it makes if there is none.
func (s *numericSum) place(scale int) int {
	i, found := slices.BinarySearchFunc(s.parts, scale, func(p scalePart, scale int) int { return p.scale - scale })
	if !found {
		s.parts = slices.Insert(s.parts, i, scalePart{scale: scale})
	}
	return i
}

// count notes the terms that have been added to a part, and drops it if none is left.
func (s *numericSum) count(i, terms int) {
	part := &s.parts[i]
	if part.terms += terms; part.terms == 0 && part.sum.word == 0 && part.sum.spill == nil {
		s.parts = slices.Delete(s.parts, i, i+1)
	}
}

func (s *numericSum) total() (value.Value, error) {
	if s.nonFinite != [3]int{} {
		if s.nonFinite[1] != 0 {
			return value.NumericNaN, nil
		}
		return value.NumericInfinity(min(s.nonFinite[2], 1) - min(s.nonFinite[0], 1)), nil
	}
	total := value.Decimal(0, 0)
	for i := range s.parts {
		part, err := s.parts[i].sum.numeric(s.parts[i].scale)
		if err == nil {
			total, err = value.AddNumeric(total, part)
		}
		if err != nil {
			return value.Null, err
		}
	}
	return total, nil
}

// numericTotal is sum and avg of numerics.
type numericTotal struct {
	mean bool
	rows int
	sum  numericSum
}

func (t *numericTotal) Add(_ *expr.Env, args []value.Value, copies int) error {
	if !args[0].IsNull() {
		t.rows += copies
		t.sum.add(args[0], copies)
	}
	return nil
}

func (t *numericTotal) Result(*expr.Env) (value.Value, error) {
	if t.rows == 0 {
		return value.Null, nil
	}
	total, err := t.sum.total()
	if err != nil || !t.mean {
		return total, err
	}
	return value.DivideNumeric(total, countAsNumeric(t.rows))
}

// spreadKind is one of the measures of how far values lie apart.
type spreadKind struct {
	freedomLost int  // 1 for a sample, 0 for a population
	root        bool // for a standard deviation
}

// numericSpread is the variance or standard deviation of integers or numerics.
type numericSpread struct {
	spreadKind
	ofIntegers      bool
	rows, overflows int
	sum, squares    numericSum
}

func (s *numericSpread) Add(_ *expr.Env, args []value.Value, copies int) error {
	v := args[0]
	if v.IsNull() {
		return nil
	}
	if s.ofIntegers {
		v = value.Decimal(v.Int(), 0)
	}
	s.rows += copies
	s.sum.add(v, copies)
	if square, err := value.MultiplyNumeric(v, v); err == nil {
		s.squares.add(square, copies)
	} else {
		s.overflows += copies
	}
	return nil
}

func (s *numericSpread) Result(*expr.Env) (value.Value, error) {
	if s.rows <= s.freedomLost {
		return value.Null, nil
	}
	sum, sumErr := s.sum.total()
	squares, squaresErr := s.squares.total()
	if s.overflows != 0 || sumErr != nil || squaresErr != nil {
		return value.Null, value.ErrNumericOverflow
	}
	var c numericChain
	rows := countAsNumeric(s.rows)
	excess := c.subtract(c.multiply(rows, squares), c.multiply(sum, sum))
	if c.err == nil && excess.NumericFinite() && excess.NumericSign() <= 0 {
		return value.Decimal(0, 0), nil
	}
	variance := c.apply(value.DivideNumeric, excess, c.multiply(rows, countAsNumeric(s.rows-s.freedomLost)))
	if c.err != nil || !s.root {
		return variance, c.err
	}
	return value.SqrtNumericTo(variance, variance.NumericScale())
}

// intervalTotal is sum and avg of intervals.
type intervalTotal struct {
	mean                 bool
	rows                 int
	months, days, micros wideSum
}

func (t *intervalTotal) Add(_ *expr.Env, args []value.Value, copies int) error {
	if !args[0].IsNull() {
		span := args[0].Span()
		t.rows += copies
		t.months.add(int64(span.Months), copies)
		t.days.add(int64(span.Days), copies)
		t.micros.add(span.Micros, copies)
	}
	return nil
}

func (t *intervalTotal) Result(*expr.Env) (value.Value, error) {
	if t.rows == 0 {
		return value.Null, nil
	}
	months, monthsErr := t.months.bounded()
	days, daysErr := t.days.bounded()
	micros, microsErr := t.micros.bounded()
	if monthsErr != nil || daysErr != nil || microsErr != nil {
		return value.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range")
	}
	span, err := value.CheckedSpan(months, days, micros)
	if err == nil && t.mean {
		span, err = span.Divide(float64(t.rows))
	}
	return span.Value(), err
}
