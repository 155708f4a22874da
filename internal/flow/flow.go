// Package flow owns keeping queries current: it turns a plan into incremental operators, shares them among
// queries, and passes each commit's changes through them. It reads tables but never writes them, and
// knows nothing of queues or positions.
package flow

import (
	"iter"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Tables is the data that a Graph reads. It is called only under the lock that guards the Graph.
type Tables interface {
	// Relation is a table's definition now, whose indexes are numbered as its readers have them.
	// The Graph notices by itself when indexes come and go.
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

// Query is a query made ready to be kept. It is immutable, and is not needed once it is attached.
type Query struct{ key []int }

// Prepare plans the keeping of a bound query. It touches no shared state, and leaves s as it is.
func Prepare(s *plan.Statement, params []value.Value, zone *time.Location) (*Query, error) {
	return nil, sqlerr.Unsupported("keeping a query")
}

// Key is the slots that identify a row of the result, whose rows are the visible columns and then hidden
// ones. It is empty if there is at most one row, and nil if rows have no identity. Its values may be NULL.
func (q *Query) Key() []int { return q.key }

// Width is the number of slots in a row of the result, hidden ones included.
func (q *Query) Width() int { return 0 }

// Same reports whether two queries give the same rows and keys from the same tables.
func (q *Query) Same(other *Query) bool { return q == other }

// Graph is the operators of all kept queries. One lock, the caller's, guards it and its Kept queries.
type Graph struct{ tables Tables }

// NewGraph returns a graph with no queries.
func NewGraph(tables Tables) *Graph { return &Graph{tables} }

// Watches reports whether Step has any use for a table's changes.
func (g *Graph) Watches(id catalog.ID) bool { return false }

// Step passes one commit's changes to the queries that they affect. It does not keep the slices.
func (g *Graph) Step(changes []TableChanges) {}

// Explain describes the operators that keep q, and which of them other queries already use.
func (g *Graph) Explain(q *Query) []string { return nil }

// Kept is a query in a graph. It comes to life in three phases, so that steps go on while its state is built:
//
//	k := g.Attach(q)         // under the lock
//	err := k.Build(check)    // off the lock; may be left out if k.Built()
//	first := k.Start(sink)   // under the lock
//
// Detach ends it after any of them, and must be called if Build fails.
type Kept struct{}

// Attach joins q to the operators that it can share, and takes snapshots for building the rest.
func (g *Graph) Attach(q *Query) *Kept { return &Kept{} }

// Built reports whether Build has nothing to do.
func (k *Kept) Built() bool { return true }

// Build fills the new operators from the snapshots. It needs no lock, and fails only with an error
// from check, which it calls every few thousand rows.
func (k *Kept) Build(check func() error) error { return nil }

// Start catches up with the steps since Attach. It returns the result as of now, and the sink is told of
// every later step.
func (k *Kept) Start(sink Sink) *Result { return k.Result() }

// Result returns the result as of now.
func (k *Kept) Result() *Result { return &Result{} }

// Keeps reports whether k was attached as a query that is the Same as q.
func (k *Kept) Keeps(q *Query) bool { return false }

// MemoryBytes estimates k's share of the state that it uses.
func (k *Kept) MemoryBytes() int { return 0 }

// Detach stops the query, and frees the state that no other uses.
func (k *Kept) Detach() {}

// Result is a query's result as of one step. It needs no lock, and outlives its query.
type Result struct {
	Failure error // of the query at that step; Rows then lacks the rows at fault
}

// Rows yields each copy of each row, in ORDER BY order. With no order it finds them as it goes. It calls
// check every few thousand rows, and the only error that it yields is check's.
func (r *Result) Rows(check func() error) iter.Seq2[value.Row, error] {
	return func(func(value.Row, error) bool) {}
}
