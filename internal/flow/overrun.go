package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
)

// A write is logged before the graph sees it, so it cannot be refused for what a join multiplies it into. If
// there is no room for an operator's output, the queries that depend on it are given up instead.

// Expendable is a Sink whose query may be given up. An operator that any other Sink depends on always finishes.
type Expendable interface {
	Sink
	// GiveUp is called at the end of a step, in place of Receive. The query has been detached.
	GiveUp(cause error)
}

// minOverrunChanges is the least output that is blamed for a lack of room. A few megabytes are not the cause.
const minOverrunChanges = 1 << 16

// fits reports whether the operator may go on adding to its output.
func (o *output) fits() bool {
	if n := len(o.changes); n >= minOverrunChanges && n%rowsPerCheck == 0 {
		return o.checkRoom() == nil
	}
	return o.overrun == nil
}

// checkRoom returns why the operator must stop, if it must.
func (o *output) checkRoom() error {
	if o.overrun == nil && o.room != nil {
		if err := o.room(); err != nil && o.of.expendable() {
			o.overrun = err
		} else if err != nil {
			o.room = nil
		}
	}
	return o.overrun
}

// downstream returns n and every node that depends on it.
func (n *node) downstream() []*node {
	found, seen := []*node{n}, map[*node]bool{}
	visit := func(next *node) {
		if !seen[next] {
			found, seen[next] = append(found, next), true
		}
	}
	for i := 0; i < len(found); i++ {
		for _, e := range found[i].consumers {
			visit(e.to)
		}
		if a := found[i].audience; a != nil {
			a.each(visit)
		}
	}
	return found
}

func (n *node) expendable() bool {
	return !slices.ContainsFunc(n.downstream(), func(d *node) bool {
		return slices.ContainsFunc(d.queries, func(q query) bool { return !isExpendable(q.sink) })
	})
}

func isExpendable(sink Sink) bool {
	_, ok := sink.(Expendable)
	return ok
}

// lose stops n and all that depends on it from taking steps and from being shared. They last until their
// queries are detached.
func (g *Graph) lose(n *node, cause error) {
	for _, d := range g.strand(n) {
		d.failure = expr.FaultOf(cause)
		for _, q := range d.queries {
			g.lost = append(g.lost, q.kept)
		}
	}
}

// strand is the part of lose that tells nobody. It returns the nodes that it stopped.
func (g *Graph) strand(n *node) []*node {
	stopped := slices.DeleteFunc(n.downstream(), func(d *node) bool { return d.lost })
	for _, d := range stopped {
		d.lost, d.inbox = true, inbox{}
		delete(g.nodes, d.digest)
	}
	return stopped
}

// giveUp ends the started queries that have been lost.
func (g *Graph) giveUp() {
	for _, k := range g.lost {
		sink, cause := k.sink.(Expendable), k.Err()
		k.Detach()
		sink.GiveUp(cause)
	}
	g.lost = nil
}

// Err returns why a query has been given up before or during Start, or nil. It must then be detached.
func (k *Kept) Err() error {
	if !k.root.lost {
		return nil
	}
	return expr.ErrorOf(k.root.failure)
}
