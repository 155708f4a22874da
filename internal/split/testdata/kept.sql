-- Each comment has the steps of the merge, and then in brackets those of each share, with 0 after one that runs in
-- partition 0 and 1 after one that runs in any other alone. Of the relations, r and z are not partitioned.

SELECT * FROM t WHERE a > 1 ORDER BY x; -- [t]
SELECT * FROM t WHERE id = 3; -- [t]1
SELECT * FROM t WHERE id IN (3, 3); -- [t]1
SELECT * FROM r; -- [r]0
SELECT 1; -- 
SELECT * FROM t JOIN u USING (id); -- [Join t u]
SELECT * FROM t FULL JOIN u USING (id); -- [Join t u]
SELECT * FROM t JOIN u USING (a); -- Join [t] [u]
SELECT * FROM t JOIN r ON t.a = r.id; -- Join [t] [r]0
SELECT * FROM t, u WHERE t.id = 2 AND u.id = 2; -- [Join t u]1
SELECT * FROM t WHERE NOT EXISTS (SELECT FROM u WHERE u.id = t.id); -- [Join t u]
SELECT id, (SELECT count(*) FROM u WHERE u.id = t.id) FROM t; -- [t Aggregate u]
SELECT id, (SELECT count(*) FROM u WHERE u.a = t.a) FROM t; -- Aggregate [t] [u]
SELECT * FROM t WHERE a > (SELECT avg(a) FROM u) AND id < 6; -- Aggregate [t] [Aggregate u]
SELECT * FROM t, LATERAL (SELECT a FROM u WHERE u.id = t.id ORDER BY a LIMIT 1) l; -- [Join t Limit u]
SELECT id, array_agg(a ORDER BY a) FROM u GROUP BY id; -- [Aggregate u]
SELECT u.id, count(*) FROM t LEFT JOIN u USING (id) GROUP BY u.id; -- Aggregate [Aggregate Join t u]
SELECT a, count(DISTINCT id) FROM u GROUP BY a; -- Aggregate [Aggregate u]
SELECT count(DISTINCT a), median(a) FROM u; -- Aggregate [u]
SELECT a, sum(x), avg(x), sum(n), avg(n), min(n), max(x), sum(i), avg(i) FROM t GROUP BY a; -- Aggregate [Aggregate t]
SELECT count(*), sum(id::int8) FILTER (WHERE a > 1), avg(a), bit_or(id), bool_and(a > 0) FROM t; -- Aggregate [Aggregate t]
SELECT stddev(n), var_pop(a), vwap(n, a) FROM t; -- Aggregate [Aggregate t]
SELECT stddev(x), corr(x, a), vwap(x, a) FROM t WHERE abs(x) < 1e200; -- Aggregate [Aggregate t]
SELECT a, sum(id) FROM t GROUP BY ROLLUP (a); -- Aggregate Join [t]
SELECT DISTINCT a FROM t; -- Aggregate [Aggregate t]
SELECT DISTINCT ON (a) * FROM t ORDER BY a, id; -- Limit [Limit t]
SELECT DISTINCT ON (id) * FROM u ORDER BY id, a; -- [Limit u]
SELECT * FROM t ORDER BY a, id LIMIT 2 OFFSET 1; -- Limit [Limit t]
SELECT * FROM t ORDER BY a FETCH FIRST 1 ROWS WITH TIES; -- Limit [Limit t]
SELECT *, rank() OVER (PARTITION BY id ORDER BY a) FROM u; -- [Window u]
SELECT *, rank() OVER (ORDER BY a) FROM u; -- Window [u]
SELECT id FROM t EXCEPT ALL SELECT id FROM u; -- [SetOp t u]
SELECT a FROM t INTERSECT SELECT a FROM u; -- SetOp [t] [u]

-- Errors count only for the rows that the query wants, and are taken back.
SELECT 6 / a FROM t; -- [t]
SELECT q FROM (SELECT id, 6 / a AS q FROM t) t JOIN r ON t.id = r.a; -- Join [t] [r]0
SELECT 6 / a FROM t ORDER BY id LIMIT 1; -- Limit [Limit t]
SELECT a, sum(6 / a) FROM t GROUP BY a HAVING count(*) > 1; -- Aggregate [Aggregate t]
SELECT 6 / a, count(*) FROM t GROUP BY 1; -- Aggregate [Aggregate t]

