package backtest

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/ingest"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// timeNames are what a column is called that says when an event happened.
var timeNames = []string{"ts", "time", "timestamp", "at", "event_time", "eventtime", "datetime"}

func isTimestamp(c ingest.Column) bool {
	return c.Type.Is(value.TimestampTZ) || c.Type.Is(value.Timestamp)
}

func holdsTime(c ingest.Column) bool {
	return isTimestamp(c) || c.Type.Is(value.Date) || c.Type.Is(value.Int8) || c.Type.Is(value.Int4)
}

func namedLikeTime(c ingest.Column) bool { return holdsTime(c) && containsFold(timeNames, c.Name) }

// keepsOwnTime reports whether the target is a stream that puts its events in order itself.
func (in *input) keepsOwnTime() bool { return in.target.Timing.Slot != 0 }

// chooseTime finds the column by which a stream's file is replayed. The one that is named may be the file's alone.
func (in *input) chooseTime(named string) error {
	name := in.target.Name
	switch {
	case !in.isStream() && named != "":
		return sqlerr.New(sqlerr.WrongObjectType, "--time %s: a table is loaded before the events, and has no time", name)
	case !in.isStream():
		return nil
	case in.keepsOwnTime():
		own := in.target.Columns[in.target.Timing.Slot].Name
		if !strings.EqualFold(cmp.Or(named, own), own) {
			return sqlerr.New(sqlerr.InvalidParameterValue, "--time %s: the stream's own time is column %q", name, own)
		}
		in.time = in.only(func(c ingest.Column) bool { return c.Name == own })
	case named == "":
		if in.time = in.only(isTimestamp); in.time < 0 {
			in.time = in.only(namedLikeTime)
		}
		if in.time < 0 {
			return sqlerr.New(sqlerr.AmbiguousColumn, "it is not clear which column says when the events of %q happened", name).
				WithHint("Name one of the stream or the file with --time %s=COLUMN.", name)
		}
	default:
		if in.time = in.only(func(c ingest.Column) bool { return strings.EqualFold(c.Name, named) }); in.time < 0 {
			in.time, in.columns = len(in.columns), append(in.columns, ingest.Column{Name: named, Type: value.TimestampTZ.Type()})
		}
		if c := in.columns[in.time]; !holdsTime(c) {
			return sqlerr.New(sqlerr.DatatypeMismatch, "--time %s: column %q is of type %s", name, c.Name, c.Type).
				WithHint("A time is a timestamp, a date, or an integer that counts from 1970.")
		}
	}
	in.columns[in.time].Optional = false
	return nil
}

// only returns the one column that passes a test, or -1 if none or several do.
func (in *input) only(test func(ingest.Column) bool) int {
	i := slices.IndexFunc(in.columns, test)
	if slices.ContainsFunc(in.columns[i+1:], test) {
		return -1
	}
	return i
}

// The clock runs from 1970 to the end of 9999.
var earliest, latest = value.Instant(time.Unix(0, 0)), value.Instant(time.Date(10000, 1, 1, 0, 0, 0, 0, time.UTC))

// timeOf returns when a row happened, in microseconds since 1970.
func (in *input) timeOf(row []value.Value) (_ int64, err error) {
	v, t := row[in.time], in.columns[in.time].Type
	switch {
	case v.IsNull():
		return 0, sqlerr.New(sqlerr.NotNullViolation, "the event has no time")
	case in.keepsOwnTime():
		return in.ownTimeOf(v, t)
	case t.Is(value.Int8) || t.Is(value.Int4):
		if v, err = ingest.Epoch(strconv.FormatInt(v.Int(), 10), in.options.Epoch); err != nil {
			return 0, err
		}
	case t.Is(value.Date) && !v.InfiniteDate():
		v = value.Instant(value.AtZone(v.Midnight(), in.options.Zone))
	case t.Is(value.Date):
		v = latest
	case t.Is(value.Timestamp) && !v.InfiniteTimestamp():
		v = value.Instant(value.AtZone(v.Instant(), in.options.Zone))
	}
	return clockTime(v)
}

// ownTimeOf reads a time as its stream will, to which a number is always milliseconds.
func (in *input) ownTimeOf(v value.Value, t value.Type) (int64, error) {
	at := temporal.Timestamp(temporal.TimeOf(v, t))
	if t.Is(value.Int8) || t.Is(value.Int4) {
		if meant, err := ingest.Epoch(strconv.FormatInt(v.Int(), 10), in.options.Epoch); err == nil && meant.Int() != at.Int() {
			return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%d seems not to be milliseconds, as a stream's time must be", v.Int()).
				WithHint("Declare the column as timestamptz, and the number is converted. If it is milliseconds, pass --epoch ms.")
		}
	}
	return clockTime(at)
}

func clockTime(v value.Value) (int64, error) {
	if v.Int() < earliest.Int() || v.Int() >= latest.Int() {
		return 0, sqlerr.New(sqlerr.DatetimeFieldOverflow, "the time is not in the years 1970 to 9999, as the clock must be")
	}
	return v.Int() - earliest.Int(), nil
}

func formatTime(micros int64, zone *time.Location) string {
	return string(value.AppendText(nil, value.Instant(time.UnixMicro(micros)), value.TimestampTZ.Type(), zone))
}

// ending is where the clock stops: at a time if that is set, and otherwise a period after the last event.
type ending struct {
	at    *int64
	after value.Span
}

var startsWithDate = regexp.MustCompile(`^\d{4}-\d\d-\d\d`)

func parseEnding(text string, zone *time.Location) (ending, error) {
	if startsWithDate.MatchString(text) {
		if v, err := value.ParseText(text, value.TimestampTZ.Type(), zone); err == nil {
			if at, err := clockTime(v); err == nil {
				return ending{at: &at}, nil
			}
		}
	} else if v, err := value.ParseText(cmp.Or(text, "0 s"), value.Interval.Type(), zone); err == nil {
		_, bare := strconv.ParseFloat(text, 64)
		if span := v.Span(); span.Months >= 0 && span.Days >= 0 && span.Micros >= 0 && bare != nil {
			return ending{after: span}, nil
		}
	}
	return ending{}, sqlerr.New(sqlerr.InvalidParameterValue, "--until: %q is neither a time nor a period", text).
		WithHint("Write a time such as '2026-03-02 18:00', or a period after the last event such as 15m or '2 days'.")
}

// excludes reports whether an event comes after the end.
func (e ending) excludes(micros int64) bool { return e.at != nil && micros > *e.at }

// time returns the end, given the time of the last event.
func (e ending) time(last int64, zone *time.Location) (int64, error) {
	if e.at != nil {
		return *e.at, nil
	}
	end := time.UnixMicro(last).In(zone)
	if !e.after.OnlyTime() {
		end = end.AddDate(0, int(e.after.Months), int(e.after.Days))
	}
	v, err := value.CheckedInstant(end)
	if err == nil {
		v, err = value.ShiftTimestamp(v, e.after.Micros)
	}
	if err != nil {
		return 0, err
	}
	return clockTime(v)
}
