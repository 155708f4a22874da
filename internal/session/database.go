// Package session owns statements, transaction blocks, settings and cursors. It is the one door to the
// data that every front end uses, and knows nothing of any protocol.
package session

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/baton"
	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/census"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/meter"
	"github.com/heddledb/heddle/internal/monitor"
	"github.com/heddledb/heddle/internal/overflow"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/schema"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/spill"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Config says how to open a database.
type Config struct {
	Storage     replica.Config // with no Dir, the data is in memory only
	ManualClock bool           // time moves only by ADVANCE CLOCK
	MaxMemory   int64          // bytes of the process's heap; 0 is no limit
	Logger      *slog.Logger   // nil discards
	Partitions  int            // how many to make, if this node comes to make them; 0 is 8

	LogLevel *slog.LevelVar // that Logger goes by, if ALTER SYSTEM may set it
	Archive  monitor.ArchiveConfig

	Natives map[string]catalog.Native // the functions in Go
	Site    string                    // the name that it goes by on links; if empty, one is drawn
	Links   Links                     // may be nil

	Routines map[string]Native            // the procedures in Go, and the functions of triggers
	Duty     func(*catalog.Relation) Duty // returns the work for one that has a duty, or nil; may be nil

	Dropped        func(context.Context, *Post) // follows the duty of a relation that has been dropped; may be nil
	CheckConnector schema.ConnectorCheck        // with nil, there can be no source or sink

	Skew  func() time.Duration          // for tests: how far the system's clock is set wrong; nil is not at all
	Shelf func(shelf.Disk) *shelf.Shelf // for tests: makes one that does not go by MaxMemory
}

// Database is an engine, its log and its transactions. It is safe for concurrent use.
type Database struct {
	config     Config
	engine     *engine.Engine
	replica    *replica.Replica // nil in memory
	spill      *spill.File      // likewise
	memory     *memory.Gauge
	overflow   *overflow.Store // nil but in partition 0
	shelf      *shelf.Shelf    // on that, for every engine; nil if memory has no limit
	tenure     atomic.Pointer[tenure]
	cluster    *cluster     // nil on a lone node
	sessions   atomic.Int32 // so far
	alarm      chan struct{}
	reminder   chan struct{}
	redefined  chan struct{} // rings when the catalog has changed
	dispatched chan struct{} // rings when there is something to collect

	root       *Database   // partition 0's, or nil if this is it
	number     int         // of the partition
	partitions *partitions // nil but in partition 0
	gatherer   *gatherer   // likewise

	// In each partition, the latest position that a client of this node has been told is committed.
	acknowledged [catalog.MaxPartitions + 1]highest
	collected    highest // see stirred: as much of that as has been merged

	hybrid  highest       // see Tick
	wanting chan struct{} // rings for reportWants
	used    usedKeys

	connections quota
	lookouts    sync.Map // by the id of their session
	clients     sync.Map // the presence of each, likewise

	meters        *meter.Set       // the node's
	monitor       *monitor.Monitor // nil but in partition 0
	firstLogLevel slog.Level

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
	if config.Partitions < 0 || config.Partitions > catalog.MaxPartitions {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the number of partitions must be from 1 to %d", catalog.MaxPartitions)
	}
	if err := config.Archive.Check(); err != nil {
		return nil, err
	}
	if c := config.Storage.Cluster; c != nil {
		config.Storage.Cluster = new(*c)
		if config.Storage.Cluster.Clock = "wall"; config.ManualClock {
			config.Storage.Cluster.Clock = "manual"
		}
	}
	db := newDatabase(config, nil, 0)
	ps := db.partitions
	if config.Storage.Release = ps.release; config.Storage.Dir != "" || config.Storage.Cluster != nil {
		var err error
		if db.replica, err = replica.Open(config.Storage, machine{db.engine, db.applied}); err != nil {
			db.end(err)
			return nil, cmp.Or(err, db.closeScratch())
		}
		if err := db.overflow.Tidy(); err != nil {
			config.Logger.Warn("old scratch files cannot be removed", "error", err)
		}
	}
	if db.turn(config.Storage.Cluster == nil); config.Storage.Cluster != nil {
		ps.census = census.New(db.replica, ps.signal)
		db.joinCluster()
	}
	db.chore.Go(db.doChores)
	db.chore.Go(db.reportWants)
	if err := ps.start(); err != nil {
		return nil, cmp.Or(err, db.Close())
	}
	if err := db.startMonitor(); err != nil {
		return nil, cmp.Or(err, db.Close())
	}
	return db, nil
}

