package session

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// cursor is a result that is read in parts.
type cursor interface {
	fields() []value.Field
	// fetch passes on at most limit rows. If there are none yet but may be later, it waits so long for one.
	fetch(ctx context.Context, limit int64, wait time.Duration, yield rowFunc) (int64, error)
	close(linger bool)
}

// openCursor starts a statement that gives rows. A query is then run as its rows are asked for. Anything
// with effects is run to its end now.
func (s *Session) openCursor(p *Prepared, args []value.Value, client Client) (cursor, Outcome, error) {
	selected := Outcome{Command: "SELECT", Counted: true}
	switch p.statement.(type) {
	case *sql.Subscribe:
		live, err := s.subscribe(p, args, nil)
		if err != nil {
			return nil, Outcome{}, err
		}
		return live, selected, nil
	case *sql.Query:
		if len(p.planned.statement.Writes) > 0 {
			break
		}
		held := &heldRows{Client: client, columns: s.Fields(p)} // in case another node runs it
		rows := cursor(held)
		_, err := s.route(p, args, held, func(p *Prepared, args []value.Value, _ Client) (Outcome, error) {
			query, err := s.openQuery(p, args)
			if err == nil {
				rows = query
			}
			return selected, err
		})
		if err != nil {
			rows.close(false)
			return nil, Outcome{}, err
		}
		return rows, selected, nil
	}
	held := &heldRows{Client: client, columns: s.Fields(p)}
	outcome, err := s.perform(p, args, held)
	if err != nil {
		return nil, Outcome{}, err
	}
	return held, outcome, nil
}

// runningQuery is a query that is paused between rows, on its own snapshots.
type runningQuery struct {
	columns   []value.Field
	statement txn.Statement
	next      func() ([]value.Value, bool)
	stop      func()
	err       error
}

var errCursorClosed = errors.New("the cursor was closed")

func (s *Session) openQuery(p *Prepared, args []value.Value) (cursor, error) {
	if p.spreads() && p.planned.keyed() { // it starts at partition 0's cut, which a lone call would not have needed
		if err := s.confirm(); err != nil {
			return nil, err
		}
	}
	c := new(runningQuery)
	if err := s.withPlan(p, func(plan *planned) error { return s.enter(&c.statement, plan, args, false) }); err != nil {
		return nil, err
	}
	program, input := query.Compile(p.planned.statement), s.input(p.planned, &c.statement, args)
	c.columns = p.planned.statement.Fields
	c.next, c.stop = iter.Pull(func(yield func([]value.Value) bool) {
		defer c.statement.End()
		_, err := program.Run(input, c.statement.Guard(func(row []value.Value) error {
			if !yield(row) {
				return errCursorClosed
			}
			return nil
		}))
		c.err = cmp.Or(err, c.statement.Finish())
	})
	return c, nil
}

func (c *runningQuery) fields() []value.Field { return c.columns }

func (c *runningQuery) close(bool) {
	c.stop()
	c.statement.End() // in case it never ran
}

func (c *runningQuery) fetch(ctx context.Context, limit int64, _ time.Duration, yield rowFunc) (n int64, err error) {
	c.statement.Context = ctx
	for ; n < limit && err == nil; n++ {
		row, ok := c.next()
		if !ok {
			return n, c.err
		}
		err = yield(row)
	}
	return n, err
}

// heldRows is a Client that keeps a whole result, and then a cursor over it.
type heldRows struct {
	Client
	columns []value.Field
	rows    []value.Row
}

func (h *heldRows) Row(row []value.Value) error {
	h.rows = append(h.rows, value.Pack(row...))
	return nil
}

func (h *heldRows) fields() []value.Field { return h.columns }
func (h *heldRows) close(bool)            {}

func (h *heldRows) fetch(_ context.Context, limit int64, _ time.Duration, yield rowFunc) (n int64, err error) {
	var row []value.Value
	for ; n < limit && len(h.rows) > 0 && err == nil; n++ {
		row, h.rows = h.rows[0].AppendValues(row[:0]), h.rows[1:]
		err = yield(row)
	}
	return n, err
}
