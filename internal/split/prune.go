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

// reachOf returns the reach of a share whose filters have been pushed down. It follows the scans that the share's rows
// come from, as what is only looked up for those rows is in the same partition.
func (a *analysis) reachOf(n plan.Node) (r Reach) {
	if !a.summary(n).partitioned {
		return r
	}
	if scan, tests := filtered(n); scan != nil && scan.Relation.Partitioned() {
		r.add(scan, tests)
		return r
	}
	if j, ok := n.(*plan.Join); ok && j.Kind != plan.FullJoin {
		r = a.reachOf(j.Left)
		if r.Confined() || j.Kind != plan.InnerJoin || a.place(j.Right).site != inPartitions {
			return r
		}
		return a.reachOf(j.Right)
	}
	for _, input := range plan.Inputs(n) {
		other := a.reachOf(input)
		r.scans, r.open = append(r.scans, other.scans...), r.open || other.open
	}
	return r
}

// filtered returns the scan that n gives some of the rows of, or nil, and the terms that they pass.
func filtered(n plan.Node) (scan *plan.Scan, tests []*expr.Expr) {
	switch n := n.(type) {
	case *plan.Scan:
		return n, nil
	case *plan.Barrier:
		return filtered(n.Input)
	case *plan.Filter:
		scan, tests = filtered(n.Input)
		return scan, append(tests, expr.Conjuncts(n.Test)...)
	}
	return nil, nil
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

// OneKey reports whether one value of the key is all that there can be.
func (r Reach) OneKey() bool {
	return r.Confined() && len(r.scans) == 1 && all(r.scans[0], func(term *expr.Expr) bool { return term.Op != expr.OpIn })
}

func (r Reach) terms() []*expr.Expr {
	if !r.Confined() {
		return nil
	}
	return slices.Concat(r.scans...)
}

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
