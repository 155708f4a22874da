package txn

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// spanningPatience is how long a transaction with locks in several partitions waits before it assumes a deadlock, which
// no one lock table can see. Up to half as much is added, so that one of two gives way.
const spanningPatience = time.Second

var (
	errLocked           = sqlerr.New(sqlerr.LockNotAvailable, "could not obtain lock: another transaction holds it")
	errLockTimeout      = sqlerr.New(sqlerr.LockNotAvailable, "canceling statement due to lock timeout")
	errSpanningDeadlock = sqlerr.New(sqlerr.DeadlockDetected, "deadlock suspected across partitions").
				WithDetail("This transaction has waited over %v for a lock, and may hold others elsewhere.", spanningPatience).
				WithHint("Try the transaction again. Taking locks in the same order everywhere avoids this.")
)

// lock takes a lock until the transaction ends, and returns the version of the key.
func (t *Txn) lock(ctx context.Context, r resource, m mode, wait plan.Wait) (version, error) {
	v, err := t.manager.locks.acquire(&t.owner, r, m, func(granted <-chan struct{}) error {
		if wait != plan.Block {
			return errLocked
		}
		return t.awaitLock(ctx, granted)
	})
	if err == nil {
		t.await(v.commit)
	}
	return v, err
}

// spans reports whether the transaction may have locks in another partition.
func (t *Txn) spans() bool { return t.Spanning || t.Branches.HoldsLocks() }

func (t *Txn) awaitLock(ctx context.Context, granted <-chan struct{}) error {
	var timeout, suspicion <-chan time.Time
	if t.LockTimeout > 0 {
		timeout = time.After(t.LockTimeout)
	}
	if t.spans() {
		suspicion = time.Tick(spanningPatience + rand.N(spanningPatience/2))
	}
	for {
		select {
		case <-granted:
			return nil
		case <-t.manager.retired:
			return ErrRetired
		case <-timeout:
			return errLockTimeout
		case <-suspicion:
			if t.manager.locks.mayNeverGrant(&t.owner) {
				return errSpanningDeadlock
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
