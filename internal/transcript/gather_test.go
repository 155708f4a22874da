package transcript

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/peer"
)

// quartet is four nodes and one partition besides 0, of which all but one have a copy.
type quartet struct {
	*trio
	owner, follower, outsider *embedded // of that partition
}

func newQuartet(t *testing.T, manualClock bool) *quartet {
	c, names := &quartet{trio: &trio{t: t, fabric: peer.NewFabric()}}, []string{"a", "b", "c", "d"}
	for _, name := range names {
		n := newNode(t, c.fabric, name, names[:3]...)
		n.config.ManualClock, n.config.Partitions = manualClock, 1
		n.open()
		t.Cleanup(n.close)
		c.nodes = append(c.nodes, n)
	}
	t.Cleanup(c.fabric.Heal)
	for _, n := range c.nodes {
		n.awaitReady()
	}
	first := c.nodes[0]
	first.rows("", `CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY HASH (id); INSERT INTO t VALUES (1, 10);
		CREATE STREAM s (k int) PARTITION BY HASH (k); CREATE STREAM whole (k int)`)
	first.rows("", "REBALANCE PAUSE")
	c.settle()
	find := func(test string) *embedded {
		name := first.reply("", "SELECT min(name) FROM heddle.nodes, heddle.partitions p WHERE id = 1 AND "+test)
		return c.nodes[slices.Index(names, name)]
	}
	c.owner, c.follower, c.outsider = find("name = p.owner"), find("name <> p.owner AND name = ANY (replicas)"), find("name <> ALL (replicas)")
	return c
}

func (c *quartet) settle() {
	for _, n := range c.nodes {
		n.comesTo("", "SELECT state, cardinality(replicas) FROM heddle.partitions WHERE id = 1", "settled 3")
	}
	time.Sleep(2 * time.Second) // until a copy knows that it has caught up, its node reads another's
}

func (e *embedded) declareThree() {
	e.t.Helper()
	e.answers("r", "DECLARE sum CURSOR FOR SUBSCRIBE (SELECT sum(v) FROM t); FETCH ALL FROM sum", "insert 10")
	e.answers("r", "DECLARE window_of CURSOR FOR SUBSCRIBE (SELECT count(*) FROM s#unique(k)); FETCH ALL FROM window_of", "insert 0")
	e.answers("r", "DECLARE events CURSOR FOR SUBSCRIBE s", "DECLARE CURSOR")
}

// hasLostItsCopy checks what a node gives after one event, the loss of the copy that it read, and a write.
func (e *embedded) hasLostItsCopy() {
	e.t.Helper()
	e.comesTo("r", "FETCH ALL FROM sum", "before 10, update 15")
	e.answers("r", "FETCH ALL FROM events", "insert 1")
	e.comesTo("r", "FETCH ALL FROM events", "55000")
	e.answers("r", "FETCH ALL FROM window_of", "before 0, update 1")
	e.comesTo("r", "FETCH ALL FROM window_of", "55000")
	e.answers("r", "DECLARE again CURSOR FOR SUBSCRIBE s; INSERT INTO s VALUES (3); COMMIT; FETCH ALL FROM again", "insert 3")
}

func TestSharesOutlastAFailoverOnlyOnANodeThatHasACopy(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c := newQuartet(t, true)
		c.follower.declareThree()
		c.outsider.declareThree()
		c.outsider.answers("", "INSERT INTO s VALUES (1)", "INSERT 0 1")
		time.Sleep(time.Second)
		c.isolate(c.owner)
		c.follower.comesTo("", "UPDATE t SET v = 15", "UPDATE 1")
		c.follower.answers("", "INSERT INTO s VALUES (2)", "INSERT 0 1")
		c.follower.answers("r", "FETCH ALL FROM sum", "before 10, update 15")
		c.follower.answers("r", "FETCH ALL FROM events", "insert 1, insert 2")
		c.follower.answers("r", "FETCH ALL FROM window_of", "before 0, update 1, before 1, update 2")
		c.outsider.hasLostItsCopy()
	})
}

func TestSharesAreReplacedWhenACopyMovesAway(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c := newQuartet(t, true)
		c.follower.declareThree()
		c.follower.answers("", "INSERT INTO s VALUES (1)", "INSERT 0 1")
		from := c.follower.config.Storage.Name
		c.owner.rows("", fmt.Sprintf("REBALANCE PARTITION 1 FROM '%s' TO '%s'", from, c.outsider.config.Storage.Name))
		c.follower.comesTo("", fmt.Sprintf("SELECT '%s' = ANY (replicas), state FROM heddle.partitions WHERE id = 1", from), "f settled")
		time.Sleep(time.Second)
		c.follower.answers("", "UPDATE t SET v = 15", "UPDATE 1")
		c.follower.hasLostItsCopy()
	})
}

func TestACursorWaitsOutAPartitionThatCannotBeReached(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c := newQuartet(t, true)
		c.outsider.declareThree()
		c.isolate(c.outsider)
		c.follower.comesTo("", "UPDATE t SET v = 15", "UPDATE 1")
		c.outsider.comesTo("r", "FETCH ALL FROM sum", "57P03")
		c.fabric.Heal()
		c.outsider.comesTo("r", "FETCH ALL FROM sum", "before 10, update 15")
	})
}

