// Package flow owns keeping queries current: it turns a plan into incremental operators, shares them among
// queries, and passes each commit's changes through them. It reads tables but never writes them, and
// knows nothing of queues or positions.
//
// Prepare lowers a plan (lower*.go) to specs, and names each by a digest of all that it computes (spec.go).
// A Graph runs one node for each digest in use (graph.go, kept.go). Every other file is an operator, and
// opens with its equation, state and cost. In those, a relation maps rows to weights, ΔA is a step's change
// to A, and A is as that step leaves it.
package flow

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/table"
)

// Tables is the data that a Graph reads. It is called only under the lock that guards the Graph.
type Tables interface {
	// Relation is a table's definition now, whose indexes are numbered as its readers have them.
	// The Graph notices by itself when indexes come and go. It is nil once the table has been dropped.
	Relation(id catalog.ID) *catalog.Relation
	// Table is the live table. During a Step it already shows that step's changes.
	Table(id catalog.ID) table.Reader
	// Snapshot is an immutable copy, made in constant time.
	Snapshot(id catalog.ID) table.Reader
}

// TableChanges is one commit's net change to one table. An update is the old row leaving and the new one joining.
type TableChanges struct {
	ID      catalog.ID
	Changes []table.Change
}

// Sink is told how a query's result changes.
type Sink interface {
	// Receive is called at most once a step, when the result or its failure has changed. No row appears
	// twice in changes, which it may neither keep nor modify. While there is a failure the result lacks the rows
	// at fault, and its changes go on. It must not call the Graph.
	Receive(changes []table.Change, failure error)
}
