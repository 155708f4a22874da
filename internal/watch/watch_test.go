package watch

import (
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func field(name string, t value.Type) pgconn.FieldDescription {
	return pgconn.FieldDescription{Name: name, DataTypeOID: t.OID()}
}

// feed shows lines of the form op|column|column, where ∅ is NULL.
func feed(t *testing.T, d display, lines ...string) {
	t.Helper()
	for _, line := range lines {
		parts := strings.Split(line, "|")
		columns := make([][]byte, len(parts)-1)
		for i, text := range parts[1:] {
			if text != "∅" {
				columns[i] = []byte(text)
			}
		}
		if err := d.show("p", parts[0], columns); err != nil {
			t.Fatal(err)
		}
	}
}

func TestJSONLines(t *testing.T) {
	var out strings.Builder
	feed(t, newJSONLines(&out, []pgconn.FieldDescription{
		field("n", value.Numeric.Type()), field("s", value.Text.Type()), field("j", value.JSON.Type()),
		field("n", value.Bool.Type().ArrayOf()),
	}), "insert|1.50|\"\x1b|{\"a\":\n 1}|{t,NULL}", "before|NaN||∅|{}", "update|-2|7|[]|∅", "reset|∅|∅|∅|∅", "commit")
	const want = `{"pos":"p","op":"insert","row":{"n":1.50,"s":"\"\u001b","j":{"a":1},"n_2":[true,null]}}
{"pos":"p","op":"update","old":{"n":"NaN","s":"","j":null,"n_2":[]},"row":{"n":-2,"s":"7","j":[],"n_2":null}}
{"pos":"p","op":"reset"}
`
	if out.String() != want {
		t.Errorf("got\n%s", out.String())
	}
}

type noScreen struct{}

func (noScreen) Size() (int, int)    { return 80, 24 }
func (noScreen) Draw([]string) error { return nil }
func (noScreen) Close() error        { return nil }

func TestLiveTable(t *testing.T) {
	for _, by := range []string{"2", "total", "sum( x )"} {
		query, err := Parse("select k, sum(x) as total from t group by k order by " + by + " desc nulls last; -- it")
		if err != nil {
			t.Fatal(err)
		}
		table := newLiveTable(noScreen{}, query, []pgconn.FieldDescription{
			field("k", value.Text.Type()), field("total", value.Int8.Type()),
		})
		feed(t, table, "insert|gone|1", "commit", "reset|∅|∅",
			"insert|a|9", "insert|b|∅", "insert|c|5", "insert|d|2", "insert|d|2", "insert|e|3", "commit",
			"before|c|5", "update|c|10", "delete|e|3", "commit", "insert|uncommitted|99")
		want := []string{" c |    10", " a |     9", " d |     2", " d |     2", "",
			"the first 4 of 5 rows, after 9 changes. Ctrl-C ends."}
		if got := table.frame(4)[4:]; !slices.Equal(got, want) {
			t.Errorf("by %s:\n%s", by, strings.Join(got, "\n"))
		}
		if err := table.close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestOnlyOneQueryIsWatched(t *testing.T) {
	for _, text := range []string{"", "select 1) with (snapshot = false) --", "select 1; drop table t", "delete from t"} {
		if _, err := Parse(text); !sqlerr.Is(err, sqlerr.SyntaxError) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
