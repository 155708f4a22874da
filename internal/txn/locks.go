package txn

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// resource is a key of a unique index, a table (with no index), a writer (with no table), or the catalog (the zero resource).
type resource struct {
	table, index catalog.ID
	key          string
}

func keyOf(r *catalog.Relation, index int, key string) resource {
	return resource{r.ID, r.Indexes[index].ID, key}
}

type mode bool

const (
	shared    mode = false
	exclusive mode = true
)

// lockTable is every lock that is held or wanted, and every row that is ahead of the log.
type lockTable struct {
	mu    sync.Mutex
	locks map[resource]*lock
	most  int     // that the map has held
	spare []*lock // that are free, for any resource to take
	bulks []*bulk
}

const (
	// smallLockTable is the size up to which a map is not worth replacing with a smaller one.
	smallLockTable = 4096
	// spareLocks is enough that a batch of a few thousand rows makes no garbage of its locks.
	spareLocks = 4096
)

type lock struct {
	resource resource
	writer   *owner
	readers  []*owner
	queue    []*request // first come, first served
	ahead    version
}

// version is the row that a commit on its way to the log leaves at a key. The zero version says that
// there is no such commit, and so the table has the latest row.
type version struct {
	row    value.Row
	commit *ticket
}

// owner is a transaction, as the lock table knows it.
type owner struct {
	holds   []hold // in the order they were granted
	saved   int    // how many it had at its latest savepoint
	waiting *request
	ending  atomic.Bool // it is prepared, and will wait for no lock
}

// hold is a lock or a bulk.
type hold struct {
	lock *lock
	mode mode
	bulk *bulk
}

type request struct {
	hold
	owner   *owner
	granted chan struct{}
}

var errDeadlock = sqlerr.New(sqlerr.DeadlockDetected, "deadlock detected").
	WithDetail("This transaction would wait for a lock held by one that is waiting for it.").
	WithHint("Try the transaction again. Taking locks in the same order everywhere avoids this.")

// acquire takes a lock and returns the key's version. If the lock is not free it queues, and calls wait
// with a channel that is closed once it is granted; an error from wait gives up.
func (t *lockTable) acquire(o *owner, r resource, m mode, wait func(<-chan struct{}) error) (version, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.takeInBulk(o, r, m) {
		return version{}, nil
	}
	l := t.lockOn(r)
	reading := slices.Contains(l.readers, o)
	if l.writer == o || reading && m == shared {
		return l.latest(), nil
	}
	if l.admits(o, m) && (reading || len(l.queue) == 0) {
		l.grant(o, m)
		return l.latest(), nil
	}

	o.waiting = &request{hold{lock: l, mode: m}, o, make(chan struct{})}
	place := len(l.queue)
	if reading {
		place = 0 // those in the queue are waiting for it anyway
	}
	l.queue = slices.Insert(l.queue, place, o.waiting)

	var err error = errDeadlock
	if !o.waitsFor(o, map[*owner]bool{}) {
		granted := o.waiting.granted
		t.mu.Unlock()
		err = wait(granted)
		t.mu.Lock()
	}
	if o.waiting != nil {
		l.queue = slices.DeleteFunc(l.queue, func(r *request) bool { return r == o.waiting })
		o.waiting = nil
		t.settle(l)
	}
	return l.latest(), err
}

// lockOn returns the lock on a resource, which it enters in the table if need be.
func (t *lockTable) lockOn(r resource) *lock {
	l := t.locks[r]
	if l != nil {
		return l
	}
	if last := len(t.spare) - 1; last >= 0 {
		l, t.spare = t.spare[last], t.spare[:last]
	} else {
		l = new(lock)
	}
	l.resource, t.locks[r] = r, l
	t.most = max(t.most, len(t.locks))
	return l
}

