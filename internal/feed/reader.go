package feed

import (
	"cmp"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/meter"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Options is how a reader wants its changes.
type Options struct {
	Interval time.Duration // at most one delivery in this time, of the net change; 0 is every commit
	Markers  bool          // a Commit item after each commit

	Delivered *atomic.Int64 // is added to for each row; may be nil
	Latency   *meter.Timer  // is told how long each commit has waited; may be nil
}

// First is what a reader gets before any change.
type First struct {
	Reset   bool // it is told to forget what it had
	Events  bool // they are what follows, and not changes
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

	sum    *sum  // of the commits taken that it could not stop at
	broken error // a commit or a first row was taken and could not be read

	first   *firstResult // until that has been read
	text    string       // position, as the items in hand show it
	entries []entry      // in hand
	shape   *Shape       // of the latest commit that had any

	dismissed error // guarded by the feed's lock
}

// sum is several commits as one.
type sum struct {
	commit
	net table.Net
}

type firstResult struct {
	First
	pull func() (value.Row, error, bool)
	stop func()
}

func (f *firstResult) next() (row value.Row, ok bool, err error) {
	defer shelf.Catch(&err)
	row, err, ok = f.pull()
	return row, ok, err
}

// maxLead is how much early a delivery is made, so that it is there within the interval.
const maxLead = 10 * time.Millisecond

// firstEntries is how much of a first result is taken in hand at a time.
const firstEntries = 16

// Read passes yield the items that are waiting now, until it returns false. If the query is failing it
// returns the error instead; the reader is still good, and goes on once the error has cleared.
func (r *Reader) Read(now time.Time, yield func(Item) bool) error {
	before := r.feed.delivered.Load()
	err := r.read(now, yield)
	if rows := r.feed.delivered.Load() - before; rows > 0 && r.options.Delivered != nil {
		r.options.Delivered.Add(rows)
	}
	return err
}

func (r *Reader) read(now time.Time, yield func(Item) bool) error {
	horizon, err := r.horizon()
	for err == nil {
		for len(r.entries) > 0 {
			if !yield(r.pop()) {
				return nil
			}
		}
		switch {
		case r.first != nil:
			err = r.loadFirst()
		case r.position < horizon && !now.Before(r.due):
			err = r.load(now, horizon)
		default:
			return r.end()
		}
	}
	return err
}

// horizon returns the position of the latest commit.
func (r *Reader) horizon() (uint64, error) {
	r.feed.mu.Lock()
	defer r.feed.mu.Unlock()
	return r.feed.last, r.obstacle()
}

// obstacle returns the reason why r cannot read now, if there is one. The caller holds the lock.
func (r *Reader) obstacle() error {
	if r.feed.reader != r {
		return cmp.Or(r.dismissed, error(errTakenOver))
	}
	return cmp.Or(r.broken, r.feed.failing())
}

// end returns the feed's end if the reader has reached it.
func (r *Reader) end() error {
	r.feed.mu.Lock()
	defer r.feed.mu.Unlock()
	if r.position < r.feed.last {
		return nil
	}
	return cmp.Or(r.feed.ended, r.obstacle())
}

// pop returns the next item in hand. An idle reader holds no space for them.
func (r *Reader) pop() Item {
	e := &r.entries[0]
	if e.op != Before && e.row != "" {
		r.feed.delivered.Add(1)
	}
	item := Item{r.text, e.op, e.row}
	if e.copies--; e.copies == 0 {
		r.entries = r.entries[1:]
	}
	if len(r.entries) == 0 {
		r.entries = nil
	}
	return item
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
		row, ok, err := first.next()
		if r.broken = err; err != nil {
			return err
		} else if !ok {
			break
		}
		if r.entries = append(r.entries, entry{Insert, row, 1}); len(r.entries) >= firstEntries {
			return nil
		}
	}
	r.first = nil
	if r.options.Markers && (first.Failure == nil || r.feed.events) { // else it is whole only after the commit that mends it
		r.entries = append(r.entries, entry{op: Commit, copies: 1})
	}
	return nil
}

