package engine

import (
	"cmp"
	"slices"
)

// Collection is what all partitions have dispatched up to one cut, in the order in which partition 0 merges it. As it
// has all of a transaction or none, no merge sees one half done. It counts only if it starts where the last one ended.
type Collection struct {
	From, To Cut // the position of each partition
	Turns    []Dispatch
	Leap     int64 // that it completes, or 0
}

// Round is the making of a collection.
type Round struct {
	From    Cut // the position of each partition that has been collected
	Cut     Cut // that each is to be taken at
	Queries int // that are Merged

	own     Haul
	version uint64
	adopts  bool
	leap    int64
}

// Round begins one in partition 0. It returns nil if there are no Merged queries.
func (e *Engine) Round() *Round {
	e.mu.RLock()
	r := &Round{
		From: e.collected, Cut: e.cut, Queries: len(e.portions),
		version: e.Catalog().Version(), adopts: e.Adopting(), leap: e.leap.Load(),
	}
	queue := e.dispatches.queue
	e.mu.RUnlock()
	if r.Queries == 0 && !r.adopts { // and so no leap
		return nil
	}
	r.own = newHaul(r.From.Of(0), queue)
	return r
}

// Collected returns the position up to which partition 0 has what another has dispatched.
func (e *Engine) Collected(partition int) uint64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.collected.Of(partition)
}

// Stirred returns a number that rises with each commit of partition 0 that gives a collection anything to do.
func (e *Engine) Stirred() uint64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	sum := e.collected.Of(0)
	if n := len(e.dispatches.queue); n > 0 {
		sum = e.dispatches.queue[n-1].Position
	}
	for _, decisions := range e.cut {
		sum += decisions
	}
	return sum
}

// Finish is given the haul of each partition from 1 on. It returns nil if there is nothing to log.
func (r *Round) Finish(hauls []Haul) *Collection {
	hauls = slices.Insert(hauls, 0, r.own)
	c, moved := &Collection{From: r.From, Leap: r.leap}, r.leap != 0
	for partition, h := range hauls {
		c.To, moved = append(c.To, h.To), moved || h.To != r.From.Of(partition)
	}
	pick := func(manner Manner, current bool) [][]Dispatch {
		queues := make([][]Dispatch, len(hauls))
		for i, h := range hauls {
			for _, d := range h.Dispatches {
				if d.Manner == manner && d.Version == r.version == current {
					queues[i] = append(queues[i], d)
				}
			}
		}
		return queues
	}
	merge := func(current bool) {
		for _, together := range interleave(pick(inOrder, current)) {
			c.Turns = append(c.Turns, turn(inOrder, together))
		}
		if sums := slices.Concat(pick(inSum, current)...); len(sums) > 0 {
			c.Turns = append(c.Turns, turn(inSum, sums))
		}
	}
	if r.adopts {
		merge(false)
		c.Turns = append(c.Turns, turn(atChange, slices.Concat(pick(atChange, true)...)))
	} else if !moved {
		return nil
	}
	merge(true)
	return c
}

// interleave returns the commits of some queues in an order that keeps that of each, with the parts of a transaction
// together. There is one, as all partitions follow decisions in the same order. Where it has a choice, it goes by time.
func interleave(queues [][]Dispatch) (commits [][]Dispatch) {
	behind := map[uint64]int{} // the parts of each transaction that are not yet first in their queue
	for _, queue := range queues {
		for _, d := range queue[min(1, len(queue)):] {
			behind[d.Txn]++
		}
	}
	for {
		var next *Dispatch
		for _, queue := range queues {
			if len(queue) > 0 && (queue[0].Txn == 0 || behind[queue[0].Txn] == 0) && (next == nil || queue[0].Clock < next.Clock) {
				next = &queue[0]
			}
		}
		if next == nil {
			return commits
		}
		var together []Dispatch
		for i, queue := range queues {
			if len(queue) > 0 && (&queue[0] == next || next.Txn != 0 && queue[0].Txn == next.Txn) {
				if together, queues[i] = append(together, queue[0]), queue[1:]; len(queue) > 1 {
					behind[queue[1].Txn]--
				}
			}
		}
		commits = append(commits, together)
	}
}

// turn makes one dispatch of several. What has the same moment and source stays in its order.
func turn(manner Manner, parts []Dispatch) Dispatch {
	var outputs []Output
	for _, d := range parts {
		outputs = append(outputs, d.Outputs...)
	}
	slices.SortStableFunc(outputs, func(a, b Output) int {
		return cmp.Or(a.compare(b.Moment), cmp.Compare(min(a.Kind, shareOccurred), min(b.Kind, shareOccurred)),
			cmp.Compare(a.Query, b.Query), cmp.Compare(a.Share, b.Share))
	})
	return Dispatch{Manner: manner, Outputs: outputs}
}

// takeIn gives the merges what a commit has for them, which may be nil.
func (e *Engine) takeIn(c *Collection) error {
	if c == nil || !slices.Equal(c.From, e.collected) {
		return nil
	}
	e.collected = c.To
	e.dispatches.trim(c.To.Of(0))
	for _, turn := range c.Turns {
		work := e.absorb
		if turn.Manner == atChange {
			work = e.adoptChange
		}
		if err := work(turn.Outputs); err != nil {
			return err
		}
	}
	if e.leap.CompareAndSwap(c.Leap, 0) {
		e.advance(c.Leap)
	}
	e.advance(e.clock) // a gate may have been given its keys
	return nil
}

// If the manual clock leapt in partition 0 at once, what timers in the others give on the way would come too late for
// its windows. So its Step.Leap is only noted, and made bit by bit with the next collection, or before anything else.

// DefersLeaps reports whether any share could give such a thing.
func (e *Engine) DefersLeaps() bool { return e.timedShares.Load() }

// owedLeap returns a time that a commit must first move the clock to, or 0.
func (e *Engine) owedLeap(c *Commit) int64 {
	if e.leap.Load() == 0 || slices.ContainsFunc(c.Steps, func(step Step) bool { return step.Collection != nil }) {
		return 0
	}
	return e.leap.Swap(0)
}

func appendCollection(b []byte, c *Collection) []byte {
	for _, positions := range []Cut{c.From, c.To} {
		b = appendNumbers(appendNumbers(b, uint64(len(positions))), positions...)
	}
	b = appendNumbers(b, uint64(c.Leap), uint64(len(c.Turns)))
	for i := range c.Turns {
		b = appendDispatch(b, &c.Turns[i])
	}
	return b
}

func (d *decoder) collection() *Collection {
	c := new(Collection)
	for _, positions := range []*Cut{&c.From, &c.To} {
		for range d.length() {
			*positions = append(*positions, d.unsigned())
		}
	}
	c.Leap = int64(d.unsigned())
	for range d.length() {
		c.Turns = append(c.Turns, d.dispatch())
	}
	return c
}
