package function

import (
	"cmp"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var timeOperators = []overload{
	def("+(date, int4) date", checked2(addDays)),
	def("+(int4, date) date", checked2(commuted(addDays))),
	def("-(date, int4) date", checked2(func(v value.Value, days int64) (value.Value, error) { return addDays(v, -days) })),
	def("-(date, date) int4", strict2(subtractDates)),
	def("+(date, time) timestamp", checked2(dateAtTime)),
	def("+(time, date) timestamp", checked2(commuted(dateAtTime))),
	def("+(date, interval) timestamp", strict2(fromMidnight(addSpan))),
	def("+(interval, date) timestamp", strict2(commuted(fromMidnight(addSpan)))),
	def("-(date, interval) timestamp", strict2(fromMidnight(subtractSpan))),

	def("+(timestamp, interval) timestamp", checked2(zoneless(addSpan))),
	def("+(interval, timestamp) timestamp", checked2(commuted(zoneless(addSpan)))),
	def("-(timestamp, interval) timestamp", checked2(zoneless(subtractSpan))),
	def("-(timestamp, timestamp) interval", checked2(subtractTimestamps)),
	def("+(timestamptz, interval) timestamptz", zoned2(addSpan)),
	def("+(interval, timestamptz) timestamptz",
		zoned2(func(s value.Span, v value.Value, zone *time.Location) (value.Value, error) {
			return addSpan(v, s, zone)
		})),
	def("-(timestamptz, interval) timestamptz", zoned2(subtractSpan)),
	def("-(timestamptz, timestamptz) interval", checked2(subtractTimestamps)),

	def("+(time, interval) time", pure2(func(t int64, s value.Span) int64 { return aroundClock(t + aroundClock(s.Micros)) })),
	def("+(interval, time) time", pure2(func(s value.Span, t int64) int64 { return aroundClock(t + aroundClock(s.Micros)) })),
	def("-(time, interval) time", pure2(func(t int64, s value.Span) int64 { return aroundClock(t - aroundClock(s.Micros)) })),
	def("-(time, time) interval", pure2(func(a, b int64) value.Span { return value.Span{Micros: a - b} })),

	def("+(interval, interval) interval", checked2(value.Span.Add)),
	def("-(interval, interval) interval", checked2(value.Span.Subtract)),
	def("-(interval) interval", checked1(value.Span.Negate)),
	def("*(interval, float8) interval", checked2(value.Span.Multiply)),
	def("*(float8, interval) interval", checked2(commuted(value.Span.Multiply))),
	def("/(interval, float8) interval", checked2(value.Span.Divide)),
}

var timeCasts = []cast{
	{value.Date, value.Timestamp, Implicit, strict1(dateToTimestamp)},
	{value.Date, value.TimestampTZ, Implicit, zoned1(dateToInstant)},
	{value.Timestamp, value.TimestampTZ, Implicit, zoned1(wallToInstant)},
	{value.Timestamp, value.Date, Assignment, pure1(func(v value.Value) value.Value { return dateIn(v, time.UTC) })},
	{value.Timestamp, value.Time, Assignment, pure1(func(v value.Value) value.Value { return timeIn(v, time.UTC) })},
	{value.TimestampTZ, value.Timestamp, Assignment, zoned1(instantToWall)},
	{value.TimestampTZ, value.Date, Assignment, inZone(dateIn)},
	{value.TimestampTZ, value.Time, Assignment, inZone(timeIn)},
	{value.Time, value.Interval, Implicit, pure1(func(micros int64) value.Span { return value.Span{Micros: micros} })},
	{value.Interval, value.Time, Assignment, pure1(func(s value.Span) int64 { return aroundClock(s.Micros) })},
}

func commuted[A, B, R any](f func(A, B) (R, error)) func(B, A) (R, error) {
	return func(b B, a A) (R, error) { return f(a, b) }
}

// zoneless returns the form of f for timestamps without a zone.
func zoneless[A, B, R any](f func(A, B, *time.Location) (R, error)) func(A, B) (R, error) {
	return func(a A, b B) (R, error) { return f(a, b, time.UTC) }
}

// inZone is zoned1 for a function that never fails.
func inZone(f func(value.Value, *time.Location) value.Value) body {
	return zoned1(func(v value.Value, zone *time.Location) (value.Value, error) { return f(v, zone), nil }).total()
}

func fromMidnight(
	move func(value.Value, value.Span, *time.Location) (value.Value, error),
) func(date, interval value.Value) (value.Value, error) {
	return func(date, interval value.Value) (value.Value, error) {
		v, err := dateToTimestamp(date)
		if err != nil {
			return value.Null, err
		}
		return move(v, interval.Span(), time.UTC)
	}
}

func aroundClock(micros int64) int64 {
	return (micros%value.MicrosPerDay + value.MicrosPerDay) % value.MicrosPerDay
}

func addDays(date value.Value, days int64) (value.Value, error) {
	if date.InfiniteDate() {
		return date, nil
	}
	return value.CheckedDate(date.Int() + days)
}

func subtractDates(a, b value.Value) (value.Value, error) {
	if a.InfiniteDate() || b.InfiniteDate() {
		return value.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "cannot subtract infinite dates")
	}
	return value.Int(a.Int() - b.Int()), nil
}

func dateAtTime(date value.Value, micros int64) (value.Value, error) {
	midnight, err := dateToTimestamp(date)
	v, shiftErr := value.ShiftTimestamp(midnight, micros)
	return v, cmp.Or(err, shiftErr)
}

func dateToTimestamp(date value.Value) (value.Value, error) { return dateToInstant(date, time.UTC) }

func dateToInstant(date value.Value, zone *time.Location) (value.Value, error) {
	switch date.Int() {
	case value.EarlyDate:
		return value.Int(value.EarlyTimestamp), nil
	case value.LateDate:
		return value.Int(value.LateTimestamp), nil
	}
	return value.CheckedInstant(value.AtZone(date.Midnight(), zone))
}

func wallToInstant(v value.Value, zone *time.Location) (value.Value, error) {
	if v.InfiniteTimestamp() {
		return v, nil
	}
	return value.CheckedInstant(value.AtZone(v.Instant(), zone))
}

func instantToWall(v value.Value, zone *time.Location) (value.Value, error) {
	if v.InfiniteTimestamp() {
		return v, nil
	}
	return value.CheckedInstant(value.WallClock(v.Instant(), zone))
}

func dateIn(v value.Value, zone *time.Location) value.Value {
	switch v.Int() {
	case value.EarlyTimestamp:
		return value.Int(value.EarlyDate)
	case value.LateTimestamp:
		return value.Int(value.LateDate)
	}
	return value.Int(value.DayNumber(value.WallClock(v.Instant(), zone)))
}

func timeIn(v value.Value, zone *time.Location) value.Value {
	if v.InfiniteTimestamp() {
		return value.Null
	}
	return value.Int(value.TimeOfDay(v.Instant().In(zone)))
}
