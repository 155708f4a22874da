package copydata

import (
	"bytes"
	"slices"
	"strings"
)

// escapes reports whether, inside quotes, the byte c makes the next one plain.
func (o *Options) escapes(c, next byte) bool {
	return c == o.escape && (next == o.quote || next == o.escape)
}

// endsQuoted reports whether a quote is open at the end of a line, given whether one was at its start.
func (r *Reader) endsQuoted(line []byte, quoted bool) bool {
	if bytes.IndexByte(line, r.options.quote) < 0 {
		return quoted
	}
	for i := 0; i+1 < len(line); i++ {
		if quoted && r.options.escapes(line[i], line[i+1]) {
			i++
		} else if line[i] == r.options.quote {
			quoted = !quoted
		}
	}
	return quoted
}

// cutCSV reads the first field of a line in CSV, and returns how many bytes it took. As in PostgreSQL, quotes may
// surround any part of a field.
func (p *parser) cutCSV(line string) (f field, length int, err error) {
	o := &p.options
	var out strings.Builder
	copied, quoted := 0, false
	for ; length < len(line) && (quoted || line[length] != o.delimiter); length++ {
		switch c := line[length]; {
		case quoted && length+1 < len(line) && o.escapes(c, line[length+1]):
			out.WriteString(line[copied:length])
			length++
			copied = length
		case c == o.quote:
			out.WriteString(line[copied:length])
			copied, quoted, f.escaped = length+1, !quoted, true
		case c == '\r' && !quoted:
			return f, 0, malformed("unquoted carriage return found in data")
		}
	}
	if quoted {
		return f, 0, malformed("unterminated CSV quoted field")
	}
	if f.text = line[copied:length]; f.escaped {
		out.WriteString(f.text)
		f.text = out.String()
	}
	return f, length, nil
}

// appendCSV appends a value's text in CSV, in quotes if it must be or could be taken for something else.
func (w *Writer) appendCSV(dst, text []byte, force bool) []byte {
	o := &w.options
	special := func(c byte) bool { return c == o.delimiter || c == o.quote || c == '\n' || c == '\r' }
	if !force && !slices.ContainsFunc(text, special) && string(text) != o.null &&
		(len(w.columns) > 1 || string(text) != endMarker) {
		return append(dst, text...)
	}
	dst = append(dst, o.quote)
	for _, c := range text {
		if c == o.quote || c == o.escape {
			dst = append(dst, o.escape)
		}
		dst = append(dst, c)
	}
	return append(dst, o.quote)
}
