package flow

import (
	"fmt"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// streaming reads a stream. It has no state, and its events are those that Send is given.
type streaming struct {
	Source
	name string
}

func (s streaming) String() string { return fmt.Sprint("Stream ", s.Source) }

func (streaming) visit(func(**expr.Expr)) {}

func (s streaming) start(g *Graph, n *node, _ *spec) operator {
	g.placing.Timeline.sources[s.key()], n.faults = n, haltedBy(g.stopped[s.Stream])
	return &inlet{s.Source, g.placing.Timeline}
}

// Stop fails the queries that read a stream on some timelines, and any that are attached later, since it will have no
// more events. A nil cause undoes that.
func (g *Graph) Stop(stream catalog.ID, cause error, timelines []*Timeline) {
	if delete(g.stopped, stream); cause != nil {
		g.stopped[stream] = haltOf(cause)
	}
	for _, t := range timelines {
		if n := t.sources[Source{Stream: stream}.key()]; n != nil {
			n.faults = haltedBy(g.stopped[stream])
			g.updateFailure(n)
		}
	}
	g.step()
}

type inlet struct {
	Source
	timeline *Timeline
}

func (*inlet) step(inbox, *output) {}

// read yields the stream's history, and tells the reading when each event was.
func (*inlet) read(v *view, r *reading, yield func(table.Change) bool) bool {
	return v.scan(r, func(c table.Change) bool {
		r.time = c.Row.Get(catalog.EventTimeSlot).Int()
		return yield(c)
	})
}

// history returns a view of the events that a node would have given for what its stream retains.
func (g *Graph) history(n *node) *view {
	return replayed(n, func(op *inlet) *view {
		if op.Late {
			return noRows
		}
		past := table.Between(nil, value.AppendKey(nil, value.Int(op.timeline.now)))
		return &view{op: op, rows: tableIndex{g.tables.Snapshot(op.Stream), 0}, spans: []table.Span{past}}
	})
}

// replayed returns a view of what a node makes of some events of its stream. Only filters and computed columns can be
// replayed, and gates are taken to be open: above anything else there are none.
func replayed(n *node, events func(*inlet) *view) *view {
	switch op := n.op.(type) {
	case *inlet:
		return events(op)
	case *selector, *sieve, *expander:
		return &view{op: op, inputs: []*view{replayed(n.inputs[0], events)}}
	case *runner:
		switch op.definition.(type) {
		case temporal.Stamp:
			return &view{op: restamper{}, inputs: []*view{replayed(n.inputs[0], events)}}
		case temporal.Gate:
			return replayed(n.inputs[0], events)
		}
	}
	return noRows
}

// restamper stands in for a temporal.Stamp in a view of history.
type restamper struct{ operator }

func (restamper) read(v *view, r *reading, yield func(table.Change) bool) bool {
	return v.inputs[0].read(r, func(c table.Change) bool {
		c.Row = value.Pack(c.Row.AppendValues([]value.Value{temporal.Timestamp(r.time)})...)
		return yield(c)
	})
}

var noRows = &view{op: constant(nil)}
