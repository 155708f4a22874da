package chaos

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/sqlgen"
)

// Random transactions run in turn on partitioned tables while nodes fail and copies move, and on a lone node that has no
// partitions. That one says what each query gives after each. Every way to ask the cluster must give one of those results,
// and never go back: a plain subscription, a durable one, a materialized view, and the query itself.

const keptQueries, keptPartitions = 10, 4

// history is the results of some queries after each transaction.
type history struct {
	queries []string

	mu      sync.Mutex
	results [][]string
}

func resultOf(rows [][]string) string {
	texts := make([]string, len(rows))
	for i, row := range rows {
		texts[i] = fmt.Sprintf("%q", row)
	}
	slices.Sort(texts)
	return strings.Join(texts, "")
}

// extend notes the results after another transaction, and returns its number.
func (h *history) extend(oracle *branch) int {
	var results []string
	for _, query := range h.queries {
		results = append(results, resultOf(oracle.insist("%s", query).rows))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.results = append(h.results, results)
	return len(h.results) - 1
}

// find returns the first transaction, from one on, after which a query gave a result, or else -1.
func (h *history) find(query, from int, result string) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	for ; from < len(h.results); from++ {
		if h.results[from][query] == result {
			return from
		}
	}
	return -1
}

// folder adds up the changes of a subscription to one of the queries.
type folder struct {
	*subscriber
	history        *history
	query, reached int
	rows           [][]string
}

func newFolder(c *client, source string, h *history, query int) *folder {
	f := &folder{history: h, query: query}
	f.subscriber = newSubscriber(c, source, f.fold)
	return f
}

func (f *folder) fold(changes []change) {
	for _, c := range changes {
		at := slices.IndexFunc(f.rows, func(row []string) bool { return slices.Equal(row, c.row) })
		switch {
		case c.op == "reset" && f.source[0] == '(':
			f.rows = nil
		case c.op == "insert" || c.op == "update":
			f.rows = append(f.rows, c.row)
		case c.op != "reset" && at >= 0:
			f.rows = slices.Delete(f.rows, at, at+1)
		default:
			f.violate("%s gave %v, which does not fit %v", f.source, c, f.rows)
		}
	}
	if at := f.history.find(f.query, f.reached, resultOf(f.rows)); at >= 0 {
		f.reached = at
	} else {
		f.violate("on %s, %s gave %v, which it never was from transaction %d on", f.node.name, f.source, f.rows, f.reached)
	}
}

func (f *folder) has(transaction int) bool {
	return f.history.find(f.query, transaction, resultOf(f.rows)) >= 0
}

// stay keeps its cursor for as long as its node lives, so that the shares beneath it are lost and replaced.
func (f *folder) stay(ctx context.Context) {
	for f.move(); ctx.Err() == nil; f.rest() {
		if !f.fetch() && (f.declared != f.session || f.process.dead() || f.process.Err() != nil) {
			f.move()
		}
	}
}

// author makes the transactions, and looks at the results after each.
type author struct {
	*folder   // on the connection that it writes with
	oracle    *branch
	generator *sqlgen.Generator
	last      int
	looks     atomic.Int32 // that have succeeded
}

// write makes a transaction once, whatever happens. The row that numbers it also puts it after the last in one partition's log.
func (a *author) write() {
	script := strings.Join(a.generator.Transaction(), "; ")
	if !a.oracle.run("%s", script).ok() {
		return
	}
	a.last = a.history.extend(a.oracle)
	a.eventually("a transaction", func() bool {
		numbered := a.run("BEGIN; INSERT INTO made VALUES (0, %d) ON CONFLICT DO NOTHING", a.last)
		if numbered.ok() && (numbered.count == 0 && a.run("ROLLBACK").ok() || a.run("%s; COMMIT", script).ok()) {
			return true
		}
		a.move()
		return false
	})
}

func (a *author) look(query int) {
	text := a.history.queries[query]
	for _, way := range []string{text, fmt.Sprint("TABLE v", query), "DECLARE fresh CURSOR FOR SUBSCRIBE (" + text + "); FETCH ALL FROM fresh"} {
		got := a.run("%s", way)
		if strings.HasPrefix(way, "DECLARE") && got.ok() {
			for i := range got.rows {
				got.rows[i] = got.rows[i][2:]
			}
			a.run("CLOSE fresh")
		}
		if !got.ok() {
			a.move()
			return
		} else if a.history.find(query, a.last, resultOf(got.rows)) < 0 {
			a.violate("on %s after transaction %d, %s gave %v", a.node.name, a.last, way, got.rows)
		}
	}
	a.looks.Add(1)
}

func (a *author) work(ctx context.Context) {
	for a.batch = math.MaxInt32; ctx.Err() == nil; time.Sleep(between(a.random, 0, 400*time.Millisecond)) {
		if a.write(); a.fetch() && !a.has(a.last) {
			a.violate("on %s, a FETCH of %s missed transaction %d", a.node.name, a.source, a.last)
		}
		a.look(a.random.IntN(keptQueries))
	}
}

