package flow

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Graph is the operators of all kept queries. One lock, the caller's, guards it and its Kept queries.
type Graph struct {
	// Room, if set, fails while there is no memory to spare. See Expendable.
	Room func() error

	// Shelf, if set, takes the rows that operators hold of relations that overflow.
	Shelf *shelf.Shelf

	// Wants, if set, is told when a query may be waiting for a key of a cached table. See TakeWants.
	Wants func()

	// Clock is the timeline that Attach uses.
	Clock *Timeline

	tables    Tables
	nodes     map[digest]*node
	sources   map[catalog.ID]*node
	code      map[digest]*code
	published map[catalog.ID]*node     // the roots of the views that can be followed
	stopped   map[catalog.ID]value.Row // the halts of streams, and the faults of tables that are failing
	wanting   map[*node]catalog.ID     // the nodes that demand the keys of cached tables

	used, newlyHeld Keys

	serials uint64    // of timelines and queries, so far
	placing placement // of the query that is being attached
	private bool      // it runs one query, the term of a recursion, and so need not tell nodes apart by their ties

	steps uint64
	epoch uint64 // see NextEpoch
	event [1]table.Change
	from  Source    // of that, while it is being sent
	again []*node   // that take a step as soon as this one is over
	due   [][]*node // by level
	dues  int       // of all levels
	outs  [2]output
	lost  []*Kept // in this step
}

// node is an operator in a graph. A step is paid for in the distant memory that it visits, so what every step reads
// comes first.
type node struct {
	op     operator
	level  int32 // above that of each input
	due    bool
	lost   bool // it takes no more steps; if that is for want of room, its failure says so
	events bool // its output is events, not changes
	upset  bool // an input's failure may have changed

	given int64 // the changes or events in its output so far

	// pending is set until the node has been built and has caught up. Meanwhile its inbox fills.
	pending *construction

	sole     *node     // its consumer, if it has no other and that has no other input
	audience *audience // the selections that read it by way of a predicate index; may be nil
	failure  value.Row // the first of its faults and of its inputs' failures
	faults   bag       // the errors of the rows that this operator has had to leave out

	queries    []query
	firstQuery [1]query // where queries starts

	inbox     inbox
	consumers []edge // but for its audience

	tie        tie
	overflows  bool  // its rows come from a relation that does
	users      int32 // the nodes and queries that need it
	inputs     []*node
	firstInput [1]*node // where inputs starts
	digest     digest
}

// runner returns its operator if that is one, and else nil.
func (n *node) runner() *runner {
	r, _ := n.op.(*runner)
	return r
}

// query is one that ends in a node, with its sink at hand.
type query struct {
	sink Sink
	kept *Kept
}

// inbox is the changes to the first input, and to the second. A union has all in the first.
type inbox [2][]table.Change

type edge struct {
	to   *node
	port int
}

// operator is what a node does.
type operator interface {
	// step works out the change to its output from those to its inputs.
	step(in inbox, out *output)
	// read yields its rows as of a view, and reports whether it came to the end. Unless the operator is
	// consumed it runs beside step, and so touches nothing that step changes.
	read(v *view, r *reading, yield func(table.Change) bool) bool
}

// holder is an operator with state.
type holder interface {
	memoryBytes() int
}

// output collects what an operator gives in one step.
type output struct {
	changes []table.Change
	of      *node
	room    func() error // may be nil
	overrun error        // from room: the operator stops, and its state is no longer sound
}

func (o *output) add(row value.Row, weight int) {
	if weight != 0 {
		o.changes = append(o.changes, table.Change{Row: row, Weight: weight})
	}
}

func (o *output) take(c table.Change) bool {
	o.add(c.Row, c.Weight)
	return o.fits()
}

func (o *output) fail(err error, weight int) { o.of.faults.add(expr.FaultOf(err), weight) }

// NewGraph returns a graph with no queries.
func NewGraph(tables Tables) *Graph {
	return &Graph{
		Clock: &Timeline{sources: map[uint64]*node{}}, tables: tables, epoch: 1,
		nodes: map[digest]*node{}, sources: map[catalog.ID]*node{}, published: map[catalog.ID]*node{},
		stopped: map[catalog.ID]value.Row{}, code: map[digest]*code{},
		wanting: map[*node]catalog.ID{}, used: Keys{}, newlyHeld: Keys{},
	}
}

// Watches reports whether Step has any use for a table's changes.
func (g *Graph) Watches(id catalog.ID) bool { return g.sources[id] != nil }

// Step passes one commit's changes to the queries that they affect. It does not keep the slices.
func (g *Graph) Step(changes []TableChanges) {
	for _, t := range changes {
		if n := g.sources[t.ID]; n != nil && len(t.Changes) > 0 {
			n.given += int64(len(t.Changes))
			g.emit(n, t.Changes)
		}
	}
	g.step()
}

