package function

import (
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// landmark is some text that every match of a regular expression contains, at most so many bytes from its start. Go tries
// an expression at each character unless it begins with plain text, and a search for that is far quicker.
// The zero landmark is found anywhere.
type landmark struct {
	text string
	lead int
}

// anyLength is longer than any text, and small enough to add up.
const anyLength = 1<<30 - 1

// landmarkOf chooses the longest.
func landmarkOf(expression string) (best landmark) {
	re, err := syntax.Parse(expression, syntax.Perl)
	if err != nil {
		return best
	}
	lead := 0
	var visit func(re *syntax.Regexp)
	visit = func(re *syntax.Regexp) {
		if re.Op == syntax.OpConcat || re.Op == syntax.OpCapture {
			for _, part := range re.Sub {
				visit(part)
			}
			return
		}
		if text := string(re.Rune); re.Op == syntax.OpLiteral && re.Flags&syntax.FoldCase == 0 && len(text) > len(best.text) {
			best = landmark{text, lead}
		}
		lead = min(lead+longestMatch(re), anyLength)
	}
	visit(re)
	return best
}

// longestMatch is in bytes, and may overstate.
func longestMatch(re *syntax.Regexp) (length int) {
	switch re.Op {
	case syntax.OpStar, syntax.OpPlus, syntax.OpRepeat:
		return anyLength
	case syntax.OpLiteral:
		if re.Flags&syntax.FoldCase == 0 {
			return len(string(re.Rune))
		}
		return utf8.UTFMax * len(re.Rune)
	case syntax.OpCharClass, syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return utf8.UTFMax
	}
	for _, part := range re.Sub {
		length = min(length+longestMatch(part), anyLength)
	}
	return length
}

// skip returns the first offset from the given one at which a match could begin, or -1.
func (l landmark) skip(s string, offset int) int {
	at := strings.Index(s[offset:], l.text)
	if at < 0 {
		return -1
	}
	for offset += max(at-l.lead, 0); offset < len(s) && !utf8.RuneStart(s[offset]); {
		offset++
	}
	return offset
}
