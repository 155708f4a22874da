package function

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// timeParts is a timestamp or an interval, broken up for to_char.
type timeParts struct {
	interval bool
	date     time.Time // of a timestamp, in its zone
	zoned    bool

	year, month, day, dayOfYear int64
	micros                      int64 // all that is less than a day
}

func timestampParts(t time.Time, zoned bool) timeParts {
	year, month, day := t.Date()
	return timeParts{
		date: t, zoned: zoned, micros: value.TimeOfDay(t),
		year: int64(year), month: int64(month), day: int64(day), dayOfYear: int64(t.YearDay()),
	}
}

func intervalParts(s value.Span) timeParts {
	months, days := int64(s.Months), int64(s.Days)
	return timeParts{
		interval: true, micros: s.Micros,
		year: months / 12, month: months % 12, day: days, dayOfYear: months*value.DaysPerMonth + days,
	}
}

// timestampFormatter is to_char for timestamps. Those of events mostly fall in the same second as the last.
func timestampFormatter() procedure {
	type request struct {
		instant  value.Value
		zone     *time.Location
		zoned    bool
		template string
	}
	showsFractions := remembering(func(template string) (bool, error) {
		return slices.ContainsFunc(slices.Collect(templateItems(template)),
			func(item templateItem) bool { return fractionDigits(item.pattern) > 0 }), nil
	})
	format := remembering(func(r request) (value.Value, error) {
		return timestampParts(r.instant.Instant().In(r.zone), r.zoned).format(r.template)
	})
	return func(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
		if args[0].InfiniteTimestamp() {
			return value.Null, nil
		}
		r := request{args[0], zoneOf(call.Args[0], env), call.Args[0].Type.Is(value.TimestampTZ), args[1].Str()}
		if exact, _ := showsFractions(r.template); !exact {
			r.instant = value.Int(roundDown(r.instant.Int(), value.MicrosPerSecond))
		}
		return format(r)
	}
}

// format is to_char.
func (p timeParts) format(template string) (value.Value, error) {
	if template == "" {
		return value.Null, nil
	}
	text := make([]byte, 0, 64)
	for item := range templateItems(template) {
		if item.pattern == "" {
			text = append(text, item.written...)
		} else if n, width := p.number(item.pattern); width > 0 {
			text = item.appendNumber(text, n, width)
		} else if word, ok := p.word(item); ok {
			text = append(text, word...)
		} else {
			return value.Null, sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid format specification for an interval value").
				WithHint("Intervals are not tied to specific calendar dates.")
		}
	}
	return value.String(string(text)), nil
}

func (item templateItem) appendNumber(text []byte, n int64, width int) []byte {
	if n < 0 {
		text, n = append(text, '-'), -n
	}
	if item.pattern == "Y,YYY" {
		text, n = append(strconv.AppendInt(text, n/1000, 10), ','), n%1000
	}
	digits := strconv.FormatInt(n, 10)
	if !item.fill || item.pattern == "Y,YYY" || fractionDigits(item.pattern) > 0 {
		text = append(text, "000000"[:max(0, width-len(digits))]...)
	}
	text = append(text, digits...)
	if item.ordinal == "" {
		return text
	}
	suffix := "th"
	if last := n % 10; last >= 1 && last <= 3 && n%100/10 != 1 {
		suffix = [...]string{"st", "nd", "rd"}[last-1]
	}
	if item.ordinal == "TH" {
		suffix = strings.ToUpper(suffix)
	}
	return append(text, suffix...)
}

// fractionDigits is the digits of a second that a pattern stands for, or 0.
func fractionDigits(pattern string) int {
	switch {
	case pattern == "MS":
		return 3
	case pattern == "US":
		return 6
	case strings.HasPrefix(pattern, "FF"):
		return int(pattern[2] - '0')
	}
	return 0
}

