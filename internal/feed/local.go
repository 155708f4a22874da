package feed

import (
	"cmp"
	"time"

	"github.com/heddledb/heddle/internal/table"
)

const (
	// maxQueueBytes is how far a reader may fall behind before later commits are summed into one. Beyond
	// it, a queue holds at most the old and the new version of each row of the result.
	maxQueueBytes = 4 << 20

	// maxEventBytes is how far a reader of events, which cannot be summed, may fall behind before it is cut off.
	maxEventBytes = 64 << 20

	// Linger is how long a reader has to come back after losing its connection.
	Linger = 30 * time.Second
	// maxHistoryBytes bounds the commits that are kept for that although they were sent. It is more than
	// the buffers of a TCP connection hold.
	maxHistoryBytes = 16 << 20

	// What a commit and a change take besides their rows.
	commitBytes, changeBytes = 96, 24
)

// localQueue is the queue of a plain subscription, in memory.
type localQueue struct {
	resumable bool // it keeps commits after they are taken
	events    bool // it never sums
	conflated bool // it always sums the commits that are waiting

	// The commits are a list, so that adding one makes one object and moves none.
	oldest, newest *heldCommit
	next           *heldCommit // those before it are history; nil if all are
	base           uint64      // the position before oldest
	net            *table.Net  // the changes of newest, while it absorbs later ones

	historyBytes, waitingBytes int
}

type heldCommit struct {
	commit
	bytes int
	taken time.Time
	later *heldCommit
	few   [2]table.Change // room for the changes of an update
}

// NewLocal returns a feed that starts at a position, and its first reader.
func NewLocal(name, position uint64, options Options, first First) (*Feed, *Reader) {
	both := &struct { // in one place, since each commit visits both
		Feed
		local localQueue
	}{
		Feed{name: name, events: first.Events, last: position, failure: first.Failure},
		localQueue{events: first.Events, resumable: options.Markers, conflated: options.Interval > 0, base: position},
	}
	f := &both.Feed
	f.queue = &both.local
	return f, f.attach(options, position, &firstResult{First: first})
}

func (q *localQueue) push(c commit) {
	if c.deferred != nil {
		q.endSum()
	} else if q.net != nil {
		q.net.Add(c.changes...)
		q.newest.absorb(c)
		return
	}
	held := &heldCommit{commit: c}
	switch {
	case c.deferred != nil:
	case !q.events && (q.conflated || q.waitingBytes > maxQueueBytes):
		q.net, held.changes = new(table.Net), nil
		q.net.Add(c.changes...)
	default:
		held.changes = append(held.few[:0], c.changes...)
		held.bytes = held.size()
	}
	q.link(held)
}

func (q *localQueue) link(held *heldCommit) {
	if q.oldest == nil {
		q.oldest = held
	} else {
		q.newest.later = held
	}
	q.newest, q.next = held, cmp.Or(q.next, held)
	q.waitingBytes += held.bytes
}

// endSum stops the newest commit from absorbing later ones.
func (q *localQueue) endSum() {
	if q.net != nil {
		q.newest.changes, q.newest.bytes = q.net.Changes(), commitBytes+q.sumBytes()
		q.net, q.waitingBytes = nil, q.waitingBytes+q.newest.bytes
	}
}

func (q *localQueue) sumBytes() int {
	if q.net == nil {
		return 0
	}
	return q.net.Bytes() + changeBytes*len(q.net.Changes())
}

func (q *localQueue) take(now time.Time) (commit, error) {
	held := q.next
	if q.next = held.later; q.next == nil {
		q.endSum()
	}
	held.taken = now
	q.waitingBytes -= held.bytes
	q.historyBytes += held.bytes
	q.trim(now)
	return held.commit, nil
}

// trim forgets the history that is too old or too much.
func (q *localQueue) trim(now time.Time) {
	for q.oldest != q.next {
		gone := q.oldest
		if q.resumable && q.historyBytes <= maxHistoryBytes && now.Sub(gone.taken) <= Linger {
			return
		}
		q.base, q.historyBytes = gone.position, q.historyBytes-gone.bytes
		if q.oldest, gone.later = gone.later, nil; q.oldest == nil {
			q.newest = nil
		}
	}
}

func (q *localQueue) seek(position uint64) bool {
	next, reached := q.oldest, q.base
	for ; reached != position && next != q.next; next = next.later {
		reached = next.position
	}
	if !q.resumable || reached != position {
		return false
	}
	for c := next; c != q.next; c = c.later {
		q.historyBytes -= c.bytes
		q.waitingBytes += c.bytes
	}
	q.next = next
	return true
}

func (q *localQueue) backlog() (bytes int, since time.Time) {
	if q.next == nil {
		return 0, time.Time{}
	}
	return q.waitingBytes + q.sumBytes(), q.next.arrived
}

// absorb makes c end where a later commit does. Summing their changes is the caller's work.
func (c *commit) absorb(later commit) {
	c.position, c.failing, c.shape = later.position, later.failing, c.shape.Merge(later.shape)
}

func (c *commit) size() int {
	bytes := commitBytes
	for _, change := range c.changes {
		bytes += changeBytes + len(change.Row)
	}
	return bytes
}
