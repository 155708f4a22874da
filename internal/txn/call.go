package txn

import (
	"context"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A transaction of partition 0 has a branch in each other partition that it touches. That is an ordinary Txn on the
// partition's owner, which an Agent drives as calls tell it to.

// Router carries calls to agents. The calls of one batch are for different partitions, and are made side by side.
type Router interface {
	// Ask returns an answer to each call.
	Ask(ctx context.Context, calls []Call) []Answer
	// Tell does not wait for answers. Its calls are made before any later ones, unless their agent has been lost.
	Tell(calls []Call)
}

// Op is what a call asks for. Its values are part of the protocol between nodes.
type Op uint8

// The operations of a statement, of a transaction, and of partition 0.
const (
	OpNone     Op = 0 // but to start the statement, make its writes, or end it
	OpGet      Op = 1
	OpScan     Op = 2
	OpLock     Op = 3
	OpConflict Op = 4
	OpPage     Op = 10 // of a share, which the first starts
	OpApply    Op = 11 // the first, if the share writes

	OpInvoke Op = 12

	OpLockTable Op = 20
	OpDefine    Op = 21
	OpEmpty     Op = 22 // the Statement is then one that reads the rows that were there
	OpSetClock  Op = 23
	OpUndo      Op = 24
	OpRollback  Op = 25
	OpCommit    Op = 26
	OpPrepare   Op = 27
	OpAbandon   Op = 28 // what was prepared will not be decided
	OpDoubt     Op = 29 // it may not be
	OpCatchUp   Op = 30 // follow all that has been decided
	OpMark      Op = 32 // say how far the partition has got

	OpRecord Op = 40
	OpDraw   Op = 41

	OpTake    Op = 50 // what the partition has dispatched
	OpCollect Op = 51
	OpWant    Op = 52
)

// Call is one thing to be done in a partition.
type Call struct {
	Op        Op
	Partition int
	Node      string // that has the branch or the statement; empty is whichever owns the partition

	Terms
	Held bool // the branch has been begun
	Mark int  // the number of the transaction's latest savepoint, or of the one to go back to

	Statement uint64 // tells it from the agent's others
	Start     *Start // in its first call
	Writes    []Write
	Last      bool
	Share     *Share
	Run       int // tells it from the statement's other runs of shares

	Table           catalog.ID
	Index           int
	Key             string
	Span            table.Span
	Reverse         bool
	Limit           int // of rows to scan or numbers to draw
	Row             value.Row
	Wait            plan.Wait
	Exclusive       bool
	Version         uint64 // of the catalog that it was bound under
	Change          []byte // in JSON
	Clock           int64
	Pact            *engine.Pact
	Haste           Haste
	After, Followed uint64 // the position and the cut between which to take
	Final           bool   // it commits, so to lose its answer leaves an outcome unknown

	Invocation *Invocation
	Want       *Want
}

// Terms is what a branch must know of its transaction.
type Terms struct {
	Isolation   Isolation
	LockTimeout time.Duration
	Interactive bool // it may wait for its client
	Spanning    bool // it may have locks elsewhere, and so be in a deadlock that no one partition sees
}

// Start is what a statement will do in a partition.
type Start struct {
	Reads   []catalog.ID
	Single  bool
	Writes  bool
	Reveals bool // it tells its client of the rows that it locks
	Local   bool // any copy will do, however far behind
	Stamp   *Stamp

	Aligned  bool   // it also reads elsewhere, and must see this partition as it was when it had
	Followed uint64 // so many decisions
}

// Write replaces a row, as Statement.Write does.
type Write struct {
	Table         catalog.ID
	Before, After value.Row
	Number        uint32 // of an event, in its transaction
}

// Answer is the outcome of a call.
type Answer struct {
	Node string
	Standing

	Failure  *sqlerr.Error
	Moved    bool // the failure is that the node is not the owner, and has nothing of the branch
	Outdated bool // it is that the partition has gone past the call's version or cut

	Rows     []value.Row
	Keys     []string // of the rows that were scanned
	More     bool
	Own      bool
	Written  int64
	Declined bool // the share cannot be run here
	Numbers  []int64
	Vote     engine.Vote
	Position uint64 // of a commit
	Urgent   bool   // it is to wait for a collection
	Haul     *engine.Haul
}

// Standing is what a branch has that lasts until its transaction ends.
type Standing struct {
	Held    bool // anything
	Locks   bool
	Binding bool // anything that the commit depends on
	Dirty   bool
	Ordered bool // it has events, definitions, a time or rows that expire, which must take effect before what its client does next
}

var (
	// ErrMoved ends a transaction that has lost the owner of any of its work.
	ErrMoved error = sqlerr.New(sqlerr.SerializationFailure, "the transaction was rolled back, as its node is no longer the owner").
			WithHint("Try the transaction again.")
	// ErrOutdated ends one whose node was behind a partition.
	ErrOutdated error = sqlerr.New(sqlerr.SerializationFailure, "definitions or partitions changed as the statement began").
			WithHint("Try the transaction again.")
)

// Err returns the failure, or nil.
func (a *Answer) Err() error {
	switch {
	case a.Moved:
		return ErrMoved
	case a.Outdated:
		return ErrOutdated
	case a.Failure != nil:
		return a.Failure
	}
	return nil
}

// firstError prefers one that is the statement's own to one that a retry might cure.
func firstError(answers []Answer) (err error) {
	for i := range answers {
		if a := &answers[i]; a.Failure != nil && !a.Moved && !a.Outdated {
			return a.Failure
		} else if err == nil {
			err = a.Err()
		}
	}
	return err
}
