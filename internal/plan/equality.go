package plan

import "github.com/heddledb/heddle/internal/expr"

// Equality is a term that a hash table can answer: a value of the rows that are held, against a value
// that does not depend on them.
type Equality struct {
	Held, Sought *expr.Expr
	MatchesNull  bool // it is IS NOT DISTINCT FROM
}

// AsEquality returns a term as an Equality over rows of the given columns, if it is one.
func AsEquality(term *expr.Expr, held expr.ColumnSet) (Equality, bool) {
	if term.Op != expr.OpEqual && term.Op != expr.OpNotDistinct || Volatile(term) {
		return Equality{}, false
	}
	for i, side := range term.Args {
		other := term.Args[1-i]
		if read := side.Columns(); !read.Empty() && read.Within(held) && !other.Columns().Meets(held) {
			return Equality{side, other, term.Op == expr.OpNotDistinct}, true
		}
	}
	return Equality{}, false
}

// SplitEqualities parts the conjuncts of a test into Equalities over the given columns, and the rest.
func SplitEqualities(test *expr.Expr, held expr.ColumnSet) (equalities []Equality, rest []*expr.Expr) {
	for _, term := range expr.Conjuncts(test) {
		if equality, ok := AsEquality(term, held); ok {
			equalities = append(equalities, equality)
		} else {
			rest = append(rest, term)
		}
	}
	return equalities, rest
}
