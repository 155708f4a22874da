// Package txn owns transactions: their buffered writes, locks, isolation and sequences, and the order in
// which they reach the log. It changes the engine only by way of a Log.
package txn

import (
	"context"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/memory"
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

	order    sync.Mutex // held while a commit takes its place in the log
	position uint64     // that the last of them has, or will have, in the engine
	written  map[catalog.ID]lastWrites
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
	return &Manager{
		engine:   e,
		log:      log,
		memory:   gauge,
		locks:    lockTable{locks: map[resource]*lock{}},
		counters: counters{engine: e, state: map[catalog.ID]engine.Count{}},
		position: e.Position(),
		written:  map[catalog.ID]lastWrites{},
	}
}

func (t *ticket) finish(err error) {
	t.err = err
	close(t.done)
}

func (t *ticket) finished() bool {
	select {
	case <-t.done:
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
