package sql

// PatternTable is PATTERN [...] in FROM. A bare pattern arrives as SELECT * from one.
type PatternTable struct {
	Node
	Pattern *Pattern
	Alias   Alias
}

func (*PatternTable) isFromItem() {}

// PatternOp is what a Pattern does with its operands.
type PatternOp uint8

// The operations of a pattern.
const (
	PatternEvent    PatternOp = iota // Tag=Source(Args)
	PatternInterval                  // timer:interval(Args[0])
	PatternAt                        // timer:at(Fields, Zone)
	PatternEvery                     // every-distinct if it has Args
	PatternNot
	PatternSequence // ->
	PatternAnd
	PatternOr
	PatternRepeat // [Least:Most] Operands[0], perhaps until Operands[1]
	PatternWithin // timer:within(Args[0]), or timer:withinmax(Args[0], Most)
	PatternWhile  // while (Args[0])
)

// Pattern is a part of an event pattern.
type Pattern struct {
	// Text is what it adds to its operands: all of an event or a timer, a guard, the bounds of a repeat.
	Text
	Op       PatternOp
	Operands []*Pattern

	Tag         Name
	Relation    QualifiedName
	Args        []StoredExpr
	Least, Most StoredExpr // either may be empty
	Fields      []CalendarField
	Zone        *Literal
}

// CalendarField is an argument of timer:at: the values of any of its ranges.
type CalendarField struct {
	Node
	Ranges []CalendarRange
}

// CalendarRange is the numbers From:To, or the multiples of Step, which is 1 for *, or the word last.
type CalendarRange struct {
	From, To, Step int
	Last           bool
}
