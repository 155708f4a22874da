package foreign_test

import (
	"fmt"
	"strings"
	"testing"
)

// In these, F is a table of customers.
var eventQueries = []string{
	"SELECT k.id, c.name FROM clicks k JOIN F c ON c.id = k.customer",
	"SELECT k.id, c.name FROM F c JOIN clicks k ON c.id = k.customer WHERE c.region = 1",
	"SELECT k.customer, c.name FROM clicks k LEFT JOIN F c ON c.id = k.customer",
	"SELECT k.id, c.name FROM F c, clicks k WHERE c.id = 7",
	"SELECT k.id, c.name FROM clicks k JOIN F c ON c.id IN (k.customer, k.customer + 50)",
	"SELECT id FROM clicks k WHERE NOT EXISTS (SELECT FROM F c WHERE c.id = k.customer)",
	"SELECT id, (SELECT name FROM F c WHERE c.id = k.customer) FROM clicks k",
	"SELECT id, (SELECT name FROM F c WHERE c.id BETWEEN k.customer AND 30 AND c.id = k.customer) FROM clicks k",
	"SELECT k.id, b.name FROM clicks k JOIN F a ON a.id = k.customer JOIN F b ON b.id = a.region + 100",
	"SELECT k.id, c.name FROM F c JOIN copy p ON c.id = p.id + 60 JOIN clicks k ON p.id = k.customer",
	"SELECT k.id, c.name FROM clicks#lastevent k JOIN F c ON c.id = k.customer",
	"SELECT c.region, count(*) FROM clicks k JOIN F c ON c.id = k.customer GROUP BY 1",
	"SELECT a.id, c.name FROM PATTERN [every a = clicks -> b = clicks(customer = a.customer)] JOIN F c ON c.id = b.customer",
}

// These are over event time, where waiting for a row must not move an event into another window.
var timedQueries = []string{
	"SELECT window_start, c.region, count(*) FROM TUMBLE(clicks, at, 10 sec) k JOIN F c ON c.id = k.customer GROUP BY 1, 2",
	"SELECT window_start, sum((SELECT region FROM F c WHERE c.id = k.customer)) FROM TUMBLE(clicks, at, 10 sec) k GROUP BY 1",
	"SELECT window_start, min(name) FROM TUMBLE((SELECT name FROM clicks k JOIN F c ON c.id = k.customer), 10 sec) GROUP BY 1",
	"SELECT k.id, c.name FROM clicks#time(3 sec) k JOIN F c ON c.id = k.customer",
}

func sendClicks(n *node, from, to int) {
	for ; from < to; from += 20 {
		n.Do(fmt.Sprintf("INSERT INTO clicks SELECT i, nullif(i * i %% 47 - 3, 1), i * 1000 FROM generate_series(%d, %d) i", from, from+19))
	}
}

func testEvents(t *testing.T, stream string, queries []string) {
	d := newDirectory()
	n := start(t, d.config(), copyOfCustomers, "CREATE STREAM clicks (id int, customer int, at bigint)"+stream)
	var plain, named, wanted []*log
	for i, query := range queries {
		define := func(name, table string) *log {
			n.Do(fmt.Sprintf("CREATE STREAM %s%d AS %s", name, i, over(table, query)))
			return n.follow(fmt.Sprint(name, i))
		}
		for _, name := range []string{"plain", "named"} {
			n.Do(fmt.Sprintf("CREATE FOREIGN TABLE %s%d %s FROM go WITH (lookup = 'customers', timeout = '10 min')", name, i, customerFields))
		}
		plain, named = append(plain, n.follow(over(fmt.Sprint("plain", i), query))), append(named, define("s", fmt.Sprint("named", i)))
		wanted = append(wanted, n.follow(over("copy", query)), define("t", "copy"))
	}
	resume := d.pause()
	sendClicks(n, 0, 40) // the sender does not wait
	resume()
	sendClicks(n, 40, 100)
	for i := range queries {
		for j, got := range []*log{plain[i], named[i]} {
			eventually(t, got.query, func() string {
				got, want := strings.Join(got.all(), "; "), strings.Join(wanted[2*i+j].all(), "; ")
				if got == want && want != "" {
					return ""
				}
				return fmt.Sprintf("%.450s\nand  %.450s", got, want)
			}, "")
		}
	}
}

func TestEventsGiveWhatTheyWouldOverACopy(t *testing.T) {
	eachLayout(t, func(t *testing.T, partitioning string) { testEvents(t, partitioning, eventQueries) })
}

