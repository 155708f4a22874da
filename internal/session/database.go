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

	"github.com/heddledb/heddle/internal/baton"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/spill"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Config says how to open a database.
type Config struct {
	Storage     replica.Config // with no Dir, the data is in memory only
	ManualClock bool           // time moves only by ADVANCE CLOCK
	MaxMemory   int64          // bytes of the process's heap; 0 is no limit
	Logger      *slog.Logger   // nil discards

	Skew func() time.Duration // for tests: how far the system's clock is set wrong; nil is not at all
}

// Database is an engine, its log and its transactions. It is safe for concurrent use.
type Database struct {
	config   Config
	engine   *engine.Engine
	replica  *replica.Replica // nil in memory
	spill    *spill.File      // likewise
	memory   *memory.Gauge
	tenure   atomic.Pointer[tenure]
	cluster  *cluster     // nil on a lone node
	sessions atomic.Int32 // so far
	alarm    chan struct{}

	connections quota

	listening sync.Once     // starts callListeners
	news      chan struct{} // wakes it

	life    context.Context // ends with errClosed
	end     context.CancelCauseFunc
	chore   sync.WaitGroup
	turning baton.Mutex // held while the tenure changes, which starts chores
}

var errClosed = sqlerr.New(sqlerr.AdminShutdown, "the database is closed")

// chorePeriod is how often abandoned subscriptions are freed and watched system views refreshed.
const chorePeriod = time.Second

// Open returns a database that holds everything that was ever acknowledged.
func Open(config Config) (*Database, error) {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	config.Storage.Logger = config.Logger
	db := &Database{config: config, alarm: make(chan struct{}, 1)}
	if config.Storage.Dir != "" && config.Storage.FS == nil {
		db.spill = spill.In(config.Storage.Dir)
	}
	db.news = make(chan struct{}, 1)
	db.memory = memory.NewGauge(config.MaxMemory)
	db.engine = engine.New(engine.Config{
		Instance: rand.Uint64(), Now: time.Now, ManualClock: config.ManualClock, Spill: db.spill,
		Room: db.memory.Work, Alarm: db.ring, Nodes: db.nodes,
	})
	if c := config.Storage.Cluster; c != nil {
		config.Storage.Cluster = new(*c)
		if config.Storage.Cluster.Clock = "wall"; config.ManualClock {
			config.Storage.Cluster.Clock = "manual"
		}
	}
	if config.Storage.Dir != "" || config.Storage.Cluster != nil {
		var err error
		if db.replica, err = replica.Open(config.Storage, machine{db.engine, db.applied}); err != nil {
			return nil, cmp.Or(err, db.spill.Close())
		}
	}
	db.life, db.end = context.WithCancelCause(context.Background())
	if db.turn(config.Storage.Cluster == nil); config.Storage.Cluster != nil {
		db.joinCluster()
	}
	db.chore.Go(db.doChores)
	return db, nil
}

// Close ends all subscriptions, finishes the commits under way, and releases the directory.
// Later statements fail with 57P01.
func (db *Database) Close() error {
	db.turning.Lock()
	db.end(errClosed)
	db.turning.Unlock()
	db.chore.Wait()
	db.engine.EndSubscriptions(errClosed)
	defer db.Deliver()
	if db.replica == nil {
		return nil
	}
	err := db.replica.Close()
	if db.cluster != nil {
		db.cluster.serving.Wait()
	}
	return cmp.Or(err, db.spill.Close())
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
			if t := db.tenure.Load(); t.owned && !db.config.ManualClock && db.engine.Overdue(t.wall.now()) {
				_ = t.record(engine.Step{}) // it carries the time; if it fails, the next one will
			}
		case <-db.life.Done():
			return
		}
	}
}
