// Package plan owns the relational algebra that statements are bound to, and what can be said of a plan
// without running it. The same plan runs once in package query, or is kept in package flow.
package plan

import (
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
)

// Node is a step of a plan. It produces a bag of rows, each a setting of some columns. Any node may read
// the columns of an enclosing query, or of the left side of a join whose right side it is in.
// Nodes are immutable: a rewrite makes new ones. Each column is defined by one node.
type Node interface {
	node()
}

// Scan produces the rows of a table, a materialized view or a system view, or the events of a stream.
type Scan struct {
	Relation *catalog.Relation
	Alias    string
	Late     bool            // it produces, as they arrive, the events that came too late for the stream itself
	All      bool            // with Late: and all the others too
	Columns  []expr.ColumnID // one for each slot, hidden ones too

	// Whole, in the scan of what an Update, Delete or Lock acts on, is set to each row as a list.
	// Elsewhere it is NoColumn.
	Whole expr.ColumnID

	// A kept query tells rows apart by the relation's first index, unless it is given the slots of a Key or told that
	// they are a Bag, with no identity.
	Key []int
	Bag bool

	Indexes []Index // as in Relation, with their expressions bound to Columns
	Access  *Access // chosen by a rewrite; nil reads every row

	// Roster is that of a catalog.Cache. A kept query has none once something demands the scan's keys.
	Roster *catalog.Relation
}

// NoColumn stands where a column is optional. No column has this ID.
const NoColumn expr.ColumnID = 0

// Index is an index's key and condition, as expressions.
type Index struct {
	Parts []*expr.Expr
	Where *expr.Expr // nil unless it is partial
}

// Access narrows a scan to part of an index. It may let through rows that the filter above it rejects.
type Access struct {
	Index   int
	Equal   []*expr.Expr // the leading parts of the key; the constant NULL finds NULL, and any other finds nothing
	In      *expr.Expr   // an array of values for the next part, or else
	Spans   *expr.Expr   // spans of its keys, as in an expr.Confinement, or else
	Low     *expr.Expr   // inclusive bounds on that part; either may be nil
	High    *expr.Expr
	Reverse bool
}

// Values produces a row for each list of expressions. A SELECT with no FROM reads one empty row.
type Values struct {
	Columns []expr.ColumnID
	Rows    [][]*expr.Expr

	GroupingSets bool // the binder made it, with a row for each
}

// Expand produces the rows of set-returning calls, side by side, padding the shorter with NULL.
// It is the right side of a join when the calls read columns.
type Expand struct {
	Calls      []*expr.Expr
	Columns    [][]expr.ColumnID // for each call
	Ordinality expr.ColumnID     // counts the rows from 1, unless it is NoColumn
}

// Filter passes the rows for which Test is TRUE.
type Filter struct {
	Input Node
	Test  *expr.Expr
}

// Barrier passes on its input, which hides some rows from the statement's user. Nothing of the user's that could fail,
// and so tell of a row, is evaluated beneath it.
type Barrier struct {
	Input Node
}

// Compute adds columns to each row, in order, so that one may read those before it.
type Compute struct {
	Input   Node
	Columns []Computed
}

// Computed defines a column.
type Computed struct {
	Column expr.ColumnID
	Expr   *expr.Expr
}

// JoinKind says which rows a join produces. A right join is bound as a left one.
type JoinKind uint8

// The kinds of join. Semi and Anti produce the left columns only, and come from rewrites.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	FullJoin
	SemiJoin
	AntiJoin
)

// Join pairs the rows for which On is TRUE. It is lateral if Right reads columns of Left.
type Join struct {
	Kind        JoinKind
	Left, Right Node
	On          *expr.Expr // nil is TRUE
}

// Aggregate produces GroupBy and the calls' columns for each group. With no calls it is DISTINCT.
type Aggregate struct {
	Input   Node
	GroupBy []expr.ColumnID
	Calls   []AggregateCall
	Scalar  bool // there is no GROUP BY, so it produces one row even from none
}

