package replica

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// A tenure is one stretch of ownership, from a claim to the first doubt. To lead Raft is not enough: only a claim
// shows that all earlier records have been applied.
type tenure struct {
	term      uint64
	life      context.Context // ends once no more of its records are to be sent
	depose    context.CancelCauseFunc
	overtaken chan struct{} // closed by the applier, which then waits for over, before it applies another's record
	over      chan struct{} // closed once every proposal has its answer and the machine's user has been told
	announced atomic.Bool   // the user knows of it

	last  link   // of the record that was sent last; this and index belong to the proposer
	index uint64 // of the record that was applied last
}

func newTenure(claim *raft.Log, at link) *tenure {
	t := &tenure{term: claim.Term, index: claim.Index, last: at, overtaken: make(chan struct{}), over: make(chan struct{})}
	t.life, t.depose = context.WithCancelCause(context.Background())
	return t
}

var errNotOwner = sqlerr.New(sqlerr.CannotConnectNow, "this node does not own the log").WithHint("Try again.")

// ownership is whether this node owns the log, and who is to be told.
type ownership struct {
	tenure  atomic.Pointer[tenure] // nil unless it does
	changed signal
	resign  chan struct{} // asks the owner to pass the log on

	telling sync.Mutex
	owned   bool
	tell    func(owned bool)
}

// OnOwnership has changed called with true when this node has claimed the log, and with false when it has lost it.
// The calls alternate, start with true, and never overlap. If the node is the owner already, as a lone node always
// is, the first is made before OnOwnership returns. It may be called once.
//
// At true, the machine has applied every record of every earlier owner, nothing but this node's own proposals will be
// applied until the next false has returned, and Propose is accepted (also from within changed).
//
// At false, every proposal that was accepted has had its answer. Those that got 40003 may still be applied, at any
// time before the next true. Propose fails with 57P03 from the first failure until the next true, which waits for
// changed to return. So changed(false) must see to it that nothing worked out before it is proposed after it, and must
// not wait for the machine. Close makes no call.
func (r *Replica) OnOwnership(changed func(owned bool)) {
	o := &r.ownership
	o.telling.Lock()
	defer o.telling.Unlock()
	if o.tell = changed; o.owned {
		changed(true)
	}
}

func (o *ownership) announce(owned bool) {
	o.telling.Lock()
	defer o.telling.Unlock()
	if o.owned = owned; o.tell != nil {
		o.tell(owned)
	}
}

// held reports whether this node owns the log, and its user knows.
func (o *ownership) held() bool {
	t := o.tenure.Load()
	return t != nil && t.announced.Load()
}

// own claims the log whenever Raft makes this node its leader.
func (r *Replica) own() {
	for resigned := false; r.Err() == nil; {
		if r.raft.State() != raft.Leader {
			resigned = false
			select {
			case <-r.raft.LeaderCh():
			case <-r.life.Done():
			}
			continue
		}
		if c := r.cluster; c != nil && (resigned || c.leaving.Load()) && c.passOn() {
			continue
		}
		if t, err := r.proposer.claim(); err == nil {
			resigned = r.hold(t)
		} else {
			bell.Pause(r.life, retryPause)
		}
	}
}

// hold lasts for a tenure, and reports whether that was given up freely.
func (r *Replica) hold(t *tenure) (resigned bool) {
	o := &r.ownership
	defer close(t.over)
	r.proposer.accept(t)
	o.tenure.Store(t)
	o.announce(true)
	t.announced.Store(true)
	o.changed.fire()
	if r.root != nil && r.cluster != nil {
		r.cluster.changed.fire() // for Term
	}

	for !resigned && t.life.Err() == nil && r.life.Err() == nil && r.leads(t.term) {
		select {
		case <-o.resign:
			resigned = true
		case <-r.raft.LeaderCh():
		case <-t.life.Done():
		case <-r.life.Done():
		}
	}

	r.proposer.drain()
	t.depose(errNotOwner)
	o.tenure.Store(nil)
	o.changed.fire()
	if r.Err() == nil || r.cluster != nil && r.fuse.err() != nil { // alone, a failure leaves no other owner to turn to
		o.announce(false)
	}
	return resigned
}

// leads reports whether this node believes that it is Raft's leader in that term. After a pause it may be wrong.
func (r *Replica) leads(term uint64) bool {
	return r.raft.State() == raft.Leader && r.raft.CurrentTerm() == term
}
