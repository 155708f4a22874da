package engine

import (
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/table"
)

// foresight is how many of the events that a gate holds up are looked at for their keys, so that those are fetched together.
const foresight = 2000

// Held adds the keys of cached tables that the rows of the node's kept queries have now, and the events that are waiting.
func (e *Engine) Held(to flow.Keys) {
	if m := e.merge.Load(); m != nil {
		m.Held(to)
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	e.graph.Held(to)
}

// TakeWants adds, since the last call, the keys that events have used, and those that have come to be Held or are about to.
func (e *Engine) TakeWants(used, held flow.Keys) {
	if m := e.merge.Load(); m != nil {
		m.TakeWants(used, held)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.graph.TakeWants(used, held)
	for _, t := range e.timelines {
		if t.Waiting() {
			e.graph.Foresee(t.Timeline, t.upcoming(), held)
		}
	}
}

func (t *timeline) upcoming() map[flow.Source][]table.Change {
	events, count := map[flow.Source][]table.Change{}, 0
	t.waiting.all(func(event heldEvent) bool {
		from := t.sources[event.source]
		events[from] = append(events[from], table.Change{Row: event.row, Weight: 1})
		count++
		return count < foresight
	})
	return events
}
