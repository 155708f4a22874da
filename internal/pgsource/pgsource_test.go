//go:build unix

package pgsource_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/nodetest"
)

// The cases share a server, and mostly wait, so all run at once.
func TestFollowing(t *testing.T) {
	t.Parallel()
	server := startPostgres(t)
	nodetest.Together(t, map[string]func(*pair){
		"transactions": transactions, "types": types, "large_values": largeValues, "identities": identities,
		"unfit_tables": unfitTables, "columns": columns, "own_targets": ownTargets, "partitions": partitions,
		"lost_slot": lostSlot, "cut_copy": cutCopy, "idle": idle, "refused_row": refusedRow, "publication": publication,
		"held_slot": heldSlot, "rows_here": rowsHere, "rivals": rivals, "moved": moved,
	}, func(t *testing.T) *pair { return newPair(t, server, durableNode(t)) })
}

func transactions(p *pair) {
	p.upstream(`CREATE TABLE a (id int PRIMARY KEY, n int); CREATE SCHEMA "Odd, one"; CREATE TABLE "Odd, one"."b""; --" ("a b" text PRIMARY KEY);
		CREATE TABLE heir () INHERITS (a); INSERT INTO heir VALUES (9, 9); INSERT INTO a VALUES (1, 1), (2, 2)`)
	const b = `"Odd, one"."b""; --"`
	p.follow("A, " + b)
	live, err := heddle.Subscribe[string](p.t.Context(), p.DB, "SELECT id || '=' || n FROM a UNION ALL SELECT * FROM "+b, heddle.SubscribeOptions{KeepRows: true})
	nodetest.Must(p.t, err)
	defer live.Close()
	p.upstream(
		"UPDATE ONLY a SET n = 3 - n; INSERT INTO "+b+" VALUES ('x')",
		"BEGIN; DELETE FROM a; ROLLBACK; UPDATE heir SET n = 0",
		"UPDATE a SET id = 5 WHERE id = 1; UPDATE "+b+` SET "a b" = 'y'`,
		"INSERT INTO a VALUES (6, 6); TRUNCATE a, "+b+"; INSERT INTO a VALUES (7, 7)",
		"UPDATE a SET id = id; DELETE FROM a")
	want := []string{"1=1 2=2", "1=2 2=1 x", "2=1 5=2 y", "7=7", ""}
	for _, err := range live.Commits(p.t.Context()) {
		nodetest.Must(p.t, err)
		if got := strings.Join(slices.Sorted(slices.Values(live.Rows())), " "); got != want[0] {
			p.t.Fatalf("a subscriber sees %q, and not %q", got, want[0])
		} else if want = want[1:]; len(want) == 0 {
			break
		}
	}
	p.copiesAgain(0)
	p.Do("DROP SOURCE shop")
	p.awaitUpstream(leftOver, "")
}

func types(p *pair) {
	const insert = `INSERT INTO t VALUES (%d, true, 0.1::float8 + 0.2, 1.1, 12.345, 'é "q"', 'ab', 'x ', '\x00ff', '2024-02-01', '10:11:12.5',
		'2024-02-01 03:04:05.678', '2024-02-01 03:04:05+05:30', '-1 year 2 days -03:00', gen_random_uuid(), '{"b": 1,  "a": 2}', '{"b": [1.50]}',
		'{1,NULL}', '{"a,b",c}', 'sad', '{ok}', 5.5, '10.0.0.0/8', '[1,5)', '{{1,2},{3,4}}', '{(1,1),(0,0);(2,2),(1,1)}');
		INSERT INTO t (id, f, n, s, at, day, bytes) VALUES (-%[1]d, 'NaN', NULL, '', 'infinity', '0044-03-15 BC', '')`
	const columns = "id, b, f, r, n, s, c, v, bytes, day, t, ts, at, span, u, j, jb, ints, texts, m, moods, price, net, range, grid, boxes"
	p.upstream(`ALTER DATABASE types SET DateStyle = 'SQL, DMY'; ALTER DATABASE types SET TimeZone = 'Asia/Kolkata';
		ALTER DATABASE types SET IntervalStyle = sql_standard; ALTER DATABASE types SET extra_float_digits = -3;
		ALTER DATABASE types SET bytea_output = escape; ALTER DATABASE types SET client_encoding = LATIN1;
		CREATE TYPE mood AS ENUM ('ok', 'sad'); CREATE DOMAIN amount AS numeric(6, 2); CREATE DOMAIN price AS amount;
		CREATE TABLE t (id bigint PRIMARY KEY, b bool, f float8, r real, n numeric(5, 2), s text, c char(4), v varchar(3), bytes bytea, day date,
			t time, ts timestamp(3), at timestamptz, span interval, u uuid, j json, jb jsonb, ints int[], texts text[], m mood, moods mood[],
			price price, net cidr, range int4range, grid int[][], boxes box[], twice bigint GENERATED ALWAYS AS (2 * id) STORED)`,
		fmt.Sprintf(insert, 1))
	p.follow("t")
	p.upstream(fmt.Sprintf(insert, 2), "UPDATE t SET b = NOT b")
	p.agree("SELECT " + strings.Replace(columns, " c,", " c::text,", 1) + " FROM t")
	p.Await("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 19",
		`boxes,text grid,text m,text moods,text[] net,text price,"numeric(6,2)" range,text`)
	p.copiesAgain(0)
}

