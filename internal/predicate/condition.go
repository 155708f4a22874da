// Package predicate owns the index from a row to the tests that it may pass, and the analysis of a test into
// keys that an index can find. It only narrows the search: whoever asks must still apply a test whose condition is not Exact.
package predicate

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
)

// maxCombinations bounds what multiplying out a test may give, be that arms or keys. Past it a factor is
// left to the test itself, so that the work stays proportional to the text.
const maxCombinations = 1024

// maxTerms is more terms of an AND than it pays to look up together.
const maxTerms = 16

// Condition is what a row must satisfy to pass a test: at least one of the arms. It has at least one.
type Condition []Arm

// Arm is constraints that must all hold, each on a different term. An empty Arm holds for every row.
type Arm []Constraint

// Constraint says that the key of a term's value is one of Points, or if there are none, that it is in Span.
type Constraint struct {
	Term   *expr.Expr
	Points []string // sorted and distinct
	Span   table.Span
	Narrow bool // Span is part of a region, and is taken to tell more rows apart than a range does
	exact  bool // the test asks nothing more of a row than its arm's constraints do, as far as this one knows
}

// Analyze returns the condition of a test, which may be nil. If a row misses it, then each arm of the test
// has a term that is FALSE or NULL for that row, and not one that fails.
func Analyze(test *expr.Expr) Condition {
	switch {
	case test == nil:
		return Condition{nil}
	case test.Op == expr.OpAnd:
		all, whole := Condition{nil}, true
		for args, used := test.Args, 0; len(args) > 0 && used < maxTerms; args = args[1:] {
			c := Analyze(args[0])
			if whole = whole && c.Exact() && len(all[0])+len(c[0]) < maxTerms && used+1 < maxTerms; c.Narrows() {
				all, used = all.and(c), used+1
			}
		}
		if !whole && all.Narrows() {
			all[0][0].exact = false
		}
		return all
	case test.Op == expr.OpOr && len(test.Args) > 0:
		var either Condition
		for _, arg := range test.Args {
			c := Analyze(arg)
			if !c.Narrows() {
				return c
			}
			either = append(either, c...)
		}
		return either
	}
	for _, recognize := range recognizers {
		if c := recognize(test); c != nil {
			return c
		}
	}
	return Condition{nil}
}

// Exact reports whether the test holds for every row that an Index finds by its condition. That is known of an AND of
// comparisons with constants: equalities, each on a term of its own, and bounds on one other term.
func (c Condition) Exact() bool {
	spans := 0
	for _, constraint := range c[0] {
		if constraint.Points == nil {
			spans++
		}
		if !constraint.exact {
			return false
		}
	}
	return len(c) == 1 && c.Narrows() && spans <= 1
}

// Narrows reports whether any row can miss c.
func (c Condition) Narrows() bool { return len(c[0]) > 0 }

func (c Condition) and(d Condition) Condition {
	if !c.Narrows() {
		return d
	}
	if len(c)+len(d) > 2 && c.keys()*d.keys() > maxCombinations {
		return c
	}
	both := make(Condition, 0, len(c)*len(d))
	for _, a := range c {
		for _, b := range d {
			both = append(both, a.and(b))
		}
	}
	return both
}

// keys is about how many keys c has in an index.
func (c Condition) keys() (n int) {
	for _, arm := range c {
		most := 1
		for _, constraint := range arm {
			most = max(most, len(constraint.Points))
		}
		n += most
	}
	return n
}

func multipliable(m, n int) bool { return m == 1 || n == 1 || m*n <= maxCombinations }

func (a Arm) and(b Arm) Arm {
	both := append(make(Arm, 0, len(a)+len(b)), a...)
	for _, c := range b {
		if i := both.find(c.Term); i >= 0 {
			both[i] = both[i].and(c)
		} else if len(both) < maxTerms {
			both = append(both, c)
		}
	}
	return both
}

func (a Arm) find(term *expr.Expr) int {
	return slices.IndexFunc(a, func(c Constraint) bool { return expr.Same(c.Term, term) })
}

// and returns a constraint that holds wherever both do. It is never one that nothing can meet.
func (c Constraint) and(d Constraint) Constraint {
	exact := c.exact && d.exact
	c.exact, d.exact = false, false
	switch {
	case c.Points != nil && (d.Points == nil || len(c.Points) <= len(d.Points)):
		return c
	case d.Points != nil:
		return d
	}
	if both := (table.Span{From: max(c.Span.From, d.Span.From), To: min(c.Span.To, d.Span.To)}); both.From < both.To {
		c.Span, c.exact = both, exact
	}
	return c
}

// Key returns the terms to look a row up by: those with points, as many as can be multiplied out, and then
// at most one with a span.
func (a Arm) Key() Arm {
	key, combinations := make(Arm, 0, len(a)), 1
	for _, c := range a {
		if c.Points != nil && multipliable(combinations, len(c.Points)) {
			key, combinations = append(key, c), combinations*len(c.Points)
		}
	}
	i := slices.IndexFunc(a, func(c Constraint) bool { return c.Narrow })
	if i < 0 {
		i = slices.IndexFunc(a, func(c Constraint) bool { return c.Points == nil })
	}
	if i >= 0 {
		key = append(key, a[i])
	}
	return key
}

// extend returns each of the prefixes followed by each of the points.
func extend(prefixes, points []string) []string {
	if prefixes == nil {
		return points
	}
	keys := make([]string, 0, len(prefixes)*len(points))
	for _, prefix := range prefixes {
		for _, point := range points {
			keys = append(keys, prefix+point)
		}
	}
	return keys
}
