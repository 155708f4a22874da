package floatmath

import "math"

var ln2 = pair{0x1.62e42fefa39efp-1, math.Ln2 - 0x1.62e42fefa39efp-1}

const (
	maxExponent        = 750 // e to this power, or to its opposite, is beyond the range of a float
	negligibleExponent = 22  // from here on, e^-x is lost beside e^x
)

// Exp returns e^x.
func Exp(x float64) float64 { return exactly(x).roundedExp() }

// Ln returns the natural logarithm of x.
func Ln(x float64) float64 {
	if x <= 0 || !finite(x) {
		return math.Log(x)
	}
	return ln(x).high
}

// Log10 returns the logarithm of x to the base 10. It takes the steps that the C library takes, each rounded.
func Log10(x float64) float64 {
	if x <= 0 || !finite(x) {
		return math.Log(x)
	}
	fraction, doublings := math.Frexp(x)
	if x >= 1 {
		fraction, doublings = 2*fraction, doublings-1
	}
	const high = 0x1.34413509f6p-2 // of log10(2): few enough bits that its multiples are exact
	n := float64(doublings)
	return float64(n*(math.Ln2/math.Ln10-high)) + float64(math.Log10E*Ln(fraction)) + float64(n*high)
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

// Sinh returns the hyperbolic sine of x. Like Cosh and Tanh, it follows the C library as Log10 does.
func Sinh(x float64) float64 {
	t := math.Expm1(math.Abs(x))
	switch {
	case math.Abs(x) < 1:
		return math.Copysign(2*t-t*t/(t+1), x) / 2
	case math.Abs(x) < negligibleExponent:
		return math.Copysign(t+t/(t+1), x) / 2
	}
	return math.Copysign(Cosh(x), x)
}

// Cosh returns the hyperbolic cosine of x.
func Cosh(x float64) float64 {
	if x = math.Abs(x); x < math.Ln2/2 {
		t := math.Expm1(x)
		return 1 + t*t/(2*(1+t))
	}
	t := Exp(x)
	return (t + 1/t) / 2
}

// Tanh returns the hyperbolic tangent of x.
func Tanh(x float64) float64 {
	if math.Abs(x) < 1 {
		t := math.Expm1(-2 * math.Abs(x))
		return math.Copysign(t/(t+2), x)
	}
	return math.Copysign(1-2/(math.Expm1(2*math.Abs(x))+2), x)
}
