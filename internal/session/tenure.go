package session

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/txn"
)

// tenure is a stretch of time in which this node owns the log, or in which it does not. It holds all that an owner
// knows and the log does not, so a change of owner throws that away whole. A lone node has one, and owns the log.
type tenure struct {
	db        *Database
	owned     bool
	manager   *txn.Manager // retired, unless it is owned
	wall      *wallClock
	upkeep    *upkeep
	collector *collector
	sources   sources
	untold    untold
	desks     sync.Map // the *Desk of each cached table
	began     time.Time
	placing   placing // in partition 0

	// In another partition: the transactions since the last report, and the version for placement.Report.Settled.
	entered, settled atomic.Uint64

	life context.Context
	end  context.CancelCauseFunc

	// In a cluster: the transactions that are seated here, and what keeps out more.
	statements, blocks atomic.Int32
	draining           atomic.Pointer[chan struct{}] // is closed at the end
}

// turn ends the tenure and starts the next. At that moment nothing is on its way from this node to the log.
func (db *Database) turn(owned bool) {
	db.turning.Lock()
	defer db.turning.Unlock()
	if db.life.Err() != nil {
		return
	}
	if last := db.tenure.Load(); last != nil {
		last.end(errMoved)
		last.manager.Retire()
	}
	t := &tenure{db: db, owned: owned, began: time.Now(), sources: sources{counts: map[catalog.ID]int{}}}
	t.life, t.end = context.WithCancelCause(db.life)
	t.manager = txn.NewManager(db.engine, t, db.memory)
	t.wall = newWallClock(db.systemTime(), db.engine.Clock(), func() { t.untold.add(engine.Step{Outage: true}) })
	t.upkeep, t.collector = newUpkeep(t), newCollector(t)
	ps := cmp.Or(db.root, db).partitions
	defer ps.signal()
	if owned && db.root == nil && db.config.Duty != nil {
		defer db.chore.Go(t.attend) // once the tenure is stored
	}
	defer db.tenure.Store(t)
	if !owned {
		t.manager.Retire()
		return
	}
	t.tell(db.engine.Restarted())
	db.chore.Go(t.upkeep.run)
	if db.root != nil {
		db.chore.Go(t.followDecisions)
		db.chore.Go(t.offer)
	} else {
		db.chore.Go(t.collector.run)
	}
	if !db.config.ManualClock {
		db.chore.Go(t.fireTimers)
	}
	if ps.census != nil && db.root == nil {
		db.chore.Go(t.place)
	} else if ps.census != nil {
		db.chore.Go(t.steer)
	}
}

// active reports whether the tenure's work in the background is to go on.
func (t *tenure) active() bool { return t.life.Err() == nil && t.db.Err() == nil }

// record commits a step in a transaction of its own. Timers may fire with it, and their rules are left to the
// background.
func (t *tenure) record(step engine.Step) error {
	own := t.manager.New()
	own.Record(step)
	err := own.Commit()
	if err == nil && t.db.engine.QueuedSince(own.Logged()) {
		t.upkeep.poke()
	}
	t.db.announce()
	return err
}

// enter counts a transaction in. During a handover it refuses, and if it is patient only at the end of that.
func (t *tenure) enter(ctx context.Context, block, patient bool) (*atomic.Int32, error) {
	count := &t.statements
	if block {
		count = &t.blocks
	}
	count.Add(1)
	over := t.draining.Load()
	if over == nil {
		t.entered.Add(1)
		return count, nil
	}
	if count.Add(-1); !patient {
		return nil, errMoved
	}
	select {
	case <-*over:
	case <-t.life.Done():
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	return nil, errMoved
}

// How long a handover waits for the transactions under way. One in a block may be waiting for its client.
const (
	statementGrace = time.Second
	blockGrace     = 30 * time.Millisecond
)

// drain keeps new transactions waiting until release is called, and gives those under way a moment to end.
func (t *tenure) drain(ctx context.Context) (release func()) {
	over := make(chan struct{})
	t.draining.Store(&over)
	for start := time.Now(); ctx.Err() == nil; time.Sleep(time.Millisecond) {
		waited := time.Since(start)
		if (t.statements.Load() == 0 || waited > statementGrace) && (t.blocks.Load() == 0 || waited > blockGrace) {
			break
		}
	}
	return func() {
		t.draining.CompareAndSwap(&over, nil)
		close(over)
	}
}
