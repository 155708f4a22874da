package client

import (
	"context"
	"crypto/rand"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// maxWaiting bounds what a writer holds while the cluster is away.
	maxWaiting = 16384
	// maxBatch bounds the work that one rejected write has to have repeated, and the locks that a batch holds.
	maxBatch = 512

	numberStatement = `SELECT set_config('heddle.writer', $1, true), set_config('heddle.sequence', $2, false)`
)

// Writer makes writes in the background, in order and exactly once. Those that are waiting go together as one
// transaction. It keeps them until they are acknowledged, and sends them again for as long as the client is open.
// It is safe for concurrent use.
type Writer struct {
	client    *Client
	room      chan struct{} // counts the writes that are waiting
	params    sync.Map      // the types of each statement's, for the latest few
	described atomic.Int64  // statements so far

	mu      sync.Mutex
	waiting []*Receipt
	latest  *Receipt
	sending bool
	failure error // the first since the last Flush

	// For whoever is sending.
	name     string
	sequence int64 // of the last batch that was committed
	doubt    bool  // an attempt at the next may have been, or may yet be
}

// Receipt is a write that a [Writer] has taken.
type Receipt struct {
	sql  string
	args [][]byte
	done chan struct{}
	err  error
}

// NewWriter returns one that has written nothing. It needs no closing, but call Flush before closing the client.
func (c *Client) NewWriter() *Writer {
	return &Writer{client: c, room: make(chan struct{}, maxWaiting), name: rand.Text()}
}

// Write takes a statement that writes, and waits only if 16,384 are waiting already. If the server rejects it, the others
// go on without it.
func (w *Writer) Write(ctx context.Context, sql string, args ...any) (*Receipt, error) {
	if reading(sql) || len(args) == 0 && delimits(sql) {
		return nil, govalue.Error(ctx, errNoWrite)
	}
	texts, err := w.encode(ctx, sql, args)
	if err != nil {
		return nil, govalue.Error(ctx, err)
	}
	select {
	case w.room <- struct{}{}:
	case <-ctx.Done():
		return nil, govalue.Error(ctx, context.Cause(ctx))
	}
	r := &Receipt{sql: sql, args: texts, done: make(chan struct{})}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.waiting, w.latest = append(w.waiting, r), r; !w.sending {
		w.sending = true
		go w.send()
	}
	return r, nil
}

var errNoWrite = sqlerr.New(sqlerr.InvalidParameterValue, "a writer takes only statements that write, and makes its own transactions")

// delimits reports whether a statement would begin or end the transaction that it shares with other writes.
func delimits(text string) bool {
	if statements, _ := sql.Parse(text); len(statements) == 1 { // the server reports any other
		switch statements[0].(type) {
		case *sql.Begin, *sql.Commit, *sql.Rollback:
			return true
		}
	}
	return false
}

func (w *Writer) encode(ctx context.Context, sql string, args []any) ([][]byte, error) {
	if len(args) == 0 {
		return nil, nil
	}
	if oids, known := w.params.Load(sql); known {
		return encode(args, oids.([]uint32))
	}
	s, err := w.client.describe(ctx, sql)
	if err != nil {
		return nil, err
	}
	if w.described.Add(1)%maxStatements == 0 {
		w.params.Clear()
	}
	w.params.Store(sql, s.ParamOIDs)
	return encode(args, s.ParamOIDs)
}

// describe returns the present types of a statement's parameters and columns.
func (c *Client) describe(ctx context.Context, sql string) (s *pgconn.StatementDescription, err error) {
	err = c.use(ctx, false, func(conn *connection) (err error) {
		s, err = conn.Prepare(ctx, "", sql, nil)
		return failure(ctx, err)
	})
	return s, err
}

// Wait returns once the write is committed, or with the reason why it is not.
func (r *Receipt) Wait(ctx context.Context) error {
	select {
	case <-r.done:
		return r.err
	case <-ctx.Done():
		return govalue.Error(ctx, context.Cause(ctx))
	}
}

