package split

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/temporal"
)

// summary is what there is in a subtree, or in any of its subqueries.
type summary struct {
	partitioned, unpartitioned bool // relations that it reads
	stream                     bool
	machine                    bool // other than a temporal.Stamp
	clock                      bool
	multiplies                 bool  // it has a join or a union
	bound                      bool  // to the merge, by something other than what it reads
	recalls                    []int // of plans that enclose it
}

func (s summary) reads() bool { return s.partitioned || s.unpartitioned }

// timed reports whether it changes with the time alone.
func (s summary) timed() bool { return s.machine || s.clock }

// stepped reports whether it can change more than once in a commit.
func (s summary) stepped() bool { return s.timed() || s.stream }

func (s *summary) include(t summary) {
	s.partitioned, s.unpartitioned = s.partitioned || t.partitioned, s.unpartitioned || t.unpartitioned
	s.stream, s.machine, s.clock = s.stream || t.stream, s.machine || t.machine, s.clock || t.clock
	s.multiplies, s.bound = s.multiplies || t.multiplies, s.bound || t.bound
	s.recalls = append(s.recalls, t.recalls...)
}

func (a *analysis) summary(n plan.Node) summary {
	s, ok := a.summaries[n]
	if ok {
		return s
	}
	for _, input := range plan.Inputs(n) {
		s.include(a.summary(input))
	}
	plan.Exprs(n, func(e *expr.Expr) {
		s.clock, s.bound = s.clock || e.Contains(function.ReadsClock), s.bound || e.Contains(needsSession)
		plan.Subqueries(e, func(q *plan.Subquery) { s.include(a.summary(q.Root)) })
	})
	encloses := func(id int) { s.recalls = slices.DeleteFunc(s.recalls, func(other int) bool { return other == id }) }
	switch n := n.(type) {
	case *plan.Scan:
		r := n.Relation
		s.partitioned, s.unpartitioned, s.stream = r.Partitioned(), !r.Partitioned(), r.Kind == catalog.Stream
		s.bound = !a.kept && (r.Kind == catalog.SystemView || r.Cache != nil) || a.beside && r.Merged
	case *plan.Follow:
		s.unpartitioned, s.bound = true, a.beside && n.View.Merged
		s.stream = s.bound // it may take any number of steps in a commit
	case *plan.Temporal:
		s.machine, s.clock = s.machine || !isStamp(n), s.clock || isStamp(n)
		s.bound = s.bound || !a.kept || len(n.Inputs) == 0
	case *plan.Join, *plan.SetOp:
		s.multiplies = true
	case *plan.Recall:
		s.recalls = append(s.recalls, n.ID)
	case *plan.Recursive:
		encloses(n.ID)
	case *plan.With:
		encloses(n.ID)
	case *plan.Insert, *plan.Update, *plan.Delete, *plan.Lock, *plan.Supplied:
		s.bound = true
	}
	s.bound = s.bound || (a.timeless || !a.kept) && s.timed()
	a.summaries[n] = s
	return s
}

// needsSession reports whether e is a call that has effects, or that reads more of the session than the time.
func needsSession(e *expr.Expr) bool {
	return e.Op == expr.OpCall && e.Func.Volatility > expr.Zoned && !function.ReadsClock(e)
}

func isStamp(n plan.Node) bool {
	t, ok := n.(*plan.Temporal)
	if ok {
		_, ok = t.Machine.(temporal.Stamp)
	}
	return ok
}
