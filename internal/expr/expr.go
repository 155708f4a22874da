// Package expr owns typed expressions: their tree, and its compilation to closures. It knows no names
// and no particular function, and reaches the clock and the session only through a Host.
package expr

import "github.com/heddledb/heddle/internal/value"

// ColumnID names a column throughout one statement's plan, subqueries included, and is its place in
// Env.Columns. So an expression means the same wherever in the plan it is moved.
type ColumnID int

// Op is what an expression does with its arguments.
type Op uint8

// The operations. Those that planners reason about, or that do not evaluate all their arguments, are
// operations of their own; the rest are calls.
const (
	OpConst  Op = iota // Value
	OpColumn           // Column
	OpParam            // Env.Params[Param]
	OpCall             // Func(Args...): functions, operators and casts

	// Args[0] against Args[1], by value.Compare. The two have the same representation.
	OpEqual
	OpNotEqual
	OpLess
	OpLessOrEqual
	OpGreater
	OpGreaterOrEqual
	OpNotDistinct

	OpAnd // any number of Args
	OpOr
	OpNot
	OpIsNull
	OpIn       // Args[0] = ANY (Args[1]), where Args[1] is an array; IN lists take this form
	OpCase     // Args: condition, result, condition, result, ..., else
	OpCoalesce // the first of Args that is not NULL

	// These two bind Column within Args[1] only.
	OpLet        // Args[1] with Column set to Args[0], which is evaluated once
	OpAnyElement // the OR of Args[1] with Column set to each element of the array Args[0]

	OpExists     // whether Query has a row
	OpScalar     // Column in the one row of Query; NULL if it has none, an error if it has more
	OpArrayQuery // the array of Column over the rows of Query
	OpAnyRow     // the OR of Args[0] over the rows of Query; ALL is NOT ANY NOT
)

// Expr is a node of a typed expression. Once bound it is immutable, and may be shared.
type Expr struct {
	Op   Op
	Type value.Type
	Args []*Expr

	Value  value.Value
	Column ColumnID
	Param  int // from 0
	Func   *Func
	Query  Subquery
}

// Subquery is a plan inside an expression. Package plan supplies it.
type Subquery interface {
	// Produces is the columns that it sets for each row.
	Produces() ColumnSet
	// Outer is the columns of enclosing queries that it reads.
	Outer() ColumnSet
}

// Const returns a constant.
func Const(v value.Value, t value.Type) *Expr { return &Expr{Op: OpConst, Type: t, Value: v} }

// Column returns a reference to a column.
func Column(id ColumnID, t value.Type) *Expr { return &Expr{Op: OpColumn, Type: t, Column: id} }

// Test returns the boolean expression that applies op to the arguments.
func Test(op Op, args ...*Expr) *Expr { return &Expr{Op: op, Type: value.Bool.Type(), Args: args} }

// As returns e with another type of the same representation. That costs nothing when it is evaluated.
func (e *Expr) As(t value.Type) *Expr {
	if e.Type == t {
		return e
	}
	c := *e
	c.Type = t
	return &c
}

// IsComparison reports whether op is one of the six from OpEqual to OpGreaterOrEqual.
func (op Op) IsComparison() bool { return op >= OpEqual && op <= OpGreaterOrEqual }

var opposites = [...]Op{
	OpEqual: OpNotEqual, OpLess: OpGreaterOrEqual, OpLessOrEqual: OpGreater,
	OpNotEqual: OpEqual, OpGreaterOrEqual: OpLess, OpGreater: OpLessOrEqual,
}

// Opposite returns the comparison that is the NOT of another.
func (op Op) Opposite() Op { return opposites[op] }

// Mirror returns the comparison that means the same with its sides exchanged.
func (op Op) Mirror() Op {
	switch op {
	case OpLess:
		return OpGreater
	case OpLessOrEqual:
		return OpGreaterOrEqual
	case OpGreater:
		return OpLess
	case OpGreaterOrEqual:
		return OpLessOrEqual
	}
	return op
}
