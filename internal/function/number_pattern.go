package function

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// numberKeywords are the parts of a number's pattern, longest first. Each may also be in lower case.
var numberKeywords = strings.Fields("EEEE FM MI PL PR RN SG TH 0 9 . , B C D G L S V")

// numberPart is a keyword, or a character that stands for itself.
type numberPart struct {
	keyword string // in upper case, with D and G as the point and comma that they are in the C locale
	text    string // as written
}

func (p numberPart) isDigit() bool { return p.keyword == "9" || p.keyword == "0" }

// numberPattern is what to_char and to_number are told about a number's form.
type numberPattern struct {
	parts           []numberPart
	whole, fraction int // the digits before and after the point
	shift           int // the digits after V, which are among the whole ones
	firstZero       int // the first whole digit that is a 0, or whole
	lastZero        int // how many digits of the fraction it takes to reach its last 0
	keywords        []string
	signLeads       bool // S comes before a whole digit
}

func (p *numberPattern) has(keywords ...string) bool {
	return slices.ContainsFunc(keywords, func(k string) bool { return slices.Contains(p.keywords, k) })
}

// maxNumberPatternBytes leaves room for every digit of a numeric with a separator after each.
const maxNumberPatternBytes = 1 << 20

func parseNumberPattern(s string) (*numberPattern, error) {
	if len(s) > maxNumberPatternBytes {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a number's pattern may take at most 1 MB")
	}
	p := &numberPattern{parts: splitNumberPattern(s)}
	for _, part := range p.parts {
		if err := p.check(part); err != nil {
			return nil, err
		}
		switch {
		case part.isDigit() && p.has("."):
			if p.fraction++; part.keyword == "0" {
				p.lastZero = p.fraction
			}
		case part.isDigit():
			if p.firstZero == p.whole && part.keyword == "9" {
				p.firstZero++
			}
			if p.whole++; p.has("V") {
				p.shift++
			}
			p.signLeads = p.has("S")
		}
		if !p.has(part.keyword) {
			p.keywords = append(p.keywords, part.keyword)
		}
	}
	return p, nil
}

// numberConflicts are the keywords that may not come before each.
var numberConflicts = map[string][]string{
	"9": {"PR"}, "0": {"PR"}, ".": {".", "V"}, "V": {"."},
	"S": {"S", "MI", "PL", "SG", "PR"}, "MI": {"S"}, "PL": {"S"}, "SG": {"S"}, "PR": {"S", "MI", "PL", "SG"},
	"EEEE": {"B", "FM", "S", "MI", "PL", "SG", "PR", "RN", "V"},
}

func (p *numberPattern) check(part numberPart) error {
	if part.keyword != "" && p.has("EEEE") {
		return sqlerr.New(sqlerr.SyntaxError, `"EEEE" must be the last pattern used`)
	}
	for _, earlier := range numberConflicts[part.keyword] {
		if p.has(earlier) {
			return sqlerr.New(sqlerr.SyntaxError, "cannot use %q after %q in a number's pattern", part.text, earlier)
		}
	}
	return nil
}

func splitNumberPattern(s string) (parts []numberPart) {
	for quoted := false; s != ""; {
		if s[0] == '"' {
			quoted, s = !quoted, s[1:]
			continue
		}
		part := numberPart{}
		if s[0] == '\\' && len(s) > 1 && (quoted || s[1] == '"') {
			s = s[1:]
		} else if !quoted {
			part = leadingNumberKeyword(s)
		}
		if part.keyword == "" {
			_, size := utf8.DecodeRuneInString(s)
			part.text = s[:size]
		}
		parts, s = append(parts, part), s[len(part.text):]
	}
	return parts
}

func leadingNumberKeyword(s string) numberPart {
	for _, keyword := range numberKeywords {
		text := s[:min(len(keyword), len(s))]
		if text != keyword && text != strings.ToLower(keyword) {
			continue
		}
		switch keyword {
		case "D":
			keyword = "."
		case "G":
			keyword = ","
		}
		return numberPart{keyword, text}
	}
	return numberPart{}
}
