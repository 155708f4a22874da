package function

import (
	"cmp"
	"iter"
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// In these, the subject comes first and the pattern second.
var regexpFunctions = slices.Concat(
	matchOperators("~", regexpMatcher("")),
	matchOperators("~*", regexpMatcher("i")),
	[]overload{
		def(`similar_to_escape(text, text = '\') text`, checked2(similarToRegexp)),
		def("substring(text, text) text", prepared(1, plainRegexp, matchedPart)),
		def("substring(text, text, text) text", searching(2, similarRegexp, firstGroup)),
		def("regexp_like(text, text, text = '') bool", searching(2, singleRegexp, regexpLike)),
		def("regexp_match(text, text, text = '') text[]", searching(2, singleRegexp, regexpMatch)),
		def("regexp_matches(text, text, text = '') setof text[]", rowsOf(regexpMatches)),
		def("regexp_count(text, text, int4 = 1, text = '') int4", searching(3, singleRegexp, regexpCount)),
		def("regexp_substr(text, text, int4 = 1, int4 = 1, text = '', int4 = 0) text",
			searching(4, singleRegexp, regexpSubstring)),
		def("regexp_instr(text, text, int4 = 1, int4 = 1, int4 = 0, text = '', int4 = 0) int4",
			searching(5, singleRegexp, regexpPosition)),
		def("regexp_replace(text, text, text, text = '') text", searching(3, compileRegexp, regexpReplace)),
		def("regexp_replace(text, text, text, int4, int4 = 1, text = '') text",
			searching(5, compileRegexp, regexpReplaceNth)),
		def("regexp_split_to_array(text, text, text = '') text[]", searching(2, singleRegexp, regexpSplitToArray)),
		def("regexp_split_to_table(text, text, text = '') setof text", rowsOf(regexpSplitToRows)),
	},
)

// searcher is a compiled regular expression.
type searcher struct {
	*regexp.Regexp
	global   bool
	landmark landmark

	// onward takes one character and then the expression as a group. Go cannot start a search within a
	// string, so this shows it the character before. It is nil if that character makes no difference.
	onward *regexp.Regexp
}

// span is where a match, and then each of its groups, begins and ends, in bytes.
type span []int

func compileRegexp(pattern, flags string) (*searcher, error) {
	t := translateRegexp(pattern, flags)
	re, err := t.compile("", "")
	s := &searcher{Regexp: re, global: t.global}
	if err != nil {
		return s, err
	}
	if s.landmark = landmarkOf(re.String()); t.looksBack {
		s.onward, err = t.compile("(?s:.)(", ")")
	}
	return s, err
}

func plainRegexp(pattern string) (*searcher, error) { return compileRegexp(pattern, "") }

func singleRegexp(pattern, flags string) (*searcher, error) {
	if strings.Contains(flags, "g") {
		return nil, invalidParameter(`this function does not support the "global" option`)
	}
	return compileRegexp(pattern, flags)
}

func similarRegexp(pattern, escape string) (*searcher, error) {
	pattern, err := similarToRegexp(pattern, escape)
	if err != nil {
		return nil, err
	}
	return plainRegexp(pattern)
}

func regexpMatcher(flags string) func(string) (matcher, error) {
	return func(pattern string) (matcher, error) {
		re, err := translateRegexp(pattern, flags).compile("", "")
		return func(s string) (bool, error) { return re.MatchString(s), nil }, err
	}
}

// searching is like prepared, for a pattern that goes with the flags at the given place.
func searching(
	flags int, prepare func(pattern, flags string) (*searcher, error),
	f func(re *searcher, s string, args []value.Value) (value.Value, error),
) body {
	return perCall(false, func() procedure {
		latest := remembering(func(key [2]string) (*searcher, error) { return prepare(key[0], key[1]) })
		return func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
			re, err := latest([2]string{args[1].Str(), args[flags].Str()})
			if err != nil {
				return value.Null, err
			}
			return f(re, args[0].Str(), args)
		}
	})
}

// find returns the first match that begins at or after an offset, or nil.
func (re *searcher) find(s string, offset int) span {
	var match span
	if offset = re.landmark.skip(s, offset); offset < 0 {
		return nil
	} else if offset == 0 || re.onward == nil {
		match = re.FindStringSubmatchIndex(s[offset:])
	} else {
		_, size := utf8.DecodeLastRuneInString(s[:offset])
		offset -= size
		if match = re.onward.FindStringSubmatchIndex(s[offset:]); match != nil {
			match = match[2:]
		}
	}
	for i := range match {
		if match[i] >= 0 {
			match[i] += offset
		}
	}
	return match
}

// matches yields the matches from a character on, counted from 1. An empty one may adjoin the one before.
func (re *searcher) matches(s string, start int) iter.Seq2[int, span] {
	return func(yield func(int, span) bool) {
		if start > 1 && start > characters.length(s)+1 {
			return
		}
		for n, offset := 1, characterOffset(s, start-1); offset <= len(s); n++ {
			match := re.find(s, offset)
			if match == nil || !yield(n, match) {
				return
			}
			if offset = match[1]; match[0] == offset {
				offset += max(characterOffset(s[offset:], 1), 1)
			}
		}
	}
}

// group returns the text of a group, which is NULL if that took no part in the match.
func (match span) group(s string, n int) value.Value {
	if 2*n >= len(match) || match[2*n] < 0 {
		return value.Null
	}
	return value.String(s[match[2*n]:match[2*n+1]])
}

