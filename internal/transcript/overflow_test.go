package transcript

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/overflow"
	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// overflowAll makes a statement that creates a table or a stream create one that overflows.
func overflowAll(statement sql.Statement) {
	var options *[]sql.Option
	switch s := statement.(type) {
	case *sql.CreateTable:
		options = &s.Options
	case *sql.CreateStream:
		options = &s.Options
	default:
		return
	}
	if !slices.ContainsFunc(*options, func(o sql.Option) bool { return o.Name == "overflow" }) {
		*options = append(*options, sql.Option{Name: "overflow"})
	}
}

// cramp makes shelves that keep only so many bytes in memory, whatever the size of a row, and watches their disks.
type cramp struct {
	warmBytes int
	reads     atomic.Int64
	broken    atomic.Bool
}

func (c *cramp) shelf(disk shelf.Disk) *shelf.Shelf {
	held := 0
	excess := func(gained int) int {
		held += gained
		return held - c.warmBytes
	}
	return shelf.New(watchedDisk{disk, c}, shelf.Config{Excess: excess, StepBytes: 1})
}

func (c *cramp) mustHaveRead(t *testing.T, least int64) {
	t.Helper()
	if reads := c.reads.Load(); reads < least {
		t.Errorf("too little has overflowed: there were %d reads from disk", reads)
	}
}

type watchedDisk struct {
	shelf.Disk
	*cramp
}

func (d watchedDisk) Read(key uint64) (string, error) {
	if d.reads.Add(1); d.broken.Load() {
		return "", sqlerr.New(sqlerr.IOError, "the disk is broken")
	}
	return d.Disk.Read(key)
}

// openOverflowing opens a database in which every row of a table or a stream goes to disk at once.
func openOverflowing(t *testing.T, _ bool) database { return openCramped(t, new(cramp)) }

func openCramped(t *testing.T, c *cramp) *embedded {
	e := openOnMemFS(t, session.Config{Shelf: c.shelf})
	e.amend = overflowAll
	return e
}

func openOnMemFS(t *testing.T, config session.Config) *embedded {
	config.ManualClock, config.Storage = true, replica.Config{Dir: "data", FS: vfs.NewMem()}
	e := &embedded{t: t, config: config}
	e.open()
	t.Cleanup(e.close)
	return e
}

const comparedSchema = `
	CREATE TABLE t (id int PRIMARY KEY, k int, v int, body text);
	CREATE INDEX ON t (k);
	CREATE TABLE heap (k int, body text);
	CREATE STREAM s (id int, k int, body text) WITH (retention = '20 s');
	CREATE MATERIALIZED VIEW sums AS SELECT k, count(*), max(body) FROM t GROUP BY k;
	CREATE MATERIALIZED VIEW pairs AS SELECT id, heap.body, t.body AS other FROM t JOIN heap ON v = heap.k;
	CREATE MATERIALIZED VIEW top AS SELECT id, body FROM t ORDER BY v DESC, id LIMIT 3;
	CREATE MATERIALIZED VIEW recent AS SELECT s.id, s.body, v FROM s#time(8 sec) LEFT JOIN t USING (id);
	CREATE MATERIALIZED VIEW latest AS SELECT k, body FROM s#unique(k);
	CREATE MATERIALIZED VIEW batch AS SELECT k, min(body) FROM s#groupwin(k)#length_batch(3) GROUP BY k;
	CREATE STREAM hops WITH (retention = '1 min') AS
		SELECT window_end, max(body) FROM HOP(s, 2 sec, 6 sec) GROUP BY 1;
	CREATE STREAM visits WITH (retention = '1 min') AS
		SELECT k, count(*), min(body) FROM SESSION(TABLE s PARTITION BY k, 3 sec) GROUP BY window_start, k;
	CREATE SUBSCRIPTION changes AS SELECT id, body FROM t WHERE v > 3`

var comparedRelations = strings.Fields("t heap s sums pairs top recent latest batch hops visits")

// comparedStatements take a number below 40 for $i and $j, one below 8 for $k, and some text for $b.
var comparedStatements = []string{
	`INSERT INTO t (id, k, v, body) SELECT n, n % 8, $k, n || $b FROM generate_series($i, $i + 9) n
		ON CONFLICT (id) DO UPDATE SET body = excluded.body`,
	`INSERT INTO t (id, k, v, body) VALUES ($i, $k, $k, $b)`,
	`UPDATE t SET v = (v + 1) % 8 WHERE k = $k`,
	`UPDATE t SET id = $j, k = $k WHERE id = $i RETURNING body`,
	`DELETE FROM t WHERE id BETWEEN $i AND $i + 3`,
	`INSERT INTO heap VALUES ($k, $b), ($k, $b)`,
	`DELETE FROM heap WHERE k = $k`,
	`INSERT INTO s SELECT n, n % 3, n || $b FROM generate_series($i, $i + $k) n`,
	`INSERT INTO s VALUES ($i, $k, $b)`,
	`ADVANCE CLOCK BY INTERVAL '$k s'`,
	`SELECT body FROM t WHERE id = $i`,
	`SELECT id, body FROM t WHERE k = $k ORDER BY id DESC`,
	`BEGIN; UPDATE t SET body = $b WHERE id < $i; SAVEPOINT p; DELETE FROM t; ROLLBACK TO p; COMMIT`,
}