// AggregateCall defines a column as an aggregate of a group.
type AggregateCall struct {
	Column   expr.ColumnID
	Func     *expr.Aggregate
	Args     []*expr.Expr
	Distinct bool
	Filter   *expr.Expr // may be nil
	Order    []SortKey
}

// SortKey is one term of an ordering.
type SortKey struct {
	Column     expr.ColumnID
	Descending bool
	NullsFirst bool
}

// Window adds columns that depend on other rows of the same partition.
type Window struct {
	Input     Node
	Partition []expr.ColumnID
	Order     []SortKey
	Calls     []WindowCall
}

// WindowCall defines a column as an aggregate over each row's frame, or as a window function.
type WindowCall struct {
	Column    expr.ColumnID
	Name      string          // row_number, lag and so on, if Aggregate is nil
	Aggregate *expr.Aggregate // may be nil
	Args      []expr.ColumnID
	Filter    expr.ColumnID // may be NoColumn
	Frame     Frame
}

// Frame is the rows that a window call sees from each row.
type Frame struct {
	Unit       FrameUnit
	Start, End FrameBound
	Exclude    Exclusion
}

// FrameUnit is what a frame's offsets count.
type FrameUnit uint8

// The units of a frame.
const (
	RangeUnit FrameUnit = iota
	RowsUnit
	GroupsUnit
)

// FrameBound is one end of a frame.
type FrameBound struct {
	Kind   BoundKind
	Offset *expr.Expr    // of Preceding and Following: it reads no column of the input; an int8 unless in RANGE
	Edge   expr.ColumnID // in RANGE with an offset: the row's sort key moved by the offset, to compare keys with
}

// BoundKind is where a frame starts or ends.
type BoundKind uint8

// The kinds of bound, in order.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// Exclusion is what a frame leaves out.
type Exclusion uint8

// The exclusions.
const (
	ExcludeNothing Exclusion = iota
	ExcludeCurrentRow
	ExcludeGroup
	ExcludeTies
)

// Sort produces its input in order. Filter, Compute, Lock and the left side of a join keep that order.
type Sort struct {
	Input Node
	Order []SortKey
}

// Limit produces, from each partition in the given order, Count rows after the first Offset. It does its
// own sorting: with one partition its rows come in order. DISTINCT ON is a Limit of one row a partition.
type Limit struct {
	Input         Node
	Partition     []expr.ColumnID
	Order         []SortKey
	Count, Offset *expr.Expr // int8; nil or NULL sets no limit
	WithTies      bool
}

// SetKind is a set operation.
type SetKind uint8

// The set operations. UNION is an Aggregate over UnionAll.
const (
	UnionAll SetKind = iota
	Intersect
	IntersectAll
	Except
	ExceptAll
)

// SetOp combines its arms: any number for UnionAll, else two.
type SetOp struct {
	Kind    SetKind
	Arms    []Arm
	Columns []expr.ColumnID
}

// Arm is an input whose columns are taken by position.
type Arm struct {
	Input   Node
	Columns []expr.ColumnID
}

// With runs Shared at most once, for the Recalls of its ID within Body. Only a common table expression
// that writes or is volatile needs this; the others are bound afresh at each use. One that writes runs to
// its end whether or not it is recalled.
type With struct {
	ID     int
	Shared Arm
	Body   Node
}

// Recursive produces Start, and then Step over and over until it gives no row. A Recall of its ID within
// Step produces the rows of the round before.
type Recursive struct {
	ID          int
	Start, Step Arm
	Columns     []expr.ColumnID
	Distinct    bool
}

// Recall produces the rows of an enclosing With or Recursive.
type Recall struct {
	ID      int
	Columns []expr.ColumnID
}

func (*Scan) node()      {}
func (*Values) node()    {}
func (*Expand) node()    {}
func (*Filter) node()    {}
func (*Barrier) node()   {}
func (*Compute) node()   {}
func (*Join) node()      {}
func (*Aggregate) node() {}
func (*Window) node()    {}
func (*Sort) node()      {}
func (*Limit) node()     {}
func (*SetOp) node()     {}
func (*With) node()      {}
func (*Recursive) node() {}
func (*Recall) node()    {}
