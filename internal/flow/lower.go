package flow

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/predicate"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// lowering turns one plan into specs.
type lowering struct {
	params  []value.Value
	zone    *time.Location
	columns []value.Field // by ColumnID: the plan's, and then those made here
	scope   *scope        // of the correlated subquery that is being lowered, if any
	working *spec         // of the recursive term that is being lowered, if any
	tops    map[*plan.Window]top
	sources []Source
	gated   bool
	nodes   int
	err     error // the first; lowering goes on, and its result is thrown away
}

// relation is a part of a plan as far as it has been lowered: a spec, and the work that is still to be done
// on its rows. Tests and computed columns are put off as long as they can be. That leaves the operators
// beneath them free of one query's constants, and evaluates nothing for a row that the query does not want.
type relation struct {
	spec *spec
	pair *pair // instead of spec: an inner join whose condition is among the tests, and may yet grow

	columns map[expr.ColumnID]*expr.Expr // the plan's columns that are not the spec's own
	tests   []*expr.Expr

	// Within a subquery, domain is the outer values that a row belongs to, or nil if it belongs to any.
	// The properties after it hold for each such value.
	domain *expr.Expr
	key    []*expr.Expr // identifies a row; nil if nothing does
	unique []*expr.Expr // the same, with as few terms as are known to do
	order  []part
	single bool // there is exactly one row

	multiplied bool // by a join, so that without its tests it may be far larger than its tables
}

// maxNodes bounds the plan nodes that are lowered for one query. Some are lowered more than once, so
// nesting could otherwise multiply them without end.
const maxNodes = 20_000

func (l *lowering) fail(err error) { l.err = cmp.Or(l.err, err) }

func (l *lowering) lower(n plan.Node) *relation {
	if l.nodes++; l.nodes > maxNodes {
		l.fail(sqlerr.New(sqlerr.StatementTooComplex, "a kept query may have at most %d steps in its plan", maxNodes))
	}
	if l.err != nil {
		return unit()
	}
	switch n := n.(type) {
	case *plan.Scan:
		if plan.Events(n) {
			return l.stream(n)
		}
		return l.scan(n)
	case *plan.Temporal:
		return l.temporal(n)
	case *plan.Instant:
		return l.instant(n)
	case *plan.Occur:
		return l.occur(n)
	case *plan.Follow:
		return l.follow(n)
	case *plan.Values:
		return l.values(n)
	case *plan.Expand:
		return l.expand(unit(), n)
	case *plan.Filter:
		l.noteTop(n)
		return l.filter(l.lower(n.Input), n.Test)
	case *plan.Barrier:
		r := l.lower(n.Input)
		l.flush(r)
		return r
	case *plan.Demand:
		return l.demand(n)
	case *plan.Compute:
		return l.compute(l.lower(n.Input), n.Columns)
	case *plan.Join:
		return l.join(n)
	case *plan.Aggregate:
		return l.aggregate(n)
	case *plan.Window:
		return l.window(n)
	case *plan.Sort:
		r := l.lower(n.Input)
		r.order = l.resolveOrder(r, n.Order)
		return r
	case *plan.Limit:
		return l.limit(n)
	case *plan.SetOp:
		return l.setOp(n)
	case *plan.With:
		l.lower(n.Shared.Input) // which fails for the volatile call that it is there for
	case *plan.Recursive:
		return l.recursive(n)
	case *plan.Recall:
		if l.working != nil {
			return l.recall(n)
		}
	}
	l.fail(sqlerr.Unsupported("keeping this kind of statement"))
	return unit()
}

// unit returns the relation of one row with no columns.
func unit() *relation {
	return &relation{spec: fixedSpec(constant{value.Pack()}, nil), key: noKey, unique: noKey, single: true}
}

// noKey identifies the row of a relation that has at most one.
var noKey = []*expr.Expr{}

func (l *lowering) scan(n *plan.Scan) *relation {
	r := &relation{spec: fixedSpec(scanning{n}, n.Columns)}
	switch {
	case n.Key != nil:
		r.key = noKey
		for _, slot := range n.Key {
			r.key = append(r.key, l.ref(n.Columns[slot]))
		}
	case !n.Bag && len(n.Relation.Indexes) > 0:
		for _, p := range n.Relation.Indexes[0].Parts {
			r.key = append(r.key, l.ref(n.Columns[p.Slot]))
		}
	}
	r.unique = r.key
	return r
}

func (l *lowering) values(n *plan.Values) *relation {
	if len(n.Rows) == 1 {
		r := unit()
		for i, e := range n.Rows[0] {
			r.define(n.Columns[i], l.resolve(r, e))
		}
		return r
	}
	rows := make(constant, len(n.Rows))
	for i, row := range n.Rows {
		values := make([]value.Value, len(row), len(row)+1)
		for j, e := range row {
			if e = l.fold(e); e.Op != expr.OpConst {
				return l.valuesApart(n)
			}
			values[j] = e.Value
		}
		rows[i] = value.Pack(append(values, value.Int(int64(i)))...)
	}
	number := l.newColumn("row", countType)
	key := []*expr.Expr{number}
	return &relation{spec: fixedSpec(rows, append(slices.Clip(n.Columns), number.Column)), key: key, unique: key}
}

// valuesApart lowers rows that are not all constant, each on its own.
func (l *lowering) valuesApart(n *plan.Values) *relation {
	all := &plan.SetOp{Kind: plan.UnionAll, Columns: n.Columns}
	for row := range slices.Chunk(n.Rows, 1) {
		all.Arms = append(all.Arms, plan.Arm{Input: &plan.Values{Columns: n.Columns, Rows: row}, Columns: n.Columns})
	}
	return l.setOp(all)
}

