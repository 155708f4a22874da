package feed

import (
	"iter"
	"time"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Options is how a reader wants its changes.
type Options struct {
	Interval time.Duration // at most one delivery in this time, of the net change; 0 is every commit
	Markers  bool          // a Commit item after each commit
}

// First is what a reader gets before any change.
type First struct {
	Reset   bool // it is told to forget what it had
	Failure error
	// Rows gives the first result, calling check now and then. If it is nil there is none.
	Rows func(check func() error) iter.Seq2[value.Row, error]
}

// Item is one line of a subscription.
type Item struct {
	Position string
	Op       Op
	Row      value.Row // none for Reset and Commit; it may have hidden columns at its end
}

// Reader reads a feed, for one goroutine at a time. It can stop after any item, and goes on from there.
type Reader struct {
	feed     *Feed
	options  Options
	position uint64    // of the last commit taken from the queue
	due      time.Time // before which it takes no more

	first   *firstResult // until that has been read
	text    string       // position, as the items in hand show it
	entries []entry      // in hand
	next    int
}

type firstResult struct {
	First
	pull func() (value.Row, error, bool)
	stop func()
}

// maxLead is how much early a delivery is made, so that it is there within the interval.
const maxLead = 10 * time.Millisecond

// reusedEntries bounds the space that an idle reader keeps from its largest commit.
const reusedEntries = 16

// Read passes yield the items that are waiting now, until it returns false. If the query is failing it
// returns the error instead; the reader is still good, and goes on once the error has cleared.
func (r *Reader) Read(now time.Time, yield func(Item) bool) error {
	delivered := 0
	horizon, err := r.horizon()
	for err == nil {
		for r.next < len(r.entries) {
			e := &r.entries[r.next]
			if e.copies--; e.copies == 0 {
				r.next++
			}
			if e.op != Before && e.row != "" {
				delivered++
			}
			if !yield(Item{r.text, e.op, e.row}) {
				return r.count(delivered, false)
			}
		}
		r.empty()
		switch {
		case r.first != nil:
			err = r.loadFirst()
		case r.position < horizon && !now.Before(r.due):
			err = r.load(now, horizon)
		default:
			return r.count(delivered, r.position >= horizon)
		}
	}
	return err
}

func (r *Reader) horizon() (uint64, error) {
	f := r.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader != r {
		return 0, errTakenOver
	}
	return f.last, f.failure
}

// count notes what was delivered, and returns the feed's end if the reader has reached it.
func (r *Reader) count(delivered int, drained bool) error {
	f := r.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	f.counts.Delivered += int64(delivered)
	if drained && r.position == f.last {
		return f.ended
	}
	return nil
}

func (r *Reader) empty() {
	if clear(r.entries); cap(r.entries) > reusedEntries {
		r.entries = nil
	}
	r.entries, r.next = r.entries[:0], 0
}

// loadFirst takes the next few items of the first result in hand.
func (r *Reader) loadFirst() error {
	first := r.first
	r.text = Position{r.feed.name, r.position}.String()
	if first.Reset {
		first.Reset = false
		r.entries = append(r.entries, entry{op: Reset, copies: 1})
	}
	if first.pull == nil && first.Rows != nil {
		// Giving up half way would lose rows, so there is no check; the reader may stop between them.
		first.pull, first.stop = iter.Pull2(first.Rows(func() error { return nil }))
	}
	for first.pull != nil {
		row, err, ok := first.pull()
		if err != nil {
			return err
		} else if !ok {
			break
		}
		if r.entries = append(r.entries, entry{Insert, row, 1}); len(r.entries) >= reusedEntries {
			return nil
		}
	}
	r.first = nil
	if r.options.Markers && first.Failure == nil { // else it is whole only after the commit that mends it
		r.entries = append(r.entries, entry{op: Commit, copies: 1})
	}
	return nil
}

// load takes the next commit in hand, summed with those after it that the reader must or wants to skip to.
func (r *Reader) load(now time.Time, horizon uint64) error {
	interval := r.options.Interval
	c, err := r.take(now)
	var net *table.Net
	for err == nil && r.position < horizon && (c.failing || interval > 0) {
		var later commit
		if later, err = r.take(now); err != nil || later.reset {
			c, net = later, nil
			continue
		}
		if net == nil {
			net = new(table.Net)
			net.Add(c.changes...)
		}
		net.Add(later.changes...)
		c.absorb(later)
		c.changes = net.Changes()
	}
	if err != nil {
		return err
	}
	if c.reset {
		r.entries = append(r.entries, entry{op: Reset, copies: 1})
	}
	r.text = Position{r.feed.name, c.position}.String()
	r.entries = c.shape.pair(r.entries, c.changes)
	if r.options.Markers && !c.failing {
		r.entries = append(r.entries, entry{op: Commit, copies: 1})
	}
	if interval > 0 {
		r.due = now.Add(interval - min(interval/10, maxLead))
		r.countMiss(now.Sub(c.arrived) > interval)
	}
	return nil
}

func (r *Reader) take(now time.Time) (commit, error) {
	f := r.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader != r {
		return commit{}, errTakenOver
	}
	c, err := f.queue.take(now)
	if err == nil {
		r.position = c.position
	}
	return c, err
}

func (r *Reader) countMiss(missed bool) {
	if missed {
		r.feed.mu.Lock()
		defer r.feed.mu.Unlock()
		r.feed.counts.Misses++
	}
}

// Pending says what to wait for before the next Read: a signal if there is a channel, or else a time,
// which may have passed.
func (r *Reader) Pending() (<-chan struct{}, time.Time) {
	f := r.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case r.first != nil, r.next < len(r.entries), f.reader != r, f.failure != nil:
		return nil, time.Time{}
	case r.position < f.last:
		return nil, r.due
	case f.ended != nil:
		return nil, time.Time{}
	case f.wake == nil:
		f.wake = make(chan struct{}, 1)
	}
	return f.wake, time.Time{}
}

// Close leaves the feed without a reader. It reports whether r was still its reader.
func (r *Reader) Close() bool {
	if r.first != nil && r.first.stop != nil {
		r.first.stop()
	}
	r.first, r.entries = nil, nil
	f := r.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader != r {
		return false
	}
	f.reader = nil
	return true
}
