package floatmath

import "math"

// Unit is a unit of angle.
type Unit struct {
	rightAngle pair
	rest       float64 // of a right angle, beyond what a pair holds
	radians    pair
	turn       float64 // that angles may exactly be reduced by
}

var halfPi = pair{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54}

// The units.
var (
	Radians = Unit{halfPi, math.Pi/2 - 0x1.921fb54442d18p+0 - 0x1.1a62633145c07p-54, one, math.Inf(1)}
	Degrees = Unit{exactly(90), 0, halfPi.over(exactly(90)), 360}
)

// maxAngle is the most that can be reduced with the digits that a Unit has of a right angle.
const maxAngle = 1 << 45

// Sin returns the sine of x.
func (u Unit) Sin(x float64) float64 {
	sin, _ := u.sinCos(x)
	return sin.high
}

// Cos returns the cosine of x.
func (u Unit) Cos(x float64) float64 {
	_, cos := u.sinCos(x)
	return cos.high
}

// Tan returns the tangent of x.
func (u Unit) Tan(x float64) float64 {
	sin, cos := u.sinCos(x)
	if sin.high == 0 {
		return sin.high
	} else if cos.high == 0 {
		return sin.high * math.Inf(1)
	}
	return sin.over(cos).high
}

func (u Unit) sinCos(x float64) (sin, cos pair) {
	x = math.Mod(x, u.turn)
	if x == 0 || math.IsNaN(x) || math.Abs(x) > maxAngle {
		return exactly(math.Sin(x)), exactly(math.Cos(x))
	}
	quadrants := exactly(math.Round(x / u.rightAngle.high))
	angle := exactly(x)
	for _, part := range [...]float64{u.rightAngle.high, u.rightAngle.low, u.rest} {
		angle = angle.minus(quadrants.times(exactly(part)))
	}
	angle = angle.times(u.radians)
	square := angle.times(angle).negated()
	sin, cos = angle.times(series(square, 1, 2)), series(square, 0, 2)
	for range int64(quadrants.high) & 3 {
		sin, cos = cos, pair{}.minus(sin) // which, unlike negation, makes no negative zero
	}
	return sin, cos
}

// Asin returns the angle whose sine is x.
func (u Unit) Asin(x float64) float64 { return u.angle(exactly(x), otherLeg(x)) }

// Acos returns the angle whose cosine is x.
func (u Unit) Acos(x float64) float64 { return u.angle(otherLeg(x), exactly(x)) }

// Atan returns the angle whose tangent is x.
func (u Unit) Atan(x float64) float64 { return u.Atan2(x, 1) }

// Atan2 returns the angle of the point (x, y).
func (u Unit) Atan2(y, x float64) float64 { return u.angle(exactly(y), exactly(x)) }

// otherLeg is that of a right triangle whose hypotenuse is 1.
func otherLeg(x float64) pair { return one.minus(exactly(x)).times(one.plus(exactly(x))).sqrt() }

// angle turns the point back by package math's angle, and adds the little that is left.
func (u Unit) angle(y, x pair) float64 {
	rough := math.Atan2(y.high, x.high)
	sin, cos := Radians.sinCos(rough)
	left := y.times(cos).minus(x.times(sin)).high / x.times(cos).plus(y.times(sin)).high
	if !finite(left) || rough == 0 {
		return rough / u.radians.high
	}
	return normalized(rough, left).over(u.radians).high
}
