package feed

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Callee is a reader that is called.
type Callee interface {
	// Call says what has happened to a row, or else gives an error. Old or next may be no row.
	Call(op Op, old, next value.Row, err error)
}

// Outbox holds the commits of all the feeds that call their readers, in the order in which they happened. The calls are
// made by whoever comes to deliver, one at a time and under no lock, so that a reader may write. It is safe for
// concurrent use.
type Outbox struct {
	pending atomic.Bool // there is something to deliver, and nobody is at it

	mu         sync.Mutex
	waiting    parcels
	delivering bool

	// These belong to whoever delivers.
	inHand  parcels
	entries []entry
}

type parcels struct {
	list    []parcel
	changes []table.Change
	bytes   int
}

// parcel is a commit, or the end of a feed.
type parcel struct {
	to       *listener
	shape    *Shape
	changes  int // how many
	deferred contents
	failure  error
}

// listener is the queue of a feed that calls its reader.
type listener struct {
	outbox *Outbox
	callee Callee
	closed atomic.Bool

	// These belong to whoever delivers, and are set while the query is failing.
	withheld *sum
	told     string

	Feed
}

var errListenerTooSlow = sqlerr.New(sqlerr.ProgramLimitExceeded,
	"the listener has ended: more than %d MB of changes were waiting for a listener to return", maxEventBytes>>20).
	WithHint("Use Subscribe for slow work.")

// Listen returns a feed that calls its reader, first with the rows that it is given, and the way to silence it.
func (o *Outbox) Listen(name uint64, shape *Shape, first First, callee Callee) (f *Feed, silence func()) {
	l := &listener{Feed: Feed{name: name, events: first.Events, failure: first.Failure}, outbox: o, callee: callee}
	l.queue = l
	if first.Rows != nil {
		l.push(commit{deferred: func() (_ *Shape, changes []table.Change, _ error) {
			first.Rows(func() error { return nil })(func(row value.Row, _ error) bool { // only the check can fail it
				changes = append(changes, table.Change{Row: row, Weight: 1})
				return true
			})
			return shape, changes, nil
		}})
	}
	return &l.Feed, func() { l.closed.Store(true) }
}

// push is called with the feed's lock.
func (l *listener) push(c commit) {
	if l.ended != nil {
		return
	}
	o := l.outbox
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.delivering && o.waiting.bytes > maxEventBytes {
		l.ended = errListenerTooSlow
		c, l.failure = commit{}, l.ended
	}
	w := &o.waiting
	w.list = append(w.list, parcel{l, c.shape, len(c.changes), c.deferred, l.failure})
	w.changes = append(w.changes, c.changes...)
	if o.delivering {
		w.bytes += c.size()
	} else if len(w.list) == 1 {
		o.pending.Store(true)
	}
}

func (l *listener) end(cause error) {
	l.failure = cause
	l.push(commit{})
}

func (*listener) take(time.Time) (commit, error) { return commit{}, errTakenOver }
func (*listener) seek(uint64) bool               { return false }
func (*listener) backlog() (int, time.Time)      { return 0, time.Time{} }

// Pending reports whether Deliver has anything to do.
func (o *Outbox) Pending() bool { return o.pending.Load() }

// Deliver makes the calls that are due, unless somebody is at that already, who will then make them.
func (o *Outbox) Deliver() {
	if !o.Pending() || !o.takeInHand(false) {
		return
	}
	next, finished := 0, false
	defer func() {
		if !finished { // a reader has panicked, and only its own commit is lost
			o.putBack(next)
		}
	}()
	for ; !finished; finished = !o.takeInHand(true) {
		changes := o.inHand.changes
		for next = 0; next < len(o.inHand.list); {
			p := &o.inHand.list[next]
			next++
			o.tell(p, changes[:p.changes:p.changes])
			changes = changes[p.changes:]
		}
		o.inHand.list, o.inHand.changes, o.inHand.bytes = recycle(o.inHand.list), recycle(o.inHand.changes), 0
	}
}

// takeInHand reports whether the caller, who may have been delivering until now, is to deliver.
func (o *Outbox) takeInHand(was bool) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.delivering && !was {
		return false
	}
	if o.delivering = len(o.waiting.list) > 0; o.delivering {
		o.waiting, o.inHand = o.inHand, o.waiting
		o.pending.Store(false)
	}
	return o.delivering
}

// putBack gives up delivering, and leaves the parcels from one on for the next to come.
func (o *Outbox) putBack(from int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	rest := o.inHand
	for _, p := range rest.list[:from] {
		rest.changes = rest.changes[p.changes:]
	}
	o.waiting.list, o.waiting.changes = append(rest.list[from:], o.waiting.list...), append(rest.changes, o.waiting.changes...)
	o.inHand, o.delivering = parcels{}, false
	o.pending.Store(len(o.waiting.list) > 0)
}

func (o *Outbox) tell(p *parcel, changes []table.Change) {
	l, shape := p.to, p.shape
	if p.deferred != nil {
		var err error
		if shape, changes, err = p.deferred.read(); err != nil { // it could not go on without those rows
			if !l.closed.Swap(true) {
				l.callee.Call("", "", "", err)
			}
			return
		}
	}
	if !l.events && (p.failure != nil || l.withheld != nil) {
		shape, changes = l.withhold(shape, changes, p.failure != nil)
	}
	o.entries = shape.pair(o.entries[:0], changes)
	var before value.Row
	for _, e := range o.entries {
		for copies := e.copies; copies > 0 && !l.closed.Load(); copies-- {
			switch e.op {
			case Before:
				before = e.row
			case Update:
				l.callee.Call(Update, before, e.row, nil)
			case Delete:
				l.callee.Call(Delete, e.row, "", nil)
			default:
				l.callee.Call(Insert, "", e.row, nil)
			}
		}
	}
	if o.entries = recycle(o.entries); p.failure != nil && !l.closed.Load() && l.isNews(p.failure) {
		l.callee.Call("", "", "", p.failure)
	}
}

// withhold sums the changes to a result that is failing, and returns them once it is sound again.
func (l *listener) withhold(shape *Shape, changes []table.Change, failing bool) (*Shape, []table.Change) {
	if l.withheld == nil {
		l.withheld = new(sum)
	}
	held := l.withheld
	held.shape = held.shape.Merge(shape)
	if held.net.Add(changes...); failing {
		return nil, nil
	}
	l.withheld, l.told = nil, ""
	return held.shape, held.net.Changes()
}

// isNews reports whether an error is not the one that the reader was last told.
func (l *listener) isNews(err error) bool {
	was := l.told
	l.told = err.Error()
	return l.told != was
}

// maxIdleItems is the largest buffer that is kept between deliveries, so that one bulk load does not pin its memory.
const maxIdleItems = 1024

func recycle[T any](buffer []T) []T {
	if cap(buffer) > maxIdleItems {
		return nil
	}
	if len(buffer) > 2 { // so few pin little until they are written over
		clear(buffer)
	}
	return buffer[:0]
}