func TestTimersFireUnpromptedOnEveryNode(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c := newQuartet(t, false)
		for _, n := range c.nodes {
			for _, pattern := range []string{"every a=s", "a=s", "every a=whole"} { // in the partition, the merge and partition 0
				n.rows("", "DECLARE c CURSOR FOR SUBSCRIBE (SELECT a.k FROM PATTERN ["+pattern+" -> timer:interval(3 sec)])")
				n.rows("", "INSERT INTO s VALUES (7); INSERT INTO whole VALUES (7)")
				start := time.Now()
				n.answers("", "FETCH ALL FROM c WITH (timeout = '1 min')", "insert 7")
				if waited := time.Since(start); waited < 2900*time.Millisecond || waited > 3100*time.Millisecond { // of simulated time
					t.Errorf("%s fired after %v on %s", pattern, waited, n.config.Storage.Name)
				}
				n.rows("", "CLOSE c")
			}
		}
	})
}

func TestViewOverPartitionsIsReplacedUnderACrowd(t *testing.T) {
	t.Parallel()
	e := openEmbedded(t, false)
	e.rows("", "CREATE TABLE t (n int) PARTITION BY HASH (n); INSERT INTO t VALUES (1), (2); CREATE VIEW v AS SELECT sum(n) FROM t")
	for i := range crowd {
		e.answers("", fmt.Sprintf("DECLARE c%d CURSOR FOR SUBSCRIBE (SELECT sum + %[1]d FROM v); FETCH ALL FROM c%[1]d", i), fmt.Sprint("insert ", i+3))
	}
	e.rows("", "CREATE OR REPLACE VIEW v AS SELECT sum(n * 10) FROM t")
	for i := range crowd {
		e.answers("", fmt.Sprint("FETCH ALL FROM c", i), fmt.Sprint("before ", i+3, ", update ", i+30))
	}
	e.answers("", "CLOSE ALL; SELECT count(*) FROM heddle.subscriptions", "0")
}

// Each has a share of t with its own constant. The merge joins them all with u at once.
var crowdedJoins = []string{
	"SELECT t.id, u.v FROM t JOIN u ON u.k = t.v WHERE t.k = %d",
	"SELECT sum(u.v), count(*) FROM t JOIN u ON u.k = t.v WHERE t.k <= %d",
	"SELECT t.id, u.v FROM t LEFT JOIN u ON u.k = t.v WHERE t.k = %d",
	"SELECT u.id, t.id FROM u LEFT JOIN t ON u.k = t.v AND t.k = %d",
	"SELECT id FROM u WHERE NOT EXISTS (SELECT FROM t WHERE t.v = u.k AND t.k = %d)",
	"SELECT t.id, 12 / t.v FROM t JOIN u ON u.k = t.v AND u.k > 0 WHERE t.k >= %d ORDER BY 1, 2 LIMIT 2",
	"SELECT n, u.v FROM (SELECT id, v, count(*) AS n FROM t WHERE k <> %d GROUP BY id, v) c JOIN u ON u.k = c.v",
}

func TestACrowdThatSharesAJoinAtTheMergeEqualsItsQueries(t *testing.T) {
	t.Parallel()
	e, pick := openEmbedded(t, false), rand.New(rand.NewPCG(1, 2)).IntN
	e.rows("", `CREATE TABLE t (id int PRIMARY KEY, k int, v int) PARTITION BY HASH (id);
		CREATE TABLE u (id int PRIMARY KEY, k int, v int) PARTITION BY HASH (id)`)
	queries, folds := make([]string, 70), make([]map[string]int, 70)
	for round := range 30 {
		for i := range queries {
			if round == 0 || pick(20) == 0 {
				queries[i], folds[i] = fmt.Sprintf(crowdedJoins[i%len(crowdedJoins)], pick(12)), map[string]int{}
				e.run("", fmt.Sprint("CLOSE c", i))
				e.rows("", fmt.Sprintf("DECLARE c%d CURSOR FOR SUBSCRIBE (%s)", i, queries[i]))
			}
		}
		for range 6 {
			e.rows("", fmt.Sprintf(`DELETE FROM %c WHERE id = %d; INSERT INTO %c VALUES (%d, %d, %d)
				ON CONFLICT (id) DO UPDATE SET k = excluded.k, v = excluded.v`, "tu"[pick(2)], pick(60), "ttu"[pick(3)], pick(30), pick(8), pick(6)))
		}
		for i, query := range queries {
			want := map[string]int{}
			for _, row := range e.run("", query).rows {
				want[fmt.Sprint(row)]++
			}
			for _, row := range e.run("", fmt.Sprint("FETCH ALL FROM c", i)).rows {
				folds[i][fmt.Sprint(row[2:])] += map[string]int{"insert": 1, "update": 1, "delete": -1, "before": -1}[row[1]]
			}
			if maps.DeleteFunc(folds[i], func(_ string, copies int) bool { return copies == 0 }); !maps.Equal(folds[i], want) {
				t.Fatalf("in round %d, %s has given %v, not %v", round, query, folds[i], want)
			}
		}
	}
}

func TestEventsOfAPartitionedStreamAreCountedWhereAllAre(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c := newQuartet(t, true)
		const count = "SELECT events, retained FROM heddle.streams WHERE name = 's'"
		c.owner.answers("", "INSERT INTO s VALUES (1), (2); COMMIT; "+count, "2 0")
		c.outsider.answers("", count, "NULL NULL")
	})
}
