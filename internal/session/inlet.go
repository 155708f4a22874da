package session

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Inlet is a short cut for an INSERT into a stream. It takes only what needs no plan and no transaction: events that are
// complete as they are given, in a database with no log. Whatever it declines, errors included, is left to the INSERT.
// It is safe for concurrent use.
type Inlet struct {
	Name    string        // of the stream, quoted
	Columns []value.Field // that can be given
	Slots   []int         // of those

	db       *Database
	catalog  *catalog.Catalog
	stream   *catalog.Relation
	timed    catalog.ID // that, if it has a time column
	required []int      // the other slots that must not be NULL

	// The engine's lock guards these.
	row    value.Builder
	arena  value.Arena
	events []engine.Event

	introduced atomic.Bool // it has left some events to an INSERT, which makes the program a source of its stream
}

// Inlet opens the stream that has a name.
func (s *Session) Inlet(name string) (*Inlet, error) {
	subject, err := sql.ParseSubject(name)
	if err != nil {
		return nil, err
	} else if subject.Query != nil {
		return nil, sqlerr.New(sqlerr.SyntaxError, "%q is not the name of a stream", name)
	}
	in := &Inlet{db: s.db, catalog: s.db.engine.Catalog()}
	r, missing := in.catalog.Find(s.searchPath(), subject.Name.Schema, subject.Name.Name)
	if missing != nil {
		return nil, missing
	} else if r.Kind != catalog.Stream || r.Derived() {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a stream that takes events", r.Name).
			WithHint("Only one made by CREATE STREAM with a list of columns does. Write a table with INSERT.")
	}
	if in.stream, in.Name = r, r.Quoted(); r.Timing.Slot != 0 {
		in.timed = r.ID
	}
	for slot, c := range r.Columns {
		if c.Name == "" {
			continue
		}
		in.Columns, in.Slots = append(in.Columns, value.Field{Name: c.Name, Type: c.Type}), append(in.Slots, slot)
		if c.NotNull && slot != r.Timing.Slot {
			in.required = append(in.required, slot)
		}
	}
	return in, nil
}

// Current reports whether the definitions are still those that it was opened under.
func (in *Inlet) Current() bool { return in.catalog == in.db.engine.Catalog() }

// Width is the number of slots in an event.
func (in *Inlet) Width() int { return len(in.stream.Columns) }

// Takes reports whether it can take events that have values for just these slots.
func (in *Inlet) Takes(given []int) bool {
	for _, slot := range in.Slots {
		c := in.stream.Columns[slot]
		if c.Generated != nil || c.Always || !slices.Contains(given, slot) && (c.Default != nil || c.Sequence != 0) {
			return false
		}
	}
	s := in.stream
	return in.db.replica == nil && !s.Partitioned() && len(s.Checks)+len(s.Hooks) == 0
}

// maxInletBytes leaves to INSERT what may be too large.
const maxInletBytes = 1 << 20

// reusedEvents bounds the space that an inlet keeps from its largest call.
const reusedEvents = 4096

// Send sends so many events as one commit, unless it declines. Fill builds the row of each, or returns false to give up.
// It is called under the engine's lock, and so must be quick and run none of the program's own code.
func (in *Inlet) Send(count int, fill func(event int, row *value.Builder) bool) (sent bool, err error) {
	if in.db.memory.Store(count*eventBytes) != nil || in.timed != 0 && !in.introduced.Load() && !in.introduced.Swap(true) {
		return false, nil
	}
	var now int64
	if !in.db.config.ManualClock {
		t := in.db.tenure.Load()
		if now = t.wall.now(); t.untold.waiting() {
			return false, nil
		}
	}
	return in.db.slip(in.catalog, in.timed, func(clock int64) (int64, []engine.Event, bool) {
		var present int64
		if in.timed != 0 {
			present = in.db.present(func() int64 { return clock })
		}
		events := in.events[:0]
		for i := range count {
			if !fill(i, &in.row) {
				return 0, nil, false
			}
			event := in.row.RowIn(&in.arena)
			if !in.accepts(event, present) {
				return 0, nil, false
			}
			events = append(events, engine.Event{Stream: in.stream.ID, Row: event})
		}
		if cap(events) != cap(in.events) && count <= reusedEvents {
			in.events = events
		}
		return now, events, true
	})
}

func (in *Inlet) accepts(event value.Row, present int64) bool {
	for _, slot := range in.required {
		if event.Get(slot).IsNull() {
			return false
		}
	}
	return len(event) <= maxInletBytes && (in.timed == 0 || engine.CheckTime(in.stream, event, present) == nil)
}

// eventBytes is a guess, which only paces the looks at the heap.
const eventBytes = 256

// Tick is a short cut for ADVANCE CLOCK BY, in the manner of an Inlet.
func (db *Database) Tick(by time.Duration) (done bool, err error) {
	if !db.config.ManualClock || db.replica != nil || by < 0 || db.engine.Catalog().Partitions() > 0 {
		return false, nil
	}
	return db.slip(db.engine.Catalog(), 0, func(clock int64) (int64, []engine.Event, bool) {
		to := clock + by.Microseconds()
		return to, nil, to < clockLimit
	})
}

var clockLimit = time.Date(maxClockYear+1, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()

func (db *Database) slip(under *catalog.Catalog, timed catalog.ID, slip engine.Slip) (done bool, err error) {
	position, done, err := db.engine.Slip(under, timed, slip)
	if done && err == nil {
		db.tenure.Load().upkeep.follow(position)
	}
	return done, err
}
