-- Over the tables of package sqlgen. Each ? becomes a small number.

-- Predicates
SELECT id, s FROM t0 WHERE a = ? AND b BETWEEN ? AND ? + 2;
SELECT id FROM t1 WHERE a IN (?, ?, NULL) AND b IN (?, ?) OR a > ? AND a <= 4 OR s LIKE 'a%' OR b IS NULL;
SELECT * FROM t2 WHERE (id = ? OR id >= ? AND id < 4) AND a + b <> ?;
SELECT a, b FROM t3 WHERE a + b = ? OR a + b > ?;
SELECT id FROM t0 WHERE upper(s) = 'A' AND n >= ? AND a = ANY (ARRAY[b, ?]);

-- Joins, and filters that are lifted above them
SELECT x.id, y.s FROM t2 x JOIN t1 y ON y.id = x.b WHERE y.a = ? AND x.b + y.b > ?;
SELECT y.a, sum(x.n * y.b), count(*) FROM t2 x JOIN t1 y ON y.id = x.b WHERE y.a = ? AND x.f GROUP BY y.a;
SELECT x.id, coalesce(g.c, 0) FROM t0 x LEFT JOIN (SELECT a, count(*) c FROM t3 GROUP BY a) g ON g.a = x.id WHERE x.id = ?;
SELECT x.id, y.id FROM t0 x JOIN t1 y ON y.a BETWEEN x.a - 1 AND x.b + ?;
SELECT x.id, y.id FROM t3 x FULL JOIN t3 y ON y.f = x.f AND x.a > y.a AND x.a < y.b;
SELECT x.id, y.id FROM t0 x LEFT JOIN t2 y ON x.n >= y.n AND x.a <> y.a AND x.f;
SELECT id FROM t0 x WHERE NOT EXISTS (SELECT FROM t0 y WHERE y.a BETWEEN x.a AND x.b AND y.id <> x.id);
SELECT id FROM t0 WHERE a > (SELECT avg(a) FROM t0);
SELECT x.id FROM t1 x, (SELECT min(a) + 1 AS low, max(b) - 1 AS high FROM t2) r WHERE x.a BETWEEN r.low AND r.high;
SELECT id FROM t2 x WHERE b >= (SELECT max(b) - ? FROM t2 y WHERE y.a = x.a);
SELECT x.id, y.id, y.one FROM t0 x FULL JOIN (SELECT *, 1 AS one FROM t1) y ON x.a = y.a AND EXISTS (SELECT FROM t2 WHERE id = x.b + y.b);
SELECT x.id, y.id FROM t0 x LEFT JOIN t1 y ON x.a = y.a AND y.b IN (SELECT b FROM t2 WHERE a <= x.b);
SELECT p.a, q.a FROM (SELECT a FROM t0 GROUP BY a) p FULL JOIN (SELECT a FROM t1 GROUP BY a) q ON p.a = q.a;