// expand pairs each row of r with the rows of n's calls.
func (l *lowering) expand(r *relation, n *plan.Expand) *relation {
	ordinality := l.newColumn("ordinality", countType)
	op, computed := &expansion{}, []plan.Computed{{Column: ordinality.Column, Expr: field(wholeRow(1), 0, countType)}}
	for i, c := range n.Calls {
		l.checkVolatility(c)
		op.calls = append(op.calls, c.MapArgs(func(arg *expr.Expr) *expr.Expr { return l.resolve(r, arg) }))
		op.widths = append(op.widths, len(n.Columns[i]))
		for _, id := range n.Columns[i] {
			computed = append(computed, plan.Computed{Column: id, Expr: field(wholeRow(1), len(computed), value.Type{})})
		}
	}
	l.flush(r)
	r.spec, r.single = computingSpec(op, carried, computed, r.spec), false
	r.key, r.unique = bothKeys(r.key, []*expr.Expr{ordinality}), bothKeys(r.unique, []*expr.Expr{ordinality})
	if len(r.order) > 0 || len(r.key) == 1 { // the calls' own order, where there is one to refine
		r.order = append(slices.Clip(r.order), part{expr: ordinality})
	}
	if n.Ordinality != plan.NoColumn {
		r.define(n.Ordinality, ordinality)
	}
	return r
}

func bothKeys(a, b []*expr.Expr) []*expr.Expr {
	if a == nil || b == nil {
		return nil
	}
	return append(slices.Clip(a), b...)
}

// filter adds the terms of a test, which may be nil. Those with subqueries go last, so that these are
// worked out only for the rows that the others let through.
func (l *lowering) filter(r *relation, test *expr.Expr) *relation {
	terms := expr.Conjuncts(test)
	for _, nested := range [...]bool{false, true} {
		for _, term := range terms {
			if term.HasSubquery() == nested {
				term = l.resolve(r, term)
				r.tests, r.single = append(r.tests, expr.Conjuncts(term)...), false
			}
		}
	}
	return r
}

// maxInlinedNodes is how much a column may grow by taking in those that it reads. Past that it is stored,
// as each of a chain of columns could double the one before.
const maxInlinedNodes = 256

func (l *lowering) compute(r *relation, columns []plan.Computed) *relation {
	for _, c := range columns {
		e := l.resolve(r, c.Expr)
		if size(e) > size(c.Expr)+maxInlinedNodes {
			computed := l.computing([]*expr.Expr{e})
			r.spec, e = l.selection(r, carried, computed), l.ref(computed[0].Column)
		}
		r.define(c.Column, e)
	}
	return r
}

func size(e *expr.Expr) (nodes int) {
	expr.Walk(e, func(*expr.Expr) bool { nodes++; return true })
	return nodes
}

func (r *relation) define(id expr.ColumnID, e *expr.Expr) {
	if r.columns == nil {
		r.columns = map[expr.ColumnID]*expr.Expr{}
	}
	r.columns[id] = e
}

// selection returns the spec that applies r's tests, which it takes from r.
func (l *lowering) selection(r *relation, layout layout, computed []plan.Computed) *spec {
	l.seal(r)
	if events := r.spec.instantEvents(); events != nil {
		beneath := &relation{spec: events, tests: r.tests}
		r.tests = nil
		return instantOf(l.selection(beneath, layout, computed))
	}
	op := &selection{test: expr.And(r.tests...)}
	op.condition, r.tests = predicate.Analyze(op.test), nil
	var s *spec
	if layout == passed {
		s = passingSpec(op, r.spec)
	} else {
		s = computingSpec(op, layout, computed, r.spec)
	}
	if op.condition.Narrows() && !r.spec.private {
		s.lookup = l.lookupIn(r.spec, op.condition, nil)
	}
	return s
}

// flush makes r's spec give exactly r's rows.
func (l *lowering) flush(r *relation) {
	if l.seal(r); len(r.tests) > 0 {
		r.spec = l.selection(r, passed, nil)
	}
}

// store replaces each of the expressions that can fail with a column that holds its value. So keys never
// fail, and a row for which one would have is a fault of its own.
func (l *lowering) store(r *relation, visits ...func(func(**expr.Expr))) {
	var computed []plan.Computed
	for _, visit := range visits {
		visit(func(e **expr.Expr) {
			if (*e).CanFail() {
				computed = append(computed, l.computing([]*expr.Expr{*e})...)
				*e = l.ref(computed[len(computed)-1].Column)
			}
		})
	}
	if computed != nil {
		r.spec = l.selection(r, carried, computed)
	}
}

func each(list []*expr.Expr) func(func(**expr.Expr)) {
	return func(f func(**expr.Expr)) { visitAll(list, f) }
}

func (l *lowering) newColumn(name string, t value.Type) *expr.Expr {
	l.columns = append(l.columns, value.Field{Name: name, Type: t})
	return expr.Column(expr.ColumnID(len(l.columns)-1), t)
}

func (l *lowering) ref(id expr.ColumnID) *expr.Expr { return expr.Column(id, l.columns[id].Type) }

// computing returns a new column for each expression.
func (l *lowering) computing(list []*expr.Expr) []plan.Computed {
	l.columns = slices.Grow(l.columns, len(list))
	computed := make([]plan.Computed, len(list))
	for i, e := range list {
		computed[i] = plan.Computed{Column: expr.ColumnID(len(l.columns)), Expr: e}
		l.columns = append(l.columns, value.Field{Name: l.nameOf(e), Type: e.Type})
	}
	return computed
}

// nameOf returns what EXPLAIN calls a column that holds e.
func (l *lowering) nameOf(e *expr.Expr) string {
	if e.Op == expr.OpColumn {
		return l.columns[e.Column].Name
	}
	return "expression"
}
