package transcript

import (
	"math/rand/v2"
	"strings"
)

// forms is a grammar. <E> is a query of events and <R> one of a relation, each with the columns k and v; the first four of
// either contain no other. <D> defines a query, <C> changes what those read, and <Z> writes a table or a variable.
var forms = map[string][]string{
	"<S>": {"a", "a", "b", "c", "c", "d", "c(v > 1)", "a(v > bar)", "a#late", "e1", "e2", "sink"},
	"<T>": {"t", "t", "m1", "u", "v1"},
	"<n>": {"1", "2", "3", "4"},
	"<W>": {"#time(<n> sec)", "#time(<n> sec)", "#length(<n>)", "#unique(k)", "#groupwin(k)#length(<n>)", "#time_batch(<n> sec)", "#length_batch(<n>)",
		"#lastevent", "#firstunique(k)", "#sort(<n>, v desc)", "#rank(k, <n>, v)", "#firsttime(<n> sec)",
		"#time_length_batch(<n> sec, 3)",
		"#unique(k)#time(<n> sec)", "#groupwin(k)#time_batch(<n> sec)", "#ext_timed(v * 1000, 2 sec)", "#unique(6 / v)"},
	"<E>": {
		"SELECT k, v FROM <S>", "SELECT k, v FROM <S>", "SELECT k, v FROM <S>", "SELECT k, v FROM <S>",
		"SELECT k, v FROM (<E>) x WHERE v <> <n>",
		"SELECT k, 6 / v AS v FROM (<E>) x",
		"SELECT k, v + bar AS v FROM (<E>) x",
		"SELECT k, extract(second FROM now())::int AS v FROM (<E>) x",
		"SELECT x.k, y.v FROM (<E>) x JOIN (<R>) y ON x.k = y.k",
		"SELECT x.k, y.v FROM (<E>) x LEFT JOIN (<R>) y ON x.v < y.v",
		"SELECT k, v FROM (<E>) x WHERE NOT EXISTS (SELECT FROM (<R>) y WHERE y.k = x.k)",
		"SELECT k, v FROM (<E>) x WHERE v IN (SELECT v FROM (<R>) y)",
		"SELECT k, (SELECT max(v) FROM (<R>) y WHERE y.k <= x.k) AS v FROM (<E>) x",
		"SELECT k, g AS v FROM (<E>) x, generate_series(1, v % 3) g",
		"(<E>) UNION ALL (<E>)",
		"WITH w AS (<E>) SELECT x.k, y.v FROM w x JOIN w<W> y USING (k)",
		"WITH w AS (<E>), z AS (<E>) SELECT x.k, y.v FROM PATTERN [every x=w -> y=z(k = x.k) where timer:within(<n> sec)]",
		"WITH w AS (<E>), z AS (<E>) SELECT x.k, x.v FROM PATTERN [every x=w -> (timer:interval(<n> sec) and not z(k = x.k))]",
		"WITH w AS (<R>) SELECT x.k, y.v FROM PATTERN [every x=w -> y=w(k = x.k, v <> x.v)]",
		`SELECT x.k, y.v FROM PATTERN [every x=<T> -> y=c(k = x.k, v < (SELECT max(v) FROM (<R>) q)) where
			timer:within(9 sec)]`,
		"SELECT 1 AS k, <n> AS v FROM PATTERN [every timer:interval(<n> sec)]",
		`SELECT * FROM (<E>) MATCH_RECOGNIZE (PARTITION BY k MEASURES X.k AS k, Z.v AS v PATTERN (X Y* Z) DEFINE Y AS
			Y.v <= X.v, Z AS Z.v > X.v)`,
		`SELECT * FROM (<E>)#time(<n> sec) MATCH_RECOGNIZE (MEASURES X.k AS k, count(Y.v)::int AS v PATTERN (X Y*)
			INTERVAL <n> sec DEFINE Y AS v >= prev(v) - bar)`,
		"SELECT k, sum(v)::int AS v FROM TUMBLE((<E>), <n> sec) GROUP BY k, window_end",
		"SELECT k, count(*)::int AS v FROM HOP((<E>), 1 sec, <n> sec) GROUP BY k, window_start",
		"SELECT k, v FROM SESSION((<E>), <n> sec)",
		"SELECT k, v FROM (<E>) x OUTPUT <O>",
		"SELECT k, v FROM (SELECT * FROM <S> OUTPUT <O>) x",
		"SELECT x.k, length(y::text) AS v FROM PATTERN [every (x=c -> [2] y=c)]",
		"SELECT k, length(x::text) AS v FROM <S> x",
		"SELECT k, length(x::text) AS v FROM TUMBLE(c, <n> sec) x",
		"SELECT x.k, y[1].v FROM PATTERN [every (x=a -> (y=c until b) where timer:within(9 sec))]",
		`SELECT * FROM <S> MATCH_RECOGNIZE (PARTITION BY k % 2 MEASURES X.k AS k, sum(Y.v)::int AS v PATTERN (X Y+ Z)
			DEFINE Y AS v > bar, Z AS v < prev(v, 2))`,
		"SELECT k, v FROM (<R>) x OUTPUT SNAPSHOT EVERY <n> sec",
	},
	"<O>": {"EVERY <n> sec", "LAST EVERY <n> sec", "FIRST EVERY <n> sec", "EVERY <n> events", "FIRST EVERY <n> events"},
	"<R>": {
		"SELECT k, v FROM <T>", "SELECT k, v FROM <S><W>", "SELECT k, v FROM <S><W>", "SELECT k, v FROM <S><W>",
		"SELECT k, v FROM (<E>)<W> x", "SELECT k, v FROM (<E>)<W> x",
		"SELECT k, sum(v)::int AS v FROM (<E>) x GROUP BY k",
		"SELECT DISTINCT k, v FROM (<E>) x",
		"SELECT k, max(v) AS v FROM (<R>) x GROUP BY k HAVING count(*) > 1",
		"SELECT count(*)::int AS k, min(v) AS v FROM (<R>) x",
		"SELECT k, v FROM (<R>) x WHERE v > bar",
		"SELECT k, v FROM (<R>) x WHERE k = <n>",
		"SELECT k, v FROM (<R>) x WHERE v < extract(second FROM date_trunc('second', now()))::int % 7",
		"SELECT k, 6 / v AS v FROM (<R>) x",
		"SELECT x.k, y.v FROM (<R>) x JOIN (<R>) y USING (k)",
		"SELECT x.k, y.v FROM (<R>) x FULL JOIN (<R>) y ON x.v = y.v",
		"SELECT k, v FROM (<R>) x WHERE v > (SELECT avg(v) FROM (<R>) y WHERE y.k = x.k)",
		"SELECT k, v FROM (<R>) x ORDER BY v, k LIMIT <n>",
		"SELECT k, (rank() OVER (PARTITION BY k ORDER BY v))::int AS v FROM (<R>) x",
		"(<R>) EXCEPT ALL (<R>)", "(<R>) UNION (<R>)",
		"WITH w AS (<R>) SELECT x.k, y.v FROM w x JOIN w y ON x.k = y.v",
		"WITH RECURSIVE q AS (<R>), w AS (TABLE q UNION SELECT w.k, q.v FROM w JOIN q ON w.v = q.k) TABLE w",
		"SELECT k, v FROM (<R>) x OUTPUT <O>",
		"SELECT k, length(x::text) AS v FROM <S><W> x",
		"SELECT k, v FROM (SELECT DISTINCT * FROM <S>) x",
		"SELECT k, v FROM (SELECT * FROM <S><W> OUTPUT <O>) x",
		"SELECT DISTINCT ON (k) k, v FROM <S><W> ORDER BY k",
		"SELECT k, sum(v)::int AS v FROM (<E>) x GROUP BY ROLLUP (k)",
		"SELECT x.k, y.v FROM (<R>) x, LATERAL (SELECT v FROM (<R>) z WHERE z.k = x.k ORDER BY v LIMIT 1) y",
		"SELECT k, (SELECT count(*)::int FROM (<E>) y WHERE y.k = x.k) AS v FROM (<R>) x",
	},
	"<Q>": {"<E>", "<R>"},
	"<A>": {"", "", "on = 'enter, change', ", "hold = '<n> s', ", "on = 'leave', hold = '1 s', "},
	"<b>": {"true", "true", "false"},
	"<i>": {"0", "1", "2", "3", "4", "5", "6", "7"},
	"<x>": {"0", "1", "2", "3", "4", "5", "NULL"},
	"<D>": {
		"CREATE OR REPLACE SUBSCRIPTION se<i> AS <E> WITH (discard = <b>, max_lag = '30 s')",
		"CREATE OR REPLACE SUBSCRIPTION sr<i> AS <R> WITH (discard = <b>, max_lag = '30 s')",
		"CREATE OR REPLACE MATERIALIZED VIEW mv<i> WITH (discard = <b>) AS <R>",
		"CREATE OR REPLACE MATERIALIZED VIEW mv<i> AS <R>",
		"CREATE OR REPLACE STREAM al<i> WITH (<A>discard = <b>, retention = '1 min') AS <R>",
		"CREATE OR REPLACE STREAM ev<i> WITH (discard = <b>, retention = '1 min') AS <E>",
		"CREATE OR REPLACE RULE rs<i> WITH (discard = <b>) AS INSERT INTO sink (k, v) <Q>",
		`CREATE OR REPLACE RULE rt<i> WITH (discard = <b>) AS INSERT INTO u (k, v) SELECT k % 5, v FROM (<Q>) z ON
			CONFLICT (k) DO UPDATE SET v = excluded.v`,
	},
	"<C>": {
		"CREATE OR REPLACE STREAM e1 WITH (discard = <b>) AS <E>", "CREATE OR REPLACE STREAM e2 WITH (discard = <b>) AS <Q>",
		"CREATE OR REPLACE MATERIALIZED VIEW m1 WITH (discard = <b>) AS <R>",
		"CREATE OR REPLACE VIEW v1 WITH (discard = <b>) AS <R>",
		"CREATE OR REPLACE VIEW v1 AS <Q>", "CREATE OR REPLACE MATERIALIZED VIEW m1 AS <R>",
		"ALTER STREAM c ADD COLUMN z<i> int DEFAULT 3", "ALTER STREAM a ADD COLUMN z<i> text",
		"ALTER STREAM sink ADD COLUMN z<i> int DEFAULT <n> CHECK (v <> 2)",
		"ALTER TABLE t ADD COLUMN z<i> int DEFAULT <n>", "ALTER TABLE u ADD COLUMN z<i> serial",
		"ALTER TABLE u DROP COLUMN z<i>", "ALTER TABLE t DROP COLUMN z<i>",
		"ALTER TABLE t DROP CONSTRAINT t_pkey", "ALTER TABLE t ADD PRIMARY KEY (k)", "CREATE INDEX i<n> ON t (v)",
		"DROP INDEX i<n>", "TRUNCATE t, u",
		"ALTER TABLE u SET (ttl = '<n> s')", "ALTER TABLE u RESET (ttl)", "ALTER TABLE t SET (ttl = '9 s')",
		"ALTER STREAM a SET (idle = '<i> s', lateness = '<n> s')", "ALTER STREAM c SET (retention = '<i> s')",
		"ALTER STREAM e1 SET (retention = '<i> s')",
		"ALTER STREAM c RENAME TO cc; <Z>; ALTER STREAM cc RENAME TO c",
		"ALTER STREAM a RENAME v TO vv; ALTER STREAM a RENAME vv TO v",
		"DROP STREAM d CASCADE; CREATE STREAM d (at bigint, k int, v int)", "DROP STREAM al<i>", "DROP RULE rs<i>",
		"DROP RULE rt<i>", "DROP SUBSCRIPTION se<i>", "DROP STREAM ev<i>",
		"DROP MATERIALIZED VIEW mv<i>", "CREATE INDEX ON m1 (v)",
		`CREATE STREAM IF NOT EXISTS e1 AS SELECT k, v FROM b; CREATE STREAM IF NOT EXISTS e2 AS SELECT k, v FROM c;
			CREATE MATERIALIZED VIEW IF NOT EXISTS m1 AS SELECT k, v FROM c#length(2); CREATE VIEW IF NOT EXISTS v1 AS
			SELECT k, v FROM t`,
	},
	"<Z>": {
		"INSERT INTO t (k, v) VALUES (<i>, <x>) ON CONFLICT (k) DO UPDATE SET v = excluded.v",
		"INSERT INTO t (k, v) VALUES (<i>, <x>)", "UPDATE t SET v = <x> WHERE k > <n>", "DELETE FROM t WHERE k = <n>",
		"SET VARIABLE bar = <n>", "DELETE FROM u WHERE k = <n>",
	},
}