-- Subqueries
SELECT id, (SELECT count(*) FROM t3 WHERE a = x.a), (SELECT sum(n) FROM t2 WHERE b = x.id) FROM t0 x WHERE b = ?;
SELECT id, a NOT IN (SELECT b FROM t1 WHERE f), a < ALL (SELECT b FROM t2 WHERE id = x.id), a <> ANY (SELECT a FROM t3 WHERE id = ?) FROM t0 x;
SELECT id, (a, b) IN (SELECT a, b FROM t3), (SELECT max(a) FROM t1) >= ANY (SELECT a FROM t2 WHERE b = x.b) FROM t0 x;
SELECT id, ARRAY(SELECT a FROM t3 WHERE b = x.b ORDER BY a DESC), (SELECT x.s FROM t1 WHERE id = x.a) FROM t0 x;
SELECT x.id, y.* FROM t0 x LEFT JOIN LATERAL (SELECT id, x.b FROM t1 WHERE a >= x.a ORDER BY id LIMIT abs(x.b) OFFSET ?) y ON true;
SELECT id FROM t0 ORDER BY id LIMIT (SELECT count(*) FROM t1 WHERE f);
SELECT x.id, y.* FROM t0 x, LATERAL (SELECT a FROM t1 WHERE b = x.b UNION ALL SELECT x.a EXCEPT ALL SELECT a FROM t2 WHERE id = ?) y;
SELECT x.id, v.* FROM t0 x, LATERAL (VALUES (x.a, 1), (x.b, (SELECT count(*) FROM t3 WHERE a = x.a)), (?, 0)) v (p, q);
SELECT id, (SELECT count(*) FROM t1 y FULL JOIN (SELECT * FROM t2 WHERE b = x.b) z ON y.id = z.id) FROM t0 x;
SELECT id, (SELECT max(r) FROM (SELECT rank() OVER (ORDER BY a) + count(*) OVER () AS r FROM t3 WHERE b <= x.b) q) FROM t0 x;
SELECT id, (SELECT (SELECT count(*) FROM t2 WHERE a = x.a AND b < y.b) FROM t1 y WHERE y.id = x.b) FROM t0 x;
SELECT id, (SELECT max(a) FROM t1) BETWEEN a AND (SELECT min(b) + x.b FROM t2), nullif(a + b, (SELECT count(*) FROM t3 WHERE a = x.a)) FROM t0 x;

-- Sets of rows from functions
SELECT id, g FROM t0, generate_series(a, b) g WHERE g = ?;
SELECT x.id, u.* FROM t3 x LEFT JOIN LATERAL unnest(ARRAY[a, b]) WITH ORDINALITY u (v, o) ON v > ?;
SELECT id, generate_series(1, a), unnest(ARRAY[s, 'z']) FROM t1;
SELECT g, (SELECT count(*) FROM t0 WHERE a = g) FROM generate_series(0, ?) g;

-- Aggregates and limits
SELECT a, string_agg(s, ',' ORDER BY s DESC), array_agg(DISTINCT b), count(DISTINCT n) FILTER (WHERE f), stddev(n), variance(b) FROM t3 GROUP BY a;
SELECT count(*) FROM (SELECT 2 AS two FROM t0 LIMIT 3) q WHERE two = ?;
SELECT array_agg(id) FROM (SELECT id FROM t0 ORDER BY a DESC, id) q;
SELECT a FROM t3 ORDER BY a DESC NULLS LAST LIMIT ? OFFSET ?;
SELECT b FROM t3 ORDER BY b NULLS FIRST OFFSET ? FETCH FIRST ? ROWS WITH TIES;
SELECT a FROM (SELECT a FROM t3 UNION ALL SELECT b FROM t3 ORDER BY 1 OFFSET ?) q;
SELECT a FROM (SELECT a FROM t3 INTERSECT ALL SELECT b FROM t2 ORDER BY 1 LIMIT ? OFFSET ?) q;
SELECT * FROM (SELECT DISTINCT ON (a) a, id FROM t0 ORDER BY a, b DESC, id) q WHERE a = ?;

