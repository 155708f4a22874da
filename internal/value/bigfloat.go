package value

import "math/big"

// seriesBits says how small the argument of a series is made first: below 2^-seriesBits.
const seriesBits = 12

// bigFloat returns a finite numeric with the precision for the given digits and guardDigits more.
func (v Value) bigFloat(digits int) *big.Float {
	f := new(big.Float).SetPrec(uint(digits+guardDigits) * 10 / 3).SetInt(v.Unscaled(v.NumericScale()))
	return f.Quo(f, new(big.Float).SetInt(PowerOfTen(v.NumericScale())))
}

func roundBigFloat(f *big.Float, scale int) (Value, error) {
	tenths, _ := new(big.Float).Mul(f, new(big.Float).SetInt(PowerOfTen(scale+1))).Int(nil)
	return BigDecimal(HalfAwayFromZero.Divide(tenths, PowerOfTen(1)), scale)
}

// bigExp returns e^x, at x's precision. It halves x until the Taylor series is quick, then squares back.
func bigExp(x *big.Float) *big.Float {
	halvings := max(x.MantExp(nil)+seriesBits, 0)
	small := new(big.Float).SetMantExp(x, -halvings)
	sum := new(big.Float).SetPrec(x.Prec()).SetInt64(1)
	term := new(big.Float).Set(sum)
	for n := 1.0; counts(term, sum); n++ {
		sum.Add(sum, term.Quo(term.Mul(term, small), big.NewFloat(n)))
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// bigLn returns ln(x), at x's precision. It takes roots until x is near 1, where ln(x) is quickly found
// as 2 atanh((x-1)/(x+1)).
func bigLn(x *big.Float) *big.Float {
	one, root, roots := big.NewFloat(1), new(big.Float).Set(x), 0
	power := new(big.Float).Sub(root, one)
	for ; power.Sign() != 0 && power.MantExp(nil) > -seriesBits; roots++ {
		power.Sub(root.Sqrt(root), one)
	}
	power.SetPrec(x.Prec()).Quo(power, root.Add(root, one))
	square, sum, term := new(big.Float).Mul(power, power), new(big.Float).Set(power), new(big.Float)
	for n := 3.0; counts(power, sum); n += 2 {
		sum.Add(sum, term.Quo(power.Mul(power, square), big.NewFloat(n)))
	}
	return sum.SetMantExp(sum, roots+1)
}

// counts reports whether term is large enough to change sum.
func counts(term, sum *big.Float) bool {
	return term.Sign() != 0 && term.MantExp(nil) >= sum.MantExp(nil)-int(sum.Prec())
}
