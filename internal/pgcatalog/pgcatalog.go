// Package pgcatalog owns pg_catalog and information_schema: relations and functions that describe a catalog as
// PostgreSQL describes its own. All are worked out from the catalog that they are given. It keeps no rows.
//
// A few relations are tables, whose rows are made here. The others are ordinary views over those.
package pgcatalog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

// relation declares a table or a view. Its columns are "name type" or "name type = source", with commas between them.
// They are only ever added to, at the end, and its ID never changes: users' views store both.
type relation struct {
	id      catalog.ID // PostgreSQL's, if that is fixed
	name    string     // with its schema, unless that is pg_catalog
	columns string

	// In a table, a source is a constant, and rows gives the values of the other columns.
	rows func(d *directory, add adder)
	// In a view, a source is an expression over from, and by default the column's name. Without from it has no rows.
	from string
}

// adder takes the values of one row, as Go's.
type adder func(values ...any)

// declared has each view after the relations that it reads.
var declared = slices.Concat(classTables, constraintTables, typeTables, routineTables, roleTables, dependencyTables,
	postgresViews, vacantViews, standardViews)

// keyOffset leads from a table's ID to that of its index.
const keyOffset = 8000

// Relations returns all that belong in every catalog. The tables are system views, keyed by a hidden first column.
var Relations = sync.OnceValue(func() (all []*catalog.Relation) {
	for _, d := range declared {
		r := &catalog.Relation{ID: d.id, Schema: catalog.PostgresSchema, Name: d.name, Kind: catalog.View}
		if schema, name, qualified := strings.Cut(d.name, "."); qualified {
			r.Schema, r.Name = schema, name
		}
		r.Access = r.Giving(catalog.Public, catalog.Select)
		if d.rows != nil {
			r.Kind, r.Columns = catalog.SystemView, []catalog.Column{{Type: value.Int8.Type()}}
			r.Indexes = []catalog.Index{{ID: d.id + keyOffset, Unique: true, Parts: []catalog.IndexPart{{Slot: 0}}}}
		} else {
			r.Query = d.query(all)
		}
		for _, c := range d.parseColumns() {
			r.Columns = append(r.Columns, c.Column)
		}
		all = append(all, r)
	}
	return all
})

func tableOf(id catalog.ID) *relation {
	for i := 0; id < catalog.FirstUserID && i < len(declared); i++ {
		if d := &declared[i]; d.id == id && d.rows != nil {
			return d
		}
	}
	return nil
}

// Has reports whether an ID is that of one of the tables.
func Has(id catalog.ID) bool { return tableOf(id) != nil }

// Rows returns those that one of the tables has under a catalog. If they are to be keyed, their keys count
// from 1, and otherwise are 0.
func Rows(c *catalog.Catalog, id catalog.ID, keyed bool) (rows []value.Row) {
	table := tableOf(id)
	row := []value.Value{value.Null}
	var open []int // the slots that have no constant
	for _, column := range table.parseColumns() {
		if column.source == "" {
			open = append(open, len(row))
		}
		row = append(row, column.constant())
	}
	table.rows(newDirectory(c), func(values ...any) {
		if len(values) != len(open) {
			panic(fmt.Sprintf("%d values for the %d columns of %s", len(values), len(open), table.name))
		}
		row[0] = valueOf(choose(keyed, len(rows)+1, 0))
		for i, v := range values {
			row[open[i]] = valueOf(v)
		}
		rows = append(rows, value.Pack(row...))
	})
	return rows
}

type column struct {
	catalog.Column
	source string
}

func (r *relation) parseColumns() (columns []column) {
	for _, text := range splitList(r.columns) {
		head, source, _ := strings.Cut(strings.TrimSpace(text), " = ")
		name, typeName, _ := strings.Cut(head, " ")
		columns = append(columns, column{catalog.Column{Name: name, Type: declaredType(typeName)}, source})
	}
	return columns
}

// splitList cuts a text at the commas that are not in parentheses.
func splitList(text string) []string {
	depth := 0
	return strings.FieldsFunc(text, func(c rune) bool {
		switch c {
		case '(':
			depth++
		case ')':
			depth--
		}
		return c == ',' && depth == 0
	})
}

func declaredType(name string) value.Type {
	element, array := strings.CutSuffix(name, "[]")
	element, vector := strings.CutSuffix(element, "vector")
	t, err := value.TypeNamed(element, nil)
	if err != nil {
		panic(err)
	}
	t.Array, t.Vector = array || vector, vector
	return t
}

func (c column) constant() value.Value {
	if c.source == "" || c.source == "NULL" {
		return value.Null
	}
	v, err := value.ParseText(strings.Trim(c.source, "'"), c.Type, time.UTC)
	if err != nil {
		panic(err)
	}
	return v
}

var relationName = regexp.MustCompile(`\b_?pg_\w+|information_schema\.\w+`)

// query returns the definition of a view over some earlier relations.
func (r *relation) query(earlier []*catalog.Relation) *catalog.Definition {
	var targets []string
	for _, c := range r.parseColumns() {
		if r.from == "" {
			c.source = "NULL"
		}
		targets = append(targets, fmt.Sprintf("(%s)::%s AS %s", cmp.Or(c.source, c.Name), c.Type, c.Name))
	}
	d := &catalog.Definition{Zone: "UTC"}
	d.SQL = "SELECT " + strings.Join(targets, ",\n  ") + "\nFROM " + cmp.Or(r.from, "(SELECT) AS nothing WHERE false")
	named := relationName.FindAllString(d.SQL, -1)
	for _, used := range earlier {
		use := catalog.Use{Name: used.Name, ID: used.ID, Columns: used.ColumnNames()}
		if slices.Contains(named, used.Schema+"."+used.Name) {
			use.Schema = used.Schema
		} else if !slices.Contains(named, used.Name) {
			continue
		}
		d.Uses = append(d.Uses, use)
	}
	return d
}

// valueOf converts one of Go's values. A nil slice is NULL.
func valueOf(v any) value.Value {
	switch v := v.(type) {
	case nil:
		return value.Null
	case value.Value:
		return v
	case bool:
		return value.Boolean(v)
	case string:
		return value.String(v)
	case int:
		return value.Int(int64(v))
	case int64:
		return value.Int(v)
	case oid:
		return value.Int(int64(v))
	case []string:
		return listOf(v)
	case []int:
		return listOf(v)
	case []oid:
		return listOf(v)
	}
	panic(fmt.Sprintf("no SQL value for a %T", v))
}

func listOf[T any](items []T) value.Value {
	if items == nil {
		return value.Null
	}
	values := make([]value.Value, len(items))
	for i, item := range items {
		values[i] = valueOf(item)
	}
	return value.List(value.Pack(values...))
}

// orNull returns NULL in place of an empty text.
func orNull(text string) value.Value {
	if text == "" {
		return value.Null
	}
	return value.String(text)
}

func choose[T any](test bool, then, otherwise T) T {
	if test {
		return then
	}
	return otherwise
}
