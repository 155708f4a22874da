package replica

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/sqlerr"
)

type proposal struct {
	payload []byte
	packed  int          // of its bytes are in records
	apply   func() error // may be nil
	done    func(error)
	tenure  *tenure // in which it was made; nil if in none
}

// proposer is group commit. One record is in flight at a time, and whatever arrives meanwhile shares the next.
// Its goroutine lives only while there is work.
type proposer struct {
	replica *Replica

	mu      sync.Mutex
	waiting []proposal
	tenure  *tenure // nil while proposals are refused
	running bool

	// These belong to the running goroutine.
	record []byte // reused: Raft is done with a record once it is applied
	spare  []proposal
}

// inFlight marks an entry whose proposer is still waiting for it. The log store keeps no extensions, so the mark is
// gone from one that is applied later, or elsewhere.
var inFlight = []byte{1}

// claim starts a chain. When it returns, every earlier record has been applied.
func (p *proposer) claim() (*tenure, error) {
	record := sealRecord(startRecord(nil, link{Claim: rand.Uint64()}))
	future := p.replica.raft.ApplyLog(raft.Log{Data: record, Extensions: inFlight}, 0)
	if err := future.Error(); err != nil {
		return nil, err
	}
	t, ok := future.Response().(*tenure)
	if !ok {
		return nil, p.replica.fuse.err()
	}
	p.publish(t)
	return t, nil
}

// accept has later proposals made in a tenure, or refused if it is nil.
func (p *proposer) accept(t *tenure) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tenure = t
}

func (p *proposer) propose(payload []byte, apply func() error, done func(error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, proposal{payload: payload, apply: apply, done: done, tenure: p.tenure})
	if !p.running {
		p.running = true
		go p.run()
	}
}

// drain refuses later proposals and waits for the earlier ones.
func (p *proposer) drain() {
	p.accept(nil)
	drained := make(chan struct{})
	p.propose(nil, nil, func(error) { close(drained) })
	<-drained
}

func (p *proposer) run() {
	var served *tenure
	for {
		p.mu.Lock()
		batch := p.waiting
		if len(batch) == 0 {
			p.publish(served)
			p.running = false
			p.mu.Unlock()
			return
		}
		p.waiting = p.spare
		p.mu.Unlock()

		for rest := batch; len(rest) > 0; {
			t, n := rest[0].tenure, 1
			for n < len(rest) && rest[n].tenure == t {
				n++
			}
			p.commit(t, rest[:n])
			served, rest = cmp.Or(t, served), rest[n:]
		}
		clear(batch)
		p.spare = batch[:0]
	}
}

// publish tells the others how far a tenure's records are committed, when no next record is there to carry the news.
func (p *proposer) publish(t *tenure) {
	if c := p.replica.cluster; c != nil && t != nil {
		c.transport.publish(t.term, t.index)
	}
}

// commit logs a batch, in one record if it fits, and sees that each proposal has its answer.
func (p *proposer) commit(t *tenure, batch []proposal) {
	r := p.replica
	failed, doubtful := batch, 0
	var cause error
	if t != nil && t.life.Err() == nil {
		r.applier.unanswered = batch
		unsent := batch
		for len(unsent) > 0 && cause == nil && r.fuse.err() == nil {
			unsent = p.pack(t, unsent)
			cause = p.send(t)
		}
		if failed, r.applier.unanswered = r.applier.unanswered, nil; cause != nil {
			p.record = nil // Raft may yet read it
			t.depose(errNotOwner)
			if !neverApplied(cause) {
				doubtful = len(failed) - len(unsent)
			}
		}
	}
	for i, proposal := range failed {
		if i < doubtful {
			proposal.done(outcomeUnknown(r.fuse.err()))
		} else {
			proposal.done(cmp.Or(r.Err(), error(errNotOwner)))
		}
	}
}

// pack fills the next record, and returns the proposals that are not yet wholly in one.
func (p *proposer) pack(t *tenure, unsent []proposal) []proposal {
	limit := p.replica.config.recordBytes
	t.last = t.last.next()
	p.record = startRecord(p.record, t.last)
	for len(unsent) > 0 && hasRoom(p.record, limit) {
		first := &unsent[0]
		var rest []byte
		p.record, rest = appendPiece(p.record, first.payload[first.packed:], limit)
		if first.packed = len(first.payload) - len(rest); len(rest) == 0 {
			unsent = unsent[1:]
		}
	}
	return unsent
}

// send returns nil once the record has been applied. After an error the applier will answer none of its proposals.
func (p *proposer) send(t *tenure) error {
	r, entry := p.replica, raft.Log{Data: sealRecord(p.record), Extensions: inFlight}
	var index uint64
	var err error
	if r.cluster == nil {
		index, err = p.apply(entry)
	} else {
		index, err = p.applyUnless(t.overtaken, entry)
	}
	if err = cmp.Or(r.fuse.err(), err); err == nil {
		t.index = index
	}
	return err
}

func (p *proposer) apply(entry raft.Log) (index uint64, err error) {
	future := p.replica.raft.ApplyLog(entry, 0)
	if err := future.Error(); err != nil {
		return 0, err
	}
	err, _ = future.Response().(error)
	return future.Index(), err
}

// applyUnless stops waiting when the applier begins to wait for the proposer, since Raft may be waiting for the applier.
func (p *proposer) applyUnless(overtaken <-chan struct{}, entry raft.Log) (uint64, error) {
	var index uint64
	applied := make(chan error, 1)
	go func() {
		var err error
		index, err = p.apply(entry)
		applied <- err
	}()
	select {
	case err := <-applied:
		return index, err
	case <-overtaken:
		return 0, raft.ErrLeadershipLost
	}
}

func neverApplied(err error) bool {
	return errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrLeadershipTransferInProgress) || errors.Is(err, errSkipped)
}

// outcomeUnknown is the answer to a proposal that may be in the log. failure is what stopped the replica, if anything.
func outcomeUnknown(failure error) error {
	cause, hint := "the owner lost touch with the majority", "Look whether the change is there."
	if failure != nil {
		cause, hint = sqlerr.From(failure).Message, "Remove the cause, restart, and look whether the change is there."
	}
	return sqlerr.New(sqlerr.StatementCompletionUnknown, "the outcome of the commit is unknown: %s", cause).WithHint("%s", hint)
}
