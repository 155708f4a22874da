// Package floatmath owns exponentials, logarithms and trigonometry that are rounded correctly in all but
// the rarest cases. PostgreSQL's are, and prints every digit, whereas package math is often off in the
// last one, and differently on each processor. It knows nothing of SQL, and reports no errors.
package floatmath

import "math"

// pair is a number with twice the digits of a float: the sum of high and a low too small to change it.
type pair struct{ high, low float64 }

var one = exactly(1)

func exactly(f float64) pair { return pair{high: f} }

// Sum returns a + b, rounded, and what the rounding lost.
func Sum(a, b float64) (sum, lost float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}

// Product returns a * b, rounded, and what the rounding lost, unless that is too small for a float.
func Product(a, b float64) (product, lost float64) {
	product = float64(a * b) // the conversion forbids fusing this with what follows
	return product, math.FMA(a, b, -product)
}

func normalized(high, low float64) pair {
	sum := high + low
	return pair{sum, low - (sum - high)}
}

func (p pair) negated() pair { return pair{-p.high, -p.low} }

func (p pair) plus(q pair) pair {
	sum, lost := Sum(p.high, q.high)
	return normalized(sum, lost+(p.low+q.low))
}

func (p pair) minus(q pair) pair { return p.plus(q.negated()) }

func (p pair) times(q pair) pair {
	product, lost := Product(p.high, q.high)
	return normalized(product, math.FMA(p.high, q.low, math.FMA(p.low, q.high, lost)))
}

func (p pair) over(q pair) pair {
	quotient := p.high / q.high
	return normalized(quotient, p.minus(q.times(exactly(quotient))).high/q.high)
}

func (p pair) sqrt() pair {
	root := exactly(math.Sqrt(p.high))
	if root.high == 0 {
		return root
	}
	return normalized(root.high, p.minus(root.times(root)).high/(2*root.high))
}

// inverseFactorials reaches the term at which each series, on its reduced argument, stops counting.
var inverseFactorials = func() (terms [24]pair) {
	terms[0] = one
	for n := 1; n < len(terms); n++ {
		terms[n] = terms[n-1].over(exactly(float64(n)))
	}
	return terms
}()

// series returns the sum over k of x^k / (first + k*step)!.
func series(x pair, first, step int) pair {
	var sum pair
	for k := (len(inverseFactorials) - 1 - first) / step; k >= 0; k-- {
		sum = sum.times(x).plus(inverseFactorials[first+k*step])
	}
	return sum
}
