package transcript

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/heddledb/heddle/internal/sqlgen"
)

var twinSeeds = flag.Uint64("twins", 4, "how many seeds compare partitioned tables with their unpartitioned twins")

// layouts is a database with partitioned tables, and one with the same tables whole.
type layouts struct {
	*testing.T
	parted, whole database
}

// onEachLayout runs a test with the partitions on the session's node, and with some on another.
func onEachLayout(t *testing.T, test func(layouts)) {
	t.Run("lone", func(t *testing.T) { test(layouts{t, openSession(t, false), openSession(t, false)}) })
	t.Run("cluster", func(t *testing.T) {
		simulate(t, func(t *testing.T) { test(layouts{t, openFollower(t, false), openSession(t, false)}) })
	})
}

func (w layouts) create(statement, key string) {
	w.Helper()
	if key != "" {
		key = " PARTITION BY HASH (" + key + ")"
	}
	if a, b := w.parted.run("", statement+key), w.whole.run("", statement); a.code+b.code != "" {
		w.Fatal(statement, key, a.message, b.message)
	}
}

func (a answer) joined() (rows []string) {
	for _, row := range a.rows {
		rows = append(rows, strings.Join(row, "|"))
	}
	return rows
}

func (w layouts) compare(statement string, ordered bool) answer {
	w.Helper()
	a, b := w.parted.run("", statement), w.whole.run("", statement)
	got, want := a.joined(), b.joined()
	if !ordered {
		slices.Sort(got)
		slices.Sort(want)
	}
	if a.code != b.code || a.code == "" && (a.tag != b.tag || !slices.Equal(got, want)) {
		w.parted.run("", "ROLLBACK")
		w.Fatalf("%s\n got %s %s %.2000s\nwant %s %s %.2000s\n%s", statement, a.tag, a.message, fmt.Sprint(got),
			b.tag, b.message, fmt.Sprint(want), strings.Join(w.parted.run("", "EXPLAIN "+statement).joined(), "\n"))
	}
	return a
}

// succeed compares statements that must not fail, with their rows in order.
func (w layouts) succeed(statements ...string) {
	w.Helper()
	for _, statement := range statements {
		if a := w.compare(statement, true); a.code != "" {
			w.Fatal(statement, a.message)
		}
	}
}

// expectStranded checks whether partitions leave their shares of a query to the merge.
func (w layouts) expectStranded(query string, want bool) {
	w.Helper()
	a := w.parted.run("", "EXPLAIN ANALYZE "+query)
	if plan := strings.Join(a.joined(), "\n"); a.code != "" || strings.Contains(plan, "Shares run at the merge") != want {
		w.Fatalf("%s\n%s%s", query, a.message, plan)
	}
}

func TestGeneratedStatementsOnPartitionsEqualTheirTwins(t *testing.T) {
	keys := [][]string{{"id"}, {"id", ""}, {"id", "a", "a", "id, a"}, {"a", "b", "id", "id, a", "s", ""}}
	for seed := range *twinSeeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			onEachLayout(t, func(w layouts) {
				g, random, table := sqlgen.New(seed), rand.New(rand.NewPCG(seed, 1)), 0
				g.Recursion = true
				for _, statement := range slices.Concat(g.Schema(), g.Rows()) {
					key := ""
					if strings.HasPrefix(statement, "CREATE TABLE") {
						key, table = keys[table][random.IntN(len(keys[table]))], table+1
					}
					w.create(statement, key)
				}
				for range 6 {
					for range 20 {
						q := g.Query()
						w.compare(q.SQL, q.Ordered)
					}
					w.expectStranded(g.Query().SQL, false)
					begin := "BEGIN ISOLATION LEVEL " + []string{"READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"}[random.IntN(3)]
					for _, statement := range slices.Concat([]string{begin}, g.Transaction(), []string{g.Query().SQL, "COMMIT", g.Write(), g.Write()}) {
						w.compare(statement, false)
					}
					for _, name := range g.Tables() {
						w.compare("TABLE "+name, false)
					}
				}
			})
		})
	}
}

// fill gives each partition enough orders for several pages.
func (w layouts) fill() {
	w.create("CREATE TABLE orders (id int PRIMARY KEY, desk int, v int)", "id")
	w.create("CREATE TABLE desks (desk int PRIMARY KEY, name text)", "")
	w.succeed("INSERT INTO orders SELECT i, i % 7, i * 7919 % 1000 FROM generate_series(1, 12000) i",
		"INSERT INTO desks SELECT i, 'desk ' || i FROM generate_series(0, 5) i")
}

func TestLongResultsComeInPages(t *testing.T) {
	onEachLayout(t, func(w layouts) {
		w.fill()
		w.succeed(
			"SELECT * FROM orders",
			"SELECT id, name FROM orders JOIN desks USING (desk) ORDER BY v DESC, id",
			"SELECT id FROM orders ORDER BY v, id LIMIT 5 OFFSET 9000",
			"SELECT v, count(*), avg(id) FROM orders GROUP BY v ORDER BY v",
			"SELECT desk, EXISTS (SELECT FROM orders o WHERE o.id + 0 > d.desk * 2500) FROM desks d ORDER BY desk",
			"WITH changed AS (UPDATE orders SET v = v + 1 RETURNING id, v) SELECT count(*), sum(id * v) FROM changed",
			"BEGIN",
			"DECLARE c CURSOR FOR SELECT id, v FROM orders ORDER BY id DESC",
			"DECLARE k CURSOR FOR SELECT count(*) FROM orders WHERE id = 3",
			"FETCH 3 FROM c",
			"DELETE FROM orders WHERE id % 3 = 0",
			"FETCH 11000 FROM c",
			"FETCH ALL FROM k",
			"COMMIT",
			"SELECT count(*), sum(v) FROM orders",
		)
	})
}

