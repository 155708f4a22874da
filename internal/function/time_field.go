package function

import (
	"math"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// timeField is what extract can ask for: a unit, or one of the constants below.
type timeField = value.Unit

const (
	fieldEpoch timeField = value.Millennium + 1 + iota
	fieldJulian
	fieldISOYear
	fieldWeekday
	fieldISOWeekday
	fieldDayOfYear
	fieldZone
	fieldZoneHour
	fieldZoneMinute
)

var otherTimeFields = map[string]timeField{
	"epoch": fieldEpoch, "julian": fieldJulian, "j": fieldJulian, "jd": fieldJulian, "isoyear": fieldISOYear,
	"dow": fieldWeekday, "isodow": fieldISOWeekday, "doy": fieldDayOfYear, "mm": value.Minute,
	"timezone": fieldZone, "timezone_hour": fieldZoneHour, "timezone_h": fieldZoneHour,
	"timezone_minute": fieldZoneMinute, "timezone_m": fieldZoneMinute,
}

func timeFieldNamed(name string) timeField {
	if unit := value.UnitNamed(name); unit != 0 {
		return unit
	}
	return otherTimeFields[strings.ToLower(name)]
}

// badTimeField is the error for a field that a type lacks, or that is not known at all.
func badTimeField(name string, known bool, b value.Base) error {
	if known {
		return sqlerr.New(sqlerr.FeatureNotSupported, "unit %q not supported for type %s", name, b.Type())
	}
	return sqlerr.New(sqlerr.InvalidParameterValue, "unit %q not recognized for type %s", name, b.Type())
}

// fieldValue is whole + part/per. It is kept in pieces because extract is exact, while date_part rounds as
// PostgreSQL's arithmetic on the pieces does.
type fieldValue struct {
	whole, part, per int64
	infinite         bool // with the sign of whole, or NULL if that is 0
}

func wholeField[N int | int32 | int64](n N) fieldValue { return fieldValue{whole: int64(n), per: 1} }

func (f fieldValue) numeric() (value.Value, error) {
	switch {
	case f.infinite && f.whole == 0:
		return value.Null, nil
	case f.infinite:
		return value.NumericInfinity(int(f.whole)), nil
	case f.per == 1:
		return value.Decimal(f.whole+f.part, 0), nil
	case f.per != value.MicrosPerDay:
		return value.AddNumeric(value.Decimal(f.whole, 0), value.Decimal(f.part, int(math.Round(math.Log10(float64(f.per))))))
	}
	fraction, err := value.DivideNumeric(value.Decimal(f.part, 0), value.Decimal(f.per, 0))
	if err != nil {
		return value.Null, err
	}
	return value.AddNumeric(value.Decimal(f.whole, 0), fraction)
}

func (f fieldValue) float() (value.Value, error) {
	switch {
	case f.infinite && f.whole == 0:
		return value.Null, nil
	case f.infinite:
		return value.Float(math.Inf(int(f.whole))), nil
	}
	return value.Float(float64(f.whole) + float64(f.part)/float64(f.per)), nil
}

// extractField returns the named field of a value of type b. The zone is UTC unless b has one.
func extractField(name string, v value.Value, b value.Base, zone *time.Location) (fieldValue, error) {
	field := timeFieldNamed(name)
	switch {
	case field == 0,
		field >= fieldZone && b != value.TimestampTZ,
		field <= value.Hour && b == value.Date,
		field > value.Hour && field != fieldEpoch && b == value.Time,
		(field == value.Week || field > fieldEpoch) && b == value.Interval:
		return fieldValue{}, badTimeField(name, field != 0, b)
	case b == value.Time:
		return spanField(field, value.Span{Micros: v.Int()}), nil
	case b == value.Interval:
		return spanField(field, v.Span()), nil
	case b == value.Date && v.InfiniteDate(), v.InfiniteTimestamp():
		if field < value.Year || field > fieldISOYear { // those that go round
			return fieldValue{infinite: true}, nil
		}
		return fieldValue{whole: v.Int()>>63 | 1, infinite: true}, nil
	case b == value.Date:
		return dayField(field, v.Midnight()), nil
	}
	return timestampField(field, v.Instant().In(zone)), nil
}

func timestampField(field timeField, t time.Time) fieldValue {
	const exactEpochSeconds = math.MaxInt64/value.MicrosPerSecond - 1
	switch {
	case field <= value.Hour:
		return spanField(field, value.Span{Micros: value.TimeOfDay(t)})
	case field == fieldEpoch && t.Unix() > exactEpochSeconds:
		return fieldValue{whole: t.Unix(), part: int64(t.Nanosecond() / 1000), per: value.MicrosPerSecond}
	case field == fieldEpoch:
		return fieldValue{part: t.UnixMicro(), per: value.MicrosPerSecond}
	case field == fieldJulian:
		return fieldValue{whole: dayField(field, t).whole, part: value.TimeOfDay(t), per: value.MicrosPerDay}
	}
	return dayField(field, t)
}

func dayField(field timeField, t time.Time) fieldValue {
	_, offset := t.Zone()
	switch field {
	case value.Day:
		return wholeField(t.Day())
	case value.Week:
		_, week := t.ISOWeek()
		return wholeField(week)
	case value.Month:
		return wholeField(int(t.Month()))
	case value.Quarter:
		return wholeField(int(t.Month()+2) / 3)
	case value.Decade:
		return wholeField(roundDown(int64(t.Year()), 10) / 10)
	case value.Year, value.Century, value.Millennium:
		return wholeField(yearGroup(int64(t.Year()), int64(field.Span().Months/12)))
	case fieldISOYear:
		year, _ := t.ISOWeek()
		return wholeField(yearGroup(int64(year), 1))
	case fieldEpoch:
		return wholeField(t.Unix())
	case fieldJulian:
		return wholeField(value.DayNumber(value.WallClock(t, t.Location())) + value.JulianEpoch)
	case fieldWeekday:
		return wholeField(int(t.Weekday()))
	case fieldISOWeekday:
		return wholeField(isoWeekday(t))
	case fieldDayOfYear:
		return wholeField(t.YearDay())
	case fieldZoneHour:
		return wholeField(offset / 3600)
	case fieldZoneMinute:
		return wholeField(offset / 60 % 60)
	}
	return wholeField(offset)
}

func spanField(field timeField, s value.Span) fieldValue {
	const secondsPerDay, secondsPerYear = 86400, 365.25 * 86400
	seconds, fraction := s.Micros/value.MicrosPerSecond%60, s.Micros%value.MicrosPerSecond
	switch field {
	case value.Microsecond, value.Millisecond, value.Second:
		per := field.Span().Micros
		return fieldValue{whole: seconds * (value.MicrosPerSecond / per), part: fraction, per: per}
	case value.Minute:
		return wholeField(s.Micros / value.MicrosPerMinute % 60)
	case value.Hour:
		return wholeField(s.Micros / value.MicrosPerHour)
	case value.Day:
		return wholeField(s.Days)
	case value.Month:
		return wholeField(s.Months % 12)
	case value.Quarter:
		return wholeField(s.Months%12/3 + 1)
	case fieldEpoch:
		days := int64(s.Months%12)*value.DaysPerMonth + int64(s.Days)
		whole := int64(s.Months/12)*secondsPerYear + days*secondsPerDay
		return fieldValue{whole: whole, part: s.Micros, per: value.MicrosPerSecond}
	}
	return wholeField(s.Months / field.Span().Months)
}

// isoWeekday counts from Monday, 1, to Sunday, 7.
func isoWeekday(t time.Time) int { return int(t.Weekday()+6)%7 + 1 }

// yearGroup numbers the years, centuries or millennia. There is no number 0: 1 BC, which is year 0, is in -1.
func yearGroup(year, size int64) int64 {
	if year > 0 {
		return (year-1)/size + 1
	}
	return year/size - 1
}

// roundDown returns the greatest multiple of a positive step that is at most n.
func roundDown(n, step int64) int64 {
	if n%step < 0 {
		return n - n%step - step
	}
	return n - n%step
}
