package query_test

import (
	"fmt"
	"strings"
	"testing"
)

// TestNothingIsQuadratic asks of 100,000 rows what would take many minutes if it tried every pair.
func TestNothingIsQuadratic(t *testing.T) {
	c := connect(t, serve(t))
	c.expect(`CREATE TABLE t (a int, b int); INSERT INTO t SELECT i, i + 1 FROM generate_series(1, 100000) i`)
	for sql, want := range map[string]string{
		`SELECT count(*) FROM t x JOIN t y ON x.a IS NOT DISTINCT FROM y.b`:                                    "99999",
		`SELECT count(*) FROM t x FULL JOIN t y ON x.a = y.b`:                                                  "100001",
		`SELECT count(*) FROM t x, t y, t z WHERE x.a = z.b AND z.a = y.b`:                                     "99998",
		`SELECT count(*) FROM t x, t y WHERE x.a = y.b AND x.a < 3 OR x.a = y.b AND y.a > 5`:                   "99995",
		`SELECT count(*) FROM t WHERE a NOT IN (SELECT b FROM t)`:                                              "1",
		`SELECT count(*) FROM t WHERE (a, b) NOT IN (SELECT b, b + 1 FROM t)`:                                  "1",
		`SELECT count(*) FROM t x WHERE NOT EXISTS (SELECT FROM t WHERE b = x.a)`:                              "1",
		`SELECT count((SELECT a FROM t WHERE b = x.a)) FROM t x`:                                               "99999",
		`SELECT sum((SELECT count(*) FROM t y JOIN t z ON y.a = z.b WHERE z.a = x.a)) FROM t x`:                "99999",
		`SELECT count(*) FROM t x, LATERAL (SELECT a FROM t WHERE b = x.a ORDER BY a LIMIT 1) y`:               "99999",
		`SELECT count(*) FROM t WHERE a > (SELECT avg(a) FROM t)`:                                              "50000",
		`SELECT max(m) FROM (SELECT min(a) OVER (ORDER BY a ROWS 50000 PRECEDING) m FROM t) s`:                 "50000",
		`SELECT max(n) FROM (SELECT count(*) OVER (ORDER BY a RANGE 50000 PRECEDING EXCLUDE TIES) n FROM t) s`: "50001",
		`WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT b FROM t JOIN r ON a = n) SELECT max(n) FROM r`:         "100001",
		`WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r) SELECT n FROM r OFFSET 9 LIMIT 1`:     "10",
		`SELECT a FROM t ORDER BY b DESC OFFSET 500 LIMIT 1`:                                                   "99500",
		`SELECT sum(a) FROM (SELECT DISTINCT ON (a % 2) a FROM t ORDER BY a % 2, a DESC) s`:                    "199999",
	} {
		c.expect(sql, want)
	}
}

func TestLongStatements(t *testing.T) {
	c := connect(t, serve(t))
	repeat := func(n int, format, separator string) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = fmt.Sprintf(format, i+1, i+2)
		}
		return strings.Join(parts, separator)
	}
	c.expect(`CREATE TABLE t (a int PRIMARY KEY, b int); INSERT INTO t VALUES ` + repeat(100000, "(%d, %d)", ", "))
	c.expect(`SELECT count(*) FROM t WHERE `+repeat(10000, "b = %[1]d", " OR "), "9999")
	c.expect(`SELECT count(*) FROM t WHERE a < 50 AND (`+repeat(5000, "a = %d AND b = %d", " OR ")+")", "49")
	c.expect(`SELECT count(*) FROM (`+repeat(500, "SELECT b FROM t WHERE a = %[1]d", " UNION ALL ")+`) s`, "500")
	nested := strings.Repeat("SELECT b FROM t WHERE a = (", 50) + "1" + strings.Repeat(")", 50)
	c.expect("EXPLAIN "+nested+"; "+nested, "51")
	c.expect(`SELECT t61.a FROM `+repeat(60, "t t%[2]d", ", ")+`, t t1 WHERE t1.a = 1 AND `+
		repeat(60, "t%d.b = t%d.a", " AND "), "61")
}

func TestEveryLoopCanBeCancelled(t *testing.T) {
	c := connect(t, serve(t))
	c.expect(`CREATE TABLE t AS SELECT i FROM generate_series(1, 1000) i; SET statement_timeout = 20`)
	for _, sql := range []string{
		`SELECT count(*) FROM generate_series(1, 1000000000000)`,
		`SELECT count(*) FROM t a, t b, t c, t d`,
		`WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r`,
	} {
		if got := c.run(sql); got.tag != "57014" {
			t.Errorf("%s gave %v", sql, got)
		}
	}
}
