package copydata

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/heddledb/heddle/internal/value"
)

const (
	byteOrderMark = "\uFEFF"
	endMarker     = `\.`
)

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
	return r.checkHeader(string(line))
}

func (r *Reader) readLineRow(row []value.Value) error {
	if r.lineBytes > promptBytes {
		return r.readBatchedRow(row)
	}
	line, err := r.readLine()
	if err != nil {
		return err
	}
	r.lineBytes += len(line) + 1
	return r.parse(string(line), row)
}

// readLine returns the next row without its line ending. The bytes are valid until the next read.
func (r *Reader) readLine() ([]byte, error) {
	raw, err := r.readRawLine()
	if err != nil {
		return nil, err
	}
	for _, ending := range []byte("\n\r") {
		if n := len(raw) - 1; n >= 0 && raw[n] == ending && (r.options.csv() || !endsInEscape(raw[:n])) {
			raw = raw[:n]
		}
	}
	if string(raw) == endMarker {
		_, err := io.Copy(io.Discard, r.input)
		return nil, cmp.Or(err, io.EOF)
	}
	return raw, nil
}

// readRawLine reads up to the first newline that is not escaped or quoted, or to the end of the input.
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