// expand replaces each symbol by one of its forms, with queries nested at most so deep.
func expand(random *rand.Rand, text string, depth int) string {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		var options []string
		if i+3 <= len(text) {
			options = forms[text[i:i+3]]
		}
		if options == nil {
			b.WriteByte(text[i])
			continue
		}
		next := depth
		if c := text[i+1]; c == 'E' || c == 'R' {
			if next--; depth <= 0 {
				options = options[:4]
			}
		}
		b.WriteString(expand(random, options[random.IntN(len(options))], next))
		i += 2
	}
	return b.String()
}

const formSchema = `
	CREATE STREAM a (at bigint, k int, v int) WITH (time = at, lateness = '2 s', idle = '4 s', retention = '20 s');
	CREATE STREAM b (at bigint, k int, v int) WITH (time = at, idle = '3 s');
	CREATE STREAM c (at bigint, k int, v int) WITH (retention = '10 s');
	CREATE STREAM d (at bigint, k int, v int);
	CREATE STREAM sink (k int, v int) WITH (retention = '10 s');
	CREATE TABLE t (k int PRIMARY KEY, v int);
	CREATE TABLE u (k int PRIMARY KEY, v int);
	CREATE VARIABLE bar int = 3;
	CREATE STREAM e1 AS SELECT k, v FROM a; CREATE STREAM e2 AS SELECT k, v FROM c;
	CREATE MATERIALIZED VIEW m1 AS SELECT k, v FROM c#length(3); CREATE VIEW v1 AS SELECT k, v FROM t`