// NextEpoch begins the steps of another commit, for the limits on what one may cause.
func (g *Graph) NextEpoch() { g.epoch++ }

// step runs the nodes that are due, and any steps that must follow at once.
func (g *Graph) step() {
	for more := true; more; {
		for level := 0; g.dues > 0 && level < len(g.due); level++ {
			if due := g.due[level]; len(due) > 0 {
				for _, n := range due {
					g.run(n, g.Room)
				}
				g.due[level], g.dues = reuse(due), g.dues-len(due)
			}
		}
		g.steps++
		if more = len(g.again) > 0; more {
			for _, n := range g.again {
				g.schedule(n)
			}
			g.again = reuse(g.again)
		}
	}
	if g.lost != nil {
		g.giveUp()
	}
}

func (g *Graph) schedule(n *node) {
	if !n.due && n.pending == nil {
		n.due, g.due[n.level], g.dues = true, append(g.due[n.level], n), g.dues+1
	}
}

// run takes a node's step. Along a chain each operator is handed the output of the last, with no inbox or schedule.
func (g *Graph) run(n *node, room func() error) {
	if n.lost {
		return
	}
	first, in := n, n.inbox
	out, other := &g.outs[0], &g.outs[1]
	for ; n != nil; out, other = other, out {
		out.of, out.room = n, room
		n.op.step(in, out)
		if n == first {
			n.due, n.inbox[0], n.inbox[1] = false, recycle(in[0]), recycle(in[1])
		}
		if out.overrun != nil {
			g.lose(n, out.overrun)
			*out = output{}
			break
		}
		in, other.changes = inbox{out.changes}, reuse(other.changes)
		if !n.events && len(out.changes) > 1 {
			in[0] = consolidate(out.changes)
		}
		n = g.pass(n, in[0])
	}
	out.changes, other.changes = reuse(out.changes), reuse(other.changes)
}

// pass gives a node's output to its queries and consumers, but for one that is to be handed it at once, which it returns.
func (g *Graph) pass(n *node, changes []table.Change) (next *node) {
	failed := (n.upset || n.failure != "" || n.faults.least.Row != "") && g.updateFailure(n)
	if !failed && len(changes) == 0 {
		return nil
	}
	n.given += int64(len(changes))
	if next = n.sole; next == nil || next.due || next.lost || next.pending != nil {
		g.emit(n, changes)
		next = nil
	}
	for _, q := range n.queries {
		q.sink.Receive(changes, expr.ErrorOf(n.failure))
	}
	return next
}

// rewire is called when a node has gained or lost a consumer or its audience.
func (n *node) rewire() {
	n.forgetTrail()
	if n.sole = nil; n.audience == nil && len(n.consumers) == 1 && len(n.consumers[0].to.inputs) == 1 {
		n.sole = n.consumers[0].to
	}
}

func (g *Graph) emit(n *node, changes []table.Change) {
	if len(changes) == 0 {
		return
	}
	for _, e := range n.consumers {
		if m := e.to.runner(); m != nil {
			m.receive(e.port, changes)
		} else {
			e.to.inbox[e.port] = append(e.to.inbox[e.port], changes...)
		}
		g.schedule(e.to)
	}
	if n.audience != nil {
		n.audience.deal(g, changes)
	}
}

// updateFailure reports whether n's failure has changed, and if so has those that depend on it look again.
func (g *Graph) updateFailure(n *node) bool {
	for ; n.events && n.faults.least.Row != "" && !isHalt(n.faults.least.Row); n.faults.dropLeast() {
		n.skip(expr.ErrorOf(n.faults.least.Row))
	}
	failure := n.faults.least.Row
	n.upset = false
	for _, input := range n.inputs {
		if failure == "" && (!n.events || isHalt(input.failure)) {
			failure = input.failure
		}
	}
	if failure == n.failure {
		return false
	}
	n.failure = failure
	for _, e := range n.consumers {
		if g.upset(e.to); e.to.events && failure != "" && !isHalt(failure) {
			e.to.skip(expr.ErrorOf(failure))
		}
	}
	if n.audience != nil {
		n.audience.each(g.upset)
	}
	return true
}

func (g *Graph) upset(n *node) {
	n.upset = true
	g.schedule(n)
}

// maxIdleItems is the largest buffer that is kept between steps, so that one bulk load does not pin its memory.
const maxIdleItems = 256

// recycle empties a buffer for its next use.
func recycle[T any](buffer []T) []T {
	if cap(buffer) > maxIdleItems {
		return nil
	}
	if len(buffer) == 1 { // which is quicker than a call
		buffer[0] = *new(T)
	} else {
		clear(buffer)
	}
	return buffer[:0]
}

// reuse is recycle for a buffer that all steps share. It leaves a few items to be written over, which pin little.
func reuse[T any](buffer []T) []T {
	if len(buffer) <= 2 && cap(buffer) <= maxIdleItems {
		return buffer[:0]
	}
	return recycle(buffer)
}
