package pgwire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// MaxMessageBytes bounds a message from a client. A value of 64 MB fits, also in hexadecimal or with every quote
	// doubled.
	MaxMessageBytes = 256 << 20
	// maxStartupBytes bounds the first packet, as in PostgreSQL, and each message of authentication.
	maxStartupBytes = 10000
	// inputBufferBytes holds most messages whole, so that they are decoded where they were read.
	inputBufferBytes = 16 << 10
	// widestInputBytes is for a client whose batches fill the buffer. It is what one record of the log holds.
	widestInputBytes = 256 << 10

	lengthBytes = 4
	// messageTypes holds the first byte of every message that a client may send once it is connected.
	messageTypes = "QPBDECHSXFdcf"
)

func violation(format string, args ...any) error {
	return sqlerr.New(sqlerr.ProtocolViolation, format, args...)
}

// input cuts what a client sends into messages. A body is valid until the next call. After an error, nothing more can
// be read.
type input struct {
	*bufio.Reader
	source io.Reader
}

func newInput(r io.Reader) input { return input{bufio.NewReaderSize(r, inputBufferBytes), r} }

// widen doubles the buffer, up to a limit.
func (in *input) widen() {
	if in.Size() < widestInputBytes {
		unread, _ := in.Peek(in.Buffered()) // that much is there
		in.Reader = bufio.NewReaderSize(io.MultiReader(bytes.NewReader(unread), in.source), 2*in.Size())
		_, _ = in.Peek(len(unread)) // likewise
	}
}

// completeBind waits for the rest of a Bind that has begun to arrive, and so takes in whatever has been sent with it.
// Otherwise the transaction that the end of the buffer has cut would be left out of every batch.
func (in input) completeBind() error {
	head, _ := in.Peek(min(in.Buffered(), 1+lengthBytes)) // that much is there
	if len(head) <= lengthBytes || head[0] != 'B' {
		return nil
	}
	if size := 1 + int64(binary.BigEndian.Uint32(head[1:])); size <= int64(in.Size()) {
		_, err := in.Peek(int(size))
		return err
	}
	return nil
}

func (in input) message() (kind byte, body []byte, err error) {
	if kind, err = in.ReadByte(); err != nil {
		return 0, nil, err
	}
	if strings.IndexByte(messageTypes, kind) < 0 {
		return 0, nil, violation("invalid frontend message type %d", kind)
	}
	length, err := in.length()
	if err != nil {
		return 0, nil, err
	}
	if length > MaxMessageBytes {
		return 0, nil, sqlerr.New(sqlerr.ProgramLimitExceeded,
			"a message of %d bytes is longer than the limit of %d MB", length, MaxMessageBytes>>20)
	}
	body, err = in.take(length)
	return kind, body, err
}

// startupPacket reads a message without a type, which begins with a code of four bytes.
func (in input) startupPacket() (code uint32, body []byte, err error) {
	length, err := in.length()
	if err != nil {
		return 0, nil, err
	}
	if length < 4 || length > maxStartupBytes {
		return 0, nil, violation("invalid length of startup packet")
	}
	if body, err = in.take(length); err != nil {
		return 0, nil, err
	}
	return binary.BigEndian.Uint32(body), body, nil
}

// saslMessage reads an answer to a request for authentication. It comes from a stranger, and so must be small.
func (in input) saslMessage() (body []byte, err error) {
	kind, err := in.ReadByte()
	if err != nil {
		return nil, err
	}
	if kind == 'X' {
		return nil, errDisconnected // it has no password to give
	}
	if kind != 'p' {
		return nil, violation("expected SASL response, got message type %d", kind)
	}
	length, err := in.length()
	if err != nil {
		return nil, err
	}
	if length > maxStartupBytes {
		return nil, violation("invalid length of SASL response")
	}
	return in.take(length)
}

// length reads the length of a body.
func (in input) length() (int, error) {
	field, err := in.take(lengthBytes)
	if err != nil {
		return 0, err
	}
	length := int32(binary.BigEndian.Uint32(field))
	if length < lengthBytes {
		return 0, violation("invalid message length")
	}
	return int(length - lengthBytes), nil
}

// take reads count bytes. More than the buffer holds get memory of their own, which grows only as they arrive.
func (in input) take(count int) ([]byte, error) {
	if count <= in.Size() {
		data, err := in.Peek(count)
		if err == nil {
			_, err = in.Discard(count)
		}
		return data, err
	}
	var data []byte
	for have := 0; have < count; have = len(data) {
		step := min(count-have, max(have, flushBytes))
		data = slices.Grow(data, step)[:have+step]
		if _, err := io.ReadFull(in, data[have:]); err != nil {
			return nil, err
		}
	}
	return data, nil
}
