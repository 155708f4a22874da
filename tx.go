package heddle

import (
	"context"
	"sync"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

var (
	errTxEnded  = sqlerr.New(sqlerr.NoActiveSQLTransaction, "the transaction has already ended")
	errTxFailed = sqlerr.New(sqlerr.InFailedSQLTransaction, "the transaction was rolled back, as a statement in it failed")
)

// Tx is a transaction. It holds its locks until Commit or Rollback. Concurrent calls take turns.
//
// As in PostgreSQL, once a statement fails so do all later ones, unless one of them is ROLLBACK TO SAVEPOINT.
type Tx struct {
	db      *DB
	ctx     context.Context
	unwatch func() bool

	mu         sync.Mutex
	connection *connection // nil once it has ended
}

// Begin starts a transaction. If ctx ends before the transaction does, it is rolled back.
func (db *DB) Begin(ctx context.Context, isolation Isolation) (*Tx, error) {
	begin, err := govalue.Begin(isolation)
	if err != nil {
		return nil, public(err)
	}
	c, err := db.acquire()
	if err != nil {
		return nil, public(err)
	}
	if _, err := c.exec(ctx, begin, nil); err != nil {
		db.release(c)
		return nil, publicIn(ctx, err)
	}
	c.inTx = true
	tx := &Tx{db: db, ctx: ctx, connection: c}
	tx.mu.Lock() // ctx may end at once
	defer tx.mu.Unlock()
	tx.unwatch = context.AfterFunc(ctx, tx.Rollback)
	return tx, nil
}

// Exec runs statements in the transaction, and is otherwise like [DB.Exec].
func (tx *Tx) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	return exec(ctx, tx, sql, args)
}

func (tx *Tx) use(work func(*connection) error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if err := tx.ended(); err != nil {
		return err
	}
	err := work(tx.connection)
	if err != nil {
		tx.connection.session.Abort()
	}
	return err
}

func (tx *Tx) ended() error {
	switch {
	case tx.ctx.Err() != nil:
		return context.Cause(tx.ctx)
	case tx.connection == nil:
		return errTxEnded
	}
	return nil
}

// Commit ends the transaction, and returns nil once its changes are durable and visible.
func (tx *Tx) Commit() error {
	defer tx.db.database.Deliver()
	tx.mu.Lock()
	defer tx.mu.Unlock()
	defer tx.finish()
	if err := tx.ended(); err != nil {
		return publicIn(tx.ctx, err)
	}
	if tx.connection.session.Status() == session.Failed {
		return public(errTxFailed)
	}
	tx.connection.inTx = false
	_, err := tx.connection.exec(context.Background(), "COMMIT", nil)
	return public(err)
}

// Rollback undoes the transaction, unless it has ended. So it can be deferred.
func (tx *Tx) Rollback() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.finish()
}

func (tx *Tx) finish() {
	if c := tx.connection; c != nil {
		tx.unwatch()
		tx.connection, c.inTx = nil, false
		tx.db.release(c)
	}
}