func largeValues(p *pair) {
	p.upstream(`CREATE TABLE t (id text PRIMARY KEY, n int, body text);
		ALTER TABLE t ALTER body SET STORAGE EXTERNAL, ALTER id SET STORAGE EXTERNAL;
		INSERT INTO t VALUES ('a', 1, repeat('x', 50000)), (repeat('k', 2500), 1, repeat('y', 50000))`)
	p.follow("t")
	const all = "SELECT md5(id), n, md5(body) FROM t"
	p.upstream("UPDATE t SET n = 2", "UPDATE t SET id = 'b' WHERE id = 'a'", "INSERT INTO t VALUES ('c', 1, repeat('z', 50000)); UPDATE t SET n = 3")
	p.agree(all)
	p.copiesAgain(0)
	p.Do("DELETE FROM t WHERE id = 'b'")
	p.upstream("UPDATE t SET n = 4")
	p.agree(all)
	p.copiesAgain(1)
}

func identities(p *pair) {
	p.upstream(`CREATE TABLE whole (a int, b numeric, n int, PRIMARY KEY (b, a) INCLUDE (n)); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE TABLE indexed (id int PRIMARY KEY, code text NOT NULL UNIQUE); ALTER TABLE indexed REPLICA IDENTITY USING INDEX indexed_code_key;
		INSERT INTO whole VALUES (1, 1.0, NULL), (1, 2, 2); INSERT INTO indexed VALUES (1, 'a'), (2, 'b')`)
	p.follow("whole, indexed")
	p.upstream("UPDATE whole SET b = 1.00 WHERE b = 1; DELETE FROM whole WHERE b = 2",
		"UPDATE indexed SET id = id + 10; UPDATE indexed SET code = 'c' WHERE code = 'a'; DELETE FROM indexed WHERE code = 'b'")
	p.agree("TABLE whole", "TABLE indexed")
	p.copiesAgain(0)
}

func unfitTables(p *pair) {
	p.upstream(`CREATE TABLE good (id int PRIMARY KEY); CREATE TABLE keyless (id int); INSERT INTO keyless VALUES (1);
		CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); CREATE VIEW v AS SELECT 1; CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY);
		CREATE TABLE nothing (id int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
		CREATE TABLE tree (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE leaf PARTITION OF tree DEFAULT;
		ALTER TABLE leaf REPLICA IDENTITY NOTHING`)
	p.create("", "tables = 'absent'")
	for _, c := range [][2]string{
		{"absent", "has no table public.absent"}, {"deferred", "public.deferred has no key"}, {"v", "public.v is not a logged table"},
		{"unlogged", "public.unlogged is not a logged"}, {"nothing", "public.nothing has no replica identity"},
		{"tree", "public.leaf has no replica identity"}, {"keyless", "public.keyless has no key"},
	} {
		p.Do("ALTER SOURCE shop SET (tables = 'good, " + c[0] + "')")
		p.AwaitFailure(c[1])
		p.awaitUpstream(leftOver, "")
	}
	p.upstream("UPDATE keyless SET id = 2", "ALTER TABLE keyless ADD PRIMARY KEY (id)")
	p.agree("TABLE keyless")
	p.upstream("ALTER TABLE keyless DROP CONSTRAINT keyless_pkey")
	p.awaitUpstream(leftOver, "")
	p.upstream("UPDATE keyless SET id = 3")
}

