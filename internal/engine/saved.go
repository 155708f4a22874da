package engine

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/value"
)

// Saved is a part of the state of events in a checkpoint. A long one is cut into several with the same head.
type Saved struct {
	Kind byte
	Head value.Row
	Rows []value.Row
}

// saving is a Saved that has yet to be cut, whose rows may be more than fit in memory.
type saving struct {
	kind byte
	head value.Row
	rows iter.Seq[value.Row]
}

// The kinds of Saved, with the slots of their heads.
const (
	savedStream   = 's' // stream, events, late ones, watermark, heard, cut off, link
	savedTimeline = 't' // now, events held so far, and each source's stream and lateness; rows: time, number, source, event
	savedGated    = 'g' // the same, of a gated one
	savedMachine  = 'm' // relation, place, now, halt; rows: the machine's own
)

func packInts(numbers ...int64) []value.Value {
	values := make([]value.Value, len(numbers))
	for i, n := range numbers {
		values[i] = value.Int(n)
	}
	return values
}

// saveEvents copies the state of streams, of logged timelines and of the machines of named queries.
func (e *Engine) saveEvents() (all []saving) {
	for _, id := range slices.Sorted(maps.Keys(e.streams)) {
		s := e.streams[id]
		head := packInts(int64(id), s.events, s.late, s.watermark, s.heard, value.Boolean(s.cutOff).Int(), int64(s.link))
		all = append(all, saving{savedStream, value.Pack(head...), slices.Values([]value.Row{})})
	}
	for _, t := range e.timelines {
		if t.logged {
			all = append(all, t.save())
		}
	}
	named := slices.AppendSeq(slices.AppendSeq(slices.Collect(maps.Keys(e.views)), maps.Keys(e.durables)), maps.Keys(e.rules))
	slices.Sort(named)
	for _, id := range named {
		if kept := e.keptOf(id); kept != nil {
			all = appendMachines(all, savedMachine, id, kept.Save())
		}
	}
	return all
}

func appendMachines(all []saving, kind byte, id catalog.ID, states []flow.State) []saving {
	for _, state := range states {
		head := append(packInts(int64(id), int64(state.Place), state.Now), value.String(string(state.Halt)))
		all = append(all, saving{kind, value.Pack(head...), state.Rows})
	}
	return all
}

func (e *Engine) loadMachine(bequests map[catalog.ID]bequest, saved *Saved) {
	id, place := catalog.ID(saved.Head.Get(0).Int()), int(saved.Head.Get(1).Int())
	b := bequests[id]
	if n := len(b.states); n == 0 || b.states[n-1].Place != place {
		b.loading = &pile{shelf: e.shelfUnder(e.named(id))}
		halt := value.Row(saved.Head.Get(3).Str())
		b.states = append(b.states, flow.State{Place: place, Now: saved.Head.Get(2).Int(), Halt: halt, Rows: b.loading.all})
	}
	b.loading.add(saved.Rows)
	bequests[id] = b
}

func (t *timeline) save() saving {
	head := packInts(t.Now(), t.held)
	for _, source := range t.sources {
		head = append(head, value.Int(int64(source.Stream)), value.Boolean(source.Late))
	}
	var rows []value.Row
	t.waiting.all(func(event heldEvent) bool {
		slots := append(packInts(event.at, event.number, int64(event.source)), value.List(event.row))
		rows = append(rows, value.Pack(slots...))
		return true
	})
	if t.gated {
		return saving{savedGated, value.Pack(head...), slices.Values(rows)}
	}
	return saving{savedTimeline, value.Pack(head...), slices.Values(rows)}
}

func (e *Engine) loadEvents(saved *Saved) error {
	number := func(slot int) int64 { return saved.Head.Get(slot).Int() }
	switch saved.Kind {
	case savedStream:
		s := e.streams[catalog.ID(number(0))]
		s.events, s.late, s.watermark, s.heard, s.cutOff = number(1), number(2), number(3), number(4), number(5) != 0
		s.link = link(number(6))
	case savedTimeline, savedGated:
		var sources []flow.Source
		for slot := 2; slot < saved.Head.Len(); slot += 2 {
			sources = append(sources, flow.Source{Stream: catalog.ID(number(slot)), Late: number(slot+1) != 0})
		}
		gated := saved.Kind == savedGated
		if n := len(e.timelines); n == 0 || !slices.Equal(e.timelines[n-1].sources, sources) || e.timelines[n-1].gated != gated {
			t := e.newTimeline(sources, true)
			t.Timeline, t.held, t.gated = e.graph.NewTimeline(number(0)), number(1), gated
		}
		for _, row := range saved.Rows {
			event := heldEvent{row.Get(0).Int(), row.Get(1).Int(), int(row.Get(2).Int()), row.Get(3).List()}
			e.timelines[len(e.timelines)-1].put(event)
		}
	case savedMachine:
		e.loadMachine(e.bequests, saved)
	case savedPortion:
		e.loadMachine(e.legacies, saved)
	case savedCollected, savedAdopted, savedJunction, savedQueued:
		return e.loadMerges(saved)
	default:
		return fmt.Errorf("unknown kind of saved state %q", saved.Kind)
	}
	return nil
}

// bequest is the state that a named query is to start from.
type bequest struct {
	states   []flow.State
	replaced bool  // it is from an earlier definition, and not from this very one
	loading  *pile // the rows of the last state, during a restore
}

func (b bequest) statesFor(q *flow.Query) []flow.State {
	if b.replaced {
		return q.Inherit(b.states)
	}
	return b.states
}

// bequeath stops a view or a rule into a stream, and keeps its state for whatever has its ID after the commit.
func (e *Engine) bequeath(id catalog.ID, replaced bool) {
	kept := e.keptOf(id)
	e.graph.Withdraw(id)
	e.bequests[id] = bequest{states: kept.Save(), replaced: replaced}
	kept.Detach()
	delete(e.views, id)
	delete(e.rules, id)
}

func (e *Engine) inheritance(r *catalog.Relation, q *flow.Query) []flow.State {
	if e.lapsed[r.ID] {
		return nil
	}
	b, found := e.bequests[r.ID]
	if !found {
		b = e.bequests[r.Succeeds]
	}
	return b.statesFor(q)
}

// keptOf returns the query of a view, a durable subscription, a derived stream or a rule, or nil.
func (e *Engine) keptOf(id catalog.ID) *flow.Kept {
	if v := e.views[id]; v != nil {
		return v.kept
	} else if d := e.durables[id]; d != nil {
		return d.kept
	} else if u := e.rules[id]; u != nil {
		return u.kept
	}
	return nil
}

// Discards returns what the named query with an ID holds now that q could not take over.
func (e *Engine) Discards(id catalog.ID, q *flow.Query) []flow.Holding {
	e.mu.Lock()
	defer e.mu.Unlock()
	kept := e.keptOf(id)
	if kept == nil {
		return nil
	}
	lost := kept.Discards(q)
	for _, t := range e.timelines {
		if t.Timeline == kept.Timeline() && t.waiting.len() > 0 && (t.gated != q.Gated() || !slices.Equal(t.sources, sourcesOf(q))) {
			lost = append(lost, flow.Holding{Machine: "The queue that puts its events in order", Pending: t.waiting.len()})
		}
	}
	return lost
}

// Halted reports whether the named query with an ID has stopped at a limit of its own.
func (e *Engine) Halted(id catalog.ID) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	kept := e.keptOf(id)
	return kept != nil && kept.Halted() || e.junctions[id].halted()
}
