package flow

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/rewrite"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Query is a query made ready to be kept. It is immutable, and is not needed once it is attached.
type Query struct {
	Grounds *catalog.Grounds // nil if it has none

	root    *spec
	key     []int
	order   []sortSlot
	digest  digest
	columns []value.Field // by ColumnID, for EXPLAIN

	events   bool
	gated    bool
	sources  []Source
	machines []heir // by place
}

// Prepare plans the keeping of a bound query. It touches no shared state, and leaves s as it is.
func Prepare(s *plan.Statement, params []value.Value, zone *time.Location) (*Query, error) {
	if len(s.Writes) > 0 {
		return nil, sqlerr.Unsupported("keeping a query that writes or locks rows")
	}
	events := plan.Events(s.Root)
	s, err := rewrite.Kept(s, zone)
	if err != nil {
		return nil, err
	}
	l := &lowering{params: params, zone: zone, columns: slices.Clip(s.Columns)}
	r := l.lower(s.Root)
	outputs := l.resolveColumns(r, s.Output)
	slotFor := func(e *expr.Expr) int {
		if slot := indexOf(outputs, e); slot >= 0 {
			return slot
		}
		outputs = append(outputs, e)
		return len(outputs) - 1
	}
	q := &Query{events: events}
	if s.Permits != nil || s.Facts != "" {
		q.Grounds = new(s.Grounds)
	}
	if r.key != nil {
		q.key = make([]int, len(r.key))
	}
	for i, e := range r.key {
		q.key[i] = slotFor(e)
	}
	for _, p := range r.order {
		q.order = append(q.order, sortSlot{slotFor(p.expr), p.direction})
	}
	q.root = l.selection(r, projected, l.computing(outputs))
	q.columns, q.sources, q.gated = l.columns, l.sources, l.gated
	if l.err != nil {
		return nil, l.err
	}
	for _, s := range settle(q.root, zone) {
		if op, ok := s.op.(*running); ok && op.traits.Kin != "" &&
			!slices.Contains(q.machines, op.heir(s.kin)) {
			q.machines = append(q.machines, op.heir(s.kin))
		}
	}
	slices.SortFunc(q.machines, func(a, b heir) int { return a.place - b.place })
	q.name(len(s.Output))
	return q, nil
}

func (q *Query) name(visible int) {
	b := append(make([]byte, 0, 64), q.root.digest[:]...)
	b = binary.AppendVarint(b, int64(visible))
	for _, term := range q.order {
		b = appendText(binary.AppendVarint(b, int64(term.slot)), term.String())
	}
	if q.key != nil {
		b = binary.AppendVarint(b, -1)
	}
	for _, slot := range q.key {
		b = binary.AppendVarint(b, int64(slot))
	}
	q.digest = digestOf(b)
}

// Key is the slots that identify a row of the result, whose rows are the visible columns and then hidden
// ones. It is empty if there is at most one row, and nil if rows have no identity. Its values may be NULL.
func (q *Query) Key() []int { return q.key }

// Events reports whether the query gives events, and not a relation.
func (q *Query) Events() bool { return q.events }

// Sources returns the streams that it reads itself, and not by way of a view that it follows.
func (q *Query) Sources() []Source { return q.sources }

// Gated reports whether its events may have to wait for the rows of a cached table.
func (q *Query) Gated() bool { return q.gated }

// Timed reports whether it depends on the time or on a stream.
func (q *Query) Timed() bool { return q.root.tie != ofGraph }

// Remembers reports whether starting it anew would lose events or state.
func (q *Query) Remembers() bool { return q.events || len(q.machines) > 0 }

// Width is the number of slots in a row of the result, hidden ones included.
func (q *Query) Width() int { return len(q.root.columns) }

// Fields describes the slots of a row of the result, hidden ones included.
func (q *Query) Fields() []value.Field {
	fields := make([]value.Field, len(q.root.columns))
	for slot, id := range q.root.columns {
		fields[slot] = q.columns[id]
	}
	return fields
}

// Order returns the order of the result, given the column that stands for each of its slots.
func (q *Query) Order(columns []expr.ColumnID) (order []plan.SortKey) {
	for _, term := range q.order {
		order = append(order, plan.SortKey{Column: columns[term.slot], Descending: term.descending, NullsFirst: term.nullsFirst})
	}
	return order
}

// Same reports whether two queries give the same rows and keys from the same tables.
func (q *Query) Same(other *Query) bool { return q.digest == other.digest }

func indexOf(list []*expr.Expr, e *expr.Expr) int {
	return slices.IndexFunc(list, func(other *expr.Expr) bool { return expr.Same(e, other) })
}