// newDatabase returns that of a partition, with no log or tenure yet. Partition 0 has no root.
func newDatabase(config Config, root *Database, number int) *Database {
	db := &Database{config: config, root: root, number: number, alarm: make(chan struct{}, 1), news: make(chan struct{}, 1)}
	db.reminder = make(chan struct{}, 1)
	world := engine.Config{Partition: number, Instance: rand.Uint64(), Now: time.Now, ManualClock: config.ManualClock, Alarm: db.ring}
	if root != nil {
		db.life, db.end = context.WithCancelCause(root.life)
		db.spill, db.memory, db.shelf, db.meters = root.spill, root.memory, root.shelf, root.meters
	} else {
		db.life, db.end = context.WithCancelCause(context.Background())
		if config.Storage.Dir != "" && config.Storage.FS == nil {
			db.spill = spill.In(config.Storage.Dir)
		}
		db.memory, db.partitions = memory.NewGauge(config.MaxMemory), &partitions{db: db}
		if db.openShelf(); db.memory != nil {
			db.memory.Relieve = db.partitions.relieve
		}
		db.gatherer, world.Copy = db.newGatherer(), db.engineOf
		world.Nodes, world.Partitions, world.Placed = db.nodes, db.partitions.statuses, db.partitions.signal
		db.wanting = make(chan struct{}, 1)
		world.Wants = func() { bell.Ring(db.wanting) }
		db.meters = new(meter.Set)
		db.monitor = monitor.New(db.meters, db.levels, time.Now())
		world.Clients, world.Statistics = db.listClients, db.statistics
	}
	world.Spill, world.Shelf, world.Room = db.spill, db.shelf, db.memory.Work
	world.Natives, world.Meters = config.Natives, db.meters
	db.dispatched, db.redefined = make(chan struct{}, 1), make(chan struct{}, 1)
	world.Dispatched, world.Redefined = func() { bell.Ring(db.dispatched) }, func() { bell.Ring(db.redefined) }
	db.engine = engine.New(world)
	return db
}

// Close ends all subscriptions, finishes the commits under way, and releases the directory.
// Later statements fail with 57P01.
func (db *Database) Close() error { return cmp.Or(db.close(errClosed), db.closeScratch()) }

func (db *Database) closeScratch() error { return cmp.Or(db.spill.Close(), db.overflow.Close()) }

// close ends a partition's copy for some cause, and with partition 0's all others.
func (db *Database) close(cause error) (err error) {
	db.turning.Lock()
	db.end(cause)
	db.turning.Unlock()
	db.chore.Wait()
	db.engine.EndSubscriptions(cause)
	defer db.Deliver()
	if db.root == nil {
		db.gatherer.Close()
		err = db.partitions.each(func(child *Database) error { return child.close(cause) })
	}
	if db.replica != nil {
		if len(db.config.Natives) > 0 && errors.Is(cause, errClosed) {
			_ = db.replica.Checkpoint() // so that the next start needs no function that only the past did; the log serves too
		}
		err = cmp.Or(db.replica.Close(), err)
	}
	if db.cluster != nil {
		db.cluster.serving.Wait()
	}
	return err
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
			db.tickMeters()
			db.engine.Sweep()
			db.trim()
			if db.engine.Catalog().HasCaches() {
				bell.Ring(db.wanting)
			}
			db.announce()
			if t := db.tenure.Load(); t.owned && !db.config.ManualClock && db.engine.Overdue(t.wall.now()) {
				_ = t.record(engine.Step{}) // it carries the time; if it fails, the next one will
			}
		case <-db.life.Done():
			return
		}
	}
}

// Memory is the limit on the heap, for a front end that holds much on a client's behalf.
func (db *Database) Memory() *memory.Gauge { return db.memory }
