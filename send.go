package heddle

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
)

// Sender sends values of type T to a stream. It is safe for concurrent use, follows changes of the stream's
// definition, and needs no closing.
type Sender[T any] struct {
	db *DB

	mu      sync.Mutex
	inlet   *session.Inlet
	encoder *govalue.Encoder[T] // nil for maps
	slots   []int               // for its fields, if the inlet takes them; else nil
	event   T                   // a copy of the one at hand, so that the caller's need not be on the heap
}

// NewSender checks, once, that a T fits a stream. T is a struct, whose fields go to columns by the names that [Query]
// goes by, or a map[string]any. A column that is given nothing takes its default. A field or key that has no column
// is an error; tag a field `db:"-"` to leave it out.
func NewSender[T any](ctx context.Context, db *DB, stream string) (*Sender[T], error) {
	s := &Sender[T]{db: db}
	if err := s.open(stream); err != nil {
		return nil, publicIn(ctx, err)
	}
	return s, nil
}

func (s *Sender[T]) open(stream string) error {
	c, err := s.db.acquire()
	if err != nil {
		return err
	}
	defer s.db.release(c)
	inlet, err := c.session.Inlet(stream)
	if err != nil {
		return err
	}
	if _, isMap := any(s.event).(map[string]any); isMap {
		s.inlet = inlet
		return nil
	}
	encoder, err := govalue.NewEncoder[T](inlet.Columns)
	if err != nil {
		return err
	}
	s.inlet, s.encoder, s.slots = inlet, encoder, nil
	for _, column := range encoder.Columns {
		s.slots = append(s.slots, inlet.Slots[column])
	}
	if !inlet.Takes(s.slots) {
		s.slots = nil
	}
	return nil
}

// Send sends events in order, as one transaction, just as INSERT would.
//
// In a database with no directory, a struct of strings, booleans, ints, float64s and times takes no allocation of its
// own, provided that the stream has no default to fill in, no check and no time column.
func (s *Sender[T]) Send(ctx context.Context, events ...T) error {
	if ctx.Err() != nil {
		return publicIn(ctx, context.Cause(ctx))
	}
	inserts, err := s.slip(events)
	if inserts != nil {
		err = s.db.use(func(c *connection) error {
			for _, insert := range inserts {
				if _, err := c.exec(ctx, insert.sql, insert.args); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if s.db.database.Deliver(); err != nil {
		return publicIn(ctx, err)
	}
	return nil
}

type insert struct {
	sql  string
	args []any
}

// slip sends events through the inlet, or else returns the statements that will send them.
func (s *Sender[T]) slip(events []T) ([]insert, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.inlet.Current() {
		if err := s.open(s.inlet.Name); err != nil {
			return nil, err
		}
	}
	if s.slots != nil && s.queue(events) {
		if sent, err := s.inlet.Commit(); sent {
			return nil, err
		}
	}
	inserts := make([]insert, len(events))
	for i := range events {
		var err error
		if s.event = events[i]; s.encoder == nil {
			inserts[i], err = s.insertMap(any(s.event).(map[string]any))
		} else if inserts[i].args = s.encoder.Arguments(&s.event); i == 0 {
			inserts[i].sql = s.insertInto(s.encoder.Columns)
		} else {
			inserts[i].sql = inserts[0].sql
		}
		if err != nil {
			return nil, err
		}
	}
	return inserts, nil
}

func (s *Sender[T]) queue(events []T) bool {
	s.inlet.Forget() // what a method of a field left there by a panic
	for i := range events {
		if s.event = events[i]; s.encoder.Encode(&s.event, s.inlet.Row, s.slots) != nil || !s.inlet.Add() {
			return false
		}
	}
	return true
}

func (s *Sender[T]) insertMap(event map[string]any) (insert, error) {
	var columns []int
	var args []any
	for _, key := range slices.Sorted(maps.Keys(event)) {
		column, err := govalue.FindColumn(s.inlet.Columns, key, false)
		if err != nil {
			return insert{}, err
		}
		columns, args = append(columns, column), append(args, event[key])
	}
	return insert{s.insertInto(columns), args}, nil
}

func (s *Sender[T]) insertInto(columns []int) string {
	if len(columns) == 0 {
		return "INSERT INTO " + s.inlet.Name + " DEFAULT VALUES"
	}
	var names, params []string
	for i, column := range columns {
		names, params = append(names, sql.QuoteIdentifier(s.inlet.Columns[column].Name)), append(params, "$"+strconv.Itoa(i+1))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", s.inlet.Name, strings.Join(names, ", "), strings.Join(params, ", "))
}

// AdvanceClock moves the clock of a database that has [Config.ManualClock], as ADVANCE CLOCK BY does. Timers on the way
// fire at their own instants, in order, before it returns.
func (db *DB) AdvanceClock(ctx context.Context, by time.Duration) error {
	if ctx.Err() == nil {
		if done, err := db.database.Tick(by); done {
			db.database.Deliver()
			return public(err)
		}
	}
	_, err := db.Exec(ctx, fmt.Sprintf("ADVANCE CLOCK BY INTERVAL '%d microseconds'", by.Microseconds()))
	return err
}
