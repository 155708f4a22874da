package value

import (
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func momentParser(b Base) func(string, *time.Location) (Value, error) {
	return func(s string, zone *time.Location) (Value, error) { return ParseMoment(s, b, zone, nil) }
}

// Clock gives the words now, today, tomorrow and yesterday their meaning.
type Clock interface{ TransactionTime() time.Time }

// ErrNoClock is the error for such a word where there is no Clock.
var ErrNoClock = sqlerr.Unsupported("reading now, today, tomorrow or yesterday from text here").
	WithHint("Use now() or current_date.")

// ParseMoment reads a date, a time, or a timestamp with or without a zone. The clock may be nil.
func ParseMoment(s string, b Base, zone *time.Location, clock Clock) (Value, error) {
	m := moment{zone: zone}
	if !m.readISO(s) {
		m = moment{zone: zone, clock: clock}
		m.read(m.tokens(s), b == Time)
	}
	day := m.settle(b)
	switch {
	case m.err != nil:
		return Null, m.err
	case m.timeFault != 0:
		return Null, m.report(b, s)
	case b == Time:
		return Int(m.micros), nil
	case m.infinity != 0 && b == Date:
		return Int(m.infinity >> 32), nil
	case m.infinity != 0:
		return Int(m.infinity), nil
	case b == Date:
		return CheckedDate(DayNumber(day))
	}
	t := day.Add(time.Duration(m.micros) * time.Microsecond)
	if b == TimestampTZ {
		t = AtZone(t, m.zone).Add(-time.Duration(m.offsetSeconds) * time.Second)
	}
	return CheckedInstant(t)
}

// momentParts is a set of the things that the text of a moment may give, each at most once.
type momentParts uint16

const (
	hasYear momentParts = 1 << iota
	hasMonth
	hasDay
	hasClock
	hasZone
	hasWeekday
	hasEra
	hasMeridiem
	hasSpecial
	hasDate = hasYear | hasMonth | hasDay
)

// moment gathers the parts of a date and a time, in whatever order they are written.
type moment struct {
	timeFault
	err   error // a failure that is no timeFault
	clock Clock
	has   momentParts

	year, month, day, dayOfYear int
	hour, micros                int64 // settle adds the hours to the microseconds
	zone                        *time.Location
	offsetSeconds               int64 // east of zone
	infinity                    int64

	shortYear  bool // it has one or two digits
	exactYear  bool // it is computed, so 0 is 1 BC
	namedMonth bool
	bc, pm     bool
}

func (m *moment) take(parts momentParts) {
	m.unless(m.has&parts == 0, faultSyntax)
	m.has |= parts
}

// readISO is the fast path, for 2006-01-02[ 15:04:05[.999999][Z|±07[:00]]]. It reports whether s has that form.
func (m *moment) readISO(s string) bool {
	ok := len(s) == len(time.DateOnly) || len(s) >= len(time.DateTime)
	if !ok || s[4] != '-' || s[7] != '-' {
		return false
	}
	pair := func(at int, most byte) int {
		high, low := s[at]-'0', s[at+1]-'0'
		ok = ok && high <= 9 && low <= 9 && high*10+low <= most
		return int(high*10 + low)
	}
	m.year, m.month, m.day, m.has = pair(0, 99)*100+pair(2, 99), pair(5, 12), pair(8, 31), hasDate
	if len(s) == len(time.DateOnly) {
		return ok
	}
	ok = ok && (s[10] == ' ' || s[10] == 'T') && s[13] == ':' && s[16] == ':'
	m.hour, m.micros = int64(pair(11, 23)), int64(pair(14, 59)*60+pair(17, 59))*MicrosPerSecond
	m.has |= hasClock
	rest, fractional := strings.CutPrefix(s[len(time.DateTime):], ".")
	for unit := int64(MicrosPerSecond / 10); fractional && unit > 0 && rest != "" && rest[0]-'0' <= 9; unit /= 10 {
		m.micros, rest = m.micros+unit*int64(rest[0]-'0'), rest[1:]
	}
	switch {
	case rest == "Z":
		m.zone = time.UTC
	case startsWithAny(rest, "+-") && len(rest) >= len("+07") && len(rest) <= len("+07:00"):
		m.readOffset(rest)
	case rest != "":
		return false
	}
	return ok && m.timeFault == 0
}

func (m *moment) read(tokens []timeToken, timeOnly bool) {
	dated := len(tokens) > 1 && tokens[0].shape == shapeJoined
	if timeOnly && !dated {
		m.setDay(Int(0).Midnight()) // so that numbers are read as times
	}
	for i := 0; i < len(tokens) && m.timeFault == 0 && m.err == nil; i++ {
		switch text := tokens[i].text; {
		case text == "t":
			m.unless(m.has&hasDate == hasDate && i+1 < len(tokens) && startsWithAny(tokens[i+1].text, timeDigits), faultSyntax)
		case (text == "j" || text == "jd" || text == "julian") && i+1 < len(tokens):
			i++
			m.readJulian(tokens[i].text)
		case text == "now" && timeOnly:
			m.has &^= hasDate
			fallthrough
		case tokens[i].shape == shapeWord:
			m.readWord(text)
		case tokens[i].shape == shapeClock:
			m.take(hasClock)
			m.hour, m.micros = m.timeFault.clock(text, false)
			m.unless(m.hour <= 24 && m.hour*MicrosPerHour+m.micros <= MicrosPerDay, faultRange)
		case tokens[i].shape == shapeSigned:
			m.readOffset(text)
		case tokens[i].shape == shapeJoined:
			m.readJoined(text)
		default:
			m.readNumber(text)
		}
	}
}

// settle checks the parts against each other, and returns the day.
func (m *moment) settle(b Base) time.Time {
	switch {
	case m.exactYear || m.has&hasYear == 0:
	case m.shortYear && !m.bc:
		m.year = 1970 + (m.year+30)%100
	case m.year == 0:
		m.unless(false, faultRange)
	case m.bc:
		m.year = 1 - m.year
	}
	day, exists := CivilDay(m.year, m.month, m.day)
	m.unless(exists || m.has&hasDate != hasDate, faultRange)
	m.unless(m.has&hasMonth == 0 || m.month >= 1 && m.month <= 12, faultRange)
	m.unless(m.has&hasDay == 0 || m.day >= 1 && m.day <= 31, faultRange)
	if m.has&hasMeridiem != 0 {
		m.unless(m.hour <= 12, faultRange)
		if m.hour %= 12; m.pm {
			m.hour += 12
		}
	}
	m.micros += m.hour * MicrosPerHour
	m.unless(m.micros <= MicrosPerDay || b != Time, faultRange)
	if b == Time {
		m.unless(m.has&(hasClock|hasSpecial) == hasClock, faultSyntax)
	} else {
		m.unless(m.has&hasDate == hasDate || m.infinity != 0, faultSyntax)
	}
	if m.dayOfYear > 0 {
		return day.AddDate(0, 0, m.dayOfYear-1)
	}
	return day
}
