package copydata

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/heddledb/heddle/internal/value"
)

const (
	byteOrderMark = "\uFEFF"
	endMarker     = `\.`
)

// field is a value of the text or CSV format, with its escapes and quotes resolved.
type field struct {
	text    string
	escaped bool // it had escapes or quotes
	null    bool
}

// startLines reads what precedes the rows of the text and CSV formats.
func (r *Reader) startLines() error {
	start, err := r.input.Peek(len(byteOrderMark))
	if string(start) == byteOrderMark {
		_, err = r.input.Discard(len(start))
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if !r.options.header {
		return nil
	}
	line, err := r.readLine()
	if err != nil {
		return err
	}
	if !r.options.matchHeader {
		return r.skip(line)
	}
	if err := r.split(line); err != nil {
		return err
	}
	for i, column := range r.columns {
		if got := r.fields[i].text; got != column.Name {
			return malformed("column name mismatch in header line field %d: got %.100q, expected %q", i+1, got, column.Name)
		}
	}
	return nil
}

func (r *Reader) readLineRow(row []value.Value) error {
	line, err := r.readLine()
	if err != nil {
		return err
	}
	if err := r.split(line); err != nil {
		return err
	}
	for i, f := range r.fields {
		if f.null && !r.forceNotNull[i] || r.forceNull[i] && f.escaped && f.text == r.options.null {
			row[i] = value.Null
		} else if row[i], err = value.ParseText(f.text, r.columns[i].Type, r.zone); err != nil {
			r.column = r.columns[i].Name
			return err
		}
	}
	return nil
}

// split sets fields to one for each column.
func (r *Reader) split(line string) error {
	r.fields = r.fields[:0]
	more := line != "" || len(r.columns) > 0
	for _, column := range r.columns {
		if !more {
			return malformed("missing data for column %q", column.Name)
		}
		f, length, err := r.cut(line)
		if err != nil {
			r.column = column.Name
			return err
		}
		f.null = line[:length] == r.options.null
		r.fields = append(r.fields, f)
		if more = length < len(line); more {
			line = line[length+1:]
		}
	}
	if more {
		return malformed("extra data after last expected column")
	}
	return nil
}

// readLine returns the text of the next row, without its line ending.
func (r *Reader) readLine() (string, error) {
	raw, err := r.readRawLine()
	if err != nil {
		return "", err
	}
	for _, ending := range []byte("\n\r") {
		if n := len(raw) - 1; n >= 0 && raw[n] == ending && (r.options.csv() || !endsInEscape(raw[:n])) {
			raw = raw[:n]
		}
	}
	line := string(raw)
	if line == endMarker {
		if _, err := io.Copy(io.Discard, r.input); err != nil {
			return "", err
		}
		return "", io.EOF
	}
	return line, value.CheckText(line)
}

// readRawLine reads up to the first newline that is not escaped or quoted, or to the end of the input. The bytes are valid
// until the next read.
func (r *Reader) readRawLine() ([]byte, error) {
	r.buffer = r.buffer[:0]
	r.line++
	for scanned, quoted := 0, false; ; {
		piece, err := r.input.ReadSlice('\n')
		if len(r.buffer)+len(piece) > MaxRowBytes {
			return nil, errRowTooLong
		}
		if len(r.buffer) == 0 && err == nil && !r.goesOn(piece, 0, false) {
			return piece, nil
		}
		r.buffer = append(r.buffer, piece...)
		switch {
		case err == nil:
		case errors.Is(err, bufio.ErrBufferFull):
			continue
		case errors.Is(err, io.EOF) && len(r.buffer) > 0:
			return r.buffer, nil
		default:
			return nil, err
		}
		if quoted = r.goesOn(r.buffer, scanned, quoted); !quoted {
			return r.buffer, nil
		}
		scanned = len(r.buffer)
		r.line++
	}
}

// goesOn reports whether the newline at the end of some text is escaped or quoted, given that of its scanned part.
func (r *Reader) goesOn(text []byte, scanned int, quoted bool) bool {
	if r.options.csv() {
		return r.endsQuoted(text[scanned:], quoted)
	}
	return endsInEscape(text[:len(text)-1])
}

func endsInEscape(text []byte) bool { return (len(text)-len(bytes.TrimRight(text, `\`)))%2 == 1 }

// skip checks the form of a line whose fields are not wanted. A file whose lines end in CR alone is one such
// line, and must not pass for a header with no rows.
func (r *Reader) skip(line string) error {
	for {
		_, length, err := r.cut(line)
		if err != nil || length == len(line) {
			return err
		}
		line = line[length+1:]
	}
}

// cut returns the first field of a line, and its length there.
func (r *Reader) cut(line string) (field, int, error) {
	if r.options.csv() {
		return r.cutCSV(line)
	}
	return r.cutText(line)
}
