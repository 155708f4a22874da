package bind

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Results are tested by the scripts of package transcript. These tests are of what those cannot show.

const ordersID, itemsID, wideID = catalog.FirstUserID, catalog.FirstUserID + 1, catalog.FirstUserID + 2

func testContext() Context {
	table := func(id catalog.ID, name string, columns ...string) *catalog.Relation {
		r := &catalog.Relation{ID: id, Schema: catalog.PublicSchema, Name: name, Kind: catalog.Table}
		r.Indexes = []catalog.Index{{Parts: []catalog.IndexPart{{}}, Unique: true, Constraint: true}}
		for _, name := range columns {
			r.Columns = append(r.Columns, catalog.Column{Name: name, Type: value.Int4.Type()})
		}
		return r
	}
	return Context{Path: []string{catalog.PublicSchema}, Catalog: catalog.New(
		table(ordersID, "orders", "id", "total", "status"),
		table(itemsID, "items", "id", "price"),
		table(wideID, "wide", strings.Split(repeated(1000, ",", "c%d"), ",")...),
	)}
}

// repeated joins copies of a pattern, in which each %d is the copy's number.
func repeated(count int, separator, pattern string) string {
	parts := make([]string, count)
	for i := range parts {
		parts[i] = strings.ReplaceAll(pattern, "%d", fmt.Sprint(i))
	}
	return strings.Join(parts, separator)
}

func parse(t testing.TB, text string) sql.Statement {
	statements, err := sql.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return statements[0]
}

func mustBind(t *testing.T, text string) *plan.Statement {
	bound, err := testContext().Statement(parse(t, text))
	if err != nil {
		t.Fatalf("%.100s: %v", text, err)
	}
	return bound
}

func TestErrorsPointAndSuggest(t *testing.T) {
	for _, c := range []struct{ text, at, hint string }{
		{"SELECT totl FROM orders", "totl", `"total"`},
		{"SELECT o.staus FROM orders o", "o.staus", `"status"`},
		{"SELECT 1 FROM ordrs", "ordrs", `"orders"`},
		{"SELECT itms.id FROM items", "itms", `"items"`},
		{"SELECT orders.id FROM orders o", "orders.id", `alias "o"`},
		{"SELECT 1 FROM orders, (SELECT orders.id) s", "orders.id", "cannot be referenced"},
		{"SELECT cuont(id) FROM orders", "cuont", `"count"`},
		{"UPDATE items SET prise = 1", "prise", `"price"`},
		{"SELECT sum(total), total + 1 FROM orders", "total + 1", ""},
		{"INSERT INTO items VALUES (1, 2), (3, 'x')", "'x'", ""},
	} {
		_, err := testContext().Statement(parse(t, c.text))
		if err == nil {
			t.Fatalf("%s: no error", c.text)
		}
		if e := sqlerr.From(err); e.Position != strings.Index(c.text, c.at)+1 || !strings.Contains(e.Hint, c.hint) {
			t.Errorf("%s: %v at %d, hint %q", c.text, e, e.Position, e.Hint)
		}
	}
}

func TestParameterTypes(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT $1":                       "[text]",
		"SELECT $1 UNION SELECT 1":        "[integer]",
		"INSERT INTO items SELECT $1, $2": "[integer integer]",
		"SELECT 1 FROM items WHERE id IN ($1, $2) AND price = ANY ($3) LIMIT $4": "[integer integer integer[] bigint]",
	} {
		if got := fmt.Sprint(mustBind(t, text).Params); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"SELECT $1 IS NULL", "SELECT $2::int"} {
		if _, err := testContext().Statement(parse(t, text)); !sqlerr.Is(err, sqlerr.IndeterminateDatatype) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestReadsAndWrites(t *testing.T) {
	bound := mustBind(t, `WITH gone AS (DELETE FROM items RETURNING id)
		INSERT INTO orders SELECT id FROM gone RETURNING (SELECT c1 FROM wide)`)
	if !slices.Equal(bound.Reads, []catalog.ID{itemsID, wideID}) ||
		!slices.Equal(bound.Writes, []catalog.ID{itemsID, ordersID}) {
		t.Errorf("reads %v, writes %v", bound.Reads, bound.Writes)
	}
}

func TestDefinitionRecordsWhatItReads(t *testing.T) {
	q := parse(t, "SELECT items.* FROM orders JOIN items USING (id) WHERE status > 0").(*sql.Query)
	d, _, err := testContext().DefineQuery(q)
	if err != nil {
		t.Fatal(err)
	}
	if len(d.Uses) != 2 || !slices.Equal(d.Uses[0].Read, []int{0, 2}) || !slices.Equal(d.Uses[1].Read, []int{0, 1}) {
		t.Errorf("uses %+v", d.Uses)
	}
}

func TestNestingIsBounded(t *testing.T) {
	for _, targets := range []string{"", "1"} {
		text := "WITH t0 AS (SELECT " + targets + ")"
		for i := range 40 {
			text += fmt.Sprintf(", t%d AS (SELECT %s FROM t%d a, t%[3]d b)", i+1, targets, i)
		}
		if _, err := testContext().Statement(parse(t, text+" TABLE t40")); !sqlerr.Is(err, sqlerr.StatementTooComplex) {
			t.Error(err)
		}
	}
}

// Twice the text must take no more than about twice the allocations.
func TestWorkIsLinear(t *testing.T) {
	c := testContext()
	for i, text := range []func(n int) string{
		func(n int) string { return "INSERT INTO items VALUES " + repeated(n, ",", "(%d, DEFAULT)") },
		func(n int) string { return "SELECT 1 FROM items WHERE " + repeated(n, " OR ", "id = %d") },
		func(n int) string { return "SELECT " + repeated(n, ",", "sum(c%d)") + " FROM wide" },
		func(n int) string {
			return fmt.Sprintf("SELECT %s FROM wide GROUP BY %[1]s", repeated(n, ",", "c%d + 1"))
		},
		func(n int) string {
			return "SELECT " + strings.Repeat("(", n) + "true" + strings.Repeat(" BETWEEN false AND true)", n)
		},
	} {
		allocations := func(n int) float64 {
			statement := parse(t, text(n))
			return testing.AllocsPerRun(1, func() {
				if _, err := c.Statement(statement); err != nil {
					t.Fatal(err)
				}
			})
		}
		if small, large := allocations(200), allocations(400); large > 2.2*small {
			t.Errorf("case %d: %v allocations, then %v", i, small, large)
		}
	}
}

func BenchmarkPointQuery(b *testing.B) {
	c, statement := testContext(), parse(b, "SELECT total FROM orders WHERE id = 7")
	b.ReportAllocs()
	for b.Loop() {
		if _, err := c.Statement(statement); err != nil {
			b.Fatal(err)
		}
	}
}