func TestEventsKeepTheirOwnTimes(t *testing.T) {
	eachLayout(t, func(t *testing.T, partitioning string) {
		testEvents(t, partitioning+" WITH (time = at)", timedQueries)
	})
}

func TestTheKeysOfWaitingEventsAreFetchedTogether(t *testing.T) {
	t.Parallel()
	for _, options := range []string{"", " WITH (time = at)"} {
		d := newDirectory()
		n := start(t, d.config(), customers, "CREATE STREAM clicks (customer int, at bigint)"+options,
			"CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM clicks JOIN customers ON id = customer",
			"INSERT INTO clicks SELECT i, i FROM generate_series(1, 3000) i")
		n.await("TABLE total", "3000")
		if calls, _, most := d.tally(); calls > 40 || most != 1 {
			t.Errorf("%q: %d calls, and a key %d times", options, calls, most)
		}
	}
}

func TestWaitingEventsSurviveARestart(t *testing.T) {
	t.Parallel()
	for _, c := range [][2]string{{"", ""}, {"", "CHECKPOINT"}, {" WITH (time = at)", "CHECKPOINT"}} {
		d := newDirectory()
		config := d.config()
		config.Dir = t.TempDir()
		n := start(t, config, customers, "CREATE STREAM clicks (customer int, at bigint)"+c[0],
			"CREATE TABLE seen (n serial PRIMARY KEY, name text)", "CREATE TABLE others (customer int)",
			"CREATE RULE note AS INSERT INTO seen (name) SELECT name FROM clicks JOIN customers ON id = customer",
			"CREATE RULE ungated AS INSERT INTO others SELECT customer FROM clicks",
			"INSERT INTO clicks VALUES (1, 1)")
		n.await("SELECT name FROM seen", "c1")
		d.setDown(true)
		n.Do("INSERT INTO clicks VALUES (2, 2), (1, 3), (0, 4), (3, 5), (3, 5)")
		n.await("SELECT _standing FROM heddle.customers_keys WHERE id = 2", "unreachable")
		n.expect("SELECT count(*) FROM others", "6")
		n.Do(c[1])
		n.Restart()
		n.expect("SELECT name FROM seen", "c1") // the log has that row, so replay needs no source
		d.setDown(false)
		n.await("SELECT name FROM seen ORDER BY n", "c1; c2; c1; c3; c3")
	}
}

func TestAFunctionLooksUpForEvents(t *testing.T) {
	t.Parallel()
	n := start(t, newDirectory().config(), customers, "CREATE STREAM clicks (customer int)",
		"CREATE FUNCTION name_of(k int) RETURNS text LANGUAGE sql STABLE AS 'SELECT name FROM customers WHERE id = k'")
	names := n.follow("SELECT name_of(customer + 1) FROM clicks")
	n.Do("INSERT INTO clicks VALUES (1), (-1), (2)")
	names.await("+c2; +<nil>; +c3")
}

func TestAWindowStartsFromHistory(t *testing.T) {
	t.Parallel()
	n := start(t, newDirectory().config(), customers, "CREATE STREAM clicks (customer int) WITH (retention = '1 hour')",
		"INSERT INTO clicks VALUES (1), (2)",
		"CREATE MATERIALIZED VIEW lately AS SELECT name FROM clicks#time(1 hour) JOIN customers ON id = customer",
		"INSERT INTO clicks VALUES (3)")
	n.await("TABLE lately", "c1; c2; c3")
	n.expect("SELECT name FROM clicks#length(2) JOIN customers ON id = customer + 5", "c7; c8")
}

func TestARuleThatLooksUpAsItWritesHoldsUpNoCommit(t *testing.T) {
	t.Parallel()
	d := newDirectory()
	n := start(t, d.config(), customers+" WITH (timeout = '10 min')", "CREATE STREAM clicks (customer int)",
		"CREATE TABLE latest (id int PRIMARY KEY, name text)", "INSERT INTO latest VALUES (1, '')",
		`CREATE RULE note AS INSERT INTO latest SELECT customer FROM clicks
			ON CONFLICT (id) DO UPDATE SET name = (SELECT name FROM customers WHERE id = excluded.id)`)
	resume := d.pause()
	n.Do("INSERT INTO clicks VALUES (1)")
	resume()
	n.await("SELECT name FROM latest", "c1")
}
