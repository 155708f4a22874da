package bind

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// maxTargets is PostgreSQL's limit on a select list, which clients count on.
const maxTargets = 1664

var (
	selectClause = clause{name: "the select list", aggregates: true, windows: true, sets: true}
	whereClause  = clause{name: "WHERE"}
)

// query binds a query within this scope.
func (s *scope) query(q *sql.Query) result {
	return s.with(q.With, func(s *scope) result {
		switch body := q.Body.(type) {
		case *sql.Select:
			return s.child().selection(body, q).atRate(q.Output)
		case *sql.Values:
			return s.child().ordered(s.child().values(body), q).atRate(q.Output)
		default:
			return s.child().ordered(s.child().setOperation(body.(*sql.SetOperation)), q).atRate(q.Output)
		}
	})
}

// selection binds the clauses of a SELECT in the order in which PostgreSQL does, which decides what error a
// query with several gets, and then stacks them in the order in which they act.
func (s *scope) selection(sel *sql.Select, q *sql.Query) result {
	node, sel := s.groupBySlices(s.where(s.from(nil, sel.From), sel.Where), sel)
	s.references = s.references[:0]
	s.declareWindows(sel.Windows)
	out := &output{scope: s, entry: entry{columns: s.targets(selectClause, sel.Targets)}}
	having := s.condition(clause{name: "HAVING", aggregates: true}, "HAVING", sel.Having)
	out.orderBy(q.OrderBy)
	s.groupBy(sel, out)
	out.distinct(sel)
	out.limit(q)
	s.checkWindows(sel.Windows)

	lockable := s.lockable(sel, having != nil)
	if len(s.aggregates) > 0 || sel.GroupBy != nil || having != nil {
		node = s.aggregate(node, having, out)
	} else if len(s.groupings) > 0 {
		s.groupings[0].fail()
	}
	r := out.arrange(s.applyWindows(node), s.locks(q.Locking, lockable))
	r.node, r.lockable = s.perWindow(r.node), lockable
	return r
}

// where returns the rows of input that pass a condition, which may be nil.
func (s *scope) where(input plan.Node, condition sql.Expr) plan.Node {
	return filter(input, s.condition(whereClause, "WHERE", condition))
}

func filter(input plan.Node, test *expr.Expr) plan.Node {
	if test == nil {
		return input
	}
	return &plan.Filter{Input: input, Test: test}
}

// targets binds a select list or RETURNING.
func (s *scope) targets(c clause, targets []sql.Target) []column {
	columns := make([]column, 0, len(targets))
	outer := s.clause
	s.clause = c
	for _, target := range targets {
		if spread, ok := s.spreadStar(target.Expr); ok {
			columns = append(columns, spread...)
		} else if e := s.expr(target.Expr); target.Alias != "" {
			columns = append(columns, column{name: target.Alias, expr: e})
		} else {
			columns = append(columns, column{name: s.columnName(target.Expr), expr: e})
		}
		if len(columns) > maxTargets {
			fail(target.Expr.Position(), sqlerr.TooManyColumns, "target lists can have at most %d entries", maxTargets)
		}
	}
	s.clause = outer
	return columns
}

// spreadStar returns the columns that an item of a list stands for, if it ends in a star.
func (s *scope) spreadStar(e sql.Expr) ([]column, bool) {
	switch e := e.(type) {
	case *sql.Star:
		return s.star(e), true
	case *sql.Field:
		if e.Name == "" {
			return recordFields(s.expr(e.Operand), e.Pos), true
		}
	}
	return nil, false
}

// ordered applies a query's ORDER BY and LIMIT to the result of VALUES or of a set operation.
func (s *scope) ordered(r result, q *sql.Query) result {
	s.locks(q.Locking, r.lockable)
	if q.OrderBy == nil && q.Limit == nil && q.Offset == nil {
		return r
	}
	r = r.settled()
	s.entries = []*entry{s.resultEntry("", r)}
	out := &output{scope: s, entry: entry{columns: r.columns}}
	out.orderBy(q.OrderBy)
	for i, key := range out.order {
		if _, set := q.Body.(*sql.SetOperation); set && !out.selects(key.expr) {
			err := sqlerr.New(sqlerr.FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause").
				WithDetail("Only result column names can be used, not expressions or functions.")
			panic(raise(err, q.OrderBy[i].Expr.Position()))
		}
	}
	out.limit(q)
	if len(s.aggregates) > 0 {
		r.node = s.aggregate(r.node, nil, out)
	}
	arranged := out.arrange(s.applyWindows(r.node), nil)
	arranged.lockable = r.lockable
	return arranged
}
