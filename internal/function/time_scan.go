package function

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// timeScanner reads text by a template, for to_date and to_timestamp.
type timeScanner struct {
	input, rest string
	exact       bool // FX: spaces and separators count
	skipped     int  // spaces passed over that the template has not asked for
	err         error
	scannedTime
}

const templateSpaces = " \t\n\r\v\f"

func scanTime(input, template string) (scannedTime, error) {
	s := timeScanner{input: input, rest: input}
	var item templateItem // read one step late, because a number ends where the next step's digits start
	count := 0
	for next := range templateItems(template) {
		if count > 0 {
			s.step(item, count == 1, next.startsWithDigit())
		}
		item = next
		count++
	}
	if count > 0 {
		s.step(item, count == 1, false)
	}
	return s.scannedTime, s.err
}

func (s *timeScanner) fail(format string, args ...any) {
	if s.err == nil {
		s.err = sqlerr.New(sqlerr.InvalidDatetimeFormat, format, args...)
	}
}

func (s *timeScanner) step(item templateItem, first, beforeDigit bool) {
	if s.rest == "" || s.err != nil {
		return
	}
	if s.exact = s.exact || item.pattern == "FX"; first || item.pattern != "" {
		s.skipSpaces()
	}
	switch {
	case item.pattern != "":
		s.readPattern(item, beforeDigit && !item.fill && item.ordinal == "")
		s.skipped = 0
		s.skipSpaces()
	case s.exact:
		s.skipCharacter()
	case !item.quoted && startsWithSeparator(item.written):
		if startsWithSeparator(s.rest) {
			s.skipCharacter()
		} else {
			s.skipped--
		}
	case s.skipped > 0:
		s.skipped--
	default:
		s.skipCharacter()
	}
}

func startsWithSeparator(s string) bool {
	return s != "" && s[0] < 0x7F && s[0]-'0' > 9 && (s[0]|0x20)-'a' >= 26
}

func (s *timeScanner) skipSpaces() {
	if rest := strings.TrimLeft(s.rest, templateSpaces); !s.exact {
		s.rest, s.skipped = rest, s.skipped+len(s.rest)-len(rest)
	}
}

func (s *timeScanner) skipCharacter() {
	_, size := utf8.DecodeRuneInString(s.rest)
	s.rest = s.rest[size:]
}

func (s *timeScanner) readPattern(item templateItem, fixed bool) {
	s.chooseCalendar(item.pattern)
	if digits := fractionDigits(item.pattern); digits > 0 {
		n, length := s.number(item, digits, fixed)
		if item.pattern == "MS" {
			length = min(length, digits)
		} else {
			s.secondDigits = digits
		}
		s.set(item, &s.micros, n*int(math.Pow10(6-min(length, 6))))
	} else if field, width := s.numberField(item.pattern); field != nil {
		n, _ := s.number(item, width, fixed)
		s.set(item, field, n)
	} else {
		s.readOther(item, fixed)
	}
	if item.ordinal != "" {
		s.skipCharacter()
		s.skipCharacter()
	}
}

// chooseCalendar refuses a template that mixes ISO weeks with months and ordinary years.
func (s *timeScanner) chooseCalendar(pattern string) {
	switch pattern {
	case "I", "IY", "IYY", "IYYY", "IW", "ID", "IDDD":
		s.iso = true
	case "Y", "YY", "YYY", "YYYY", "Y,YYY", "MM", "MON", "MONTH", "RM", "W", "WW", "D", "DD", "DDD":
		s.gregorian = true
	}
	if s.iso && s.gregorian {
		s.fail("invalid combination of date conventions")
	}
}

// numberField returns where a plain number goes, and its digits.
func (s *timeScanner) numberField(pattern string) (*int, int) {
	switch pattern {
	case "HH", "HH12":
		s.twelveHours = true
		return &s.hour, 2
	case "HH24":
		return &s.hour, 2
	case "MI":
		return &s.minute, 2
	case "SS":
		return &s.second, 2
	case "SSSS", "SSSSS":
		return &s.secondOfDay, len(pattern)
	case "MM":
		return &s.month, 2
	case "DD":
		return &s.day, 2
	case "DDD", "IDDD":
		return &s.dayOfYear, 3
	case "D", "ID":
		return &s.weekday, 1
	case "WW", "IW":
		return &s.week, 2
	case "W":
		return &s.weekOfMonth, 1
	case "Q":
		return new(int), 1
	case "CC":
		return &s.century, 2
	case "J":
		return &s.julian, 1
	case "TZM":
		if s.offsetSign == 0 {
			s.offsetSign = 1
		}
		return &s.offsetMinutes, 2
	}
	return nil, 0
}

