package client

import (
	"context"
	"sync"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Tx is a transaction, on one connection. Concurrent calls take turns.
type Tx struct {
	mu         sync.Mutex
	connection *connection // nil once it has ended
}

// Transact runs work in a transaction, and commits it unless work fails. After a conflict, a deadlock or the loss of a
// member it runs work again, so that must have no other effect. If the answer to the commit is lost, the error is 40003.
func (c *Client) Transact(ctx context.Context, isolation Isolation, work func(*Tx) error) error {
	return Keyed{c, route{owner: true}}.Transact(ctx, isolation, work)
}

// Transact is [Client.Transact] on the key's owner.
func (k Keyed) Transact(ctx context.Context, isolation Isolation, work func(*Tx) error) error {
	begin, err := govalue.Begin(isolation)
	if err != nil {
		return govalue.Error(ctx, err)
	}
	var own error // of the last run of work, which is returned as it is
	err = k.use(ctx, false, func(c *connection) error {
		if own = nil; c.Exec(ctx, begin).Close() != nil {
			return errLostTransaction
		}
		tx := &Tx{connection: c}
		own = work(tx)
		tx.mu.Lock()
		defer tx.mu.Unlock()
		if tx.connection = nil; own == nil && c.TxStatus() == 'T' {
			return failureOfCommit(ctx, "", c.Exec(ctx, "COMMIT").Close())
		}
		_ = c.Exec(ctx, "ROLLBACK").Close() // so does closing the connection
		if own == nil {
			return errTxFailed
		}
		return sqlerr.New(govalue.Code(own), "%v", own)
	})
	if own != nil {
		return own
	}
	return govalue.Error(ctx, err)
}

var (
	errLostTransaction = sqlerr.New(sqlerr.ConnectionFailure, "the server could not begin the transaction")
	errTxEnded         = sqlerr.New(sqlerr.NoActiveSQLTransaction, "the transaction has already ended")
	errTxFailed        = sqlerr.New(sqlerr.InFailedSQLTransaction, "the transaction was not committed, as a statement failed or ended it")
)

// Exec implements [Querier].
func (tx *Tx) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	return exec(ctx, tx, sql, args)
}

func (tx *Tx) use(_ context.Context, _ bool, work func(*connection) error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.connection == nil {
		return errTxEnded
	}
	return work(tx.connection)
}
