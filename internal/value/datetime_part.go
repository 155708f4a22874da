package value

import (
	"math"
	"strings"
	"time"
)

func (m *moment) setDay(t time.Time) {
	m.take(hasDate)
	year, month, day := t.Date()
	m.year, m.month, m.day, m.exactYear = year, int(month), day, true
}

func (m *moment) setZone(zone *time.Location) {
	m.take(hasZone)
	m.zone = zone
}

var monthNames, weekdayNames = func() (months map[string]int, weekdays map[string]bool) {
	months = map[string]int{"sept": 9}
	for month := time.January; month <= time.December; month++ {
		name := strings.ToLower(month.String())
		months[name], months[name[:3]] = int(month), int(month)
	}
	weekdays = map[string]bool{"tues": true, "weds": true, "thur": true, "thurs": true}
	for day := time.Sunday; day <= time.Saturday; day++ {
		name := strings.ToLower(day.String())
		weekdays[name], weekdays[name[:3]] = true, true
	}
	return months, weekdays
}()

var relativeDays = map[string]int{"yesterday": -1, "now": 0, "today": 0, "tomorrow": 1}

func (m *moment) readWord(word string) {
	days, relative := relativeDays[word]
	switch {
	case relative && m.clock == nil:
		m.err = ErrNoClock
	case relative:
		now := m.clock.TransactionTime().In(m.zone)
		m.setDay(WallClock(now, m.zone).AddDate(0, 0, days))
		if word == "now" {
			m.take(hasClock)
			m.micros, m.offsetSeconds = TimeOfDay(now), int64(zoneOffset(now, m.zone)/time.Second)
			m.setZone(time.UTC)
		}
	case word == "infinity":
		m.take(hasSpecial)
		m.infinity = LateTimestamp
	case word == "-infinity":
		m.take(hasSpecial)
		m.infinity = EarlyTimestamp
	case word == "epoch":
		m.take(hasSpecial)
		m.setDay(time.Unix(0, 0).UTC())
		fallthrough
	case word == "allballs":
		m.take(hasClock)
		m.setZone(time.UTC)
	case word == "am" || word == "pm":
		m.take(hasMeridiem)
		m.pm = word == "pm"
	case word == "ad" || word == "bc":
		m.take(hasEra)
		m.bc = word == "bc"
	case word == "at" || word == "on":
	case weekdayNames[word]:
		m.take(hasWeekday)
	case monthNames[word] != 0:
		if m.has&(hasMonth|hasDay) == hasMonth && !m.namedMonth && m.month >= 1 && m.month <= 31 {
			m.day, m.has = m.month, m.has^(hasMonth|hasDay) // the number before it was the day after all
		}
		m.take(hasMonth)
		m.month, m.namedMonth = monthNames[word], true
	default:
		zone := namedZone(word)
		m.unless(zone != nil, faultSyntax)
		m.setZone(zone)
	}
}

// readOffset reads ±h, ±hhmm, ±h:m or ±h:m:s.
func (m *moment) readOffset(text string) {
	h, rest, divided := strings.Cut(text[1:], ":")
	minutes, seconds, _ := strings.Cut(rest, ":")
	if !divided && len(h) > 2 {
		h, minutes = h[:len(h)-2], h[len(h)-2:]
	}
	var f timeFault
	m.offsetSeconds = f.number(h, 15)*3600 + f.number(minutes, 59)*60 + f.number(seconds, 59)
	m.unless(f != faultRange, faultOffset)
	m.unless(f == 0, f)
	if text[0] == '-' {
		m.offsetSeconds = -m.offsetSeconds
	}
	m.setZone(time.UTC)
}

func (m *moment) readJulian(text string) {
	whole, fraction, fractional := strings.Cut(text, ".")
	m.setDay(Int(m.number(whole, math.MaxInt32) - JulianEpoch).Midnight())
	if fractional {
		m.take(hasClock)
		m.micros = int64(m.fraction(fraction) * MicrosPerDay)
	}
}

// readJoined reads a date, or after one a zone's name or a time with an offset, as in 103000-05.
func (m *moment) readJoined(text string) {
	if m.has&(hasMonth|hasDay) != hasMonth|hasDay {
		m.readDate(text)
	} else if digits, offset, ok := strings.Cut(text, "-"); startsWithAny(text, timeDigits) {
		m.unless(ok && m.has&hasClock == 0, faultSyntax)
		m.readOffset("-" + offset)
		m.readPacked(digits)
	} else if zone := ruledZone(text); zone != nil {
		m.setZone(zone)
	} else {
		m.err = unknownZone(text)
	}
}

// readDate reads a date that is written without spaces. A month's name is read first, wherever it stands.
func (m *moment) readDate(text string) {
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < 'a' }) {
		m.unless(monthNames[word] != 0, faultSyntax)
		m.take(hasMonth)
		m.month, m.namedMonth = monthNames[word], true
	}
	for digits := range strings.FieldsFuncSeq(text, func(r rune) bool { return r < '0' || r > '9' }) {
		m.readDatePart(digits)
	}
	m.unless(m.has&^hasZone == hasDate, faultSyntax)
}

func (m *moment) readNumber(text string) {
	switch fractional := strings.Contains(text, "."); {
	case fractional && m.has&hasDate == 0:
		m.readDate(text)
	case fractional || len(text) >= 6 && (m.has&hasDate == 0 || m.has&hasClock == 0):
		m.readPacked(text)
	default:
		m.readDatePart(text)
	}
}

// readPacked reads yyyymmdd, yymmdd, hhmmss[.f] or hhmm.
func (m *moment) readPacked(text string) {
	digits, fraction, fractional := strings.Cut(text, ".")
	part := func(s string) int { return int(m.number(s, math.MaxInt32)) }
	switch n := len(digits); {
	case !fractional && n >= 6 && m.has&hasDate != hasDate:
		m.take(hasDate)
		m.year, m.month, m.day, m.shortYear = part(digits[:n-4]), part(digits[n-4:n-2]), part(digits[n-2:]), n == 6
	case n == 4 || n == 6:
		m.take(hasClock)
		m.hour = int64(part(digits[:2]))
		m.micros = int64(part(digits[2:4])*60+part(digits[4:]))*MicrosPerSecond + m.fractionMicros(fraction)
	default:
		m.unless(false, faultSyntax)
	}
}

// readDatePart reads a lone number. The order is year, month, day after a long year, else month, day, year.
func (m *moment) readDatePart(digits string) {
	n, long := int(m.number(digits, math.MaxInt32)), len(digits) > 2
	switch known := m.has & hasDate; {
	case known == hasDate:
		m.readPacked(digits)
	case known == hasYear && len(digits) == 3 && n >= 1 && n <= 366:
		m.take(hasMonth | hasDay)
		m.month, m.day, m.dayOfYear = 1, 1, n
	case known == hasMonth|hasDay, long && (known == 0 || known == hasMonth && m.namedMonth):
		m.take(hasYear)
		m.year, m.shortYear = n, !long
	case known&hasMonth == 0:
		m.take(hasMonth)
		m.month = n
	default:
		m.take(hasDay)
		m.day = n
	}
}