func (s *timeScanner) readOther(item templateItem, fixed bool) {
	switch item.pattern {
	case "YYYY", "YYY", "YY", "Y", "IYYY", "IYY", "IY", "I":
		s.yearDigits = len(item.pattern)
		year, length := s.number(item, s.yearDigits, fixed)
		if s.yearDigits < 4 && length < 4 {
			year = nearestYear(year)
		}
		s.set(item, &s.year, year)
	case "Y,YYY":
		thousands, _ := s.number(item, 1, false)
		s.choose(item, 1, func(int) string { return "," })
		units, _ := s.number(item, 3, fixed)
		s.set(item, &s.year, thousands*1000+units)
		s.yearDigits = 4
	case "AM", "PM", "A.M.", "P.M.":
		s.set(item, &s.pm, s.choose(item, 2, func(i int) string { return dotted(item, "AM", "PM", i == 1) }))
		s.twelveHours = true
	case "AD", "BC", "A.D.", "B.C.":
		s.set(item, &s.bc, s.choose(item, 2, func(i int) string { return dotted(item, "AD", "BC", i == 1) }))
	case "MONTH":
		s.set(item, &s.month, 1+s.choose(item, 12, func(i int) string { return time.Month(i + 1).String() }))
	case "MON":
		s.set(item, &s.month, 1+s.choose(item, 12, func(i int) string { return time.Month(i + 1).String()[:3] }))
	case "RM":
		s.set(item, &s.month, 1+s.choose(item, 12, func(i int) string { return romanMonths[i] }))
	case "DAY":
		s.set(item, &s.weekday, 1+s.choose(item, 7, func(i int) string { return time.Weekday((i + 1) % 7).String() }))
	case "DY":
		s.set(item, &s.weekday, 1+s.choose(item, 7, func(i int) string { return time.Weekday((i + 1) % 7).String()[:3] }))
	case "TZH":
		s.readOffsetSign()
		hours, _ := s.number(item, 2, fixed)
		s.set(item, &s.offsetHours, hours)
	case "TZ", "OF":
		s.err = sqlerr.Unsupported("formatting field %q outside to_char", item.written)
	}
}

// readOffsetSign also finds a minus that was passed over as a separator.
func (s *timeScanner) readOffsetSign() {
	s.offsetSign = 1
	if strings.IndexAny(s.rest, "+- ") == 0 {
		s.rest = s.rest[1:]
	} else if s.skipped <= 0 {
		return
	}
	if strings.HasSuffix(s.input[:len(s.input)-len(s.rest)], "-") {
		s.offsetSign = -1
	}
}

// nearestYear completes a year of fewer than four digits to the one nearest 2020.
func nearestYear(year int) int {
	switch {
	case year < 70, year >= 100 && year < 520:
		return year + 2000
	case year < 100:
		return year + 1900
	case year < 1000:
		return year + 1000
	}
	return year
}

func (s *timeScanner) set(item templateItem, field *int, n int) {
	if *field != 0 && *field != n {
		s.fail("conflicting values for %q field in formatting string", item.written)
	}
	*field = n
}

// number reads a number, which if fixed has exactly width characters, and says how many it had.
func (s *timeScanner) number(item templateItem, width int, fixed bool) (n, length int) {
	before := len(s.rest)
	s.rest = strings.TrimLeft(s.rest, templateSpaces)
	text := s.rest
	if fixed {
		text = text[:min(width, len(text))]
	}
	digits := strings.TrimLeft(text, "+-")
	text = text[:len(text)-len(strings.TrimLeft(digits, "0123456789"))]
	parsed, err := strconv.ParseInt(text, 10, 32)
	switch {
	case err != nil && parsed != 0 && s.err == nil:
		s.err = sqlerr.New(sqlerr.DatetimeFieldOverflow, "value for %q in source string is out of range", item.written)
	case err != nil || fixed && len(text) < width:
		s.fail("invalid value \"%.*s\" for %q", width, s.rest, item.written)
	}
	s.rest = s.rest[len(text):]
	return int(parsed), before - len(s.rest)
}

// choose reads the longest of count words that the text starts with, in any case, and returns its place.
func (s *timeScanner) choose(item templateItem, count int, word func(int) string) int {
	best, length := 0, 0
	for i := range count {
		if w := word(i); len(w) > length && strings.EqualFold(w, s.rest[:min(len(w), len(s.rest))]) {
			best, length = i, len(w)
		}
	}
	if length == 0 {
		s.fail("invalid value \"%.10s\" for %q", s.rest, item.written)
	}
	s.rest = s.rest[length:]
	return best
}
