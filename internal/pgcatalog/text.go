package pgcatalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// Definitions as text. An expression is shown as it was written, but for the parentheses and casts that clients
// expect PostgreSQL to put around it. A function that is given the number of no such object returns "".

// bare returns an expression without any parentheses around the whole of it.
func bare(text string) string {
	for strings.HasPrefix(text, "(") && strings.HasSuffix(text, ")") {
		inner := strings.TrimSpace(text[1 : len(text)-1])
		if _, err := sql.ParseExpr(inner); err != nil {
			break
		}
		text = inner
	}
	return text
}

func prettyIf(pretty bool, text string) string {
	if pretty {
		return bare(text)
	}
	return text
}

// enclosed returns an expression in one pair of parentheses, or in none if no operator could bind more tightly.
func enclosed(text string) string {
	text = bare(text)
	switch e, _ := sql.ParseExpr(text); e.(type) {
	case *sql.Literal, *sql.ColumnRef, *sql.Call, *sql.Cast, *sql.Case, *sql.Array, *sql.Subquery:
		return text
	}
	return "(" + text + ")"
}

// typedText is enclosed for a value of some type, which a quoted constant is cast to.
func typedText(text string, t value.Type) string {
	e, _ := sql.ParseExpr(text)
	if literal, ok := e.(*sql.Literal); ok && literal.Kind == sql.StringLiteral {
		return sql.QuoteLiteral(literal.Text) + "::" + choose(t.Is(value.Char), "bpchar", t.Plain().String())
	}
	return enclosed(text)
}

// rowText returns an expression over a relation's row, which may be nil, with the names that its columns have now.
func rowText(r *catalog.Relation, d *catalog.Definition) string {
	if d == nil {
		return ""
	}
	renamed := map[string]string{}
	for _, use := range d.Uses {
		for _, slot := range use.Read {
			if use.ID == r.ID && use.Columns[slot] != r.Columns[slot].Name {
				renamed[use.Columns[slot]] = r.Columns[slot].Name
			}
		}
	}
	return enclosed(sql.RenameColumns(d.SQL, renamed))
}

func (d *directory) defaultText(c *catalog.Column) string {
	switch {
	case c.Generated != nil:
		return rowText(d.Relation(c.Generated.Uses[0].ID), c.Generated)
	case c.Sequence == 0:
		return typedText(c.Default.SQL, c.Type)
	}
	s := d.Relation(c.Sequence)
	name := choose(s.Schema == catalog.PublicSchema, sql.QuoteIdentifier(s.Name), sql.QuoteName(s.Schema, s.Name))
	return "nextval(" + sql.QuoteLiteral(name) + "::regclass)"
}

func columnList(r *catalog.Relation, slots []int) string {
	names := make([]string, len(slots))
	for i, slot := range slots {
		names[i] = sql.QuoteIdentifier(r.Columns[slot].Name)
	}
	return strings.Join(names, ", ")
}

func (x index) partText(p catalog.IndexPart) string {
	if p.Expr == nil {
		return columnList(x.on, []int{p.Slot})
	}
	text := rowText(x.on, p.Expr)
	e, _ := sql.ParseExpr(text)
	if _, isCall := e.(*sql.Call); isCall {
		return text
	}
	return "(" + bare(text) + ")"
}

func (x index) keyText() string {
	parts := make([]string, len(x.Parts))
	for i, p := range x.Parts {
		parts[i] = x.partText(p) + choose(p.Descending, " DESC", "")
		if p.NullsFirst != p.Descending {
			parts[i] += choose(p.NullsFirst, " NULLS FIRST", " NULLS LAST")
		}
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

func (x index) nullsText() string { return choose(x.NullsNotDistinct, " NULLS NOT DISTINCT", "") }

// indexText returns the statement that makes an index, or if place is not 0 that part of its key.
func (q *Inquirer) indexText(n oid, place int, pretty bool) string {
	x, found := q.directory().indexes[n]
	switch {
	case !found || place < 0 || place > len(x.Parts):
		return ""
	case place > 0:
		return x.partText(x.Parts[place-1])
	}
	return fmt.Sprintf("CREATE %sINDEX %s ON %s USING btree %s%s%s", choose(x.Unique, "UNIQUE ", ""), sql.QuoteIdentifier(x.Name),
		choose(pretty, q.className(x.on.ID), sql.QuoteName(x.on.Schema, x.on.Name)), x.keyText(), x.nullsText(),
		choose(x.Where != nil, " WHERE "+prettyIf(pretty, rowText(x.on, x.Where)), ""))
}

func (q *Inquirer) constraintText(n oid, pretty bool) string {
	if x, found := q.directory().indexes[n]; found && x.Constraint {
		return choose(x.primary(), "PRIMARY KEY", "UNIQUE") + x.nullsText() + " " + x.keyText()
	}
	p := q.directory().parts[n]
	if p.kind != checkPart {
		return ""
	}
	r := q.Catalog.Relation(p.relation)
	check := r.Checks[slices.IndexFunc(r.Checks, func(c catalog.Check) bool { return c.Name == p.name })]
	return "CHECK (" + prettyIf(pretty, rowText(r, check.Test)) + ")"
}

func (q *Inquirer) viewText(n oid, _ bool) string {
	if r := q.Catalog.Relation(n); r != nil && r.Query != nil && r.Kind != catalog.Rule {
		return " " + r.Query.SQL + ";"
	}
	return ""
}
