package client

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// keptFlightBytes is the largest buffer that a connection keeps between flights. The driver's own pipelines keep none to
// speak of, which is why these are written here.
const keptFlightBytes = 512 << 10

// fly sends some calls in one write, and answers each as soon as it can.
func (c *connection) fly(calls []*call) {
	ctx := context.Background() // the end of the member's era closes the connection
	var sent []*call
	var stale []string
	for _, k := range calls {
		_, _ = c.prepare(ctx, k.sql) // the call meets the error again by itself
	}
	for _, k := range calls {
		if !c.IsClosed() && c.board(k) {
			sent = append(sent, k)
		} else {
			stale = append(stale, k.sql)
			k.done <- errUnsent
		}
	}

	written := make(chan struct{})
	go func() { // the server may stop reading until its first answers have been read
		defer close(written)
		if _, err := c.Conn().Write(c.flight); err != nil {
			_ = c.Conn().Close() // which the reader reports
		}
	}()
	for _, k := range sent {
		k.result = c.nextResult(ctx)
		err := failureIn(ctx, k.sql, k.result.Err)
		if sqlerr.Is(err, sqlerr.FeatureNotSupported) {
			stale, err = append(stale, k.sql), errUnsent
		} else if sqlerr.Is(err, sqlerr.ConnectionFailure) && !k.reads {
			err = errOutcomeUnknown
		}
		k.done <- err
	}
	<-written

	if c.flight = c.flight[:0]; cap(c.flight) > keptFlightBytes {
		c.flight = nil
	}
	for _, sql := range stale {
		c.forget(ctx, sql)
	}
}

// board adds a call to the flight, unless it is wanted no more or does not suit its statement.
func (c *connection) board(k *call) bool {
	k.borrowing.Lock()
	defer k.borrowing.Unlock()
	s := c.statements[k.sql]
	if s == nil || k.abandoned {
		return false
	}
	data, formats, err := k.bind(s)
	if err != nil {
		return false
	}
	bind := pgproto3.Bind{PreparedStatement: s.Name, ParameterFormatCodes: formats, Parameters: data, ResultFormatCodes: s.formats}
	longer, err := bind.Encode(c.flight)
	if err == nil {
		c.flight = append(longer, executeAndSync...)
	}
	return err == nil
}

const executeAndSync = "E\x00\x00\x00\x09\x00\x00\x00\x00\x00" + "S\x00\x00\x00\x04"

// nextResult reads the answers to a statement and to its commit, either of which may fail.
func (c *connection) nextResult(ctx context.Context) *pgconn.Result {
	for result := new(pgconn.Result); ; {
		message, err := c.ReceiveMessage(ctx)
		if err != nil { // and the driver has closed the connection
			result.Err = cmp.Or(result.Err, err)
			return result
		}
		switch message := message.(type) {
		case *pgproto3.DataRow:
			row := make([][]byte, len(message.Values))
			for i, data := range message.Values {
				row[i] = slices.Clone(data)
			}
			result.Rows = append(result.Rows, row)
		case *pgproto3.CommandComplete:
			result.CommandTag = pgconn.NewCommandTag(string(message.CommandTag))
		case *pgproto3.ErrorResponse:
			result.Err = pgconn.ErrorResponseToPgError(message)
		case *pgproto3.ReadyForQuery:
			return result
		}
	}
}
