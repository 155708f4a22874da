// Package session owns statements, transaction blocks, settings and cursors. It is the one door to the
// data that every front end uses, and knows nothing of any protocol.
package session

import (
	"cmp"
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/spill"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
)

// Config says how to open a database.
type Config struct {
	Storage     replica.Config // with no Dir, the data is in memory only
	ManualClock bool           // time moves only by ADVANCE CLOCK
	MaxMemory   int64          // bytes of the process's heap; 0 is no limit
	Logger      *slog.Logger   // nil discards
}

// Database is an engine, its log and its transactions. It is safe for concurrent use.
type Database struct {
	config   Config
	engine   *engine.Engine
	replica  *replica.Replica // nil in memory
	spill    *spill.File      // likewise
	manager  *txn.Manager
	memory   *memory.Gauge
	upkeep   *upkeep
	sessions atomic.Int32 // so far
	sources  sources
	untold   untold
	wall     *wallClock
	alarm    chan struct{}

	connections quota

	listening sync.Once     // starts callListeners
	news      chan struct{} // wakes it

	life  context.Context // ends with errClosed
	end   context.CancelCauseFunc
	chore sync.WaitGroup
}

var errClosed = sqlerr.New(sqlerr.AdminShutdown, "the database is closed")

// chorePeriod is how often abandoned subscriptions are freed and watched system views refreshed.
const chorePeriod = time.Second

// Open returns a database that holds everything that was ever acknowledged.
func Open(config Config) (*Database, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.Storage.Logger = config.Logger
	db := &Database{config: config, sources: sources{counts: map[catalog.ID]int{}}, alarm: make(chan struct{}, 1)}
	if config.Storage.Dir != "" && config.Storage.FS == nil {
		db.spill = spill.In(config.Storage.Dir)
	}
	db.news = make(chan struct{}, 1)
	db.memory = memory.NewGauge(config.MaxMemory)
	db.engine = engine.New(engine.Config{
		Instance: rand.Uint64(), Now: time.Now, ManualClock: config.ManualClock, Spill: db.spill,
		Room: db.memory.Work, Alarm: db.ring,
	})
	if config.Storage.Dir != "" {
		var err error
		if db.replica, err = replica.Open(config.Storage, machine{db.engine}); err != nil {
			return nil, cmp.Or(err, db.spill.Close())
		}
	}
	db.manager = txn.NewManager(db.engine, (*log)(db), db.memory)
	db.life, db.end = context.WithCancelCause(context.Background())
	db.wall = newWallClock(systemTime(), db.engine.Clock(), func() { db.untold.add(engine.Step{Outage: true}) })
	db.tell(db.engine.Restarted())
	db.upkeep = newUpkeep(db)
	db.chore.Go(db.upkeep.run)
	db.chore.Go(db.doChores)
	if !config.ManualClock {
		db.chore.Go(db.fireTimers)
	}
	return db, nil
}

// Close ends all subscriptions, finishes the commits under way, and releases the directory.
// Later statements fail with 57P01.
func (db *Database) Close() error {
	db.end(errClosed)
	db.chore.Wait()
	db.engine.EndSubscriptions(errClosed)
	defer db.Deliver()
	if db.replica == nil {
		return nil
	}
	return cmp.Or(db.replica.Close(), db.spill.Close())
}

// Err returns the reason why the database takes no more writes, or nil.
func (db *Database) Err() error {
	if db.life.Err() != nil {
		return errClosed
	}
	if db.replica == nil {
		return db.engine.Err()
	}
	return db.replica.Err()
}

func (db *Database) doChores() {
	ticker := time.NewTicker(chorePeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			db.engine.Sweep()
			db.announce()
			if !db.config.ManualClock && db.engine.Overdue(db.wall.now()) {
				_ = db.record(engine.Step{}) // it carries the time; if it fails, the next one will
			}
		case <-db.life.Done():
			return
		}
	}
}