func columns(p *pair) {
	p.upstream("CREATE TABLE t (id int PRIMARY KEY, n int, old text); INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')")
	p.follow("t")
	p.upstream("ALTER TABLE t ADD extra text DEFAULT 'was there'; INSERT INTO t VALUES (3, 3, 'c', 'new')")
	p.agree("TABLE t")
	p.upstream("ALTER TABLE t ALTER n TYPE bigint USING n * 10000000000, DROP old") // which the stream says nothing of
	p.agree("SELECT id, n, extra FROM t")
	p.Await("SELECT old FROM t", "a b c")
	p.upstream("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, n bigint); INSERT INTO t VALUES (3, 4)")
	p.agree("SELECT id, n FROM t")
	p.Do("DROP TABLE t")
	p.agree("TABLE t")
}

func ownTargets(p *pair) {
	p.upstream("CREATE TABLE t (id int PRIMARY KEY, n int, secret text); INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b')")
	p.Do("CREATE TABLE mine (n text, mark text DEFAULT 'new', id bigint)", "INSERT INTO mine VALUES ('0', 'kept', 1), ('0', 'stray', 9)")
	p.create("INTO mine", "tables = 't', overwrite")
	p.AwaitFailure(`"mine" must be a table with the primary key (id)`)
	p.Do("ALTER TABLE mine ADD PRIMARY KEY (id)")
	p.Await("TABLE mine", "1,kept,1 2,new,2")
	p.Do("ALTER TABLE mine RENAME TO ours", "CREATE INDEX ON ours (mark)")
	p.upstream("UPDATE t SET n = n + 1")
	p.Await("TABLE ours", "2,kept,1 3,new,2")
	p.copiesAgain(0)
	p.upstream("ALTER TABLE t ADD more int; DELETE FROM t WHERE id = 2")
	p.Await("TABLE ours", "2,kept,1")
	p.Do("ALTER TABLE ours ADD secret text")
	p.Await("TABLE ours", "2,kept,1,a")
}

func rowsHere(p *pair) {
	p.upstream("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)")
	p.Do("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 0), (9, 0)")
	p.create("", "tables = 't'")
	p.AwaitFailure("table public.t: it already has rows")
	p.Await("TABLE t", "1,0 9,0")
	p.awaitUpstream(leftOver, "")
	p.Do("ALTER SOURCE shop SET (overwrite)")
	p.agree("TABLE t")

	p.Do("ALTER SOURCE shop RESET (overwrite)") // the table is a copy by now
	p.upstream("ALTER TABLE t ADD more int; DELETE FROM t WHERE id = 1")
	p.agree("TABLE t")
	p.Do("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (7)") // and this one is not
	p.AwaitFailure("overwrite = true")
	p.Await("TABLE t", "7")
}

func rivals(p *pair) {
	p.upstream("CREATE TABLE t (id int PRIMARY KEY); CREATE SCHEMA east; CREATE TABLE east.t (id int PRIMARY KEY); INSERT INTO east.t VALUES (2)")
	p.follow("t")
	p.Do("CREATE SOURCE east FROM postgres INTO t WITH (url = '" + p.url + "', tables = 'east.t', overwrite)")
	p.AwaitFailure(`already a copy for source "shop"`)
	p.upstream("INSERT INTO t VALUES (1)")
	p.Await("TABLE t", "1")
	p.Do("DROP SOURCE shop")
	p.Await("TABLE t", "2")
}

// A slot's name is taken throughout a server.
func moved(p *pair) {
	p.upstream("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)", "CREATE DATABASE moved_to")
	p.follow("t")
	p.url = strings.Replace(p.url, "/moved?", "/moved_to?", 1)
	p.upstream("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (2)")
	p.Do("ALTER SOURCE shop SET (url = '" + p.url + "')")
	p.agree("TABLE t")
}

