package function

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// maxPatternBytes bounds a regular expression, whose compiled form is a hundred times its size.
const maxPatternBytes = 1 << 20

// regexpOptions is what the flags of a regular expression say.
type regexpOptions struct {
	global, caseless, expanded, literal bool
	newlineStops                        bool // a dot or a negated bracket does not match a newline
	newlineAnchors                      bool // ^ and $ match beside a newline
}

func (o *regexpOptions) read(flags string) error {
	for _, flag := range flags {
		switch flag {
		case 'g':
			o.global = true
		case 'i', 'c':
			o.caseless = flag == 'i'
		case 'x', 't':
			o.expanded = flag == 'x'
		case 'q':
			o.literal = true
		case 'n', 'm', 'p', 'w', 's':
			o.newlineStops, o.newlineAnchors = flag != 's' && flag != 'w', flag != 's' && flag != 'p'
		case 'b', 'e':
			return sqlerr.Unsupported("the regular expression option %q", string(flag))
		default:
			return invalidParameter("invalid regular expression option: %q", string(flag))
		}
	}
	return nil
}

// translation turns one of PostgreSQL's regular expressions into Go's syntax.
type translation struct {
	regexpOptions
	rest string
	out  []byte
	err  error

	quantified bool // a quantifier has been read
	lazy       bool // the first one was not greedy, which makes the whole expression so
	looksBack  bool // it tests the character before a position
}

var (
	embeddedOptions = regexp.MustCompile(`^\(\?([a-z]+)\)`)
	repetitionBound = regexp.MustCompile(`^\d+(,\d*)?\}`)
	numericEscape   = regexp.MustCompile(`^(u[[:xdigit:]]{4}|U[[:xdigit:]]{8}|x[[:xdigit:]]+|0[0-7]{0,2}|[1-3][0-7]{2})`)
	startsWord      = regexp.MustCompile(`^(\w|\\[wd]|[(\[])`)
	endsWord        = regexp.MustCompile(`[\w)\]+*?}]$`)
)

func translateRegexp(pattern, flags string) *translation {
	t := &translation{rest: pattern}
	if t.err = t.read(flags); len(pattern) > maxPatternBytes {
		t.invalid("regular expression is too complex")
	}
	if !t.literal {
		t.directors()
	}
	for t.rest != "" && t.err == nil {
		t.token()
	}
	modes := "s"
	if t.newlineStops {
		modes = ""
	}
	if t.newlineAnchors {
		modes += "m"
	}
	if t.caseless {
		modes += "i"
	}
	if modes != "" {
		t.out = append([]byte("(?"+modes+")"), t.out...)
	}
	return t
}

func (t *translation) directors() {
	if t.literal = t.cut("***="); t.literal {
		return
	}
	t.cut("***:")
	if options := embeddedOptions.FindStringSubmatch(t.rest); options != nil {
		if t.cut(options[0]); t.read(options[1]) != nil {
			t.invalid("invalid embedded option")
		}
	}
}

func (t *translation) invalid(reason string) { t.err = invalidRegexp(reason) }

func invalidRegexp(reason string) error {
	return sqlerr.New(sqlerr.InvalidRegularExpression, "invalid regular expression: %s", reason)
}

func (t *translation) lacks(feature string) {
	t.err = sqlerr.Unsupported("%s in a regular expression", feature)
}

func (t *translation) cut(prefix string) (ok bool) {
	t.rest, ok = strings.CutPrefix(t.rest, prefix)
	return ok
}

func (t *translation) next() rune {
	r, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return r
}

func (t *translation) write(s string) { t.out = append(t.out, s...) }

func (t *translation) token() {
	switch r := t.next(); {
	case t.literal:
		t.character(r)
	case t.expanded && r == '#':
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	case t.expanded && r <= unicode.MaxASCII && unicode.IsSpace(r):
	case r == '\\':
		t.escape()
	case r == '[':
		t.bracket()
	case r == '(':
		t.group()
	case r == '*' || r == '+' || r == '?':
		t.quantifier(string(r))
	case r == '{' && t.rest != "" && '0' <= t.rest[0] && t.rest[0] <= '9':
		bound := repetitionBound.FindString(t.rest)
		if t.cut(bound); bound == "" {
			t.invalid("invalid repetition count(s)")
		}
		t.quantifier("{" + bound)
	case strings.ContainsRune("^$.|)", r):
		t.looksBack = t.looksBack || r == '^'
		t.write(string(r))
	default:
		t.character(r)
	}
}

// character writes a literal. Only ASCII letters have another case.
func (t *translation) character(r rune) {
	if t.caseless && r > unicode.MaxASCII {
		t.write("(?-i:" + string(r) + ")")
	} else {
		t.write(regexp.QuoteMeta(string(r)))
	}
}

func (t *translation) quantifier(text string) {
	lazy := t.cut("?")
	if exact := text[0] == '{' && !strings.Contains(text, ","); !t.quantified && !exact {
		t.quantified, t.lazy = true, lazy
	}
	if t.write(text); lazy {
		t.write("?")
	}
}

func (t *translation) group() {
	switch {
	case t.cut("?:"):
		t.write("(?:")
	case t.cut("?#"):
		_, t.rest, _ = strings.Cut(t.rest, ")")
	case t.cut("?=") || t.cut("?!") || t.cut("?<=") || t.cut("?<!"):
		t.lacks("lookahead or lookbehind")
	case t.cut("?"):
		t.invalid("quantifier operand invalid")
	default:
		t.write("(")
	}
}

