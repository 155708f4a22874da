package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// top says that only the first rows of each partition of a window are wanted.
type top struct {
	rows     int
	withTies bool
}

// noteTop recognizes a filter that bounds a row_number or a rank, above a window that only ranks.
func (l *lowering) noteTop(f *plan.Filter) {
	input, aliases := f.Input, map[expr.ColumnID]*expr.Expr{}
	for above := true; above; {
		switch n := input.(type) {
		case *plan.Compute:
			for _, computed := range n.Columns {
				aliases[computed.Column] = computed.Expr
			}
			input = n.Input
		case *plan.Occur:
			input = n.Input
		default:
			above = false
		}
	}
	w, ok := input.(*plan.Window)
	if !ok || slices.ContainsFunc(w.Calls, func(c plan.WindowCall) bool { return !isRanking(c) }) {
		return
	}
	for _, test := range expr.Conjuncts(l.fold(f.Test)) {
		column, most := upperBound(test)
		for alias := aliases[column]; alias != nil && alias.Op == expr.OpColumn; alias = aliases[column] {
			column = alias.Column
		}
		i := slices.IndexFunc(w.Calls, func(c plan.WindowCall) bool { return c.Column == column })
		if i >= 0 && w.Calls[i].Name != "dense_rank" {
			if l.tops == nil {
				l.tops = map[*plan.Window]top{}
			}
			l.tops[w] = top{max(most, 0), w.Calls[i].Name == "rank"}
		}
	}
}

// upperBound returns the column that a test keeps from exceeding a whole number, if any, and that number.
func upperBound(test *expr.Expr) (expr.ColumnID, int) {
	if !test.Op.IsComparison() {
		return plan.NoColumn, 0
	}
	op, term, bound := test.Op, test.Args[0], test.Args[1]
	if term.Op == expr.OpConst {
		op, term, bound = op.Mirror(), bound, term
	}
	if term.Op != expr.OpColumn || bound.Op != expr.OpConst ||
		op != expr.OpEqual && op != expr.OpLess && op != expr.OpLessOrEqual {
		return plan.NoColumn, 0
	}
	return term.Column, int(bound.Value.Int())
}

func (l *lowering) window(n *plan.Window) *relation {
	r := l.lower(n.Input)
	var whole, framed []plan.WindowCall
	for _, c := range n.Calls {
		if seesWholePartition(c, n) {
			whole = append(whole, c)
		} else {
			framed = append(framed, c)
		}
	}
	if len(framed) > 0 {
		l.frame(r, n, framed)
	}
	if len(whole) > 0 {
		l.joinTotals(r, n, whole)
	}
	return r
}

func seesWholePartition(c plan.WindowCall, n *plan.Window) bool {
	f := c.Frame
	allPeers := len(n.Order) == 0 && f.Unit != plan.RowsUnit
	return c.Aggregate != nil && c.Aggregate.Kept != nil && f.Exclude == plan.ExcludeNothing &&
		(f.Start.Kind == plan.UnboundedPreceding || allPeers && f.Start.Kind == plan.CurrentRow) &&
		(f.End.Kind == plan.UnboundedFollowing || allPeers && f.End.Kind == plan.CurrentRow)
}

// joinTotals lowers aggregates over whole partitions as a join with their groups, which costs nothing for the
// other rows of a partition while its totals stay the same.
func (l *lowering) joinTotals(r *relation, n *plan.Window, whole []plan.WindowCall) {
	calls := make([]aggregateCall, len(whole))
	for i, c := range whole {
		if calls[i] = (aggregateCall{fn: c.Aggregate, args: l.resolveColumns(r, c.Args)}); c.Filter != plan.NoColumn {
			calls[i].filter = l.column(r, l.ref(c.Filter))
		}
	}
	partition := l.resolveColumns(r, n.Partition)
	partition = r.withDomain(partition)
	l.store(r, each(partition))
	lifted := l.liftOver(r, partition)
	totals := &relation{spec: r.spec}
	keys, results := l.group(totals, partition, calls, false)
	for i, c := range whole {
		totals.define(c.Column, results[i])
	}
	totals.key = noKey
	l.pairUp(r, totals, false)
	r.tests = lifted
	for i, key := range keys {
		r.tests = append(r.tests, expr.Test(expr.OpNotDistinct, partition[i], key))
	}
}

// frame lowers the calls that depend on a row's place in its partition.
func (l *lowering) frame(r *relation, n *plan.Window, calls []plan.WindowCall) {
	op := &windowing{}
	var read []expr.ColumnID
	op.window = plan.MapColumns(&plan.Window{Order: n.Order, Calls: calls}, func(id expr.ColumnID) expr.ColumnID {
		if !slices.Contains(read, id) {
			read = append(read, id)
		}
		return expr.ColumnID(1 + slices.Index(read, id))
	}).(*plan.Window)
	op.window = &plan.Window{Order: op.window.Order, Calls: slices.Clone(op.window.Calls)}
	op.operands = l.resolveColumns(r, read)
	op.visitOffsets(func(e **expr.Expr) { *e = l.resolve(r, *e) })
	partition := l.resolveColumns(r, n.Partition)
	op.partition = r.withDomain(partition)
	l.store(r, op.visit)
	op.visitOffsets(func(e **expr.Expr) {
		if *e != nil && (*e).Op != expr.OpConst {
			op.partition = append(op.partition, *e)
		}
	})
	if t, ok := l.tops[n]; ok {
		order := make([]part, len(n.Order))
		for i, key := range op.window.Order {
			order[i] = part{op.operand(key.Column), direction{key.Descending, key.NullsFirst}}
		}
		l.page(r, &limiting{count: count(t.rows), offset: count(0), withTies: t.withTies}, op.partition, order)
	}

	fault := l.newColumn("fault", recordType)
	computed := []plan.Computed{{Column: fault.Column, Expr: field(wholeRow(1), len(calls), recordType)}}
	for i, c := range calls {
		result := l.newColumn(l.columns[c.Column].Name, l.columns[c.Column].Type)
		computed = append(computed, plan.Computed{Column: result.Column, Expr: field(wholeRow(1), i, value.Type{})})
		if slices.ContainsFunc(calls, windowCallCanFail) {
			result = expr.Unless(fault, result)
		}
		r.define(c.Column, result)
	}
	lifted := l.liftOver(r, op.partition)
	r.spec, r.tests = indexOn(computingSpec(op, carried, computed, r.spec), op.partition, nil), lifted
}

func windowCallCanFail(c plan.WindowCall) bool {
	return c.Aggregate != nil && c.Aggregate.CanFail() || c.Name == "ntile" || c.Name == "nth_value" ||
		c.Frame.Start.Offset != nil || c.Frame.End.Offset != nil
}
