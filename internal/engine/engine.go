// Package engine owns one partition's committed state: commits go in, and tables, views and feeds follow.
// It checks nothing that a transaction has checked, does no I/O but to spill and shelve, starts no goroutine, and is told
// the time.
package engine

import (
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/meter"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/spill"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Config is what an engine needs from the world. None of it affects logged state.
type Config struct {
	Partition int // its number

	Instance    uint64           // differs from that of any other run, and so makes positions differ
	Now         func() time.Time // for the intervals and lag of subscribers
	ManualClock bool             // the log's clock is not that one
	Spill       *spill.File      // for long queues; may be nil
	Shelf       *shelf.Shelf     // for relations that overflow; may be nil, and may be shared
	Room        func() error     // fails while kept queries have no memory to grow into; may be nil
	Alarm       func()           // is told, under the lock, that Wake has become earlier; may be nil
	Dispatched  func()           // is told, under the lock, that there is something to collect; may be nil
	Redefined   func()           // is told, under the lock, of a new catalog; may be nil
	Wants       func()           // is told, under the lock, that a query may be waiting for a key; see TakeWants; may be nil
	Nodes       func() []Node    // of the cluster, in order of name; may be nil

	Partitions func() []PartitionStatus // from partition 1; may be nil
	Copy       func(int) *Engine        // returns the node's of a partition, or nil; may be nil
	Placed     func()                   // is told, under the lock, of a new Placement; may be nil

	Meters     *meter.Set               // may be nil, and may be shared
	Clients    func() []Client          // in order of session; may be nil
	Statistics func() []meter.Statistic // in order of name; may be nil

	Natives map[string]catalog.Native // the functions in Go
}

// Engine is safe for concurrent use. It applies one commit at a time.
type Engine struct {
	*subscribers

	config  Config
	catalog atomic.Pointer[catalog.Catalog]
	blank   *catalog.Catalog // of an empty database

	mu       sync.RWMutex
	position uint64 // the number of commits applied
	clock    int64
	counts   map[catalog.ID]Count
	writers  map[writerPool]map[string]Writer
	tables   map[catalog.ID]*stored
	broken   error
	barred   int // see Bar
	pacts
	merges
	placement string

	graph   *flow.Graph
	changed changeSet
	stepped time.Time // when the present work began; zero until somebody asks
	tally   tally

	streams    map[catalog.ID]*stream
	retaining  []*stream   // those that may have history
	ranked     []*stream   // all, each after those that feed it
	timelines  []*timeline // likewise
	rules      map[catalog.ID]*rule
	tableRules atomic.Pointer[[]tableRule]
	emitted    []emission
	failed     []*rule                // whose readers are yet to be told
	bequests   map[catalog.ID]bequest // during a restore, or a commit that changes the catalog
	wake       atomic.Int64
	errors     []ruleError   // of heddle.rule_errors
	values     []value.Value // scratch
	builder    value.Builder // likewise

	views         map[catalog.ID]*view
	subscriptions map[uint64]*subscription                  // by the name of their feed
	lingering     map[uint64]time.Time                      // those of them that have lost their reader, and when
	users         map[catalog.ID]map[*subscription]struct{} // those that are plain, by the relations they name
	suspended     []*subscription                           // those of them that are yet to be revived
	durables      map[catalog.ID]*durable                   // those that are logged
	deadline      int64                                     // on the log's clock: no durable queue expires before it
	ended         error                                     // why there can be no more
	lastQuery     Query

	permitted map[catalog.RoleID]map[*subscription]struct{} // the plain subscriptions that have grounds, by session user
	guarded   map[*Reader][]catalog.Permit                  // the readers of durable ones that have permits
	lapsed    map[catalog.ID]bool                           // see findLapsed; only during a commit
	lastShape *feed.Shape

	taps  []*Tap
	phase phase
	merge atomic.Pointer[Engine] // the node's, if this is partition 0
	merging

	refreshing sync.Mutex // taken before mu, for the whole refresh of a system view
	identified int64      // see identify; guarded by refreshing

	operatorRates map[int64]rate // by node, at the last refresh of heddle.operators; likewise
}

// stored is the rows of a table, a materialized view or a system view.
type stored struct {
	relation *catalog.Relation
	rows     *table.Table
	failure  error  // of a view's query
	changed  uint64 // a position since which a table has not
}

// New returns an engine with no data.
func New(config Config) *Engine {
	if config.Room == nil {
		config.Room = unchecked
	}
	e := &Engine{
		subscribers:   &subscribers{byLogin: map[catalog.RoleID]int{}},
		config:        config,
		tables:        map[catalog.ID]*stored{},
		bequests:      map[catalog.ID]bequest{},
		subscriptions: map[uint64]*subscription{},
		users:         map[catalog.ID]map[*subscription]struct{}{},
		permitted:     map[catalog.RoleID]map[*subscription]struct{}{},
		guarded:       map[*Reader][]catalog.Permit{},
		lapsed:        map[catalog.ID]bool{},
		lingering:     map[uint64]time.Time{},
	}
	e.forget()
	e.wake.Store(never)
	e.blank = catalog.New(e.createSystemViews()...).WithNatives(config.Natives)
	e.catalog.Store(e.blank)
	return e
}

// Catalog returns the committed definitions.
func (e *Engine) Catalog() *catalog.Catalog { return e.catalog.Load() }

// Blank returns the definitions of an empty database.
func (e *Engine) Blank() *catalog.Catalog { return e.blank }

// Position is the number of commits applied.
func (e *Engine) Position() uint64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.position
}

