package flow

import (
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
)

// Kept is a query in a graph. It comes to life in three phases, so that steps go on while its state is built:
//
//	k := g.Attach(q)         // under the lock
//	err := k.Build(check)    // off the lock; may be left out if k.Built()
//	first := k.Start(sink)   // under the lock
//
// Detach ends it after any of them, and must be called if Build fails.
type Kept struct {
	Grounds *catalog.Grounds // of its Query. With a Denial, it is failing for good

	sink     Sink
	graph    *Graph
	timeline *Timeline
	root     *node // nil once detached
	place    int   // in root.queries, if there is a sink

	order []sortSlot
	work  []*construction // what Start waits for, inputs first
}

// construction is the making of one node's state. Any query that needs the node may do it, so none depends
// on another getting the lock, or on its not being cancelled.
type construction struct {
	node  *node
	view  *view  // the node's rows before anything in its inbox
	since uint64 // the earliest step that view is made from
	audit bool   // some of those rows may be at fault

	mutex  sync.Mutex
	done   bool
	faults bag
}

// loader is an operator that fills its own state from the views of its inputs, and completes its own view.
type loader interface {
	load(v *view, r *reading)
}

// plan returns the work that a new node needs, or nil if it can take steps at once.
func (g *Graph) plan(n *node, s *spec) *construction {
	since, waits := g.steps, false
	for needed := range n.needs() {
		if needed.pending != nil {
			since, waits = min(since, needed.pending.since), true
		}
	}
	if n.runner() != nil {
		return &construction{node: n, view: g.freezeInputs(n), since: since}
	}
	_, counts := n.op.(*demander)
	if x, ok := n.op.(*indexer); n.events || !waits && !s.canFail && !counts && !isConsumed(n.op) && (!ok || x.own == nil) {
		return nil
	}
	c := &construction{node: n, view: g.freeze(n), since: since, audit: s.canFail}
	if since < g.steps {
		c.view.lookup = nil // it may show another step than the rows that it would stand in for
	}
	return c
}

// Attach joins q to the operators that it can share, and takes snapshots for building the rest.
func (g *Graph) Attach(q *Query) *Kept { return g.AttachOn(g.Clock, q, nil) }

// AttachOn is Attach for a query on any timeline, whose machines go on from some states. Their first events wait
// for the timeline's next Advance after Start.
func (g *Graph) AttachOn(t *Timeline, q *Query, saved []State) *Kept {
	g.serials++
	t.users++
	g.placing = placement{t, saved, g.serials}
	k := &Kept{Grounds: q.Grounds, graph: g, timeline: t, root: g.acquire(q.root), order: q.order}
	g.placing = placement{}
	k.gather(k.root, nil)
	return k
}

// gather finds the work beneath a node. An operator on events is never pending, though its inputs may be.
func (k *Kept) gather(n *node, seen []*node) []*node {
	if n.pending == nil && n.tie != ofQuery || slices.Contains(seen, n) {
		return seen
	}
	for needed := range n.needs() {
		seen = k.gather(needed, seen)
	}
	if n.pending != nil {
		k.work = append(k.work, n.pending)
	}
	return append(seen, n)
}

// Timeline is the one that k was attached on.
func (k *Kept) Timeline() *Timeline { return k.timeline }

// Built reports whether Build has nothing to do.
func (k *Kept) Built() bool { return len(k.work) == 0 }

// Build fills the new operators from the snapshots. It needs no lock, and fails only with an error
// from check, which it calls every few thousand rows.
func (k *Kept) Build(check func() error) error {
	for _, c := range k.work {
		if err := c.build(check); err != nil {
			return err
		}
	}
	return nil
}

func (c *construction) build(check func() error) error {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.done {
		return nil
	}
	r := &reading{check: check, audited: c.view}
	if x, ok := c.view.op.(loader); ok {
		x.load(c.view, r)
	} else if c.audit {
		c.view.read(r, func(table.Change) bool { return true })
	}
	c.done, c.faults = r.err == nil, r.faults
	return r.err
}

// Start catches up with the steps since Attach. It returns the result as of now, and the sink is told of
// every later step. If the sink is Expendable, see Err first.
func (k *Kept) Start(sink Sink) *Result {
	room := k.graph.Room
	if !isExpendable(sink) {
		room = nil
	}
	for _, c := range k.work {
		if n := c.node; n.pending != nil && !n.events {
			n.pending, n.inbox = nil, inbox{consolidate(n.inbox[0]), consolidate(n.inbox[1])}
			n.faults.merge(c.faults)
			k.graph.run(n, room)
		}
	}
	if k.root.tie == ofQuery {
		k.startEvents()
	}
	k.work, k.sink, k.place = nil, sink, len(k.root.queries)
	if k.Grounds.OrNone().Denial != nil {
		sink = deaf{}
	}
	k.root.queries = append(k.root.queries, query{sink, k})
	return k.Result()
}

// deaf stands in for the sink of a query that is failing for good.
type deaf struct{}

func (deaf) Receive([]table.Change, error) {}

// startEvents has the machines that give events catch up in a later step, when there is a sink to give them to.
// A halt that the query has from the start is known at once, so that no sink takes it for news.
func (k *Kept) startEvents() {
	k.graph.step() // of the query's own operators that catching up has made due
	for _, c := range k.work {
		if c.node.pending != nil && k.graph.updateFailure(c.node) {
			k.graph.step()
		}
	}
	for _, c := range k.work {
		if n := c.node; n.pending != nil {
			n.pending = nil
			k.timeline.timers.set(n.runner(), Dawn)
		}
	}
}

// Result returns the result as of now. The query must have been started.
func (k *Kept) Result() *Result {
	return &Result{Failure: k.Failure(), view: k.graph.freeze(k.root), order: k.order, shelf: k.graph.shelfOf(k.root)}
}

// Failure is that of a started query, as of now.
func (k *Kept) Failure() error {
	if k.Grounds != nil && k.Grounds.Denial != nil {
		return k.Grounds.Denial
	}
	return expr.ErrorOf(k.root.failure)
}

// Timed reports whether k is attached, and depends on the time or on a stream.
func (k *Kept) Timed() bool { return k.root != nil && k.root.tie != ofGraph }

// MemoryBytes estimates a started query's share of the state that it uses.
func (k *Kept) MemoryBytes() int {
	if k.root == nil {
		return 0
	}
	return k.root.share(map[*node]int{})
}

// Detach stops the query, and frees the state that no other uses. Doing it again does nothing.
func (k *Kept) Detach() {
	if k.root == nil {
		return
	}
	if queries := k.root.queries; k.sink != nil {
		last := len(queries) - 1
		queries[k.place], queries[last].kept.place = queries[last], k.place
		k.root.queries = slices.Delete(queries, last, last+1)
	}
	k.graph.release(k.root)
	k.timeline.users--
	k.root, k.sink, k.work = nil, nil, nil
}
