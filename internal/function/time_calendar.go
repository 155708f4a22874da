package function

import (
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// A timestamp without a zone behaves as one in UTC, so each function here serves both types.

// onWallClock returns the timestamp at which a zone's clocks read what move makes of their reading at v.
func onWallClock(v value.Value, zone *time.Location, move func(wall time.Time) time.Time) (value.Value, error) {
	if v.InfiniteTimestamp() {
		return v, nil
	}
	return value.CheckedInstant(value.AtZone(move(value.WallClock(v.Instant(), zone)), zone))
}

// addSpan adds the months, stopping at a short month's end, then the days, and then the time.
func addSpan(v value.Value, s value.Span, zone *time.Location) (_ value.Value, err error) {
	if s.Months != 0 {
		v, err = onWallClock(v, zone, func(wall time.Time) time.Time {
			moved := wall.AddDate(0, int(s.Months), 0)
			if moved.Day() != wall.Day() {
				return moved.AddDate(0, 0, -moved.Day())
			}
			return moved
		})
	}
	if s.Days != 0 && err == nil {
		v, err = onWallClock(v, zone, func(wall time.Time) time.Time { return wall.AddDate(0, 0, int(s.Days)) })
	}
	if err != nil {
		return value.Null, err
	}
	return value.ShiftTimestamp(v, s.Micros)
}

func subtractSpan(v value.Value, s value.Span, zone *time.Location) (value.Value, error) {
	s, err := s.Negate()
	if err != nil {
		return value.Null, err
	}
	return addSpan(v, s, zone)
}

func subtractTimestamps(a, b value.Value) (value.Span, error) {
	if a.InfiniteTimestamp() || b.InfiniteTimestamp() {
		return value.Span{}, sqlerr.New(sqlerr.DatetimeFieldOverflow, "cannot subtract infinite timestamps")
	}
	s, err := value.Span{Micros: a.Int()}.Subtract(value.Span{Micros: b.Int()})
	if err != nil {
		return s, err
	}
	return justifyHours(s)
}

// timestampAge subtracts field by field. A borrowed month is as long as the earlier timestamp's.
func timestampAge(a, b value.Value, zone *time.Location) (value.Span, error) {
	if a.InfiniteTimestamp() || b.InfiniteTimestamp() {
		return value.Span{}, value.ErrTimestampRange
	}
	if a.Int() < b.Int() {
		s, _ := timestampAge(b, a, zone)
		return s.Negate()
	}
	late, early := a.Instant().In(zone), b.Instant().In(zone)
	months := (late.Year()-early.Year())*12 + int(late.Month()-early.Month())
	days, micros := late.Day()-early.Day(), value.TimeOfDay(late)-value.TimeOfDay(early)
	if micros < 0 {
		days, micros = days-1, micros+value.MicrosPerDay
	}
	if days < 0 {
		last, _ := value.CivilDay(early.Year(), int(early.Month())+1, 0)
		months, days = months-1, days+last.Day()
	}
	return value.CheckedSpan(int64(months), int64(days), micros)
}

// carry moves whole units from a small part to a large one, and leaves the two with the same sign.
func carry(large, small, unit int64) (int64, int64) {
	large, small = large+small/unit, small%unit
	switch {
	case large > 0 && small < 0:
		return large - 1, small + unit
	case large < 0 && small > 0:
		return large + 1, small - unit
	}
	return large, small
}

func justifyHours(s value.Span) (value.Span, error) {
	days, micros := carry(int64(s.Days), s.Micros, value.MicrosPerDay)
	return value.CheckedSpan(int64(s.Months), days, micros)
}

func justifyDays(s value.Span) (value.Span, error) {
	months, days := carry(int64(s.Months), int64(s.Days), value.DaysPerMonth)
	return value.CheckedSpan(months, days, s.Micros)
}

func justifyInterval(s value.Span) (value.Span, error) {
	days, micros := s.Length()
	days, micros = carry(days, micros, value.MicrosPerDay)
	return value.CheckedSpan(days/value.DaysPerMonth, days%value.DaysPerMonth, micros)
}

func truncationUnit(name string, b value.Base) (value.Unit, error) {
	unit := value.UnitNamed(name)
	if unit == 0 || unit == value.Week && b == value.Interval {
		return 0, badTimeField(name, unit != 0 || timeFieldNamed(name) >= fieldZone, b)
	}
	return unit, nil
}

func truncateSpan(unitName string, s value.Span) (value.Span, error) {
	unit, err := truncationUnit(unitName, value.Interval)
	if err != nil {
		return s, err
	}
	return s.Truncate(unit), nil
}

// truncateTimestamp is date_trunc. Within a day it keeps v's offset, so an hour that repeats stays two hours.
func truncateTimestamp(unitName string, v value.Value, zone *time.Location) (value.Value, error) {
	unit, err := truncationUnit(unitName, value.Timestamp)
	if err != nil {
		return value.Null, err
	}
	if unit < value.Day {
		return value.ShiftTimestamp(v, -(value.TimeOfDay(v.Instant().In(zone)) % unit.Span().Micros))
	}
	return onWallClock(v, zone, func(wall time.Time) time.Time {
		year, month, day := wall.Date()
		switch months := int64(unit.Span().Months); {
		case unit == value.Week:
			day -= isoWeekday(wall) - 1
		case unit >= value.Century: // these start with a year that ends in 1
			year, month, day = int(roundDown(int64(year-1), months/12))+1, 1, 1
		case unit >= value.Month:
			year, month, day = 0, time.Month(roundDown(int64(year)*12+int64(month-1), months)+1), 1
		}
		return time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	})
}

// binTimestamp is date_bin.
func binTimestamp(stride value.Span, v, origin value.Value) (value.Value, error) {
	step, fits := value.MultiplyInts(int64(stride.Days), value.MicrosPerDay)
	length, lengthErr := value.Span{Micros: step}.Add(stride)
	since, sinceErr := value.Span{Micros: v.Int()}.Subtract(value.Span{Micros: origin.Int()})
	switch {
	case v.InfiniteTimestamp():
		return v, nil
	case origin.InfiniteTimestamp():
		return value.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "origin out of range")
	case stride.Months != 0:
		return value.Null, sqlerr.Unsupported("binning timestamps into intervals containing months or years")
	case !fits || lengthErr != nil || sinceErr != nil:
		return value.Null, value.ErrIntervalRange
	case length.Micros <= 0:
		return value.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "stride must be greater than zero")
	}
	return value.ShiftTimestamp(v, roundDown(since.Micros, length.Micros)-since.Micros)
}

// periodsOverlap is OVERLAPS, for periods whose ends come in either order and may be NULL.
func periodsOverlap(aStart, aEnd, bStart, bEnd value.Value) value.Value {
	if value.Compare(aStart, aEnd) > 0 { // NULL sorts last
		aStart, aEnd = aEnd, aStart
	}
	if value.Compare(bStart, bEnd) > 0 {
		bStart, bEnd = bEnd, bStart
	}
	if value.Compare(aStart, bStart) > 0 {
		aStart, aEnd, bStart, bEnd = bStart, bEnd, aStart, aEnd
	}
	switch {
	case bStart.IsNull() || aEnd.IsNull():
		return value.Null
	case aStart != bStart && bStart.Int() < aEnd.Int():
		return value.Boolean(true)
	case bEnd.IsNull():
		return value.Null
	}
	return value.Boolean(aStart == bStart)
}
