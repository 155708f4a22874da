package sqlgen

import (
	"fmt"
	"slices"
)

// Transaction returns a few writes, to be run between BEGIN and COMMIT.
func (g *Generator) Transaction() []string { return times(1+g.random.IntN(4), g.Write) }

// Write returns an INSERT, UPDATE or DELETE. However many are run, the tables stay small.
func (g *Generator) Write() string {
	g.begin(g.random.IntN(3))
	t := pick(g, g.tables...)
	var sql string
	switch g.random.IntN(8) {
	case 0, 1, 2, 3:
		sql = g.insert(t)
	case 4, 5, 6:
		sql = g.update(t)
	default:
		sql = "DELETE FROM " + t.name + g.targets(t, " USING ")
	}
	return sql + g.sometimes(3, func() string { return " RETURNING " + t.name + ".*" })
}

func (g *Generator) rows(t table, count int) string {
	return list(times(count, func() string {
		return "(" + list(each(t.columns, func(c column) string {
			if c.sql == "id" {
				return g.id()
			}
			if slices.Contains(t.key, c.sql) {
				return pick(g, "1", "2")
			}
			return g.constant(c.kind)
		})) + ")"
	}))
}

func (g *Generator) insert(t table) string {
	rows := "VALUES " + g.rows(t, 1+g.random.IntN(3))
	if t.key == nil {
		if g.oneIn(3) { // copies of rows that it has, or of another table's
			rows = "SELECT * FROM " + pick(g, g.tables...).name + " WHERE id = " + g.id()
		}
		return fmt.Sprintf("INSERT INTO %s SELECT * FROM (%s) v WHERE (SELECT count(*) FROM %s) < %d",
			t.name, rows, t.name, maxID)
	}
	sql := "INSERT INTO " + t.name + " " + rows
	switch g.random.IntN(6) {
	case 0:
		return sql
	case 1, 2:
		return sql + " ON CONFLICT DO NOTHING"
	}
	s := slices.Concat(t.as(t.name), t.as("excluded"))
	g.budget = 0
	return sql + " ON CONFLICT (" + list(t.key) + ") DO UPDATE" + g.assignments(t, s) +
		g.sometimes(3, func() string { return " WHERE " + g.condition(s) })
}

func (g *Generator) update(t table) string {
	if g.oneIn(6) { // with other changes of keys, whether one is taken would depend on the order of rows
		return "UPDATE " + t.name + " SET id = " + g.id() + " WHERE id = " + g.id()
	}
	return "UPDATE " + t.name + g.assignments(t, t.as(t.name)) + g.targets(t, " FROM ")
}

// assignments sets columns outside the key, and keeps their values within small domains.
func (g *Generator) assignments(t table, s scope) string {
	var parts []string
	for _, i := range g.random.Perm(len(t.columns) - 2)[:1+g.random.IntN(2)] {
		c := t.columns[2+i]
		if c.sql == "b" && len(t.key) < 2 && g.oneIn(2) {
			c.sql = "a"
		}
		form := map[kind]string{integer: "%s = %s %% 6", text: "%s = left(%s, 3)", decimal: "%s = %s %% 4", boolean: "%s = %s"}
		parts = append(parts, fmt.Sprintf(form[c.kind], c.sql, g.expr(s, c.kind, 2)))
	}
	return " SET " + list(parts)
}

// targets returns the clauses that choose the rows to change.
func (g *Generator) targets(t table, using string) string {
	s := t.as(t.name)
	switch g.random.IntN(4) {
	case 0, 1:
		return " WHERE id = " + g.id()
	case 2:
		other, more := g.table()
		return using + other + " WHERE (" + g.tie(s, more) + ") AND " + g.condition(slices.Concat(s, more))
	}
	return " WHERE " + g.condition(s)
}
