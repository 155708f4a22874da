package split

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// Reach is the keys that a plan's scans of partitioned relations are confined to. It is immutable.
type Reach struct {
	scans [][]*expr.Expr // for each part of each scan's key, the term that equates it to a constant or one of a list
	open  bool           // some scan is not confined
}

// maxKeys bounds the keys of a scan that are hashed. More would be in every partition anyway.
const maxKeys = 1024

// reachOf returns the reach of a plan whose filters have been pushed down.
func reachOf(root plan.Node) (r Reach) {
	tests := map[*plan.Scan][]*expr.Expr{}
	plan.Walk(root, func(n plan.Node) {
		switch n := n.(type) {
		case *plan.Filter:
			if scan := filtered(n.Input); scan != nil {
				tests[scan] = append(tests[scan], expr.Conjuncts(n.Test)...)
			}
		case *plan.Scan:
			if n.Relation.Partitioned() {
				r.add(n, tests[n])
			}
		}
	})
	return r
}

// filtered returns the scan that n gives some of the rows of, or nil.
func filtered(n plan.Node) *plan.Scan {
	switch n := n.(type) {
	case *plan.Scan:
		return n
	case *plan.Filter, *plan.Barrier:
		return filtered(plan.Inputs(n)[0])
	}
	return nil
}

func (r *Reach) add(scan *plan.Scan, tests []*expr.Expr) {
	var terms []*expr.Expr
	for _, column := range pick(scan.Columns, scan.Relation.Partitioning.Slots) {
		var best *expr.Expr
		for _, term := range tests {
			if term = confining(term, column); term != nil && (best == nil || best.Op == expr.OpIn) {
				best = term
			}
		}
		terms, r.open = append(terms, best), r.open || best == nil
	}
	r.scans = append(r.scans, terms)
}

// confining returns a term with a column on the left and a constant on the right, if it equates the two.
func confining(term *expr.Expr, column expr.ColumnID) *expr.Expr {
	confines := func(own, other *expr.Expr) bool {
		return own.Op == expr.OpColumn && own.Column == column && isConstant(other)
	}
	switch {
	case term.Op != expr.OpEqual && term.Op != expr.OpNotDistinct && term.Op != expr.OpIn:
	case confines(term.Args[0], term.Args[1]):
		return term
	case term.Op != expr.OpIn && confines(term.Args[1], term.Args[0]):
		return expr.Test(term.Op, term.Args[1], term.Args[0])
	}
	return nil
}

// Confined reports whether every scan's key is fixed to some values.
func (r Reach) Confined() bool { return !r.open && r.scans != nil }

// Partitions returns, in order, those of so many that can have rows for the plan. There is at least one. Env has the
// parameters and the time zone.
func (r Reach) Partitions(partitions int, env *expr.Env) (numbers []int) {
	wanted := make([]bool, partitions+1)
	confined := r.Confined() && all(r.scans, func(terms []*expr.Expr) bool {
		keys, ok := keysOf(terms, env)
		for _, k := range keys {
			wanted[catalog.PartitionOf(partitions, k...)] = true
		}
		return ok
	})
	for number := 1; number <= partitions; number++ {
		if wanted[number] || !confined {
			numbers = append(numbers, number)
		}
	}
	if numbers == nil {
		return []int{1}
	}
	return numbers
}

// keysOf returns the keys that some terms allow, unless there are too many. An error is left for the scan to meet.
func keysOf(terms []*expr.Expr, env *expr.Env) (keys [][]value.Value, ok bool) {
	keys = [][]value.Value{nil}
	for _, term := range terms {
		v, err := expr.Compile(term.Args[1], nil)(env)
		choices := []value.Value{v}
		if err == nil && term.Op == expr.OpIn && !v.IsNull() {
			choices = v.List().AppendValues(nil)
		}
		if err != nil || len(keys)*len(choices) > maxKeys {
			return nil, false
		}
		var longer [][]value.Value
		for _, k := range keys {
			for _, choice := range choices {
				longer = append(longer, append(slices.Clip(k), choice))
			}
		}
		keys = longer
	}
	return keys, true
}
