package pgwire

import (
	"io"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func copyFormats(binary bool, columns int) (overall byte, each []uint16) {
	if binary {
		overall = pgproto3.BinaryFormat
	}
	return overall, slices.Repeat([]uint16{uint16(overall)}, columns)
}

// CopyIn asks the client for the data of COPY FROM STDIN.
func (c *connection) CopyIn(binary bool, columns int) (io.Reader, error) {
	overall, each := copyFormats(binary, columns)
	c.send(&pgproto3.CopyInResponse{OverallFormat: overall, ColumnFormatCodes: each})
	return &copyReader{connection: c}, nil
}

// copyReader joins the CopyData messages. If the statement fails before their end, the main loop drops the rest.
type copyReader struct {
	connection *connection
	data       []byte
	err        error
}

func (r *copyReader) Read(p []byte) (int, error) {
	for len(r.data) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.data, r.err = r.connection.receiveCopyData()
	}
	n := copy(p, r.data)
	r.data = r.data[n:]
	return n, nil
}

func (c *connection) receiveCopyData() ([]byte, error) {
	kind, body, err := c.receive()
	if err != nil {
		return nil, err
	}
	switch kind {
	case 'd':
		if len(body) > c.input.Size() { // so it is not in the buffer, and the next one may be
			c.input.widen()
		}
		return body, nil
	case 'c':
		return nil, io.EOF
	case 'H', 'S': // sent by drivers that did not know that their statement was a COPY
		return nil, nil
	case 'f':
		var failure pgproto3.CopyFail
		if err := malformed(failure.Decode(body)); err != nil {
			return nil, err
		}
		return nil, sqlerr.New(sqlerr.QueryCanceled, "COPY from stdin failed: %s", failure.Message)
	}
	c.fatal = violation("unexpected message type 0x%02X during COPY from stdin", kind)
	return nil, c.fatal
}

// CopyOut announces the data of COPY TO STDOUT.
func (c *connection) CopyOut(binary bool, columns int) (io.Writer, error) {
	overall, each := copyFormats(binary, columns)
	c.send(&pgproto3.CopyOutResponse{OverallFormat: overall, ColumnFormatCodes: each})
	c.copyingOut = true
	return copyWriter{c}, nil
}

// copyWriter sends each write as a CopyData message.
type copyWriter struct{ connection *connection }

func (w copyWriter) Write(p []byte) (int, error) {
	socket := w.connection.socket
	out, start := beginMessage(socket.out, 'd')
	socket.out = endMessage(append(out, p...), start)
	return len(p), socket.flushIfFull()
}