// number returns the number for a pattern and the digits to pad it to, which are 0 if it has no number.
func (p timeParts) number(pattern string) (n int64, width int) {
	if digits := fractionDigits(pattern); digits > 0 {
		return p.micros % value.MicrosPerSecond / int64(math.Pow10(6-digits)), digits
	}
	switch pattern {
	case "HH", "HH12":
		if hour := p.micros / value.MicrosPerHour % 12; hour != 0 {
			return hour, 2
		}
		return 12, 2
	case "HH24":
		return p.micros / value.MicrosPerHour, 2
	case "MI":
		return p.micros / value.MicrosPerMinute % 60, 2
	case "SS":
		return p.micros / value.MicrosPerSecond % 60, 2
	case "SSSS", "SSSSS":
		return p.micros / value.MicrosPerSecond, 1
	case "MM":
		return p.month, 2
	case "DD":
		return p.day, 2
	case "DDD":
		return p.dayOfYear, 3
	case "W":
		return (p.day-1)/7 + 1, 1
	case "WW":
		return (p.dayOfYear-1)/7 + 1, 2
	case "Q":
		return (p.month-1)/3 + 1, int(min(1, p.month*p.month))
	case "CC":
		if p.interval {
			return p.year / 100, 2
		}
		return yearGroup(p.year, 100), 2
	case "Y,YYY":
		return p.shownYear(p.year, 4), 3
	case "YYYY", "YYY", "YY", "Y":
		return p.shownYear(p.year, len(pattern)), len(pattern)
	}
	if p.interval {
		return 0, 0
	}
	return p.calendarNumber(pattern)
}

func (p timeParts) calendarNumber(pattern string) (n int64, width int) {
	year, week := p.date.ISOWeek()
	switch pattern {
	case "D":
		return int64(p.date.Weekday()) + 1, 1
	case "ID":
		return int64(isoWeekday(p.date)), 1
	case "IDDD":
		return int64((week-1)*7 + isoWeekday(p.date)), 3
	case "IW":
		return int64(week), 2
	case "IYYY", "IYY", "IY", "I":
		return p.shownYear(int64(year), len(pattern)), len(pattern)
	case "J":
		return value.DayNumber(value.WallClock(p.date, p.date.Location())) + value.JulianEpoch, 1
	}
	return 0, 0
}

// shownYear returns a year as it is counted in its era: whole for four digits, else only the last ones.
func (p timeParts) shownYear(year int64, digits int) int64 {
	if !p.interval && year <= 0 {
		year = 1 - year
	}
	if digits < 4 {
		year %= int64(math.Pow10(digits))
	}
	return year
}

// word returns the text for a pattern that has no number. An interval lacks those that need a date.
func (p timeParts) word(item templateItem) (word string, ok bool) {
	name, offset := p.date.Zone()
	width := 0
	switch item.pattern {
	case "AM", "PM", "A.M.", "P.M.":
		word, ok = dotted(item, "AM", "PM", p.micros/value.MicrosPerHour%24 >= 12), true
	case "AD", "BC", "A.D.", "B.C.":
		word = dotted(item, "AD", "BC", p.year <= 0)
	case "MONTH":
		word, width = p.date.Month().String(), len("September")
	case "MON":
		word = p.date.Month().String()[:3]
	case "DAY":
		word, width = p.date.Weekday().String(), len("Wednesday")
	case "DY":
		word = p.date.Weekday().String()[:3]
	case "RM":
		if ok = true; p.month < 0 || p.month == 0 && p.year < 0 {
			word, width = romanMonths[(p.month+12)%12], len("VIII")
		} else if p.month > 0 || p.year > 0 {
			word, width = romanMonths[(p.month+11)%12], len("VIII")
		}
	case "TZ":
		if p.zoned {
			word = name
		}
	case "OF":
		if word = string(value.AppendOffset(nil, offset/60*60, false)); item.fill && word[1] == '0' {
			word = word[:1] + word[2:]
		}
	case "TZH":
		word = string(value.AppendOffset(nil, offset, true)[:3])
	case "TZM":
		word = fmt.Sprintf("%02d", max(offset, -offset)/60%60)
	case "FX", "Q":
		ok = true
	}
	if !item.fill {
		word += strings.Repeat(" ", max(0, width-len(word)))
	}
	return item.inCase(word), ok || !p.interval
}

// dotted returns one of two pairs of letters, with full stops if the pattern has them.
func dotted(item templateItem, first, second string, takeSecond bool) string {
	if takeSecond {
		first = second
	}
	if len(item.pattern) > 2 {
		return first[:1] + "." + first[1:] + "."
	}
	return first
}
