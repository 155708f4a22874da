package foreign_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

// In these, F is a table of customers.
var relationQueries = []string{
	"SELECT name FROM F WHERE id = 7",
	"SELECT count(*) FROM F WHERE id = 0",
	"SELECT name FROM F WHERE id IN (3, 3, 4, NULL, -1)",
	"SELECT name FROM F WHERE id = 5 OR id = 6",
	"SELECT o.id, c.name FROM orders o JOIN F c ON c.id = o.qty OR o.customer = c.id",
	"SELECT name FROM F WHERE id IN (SELECT customer FROM orders WHERE qty > 5)",
	"SELECT name FROM F WHERE id = (SELECT max(customer) FROM orders)",
	"SELECT o.id, c.name FROM orders o JOIN F c ON c.id = o.customer",
	"SELECT o.id, c.name FROM F c, orders o WHERE o.customer = c.id AND c.region = 1 AND o.qty < 8",
	"SELECT o.id, c.name FROM orders o LEFT JOIN F c ON c.id = o.customer AND c.region > 0",
	"SELECT o.id, c.name FROM F c RIGHT JOIN orders o ON c.id = o.customer + 1",
	"SELECT o.id FROM orders o LEFT JOIN F c ON c.id = o.customer WHERE c.id IS NULL",
	"SELECT o.id, c.name FROM orders o JOIN F c ON c.id = o.customer * 1000000000::bigint",
	"SELECT o.id, c.name FROM orders o JOIN F c ON c.id = 9",
	"SELECT o.id, c.name FROM orders o JOIN F c ON c.id = o.customer WHERE c.id IN (1, 2, 3)",
	"SELECT o.id, c.name FROM orders o JOIN F c ON c.id IN (o.customer, o.qty)",
	"SELECT o.id, c.name FROM orders o LEFT JOIN F c ON c.id = ANY (ARRAY[o.customer, o.qty])",
	"SELECT o.id, a.name, b.name other FROM F b, F a, orders o WHERE b.id = a.region + 20 AND a.id = o.customer",
	"SELECT c.region, sum(o.qty) FROM orders o JOIN F c ON c.id = o.customer GROUP BY c.region",
	"SELECT c.name, t.n FROM (SELECT customer, count(*) n FROM orders GROUP BY 1) t JOIN F c ON c.id = t.customer",
	"SELECT c.id, o.id oid FROM orders o JOIN F c ON c.id = o.customer ORDER BY c.id, o.id LIMIT 3",
	"SELECT c.id FROM orders o JOIN F c ON c.id = o.customer ORDER BY c.id LIMIT 3",
	"SELECT id, (SELECT name FROM F c WHERE c.id = o.customer) FROM orders o",
	"SELECT id, CASE WHEN qty > 0 THEN (SELECT name FROM F c WHERE c.id = 60 / o.qty) END FROM orders o",
	"SELECT id FROM orders o WHERE qty > 2 AND NOT EXISTS (SELECT FROM F c WHERE c.id = o.customer)",
	"SELECT id FROM orders o WHERE customer IN (SELECT id FROM F WHERE region = 2)",
	"SELECT id FROM orders o WHERE qty = 1 OR EXISTS (SELECT FROM F c WHERE c.id = o.customer AND c.region = 1)",
	"SELECT sum((SELECT region FROM F c WHERE c.id = o.customer)) FROM orders o",
	"SELECT o.id, x.loud FROM orders o JOIN (SELECT id, upper(name) loud FROM F f) x ON x.id = o.customer",
	"SELECT o.id, x.name FROM orders o LEFT JOIN LATERAL (SELECT name FROM F WHERE id = o.customer LIMIT 1) x ON true",
	"SELECT id, (SELECT count(*) FROM orders p JOIN F c ON c.id = p.customer WHERE p.qty = o.qty) FROM orders o",
	"SELECT name FROM F WHERE id = 1 UNION SELECT name FROM orders JOIN F c ON c.id = customer",
}

const copyOfCustomers = "CREATE TABLE copy " + customerFields + "; INSERT INTO copy SELECT i, 'c' || i, i % 3 FROM generate_series(1, 200) i"

func over(table, query string) string { return strings.ReplaceAll(query, " F ", " "+table+" ") }

func (n *node) sorted(query string) string {
	rows := strings.Split(n.Show(query), "; ")
	slices.Sort(rows)
	return strings.Join(rows, "; ")
}

