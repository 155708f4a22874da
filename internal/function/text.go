package function

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Positions count characters from 1. Case is that of the C locale, which knows only ASCII letters.
var textFunctions = []overload{
	def("||(text, text) text", checked2(joinTwo).total()),
	def("||(text, anynonarray) text", strict(joinAsText).zoned().total()),
	def("||(anynonarray, text) text", strict(joinAsText).zoned().total()),
	def("length char_length character_length(text) int4", pure1(utf8.RuneCountInString)),
	def("octet_length(text) int4", pure1(byteLength)),
	def("octet_length(bpchar) int4", withPadding(pure1(byteLength))),
	def("bit_length(text) int4", pure1(bitLength)),
	def("lower(text) text", pure1(lowerASCII)),
	def("upper(text) text", pure1(upperASCII)),
	def("initcap(text) text", pure1(capitalizeWords)),
	def("substr substring(text, int4) text", pure2(characters.from)),
	def("substr substring(text, int4, int4) text", checked3(characters.substring)),
	def("overlay(text, text, int4) text", strict(characters.overlay)),
	def("overlay(text, text, int4, int4) text", strict(characters.overlay)),
	def("position strpos(text, text) int4", pure2(characters.position)),
	def("left(text, int4) text", pure2(leftCharacters)),
	def("right(text, int4) text", pure2(rightCharacters)),
	def("lpad(text, int4, text = ' ') text", checked3(padLeft)),
	def("rpad(text, int4, text = ' ') text", checked3(padRight)),
	def("btrim(text, text = ' ') text", pure2(strings.Trim)),
	def("ltrim(text, text = ' ') text", pure2(strings.TrimLeft)),
	def("rtrim(text, text = ' ') text", pure2(strings.TrimRight)),
	def("starts_with ^@(text, text) bool", pure2(strings.HasPrefix)),
	def("replace(text, text, text) text", checked3(replaceAll)),
	def("translate(text, text, text) text", checked3(translateCharacters)),
	def("split_part(text, text, int4) text", checked3(splitPart)),
	def("reverse(text) text", pure1(reverseCharacters)),
	def("repeat(text, int4) text", checked2(repeatText)),
	def("ascii(text) int4", pure1(firstCodePoint)),
	def("chr(int4) text", checked1(characterOf)),
}

// measure is how positions count in a string: by characters in text, and by bytes in bytea.
type measure struct {
	length func(s string) int
	offset func(s string, n int) int // of the end of the first n, or of all there are
}

var (
	characters = measure{utf8.RuneCountInString, characterOffset}
	octets     = measure{byteLength, func(s string, n int) int { return min(max(n, 0), len(s)) }}
)

var errNegativeLength = sqlerr.New(sqlerr.SubstringError, "negative substring length not allowed")

func characterOffset(s string, n int) int {
	for offset := range s {
		if n--; n < 0 {
			return offset
		}
	}
	return len(s)
}

func byteLength(s string) int { return len(s) }

func bitLength(s string) int { return 8 * len(s) }

func (m measure) from(s string, start int) string { return s[m.offset(s, start-1):] }

func (m measure) substring(s string, start, count int) (string, error) {
	if count < 0 {
		return "", errNegativeLength
	}
	s = m.from(s, start)
	return s[:m.offset(s, count+min(start-1, 0))], nil
}

func (m measure) overlay(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	s, insert, start := args[0].Str(), args[1].Str(), int(args[2].Int())
	count := m.length(insert)
	if len(args) > 3 {
		count = int(args[3].Int())
	}
	switch {
	case start < 1:
		return value.Null, errNegativeLength
	case start+count > math.MaxInt32:
		return value.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "integer out of range")
	}
	joined, err := joinChecked([]string{s[:m.offset(s, start-1)], insert, m.from(s, start+count)}, "")
	return value.String(joined), err
}

func (m measure) position(s, part string) int {
	before, _, found := strings.Cut(s, part)
	if !found {
		return 0
	}
	return m.length(before) + 1
}

func joinTwo(a, b string) (string, error) {
	if err := checkSize(len(a) + len(b)); err != nil {
		return "", err
	}
	return a + b, nil
}

func joinChecked(parts []string, separator string) (string, error) {
	size := len(separator) * (len(parts) - 1)
	for _, part := range parts {
		size += len(part)
	}
	if err := checkSize(size); err != nil {
		return "", err
	}
	return strings.Join(parts, separator), nil
}

func joinAsText(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
	joined, err := joinTwo(castToText(args[0], call.Args[0].Type, env), castToText(args[1], call.Args[1].Type, env))
	return value.String(joined), err
}

// castToText differs from the text form for a boolean and a character(n).
func castToText(v value.Value, t value.Type, env *expr.Env) string {
	if t.Is(value.Bool) {
		return booleanWord(v.Bool())
	}
	return textOf(v, t.Plain(), env)
}

// textOf returns v's text form.
func textOf(v value.Value, t value.Type, env *expr.Env) string {
	if t.Is(value.Text) || t.Is(value.Varchar) {
		return v.Str()
	}
	return string(value.AppendText(nil, v, t, env.Zone))
}

