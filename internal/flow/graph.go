package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Graph is the operators of all kept queries. One lock, the caller's, guards it and its Kept queries.
type Graph struct {
	// Room, if set, fails while there is no memory to spare. See Expendable.
	Room func() error

	// Clock is the timeline that Attach uses.
	Clock *Timeline

	tables    Tables
	nodes     map[digest]*node
	sources   map[catalog.ID]*node
	published map[catalog.ID]*node     // the roots of the views that can be followed
	stopped   map[catalog.ID]value.Row // the halts of the streams that have had one

	serials uint64    // of timelines and queries, so far
	placing placement // of the query that is being attached
	private bool      // it runs one query, the term of a recursion, and so need not tell nodes apart by their ties

	steps uint64
	epoch uint64 // see NextEpoch
	event [1]table.Change
	from  Source    // of that, while it is being sent
	again []*node   // that take a step as soon as this one is over
	due   [][]*node // by level
	out   output
	lost  []*Kept // in this step
}

// node is an operator in a graph.
type node struct {
	op     operator
	inbox  inbox
	level  int32 // above that of each input
	due    bool
	lost   bool // it takes no more steps; if that is for want of room, its failure says so
	events bool // its output is events, not changes
	tie    tie
	runner *runner // its operator, if that is one

	// pending is set until the node has been built and has caught up. Meanwhile its inbox fills.
	pending *construction

	faults  bag       // the errors of the rows that this operator has had to leave out
	failure value.Row // the first of those and of its inputs' failures

	queries   []*Kept
	consumers []edge    // but for selections, which are in
	audience  *audience // which may be nil

	inputs []*node
	users  int // the nodes and queries that need it
	digest digest

	// Most nodes have one input and one query. Those lists start here, so that a step has less to fetch.
	firstInput [1]*node
	firstQuery [1]*Kept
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
		Clock: &Timeline{sources: map[Source]*node{}}, tables: tables, epoch: 1,
		nodes: map[digest]*node{}, sources: map[catalog.ID]*node{}, published: map[catalog.ID]*node{},
		stopped: map[catalog.ID]value.Row{},
	}
}

// Watches reports whether Step has any use for a table's changes.
func (g *Graph) Watches(id catalog.ID) bool { return g.sources[id] != nil }

// Step passes one commit's changes to the queries that they affect. It does not keep the slices.
func (g *Graph) Step(changes []TableChanges) {
	for _, t := range changes {
		if n := g.sources[t.ID]; n != nil && len(t.Changes) > 0 {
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
		for level, due := range g.due {
			if len(due) > 0 {
				for _, n := range due {
					g.run(n, g.Room)
				}
				g.due[level] = recycle(due)
			}
		}
		g.steps++
		for _, n := range g.again {
			g.schedule(n)
		}
		more, g.again = len(g.again) > 0, recycle(g.again)
	}
	g.giveUp()
}

func (g *Graph) schedule(n *node) {
	if !n.due && n.pending == nil {
		n.due, g.due[n.level] = true, append(g.due[n.level], n)
	}
}

func (g *Graph) run(n *node, room func() error) {
	if n.lost {
		return
	}
	g.out.of, g.out.room = n, room
	if n.op.step(n.inbox, &g.out); g.out.overrun != nil {
		g.lose(n, g.out.overrun)
		g.out = output{}
		return
	}
	n.due, n.inbox = false, inbox{recycle(n.inbox[0]), recycle(n.inbox[1])}
	changes := g.out.changes
	if !n.events {
		changes = consolidate(changes)
	}
	g.emit(n, changes)
	if failed := g.updateFailure(n); failed || len(changes) > 0 {
		failure := expr.ErrorOf(n.failure)
		for _, k := range n.queries {
			k.sink.Receive(changes, failure)
		}
	}
	g.out = output{changes: recycle(g.out.changes)}
}

func (g *Graph) emit(n *node, changes []table.Change) {
	if len(changes) == 0 {
		return
	}
	for _, e := range n.consumers {
		if m := e.to.runner; m != nil {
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
		if g.schedule(e.to); e.to.events && failure != "" && !isHalt(failure) {
			e.to.skip(expr.ErrorOf(failure))
		}
	}
	if n.audience != nil {
		n.audience.members.All(g.schedule)
	}
	return true
}

// maxIdleItems is the largest buffer that is kept between steps, so that one bulk load does not pin its memory.
const maxIdleItems = 256

// recycle empties a buffer for its next use.
func recycle[T any](buffer []T) []T {
	if cap(buffer) > maxIdleItems {
		return nil
	}
	clear(buffer)
	return buffer[:0]
}

// maxComparedChanges is how many changes are quicker compared with each other than hashed.
const maxComparedChanges = 24

// consolidate sums the weights of each row, and drops those that come to nothing. It may overwrite changes.
func consolidate(changes []table.Change) []table.Change {
	if len(changes) > maxComparedChanges {
		var net table.Net
		net.Add(changes...)
		return net.Changes()
	}
	sums := changes[:0]
	for _, c := range changes {
		if i := slices.IndexFunc(sums, func(sum table.Change) bool { return sum.Row == c.Row }); i >= 0 {
			sums[i].Weight += c.Weight
		} else {
			sums = append(sums, c)
		}
	}
	return slices.DeleteFunc(sums, func(sum table.Change) bool { return sum.Weight == 0 })
}
