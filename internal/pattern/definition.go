// Package pattern owns event patterns: the machine that follows every, ->, and, or, not, until and timers. It knows
// no names and no plans, and is told the time.
//
// A pattern is a tree of nodes, and its state is a tree of instances of them. An instance is started with the tags
// matched so far, tells its parent of each match, and ends with its last match or by failing. Only the leaves wait:
// for an event, in an index, or for a time, in a heap.
package pattern

import (
	"fmt"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/temporal"
)

// Definition is a bound pattern. The rows that it gives have, for each tag, its Columns, or only All if it has that.
type Definition struct {
	Root   *Node
	Inputs []Input
	Tags   []Tag
	// Shape is its text without the lengths of its timers. A saved timer says only when it began, so patterns of one
	// shape can load each other's state.
	Shape string
}

// Input is a source of events.
type Input struct {
	Columns  []expr.ColumnID // by which a Test reads the slots of the event at hand
	Relation bool            // its events are the rows that join a relation
}

// Tag is a name for matched events.
type Tag struct {
	Slots   []int           // of the event, that can be read
	Columns []expr.ColumnID // by which those of its latest event are read
	All     expr.ColumnID   // if it is repeated, the array of its events, each a record of Slots; else 0
}

// NoTag is the Tag of an event that is not kept.
const NoTag = -1

// Op is what a node does.
type Op uint8

// The operations.
const (
	Event    Op = iota // matches the next event of Input that passes Test, as Tag
	Timer              // matches after Period, or else at the next time of Calendar
	Every              // starts its operand anew when that matches or fails; with Keys, passes on only new ones
	Not                // matches at once, and fails when its operand has matched for the last time
	Sequence           // starts each operand with each match of the one before
	And                // matches with each combination of its operands' matches
	Or                 // matches when any operand does
	Repeat             // gathers up to Most matches of an operand until the other matches, and needs Least
	Guard              // is its operand, but fails after Period, or at a match past Most or that fails Test
)

// Node is a part of a pattern. Its expressions may read tags, and are nil where it has no use for them.
type Node struct {
	Op       Op
	Operands []*Node
	Text     string // what it adds to its operands, in the user's words

	Input, Tag  int
	Test        *expr.Expr
	Period      *expr.Expr // as temporal.Micros takes it; for Every, how long a key is remembered
	Calendar    *Calendar
	Least, Most *expr.Expr // bigint
	Keys        []*expr.Expr
}

// Traits says that a pattern gives events, and that it begins with those that come after it is made.
func (d *Definition) Traits() temporal.Traits {
	return temporal.Traits{Kin: "pattern " + d.Shape, Events: true}
}

func (d *Definition) String() string {
	names := map[expr.ColumnID]string{}
	for _, input := range d.Inputs {
		for slot, id := range input.Columns {
			names[id] = fmt.Sprint("#", slot)
		}
	}
	for i, tag := range d.Tags {
		names[tag.All] = fmt.Sprint("t", i)
		for j, id := range tag.Columns {
			names[id] = fmt.Sprint("t", i, "#", tag.Slots[j])
		}
	}
	var b strings.Builder
	b.WriteString("Pattern ")
	d.Root.format(&b, func(id expr.ColumnID) string { return names[id] })
	return b.String()
}

var opNames = [...]string{
	Event: "event", Timer: "timer", Every: "every", Not: "not", Sequence: "sequence", And: "and", Or: "or",
	Repeat: "repeat", Guard: "guard",
}

func (op Op) String() string { return opNames[op] }

func (n *Node) format(b *strings.Builder, name func(expr.ColumnID) string) {
	b.WriteString(n.Op.String() + "(")
	separator := ""
	part := func(text string) {
		b.WriteString(separator + text)
		separator = ", "
	}
	labelled := func(label string, list ...*expr.Expr) {
		for _, e := range list {
			if e != nil {
				part(label + " " + expr.Format(e, name))
			}
		}
	}
	if n.Op == Event {
		if part(fmt.Sprint("input ", n.Input)); n.Tag != NoTag {
			fmt.Fprint(b, " as t", n.Tag)
		}
	}
	if n.Calendar != nil {
		part(n.Text + " in " + n.Calendar.Zone.String())
	}
	labelled("if", n.Test)
	labelled("distinct", n.Keys...)
	labelled("for", n.Period)
	labelled("least", n.Least)
	labelled("most", n.Most)
	for _, operand := range n.Operands {
		part("")
		operand.format(b, name)
	}
	b.WriteString(")")
}
