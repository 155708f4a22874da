package foreign_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/pgtest"
)

func TestPostgres(t *testing.T) {
	t.Parallel()
	server := pgtest.Start(t, "fsync=off")
	there := func(text string) {
		t.Helper()
		conn, err := pgconn.Connect(t.Context(), server.URL)
		must(t, err)
		defer conn.Close(t.Context())
		_, err = conn.Exec(t.Context(), text).ReadAll()
		must(t, err)
	}
	there(`CREATE TABLE customers AS SELECT i::int AS id, 'c' || i AS name, i % 3 AS region, 0 AS unread FROM generate_series(1, 3000) i;
		ALTER TABLE customers ADD PRIMARY KEY (id);
		CREATE SCHEMA "Odd"; CREATE TYPE mood AS ENUM ('glad');
		CREATE TABLE "Odd"."a""b" ("K 1" text, k2 numeric, at timestamptz, f float8, b bytea, tags text[], doc jsonb, span interval, m mood);
		INSERT INTO "Odd"."a""b" VALUES ('it''s; --', 1.50, '2024-02-29 12:00+02', 0.1::float8 + 0.2::float8, '\x00ff', '{a,NULL}', '{"x": 1}', '1 day', 'glad');
		CREATE TABLE things (id uuid, n text);
		INSERT INTO things SELECT ('00000000-0000-0000-0000-00000000000' || k)::uuid, n
			FROM (VALUES (1, '10'), (2, 'ten'), (3, '1'), (3, '2'), (4, NULL), (5, '50')) v (k, n);
		ALTER DATABASE postgres SET DateStyle = 'German'`)
	from := fmt.Sprintf(" FROM postgres WITH (url = '%s', password = 'hunter2'", server.URL)
	n := start(t, heddle.Config{ManualClock: true},
		"CREATE FOREIGN TABLE customers "+customerFields+from+", max_age = '1 min')",
		`CREATE FOREIGN TABLE odd ("K 1" varchar(10), k2 numeric(5,2), at timestamptz, f float8, b bytea, tags text[], doc jsonb, span interval,
			m text, PRIMARY KEY (k2, "K 1"))`+from+`, table = '"Odd"."a""b"')`,
		"CREATE FOREIGN TABLE things (id text PRIMARY KEY, n int NOT NULL)"+from+")",
		"CREATE FOREIGN TABLE missing (id int PRIMARY KEY)"+from+")",
		"CREATE STREAM clicks (customer int)")

	n.expect("SELECT count(name), sum(region) FROM generate_series(-999, 2000) i LEFT JOIN customers ON id = i", "2000 2001")
	n.expect("SELECT name FROM customers WHERE id = 5000000000", "")
	n.expect(`SELECT format('%s %s %s %s %s %s %s %s', k2, at, f, b, tags, doc, span, m) FROM odd WHERE "K 1" = 'it''s; --' AND k2 IN (1.5, 1.501)`,
		`1.50 2024-02-29 10:00:00+00 0.30000000000000004 \x00ff {a,NULL} {"x": 1} 1 day glad`)
	n.refuses(`SELECT * FROM odd WHERE k2 = 1.5`, "0A000", "by its key (k2, K 1)")

	// A bad key or row spoils none of the others in its batch.
	const thing = "00000000-0000-0000-0000-00000000000"
	n.refuses(strings.ReplaceAll("SELECT * FROM things WHERE id IN ('#1', '#2', '#3', '#4', '#4x', '#5', '#6')", "#", thing),
		"HV000", `column "n": invalid input syntax for type integer: "ten"`)
	n.expect("SELECT string_agg(_standing, ' ' ORDER BY id) FROM heddle.things_keys", "fresh refused refused refused refused fresh fresh")
	n.expect("SELECT n FROM things WHERE id = '"+thing+"5'", "50")
	for suffix, reason := range map[string]string{"3": "more than one row", "4": "is NOT NULL", "4x": "invalid input syntax for type uuid"} {
		n.refuses("SELECT * FROM things WHERE id = '"+thing+suffix+"'", "HV000", reason)
	}
	n.refuses("SELECT * FROM missing WHERE id = 1", "HV00N", `relation "missing" does not exist`)

	clicks := n.follow(clickNames)
	there("UPDATE customers SET name = 'one' WHERE id = 1; CHECKPOINT")
	server.Crash()
	n.Do("ADVANCE CLOCK BY '1 min'", "INSERT INTO clicks VALUES (2500), (2)")
	n.expect(named(1), "c1")
	n.refuses(named(2501), "HV00N", "connection refused")
	n.expect("SELECT state FROM heddle.connectors WHERE name = 'customers'", "failing")
	server.Resume()
	clicks.await("+c2500; +c2")
	n.await(named(1), "one")
	n.expect("SELECT n FROM things WHERE id = '"+thing+"7'", "") // on a connection that the crash has cut
	n.expect("SELECT count(*) FROM heddle.connectors WHERE concat(error, options) ~ 'hunter2|postgres://'", "0")
}
