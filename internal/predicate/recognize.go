package predicate

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// recognizers each give the condition of one kind of test, and nil for any other.
var recognizers = []func(test *expr.Expr) Condition{comparison, membership, nullness, prefixMatch, region}

// nullKey follows the key of every other value, so it ends the spans that have no upper bound.
var nullKey = encode(value.Null)

func encode(v value.Value) string {
	var scratch [32]byte
	return string(value.AppendKey(scratch[:0], v))
}

// keysWith returns the span of the keys that begin with a prefix.
func keysWith(prefix string) table.Span { return table.Between([]byte(prefix), []byte(prefix)) }

func among(term *expr.Expr, points ...string) Condition {
	return Condition{{{Term: term, Points: points}}}
}

func within(term *expr.Expr, from, to string) Condition {
	return Condition{{{Term: term, Span: table.Span{From: from, To: to}}}}
}

func isValue(e *expr.Expr) bool { return e.Op == expr.OpConst && !e.Value.IsNull() }

func comparison(test *expr.Expr) Condition {
	if !test.Op.IsComparison() && test.Op != expr.OpNotDistinct {
		return nil
	}
	op, term, constant := test.Op, test.Args[0], test.Args[1]
	if isValue(term) {
		op, term, constant = op.Mirror(), constant, term
	}
	if !isValue(constant) {
		return nil
	}
	var c Condition
	switch key := encode(constant.Value); op {
	case expr.OpEqual, expr.OpNotDistinct:
		c = among(term, key)
	case expr.OpLess:
		c = within(term, "", key)
	case expr.OpLessOrEqual:
		c = within(term, "", keysWith(key).To)
	case expr.OpGreater:
		c = within(term, keysWith(key).To, nullKey)
	case expr.OpGreaterOrEqual:
		c = within(term, key, nullKey)
	default:
		return nil
	}
	c[0][0].exact = !term.CanFail()
	return c
}

func membership(test *expr.Expr) Condition {
	if test.Op != expr.OpIn || !isValue(test.Args[1]) {
		return nil
	}
	list := test.Args[1].Value.List()
	points := make([]string, max(list.Len(), 1)) // an empty list has the key of NULL, and nothing passes that either
	for i := range points {
		points[i] = encode(list.Get(i))
	}
	slices.Sort(points)
	return among(test.Args[0], slices.Compact(points)...)
}

func nullness(test *expr.Expr) Condition {
	if test.Op != expr.OpIsNull {
		return nil
	}
	return among(test.Args[0], nullKey)
}

// prefixMatch recognizes LIKE by what comes before the first special character, and starts_with.
func prefixMatch(test *expr.Expr) Condition {
	if test.Op != expr.OpCall || len(test.Args) != 2 || !isValue(test.Args[1]) {
		return nil
	}
	term, prefix := test.Args[0], test.Args[1].Value.Str()
	switch test.Func.Name {
	case "starts_with", "^@":
	case "~~":
		if i := strings.IndexAny(prefix, `%_\`); i >= 0 {
			prefix = prefix[:i]
		}
	default:
		return nil
	}
	if prefix == "" || !term.Type.Is(value.Text) && !term.Type.Is(value.Varchar) {
		return nil
	}
	span := keysWith(string(value.AppendKeyPrefix(nil, prefix)))
	return within(term, span.From, span.To)
}
