package sql

// Recognize is an item of FROM that gives events, and its MATCH_RECOGNIZE clause.
type Recognize struct {
	Node
	Input       FromItem
	PartitionBy []Expr
	OrderBy     []SortKey
	Measures    []Target
	AllMatches  bool
	Skip        Skip
	Pattern     *RowPattern
	Interval    Expr
	Terminated  bool // INTERVAL ... OR TERMINATED
	Define      []RowDefinition
	Alias       Alias

	// Matching is the text of the clause but for MEASURES: all that decides which rows match.
	Matching string
}

func (*Recognize) isFromItem() {}

// Skip is what AFTER MATCH SKIP says.
type Skip uint8

// The places to skip to.
const (
	SkipPastLastRow Skip = iota
	SkipToNextRow
	SkipToCurrentRow
)

// RowDefinition is an item of DEFINE.
type RowDefinition struct {
	Variable  Name
	Condition Expr
}

// RowPatternKind tells how a RowPattern is made of its parts.
type RowPatternKind uint8

// The kinds of RowPattern.
const (
	RowVariable RowPatternKind = iota
	RowSequence
	RowAlternatives
	RowPermutation
	RowRepetition // of its one part
)

// Unlimited is the Most of a repetition that has no upper bound.
const Unlimited = -1

// RowPattern is a regular expression over rows.
type RowPattern struct {
	Node
	Kind        RowPatternKind
	Variable    string
	Parts       []*RowPattern
	Least, Most int
	Reluctant   bool
}

// OutputKind tells what an OUTPUT clause lets out.
type OutputKind uint8

// The kinds of OutputRate. A clause that names none is OutputAll.
const (
	OutputAll OutputKind = iota
	OutputFirst
	OutputLast
	OutputSnapshot
)

func (k OutputKind) String() string { return [...]string{"ALL", "FIRST", "LAST", "SNAPSHOT"}[k] }

// OutputRate is Esper's OUTPUT ... EVERY.
type OutputRate struct {
	Node
	Kind    OutputKind
	Every   Expr
	Counted bool // Every is a number of events, not a length of time
}
