package value

import (
	"math"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// The lengths of the fixed units of time.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerMinute = 60 * MicrosPerSecond
	MicrosPerHour   = 60 * MicrosPerMinute
	MicrosPerDay    = 24 * MicrosPerHour
)

// The infinite dates and timestamps. They are the same numbers as in the binary protocol.
const (
	EarlyDate      = math.MinInt32
	LateDate       = math.MaxInt32
	EarlyTimestamp = math.MinInt64
	LateTimestamp  = math.MaxInt64
)

// JulianEpoch is the Julian day of 2000-01-01, from which dates and timestamps count.
const JulianEpoch = 2451545

const (
	secondsPerDay = 86400
	epochUnix     = 946684800

	// PostgreSQL's ranges, in days: from 4714-11-24 BC until the years 5874898 and 294277.
	firstDay        = -JulianEpoch
	endDay          = 2145031949
	endTimestampDay = 106751983
)

// The errors for results that the types cannot hold.
var (
	ErrDateRange      = sqlerr.New(sqlerr.DatetimeFieldOverflow, "date out of range")
	ErrTimestampRange = sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp out of range")
)

// Instant returns t, which must be in range, as a timestamp. One without a zone is its reading in UTC.
func Instant(t time.Time) Value {
	return Int((t.Unix()-epochUnix)*MicrosPerSecond + int64(t.Nanosecond()/1000))
}

// Instant undoes the function Instant. The result is in UTC.
func (v Value) Instant() time.Time {
	return time.Unix(v.word/MicrosPerSecond+epochUnix, v.word%MicrosPerSecond*1000).UTC()
}

// CheckedInstant is Instant for a time that may be out of range.
func CheckedInstant(t time.Time) (Value, error) {
	if day := DayNumber(t); day < firstDay || day >= endTimestampDay {
		return Null, ErrTimestampRange
	}
	return Instant(t), nil
}

// ShiftTimestamp returns the timestamp some microseconds after v. The infinities do not move.
func ShiftTimestamp(v Value, micros int64) (Value, error) {
	if v.InfiniteTimestamp() {
		return v, nil
	}
	n, ok := addProduct(v.word, micros, 1)
	if !ok || n < firstDay*MicrosPerDay || n >= endTimestampDay*MicrosPerDay {
		return Null, ErrTimestampRange
	}
	return Int(n), nil
}

// InfiniteTimestamp reports whether a timestamp is infinity or -infinity.
func (v Value) InfiniteTimestamp() bool { return v.word == EarlyTimestamp || v.word == LateTimestamp }

// InfiniteDate reports whether a date is infinity or -infinity.
func (v Value) InfiniteDate() bool { return v.word == EarlyDate || v.word == LateDate }

// DayNumber counts the days from 2000-01-01 to t's date in UTC.
func DayNumber(t time.Time) int64 {
	day, _ := floorDivide(t.Unix()-epochUnix, secondsPerDay)
	return day
}

// CheckedDate returns the date with the given DayNumber.
func CheckedDate(day int64) (Value, error) {
	if day < firstDay || day >= endDay {
		return Null, ErrDateRange
	}
	return Int(day), nil
}

// Midnight returns the start of a finite date, in UTC.
func (v Value) Midnight() time.Time { return time.Unix(v.word*secondsPerDay+epochUnix, 0).UTC() }

// TimeOfDay returns the microseconds since midnight on t's clock.
func TimeOfDay(t time.Time) int64 {
	hour, minute, second := t.Clock()
	return int64(hour*3600+minute*60+second)*MicrosPerSecond + int64(t.Nanosecond()/1000)
}

// CivilDay returns the start of a day in UTC, and whether the calendar has that day. Year 0 is 1 BC.
func CivilDay(year, month, day int) (time.Time, bool) {
	t := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	return t, month >= 1 && month <= 12 && day >= 1 && (day <= 28 || t.Day() == day)
}

// floorDivide returns the quotient rounded down, and so a remainder that is never negative.
func floorDivide(n, by int64) (quotient, remainder int64) {
	if n%by < 0 {
		return n/by - 1, n%by + by
	}
	return n / by, n % by
}

// addProduct returns sum + n*unit for a positive unit, and whether it fits.
func addProduct(sum, n, unit int64) (int64, bool) {
	product := n * unit
	total := sum + product
	return total, product/unit == n && (total > sum) == (product > 0)
}

// fitSeconds rounds a number of microseconds to t's digits of a second.
func fitSeconds(v Value, t Type, _ bool) (Value, error) {
	unit := int64(math.Pow10(maxSecondDigits - int(t.Precision)))
	rest := v.word % unit
	rounded, ok := addProduct(v.word-rest, 2*rest/unit, unit)
	if !ok || v.InfiniteTimestamp() {
		return v, nil
	}
	return Int(rounded), nil
}
