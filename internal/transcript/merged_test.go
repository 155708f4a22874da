package transcript

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

// In these definitions, a relation that is marked is partitioned in one of two databases. Stream a has event time.
const mergedSchema = `
	CREATE TABLE t (id int PRIMARY KEY, k int, v int) <id>;
	CREATE TABLE u (id int, k int, v int) <id>;
	CREATE TABLE home (k int PRIMARY KEY, v int);
	CREATE TABLE tally (k int PRIMARY KEY, n bigint) <k>;
	CREATE STREAM a (at bigint, k int, v int) <k> WITH (time = at, lateness = '1 s', idle = '0');
	CREATE STREAM c (at bigint, k int, v int) <k> WITH (retention = '10 s');
	CREATE STREAM d (at bigint, k int, v int) <k>;
	CREATE STREAM big AS SELECT * FROM c WHERE v > 2;
	CREATE STREAM unmatched WITH (retention = '15 s') AS SELECT x.at, x.k, x.v
		FROM PATTERN [every x=c -> (timer:interval(2 sec) and not d(k = x.k))];
	CREATE MATERIALIZED VIEW sums AS SELECT k, sum(v) AS v FROM c#time(4 sec) GROUP BY k;
	CREATE MATERIALIZED VIEW totals AS SELECT k, count(*) AS n, sum(v) AS v FROM t GROUP BY k;
	CREATE STREAM full_up WITH (on = 'enter, change, leave') AS SELECT k, v FROM totals WHERE v > 6;
	CREATE RULE counting AS INSERT INTO tally SELECT v, 1 FROM big ON CONFLICT (k) DO UPDATE SET n = tally.n + 1`

// mergedQueries take a stream for $1 and $2, and a small number for $n.
var mergedQueries = []string{
	`SELECT id, v FROM t WHERE k <> $n`,
	`SELECT k, v FROM u`,
	`SELECT k, count(*), sum(v), min(v), avg(v) FROM t WHERE v >= $n GROUP BY k`,
	`SELECT sum(v), count(DISTINCT k) FROM t`,
	`SELECT t.k, u.v FROM t JOIN u USING (id) WHERE t.v > $n`,
	`SELECT t.id, u.v FROM t LEFT JOIN u ON u.k = t.k AND u.v = $n`,
	`SELECT t.id, home.v FROM t JOIN home USING (k)`,
	`SELECT id, v FROM t ORDER BY v DESC, id LIMIT $n`,
	`SELECT id, 10 / (v - 5) FROM t WHERE id < 3`,
	`SELECT k, v FROM totals WHERE n >= $n`,
	`SELECT k, n FROM tally`,
	`SELECT k, sums.v + home.v FROM sums JOIN home USING (k)`,
	`SELECT * FROM $1 WHERE v > $n`,
	`SELECT 10 / (v - $n) FROM $1`,
	`SELECT x.v, t.v AS w FROM $1 x JOIN t ON t.id = x.k`,
	`SELECT k, count(*), max(v) FROM $1#time($n sec) GROUP BY k`,
	`SELECT v, count(*), sum(k) FROM $1 GROUP BY v`,
	`SELECT k, v FROM $1#length($n)`,
	`SELECT k, v FROM $1#unique(k)`,
	`SELECT k, v FROM $1#groupwin(k)#length($n)`,
	`SELECT v, sum(k) FROM $1#time_batch($n sec) GROUP BY v`,
	`SELECT k, v FROM $1#length_batch($n)`,
	`SELECT x.k, y.v FROM PATTERN [every x=$1 -> y=d(k = x.k) where timer:within($n sec)]`,
	`SELECT x.k, y.k AS l FROM PATTERN [every x=$1 -> y=d(v = x.v)]`,
	`SELECT * FROM $1 MATCH_RECOGNIZE (PARTITION BY k MEASURES X.v AS low, Z.v AS high PATTERN (X Z) DEFINE Z AS Z.v > X.v)`,
	`SELECT k, count(*) FROM $1#time(3 sec) GROUP BY k OUTPUT LAST EVERY $n sec`,
	`SELECT window_end, k, sum(v) FROM HOP(a, at, 2 sec, 4 sec) GROUP BY 1, 2`,
	`SELECT * FROM a#late`,
	`SELECT k, count(*) FROM unmatched#time(3 sec) GROUP BY k`,
	`TABLE full_up`,
}

var partitionMark = regexp.MustCompile(`<(\w+)>`)

// likeness does the same to a database that has no partitions and to one that has, and compares their named queries.
type likeness struct {
	*testing.T
	random       *rand.Rand
	whole, parts database
	disturb      func() // the one that has

	millis  int
	queries []string // of the subscriptions s0, s1, ...
	folds   [2][]map[string]int
}

