package sql

// Query is SELECT, VALUES, TABLE or a set operation, with the clauses that apply to its whole result.
type Query struct {
	Text
	With     *With
	Body     QueryBody
	OrderBy  []SortKey
	Limit    Expr // LIMIT ALL is a NULL literal
	Offset   Expr
	WithTies bool
	Locking  []Locking
	Output   *OutputRate
}

// QueryBody is a *Select, *Values or *SetOperation. TABLE t arrives as SELECT * FROM t.
type QueryBody interface {
	Position() int
	isQueryBody()
}

// With is a WITH clause.
type With struct {
	Node
	Recursive bool
	Tables    []CommonTable
}

// CommonTable is one query of a WITH clause.
type CommonTable struct {
	Name                          Name
	Columns                       []Name
	Materialized, NotMaterialized bool
	Statement                     Statement // *Query, *Insert, *Update or *Delete
}

// Select is one SELECT, up to its WINDOW clause.
type Select struct {
	Node
	Distinct      bool // also set with DistinctOn
	DistinctOn    []Expr
	Targets       []Target
	From          []FromItem
	Where         Expr
	GroupBy       []Expr // the empty list (), ROLLUP, CUBE and GROUPING SETS are *GroupingSet
	GroupDistinct bool
	Having        Expr
	Windows       []NamedWindow
}

// Target is an item of a select list or of RETURNING.
type Target struct {
	Expr  Expr
	Alias string // empty if none was written
}

// GroupingKind tells which sets a GroupingSet stands for.
type GroupingKind uint8

// The kinds of GroupingSet.
const (
	EmptyGrouping GroupingKind = iota
	Rollup
	Cube
	GroupingSets
)

// GroupingSet is an item of GROUP BY that is no plain expression. A parenthesised list among Items is a *Row.
type GroupingSet struct {
	Node
	Kind  GroupingKind
	Items []Expr
}

// Values is a VALUES list. Its rows may differ in length; the binder reports that.
type Values struct {
	Node
	Rows [][]Expr
}

// SetOperator combines two results.
type SetOperator uint8

// The set operators.
const (
	Union SetOperator = iota
	Intersect
	Except
)

func (o SetOperator) String() string { return [...]string{"UNION", "INTERSECT", "EXCEPT"}[o] }

// SetOperation is UNION, INTERSECT or EXCEPT.
type SetOperation struct {
	Node
	Op          SetOperator
	All         bool
	Left, Right *Query
}

// SortKey is an item of ORDER BY.
type SortKey struct {
	Expr       Expr
	Descending bool
	NullsFirst bool // with the default applied: NULL is greatest
}

// LockStrength is the kind of a row lock, from weakest to strongest.
type LockStrength uint8

// The strengths of Locking.
const (
	ForKeyShare LockStrength = iota
	ForShare
	ForNoKeyUpdate
	ForUpdate
)

func (s LockStrength) String() string {
	return [...]string{"FOR KEY SHARE", "FOR SHARE", "FOR NO KEY UPDATE", "FOR UPDATE"}[s]
}

// Locking is FOR UPDATE or one of its kin.
type Locking struct {
	Node
	Strength           LockStrength
	Of                 []Name
	NoWait, SkipLocked bool
}

// NamedWindow is an item of a WINDOW clause.
type NamedWindow struct {
	Name   Name
	Window *Window
}

// Window is what follows OVER.
type Window struct {
	Node
	Base        string // the named window that it builds on
	Bare        bool   // OVER name, without parentheses: it is that window, frame and all
	PartitionBy []Expr
	OrderBy     []SortKey
	Frame       *Frame
}

// FrameMode is the unit of a Frame's offsets.
type FrameMode uint8

// The modes of a Frame.
const (
	RangeFrame FrameMode = iota
	RowsFrame
	GroupsFrame
)

// BoundKind places one end of a Frame. The kinds are in the order of the rows.
type BoundKind uint8

// The kinds of FrameBound.
const (
	UnboundedPreceding BoundKind = iota
	Preceding
	CurrentRow
	Following
	UnboundedFollowing
)

// FrameBound is one end of a Frame.
type FrameBound struct {
	Kind   BoundKind
	Offset Expr // for Preceding and Following
}

// Exclusion is the EXCLUDE clause of a Frame.
type Exclusion uint8

// The exclusions.
const (
	ExcludeNoOthers Exclusion = iota
	ExcludeCurrentRow
	ExcludeGroup
	ExcludeTies
)

// Frame is a window's frame. The parser has checked that the kinds of its ends are in order.
type Frame struct {
	Node
	Mode       FrameMode
	Start, End FrameBound
	Exclude    Exclusion
}

// FromItem is a *TableRef, *DerivedTable, *FunctionTable or *Join.
type FromItem interface {
	Position() int
	isFromItem()
}

// Alias renames a FromItem and its first columns. Name is empty if there is none.
type Alias struct {
	Node
	Name    string
	Columns []Name
}

// TableRef names a table, a view or a common table.
type TableRef struct {
	QualifiedName
	Alias Alias
}

// DerivedTable is a query in FROM. The binder reports a missing alias.
type DerivedTable struct {
	Node
	Query   *Query
	Lateral bool
	Alias   Alias
}

// FunctionTable is a function in FROM, or several in ROWS FROM. It is always lateral.
type FunctionTable struct {
	Node
	Functions   []Expr // each a *Call or a *Cast
	Ordinality  bool
	Alias       Alias
	ColumnTypes []TypeName // one for each of Alias.Columns if they were written with types
}

// JoinKind tells which unmatched rows a Join keeps.
type JoinKind uint8

// The kinds of Join.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	RightJoin
	FullJoin
)

// Join is an explicit join. CROSS JOIN is an inner one without a condition.
type Join struct {
	Node
	Kind        JoinKind
	Left, Right FromItem
	Natural     bool
	On          Expr
	Using       []Name
	UsingAlias  string // USING (...) AS name
	Alias       Alias  // (a JOIN b ...) AS name
}

func (*GroupingSet) isExpr() {}

func (*Select) isQueryBody()       {}
func (*Values) isQueryBody()       {}
func (*SetOperation) isQueryBody() {}

func (*TableRef) isFromItem()      {}
func (*DerivedTable) isFromItem()  {}
func (*FunctionTable) isFromItem() {}
func (*Join) isFromItem()          {}