// load takes the next commit in hand, summed with those after it that the reader must or wants to skip to.
// After an error, the next call goes on with the same sum.
func (r *Reader) load(now time.Time, horizon uint64) error {
	for {
		c, err := r.take(now)
		if err != nil {
			return err
		}
		if c.reset {
			r.sum = nil
		}
		skip := c.failing || r.options.Interval > 0 && c.position < horizon
		if skip || r.sum != nil {
			c = r.addToSum(c)
		}
		if !skip {
			r.sum = nil
			r.hold(c, now)
			return nil
		}
	}
}

func (r *Reader) addToSum(c commit) commit {
	if r.sum == nil {
		r.sum = &sum{commit: c}
		r.sum.changes = nil
	}
	if r.sum.absorb(c); r.feed.events {
		r.sum.changes = append(r.sum.changes, c.changes...)
	} else {
		r.sum.net.Add(c.changes...)
		r.sum.changes = r.sum.net.Changes()
	}
	return r.sum.commit
}

// hold makes a commit the items in hand.
func (r *Reader) hold(c commit, now time.Time) {
	r.text = Position{r.feed.name, c.position}.String()
	if c.reset {
		r.entries = append(r.entries, entry{op: Reset, copies: 1})
	}
	r.shape = cmp.Or(c.shape, r.shape)
	r.entries = c.shape.pair(slices.Grow(r.entries, len(c.changes)+1), c.changes)
	if r.options.Markers {
		r.entries = append(r.entries, entry{op: Commit, copies: 1})
	}
	if timer := r.options.Latency; timer != nil && !c.arrived.IsZero() {
		if weight := timer.Count(); weight > 0 {
			timer.Observe(now.Sub(c.arrived), weight)
		}
	}
	if interval := r.options.Interval; interval > 0 {
		r.due = now.Add(interval - min(interval/10, maxLead))
		if now.Sub(c.arrived) > interval {
			r.feed.misses.Add(1)
		}
	}
}

// take returns the next commit with its changes.
func (r *Reader) take(now time.Time) (commit, error) {
	c, err := r.dequeue(now)
	if err != nil {
		return c, err
	}
	if r.position = c.position; c.deferred != nil {
		c.shape, c.changes, r.broken = c.deferred.read()
	}
	return c, r.broken
}

func (r *Reader) dequeue(now time.Time) (commit, error) {
	f := r.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := r.obstacle(); err != nil {
		return commit{}, err
	}
	if r.position == f.last { // the query was failing when it ended
		return commit{}, f.ended
	}
	return f.queue.take(now)
}

// Pending says what to wait for before the next Read: a signal if there is a channel, or else a time,
// which may have passed.
func (r *Reader) Pending() (<-chan struct{}, time.Time) {
	f := r.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case r.first != nil, len(r.entries) > 0, r.obstacle() != nil:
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

// Notify has call made, at least once, when it is next worth calling Read. Call must not wait, nor use the feed.
func (r *Reader) Notify(call func()) {
	r.feed.mu.Lock()
	if r.feed.reader == r {
		r.feed.notify = call
	}
	r.feed.mu.Unlock()
	if signal, due := r.Pending(); signal == nil && due.After(time.Now()) {
		time.AfterFunc(time.Until(due), call)
	} else if signal == nil {
		call()
	}
}

// Events reports whether the feed has those, and not changes.
func (r *Reader) Events() bool { return r.feed.events }

// Shape describes the commit that is being read. It is nil before the first change.
func (r *Reader) Shape() *Shape { return r.shape }

// Dismiss takes the feed from r, which gets only the error from now on. Any goroutine may call it.
func (r *Reader) Dismiss(cause error) {
	f := r.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader == r {
		f.signal()
		f.reader, r.dismissed = nil, cause
	}
}

// Close leaves the feed without a reader. It reports whether r was still its reader.
func (r *Reader) Close() bool {
	if r.first != nil && r.first.stop != nil {
		r.first.stop()
	}
	r.first, r.sum, r.entries = nil, nil, nil
	f := r.feed
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.reader != r {
		return false
	}
	f.reader = nil
	return true
}
