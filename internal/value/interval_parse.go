package value

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

func parseInterval(s string, _ *time.Location) (Value, error) {
	return parseIntervalFields(s, Interval.Type())
}

// parseIntervalFields reads an interval of type t. A last number with no unit counts t's least field.
func parseIntervalFields(s string, t Type) (Value, error) {
	var r spanReader
	if designators, ok := strings.CutPrefix(s, "P"); ok {
		r.readISO(designators)
	} else {
		greatest, least := t.intervalFields()
		r.read(r.tokens(s), greatest == Minute && least == Second, max(least, Second))
	}
	if r.timeFault != 0 {
		return Null, r.report(Interval, s)
	}
	span, err := CheckedSpan(r.years*12+r.months, r.days, r.micros)
	if err != nil {
		return Null, err
	}
	return Fit(span.Value(), t, false)
}

// spanReader sums the quantities in the text of an interval.
type spanReader struct {
	timeFault
	years, months, days, micros int64
	units                       uint16 // a bit for each Unit that has been given
}

// take notes the units from least to greatest, none of which may be given twice.
func (r *spanReader) take(least, greatest Unit) {
	units := uint16(1<<(greatest+1) - 1<<least)
	r.unless(r.units&units == 0, faultSyntax)
	r.units |= units
}

// read goes from right to left, so that it meets each unit before its number.
func (r *spanReader) read(tokens []timeToken, minutesFirst bool, unit Unit) {
	ago := false
	for _, token := range slices.Backward(tokens) {
		text, sign := strings.TrimLeft(token.text, "+-"), int64(1)
		if token.text[0] == '-' {
			sign = -1
		}
		switch {
		case token.text == "ago":
			ago, unit = true, 0
		case token.shape == shapeWord:
			unit = UnitNamed(token.text)
			r.unless(unit != 0, faultSyntax)
		case strings.Contains(text, ":"):
			hours, micros := r.clock(text, minutesFirst)
			r.take(Microsecond, Hour)
			r.add(sign*hours, 0, Hour)
			r.add(sign*micros, 0, Microsecond)
			unit = Day
		case strings.Contains(text, "-"):
			years, months, _ := strings.Cut(text, "-")
			r.add(sign*(r.number(years, math.MaxInt32)*12+r.number(months, 11)), 0, Month)
			r.take(Month, Month)
			unit = Month
		default:
			r.readQuantity(text, sign, unit)
			if unit == Hour {
				unit = Day
			}
		}
	}
	r.unless(r.units != 0, faultSyntax)
	if ago {
		r.unless(r.micros != math.MinInt64 && min(r.years, r.months, r.days) != math.MinInt32, faultRange)
		r.years, r.months, r.days, r.micros = -r.years, -r.months, -r.days, -r.micros
	}
}

func (r *spanReader) readQuantity(text string, sign int64, unit Unit) {
	digits, decimals, _ := strings.Cut(text, ".")
	whole, fraction := r.number(digits, math.MaxInt64), r.fraction(decimals)
	r.unless(unit != 0 && unit != Quarter, faultSyntax)
	r.add(sign*whole, float64(sign)*fraction, unit)
	if unit == Second && fraction != 0 {
		r.take(Microsecond, Second)
	} else {
		r.take(unit, unit)
	}
}

// add adds a quantity. A fraction of a year is rounded to months; any other spills into the lesser parts.
func (r *spanReader) add(whole int64, fraction float64, unit Unit) {
	one := unit.Span()
	switch {
	case r.timeFault != 0:
		return
	case unit >= Year:
		r.addTo(&r.years, whole, int64(one.Months/12))
		r.addTo(&r.months, int64(math.RoundToEven(fraction*float64(one.Months))), 1)
		return
	case unit == Month:
		r.addTo(&r.months, whole, 1)
		whole, one.Days = 0, DaysPerMonth
		fallthrough
	case unit >= Day:
		days, rest := math.Modf(fraction * float64(one.Days))
		r.addTo(&r.days, whole, int64(one.Days))
		r.addTo(&r.days, int64(days), 1)
		whole, fraction, one.Micros = 0, rest, MicrosPerDay
	}
	micros, rest := math.Modf(fraction * float64(one.Micros))
	if math.Abs(rest) > 0.5 {
		micros += math.Round(rest)
	}
	r.addTo(&r.micros, whole, one.Micros)
	r.addTo(&r.micros, int64(micros), 1)
}

func (r *spanReader) addTo(part *int64, n, unit int64) {
	sum, ok := addProduct(*part, n, unit)
	r.unless(ok && (part == &r.micros || sum == int64(int32(sum))), faultRange)
	*part = sum
}

// readISO reads what follows the P of ISO 8601.
func (r *spanReader) readISO(s string) {
	r.unless(s != "" && len(s) <= maxTimeTextBytes, faultSyntax)
	date, clock, _ := strings.Cut(s, "T")
	r.readISOHalf(date, "YMDW", []Unit{Year, Month, Day, Week}, "-", len("yyyymmdd"))
	r.readISOHalf(clock, "HMS", []Unit{Hour, Minute, Second}, ":", len("hhmmss"))
}

// readISOHalf reads the date or the time: numbers with letters, numbers with a joint between them, or digits alone.
func (r *spanReader) readISOHalf(s, letters string, units []Unit, joint string, packedDigits int) {
	if r.timeFault != 0 || s == "" {
		return
	}
	if strings.ContainsAny(s, letters) {
		for at := strings.IndexAny(s, letters); at >= 0; at = strings.IndexAny(s, letters) {
			r.readISONumber(s[:at], units[strings.IndexByte(letters, s[at])])
			s = s[at+1:]
		}
		r.unless(s == "", faultSyntax)
		return
	}
	numbers := strings.SplitN(s, joint, 3)
	if n := packedDigits; len(s)-len(strings.TrimLeft(s, timeDigits)) == n {
		numbers = []string{s[:n-4], s[n-4 : n-2], s[n-2:]}
	}
	for i, number := range numbers {
		r.readISONumber(number, units[i])
	}
}

func (r *spanReader) readISONumber(text string, unit Unit) {
	x, err := strconv.ParseFloat(text, 64)
	r.unless(err == nil && startsWithAny(text, "-."+timeDigits), faultSyntax)
	r.unless(math.Abs(x) <= 1e15, faultRange) // beyond it a float64 has no exact fraction
	whole, fraction := math.Modf(x)
	r.add(int64(whole), fraction, unit)
}
