package function

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var likeFunctions = slices.Concat(
	matchOperators("~~", likeMatcher(characters)),
	matchOperators("~~*", caselessLike),
	[]overload{
		def("~~(bytea, bytea) bool", matching(likeMatcher(octets), true)),
		def("!~~(bytea, bytea) bool", matching(likeMatcher(octets), false)),
		def("like_escape(text, text) text", checked2(characters.likeEscape)),
		def("like_escape(bytea, bytea) bytea", checked2(octets.likeEscape)),
	},
)

// matcher is a prepared pattern.
type matcher = func(s string) (bool, error)

// matchOperators declares an operator that matches text to a pattern, and its negation.
func matchOperators(name string, prepare func(pattern string) (matcher, error)) []overload {
	return []overload{
		def(name+"(text, text) bool", matching(prepare, true)),
		def(name+"(bpchar, text) bool", withPadding(matching(prepare, true))),
		def("!"+name+"(text, text) bool", matching(prepare, false)),
		def("!"+name+"(bpchar, text) bool", withPadding(matching(prepare, false))),
	}
}

func matching(prepare func(pattern string) (matcher, error), wanted bool) body {
	return prepared(1, prepare, func(_ *expr.Env, match matcher, args []value.Value) (value.Value, error) {
		matched, err := match(args[0].Str())
		return value.Boolean(matched == wanted), err
	})
}

// likePattern is the runs that lie between a pattern's percent signs. The first and last are tied to the
// ends of the subject, and each other is best taken as early as it can be, so nothing is tried twice.
type likePattern struct {
	runs     []likeRun
	units    measure
	dangling bool // it ends in an escape, which is an error for a subject that gets that far
}

// likeRun matches a fixed number of characters. It has at least one step.
type likeRun []likeStep

// likeStep matches a literal, and then any few characters.
type likeStep struct {
	literal string
	blanks  int
}

func parseLike(pattern string, units measure) *likePattern {
	p := &likePattern{units: units}
	var (
		run     likeRun
		literal []byte
		blanks  int
	)
	endStep := func() { run, literal, blanks = append(run, likeStep{string(literal), blanks}), nil, 0 }
	endRun := func() { endStep(); p.runs, run = append(p.runs, run), nil }
	for i := 0; i < len(pattern); i++ {
		switch c := pattern[i]; {
		case c == '%':
			endRun()
		case c == '_':
			blanks++
		case c == '\\' && i+1 == len(pattern):
			p.dangling = true
			blanks++
			endRun()
		default:
			if c == '\\' {
				i++
			}
			if blanks > 0 {
				endStep()
			}
			literal = append(literal, pattern[i])
		}
	}
	endRun()
	return p
}

func likeMatcher(units measure) func(string) (matcher, error) {
	return func(pattern string) (matcher, error) { return parseLike(pattern, units).match, nil }
}

func caselessLike(pattern string) (matcher, error) {
	p := parseLike(lowerASCII(pattern), characters)
	return func(s string) (bool, error) { return p.match(lowerASCII(s)) }, nil
}

func (p *likePattern) match(s string) (bool, error) {
	last := len(p.runs) - 1
	s, ok := p.cutRun(s, p.runs[0])
	for i := 1; ok && i < last; i++ {
		s, ok = p.findRun(s, p.runs[i])
	}
	switch {
	case !ok || last == 0:
		return ok && s == "", nil
	case p.dangling:
		return false, sqlerr.New(sqlerr.InvalidEscapeSequence, "LIKE pattern must not end with escape character")
	}
	return p.endsWith(s, p.runs[last]), nil
}

// cutRun returns s without the run that it begins with.
func (p *likePattern) cutRun(s string, run likeRun) (_ string, ok bool) {
	for _, step := range run {
		if s, ok = strings.CutPrefix(s, step.literal); !ok {
			return "", false
		}
		if step.blanks > 0 {
			if s = p.units.from(s, step.blanks); s == "" {
				return "", false
			}
			s = p.units.from(s, 2)
		}
	}
	return s, true
}

// findRun returns what follows the first place in s where the run matches.
func (p *likePattern) findRun(s string, run likeRun) (string, bool) {
	for {
		at := strings.Index(s, run[0].literal)
		if at < 0 {
			return "", false
		}
		if rest, ok := p.cutRun(s[at:], run); ok || s == "" {
			return rest, ok
		}
		s = p.units.from(s[at:], 2)
	}
}

func (p *likePattern) endsWith(s string, run likeRun) bool {
	if len(run) == 1 && run[0].blanks == 0 {
		return strings.HasSuffix(s, run[0].literal)
	}
	length := 0
	for _, step := range run {
		length += p.units.length(step.literal) + step.blanks
	}
	_, ok := p.cutRun(p.units.from(s, p.units.length(s)-length+1), run)
	return ok
}

var errEscapeString = sqlerr.New(sqlerr.InvalidEscapeSequence, "invalid escape string").
	WithHint("Escape string must be empty or one character.")

// likeEscape rewrites a pattern so that its escape character is the backslash.
func (m measure) likeEscape(pattern, escape string) (string, error) {
	if m.length(escape) > 1 {
		return "", errEscapeString
	}
	var out boundedText
	for escaped := false; pattern != ""; {
		c := pattern[:m.offset(pattern, 1)]
		pattern = pattern[len(c):]
		switch {
		case escaped:
			escaped = false
		case c == escape:
			c, escaped = `\`, true
		case c == `\`:
			c = `\\`
		}
		out.add(c)
	}
	return out.result()
}