var (
	classEscapes = map[rune]string{
		'd': `\d`, 'D': `\D`, 'w': `\w`, 'W': `\W`, 's': `[:space:]`, 'S': `[:^space:]`,
	}
	characterEscapes = map[rune]rune{
		'a': '\a', 'b': '\b', 'B': '\\', 'e': 0x1b, 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t', 'v': '\v',
	}
	positionEscapes = map[rune]string{'A': `\A`, 'Z': `\z`, 'y': `\b`, 'Y': `\B`, 'm': `\b`, 'M': `\b`}
)

func (t *translation) escape() {
	r, _ := utf8.DecodeRuneInString(t.rest)
	switch {
	case classEscapes[r] != "":
		t.write("[" + classEscapes[t.next()] + "]")
	case positionEscapes[r] != "":
		// Go has one test for both ends of a word, so what lies beside it must say which is meant.
		if t.next(); r == 'm' && !startsWord.MatchString(t.rest) || r == 'M' && !endsWord.Match(t.out[max(len(t.out)-1, 0):]) {
			t.lacks(`\m or \M away from a word`)
		}
		t.write(positionEscapes[r])
		t.looksBack = true
	case '1' <= r && r <= '9' && !numericEscape.MatchString(t.rest):
		t.lacks("a back reference")
	default:
		t.character(t.escapedCharacter())
	}
}

func (t *translation) escapedCharacter() rune {
	if number := numericEscape.FindString(t.rest); number != "" {
		t.cut(number)
		digits, base := number[1:], 16
		if number[0] <= '9' {
			digits, base = number, 8
		}
		if code, err := strconv.ParseInt(digits, base, 32); err == nil && utf8.ValidRune(rune(code)) {
			return rune(code)
		}
	} else if t.rest != "" {
		switch r := t.next(); {
		case characterEscapes[r] != 0:
			return characterEscapes[r]
		case r == 'c' && t.rest != "":
			return t.next() & 0x1f
		case r > unicode.MaxASCII || !isAlphanumeric(byte(r)):
			return r
		}
	}
	t.invalid(`invalid escape \ sequence`)
	return 0
}

func (t *translation) bracket() {
	if t.cut("[:<:]]") {
		t.rest = `\m` + t.rest
		return
	} else if t.cut("[:>:]]") {
		t.rest = `\M` + t.rest
		return
	}
	t.write("[")
	excludesNewline := false
	if t.cut("^") {
		t.write("^")
		excludesNewline = t.newlineStops
	}
	for first := true; t.err == nil && (first || !t.cut("]")); first = false {
		t.bracketItem(first)
	}
	if excludesNewline {
		t.write(`\n`)
	}
	t.write("]")
}

func (t *translation) bracketItem(first bool) {
	switch {
	case t.rest == "":
		t.invalid("brackets [] not balanced")
	case t.cut("[:"):
		var name string
		name, t.rest, _ = strings.Cut(t.rest, ":]")
		t.write("[:" + name + ":]")
	case t.cut("[.") || t.cut("[="):
		t.lacks("a collating element")
	case !first && !strings.HasPrefix(t.rest, "-]") && t.cut("-"):
		t.write("-")
	case t.rest[0] == '\\' && len(t.rest) > 1 && classEscapes[rune(t.rest[1])] != "":
		t.next()
		t.write(classEscapes[t.next()])
	case t.cut(`\`):
		t.out = fmt.Appendf(t.out, `\x{%x}`, t.escapedCharacter())
	default:
		t.out = fmt.Appendf(t.out, `\x{%x}`, t.next())
	}
}

// compile compiles the translation within some more syntax. Like PostgreSQL's, the expression takes the
// longest match unless it is lazy.
func (t *translation) compile(before, after string) (*regexp.Regexp, error) {
	if t.err != nil {
		return nil, t.err
	}
	re, err := regexp.Compile(before + string(t.out) + after)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, invalidRegexp(fault.Code.String())
	}
	if err == nil && !t.lazy {
		re.Longest()
	}
	return re, err
}

var similarTokens = map[rune]string{'%': ".*", '_': ".", '(': "(?:", '\\': `\\`, '.': `\.`, '^': `\^`, '$': `\$`}

// similarToRegexp rewrites a pattern of SIMILAR TO as a regular expression. Two escaped double quotes
// mark the part that substring returns, and what comes before them matches as little as it can.
func similarToRegexp(pattern, escape string) (string, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return "", errEscapeString
	}
	var out boundedText
	out.add("^(?:")
	marks, lazy := []string{")(", ")(?:"}, escape != "" && strings.Contains(pattern, escape+`"`)
	escaped, inBracket := false, false
	for _, r := range pattern {
		token := string(r)
		switch {
		case escaped && r == '"' && !inBracket:
			if len(marks) == 0 {
				return "", sqlerr.New(sqlerr.InvalidUseOfEscapeCharacter,
					"SQL regular expression may not contain more than two escape-double-quote separators")
			}
			token, marks, lazy, escaped = marks[0], marks[1:], false, false
		case escaped:
			token, escaped = `\`+token, false
		case token == escape:
			token, escaped = "", true
		case r == '[' || inBracket && r != '\\':
			inBracket = r != ']'
		case similarTokens[r] != "":
			token = similarTokens[r]
		}
		if out.add(token); lazy && !inBracket && (token == ".*" || token == "*" || token == "+") {
			out.add("?")
		}
	}
	out.add(")$")
	return out.result()
}
