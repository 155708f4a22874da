package split

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// site is where a subtree can run.
type site uint8

const (
	inMerge      site = iota
	inZero            // it reads only what partition 0 has, and no other has that at hand
	anywhere          // every partition can work out all of it
	inPartitions      // its result is the union of its results in each partition, which are empty where its scans are
)

// placement is where a subtree can run, and for inPartitions, what says which partition a row is in.
type placement struct {
	site site
	key  key
}

// key is what is known of the values whose hash is a row's partition. It is nil if nothing is.
type key []keyPart

// keyPart is one of those values.
type keyPart struct {
	columns expr.ColumnSet // each of which holds it
	fixed   *expr.Expr     // a constant that it is for all rows, or nil
}

// analysis places the subtrees of one plan.
type analysis struct {
	// A kept share has only its partition's rows. One that is run once also has those of unpartitioned relations.
	kept     bool
	beside   bool         // Merged relations are at the merge
	timeless bool         // machines and the clock belong in the merge
	bare     []catalog.ID // streams whose scans are to be shares, with nothing above them

	summaries  map[plan.Node]summary
	placements map[plan.Node]placement
}

func newAnalysis(kept bool) *analysis {
	return &analysis{kept: kept, summaries: map[plan.Node]summary{}, placements: map[plan.Node]placement{}}
}

func (a *analysis) place(n plan.Node) placement {
	p, ok := a.placements[n]
	if ok {
		return p
	}
	switch has := a.summary(n); {
	case has.bound || len(has.recalls) > 0 || a.coversBare(n):
	case has.partitioned:
		if p = a.spread(n); !a.subqueriesAtHand(n, p.key) {
			p = placement{}
		}
	case a.kept && has.unpartitioned:
		p.site = inZero
	case !has.machine:
		p.site = anywhere
	}
	a.placements[n] = p
	return p
}

// coversBare reports whether n is above a scan of one of the bare streams.
func (a *analysis) coversBare(n plan.Node) bool {
	_, scans := n.(*plan.Scan)
	return !scans && a.bare != nil && slices.ContainsFunc(scanned(n), func(id catalog.ID) bool { return slices.Contains(a.bare, id) })
}

// spread places a node that reads partitioned relations, without regard to its subqueries.
func (a *analysis) spread(n plan.Node) placement {
	switch n := n.(type) {
	case *plan.Scan:
		k := make(key, len(n.Relation.Partitioning.Slots))
		for i, slot := range n.Relation.Partitioning.Slots {
			k[i].columns = expr.SetOf(n.Columns[slot])
		}
		return placement{inPartitions, k}
	case *plan.Join:
		return a.spreadJoin(n)
	case *plan.SetOp:
		return a.spreadSetOp(n)
	case *plan.Temporal:
		return a.spreadMachine(n)
	}
	inputs := plan.Inputs(n)
	if len(inputs) != 1 || a.place(inputs[0]).site != inPartitions {
		return placement{}
	}
	k := a.place(inputs[0]).key
	switch n := n.(type) {
	case *plan.Filter:
		return placement{inPartitions, k.where(n.Test)}
	case *plan.Compute:
		return placement{inPartitions, k.withCopies(n.Columns)}
	case *plan.Sort: // the events that timers give in one step are to be sorted together
		return spreadIf(!a.summary(n).machine || !plan.Events(n), k)
	case *plan.Barrier, *plan.Instant, *plan.Occur:
		return placement{inPartitions, k}
	case *plan.Aggregate:
		return spreadIf(!n.Scalar && k.within(n.GroupBy), k.carried(n.GroupBy, n.GroupBy))
	case *plan.Window:
		return spreadIf(k.within(n.Partition), k)
	case *plan.Limit:
		return spreadIf(k.within(n.Partition), k)
	}
	return placement{}
}

func spreadIf(spread bool, k key) placement {
	if !spread {
		return placement{}
	}
	return placement{inPartitions, k}
}

func (a *analysis) spreadJoin(n *plan.Join) placement {
	left, right := a.place(n.Left), a.place(n.Right)
	switch {
	case left.site == anywhere && right.site == inPartitions:
		return spreadIf(n.Kind == plan.InnerJoin, right.key.where(n.On))
	case left.site != inPartitions:
		return placement{}
	case right.site == inPartitions && left.key.where(n.On).meets(right.key):
		if n.Kind == plan.FullJoin { // which is matched on equalities of columns, as either side may be missing
			return placement{site: inPartitions}
		}
	case n.Kind == plan.FullJoin || !a.atHand(n.Right, left.key):
		return placement{}
	}
	if n.Kind == plan.InnerJoin {
		return placement{inPartitions, left.key.where(n.On)}
	}
	return left
}

