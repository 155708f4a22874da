// Package sqlgen owns the making of random SQL for tests: schemas, rows, queries and writes. A seed decides
// all of it. What a statement does depends only on the rows, never on the plan, so any two engines must
// agree. Queries never fail, and writes fail only by breaking a constraint. Only tests may import it.
package sqlgen

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// Generator makes statements over one schema.
type Generator struct {
	// Recursion lets queries use WITH RECURSIVE.
	Recursion bool

	random *rand.Rand
	tables []table

	names  int     // that have been given out in this statement
	budget int     // the relations that it may still read, which bounds its cost
	common []table // the common table expressions in scope
}

// kind is a type. Every numeric has one decimal place, so that equal values are written alike.
type kind string

const (
	integer kind = "int"
	text    kind = "text"
	decimal kind = "numeric(12,1)"
	boolean kind = "bool"
)

type table struct {
	name    string
	columns []column
	key     []string // the primary key, if there is one
}

type column struct {
	sql  string // its name, or any expression that stands for it
	kind kind
	own  bool // it is an aggregate or a window call, which a subquery cannot see
}

// scope is the columns that an expression may read.
type scope []column

// New returns the generator of a seed.
func New(seed uint64) *Generator {
	g := &Generator{random: rand.New(rand.NewPCG(seed, 0))}
	for i, key := range [][]string{{"id"}, {"id"}, {"id", "a"}, nil} {
		g.tables = append(g.tables, table{name: fmt.Sprint("t", i), key: key, columns: []column{
			{sql: "id", kind: integer}, {sql: "a", kind: integer}, {sql: "b", kind: integer},
			{sql: "s", kind: text}, {sql: "n", kind: decimal}, {sql: "f", kind: boolean},
		}})
	}
	return g
}

// Tables returns the names of the tables.
func (g *Generator) Tables() []string { return each(g.tables, func(t table) string { return t.name }) }

// Schema returns the statements that create the tables and their indexes. It is called once.
func (g *Generator) Schema() (statements []string) {
	for _, t := range g.tables {
		parts := each(t.columns, func(c column) string { return c.sql + " " + string(c.kind) })
		if t.key != nil {
			parts = append(parts, "PRIMARY KEY ("+list(t.key)+")")
		}
		statements = append(statements, "CREATE TABLE "+t.name+" ("+list(parts)+")")
		for range g.random.IntN(4) {
			statements = append(statements, "CREATE INDEX ON "+t.name+" "+pick(g,
				"(a)", "(b)", "(a, b)", "(b, s)", "(s)", "(n)", "(f, a)", "(id)", "((a + b))", "(upper(s))",
				"(a) WHERE f", "(b) WHERE a IS NOT NULL", "(s) WHERE b > 1"))
		}
	}
	return statements
}

// Rows returns statements that give the empty tables their first rows. They do not fail.
func (g *Generator) Rows() (statements []string) {
	for _, t := range g.tables {
		if count := 4 + g.random.IntN(maxID); !g.oneIn(20) {
			statements = append(statements, "INSERT INTO "+t.name+" VALUES "+g.rows(t, count)+" ON CONFLICT DO NOTHING")
		}
	}
	return statements
}

// begin starts a statement.
func (g *Generator) begin(relations int) { g.names, g.budget, g.common = 0, relations, nil }

func (g *Generator) name(prefix string) string {
	g.names++
	return fmt.Sprint(prefix, g.names)
}

func (g *Generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

// sometimes returns the result of f one time in n, and otherwise nothing.
func (g *Generator) sometimes(n int, f func() string) string {
	if g.oneIn(n) {
		return f()
	}
	return ""
}

func (g *Generator) kind() kind {
	return pick(g, integer, integer, integer, integer, text, decimal, boolean)
}

func (g *Generator) kinds(most int) []kind { return times(1+g.random.IntN(most), g.kind) }

// as returns t's columns under an alias.
func (t table) as(alias string) scope {
	return each(t.columns, func(c column) column { return column{sql: alias + "." + c.sql, kind: c.kind} })
}

func (s scope) of(k kind) scope {
	return slices.DeleteFunc(slices.Clone(s), func(c column) bool { return c.kind != k })
}

// inherited returns what a subquery sees of s.
func (s scope) inherited() scope {
	return slices.DeleteFunc(slices.Clone(s), func(c column) bool { return c.own })
}

func (s scope) names() []string { return each(s, func(c column) string { return c.sql }) }

func pick[T any](g *Generator, choices ...T) T { return choices[g.random.IntN(len(choices))] }

func each[T, U any](items []T, f func(T) U) []U {
	results := make([]U, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}

func times[T any](n int, f func() T) []T {
	return each(make([]struct{}, n), func(struct{}) T { return f() })
}

func list(items []string) string { return strings.Join(items, ", ") }
