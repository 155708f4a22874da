package transcript

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// clockTests are conditions on a row of orders.
var clockTests = []string{
	`placed > now() - interval '1 day'`,
	`placed > now() - interval '1 month'`,
	`placed <= now() + interval '1 month 1 day 30 min'`,
	`placed + interval '1 day' > now()`,
	`placed = now()`,
	`placed >= current_date`,
	`placed::date = current_date`,
	`placed::date IN (current_date, current_date - 1)`,
	`date_trunc('day', placed) = date_trunc('day', now())`,
	`date_trunc('hour', placed) <> date_trunc('hour', current_timestamp)`,
	`date_trunc('day', placed, 'Europe/London') = date_trunc('day', now(), 'Europe/London')`,
	`date_bin('90 min', now(), '2000-01-01 00:00+00') > placed`,
	`now() - placed < interval '90 min'`,
	`now() - ttl < placed`,
	`now() BETWEEN placed AND placed + ttl`,
	`now() - interval '1 hour' NOT BETWEEN SYMMETRIC placed + ttl AND placed`,
	`placed BETWEEN now() - interval '1 day' AND now() OR n = 0`,
	`CASE WHEN n > 1 THEN now() ELSE date_trunc('day', now()) END > placed`,
	`coalesce(placed + ttl, now()) - placed > interval '2 hours'`,
	`greatest(now(), placed) - placed < ttl`,
	`placed::timestamp < localtimestamp`,
	`placed::timestamp < localtimestamp(0) - ttl`,
	`(localtimestamp + interval '1 hour')::timestamptz > placed`,
	`placed::time < localtime`,
	`placed AT TIME ZONE 'America/New_York' < now() AT TIME ZONE 'America/New_York'`,
	`now() < date_trunc('day', now()) + n * interval '2 hours'`,
	`extract(hour FROM now()) = extract(hour FROM placed)`,
	`extract(dow FROM now()) > n OR extract(day FROM now()) < n`,
	`extract(isodow FROM current_date) > n AND extract(month FROM now()) > 2`,
	`abs(extract(epoch FROM now() - placed)) <= 3600`,
	`extract(hour FROM now() - placed) < n`,
	`age(now(), placed) < interval '1 day'`,
	`age(placed) > interval '0'`,
	`now() - placed < interval '1 hour' / n AND n <> 0`,
	`date_trunc('minute', now()) - interval '1 hour' < placed`,
	`current_date - placed::date BETWEEN 0 AND n`,
	`current_date = ANY (ARRAY(SELECT placed::date FROM orders))`,
	`now() BETWEEN (SELECT min(placed) FROM orders) AND placed`,
	`current_date > ALL (ARRAY[placed::date, (placed + ttl)::date])`,
}

var clockQueries = []string{
	`SELECT current_date, to_char(date_trunc('hour', now()), 'HH24 TZ')`,
	`SELECT id, current_date - placed::date, floor(extract(epoch FROM now() - placed) / 3600) FROM orders`,
	`SELECT id, CASE WHEN placed > now() THEN 'due' WHEN placed > now() - ttl THEN 'open' END FROM orders`,
	`SELECT id FROM (SELECT id, now() - placed AS waited FROM orders) o WHERE waited > interval '1 hour'`,
	`SELECT n, count(*) FILTER (WHERE placed > now()) FROM orders GROUP BY n HAVING max(placed) > now() - interval '1 day'`,
	`SELECT placed > now(), count(*) FROM orders GROUP BY ROLLUP (1)`,
	`SELECT n FROM orders WHERE placed < now()`,
	`SELECT id FROM orders WHERE placed < now() ORDER BY placed DESC, id LIMIT 2`,
	`SELECT id, rank() OVER (PARTITION BY placed > now() ORDER BY id) FROM orders`,
	`SELECT a.id, b.id FROM orders a JOIN orders b ON a.n = b.n AND a.placed > now() - b.ttl`,
	`SELECT a.id, b.id FROM orders a LEFT JOIN orders b ON a.n = b.n AND a.placed > now() AND b.placed < now()`,
	`SELECT a.id, b.id FROM orders a LEFT JOIN orders b ON a.n = b.n AND now() BETWEEN a.placed AND b.placed`,
	`SELECT a.id, b.id FROM orders a FULL JOIN orders b ON a.n = b.n AND a.placed > now() - b.ttl AND b.placed < now()`,
	`SELECT id FROM orders a WHERE NOT EXISTS (SELECT FROM orders b WHERE b.n = a.n AND b.placed > now() - a.ttl)`,
	`SELECT id, (SELECT count(*) FROM orders b WHERE b.n = a.n AND b.placed > now() - a.ttl) FROM orders a`,
	`SELECT id FROM orders a WHERE (SELECT max(placed) FROM orders b WHERE b.n = a.n) < now() - interval '1 hour'`,
	`SELECT now() > ALL (SELECT placed FROM orders), current_date IN (SELECT placed::date FROM orders)`,
	`SELECT id FROM orders WHERE placed::date IN (SELECT current_date UNION ALL SELECT current_date + 1)`,
	`SELECT d, count(id) FROM generate_series(current_date - 1, current_date, '1 day') d
		LEFT JOIN orders ON placed::date = d GROUP BY d`,
	`SELECT id, x FROM orders, LATERAL (VALUES (placed > now()), (placed > current_date)) v (x)`,
	`WITH RECURSIVE r (id) AS (SELECT 0 UNION SELECT o.id FROM r JOIN orders o ON o.id = r.id + 1 AND placed < now())
		SELECT * FROM r`,
}

