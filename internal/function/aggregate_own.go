package function

import (
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxRunningStateBytes bounds the state of a user's aggregate over events, which nothing else would.
const maxRunningStateBytes = 1 << 20

// Fold is a user's aggregate, whose state is a value. All its steps but Add may be nil.
type Fold struct {
	Name                      string
	State, Result             value.Type
	Initial                   value.Value
	Add, Remove, Merge, Final *Step
}

// Step is a function of a state, and then of a row's arguments or of another state.
type Step struct {
	// Call does not keep args, and any number of goroutines may use it.
	Call   func(state value.Value, args []value.Value) (value.Value, error)
	Strict bool
}

// Aggregate returns the fold in all the forms that its steps allow.
func (f *Fold) Aggregate() *expr.Aggregate {
	a := &expr.Aggregate{Name: f.Name, Type: f.Result, Once: func() expr.Accumulator { return new(f.start()) }}
	if f.Remove != nil {
		a.Kept = func() expr.Accumulator { return &keptFold{folding: f.start(), held: map[value.Row]int{}} }
	}
	a.Running = runningForm(func() expr.Accumulator { return &runningFold{folding: f.start()} })
	if f.Merge != nil {
		a.Tiers = f.tiers
	}
	return a
}

// tiers returns two folds: one that stops short of the final step, and one whose rows are the states of the first.
func (f *Fold) tiers() (partial, merge *expr.Aggregate) {
	lower := Fold{Name: "partial " + f.Name, State: f.State, Result: f.State, Initial: f.Initial, Add: f.Add, Remove: f.Remove}
	upper := Fold{Name: "merged " + f.Name, State: f.State, Result: f.Result, Initial: f.Initial, Add: f.Merge, Final: f.Final}
	return lower.Aggregate(), upper.Aggregate()
}

func (f *Fold) start() folding { return folding{Fold: f, state: f.Initial} }

// folding is the state over the rows so far, as PostgreSQL works it out.
type folding struct {
	*Fold
	state value.Value
	rows  int // that it has not passed over
}

// passesOver reports whether a row counts for nothing.
func (f *Fold) passesOver(args []value.Value) bool {
	return f.Add.Strict && slices.ContainsFunc(args, value.Value.IsNull)
}

// Add leaves out the copies from the first that fails.
func (f *folding) Add(_ *expr.Env, args []value.Value, copies int) error {
	if f.passesOver(args) {
		return nil
	}
	for range copies {
		if f.rows == 0 && f.state.IsNull() && f.Fold.Add.Strict {
			f.state, f.rows = args[0], 1
			continue
		}
		next, err := f.Fold.Add.Call(f.state, args)
		if err != nil {
			return err
		}
		f.state = next
		f.rows++
	}
	return nil
}

func (f *folding) Result(*expr.Env) (value.Value, error) {
	if f.Final == nil {
		return f.state, nil
	}
	return f.Final.Call(f.state, nil)
}

// keptFold takes rows back by the Remove step. It also holds each distinct row, to start again from if that step fails
// or gives NULL. A row that Add fails for waits outside the state, and is the result's error until it goes or fits.
type keptFold struct {
	folding
	held, waiting map[value.Row]int
}

func (k *keptFold) Add(env *expr.Env, args []value.Value, copies int) error {
	if k.passesOver(args) {
		return nil
	}
	row := value.Pack(args...)
	if k.waiting[row] != 0 && copies > 0 {
		k.wait(row, copies)
	} else if copies > 0 {
		_ = k.admit(env, row, args, copies) // Result tries again
	}
	for ; copies < 0; copies++ {
		k.takeBack(row, args)
	}
	return nil
}

func (k *keptFold) admit(env *expr.Env, row value.Row, args []value.Value, copies int) error {
	before := k.rows
	err := k.folding.Add(env, args, copies)
	if tally(k.held, row, k.rows-before); err != nil {
		k.wait(row, copies-(k.rows-before))
	}
	return err
}

func (k *keptFold) wait(row value.Row, copies int) {
	if k.waiting == nil {
		k.waiting = map[value.Row]int{}
	}
	tally(k.waiting, row, copies)
}

func tally(counts map[value.Row]int, row value.Row, copies int) {
	if counts[row] += copies; counts[row] == 0 {
		delete(counts, row)
	}
}

func (k *keptFold) takeBack(row value.Row, args []value.Value) {
	if k.held[row] == 0 || k.waiting[row] > 0 {
		k.wait(row, -1)
		return
	}
	tally(k.held, row, -1)
	if k.rows--; k.rows > 0 {
		if next, err := k.Remove.Call(k.state, args); err == nil && !next.IsNull() {
			k.state = next
			return
		}
	}
	for row, copies := range k.held {
		k.wait(row, copies)
	}
	clear(k.held)
	k.folding = k.start()
}

func (k *keptFold) Result(env *expr.Env) (value.Value, error) {
	if len(k.waiting) == 0 {
		return k.folding.Result(env)
	}
	for _, row := range slices.Sorted(maps.Keys(k.waiting)) {
		copies := k.waiting[row]
		delete(k.waiting, row)
		if err := k.admit(env, row, row.AppendValues(nil), copies); err != nil {
			return value.Null, err
		}
	}
	return k.folding.Result(env)
}

// runningFold takes events. One that it fails for cannot be corrected, and so spoils it for good.
type runningFold struct {
	folding
	fault value.Value
}

func (r *runningFold) Add(env *expr.Env, args []value.Value, copies int) error {
	if !r.fault.IsNull() {
		return nil
	}
	err := r.folding.Add(env, args, copies)
	if err == nil && r.state.Size() > maxRunningStateBytes {
		err = sqlerr.New(sqlerr.ProgramLimitExceeded, "the state of an aggregate over events has passed %d bytes", maxRunningStateBytes).
			WithHint("Give the stream a window, as in #time(10 min).")
	}
	if err != nil {
		r.state, r.fault = value.Null, expr.FaultValue(err)
	}
	return nil
}

func (r *runningFold) Result(env *expr.Env) (value.Value, error) {
	if !r.fault.IsNull() {
		return value.Null, expr.ErrorOf(r.fault.List())
	}
	return r.folding.Result(env)
}

func (r *runningFold) transfer(s *stateRow) {
	s.counts(&r.rows)
	r.state, r.fault = s.pass(r.state), s.pass(r.fault)
}