// release gives up all but the first keep of an owner's locks.
func (t *lockTable) release(o *owner, keep int) {
	if o.saved = keep; len(o.holds) == keep {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, h := range o.holds[keep:] {
		if h.bulk != nil {
			t.releaseBulk(h.bulk)
			continue
		}
		h.lock.revoke(o, h.mode)
		t.settle(h.lock)
	}
	o.holds = slices.Delete(o.holds, keep, len(o.holds))
}

// writtenAt returns the row that a commit leaves at a key, if it writes there.
type writtenAt func(resource) (value.Row, bool)

// handOver gives up the locks on the keys that a commit writes, and leaves its rows there for the next
// writer to see. It returns those locks, for retire.
func (t *lockTable) handOver(o *owner, commit *ticket, written writtenAt) []*lock {
	t.mu.Lock()
	defer t.mu.Unlock()
	left := make([]*lock, 0, len(o.holds))
	o.holds = slices.DeleteFunc(o.holds, func(h hold) bool {
		if h.bulk != nil {
			h.bulk.commit, h.bulk.rows = commit, written
			return false
		}
		row, ok := written(h.lock.resource)
		if ok {
			h.lock.ahead = version{row, commit}
			h.lock.revoke(o, h.mode)
			t.settle(h.lock)
			left = append(left, h.lock)
		}
		return ok
	})
	return left
}

// retire forgets the rows that handOver left, once their commit has been applied or has failed.
func (t *lockTable) retire(commit *ticket, left []*lock) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, l := range left {
		if l.ahead.commit == commit {
			l.ahead = version{}
			t.settle(l)
		}
	}
}

// peek returns a key's version without locking it.
func (t *lockTable) peek(r resource) version {
	t.mu.Lock()
	defer t.mu.Unlock()
	if b := t.bulkWith(r); b != nil {
		return b.ahead(r)
	} else if l := t.locks[r]; l != nil {
		return l.latest()
	}
	return version{}
}

// settle grants a lock to those next in line, and forgets it if nothing is left of it.
func (t *lockTable) settle(l *lock) {
	for len(l.queue) > 0 && l.admits(l.queue[0].owner, l.queue[0].mode) {
		next := l.queue[0]
		l.queue = slices.Delete(l.queue, 0, 1)
		l.grant(next.owner, next.mode)
		next.owner.waiting = nil
		close(next.granted)
	}
	if l.writer == nil && len(l.readers) == 0 && l.ahead.commit == nil {
		delete(t.locks, l.resource)
		if l.resource = (resource{}); len(t.spare) < spareLocks {
			t.spare = append(t.spare, l)
		}
	}
	if t.most > smallLockTable && len(t.locks) < t.most/16 { // a map never shrinks by itself
		t.locks, t.most = maps.Collect(maps.All(t.locks)), len(t.locks)
	}
}

// latest passes over a version that has been applied and not yet retired. A later commit that was applied at once has
// left none in its place, so only the table is sure to have the latest row.
func (l *lock) latest() version {
	if c := l.ahead.commit; c != nil && c.finished() && c.err == nil {
		return version{}
	}
	return l.ahead
}

func (l *lock) admits(o *owner, m mode) bool {
	alone := len(l.readers) == 0 || len(l.readers) == 1 && l.readers[0] == o
	return l.writer == nil && (m == shared || alone)
}

func (l *lock) grant(o *owner, m mode) {
	if m == exclusive {
		l.writer = o
	} else {
		l.readers = append(l.readers, o)
	}
	o.holds = append(o.holds, hold{lock: l, mode: m})
}

func (l *lock) revoke(o *owner, m mode) {
	if m == exclusive {
		l.writer = nil
	} else {
		i := slices.Index(l.readers, o)
		l.readers = slices.Delete(l.readers, i, i+1)
	}
}

// waitsFor reports whether o cannot go on until target does.
func (o *owner) waitsFor(target *owner, seen map[*owner]bool) bool {
	r := o.waiting
	if r == nil || seen[o] {
		return false
	}
	seen[o] = true
	blocks := func(other *owner) bool {
		return other != nil && other != o && (other == target || other.waitsFor(target, seen))
	}
	place := slices.Index(r.lock.queue, r)
	return blocks(r.lock.writer) ||
		r.mode == exclusive && slices.ContainsFunc(r.lock.readers, blocks) ||
		place > 0 && blocks(r.lock.queue[place-1].owner)
}

// mayNeverGrant reports whether o is waiting for somebody who may yet wait for others.
func (t *lockTable) mayNeverGrant(o *owner) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	running := func(other *owner) bool { return other != nil && other != o && !other.ending.Load() }
	return o.waiting != nil && (running(o.waiting.lock.writer) || slices.ContainsFunc(o.waiting.lock.readers, running))
}
