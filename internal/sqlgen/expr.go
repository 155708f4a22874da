package sqlgen

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

// forms are the expressions of each kind. A letter in braces stands for an expression: i, t, n and b of
// the four kinds, and x of a kind that is the same throughout the form. Capitals stand for constants.
var forms = map[kind][]string{
	integer: {
		"({i} + {i})", "({i} - {i})", "(({i} % 5) * ({i} % 5))", "({i} / nullif({i}, 0))", "({i} % 3)", "abs({i})",
		"length({t})", "({b})::int", "round({n})::int",
	},
	text:    {"upper({t})", "left({t} || {t}, 3)", "({i})::text"},
	decimal: {"({n} + {n})", "({n} - {i})", "({i})::numeric(12,1)", "abs({n})"},
	boolean: {
		"({x} {op} {x})", "({x} {op} {X})", "({x} = {X})", "({X} {op} {x})", "({i} = {i})", "({i} = {I})", "({n} {op} {i})",
		"({b} AND {b})", "({b} OR {b})", "({b} OR {b})", "(NOT {b})", "({b} IS NOT TRUE)",
		"({x} IS NULL)", "({x} IS NOT NULL)", "({x} IS NOT DISTINCT FROM {x})", "({x} IS DISTINCT FROM {x})",
		"({x} IN ({X}, {X}, {X}))", "({x} NOT IN ({X}, {x}))", "({i} BETWEEN {I} AND {I})", "({i} = ANY (ARRAY[{i}, {I}]))",
		"({t} LIKE 'a%')", "({t} LIKE 'a_')", "({t} LIKE '%b')", "(({i}, {i}) {op} ({i}, {I}))",
	},
}

// anyForms give the kind of their x.
var anyForms = []string{
	"coalesce({x}, {x})", "nullif({x}, {x})", "greatest({x}, {x})", "CASE WHEN {b} THEN {x} ELSE {x} END",
	"CASE {i} WHEN {I} THEN {x} END",
}

var hole = regexp.MustCompile(`\{\w+\}`)

// maxID is the greatest id, and about the most rows in a table.
const maxID = 12

func (g *Generator) constant(k kind) string {
	if g.oneIn(10) {
		return "NULL::" + string(k)
	}
	switch k {
	case text:
		return "'" + pick(g, "", "a", "ab", "abc", "b", "B") + "'::text"
	case decimal:
		return pick(g, "(-1.5)", "0.0", "0.5", "1.0", "2.0", "2.5")
	case boolean:
		return pick(g, "true", "false")
	}
	return pick(g, "(-1)", "0", "1", "1", "2", "2", "3", "4", "5")
}

func (g *Generator) id() string { return strconv.Itoa(1 + g.random.IntN(maxID)) }

func (g *Generator) comparison() string { return pick(g, "=", "=", "<>", "<", "<=", ">", ">=") }

// leaf returns a column if there is one of the kind, and otherwise a constant.
func (g *Generator) leaf(s scope, k kind) string {
	if columns := s.of(k); len(columns) > 0 {
		return pick(g, columns...).sql
	}
	return g.constant(k)
}

// expr returns an expression that nests no deeper than depth.
func (g *Generator) expr(s scope, k kind, depth int) string {
	switch {
	case g.oneIn(16):
		return g.constant(k)
	case depth <= 0 || k != boolean && !g.oneIn(3):
		return g.leaf(s, k)
	case g.budget > 0 && g.oneIn(5):
		return g.subquery(s, k)
	case g.oneIn(6):
		return g.fill(pick(g, anyForms...), s, k, depth-1)
	}
	return g.fill(pick(g, forms[k]...), s, g.kind(), depth-1)
}

func (g *Generator) fill(form string, s scope, x kind, depth int) string {
	return hole.ReplaceAllStringFunc(form, func(name string) string {
		if name == "{op}" {
			return g.comparison()
		}
		const lowerCase = 0x20
		k := map[byte]kind{'i': integer, 't': text, 'n': decimal, 'b': boolean, 'x': x}[name[1]|lowerCase]
		if name[1]&lowerCase == 0 {
			return g.constant(k)
		}
		return g.expr(s, k, depth)
	})
}

// condition returns a test of s, as for WHERE.
func (g *Generator) condition(s scope) string {
	test := g.expr(s, boolean, 2)
	if g.budget > 0 && g.oneIn(4) {
		test = g.subquery(s, boolean)
	}
	return test + g.sometimes(6, func() string { return " AND " + g.condition(s) })
}

// tie returns a test that relates two scopes, most often by an equality.
func (g *Generator) tie(a, b scope) string {
	if g.oneIn(8) {
		return g.condition(slices.Concat(a, b))
	}
	k, depth := pick(g, integer, integer, g.kind()), pick(g, 0, 0, 1)
	op := pick(g, "=", "=", "=", "=", "=", g.comparison(), "IS NOT DISTINCT FROM")
	test := fmt.Sprintf("(%s %s %s)", g.expr(a, k, depth), op, g.expr(b, k, depth))
	return test + g.sometimes(5, func() string { return pick(g, " AND ", " AND ", " OR ") + g.tie(a, b) })
}

func (g *Generator) subquery(s scope, k kind) string {
	outer := s.inherited()
	if g.oneIn(3) {
		outer = nil
	}
	if k != boolean || g.oneIn(8) {
		if g.oneIn(3) {
			return "((" + g.selection(outer, []kind{k}) + ") ORDER BY 1" + g.direction() + " LIMIT 1)"
		}
		from, inner := g.source(outer)
		return "(SELECT " + g.aggregate(inner, k) + from + ")"
	}
	kinds := []kind{g.kind()}
	switch g.random.IntN(6) {
	case 0, 1:
		return "(" + pick(g, "", "NOT ") + "EXISTS (" + g.query(s.inherited(), kinds) + "))"
	case 2:
		return fmt.Sprintf("(%s %s %s (%s))", g.leaf(s, kinds[0]), g.comparison(), pick(g, "ANY", "ALL"), g.query(outer, kinds))
	case 3:
		kinds = append(kinds, integer)
	}
	left := list(each(kinds, func(k kind) string { return g.expr(s, k, 0) }))
	return "((" + left + ") " + pick(g, "IN", "IN", "NOT IN") + " (" + g.query(outer, kinds) + "))"
}

func (g *Generator) direction() string {
	return pick(g, "", "", " DESC") + pick(g, "", "", "", "", " NULLS FIRST", " NULLS LAST")
}
