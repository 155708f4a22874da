package engine

import (
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// What the shares of Merged queries give waits in a queue until partition 0 has collected it. Every copy of a partition
// makes the same queue from its log, so whichever owns it can go on from any position.

// Output is one thing that a share has given.
type Output struct {
	Query     catalog.ID
	Share     uint16
	Partition uint8
	Kind      OutputKind
	Weight    int32
	Moment
	Row value.Row
}

// Moment places an output among all that its transaction has caused in any partition. Those of one moment are one step.
type Moment struct {
	At     int64  // on the clock, if that is the same in all of them or a timer has fired; else never
	Number uint32 // of the last event, or 0
}

func (m Moment) compare(other Moment) int {
	return cmp.Or(cmp.Compare(m.At, other.At), cmp.Compare(m.Number, other.Number))
}

// OutputKind is what an Output says. Its values are stored.
type OutputKind uint8

const (
	shareStarted  OutputKind = 1 // its rows are those that follow, and no others
	shareChanged  OutputKind = 2
	shareFailed   OutputKind = 3 // Row is its fault, or empty if it has none any more; with a Weight it has halted
	shareRecalled OutputKind = 4 // an event of its history, At its own time
	shareOccurred OutputKind = 5
	shareSkipped  OutputKind = 6 // Row is a fault, and the stream and the event that it was for
)

// outputBytes is what an Output takes besides its row.
const outputBytes = 40

// Dispatch is some outputs of one commit.
type Dispatch struct {
	Position, Followed uint64 // that the commit has left the partition at
	Txn                uint64 // if it is across partitions
	Version            uint64 // of the catalog whose queries they are from
	Clock              int64
	Manner             Manner
	Outputs            []Output
}

// Manner is how a dispatch is to be merged. Its values are stored.
type Manner uint8

const (
	inOrder  Manner = 0
	inSum    Manner = 1 // the merge depends only on its present rows, so commits may be added up
	atChange Manner = 2 // it is of the shares that a change of the catalog has started
)

// maxDispatchedBytes is how much may wait before a partition's commits are held up.
const maxDispatchedBytes = 16 << 20

// dispatches is the queue.
type dispatches struct {
	open   [atChange + 1][]Output // of the present commit, by Manner
	txn    uint64                 // likewise
	number uint32                 // of its present event

	queue  []Dispatch
	bytes  int
	urgent atomic.Uint64 // the position of the last that its commit is to wait for, or 0 if that has been collected
}

func (d *Dispatch) bytes() (size int) {
	for i := range d.Outputs {
		size += outputBytes + len(d.Outputs[i].Row)
	}
	return size
}

// dispatch queues what the shares have given since it was last called.
func (e *Engine) dispatch() {
	if open := &e.dispatches.open; len(open[inOrder])+len(open[inSum])+len(open[atChange]) > 0 {
		e.dispatchOpen()
	}
}

func (e *Engine) dispatchOpen() {
	for manner, outputs := range e.dispatches.open {
		if len(outputs) > 0 {
			e.dispatches.add(Dispatch{
				Position: e.position, Followed: e.cut.Of(e.config.Partition), Txn: e.dispatches.txn,
				Version: e.Catalog().Version(), Clock: e.clock, Manner: Manner(manner), Outputs: slices.Clone(outputs),
			})
			if clear(outputs); cap(outputs) > reusedChanges {
				outputs = nil
			}
			e.dispatches.open[manner] = outputs[:0]
			e.ringCollector()
		}
	}
}

func (e *Engine) ringCollector() {
	if e.config.Dispatched != nil {
		e.config.Dispatched()
	}
}

func (q *dispatches) add(d Dispatch) {
	q.queue, q.bytes = append(q.queue, d), q.bytes+d.bytes()
	if q.bytes > maxDispatchedBytes {
		q.urgent.Store(d.Position)
	}
}

// after returns those that follow a position.
func (q *dispatches) after(position uint64) []Dispatch {
	first, _ := slices.BinarySearchFunc(q.queue, position, func(d Dispatch, position uint64) int {
		if d.Position <= position {
			return -1
		}
		return 1
	})
	return q.queue[first:]
}

func (q *dispatches) trim(position uint64) {
	rest := q.after(position)
	if len(rest) == len(q.queue) {
		return
	}
	for _, d := range q.queue[:len(q.queue)-len(rest)] {
		q.bytes -= d.bytes()
	}
	q.queue = append(make([]Dispatch, 0, min(len(q.queue), reusedChanges)), rest...) // readers may still have the old
	if q.urgent.Load() <= position {
		q.urgent.Store(0)
	}
}

// Trim forgets the dispatches up to a position that partition 0 has collected, and reports whether any are left.
func (e *Engine) Trim(position uint64) (waiting bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.dispatches.trim(position)
	return len(e.dispatches.queue) > 0
}

// Urgent reports whether the commit at a position is to wait for a collection before it is acknowledged. Then what one
// client does after another reaches a merge in that order, and so have its effects by the time that it is told.
func (e *Engine) Urgent(position uint64) bool {
	last := e.dispatches.urgent.Load()
	return last != 0 && last >= position || e.Adopting() || e.leap.Load() != 0
}

// Haul is a partition's part of a collection.
type Haul struct {
	To         uint64 // the position that it reaches
	Dispatches []Dispatch
}

// Take returns what has been dispatched after a position, up to the decision that follows so many.
func (e *Engine) Take(after, followed uint64) Haul {
	e.mu.Lock()
	e.dispatches.trim(after)
	queue := e.dispatches.queue
	e.mu.Unlock()
	for len(queue) > 0 && queue[len(queue)-1].Followed > followed {
		queue = queue[:len(queue)-1]
	}
	return newHaul(after, queue)
}

// newHaul leaves each row once in a dispatch, and makes one of all that may be added up.
func newHaul(after uint64, queue []Dispatch) Haul {
	h := Haul{To: after}
	var sum outputSum
	var summed Dispatch
	flush := func() {
		if summed.Outputs = sum.take(); summed.Outputs != nil {
			h.Dispatches = append(h.Dispatches, summed)
		}
	}
	for _, d := range queue {
		if h.To = d.Position; d.Manner != inSum {
			var own outputSum
			own.add(d.Outputs)
			d.Outputs = own.take()
			h.Dispatches = append(h.Dispatches, d)
			continue
		}
		if d.Version != summed.Version {
			flush()
		}
		summed = d
		sum.add(d.Outputs)
	}
	flush()
	return h
}

// outputSum adds up the changes to each row at each moment, and keeps other outputs as they are.
type outputSum struct {
	weights map[Output]int32 // by the change without its own
	others  []Output
}

func (s *outputSum) add(outputs []Output) {
	for _, o := range outputs {
		if o.Kind != shareChanged {
			s.others = append(s.others, o)
			continue
		} else if s.weights == nil {
			s.weights = make(map[Output]int32, len(outputs))
		}
		weight := o.Weight
		o.Weight = 0
		if weight += s.weights[o]; weight == 0 {
			delete(s.weights, o)
		} else {
			s.weights[o] = weight
		}
	}
}

// take empties s. The changes are in no order, until a collection has put them in the log.
func (s *outputSum) take() []Output {
	outputs := slices.Grow(s.others, len(s.weights))
	for o, weight := range s.weights {
		o.Weight = weight
		outputs = append(outputs, o)
	}
	*s = outputSum{}
	return outputs
}

func appendDispatch(b []byte, d *Dispatch) []byte {
	b = appendNumbers(b, d.Position, d.Followed, d.Txn, d.Version, uint64(d.Clock), uint64(d.Manner), uint64(len(d.Outputs)))
	for _, o := range d.Outputs {
		b = appendNumbers(b, uint64(o.Query), uint64(o.Share), uint64(o.Partition), uint64(o.Kind))
		b = binary.AppendVarint(binary.AppendVarint(b, int64(o.Weight)), o.At)
		b = appendString(appendNumbers(b, uint64(o.Number)), string(o.Row))
	}
	return b
}

func (d *decoder) dispatch() Dispatch {
	dispatch := Dispatch{d.unsigned(), d.unsigned(), d.unsigned(), d.unsigned(), int64(d.unsigned()), Manner(d.unsigned()), nil}
	dispatch.Outputs = make([]Output, d.length())
	for i := range dispatch.Outputs {
		dispatch.Outputs[i] = Output{
			Query: catalog.ID(d.unsigned()), Share: uint16(d.unsigned()), Partition: uint8(d.unsigned()), Kind: OutputKind(d.unsigned()),
			Weight: int32(d.signed()), Moment: Moment{d.signed(), uint32(d.unsigned())}, Row: value.Row(d.bytes()),
		}
	}
	return dispatch
}
