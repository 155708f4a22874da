package copydata

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/heddledb/heddle/internal/value"
)

// The binary format is a signature, flags and an extension area; then rows, each a count of values that have a length
// each; then a trailer. A length of -1 is NULL.
const (
	signature     = "PGCOPY\n\xff\r\n\x00"
	binaryHeader  = signature + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	binaryTrailer = "\xff\xff"
	nullLength    = 1<<32 - 1
)

// readBytes reads into the buffer, which grows only as the bytes arrive.
func (r *Reader) readBytes(count int) ([]byte, error) {
	r.buffer = r.buffer[:0]
	for len(r.buffer) < count {
		have := len(r.buffer)
		step := min(count-have, max(have, readBufferBytes))
		r.buffer = slices.Grow(r.buffer, step)[:have+step]
		if _, err := io.ReadFull(r.input, r.buffer[have:]); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, malformed("unexpected EOF in COPY data")
		} else if err != nil {
			return nil, err
		}
	}
	return r.buffer, nil
}

func (r *Reader) startBinary() error {
	header, err := r.readBytes(len(binaryHeader))
	if err != nil {
		return err
	}
	fields := header[len(signature):]
	criticalFlags, extensionBytes := binary.BigEndian.Uint16(fields), binary.BigEndian.Uint32(fields[4:])
	switch {
	case string(header[:len(signature)]) != signature:
		return malformed("COPY file signature not recognized")
	case criticalFlags != 0:
		return malformed("unrecognized critical flags in COPY file header")
	case extensionBytes > MaxRowBytes:
		return malformed("invalid COPY file header (wrong length)")
	}
	_, err = r.readBytes(int(extensionBytes))
	return err
}

func (r *Reader) readBinaryRow(row []value.Value) error {
	r.line++
	if _, err := r.input.Peek(1); err != nil {
		return err // some drivers send no trailer
	}
	count, err := r.readBytes(2)
	if err != nil {
		return err
	}
	if string(count) == binaryTrailer {
		if _, err := r.input.Peek(1); err != nil {
			return err
		}
		return malformed("received copy data after EOF marker")
	}
	if n := int(binary.BigEndian.Uint16(count)); n != len(r.columns) {
		return malformed("row field count is %d, expected %d", n, len(r.columns))
	}
	room := MaxRowBytes
	for i, column := range r.columns {
		r.column = column.Name
		if row[i], err = r.readBinaryValue(column.Type, room); err != nil {
			return err
		}
		room = max(room-len(r.buffer), 0)
	}
	return nil
}

func (r *Reader) readBinaryValue(t value.Type, room int) (value.Value, error) {
	data, err := r.readBytes(4)
	if err != nil {
		return value.Null, err
	}
	length := binary.BigEndian.Uint32(data)
	switch {
	case length == nullLength:
		return value.Null, nil
	case int32(length) < 0:
		return value.Null, malformed("invalid field size")
	case int(length) > room:
		return value.Null, errRowTooLong
	}
	if data, err = r.readBytes(int(length)); err != nil {
		return value.Null, err
	}
	return value.ParseBinary(data, t)
}

func (w *Writer) appendBinaryRow(dst []byte, row []value.Value) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(row)))
	for i, v := range row {
		if dst = binary.BigEndian.AppendUint32(dst, nullLength); !v.IsNull() {
			start := len(dst)
			dst = value.AppendBinary(dst, v, w.columns[i].Type)
			binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
		}
	}
	return dst
}
