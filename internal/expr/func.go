package expr

import (
	"time"

	"github.com/heddledb/heddle/internal/value"
)

// Volatility is what a function's result depends on besides its arguments.
type Volatility uint8

// The volatilities, from least to most. Kept queries and indexes store their zone, so they may be Zoned.
const (
	Immutable Volatility = iota
	Zoned                // Env.Zone
	Stable               // Env.Host, but the same throughout a statement
	Volatile
)

// Func is one overload of a function, an operator or a cast. Two calls do the same if they have the
// same Name and argument types. A call's Type may have been widened, so what it does never depends
// on that.
type Func struct {
	Name       string
	Volatility Volatility
	Strict     bool // it gives NULL if any argument is NULL
	Safe       bool // it never fails, short of the limit on a result's size

	// Zone is set if it was Zoned and has been tied to this zone. Name then ends with " in " and the zone.
	Zone *time.Location

	// Compile returns the closure for a call, given those of its arguments.
	Compile func(call *Expr, args []Eval) Eval

	// Confine, if it is set, says where arguments must lie for a call to be at most some value, or to be
	// TRUE if that is nil.
	Confine func(args []*Expr, most *Expr) []Confinement

	// Expand is set instead of Compile for a function that returns a set. It passes yield the columns of
	// each row, in a slice that it may reuse, and stops at yield's first error.
	Expand  func(env *Env, call *Expr, args []value.Value, yield func([]value.Value) error) error
	Columns []value.Field // of a set's rows, if they have names of their own
}

// Aggregate is an aggregate function, resolved for the types of its arguments. DISTINCT, FILTER and
// ORDER BY are its caller's work.
type Aggregate struct {
	Name string
	Type value.Type

	// Once returns an accumulator that is given rows in order and none back, as PostgreSQL's are.
	Once func() Accumulator

	// Kept returns an accumulator that also takes rows back, and whose result depends only on the rows
	// that it holds. It is nil if order matters, as for string_agg.
	Kept func() Accumulator

	// Running is nil unless the aggregate can take rows for ever in bounded space.
	Running *Running

	// Tiers is nil unless the aggregate can be worked out in parts. It returns one that gives the state of some rows, and
	// one that takes such states and gives the result for all their rows. Neither depends on order.
	Tiers func() (partial, merge *Aggregate)
}

// CanFail reports whether there are rows for which a has no result.
func (a *Aggregate) CanFail() bool { return a.Name != "count" && a.Name != "min" && a.Name != "max" }

// Running is the form of an aggregate for events. Its accumulators take no rows back, and otherwise act as kept ones.
type Running struct {
	New func() Accumulator
	// Save returns the state of one that New or Load made. It is a stored format.
	Save func(Accumulator) value.Row
	Load func(value.Row) Accumulator
}

// Accumulator is the state of an aggregate over one group.
type Accumulator interface {
	// Add takes in copies of a row's arguments, NULLs included, or takes them back if copies is negative.
	// It does not keep the slice. A kept accumulator fails only in Result.
	Add(env *Env, args []value.Value, copies int) error
	// Result may be called any number of times, between additions too.
	Result(env *Env) (value.Value, error)
}
