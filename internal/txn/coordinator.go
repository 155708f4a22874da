package txn

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"

	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Coordinator knows where a session's branches are, and ends them together. It is a Router that keeps each call with its
// branch. Its methods may be called on nil, which has no branches.
type Coordinator struct {
	router Router
	// Interactive reports whether the transaction may wait for its client. It may be nil.
	Interactive func() bool

	branches []place // those that are held
	marks    int     // the savepoints so far, of all transactions
	lost     bool    // a branch has been
}

type place struct {
	partition int
	node      string
	Standing
}

// NewCoordinator returns one whose transaction has done nothing.
func NewCoordinator(router Router) *Coordinator { return &Coordinator{router: router} }

// Holds reports whether the transaction has, or has lost, any branch.
func (c *Coordinator) Holds() bool { return c != nil && (len(c.branches) > 0 || c.lost) }

// HoldsLocks reports whether other transactions may have to wait for a branch.
func (c *Coordinator) HoldsLocks() bool {
	return c != nil && slices.ContainsFunc(c.branches, func(p place) bool { return p.Locks })
}

func (c *Coordinator) find(partition int) int {
	return slices.IndexFunc(c.branches, func(p place) bool { return p.partition == partition })
}

// Ask implements Router.
func (c *Coordinator) Ask(ctx context.Context, calls []Call) []Answer {
	for i := range calls {
		call := &calls[i]
		call.Mark = cmp.Or(call.Mark, c.marks)
		call.Interactive = c.Interactive != nil && c.Interactive()
		call.Spanning = call.Spanning || len(calls) > 1
		for _, p := range c.branches {
			if p.partition != call.Partition {
				call.Spanning = call.Spanning || p.Locks
			} else if call.needsSite() {
				call.Node, call.Held = p.node, true
			}
		}
	}
	answers := c.router.Ask(ctx, calls)
	for i := range answers {
		c.note(&calls[i], &answers[i])
	}
	return answers
}

func (c *Coordinator) note(call *Call, answer *Answer) {
	switch at := c.find(call.Partition); {
	case at < 0 && answer.Held:
		c.branches = append(c.branches, place{call.Partition, answer.Node, answer.Standing})
	case at < 0 || call.Node != c.branches[at].node:
	case answer.Held:
		c.branches[at].Standing = answer.Standing
	default:
		c.lost = true
	}
}

// Tell implements Router.
func (c *Coordinator) Tell(calls []Call) { c.router.Tell(calls) }

// callsTo returns a call like the one given for each of some branches.
func callsTo(branches []place, call Call) []Call {
	calls := make([]Call, len(branches))
	for i, p := range branches {
		calls[i] = call
		calls[i].Partition, calls[i].Node, calls[i].Held = p.partition, p.node, true
	}
	return calls
}

// mark numbers a savepoint. A branch hears of it with its next call.
func (c *Coordinator) mark() int {
	if c == nil {
		return 0
	}
	c.marks++
	return c.marks
}

// undo goes back to a savepoint. A branch that cannot is lost.
func (c *Coordinator) undo(mark int) {
	if c.Holds() && firstError(c.Ask(context.Background(), callsTo(c.branches, Call{Op: OpUndo, Mark: mark}))) != nil {
		c.lost = true
	}
}

func (c *Coordinator) rollback() {
	if c == nil {
		return
	}
	if len(c.branches) > 0 {
		c.router.Tell(callsTo(c.branches, Call{Op: OpRollback}))
	}
	c.branches, c.lost = c.branches[:0], false
}

// Home is a transaction's part in partition 0.
type Home struct {
	Binding, Dirty bool
	// Commit ends it, with a decision if there is one. It is not called if a branch fails first.
	Commit func(decision *engine.Pact) error
}

// Commit ends all parts of the transaction as one. It needs partition 0 only if it depends on more than one.
func (c *Coordinator) Commit(home Home) error {
	defer c.rollback()
	if c.lost {
		return ErrMoved
	}
	dirty := home.Dirty || slices.ContainsFunc(c.branches, func(p place) bool { return p.Dirty })
	binding := slices.DeleteFunc(slices.Clone(c.branches), func(p place) bool { return !p.Binding })
	if dirty && (len(binding) > 1 || len(binding) == 1 && home.Binding) {
		return c.agree(binding, home)
	}
	if err := home.Commit(nil); err != nil || len(binding) == 0 {
		return err
	}
	return firstError(c.conclude(binding, Call{Op: OpCommit, Final: dirty}))
}

// conclude makes the last call of some branches.
func (c *Coordinator) conclude(branches []place, call Call) []Answer {
	c.branches = slices.DeleteFunc(c.branches, func(p place) bool { return p.Binding })
	return c.router.Ask(context.Background(), callsTo(branches, call))
}

// agree has the branches prepare, and partition 0 decide.
func (c *Coordinator) agree(branches []place, home Home) error {
	ctx, id := context.Background(), rand.Uint64()
	answers := c.conclude(branches, Call{Op: OpPrepare, Pact: &engine.Pact{Txn: id}})
	if err := firstError(answers); err != nil {
		var ready []place
		for i := range answers {
			if answers[i].Err() == nil {
				ready = append(ready, branches[i])
			}
		}
		c.router.Ask(ctx, callsTo(ready, Call{Op: OpAbandon})) // so that the next try does not meet its locks
		return err
	}

	decision := &engine.Pact{Stage: engine.Decide, Txn: id}
	for i := range answers {
		decision.Votes = append(decision.Votes, answers[i].Vote)
	}
	var err error
	if home.Binding {
		err = home.Commit(decision)
	} else if err = home.Commit(nil); err == nil {
		err = firstError(c.router.Ask(ctx, []Call{{Op: OpRecord, Pact: decision, Final: true}}))
	}
	switch {
	case sqlerr.Is(err, sqlerr.SerializationFailure) || sqlerr.Is(err, sqlerr.CannotConnectNow):
		c.router.Ask(ctx, callsTo(branches, Call{Op: OpAbandon}))
	case err != nil:
		c.router.Tell(callsTo(branches, Call{Op: OpDoubt}))
	case slices.ContainsFunc(branches, func(p place) bool { return p.Ordered }): // if this fails, they soon follow anyway
		calls := make([]Call, len(branches))
		for i, p := range branches {
			calls[i] = Call{Op: OpCatchUp, Partition: p.partition}
		}
		c.router.Ask(ctx, calls)
	}
	return err
}
