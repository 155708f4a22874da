//go:build unix

package connector_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/pgtest"
)

// remote is one test's schema in a PostgreSQL, and a node whose sinks reach that through a relay.
type remote struct {
	*node
	server *pgtest.Server
	relay  *relay
	schema string
}

func (r *remote) query(statements string) (string, error) {
	conn, err := pgconn.Connect(r.t.Context(), r.server.URL+"&search_path="+r.schema)
	if err != nil {
		return "", err
	}
	defer conn.Close(r.t.Context())
	results, err := conn.Exec(r.t.Context(), statements).ReadAll()
	if err != nil {
		return "", err
	}
	var rows []string
	for _, row := range results[len(results)-1].Rows {
		rows = append(rows, string(row[0]))
	}
	return strings.Join(rows, "; "), nil
}

func (r *remote) there(statements string) string {
	r.t.Helper()
	rows, err := r.query(statements)
	must(r.t, err)
	return rows
}

func (r *remote) both(statements string) {
	r.t.Helper()
	r.there(statements)
	r.Do(statements)
}

// sink returns the statement that makes one into the table of its own name.
func (r *remote) sink(from, table, options string) string {
	return fmt.Sprintf("CREATE SINK %s_sink FROM %s INTO postgres WITH (url = 'postgres://postgres@%s/postgres?sslmode=disable', table = '%s.%[1]s'%[5]s);",
		table, from, r.relay.address, r.schema, options)
}

func rowsOf(relation string) string { return "SELECT x::text FROM " + relation + " x ORDER BY 1" }

// mirrors waits until a remote table has the rows of a local relation.
func (r *remote) mirrors(table, relation string) {
	r.t.Helper()
	eventually(r.t, func() (string, string) { return r.there(rowsOf(table)), r.Show(rowsOf(relation)) }, r.node)
}

func TestPostgresSink(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "synchronous_commit=off", "wal_writer_delay=10000", "fsync=off") // so that a crash loses what it may
	for i, c := range []struct {
		name   string
		config heddle.Config
		test   func(*testing.T, *remote)
	}{
		{"types", heddle.Config{}, testTypesArriveWhole},
		{"shapes", heddle.Config{Partitions: 3}, testViewsAndPartitionsAreMirrored},
		{"conflation", heddle.Config{}, testChangesAreConflated},
		{"faults", heddle.Config{Dir: t.TempDir()}, testNothingIsLostOrDoubled},
		{"resets", heddle.Config{ManualClock: true}, testResetsBringTheTableInLine},
		{"gaps", heddle.Config{ManualClock: true}, testLostEventsAreReported},
		{"rows there", heddle.Config{}, testRowsThatWereThereAreSafe},
		{"refusals", heddle.Config{}, testRefusedRowsBecomeLetters},
		{"order", heddle.Config{}, testOrderRefusesNoSoundRow},
		{"tables", heddle.Config{}, testUnfitTablesHoldTheQueue},
		{"rights", heddle.Config{}, testLostRightsDeleteNothing},
		{"failover", heddle.Config{}, testSinksMoveOnFailover},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := &remote{server: server, relay: newRelay(t, fmt.Sprint("127.0.0.1:", server.Port)), schema: fmt.Sprint("s", i)}
			r.node = start(t, c.config)
			r.there("CREATE SCHEMA " + r.schema)
			c.test(t, r)
		})
	}
}

func testTypesArriveWhole(t *testing.T, r *remote) {
	r.both(`CREATE TABLE t ("Id ""1" text, n int8, b bool, f float8, d numeric, c char(3), bytes bytea, day date, at timestamptz,
		span interval, j jsonb, list text[], u uuid, PRIMARY KEY ("Id ""1", n))`)
	r.Do(`INSERT INTO t VALUES (e'''); DROP TABLE t; --\\é', -9223372036854775808, true, 0.1 + 0.2::float8, 1.500, 'a', '\x00ff', '0001-02-03 BC',
		'2030-01-02 03:04:05.678901+05', '-1 mon 2 days -3 s', '{"a": null}', '{NULL,"","a,b"}', gen_random_uuid());
		INSERT INTO t ("Id ""1", n, f, at, bytes) VALUES ('', 0, 'NaN', 'infinity', '');` + r.sink("t", "t", ""))
	r.mirrors("t", "t")
	r.Do("DELETE FROM t")
	r.mirrors("t", "t")
	same(t, r.Show("SELECT error FROM heddle.connectors"), "<nil>")
}

