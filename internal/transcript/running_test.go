package transcript

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

var runningQueries = []string{
	`SELECT count(*), count(n), sum(n), avg(n), min(n), max(k), stddev(n), bit_xor(n), bool_and(n > 0) FROM s#`,
	`SELECT k, sum(f), avg(f), var_pop(f), corr(f, n), regr_slope(n, f), vwap(f, n), min(f) FROM s# GROUP BY k`,
	`SELECT d, count(*), sum(d), min(d), max(d), variance(d), vwap(d, n), sum(n * interval '1 day') FROM s# GROUP BY d`,
	`SELECT n % 2, sum(100 / n) FILTER (WHERE n <> 0), count(*) FILTER (WHERE f > 0) FROM s# GROUP BY 1 HAVING count(*) > 1`,
	`SELECT DISTINCT k, n, k FROM s# WHERE f > 0`,
	`SELECT j, count(*) FROM (SELECT k AS j FROM s#) q GROUP BY j HAVING j <> 'a'`,
	`SELECT k FROM s# UNION SELECT n::text FROM s#`,
	`SELECT k, n, grouping(k, n), count(*), sum(f) FROM s# GROUP BY CUBE (k, n)`,
	`SELECT k, n, count(*) FROM s# GROUP BY GROUPING SETS (k, n)`,
	`SELECT max(total) FROM (SELECT sum(n) AS total FROM s# GROUP BY k) q`,
	`SELECT k, sum(n) FROM s# GROUP BY k ORDER BY 2, 1 LIMIT 2`,
	`SELECT name, sum(n) FROM s# JOIN names USING (k) GROUP BY name`,
	`SELECT name, (SELECT count(*) FROM s#), k IN (SELECT DISTINCT k FROM s#) FROM names`,
	`SELECT name, (SELECT count(*) || ' ' || coalesce(sum(n), -1) FROM s# WHERE s.k = names.k AND n > 0) FROM names`,
	`SELECT name, q.* FROM names, LATERAL (SELECT n, count(*) FROM s# WHERE s.k IS NOT DISTINCT FROM names.k GROUP BY n) q`,
}

// TestRunningAggregatesEqualKeepall compares each query over a stream with the same over a window of all its events.
func TestRunningAggregatesEqualKeepall(t *testing.T) {
	t.Parallel()
	random, db := rand.New(rand.NewPCG(1, 2)), openEmbedded(t, true)
	db.sorted("CREATE STREAM s (k text, n int, f float8, d numeric)")
	db.sorted("CREATE TABLE names (k text, name text); INSERT INTO names VALUES ('a', 'A'), ('b', 'B'), ('z', 'Z'), (NULL, '-')")
	for i, query := range runningQueries {
		for name, from := range map[string]string{"running": "s", "kept": "s#keepall"} {
			db.sorted("CREATE MATERIALIZED VIEW %s%d AS SELECT q::text FROM (%s) q", name, i, strings.ReplaceAll(query, "s#", from))
		}
	}
	pick := func(choices string) string {
		all := strings.Fields(choices)
		return all[random.IntN(len(all))]
	}
	for range 60 {
		for i, query := range runningQueries {
			if got, want := db.sorted("TABLE running%d", i), db.sorted("TABLE kept%d", i); got != want {
				t.Fatalf("%s\ngot\n%s\nwant\n%s", query, got, want)
			}
		}
		events := make([]string, 1+random.IntN(3))
		for i := range events {
			events[i] = fmt.Sprintf("(%s, %s, %s, %s)", pick("'a' 'b' 'c' NULL"), pick("-2 0 1 7 NULL"),
				pick("0.1 -0.3 1e16 -1e16 1e130 NULL"), pick("1 1.0 1.00 -2.5 1e30 NULL"))
		}
		db.sorted("INSERT INTO s VALUES %s", strings.Join(events, ", "))
		if random.IntN(6) == 0 {
			db.sorted("CHECKPOINT")
		}
		if random.IntN(8) == 0 {
			db.restart()
		}
	}
}
