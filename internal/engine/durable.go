package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// durable is a subscription that has a name. Its queue is logged state: commits fill it, and
// acknowledgements and the log's clock empty it.
type durable struct {
	subscription
	relation *catalog.Relation
	queue    *feed.Durable
	sorted   []table.Change
	refused  *sqlerr.Error // by its reader, since the last acknowledgement; it is not in checkpoints
}

// keepDurable starts a subscription that is new or has just been loaded, or notes its new definition.
func (e *Engine) keepDurable(r *catalog.Relation) error {
	d := e.durables[r.ID]
	loaded := d != nil
	if !loaded {
		d = e.newDurable(r, 0)
	}
	d.relation, d.Definition, e.deadline = r, r.Query, math.MinInt64
	if d.shape != nil {
		return nil
	}
	q, fields, err := e.prepareKept(r)
	if err != nil {
		return err
	}
	var result *flow.Result
	d.Fields, d.shape = fields, &feed.Shape{Width: len(fields), Key: q.Key()}
	if d.kept, result, err = e.start(q, d, true, e.inheritance(r, q)); err != nil {
		return err
	}
	if d.queue.Describe(q.Events(), result.Failure); !loaded {
		d.begin(result, false)
	}
	return nil
}

func (e *Engine) newDurable(r *catalog.Relation, acknowledged uint64) *durable {
	name := uint64(r.Queue.Salt)<<32 | uint64(r.ID)
	d := &durable{relation: r, queue: feed.NewDurable(name, acknowledged, e.config.Spill)}
	d.sink, d.feed = d, &d.queue.Feed
	e.register(&d.subscription)
	e.durables[r.ID] = d
	return d
}

func (d *durable) step(changes []table.Change, failure error) feed.Step {
	now := time.UnixMicro(d.engine.clock)
	return feed.Step{Position: d.engine.position, Time: now, Shape: d.shape, Changes: changes, Failure: failure}
}

// begin makes a whole result the only thing in the queue. A listener or a link is told only of changes.
func (d *durable) begin(result *flow.Result, reset bool) {
	var rows []table.Change
	if d.relation.Listener == nil && d.relation.Outbox == nil {
		for row := range rowsOf(result) {
			rows = append(rows, table.Change{Row: row, Weight: 1})
		}
	}
	if !result.Ordered() { // it would depend on how the query is kept
		slices.SortFunc(rows, compareChanges)
	}
	d.queue.Start(d.step(rows, result.Failure), reset)
}

func compareChanges(a, b table.Change) int {
	return cmp.Or(value.Compare(value.List(a.Row), value.List(b.Row)), cmp.Compare(a.Row, b.Row))
}

// Receive implements flow.Sink. It sorts changes, whose order would depend on how the query is kept.
func (d *durable) Receive(changes []table.Change, failure error) {
	if d.feed.Events() {
		d.feed.Push(d.step(changes, failure))
		d.schedule()
		return
	}
	d.sorted = append(d.sorted, changes...)
	slices.SortFunc(d.sorted, compareChanges)
	d.feed.Push(d.step(d.sorted, failure))
	if clear(d.sorted); cap(d.sorted) > reusedChanges {
		d.sorted = nil
	}
	d.sorted = d.sorted[:0]
	d.schedule()
}

// Skip implements flow.Skipper.
func (d *durable) Skip(cause error) {
	d.engine.noteError(nameOf(d.relation), cause)
	d.feed.Skip(cause)
}

func (d *durable) acknowledge(position uint64) error {
	defer d.schedule() // without the reset at its head, the queue may be over its size
	d.refused = nil
	return d.queue.Acknowledge(position)
}

// schedule must follow every change of the queue. Otherwise when it expires would depend on when the
// deadline was last worked out, which a restart changes.
func (d *durable) schedule() { d.engine.deadline = min(d.engine.deadline, d.expiry()) }

// expiry is the time on the log's clock after which the queue is too old; it has passed if it is too large.
func (d *durable) expiry() int64 {
	limits := d.relation.Queue
	switch over, since := d.queue.Overrun(limits.MaxBytes); {
	case over:
		return math.MinInt64
	case since.IsZero():
		return never
	default:
		return since.Add(limits.MaxLag).UnixMicro()
	}
}

var errExpired = sqlerr.New(sqlerr.ProgramLimitExceeded, "the queue has passed its max_lag or max_queue, and its events are lost")

var errUnwritten = sqlerr.New(sqlerr.ObjectInUse, "the rule was dropped or replaced, and the events in its queue are lost")

var errUnheard = sqlerr.New(sqlerr.ObjectInUse, "the listener was dropped or its rights changed, and the changes in its queue are lost")

// expire cuts back each queue that is past its limits.
func (e *Engine) expire() error {
	e.deadline = never
	for _, id := range slices.Sorted(maps.Keys(e.durables)) {
		d := e.durables[id]
		if e.clock > d.expiry() {
			if err := d.expire(); err != nil {
				return err
			}
		}
		d.schedule()
	}
	return nil
}

// expire replaces the queue with a reset and a fresh result. No result stands in for events, so those within max_lag
// stay if they fit.
func (d *durable) expire() (err error) {
	lost := d.feed.Events() || d.relation.Listener != nil
	if lost && d.expiry() != math.MinInt64 {
		s := d.step(nil, nil)
		lost, err = d.queue.Lapse(s.Time.Add(-d.relation.Queue.MaxLag), s)
	} else {
		d.begin(d.kept.Result(), true)
	}
	if lost {
		d.engine.noteError(nameOf(d.relation), errExpired) // a reader that missed any gets the reset
	}
	return err
}

// Overdue reports whether a commit at the given time, even an empty one, might expire a queue.
func (e *Engine) Overdue(clock int64) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return len(e.durables) > 0 && clock > e.deadline
}

// Acknowledgement returns the step that acknowledges a position, or nil if that has been done already.
func (e *Engine) Acknowledgement(r *catalog.Relation, position feed.Position) (*Step, error) {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if d := e.durables[r.ID]; d != nil && position.Feed == d.feed.Name() {
		if acknowledged, last := d.queue.Progress(); position.Commit <= acknowledged {
			return nil, nil
		} else if position.Commit <= last {
			return &Step{Table: r.ID, Acknowledge: position.Commit}, nil
		}
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "%q is not a position of subscription %q", position, r.Name)
}

// Takeover returns the step that takes a durable subscription from its readers on all other engines.
func (e *Engine) Takeover(id catalog.ID) Step { return Step{Table: id, Reader: e.config.Instance} }

// Read makes the caller the one reader of a durable subscription. It goes on from the position, or with
// none from the last one acknowledged. From a position that the queue does not reach, it gets a reset.
func (e *Engine) Read(id catalog.ID, options feed.Options, after *feed.Position, session int32) (*Reader, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	d := e.durables[id]
	if e.ended != nil {
		return nil, e.ended
	}
	if d == nil {
		return nil, catalog.ErrStale
	}
	d.session = session
	reader := &Reader{of: &d.subscription}
	if acknowledged, last := d.queue.Progress(); after == nil {
		reader.Reader = d.feed.Resume(options, acknowledged)
	} else if after.Feed == d.feed.Name() && after.Commit <= last {
		reader.Reader = d.feed.Resume(options, after.Commit)
	}
	if reader.Reader == nil {
		result := d.kept.Result()
		reader.Reader = d.queue.Restart(options, feed.First{Reset: true, Failure: result.Failure, Rows: result.Rows})
	}
	return reader, nil
}
