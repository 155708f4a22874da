package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// filter returns n under some conjuncts, which may be none.
func filter(n plan.Node, terms []*expr.Expr) plan.Node {
	if len(terms) == 0 {
		return n
	}
	return &plan.Filter{Input: n, Test: conjunction(terms)}
}

// unfilter undoes filter.
func unfilter(n plan.Node) (plan.Node, []*expr.Expr) {
	if f, ok := n.(*plan.Filter); ok {
		return f.Input, expr.Conjuncts(f.Test)
	}
	return n, nil
}

// conjunction puts first the terms that cannot fail. They are cheap, and PostgreSQL too lets one guard
// a costlier term that is written before it.
func conjunction(terms []*expr.Expr) *expr.Expr {
	if len(terms) == 1 {
		return terms[0]
	}
	failing, safe := partition(terms, (*expr.Expr).CanFail)
	return expr.And(append(safe, failing...)...)
}

func partition(terms []*expr.Expr, test func(*expr.Expr) bool) (passed, failed []*expr.Expr) {
	for _, term := range terms {
		if test(term) {
			passed = append(passed, term)
		} else {
			failed = append(failed, term)
		}
	}
	return passed, failed
}

// advance parts terms into those that may be tested earlier and those that stay. One that can fail stays
// if one before it does, which may be its guard.
func advance(terms []*expr.Expr, movable func(*expr.Expr) bool) (moved, stay []*expr.Expr) {
	guarded := false
	return partition(terms, func(term *expr.Expr) bool {
		moves := movable(term) && (!guarded || !term.CanFail())
		guarded = guarded || !moves
		return moves
	})
}

// avoids returns the test of whether an expression reads none of some columns.
func avoids(columns expr.ColumnSet) func(*expr.Expr) bool {
	return func(e *expr.Expr) bool { return !e.Columns().Meets(columns) }
}

func steady(e *expr.Expr) bool { return !plan.Volatile(e) }

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}