-- Users' aggregates.
SELECT a, total(id), shares(id + 1) FROM t GROUP BY a; -- Aggregate [Aggregate t]
SELECT total(nullif(a, 1)), shares(a) FROM t; -- Aggregate [Aggregate t]
SELECT a, unmerged(id) FROM t GROUP BY a; -- Aggregate [t]
SELECT total(a ORDER BY id) FROM t; -- Aggregate [t]
SELECT a, total(k), shares(a) FROM s WHERE a > 0 GROUP BY a; -- Aggregate [running s]

-- The clock.
SELECT id FROM t WHERE to_timestamp(id * 2) > now(); -- [t]
CREATE STREAM alert AS SELECT id FROM t WHERE to_timestamp(id * 2) > now(); -- [alert t]
SELECT k, now() FROM s; -- [stamp s]

-- Events.
SELECT k, 6 / a FROM s WHERE x > 1; -- [s]
SELECT * FROM s JOIN t ON t.id = s.k; -- [Join s t]
SELECT * FROM s JOIN r ON r.id = s.a; -- Join [s] [r]0
SELECT k FROM s UNION ALL SELECT k FROM z; -- SetOp [s] [z]0
SELECT k, count(*), sum(x) FROM s GROUP BY k; -- [running s]
SELECT a, count(*), avg(x), min(x), sum(k) FILTER (WHERE x > 5) FROM s GROUP BY a; -- Aggregate [running s]
SELECT count(*), stddev(x) FROM s; -- Aggregate [running s]
SELECT a, k, count(*) FROM s GROUP BY ROLLUP (k, a); -- Aggregate [running Join s]
SELECT a, sum(x) FROM s#time(3 sec) GROUP BY a; -- Aggregate [Aggregate window s]
SELECT * FROM s#unique(k); -- [window s]
SELECT * FROM s#unique(a); -- window [s]
SELECT * FROM s#length(3); -- window [s]
SELECT k, avg(x) FROM s#groupwin(k)#length(2) GROUP BY k; -- [Aggregate window s]
SELECT * FROM s#time_batch(2 sec); -- window [s]
SELECT * FROM s JOIN p#unique(k) w ON w.k = s.k; -- [Join s window p]
SELECT * FROM s JOIN p#unique(k) w ON w.a = s.a; -- Join window [s] [p]
SELECT * FROM s(x > 2) JOIN s(x < 8)#unique(k) w ON w.a = s.a; -- Join window [s]
SELECT k, window_start, sum(x) FROM TUMBLE(s, interval '2 s') GROUP BY 1, 2; -- [Aggregate slices s]
SELECT a, window_start, sum(x) FROM TUMBLE(s, interval '2 s') GROUP BY 1, 2; -- Aggregate slices [s]
SELECT a.k, b.x FROM PATTERN [every a=s(x < 3) -> b=p(k = a.k)]; -- [definition s p]
SELECT a.k FROM PATTERN [every a=s -> (timer:interval(2 sec) and not s(k = a.k))]; -- [definition s]
SELECT a.k, c.x FROM PATTERN [every a=s -> b=p(k = a.k) -> c=s(k = b.k) where timer:within(5 sec)]; -- [definition s p]
SELECT a.k, b.x FROM PATTERN [every a=s -> b=s(a = a.a)]; -- definition [s]
SELECT a.k, b.x FROM PATTERN [every (a=s -> b=s(k = a.k))]; -- definition [s]
SELECT a.k, b.x FROM PATTERN [a=s -> every b=s(k = a.k)]; -- definition [s]
SELECT a.k, b.x FROM PATTERN [every a=s -> b=z(k = a.k)]; -- definition [s] [z]0
SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY k MEASURES A.k AS k, B.x AS x PATTERN (A B) DEFINE B AS B.x > A.x); -- [clause s]
SELECT * FROM s MATCH_RECOGNIZE (PARTITION BY a MEASURES A.k AS k, B.x AS x PATTERN (A B) DEFINE B AS B.x > A.x); -- clause [s]
SELECT count(*) FROM s OUTPUT LAST EVERY 3 EVENTS; -- rate running [s]
CREATE STREAM alert AS SELECT * FROM t WHERE a = 1; -- alert [t]
CREATE STREAM alert AS SELECT k FROM s GROUP BY k HAVING count(*) % 3 = 1; -- [alert running s]
CREATE STREAM alert AS SELECT a FROM s GROUP BY a HAVING count(*) % 3 = 1; -- alert running [s]

-- A stream has one watermark.
SELECT k, count(*) FROM e(k > 1)#time(1 min) GROUP BY k; -- Aggregate window [e]
SELECT k FROM e UNION ALL SELECT k FROM e#late; -- SetOp [e]
SELECT * FROM e#unique(k) JOIN s#unique(k) USING (k); -- Join window window [e] [s]