// define makes the tables, and a view and a durable subscription of each of some queries.
func (a *author) define() {
	keys := [][]string{{"id"}, {"id", ""}, {"id", "a", "id, a"}, {"a", "b", "id", "s", ""}}
	a.insist("CREATE TABLE IF NOT EXISTS made (k int, n int, PRIMARY KEY (k, n)) PARTITION BY HASH (k)")
	for _, statement := range slices.Concat(a.generator.Schema(), a.generator.Rows()) {
		if a.oracle.insist("%s", statement); strings.HasPrefix(statement, "CREATE TABLE") {
			if key := pick(a.random, keys[0]); key != "" {
				statement += " PARTITION BY HASH (" + key + ")"
			}
			keys = keys[1:]
		}
		a.insist("%s", statement)
	}
	for h := a.history; len(h.queries) < keptQueries; {
		if query := a.generator.Query().SQL; a.oracle.run("EXPLAIN SUBSCRIBE (%s)", query).ok() {
			a.insist("CREATE MATERIALIZED VIEW v%d AS %s; CREATE SUBSCRIPTION s%[1]d AS %[2]s", len(h.queries), query)
			h.queries = append(h.queries, query)
		}
	}
	a.history.extend(a.oracle)
}

// moveACopy takes one from a node that has it to the node that has none.
func (c *client) moveACopy() {
	c.move()
	defer c.close()
	partition := 1 + c.random.IntN(keptPartitions)
	moves := c.run(`SELECT unnest(replicas), name FROM heddle.nodes, heddle.partitions WHERE id = %d AND name <> ALL (replicas)`, partition)
	if len(moves.rows) > 0 {
		move := pick(c.random, moves.rows)
		c.t.Logf("%s partition %d: from %s to %s", time.Now().Format("04:05.000"), partition, move[0], move[1])
		c.run("REBALANCE PARTITION %d FROM '%s' TO '%s'", partition, move[0], move[1])
	}
}

func TestKeptQueriesOverPartitions(t *testing.T) {
	for seed := range uint64(max(*seeds, 1)) {
		t.Run(fmt.Sprint(seed+1), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { tryKeptQueries(t, seed+1) })
		})
	}
}

func tryKeptQueries(t *testing.T, seed uint64) {
	c := newCluster(t, rand.New(rand.NewPCG(seed, 0)), 4<<10, false, func(_ *node, config *session.Config) {
		config.Partitions = keptPartitions
	})
	defer func() {
		for _, v := range c.violations[:min(len(c.violations), 10)] {
			t.Error(v)
		}
	}()
	c.join("d")
	c.awaitReady()
	h, mover := new(history), c.newClient()
	a := &author{folder: newFolder(c.newClient(), "", h, 0), generator: sqlgen.New(seed)}
	a.oracle = (&branch{client: a.client}).alone(replica.Config{})
	a.oracle.accepts = []sqlerr.Code{sqlerr.UniqueViolation, sqlerr.NotNullViolation, sqlerr.CardinalityViolation, sqlerr.FeatureNotSupported}
	mover.accepts = []sqlerr.Code{sqlerr.ObjectNotInPrerequisiteState, sqlerr.UndefinedObject}
	a.move()
	a.define()
	a.source = "(" + h.queries[0] + ")"

	ctx, stop := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	defer clients.Wait()
	defer stop()
	folders := []*folder{a.folder}
	for i, query := range h.queries {
		plain, durable := newFolder(c.newClient(), "("+query+")", h, i), newFolder(c.newClient(), fmt.Sprint("s", i), h, i)
		folders = append(folders, plain, durable)
		clients.Go(func() { plain.stay(ctx) })
		clients.Go(func() { durable.follow(ctx) })
	}
	clients.Go(func() { a.work(ctx) })
	for _, name := range []string{"kill", "hand over and stop", "isolate", "break connections", "kill", "kill all"} {
		mover.moveACopy()
		time.Sleep(between(c.random, 0, 2*time.Second))
		n, lasts := pick(c.random, c.nodes), between(c.random, 100*time.Millisecond, 3*time.Second)
		t.Logf("%s %s: %s, for %v", time.Now().Format("04:05.000"), n.name, name, lasts.Round(time.Millisecond))
		faults[slices.IndexFunc(faults, func(f fault) bool { return f.name == name })].begin(c, n, lasts)
		time.Sleep(lasts)
		c.mend()
		c.awaitReady()
	}
	looks := a.looks.Load()
	mover.eventually("more work", func() bool { return a.looks.Load() > max(looks+2, 20) })
	stop()
	clients.Wait()
	for _, f := range folders {
		f.drain(func() bool { return f.has(a.last) })
	}
	t.Logf("%d transactions, %d looks", a.last, a.looks.Load())
}
