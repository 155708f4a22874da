package engine

import (
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/table"
)

// foresight is how many of the events that a gate holds up are looked at for their keys, so that those are fetched together.
const foresight = 2000

// Demand adds the keys of cached tables that the node's kept queries have come to use since the last call, or are about to.
// With held, it also adds those that they still use.
func (e *Engine) Demand(to flow.Keys, held bool) {
	if m := e.merge.Load(); m != nil {
		m.Demand(to, held)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.graph.TakeUsed(to); held {
		e.graph.Held(to)
	}
	for _, t := range e.timelines {
		if t.Waiting() {
			e.graph.Foresee(t.Timeline, t.upcoming(), to)
		}
	}
}

func (t *timeline) upcoming() map[flow.Source][]table.Change {
	events, count := map[flow.Source][]table.Change{}, 0
	t.waiting.Scan(func(event heldEvent) bool {
		from := t.sources[event.source]
		events[from] = append(events[from], table.Change{Row: event.row, Weight: 1})
		count++
		return count < foresight
	})
	return events
}
