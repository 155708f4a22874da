package sqlgen

import (
	"fmt"
	"slices"
	"strings"
)

// aggregates are the aggregates of each kind, as forms. A % is where FILTER and OVER go.
var aggregates = map[kind][]string{
	integer: {"(count(*)%)::int", "(count({x})%)::int", "(sum({i})%)::int", "min({i})%", "max({i})%"},
	text:    {"min({t})%", "max({t})%"},
	decimal: {"sum({n})%", "min({n})%", "max({n})%", "round(avg({i})%, 1)", "round(var_pop({n})%, 1)"},
	boolean: {"bool_and({b})%", "bool_or({b})%"},
}

// call returns an aggregate of s with a suffix. It has no subquery, which might make it an outer query's.
func (g *Generator) call(s scope, k kind, distinct, suffix string) string {
	before, after, _ := strings.Cut(pick(g, aggregates[k]...), "%")
	before = strings.Replace(before, "{", distinct+"{", 1)
	filter := g.sometimes(6, func() string { return g.fill(" FILTER (WHERE {x} {op} {X})", s.inherited(), g.kind(), 0) })
	return g.fill(before, s, g.kind(), 0) + filter + suffix + after
}

func (g *Generator) aggregate(s scope, k kind) string {
	if k == text && g.oneIn(2) {
		arg := g.leaf(s, text)
		return pick(g,
			"string_agg("+arg+", ',' ORDER BY "+g.leaf(s, integer)+" + 0"+g.direction()+", "+arg+")",
			"string_agg(DISTINCT "+arg+", ',' ORDER BY "+arg+" DESC)",
			"(array_agg("+arg+" ORDER BY "+arg+g.direction()+"))::text")
	}
	return g.call(s, k, pick(g, "", "", "", "DISTINCT "), "")
}

// grouping returns GROUP BY and HAVING clauses over s, and what the select list may then read.
func (g *Generator) grouping(s scope, kinds []kind) (clauses string, grouped scope) {
	grouped = times(g.random.IntN(3), func() column { return pick(g, s...) })
	if len(grouped) > 0 {
		clauses = " GROUP BY " + list(grouped.names())
	}
	for _, k := range append(g.kinds(1), kinds...) {
		grouped = append(grouped, column{g.aggregate(s, k), k, true})
	}
	return clauses + g.sometimes(3, func() string { return " HAVING " + g.expr(grouped, boolean, 1) }), grouped
}

// window returns a window call. If it may tell peers apart, it orders by every column, so that the only
// peers are copies of one row.
func (g *Generator) window(s scope, k kind, tellsPeersApart bool) string {
	key := func(c column) string { return c.sql + g.direction() }
	first, units := pick(g, s...), []string{"RANGE", "GROUPS"}
	over := g.sometimes(2, func() string { return "PARTITION BY " + pick(g, s...).sql + " " }) + "ORDER BY " + key(first)
	if tellsPeersApart {
		over += ", " + list(each(s, key))
		units = []string{"ROWS"}
	} else if first.kind != integer && first.kind != decimal {
		units = units[1:]
	}
	over = " OVER (" + over + g.sometimes(2, func() string { return g.frame(pick(g, units...)) }) + ")"

	var functions []string
	if k == integer {
		functions = []string{
			"(rank()%)::int", "(dense_rank()%)::int", "(percent_rank()% * 64)::int", "(cume_dist()% * 64)::int",
		}
	}
	if tellsPeersApart {
		functions = []string{"lag({x})%", "lead({x}, {I}, {x})%", "first_value({x})%", "last_value({x})%", "nth_value({x}, 2)%"}
		if k == integer {
			functions = append(functions, "(row_number()%)::int", "(row_number()%)::int", "ntile(3)%")
		}
	}
	if functions == nil || g.oneIn(2) {
		return g.call(s, k, "", over)
	}
	before, after, _ := strings.Cut(pick(g, functions...), "%")
	return g.fill(before, s, k, 0) + over + after
}

func (g *Generator) frame(unit string) string {
	bounds := []string{"UNBOUNDED PRECEDING", "%d PRECEDING", "CURRENT ROW", "%d FOLLOWING", "UNBOUNDED FOLLOWING"}
	ends := []int{g.random.IntN(len(bounds) - 1), 1 + g.random.IntN(len(bounds)-1)}
	slices.Sort(ends)
	written := each(ends, func(end int) string { return strings.Replace(bounds[end], "%d", fmt.Sprint(g.random.IntN(3)), 1) })
	return fmt.Sprintf(" %s BETWEEN %s AND %s", unit, written[0], written[1]) +
		g.sometimes(3, func() string { return " EXCLUDE " + pick(g, "CURRENT ROW", "GROUP", "TIES") })
}
