package flow

import (
	"fmt"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// recursion is WITH RECURSIVE. It runs the operators of the recursive term in a graph of its own, and feeds them
// their own output until nothing changes. See rounds.go for which rows that is.
//
//	R₀ = A    Rₖ₊₁ = term(Rₖ)    recursion(A) = R₀ + R₁ + …
//
// Its first input is A. The indexes that the term joins with stay in the outer graph, where others may share
// them, and the second input, if there are any, is their changes, numbered.
//
// State: each row, with the rounds that give it, and the term's own. Cost: the term's, for each row that
// comes, goes or moves to another round.
type recursion struct {
	distinct bool
	term     *spec // gives the columns, and then the round of the row that they were made from
	working  *spec // beneath term
}

func (c *recursion) String() string { return fmt.Sprintf("Recursion %t %x", c.distinct, c.term.digest) }

func (*recursion) visit(func(**expr.Expr)) {}

func (c *recursion) start(_ *Graph, n *node, s *spec) operator {
	op := &recursor{recursion: c}
	for _, numbered := range s.inputs[1:] {
		for i, arm := range numbered.inputs {
			op.loans = append(op.loans, &loan{spec: arm.inputs[0], lender: n.inputs[1].inputs[i].inputs[0].op.(*indexer)})
		}
	}
	return op
}

// workingTable is a recursion's rows, as its term reads them. It starts empty.
type workingTable struct{ constant }

func (workingTable) String() string { return "Working table" }

// loan is an index of the outer graph, as the store of its stand-in in a recursion's own.
type loan struct {
	ordered // a snapshot while the recursion is being built, and then the live rows
	spec    *spec
	lender  *indexer
	standIn *node // nil if an earlier loan is of the same index
}

func (*loan) add(string, table.Change) {}

// snapshot is only taken to build the term over an empty working table, which no row would match.
func (*loan) snapshot() ordered { return newTree() }

func (*loan) Len() int { return 0 }

// install puts the stand-in where the term will find it in place of the index.
func (l *loan) install(g *Graph) {
	if l.standIn = nil; g.nodes[l.spec.digest] != nil {
		return
	}
	l.standIn = &node{inputs: []*node{{op: constant{}, users: 1}}}
	x := l.spec.op.start(g, l.standIn, l.spec).(*indexer)
	x.own, l.standIn.op, g.nodes[l.spec.digest] = l, x, l.standIn
}

type recursor struct {
	*recursion
	loans []*loan

	graph  *Graph
	kept   *Kept // the term
	rounds *rounds
	fault  value.Row // as last reported
}

func (*recursor) isConsumed() {}

func (c *recursor) read(v *view, r *reading, yield func(table.Change) bool) bool {
	c.graph, c.rounds = NewGraph(nil), newRounds(c.distinct)
	c.graph.private = true
	for i, l := range c.loans {
		l.ordered = v.inputs[1].inputs[i].inputs[0].rows
		l.install(c.graph)
	}
	c.kept = c.graph.Attach(&Query{root: c.term})
	if r.err = c.kept.Build(r.check); r.err != nil {
		return false
	}
	c.kept.Start(c)
	c.graph.Room = func() error {
		r.err = r.check()
		return r.err
	}
	return v.inputs[0].read(r, c.begin) && c.converge(func(row table.Change) bool { return r.proceed() && yield(row) })
}

func (c *recursor) step(in inbox, out *output) {
	c.graph.Room = out.checkRoom
	for _, l := range c.loans {
		l.ordered = l.lender.rows()
	}
	for _, numbered := range in[1] {
		if n := c.loans[numbered.Row.Get(0).Int()].standIn; n != nil {
			c.graph.emit(n, []table.Change{{Row: numbered.Row.Get(1).List(), Weight: numbered.Weight}})
		}
	}
	c.graph.Step(nil)
	for _, row := range in[0] {
		c.begin(row)
	}
	c.converge(out.take)
	if out.overrun == nil {
		c.report(&out.of.faults)
	}
}

func (c *recursor) begin(row table.Change) bool {
	c.rounds.offer(inRound(0, row.Row), row.Weight)
	return true
}

// Receive takes what the term gives as offers for the next round.
func (c *recursor) Receive(changes []table.Change, _ error) {
	var values []value.Value
	for _, change := range changes {
		values = change.Row.AppendValues(values[:0])
		last := len(values) - 1
		c.rounds.offer(inRound(int(values[last].Int())+1, value.Pack(values[:last]...)), change.Weight)
	}
}

// GiveUp has nothing to do: the graph's Room has told the reading or the step that it is within.
func (*recursor) GiveUp(error) {}

// converge gives the term and yield each change to the rows, and reports whether it came to the end.
func (c *recursor) converge(yield func(table.Change) bool) bool {
	working := c.graph.nodes[c.working.digest]
	var values []value.Value
	for changes := c.rounds.next(); len(changes) > 0 && c.kept.root != nil; changes = c.rounds.next() {
		for i, change := range changes {
			round, row := splitRound(change.Row)
			if !yield(table.Change{Row: row, Weight: change.Weight}) {
				return false
			}
			values = append(row.AppendValues(values[:0]), value.Int(int64(round)))
			changes[i].Row = value.Pack(values...)
		}
		c.graph.emit(working, consolidate(changes))
		c.graph.Step(nil)
	}
	return c.kept.root != nil
}

// report makes the node's fault that of a limit, or else the term's.
func (c *recursor) report(faults *bag) {
	if c.fault != "" {
		faults.add(c.fault, -1)
	}
	c.fault = c.kept.root.failure
	if err := c.rounds.excess(); err != nil {
		c.fault = expr.FaultOf(err)
	}
	if c.fault != "" {
		faults.add(c.fault, 1)
	}
}

func (c *recursor) memoryBytes() int { return c.rounds.bytes + c.kept.MemoryBytes() }