func partitions(p *pair) {
	p.upstream(`CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (1000);
		CREATE TABLE high (n int, id int NOT NULL); ALTER TABLE t ATTACH PARTITION high DEFAULT;
		INSERT INTO t SELECT i, i FROM generate_series(1, 2000) i`)
	p.Do("CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY HASH (id)", "CREATE MATERIALIZED VIEW total AS SELECT count(*), sum(n) FROM t")
	p.follow("t")
	p.upstream("UPDATE t SET id = id + 5000 WHERE id % 7 = 0; DELETE FROM t WHERE id % 5 = 0; UPDATE t SET n = 0 WHERE id % 3 = 0")
	p.agree("TABLE t")
	p.copiesAgain(0)
	p.upstream("TRUNCATE low")
	p.agree("TABLE t")
	p.upstream("INSERT INTO t VALUES (2, 2); TRUNCATE t; INSERT INTO t VALUES (1, 7)")
	p.Await("TABLE total", "1,7")
}

func lostSlot(p *pair) {
	p.upstream("CREATE TABLE t (id int PRIMARY KEY, code int UNIQUE); INSERT INTO t SELECT i, i FROM generate_series(1, 100) i")
	p.follow("t")
	p.Do("CREATE UNIQUE INDEX ON t (code)")
	p.Stop()
	p.dropSlot()
	p.upstream("UPDATE t SET code = -code WHERE id < 3; UPDATE t SET code = 3 + code WHERE id < 3; DELETE FROM t WHERE id = 3; INSERT INTO t VALUES (200, 3)")
	p.Resume()
	p.agree("TABLE t")
	p.Await("SELECT rows FROM heddle.connectors", "104") // only the difference is written

	p.Stop() // a slot that somebody else has moved
	p.awaitUpstream("SELECT active FROM "+ourSlots, "f")
	p.upstream("DELETE FROM t WHERE id = 50", "SELECT pg_replication_slot_advance(slot_name, pg_current_wal_lsn()) FROM "+ourSlots)
	p.Resume()
	p.agree("TABLE t")
	p.copiesAgain(2)
}

// The copy fails after its first commit, and the rows that this had are changed before the next.
func cutCopy(p *pair) {
	p.upstream("CREATE TABLE t (id int PRIMARY KEY, body text); INSERT INTO t SELECT i, repeat('x', 100000) FROM generate_series(1, 400) i")
	p.Do("CREATE TABLE t (id int PRIMARY KEY CONSTRAINT early CHECK (id < 400), body text)")
	p.create("", "tables = 't'")
	p.AwaitFailure(`violates check constraint "early"`)
	p.Await("SELECT count(*) BETWEEN 300 AND 399 FROM t", "t")
	p.Stop()
	p.upstream("DELETE FROM t WHERE id = 1; UPDATE t SET body = 'y' WHERE id = 2")
	p.Resume()
	p.Do("ALTER TABLE t DROP CONSTRAINT early")
	p.agree("SELECT id, length(body) FROM t")
	p.awaitUpstream("SELECT count(*) FROM "+ourSlots, "1")
}

func idle(p *pair) {
	p.upstream("CREATE TABLE t (id int PRIMARY KEY)")
	p.follow("t")
	p.upstream("CREATE TABLE other AS SELECT generate_series(1, 1000)")
	p.awaitUpstream(fmt.Sprintf("SELECT confirmed_flush_lsn >= '%s' FROM %s", p.upstreamRows("SELECT pg_current_wal_lsn()"), ourSlots), "t")
	p.Stop()
	p.upstream("INSERT INTO t VALUES (1)")
	p.Resume()
	p.agree("TABLE t")
	p.copiesAgain(0)
}

// An owner that has vanished leaves a connection, which PostgreSQL takes a while to give up.
func heldSlot(p *pair) {
	p.upstream("CREATE TABLE t (id int PRIMARY KEY)")
	p.follow("t")
	p.Stop()
	p.awaitUpstream("SELECT active FROM "+ourSlots, "f")
	slot := p.upstreamRows("SELECT slot_name FROM " + ourSlots)
	vanished, err := pgconn.Connect(p.t.Context(), p.url+"&replication=database&wal_sender_timeout=0")
	nodetest.Must(p.t, err)
	defer vanished.Close(context.Background())
	nodetest.Must(p.t, pglogrepl.StartReplication(p.t.Context(), vanished, slot, 0,
		pglogrepl.StartReplicationOptions{PluginArgs: []string{"proto_version '1'", "publication_names '" + slot + "'"}}))
	p.upstream("INSERT INTO t VALUES (1)")
	p.Resume()
	p.agree("TABLE t")
	p.copiesAgain(0)
}