// TestKeptQueriesFollowTheClock compares each view with its query run once, as rows change and the clock passes the
// ends of months and changes of offset. Rows and stops lie on one grid, a microsecond either way.
func TestKeptQueriesFollowTheClock(t *testing.T) {
	queries := slices.Clone(clockQueries)
	for _, test := range clockTests {
		queries = append(queries, "SELECT id FROM orders WHERE "+test)
	}
	for seed, c := range []struct{ zone, start string }{
		{"UTC", "2024-03-29"},
		{"America/New_York", "2024-03-09"},
		{"America/New_York", "2024-11-02"},
		{"Europe/London", "2024-03-30"},
		{"America/St_Johns", "2006-10-28"},  // whose clocks went back over midnight
		{"America/Sao_Paulo", "2018-11-03"}, // whose clocks skipped it
		{"Australia/Lord_Howe", "2024-04-05"},
	} {
		if testing.Short() && seed != 1 {
			continue
		}
		t.Run(c.zone+" "+c.start, func(t *testing.T) {
			t.Parallel()
			start, err := time.Parse(time.DateOnly, c.start)
			must(t, err)
			followClock(t, rand.New(rand.NewPCG(uint64(seed), 1)), c.zone, start, queries)
		})
	}
}

func followClock(t *testing.T, random *rand.Rand, zone string, now time.Time, queries []string) {
	const grid, rows, steps = 30 * time.Minute, 8, 70
	db := openEmbedded(t, true)
	literal := func(at time.Time) string {
		return "timestamptz '" + at.Add(time.Duration(random.IntN(3)-1)*time.Microsecond).Format(time.RFC3339Nano) + "'"
	}
	db.sorted("SET TimeZone = '%s'; CREATE TABLE orders (id int PRIMARY KEY, n int, placed timestamptz, ttl interval)", zone)
	db.sorted("ADVANCE CLOCK TO %s", literal(now))
	for i, query := range queries {
		db.sorted("CREATE MATERIALIZED VIEW v%d AS SELECT q::text FROM (%s) q", i, query)
	}
	for step := range steps {
		placed := now.AddDate(0, []int{0, 0, 0, -1, 1}[random.IntN(5)], random.IntN(3)-1)
		db.sorted("DELETE FROM orders WHERE id = %d; INSERT INTO orders VALUES (%[1]d, %d, %s, %s)",
			random.IntN(rows), random.IntN(4), literal(placed.Add(time.Duration(random.IntN(10)-2)*grid)),
			[]string{"NULL", "'1 hour'", "'1 day'", "'1 month'"}[random.IntN(4)])
		now = now.Add(time.Duration(1+random.IntN(2)+random.IntN(10)/9*6) * grid)
		db.sorted("ADVANCE CLOCK TO %s", literal(now))
		if step == steps/2 {
			db.restart()
			db.sorted("SET TimeZone = '%s'", zone)
		}
		for i, query := range queries {
			if got, want := db.sorted("TABLE v%d", i), db.sorted("SELECT q::text FROM (%s) q", query); got != want {
				t.Fatalf("%s\nat %s over\n%s\ngot\n%s\nwant\n%s", query, db.sorted("SELECT now()"), db.sorted("TABLE orders"), got, want)
			}
		}
	}
}

// sorted runs statements that must succeed, and returns the last one's rows in order.
func (e *embedded) sorted(format string, args ...any) string {
	e.t.Helper()
	text := fmt.Sprintf(format, args...)
	a := e.run("", text)
	if a.code != "" {
		e.t.Fatalf("%s: %s", text, a.message)
	}
	rows := make([]string, len(a.rows))
	for i, row := range a.rows {
		rows[i] = strings.Join(row, " | ")
	}
	slices.Sort(rows)
	return strings.Join(rows, "\n")
}
