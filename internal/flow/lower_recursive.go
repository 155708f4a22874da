package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// recursive lowers a recursion. Its term is lowered like any query, over a working table that has the rows of
// all rounds at once, each with its round in a last column.
func (l *lowering) recursive(n *plan.Recursive) *relation {
	if !plan.Outer(n).Empty() {
		l.fail(sqlerr.Unsupported("keeping a recursive query that reads a column of an outer query").
			WithHint("Recurse from all the starting rows, carry their key along, and join on that."))
		return unit()
	}
	enclosingScope, enclosingWorking := l.scope, l.working
	defer func() { l.scope, l.working = enclosingScope, enclosingWorking }()
	l.scope = nil
	start := l.project(n.Start.Input, n.Start.Columns)
	round := l.newColumn("round", countType).Column
	l.working = fixedSpec(workingTable{}, []expr.ColumnID{round})
	term := l.project(l.rowByRow(n, n.Step.Input), append(slices.Clip(n.Step.Columns), round))
	if l.err != nil {
		return unit()
	}
	s := fixedSpec(&recursion{distinct: n.Distinct, term: term, working: l.working}, n.Columns, start)
	if indexes := l.joinedIndexes(term); len(indexes) > 0 {
		s.inputs = append(s.inputs, l.numbered(indexes))
	}
	r := &relation{}
	if n.Distinct {
		r.key = append(noKey, l.resolveColumns(r, n.Columns)...)
	}
	r.spec, r.unique = indexOn(s, r.key, nil), r.key
	return r
}

// project returns the spec that gives just some columns of a plan, in order.
func (l *lowering) project(root plan.Node, columns []expr.ColumnID) *spec {
	r := l.lower(root)
	s := l.selection(r, projected, l.computing(l.resolveColumns(r, columns)))
	s.needed = s.has
	return s
}

// recall gives the working table its columns. A term reads it only once.
func (l *lowering) recall(n *plan.Recall) *relation {
	*l.working = *fixedSpec(workingTable{}, slices.Concat(n.Columns, l.working.columns))
	return &relation{spec: l.working}
}

// rowByRow returns a part of a recursive term, having checked that what it makes of one row of the working
// table does not depend on the others. Only then can the rounds be worked out together.
func (l *lowering) rowByRow(of *plan.Recursive, n plan.Node) plan.Node {
	if !recalls(n, of.ID) {
		return n
	}
	obstacle := "a set operation or another recursion"
	switch n := n.(type) {
	case *plan.Recall, *plan.Filter, *plan.Compute, *plan.Sort, *plan.With:
		obstacle = ""
	case *plan.Join:
		obstacle = "an outer join"
		if n.Kind == plan.InnerJoin || n.Kind != plan.FullJoin && !recalls(n.Right, of.ID) {
			obstacle = ""
		}
	case *plan.Aggregate:
		if of.Distinct && len(n.Calls) == 0 && !n.Scalar {
			return l.rowByRow(of, n.Input) // UNION drops the same rows
		}
		obstacle = "DISTINCT or GROUP BY"
	case *plan.Limit:
		obstacle = "LIMIT, OFFSET or DISTINCT ON"
	case *plan.Window:
		obstacle = "a window function"
	case *plan.Barrier: // no view or policy is over those rows
		obstacle = "the lookup of a foreign table"
	case *plan.Temporal:
		obstacle = "the clock"
	}
	plan.Exprs(n, func(e *expr.Expr) {
		plan.Subqueries(e, func(q *plan.Subquery) {
			if recalls(q.Root, of.ID) { // through a WITH of the term's own
				obstacle = "a subquery"
			}
		})
	})
	if obstacle != "" {
		l.fail(sqlerr.Unsupported("keeping a recursive query that applies %s to its own rows", obstacle).
			WithDetail("What it makes of one row would depend on the others of the same round."))
		return n
	}
	return plan.MapInputs(n, func(input plan.Node) plan.Node { return l.rowByRow(of, input) })
}

func recalls(root plan.Node, id int) (found bool) {
	plan.Walk(root, func(n plan.Node) {
		recall, ok := n.(*plan.Recall)
		found = found || ok && recall.ID == id
	})
	return found
}

// joinedIndexes returns the specs where a term meets what does not depend on the working table. As it goes row
// by row, each is a side of a join. The specs that do depend on it start empty, and so lose their lookups.
func (l *lowering) joinedIndexes(term *spec) (indexes []*spec) {
	depends := map[*spec]bool{l.working: true}
	var visit func(s *spec) bool
	visit = func(s *spec) bool {
		if _, seen := depends[s]; !seen {
			apart := slices.DeleteFunc(slices.Clone(s.inputs), visit)
			if depends[s] = len(apart) < len(s.inputs); depends[s] {
				s.lookup, indexes = nil, append(indexes, apart...)
			}
		}
		return depends[s]
	}
	visit(term)
	return indexes
}

// numbered returns the union of some specs. Each of its rows is a spec's number, and a whole row of that spec.
func (l *lowering) numbered(specs []*spec) *spec {
	number, row := l.newColumn("number", countType), l.newColumn("row", recordType)
	arms := make([]*spec, len(specs))
	for i, s := range specs {
		computed := []plan.Computed{{Column: number.Column, Expr: count(i)}, {Column: row.Column, Expr: wholeRow(0)}}
		arms[i] = l.selection(&relation{spec: s}, projected, computed)
	}
	all := passingSpec(union{}, arms...)
	all.needed = all.has
	return all
}
