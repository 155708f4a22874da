package txn

import (
	"context"
	"slices"

	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// maxEarlyWrites is the size of a transaction that is worth a wait of its own. It bounds what a client can have on its
// way to the log.
const maxEarlyWrites = 1024

// ErrEarlyLost tells a client, once, that its early acknowledgements may not have held.
var ErrEarlyLost error = sqlerr.New(sqlerr.StatementCompletionUnknown,
	"commits that were acknowledged early may have been lost; this statement has done nothing").
	WithHint("With heddle.writer, heddle.writers says where to go on from.")

// CommitEarly returns as soon as the transaction has its place in the log. The caller must then call complete, on any
// goroutine, and use next in t's place. Its statements wait to read until this commit is applied.
//
// A transaction that is large, or changes more than the rows and events of partition 0, is just committed. Then complete is nil.
func (t *Txn) CommitEarly() (next *Txn, complete func() error, err error) {
	size := len(t.events)
	for _, d := range t.drafts {
		if size += d.buffer.Len(); d.exclusive {
			size += maxEarlyWrites
		}
	}
	decides := slices.ContainsFunc(t.steps, func(step engine.Step) bool { return step.Pact != nil })
	if size >= maxEarlyWrites || t.catalog != nil || t.Branches.Holds() || decides {
		return t, nil, t.Commit()
	}
	commit, left, err := t.submit()
	if commit == nil {
		return t, nil, err
	} else if commit.finished() {
		return t, nil, t.complete(commit, left)
	}
	next = t.manager.New()
	next.Isolation, next.LockTimeout, next.Drawn, next.Present = t.Isolation, t.LockTimeout, t.Drawn, t.Present
	next.logged, next.early, next.Router, next.Branches = t.logged, commit, t.Router, t.Branches
	return next, func() error { return t.complete(commit, left) }, nil
}

// Early reports whether a commit that was acknowledged early is not known to be durable.
func (t *Txn) Early() bool {
	if t.early != nil && t.early.finished() && t.early.err == nil {
		t.early = nil
	}
	return t.early != nil
}

// EarlyFailed reports whether it is known to have failed.
func (t *Txn) EarlyFailed() bool { return t.early != nil && t.early.finished() && t.early.err != nil }

// AwaitEarly waits for the last such commit, and so for all.
func (t *Txn) AwaitEarly(ctx context.Context) error {
	if !t.Early() {
		return nil
	}
	err := t.early.wait(ctx)
	if !t.early.finished() {
		return err
	}
	if err, t.early = t.early.err, nil; err != nil {
		return ErrEarlyLost
	}
	return nil
}
