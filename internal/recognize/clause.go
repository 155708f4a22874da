// Package recognize owns MATCH_RECOGNIZE: the automaton of a row pattern, and the machine that runs it over each
// partition of a stream. It knows no names of columns, and reads no clock.
//
// A match is complete at the first row that can end it, as in Esper. Of those that one row completes from the same
// first row, the one that a backtracking matcher would find first is chosen.
package recognize

import (
	"fmt"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/temporal"
)

// Clause is a bound MATCH_RECOGNIZE. Its machine takes events and gives the measures of each match.
type Clause struct {
	Matching   string // the canonical text of all but the measures
	Partition  []int  // slots
	Program    *Program
	Conditions []*expr.Expr // by variable; nil takes any row
	Measures   []*expr.Expr
	Terms      []Term
	Aggregates []Aggregate

	AllMatches bool
	Skip       sql.Skip
	Interval   *expr.Expr
	Terminated bool

	// A window on the stream has one of these. A partial match ends when its first row leaves it.
	WindowPeriod, WindowLength *expr.Expr
}

// AnyVariable stands for all the rows of a match.
const AnyVariable = -1

// Move says which of a variable's rows is meant.
type Move uint8

// The moves.
const (
	Last     Move = iota // Offset before its last
	First                // Offset after its first
	Indexed              // as First, but never the row that a condition is being tested on
	Previous             // Offset before the row being tested, in its partition, whatever their variables
	Each                 // each in turn, within an aggregate
)

// Place is a value of one of a match's rows.
type Place struct {
	Variable     int
	Move         Move
	Offset, Slot int
}

// Term is the column in which expressions find the value at a place. In a condition, Last has no Offset, and only
// Previous is of AnyVariable.
type Term struct {
	Place
	Column expr.ColumnID
}

// Aggregate is a call over the rows of one variable.
type Aggregate struct {
	Variable int
	Func     *expr.Aggregate
	Args     []*expr.Expr
	Filter   *expr.Expr
	Distinct bool
	Column   expr.ColumnID
}

// Traits implements temporal.Definition. The state is whole rows, so it does not depend on the measures.
func (c *Clause) Traits() temporal.Traits {
	return temporal.Traits{Kin: c.Matching + c.window(), Events: true, Replays: true}
}

func (c *Clause) window() string {
	switch {
	case c.WindowPeriod != nil:
		return " within " + expr.Format(c.WindowPeriod, nil)
	case c.WindowLength != nil:
		return " within " + expr.Format(c.WindowLength, nil) + " events"
	}
	return ""
}

// String names the columns of the input by their slots, as their names do not tell them apart.
func (c *Clause) String() string {
	names := map[expr.ColumnID]string{}
	for _, t := range c.Terms {
		names[t.Column] = c.describe(t.Place)
	}
	format := func(list ...*expr.Expr) string {
		var texts []string
		for _, e := range list {
			if e != nil {
				texts = append(texts, expr.Format(e, func(id expr.ColumnID) string { return names[id] }))
			}
		}
		return strings.Join(texts, ", ")
	}
	for _, a := range c.Aggregates {
		text := format(a.Args...)
		if a.Distinct {
			text = "DISTINCT " + text
		}
		if a.Filter != nil {
			text += " WHERE " + format(a.Filter)
		}
		names[a.Column] = fmt.Sprintf("%s(%s OF %s)", a.Func.Name, text, c.variableName(a.Variable))
	}
	return fmt.Sprintf("%s by %v testing [%s] giving [%s]",
		c.Traits().Kin, c.Partition, format(c.Conditions...), format(c.Measures...))
}

func (c *Clause) describe(p Place) string {
	if p.Move == Each || p.Move == Previous && p.Offset == 0 {
		return fmt.Sprintf("#%d", p.Slot)
	}
	move := [...]string{Last: "last", First: "first", Indexed: "index", Previous: "prev"}[p.Move]
	return fmt.Sprintf("%s(%s.#%d, %d)", move, c.variableName(p.Variable), p.Slot, p.Offset)
}

func (c *Clause) variableName(variable int) string {
	if variable == AnyVariable {
		return "*"
	}
	return c.Program.Variables[variable]
}

// termsOf returns the terms that some expressions read. Any of those may be nil.
func (c *Clause) termsOf(list ...*expr.Expr) (terms []Term) {
	var read expr.ColumnSet
	for _, e := range list {
		read = read.Union(e.Columns())
	}
	for _, t := range c.Terms {
		if read.Has(t.Column) {
			terms = append(terms, t)
		}
	}
	return terms
}
