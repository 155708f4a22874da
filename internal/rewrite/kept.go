package rewrite

import (
	"cmp"
	"slices"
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
	r := newRewriter(s)
	r.zone, r.remembers = zone, plan.Remembers(s.Root)
	plan.Walk(s.Root, func(n plan.Node) { r.clocked = r.clocked || nodeReadsClock(n) })
	r.statement.Columns = slices.Clip(s.Columns) // a pass may add some
	if r.remembers {
		r.applyEach(beforeLogical)
	}
	if r.err == nil {
		r.applyEach(logical)
		r.applyEach(afterLogical)
	}
	return &r.statement, r.err
}

// refuse notes why the query cannot be kept. The pass goes on, and its result is thrown away.
func (r *rewriter) refuse(err error) { r.err = cmp.Or(r.err, err) }

// numberMachines gives each machine its place, under which its state is stored.
func (r *rewriter) numberMachines(root plan.Node) plan.Node {
	return bottomUp(root, func(n plan.Node) plan.Node {
		t, ok := n.(*plan.Temporal)
		if !ok {
			return n
		}
		numbered := *t
		r.places++
		numbered.Place = r.places
		return &numbered
	})
}
