package rewrite

import (
	"cmp"
	"time"

	"github.com/heddledb/heddle/internal/plan"
)

// The passes of a query that is to be kept. Those that make machines with state to store come before the logical
// rewrites, so that neither the state nor its place depends on the planner.
var (
	beforeLogical = []rewrite{
		(*rewriter).stampAlerts,
		(*rewriter).stampEvents,
		(*rewriter).runAggregates,
		(*rewriter).numberMachines,
	}
	afterLogical = []rewrite{
		(*rewriter).stampEvents, // for the tests that have moved onto events
		(*rewriter).followClock,
		(*rewriter).frameEvents,
	}
)

// Kept is Logical for a query that is to be kept. It refuses what would grow without bound.
func Kept(s *plan.Statement, zone *time.Location) (*plan.Statement, error) {
	return kept(s, zone, afterLogical)
}

// Divisible is Kept as far as the plan can still be cut into parts, each of which is then kept. The machines that have
// state are there, with their places. The clock is read as it was written.
func Divisible(s *plan.Statement, zone *time.Location) (*plan.Statement, error) {
	return kept(s, zone, afterLogical[:1])
}

func kept(s *plan.Statement, zone *time.Location, last []rewrite) (*plan.Statement, error) {
	r := newRewriter(s)
	r.zone, r.remembers = zone, plan.Remembers(s.Root)
	plan.Walk(s.Root, func(n plan.Node) { r.clocked = r.clocked || nodeReadsClock(n) })
	if r.remembers {
		r.applyEach(beforeLogical)
	}
	if r.err == nil {
		r.applyEach(logical)
		r.demandKeys(true)
		r.applyEach(last)
	}
	return &r.statement, r.err
}

// refuse notes why the query cannot be kept. The pass goes on, and its result is thrown away.
func (r *rewriter) refuse(err error) { r.err = cmp.Or(r.err, err) }

// numberMachines gives each machine its place, under which its state is stored. Those in a part of a query have
// theirs already.
func (r *rewriter) numberMachines(root plan.Node) plan.Node {
	return bottomUp(root, func(n plan.Node) plan.Node {
		t, ok := n.(*plan.Temporal)
		if !ok || t.Place != 0 {
			return n
		}
		numbered := *t
		r.places++
		numbered.Place = r.places
		return &numbered
	})
}
