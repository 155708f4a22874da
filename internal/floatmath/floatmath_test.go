package floatmath

import (
	"math"
	"testing"
)

// The expected values are PostgreSQL's.
func TestLastDigits(t *testing.T) {
	for i, c := range [][2]float64{
		{Exp(1), 2.718281828459045},
		{Exp(-700.5), 5.980196118639791e-305},
		{Ln(10), 2.302585092994046},
		{Ln(1.0000001), 9.999999505838704e-08},
		{Log10(1000), 3},
		{Log10(40), 1.6020599913279625},
		{Log10(0.597), -0.2240256688706309},
		{Pow(1.05, 10), 1.628894626777442},
		{Pow(-1.1, -33), -0.043056764313424443},
		{Pow(10, 308), 1e+308},
		{Pow(2, 0.5), 1.4142135623730951},
		{Radians.Sin(math.Pi), 1.2246467991473532e-16},
		{Radians.Cos(1e6), 0.9367521275331447},
		{Radians.Tan(math.Pi / 2), 1.633123935319537e+16},
		{Radians.Asin(0.5), 0.5235987755982989},
		{Radians.Acos(-0.999), 3.09686756642106},
		{Radians.Atan2(-3, -4), -2.498091544796509},
		{Degrees.Sin(30), 0.5},
		{Degrees.Cos(90), 0},
		{Degrees.Tan(-45), -1},
		{Degrees.Acos(0.5), 60},
		{Sinh(1), 1.1752011936438014},
		{Cosh(0.1), 1.0050041680558035},
		{Tanh(-0.5), -0.46211715726000974},
	} {
		if c[0] != c[1] {
			t.Errorf("case %d: got %v, want %v", i, c[0], c[1])
		}
	}
}
