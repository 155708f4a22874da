package temporal

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Running aggregates all the events that there have been. An event's slots are its keys and then, for each call, its
// filter if it has one and its arguments. A group's row is its keys and then each call's result and fault.
//
// State: for each group, its row and an accumulator of bounded size for each call. Cost: a probe for each event.
type Running struct {
	Keys  []value.Type
	Calls []RunningCall
	// Standing is the keys of the groups that have a row before they have an event, as a grand total does.
	Standing []value.Row
}

// RunningCall is an aggregate that has a running form.
type RunningCall struct {
	Func     *expr.Aggregate
	Args     []value.Type
	Filtered bool
}

func (r *Running) String() string {
	text := r.kin()
	for _, keys := range r.Standing {
		if len(r.Keys) > 0 {
			text += fmt.Sprintf(", always group %x", keys)
		}
	}
	if len(r.Keys) == 0 && len(r.Standing) == 0 {
		text += ", once there is an event"
	}
	return text
}

func (r *Running) kin() string {
	text := "Running aggregate"
	for _, c := range r.Calls {
		if text += fmt.Sprintf(" %s(%s)", c.Func.Name, typeNames(c.Args)); c.Filtered {
			text += " filtered"
		}
	}
	if len(r.Keys) > 0 {
		text += " by " + typeNames(r.Keys)
	}
	return text
}

func typeNames(types []value.Type) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.Plain().String()
	}
	return strings.Join(names, ", ")
}

// Traits implements Definition.
func (r *Running) Traits() Traits {
	key := make([]int, len(r.Keys))
	for i := range key {
		key[i] = i
	}
	return Traits{Kin: r.kin(), Recalls: true, Key: key}
}

// New implements Definition.
func (r *Running) New(s Setting) (Machine, error) {
	return &totals{Running: r, env: s.NewEnv(), byKey: map[string]*total{}}, nil
}

type totals struct {
	*Running
	env     *expr.Env
	byKey   map[string]*total
	groups  []*total // in the order in which they came
	counted int      // the groups that have had an event
	bytes   int

	touched       []*total
	key           []byte
	event, values []value.Value
}

type total struct {
	keys             value.Row // of those that are equal, as 1.0 and 1.00 are, the least stands for all
	row              value.Row
	accumulators     []expr.Accumulator
	counted, touched bool
}

// totalBytes and totalCallBytes are about what a group takes besides its keys, and each call in it.
const totalBytes, totalCallBytes = 128, 96

func (t *totals) Start(_ int64, saved []value.Row, _ iter.Seq2[int, table.Change], _ *Output) {
	for _, keys := range t.Standing {
		t.groupOf(keys.AppendValues(nil))
	}
	for _, row := range saved {
		slots := row.AppendValues(nil)
		g := t.groupOf(slots[:len(t.Keys)])
		for i, c := range t.Calls {
			g.accumulators[i] = c.Func.Running.Load(slots[len(t.Keys)+i].List())
		}
		t.count(g)
	}
	for _, g := range t.groups {
		g.row = t.rowOf(g)
	}
}

func (t *totals) groupOf(keys []value.Value) *total {
	t.key = t.key[:0]
	for _, v := range keys {
		t.key = value.AppendKey(t.key, v)
	}
	g := t.byKey[string(t.key)]
	if g == nil {
		g = &total{keys: value.Pack(keys...), accumulators: make([]expr.Accumulator, len(t.Calls))}
		for i, c := range t.Calls {
			g.accumulators[i] = c.Func.Running.New()
		}
		t.byKey[string(t.key)], t.groups = g, append(t.groups, g)
		t.bytes += totalBytes + 3*len(g.keys) + len(t.Calls)*totalCallBytes
		return g
	}
	for slot, v := range keys {
		if v != g.keys.Get(slot) {
			g.keys = min(g.keys, value.Pack(keys...))
			break
		}
	}
	return g
}

func (t *totals) count(g *total) {
	if !g.counted {
		g.counted = true
		t.counted++
	}
}

func (t *totals) Take(_ int64, _ int, changes []table.Change, out *Output) {
	for _, c := range changes {
		t.add(c)
	}
	for _, g := range t.touched {
		old := g.row
		if g.row, g.touched = t.rowOf(g), false; g.row == old {
			continue
		}
		if old != "" {
			out.Add(old, -1)
		}
		out.Add(g.row, 1)
	}
	t.touched = t.touched[:0]
}

func (t *totals) add(event table.Change) {
	t.event = event.Row.AppendValues(t.event[:0])
	g, rest := t.groupOf(t.event[:len(t.Keys)]), t.event[len(t.Keys):]
	if t.count(g); !g.touched {
		g.touched, t.touched = true, append(t.touched, g)
	}
	for i, c := range t.Calls {
		wanted := true
		if c.Filtered {
			wanted, rest = rest[0].Bool(), rest[1:]
		}
		if wanted {
			_ = g.accumulators[i].Add(t.env, rest[:len(c.Args)], event.Weight) // it fails only in Result
		}
		rest = rest[len(c.Args):]
	}
}

func (t *totals) rowOf(g *total) value.Row {
	t.values = g.keys.AppendValues(t.values[:0])
	for _, accumulator := range g.accumulators {
		result, err := accumulator.Result(t.env)
		t.values = appendOutcome(t.values, result, err)
	}
	return value.Pack(t.values...)
}

// appendOutcome appends a result and its fault, for expr.Unless.
func appendOutcome(values []value.Value, result value.Value, err error) []value.Value {
	if err != nil {
		result = value.Null
	}
	return append(values, result, expr.FaultValue(err))
}

func (*totals) Deadline() int64     { return Never }
func (*totals) Wake(int64, *Output) {}

func (t *totals) Rows() []table.Change {
	rows := make([]table.Change, len(t.groups))
	for i, g := range t.groups {
		rows[i] = table.Change{Row: g.row, Weight: 1}
	}
	return rows
}

// Save gives a row for each group that has had an event: its keys, and the state of each call.
func (t *totals) Save() []value.Row {
	saved := slices.Grow([]value.Row{}, t.counted)
	for _, g := range t.groups {
		if g.counted {
			t.values = g.keys.AppendValues(t.values[:0])
			for i, c := range t.Calls {
				t.values = append(t.values, value.List(c.Func.Running.Save(g.accumulators[i])))
			}
			saved = append(saved, value.Pack(t.values...))
		}
	}
	return saved
}

func (t *totals) Held() (items []Item) {
	for _, g := range t.groups {
		if g.counted {
			items = append(items, Item{Row: g.row, Since: Never, Deadline: Never})
		}
	}
	return items
}

func (t *totals) Size() (pending, bytes int) { return t.counted, t.bytes }