// Clock is the latest time in the log, in microseconds since 1970.
func (e *Engine) Clock() int64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return max(e.clock, e.leap.Load())
}

// Count returns where a sequence stands, if any commit has moved it.
func (e *Engine) Count(sequence catalog.ID) (Count, bool) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	count, ok := e.counts[sequence]
	return count, ok
}

// Err returns the bug that has stopped the engine, or nil.
func (e *Engine) Err() error {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return e.broken
}

// Apply makes a commit visible to statements, views and subscribers, all at once. It fails only on a
// bug, after which the engine takes no more commits.
func (e *Engine) Apply(c *Commit) error {
	return e.locked(func() error { return e.apply(c) })
}

// apply fires the timers that are due, takes the net change to tables as one step, and then each event as one.
func (e *Engine) apply(c *Commit) error {
	c, err := e.withPact(c)
	if err != nil {
		return err
	}
	if weight := e.countCommit(c.Steps, c.Events); weight > 0 {
		defer e.timeCommit(c.Events, e.config.Now(), weight)
	}
	e.position, e.stepped = e.position+1, time.Time{}
	e.graph.NextEpoch()
	e.dispatches.txn, e.dispatches.number = c.pactTxn(), 0
	e.noteOutages(c)
	e.phase = beforeWrites
	e.advance(max(c.Clock, e.owedLeap(c)))
	e.phase = inWrites
	before, after := e.Catalog(), c.catalogAfter(e.Catalog())
	var suspended []*subscription
	if after != before {
		suspended = e.suspend(before, after)
	}
	if err := e.store(c); err != nil {
		return err
	}
	e.step()
	if e.phase = afterWrites; after != before {
		suspended = append(suspended, e.suspendWidened(before, after)...)
		e.outdateShares(after, after)
		e.dispatch()
		if e.catalog.Store(after); e.config.Redefined != nil {
			e.config.Redefined()
		}
		if err := e.keepChanged(before); err != nil {
			return err
		}
		e.reviveSome(suspended)
		e.finishKeeping()
		e.dispatch()
	}
	e.relay()
	e.advance(e.clock) // what has just started may have something to say
	for i := range c.Steps {
		if err := e.takeIn(c.Steps[i].Collection); err != nil {
			return err
		}
	}
	return e.finish(c.Events)
}

// finish is the end of a commit, from its events on.
func (e *Engine) finish(events []Event) error {
	e.occur(events)
	if e.clock > e.deadline {
		if err := e.expire(); err != nil {
			return err
		}
	}
	if len(e.timelines) > 0 {
		e.shed()
	}
	e.rest()
	e.dispatch()
	return nil
}

// step passes the tables' changes to the kept queries.
func (e *Engine) step() {
	if changes := e.changed.net(); len(changes) > 0 {
		e.graph.Step(changes)
	}
	e.changed.reset()
}

// now reads the clock at most once a commit.
func (e *Engine) now() time.Time {
	if e.stepped.IsZero() {
		e.stepped = e.config.Now()
	}
	return e.stepped
}

// unlockOrStop must be deferred. It releases the lock, and first stops the engine if the work has failed.
func (e *Engine) unlockOrStop(err *error) {
	if bug := recover(); e.broken == nil && (bug != nil || *err != nil) {
		e.stop(bug, err)
	}
	e.mu.Unlock()
}

func (e *Engine) stop(bug any, err *error) {
	stopped := sqlerr.New(sqlerr.InternalError, "the engine has stopped on an internal error: %v", *err)
	if fault, ok := bug.(shelf.Fault); ok {
		stopped = sqlerr.New(fault.Err.Code, "the engine has stopped: %s", fault.Err.Message).WithHint("%s", fault.Err.Hint)
	} else if bug != nil {
		stopped = sqlerr.New(sqlerr.InternalError, "the engine has stopped on an internal error: %v", bug).
			WithDetail("%s", debug.Stack())
	} else if cause := sqlerr.From(*err); cause.Code == sqlerr.UndefinedFunction { // one in Go, which others may have
		stopped = sqlerr.New(cause.Code, "the engine has stopped: %s", cause.Message).WithDetail("%v", *err).WithHint("%s", cause.Hint)
	}
	e.broken, *err = stopped, stopped
	e.endSubscriptions(stopped)
}

// locked changes the engine's state, unless it has stopped. An error or a panic stops it.
func (e *Engine) locked(work func() error) (err error) {
	e.mu.Lock()
	defer e.unlockOrStop(&err)
	if e.broken != nil {
		return e.broken
	}
	return work()
}

// liveTables is an Engine as its graph sees it.
type liveTables Engine

func (l *liveTables) Relation(id catalog.ID) *catalog.Relation {
	if t := l.tables[id]; t != nil {
		return t.relation
	}
	return nil
}

func (l *liveTables) Table(id catalog.ID) table.Reader    { return l.tables[id].rows }
func (l *liveTables) Snapshot(id catalog.ID) table.Reader { return l.tables[id].rows.Snapshot() }