// Flush waits for all writes so far. It returns the first failure of any since the last Flush.
func (w *Writer) Flush(ctx context.Context) error {
	w.mu.Lock()
	latest := w.latest
	w.mu.Unlock()
	if latest != nil {
		select {
		case <-latest.done:
		case <-ctx.Done():
			return govalue.Error(ctx, context.Cause(ctx))
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	err := w.failure
	w.failure = nil
	return err
}

// send commits one batch after another until none is waiting.
func (w *Writer) send() {
	for batch := w.settle(nil); len(batch) > 0; batch = w.settle(batch) {
		w.commit(batch)
	}
}

// settle answers for a batch, in order, and returns the next.
func (w *Writer) settle(batch []*Receipt) []*Receipt {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, r := range batch {
		if r.args, r.err = nil, govalue.Error(context.Background(), r.err); w.failure == nil {
			w.failure = r.err
		}
		close(r.done)
		<-w.room
	}
	count := min(len(w.waiting), maxBatch)
	batch, w.waiting, w.sending = w.waiting[:count:count], w.waiting[count:], count > 0
	return batch
}

// commit sends a batch under one number until its outcome is known. It leaves an error in each write that has failed.
func (w *Writer) commit(batch []*Receipt) {
	ctx := w.client.life
	var unsure []*Receipt // were rejected while an attempt that had them was in doubt
	for left := slices.Clone(batch); ; {
		rejected := -1
		err := w.client.use(ctx, false, func(c *connection) (err error) {
			rejected, err = w.attempt(ctx, c, left)
			return err
		})
		switch {
		case err == nil:
			w.sequence, w.doubt = w.sequence+1, false
			return
		case sqlerr.Is(err, sqlerr.AlreadyCommitted) && w.doubt:
			fail(unsure, errOutcomeUnknown)
			w.sequence, w.doubt = w.sequence+1, false
			return
		case ctx.Err() != nil:
			fail(left, sqlerr.New(sqlerr.StatementCompletionUnknown, "the client was closed before the write was acknowledged"))
			return
		case sqlerr.Is(err, sqlerr.StatementCompletionUnknown):
			w.doubt = true
		case passing(err):
		case w.sequence > 0 && !w.doubt && sqlerr.Is(err, sqlerr.ObjectNotInPrerequisiteState):
			w.name, w.sequence = rand.Text(), 0 // the server has forgotten the name, or the last batch wrote nothing
		case rejected == len(left) && len(left) > 1 && !w.doubt: // a commit does not say which write is at fault
			w.commit(left[:len(left)/2])
			w.commit(left[len(left)/2:])
			return
		case rejected >= 0 && rejected < len(left) && len(left) > 1:
			if left[rejected].err = err; w.doubt {
				unsure = append(unsure, left[rejected])
			}
			left = slices.Delete(left, rejected, rejected+1)
		case w.doubt:
			fail(append(left, unsure...), errOutcomeUnknown)
			w.name, w.sequence, w.doubt = rand.Text(), 0, false
			return
		default:
			fail(left, err)
			return
		}
	}
}

func fail(writes []*Receipt, err error) {
	for _, r := range writes {
		r.err = err
	}
}

// attempt runs writes as the writer's next transaction. It returns the index of what has failed, with the commit
// following the writes, or else -1.
func (w *Writer) attempt(ctx context.Context, c *connection, writes []*Receipt) (int, error) {
	batch := new(pgconn.Batch)
	batch.ExecParams(numberStatement, [][]byte{[]byte(w.name), strconv.AppendInt(nil, w.sequence+1, 10)}, nil, nil, nil)
	for i, r := range writes {
		if r.args == nil || c.statements[r.sql] == nil && len(c.statements) >= maxStatements {
			batch.ExecParams(r.sql, r.args, nil, nil, nil)
		} else if s, err := c.prepare(ctx, r.sql); err != nil {
			return i, err
		} else {
			batch.ExecPrepared(s.Name, r.args, nil, nil)
		}
	}
	results, ended := c.ExecBatch(ctx, batch), 0
	for results.NextResult() {
		if _, err := results.ResultReader().Close(); err == nil {
			ended++
		}
	}
	err := failureOfCommit(ctx, "", results.Close())
	if err == nil {
		return -1, err
	}
	return ended - 1, err
}
