package sql

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// shape prints a tree without its positions, source texts and zero fields.
func shape(v reflect.Value) string {
	var parts []string
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return shape(v.Elem())
	case reflect.Slice:
		for i := range v.Len() {
			parts = append(parts, shape(v.Index(i)))
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			if !value.IsZero() && field.Name != "Source" && field.Name != "Pos" {
				if part := shape(value); part != "()" {
					parts = append(parts, field.Name+"="+part)
				}
			}
		}
	default:
		return fmt.Sprint(v)
	}
	return "(" + strings.Join(parts, " ") + ")"
}

func parseOne[S Statement](t *testing.T, text string) S {
	t.Helper()
	statements, err := Parse(text)
	if err != nil || len(statements) != 1 {
		t.Fatalf("%.100s: %d statements, %v", text, len(statements), err)
	}
	return statements[0].(S)
}

func validStatements(t testing.TB) (statements []string) {
	script, err := os.ReadFile("testdata/valid.sql")
	if err != nil {
		t.Fatal(err)
	}
	for s, rest, ok := Cut(string(script)); ok; s, rest, ok = Cut(rest) {
		statements = append(statements, s)
	}
	return statements
}

func TestValidStatements(t *testing.T) {
	for _, text := range validStatements(t) {
		if source := parseOne[Statement](t, " ; "+text+" -- end").SQL(); source != text {
			t.Errorf("%s: source is %s", text, source)
		}
	}
}

func TestEquivalentForms(t *testing.T) {
	for _, c := range [][2]string{
		{"SELECT a OR b AND NOT c = d IS NULL", "SELECT a OR (b AND (NOT ((c = d) IS NULL)))"},
		{"SELECT a || b + c * -d ^ e::int", "SELECT a || (b + (c * ((-d) ^ (e::int4))))"},
		{"SELECT a = b BETWEEN c AND d AND e", "SELECT (a = (b BETWEEN c AND d)) AND e"},
		{"SELECT a - b - c, @ a + b, a<-1, a!=b", "SELECT (a - b) - c, @ (a + b), a < (-1), a <> b"},
		{"SELECT - - 1, -1::text, a OPERATOR(pg_catalog.*) b + c", "SELECT 1, -(1::text), a * (b + c)"},
		{"SELECT a NOT ILIKE b ESCAPE c, a SIMILAR TO b", "SELECT a !~~* like_escape(b, c), a ~ similar_to_escape(b)"},
		{"SELECT a NOT IN ((SELECT 1)), a NOTNULL", "SELECT NOT a = ANY (SELECT 1), a IS NOT NULL"},
		{"SELECT a AT TIME ZONE b + c, (a, b) OVERLAPS (c, d)", `SELECT timezone(b, a) + c, "overlaps"(a, b, c, d)`},
		{"SELECT extract(YEAR FROM a), position(a IN b)", `SELECT "extract"('year', a), "position"(b, a)`},
		{"SELECT substring(a FOR b), trim(LEADING a FROM b)", "SELECT substring(a, 1, b::int), ltrim(b, a)"},
		{"SELECT a::double precision, a::float(24), a::char", "SELECT a::float8, a::float4, a::bpchar(1)"},
		{"SELECT timestamp(3) with time zone 'x', char 'x'", "SELECT 'x'::timestamptz(3), 'x'::bpchar"},
		{"SELECT interval '1' day to second(2), date 'x'", "SELECT '1'::interval day to second(2), 'x'::date"},
		{`SELECT E'a\'\x41\101\u00e9\\', U&'!D83D!DE00!!' UESCAPE '!'`, `SELECT $$a'AAé\$$, '😀!'`},
		{"SELECT 'a' -- c\n 'b''', $x$ $$ $x$ /* /* */ */", "SELECT $$ab'$$, ' $$ '"},
		{`SELECT ÉA, U&"\0061", ` + strings.Repeat("é", 40), `SELECT "Éa", a, ` + strings.Repeat("é", 31)},
		{"TABLE a UNION TABLE b INTERSECT TABLE c LIMIT 1", "(TABLE a UNION (TABLE b INTERSECT TABLE c)) FETCH NEXT ROW ONLY"},
		{"SELECT * FROM t ORDER BY a, b DESC", "TABLE t ORDER BY a NULLS LAST, b DESC NULLS FIRST"},
		{"UPDATE t SET (a, b) = (1, 2)", "UPDATE t SET a = 1, b = 2"},
		{"COPY t TO STDOUT CSV HEADER FORCE QUOTE a", "COPY t TO STDOUT (FORMAT csv, HEADER, FORCE_QUOTE (a))"},
		{"SET LOCAL TIME ZONE INTERVAL '-02:30' HOUR TO MINUTE", `SET LOCAL "TimeZone" = -2.5`},
		{"SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY", "SET default_transaction_read_only TO on"},
		{"FETCH LAST c", "FETCH ABSOLUTE -1 FROM c"},
	} {
		got, want := shape(reflect.ValueOf(parseOne[Statement](t, c[0]))), shape(reflect.ValueOf(parseOne[Statement](t, c[1])))
		if got != want {
			t.Errorf("%s:\n got %s\nwant %s", c[0], got, want)
		}
	}
}