func TestSharesSeeUnpartitionedTablesAsTheirStatementDoes(t *testing.T) {
	const join = "SELECT name, count(*) FROM orders JOIN desks USING (desk) GROUP BY name ORDER BY name"
	onEachLayout(t, func(w layouts) {
		w.fill()
		w.expectStranded(join, false)
		w.succeed("BEGIN", "UPDATE desks SET name = 'mine' WHERE desk < 2", join,
			"UPDATE orders o SET v = 0 FROM desks d WHERE d.desk = o.desk AND name = 'mine'", "SELECT sum(v) FROM orders")
		w.expectStranded(join, true)
		w.succeed("COMMIT", "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", join)
		for _, db := range []database{w.parted, w.whole} {
			if a := db.run("b", "UPDATE desks SET name = 'theirs'"); a.tag != "UPDATE 6" {
				w.Fatal(a.message)
			}
		}
		w.succeed(join, "COMMIT", join)
		w.expectStranded(join, false)
	})
}

// In a simulation each statement is known to be waiting for its lock before the holder commits.
func TestWritesThatWaitedTestTheirRowsAgain(t *testing.T) {
	for statement, want := range map[string]string{
		"UPDATE t SET v = v + 10 WHERE v < 4":                                      "1|11 2|12 3|9",
		"UPDATE t SET v = t.v + 10 FROM u WHERE u.id = t.id AND t.v <= u.v":        "1|11 2|12 3|9",
		"UPDATE t SET v = t.v + 10 FROM u WHERE u.v = t.v AND u.id > 0":            "1|11 2|12 3|9",
		"UPDATE t SET id = t.id + 10 FROM u WHERE u.id = t.id AND t.v <= u.v":      "3|9 11|1 12|2",
		"DELETE FROM t WHERE v < 4 AND random() < 2":                               "3|9",
		"DELETE FROM t WHERE id IN (SELECT id FROM t WHERE v < 4 FOR UPDATE)":      "3|9",
		"UPDATE t SET v = v + 10 WHERE v < (SELECT count(*) + 1 FROM u) AND v > 0": "1|11 2|12 3|9",
	} {
		simulate(t, func(t *testing.T) {
			db := openSession(t, false)
			db.run("waiter", "SELECT 1")
			for _, setup := range []string{
				"CREATE TABLE t (id int PRIMARY KEY, v int, w int) PARTITION BY HASH (id)",
				"CREATE TABLE u (id int PRIMARY KEY, v int) PARTITION BY HASH (id)",
				"INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)", "INSERT INTO u SELECT id, v FROM t",
				"BEGIN", "UPDATE t SET v = CASE id WHEN 3 THEN 9 ELSE v END, w = 1",
			} {
				if a := db.run("", setup); a.code != "" {
					t.Fatal(setup, a.message)
				}
			}
			done := make(chan answer)
			go func() { done <- db.run("waiter", statement) }()
			synctest.Wait()
			db.run("", "COMMIT")
			a := <-done
			if got := strings.Join(db.run("", "SELECT id, v FROM t ORDER BY id").joined(), " "); got != want {
				t.Errorf("%s\n%s\n got %s\nwant %s", statement, a.message, got, want)
			}
		})
	}
}

func TestWritesToAllPartitionsDoNotDeadlock(t *testing.T) {
	const writers, rounds = 4, 25
	db := openSession(t, false)
	db.run("", "CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY HASH (id)")
	db.run("", "INSERT INTO t SELECT generate_series(1, 40), 0")
	for i := range writers {
		db.run(fmt.Sprint(i), "SELECT 1")
	}
	var running sync.WaitGroup
	for i := range writers {
		running.Go(func() {
			for range rounds {
				if a := db.run(fmt.Sprint(i), "UPDATE t SET v = v + 1"); a.tag != "UPDATE 40" || a.code != "" {
					t.Error(a.tag, a.message)
				}
				if a := db.run(fmt.Sprint(i), "SELECT max(v) - min(v) FROM t"); !slices.Equal(a.joined(), []string{"0"}) {
					t.Error("an update was seen half done:", a.rows, a.message)
				}
			}
		})
	}
	running.Wait()
	if got := db.run("", "SELECT DISTINCT v FROM t").joined(); !slices.Equal(got, []string{fmt.Sprint(writers * rounds)}) {
		t.Error(got)
	}
}

func TestAnotherNodeMakesTheSamePlan(t *testing.T) {
	const query = "SELECT count(*) FROM orders JOIN desks USING (desk) WHERE extract(hour FROM to_timestamp(v * 100)) < 12"
	onEachLayout(t, func(w layouts) {
		w.fill()
		w.succeed("CREATE SCHEMA other", "CREATE VIEW other.desks AS SELECT 1 AS desk", "CREATE ROLE ann",
			"GRANT USAGE ON SCHEMA other TO ann", "GRANT SELECT ON orders, other.desks TO ann",
			"ALTER TABLE orders ENABLE ROW LEVEL SECURITY", "CREATE POLICY few ON orders TO ann USING (id < 6000)")
		for _, setting := range []string{"SET TIME ZONE 'Asia/Tokyo'", "SET TIME ZONE -7", "SET search_path = other, public", "SET ROLE ann"} {
			w.succeed(setting, query)
			w.expectStranded(query, false)
		}
	})
}
