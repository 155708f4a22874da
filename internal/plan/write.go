package plan

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
)

// Insert stores a row for each of its input. It produces the rows that it stored, in Row.Columns.
type Insert struct {
	Input      Node
	Table      *catalog.Relation
	Row        NewRow
	OnConflict *OnConflict // may be nil
}

// NewRow says how to make a row of a table, and what it must satisfy besides NOT NULL and its indexes.
type NewRow struct {
	Columns   []expr.ColumnID // one for each slot
	Values    []*expr.Expr    // one for each slot, of its type; nil takes the next value of the column's sequence
	Generated []Computed      // over Columns, and setting some of them, once all Values are in place
	Guard     *expr.Expr      // over Columns, and fails for a row that policies refuse; may be nil
	Checks    []*expr.Expr    // over Columns, as in the table's Checks
	Hooks     []catalog.Hook  // the triggers that it fires; those before the write come after Values and before all else
}

// OnConflict says what an Insert does with a row whose key is taken.
type OnConflict struct {
	Arbiters []int // the unique indexes that are meant

	// For DO UPDATE, the row in the way is put in Existing and the excluded one is in the Insert's
	// Row.Columns. Update has those same Columns, so all its Values are evaluated before any is set.
	Existing []expr.ColumnID
	Where    *expr.Expr // may be nil
	Update   *NewRow    // nil for DO NOTHING
}

// Target is the table that a node locks rows of, and the column that its scan sets to each Whole row.
// If a row turns out to have changed since it was read, the node's input is run again with the scan
// producing just the latest version, and the row is passed over if that gives nothing.
type Target struct {
	Table *catalog.Relation
	Whole expr.ColumnID
}

// Update replaces each target row once. It produces the input's columns and Row.Columns.
type Update struct {
	Input  Node
	Target Target
	Row    NewRow
}

// Delete removes each target row once, and produces the input's columns.
type Delete struct {
	Input  Node
	Target Target
	Hooks  []catalog.Hook
}

// Wait is what to do about a row that another transaction has locked.
type Wait uint8

// The ways to wait.
const (
	Block Wait = iota
	NoWait
	SkipLocked
)

// Lock is FOR UPDATE: it locks each target row, and produces the input's columns.
type Lock struct {
	Input  Node
	Target Target
	Wait   Wait
}

// Supplied produces the rows that the caller of the statement supplies, as for COPY FROM.
type Supplied struct {
	Columns []expr.ColumnID
}

func (*Insert) node()   {}
func (*Update) node()   {}
func (*Delete) node()   {}
func (*Lock) node()     {}
func (*Supplied) node() {}

// Writes reports whether a plan inserts, updates or deletes.
func Writes(n Node) bool {
	found := false
	Walk(n, func(n Node) {
		switch n.(type) {
		case *Insert, *Update, *Delete:
			found = true
		}
	})
	return found
}