func (l *likeness) both(format string, args ...any) (answers [2]answer) {
	l.Helper()
	statement := fmt.Sprintf(format, args...)
	l.Log(statement)
	answers[0] = l.whole.run("", partitionMark.ReplaceAllString(statement, ""))
	answers[1] = l.parts.run("", partitionMark.ReplaceAllString(statement, "PARTITION BY HASH ($1)"))
	if a, b := answers[0], answers[1]; a.code != b.code || a.code != "" && a.code != "22012" {
		l.Fatalf("%s: %s %s, and with partitions %s %s", statement, a.code, a.message, b.code, b.message)
	}
	return answers
}

func (l *likeness) query(template int) string {
	stream := []string{"c", "c", "d", "big"}[l.random.IntN(4)]
	return strings.NewReplacer("$1", stream, "$n", fmt.Sprint(1+l.random.IntN(4))).Replace(mergedQueries[template])
}

func (l *likeness) subscribe(template int) {
	query := l.query(template)
	l.both("CREATE SUBSCRIPTION s%d AS %s", len(l.queries), query)
	l.queries = append(l.queries, query)
	l.folds[0], l.folds[1] = append(l.folds[0], map[string]int{}), append(l.folds[1], map[string]int{})
}

// compare reads a subscription on both sides. Each must then have had the same, or be failing.
func (l *likeness) compare(number int) {
	l.Helper()
	l.both("DECLARE c CURSOR FOR SUBSCRIBE s%d WITH (markers = true)", number)
	failing := [2]bool{}
	for side, db := range []database{l.whole, l.parts} {
		for _, row := range db.run("", "FETCH ALL FROM c").rows {
			switch fold, text := l.folds[side][number], strings.Join(row[2:], " "); row[1] {
			case "insert", "update":
				fold[text]++
			case "delete", "before":
				if fold[text]--; fold[text] == 0 {
					delete(fold, text)
				}
			case "commit":
				if a := db.run("", fmt.Sprintf("ACKNOWLEDGE s%d '%s'", number, row[0])); a.code != "" {
					l.Fatal(a.message)
				}
			default:
				l.Fatalf("%s gives %s", l.queries[number], row[1])
			}
		}
		failing[side] = db.run("", "FETCH ALL FROM c").code != ""
	}
	l.both("CLOSE c")
	if want, got := l.folds[0][number], l.folds[1][number]; failing[0] != failing[1] || !failing[0] && !maps.Equal(want, got) {
		l.Fatalf("at %d ms, %s has given\n%v (failing: %t)\nand without partitions\n%v (failing: %t)",
			l.millis, l.queries[number], got, failing[1], want, failing[0])
	}
}

func (l *likeness) read(query string) {
	l.Helper()
	answers := l.both("%s", query)
	if want, got := answers[0].lines("", true, nil), answers[1].lines("", true, nil); !slices.Equal(want, got) {
		l.Fatalf("at %d ms, %s gives\n%v\nand without partitions\n%v", l.millis, query, got, want)
	}
}

func (l *likeness) write() string {
	pick := l.random.IntN
	switch pick(7) {
	case 0, 1:
		return fmt.Sprintf("INSERT INTO t VALUES (%d, %d, %d) ON CONFLICT (id) DO UPDATE SET k = excluded.k, v = excluded.v", pick(12), pick(4), pick(6))
	case 2:
		return fmt.Sprintf("UPDATE t SET v = (v + %d) %% 6 WHERE k = %d", pick(5), pick(4))
	case 3:
		return fmt.Sprintf("INSERT INTO u VALUES (%d, %d, %d), (%d, 1, 1)", pick(12), pick(4), pick(4), pick(12))
	case 4:
		return fmt.Sprintf("DELETE FROM %c WHERE id %% 5 = %d", "tu"[pick(2)], pick(5))
	}
	return fmt.Sprintf("INSERT INTO home VALUES (%d, %d) ON CONFLICT (k) DO UPDATE SET v = excluded.v", pick(4), pick(6))
}

