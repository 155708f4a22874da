package engine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A reader that has taken partition 0's cut needs the other partitions as they then were, for as long as its call is on
// the way. Few are that late, and a snapshot before each decision would have the writes after it copy every leaf that they
// touch. So a partition notes how to undo those, and a late reader pays for that.

const (
	maxPastStates = 1024
	pastStateLife = 2 * time.Second
)

// pastState is a partition just before it followed a decision.
type pastState struct {
	position uint64
	cut      Cut
	until    time.Time
	streams  map[catalog.ID]stored // as they were: only the last leaves of their history are ever copied

	undo []undoing // the writes to tables since, up to the next state or to then
	then *Snapshot // from before something that cannot be undone so; or nil
}

type undoing struct {
	table   catalog.ID
	deleted bool
	written string // the row, or if it was deleted its key
	old     shelf.Item
}

func undoingOf(id catalog.ID, w table.Write, old shelf.Item) undoing {
	return undoing{id, w.Row == "", cmp.Or(string(w.Row), w.Key), old}
}

// notePast comes before a decision is followed.
func (e *Engine) notePast() {
	state := &pastState{position: e.position, cut: e.cut, until: e.config.Now()}
	if e.forgetPast(state.until); len(e.past) == maxPastStates {
		e.past = slices.Delete(e.past, 0, 1)
	}
	for _, s := range e.retaining {
		if state.streams == nil {
			state.streams = map[catalog.ID]stored{}
		}
		state.streams[s.relation.ID] = s.snapshot()
	}
	e.past = append(e.past, state)
}

func (p *pacts) forgetPast(now time.Time) {
	for len(p.past) > 0 && now.Sub(p.past[0].until) > pastStateLife {
		p.past[0], p.past = nil, p.past[1:]
	}
}

// undoLog returns where writes are to be noted, or nil.
func (p *pacts) undoLog() *[]undoing {
	if n := len(p.past); n > 0 && p.past[n-1].then == nil {
		return &p.past[n-1].undo
	}
	return nil
}

// fixPast comes before any other change to a table.
func (e *Engine) fixPast() {
	if e.undoLog() != nil {
		e.past[len(e.past)-1].then = e.snapshotAll()
	}
}

// SnapshotAt captures a partition as it last was when it had followed so many decisions, which it must have by now.
// It returns nil if that is too long ago.
func (e *Engine) SnapshotAt(followed uint64) *Snapshot {
	later, states := e.statesSince(followed)
	if len(states) == 0 {
		return later
	}
	s, forked := &Snapshot{states[0].position, states[0].cut, maps.Clone(later.tables)}, map[catalog.ID]bool{}
	maps.Copy(s.tables, states[0].streams)
	for _, state := range slices.Backward(states) {
		for _, u := range slices.Backward(state.undo) {
			t := s.tables[u.table]
			if !forked[u.table] {
				e.mu.Lock() // others may be forking the same snapshot
				t.rows = t.rows.Fork()
				e.mu.Unlock()
				s.tables[u.table], forked[u.table] = t, true
			}
			u.apply(t.rows)
		}
	}
	return s
}

// statesSince returns copies of the states from that of a cut on, and a snapshot from just after all their writes.
func (e *Engine) statesSince(followed uint64) (later *Snapshot, states []pastState) {
	e.mu.Lock()
	defer e.mu.Unlock()
	since := int(e.cut.Of(e.config.Partition) - followed)
	if since > len(e.past) {
		return nil, nil
	}
	for _, state := range e.past[len(e.past)-since:] {
		if states = append(states, *state); state.then != nil {
			return state.then, states
		}
	}
	return e.snapshotAll(), states
}

// apply cannot fail, as the table has had the keys of both rows.
func (u *undoing) apply(t *table.Table) {
	key := table.Key{Bytes: u.written}
	if !u.deleted {
		key, _ = new(table.Keyer).Key(t.Layout(), 0, value.Row(u.written), "")
	}
	_, _ = t.Apply(table.Write{Key: key.Bytes, Row: value.Row(u.old.Peek())})
}
