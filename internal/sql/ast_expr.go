// Package sql owns the SQL text: the lexer, the parser and the syntax tree. It knows nothing of the catalog or of
// values, and imports only sqlerr.
//
// Names in the tree are folded to lower case unless they were quoted. Special syntax that PostgreSQL implements by a
// function, such as EXTRACT or AT TIME ZONE, arrives as a call of that function. There is no way back from a tree to
// text: whatever the catalog stores keeps its source. A tree is at most MaxDepth deep. A tree may be bound many times,
// so nobody changes one.
package sql

// Node is a place in the text given to the parser, in bytes from 1.
type Node struct{ Pos int }

// Position returns where an error about the node should point.
func (n Node) Position() int { return n.Pos }

// Name is an identifier. An absent one has an empty Text.
type Name struct {
	Node
	Text string
}

// QualifiedName names an object in a schema. Schema is empty if none was written.
type QualifiedName struct {
	Node
	Schema, Name string
}

// String returns the name as error messages show it, without quotes.
func (n QualifiedName) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// TypeName is a type by its name in pg_type: int4 for INTEGER, float8 for DOUBLE PRECISION, bpchar for CHARACTER.
// The serial types keep the name that was written.
type TypeName struct {
	QualifiedName
	Modifiers []int // length, or precision and scale; CHARACTER alone has the length 1
	Array     bool
	// The fields of an interval, such as "day" and "second" for DAY TO SECOND. They are equal if one was written.
	FirstField, LastField string
}

// Expr is a scalar expression.
type Expr interface {
	Position() int
	isExpr()
}

// StoredExpr is an expression that the catalog keeps as text, which ParseExpr reads again. Expr is nil if it is absent.
type StoredExpr struct {
	Expr   Expr
	Source string
}

// LiteralKind tells how a constant was written.
type LiteralKind uint8

// The kinds of Literal.
const (
	NullLiteral    LiteralKind = iota
	BoolLiteral                // Text is "true" or "false"
	IntegerLiteral             // digits of any length, perhaps after a minus sign
	NumericLiteral             // has a point or an exponent
	StringLiteral              // Text is the content, with escapes resolved
)

// Literal is a constant.
type Literal struct {
	Node
	Kind LiteralKind
	Text string
}

// Param is $n.
type Param struct {
	Node
	Number int // from 1
}

// ColumnRef is [[schema.]table.]column.
type ColumnRef struct {
	Node
	Schema, Table, Name string
}

// Star is [[schema.]table.]*.
type Star struct {
	Node
	Schema, Table string
}

// Default is the keyword DEFAULT. It parses wherever an expression does; the binder decides where it may stand.
type Default struct{ Node }

// Unary is a prefix operator other than NOT.
type Unary struct {
	Node
	Op      string
	Operand Expr
}

// Binary is an infix operator, placed at the operator. "!=" arrives as "<>", LIKE as "~~", ILIKE as "~~*", SIMILAR TO
// as "~", and their negations with a leading "!".
type Binary struct {
	Node
	Op          string
	Left, Right Expr
}

// And is a conjunction of two or more operands.
type And struct {
	Node
	Operands []Expr
}

// Or is a disjunction of two or more operands.
type Or struct {
	Node
	Operands []Expr
}

// Not is NOT.
type Not struct {
	Node
	Operand Expr
}

// Test is what IS asks.
type Test uint8

// The tests of Is.
const (
	IsNull Test = iota
	IsTrue
	IsFalse
	IsUnknown
)

// Is is IS [NOT] NULL, TRUE, FALSE or UNKNOWN.
type Is struct {
	Node
	Operand Expr
	Test    Test
	Not     bool
}

// IsDistinct is IS [NOT] DISTINCT FROM.
type IsDistinct struct {
	Node
	Left, Right Expr
	Not         bool
}

// Between is [NOT] BETWEEN [SYMMETRIC].
type Between struct {
	Node
	Operand, Low, High Expr
	Not, Symmetric     bool
}

// InRange is Esper's [NOT] IN [low:high], where a parenthesis in place of a bracket leaves that end out.
type InRange struct {
	Node
	Operand, Low, High     Expr
	Not, WithLow, WithHigh bool
}

