package transcript

import (
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestAStoppedStreamFailsItsReadersUntilItIsReplaced(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a million partial matches")
	}
	t.Parallel()
	const define = `CREATE OR REPLACE STREAM triples AS
		SELECT c.n FROM PATTERN [every s(kind = 'a') -> every s(kind = 'b') -> c = s(kind = 'c')]`
	const triple = "INSERT INTO s VALUES ('a', 0), ('b', 0), ('c', 7)"
	e := openEmbedded(t, true)
	stopped := func(statements string) {
		t.Helper()
		a := e.run("", statements)
		if a.code != string(sqlerr.ProgramLimitExceeded) || !strings.Contains(a.message, `stream "triples" has stopped`) {
			t.Errorf("%s gave %v and the error %q", statements, a.rows, a.message)
		}
	}
	fetched := func(cursor string, want int) {
		t.Helper()
		if a := e.run("", "FETCH ALL FROM "+cursor); len(a.rows) != want || a.code != "" {
			t.Errorf("%s gave %v and the error %q, want %d rows", cursor, a.rows, a.message, want)
		}
	}
	e.rows("", "CREATE STREAM s (kind text, n int); "+define+`;
		CREATE STREAM relayed AS TABLE triples;
		CREATE SUBSCRIPTION queued AS TABLE relayed;
		CREATE MATERIALIZED VIEW latest AS SELECT n FROM relayed#length(5)`)
	e.rows("", "DECLARE plain CURSOR FOR SUBSCRIBE relayed; "+triple)
	e.rows("", "INSERT INTO s SELECT kind, 0 FROM unnest('{a,b}'::text[]) AS kind, generate_series(1, 1001) ORDER BY kind")
	fetched("plain", 1)
	stopped("FETCH ALL FROM plain")
	e.expect("SELECT rule, code FROM heddle.rule_errors", "triples 54000")
	for _, before := range []string{"", "CHECKPOINT"} {
		e.rows("", before)
		e.restart()
		stopped("TABLE latest")
		stopped("DECLARE c CURSOR FOR SUBSCRIBE triples; FETCH ALL FROM c")
		e.expect("SELECT name, state FROM heddle.streams", "s active, triples stopped, relayed stopped")
	}
	e.rows("", "DECLARE queued CURSOR FOR SUBSCRIBE queued")
	fetched("queued", 1)
	stopped("FETCH ALL FROM queued")

	e.rows("", define)
	e.rows("", triple)
	fetched("queued", 1)
	fetched("c", 1)
	e.expect("TABLE latest", "7, 7")
}

func TestRulesThatMultiplyEventsAreCutShort(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes a million events")
	}
	t.Parallel()
	e := openEmbedded(t, false)
	e.rows("", `CREATE STREAM s (n int);
		CREATE STREAM many AS SELECT n FROM s, generate_series(1, n);
		CREATE STREAM more AS SELECT n FROM many, generate_series(1, n);
		CREATE STREAM most AS SELECT n FROM more, generate_series(1, n)`)
	e.rows("", "INSERT INTO s VALUES (10000), (2)")
	e.expect("SELECT rule, code FROM heddle.rule_errors", "many 54000, more 54000")
	e.expect("SELECT events FROM heddle.streams WHERE name = 'most'", "8")
}
