package value

import (
	"cmp"
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// DaysPerMonth is the length of a month wherever an interval has no date to start from.
const DaysPerMonth = 30

// ErrIntervalRange is the error for a result that an interval cannot hold.
var ErrIntervalRange = sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range")

// Span is an interval, unpacked. Its parts stay apart, because months and days vary in length.
type Span struct {
	Months, Days int32
	Micros       int64
}

// spanBytes is the size of an interval, which is held as the binary protocol sends it.
const spanBytes = 16

// Value returns s as an interval.
func (s Span) Value() Value {
	var b [spanBytes]byte
	binary.BigEndian.PutUint64(b[:], uint64(s.Micros))
	binary.BigEndian.PutUint32(b[8:], uint32(s.Days))
	binary.BigEndian.PutUint32(b[12:], uint32(s.Months))
	return Value{kind: kindInterval, bytes: string(b[:])}
}

// Span undoes Span.Value.
func (v Value) Span() Span {
	b := []byte(v.bytes)
	return Span{
		Micros: int64(binary.BigEndian.Uint64(b)),
		Days:   int32(binary.BigEndian.Uint32(b[8:])),
		Months: int32(binary.BigEndian.Uint32(b[12:])),
	}
}

// CheckedSpan returns the interval with the given parts, if they fit.
func CheckedSpan(months, days, micros int64) (Span, error) {
	s := Span{int32(months), int32(days), micros}
	if int64(s.Months) != months || int64(s.Days) != days {
		return Span{}, ErrIntervalRange
	}
	return s, nil
}

// OnlyTime reports whether s has neither months nor days, and so is equally long everywhere.
func (s Span) OnlyTime() bool { return s.Months == 0 && s.Days == 0 }

// Add returns s + t.
func (s Span) Add(t Span) (Span, error) {
	micros, ok := addProduct(s.Micros, t.Micros, 1)
	if !ok {
		return Span{}, ErrIntervalRange
	}
	return CheckedSpan(int64(s.Months)+int64(t.Months), int64(s.Days)+int64(t.Days), micros)
}

// Subtract returns s - t.
func (s Span) Subtract(t Span) (Span, error) {
	micros := s.Micros - t.Micros
	if (micros < s.Micros) != (t.Micros > 0) {
		return Span{}, ErrIntervalRange
	}
	return CheckedSpan(int64(s.Months)-int64(t.Months), int64(s.Days)-int64(t.Days), micros)
}

// Negate returns -s.
func (s Span) Negate() (Span, error) { return Span{}.Subtract(s) }

// Multiply returns s * factor.
func (s Span) Multiply(factor float64) (Span, error) {
	return spillFractions(float64(float64(s.Months)*factor), float64(float64(s.Days)*factor),
		float64(float64(s.Micros)*factor))
}

// Divide returns s / divisor.
func (s Span) Divide(divisor float64) (Span, error) {
	if divisor == 0 {
		return Span{}, sqlerr.New(sqlerr.DivisionByZero, "division by zero")
	}
	return spillFractions(float64(s.Months)/divisor, float64(s.Days)/divisor, float64(s.Micros)/divisor)
}

// spillFractions turns the fraction of a month into days and that of a day into time, rounding each to six
// places as PostgreSQL does. The conversions of products keep a compiler from fusing them with a sum.
func spillFractions(months, days, micros float64) (Span, error) {
	round := func(x float64) float64 { return math.RoundToEven(x*1e6) / 1e6 }
	months, monthFraction := math.Modf(months)
	days, dayFraction := math.Modf(days)
	spilled := round(monthFraction * DaysPerMonth)
	seconds := round((dayFraction + spilled - math.Trunc(spilled)) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	days += math.Trunc(spilled) + carried
	micros = math.RoundToEven(micros + float64((seconds-carried*secondsPerDay)*MicrosPerSecond))
	if !(math.Abs(months) < 1<<32 && math.Abs(days) < 1<<32 && micros >= -1<<63 && micros < 1<<63) {
		return Span{}, ErrIntervalRange
	}
	return CheckedSpan(int64(months), int64(days), int64(micros))
}

// Length is what intervals are compared by: whole days, rounded down, and the microseconds left over.
func (s Span) Length() (days, micros int64) {
	days, micros = floorDivide(s.Micros, MicrosPerDay)
	return days + int64(s.Days) + int64(s.Months)*DaysPerMonth, micros
}

func compareInterval(a, b Value) int {
	aDays, aMicros := a.Span().Length()
	bDays, bMicros := b.Span().Length()
	return cmp.Or(cmp.Compare(aDays, bDays), cmp.Compare(aMicros, bMicros))
}

func appendIntervalKey(dst []byte, v Value) []byte {
	days, micros := v.Span().Length()
	return appendIntKey(appendIntKey(dst, days), micros)
}

// WithIntervalFields returns the interval type t restricted to some fields, as in INTERVAL DAY TO SECOND.
// It keeps them in Scale.
func (t Type) WithIntervalFields(greatest, least Unit) Type {
	if !t.Bounded {
		t.Precision = maxSecondDigits
	}
	return t.bounded(int(t.Precision), int(greatest)<<8|int(least))
}

func (t Type) intervalFields() (greatest, least Unit) { return Unit(t.Scale >> 8), Unit(t.Scale) }

// intervalBounds is what follows the word interval in the name of a type with modifiers.
func (t Type) intervalBounds() string {
	greatest, least := t.intervalFields()
	digits := "(" + strconv.Itoa(int(t.Precision)) + ")"
	switch {
	case least == 0:
		return digits
	case t.Precision == maxSecondDigits:
		digits = ""
	}
	if greatest == least {
		return " " + least.String() + digits
	}
	return " " + greatest.String() + " to " + least.String() + digits
}

// fitInterval drops what is less than t's least field, or rounds to its digits of a second.
func fitInterval(v Value, t Type, explicit bool) (Value, error) {
	s := v.Span()
	if _, least := t.intervalFields(); least > Second {
		return s.Truncate(least).Value(), nil
	}
	micros, err := fitSeconds(Int(s.Micros), t, explicit)
	return Span{s.Months, s.Days, micros.word}.Value(), err
}

var intervalCodec = codec{parseInterval, appendInterval, parseIntervalBinary, appendIntervalBinary}

// appendInterval writes IntervalStyle postgres, in which a positive part after a negative one has a sign.
func appendInterval(dst []byte, v Value, _ *time.Location) []byte {
	s, start, afterNegative := v.Span(), len(dst), false
	begin := func(n int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if n < 0 {
			dst = append(dst, '-')
		} else if afterNegative {
			dst = append(dst, '+')
		}
		afterNegative = n < 0
	}
	part := func(n int64, unit string) {
		if n == 0 {
			return
		}
		begin(n)
		if dst = append(strconv.AppendInt(dst, max(n, -n), 10), unit...); n != 1 {
			dst = append(dst, 's')
		}
	}
	part(int64(s.Months/12), " year")
	part(int64(s.Months%12), " mon")
	part(int64(s.Days), " day")
	if s.Micros == 0 && len(dst) > start {
		return dst
	}
	begin(s.Micros)
	return appendClock(dst, uint64(max(s.Micros, -s.Micros)))
}

func parseIntervalBinary(b []byte) (Value, error) {
	return Value{kind: kindInterval, bytes: string(b)}, nil
}

func appendIntervalBinary(dst []byte, v Value) []byte { return append(dst, v.bytes...) }
