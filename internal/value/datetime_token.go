package value

import (
	"math"
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// The limits on the text of a date, a time or an interval, not counting spaces. They are PostgreSQL's.
const (
	maxTimeTokens    = 25
	maxTimeTextBytes = 256
)

// timeShape is what a token looks like. What it means depends on the tokens around it.
type timeShape uint8

const (
	shapeNumber timeShape = iota // 20240115, 1.5
	shapeClock                   // 10:30:00.5
	shapeJoined                  // 2024-01-15, 15-jan-24, america/new_york
	shapeSigned                  // +05:30, -3
	shapeWord                    // jan, -infinity
)

type timeToken struct {
	shape timeShape
	text  string // in lower case
}

// timeFault is what is wrong with the text of a date, a time or an interval. A reader keeps its first.
type timeFault uint8

const (
	faultSyntax timeFault = iota + 1
	faultRange
	faultOffset
)

func (f *timeFault) unless(ok bool, fault timeFault) {
	if !ok && *f == 0 {
		*f = fault
	}
}

func (f timeFault) report(b Base, s string) error {
	switch {
	case f == faultSyntax:
		return sqlerr.New(sqlerr.InvalidDatetimeFormat, `invalid input syntax for type %s: "%s"`, b.Type(), s)
	case f == faultOffset:
		return sqlerr.New(sqlerr.InvalidTimeZoneDisplacementValue, `time zone displacement out of range: "%s"`, s)
	case b == Interval:
		return sqlerr.New(sqlerr.IntervalFieldOverflow, `interval field value out of range: "%s"`, s)
	}
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, `date/time field value out of range: "%s"`, s)
}

// number reads digits, of which there may be none, as a number no greater than most.
func (f *timeFault) number(digits string, most uint64) int64 {
	f.unless(strings.TrimLeft(digits, timeDigits) == "", faultSyntax)
	n, _ := strconv.ParseUint(digits, 10, 64) // 0 for none, and the greatest for too many
	f.unless(n <= most, faultRange)
	return int64(n)
}

// fraction reads the digits after a point.
func (f *timeFault) fraction(digits string) float64 {
	f.unless(strings.TrimLeft(digits, timeDigits) == "", faultSyntax)
	x, _ := strconv.ParseFloat("0."+digits, 64)
	return x
}

func (f *timeFault) fractionMicros(digits string) int64 {
	return int64(math.RoundToEven(f.fraction(digits) * MicrosPerSecond))
}

// clock reads h:m, h:m:s, h:m:s.f or m:s.f, and returns the hours apart from the rest. With minutesFirst two
// whole numbers are m:s too.
func (f *timeFault) clock(text string, minutesFirst bool) (hours, micros int64) {
	whole, fraction, fractional := strings.Cut(text, ".")
	h, rest, _ := strings.Cut(whole, ":")
	m, s, full := strings.Cut(rest, ":")
	if !full && (fractional || minutesFirst) {
		h, m, s = "", h, m
	}
	micros = f.fractionMicros(fraction) + f.number(s, 60)*MicrosPerSecond + f.number(m, 59)*MicrosPerMinute
	return f.number(h, math.MaxInt64), micros
}

const (
	timeDigits  = "0123456789"
	timeLetters = "abcdefghijklmnopqrstuvwxyz"
	timeFiller  = blanks + "!\"#$%&'()*,/:;<=>?@[\\]^_`{|}~"
)

// tokens splits the text of a date, a time or an interval.
func (f *timeFault) tokens(s string) []timeToken {
	tokens, size := make([]timeToken, 0, 8), 0
	for s = strings.TrimLeft(strings.ToLower(s), timeFiller); s != ""; s = strings.TrimLeft(s, timeFiller) {
		sign := ""
		if s[0] == '+' || s[0] == '-' {
			sign, s = s[:1], strings.TrimLeft(s[1:], blanks)
		}
		shape, rest := scanTimeToken(s, sign != "")
		text := s[:len(s)-len(rest)]
		if size += len(text); text == "" || size > maxTimeTextBytes || len(tokens) == maxTimeTokens {
			f.unless(false, faultSyntax)
			return nil
		}
		tokens, s = append(tokens, timeToken{shape, sign + text}), rest
	}
	return tokens
}

// scanTimeToken returns the shape of the token that s starts with, and what follows the token.
func scanTimeToken(s string, signed bool) (timeShape, string) {
	switch {
	case startsWithAny(s, timeLetters):
		rest := strings.TrimLeft(s, timeLetters)
		joined := startsWithAny(rest, "-/.") || startsWithAny(rest, "+"+timeDigits) && !endsAtDigit(s[:len(s)-len(rest)])
		if joined && !signed {
			return shapeJoined, strings.TrimLeft(rest, "+-/_.:"+timeDigits+timeLetters)
		}
		return shapeWord, rest
	case !signed && startsWithAny(s, "."):
		return shapeNumber, strings.TrimLeft(s[1:], timeDigits)
	case !startsWithAny(s, timeDigits):
		return shapeWord, s
	case signed:
		return shapeSigned, strings.TrimLeft(s, ":.-"+timeDigits)
	}
	rest := strings.TrimLeft(s, timeDigits)
	if startsWithAny(rest, ":") {
		return shapeClock, strings.TrimLeft(rest, ":."+timeDigits)
	}
	if !startsWithAny(rest, "-/.") {
		return shapeNumber, rest
	}
	joint := rest[:1]
	if !startsWithAny(rest[1:], timeDigits) {
		return shapeJoined, strings.TrimLeft(rest, joint+timeDigits+timeLetters)
	}
	switch rest = strings.TrimLeft(rest[1:], timeDigits); {
	case startsWithAny(rest, joint):
		return shapeJoined, strings.TrimLeft(rest, joint+timeDigits)
	case joint == ".":
		return shapeNumber, rest
	}
	return shapeJoined, rest
}

// endsAtDigit reports whether a digit after the word starts a new token, as in 1h30m, and not a zone's
// offset, as in est5.
func endsAtDigit(word string) bool {
	switch word {
	case "t", "j", "jd", "julian", "y", "m", "d", "h", "mm", "s", "am", "pm", "ad", "bc",
		"at", "on", "epoch", "allballs", "infinity", "now", "today", "tomorrow", "yesterday":
		return true
	}
	return monthNames[word] != 0 || weekdayNames[word]
}

func startsWithAny(s, set string) bool { return s != "" && strings.IndexByte(set, s[0]) >= 0 }
