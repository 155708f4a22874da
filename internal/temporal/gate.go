package temporal

import (
	"iter"
	"maps"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Gate passes events on unchanged, in order and in the steps that they came in, once a cached table can be read at the key that
// each begins with. Its second input is that table's roster. It leaves out an event whose key has been refused.
//
// State: the events that are waiting. Cost: a look in the roster for each event.
type Gate struct {
	Table    catalog.ID
	Name     string // of the table
	KeyParts int
}

func (g Gate) String() string { return "Wait for the keys of " + g.Name }

// Traits implements Definition.
func (Gate) Traits() Traits { return Traits{Kin: "gate", Events: true, Singly: true} }

// KeySlots returns those of an event that have its key.
func (g Gate) KeySlots() []int {
	slots := make([]int, g.KeyParts)
	for i := range slots {
		slots[i] = i
	}
	return slots
}

// New implements Definition.
func (g Gate) New(setting Setting) (Machine, error) {
	return &gate{Gate: g, slots: g.KeySlots(), consult: setting.Consult, due: Never, keys: map[value.Row]int{}}, nil
}

// Awaiting is a machine that is waiting for keys.
type Awaiting interface {
	Keys() iter.Seq[value.Row]
}

// maxGateBytes is some millions of events. It bounds what an outage of a table's source costs each query that reads it.
const maxGateBytes = 256 << 20

type gate struct {
	Gate
	slots   []int
	consult func(key value.Row) catalog.Entry

	waiting rowQueue
	steps   []int             // how many of those came in each step
	keys    map[value.Row]int // how many have each
	due     int64             // Never unless the first step may be free to go
}

// Start takes rows of an event's time, whether it begins a step, and the event.
func (g *gate) Start(now int64, saved []value.Row, _ iter.Seq2[int, table.Change], _ *Output) {
	for _, row := range saved {
		if row.Get(1).Bool() {
			g.steps = append(g.steps, 0)
		}
		g.hold(row.Get(0).Int(), row.Get(2).List())
	}
	g.look(now)
}

func (g *gate) Take(now int64, input int, changes []table.Change, out *Output) {
	if input > 0 {
		g.look(now)
		return
	}
	free := len(g.steps) == 0
	for _, c := range changes {
		free = g.entryFor(c.Row).Standing.Usable() && free // every key is to be asked for
	}
	if free {
		out.Changes = append(out.Changes, changes...)
		return
	}
	g.steps = append(g.steps, 0)
	for _, c := range changes {
		for range c.Weight {
			g.hold(now, c.Row)
		}
	}
	for g.waiting.bytes > maxGateBytes && len(g.steps) > 1 {
		g.release(func(value.Row) {
			out.Skipped = append(out.Skipped, sqlerr.New(sqlerr.ProgramLimitExceeded,
				"more than %d MB of events are waiting for the rows of %q, and the oldest is lost", maxGateBytes>>20, g.Name))
		})
	}
	g.look(now)
}

func (g *gate) entryFor(event value.Row) catalog.Entry {
	if key := catalog.KeyIn(event, g.slots); key != "" {
		return g.consult(key)
	}
	return catalog.Entry{Standing: catalog.Fresh}
}

// hold adds an event to the last step.
func (g *gate) hold(since int64, event value.Row) {
	g.waiting.push(nil, since, event)
	g.steps[len(g.steps)-1]++
	if key := catalog.KeyIn(event, g.slots); key != "" {
		g.keys[key]++
	}
}

// release passes the events of the first step to take.
func (g *gate) release(take func(value.Row)) {
	for range g.steps[0] {
		event := g.waiting.pop()
		key := catalog.KeyIn(event, g.slots)
		if g.keys[key]--; g.keys[key] <= 0 {
			delete(g.keys, key)
		}
		take(event)
	}
	g.steps = g.steps[1:]
}

// look has the gate woken, if any event is waiting.
func (g *gate) look(now int64) {
	if g.due = Never; len(g.steps) > 0 {
		g.due = now
	}
}

func (g *gate) Deadline() int64 { return g.due }

func (g *gate) Wake(now int64, out *Output) {
	if g.due = Never; len(g.steps) == 0 || !g.decided() {
		return
	}
	g.release(func(event value.Row) {
		if err := g.entryFor(event).Err(); err != nil {
			out.Skipped = append(out.Skipped, err)
		} else {
			out.Add(event, 1)
		}
	})
	g.look(now)
}

// decided reports whether the first step has nothing more to wait for.
func (g *gate) decided() bool {
	left := g.steps[0]
	for _, event := range g.waiting.all() {
		if standing := g.entryFor(event).Standing; !standing.Usable() && standing != catalog.Refused {
			return false
		} else if left--; left == 0 {
			break
		}
	}
	return true
}

func (g *gate) Keys() iter.Seq[value.Row] { return maps.Keys(g.keys) }

func (*gate) Rows() []table.Change { return nil }

func (g *gate) Save() (rows []value.Row) {
	steps, next := g.steps, 0
	for since, event := range g.waiting.all() {
		begins := len(rows) == next
		if begins {
			steps, next = steps[1:], next+steps[0]
		}
		rows = append(rows, value.Pack(value.Int(since), value.Boolean(begins), value.List(event)))
	}
	return rows
}

func (g *gate) Held() (items []Item) {
	for since, event := range g.waiting.all() {
		items = append(items, Item{Row: event, Since: since, Deadline: Never})
	}
	return items
}

func (g *gate) Size() (pending, bytes int) { return g.waiting.size() }
