package plan

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/temporal"
)

// A node produces either a relation, whose rows stay until they are taken back, or events, which only occur.

// Temporal produces what a machine makes of its inputs. The machine is given each input's columns as the slots of a
// row, and its rows have Columns as theirs. It may pass on a column of an input under the same ID. Rewrites do not look
// into it, and move tests only through a temporal.Stamp.
type Temporal struct {
	Inputs  []Arm
	Columns []expr.ColumnID
	Machine temporal.Definition
	Place   int // among the statement's machines, from 1, once a rewrite has numbered them
}

// Instant makes a relation of events: they are its rows for the one step in which they occur.
type Instant struct {
	Input Node
}

// Occur undoes Instant: each row that joins its input is an event. The input must be empty while its Instants are.
type Occur struct {
	Input Node
}

// Follow produces the rows of a materialized view that has state of its own, in a query that is to be kept.
type Follow struct {
	View    *catalog.Relation
	Query   *Statement      // the view's, bound on its own
	Columns []expr.ColumnID // one for each of Query.Output
}

func (*Temporal) node() {}
func (*Instant) node()  {}
func (*Occur) node()    {}
func (*Follow) node()   {}

// Events reports whether a node produces events when it is kept. Run once, a stream is the history that it retains.
func Events(n Node) bool {
	switch n := n.(type) {
	case *Scan:
		return n.Relation.Kind == catalog.Stream
	case *Temporal:
		return n.Machine.Traits().Events
	case *Occur:
		return true
	case *Instant, *Aggregate:
		return false
	}
	return slices.ContainsFunc(Inputs(n), Events)
}

// Remembers reports whether what a plan gives when it is kept depends on more than the present rows of tables.
func Remembers(root Node) (found bool) {
	Walk(root, func(n Node) {
		switch n := n.(type) {
		case *Scan:
			found = found || n.Relation.Kind == catalog.Stream
		case *Temporal:
			found = found || n.Machine.Traits().Events || n.Machine.Traits().Kin != ""
		case *Follow:
			found = true
		}
	})
	return found
}
