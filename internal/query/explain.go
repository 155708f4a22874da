package query

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// Explain returns a statement's plan as a tree, a line for each node.
func Explain(s *plan.Statement) []string { return explain(s, nil) }

// Analyze returns a program that counts the rows of each node, and an Explain that shows those counts.
func Analyze(s *plan.Statement) (*Program, func() []string) {
	counts := map[plan.Node]*int64{}
	return compile(s, counts), func() []string { return explain(s, counts) }
}

func (c compiler) counted(n plan.Node, next step) step {
	count := cmp.Or(c.counts[n], new(int64))
	c.counts[n] = count
	return func() error {
		*count++
		return next()
	}
}

type explainer struct {
	names  []string // by column
	counts map[plan.Node]*int64
	lines  []string
	shared bool // it is beneath a Gather
}

func explain(s *plan.Statement, counts map[plan.Node]*int64) []string {
	x := explainer{names: columnNames(s), counts: counts}
	x.tree(s.Root, "", "")
	return x.lines
}

// columnNames qualifies the columns of tables if there are several, and numbers those that have no name.
func columnNames(s *plan.Statement) []string {
	names := make([]string, len(s.Columns))
	for id, column := range s.Columns {
		if names[id] = column.Name; column.Name == "" || column.Name == "?column?" {
			names[id] = fmt.Sprintf("#%d", id)
		}
	}
	var scans []*plan.Scan
	plan.Walk(s.Root, func(n plan.Node) {
		if scan, ok := n.(*plan.Scan); ok {
			scans = append(scans, scan)
		}
	})
	for _, scan := range scans {
		for slot, id := range scan.Columns {
			if name := scan.Relation.Columns[slot].Name; name != "" && len(scans) > 1 {
				names[id] = cmp.Or(scan.Alias, scan.Relation.Name) + "." + name
			}
		}
	}
	return names
}

func (x *explainer) tree(n plan.Node, indent, label string) {
	line := indent + label + x.describe(n)
	if !x.shared {
		line += whereabouts(n)
	}
	if _, ok := n.(*plan.Gather); ok {
		x.shared = true
		defer func() { x.shared = false }()
	}
	if count := x.counts[n]; count != nil {
		line += fmt.Sprintf("  (rows=%d)", *count)
	}
	x.lines = append(x.lines, line)
	indent += "  "
	if _, ok := n.(*plan.Scan); ok {
		return // its subqueries are those of the filter above it
	}
	for _, input := range plan.Inputs(n) {
		x.tree(input, indent, "")
	}
	plan.Exprs(n, func(e *expr.Expr) {
		plan.Subqueries(e, func(q *plan.Subquery) {
			if q.Outer().Empty() {
				x.tree(q.Root, indent, "Once: ")
			} else {
				x.tree(q.Root, indent, "Each row: ")
			}
		})
	})
}

func (x *explainer) name(id expr.ColumnID) string { return x.names[id] }

func (x *explainer) expr(e *expr.Expr) string { return expr.Format(e, x.name) }

// clause returns a keyword and an expression, or nothing if there is no expression.
func (x *explainer) clause(keyword string, e *expr.Expr) string {
	if e == nil {
		return ""
	}
	return " " + keyword + " " + x.expr(e)
}

// list returns an opening and then some items, or nothing if there are no items.
func list[T any](opening string, items []T, format func(T) string) string {
	if len(items) == 0 {
		return ""
	}
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = format(item)
	}
	return opening + strings.Join(texts, ", ")
}
