package transcript

import (
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// gives runs a statement, which must fail with a code, or succeed if that is empty.
func (e *embedded) gives(connection, statement string, code sqlerr.Code) answer {
	e.t.Helper()
	a := e.run(connection, statement)
	if a.code != string(code) {
		e.t.Fatalf("%s: got %q %s, want %q", statement, a.code, a.message, code)
	}
	return a
}

// logIn opens a connection as a client that knows its password.
func (e *embedded) logIn(connection, user string) error {
	verifier, _ := e.db.Verifier(user)
	s, err := e.db.Login(map[string]string{"user": user}, verifier)
	if err == nil {
		e.sessions[connection] = s
	}
	return err
}

func TestLimitsOfARole(t *testing.T) {
	e := openEmbedded(t, false)
	e.gives("", `CREATE USER ann PASSWORD 'a' CONNECTION LIMIT 1; CREATE ROLE staff;
		ALTER ROLE ann SET statement_timeout = '1h'; ALTER ROLE ann SET app.desk = 'gold'`, "")
	must(t, e.logIn("a", "ann"))
	if err := e.logIn("b", "ann"); !sqlerr.Is(err, sqlerr.TooManyConnections) {
		t.Errorf("a second connection gives %v", err)
	}
	e.disconnect("a")
	must(t, e.logIn("a", "ann"))

	e.gives("a", "SET SESSION AUTHORIZATION heddle", sqlerr.InsufficientPrivilege)
	e.gives("a", "ALTER ROLE ann PASSWORD NULL", sqlerr.InsufficientPrivilege) // it is the last
	e.gives("a", "ALTER ROLE ann PASSWORD 'b'", "")
	e.gives("a", "DISCARD ALL", "")
	e.gives("a", "RESET SESSION AUTHORIZATION; RESET ALL; SET statement_timeout = 0", "")
	got := e.gives("a", "SELECT current_user, current_setting('is_superuser'), current_setting('app.desk')", "").rows[0]
	if !slices.Equal(got, []string{"ann", "off", "gold"}) {
		t.Errorf("the session is that of %q", got)
	}

	e.gives("a", "DECLARE c CURSOR FOR SUBSCRIBE (SELECT 1 WHERE false)", "")
	e.gives("", "ALTER ROLE ann SET statement_timeout = '1ms'", "")
	e.gives("a", "SELECT pg_sleep(600)", sqlerr.QueryCanceled)
	e.gives("a", "FETCH ALL c WITH (timeout = '20 ms')", "")
}

// copier is a client that has data to copy in, and keeps what is copied out.
type copier struct {
	collector
	in  string
	out strings.Builder
}

func (c *copier) CopyIn(bool, int) (io.Reader, error)  { return strings.NewReader(c.in), nil }
func (c *copier) CopyOut(bool, int) (io.Writer, error) { return &c.out, nil }

func TestCopyAndErrorsKeepToTheRole(t *testing.T) {
	e := openEmbedded(t, false)
	e.gives("", `CREATE ROLE ann; CREATE TABLE t (who text, n int CHECK (n > 0)); INSERT INTO t VALUES ('secret', 1);
		CREATE POLICY own ON t USING (who = current_user); GRANT UPDATE ON t TO ann`, "")
	e.gives("a", "SET ROLE ann", "")
	run := func(text, data string) (string, *sqlerr.Error) {
		s := e.sessions["a"]
		defer s.Abort()
		statements, err := sql.Parse(text)
		must(t, err)
		p, err := s.Prepare(t.Context(), statements[0], nil)
		if err != nil {
			return "", sqlerr.From(err)
		}
		portal, err := s.Bind("", p, nil)
		must(t, err)
		client := &copier{in: data}
		if _, err := s.Execute(t.Context(), portal, 0, client); err != nil {
			return "", sqlerr.From(err)
		}
		must(t, s.Sync())
		return client.out.String(), new(sqlerr.Error)
	}
	for _, text := range []string{"COPY t TO STDOUT", "COPY t FROM STDIN", "COPY (SUBSCRIBE t) TO STDOUT"} {
		if _, err := run(text, ""); err.Code != sqlerr.InsufficientPrivilege {
			t.Errorf("%s without the privilege gives %v", text, err)
		}
	}
	if _, err := run("UPDATE t SET n = 0", ""); err.Code != sqlerr.CheckViolation || err.Detail != "" {
		t.Errorf("a role that may not read the row is told %v: %s", err, err.Detail)
	}
	e.gives("", "GRANT ALL ON t TO ann; ALTER TABLE t ENABLE ROW LEVEL SECURITY", "")
	for data, want := range map[string]sqlerr.Code{"ann\t2\n": "", "ann\t3\nbob\t4\n": sqlerr.InsufficientPrivilege} {
		if _, err := run("COPY t FROM STDIN", data); err.Code != want {
			t.Errorf("copying %q gives %v", data, err)
		}
	}
	if out, err := run("COPY t TO STDOUT", ""); out != "ann\t2\n" {
		t.Errorf("COPY gives %q, %v", out, err)
	}
}

// Each query fails if it so much as looks at a hidden row. Run once or kept, it must give what it does on a table that
// has only the visible ones.
func TestHiddenRowsAreAsIfAbsent(t *testing.T) {
	queries := []string{
		"SELECT id FROM @ WHERE v::int > 2 AND k < 3",
		"SELECT id FROM @ WHERE v::int IN (1, 2)",
		"SELECT k, sum(v::int) FROM @ GROUP BY k HAVING k <> 1",
		"SELECT v::int, count(*) FROM @ GROUP BY 1",
		"SELECT a.id, b.id FROM @ a JOIN @ b ON a.v::int = b.k WHERE a.id < 5",
		"SELECT a.id, b.id FROM @ a FULL JOIN @ b ON a.id = b.v::int",
		"SELECT a.id, b.id FROM @ a LEFT JOIN @ b ON a.k = b.id AND b.v::int > 1",
		"SELECT id FROM @ a WHERE EXISTS (SELECT FROM @ b WHERE b.id = a.k AND b.v::int > 1)",
		"SELECT id, (SELECT max(v::int) FROM @ b WHERE b.k = a.k) FROM @ a",
		"SELECT id FROM @ WHERE k NOT IN (SELECT v::int FROM @)",
		"SELECT id, rank() OVER (PARTITION BY k ORDER BY v::int) FROM @",
		"SELECT id FROM @ ORDER BY v::int, id LIMIT 3",
		"SELECT id FROM @, generate_series(1, v::int)",
		"SELECT * FROM (SELECT v FROM @ UNION ALL SELECT v FROM @) u WHERE v::int > 1",
		"SELECT id FROM @ WHERE now() > to_timestamp(v::int - 2)",
	}
	for name, hide := range map[string]string{
		"policy":   "CREATE POLICY p ON base USING (lower(who) = current_user)",
		"subquery": "CREATE POLICY p ON base USING (who IN (SELECT who FROM friends) OR EXISTS (SELECT FROM friends f WHERE f.who = base.v))",
		"view":     "ALTER TABLE t RENAME TO base; CREATE VIEW t AS SELECT * FROM base WHERE who IN (SELECT who FROM friends)",
	} {
		t.Run(name, func(t *testing.T) {
			e, random, written := openEmbedded(t, false), rand.New(rand.NewPCG(1, 2)), "base"
			if name != "view" {
				hide, written = strings.ReplaceAll(hide, "base", "t")+"; ALTER TABLE t ENABLE ROW LEVEL SECURITY", "t"
			}
			e.gives("", `CREATE ROLE ann; CREATE TABLE friends (who text); INSERT INTO friends VALUES ('ann');
				CREATE TABLE t (id int PRIMARY KEY, k int, v text, who text); CREATE INDEX ON t (k);
				CREATE TABLE plain (id int, k int, v text);`+hide+"; GRANT SELECT ON t, friends TO ann", "")
			e.gives("a", "SET ROLE ann", "")
			kept := make([]map[string]int, len(queries))
			for step := range 12 {
				for range 4 {
					id, k, v, who := random.IntN(12), random.IntN(4), fmt.Sprint(random.IntN(5)), "ann"
					if random.IntN(2) == 0 {
						v, who = "secret", "bob"
					}
					e.gives("", fmt.Sprintf(`DELETE FROM %[1]s WHERE id = %[2]d; INSERT INTO %[1]s VALUES (%[2]d, %d, '%s', '%s');
						DELETE FROM plain; INSERT INTO plain SELECT id, k, v FROM %[1]s WHERE who = 'ann'`, written, id, k, v, who), "")
				}
				for i, q := range queries {
					own := strings.ReplaceAll(q, "@", "t")
					if step == 0 {
						e.gives("a", fmt.Sprintf("DECLARE c%d CURSOR FOR SUBSCRIBE (%s)", i, own), "")
						kept[i] = map[string]int{}
					}
					for _, row := range e.gives("a", fmt.Sprintf("FETCH ALL c%d", i), "").rows {
						weight := map[string]int{"insert": 1, "update": 1, "delete": -1, "before": -1}[row[1]]
						kept[i][fmt.Sprint(row[2:])] += weight
					}
					maps.DeleteFunc(kept[i], func(_ string, copies int) bool { return copies == 0 })
					want := bagOf(e.gives("", strings.ReplaceAll(q, "@", "plain"), ""))
					if once := bagOf(e.gives("a", own, "")); !maps.Equal(once, want) || !maps.Equal(kept[i], want) {
						t.Fatalf("%s gives %v once and %v kept, want %v", own, once, kept[i], want)
					}
				}
			}
		})
	}
}

func bagOf(a answer) map[string]int {
	bag := map[string]int{}
	for _, row := range a.rows {
		bag[fmt.Sprint(row)]++
	}
	return bag
}
