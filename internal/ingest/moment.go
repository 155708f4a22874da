package ingest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// DateOrder is how a date such as 01/02/2024 is meant.
type DateOrder uint8

// The orders.
const (
	DayFirst DateOrder = iota + 1
	MonthFirst
)

var (
	// numberedDate is a date whose year comes last, which value.ParseText would take to have the month first.
	numberedDate = regexp.MustCompile(`^(.*?[\s,])??(\d\d?)[./ -]+(\d\d?)[./ -]+(\d{4}|\d\d)([\s,T].*)?$`)
	// commaFraction is ISO 8601's other way to write a part of a second.
	commaFraction = regexp.MustCompile(`(:\d\d:\d\d),(\d)`)
	// epochUnits are those in which a number of so many digits is a time between the years 2001 and 2286.
	epochUnits = map[int]time.Duration{10: time.Second, 13: time.Millisecond, 16: time.Microsecond, 19: time.Nanosecond}
)

// parseMoment reads a date or a timestamp. A timestamp without a zone gets the reading of the input's own zone,
// so an offset in the text is never ignored.
func (c *converter) parseMoment(text string, t value.Type, line int) (v value.Value, err error) {
	base, zone := value.TimestampTZ, c.options.Zone
	whole, _, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	packedDate := len(text) == len("20060102") && allDigits(text) && c.options.Epoch == 0
	if allDigits(whole) && value.IsJSONNumber(text) && !packedDate {
		v, err = Epoch(text, c.options.Epoch)
	} else if text, err = c.plainMoment(text, line); err == nil {
		if t.Base == value.Date {
			base = value.Date
		}
		v, err = value.ParseText(text, base.Type(), zone)
	}
	switch {
	case err != nil:
		return value.Null, err
	case base == t.Base || v.InfiniteTimestamp():
		return value.Fit(v, t, false)
	case t.Base == value.Date:
		return value.CheckedDate(value.DayNumber(value.WallClock(v.Instant(), zone)))
	}
	return value.Fit(value.Instant(value.WallClock(v.Instant(), zone)), t, false)
}

// plainMoment returns a date or a timestamp in a form that cannot be mistaken.
func (c *converter) plainMoment(text string, line int) (string, error) {
	if strings.Contains(text, ",") {
		text = commaFraction.ReplaceAllString(text, "$1.$2")
	}
	if len(text) > 4 && allDigits(text[:4]) {
		return text, nil
	}
	parts := numberedDate.FindStringSubmatch(text)
	if parts == nil {
		return text, nil
	}
	before, first, second, year, after := parts[1], parts[2], parts[3], parts[4], parts[5]
	reading := func(day, month string) string {
		d, _ := strconv.Atoi(day)
		m, _ := strconv.Atoi(month)
		if d < 1 || d > 31 || m < 1 || m > 12 {
			return ""
		}
		return fmt.Sprintf("%d/%d/%s %s%s", m, d, year, before, after)
	}
	if len(year) == 2 && len(first) == 2 && reading(year, second) != "" && c.options.Dates == 0 {
		return "", needs(OptionDates, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%q may have the year first or last", text))
	}
	return c.dates.choose(text, [2]string{reading(first, second), reading(second, first)}, line)
}

// Epoch reads a count of units since 1970 as a timestamp. If the unit is 0, the length of the number must show it.
// An error has no place yet.
func Epoch(number string, unit time.Duration) (value.Value, error) {
	if whole, _, _ := strings.Cut(number, "."); unit == 0 && allDigits(whole) {
		unit = epochUnits[len(whole)]
	}
	if unit == 0 {
		return value.Null, needs(OptionEpoch,
			sqlerr.New(sqlerr.InvalidDatetimeFormat, "the number %s is a time in no obvious unit", number).
				WithDetail("Seconds since 1970 have 10 digits, and milliseconds 13. A spreadsheet's count of days is not read."))
	}
	count, err := value.ParseNumeric(number)
	if err == nil {
		count, err = value.MultiplyNumeric(count, value.Decimal(unit.Nanoseconds(), 3))
	}
	if err != nil {
		return value.Null, err
	}
	micros, fits := count.NumericInt()
	if !fits {
		return value.Null, value.ErrTimestampRange
	}
	return value.CheckedInstant(time.UnixMicro(micros))
}