func testViewsAndPartitionsAreMirrored(t *testing.T, r *remote) {
	r.there(`CREATE TABLE t (id int PRIMARY KEY, g int, v int); CREATE TABLE sums (g int UNIQUE, total int8); CREATE TABLE whole (n int8);
		CREATE TABLE kept (LIKE sums INCLUDING ALL); CREATE TABLE joined (id int PRIMARY KEY, name text); CREATE TABLE events (id int, v int);
		CREATE TABLE latest (id int PRIMARY KEY, v int)`)
	r.Do(`CREATE TABLE t (id int PRIMARY KEY, g int, v int) PARTITION BY HASH (id);
		CREATE STREAM s (id int, v int) PARTITION BY HASH (id) WITH (retention = '1 h');
		CREATE TABLE names (g int PRIMARY KEY, name text)`)
	r.Do("INSERT INTO t SELECT i, nullif(i % 4, 0), i FROM generate_series(1, 30) i; INSERT INTO names VALUES (1, 'a'), (2, 'b')")
	r.Do(`CREATE VIEW sums AS SELECT g, sum(v) AS total FROM t GROUP BY g; CREATE MATERIALIZED VIEW kept AS TABLE sums;
		CREATE VIEW whole AS SELECT count(*) AS n FROM t; CREATE VIEW joined AS SELECT id, name FROM t JOIN names USING (g);` +
		r.sink("t", "t", "") + r.sink("sums", "sums", "") + r.sink("kept", "kept", "") + r.sink("whole", "whole", "") +
		r.sink("joined", "joined", ", key = id") + r.sink("s", "events", "") + r.sink("s", "latest", ", key = id"))
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 60 {
		id := random.IntN(40)
		r.runf("INSERT INTO t VALUES (%d, nullif(%d, 0), %d) ON CONFLICT (id) DO UPDATE SET g = excluded.g, v = excluded.v", id, random.IntN(5), round)
		r.runf("DELETE FROM t WHERE id = %d; INSERT INTO s VALUES (%d, %d), (%[2]d, %[3]d)", random.IntN(40), id, round)
	}
	for _, name := range []string{"t", "sums", "kept", "whole", "joined"} {
		r.mirrors(name, name)
	}
	r.mirrors("events", "s")
	r.mirrors("latest", "(SELECT id, max(v) FROM s GROUP BY id)")
	same(t, r.Show("SELECT error FROM heddle.connectors WHERE error IS NOT NULL"), "")
}

func testChangesAreConflated(t *testing.T, r *remote) {
	r.both("CREATE TABLE t (id int PRIMARY KEY, v int)")
	r.there(`CREATE TABLE audit (op text);
		CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO ` + r.schema + `.audit VALUES (TG_OP); RETURN NULL; END $$;
		CREATE TRIGGER audit AFTER INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION audit()`)
	r.Do("INSERT INTO t VALUES (1, 0);" + r.sink("t", "t", ""))
	r.awaitIdle()
	r.relay.down.Store(true)
	for range 50 {
		r.Do("UPDATE t SET v = v + 1")
		r.Do("INSERT INTO t VALUES (2, 0)")
		r.Do("DELETE FROM t WHERE id = 2")
	}
	r.await("SELECT state, queue_bytes > 0, lag > '0' FROM heddle.connectors", "failing true true")
	r.relay.down.Store(false)
	r.mirrors("t", "t")
	same(t, r.there("TABLE audit"), "INSERT; UPDATE")
}

