package client

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxStatements is more than a program has hot, yet bounds one that writes values into its SQL.
const maxStatements = 256

// connection is one to a member, with the statements that it has prepared.
type connection struct {
	*pgconn.PgConn
	era        context.Context
	unwatch    func() bool
	statements map[string]*statement
	prepared   int    // so far
	flight     []byte // the messages of a Pipeline's
}

func (m *member) dial(ctx context.Context) (*connection, error) {
	m.client.mu.Lock()
	era := m.era
	m.client.mu.Unlock()
	dialing, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(era, cancel)()
	conn, err := pgconn.ConnectConfig(dialing, m.login)
	if err != nil {
		return nil, failure(ctx, err)
	}
	socket := conn.Conn()
	unwatch := context.AfterFunc(era, func() { socket.Close() })
	return &connection{PgConn: conn, era: era, unwatch: unwatch, statements: map[string]*statement{}}, nil
}

// close may be called on nil. It does not wait for the server.
func (c *connection) close() {
	if c != nil && c.unwatch() {
		go c.Conn().Close()
	}
}

// failure puts an error of the driver's in Heddle's terms. Any end of the connection is a ConnectionFailure.
func failure(ctx context.Context, err error) error {
	sent, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		return nil
	case ok && sent.Code != string(sqlerr.AdminShutdown):
		return remote.Error(sent, "")
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return sqlerr.New(sqlerr.ConnectionFailure, "the server could not be reached").WithDetail("%v.", err)
}

var errOutcomeUnknown = sqlerr.New(sqlerr.StatementCompletionUnknown, "the outcome is unknown: the connection was lost before the answer").
	WithHint("Look whether the change is there. A Writer repeats its writes safely.")

// failureOfCommit is failure for a message that may have committed something.
func failureOfCommit(ctx context.Context, sql string, err error) error {
	translated := failureIn(ctx, sql, err)
	if sqlerr.Is(translated, sqlerr.ConnectionFailure) && !pgconn.SafeToRetry(err) {
		return errOutcomeUnknown
	}
	return translated
}

// failureIn is failure for a statement of the program's own, to which a position may refer.
func failureIn(ctx context.Context, sql string, err error) error {
	if sent, ok := errors.AsType[*pgconn.PgError](err); ok && sent.Position > 0 {
		return remote.Error(sent, sql)
	}
	return failure(ctx, err)
}

func (c *connection) prepare(ctx context.Context, sql string) (*statement, error) {
	if s := c.statements[sql]; s != nil {
		return s, nil
	}
	for other := range c.statements {
		if len(c.statements) < maxStatements {
			break
		}
		c.forget(ctx, other)
	}
	c.prepared++
	described, err := c.Prepare(ctx, "s"+strconv.Itoa(c.prepared), sql, nil)
	if err != nil {
		return nil, failureIn(ctx, sql, err)
	}
	c.statements[sql] = newStatement(described)
	return c.statements[sql], nil
}

func (c *connection) forget(ctx context.Context, sql string) {
	if s := c.statements[sql]; s != nil {
		_ = c.Deallocate(ctx, s.Name) // if the connection has failed, the next message says so
		delete(c.statements, sql)
	}
}

// encode returns the arguments of a statement as text.
func encode(args []any, oids []uint32) ([][]byte, error) {
	types := make([]value.Type, len(oids))
	for i, oid := range oids {
		types[i] = remote.Type(oid)
		if i < len(args) {
			if _, text := args[i].(string); text {
				types[i] = value.Text.Type() // for the server to read, in the connection's time zone
			}
		}
	}
	values, err := govalue.Arguments(nil, args, types, time.UTC)
	texts := make([][]byte, len(values))
	for i, v := range values {
		if !v.IsNull() {
			texts[i] = value.AppendText([]byte{}, v, types[i], time.UTC)
		}
	}
	return texts, err
}

// decoder stores the rows of a result in values of type T. It is safe for concurrent use.
type decoder[T any] struct {
	columns []pgconn.FieldDescription
	fields  []value.Field
	scan    govalue.Scanner[T]
}

func newDecoder[T any](columns []pgconn.FieldDescription) (d *decoder[T], err error) {
	d = &decoder[T]{columns: columns}
	for _, c := range columns {
		d.fields = append(d.fields, value.Field{Name: c.Name, Type: remote.Type(c.DataTypeOID)})
	}
	if columns != nil {
		d.scan, err = govalue.NewScanner[T](d.fields)
	}
	return d, err
}

// decode also returns the values, in the space of row. They may keep the data, which must never change.
func (d *decoder[T]) decode(row []value.Value, data [][]byte, dst *T) (_ []value.Value, err error) {
	row = slices.Grow(row[:0], len(data))[:len(data)]
	for i := 0; i < len(data) && err == nil; i++ {
		switch text := unsafe.String(unsafe.SliceData(data[i]), len(data[i])); {
		case data[i] == nil:
			row[i] = value.Null
		case d.columns[i].Format == pgproto3.BinaryFormat: // only bytea is
			row[i] = value.String(text)
		default:
			row[i], err = value.ParseText(text, d.fields[i].Type, time.UTC)
		}
	}
	if err != nil {
		return nil, err
	}
	return row, d.scan(row, dst)
}
