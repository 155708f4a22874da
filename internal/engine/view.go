package engine

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// view keeps a materialized view's rows in a table, where statements read them as they read any other.
// Its hidden last column numbers the copies of a row, and its first index is on all its columns.
type view struct {
	*stored
	engine *Engine
	kept   *flow.Kept
	values []value.Value
	key    []byte
}

// keepView starts a view that is new or was suspended, or gives it its new name and indexes.
func (e *Engine) keepView(r *catalog.Relation) error {
	layout, err := LayoutOf(e.Catalog(), r)
	if err != nil {
		return err
	}
	if v := e.views[r.ID]; v != nil {
		v.relation = r
		return v.rows.Reshape(layout)
	}
	q, _, err := e.prepareKept(r)
	if err != nil {
		return err
	}
	v := &view{stored: &stored{relation: r, rows: table.New(layout)}, engine: e}
	e.views[r.ID], e.tables[r.ID] = v, v.stored
	if err := v.fill(q); err != nil {
		expendableView{v}.GiveUp(err)
	}
	return nil
}

// fill starts the view's query and stores its result. It fails only for want of memory.
func (v *view) fill(q *flow.Query) error {
	e := v.engine
	sink, check := flow.Sink(expendableView{v}), e.config.Room
	if v.relation.Remembers || q.Remembers() { // it could not be built again
		sink, check = v, unchecked
	}
	kept, result, err := e.start(q, sink, true, e.inheritance(v.relation, q))
	if err != nil {
		return err
	}
	for row, err := range result.Rows(check) {
		if err != nil {
			kept.Detach()
			return err
		}
		v.add(row)
	}
	if v.kept, v.failure = kept, result.Failure; v.relation.Remembers {
		e.graph.Publish(v.relation.ID, kept)
	}
	return nil
}

// Skip implements flow.Skipper.
func (v *view) Skip(cause error) { v.engine.noteError(nameOf(v.relation), cause) }

// expendableView is the sink of a view that depends only on tables.
type expendableView struct{ *view }

// GiveUp implements flow.Expendable. The view's readers get the error until a change of the catalog starts it anew.
func (v expendableView) GiveUp(cause error) {
	v.rows = table.New(v.rows.Layout())
	v.failure = sqlerr.From(cause).WithHint("The view was too large to keep. Any change of a definition tries it again.")
	delete(v.engine.views, v.relation.ID)
}

// Receive implements flow.Sink.
func (v *view) Receive(changes []table.Change, failure error) {
	v.failure = failure
	for _, c := range changes {
		for range -c.Weight {
			v.remove(c.Row)
		}
	}
	for _, c := range changes {
		for range c.Weight {
			v.add(c.Row)
		}
	}
}

func (v *view) add(row value.Row) {
	number := int64(0)
	v.rows.Scan(0, v.copies(row), true, func(last value.Row) bool {
		number = last.Get(len(v.values)).Int() + 1
		return false
	})
	v.apply(table.Write{Row: value.Pack(append(v.values, value.Int(number))...)})
}

// remove finds the row among those that equal it, which may be written differently, as 1.0 and 1.00 are.
func (v *view) remove(row value.Row) {
	var number value.Value
	v.rows.Scan(0, v.copies(row), true, func(held value.Row) bool {
		if v.matches(held) {
			number = held.Get(len(v.values))
		}
		return number.IsNull()
	})
	if number.IsNull() {
		panic("a view was told to remove a row that it does not have")
	}
	v.apply(table.Write{Key: string(value.AppendKey(v.key, number))})
}

// copies loads a row's visible values, and returns the span of the rows that equal it.
func (v *view) copies(row value.Row) table.Span {
	v.values, v.key = v.values[:0], v.key[:0]
	for slot := range len(v.relation.Columns) - 1 {
		v.values = append(v.values, row.Get(slot))
		v.key = value.AppendKey(v.key, v.values[slot])
	}
	return table.Between(v.key, v.key)
}

func (v *view) matches(held value.Row) bool {
	for slot, want := range v.values {
		if held.Get(slot) != want {
			return false
		}
	}
	return true
}

func (v *view) apply(w table.Write) {
	_, _ = v.rows.Apply(w) // a view's indexes are on plain columns, so making a key cannot fail
}