// groups returns the array of the groups, or of the whole match if there are none.
func (match span) groups(s string) (value.Value, error) {
	var texts []value.Value
	for n := min(len(match)/2-1, 1); n < len(match)/2; n++ {
		texts = append(texts, match.group(s, n))
	}
	return arrayOf(texts)
}

func matchedPart(_ *expr.Env, re *searcher, args []value.Value) (value.Value, error) {
	return firstGroup(re, args[0].Str(), args)
}

func firstGroup(re *searcher, s string, _ []value.Value) (value.Value, error) {
	return re.find(s, 0).group(s, min(re.NumSubexp(), 1)), nil
}

func regexpLike(re *searcher, s string, _ []value.Value) (value.Value, error) {
	return value.Boolean(re.MatchString(s)), nil
}

func regexpMatch(re *searcher, s string, _ []value.Value) (value.Value, error) {
	if match := re.find(s, 0); match != nil {
		return match.groups(s)
	}
	return value.Null, nil
}

func regexpMatches(_ *expr.Env, _ *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
	re, err := compileRegexp(args[1].Str(), args[2].Str())
	if err != nil {
		return err
	}
	for _, match := range re.matches(args[0].Str(), 1) {
		groups, err := match.groups(args[0].Str())
		if err == nil {
			err = yield([]value.Value{groups})
		}
		if err != nil || !re.global {
			return err
		}
	}
	return nil
}

func checkRange(name string, v value.Value, least, most int64) error {
	if v.Int() < least || v.Int() > most {
		return invalidParameter("invalid value for parameter %q: %d", name, v.Int())
	}
	return nil
}

func regexpCount(re *searcher, s string, args []value.Value) (value.Value, error) {
	count := 0
	for n := range re.matches(s, int(args[2].Int())) {
		count = n
	}
	return value.Int(int64(count)), checkRange("start", args[2], 1, math.MaxInt32)
}

// locate returns where a group of the nth match from a character on lies, or nil.
func (re *searcher) locate(s string, start, nth, group value.Value) (span, error) {
	err := cmp.Or(checkRange("start", start, 1, math.MaxInt32), checkRange("n", nth, 1, math.MaxInt32),
		checkRange("subexpr", group, 0, math.MaxInt32))
	at := 2 * int(group.Int())
	if at == 2 && re.NumSubexp() == 0 {
		at = 0
	}
	for n, match := range re.matches(s, int(start.Int())) {
		if err != nil || at >= len(match) {
			break
		}
		if n == int(nth.Int()) && match[at] >= 0 {
			return match[at : at+2], nil
		}
	}
	return nil, err
}

func regexpSubstring(re *searcher, s string, args []value.Value) (value.Value, error) {
	match, err := re.locate(s, args[2], args[3], args[5])
	return match.group(s, 0), err
}

func regexpPosition(re *searcher, s string, args []value.Value) (value.Value, error) {
	match, err := re.locate(s, args[2], args[3], args[6])
	if err = cmp.Or(err, checkRange("endoption", args[4], 0, 1)); err != nil || match == nil {
		return value.Int(0), err
	}
	return value.Int(int64(characters.length(s[:match[args[4].Int()]]) + 1)), nil
}

func regexpReplace(re *searcher, s string, args []value.Value) (value.Value, error) {
	if re.global {
		return re.replace(s, args[2].Str(), 1, 0)
	}
	return re.replace(s, args[2].Str(), 1, 1)
}

func regexpReplaceNth(re *searcher, s string, args []value.Value) (value.Value, error) {
	err := cmp.Or(checkRange("start", args[3], 1, math.MaxInt32), checkRange("n", args[4], 0, math.MaxInt32))
	if err != nil {
		return value.Null, err
	}
	return re.replace(s, args[2].Str(), int(args[3].Int()), int(args[4].Int()))
}

// replace replaces the nth match from a character on, or every one if nth is 0.
func (re *searcher) replace(s, template string, start, nth int) (value.Value, error) {
	var out boundedText
	copied := 0
	for n, match := range re.matches(s, start) {
		if n >= nth {
			out.add(s[copied:match[0]])
			match.expand(&out, s, template)
			copied = match[1]
		}
		if n == nth || out.err != nil {
			break
		}
	}
	out.add(s[copied:])
	replaced, err := out.result()
	return value.String(replaced), err
}

// expand writes a template in which \1 to \9 stand for groups, and \& for the whole match.
func (match span) expand(out *boundedText, s, template string) {
	for {
		plain, rest, found := strings.Cut(template, `\`)
		if out.add(plain); !found {
			return
		}
		if n := strings.Index("&123456789", rest[:min(len(rest), 1)]); n >= 0 && rest != "" {
			out.add(match.group(s, n).Str())
			template = rest[1:]
		} else {
			out.add(`\`)
			template = strings.TrimPrefix(rest, `\`)
		}
	}
}

// split yields what lies between matches, passing over empty ones at the ends or next to another.
func (re *searcher) split(s string) iter.Seq[value.Value] {
	return func(yield func(value.Value) bool) {
		from := 0
		for _, match := range re.matches(s, 1) {
			if match[0] < len(s) && match[1] > from {
				if !yield(value.String(s[from:match[0]])) {
					return
				}
				from = match[1]
			}
		}
		yield(value.String(s[from:]))
	}
}

func regexpSplitToArray(re *searcher, s string, _ []value.Value) (value.Value, error) {
	return collectArray(re.split(s))
}

func regexpSplitToRows(_ *expr.Env, _ *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
	re, err := singleRegexp(args[1].Str(), args[2].Str())
	if err != nil {
		return err
	}
	return yieldEach(re.split(args[0].Str()), yield)
}
