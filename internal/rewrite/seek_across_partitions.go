package rewrite

import (
	"slices"

	"github.com/heddledb/heddle/internal/plan"
)

// callRows is about how many rows can be gathered for the cost of one call to a partition.
const callRows = 20

// seekAcrossPartitions does without a Gather if a test that had to stay above it lets an index find fewer rows.
func (r *rewriter) seekAcrossPartitions(root plan.Node) plan.Node {
	return topDown(root, func(n plan.Node) plan.Node {
		above, late := unfilter(n)
		gather, ok := above.(*plan.Gather)
		if !ok || late == nil {
			return n
		}
		input, early := unfilter(gather.Input)
		terms := slices.Concat(early, late)
		if scan, ok := input.(*plan.Scan); ok && r.bestPath(scan, terms).rows < r.bestPath(scan, early).rows {
			return filter(scan, terms)
		}
		return n
	})
}

// probed returns the right side of a join as so many rows would look theirs up in it. They call the partitions only if
// that costs less than to gather the table.
func (r *rewriter) probed(n plan.Node, rows float64) plan.Node {
	switch n := n.(type) {
	case *plan.Filter, *plan.Compute, *plan.Barrier:
		return plan.WithInputs(n, r.probed(plan.Inputs(n)[0], rows))
	case *plan.Gather:
		if scan := scanUnder(n.Input); scan != nil && rows*callRows <= r.tableRows(scan) {
			return n.Input
		}
	}
	return n
}

// scanUnder returns the scan that n only filters and computes from, or nil.
func scanUnder(n plan.Node) *plan.Scan {
	switch n := n.(type) {
	case *plan.Scan:
		return n
	case *plan.Filter, *plan.Compute, *plan.Barrier:
		return scanUnder(plan.Inputs(n)[0])
	}
	return nil
}
