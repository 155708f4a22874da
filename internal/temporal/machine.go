// Package temporal owns the parts of a query whose output depends on the order and the time of its input: the
// contract that they share, and all of them but patterns. A machine is told the time and reads no clock. Package
// flow runs them, and knows nothing of any one.
//
// Times are in microseconds since 1970, and never go back.
package temporal

import (
	"iter"
	"math"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Never is the deadline of a machine that waits for nothing.
const Never int64 = math.MaxInt64

// Definition describes a machine. It is immutable.
type Definition interface {
	// String is for EXPLAIN, and tells it from every definition that acts differently on the same input.
	String() string
	Traits() Traits
	// New returns a machine that has taken nothing. It fails only for an argument that is out of range.
	New(Setting) (Machine, error)
}

// Traits is what a planner must know of a machine.
type Traits struct {
	// Kin is the same for definitions that can load each other's state, given the same inputs. It is empty if the
	// machine saves nothing, because Start works it all out from its inputs.
	Kin string
	// Events says that its output is events. Otherwise it is changes to a relation.
	Events bool
	// Recalls says that a new machine first takes the history that its stream retains, at the times that it had.
	Recalls bool
	// Replays says that, run once, it gives the events that it makes of that history.
	Replays bool
	// Singly says that it may be due again at once when it has been woken. Each time is a step of its own, and it may be given
	// more before that.
	Singly bool
	// Keyed says that the rows of its one input end with Setting.Hidden more slots, which identify them. If its
	// output is a relation, those rows must end with the same.
	Keyed bool
	// Widens is the number of its own slots, if it is Keyed but can load the state of a machine that had other keys and
	// only the first of those slots.
	Widens int
	// Key is the slots that identify a row of its relation, unless it is Keyed; nil if none do.
	Key []int
}

// Machine turns rows into rows, for one goroutine at a time. An input is either events, whose weights are positive
// numbers of copies, or the changes to a relation. What it gives depends only on what it has been given.
//
// Each call with an Output is one step. Before a machine is given anything at some time, it has been woken for every
// deadline up to and including that time.
type Machine interface {
	// Start comes first, and once. Saved is what Save gave for a definition of the same Kin, or nil for a machine that
	// is new. Present is the rows that its inputs have, if they are relations. Only events are put in out: the first
	// rows of a relation are taken from Rows. Given what it saved itself, it must go on as if it had never stopped.
	Start(now int64, saved []value.Row, present iter.Seq2[int, table.Change], out *Output)
	// Take is given one step of one input, in order. It does not keep the slice, but may keep the rows.
	Take(now int64, input int, changes []table.Change, out *Output)
	// Deadline is when it next has something to do, or Never. It takes constant time.
	Deadline() int64
	// Wake does all that is due, so that the deadline is afterwards later than now.
	Wake(now int64, out *Output)

	// Rows returns a copy of its relation, or nil if it gives events.
	Rows() []table.Change
	// Save returns a copy of its state, which is a stored format: it must not depend on the plan.
	Save() []value.Row
	// Held returns what it is holding, for people to look at.
	Held() []Item
	// Size is how many things would be lost with it, and about how much memory it takes. It takes constant time.
	Size() (pending, bytes int)
}

// Periodic is a machine whose deadlines come after the other timers of their instant.
type Periodic interface {
	// TakeTimed stands in for Take when timers have made the changes. The machine has not yet been woken for now.
	TakeTimed(now int64, changes []table.Change, out *Output)
}

// Output collects what a machine gives in one step.
type Output struct {
	Changes []table.Change
	Skipped []error // each why an event could not be dealt with
	Halt    error   // a limit has been passed: the query fails, and the machine is not called again
}

// Add gives copies of a row, or takes them back.
func (o *Output) Add(row value.Row, weight int) {
	o.Changes = append(o.Changes, table.Change{Row: row, Weight: weight})
}

// Item is something that a machine holds.
type Item struct {
	// Awaits says what a partial match is waiting for. It is empty for a row of a window.
	Awaits string
	// Row is laid out as the machine's output, with NULL for what is not yet known.
	Row             value.Row
	Since, Deadline int64 // either may be Never
}
