package copydata

import (
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/value"
)

// The control characters that the text format escapes, and their letters.
const (
	controls       = "\b\f\n\r\t\v"
	controlLetters = "bfnrtv"
)

// cutText reads the first field of a line in the text format, and returns how many bytes it took.
func (p *parser) cutText(line string) (f field, length int, err error) {
	for length = p.plainBytes(line); length < len(line) && line[length] != p.options.delimiter; length++ {
		switch line[length] {
		case '\\':
			f.escaped = true
			length++
		case '\r':
			return f, 0, malformed(`literal carriage return found in data: write it as \r`)
		}
	}
	length = min(length, len(line))
	f.text = line[:length]
	if f.escaped && f.text != p.options.null {
		f.text, err = unescape(f.text)
	}
	return f, length, err
}

// plainBytes is how many a line has before the first that is special. Three searches are quicker than one loop.
func (p *parser) plainBytes(line string) int {
	for _, special := range [...]byte{p.options.delimiter, '\\', '\r'} {
		if i := strings.IndexByte(line, special); i >= 0 {
			line = line[:i]
		}
	}
	return len(line)
}

func unescape(text string) (string, error) {
	var out strings.Builder
	out.Grow(len(text))
	for {
		plain, rest, _ := strings.Cut(text, `\`)
		out.WriteString(plain)
		if rest == "" {
			return out.String(), value.CheckText(out.String())
		}
		if rest[0] == '.' {
			return "", malformed("end-of-copy marker must be alone on its line")
		}
		c, length := escapedByte(rest)
		out.WriteByte(c)
		text = rest[length:]
	}
}

// escapedByte reads what follows a backslash.
func escapedByte(text string) (c byte, length int) {
	if i := strings.IndexByte(controlLetters, text[0]); i >= 0 {
		return controls[i], 1
	}
	skip, base, digits := 0, 8, "01234567"
	if text[0] == 'x' {
		skip, base, digits = 1, 16, "0123456789abcdefABCDEF"
	}
	number := text[skip:min(3, len(text))]
	if number = number[:len(number)-len(strings.TrimLeft(number, digits))]; number == "" {
		return text[0], 1
	}
	n, _ := strconv.ParseUint(number, base, 16) // at most three digits of that base
	return byte(n), skip + len(number)
}

// appendText appends a value's text in the text format.
func (w *Writer) appendText(dst, text []byte) []byte {
	for _, c := range text {
		if c < ' ' && strings.IndexByte(controls, c) >= 0 {
			dst = append(dst, '\\', controlLetters[strings.IndexByte(controls, c)])
		} else if c == '\\' || c == w.options.delimiter {
			dst = append(dst, '\\', c)
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}
