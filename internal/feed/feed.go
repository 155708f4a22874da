package feed

import (
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
)

// Feed is the changes of one result, on their way to one reader at a time. It is safe for concurrent use.
type Feed struct {
	name uint64

	mu      sync.Mutex
	queue   queue
	last    uint64 // the position of the latest commit
	failure error  // of the query, as of that commit
	ended   error
	reader  *Reader
	wake    chan struct{} // made when the reader first waits
	counts  Counts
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
	failing  bool // the query had an error then, so no reader may stop here
	reset    bool // the changes are a whole result, which replaces the one before
}

// Counts is what a feed has done so far.
type Counts struct {
	Commits   int64 // pushed
	Delivered int64 // rows, an update being one
	Misses    int64 // deliveries later than the reader's interval
}

// Status is how a feed is doing.
type Status struct {
	Counts
	QueueBytes int
	Since      time.Time // when the oldest unread change arrived; zero if there is none
	Reading    bool
	Interval   time.Duration
	Err        error
}

var errTakenOver = sqlerr.New(sqlerr.ObjectInUse, "another reader has taken this subscription over")

// Push adds a commit, which it copies. It takes constant time for each change, whatever the reader does.
func (f *Feed) Push(position uint64, now time.Time, shape *Shape, changes []table.Change, failure error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.add(commit{position: position, arrived: now, shape: shape, changes: changes}, failure)
}

func (f *Feed) add(c commit, failure error) {
	f.last = max(c.position, f.last+1) // a result can change between positions, as a system view's does
	f.failure, c.position, c.failing = failure, f.last, failure != nil
	f.counts.Commits++
	f.queue.push(c)
	f.signal()
}

// End gives the reader an error, once it has read what is queued.
func (f *Feed) End(cause error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended, f.failure = cause, nil
	f.signal()
}

// Status returns how the feed is doing.
func (f *Feed) Status() Status {
	f.mu.Lock()
	defer f.mu.Unlock()
	s := Status{Counts: f.counts, Reading: f.reader != nil, Err: f.failure}
	s.QueueBytes, s.Since = f.queue.backlog()
	if s.Reading {
		s.Interval = f.reader.options.Interval
	}
	return s
}

// Name is what tells this feed's positions from those of others.
func (f *Feed) Name() uint64 { return f.name }

func (f *Feed) signal() {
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
