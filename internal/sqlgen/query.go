package sqlgen

import (
	"fmt"
	"slices"
	"strings"
)

// maxRelations is about the most relations that a query reads. Its cost can be exponential in that.
const maxRelations = 5

// Query is a SELECT whose columns are named c0, c1 and so on.
type Query struct {
	SQL     string
	Ordered bool // it fixes the order of its rows
}

// Query returns a new query.
func (g *Generator) Query() Query {
	g.begin(1 + g.random.IntN(maxRelations))
	kinds := g.kinds(4)
	sql := g.query(nil, kinds)
	if g.oneIn(3) {
		return Query{"SELECT * FROM (" + sql + ") q" + g.orderBy(len(kinds)), true}
	}
	return Query{SQL: sql}
}

// query returns any query that gives the kinds.
func (g *Generator) query(outer scope, kinds []kind) string {
	switch {
	case g.budget > 1 && g.oneIn(8):
		op := pick(g, "UNION", "UNION", "INTERSECT", "EXCEPT") + pick(g, "", " ALL")
		return "(" + g.query(outer, kinds) + ") " + op + " (" + g.query(outer, kinds) + ")"
	case g.budget > 1 && g.oneIn(12):
		return g.with(outer, kinds)
	case g.oneIn(8):
		return g.selection(outer, kinds) + g.orderBy(len(kinds)) +
			" LIMIT " + g.id() + pick(g, "", "", " OFFSET 1", " OFFSET 3")
	case g.oneIn(12):
		return g.firstByColumn(outer, kinds)
	case g.oneIn(24):
		// Without the subquery, PostgreSQL 15 fails where an index serves min or max.
		return "SELECT * FROM (" + g.selection(outer, kinds) + ") q" + g.orderBy(1) + " FETCH FIRST 2 ROWS WITH TIES"
	case g.oneIn(16):
		return "SELECT DISTINCT ON (1)" + strings.TrimPrefix(g.selection(outer, kinds), "SELECT") + g.orderBy(len(kinds))
	case g.oneIn(10):
		return "SELECT DISTINCT" + strings.TrimPrefix(g.selection(outer, kinds), "SELECT")
	}
	return g.selection(outer, kinds)
}

// firstByColumn returns a query whose order an index may have. It selects only what that order decides.
func (g *Generator) firstByColumn(outer scope, kinds []kind) string {
	from, s := g.source(outer)
	keys := times(pick(g, 1, 1, 2), func() column { return pick(g, s[0], pick(g, s...)) })
	items := make([]string, len(kinds))
	for i, k := range kinds {
		items[i] = fmt.Sprint(g.leaf(keys, k), " AS c", i)
	}
	order := each(keys, func(c column) string { return c.sql + g.direction() })
	return "SELECT " + list(items) + from + " ORDER BY " + list(order) + " LIMIT " + pick(g, "1", "2", "5")
}

func (g *Generator) orderBy(columns int) string {
	keys := make([]string, columns)
	for i := range keys {
		keys[i] = fmt.Sprint(i+1, g.direction())
	}
	return " ORDER BY " + list(keys)
}

func (g *Generator) with(outer scope, kinds []kind) string {
	own := append([]kind{integer}, g.kinds(2)...)
	t, recursive := derived(g.name("w"), own), ""
	body := g.query(outer, own)
	if g.Recursion && g.oneIn(2) {
		columns, other := t.as(t.name), pick(g, g.tables...)
		next := slices.Concat([]string{t.name + ".c0 + 1"}, columns[1:].names())
		recursive, body = "RECURSIVE ", fmt.Sprintf("(%s) UNION SELECT %s FROM %s JOIN %s e ON %s.c0 = e.%s",
			body, list(next), t.name, other.name, t.name, pick(g, "id", "a", "b"))
	}
	g.common = append(g.common, t)
	defer func() { g.common = g.common[:len(g.common)-1] }()
	return fmt.Sprintf("WITH %s%s AS %s(%s) %s",
		recursive, t.name, pick(g, "", "", "MATERIALIZED "), body, g.selection(outer, kinds))
}