func eachLayout(t *testing.T, test func(t *testing.T, partitioning string)) {
	t.Parallel()
	for name, clause := range map[string]string{"whole": "", "partitioned": " PARTITION BY HASH (id)"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, clause)
		})
	}
}

// Each query has a foreign table of its own, so that no other has warmed its cache.
func TestQueriesGiveWhatTheyWouldOverACopy(t *testing.T) {
	eachLayout(t, func(t *testing.T, partitioning string) {
		n := start(t, newDirectory().config(), copyOfCustomers,
			"CREATE TABLE orders (id int PRIMARY KEY, customer int, qty int)"+partitioning)
		for i, query := range relationQueries {
			n.Do(fmt.Sprintf("CREATE FOREIGN TABLE once%d %s FROM go WITH (lookup = 'customers')", i, customerFields),
				fmt.Sprintf("CREATE FOREIGN TABLE kept%d %s FROM go WITH (lookup = 'customers')", i, customerFields),
				fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", i, over(fmt.Sprint("kept", i), query)))
		}
		random := rand.New(rand.NewPCG(1, 2))
		for round := range 3 {
			for range 25 {
				n.Do(fmt.Sprintf("INSERT INTO orders VALUES (%d, nullif(%d, -2), %d) ON CONFLICT (id) DO UPDATE SET customer = excluded.customer",
					random.IntN(40), random.IntN(10+30*round)-4, random.IntN(10)))
			}
			n.Do(fmt.Sprint("DELETE FROM orders WHERE id % 7 = ", round))
			for i, query := range relationQueries {
				want := n.sorted(over("copy", query))
				if got := n.sorted(over(fmt.Sprint("once", i), query)); got != want {
					t.Errorf("%s\ngot  %s\nwant %s", query, got, want)
				}
				eventually(t, query, func() string { return n.sorted(fmt.Sprint("TABLE v", i)) }, want)
			}
		}
	})
}

func TestWhatNeedsMoreThanKeysIsRefused(t *testing.T) {
	t.Parallel()
	d := newDirectory()
	n := start(t, d.config(), customers, "CREATE TABLE orders (id int PRIMARY KEY, customer int)", "CREATE STREAM clicks (customer int)",
		"CREATE VIEW everyone AS TABLE customers")
	for _, query := range []string{
		"TABLE customers",
		"TABLE everyone",
		"SELECT max(id) FROM customers",
		"SELECT * FROM customers WHERE id BETWEEN 1 AND 3",
		"SELECT * FROM customers WHERE id = 1 OR name = 'c2'",
		"SELECT * FROM customers WHERE id::text = '1'",
		"SELECT name FROM orders o JOIN customers c ON c.region = o.customer",
		"SELECT name FROM customers c LEFT JOIN orders o ON c.id = o.customer",
		"SELECT name FROM orders o FULL JOIN customers c ON c.id = o.customer",
		"SELECT name FROM orders o JOIN (SELECT * FROM customers LIMIT 5) c ON c.id = o.customer",
		"SELECT id FROM orders WHERE customer NOT IN (SELECT id FROM customers)",
		"SELECT a.id FROM customers a JOIN customers b ON a.id = b.id",
	} {
		for _, use := range []string{"%s", "EXPLAIN SUBSCRIBE (%s)", "CREATE MATERIALIZED VIEW v AS %s", "CREATE STREAM s AS %s"} {
			n.refuses(fmt.Sprintf(use, query), "0A000", `foreign table "customers" can only be read by its key (id)`)
		}
	}
	n.refuses("COPY customers TO STDOUT", "0A000", "by its key")
	n.refuses("CREATE STREAM s AS SELECT name FROM clicks k LEFT JOIN (orders o JOIN customers c ON c.id = o.customer) ON o.id = k.customer",
		"0A000", "Join the events with each table in turn")
	const chain = "WITH RECURSIVE up(n) AS (SELECT 17 UNION SELECT c.region + 30 FROM up JOIN customers c ON c.id = n) SELECT n FROM up"
	n.refuses("CREATE MATERIALIZED VIEW v AS "+chain, "0A000", "a recursive query that applies the lookup of a foreign table")
	if calls, _, _ := d.tally(); calls != 0 {
		t.Errorf("the source was called %d times", calls)
	}
	n.expect("SELECT name FROM everyone WHERE id = 2", "c2")
	n.expect(chain, "17; 32")
	n.expect("SELECT name FROM customers WHERE id = NULL", "")
}

func TestLookupsAreBatchedAndMadeOnce(t *testing.T) {
	t.Parallel()
	d := newDirectory()
	n := start(t, d.config(), customers+" WITH (timeout = '10 min')", "CREATE TABLE other (id int)")
	const query = "SELECT count(name) FROM generate_series(1, 6000) i LEFT JOIN customers ON id = i % 3000 - 1000"
	resume := d.pause()
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() { n.expect(query, "3998") })
	}
	eventually(t, "the first call", func() string { calls, _, _ := d.tally(); return fmt.Sprint(calls > 0) }, "true")
	n.Do("INSERT INTO other VALUES (1)", "CREATE TABLE another (id int)") // nothing else waits with them
	resume()
	readers.Wait()
	n.expect(query, "3998")
	if calls, keys, most := d.tally(); calls > 60 || keys != 3000 || most != 1 {
		t.Errorf("%d calls for %d keys, one of them %d times", calls, keys, most)
	}
	n.expect("SELECT type, kind, state, rows, progress FROM heddle.connectors", "foreign table go running 1999 3000 of 100000 keys")
	if got := n.Show("SELECT name FROM customers WHERE id = ANY ($1) ORDER BY id DESC", []int{9001, 9002, 9001}); got != "c9002; c9001" {
		t.Error(got)
	}
	n.expect("SELECT name FROM generate_series(4001, 9000) i JOIN customers ON id = i LIMIT 1", "c4001")
	if _, keys, _ := d.tally(); keys > 3100 {
		t.Errorf("a limit of one row has had %d keys fetched", keys-3002)
	}
}