var comparedRarities = []string{
	`CHECKPOINT`,
	`TRUNCATE heap`,
	`CREATE UNIQUE INDEX named ON t (body, id)`,
	`DROP INDEX named`,
	`ALTER TABLE t ADD COLUMN c$k int DEFAULT $i`,
	`ALTER TABLE t SET (overflow = false)`,
	`ALTER TABLE t SET (overflow = true)`,
	`ALTER STREAM s SET (overflow = false)`,
	`ALTER STREAM s SET (overflow = true)`,
}

// comparison is an ordinary database and one that overflows, which are given the same statements.
type comparison struct {
	plain, cramped *embedded
	random         *rand.Rand
}

func (w *comparison) do(connection, form string) {
	t, pick := w.plain.t, w.random.IntN
	t.Helper()
	statement := strings.NewReplacer("$i", fmt.Sprint(pick(40)), "$j", fmt.Sprint(pick(40)), "$k", fmt.Sprint(pick(8)),
		"$b", fmt.Sprintf("repeat('%c', %d)", 'a'+pick(26), pick(400))).Replace(form)
	want, got := w.plain.run(connection, statement), w.cramped.run(connection, statement)
	if !slices.Equal(got.lines(statement, false, new(string)), want.lines(statement, false, new(string))) {
		t.Fatalf("%s\ngot  %v\nwant %v", statement, got, want)
	} else if want.code != "" && !slices.Contains([]string{"23505", "42P07", "42704", "42701"}, want.code) {
		t.Fatalf("%s: %s %s", statement, want.code, want.message)
	}
}

func (w *comparison) watch() {
	w.do("plain", `DECLARE c CURSOR FOR SUBSCRIBE (SELECT id, t.body, s.body AS last FROM t JOIN s#length(9) USING (id) ORDER BY 2, 1, 3)`)
	w.do("durable", `DECLARE c CURSOR FOR SUBSCRIBE changes`)
}

func (w *comparison) step() {
	switch choice := w.random.IntN(100); {
	case choice < 72:
		w.do("", comparedStatements[w.random.IntN(len(comparedStatements))])
	case choice < 80:
		w.do("", comparedRarities[w.random.IntN(len(comparedRarities))])
	case choice < 86:
		w.do("plain", "FETCH ALL FROM c")
		w.do("durable", "FETCH ALL FROM c")
	case choice < 95:
		w.compare()
	case choice < 98: // the space of a row that is replaced must not be freed while a snapshot has it
		w.do("old", "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT FROM t LIMIT 1")
		w.do("", "UPDATE t SET body = $b WHERE id > $i")
		runtime.GC()
		w.do("old", "TABLE t")
		w.do("old", "COMMIT")
	default:
		w.plain.restart()
		w.cramped.restart()
		w.watch()
	}
}

func (w *comparison) compare() {
	for _, name := range comparedRelations {
		w.do("", "TABLE "+name)
	}
}

func newComparison(t *testing.T, cramped *embedded, seed uint64) *comparison {
	w := &comparison{openOnMemFS(t, session.Config{}), cramped, rand.New(rand.NewPCG(seed, 6))}
	w.do("", comparedSchema)
	w.watch()
	return w
}

func TestOverflowChangesNoAnswer(t *testing.T) {
	for seed, warmBytes := range []int{0, 2 << 10, 8 << 10} {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			c := &cramp{warmBytes: warmBytes}
			w := newComparison(t, openCramped(t, c), uint64(seed))
			for range 400 {
				w.step()
			}
			w.compare()
			c.mustHaveRead(t, 1000)
		})
	}
}

func TestOverflowChangesNoAnswerInPartitions(t *testing.T) {
	t.Parallel()
	c := new(cramp)
	w := &comparison{openOnMemFS(t, session.Config{}), openCramped(t, c), rand.New(rand.NewPCG(3, 6))}
	w.do("", `CREATE TABLE t (id int PRIMARY KEY, k int, v int, body text) PARTITION BY HASH (id);
		CREATE INDEX ON t (k);
		CREATE TABLE heap (k int, body text) PARTITION BY HASH (k);
		CREATE STREAM s (id int, k int, body text) PARTITION BY HASH (k) WITH (retention = '20 s')`)
	const joined = `SELECT id, heap.body, t.body AS other FROM t JOIN heap ON v = heap.k`
	for range 6 {
		w.busy()
		w.do("", comparedRarities[w.random.IntN(len(comparedRarities))])
		if w.random.IntN(2) == 0 {
			w.plain.restart()
			w.cramped.restart()
		}
		for _, query := range []string{"TABLE t", "TABLE s", joined} {
			w.do("", query)
		}
		for _, query := range []string{joined, `SELECT k, count(*), max(body) FROM s#time(10 sec) GROUP BY k`} {
			declare := "DECLARE c CURSOR FOR SUBSCRIBE (" + query + " ORDER BY 1, 2, 3)"
			w.do("", declare)
			w.do("", "FETCH ALL FROM c")
			w.do("", "CLOSE c")
		}
	}
	w.cramped = w.cramped.restoredFromBackup()
	w.do("", joined)
	c.mustHaveRead(t, 1000)

	w.do("", "ALTER TABLE t SET (overflow = true)")
	c.broken.Store(true)
	w.cramped.answers("", "TABLE t", "58030")
}

