package pattern

import (
	"hash/maphash"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// comparison is a term of a test, as "sought op held": a value of the event against a value of the tags.
type comparison struct {
	op           expr.Op
	sought, held *expr.Expr
}

// lookup is the comparisons of an AND that can be looked up together: equalities, and bounds on one value.
type lookup struct {
	equal     []equality
	ranged    *formula // nil if there is no bound
	low, high bound
}

type equality struct {
	sought, held *formula
	matchesNull  bool
}

type bound struct {
	held      *formula // nil if that end is open
	inclusive bool
}

// index chooses how to find the instances that may pass some terms, all of which read tags.
func (c *compiler) index(terms []*expr.Expr) index {
	common := c.comparisons(terms)
	whole := c.lookup(common)
	if whole.ranged != nil {
		return &rangeIndex{{lookup: whole}}
	}
	for _, term := range terms {
		if either := c.alternatives(term, common); either != nil {
			return &either
		}
	}
	return &hashIndex{lookup: whole, seed: maphash.MakeSeed(), rings: map[int64]*instance{}}
}

// alternatives returns an index with a part for each arm of an OR, or nil unless all of them narrow the search.
func (c *compiler) alternatives(term *expr.Expr, common []comparison) (parts rangeIndex) {
	for _, arm := range arms(term) {
		own := c.comparisons(expr.Conjuncts(arm))
		if own == nil {
			return nil
		}
		parts = append(parts, rangePart{lookup: c.lookup(append(own, common...))})
	}
	return parts
}

// arms returns the tests of which one must hold for an OR or a NOT BETWEEN, and nil for any other term.
func arms(term *expr.Expr) (either []*expr.Expr) {
	if term.Op == expr.OpOr {
		return term.Args
	} else if term.Op != expr.OpNot {
		return nil
	}
	for _, test := range expr.Conjuncts(term.Args[0]) {
		if !test.Op.IsComparison() {
			return nil
		}
		either = append(either, expr.Test(test.Op.Opposite(), test.Args...))
	}
	return either
}

func (c *compiler) comparisons(terms []*expr.Expr) (found []comparison) {
	for _, term := range terms {
		if term.Op == expr.OpNotEqual || !term.Op.IsComparison() && term.Op != expr.OpNotDistinct {
			continue
		}
		for _, way := range []comparison{
			{term.Op, term.Args[0], term.Args[1]}, {term.Op.Mirror(), term.Args[1], term.Args[0]},
		} {
			if held := way.held.Columns(); !held.Empty() && held.Within(c.tagged) && !way.sought.Columns().Meets(c.tagged) {
				found = append(found, way)
			}
		}
	}
	return found
}

func (c *compiler) lookup(comparisons []comparison) (l lookup) {
	var ranged *expr.Expr
	var bounds []comparison
	for _, term := range comparisons {
		if term.op == expr.OpEqual || term.op == expr.OpNotDistinct {
			l.equal = append(l.equal, equality{c.formula(term.sought), c.formula(term.held), term.op != expr.OpEqual})
		} else if bounds = append(bounds, term); ranged == nil || widens(term.sought, ranged) {
			ranged = term.sought
		}
	}
	l.ranged = c.formula(ranged)
	for _, term := range bounds {
		held, inclusive := term.held, term.op == expr.OpGreaterOrEqual || term.op == expr.OpLessOrEqual
		if widens(ranged, term.sought) {
			cast := *ranged
			cast.Args = []*expr.Expr{held}
			held, inclusive = &cast, true // two integers may round to one float
		} else if !expr.Same(ranged, term.sought) {
			continue
		}
		if term.op == expr.OpGreater || term.op == expr.OpGreaterOrEqual {
			l.low = bound{c.formula(held), inclusive}
		} else {
			l.high = bound{c.formula(held), inclusive}
		}
	}
	return l
}

// widens reports whether one expression is an integer cast to a type with fractions, which keeps its order. That is
// how the two ends of "v between a.v and a.v * 1.05" come to bound different expressions.
func widens(cast, integer *expr.Expr) bool {
	return cast.Op == expr.OpCall && cast.Func.Name == "::"+cast.Type.String() && expr.Same(cast.Args[0], integer) &&
		slices.ContainsFunc([]value.Base{value.Int2, value.Int4, value.Int8}, integer.Type.Is) &&
		(cast.Type == value.Numeric.Type() || cast.Type == value.Float8.Type())
}

// heldKey sets the machine's key to that of some tags, and reports whether any event can have it.
func (l *lookup) heldKey(m *machine, tags *binding) bool {
	m.key = m.key[:0]
	for _, e := range l.equal {
		if !m.extendKey(e.held, tags, e.matchesNull) {
			return false
		}
	}
	return true
}

// soughtKey is heldKey for the event at hand.
func (l *lookup) soughtKey(m *machine) bool {
	m.key = m.key[:0]
	for _, e := range l.equal {
		if !m.extendKey(e.sought, nil, e.matchesNull) {
			return false
		}
	}
	return l.ranged == nil || m.extendKey(l.ranged, nil, false)
}

func (m *machine) extendKey(f *formula, tags *binding, matchesNull bool) bool {
	v, ok := m.value(f, tags)
	if ok = ok && (matchesNull || !v.IsNull()); ok {
		m.key = value.AppendKey(m.key, v)
	}
	return ok
}

// span returns the keys that some tags allow, if there are any.
func (l *lookup) span(m *machine, tags *binding) (span table.Span, ok bool) {
	if !l.heldKey(m, tags) {
		return span, false
	}
	prefix := len(m.key)
	edge := func(b bound, past bool) (string, bool) {
		m.key = m.key[:prefix]
		if b.held != nil && !m.extendKey(b.held, tags, false) {
			return "", false
		}
		// No key is a prefix of another, and only that of NULL, which is not sought, begins with the greatest byte.
		if past {
			return string(append(m.key, 0xFF)), true
		}
		return string(m.key), true
	}
	if span.From, ok = edge(l.low, l.low.held != nil && !l.low.inclusive); ok {
		span.To, ok = edge(l.high, l.high.held == nil || l.high.inclusive)
	}
	return span, ok && span.From < span.To
}
