package engine

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

func (c *Commit) catalogAfter(before *catalog.Catalog) *catalog.Catalog {
	for _, step := range c.Steps {
		if step.Catalog != nil {
			before = before.With(step.Catalog)
		}
	}
	return before
}

// store does a commit's work on tables and counters, and collects the changes that kept queries want.
func (e *Engine) store(c *Commit) error {
	e.clock = max(e.clock, c.Clock)
	for _, count := range c.Counts {
		e.counts[count.Sequence] = count
	}
	definitions := e.Catalog()
	for _, step := range c.Steps {
		var err error
		switch t := e.tables[step.Table]; {
		case step.Catalog != nil:
			definitions = definitions.With(step.Catalog)
			err = e.define(step.Catalog, definitions)
		case step.Empty:
			e.empty(t)
		case len(step.Writes) > 0:
			err = e.write(t, step.Writes)
		case step.Acknowledge != 0 && e.durables[step.Table] != nil: // it may have been dropped meanwhile
			err = e.durables[step.Table].acknowledge(step.Acknowledge)
		case step.Reader != 0 && step.Reader != e.config.Instance && e.durables[step.Table] != nil:
			e.durables[step.Table].queue.Evict()
		case step.Leap != 0:
			e.leap.Store(step.Leap)
			e.ringCollector()
		case step.Pact != nil:
			e.notePact(step.Pact)
		case step.Placement != "":
			e.place(step.Placement)
		case step.Writer != nil:
			e.noteWriter(*step.Writer)
		case step.Refusal != nil:
			e.noteRefusal(step.Table, step.Refusal)
		case step.Connected:
			e.relink(e.streams[step.Table], connected)
		case step.Queued != nil:
			e.load(step.Table, step.Queued)
		case step.Saved != nil:
			err = e.loadEvents(step.Saved)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) define(change *catalog.Change, after *catalog.Catalog) error {
	e.fixPast()
	for _, id := range change.Drop {
		if e.junctions[id] == nil { // else it lasts until the merges adopt the change
			e.drop(id)
		}
		if err := e.dropNotes(id); err != nil {
			return err
		}
	}
	for _, role := range change.DropRoles {
		delete(e.writers, writerPool{role, false})
		delete(e.writers, writerPool{role, true})
	}
	for _, r := range change.Put {
		if !r.Stored() {
			continue
		}
		layout, err := LayoutOf(after, r)
		if err != nil {
			return err
		}
		if e.tables[r.ID] == nil {
			e.tables[r.ID] = &stored{rows: table.New(layout)}
		}
		t := e.tables[r.ID]
		t.changed = e.position
		if err := t.rows.Reshape(layout); err != nil {
			return err
		}
		if err := t.rows.Shelve(e.shelfOf(r)); err != nil {
			return err
		}
		if s := e.streams[r.ID]; s != nil {
			s.retime(r.Timing, e.clock)
		}
		was := t.relation
		if t.relation = r; was != nil && was.Overflow != r.Overflow {
			e.graph.Reshelve()
		}
		if r.Kind == catalog.Stream && e.streams[r.ID] == nil {
			e.streams[r.ID] = &stream{stored: t, watermark: flow.Dawn, heard: e.clock}
		}
	}
	return nil
}

func (e *Engine) drop(id catalog.ID) {
	delete(e.tables, id)
	delete(e.counts, id)
	delete(e.streams, id)
}

func (e *Engine) empty(t *stored) {
	e.fixPast()
	t.changed = e.position
	if changes := e.collect(t); changes != nil {
		t.rows.Scan(0, table.Span{}, false, func(row value.Row) bool {
			*changes = append(*changes, table.Change{Row: row, Weight: -1})
			return true
		})
	}
	t.rows = t.rows.Emptied()
}

func (e *Engine) write(t *stored, writes []table.Write) error {
	changes, undo := e.collect(t), e.undoLog()
	if t.changed = e.position; changes != nil {
		*changes = slices.Grow(*changes, len(writes))
	}
	if undo != nil {
		*undo = slices.Grow(*undo, len(writes))
	}
	for _, w := range writes {
		replaced, err := t.rows.Apply(w)
		if err != nil {
			return err
		} else if undo != nil {
			*undo = append(*undo, undoingOf(t.relation.ID, w, replaced))
		}
		if changes == nil {
			continue
		}
		old := value.Row(replaced.Peek())
		if old == w.Row {
			continue
		}
		if old != "" {
			*changes = append(*changes, table.Change{Row: old, Weight: -1})
		}
		if w.Row != "" {
			*changes = append(*changes, table.Change{Row: w.Row, Weight: 1})
		}
	}
	return nil
}

// collect returns where one step's changes to a table are to be appended, or nil if nobody wants them.
func (e *Engine) collect(t *stored) *[]table.Change {
	if !e.graph.Watches(t.relation.ID) {
		return nil
	}
	return e.changed.of(t.relation.ID)
}

// changeSet is the changes of the commit being applied. It reuses its space from one commit to the next.
type changeSet struct {
	tables   []flow.TableChanges
	repeated bool // a table has had more than one step, whose changes may cancel
}

// reusedChanges bounds that space, for each table.
const reusedChanges = 1024

func (s *changeSet) of(id catalog.ID) *[]table.Change {
	i := slices.IndexFunc(s.tables, func(t flow.TableChanges) bool { return t.ID == id })
	if i >= 0 {
		s.repeated = true
	} else {
		i = len(s.tables)
		s.tables = slices.Grow(s.tables, 1)[:i+1]
		s.tables[i].ID = id
	}
	return &s.tables[i].Changes
}

func (s *changeSet) net() []flow.TableChanges {
	for i := 0; s.repeated && i < len(s.tables); i++ {
		var net table.Net
		net.Add(s.tables[i].Changes...)
		s.tables[i].Changes = net.Changes()
	}
	return s.tables
}

func (s *changeSet) reset() {
	for i, t := range s.tables {
		if clear(t.Changes); cap(t.Changes) > reusedChanges {
			t.Changes = nil
		}
		s.tables[i].Changes = t.Changes[:0]
	}
	s.tables, s.repeated = s.tables[:0], false
}
