package session

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Inlet is a short cut for an INSERT into a stream, for one goroutine at a time. It takes only what needs no plan and no
// transaction: events that are complete as they are given, in a database with no log. Whatever it declines, errors
// included, is left to the INSERT.
type Inlet struct {
	Name    string        // of the stream, quoted
	Columns []value.Field // that can be given
	Slots   []int         // of those
	Row     []value.Value // by slot: the next event

	db       *Database
	catalog  *catalog.Catalog
	stream   *catalog.Relation
	required []int // the slots that must not be NULL
	arena    value.Arena
	commit   engine.Commit
	bytes    int // in its events
}

// Inlet opens the stream that has a name. It is a source of that for as long as the database is open.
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
	in.stream, in.Name = r, sql.QuoteIdentifier(r.Schema)+"."+sql.QuoteIdentifier(r.Name)
	in.Row = make([]value.Value, len(r.Columns))
	for slot, c := range r.Columns {
		if c.Name == "" {
			continue
		}
		in.Columns, in.Slots = append(in.Columns, value.Field{Name: c.Name, Type: c.Type}), append(in.Slots, slot)
		if c.NotNull {
			in.required = append(in.required, slot)
		}
	}
	return in, nil
}

// Current reports whether the definitions are still those that it was opened under.
func (in *Inlet) Current() bool { return in.catalog == in.db.engine.Catalog() }

// Takes reports whether it can take events that have values for just these slots.
func (in *Inlet) Takes(given []int) bool {
	for _, slot := range in.Slots {
		c := in.stream.Columns[slot]
		if c.Generated != nil || c.Always || !slices.Contains(given, slot) && (c.Default != nil || c.Sequence != 0) {
			return false
		}
	}
	// A time column is checked against the clock, and its stream keeps count of the sessions that write it.
	return in.db.replica == nil && len(in.stream.Checks) == 0 && in.stream.Timing.Slot == 0
}

// maxInletBytes leaves to INSERT what may be too large.
const maxInletBytes = 1 << 20

// Add queues Row. If it declines, it forgets the whole queue.
func (in *Inlet) Add() bool {
	event := in.arena.Pack(in.Row...)
	in.commit.Events, in.bytes = append(in.commit.Events, engine.Event{Stream: in.stream.ID, Row: event}), in.bytes+len(event)
	fit := len(event) <= maxInletBytes
	for _, slot := range in.required {
		fit = fit && !in.Row[slot].IsNull()
	}
	if !fit {
		in.Forget()
	}
	return fit
}

// Commit sends the queue as one commit, unless it declines. Either way the queue is then empty.
func (in *Inlet) Commit() (sent bool, err error) {
	if in.db.memory.Store(in.bytes) == nil {
		sent, err = in.db.slip(in.catalog, &in.commit, 0)
	}
	in.Forget()
	return sent, err
}

// reusedEvents bounds the space that an inlet keeps from its largest commit.
const reusedEvents = 4096

// Forget empties the queue.
func (in *Inlet) Forget() {
	if cap(in.commit.Events) > reusedEvents {
		in.commit.Events = nil
	}
	in.commit.Events, in.bytes = in.commit.Events[:0], 0
}

// Tick is a short cut for ADVANCE CLOCK BY, in the manner of an Inlet.
func (db *Database) Tick(by time.Duration) (done bool, err error) {
	if !db.config.ManualClock || db.replica != nil || by < 0 {
		return false, nil
	}
	return db.slip(db.engine.Catalog(), &db.tick, by.Microseconds())
}

// slip applies a commit with no transaction around it, and first moves the manual clock by so much.
func (db *Database) slip(under *catalog.Catalog, c *engine.Commit, micros int64) (done bool, err error) {
	position := db.manager.Slip(under, func() bool {
		if micros != 0 {
			if c.Clock = db.engine.Clock() + micros; c.Clock >= clockLimit {
				return false
			}
		} else if c.Clock = 0; !db.config.ManualClock {
			if c.Clock = db.wall.now(); db.untold.waiting() {
				return false
			}
		}
		if db.life.Err() != nil {
			return false
		}
		err = db.engine.Apply(c)
		return true
	})
	if position != 0 && err == nil {
		db.upkeep.follow(position)
	}
	return position != 0, err
}

var clockLimit = time.Date(maxClockYear+1, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro()
