package sql

import (
	"strings"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// MaxNameBytes is the length at which identifiers are cut off, as in PostgreSQL.
const MaxNameBytes = 63

// maxQuotedBytes keeps an error message short when the token that it quotes is huge.
const maxQuotedBytes = 200

type tokenKind uint8

const (
	wordToken     tokenKind = iota // an identifier or keyword without quotes, in lower case
	symbolToken                    // punctuation, or an operator with a precedence of its own
	operatorToken                  // any other operator
	quotedToken                    // an identifier in quotes
	stringToken
	integerToken
	numericToken
	paramToken
	invalidToken // lexer.err says why
	endToken
)

type token struct {
	text       string
	start, end int // offsets in the input
	kind       tokenKind
	class      wordClass
	needsAs    bool
}

// key returns what the grammar matches a token by: the text of a word or symbol, and nothing for data.
func (t *token) key() string {
	if t.kind > symbolToken {
		return ""
	}
	return t.text
}

// lexer cuts its input into tokens. It goes on after a malformed one, so that a script can be split before it is judged.
type lexer struct {
	input  string
	offset int
	err    *sqlerr.Error // about the first invalid token
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' || c == '\f' }

func isLetter(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || c == '_' || c >= utf8.RuneSelf }

func isOperator(c byte) bool { return strings.IndexByte("+-*/<>=~!@#%^&|`?", c) >= 0 }

// at returns the byte at the offset, or 0 past the end.
func (l *lexer) at(offset int) byte {
	if offset < len(l.input) {
		return l.input[offset]
	}
	return 0
}

func (l *lexer) has(prefix string) bool { return strings.HasPrefix(l.input[l.offset:], prefix) }

// scan reads the next token into t.
func (l *lexer) scan(t *token) {
	*t = token{}
	if !l.skipBlanks(t) {
		t.end = l.offset
		return
	}
	switch c, next := l.at(l.offset), l.at(l.offset+1); {
	case l.offset == len(l.input):
		t.kind = endToken
	case isDigit(c) || c == '.' && isDigit(next):
		l.number(t)
	case c == '\'':
		l.stringConstant(t, false)
	case c == '"':
		l.quotedName(t)
	case c == '$':
		l.dollar(t)
	case isLetter(c):
		if next != '\'' && next != '&' || !l.prefixedString(t) {
			l.word(t)
		}
	case c == ':' && (next == ':' || next == '='), c == '.' && next == '.':
		l.take(t, symbolToken, 2)
	case isOperator(c):
		l.operator(t)
	default:
		l.take(t, symbolToken, 1)
	}
	t.end = l.offset
}

func (l *lexer) take(t *token, kind tokenKind, length int) {
	l.offset = t.start + length
	t.kind, t.text = kind, l.input[t.start:l.offset]
}

// reject makes t invalid, with a syntax error that quotes what has been read of it.
func (l *lexer) reject(t *token, problem string) {
	l.rejectWith(t, errorNear(problem, l.input[t.start:l.offset]))
}

func (l *lexer) rejectWith(t *token, err *sqlerr.Error) {
	t.kind = invalidToken
	if l.err == nil {
		l.err = err.At(t.start + 1)
	}
}

func errorNear(problem, text string) *sqlerr.Error {
	return sqlerr.New(sqlerr.SyntaxError, `%s at or near "%s"`, problem, truncate(text, maxQuotedBytes))
}

// truncate cuts the text to at most limit bytes, between two characters.
func truncate(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit]
}

// skipBlanks passes white space and comments and sets where t starts. It rejects t if a comment does not end.
func (l *lexer) skipBlanks(t *token) bool {
	for {
		t.start = l.offset
		switch c := l.at(l.offset); {
		case isSpace(c):
			l.offset++
		case c == '-' && l.has("--"):
			l.offset = l.lineEnd(l.offset)
		case c == '/' && l.has("/*"):
			if !l.skipComment() {
				l.reject(t, "unterminated /* comment")
				return false
			}
		default:
			return true
		}
	}
}

func (l *lexer) lineEnd(offset int) int {
	if i := strings.IndexAny(l.input[offset:], "\r\n"); i >= 0 {
		return offset + i
	}
	return len(l.input)
}

func (l *lexer) skipComment() bool {
	for depth := 0; l.offset < len(l.input); {
		switch {
		case l.has("/*"):
			l.offset += 2
			depth++
		case l.has("*/"):
			l.offset += 2
			if depth--; depth == 0 {
				return true
			}
		default:
			l.offset++
		}
	}
	return false
}

func (l *lexer) word(t *token) {
	for c := l.at(l.offset); isLetter(c) || isDigit(c) || c == '$'; c = l.at(l.offset) {
		l.offset++
	}
	t.kind, t.text = wordToken, truncate(l.input[t.start:l.offset], MaxNameBytes)
	var buffer [MaxNameBytes]byte
	folded := buffer[:copy(buffer[:], t.text)]
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] |= 0x20
		}
	}
	if k, ok := keywords[string(folded)]; ok {
		t.text, t.class, t.needsAs = k.text, k.class, k.needsAs
	} else if string(folded) != t.text {
		t.text = string(folded)
	}
}

