package transcript

import (
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
)

// A statement that finds a partition's definitions newer than its own may start again, but not at the cost of what its
// transaction has done in partition 0.
func TestAnOutdatedStatementLosesNoEarlierWrite(t *testing.T) {
	simulate(t, func(t *testing.T) {
		db := openSession(t, false)
		for _, step := range [][2]string{
			{"", "CREATE TABLE whole (id int PRIMARY KEY)"},
			{"", "CREATE TABLE parted (id int PRIMARY KEY) PARTITION BY HASH (id)"},
			{"", "BEGIN"}, {"", "ALTER TABLE parted ADD note text"},
			{"writer", "BEGIN"}, {"writer", "INSERT INTO whole VALUES (1)"},
		} {
			if a := db.run(step[0], step[1]); a.code != "" {
				t.Fatal(step[1], a.message)
			}
		}
		done := make(chan answer)
		go func() { done <- db.run("writer", "INSERT INTO parted VALUES (1)") }()
		synctest.Wait()
		db.run("", "COMMIT")
		a := <-done
		db.run("writer", "COMMIT")
		got := db.run("", "SELECT (SELECT count(*) FROM whole), (SELECT count(*) FROM parted)").joined()
		if a.code != "40001" || !slices.Equal(got, []string{"0|0"}) {
			t.Errorf("the insert gave %q %s, and the tables have %v rows", a.code, a.message, got)
		}
	})
}

func TestExplainingADefinitionLeavesNoneInThePartitions(t *testing.T) {
	onEachLayout(t, func(w layouts) {
		w.succeed("CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY HASH (id)")
		for _, statement := range []string{
			"EXPLAIN CREATE MATERIALIZED VIEW total AS SELECT sum(v) FROM t", "INSERT INTO t VALUES (1, 1), (2, 2)",
			"BEGIN", "INSERT INTO t VALUES (3, 3)", "EXPLAIN CREATE SUBSCRIPTION s AS SELECT * FROM t", "COMMIT",
		} {
			if a := w.parted.run("", statement); a.code != "" {
				w.Fatal(statement, a.message)
			}
		}
		if a := w.parted.run("", "SELECT sum(v) FROM t"); !slices.Equal(a.joined(), []string{"6"}) {
			w.Error(a.rows, a.message)
		}
	})
}

// A commit across partitions is acknowledged before they have followed it.
func TestAnEventJoinsWithAllThatWasAcknowledged(t *testing.T) {
	for _, key := range []string{"id", "v", ""} {
		onEachLayout(t, func(w layouts) {
			w.create("CREATE TABLE prices (id int PRIMARY KEY, v int)", "id")
			w.create("CREATE STREAM trades (id int, v int)", key)
			w.succeed("INSERT INTO prices SELECT generate_series(0, 15), 0",
				"CREATE MATERIALIZED VIEW stale AS SELECT count(*), sum(t.v - p.v) FROM trades t JOIN prices p USING (id)")
			for i := range 32 {
				w.succeed("UPDATE prices SET v = v + 1", fmt.Sprintf("INSERT INTO trades VALUES (%d, %d)", i%16, i+1))
			}
			if a := w.parted.run("", "TABLE stale"); !slices.Equal(a.joined(), []string{"32|0"}) {
				w.Errorf("with trades by %q: %v %s", key, a.rows, a.message)
			}
		})
	}
}

func TestRowsThatArePastTheirTimeAreNeverSeenUnderTheManualClock(t *testing.T) {
	onEachLayout(t, func(w layouts) {
		w.parted.run("", `CREATE TABLE t (id int, until timestamptz) PARTITION BY HASH (id) WITH (ttl = '0', ttl_column = until)`)
		for range 16 {
			w.parted.run("", "INSERT INTO t SELECT generate_series(1, 16), '-infinity'")
			if a := w.parted.run("", "SELECT count(*) FROM t"); !slices.Equal(a.joined(), []string{"0"}) {
				w.Fatal(a.rows, a.message)
			}
		}
	})
}

func TestARuleNamesThePartitionedStreamThatItWaitsFor(t *testing.T) {
	e := openEmbedded(t, false)
	e.gives("", `CREATE STREAM request (at timestamptz, id int) PARTITION BY HASH (id) WITH (time = at);
		CREATE STREAM ack (at timestamptz, id int) PARTITION BY HASH (id) WITH (time = at);
		CREATE STREAM paired AS SELECT q.id FROM PATTERN [every q=request -> ack(id = q.id)]`, "")
	e.gives("", "INSERT INTO request VALUES (to_timestamp(1), 1)", "")
	e.answers("", "SELECT waits_for FROM heddle.rules WHERE rule = 'paired'", "ack")
}
