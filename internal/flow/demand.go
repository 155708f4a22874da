package flow

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// demanding passes on a relation, and makes known which keys of a cached table its rows have. A temporal.Gate does that for
// events. Neither fetches anything, and nothing that a graph gives depends on who looks at the keys.
//
//	Δdemand(A) = ΔA
//
// State: a count for each key. Cost: constant for each change.
type demanding struct {
	table catalog.ID
	name  string
	key   []*expr.Expr // columns
}

func (l *lowering) demand(n *plan.Demand) *relation {
	r := l.lower(n.Input)
	op := &demanding{n.Table.ID, n.Table.Name, l.resolveColumns(r, n.Key)}
	computed := l.computing(op.key)
	for i, c := range computed {
		op.key[i] = l.ref(c.Column)
		r.define(n.Key[i], op.key[i])
	}
	r.spec = passingSpec(op, l.selection(r, carried, computed))
	return r
}

func (d *demanding) String() string { return fmt.Sprint("Demand ", d.table) }

func (d *demanding) visit(f func(**expr.Expr)) { visitAll(d.key, f) }

func (d *demanding) start(g *Graph, n *node, _ *spec) operator {
	op := &demander{graph: g, table: d.table, counts: map[value.Row]int{}}
	for _, column := range d.key {
		op.slots = append(op.slots, slotOf(column, 0))
	}
	g.wanting[n] = d.table
	return op
}

type demander struct {
	graph  *Graph
	table  catalog.ID
	slots  []int
	counts map[value.Row]int
	loaded bool // and has yet to tell of those keys
}

// count returns the key of a change if no other row has it.
func (d *demander) count(c table.Change) value.Row {
	key := catalog.KeyIn(c.Row, d.slots)
	if key == "" {
		return ""
	}
	before := d.counts[key]
	if d.counts[key] += c.Weight; before+c.Weight == 0 {
		delete(d.counts, key)
	} else if before == 0 {
		return key
	}
	return ""
}

func (d *demander) load(v *view, r *reading) {
	clear(d.counts)
	d.loaded = v.inputs[0].read(r, func(c table.Change) bool { d.count(c); return true })
}

func (d *demander) step(in inbox, out *output) {
	if d.loaded {
		for key := range d.counts {
			d.graph.use(d.table, key, true)
		}
		d.loaded = false
	}
	for _, c := range in[0] {
		if key := d.count(c); key != "" {
			d.graph.use(d.table, key, true)
		}
	}
	out.changes = append(out.changes, in[0]...)
}

func (*demander) read(v *view, r *reading, yield func(table.Change) bool) bool {
	return v.inputs[0].read(r, yield)
}

func (d *demander) memoryBytes() int { return len(d.counts) * entryBytes }

// rosterOf returns a gate's second input in the order of its key, which the roster's own index has.
func (l *lowering) rosterOf(gate temporal.Gate, rows *spec) *spec {
	key := make([]*expr.Expr, gate.KeyParts)
	for i := range key {
		if rows.computed != nil {
			key[i] = l.ref(rows.computed[i].Column)
		} else {
			key[i] = l.ref(rows.columns[i])
		}
	}
	return indexOn(rows, key, nil)
}

// openGate returns how the machine of a node is to consult its roster.
func (g *Graph) openGate(gate temporal.Gate, n *node) func(key value.Row) catalog.Entry {
	g.wanting[n] = gate.Table
	g.placing.Timeline.gates = append(g.placing.Timeline.gates, n)
	roster, bytes := n.inputs[1].op.(*indexer), []byte(nil)
	return func(key value.Row) (entry catalog.Entry) {
		bytes = catalog.AppendKey(bytes[:0], key)
		roster.rows().scan(table.Between(bytes, bytes), func(c table.Change) bool {
			entry = catalog.EntryOf(c.Row, gate.KeyParts)
			return false
		})
		g.use(gate.Table, key, !entry.Standing.Usable())
		return entry
	}
}

// forgetWants is for a node that is being freed.
func (g *Graph) forgetWants(n *node) {
	if _, wants := g.wanting[n]; wants && n.runner() != nil {
		t := n.runner().timeline
		t.gates = slices.DeleteFunc(t.gates, func(other *node) bool { return other == n })
	}
	delete(g.wanting, n)
}

// Keys is some keys of each of some cached tables.
type Keys map[catalog.ID]map[value.Row]struct{}

// Add adds a key of a table.
func (k Keys) Add(id catalog.ID, key value.Row) {
	if k[id] == nil {
		k[id] = map[value.Row]struct{}{}
	}
	k[id][key] = struct{}{}
}

// Len counts the keys of all the tables.
func (k Keys) Len() (n int) {
	for _, keys := range k {
		n += len(keys)
	}
	return n
}

func (k Keys) moveTo(other Keys) {
	for id, keys := range k {
		for key := range keys {
			other.Add(id, key)
		}
	}
	clear(k)
}

// maxUntakenKeys bounds those of a table that nobody has taken, as during a replay. Any that still matter are among the Held.
const maxUntakenKeys = 100_000

// use notes a key that an event has found, or one that is now held.
func (g *Graph) use(id catalog.ID, key value.Row, held bool) {
	keys := g.used
	if held {
		keys = g.newlyHeld
	}
	if len(keys[id]) < maxUntakenKeys {
		keys.Add(id, key)
	}
	if held && g.Wants != nil {
		g.Wants()
	}
}

// TakeWants adds, since the last call, the keys that events have found and those that have come to be Held.
func (g *Graph) TakeWants(used, held Keys) {
	g.used.moveTo(used)
	g.newlyHeld.moveTo(held)
}

// Held adds the keys that the rows of queries have now, and the events that are waiting.
func (g *Graph) Held(to Keys) {
	for n, id := range g.wanting {
		if n.pending == nil {
			for key := range keysAt(n) {
				to.Add(id, key)
			}
		}
	}
}

func keysAt(n *node) iter.Seq[value.Row] {
	if m := n.runner(); m != nil {
		return m.machine.(temporal.Awaiting).Keys()
	}
	return maps.Keys(n.op.(*demander).counts)
}

// Waiting reports whether an event of t is waiting at a gate.
func (t *Timeline) Waiting() bool {
	return slices.ContainsFunc(t.gates, func(n *node) bool {
		if n.pending != nil {
			return false
		}
		events, _ := n.runner().machine.Size()
		return events > 0
	})
}

// Foresee adds the keys that some events will have at t's gates, as far as those depend on nothing else.
func (g *Graph) Foresee(t *Timeline, events map[Source][]table.Change, to Keys) {
	for _, n := range t.gates {
		gate := n.runner().definition.(temporal.Gate)
		slots := gate.KeySlots()
		rows := replayed(n.inputs[0], func(op *inlet) *view { return &view{op: op, rows: listed(events[op.Source])} })
		rows.read(&reading{check: func() error { return nil }}, func(c table.Change) bool {
			if key := catalog.KeyIn(c.Row, slots); key != "" {
				to.Add(gate.Table, key)
			}
			return true
		})
	}
}
