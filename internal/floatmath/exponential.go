package floatmath

import "math"

var ln2 = pair{0x1.62e42fefa39efp-1, math.Ln2 - 0x1.62e42fefa39efp-1}

// maxExponent is a power of e that is beyond the range of a float, and whose opposite is too.
const maxExponent = 750

// Exp returns e^x.
func Exp(x float64) float64 { return exactly(x).roundedExp() }

// Ln returns the natural logarithm of x.
func Ln(x float64) float64 {
	if x <= 0 || !finite(x) {
		return math.Log(x)
	}
	return ln(x).high
}

// Log10 returns the logarithm of x to the base 10.
func Log10(x float64) float64 {
	if x <= 0 || !finite(x) {
		return math.Log(x)
	}
	return ln(x).over(pair{0x1.26bb1bbb55516p+1, math.Ln10 - 0x1.26bb1bbb55516p+1}).high
}

// Pow returns x^y.
func Pow(x, y float64) float64 {
	rough := math.Pow(x, y) // right in its sign and its special cases, and for a square
	if rough == 0 || y == 2 || !finite(rough) || !finite(x) || !finite(y) || x == 0 {
		return rough
	}
	return math.Copysign(ln(math.Abs(x)).times(exactly(y)).roundedExp(), rough)
}

func finite(x float64) bool { return math.Abs(x) <= math.MaxFloat64 }

func (p pair) roundedExp() float64 {
	if !finite(p.high) || math.Abs(p.high) > maxExponent {
		return math.Exp(p.high)
	}
	doublings := math.Round(p.high / math.Ln2)
	return math.Ldexp(series(p.minus(ln2.times(exactly(doublings))), 0, 1).high, int(doublings))
}

// ln improves package math's logarithm of x's fraction by one step of Newton's method.
func ln(x float64) pair {
	fraction, doublings := math.Frexp(x)
	if fraction < math.Sqrt2/2 {
		fraction, doublings = 2*fraction, doublings-1
	}
	rough := exactly(math.Log(fraction))
	excess := exactly(fraction - 1).minus(rough.times(series(rough, 1, 1))) // fraction - e^rough
	return rough.plus(exactly(excess.high / fraction)).plus(ln2.times(exactly(float64(doublings))))
}