func TestWritesAndTransactionsLookUp(t *testing.T) {
	eachLayout(t, func(t *testing.T, partitioning string) {
		n := start(t, newDirectory().config(), customers, "CREATE TABLE orders (id int PRIMARY KEY, name text)"+partitioning,
			"INSERT INTO orders SELECT i, name FROM generate_series(1, 3) i JOIN customers ON id = i",
			"UPDATE orders o SET name = c.name FROM customers c WHERE c.id = o.id + 10",
			"UPDATE orders o SET name = name || (SELECT name FROM customers c WHERE c.id = o.id + 20)",
			"DELETE FROM orders o USING customers c WHERE c.id = o.id + 30 AND c.region = 0",
			"BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO orders SELECT id, name FROM customers WHERE id = 40; COMMIT",
			"BEGIN; INSERT INTO orders SELECT id, name FROM customers WHERE id = 50; ROLLBACK",
			"BEGIN READ ONLY; DECLARE c CURSOR FOR SELECT name FROM customers WHERE id IN (60, 61); FETCH 1 c; COMMIT")
		n.expect("SELECT * FROM orders ORDER BY id", "1 c11c21; 2 c12c22; 40 c40")
		n.expect("SELECT id FROM heddle.customers_keys WHERE id > 40", "50; 60; 61")
		n.Do("CREATE PROCEDURE rename(k int) LANGUAGE sql AS 'UPDATE orders SET name = (SELECT name FROM customers WHERE id = k + 70) WHERE id = k'",
			"CALL rename(id) ON orders KEYS (1, 2)")
		n.expect("SELECT * FROM orders ORDER BY id", "1 c71; 2 c72; 40 c40")
	})
}

