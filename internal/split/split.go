// Package split owns the cutting of a plan over partitioned relations into shares, which run in the partitions, and a
// merge, which reads the rows of all the partitions' shares. It reads no rows and no sizes, so every node that cuts the
// same statement gets the same parts. It runs nothing, and knows nothing of how rows reach the merge.
//
// One analysis (place.go, machine.go) says which subtrees give, in each partition, just that partition's part of their
// result. One pass (this file, tiers.go) cuts the plan above the highest of those. What stands for a share in the merge
// is all that differs between a kept query (kept.go, inlet.go) and one that is run once (once.go).
package split

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// Needed reports whether a statement scans a partitioned relation.
func Needed(s *plan.Statement) bool { return plan.Partitioned(s.Root) }

// cutter turns a plan into its merge.
type cutter struct {
	*analysis
	statement *plan.Statement // a copy, to which columns may be added
	// take makes a share of a piece, and returns what stands for it in the merge.
	take func(piece) plan.Node
}

// piece is a subtree that is to be a share.
type piece struct {
	root    plan.Node
	need    expr.ColumnSet // what the merge reads, of its columns and others
	last    bool           // the merge only passes its rows on
	partial bool           // it is the lower tier of an aggregate or a limit
}

// demand is what the part of the merge above a node asks of it.
type demand struct {
	need expr.ColumnSet
	last bool // nothing above does more than sort

	// A share tells the merge of each commit's net change, and of its events one at a time. That is too little for what
	// sees every step of a relation, or which events came in the same step.
	steps, batches bool
}

// cut returns n as the merge has it.
func (c *cutter) cut(n plan.Node, d demand) plan.Node {
	if _, sorts := n.(*plan.Sort); c.separable(n, d) && (!sorts || !c.kept) || c.writesInPlace(n) {
		return c.take(piece{root: n, need: d.need, last: d.last})
	}
	if _, replays := n.(*plan.Temporal); !c.summary(n).reads() || replays && !c.kept {
		return n
	}
	below := c.beneath(n, d)
	if tiered := c.inTiers(n, d, below); tiered != nil {
		return tiered
	}
	switch n := n.(type) {
	case *plan.Filter:
		if merged := c.cutFilter(n, below); merged != nil {
			return merged
		}
	case *plan.Join:
		below.need = below.need.Union(plan.Outer(n.Right))
	}
	n = plan.MapInputs(n, func(input plan.Node) plan.Node { return c.cut(input, below) })
	return c.cutSubqueries(n, below)
}

// separable reports whether n can be a share as it is.
func (c *cutter) separable(n plan.Node, d demand) bool {
	has := c.summary(n)
	switch {
	case c.place(n).site != inPartitions && (c.place(n).site != inZero || !c.kept):
		return false
	case !plan.Outer(n).Empty():
		return false
	case !c.kept:
		return true
	case plan.Events(n):
		return !d.batches || !has.machine && !has.multiplies
	}
	return !d.steps || !has.stepped()
}

// beneath returns what n, which is in the merge, asks of its inputs.
func (c *cutter) beneath(n plan.Node, d demand) demand {
	d.need = d.need.Union(plan.Reads(n))
	_, sorts := n.(*plan.Sort)
	if d.last = d.last && sorts; !c.kept || !c.summary(n).stepped() {
		return d
	}
	switch n.(type) {
	case *plan.Temporal:
		d.steps, d.batches = true, d.batches && isStamp(n)
	case *plan.Instant:
		d.batches = true
	default:
		events := plan.Events(n)
		d.steps, d.batches = d.steps || events, d.batches || events && sorts
	}
	return d
}

// cutFilter leaves in a share the terms that can be tested there, or returns nil if there are none. One that can fail
// stays with the rest, any of which may be its guard.
func (c *cutter) cutFilter(n *plan.Filter, below demand) plan.Node {
	if !c.separable(n.Input, below) {
		return nil
	}
	var early, late []*expr.Expr
	for _, term := range expr.Conjuncts(n.Test) {
		if !term.CanFail() && c.separable(&plan.Filter{Input: n.Input, Test: term}, below) {
			early = append(early, term)
		} else {
			late = append(late, term)
		}
	}
	if early == nil || late == nil {
		return nil
	}
	input := c.take(piece{root: &plan.Filter{Input: n.Input, Test: expr.And(early...)}, need: below.need})
	return c.cutSubqueries(&plan.Filter{Input: input, Test: expr.And(late...)}, below)
}

func (c *cutter) cutSubqueries(n plan.Node, d demand) plan.Node {
	var within func(e *expr.Expr) *expr.Expr
	within = func(e *expr.Expr) *expr.Expr {
		if e = e.MapArgs(within); e.Query == nil {
			return e
		}
		need := expr.SetOf(e.Column)
		if e.Op == expr.OpAnyRow {
			need = e.Args[0].Columns()
		}
		changed := *e
		changed.Query = plan.NewSubquery(c.cut(e.Query.(*plan.Subquery).Root, demand{need: need, steps: d.steps}))
		return &changed
	}
	return plan.MapExprs(n, within)
}

// part returns the statement that gives some columns of a subtree.
func (c *cutter) part(root plan.Node, output []expr.ColumnID) *plan.Statement {
	s := *c.statement
	s.Root, s.Output, s.Fields, s.Columns, s.Reads = root, output, nil, slices.Clip(s.Columns), scanned(root)
	for _, id := range output {
		s.Fields = append(s.Fields, s.Columns[id])
	}
	return &s
}

// scanned returns the relations that a plan scans, each once.
func scanned(root plan.Node) (ids []catalog.ID) {
	plan.Walk(root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok && !slices.Contains(ids, scan.Relation.ID) {
			ids = append(ids, scan.Relation.ID)
		}
	})
	return ids
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}