// A lost answer to COMMIT leaves the two sides as a crash of the node would between its commit there and its own.
func testNothingIsLostOrDoubled(t *testing.T, r *remote) {
	r.there("CREATE TABLE s (n int CHECK (n % 7 > 0)); CREATE TABLE t (id int PRIMARY KEY, v int)")
	r.Do("CREATE STREAM s (n int) WITH (retention = '1 h'); CREATE TABLE t (id int PRIMARY KEY, v int);" +
		r.sink("s", "s", ", dead_letters = d, batch_rows = 25") + r.sink("t", "t", ""))
	sent := 0
	send := func() {
		r.runf("INSERT INTO s SELECT generate_series(%d, %d)", sent+1, sent+40)
		r.runf("INSERT INTO t VALUES (%d, 0); UPDATE t SET v = v + 1; DELETE FROM t WHERE v = 3", sent)
		sent += 40
	}
	for _, cue := range []string{"COMMIT\x00", `"letters"`, "SAVEPOINT", "RETURNING"} {
		r.awaitIdle()
		r.relay.cue.Store(&cue)
		send()
	}
	r.awaitIdle()
	r.server.Crash()
	send()
	r.Restart()
	send()
	r.server.Resume()
	send()
	r.Restart()
	r.mirrors("s", "(SELECT * FROM s WHERE n % 7 > 0)")
	r.mirrors("t", "t")
	r.await("SELECT message::jsonb->'row'->>'n' FROM d ORDER BY 1", r.Show("SELECT n::text FROM s WHERE n % 7 = 0 ORDER BY 1"))
	same(t, fmt.Sprint(r.relay.cuts.Load(), " ", r.Show("SELECT rows + dead_letters FROM heddle.connectors WHERE name = 's_sink'")), fmt.Sprint("4 ", sent))
}

func testResetsBringTheTableInLine(t *testing.T, r *remote) {
	r.both("CREATE TABLE t (id numeric PRIMARY KEY, v int)")
	r.Do("INSERT INTO t SELECT i, 0 FROM generate_series(1, 9) i;" + r.sink("t", "t", ", max_lag = '1 min'"))
	r.awaitIdle()
	r.there("CREATE TABLE child (id numeric REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (1), (9)")
	r.relay.down.Store(true)
	r.Do("DELETE FROM t WHERE id > 6; UPDATE t SET v = 1 WHERE id > 3; INSERT INTO t VALUES (10, 0)")
	r.await("SELECT state FROM heddle.connectors", "failing")
	r.Do("ADVANCE CLOCK BY '2 min'")
	r.relay.down.Store(false)
	r.mirrors("t", "t")
	same(t, r.there("TABLE child"), "1")

	r.awaitIdle()
	r.there("CREATE TABLE old_t AS TABLE t; CREATE TABLE old_sinks AS TABLE heddle_sinks")
	r.Do("DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (11, 0)")
	r.mirrors("t", "t")
	r.awaitIdle()
	r.there("TRUNCATE t, heddle_sinks CASCADE; INSERT INTO t TABLE old_t; INSERT INTO heddle_sinks TABLE old_sinks") // as from a backup
	r.Do("INSERT INTO t VALUES (12, 0)")
	r.mirrors("t", "t")
}

func testLostEventsAreReported(t *testing.T, r *remote) {
	r.there("CREATE TABLE s (n int)")
	r.Do("CREATE STREAM s (n int);" + r.sink("s", "s", ", max_lag = '1 min'") + "INSERT INTO s VALUES (1)")
	r.awaitIdle()
	r.relay.down.Store(true)
	r.Do("INSERT INTO s VALUES (2)")
	r.await("SELECT state FROM heddle.connectors", "failing")
	r.Do("ADVANCE CLOCK BY '50 s'")
	r.Do("INSERT INTO s VALUES (3)")
	r.Do("ADVANCE CLOCK BY '50 s'")
	r.relay.down.Store(false)
	r.awaitIdle()
	same(t, r.there("TABLE s")+" "+r.Show("SELECT error LIKE '%events were lost' FROM heddle.connectors"), "1; 3 true")
}

func testRowsThatWereThereAreSafe(t *testing.T, r *remote) {
	r.there("CREATE TABLE t (id int PRIMARY KEY, v text, extra text DEFAULT 'x'); INSERT INTO t VALUES (1, 'old', 'y'), (2, 'old', 'y')")
	r.Do("CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'new'), (3, 'new');" + r.sink("t", "t", ""))
	r.awaitFailure("overwrite = true")
	same(t, r.there(rowsOf("t")), "(1,old,y); (2,old,y)")
	r.Do("ALTER SINK t_sink SET (deletes = false)")
	r.awaitIdle()
	r.Do("INSERT INTO t VALUES (4, 'brief')")
	r.Do("DELETE FROM t WHERE id > 1")
	r.awaitIdle()
	same(t, r.there(rowsOf("t")), "(1,new,y); (2,old,y); (3,new,x); (4,brief,x)")
	r.Do("DROP SINK t_sink;" + r.sink("t", "t", ", overwrite"))
	r.awaitIdle()
	same(t, r.there(rowsOf("t")), "(1,new,y)")
}

