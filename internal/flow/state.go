package flow

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// State is what one machine of a query holds. All else that the query keeps can be worked out again.
type State struct {
	Place int // in the query's text
	Now   int64
	Halt  value.Row // why it has stopped, if it has
	Rows  iter.Seq[value.Row]

	of heir // the machine that it is from
}

// Save returns a copy of the state of a started query's machines, by place.
func (k *Kept) Save() (states []State) {
	for _, m := range k.machines() {
		if m.traits.Kin != "" && m.begun {
			states = append(states, State{m.place, max(m.now, k.timeline.now), m.halt, temporal.StateOf(m.machine), m.heir(m.kin)})
		}
	}
	return states
}

// machines returns those of k's own operators that are machines, by place.
func (k *Kept) machines() (found []*runner) {
	seen := map[*node]bool{}
	var visit func(*node)
	visit = func(n *node) {
		if n.tie != ofQuery || seen[n] {
			return
		}
		seen[n] = true
		if n.runner() != nil {
			found = append(found, n.runner())
		}
		for _, input := range n.inputs {
			visit(input)
		}
	}
	visit(k.root)
	slices.SortStableFunc(found, func(a, b *runner) int { return cmp.Compare(a.place, b.place) })
	return found
}

// Inherit returns the states that q can go on from, out of those that Save gave for a query that it replaces, each at
// its place in q. A machine that had stopped starts afresh.
func (q *Query) Inherit(states []State) (inherited []State) {
	heirs := slices.Clone(q.machines)
	for _, state := range states {
		if i := slices.IndexFunc(heirs, func(h heir) bool { return h.takes(state.of) }); i >= 0 && state.Halt == "" {
			state.Place = heirs[i].place
			inherited, heirs = append(inherited, state), slices.Delete(heirs, i, i+1)
		}
	}
	return inherited
}

// heir is a machine of a Query that has state to store.
type heir struct {
	place int
	kin   digest
	types string // of its slots, if it widens
	title string
}

func (r *running) heir(kin digest) heir {
	var types []byte
	for _, field := range r.fields[:r.traits.Widens] {
		types = appendText(types, field.Type.String())
	}
	return heir{r.place, kin, string(types), r.definition.String()}
}

// takes reports whether h can load the state of another.
func (h heir) takes(from heir) bool {
	return h.kin == from.kin && strings.HasPrefix(h.types, from.types)
}

// Holding is what a machine holds.
type Holding struct {
	Place   int
	Machine string
	Pending int
	Fields  []value.Field   // of the rows of the items
	Items   []temporal.Item // only from Inspect
}

func (m *runner) holding() Holding {
	pending, _ := m.machine.Size()
	return Holding{Place: m.place, Machine: m.definition.String(), Pending: pending, Fields: m.fields}
}

// Discards returns what a started query holds that would be lost if q replaced it.
func (k *Kept) Discards(q *Query) (lost []Holding) {
	heirs := slices.Clone(q.machines)
	for _, m := range k.machines() {
		if i := slices.IndexFunc(heirs, func(h heir) bool { return h.takes(m.heir(m.kin)) }); i >= 0 {
			heirs = slices.Delete(heirs, i, i+1)
		} else if h := m.holding(); h.Pending > 0 && m.traits.Kin != "" && m.halt == "" {
			lost = append(lost, h)
		}
	}
	return lost
}

// Forsaken returns the machines of q whose state none of some others could take over, whatever they hold.
func (q *Query) Forsaken(others []*Query) (lost []Holding) {
	for _, m := range q.machines {
		if !slices.ContainsFunc(others, func(other *Query) bool {
			return slices.ContainsFunc(other.machines, func(h heir) bool { return h.takes(m) })
		}) {
			lost = append(lost, Holding{Place: m.place, Machine: m.title})
		}
	}
	return lost
}

// Inspect returns what each machine of a started query holds, with its items if there is a way to get them.
func (k *Kept) Inspect(items func(temporal.Machine) []temporal.Item) (all []Holding) {
	for _, m := range k.machines() {
		if m.traits.Kin != "" && m.begun {
			if all = append(all, m.holding()); items != nil {
				all[len(all)-1].Items = items(m.machine)
			}
		}
	}
	return all
}

// Halted reports whether one of a started query's own machines has stopped for good.
func (k *Kept) Halted() bool {
	return slices.ContainsFunc(k.machines(), func(m *runner) bool { return m.halt != "" })
}
