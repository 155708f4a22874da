//go:build unix

package pgsource_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/nodetest"
)

// churn writes rows in pairs that cancel out, through any outage, until stop is called.
func (p *pair) churn() (stop func()) {
	ctx, cancel := context.WithCancel(p.t.Context())
	var writer sync.WaitGroup
	conn := p.connect()
	writer.Go(func() {
		defer conn.Close(context.Background())
		for ctx.Err() == nil {
			if _, err := conn.Exec(context.Background(), "INSERT INTO t (n) VALUES (1); INSERT INTO t (n) VALUES (-1)"); err != nil {
				return
			}
			time.Sleep(2 * time.Millisecond)
		}
	})
	p.t.Cleanup(writer.Wait)
	return func() { cancel(); writer.Wait() }
}

// audit has the node keep an event for each row that is written, even one that changes nothing.
func (p *pair) audit(partitioning string) {
	p.upstream("CREATE TABLE t (id serial PRIMARY KEY, n int)")
	p.Do("CREATE TABLE t (id int PRIMARY KEY, n int) "+partitioning, "CREATE TABLE writes (id int)",
		"CREATE FUNCTION audit() RETURNS trigger LANGUAGE sql AS $$ INSERT INTO writes VALUES (new.id) $$",
		"CREATE TRIGGER audit AFTER INSERT OR UPDATE ON t FOR EACH ROW EXECUTE FUNCTION audit()")
}

// awaitMore waits for rows to arrive, none of them without its twin.
func (p *pair) awaitMore() {
	p.t.Helper()
	first := math.MaxInt
	nodetest.Eventually(p.t, func() (bool, string) {
		var count, sum int
		text := p.Rows("SELECT count(*), coalesce(sum(n), 0) FROM t")
		if _, err := fmt.Sscanf(text, "%d,%d", &count, &sum); err != nil { // there is no owner yet
			return false, text
		} else if sum != 0 {
			p.t.Fatalf("half of a transaction is seen: %s", text)
		}
		first = min(first, count)
		return count > first+20, "no more rows arrive"
	})
}

func (p *pair) checkOnce() {
	p.t.Helper()
	p.agree("TABLE t")
	p.Await("TABLE writes", p.upstreamRows("SELECT id FROM t"))
	p.copiesAgain(0)
}

func TestOutagesOfEitherSide(t *testing.T) {
	t.Parallel()
	server := startPostgres(t)
	p := newPair(t, server, durableNode(t))
	p.audit("")
	stop := p.churn()
	p.follow("t")
	for range 3 {
		p.awaitMore()
		p.Stop()
		p.Resume()
	}
	p.awaitMore()
	server.Crash()
	stop()
	p.Await("SELECT state FROM heddle.connectors", "failing")
	server.Resume()
	stop = p.churn()
	p.awaitMore()
	stop()
	p.Stop() // for a backlog, whose transactions share commits
	p.upstream("DO $$ BEGIN FOR i IN 1..3000 LOOP INSERT INTO t (n) VALUES (1), (-1); COMMIT; END LOOP; END $$")
	p.Resume()
	p.checkOnce()

	server.Crash()
	p.Do("DROP SOURCE shop")
	nodetest.Eventually(t, func() (bool, string) {
		return strings.Contains(p.Log(), "SELECT pg_drop_replication_slot('heddle_shop_"), "the log does not say what to do"
	})
	server.Resume()
	p.awaitUpstream(leftOver, "")
}

func TestFailover(t *testing.T) {
	t.Parallel()
	server := startPostgres(t)
	nodes := nodetest.StartCluster(t)
	p := newPair(t, server, nodes[0])
	p.audit("PARTITION BY HASH (id)")
	p.follow("t")
	stop := p.churn()
	p.awaitMore()
	p.Node = nodetest.FailOver(nodes)
	p.awaitMore()
	stop()
	p.checkOnce()
	p.Do("DROP SOURCE shop")
	p.awaitUpstream(leftOver, "")
}

func TestServerThatKeepsTooLittle(t *testing.T) {
	t.Parallel()
	server := startPostgres(t, "max_slot_wal_keep_size=0")
	p := newPair(t, server, durableNode(t))
	p.upstream("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	p.follow("t")
	p.Stop()
	p.upstream("UPDATE t SET id = 3 WHERE id = 1", "SELECT pg_switch_wal()", "CHECKPOINT", "SELECT pg_switch_wal()", "CHECKPOINT")
	p.awaitUpstream("SELECT wal_status FROM "+ourSlots, "lost")
	p.Resume()
	p.agree("TABLE t")
	p.Await("SELECT rows FROM heddle.connectors", "4")
}

func TestWalLevelTooLow(t *testing.T) {
	t.Parallel()
	p := newPair(t, startPostgres(t, "wal_level=replica"), durableNode(t))
	p.upstream("CREATE TABLE t (id int PRIMARY KEY)")
	p.create("", "tables = 't'")
	p.AwaitFailure("wal_level is replica: run ALTER SYSTEM SET wal_level = logical")
	p.awaitUpstream(leftOver, "")
}