func testRefusedRowsBecomeLetters(t *testing.T, r *remote) {
	r.there(`CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent VALUES (1);
		CREATE TABLE t (id int2 PRIMARY KEY, v varchar(3) NOT NULL, p int REFERENCES parent DEFERRABLE INITIALLY DEFERRED)`)
	r.Do("CREATE TABLE t (id int PRIMARY KEY, v text, p int); INSERT INTO t VALUES (1, 'a', 1), (2, 'long', 1);" + r.sink("t", "t", ""))
	r.awaitFailure("value too long")
	same(t, r.there(rowsOf("t")), "")
	r.Do("UPDATE t SET v = 'b' WHERE id = 2")
	r.mirrors("t", "t")

	r.Do("INSERT INTO t VALUES (3, 'c', 9)")
	r.awaitFailure("23503")
	r.Do("INSERT INTO t VALUES (4, NULL, 1), (5, 'e', 1), (99999, 'f', 1); ALTER SINK t_sink SET (dead_letters = d)")
	r.await("SELECT key, code, message::jsonb->>'op' FROM d ORDER BY 1", `{"id":3} 23503 insert; {"id":4} 23502 insert; {"id":99999} 22003 insert`)
	same(t, r.there(rowsOf("t")), "(1,a,1); (2,b,1); (5,e,1)")
	r.awaitIdle()
}

func testOrderRefusesNoSoundRow(t *testing.T, r *remote) {
	r.there("CREATE TABLE t (id int PRIMARY KEY, seat int UNIQUE, next int REFERENCES t); CREATE TABLE seats (id int, seat int PRIMARY KEY)")
	r.Do(`CREATE TABLE t (id int PRIMARY KEY, seat int, next int); INSERT INTO t SELECT i, i, nullif(i + 1, 31) FROM generate_series(1, 30) i;` +
		r.sink("t", "t", "") + r.sink("(SELECT id, seat FROM t)", "seats", ", key = seat"))
	for _, change := range []string{"SELECT", "UPDATE t SET seat = seat + 1", "DELETE FROM t WHERE id < 20"} {
		r.Do(change)
		r.mirrors("t", "t")
		r.mirrors("seats", "(SELECT id, seat FROM t)")
	}
	same(t, r.Show("SELECT error FROM heddle.connectors WHERE error IS NOT NULL"), "")
}

func testUnfitTablesHoldTheQueue(t *testing.T, r *remote) {
	r.Do("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1);" + r.sink("(SELECT id, 10 / v AS v FROM t)", "t", ", dead_letters = d"))
	r.awaitFailure("does not exist")
	r.there("CREATE TABLE t (id int)")
	r.awaitFailure(`column "v"`)
	r.there("ALTER TABLE t ADD v int")
	r.Do("ALTER SINK t_sink SET (interval = 0)") // which also ends the back-off
	r.awaitFailure("needs a primary key")
	r.there("ALTER TABLE t ADD PRIMARY KEY (id)")
	r.awaitIdle()
	r.Do("UPDATE t SET v = 0")
	r.awaitFailure("division by zero")
	r.Do("UPDATE t SET v = 5")
	r.awaitIdle()
	same(t, r.there(rowsOf("t"))+" "+r.Show("SELECT count(*) FROM d"), "(1,2) 0")
}

func testLostRightsDeleteNothing(t *testing.T, r *remote) {
	r.both("CREATE TABLE t (id int PRIMARY KEY)")
	r.Do("INSERT INTO t VALUES (1), (2); CREATE ROLE ann; GRANT SELECT ON t TO ann;" + r.sink("t", "t", "") + "ALTER SINK t_sink OWNER TO ann")
	r.awaitIdle()
	r.Do("REVOKE SELECT ON t FROM ann; ALTER TABLE t ADD later text; UPDATE t SET id = 3 WHERE id = 2")
	r.awaitFailure("permission denied")
	same(t, r.there(rowsOf("t")), "(1); (2)")
	r.Do("GRANT SELECT ON t TO ann")
	r.mirrors("t", "(SELECT id FROM t)")
	r.Do("TRUNCATE t")
	r.mirrors("t", "t")
}