func (l *lexer) skipDigits() {
	for isDigit(l.at(l.offset)) {
		l.offset++
	}
}

func (l *lexer) number(t *token) {
	t.kind = integerToken
	l.skipDigits()
	if l.at(l.offset) == '.' && !l.has("..") {
		t.kind = numericToken
		l.offset++
		l.skipDigits()
	}
	if l.at(l.offset)|0x20 == 'e' {
		exponent := l.offset + 1
		if c := l.at(exponent); c == '+' || c == '-' {
			exponent++
		}
		if isDigit(l.at(exponent)) {
			t.kind, l.offset = numericToken, exponent
			l.skipDigits()
		}
	}
	t.text = l.input[t.start:l.offset]
	l.rejectJunk(t, "trailing junk after numeric literal")
}

func (l *lexer) rejectJunk(t *token, problem string) {
	if isLetter(l.at(l.offset)) {
		l.word(t)
		l.reject(t, problem)
	}
}

// operator reads the longest operator. A comment ends it, and it ends in + or - only if it has a character that the
// SQL standard lacks, so that "a<-1" compares.
func (l *lexer) operator(t *token) {
	for isOperator(l.at(l.offset)) && !l.has("--") && !l.has("/*") {
		l.offset++
	}
	text := l.input[t.start:l.offset]
	if len(text) > MaxNameBytes {
		l.reject(t, "operator too long")
		return
	}
	length := len(text)
	if length > 1 && !strings.ContainsAny(text, "~!@#%^&|`?") {
		length = max(len(strings.TrimRight(text, "+-")), 1)
	}
	l.take(t, operatorToken, length)
	switch t.text {
	case "!=":
		t.kind, t.text = symbolToken, "<>"
	case "+", "-", "*", "/", "%", "^", "<", ">", "=", "<=", ">=", "<>", "=>":
		t.kind = symbolToken
	}
}

// Cut returns the first statement of a script, without its semicolon, and what follows that. If no semicolon ends one,
// complete is false and statement is what has been begun: empty if the script holds only blanks and comments.
func Cut(script string) (statement, rest string, complete bool) {
	l := lexer{input: script}
	var t token
	l.scan(&t)
	for t.key() == ";" {
		l.scan(&t)
	}
	start := t.start
	for depth := 0; t.kind != endToken; l.scan(&t) {
		switch t.key() {
		case "(", "[": // a range may open with one kind and close with the other
			depth++
		case ")", "]":
			depth = max(depth-1, 0)
		case ";":
			if depth == 0 {
				return script[start:t.start], script[t.end:], true
			}
		}
	}
	return script[start:], "", false
}
