package function

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

var numberPatternFunctions = []overload{
	def("to_char(numeric, text) text", formatting((*numberPattern).formatNumeric)),
	def("to_char(int4, text) text", formatting((*numberPattern).formatInteger)),
	def("to_char(int8, text) text", formatting((*numberPattern).formatInteger)),
	def("to_char(float4, text) text", formatting(func(p *numberPattern, v value.Value) (string, error) {
		return p.formatFloat(v.Float(), realDigits)
	})),
	def("to_char(float8, text) text", formatting(func(p *numberPattern, v value.Value) (string, error) {
		return p.formatFloat(v.Float(), doubleDigits)
	})),
	def("to_number(text, text) numeric", prepared(1, parseNumberPattern,
		func(_ *expr.Env, p *numberPattern, args []value.Value) (value.Value, error) {
			return p.parse(args[0].Str())
		})),
}

func formatting(format func(*numberPattern, value.Value) (string, error)) body {
	return prepared(1, parseNumberPattern, func(_ *expr.Env, p *numberPattern, args []value.Value) (value.Value, error) {
		text, err := format(p, args[0])
		return value.String(text), err
	})
}

func (p *numberPattern) formatInteger(v value.Value) (string, error) {
	return p.formatNumeric(value.Decimal(v.Int(), 0))
}

func (p *numberPattern) formatNumeric(v value.Value) (string, error) {
	var c numericChain
	switch {
	case p.has("RN"):
		n, _ := v.NumericInt()
		return p.roman(n), nil
	case p.has("EEEE") && v.NumericFinite():
		exponent := 0
		if v.NumericSign() != 0 {
			exponent = v.NumericMagnitude() - 1
		}
		significand := c.round(c.shift(v, -exponent), p.fraction)
		return withSignColumn(fmt.Sprintf("%se%+03d", value.AppendNumeric(nil, significand), exponent)), c.err
	case p.has("EEEE"):
		return " " + strings.Repeat("#", p.whole) + "." + strings.Repeat("#", p.fraction+len("e+00")), nil
	}
	v = c.round(c.shift(v, p.shift), p.fraction)
	return p.layOut(string(value.AppendNumeric(nil, v))), c.err
}

// formatFloat is for a float that keeps the given digits. It shows no more of a fraction than those.
func (p *numberPattern) formatFloat(f float64, digits int) (string, error) {
	switch {
	case isInfinite(f) || math.IsNaN(f):
		return p.formatNumeric(value.NumericFromFloat(f))
	case p.has("RN"):
		return p.formatNumeric(value.NumericFromFloat(math.RoundToEven(f)))
	case p.has("EEEE"):
		return withSignColumn(strconv.FormatFloat(f, 'e', p.fraction, 64)), nil
	}
	f *= math.Pow10(p.shift)
	whole := len(strconv.FormatFloat(math.Abs(f), 'f', 0, 64))
	return p.layOut(strconv.FormatFloat(f, 'f', min(p.fraction, max(digits-whole, 0)), 64)), nil
}

func withSignColumn(number string) string {
	if number[0] == '-' {
		return number
	}
	return " " + number
}

func (p *numberPattern) roman(n int64) string {
	const most, width = 3999, 15
	numeral := strings.Repeat("#", width)
	if 1 <= n && n <= most {
		numeral = ""
		for letters := "IVXLCDM  "; n > 0; n, letters = n/10, letters[2:] {
			digit := [...]string{"", "1", "11", "111", "15", "5", "51", "511", "5111", "1T"}[n%10]
			numeral = strings.NewReplacer("1", letters[:1], "5", letters[1:2], "T", letters[2:3]).Replace(digit) + numeral
		}
	}
	var out strings.Builder
	for _, part := range p.parts {
		switch part.text {
		case "RN":
			out.WriteString(p.padded(numeral, width))
		case "rn":
			out.WriteString(p.padded(strings.ToLower(numeral), width))
		}
		if part.keyword == "" {
			out.WriteString(part.text)
		}
	}
	return out.String()
}

// padded returns s at the right of a field, or alone in fill mode.
func (p *numberPattern) padded(s string, width int) string {
	if p.has("FM") {
		return s
	}
	return strings.Repeat(" ", max(width-len(s), 0)) + s
}

// cells returns what a number without its sign puts in the places of the pattern's digits and point:
// first the given number of blanks, then the characters shown, then perhaps nothing.
func (p *numberPattern) cells(number string) (blanks int, shown string) {
	whole, fraction, _ := strings.Cut(number, ".")
	if len(whole) > p.whole {
		whole, fraction = strings.Repeat("#", p.whole), strings.Repeat("#", len(fraction))
	}
	if fraction != "" {
		if p.has("FM") {
			fraction = fraction[:max(len(strings.TrimRight(fraction, "0")), min(p.lastZero, len(fraction)))]
		}
		if whole == "0" && fraction != "" {
			whole = ""
		}
		fraction = "." + fraction
	}
	blanks = min(p.firstZero, p.whole-len(whole))
	return blanks, strings.Repeat("0", p.whole-len(whole)-blanks) + whole + fraction
}

// signs returns what goes right before and right after the digits.
func (p *numberPattern) signs(sign string) (before, after string) {
	switch {
	case p.has("S") && p.signLeads:
		return sign, ""
	case p.has("S"):
		return "", sign
	case p.has("MI", "SG"):
		return "", ""
	case p.has("PR") && sign == "-":
		return "<", ">"
	case p.has("PR"):
		return p.padded("", 1), p.padded("", 1)
	}
	return p.padded(strings.Trim(sign, "+"), 1), ""
}

func (p *numberPattern) layOut(number string) string {
	sign := "+"
	if number[0] == '-' {
		sign, number = "-", number[1:]
	}
	blanks, shown := p.cells(number)
	before, after := p.signs(sign)
	var out strings.Builder
	at := -blanks // in shown
	for _, part := range p.parts {
		if !part.isDigit() && part.keyword != "." {
			out.WriteString(p.ornament(part, sign, number, 0 < at && at <= len(shown) && shown[at-1] != '.'))
			continue
		}
		if at == 0 {
			out.WriteString(before)
		}
		if at < 0 {
			out.WriteString(p.padded("", 1))
		} else if at < len(shown) {
			out.WriteByte(shown[at])
		}
		if at++; at == len(shown) {
			out.WriteString(after)
		}
	}
	return out.String()
}

// ornament returns the text for a part that is neither a digit nor the point.
func (p *numberPattern) ornament(part numberPart, sign, number string, afterDigit bool) string {
	switch part.keyword {
	case "":
		return part.text
	case "L":
		return " " // the C locale has no currency
	case "SG":
		return sign
	case "MI":
		return p.padded(strings.Trim(sign, "+"), 1)
	case "PL":
		return p.padded(strings.Trim(sign, "-"), 1)
	case ",":
		if afterDigit {
			return ","
		}
		return p.padded("", 1)
	case "TH":
		if sign == "+" && !p.has(".") && len(number) <= p.whole {
			return numberOrdinal(number, part.text == "TH")
		}
	}
	return ""
}

func numberOrdinal(digits string, upper bool) string {
	n, _ := strconv.Atoi(digits[max(len(digits)-2, 0):])
	suffix := "th"
	if n/10 != 1 && n%10 <= 3 {
		suffix = [...]string{"th", "st", "nd", "rd"}[n%10]
	}
	if upper {
		return strings.ToUpper(suffix)
	}
	return suffix
}