func (l *likeness) step() {
	pick := l.random.IntN
	switch choice, old := pick(100), pick(len(l.queries)); {
	case choice < 30:
		var rows []string
		for range 1 + pick(4) {
			rows = append(rows, fmt.Sprintf("(%d, %d, %d)", l.millis-500*pick(5), pick(6), pick(6)))
		}
		l.both("INSERT INTO %c VALUES %s", "accd"[pick(4)], strings.Join(rows, ", "))
	case choice < 42:
		l.both("%s", l.write())
	case choice < 50:
		l.both("BEGIN; %s; %s; %s; COMMIT", l.write(), l.write(), l.write())
	case choice < 65:
		millis := []int{500, 500, 1000, 3500}[pick(4)]
		l.millis += millis
		l.both("ADVANCE CLOCK BY INTERVAL '%d ms'", millis)
	case choice < 69:
		l.disturb()
	case choice < 71:
		l.subscribe(pick(len(mergedQueries) - 4)) // a new query over event time would lack the watermark so far
	case choice < 73:
		if old < len(mergedQueries) && !strings.Contains(mergedQueries[old], "$1") && strings.Contains(mergedQueries[old], "$n") {
			l.queries[old] = l.query(old)
			l.both("CREATE OR REPLACE SUBSCRIPTION s%d AS %s", old, l.queries[old])
		}
	case choice < 74:
		l.both("CREATE OR REPLACE STREAM big AS SELECT * FROM c WHERE v > %d", pick(4))
	case choice < 75:
		l.both("CREATE OR REPLACE MATERIALIZED VIEW sums AS SELECT k, sum(v + %d) AS v FROM c#time(%d sec) GROUP BY k", pick(3), 2+pick(3))
	case choice < 76:
		l.both("ALTER TABLE t ADD COLUMN c%d int; CREATE INDEX ON u (v); %s", l.random.Uint32(), l.write())
	case choice < 85:
		l.read([]string{"TABLE sums", "TABLE totals", "TABLE tally", "TABLE unmatched", "SELECT * FROM totals JOIN home USING (k)"}[pick(5)])
	default:
		l.compare(old)
	}
}

func (l *likeness) play(steps int) {
	l.whole = openEmbedded(l.T, false)
	l.both("%s", mergedSchema)
	for template := range mergedQueries {
		l.subscribe(template)
	}
	for range steps {
		l.step()
	}
	for number := range l.queries {
		l.compare(number)
	}
}

func TestNamedQueriesAreTheSameOverPartitions(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			storage := replica.Config{Dir: "data", FS: vfs.NewMem()}
			parts := &embedded{t: t, config: session.Config{ManualClock: true, Partitions: 3, Storage: storage}}
			parts.open()
			defer parts.close()
			l := &likeness{T: t, random: rand.New(rand.NewPCG(seed, 0)), parts: parts}
			l.disturb = func() {
				if l.random.IntN(2) == 0 {
					parts.answers("", "CHECKPOINT", "CHECKPOINT")
				}
				parts.restart()
			}
			l.play(300)
		})
	}
}

func TestNamedQueriesAreTheSameThroughKillsAndMoves(t *testing.T) {
	simulate(t, func(t *testing.T) {
		fabric, names := peer.NewFabric(), []string{"a", "b", "c", "d"}
		join := func(name string) *embedded {
			n := newNode(t, fabric, name, names[:3]...)
			n.config.Partitions, n.config.Storage.Dir, n.config.Storage.FS = 4, "data", vfs.NewMem()
			n.open()
			t.Cleanup(n.close)
			return n
		}
		nodes := []*embedded{join("a"), join("b"), join("c")}
		for _, n := range nodes {
			n.awaitReady()
		}
		l := &likeness{T: t, random: rand.New(rand.NewPCG(1, 1)), parts: nodes[0]}
		disturbances := 0
		l.disturb = func() {
			if disturbances++; disturbances == 3 {
				nodes = append(nodes, join("d")) // which is given partitions while the work goes on
			}
			victim := nodes[1+l.random.IntN(2)]
			if disturbances%2 == 0 {
				victim.answers("", "CHECKPOINT", "CHECKPOINT")
			}
			victim.close()
			l.read("TABLE totals") // waits for new owners
			victim.open()
			victim.awaitReady()
			nodes[0], nodes[1], nodes[2] = nodes[1], nodes[2], nodes[0]
			l.parts = nodes[0]
		}
		l.play(250)
		if disturbances < 4 {
			t.Errorf("only %d nodes were stopped", disturbances)
		}
	})
}

// Between a change of the catalog and its collection, a checkpoint has the merges under one catalog and all else under another.
func TestMergesAreAFunctionOfTheLog(t *testing.T) {
	storage := replica.Config{Dir: "data", FS: vfs.NewMem()}
	parts := &embedded{t: t, config: session.Config{ManualClock: true, Partitions: 2, Storage: storage}}
	parts.open()
	l := &likeness{T: t, random: rand.New(rand.NewPCG(7, 0)), parts: parts, disturb: func() {}}
	l.play(150)
	l.both("DROP STREAM big CASCADE; DROP MATERIALIZED VIEW sums CASCADE; DROP TABLE u CASCADE")
	parts.close()

	steady, shaken := newFollower(t), newFollower(t)
	for i, payload := range readLog(t, storage) {
		adopting := steady.Adopting()
		steady.apply(payload)
		if shaken.apply(payload); steady.Adopting() || i%20 == 0 {
			shaken = shaken.restored()
		}
		if !adopting {
			continue
		} else if want, got := steady.checkpoint(), shaken.checkpoint(); !bytes.Equal(got, want) {
			t.Fatalf("after commit %d, %s", i+1, firstDifference(steady.Catalog(), got, want))
		}
	}
}
