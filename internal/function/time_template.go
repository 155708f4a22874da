package function

import (
	"iter"
	"strings"
	"unicode/utf8"
)

// templateItem is one step of a template of to_char, to_date or to_timestamp: a pattern or a character.
type templateItem struct {
	pattern string // in upper case; empty for a character
	written string // as in the template, whose case a name takes
	quoted  bool
	fill    bool   // FM: no padding
	ordinal string // TH or th
}

// wordPatterns stand for words. The rest stand for numbers.
const (
	wordPatterns   = "A.D. B.C. AD BC A.M. P.M. AM PM MONTH MON DAY DY RM TZH TZM TZ OF FX "
	numberPatterns = "CC DDD DD D FF1 FF2 FF3 FF4 FF5 FF6 HH24 HH12 HH IDDD ID IW IYYY IYY IY I J MI MM MS Q " +
		"SSSSS SSSS SS US WW W Y,YYY YYYY YYY YY Y"
)

// templatePatterns holds the spellings of the patterns by their first byte, each before those that it begins with.
var templatePatterns = func() (spellings [256][]string) {
	for pattern := range strings.FieldsSeq(wordPatterns + numberPatterns) {
		lower := strings.ToLower(pattern)
		spellings[pattern[0]] = append(spellings[pattern[0]], pattern)
		spellings[lower[0]] = append(spellings[lower[0]], lower)
		if strings.HasPrefix(pattern, "MON") || pattern == "DAY" || pattern == "DY" {
			spellings[pattern[0]] = append(spellings[pattern[0]], pattern[:1]+lower[1:])
		}
	}
	return spellings
}()

// templateItems yields the steps of a template.
func templateItems(s string) iter.Seq[templateItem] {
	return func(yield func(templateItem) bool) {
		for quoted := false; s != ""; {
			var item templateItem
			if !quoted {
				if item, s = cutPattern(s); s == "" && item.pattern == "" {
					return
				}
			}
			if item.pattern == "" {
				if s[0] == '"' {
					quoted, s = !quoted, s[1:]
					continue
				}
				if s[0] == '\\' && len(s) > 1 && (quoted || s[1] == '"') {
					s = s[1:]
				}
				_, size := utf8.DecodeRuneInString(s)
				item, s = templateItem{written: s[:size], quoted: quoted}, s[size:]
			}
			if !yield(item) {
				return
			}
		}
	}
}

// cutPattern takes a pattern and its modifiers from the start of s, if one is there. A prefix is dropped even so.
func cutPattern(s string) (item templateItem, rest string) {
	switch prefix := s[:min(2, len(s))]; prefix {
	case "FM", "fm":
		s, item.fill = s[2:], true
	case "TM", "tm": // in the C locale translation changes nothing, but it leaves names unpadded
		s = s[2:]
		item.fill = strings.EqualFold(s[:min(3, len(s))], "MON") || strings.EqualFold(s[:min(3, len(s))], "DAY")
	}
	if s == "" {
		return item, s
	}
	for _, spelling := range templatePatterns[s[0]] {
		if rest, ok := strings.CutPrefix(s, spelling); ok {
			item.pattern, item.written = strings.ToUpper(spelling), spelling
			switch suffix := rest[:min(2, len(rest))]; suffix {
			case "TH", "th":
				item.ordinal, rest = suffix, rest[2:]
			case "SP":
				rest = rest[2:]
			}
			return item, rest
		}
	}
	return item, s
}

// inCase returns a capitalized word in the case in which the pattern is written.
func (item templateItem) inCase(word string) string {
	switch {
	case item.written == item.pattern:
		return strings.ToUpper(word)
	case item.written[0] >= 'a':
		return strings.ToLower(word)
	}
	return word
}

// startsWithDigit reports whether the text for the item does.
func (item templateItem) startsWithDigit() bool {
	if item.pattern == "" {
		return item.written[0]-'0' <= 9
	}
	return item.pattern == "TZM" || strings.Contains(" "+numberPatterns+" ", " "+item.pattern+" ")
}

var romanMonths = []string{"I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"}
