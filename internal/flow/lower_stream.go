package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

func (l *lowering) stream(n *plan.Scan) *relation {
	source := Source{n.Relation.ID, n.Late, n.All}
	if !slices.Contains(l.sources, source) {
		l.sources = append(l.sources, source)
	}
	return &relation{spec: fixedSpec(streaming{source, n.Relation.Name}, n.Columns)}
}

// uncorrelated lowers an input whose rows cannot be kept apart for each outer value.
func (l *lowering) uncorrelated(n plan.Node) *relation {
	if l.scope != nil && plan.Outer(n).Meets(expr.SetOf(l.scope.columns...)) || l.working != nil {
		l.fail(sqlerr.Unsupported("a stream, window or pattern that depends on an enclosing query").
			WithHint("Move the condition to the WHERE above the window."))
	}
	return l.lower(n)
}

func (l *lowering) temporal(n *plan.Temporal) *relation {
	op := &running{definition: n.Machine, traits: n.Machine.Traits(), place: n.Place}
	op.setting = temporal.Setting{Params: l.params, Zone: l.zone, Columns: len(l.columns)}
	for _, id := range n.Columns {
		op.fields = append(op.fields, l.columns[id])
	}
	result, columns := &relation{}, slices.Clip(n.Columns)
	inputs := make([]*spec, len(n.Inputs))
	for i, arm := range n.Inputs {
		lower := l.uncorrelated
		if op.traits.Keyed && !op.traits.Events {
			lower = l.lower
		}
		r := lower(arm.Input)
		slots := l.resolveColumns(r, arm.Columns)
		if op.traits.Keyed {
			hidden := r.withDomain(r.key)
			slots, op.setting.Hidden, op.setting.Unique = append(slots, hidden...), len(hidden), r.key != nil
			if !op.traits.Events {
				columns = append(columns, l.carryIdentity(r, hidden, result)...)
			}
		}
		inputs[i] = l.exactly(r, slots)
	}
	if gate, ok := n.Machine.(temporal.Gate); ok {
		inputs[1], l.gated = l.rosterOf(gate, inputs[1]), true
	}
	if op.traits.Key != nil {
		result.key = noKey
		for _, slot := range op.traits.Key {
			result.key = append(result.key, l.ref(columns[slot]))
		}
	}
	_, err := n.Machine.New(op.setting)
	l.fail(err)
	result.spec, result.unique = fixedSpec(op, columns, inputs...), result.key
	return result
}

// carryIdentity gives result the domain and the key of r, in new columns for the hidden slots that hold them.
func (l *lowering) carryIdentity(r *relation, hidden []*expr.Expr, result *relation) (columns []expr.ColumnID) {
	carried := make([]*expr.Expr, len(hidden))
	for i, c := range l.computing(hidden) {
		columns, carried[i] = append(columns, c.Column), l.ref(c.Column)
	}
	if r.domain != nil {
		result.domain, carried = carried[0], carried[1:]
	}
	if r.key != nil {
		result.key = carried
	}
	return columns
}

// exactly returns a spec whose rows are r's, with the given slots. A stream's own rows are not copied.
func (l *lowering) exactly(r *relation, slots []*expr.Expr) *spec {
	if l.seal(r); r.spec.layout == fixed && slices.EqualFunc(slots, r.spec.columns,
		func(e *expr.Expr, id expr.ColumnID) bool { return e.Op == expr.OpColumn && e.Column == id }) {
		l.flush(r)
		return r.spec
	}
	return l.selection(r, projected, l.computing(slots))
}

func (l *lowering) follow(n *plan.Follow) *relation {
	zone, err := value.LoadZone(n.View.Query.Zone)
	l.fail(err)
	q, err := Prepare(n.Query, nil, zone)
	if l.fail(err); l.err != nil {
		return unit()
	}
	columns := make([]expr.ColumnID, q.Width())
	for slot, id := range q.root.columns {
		columns[slot] = l.newColumn(q.columns[id].Name, q.columns[id].Type).Column
	}
	r := &relation{}
	for i, id := range n.Columns {
		r.define(id, l.ref(columns[i]))
	}
	if q.key != nil {
		r.key = noKey
		for _, slot := range q.key {
			r.key = append(r.key, l.ref(columns[slot]))
		}
	}
	r.spec, r.unique = indexOn(fixedSpec(following{n.View.ID, n.View.Name, q.digest}, columns), r.key, nil), r.key
	return r
}
