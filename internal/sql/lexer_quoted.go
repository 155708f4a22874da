package sql

import (
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// checkEncoding refuses text that is not UTF-8 or holds a NUL.
func checkEncoding(text string) *sqlerr.Error {
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return nil
	}
	for i := 0; ; {
		r, size := utf8.DecodeRuneInString(text[i:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": 0x%02x`, text[i])
		}
		i += size
	}
}

// quoted reads from an opening quote to its closing one, and returns what lies between with doubled quotes halved and
// continuations joined. With backslashes, one of those protects the next byte, and both are kept.
func (l *lexer) quoted(backslashes bool) (text string, closed bool) {
	quote := l.input[l.offset]
	var joined strings.Builder
	l.offset++
	for from := l.offset; ; {
		i := strings.IndexByte(l.input[l.offset:], quote)
		if i < 0 {
			l.offset = len(l.input)
			return "", false
		}
		end := l.offset + i
		l.offset = end + 1
		piece := l.input[from:end]
		switch {
		case backslashes && (len(piece)-len(strings.TrimRight(piece, `\`)))%2 == 1:
			continue
		case l.at(l.offset) == quote:
			joined.WriteString(l.input[from:l.offset])
			l.offset++
		case quote == '\'' && l.continueString():
			joined.WriteString(piece)
		case joined.Len() == 0:
			return piece, true
		default:
			joined.WriteString(piece)
			return joined.String(), true
		}
		from = l.offset
	}
}

// continueString passes the opening quote of a string that follows on a later line, if there is one.
func (l *lexer) continueString() bool {
	for i, newline := l.offset, false; ; {
		switch c := l.at(i); {
		case isSpace(c):
			newline = newline || c == '\n' || c == '\r'
			i++
		case c == '-' && l.at(i+1) == '-':
			i = l.lineEnd(i)
		case c == '\'' && newline:
			l.offset = i + 1
			return true
		default:
			return false
		}
	}
}

func (l *lexer) stringConstant(t *token, backslashes bool) {
	text, closed := l.quoted(backslashes)
	t.kind, t.text = stringToken, text
	if !closed {
		l.reject(t, "unterminated quoted string")
	}
}

func (l *lexer) quotedName(t *token) {
	l.wholeQuotedName(t)
	t.text = truncate(t.text, MaxNameBytes)
}

func (l *lexer) wholeQuotedName(t *token) {
	text, closed := l.quoted(false)
	t.kind, t.text = quotedToken, text
	if !closed {
		l.reject(t, "unterminated quoted identifier")
	} else if text == "" {
		l.reject(t, "zero-length delimited identifier")
	}
}

// prefixedString reads a quoted token that begins with a letter, if that is what comes next.
func (l *lexer) prefixedString(t *token) bool {
	switch prefix, next, third := l.at(l.offset)|0x20, l.at(l.offset+1), l.at(l.offset+2); {
	case prefix == 'e' && next == '\'':
		l.offset++
		l.stringConstant(t, true)
		l.unescape(t, '\\', backslashEscape)
	case prefix == 'n' && next == '\'':
		l.offset++
		t.kind, t.text, t.class = wordToken, "nchar", columnOnly
	case (prefix == 'b' || prefix == 'x') && next == '\'':
		l.offset++
		l.stringConstant(t, false)
		l.rejectWith(t, sqlerr.Unsupported("a bit string"))
	case prefix == 'u' && next == '&' && third == '\'':
		l.offset += 2
		l.stringConstant(t, false)
		l.unescape(t, l.escapeClause(t), unicodeEscape)
	case prefix == 'u' && next == '&' && third == '"':
		l.offset += 2
		l.wholeQuotedName(t)
		l.unescape(t, l.escapeClause(t), unicodeEscape)
		t.text = truncate(t.text, MaxNameBytes)
	default:
		return false
	}
	return true
}

// escapeClause reads UESCAPE 'c', if it follows, and returns the escape character.
func (l *lexer) escapeClause(t *token) byte {
	ahead := *l
	var next token
	if ahead.skipBlanks(&next) && isLetter(ahead.at(ahead.offset)) {
		ahead.word(&next)
	}
	if next.key() != "uescape" {
		return '\\'
	}
	if ahead.skipBlanks(&next) && ahead.at(ahead.offset) == '\'' {
		ahead.stringConstant(&next, false)
	}
	l.offset = ahead.offset
	if next.kind != stringToken || len(next.text) != 1 || strings.ContainsAny(next.text, "0123456789abcdefABCDEF+'\" \t\r\n") {
		l.reject(t, "invalid Unicode escape character")
		return '\\'
	}
	return next.text[0]
}

// escape is the meaning of what follows an escape character.
type escape struct {
	value   rune
	length  int  // 0 if it is malformed
	unicode bool // value is a code point, not a byte
}

func codePoint(text string, skip, digits int) escape {
	if len(text) < skip+digits {
		return escape{}
	}
	value, err := strconv.ParseUint(text[skip:skip+digits], 16, 31)
	if err != nil {
		return escape{}
	}
	return escape{rune(value), skip + digits, true}
}

func unicodeEscape(text string, introducer byte) escape {
	switch text[0] {
	case introducer:
		return escape{value: rune(introducer), length: 1}
	case '+':
		return codePoint(text, 1, 6)
	}
	return codePoint(text, 0, 4)
}

func backslashEscape(text string, _ byte) escape {
	switch text[0] {
	case 'u':
		return codePoint(text, 1, 4)
	case 'U':
		return codePoint(text, 1, 8)
	}
	skip, base := 0, 8
	if text[0] == 'x' {
		skip, base = 1, 16
	}
	for length := min(3, len(text)); length > skip; length-- {
		if value, err := strconv.ParseUint(text[skip:length], base, 16); err == nil {
			return escape{value: rune(value), length: length}
		}
	}
	if i := strings.IndexByte("bfnrt", text[0]); i >= 0 {
		return escape{value: rune("\b\f\n\r\t"[i]), length: 1}
	}
	return escape{value: rune(text[0]), length: 1}
}

// unescape resolves the escapes in t's text.
func (l *lexer) unescape(t *token, introducer byte, read func(string, byte) escape) {
	if t.kind == invalidToken {
		return
	}
	rest := t.text
	next := func() (e escape) {
		if len(rest) > 1 && rest[0] == introducer {
			e = read(rest[1:], introducer)
			rest = rest[1+e.length:]
		}
		return e
	}
	var out strings.Builder
	for i := strings.IndexByte(rest, introducer); i >= 0; i = strings.IndexByte(rest, introducer) {
		out.WriteString(rest[:i])
		rest = rest[i:]
		e := next()
		if utf16.IsSurrogate(e.value) {
			if e.value = utf16.DecodeRune(e.value, next().value); e.value == utf8.RuneError {
				l.reject(t, "invalid Unicode surrogate pair")
				return
			}
		}
		switch {
		case e.length == 0 && l.input[t.start]|0x20 == 'e':
			l.rejectWith(t, sqlerr.New(sqlerr.InvalidEscapeSequence, "invalid Unicode escape").
				WithHint(`Unicode escapes must be \uXXXX or \UXXXXXXXX.`))
			return
		case e.length == 0, e.unicode && (e.value == 0 || e.value > utf8.MaxRune):
			l.reject(t, "invalid Unicode escape value")
			return
		case e.unicode:
			out.WriteRune(e.value)
		default:
			out.WriteByte(byte(e.value))
		}
	}
	out.WriteString(rest)
	t.text = out.String()
	if err := checkEncoding(t.text); err != nil {
		l.rejectWith(t, err)
	}
}

// dollar reads a parameter or a dollar-quoted string.
func (l *lexer) dollar(t *token) {
	l.offset++
	if isDigit(l.at(l.offset)) {
		l.skipDigits()
		t.kind, t.text = paramToken, l.input[t.start+1:l.offset]
		l.rejectJunk(t, "trailing junk after parameter")
		return
	}
	for c := l.at(l.offset); isLetter(c) || isDigit(c); c = l.at(l.offset) {
		l.offset++
	}
	if l.at(l.offset) != '$' {
		l.take(t, symbolToken, 1)
		return
	}
	l.offset++
	delimiter := l.input[t.start:l.offset]
	text, rest, closed := strings.Cut(l.input[l.offset:], delimiter)
	t.kind, t.text, l.offset = stringToken, text, len(l.input)-len(rest)
	if !closed {
		l.reject(t, "unterminated dollar-quoted string")
	}
}
