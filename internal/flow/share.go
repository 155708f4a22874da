package flow

import (
	"encoding/binary"
	"iter"
	"slices"

	"github.com/heddledb/heddle/internal/temporal"
)

// placement is where a query is attached.
type placement struct {
	Timeline *Timeline
	Saved    []State
	serial   uint64
}

// digestOf returns what names a spec's node among all in the graph.
func (g *Graph) digestOf(s *spec) digest {
	d, p := s.digest, &g.placing
	if s.tie != ofGraph && !g.private {
		serial := p.serial
		if s.tie == ofTimeline {
			serial = p.Timeline.serial
		}
		binary.LittleEndian.PutUint64(d[:], binary.LittleEndian.Uint64(d[:])^serial)
	}
	return d
}

// acquire returns the node of a spec with one more user, and makes it if there is none.
func (g *Graph) acquire(s *spec) *node {
	n := g.nodes[g.digestOf(s)]
	if n == nil {
		n = g.create(s)
	}
	n.users++
	return n
}

func (g *Graph) create(s *spec) *node {
	n := &node{digest: g.digestOf(s), events: s.events, upset: true, tie: s.tie}
	n.inputs, n.queries = n.firstInput[:0], n.firstQuery[:0]
	for _, input := range s.inputs {
		n.inputs = append(n.inputs, g.acquire(input))
	}
	if f, ok := s.op.(following); ok {
		n.inputs = append(n.inputs, g.published[f.view])
		n.inputs[0].users++
	}
	for _, input := range n.inputs {
		n.level = max(n.level, input.level+1)
	}
	for len(g.due) <= int(n.level) {
		g.due = append(g.due, nil)
	}
	g.nodes[n.digest] = n
	n.overflows = g.Shelf != nil && g.overflows(n, s.op)
	n.op = s.op.start(g, n, s)
	if _, dealt := n.op.(*selector); !dealt {
		_, pooled := n.op.(union)
		for port, input := range n.inputs {
			if pooled {
				port = 0
			}
			input.consumers = append(input.consumers, edge{n, port})
		}
	}
	for _, input := range n.inputs {
		input.rewire()
	}
	if n.pending = g.plan(n, s); n.pending == nil {
		g.updateFailure(n)
	}
	return n
}

// release undoes acquire.
func (g *Graph) release(n *node) {
	if n.users--; n.users > 0 {
		return
	}
	if !n.lost {
		delete(g.nodes, n.digest)
	}
	if m := n.runner(); m != nil {
		m.timeline.timers.set(m, temporal.Never)
	}
	g.forgetWants(n)
	switch op := n.op.(type) {
	case *source:
		delete(g.sources, op.id)
	case *inlet:
		delete(op.timeline.sources, op.key())
	case *selector:
		n.inputs[0].dismiss(op)
	default:
		for _, input := range n.inputs {
			input.consumers = slices.DeleteFunc(input.consumers, func(e edge) bool { return e.to == n })
		}
	}
	if op, ok := n.op.(borrower); ok {
		g.giveBack(op.borrowed())
	}
	for needed := range n.needs() {
		needed.rewire()
		g.release(needed)
	}
}

// needs yields the nodes that n is a user of.
func (n *node) needs() iter.Seq[*node] {
	return func(yield func(*node) bool) {
		for _, input := range n.inputs {
			if !yield(input) {
				return
			}
		}
		if s, ok := n.op.(*selector); ok && s.lookup != nil {
			yield(s.lookup)
		}
	}
}

// nodeBytes is about what a node takes without its rows, together with its entries in the graph's indexes.
const nodeBytes = 800

// share is one user's part of the memory of n and of all that n needs.
func (n *node) share(known map[*node]int) int {
	if bytes, ok := known[n]; ok {
		return bytes
	}
	bytes := nodeBytes
	if h, ok := n.op.(holder); ok {
		bytes += h.memoryBytes()
	}
	for needed := range n.needs() {
		bytes += needed.share(known)
	}
	known[n] = bytes / int(n.users)
	return known[n]
}

// code is the compiled expressions of operators that do the same to different inputs, and their scratch space. Steps
// run one at a time, so a thousand queries that are alike can keep one copy in the processor's cache.
type code struct {
	digest   digest
	users    int
	compiled any
}

// borrower is an operator that uses some code.
type borrower interface{ borrowed() *code }

// borrow returns the code for a spec, which it compiles if nobody has it.
func borrow[T any](g *Graph, s *spec, compile func() T) (T, *code) {
	c := g.code[s.code]
	if c == nil {
		c = &code{digest: s.code, compiled: compile()}
		g.code[s.code] = c
	}
	c.users++
	return c.compiled.(T), c
}

func (g *Graph) giveBack(c *code) {
	if c.users--; c.users == 0 {
		delete(g.code, c.digest)
	}
}
