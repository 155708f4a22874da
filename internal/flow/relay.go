package flow

import (
	"container/heap"
	"iter"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A query in one graph may feed a table or a stream of another, which then has its failures and its history too.

// Digest is equal for queries that are the Same, in any graph.
func (q *Query) Digest() [24]byte { return q.digest }

// Holds reports whether it has machines whose state depends on when it began.
func (q *Query) Holds() bool { return len(q.machines) > 0 }

// CanFail reports whether an expression of the query can fail, or it follows a view that may.
func (q *Query) CanFail() bool {
	seen := map[*spec]bool{}
	var fails func(s *spec) bool
	fails = func(s *spec) bool {
		if seen[s] {
			return false
		}
		_, follows := s.op.(following)
		seen[s] = true
		return s.canFail || follows || slices.ContainsFunc(s.inputs, fails)
	}
	return fails(q.root)
}

// Steps counts those that the graph has finished.
func (g *Graph) Steps() uint64 { return g.steps }

// Firing reports whether the present step is that of t's timers.
func (t *Timeline) Firing() bool { return t.firing }

// Stranded reports whether an attached query takes no more steps.
func (k *Kept) Stranded() bool { return k.root.lost }

// History returns the events that a started query would have given for what its stream retains now, each with its time.
// It needs no lock. Only filters and computed columns have any.
func (k *Kept) History() iter.Seq2[int64, value.Row] {
	past := k.graph.history(k.root)
	return func(yield func(int64, value.Row) bool) {
		r := &reading{check: func() error { return nil }}
		past.read(r, func(c table.Change) bool {
			for range c.Weight {
				if !yield(r.time, c.Row) {
					return false
				}
			}
			return true
		})
	}
}

// Fail fails the queries that read a table, and any that are attached later, from the next Step on. A nil cause undoes that.
func (g *Graph) Fail(id catalog.ID, cause error) {
	if delete(g.stopped, id); cause != nil {
		g.stopped[id] = expr.FaultOf(cause)
	}
	if n := g.sources[id]; n != nil {
		n.faults = haltedBy(g.stopped[id])
		g.upset(n)
	}
}

// Skip tells the queries that read a table, or a stream on the clock, that an event has been left out on its way there.
func (g *Graph) Skip(id catalog.ID, cause error) {
	if n := g.sources[id]; n != nil {
		n.skip(cause)
	} else if n := g.Clock.sources[Source{Stream: id}.key()]; n != nil {
		n.skip(cause)
	}
}

// Fire is Step for changes that timers have made elsewhere. It moves the clock to their instant, before which nothing
// may be due, and takes them together with its own timers.
func (g *Graph) Fire(at int64, changes []TableChanges) {
	t := g.Clock
	for t.now = max(t.now, at); t.Deadline() <= t.now; {
		g.schedule(heap.Pop(&t.timers).(*runner).node)
	}
	t.firing = true
	g.Step(changes)
	t.firing = false
}