func refusedRow(p *pair) {
	p.upstream("CREATE TABLE t (id int PRIMARY KEY, list int[])")
	p.follow("t")
	p.upstream("INSERT INTO t VALUES (1, '{1}')", "INSERT INTO t VALUES (2, '{2}'), (3, '{{3},{3}}')")
	p.AwaitFailure(`table public.t: column "list", of type integer[], cannot hold`)
	p.Await("SELECT id FROM t", "1")
	p.awaitUpstream(fmt.Sprintf("SELECT confirmed_flush_lsn <= '%s' FROM %s", p.Rows("SELECT progress FROM heddle.connectors"), ourSlots), "t")
	p.Do("ALTER TABLE t ALTER list TYPE text")
	p.agree("TABLE t")
}

func publication(p *pair) {
	p.upstream(`CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (id int PRIMARY KEY); INSERT INTO t VALUES (1);
		CREATE ROLE reader LOGIN REPLICATION; GRANT SELECT ON t TO reader;
		CREATE PUBLICATION "Their's" FOR TABLE t, other WITH (publish = 'insert')`)
	p.Do(fmt.Sprintf("CREATE SOURCE shop FROM postgres WITH (url = '%s', tables = 't', schema = 'copies')",
		strings.Replace(p.url, "postgres@", "reader:hunter2@", 1)))
	p.AwaitFailure("name it in the option publication")
	p.Do(`ALTER SOURCE shop SET (publication = 'Their''s')`)
	p.AwaitFailure("must have all the rows, columns and operations")
	p.upstream(`ALTER PUBLICATION "Their's" SET (publish = 'insert, update, delete, truncate'); ALTER TABLE t ENABLE ROW LEVEL SECURITY`)
	p.AwaitFailure("row-level security")
	p.upstream("ALTER TABLE t DISABLE ROW LEVEL SECURITY")
	p.Await("TABLE copies.t", "1")
	p.upstream("INSERT INTO other VALUES (5); INSERT INTO t VALUES (2)")
	p.Await("TABLE copies.t", "1 2")
	if shown := p.Rows("TABLE heddle.connectors") + p.Log(); strings.Contains(shown, "hunter2") {
		p.t.Errorf("the password is in %s", shown)
	}
	p.Do("DROP SOURCE shop")
	p.awaitUpstream(leftOver, "Their's")
}

func TestBadDefinitions(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, heddle.Config{})
	n.Do("CREATE TABLE t (id int PRIMARY KEY)", "CREATE STREAM s (id int)")
	for rest, want := range map[string]string{
		"WITH (%s)":                                        `needs the option "tables"`,
		"WITH (%s, tables = 'a,, b')":                      "it must list names",
		"WITH (%s, tables = 'a, public.a')":                "more than once",
		"WITH (%s, tables = 'x.a, y.a', schema = 'z')":     "more than once",
		"INTO t WITH (%s, tables = 'a, b')":                "one for each",
		"INTO s WITH (%s, tables = 'a')":                   "is a stream",
		"WITH (%s, tables = 'x')":                          "would have the name of a source",
		"WITH (%s, tables = 's')":                          "would have the name of a stream",
		"WITH (%s, tables = 'a', slot = 'somebody_elses')": "cannot be set",
		"WITH (%s, tables = 'a', dead_letters = 'd')":      "no dead letters",
	} {
		tx, err := n.Begin(t.Context(), heddle.ReadCommitted) // so that none ever starts
		nodetest.Must(t, err)
		_, err = tx.Exec(context.Background(), "CREATE SOURCE x FROM postgres "+fmt.Sprintf(rest, "url = 'postgres://db.invalid/shop'"))
		if tx.Rollback(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, which lacks %s", rest, err, want)
		}
	}
}
