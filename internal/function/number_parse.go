package function

import (
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// numberReader is the state of to_number, which takes about one character for each part of the pattern.
type numberReader struct {
	*numberPattern
	rest     []rune
	sign     string
	digits   []rune // and the point
	decimals int    // digits since the point, or -1 before it
}

// parse is to_number.
func (p *numberPattern) parse(s string) (value.Value, error) {
	if p.has("RN", "EEEE") {
		return value.Null, sqlerr.Unsupported("RN or EEEE in to_number")
	}
	if len(p.parts) == 0 {
		return value.Null, nil
	}
	r := numberReader{numberPattern: p, rest: []rune(s), decimals: -1}
	for _, part := range p.parts {
		r.read(part)
	}
	var c numericChain
	v, err := value.ParseNumeric(r.sign + string(r.digits))
	if err != nil {
		return value.Null, err
	}
	scale := max(r.decimals, 0)
	if v, err = value.Fit(v, value.Type{
		Base: value.Numeric, Bounded: true, Precision: int32(p.whole + scale), Scale: int32(scale),
	}, true); err != nil || p.shift == 0 {
		return v, err
	}
	return c.multiply(v, c.apply(value.PowerNumeric, value.Decimal(10, 0), value.Decimal(int64(-p.shift), 0))), c.err
}

func (r *numberReader) next(among string) bool {
	return len(r.rest) > 0 && strings.ContainsRune(among, r.rest[0])
}

func (r *numberReader) skip() { r.rest = r.rest[min(1, len(r.rest)):] }

// takeSign takes the next character for the sign, if it is among the given ones.
func (r *numberReader) takeSign(among string) bool {
	if !r.next(among) {
		return false
	}
	if !r.next("+") {
		r.sign = "-"
	}
	r.skip()
	return true
}

func (r *numberReader) skipOrnament(characters int) {
	for ; characters > 0 && !r.next("0123456789.,+-"); characters-- {
		r.skip()
	}
}

func (r *numberReader) read(part numberPart) {
	switch part.keyword {
	case "9", "0", ".":
		r.readDigit()
	case "":
		r.skip()
	case ",":
		if r.next(",") && !r.has("FM") {
			r.skip()
		}
	case "MI", "PL", "SG":
		if !r.takeSign("+-") {
			r.skipOrnament(1)
		}
	case "L", "TH":
		r.skipOrnament(len(part.keyword))
	}
}

func (r *numberReader) readDigit() {
	if r.next(" ") {
		r.skip()
	}
	if len(r.digits) == 0 && !r.takeSign("+-") && r.has("PR") {
		r.takeSign("<")
	}
	switch {
	case r.next("0123456789") && r.decimals < r.fraction:
		if r.digits = append(r.digits, r.rest[0]); r.decimals >= 0 {
			r.decimals++
		}
	case r.next(".") && r.has(".") && r.decimals < 0:
		r.digits, r.decimals = append(r.digits, '.'), 0
	case r.has("MI", "PL", "SG") && r.takeSign("+-"):
		return
	}
	if r.skip(); r.has("S") {
		r.takeSign("+-")
	}
}