// withPadding gives b a character(n) with its trailing spaces as the first argument.
func withPadding(b body) body {
	compile := b.compile
	b.compile = func(call *expr.Expr, args []expr.Eval) expr.Eval {
		pad := strict(func(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
			return value.String(textOf(args[0], call.Args[0].Type, env)), nil
		})
		return compile(call, append([]expr.Eval{pad.compile(call, args[:1])}, args[1:]...))
	}
	return b
}

const caseBit = 'a' - 'A'

func isAlphanumeric(c byte) bool { return 'a' <= c|caseBit && c|caseBit <= 'z' || '0' <= c && c <= '9' }

func lowerASCII(s string) string { return flipCase(s, 'A', 'Z') }

func upperASCII(s string) string { return flipCase(s, 'a', 'z') }

func flipCase(s string, first, last byte) string {
	var flipped []byte
	var room [64]byte
	for i := range len(s) {
		if first <= s[i] && s[i] <= last {
			if flipped == nil {
				flipped = append(room[:0], s...)
			}
			flipped[i] ^= caseBit
		}
	}
	if flipped == nil {
		return s
	}
	return string(flipped)
}

func capitalizeWords(s string) string {
	b := []byte(lowerASCII(s))
	for i, c := range b {
		if 'a' <= c && c <= 'z' && (i == 0 || !isAlphanumeric(b[i-1])) {
			b[i] ^= caseBit
		}
	}
	return string(b)
}

func leftCharacters(s string, n int) string {
	if n < 0 {
		n += utf8.RuneCountInString(s)
	}
	return s[:characterOffset(s, n)]
}

func rightCharacters(s string, n int) string {
	if n >= 0 {
		n -= utf8.RuneCountInString(s)
	}
	return s[characterOffset(s, -n):]
}

func padLeft(s string, width int, fill string) (string, error) {
	s, padding, err := fitWidth(s, width, fill)
	return padding + s, err
}

func padRight(s string, width int, fill string) (string, error) {
	s, padding, err := fitWidth(s, width, fill)
	return s + padding, err
}

// fitWidth cuts s to a width, and returns it with the fill that it lacks.
func fitWidth(s string, width int, fill string) (cut, padding string, err error) {
	lacking, each := width-utf8.RuneCountInString(s), utf8.RuneCountInString(fill)
	if lacking <= 0 || each == 0 {
		return s[:characterOffset(s, width)], "", nil
	}
	if err := checkSize(len(s) + (lacking+each-1)/each*len(fill)); err != nil {
		return "", "", err
	}
	return s, strings.Repeat(fill, lacking/each) + leftCharacters(fill, lacking%each), nil
}

func replaceAll(s, old, replacement string) (string, error) {
	if old == "" {
		return s, nil
	}
	if err := checkSize(len(s) + strings.Count(s, old)*(len(replacement)-len(old))); err != nil {
		return "", err
	}
	return strings.ReplaceAll(s, old, replacement), nil
}

func translateCharacters(s, from, to string) (string, error) {
	replacements := map[rune]string{}
	for _, r := range from {
		_, size := utf8.DecodeRuneInString(to)
		if _, seen := replacements[r]; !seen {
			replacements[r] = to[:size]
		}
		to = to[size:]
	}
	var out boundedText
	for at, r := range s {
		replacement, ok := replacements[r]
		if !ok {
			replacement = s[at : at+utf8.RuneLen(r)]
		}
		out.add(replacement)
	}
	return out.result()
}

// boundedText builds a result whose size is not known in advance. It stops growing at the limit.
type boundedText struct {
	text strings.Builder
	err  error
}

func (b *boundedText) add(s string) {
	if b.err == nil {
		b.err = checkSize(b.text.Len() + len(s))
	}
	if b.err == nil {
		b.text.WriteString(s)
	}
}

func (b *boundedText) result() (string, error) { return b.text.String(), b.err }

func splitPart(s, delimiter string, n int) (string, error) {
	switch {
	case n == 0:
		return "", invalidParameter("field position must not be zero")
	case delimiter == "":
		delimiter = "\x00" // which no text holds
	}
	if n < 0 {
		n += strings.Count(s, delimiter) + 2
	}
	for part := range strings.SplitSeq(s, delimiter) {
		if n--; n == 0 {
			return part, nil
		}
	}
	return "", nil
}

func reverseCharacters(s string) string {
	reversed := make([]byte, len(s))
	for at, r := range s {
		utf8.EncodeRune(reversed[len(s)-at-utf8.RuneLen(r):], r)
	}
	return string(reversed)
}

func repeatText(s string, count int) (string, error) {
	if err := checkSize(len(s) * count); err != nil {
		return "", err
	}
	return strings.Repeat(s, max(count, 0)), nil
}

func firstCodePoint(s string) int {
	for _, r := range s {
		return int(r)
	}
	return 0
}

func characterOf(code int) (string, error) {
	switch {
	case code < 0:
		return "", invalidParameter("character number must be positive")
	case code == 0:
		return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "null character not permitted")
	case !utf8.ValidRune(rune(code)):
		return "", sqlerr.New(sqlerr.ProgramLimitExceeded, "requested character not valid for encoding: %d", code)
	}
	return string(rune(code)), nil
}
