package temporal

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/value"
)

// Window makes a relation of events, whose rows it gives as it took them. Every window is some of three limits: on how
// many rows it holds, on how old they are, and on how many have the same key. With none it keeps every event.
type Window struct {
	Group []int // the limits hold among the rows that agree in these slots

	Count *expr.Expr // a bigint
	Order []SortSlot // if set, the row that goes is the last in this order, and only among equals the oldest

	Period   *expr.Expr // as Micros takes it
	Clock    Clock
	TimeSlot int // for ColumnClock
	TimeType value.Type

	Unique []int
	// Ranked says that a row which replaces another of its key needs no room. Otherwise Count and Unique each put out a
	// row without regard to the other.
	Ranked bool

	// First says that an event which would pass Count or Unique is turned away, instead of putting out a row.
	First bool
	// Batch says that events wait unseen until they reach Count or Period, and then take the place of the last batch.
	// It goes with none of Order, Unique and First.
	Batch bool
}

// Clock is what a window's period is measured by.
type Clock uint8

// The clocks.
const (
	QueryClock   Clock = iota // the time that the machine is told
	ColumnClock               // the latest time that a row has claimed
	OpeningClock              // the time since the window opened: rows stay, and after the period no more come
)

// SortSlot is one term of an ordering of rows.
type SortSlot struct {
	Slot                   int
	Descending, NullsFirst bool
}

func (w *Window) String() string {
	return w.describe(func(size *expr.Expr) string { return expr.Format(size, nil) })
}

// describe is also the window's Kin, which is stored.
func (w *Window) describe(size func(*expr.Expr) string) string {
	var b strings.Builder
	b.WriteString("Hold")
	say := func(applies bool, format string, args ...any) {
		if applies {
			fmt.Fprintf(&b, format, args...)
		}
	}
	say(w.Batch, " batches of")
	say(w.First, " first")
	if w.Count != nil {
		say(true, " %s", size(w.Count))
	}
	b.WriteString(" events")
	if w.Period != nil {
		say(true, " for %s", size(w.Period))
	}
	say(w.Clock == ColumnClock, " by slot %d", w.TimeSlot)
	say(w.Clock == OpeningClock, " from the start")
	say(w.Unique != nil, ", unique in slots %v", w.Unique)
	say(w.Ranked, ", ranked")
	for _, term := range w.Order {
		say(true, ", by slot %d", term.Slot)
		say(term.Descending, " DESC")
		say(term.NullsFirst, " NULLS FIRST")
	}
	say(w.Group != nil, ", for each of slots %v", w.Group)
	return b.String()
}

// Traits leaves sizes out of Kin, so that a window of another size takes over the rows that fit it.
func (w *Window) Traits() Traits {
	traits := Traits{Kin: w.describe(func(*expr.Expr) string { return "?" }), Recalls: w.Clock != OpeningClock}
	if w.Unique != nil {
		traits.Key = slices.Concat(w.Group, w.Unique)
	}
	return traits
}

// limits is a window with its sizes worked out.
type limits struct {
	count  int   // math.MaxInt if there is none
	period int64 // 0 if there is none
	shelf  *shelf.Shelf
	*Window

	// What each event needs of that, close at hand.
	Clock Clock
	First bool
}

// New returns an empty window.
func (w *Window) New(s Setting) (_ Machine, err error) {
	l := limits{Window: w, count: math.MaxInt, shelf: s.Shelf, Clock: w.Clock, First: w.First}
	if w.Count != nil {
		if l.count, err = s.Count(w.Count, "the length of a window"); err != nil {
			return nil, err
		}
	}
	if w.Period != nil {
		if l.period, err = s.Period(w.Period, "the period of a window"); err != nil {
			return nil, err
		}
	}
	return &windowMachine{limits: l}, nil
}

// timed reports whether the passing of time alone moves rows.
func (l *limits) timed() bool { return l.period != 0 && l.Clock == QueryClock }

// claimed returns the time in a row, for ColumnClock.
func (l *limits) claimed(row value.Row) int64 { return TimeOf(row.Get(l.TimeSlot), l.TimeType) }

// appendSlotKey appends bytes that are equal for rows that agree in some slots.
func appendSlotKey(key []byte, row value.Row, slots []int) []byte {
	for _, slot := range slots {
		key = value.AppendKey(key, row.Get(slot))
	}
	return key
}