func (a *analysis) spreadSetOp(n *plan.SetOp) placement {
	var k key
	for i, arm := range n.Arms {
		p := a.place(arm.Input)
		if p.site != inPartitions {
			return placement{}
		}
		if own := p.key.carried(arm.Columns, n.Columns); i == 0 {
			k = own
		} else {
			k = k.common(own)
		}
	}
	return spreadIf(n.Kind == plan.UnionAll || k.within(n.Columns), k)
}

func (a *analysis) subqueriesAtHand(n plan.Node, k key) bool {
	switch n := n.(type) {
	case *plan.Aggregate: // whose expressions are over its input
		k = a.place(n.Input).key
	case *plan.Filter: // whose own terms say nothing of the rows that they are tried on
		k = a.place(n.Input).key
	case *plan.Join:
		k = a.place(n.Left).key
	}
	found := true
	plan.Exprs(n, func(e *expr.Expr) {
		plan.Subqueries(e, func(q *plan.Subquery) { found = found && a.atHand(q.Root, k) })
	})
	return found
}

// atHand reports whether a partition has all that a subquery, or the right side of a join, needs for one of its own rows.
func (a *analysis) atHand(n plan.Node, outer key) bool {
	has := a.summary(n)
	if a.kept && has.unpartitioned || has.machine {
		return false
	} else if !has.partitioned {
		return true
	}
	inputs := plan.Inputs(n)
	switch n := n.(type) {
	case *plan.Scan:
		return false
	case *plan.Filter:
		if p := a.place(n.Input); p.site == inPartitions && outer.meets(p.key.where(n.Test)) {
			inputs = nil // the rows that other partitions would add are rejected
		}
	}
	found := all(inputs, func(input plan.Node) bool { return a.atHand(input, outer) })
	plan.Exprs(n, func(e *expr.Expr) {
		plan.Subqueries(e, func(q *plan.Subquery) { found = found && a.atHand(q.Root, outer) })
	})
	return found
}

// within reports whether rows that agree in some columns are in the same partition.
func (k key) within(columns []expr.ColumnID) bool {
	set := expr.SetOf(columns...)
	return k != nil && all(k, func(p keyPart) bool { return p.fixed != nil || p.columns.Meets(set) })
}

// meets reports whether two keys are known to have the same values.
func (k key) meets(other key) bool {
	return k != nil && slices.EqualFunc(k, other, func(p, q keyPart) bool { return p.columns.Meets(q.columns) || p.fixedAs(q) })
}

func (p keyPart) fixedAs(q keyPart) bool {
	return p.fixed != nil && q.fixed != nil && expr.Same(p.fixed, q.fixed)
}

// where returns the key of the rows that pass a test, which may be nil.
func (k key) where(test *expr.Expr) key {
	k = slices.Clone(k)
	for _, term := range expr.Conjuncts(test) {
		if term.Op != expr.OpEqual && term.Op != expr.OpNotDistinct {
			continue
		}
		for i := range k {
			k[i].equate(term.Args[0], term.Args[1])
			k[i].equate(term.Args[1], term.Args[0])
		}
	}
	return k
}

func (p *keyPart) equate(own, other *expr.Expr) {
	switch {
	case own.Op != expr.OpColumn || !p.columns.Has(own.Column):
	case other.Op == expr.OpColumn:
		p.columns = p.columns.With(other.Column)
	case isConstant(other):
		p.fixed = other
	}
}

// isConstant reports whether e depends on nothing but parameters and the time zone.
func isConstant(e *expr.Expr) bool {
	return e.Columns().Empty() && !e.HasSubquery() && e.Volatility() <= expr.Zoned
}

func (k key) withCopies(columns []plan.Computed) key {
	k = slices.Clone(k)
	for _, c := range columns {
		for i := range k {
			if c.Expr.Op == expr.OpColumn && k[i].columns.Has(c.Expr.Column) {
				k[i].columns = k[i].columns.With(c.Column)
			}
		}
	}
	return k
}

// carried returns the key of rows that have only some columns, each under the ID in the same place of another list.
func (k key) carried(from, to []expr.ColumnID) key {
	k = slices.Clone(k)
	for i, p := range k {
		k[i].columns = expr.ColumnSet{}
		for place, id := range from {
			if p.columns.Has(id) {
				k[i].columns = k[i].columns.With(to[place])
			}
		}
	}
	return k
}

// common returns what is known of rows that have either key.
func (k key) common(other key) key {
	if len(k) != len(other) {
		return nil
	}
	k = slices.Clone(k)
	for i, q := range other {
		if k[i].columns = k[i].columns.Intersect(q.columns); !k[i].fixedAs(q) {
			k[i].fixed = nil
		}
	}
	return k
}
