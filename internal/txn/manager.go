// Package txn owns transactions: their buffered writes, locks, isolation and sequences, and the order in
// which they reach the log. It changes the engine only by way of a Log.
package txn

import (
	"context"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/scatter"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Log makes commits durable, and applies them to the engine in the order that it was given them.
type Log interface {
	// Append calls done once the commit has been applied or has failed, perhaps before it returns. Once
	// one has failed, all later ones do. An error from Append itself means that nothing was done.
	Append(c *engine.Commit, done func(error)) error
}

// Manager is what the transactions of one engine share.
type Manager struct {
	engine   *engine.Engine
	log      Log
	memory   *memory.Gauge
	locks    lockTable
	counters counters
	leases   leases
	plans    scatter.Cache
	pending  pending
	retired  chan struct{} // closed under order

	firstPosition uint64 // of the engine, when the manager was made

	order    sync.Mutex // held while a commit takes its place in the log
	position uint64     // that the last of them has, or will have, in the engine
	last     *ticket    // of that one; may be nil
	written  map[catalog.ID]lastWrites
	held     chan struct{} // see Hold; nil unless it is
	fences   [catalog.MaxPartitions + 1]uint64
}

// lastWrites is the latest commits that wrote a table, for validation.
type lastWrites struct {
	any      *ticket
	unlocked *ticket // that did not lock each of its keys
}

// ticket is a commit's place in the log.
type ticket struct {
	position uint64
	done     chan struct{}
	err      error // valid once done is closed
}

// NewManager returns the manager for an engine that has applied all of its log.
func NewManager(e *engine.Engine, log Log, gauge *memory.Gauge) *Manager {
	m := &Manager{
		engine:   e,
		log:      log,
		memory:   gauge,
		locks:    lockTable{locks: map[resource]*lock{}},
		counters: counters{engine: e, state: map[catalog.ID]engine.Count{}},
		retired:  make(chan struct{}),
		position: e.Position(),
		written:  map[catalog.ID]lastWrites{},
	}
	m.firstPosition = m.position
	copy(m.fences[:], e.Fences())
	m.inherit()
	return m
}

// ErrRetired is the answer of a manager that has been retired.
var ErrRetired error = sqlerr.New(sqlerr.CannotConnectNow, "this node is not the owner")

// Retire is for when somebody else may write the log. No commit is appended after it, and every wait for a lock ends.
// Transactions that only read go on.
func (m *Manager) Retire() {
	m.order.Lock()
	defer m.order.Unlock()
	if !closed(m.retired) {
		close(m.retired)
	}
}

// Superseded reports whether the locks, counters and rows ahead of the log are known to be worthless.
func (m *Manager) Superseded() bool {
	m.order.Lock()
	defer m.order.Unlock()
	return closed(m.retired) || m.last != nil && m.last.finished() && m.last.err != nil
}

func (t *ticket) finish(err error) {
	t.err = err
	close(t.done)
}

func (t *ticket) finished() bool { return closed(t.done) }

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (t *ticket) wait(ctx context.Context) error {
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// after reports whether t, which may be nil, comes after a position.
func (t *ticket) after(position uint64) bool { return t != nil && t.position > position }