func TestDefinitions(t *testing.T) {
	t.Parallel()
	n := start(t, newDirectory().config(), customers, "CREATE ROLE clerk", "GRANT CREATE ON SCHEMA public TO clerk",
		"CREATE FUNCTION nothing() RETURNS trigger LANGUAGE sql AS 'SELECT 1'")
	const other = "CREATE FOREIGN TABLE other "
	const http = other + "(id int PRIMARY KEY) FROM http WITH "
	for _, c := range [][3]string{
		{other + "(id int) FROM go", "42P16", "needs a primary key"},
		{other + "(id serial PRIMARY KEY) FROM go", "42P16", "only types, NOT NULL and a primary key"},
		{other + "(id int PRIMARY KEY, n int UNIQUE) FROM go", "42P16", "only types"},
		{other + "(id int PRIMARY KEY) SERVER far", "42601", "has no SERVER"},
		{other + "(id int PRIMARY KEY) FROM oracle", "42704", "postgres, http, go"},
		{other + "(id int PRIMARY KEY) FROM go", "42883", `no lookup called "other"`},
		{other + "(id int PRIMARY KEY) FROM go WITH (lookup = 'customers')", "42703", "does not fit the table"},
		{other + "(id int PRIMARY KEY) FROM postgres", "22023", `needs the option "url"`},
		{other + "(id int PRIMARY KEY) FROM postgres WITH (url = 'postgres://u:hunter2@h:x/')", "22023", `option "url"`},
		{http + "(url = 'http://127.0.0.1/hunter2')", "22023", "must have {id}"},
		{http + "(url = 'http://127.0.0.1/hunter2/{id}/{name}')", "22023", "braces only"},
		{http + "(url = 'http://{id}.invalid/hunter2')", "22023", "only in its path or its query"},
		{http + "(url = 'http://127.0.0.1:1{id}/hunter2')", "22023", `option "url"`},
		{http + "(url = 'file:///hunter2/{id}')", "22023", "must be like https://"},
		{http + "(url = 'http://127.0.0.1/hunter2/{id}', max_bytes = '1 GB')", "22023", "max_bytes"},
		{http + "(url 'hunter2' 'hunter2')", "42601", "The text is not shown"},
		{"ALTER FOREIGN TABLE customers SET (max_keys = 0)", "22023", "max_keys"},
		{"ALTER FOREIGN TABLE customers SET (max_age = 0)", "22023", "at least 1 second"},
		{"ALTER FOREIGN TABLE customers SET (concurrency = -1)", "22023", "concurrency"},
		{"ALTER FOREIGN TABLE customers SET (max_ages = 1)", "22023", `"max_age"`},
		{"ALTER FOREIGN TABLE customers SET (dead_letters = 'x')", "22023", "unrecognized"},
		{customers, "42P07", "already exists"},
		{"INSERT INTO customers VALUES (1)", "42809", "cannot insert into foreign table"},
		{"DELETE FROM customers WHERE id = 1", "42809", "foreign table"},
		{"SELECT * FROM customers WHERE id = 1 FOR UPDATE", "42809", "foreign table"},
		{"BEGIN; LOCK customers", "0A000", "locking a foreign table"},
		{"TRUNCATE customers", "42809", "It is a foreign table"},
		{"ALTER TABLE customers ADD x int", "42809", "It is a foreign table"},
		{"DROP TABLE customers", "42809", "It is a foreign table"},
		{"CREATE INDEX ON customers (name)", "42809", "foreign table"},
		{"CREATE POLICY p ON customers USING (true)", "42809", "It is a foreign table"},
		{"CREATE TRIGGER t AFTER INSERT ON customers FOR EACH ROW EXECUTE FUNCTION nothing()", "42809", "It is a foreign table"},
		{"DELETE FROM heddle.customers_keys", "42809", "roster"},
		{"DROP TABLE heddle.customers_keys", "42501", "system table"},
		{"SET ROLE clerk; " + other + "(id int PRIMARY KEY) FROM go", "42501", "must be superuser"},
		{"SET ROLE clerk; ALTER FOREIGN TABLE customers SET (max_keys = 1)", "42501", "must be superuser"},
		{"SET ROLE clerk; SELECT * FROM customers WHERE id = 1", "42501", "permission denied"},
		{"SET ROLE clerk; TABLE heddle.customers_keys", "42501", "permission denied"},
		{other + customerFields + " FROM go WITH (lookup = 'customers'); SELECT * FROM other WHERE id = 1", "55000", "COMMIT first"},
	} {
		if said := n.refuses(c[0], c[1], c[2]); strings.Contains(said, "hunter2") {
			t.Errorf("a secret is shown: %s", said)
		}
	}
	n.expect("SELECT count(*) FROM heddle.customers_keys", "0")
	n.Do("GRANT SELECT ON customers TO clerk", "SET ROLE clerk; CREATE MATERIALIZED VIEW one AS SELECT name FROM customers WHERE id = 1",
		"ALTER FOREIGN TABLE customers SET (lookup = 'customers', max_keys = 5)", "ALTER FOREIGN TABLE customers RENAME TO clients",
		"COMMENT ON FOREIGN TABLE clients IS 'theirs'", "CREATE FOREIGN TABLE IF NOT EXISTS clients (id int PRIMARY KEY) FROM go")
	n.expect("SELECT name FROM one UNION ALL SELECT name FROM clients WHERE id = 2", "c1; c2")
	n.expect("SELECT table_name FROM information_schema.tables WHERE table_name ~ 'clients|customers' ORDER BY 1", "clients")
	n.refuses("DROP FOREIGN TABLE clients", "2BP01", "materialized view one")
	n.Do("DROP FOREIGN TABLE clients CASCADE", "DROP FOREIGN TABLE IF EXISTS clients")
	n.expect("SELECT (SELECT count(*) FROM heddle.connectors), to_regclass('heddle.customers_keys')", "0 <nil>")
}
