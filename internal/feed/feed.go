package feed

import (
	"cmp"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/prefetch"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
)

// Feed is the changes of one result, on their way to one reader at a time. It is safe for concurrent use.
type Feed struct {
	name   uint64
	events bool // which never cancel or conflate; set before any is pushed

	mu      sync.Mutex
	queue   queue
	last    uint64 // the position of the latest commit
	failure error  // of the query, as of that commit
	ended   error
	reader  *Reader
	wake    chan struct{} // made when the reader first waits
	notify  func()        // is called at the next signal, and then forgotten
	commits int64
	skipped *Skipped // since the reader last asked

	delivered, misses atomic.Int64
}

// queue holds commits in order, and knows which is to be read next.
type queue interface {
	push(c commit)
	// take returns the next commit. There must be one.
	take(now time.Time) (commit, error)
	// seek makes the commit after a position the next, if it still has all that follow.
	seek(position uint64) bool
	// backlog is the size of what has not been taken, and when the oldest of that arrived.
	backlog() (bytes int, since time.Time)
}

// commit is the net change of a result up to a position.
type commit struct {
	position uint64
	arrived  time.Time
	shape    *Shape
	changes  []table.Change
	deferred contents // if not nil, it stands for shape and changes
	failing  bool     // the query had an error then, so no reader may stop here
	reset    bool     // the changes are a whole result, which replaces the one before
}

// contents gives a commit's changes. That may take long, so the reader calls it, and holds no lock.
type contents func() (*Shape, []table.Change, error)

func (c contents) read() (_ *Shape, _ []table.Change, err error) {
	defer shelf.Catch(&err)
	return c()
}

// Step is what one commit did to a result.
type Step struct {
	Position uint64
	Time     time.Time
	Shape    *Shape
	Changes  []table.Change
	Failure  error // of the query afterwards
}

// Status is how a feed is doing.
type Status struct {
	Commits   int64 // pushed so far
	Delivered int64 // rows, an update being one
	Misses    int64 // deliveries later than the reader's interval

	QueueBytes int
	Since      time.Time // when the oldest unread change arrived; zero if there is none
	Reading    bool
	Interval   time.Duration
	Err        error
}

var errTakenOver = sqlerr.New(sqlerr.ObjectInUse, "another reader has taken this subscription over")

var errTooSlow = sqlerr.New(sqlerr.ProgramLimitExceeded,
	"the subscription has ended: its reader fell more than %d MB of events behind", maxEventBytes>>20).
	WithHint("Use CREATE SUBSCRIPTION, whose queue spills to disk.")

// Push adds a step, whose changes it copies. It takes constant time for each, whatever the reader does.
func (f *Feed) Push(s Step) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(s.Changes) == 0 && (s.Failure == nil) == (f.failure == nil) {
		f.failure = s.Failure // which of several errors is told may differ between runs, so it is not queued
		return
	}
	if local, ok := f.queue.(*localQueue); ok && f.events && (f.ended != nil || local.waitingBytes > maxEventBytes) {
		f.ended = cmp.Or(f.ended, error(errTooSlow))
		f.signal()
		return
	}
	f.add(s, commit{})
}

// Defer adds a step to a feed that is not durable, and leaves it to the reader to work out its changes.
func (f *Feed) Defer(s Step, changes func() []table.Change) {
	f.mu.Lock()
	defer f.mu.Unlock()
	once := sync.OnceValue(changes)
	f.add(s, commit{deferred: func() (*Shape, []table.Change, error) { return s.Shape, once(), nil }})
}

// add completes c from s, and queues it.
func (f *Feed) add(s Step, c commit) {
	f.last = max(s.Position, f.last+1) // a result can change between positions, as a system view's does
	f.failure = s.Failure
	f.commits++
	c.position, c.arrived, c.shape, c.changes, c.failing = f.last, s.Time, s.Shape, s.Changes, s.Failure != nil && !f.events
	f.queue.push(c)
	f.signal()
}

// End gives the reader an error, once it has read the sound results that are queued.
func (f *Feed) End(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if l, ok := f.queue.(*listener); ok {
		l.end(cause)
	}
	f.ended = cause
	f.signal()
}

// Cut is End for a reader that may not have what is queued.
func (f *Feed) Cut(cause error) {
	f.End(cause)
	f.Dismiss(cause)
}

// Dismiss takes the feed from its reader, and reports whether it had one.
func (f *Feed) Dismiss(cause error) bool {
	f.mu.Lock()
	reader := f.reader
	f.mu.Unlock()
	if reader != nil {
		reader.Dismiss(cause)
	}
	return reader != nil
}

// failing returns the error that holds the reader up for now, once it has had any events from before. The caller
// holds the lock.
func (f *Feed) failing() error {
	if r := f.reader; f.ended != nil || f.events && (r.position < f.last || len(r.entries) > 0) {
		return nil
	}
	return f.failure
}

// Status returns how the feed is doing.
func (f *Feed) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := Status{Commits: f.commits, Delivered: f.delivered.Load(), Misses: f.misses.Load(), Err: f.failure}
	s.QueueBytes, s.Since = f.queue.backlog()
	if s.Reading = f.reader != nil; s.Reading {
		s.Interval = f.reader.options.Interval
	}
	return s
}

// Parts implements prefetch.Whole.
func (f *Feed) Parts(list *prefetch.List) {
	if l, ok := f.queue.(*listener); ok {
		list.Fields(&l.outbox, &f.commits)
		list.Add(l.callee)
	} else {
		list.Fields(&f.events, &f.commits)
		list.Add(f.queue)
	}
}

// Events reports whether the feed is of events, and not of the changes to a relation.
func (f *Feed) Events() bool { return f.events }

// Name is what tells this feed's positions from those of others.
func (f *Feed) Name() uint64 { return f.name }

func (f *Feed) signal() {
	if f.notify != nil {
		f.notify()
		f.notify = nil
	}
	if f.wake == nil {
		return
	}
	select {
	case f.wake <- struct{}{}:
	default:
	}
}

// attach makes a new reader the only one. The caller holds the lock.
func (f *Feed) attach(options Options, position uint64, first *firstResult) *Reader {
	f.signal()
	f.reader, f.wake = &Reader{feed: f, options: options, position: position, first: first}, nil
	return f.reader
}

// Resume returns a reader of exactly the commits after a position, or nil if the feed no longer has them.
func (f *Feed) Resume(options Options, after uint64) *Reader {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.queue.seek(after) {
		return nil
	}
	return f.attach(options, after, nil)
}
