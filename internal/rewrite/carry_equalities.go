package rewrite

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// carryEqualities returns what follows from some terms over the given columns: from a = b and a = 1, that
// b = 1, and likewise for IN. A column gains at most one term, and none if it has such a term already.
func carryEqualities(terms []*expr.Expr, columns expr.ColumnSet) (implied []*expr.Expr) {
	isColumn := func(e *expr.Expr) bool { return e.Op == expr.OpColumn && columns.Has(e.Column) }
	isFixed := func(e *expr.Expr) bool { return avoids(columns)(e) && !e.HasSubquery() && !plan.Volatile(e) }

	equals := map[expr.ColumnID][]*expr.Expr{}
	known := map[expr.ColumnID]bool{}
	var facts []*expr.Expr // each has its column first
	for _, term := range terms {
		if term.Op != expr.OpEqual && term.Op != expr.OpIn {
			continue
		}
		a, b := term.Args[0], term.Args[1]
		if term.Op == expr.OpEqual && !isColumn(a) {
			a, b = b, a
		}
		switch {
		case !isColumn(a):
		case term.Op == expr.OpEqual && isColumn(b):
			equals[a.Column], equals[b.Column] = append(equals[a.Column], b), append(equals[b.Column], a)
		case isFixed(b) && !known[a.Column]:
			known[a.Column], facts = true, append(facts, expr.Test(term.Op, a, b))
		}
	}
	given := len(facts)
	for i := 0; i < len(facts); i++ {
		for _, column := range equals[facts[i].Args[0].Column] {
			if !known[column.Column] {
				known[column.Column], facts = true, append(facts, expr.Test(facts[i].Op, column, facts[i].Args[1]))
			}
		}
	}
	return facts[given:]
}
