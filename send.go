package heddle

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// Sender sends values of type T to a stream. It is safe for concurrent use, follows changes to the stream
// of that name, and needs no closing.
type Sender[T any] struct {
	db    *DB
	route atomic.Pointer[route[T]]
}

// route is the way from a T into a stream as it is now defined.
type route[T any] struct {
	inlet   *session.Inlet
	encoder *govalue.Encoder[T] // nil for maps
	packer  *govalue.Packer[T]  // nil unless the inlet takes them
}

// NewSender checks, once, that a T fits a stream. T is a struct, whose fields go to columns by the names that [Query]
// goes by, or a map[string]any. A column that is given nothing takes its default. A field or key that has no column
// is an error; tag a field `db:"-"` to leave it out.
func NewSender[T any](ctx context.Context, db *DB, stream string) (*Sender[T], error) {
	r, err := findRoute[T](db, stream)
	if err != nil {
		return nil, publicIn(ctx, err)
	}
	s := &Sender[T]{db: db}
	s.route.Store(r)
	return s, nil
}

func findRoute[T any](db *DB, stream string) (*route[T], error) {
	r := new(route[T])
	err := db.use(func(c *connection) (err error) {
		r.inlet, err = c.session.Inlet(stream)
		return err
	})
	if _, isMap := any((*T)(nil)).(*map[string]any); isMap || err != nil {
		return r, err
	}
	if r.encoder, err = govalue.NewEncoder[T](r.inlet.Columns); err != nil {
		return nil, err
	}
	var slots []int
	for _, column := range r.encoder.Columns {
		slots = append(slots, r.inlet.Slots[column])
	}
	if r.inlet.Takes(slots) {
		r.packer = r.encoder.Packer(slots, r.inlet.Width())
	}
	return r, nil
}

// Send sends events in order, as one transaction, just as INSERT would.
//
// In a database with no directory, a struct of strings, booleans, ints, float64s and times takes no allocation of its
// own, provided that the stream has no default to fill in and no check.
func (s *Sender[T]) Send(ctx context.Context, events ...T) error {
	if r := s.route.Load(); r.packer != nil && ctx.Err() == nil {
		sent, err := r.inlet.Send(len(events), func(i int, row *value.Builder) bool { return r.packer.Pack(&events[i], row) })
		if sent {
			s.db.database.Deliver()
			return public(err)
		}
	}
	return publicIn(ctx, s.insert(ctx, events))
}

func (s *Sender[T]) insert(ctx context.Context, events []T) (err error) {
	r := s.route.Load()
	if !r.inlet.Current() {
		if r, err = findRoute[T](s.db, r.inlet.Name); err != nil {
			return err
		}
		s.route.Store(r)
	}
	var statement string
	var args []any
	return s.db.use(func(c *connection) (err error) {
		for i := 0; i < len(events) && err == nil; i++ {
			if r.encoder == nil {
				statement, args, err = r.insertMap(any(events[i]).(map[string]any))
			} else if args = r.encoder.Arguments(events[i]); i == 0 {
				statement = r.insertInto(r.encoder.Columns)
			}
			if err == nil {
				_, err = c.exec(ctx, statement, args)
			}
		}
		return err
	})
}

func (r *route[T]) insertMap(event map[string]any) (statement string, args []any, _ error) {
	var columns []int
	for _, key := range slices.Sorted(maps.Keys(event)) {
		column, err := govalue.FindColumn(r.inlet.Columns, key, false)
		if err != nil {
			return "", nil, err
		}
		columns, args = append(columns, column), append(args, event[key])
	}
	return r.insertInto(columns), args, nil
}

func (r *route[T]) insertInto(columns []int) string {
	if len(columns) == 0 {
		return "INSERT INTO " + r.inlet.Name + " DEFAULT VALUES"
	}
	var names, params []string
	for i, column := range columns {
		names, params = append(names, sql.QuoteIdentifier(r.inlet.Columns[column].Name)), append(params, "$"+strconv.Itoa(i+1))
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", r.inlet.Name, strings.Join(names, ", "), strings.Join(params, ", "))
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