func (e *embedded) restoredFromBackup() *embedded {
	restored := &embedded{t: e.t, config: e.config}
	restored.config.Storage = replica.Config{Dir: e.t.TempDir()}
	must(e.t, session.Restore(restored.config.Storage.Dir, e.backup()))
	restored.open()
	e.t.Cleanup(restored.close)
	return restored
}

// busy runs statements that leave rows in every relation.
func (w *comparison) busy() {
	for range 4 {
		for _, statement := range comparedStatements {
			w.do("", statement)
		}
	}
}

func TestABackupHasTheRowsThatHaveOverflowed(t *testing.T) {
	t.Parallel()
	c := new(cramp)
	w := newComparison(t, openCramped(t, c), 1)
	w.busy()
	w.cramped = w.cramped.restoredFromBackup()
	c.reads.Store(0)
	w.compare()
	c.mustHaveRead(t, 20)
	w.busy()
	w.compare()
}

func TestANewNodeIsSentTheRowsThatHaveOverflowed(t *testing.T) {
	simulate(t, func(t *testing.T) {
		fabric, c := peer.NewFabric(), new(cramp)
		owner, late := newNode(t, fabric, "a", "a"), newNode(t, fabric, "b", "a")
		owner.config.Shelf, late.config.Shelf, owner.amend = new(cramp).shelf, c.shelf, overflowAll
		join := func(n *embedded) {
			n.config.Storage.Cluster.Copies, n.config.Storage.Dir, n.config.Storage.FS = 1, "data", vfs.NewMem()
			n.open()
			n.awaitReady()
			t.Cleanup(n.close)
		}
		join(owner)
		w := newComparison(t, owner, 2)
		for range 3 { // until the log has been trimmed
			w.busy()
			w.do("", "CHECKPOINT")
		}
		join(late)
		w.cramped = late
		w.compare()
		w.busy()
		w.compare()
		c.mustHaveRead(t, 20)
	})
}

// The checkpoint has the state of every machine, so this compares all of them after each commit.
func TestOverflowLeavesTheStateAFunctionOfTheLog(t *testing.T) {
	t.Parallel()
	random, c := rand.New(rand.NewPCG(9, 4)), new(cramp)
	w := &author{embedded: &embedded{t: t, amend: overflowAll}, random: random}
	store := overflow.New(overflow.Config{Dir: "scratch", FS: vfs.NewMem(), BufferBytes: 256 << 10})
	defer func() { must(t, store.Close()) }()
	config := engine.Config{Now: time.Now, ManualClock: true, Shelf: c.shelf(store)}
	plain, cramped := newFollower(t), &follower{Engine: engine.New(config), t: t}
	for i, payload := range w.log(150) {
		plain.apply(payload)
		cramped.apply(payload)
		want, got := plain.checkpoint(), cramped.checkpoint()
		if !bytes.Equal(got, want) {
			t.Fatalf("after commit %d, %s", i+1, firstDifference(plain.Catalog(), got, want))
		} else if random.IntN(20) == 0 {
			must(t, cramped.Restore(bytes.NewReader(got)))
		}
	}
	c.mustHaveRead(t, 1000)
}

func TestARowThatCannotBeReadFailsItsStatement(t *testing.T) {
	t.Parallel()
	c := new(cramp)
	db := openCramped(t, c)
	db.rows("", "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE kept (n int) WITH (overflow = false)")
	db.rows("", "INSERT INTO t VALUES (1, 'one'), (2, 'two')")
	c.broken.Store(true)
	for _, statement := range []string{
		"SELECT v FROM t WHERE id = 1", "TABLE t", "UPDATE t SET v = ''", "CREATE INDEX ON t (v)", "CHECKPOINT",
	} {
		db.answers("", statement, "58030")
	}
	db.answers("", "INSERT INTO kept VALUES (1); TABLE kept", "1")
	c.broken.Store(false)
	db.answers("", "UPDATE t SET v = v || '!'; TABLE t ORDER BY 1", "1 one!, 2 two!")
}

func TestARowThatACommitCannotReadStopsWritesAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := new(cramp)
	db := openCramped(t, c)
	db.rows("", `CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'one'); CREATE TABLE u (id int);
		CREATE MATERIALIZED VIEW pairs AS SELECT v FROM t JOIN u USING (id)`)
	c.broken.Store(true)
	if a := db.run("", "INSERT INTO u VALUES (1)"); a.code == "" || !strings.Contains(a.message, "the disk is broken") {
		t.Errorf("the commit gave %q %s", a.code, a.message)
	}
	c.broken.Store(false)
	db.disconnect("")
	_ = db.db.Close() // it reports the failure again
	db.open()
	db.answers("", "TABLE pairs", "one")
}