// selection returns a SELECT with no ORDER BY.
func (g *Generator) selection(outer scope, kinds []kind) string {
	from, s := g.source(outer)
	if g.oneIn(4) {
		var clauses string
		clauses, s = g.grouping(s, kinds)
		from += clauses
	}
	windowed, items := g.oneIn(6), make([]string, len(kinds))
	for i, k := range kinds {
		switch {
		case windowed && (i == 0 || g.oneIn(3)):
			items[i] = g.window(s, k, i == 0 && g.oneIn(2))
		case g.oneIn(8):
			items[i] = g.expr(slices.Concat(s, outer), k, 2)
		default:
			items[i] = g.expr(s, k, 2)
		}
		items[i] += fmt.Sprint(" AS c", i)
	}
	return "SELECT " + list(items) + from
}

// source returns FROM and WHERE clauses, and the columns that they give.
func (g *Generator) source(outer scope) (clauses string, s scope) {
	from, s := g.joined(outer)
	var tests []string
	for g.budget > 0 && g.oneIn(6) {
		item, more := g.joined(outer)
		from, tests, s = from+", "+item, append(tests, "("+g.tie(s, more)+")"), slices.Concat(s, more)
	}
	if len(outer) > 0 && !g.oneIn(6) {
		tests = append(tests, "("+g.tie(s, outer)+")")
	}
	if g.oneIn(3) {
		tests = append(tests, g.condition(s))
	}
	if len(tests) > 0 {
		from += " WHERE " + strings.Join(tests, " AND ")
	}
	return " FROM " + from, s
}

func (g *Generator) joined(outer scope) (sql string, s scope) {
	sql, s = g.relation(outer)
	for g.budget > 0 && g.oneIn(3) {
		var item, on string
		var more scope
		join := pick(g, "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN",
			"JOIN LATERAL", "LEFT JOIN LATERAL")
		switch {
		case strings.HasSuffix(join, "LATERAL"):
			item, more = g.derived(slices.Concat(s, outer))
			on = pick(g, "true", g.tie(s, more))
		case join == "FULL JOIN": // PostgreSQL wants an equality
			item, more = g.table()
			on = s[0].sql + " = " + g.leaf(more, integer) +
				g.sometimes(3, func() string { return " AND " + g.fill("({x} {op} {x})", slices.Concat(s, more), g.kind(), 0) })
		default:
			item, more = g.joined(outer)
			on = g.tie(s, more)
			on += g.sometimes(4, func() string { return " AND " + g.condition(slices.Concat(s, more, outer)) })
		}
		sql, s = fmt.Sprintf("(%s %s %s ON %s)", sql, join, item, on), slices.Concat(s, more)
	}
	return sql, s
}

// relation returns an item of FROM whose first column is an integer.
func (g *Generator) relation(outer scope) (sql string, s scope) {
	switch {
	case g.budget > 0 && g.oneIn(4):
		return g.derived(outer)
	case g.oneIn(24):
		t := derived(g.name("r"), []kind{integer, g.kind()})
		row := func() string {
			return "(" + list(each(t.columns, func(c column) string { return g.constant(c.kind) })) + ")"
		}
		return "(VALUES " + list(times(3, row)) + ") " + t.name + "(c0, c1)", t.as(t.name)
	case g.oneIn(24):
		t := derived(g.name("r"), []kind{integer})
		return "generate_series(0, " + g.leaf(outer, integer) + " % 5) " + t.name + "(c0)", t.as(t.name)
	}
	return g.table()
}

func (g *Generator) table() (sql string, s scope) {
	g.budget--
	t, alias := pick(g, g.tables...), g.name("r")
	if len(g.common) > 0 && !g.oneIn(3) {
		t = pick(g, g.common...)
	}
	return t.name + " " + alias, t.as(alias)
}

func (g *Generator) derived(outer scope) (sql string, s scope) {
	kinds := append([]kind{integer}, g.kinds(3)...)
	t := derived(g.name("r"), kinds)
	return "(" + g.query(outer, kinds) + ") " + t.name, t.as(t.name)
}

// derived returns the table that a query of some kinds gives.
func derived(name string, kinds []kind) table {
	t := table{name: name}
	for i, k := range kinds {
		t.columns = append(t.columns, column{sql: fmt.Sprint("c", i), kind: k})
	}
	return t
}
