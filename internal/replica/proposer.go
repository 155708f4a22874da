package replica

import (
	"cmp"
	"math/rand/v2"
	"sync"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/sqlerr"
)

type proposal struct {
	payload []byte
	done    func(error)
}

// proposer is group commit. One record is in flight at a time, and whatever arrives meanwhile shares the next.
// Its goroutine lives only while there is work.
type proposer struct {
	raft        *raft.Raft
	applier     *applier
	fuse        *fuse
	recordBytes int

	mu      sync.Mutex
	waiting []proposal
	late    []proposal // made after close, and refused once all that are waiting have their answer
	running bool
	closed  bool

	// These belong to the running goroutine.
	last   link
	record []byte // reused: Raft is done with a record once it is applied
	spare  []proposal
}

func newProposer(group *raft.Raft, applier *applier, fuse *fuse, recordBytes int) *proposer {
	return &proposer{raft: group, applier: applier, fuse: fuse, recordBytes: recordBytes}
}

// claim starts this owner's chain. When it returns, every earlier record has been applied.
func (p *proposer) claim() error {
	p.last = link{Claim: rand.Uint64()}
	return p.send(startRecord(nil, p.last))
}

func (p *proposer) propose(payload []byte, done func(error)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		p.late = append(p.late, proposal{payload, done})
	} else {
		p.waiting = append(p.waiting, proposal{payload, done})
	}
	if !p.running {
		p.running = true
		go p.run()
	}
}

// close refuses later proposals and waits for the earlier ones.
func (p *proposer) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	drained := make(chan struct{})
	p.propose(nil, func(error) { close(drained) })
	<-drained
}

func (p *proposer) run() {
	for {
		p.mu.Lock()
		batch, late := p.waiting, p.late
		if len(batch)+len(late) == 0 {
			p.running = false
			p.mu.Unlock()
			return
		}
		p.waiting, p.late = p.spare, nil
		p.mu.Unlock()

		p.commit(batch)
		for _, refused := range late {
			refused.done(errClosed)
		}
		clear(batch)
		p.spare = batch[:0]
	}
}

// commit logs a batch, in one record if it fits, and sees that each proposal has its answer.
func (p *proposer) commit(batch []proposal) {
	p.applier.unanswered = batch
	unsent := batch
	for len(unsent) > 0 && p.fuse.err() == nil {
		unsent = p.pack(unsent)
		if err := p.send(p.record); err != nil {
			_ = p.fuse.blow(err)
		}
	}
	failed := p.applier.unanswered
	for i, proposal := range failed {
		if i < len(failed)-len(unsent) {
			proposal.done(outcomeUnknown(p.fuse.err()))
		} else {
			proposal.done(p.fuse.err())
		}
	}
}

// pack fills the next record, and returns the proposals that are not yet wholly in one.
func (p *proposer) pack(unsent []proposal) []proposal {
	p.last = p.last.next()
	p.record = startRecord(p.record, p.last)
	for len(unsent) > 0 && hasRoom(p.record, p.recordBytes) {
		first := &unsent[0]
		if p.record, first.payload = appendPiece(p.record, first.payload, p.recordBytes); len(first.payload) == 0 {
			first.payload, unsent = nil, unsent[1:]
		}
	}
	return unsent
}

// send returns when a record has been applied, or will not be.
func (p *proposer) send(record []byte) error {
	err := p.raft.Apply(sealRecord(record), 0).Error()
	if err == nil && p.applier.last != p.last {
		err = sqlerr.New(sqlerr.InternalError, "another owner has claimed the log")
	}
	return cmp.Or(p.fuse.err(), err)
}

func outcomeUnknown(cause error) error {
	e := sqlerr.From(cause)
	return sqlerr.New(sqlerr.StatementCompletionUnknown, "the outcome of the commit is unknown: %s", e.Message).
		WithHint("Remove the cause, restart, and look whether the change is there.")
}
