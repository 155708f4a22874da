package value

import (
	"strconv"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func parseJSON(s string, _ *time.Location) (Value, error) {
	p := jsonParser{rest: s, checkOnly: true}
	return String(s), p.document()
}

func parseJSONB(s string, _ *time.Location) (Value, error) { return JSONText(s).JSONB() }

// JSONB returns j as a jsonb. It checks j, which may be any text.
func (j JSONText) JSONB() (Value, error) {
	p := jsonParser{rest: string(j), out: DocBuilder{data: make([]byte, 0, min(len(j)+len(j)/4+8, maxDocBytes))}}
	if err := p.document(); err != nil {
		return Null, err
	}
	return p.out.Value()
}

// jsonbVersion is the byte that precedes the text of a jsonb in the binary protocol.
const jsonbVersion = 1

func parseJSONBBinary(b []byte) (Value, error) {
	if len(b) == 0 || b[0] != jsonbVersion {
		return Null, sqlerr.New(sqlerr.InvalidBinaryRepresentation, "unsupported jsonb version number")
	}
	if err := CheckText(string(b[1:])); err != nil {
		return Null, err
	}
	return JSONText(b[1:]).JSONB()
}

func parseJSONBinary(b []byte) (Value, error) {
	s := string(b)
	if err := CheckText(s); err != nil {
		return Null, err
	}
	return parseJSON(s, nil)
}

// jsonParser reads JSON text.
type jsonParser struct {
	rest      string
	checkOnly bool // for json, which takes any number and any \u escape, and writes nothing to out
	out       DocBuilder
}

func (p *jsonParser) document() error {
	if err := p.value(0); err != nil {
		return err
	}
	if p.rest = skipJSONSpace(p.rest); p.rest != "" {
		return p.expected("end of input")
	}
	return nil
}

// eat passes over the next token if it is the character c.
func (p *jsonParser) eat(c byte) bool {
	if p.rest = skipJSONSpace(p.rest); p.rest == "" || p.rest[0] != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *jsonParser) value(depth int) error {
	switch {
	case p.out.err != nil:
		return p.out.err
	case p.eat('"'):
		return p.string()
	case p.eat('{'):
		return p.container(JSONObject, '}', depth+1)
	case p.eat('['):
		return p.container(JSONArray, ']', depth+1)
	}
	word := jsonWord(p.rest)
	literal := jsonLiteral(word)
	switch {
	case literal == "" && !IsJSONNumber(word):
		return p.expected("JSON value")
	case p.checkOnly:
	case literal != "":
		p.out.Add(literal)
	default:
		n, err := ParseNumeric(word)
		if err != nil {
			return err
		}
		p.out.addNumber(n)
	}
	p.rest = p.rest[len(word):]
	return nil
}

func jsonLiteral(word string) Doc {
	switch word {
	case "null":
		return Doc(rune(JSONNull))
	case "false":
		return "\x00" + Doc(rune(JSONBoolean))
	case "true":
		return "\x01" + Doc(rune(JSONBoolean))
	}
	return ""
}

func (p *jsonParser) container(k JSONKind, closer byte, depth int) error {
	if depth > maxJSONDepth {
		return errJSONDepth
	}
	if !p.checkOnly {
		p.out.Open(k)
	}
	for first := true; !p.eat(closer); first = false {
		if !first && !p.eat(',') {
			return p.expected(`"," or "` + string(closer) + `"`)
		}
		if k == JSONObject {
			if !p.eat('"') {
				return p.expected("string")
			}
			if err := p.string(); err != nil {
				return err
			}
			if !p.eat(':') {
				return p.expected(`":"`)
			}
		}
		if err := p.value(depth); err != nil {
			return err
		}
	}
	if !p.checkOnly {
		p.out.Close()
	}
	return nil
}

// string reads what follows an opening quote.
func (p *jsonParser) string() error {
	for {
		n := plainJSONBytes(p.rest)
		if !p.checkOnly {
			p.out.data = append(p.out.data, p.rest[:n]...)
		}
		switch p.rest = p.rest[n:]; {
		case p.rest == "" || p.rest == `\`:
			return invalidJSON("The input string ended unexpectedly.")
		case p.rest[0] < ' ':
			return invalidJSON("Character with value 0x%02x must be escaped.", p.rest[0])
		case p.rest[0] == '"':
			if p.rest = p.rest[1:]; !p.checkOnly {
				p.out.endScalar(JSONString)
			}
			return nil
		}
		r, err := p.escape()
		if err != nil {
			return err
		}
		if !p.checkOnly {
			p.out.data = utf8.AppendRune(p.out.data, r)
		}
	}
}

// The characters that have a short escape, and the letters that stand for them.
const (
	jsonEscaped = "\"\\\b\f\n\r\t/"
	jsonEscapes = `"\bfnrt/`
)

func (p *jsonParser) escape() (rune, error) {
	if i := strings.IndexByte(jsonEscapes, p.rest[1]); i >= 0 {
		p.rest = p.rest[2:]
		return rune(jsonEscaped[i]), nil
	}
	r, ok := p.codeUnit()
	switch {
	case !ok && p.rest[1] == 'u':
		return 0, invalidJSON(`"\u" must be followed by four hexadecimal digits.`)
	case !ok:
		return 0, invalidJSON(`Escape sequence "%.2s" is invalid.`, p.rest)
	case p.checkOnly:
	case r == 0:
		return 0, sqlerr.New(sqlerr.UntranslatableCharacter, "unsupported Unicode escape sequence").
			WithDetail(`\u0000 cannot be converted to text.`)
	case utf16.IsSurrogate(r):
		low, _ := p.codeUnit()
		if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
			return 0, invalidJSON("Unicode surrogates must come in pairs, the high one first.")
		}
	}
	return r, nil
}

func (p *jsonParser) codeUnit() (rune, bool) {
	if len(p.rest) < len(`\u0000`) || p.rest[:2] != `\u` {
		return 0, false
	}
	n, err := strconv.ParseUint(p.rest[2:6], 16, 16)
	if err != nil {
		return 0, false
	}
	p.rest = p.rest[6:]
	return rune(n), true
}

func (p *jsonParser) expected(what string) error {
	if p.rest == "" {
		return invalidJSON("The input string ended unexpectedly.")
	}
	return invalidJSON(`Expected %s, but found "%.40s".`, what, p.rest[:jsonTokenBytes(p.rest)])
}

func invalidJSON(detail string, args ...any) error {
	return sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type json").WithDetail(detail, args...)
}

// IsJSONNumber reports whether s is a number as JSON writes them.
func IsJSONNumber(s string) bool {
	digits := func() bool {
		before := len(s)
		for s != "" && s[0]-'0' <= 9 {
			s = s[1:]
		}
		return len(s) < before
	}
	skip := func(a, b byte) bool {
		found := s != "" && (s[0] == a || s[0] == b)
		if found {
			s = s[1:]
		}
		return found
	}
	skip('-', '-')
	if !skip('0', '0') && !digits() || skip('.', '.') && !digits() {
		return false
	}
	if skip('e', 'E') {
		skip('+', '-')
		return digits() && s == ""
	}
	return s == ""
}
