package ingest

import (
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/value"
)

// DecimalMark is what stands before the fraction of a number. The other mark may then stand between thousands.
type DecimalMark uint8

// The decimal marks.
const (
	DecimalPoint DecimalMark = iota + 1
	DecimalComma
)

const digits = "0123456789"

// groupMarks stand between thousands whatever the decimal mark is: spaces of three kinds, and apostrophes.
var groupMarks = strings.NewReplacer("\u00a0", " ", "\u202f", " ", "'", " ", "’", " ")

func isInteger(t value.Type) bool { return t.Is(value.Int8) || t.Is(value.Int4) || t.Is(value.Int2) }

func isNumber(t value.Type) bool {
	return isInteger(t) || t.Is(value.Numeric) || t.Is(value.Float8) || t.Is(value.Float4)
}

// plainNumber returns a number as SQL writes it.
func (c *converter) plainNumber(text string, line int) (string, error) {
	if allDigits(text) {
		return text, nil
	}
	spaced := groupMarks.Replace(text)
	readings := [2]string{readNumber(spaced, ".", ','), readNumber(spaced, ",", '.')}
	if readings[0] == text && !c.pointInDoubt && c.decimal.way == 0 && strings.Contains(text, ".") {
		readings[1] = ""
	}
	return c.decimal.choose(text, readings, line)
}

// readNumber returns text with a decimal point and nothing between thousands, or "" if it cannot have these marks.
func readNumber(text, decimal string, group byte) string {
	unsigned := strings.TrimLeft(text, "+-")
	whole, fraction, fractional := strings.Cut(unsigned, decimal)
	if strings.Trim(fraction, digits+"eE+-") != "" {
		return ""
	}
	if strings.Trim(whole, digits+"eE+-") == "" && (decimal == "." || !fractional) {
		return text
	}
	if whole = ungroup(whole, group); whole == "" {
		return ""
	}
	if fractional {
		whole += "." + fraction
	}
	return text[:len(text)-len(unsigned)] + whole
}

// ungroup returns the digits of a whole number, or "" unless its marks are all alike and between thousands.
func ungroup(whole string, group byte) string {
	rest := strings.TrimLeft(whole, digits)
	lead := len(whole) - len(rest)
	if rest == "" {
		return whole
	} else if lead == 0 || lead > 3 || whole[0] == '0' || len(rest)%4 != 0 || rest[0] != group && rest[0] != ' ' {
		return ""
	}
	for i := 0; i < len(rest); i += 4 {
		if rest[i] != rest[0] || !allDigits(rest[i+1:i+4]) {
			return ""
		}
	}
	return strings.ReplaceAll(whole, rest[:1], "")
}

func allDigits(text string) bool {
	for i := range len(text) {
		if text[i]-'0' > 9 {
			return false
		}
	}
	return text != ""
}

// parseNumber is value.ParseText, but takes 12.0 for an integer, as programs write it that have only floats.
// It does not take 1.23E+15, which is what a spreadsheet leaves of a long number whose last digits it has lost.
func parseNumber(text string, t value.Type) (value.Value, error) {
	v, err := value.ParseText(text, t, nil)
	if err == nil || !isInteger(t) {
		return v, err
	}
	if exact, bad := value.ParseNumeric(text); bad == nil && exact.NumericFinite() {
		n, fits := exact.NumericInt()
		mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
		complete := exact.NumericSign() == 0 || exact.NumericMagnitude() <= max(len(mantissa)-1, maxRoundDigits)
		if fits && complete && value.Compare(exact, value.Decimal(n, 0)) == 0 {
			return value.ParseText(strconv.FormatInt(n, 10), t, nil)
		}
	}
	return value.Null, err
}

// maxRoundDigits is the longest number that a spreadsheet writes in full.
const maxRoundDigits = 11