func TestStoredSources(t *testing.T) {
	table := parseOne[*CreateTable](t, "CREATE TABLE t (a int DEFAULT 1 + 2 NOT NULL CHECK ( a > 0 /* c */ ))")
	index := parseOne[*CreateIndex](t, "CREATE INDEX ON t (lower(a) DESC, (a + 1)) WHERE (a) AND b")
	got := []string{table.Columns[0].Default.Source, table.Constraints[0].Check.Source, index.Keys[0].Source,
		index.Keys[1].Source, index.Where.Source}
	want := []string{"1 + 2", "a > 0", "lower(a)", "a + 1", "(a) AND b"}
	for _, query := range []string{"(TABLE a) UNION (TABLE b)", "WITH a AS (TABLE b) (TABLE a)", "(TABLE a) LIMIT 1"} {
		got = append(got, parseOne[*CreateSubscription](t, "CREATE SUBSCRIPTION s AS "+query+" WITH (a = 1)").Query.Source)
		want = append(want, query)
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// In each case, ‸ marks where the error points.
func TestErrors(t *testing.T) {
	for marked, want := range map[string]string{
		"‸SELCT 1":                              `42601 syntax error at or near "SELCT" Did you mean "SELECT"?`,
		"CREATE ‸TABEL t":                       `42601 syntax error at or near "TABEL" Did you mean "TABLE"?`,
		"SELECT 1 +‸":                           "42601 syntax error at end of input",
		"SELECT a < b ‸< c":                     "42601",
		"SELECT 1 ‸day":                         "42601",
		"SELECT * FROM (t‸)":                    "42601",
		"SELECT ‸1x":                            "42601 trailing junk",
		"SELECT ‸'a":                            "42601 unterminated quoted string",
		"SELECT ‸/* /* */":                      "42601 unterminated /* comment",
		`SELECT ‸""`:                            "42601 zero-length",
		`SELECT ‸E'\xff'`:                       "22021",
		`SELECT ‸E'\u12'`:                       "22025",
		`SELECT ‸U&'\D800'`:                     "42601 invalid Unicode surrogate pair",
		"SELECT '\xc3'":                         "22021",
		"SELECT \x00":                           "22021",
		"SELECT ‸$0":                            "42P02",
		"(SELECT 1 LIMIT 1) ‸LIMIT 2":           "42601 multiple LIMIT",
		"SELECT f() OVER (‸ROWS 1 FOLLOWING)":   "42P20",
		"CREATE TABLE t (a int NULL ‸NOT NULL)": "42601 conflicting",
		"CREATE TABLE t (a int ‸REFERENCES u)":  "0A000 a foreign key",
		"CREATE TABLE t (a int) PARTITION BY ‸LIST (a)": "0A000 PARTITION BY LIST",
		"CREATE ‸TEMP TABLE t ()":                       "0A000 CREATE TEMPORARY TABLE",
		"ALTER TABLE t ‸INHERIT u":                      "0A000 ALTER TABLE ... INHERIT U",
		"COPY t FROM ‸'file'":                           "0A000 COPY with a file",
		"GRANT ALL ON ‸DATABASE d TO me":                "0A000 a privilege on DATABASE",
	} {
		_, err := Parse(strings.Replace(marked, "‸", "", 1))
		if err == nil {
			t.Errorf("%s: parses", marked)
			continue
		}
		e := sqlerr.From(err)
		if got := fmt.Sprint(e.Code, " ", e.Message, " ", e.Hint); !strings.HasPrefix(got, want) ||
			e.Position != strings.Index(marked, "‸")+1 {
			t.Errorf("%s: %s at %d, want %s", marked, got, e.Position, want)
		}
	}
}

func TestDepth(t *testing.T) {
	nest := func(prefix, open, core, shut string, n int) string {
		return prefix + strings.Repeat(open, n) + core + strings.Repeat(shut, n)
	}
	for _, c := range [][4]string{
		{"SELECT ", "(", "1", ")"}, {"", "(", "SELECT 1", ")"}, {"SELECT ", "NOT ", "a", ""}, {"SELECT ", "", "1", "+1"},
		{"SELECT ", "", "1", "::int"}, {"SELECT ", "", "(a)", ".b"}, {"SELECT ARRAY", "[", "1", "]"},
		{"", "", "SELECT 1", " UNION SELECT 1"}, {"SELECT FROM ", "", "t", " JOIN t ON a"}, {"SELECT FROM ", "", "t", ", t"},
		{"SELECT FROM ", "(", "SELECT 1", ")"}, {"SELECT FROM ", "t JOIN ", "t", " ON a"},
		{"", "WITH a AS (", "TABLE t", ") TABLE t"}, {"SELECT GROUP BY ", "GROUPING SETS (", "a", ")"},
	} {
		parseOne[Statement](t, nest(c[0], c[1], c[2], c[3], MaxDepth/2))
		if _, err := Parse(nest(c[0], c[1], c[2], c[3], MaxDepth+1)); !sqlerr.Is(err, sqlerr.StatementTooComplex) {
			t.Errorf("%q: %v", c, err)
		}
	}
	chains := nest("SELECT ", "(", "1", ")"+strings.Repeat("+1", 50), 50)
	if _, err := Parse(chains); !sqlerr.Is(err, sqlerr.StatementTooComplex) {
		t.Errorf("chains within chains: %v", err)
	}
	for _, c := range [][3]string{{"SELECT a", " AND b OR a = 1", ""}, {"SELECT a IN (1", ", 1", ")"}, {"VALUES (1)", ", (1)", ""}} {
		parseOne[*Query](t, c[0]+strings.Repeat(c[1], 10*MaxDepth)+c[2])
	}
}

func TestCut(t *testing.T) {
	for script, want := range map[string]string{
		"; -- c\n":                  "|| false",
		"a ';' $$;$$ (;) /*;*/; b;": "a ';' $$;$$ (;) /*;*/| b;| true",
		"1x; b":                     "1x| b| true",
		" a 'b;":                    "a 'b;|| false",
		"/* ;":                      "/* ;|| false",
	} {
		statement, rest, complete := Cut(script)
		if got := fmt.Sprint(statement, "|", rest, "| ", complete); got != want {
			t.Errorf("%q: got %q, want %q", script, got, want)
		}
	}
}

// FuzzParse checks that any text gives a user's error or statements whose sources mean the same, and that quoting holds.
func FuzzParse(f *testing.F) {
	for _, text := range validStatements(f) {
		f.Add(text)
	}
	f.Add(`SELECT E'\u00e9\7\'', U&"!0061" UESCAPE '!', $a$b$a$, N'a', 1.e+3 /* a */`)
	f.Fuzz(func(t *testing.T, text string) {
		Cut(text)
		statements, err := Parse(text)
		if err != nil && (sqlerr.Is(sqlerr.From(err), sqlerr.InternalError) || sqlerr.From(err).Position > len(text)+1) {
			t.Fatal(err)
		}
		for _, s := range statements {
			if again := parseOne[Statement](t, s.SQL()); shape(reflect.ValueOf(again)) != shape(reflect.ValueOf(s)) {
				t.Fatalf("the source %q means something else", s.SQL())
			}
		}
		if checkEncoding(text) != nil || text == "" {
			return
		}
		target := parseOne[*Query](t, "SELECT "+QuoteLiteral(text)+" AS "+QuoteIdentifier(text)).Body.(*Select).Targets[0]
		if target.Expr.(*Literal).Text != text || target.Alias != truncate(text, MaxNameBytes) {
			t.Fatalf("quoting gives %q and %q", target.Expr.(*Literal).Text, target.Alias)
		}
	})
}

func BenchmarkInsert(b *testing.B) {
	for b.Loop() {
		if _, err := Parse("INSERT INTO trades (id, symbol, price, size) VALUES (12345, 'ACME', 101.25, -300)"); err != nil {
			b.Fatal(err)
		}
	}
}