-- Windows
SELECT id, row_number() OVER w, lag(b) OVER w, lead(s, ?, 'none') OVER w, lag(a, -2) OVER w FROM t0 WINDOW w AS (ORDER BY a DESC, id);
SELECT id, first_value(a) OVER w, last_value(b) OVER w FROM t0 WINDOW w AS (ORDER BY n, id);
SELECT id, a, rank() OVER w, dense_rank() OVER w FROM t2 WINDOW w AS (ORDER BY b);
SELECT row_number() OVER (ORDER BY a), a FROM (SELECT a FROM t3 EXCEPT ALL SELECT ?) q;
SELECT id, sum(b) OVER w, min(s) FILTER (WHERE f) OVER w, rank() OVER w FROM t1 WINDOW w AS (PARTITION BY f ORDER BY a);
SELECT id, avg(n) OVER (w ROWS UNBOUNDED PRECEDING), lead(a) OVER w, array_agg(a) OVER (w ROWS ? PRECEDING) FROM t1 WINDOW w AS (ORDER BY id);
SELECT id, sum(a) OVER (w ROWS BETWEEN ? PRECEDING AND ? FOLLOWING), last_value(a) OVER (w ROWS BETWEEN 3 PRECEDING AND 2 PRECEDING) FROM t0 WINDOW w AS (ORDER BY b, id);
SELECT id, count(*) OVER (ORDER BY a DESC RANGE BETWEEN ? PRECEDING AND ? FOLLOWING EXCLUDE TIES) FROM t2;
SELECT id, sum(b) OVER (ORDER BY id RANGE BETWEEN 3 PRECEDING AND 1 PRECEDING), max(b) OVER (ORDER BY n NULLS FIRST RANGE BETWEEN 1 FOLLOWING AND 2 FOLLOWING) FROM t3;
SELECT id, sum(b) OVER (ORDER BY a GROUPS BETWEEN ? PRECEDING AND 1 FOLLOWING EXCLUDE GROUP) FROM t3;
SELECT id, ntile(3) OVER w, percent_rank() OVER w, cume_dist() OVER w, nth_value(a, 2) OVER w, first_value(b) OVER w, lag(a, b) OVER w FROM t0 WINDOW w AS (PARTITION BY f ORDER BY id);
SELECT * FROM (SELECT a, id, max(b) OVER (PARTITION BY a), count(*) OVER (PARTITION BY a ORDER BY id) FROM t1) q WHERE a = ?;
SELECT * FROM (SELECT a, id, row_number() OVER (PARTITION BY a ORDER BY b, id) r FROM t0) q WHERE r <= ? AND a = ?;
SELECT * FROM (SELECT a, id, rank() OVER w r, dense_rank() OVER w FROM t3 WINDOW w AS (PARTITION BY f ORDER BY b DESC)) q WHERE r < ?;
SELECT x.id, (SELECT max(c) FROM (SELECT sum(a) OVER (ORDER BY id ROWS coalesce(abs(x.a), 0) PRECEDING) c FROM t1) q) FROM t0 x;

-- Errors, which come and go
SELECT id, 12 / (a - ?) FROM t0 WHERE b = ?;
SELECT id FROM t1 WHERE b = ? AND 12 / (a - ?) = 6;
SELECT id FROM t1 WHERE 12 / (id - a - ?) > 2;
SELECT a, sum(12 / (b - ?)) FROM t2 WHERE a = ? GROUP BY a;
SELECT count(*) FROM t0 WHERE id < ? GROUP BY 12 / (a - ?);
SELECT x.id, 12 / (y.b - x.b) FROM t0 x JOIN t1 y ON y.id = x.a WHERE x.id = ?;
SELECT x.id, y.id FROM t0 x LEFT JOIN t1 y ON y.id = x.id AND 12 / (y.b - x.b - ?) > 0;
SELECT id, (SELECT a FROM t3 WHERE b = x.b AND a = x.a) FROM t0 x WHERE id = ?;
SELECT id, CASE WHEN a <> 0 THEN (SELECT count(*) FROM t1 WHERE 12 / x.a > b) ELSE (SELECT max(a) FROM t3) END FROM t0 x;
SELECT id, CASE WHEN id = ? THEN (SELECT a FROM t3 WHERE b = ?) END FROM t0;
SELECT id FROM t0 x WHERE a = 0 OR EXISTS (SELECT FROM t1 WHERE b = 12 / x.a);
SELECT id, nth_value(a, b) OVER w, sum(a) OVER w FROM t0 WHERE id <= ? WINDOW w AS (ORDER BY id);
SELECT id FROM t0 WHERE id < ? ORDER BY 12 / (a - ?), id LIMIT 2;
SELECT id, g FROM t0, generate_series(1, 3, a - ?) g WHERE id = ?;
