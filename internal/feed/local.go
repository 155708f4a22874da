package feed

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/table"
)

const (
	// maxQueueBytes is how far a reader may fall behind before later commits are summed into one. Beyond
	// it, a queue holds at most the old and the new version of each row of the result.
	maxQueueBytes = 4 << 20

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
	conflated bool // it always sums the commits that are waiting

	base    uint64 // the position before the first of commits
	commits []heldCommit
	next    int        // commits before this one are history
	net     *table.Net // the changes of the last commit, while it absorbs later ones

	historyBytes, waitingBytes int
}

type heldCommit struct {
	commit
	bytes int
	taken time.Time
}

// NewLocal returns a feed that starts at a position, and its first reader.
func NewLocal(name, position uint64, options Options, first First) (*Feed, *Reader) {
	queue := &localQueue{resumable: options.Markers, conflated: options.Interval > 0, base: position}
	f := &Feed{name: name, queue: queue, last: position, failure: first.Failure}
	return f, f.attach(options, position, &firstResult{First: first})
}

func (q *localQueue) push(c commit) {
	if c.deferred != nil {
		q.endSum()
		q.commits = append(q.commits, heldCommit{commit: c})
		return
	}
	if q.net != nil {
		q.net.Add(c.changes...)
		last := &q.commits[len(q.commits)-1]
		last.absorb(c)
		return
	}
	held := heldCommit{commit: c}
	if q.conflated || q.waitingBytes > maxQueueBytes {
		q.net, held.changes = new(table.Net), nil
		q.net.Add(c.changes...)
	} else {
		held.changes = slices.Clone(c.changes)
		held.bytes = held.size()
	}
	q.commits = append(q.commits, held)
	q.waitingBytes += held.bytes
}

// endSum stops the last commit from absorbing later ones.
func (q *localQueue) endSum() {
	if q.net != nil {
		last := &q.commits[len(q.commits)-1]
		last.changes = q.net.Changes()
		last.bytes = commitBytes + q.sumBytes()
		q.net, q.waitingBytes = nil, q.waitingBytes+last.bytes
	}
}

func (q *localQueue) sumBytes() int {
	if q.net == nil {
		return 0
	}
	return q.net.Bytes() + changeBytes*len(q.net.Changes())
}

func (q *localQueue) take(now time.Time) (commit, error) {
	held := &q.commits[q.next]
	if q.next++; q.next == len(q.commits) {
		q.endSum()
	}
	q.waitingBytes -= held.bytes
	held.taken = now
	q.historyBytes += held.bytes
	c := held.commit
	q.trim(now)
	return c, nil
}

// trim forgets the history that is too old or too much.
func (q *localQueue) trim(now time.Time) {
	for q.next > 0 {
		oldest := &q.commits[0]
		if q.resumable && q.historyBytes <= maxHistoryBytes && now.Sub(oldest.taken) <= Linger {
			return
		}
		q.base, q.historyBytes = oldest.position, q.historyBytes-oldest.bytes
		*oldest = heldCommit{}
		if q.next--; len(q.commits) == 1 && cap(q.commits) == 1 {
			q.commits = q.commits[:0] // a reader that keeps up needs this one place only
		} else if q.commits = q.commits[1:]; len(q.commits) == 0 {
			q.commits = nil
		}
	}
}

func (q *localQueue) seek(position uint64) bool {
	next := 1 + slices.IndexFunc(q.commits[:q.next], func(c heldCommit) bool { return c.position == position })
	if !q.resumable || next == 0 && position != q.base {
		return false
	}
	for _, c := range q.commits[next:q.next] {
		q.historyBytes -= c.bytes
		q.waitingBytes += c.bytes
	}
	q.next = next
	return true
}

func (q *localQueue) backlog() (bytes int, since time.Time) {
	if q.next == len(q.commits) {
		return 0, time.Time{}
	}
	return q.waitingBytes + q.sumBytes(), q.commits[q.next].arrived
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
