package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// result is a bound query. Its columns are still expressions over the node's rows, and a literal among them
// still has no type, so that whoever takes the result can say what types it needs.
type result struct {
	node    plan.Node
	columns []column
	scope   *scope // whose rows the node produces
	silent  bool   // it is a write without RETURNING
	lockable
}

// settled returns r with each column one of the node's own, and with text for a type that is not known.
func (r result) settled() result {
	for i, c := range r.columns {
		r.columns[i].expr = typed(c.expr)
	}
	return r.computed()
}

// computed returns r with each column that has a type one of the node's own.
func (r result) computed() result {
	p := r.scope.project(r.node)
	for i, c := range r.columns {
		if !c.expr.Type.Is(value.Unknown) {
			r.columns[i].expr = p.ref(c.name, c.expr)
		}
	}
	r.node = p.done()
	return r
}

// ids returns the columns of a settled result.
func (r result) ids() []expr.ColumnID {
	ids := make([]expr.ColumnID, len(r.columns))
	for i, c := range r.columns {
		ids[i] = c.expr.Column
	}
	return ids
}

func (r result) arm() plan.Arm { return plan.Arm{Input: r.node, Columns: r.ids()} }

func (r result) fields() []value.Field {
	fields := make([]value.Field, len(r.columns))
	for i, c := range r.columns {
		fields[i] = value.Field{Name: c.name, Type: c.expr.Type}
	}
	return fields
}

// produced returns the result that is some new columns of a node.
func (s *scope) produced(node plan.Node, ids []expr.ColumnID) result {
	return result{node: node, scope: s, columns: s.columnsOf(ids)}
}

// projection adds the values of expressions to the rows of a node, each distinct one once.
type projection struct {
	*scope
	node     plan.Node
	sets     []*plan.Expand // by how deep the calls within a call are nested
	lifted   map[identity]liftedSet
	computed []plan.Computed
	columns  map[identity]expr.ColumnID
}

type liftedSet struct {
	value *expr.Expr
	depth int
}

func (s *scope) project(node plan.Node) *projection { return &projection{scope: s, node: node} }

// column returns a column of the projected rows that holds e. A column of an enclosing query is copied, so
// that a join can pad it and an aggregate can group by it.
func (p *projection) column(name string, e *expr.Expr) expr.ColumnID {
	if e = p.lift(e); e.Op == expr.OpColumn && p.origins[e.Column].scope == p.scope {
		return e.Column
	}
	return p.compute(name, e)
}

func (p *projection) compute(name string, e *expr.Expr) expr.ColumnID {
	id := p.newColumn(name, e.Type)
	p.computed = append(p.computed, plan.Computed{Column: id, Expr: e})
	return id
}

// key is column for a sort key or the like: the same expression always gives the same column.
func (p *projection) key(e *expr.Expr) expr.ColumnID {
	same := p.identify(e)
	id, ok := p.columns[same]
	if !ok {
		id = p.column("", e)
		p.columns = put(p.columns, same, id)
	}
	return id
}

// ref is column as an expression of e's type.
func (p *projection) ref(name string, e *expr.Expr) *expr.Expr {
	id := p.column(name, e)
	if e.Op == expr.OpColumn && e.Column == id {
		return e
	}
	return expr.Column(id, e.Type)
}

// lift returns e with each set-returning call replaced by its value in the projected rows.
func (p *projection) lift(e *expr.Expr) *expr.Expr {
	if p.setCalls > 0 {
		e, _ = p.liftSets(e)
	}
	return e
}

// liftSets also returns how deep set-returning calls are nested in e. Calls of one depth run side by side.
func (p *projection) liftSets(e *expr.Expr) (*expr.Expr, int) {
	depth := 0
	e = e.MapArgs(func(arg *expr.Expr) *expr.Expr {
		arg, within := p.liftSets(arg)
		depth = max(depth, within)
		return arg
	})
	if !isSet(e) {
		return e, depth
	}
	same := p.identify(e)
	set, ok := p.lifted[same]
	if !ok {
		set = liftedSet{p.expand(e, depth), depth + 1}
		p.lifted = put(p.lifted, same, set)
	}
	return set.value.As(e.Type), set.depth
}

func (p *projection) expand(call *expr.Expr, depth int) *expr.Expr {
	if depth == len(p.sets) {
		p.sets = append(p.sets, &plan.Expand{})
	}
	node, ids := p.sets[depth], p.newColumns(fieldsOf(call, call.Func.Name))
	node.Calls, node.Columns = append(node.Calls, call), append(node.Columns, ids)
	if len(ids) == 1 {
		return p.plan.Ref(ids[0])
	}
	return recordOf(p.columnsOf(ids))
}

// done returns the node that produces the projected rows.
func (p *projection) done() plan.Node {
	node := p.node
	for _, set := range p.sets {
		node = &plan.Join{Left: node, Right: set}
	}
	if len(p.computed) > 0 {
		node = &plan.Compute{Input: node, Columns: slices.Clip(p.computed)}
	}
	return node
}

// put sets a key in a map that may be nil.
func put[K comparable, V any](m map[K]V, key K, v V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = v
	return m
}
