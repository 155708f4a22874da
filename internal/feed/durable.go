package feed

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/spill"
)

// Durable is a feed that keeps every commit until it is acknowledged. What it holds depends only on what it
// was given, never on its readers, so it can be part of the logged state. The time that it is given is
// the log's.
type Durable struct {
	Feed
	durableQueue
}

// NewDurable returns an empty feed in which all up to a position has been acknowledged.
func NewDurable(name, acknowledged uint64, file *spill.File) *Durable {
	d := &Durable{durableQueue: durableQueue{file: file, acknowledged: acknowledged}}
	d.name, d.last, d.queue = name, acknowledged, &d.durableQueue
	return d
}

// Start empties the queue and puts a whole result in it, in its order. With reset, the reader is first told
// to forget what it had.
func (d *Durable) Start(s Step, reset bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.durableQueue = durableQueue{file: d.file, acknowledged: d.acknowledged, read: d.read}
	d.add(s, commit{reset: reset})
}

// Lapse drops the commits of events that arrived before a time, and reports whether they had any. A reset takes the
// place of the last, so that only a reader that had not got that far is told of a gap. There must be such a commit.
func (d *Durable) Lapse(before time.Time, s Step) (lost bool, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	oldest, acknowledged := d.oldest(), d.acknowledged
	last, err := d.lastBefore(before)
	if err == nil {
		err = d.acknowledge(last)
	}
	if d.acknowledged = acknowledged; err != nil {
		return false, err
	}
	lost = last > oldest.position || !oldest.reset && acknowledged > 0 // a first result and a reset have no events
	gap := commit{position: last, arrived: cmp.Or(d.oldest().arrived, s.Time), shape: s.Shape, reset: lost || oldest.reset}
	record := gap.record()
	d.sealed, d.bytes = slices.Insert(d.sealed, 0, newSegment(last, record, inMemory)), d.bytes+len(record)
	return lost, nil
}

// Acknowledge forgets the commits up to a position.
func (d *Durable) Acknowledge(position uint64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if position <= d.acknowledged || position > d.last {
		return nil
	}
	return d.acknowledge(position)
}

// Progress returns the last position acknowledged, and the last that there is.
func (d *Durable) Progress() (acknowledged, last uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.acknowledged, d.last
}

// Unacknowledged is the size of the commits in the queue. An empty first result does not count.
func (d *Durable) Unacknowledged() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.acknowledged == 0 {
		return d.bytes - d.oldest().bytes
	}
	return d.bytes
}

// Overrun reports whether the queue is over its size, and when its oldest commit arrived, if it has one.
// A whole result at its head does not count. After a reset the queue may grow as large as that result, so
// that however small the limit, making fresh results costs no more than the changes do.
func (d *Durable) Overrun(maxBytes int) (over bool, since time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	oldest, whole := d.oldest(), 0
	if oldest.reset || d.acknowledged == 0 {
		whole = oldest.bytes
	}
	if oldest.reset {
		maxBytes = max(maxBytes, whole)
	}
	return d.bytes-whole > maxBytes, oldest.arrived
}

// Save returns the queue's contents, which later changes leave alone. There is at least one segment.
func (d *Durable) Save() (acknowledged uint64, segments []Segment) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.acknowledged, append(slices.Clone(d.sealed), Segment{Last: d.last, Records: inMemory.Put(d.newest)})
}

// Load appends a copy of a segment that Save gave.
func (d *Durable) Load(last uint64, data []byte) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.last = last
	d.seal() // so that it saves the same segments as the queue that it came from
	d.extend(last, slices.Clone(data))
}

// Become takes over the contents of a later copy of the queue, which nobody uses. The reader keeps its place.
func (d *Durable) Become(later *Durable) {
	d.mu.Lock()
	defer d.mu.Unlock()
	read := d.read
	d.durableQueue, d.last = later.durableQueue, later.last
	d.read = read
	d.signal()
}

// Evict takes the feed from its reader, if it has one.
func (d *Durable) Evict() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.signal()
	d.reader = nil
}

// Describe says whether the query of a new or just loaded queue gives events, and notes its failure, if any.
func (d *Durable) Describe(events bool, failure error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.events, d.failure = events, failure
}

// Restart returns a reader that gets a result of its own, as of the last commit, and what follows that.
func (d *Durable) Restart(options Options, first First) *Reader {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.seek(d.last)
	return d.attach(options, d.last, &firstResult{First: first})
}
