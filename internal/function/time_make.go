package function

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// makeDate takes a negative year to be BC.
func makeDate(year, month, day int) (value.Value, error) {
	t, exists := value.CivilDay(max(year, min(year+1, 0)), month, day)
	if !exists || year == 0 {
		return value.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow,
			"date field value out of range: %d-%02d-%02d", year, month, day)
	}
	return value.CheckedDate(value.DayNumber(t))
}

func makeTime(hour, minute int64, seconds float64) (int64, error) {
	rounded := math.RoundToEven(seconds * value.MicrosPerSecond)
	micros := hour*value.MicrosPerHour + minute*value.MicrosPerMinute + int64(rounded)
	if uint64(hour) <= 24 && uint64(minute) <= 59 && rounded >= 0 && rounded <= value.MicrosPerMinute &&
		micros <= value.MicrosPerDay {
		return micros, nil
	}
	return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "time field value out of range: %d:%02d:%02g", hour, minute, seconds)
}

func makeWallTimestamp(env *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	return makeTimestamp(env, time.UTC, args)
}

func makeLocalTimestamp(env *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	return makeTimestamp(env, env.Zone, args)
}

func makeTimestamp(_ *expr.Env, zone *time.Location, args []value.Value) (value.Value, error) {
	date, dateErr := makeDate(int(args[0].Int()), int(args[1].Int()), int(args[2].Int()))
	micros, timeErr := makeTime(args[3].Int(), args[4].Int(), args[5].Float())
	if err := cmp.Or(dateErr, timeErr); err != nil {
		return value.Null, err
	}
	return value.CheckedInstant(value.AtZone(date.Midnight().Add(time.Duration(micros)*time.Microsecond), zone))
}

// offsetOrNamedZone reads a zone as it is written after a timestamp, where +02 is east.
func offsetOrNamedZone(name string) (*time.Location, error) {
	if strings.IndexAny(name, "+-0123456789") != 0 {
		return value.NamedZone(name)
	}
	midnight, err := value.ParseText("2000-01-01 00:00 "+name, value.TimestampTZ.Type(), time.UTC)
	if err != nil {
		return nil, invalidParameter("numeric time zone %q is out of range or lacks a sign", name)
	}
	return time.FixedZone(name, -int(midnight.Int()/value.MicrosPerSecond)), nil
}

func makeInterval(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	seconds := math.RoundToEven(args[6].Float() * value.MicrosPerSecond)
	micros, fits := value.MultiplyInts(args[4].Int()*60+args[5].Int(), value.MicrosPerMinute)
	if !fits || !(math.Abs(seconds) < 1<<63) {
		return value.Null, value.ErrIntervalRange
	}
	s, err := value.CheckedSpan(args[0].Int()*12+args[1].Int(), args[2].Int()*7+args[3].Int(), micros)
	s, sumErr := s.Add(value.Span{Micros: int64(seconds)})
	return s.Value(), cmp.Or(err, sumErr)
}

// unixTimestamp is to_timestamp of seconds since 1970.
func unixTimestamp(seconds float64) (value.Value, error) {
	micros := math.RoundToEven((seconds - float64(value.Int(0).Instant().Unix())) * value.MicrosPerSecond)
	switch {
	case math.IsInf(seconds, -1):
		return value.Int(value.EarlyTimestamp), nil
	case math.IsInf(seconds, 1):
		return value.Int(value.LateTimestamp), nil
	case !(math.Abs(micros) < 1<<63):
		return value.Null, value.ErrTimestampRange
	}
	return value.ShiftTimestamp(value.Int(0), int64(micros))
}

func scanDate(input, template string) (value.Value, error) {
	wall, _, err := readTemplate(input, template)
	if err != nil {
		return value.Null, err
	}
	return value.CheckedDate(value.DayNumber(wall))
}

func scanTimestamp(input, template string, sessionZone *time.Location) (value.Value, error) {
	wall, zone, err := readTemplate(input, template)
	if err != nil {
		return value.Null, err
	}
	return value.CheckedInstant(value.AtZone(wall, cmp.Or(zone, sessionZone)))
}
