package engine

import (
	"fmt"
	"maps"
	"slices"
)

// A transaction across partitions is prepared in the log of each, and decided in that of partition 0. Each then follows
// the decisions that involve it, in their order. To be rid of transactions that may never be decided, a partition has
// its fence raised in partition 0, which refuses those that were prepared under a lower one.

// Pact is a step in the life of such a transaction.
type Pact struct {
	Stage Stage
	Txn   uint64
	Votes []Vote  // one for each partition in a decision; else one, or none
	Work  *Commit // that is prepared
}

// Stage is what a Pact does. Its values are stored.
type Stage uint8

// The stages.
const (
	Prepare  Stage = 1
	Decide   Stage = 2 // in partition 0
	Follow   Stage = 3
	Abandon  Stage = 4
	Fence    Stage = 5 // in partition 0: raise the partition's fence above that of the vote
	standing Stage = 6 // in a checkpoint: each partition's fence, and its decisions before those that come next
)

// Vote is what a partition says as it prepares.
type Vote struct {
	Partition int
	Fence     uint64
	Followed  uint64 // so many decisions, which partition 0 need no longer keep
}

// Cut counts, for each partition, the decisions that have involved it. Partition 0 has the whole of it, and another
// only its own entry. States may be combined where they agree in it. A Cut is never changed.
type Cut []uint64

// Of returns a partition's entry.
func (c Cut) Of(partition int) uint64 {
	if partition >= len(c) {
		return 0
	}
	return c[partition]
}

func (c Cut) with(partition int, count uint64) Cut {
	next := make(Cut, max(len(c), partition+1))
	copy(next, c)
	next[partition] = count
	return next
}

// pacts is an engine's part in them.
type pacts struct {
	cut      Cut
	fences   Cut              // in partition 0
	decided  map[int][]uint64 // likewise: the last transactions of each partition, which it may not have followed
	prepared map[uint64]*Pact

	past    []*pastState  // oldest first; not logged
	changed chan struct{} // nil unless somebody is waiting
}

// withPact returns what a commit does: itself, or also the work of the transaction that it follows.
func (e *Engine) withPact(c *Commit) (*Commit, error) {
	at := slices.IndexFunc(c.Steps, func(step Step) bool { return step.Pact != nil && step.Pact.Stage == Follow })
	if at < 0 {
		return c, nil
	}
	p := e.prepared[c.Steps[at].Pact.Txn]
	if p == nil {
		return nil, fmt.Errorf("partition %d follows a transaction that it has not prepared", e.config.Partition)
	}
	e.notePast()
	return &Commit{Clock: max(c.Clock, p.Work.Clock), Steps: slices.Concat(c.Steps, p.Work.Steps), Events: p.Work.Events}, nil
}

// pactTxn returns the transaction that a commit decides or follows, or 0.
func (c *Commit) pactTxn() uint64 {
	for i := range c.Steps {
		if p := c.Steps[i].Pact; p != nil && (p.Stage == Decide || p.Stage == Follow) {
			return p.Txn
		}
	}
	return 0
}

func (e *Engine) notePact(p *Pact) {
	switch p.Stage {
	case Prepare:
		e.prepared[p.Txn] = p
		return
	case Decide:
		for _, v := range p.Votes {
			count, kept := e.cut.Of(v.Partition), e.decided[v.Partition]
			e.decided[v.Partition] = append(kept[max(0, len(kept)-int(count-v.Followed)):], p.Txn)
			e.cut = e.cut.with(v.Partition, count+1)
		}
	case Follow:
		delete(e.prepared, p.Txn)
		e.cut = e.cut.with(e.config.Partition, e.cut.Of(e.config.Partition)+1)
	case Abandon:
		delete(e.prepared, p.Txn)
	case Fence:
		v := p.Votes[0]
		e.fences = e.fences.with(v.Partition, max(e.fences.Of(v.Partition), v.Fence+1))
	case standing:
		for _, v := range p.Votes {
			e.cut, e.fences = e.cut.with(v.Partition, v.Followed), e.fences.with(v.Partition, v.Fence)
		}
	}
	e.signalCut()
}

func (p *pacts) nextCut() <-chan struct{} {
	if p.changed == nil {
		p.changed = make(chan struct{})
	}
	return p.changed
}

func (p *pacts) signalCut() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

func (p *pacts) forgetPacts() {
	p.signalCut()
	*p = pacts{decided: map[int][]uint64{}, prepared: map[uint64]*Pact{}}
}

// ForgetPast frees the rows that only past states have. A reader that needed one starts again.
func (e *Engine) ForgetPast() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.past = nil
}

// savePacts returns the steps that rebuild the logged part.
func (p *pacts) savePacts() (steps []Step) {
	for partition := 1; partition < max(len(p.cut), len(p.fences)); partition++ {
		kept := p.decided[partition]
		votes := []Vote{{partition, p.fences.Of(partition), p.cut.Of(partition) - uint64(len(kept))}}
		steps = append(steps, Step{Pact: &Pact{Stage: standing, Votes: votes}})
		for _, txn := range kept {
			steps = append(steps, Step{Pact: &Pact{Stage: Decide, Txn: txn, Votes: votes}})
		}
	}
	for _, txn := range slices.Sorted(maps.Keys(p.prepared)) {
		steps = append(steps, Step{Pact: p.prepared[txn]})
	}
	return steps
}

// Partition is the engine's number.
func (e *Engine) Partition() int { return e.config.Partition }

// Cut returns the present one.
func (e *Engine) Cut() Cut {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.cut
}

// CutChanged returns a channel that is closed when the cut or a fence may next have changed. Take it before looking.
func (e *Engine) CutChanged() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.nextCut()
}

// Fences returns that of each partition, as partition 0 has them.
func (e *Engine) Fences() Cut {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.fences
}

// Decided asks partition 0 for the transactions that another is to follow after so many, and for its fence. Any other
// that it has prepared under a lower fence will never be decided. If it is out of date, it gets neither.
func (e *Engine) Decided(partition int, followed uint64) (txns []uint64, fence uint64) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	kept, lag := e.decided[partition], int(e.cut.Of(partition)-followed)
	if lag < 0 || lag > len(kept) {
		return nil, 0
	}
	return slices.Clone(kept[len(kept)-lag:]), e.fences.Of(partition)
}

// Prepared returns the transactions that are neither followed nor abandoned.
func (e *Engine) Prepared() []*Pact {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.Collect(maps.Values(e.prepared))
}

func appendPact(b []byte, p *Pact) (_ []byte, err error) {
	b = appendNumbers(b, uint64(p.Stage), p.Txn, uint64(len(p.Votes)))
	for _, v := range p.Votes {
		b = appendNumbers(b, uint64(v.Partition), v.Fence, v.Followed)
	}
	var work []byte
	if p.Work != nil {
		work, err = p.Work.Encode()
	}
	return append(appendNumbers(b, uint64(len(work))), work...), err
}

func (d *decoder) pact() *Pact {
	p := &Pact{Stage: Stage(d.unsigned()), Txn: d.unsigned()}
	for range d.length() {
		p.Votes = append(p.Votes, Vote{int(d.unsigned()), d.unsigned(), d.unsigned()})
	}
	if work := d.bytes(); len(work) > 0 {
		var err error
		if p.Work, err = Decode(work); err != nil {
			d.fail(err)
		}
	}
	return p
}
