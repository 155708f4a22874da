package function

import (
	"math"
	"math/big"

	"github.com/heddledb/heddle/internal/floatmath"
)

// floatSum is a sum of floats with nothing rounded off, so that taking a term back leaves no trace.
//
// It is Shewchuk's expansion: floats that share no binary place, from least to greatest, and seldom more
// than three. Terms so large or small that this could overflow or underflow go to a big.Float instead.
type floatSum struct {
	parts                []float64
	spill                *big.Float
	nans, above, beneath int // the terms that are NaN, +Inf and -Inf
}

// Within these sizes, a product of two floats and a count is exact in floats.
const leastOrdinary, greatestOrdinary = 0x1p-400, 0x1p400

func isOrdinary(f float64) bool {
	size := math.Abs(f)
	return leastOrdinary <= size && size <= greatestOrdinary || size == 0
}

// exactFloat returns f with a precision at which sums and products are never rounded.
func exactFloat(f float64) *big.Float { return new(big.Float).SetPrec(big.MaxPrec).SetFloat64(f) }

func (s *floatSum) add(f float64, copies int) {
	if (copies == 1 || copies == -1) && isOrdinary(f) {
		s.grow(f * float64(copies))
	} else {
		s.addProduct(f, 1, copies)
	}
}

func (s *floatSum) addProduct(a, b float64, copies int) {
	switch product, lost := floatmath.Product(a, b); {
	case isOrdinary(a) && isOrdinary(b):
		s.addCopies(product, copies)
		s.addCopies(lost, copies)
	case math.IsNaN(product):
		s.nans += copies
	case !isInfinite(a) && !isInfinite(b):
		term := exactFloat(a)
		s.addBig(term.Mul(term, exactFloat(b)), copies)
	case product > 0:
		s.above += copies
	default:
		s.beneath += copies
	}
}

// addBig takes term for its own.
func (s *floatSum) addBig(term *big.Float, copies int) {
	if term.Mul(term, exactFloat(float64(copies))); s.spill != nil {
		term.Add(term, s.spill)
	}
	if s.spill = term; term.Sign() == 0 {
		s.spill = nil
	}
}

func (s *floatSum) addCopies(f float64, copies int) {
	product, lost := floatmath.Product(f, float64(copies))
	s.grow(product)
	s.grow(lost)
}

func (s *floatSum) grow(f float64) {
	if f == 0 {
		return
	}
	parts := s.parts[:0]
	for _, part := range s.parts {
		var lost float64
		if f, lost = floatmath.Sum(f, part); lost != 0 {
			parts = append(parts, lost)
		}
	}
	if f != 0 {
		parts = append(parts, f)
	}
	s.parts = parts
}

// finite reports whether every term is.
func (s *floatSum) finite() bool { return s.nans == 0 && s.above == 0 && s.beneath == 0 }

// rounded returns the float nearest to the sum.
func (s *floatSum) rounded() float64 {
	switch {
	case s.nans != 0 || s.above != 0 && s.beneath != 0:
		return math.NaN()
	case !s.finite():
		return math.Inf(s.above - s.beneath)
	case s.spill != nil:
		f, _ := s.exact().Float64()
		return f
	}
	var sum, lost float64
	rest := len(s.parts)
	for ; rest > 0 && lost == 0; rest-- {
		sum, lost = floatmath.Sum(sum, s.parts[rest-1])
	}
	// What looked like a tie is none if the smaller parts lean the same way.
	if beyond := sum + 2*lost; rest > 0 && (lost < 0) == (s.parts[rest-1] < 0) && beyond-sum == 2*lost {
		return beyond
	}
	return sum
}

func (s *floatSum) exact() *big.Float {
	sum := exactFloat(0)
	for _, part := range s.parts {
		sum.Add(sum, big.NewFloat(part))
	}
	if s.spill != nil {
		sum.Add(sum, s.spill)
	}
	return sum
}

// centered takes s for the sum of the products of two variables, whose own sums are a and b. It returns
// the sum of the products of their distances from their means.
func (s *floatSum) centered(a, b *floatSum, rows int) float64 {
	if !a.finite() || !b.finite() {
		return math.NaN()
	}
	var excess floatSum // rows*s - a*b
	for _, part := range s.parts {
		excess.addProduct(part, 1, rows)
	}
	if s.spill == nil && a.spill == nil && b.spill == nil {
		for _, x := range a.parts {
			for _, y := range b.parts {
				excess.addProduct(x, y, -1)
			}
		}
	} else {
		product, scaled := a.exact(), s.exact()
		scaled.Mul(scaled, exactFloat(float64(rows))).Sub(scaled, product.Mul(product, b.exact()))
		excess = floatSum{spill: scaled}
	}
	return excess.rounded() / float64(rows)
}
