package flow

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A fault is an error packed as a row by expr.FaultOf, so that it can be counted and taken back like any other.
//
// An operator that cannot evaluate a row leaves it out and counts the fault, which fails every query
// downstream. So no filter is ever lifted above such an operator. Aggregates and windows, which filters are
// lifted above, instead put the fault in a column of the row that it spoils, and only an expression that
// reads the spoilt value raises it.

// haltOf is expr.FaultOf for a machine that has stopped for good. It is the only fault that fails a query of events. Any
// other could never be taken back from an event, so the event is skipped instead.
func haltOf(err error) value.Row {
	return value.Pack(append(expr.FaultOf(err).AppendValues(nil), value.Null)...)
}

// haltedBy returns the faults of a node that has had a halt, or none if that is empty.
func haltedBy(halt value.Row) bag {
	if halt == "" {
		return bag{}
	}
	return bag{least: table.Change{Row: halt, Weight: 1}}
}

const faultSlots = 4

func isHalt(fault value.Row) bool { return fault != "" && fault.Len() > faultSlots }

// Skipper is a Sink that wants to know of the events that its query could not deal with.
type Skipper interface {
	// Skip must not call the Graph.
	Skip(cause error)
}

// skip tells the queries that depend on n that it has left out an event.
func (n *node) skip(cause error) {
	for _, d := range n.downstream() {
		for _, q := range d.queries {
			if s, ok := q.sink.(Skipper); ok {
				s.Skip(cause)
			}
		}
	}
}