// In is [NOT] IN with a list of expressions.
type In struct {
	Node
	Operand Expr
	List    []Expr
	Not     bool
}

// Quantified is "left op ANY (...)" or "left op ALL (...)", over either an array or a query.
// IN (query) arrives as = ANY, and NOT IN (query) as the Not of that.
type Quantified struct {
	Node
	Op    string
	All   bool
	Left  Expr
	Array Expr
	Query *Query
}

// SubqueryKind tells what becomes of the rows of a Subquery.
type SubqueryKind uint8

// The kinds of Subquery.
const (
	ScalarSubquery SubqueryKind = iota // (query)
	ExistsSubquery                     // EXISTS (query)
	ArraySubquery                      // ARRAY(query)
)

// Subquery is a query used as a value.
type Subquery struct {
	Node
	Kind  SubqueryKind
	Query *Query
}

// Case is CASE [operand] WHEN ... [ELSE ...] END.
type Case struct {
	Node
	Operand Expr // nil in the searched form
	Whens   []When
	Else    Expr
}

// When is one arm of a Case.
type When struct{ Condition, Result Expr }

// Cast is CAST, "::" or a typed literal such as DATE '2000-01-01'.
type Cast struct {
	Node
	Operand Expr
	Type    TypeName
}

// Collate is "operand COLLATE name".
type Collate struct {
	Node
	Operand   Expr
	Collation QualifiedName
}

// Call is a call of a function, an aggregate or a window function.
//
// COALESCE, NULLIF, GREATEST, LEAST and GROUPING are calls by those names, and so are CURRENT_DATE, CURRENT_TIME,
// CURRENT_TIMESTAMP, LOCALTIME, LOCALTIMESTAMP (the last four perhaps with a precision), CURRENT_USER, CURRENT_ROLE,
// SESSION_USER, USER, CURRENT_CATALOG and CURRENT_SCHEMA. Other special syntax calls extract(text, x), substring,
// btrim, ltrim, rtrim, position(string, part), overlay, timezone(zone, x), overlaps, like_escape and
// similar_to_escape.
type Call struct {
	Node
	Schema, Name string
	Args         []Expr
	ArgNames     []string // nil, or one for each of Args, empty where the argument is positional
	Star         bool     // count(*)
	Distinct     bool
	Variadic     bool // the last argument is an array to spread
	OrderBy      []SortKey
	WithinGroup  bool // OrderBy was written in WITHIN GROUP
	Filter       Expr
	Over         *Window
}

// Row is ROW(...) or a parenthesised list of two or more expressions.
type Row struct {
	Node
	Fields []Expr
}

// Array is ARRAY[...]. Inner brackets are Arrays too.
type Array struct {
	Node
	Elements []Expr
}

// Index is one pair of brackets: [Lower] or, in a slice, [Lower:Upper] where either may be nil.
type Index struct {
	Lower, Upper Expr
	Slice        bool
}

// Subscript is an operand followed by one or more pairs of brackets.
type Subscript struct {
	Node
	Operand Expr
	Indexes []Index
}

// Field is (operand).name or, with an empty Name, (operand).*.
type Field struct {
	Node
	Operand Expr
	Name    string
}

func (*Literal) isExpr()    {}
func (*Param) isExpr()      {}
func (*ColumnRef) isExpr()  {}
func (*Star) isExpr()       {}
func (*Default) isExpr()    {}
func (*Unary) isExpr()      {}
func (*Binary) isExpr()     {}
func (*And) isExpr()        {}
func (*Or) isExpr()         {}
func (*Not) isExpr()        {}
func (*Is) isExpr()         {}
func (*IsDistinct) isExpr() {}
func (*Between) isExpr()    {}
func (*InRange) isExpr()    {}
func (*In) isExpr()         {}
func (*Quantified) isExpr() {}
func (*Subquery) isExpr()   {}
func (*Case) isExpr()       {}
func (*Cast) isExpr()       {}
func (*Collate) isExpr()    {}
func (*Call) isExpr()       {}
func (*Row) isExpr()        {}
func (*Array) isExpr()      {}
func (*Subscript) isExpr()  {}
func (*Field) isExpr()      {}
