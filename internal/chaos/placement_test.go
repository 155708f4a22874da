package chaos

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	lostAfter = 6 * time.Second
	// spread gives the fewest and the most partitions that a node owns, and the same of copies.
	spread = `SELECT min(owned), max(owned), min(held), max(held) FROM (
		SELECT count(*) FILTER (WHERE owner = name) AS owned, count(*) FILTER (WHERE name = ANY (replicas)) AS held
		FROM heddle.nodes n, heddle.partitions p WHERE id > 0 AND n.state = 'up' GROUP BY name) each_node
		WHERE NOT EXISTS (SELECT FROM heddle.partitions WHERE state <> 'settled')`
	layout = "SELECT id, owner, replicas, state FROM heddle.partitions WHERE id > 0 ORDER BY id"
)

// branch is a cluster with four partitions, over which a bank's accounts are spread.
type branch struct {
	*client
	bank
}

// withPartitions runs a test, after which the accounts must be right on every node.
func withPartitions(t *testing.T, configure func(*node, *session.Config), test func(*branch)) {
	if testing.Short() {
		t.Skip("TestFaultsOnPartitions moves partitions too")
	}
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, rand.New(rand.NewPCG(1, 0)), 4<<10, false, func(n *node, config *session.Config) {
			if config.Partitions, config.Storage.Cluster.LostAfter = 4, lostAfter; configure != nil {
				configure(n, config)
			}
		})
		b := &branch{client: c.newClient()}
		defer func() {
			b.close()
			for _, v := range c.violations[:min(len(c.violations), 10)] {
				t.Error(v)
			}
		}()
		b.connect(c.nodes[0])
		b.insist(`CREATE TABLE accounts (id int PRIMARY KEY, balance int, moves int) PARTITION BY HASH (id);
			INSERT INTO accounts SELECT id, 0, 0 FROM generate_series(0, %d) id`, accountCount-1)
		test(b)
	})
}

// whileBanking checks the accounts after something has happened while they were in use.
func (b *branch) whileBanking(happen func()) {
	ctx, stop := context.WithCancel(b.t.Context())
	var clients sync.WaitGroup
	for range 2 {
		client := b.newClient()
		clients.Go(func() { b.use(ctx, client) })
	}
	func() {
		defer clients.Wait()
		defer stop()
		before := b.committed.Load()
		happen()
		b.eventually("a transfer", func() bool { return b.committed.Load() > before })
	}()
	b.check(b.client)
	b.connect(b.nodes[0])
}

func (b *branch) text(query string) string { return fmt.Sprint(b.insist("%s", query).rows) }

func (b *branch) comesTo(query, want string) {
	b.t.Helper()
	for start := time.Now(); b.text(query) != want; time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > patience {
			b.t.Fatalf("%s\ngives %s, not %s, in %s", query, b.text(query), want, b.text(layout))
		}
	}
}

func (b *branch) is(query, want string) {
	b.t.Helper()
	if got := b.text(query); got != want {
		b.t.Fatalf("%s\ngives %s, not %s, in %s", query, got, want, b.text(layout))
	}
}

// stays checks that nothing moves for some time.
func (b *branch) stays(period time.Duration) {
	b.t.Helper()
	for start, was := time.Now(), b.text(layout); time.Since(start) < period; time.Sleep(200 * time.Millisecond) {
		b.is(layout, was)
	}
}

func (b *branch) refuses(statement string, code sqlerr.Code) {
	b.t.Helper()
	b.accepts = []sqlerr.Code{code}
	if got := b.run("%s", statement).code; got != code {
		b.t.Errorf("%s gives %q, not %s", statement, got, code)
	}
	b.accepts = nil
	b.connect(b.node)
}

// join starts another node. No client may be running.
func (c *cluster) join(name string) *node {
	n := &node{name: name, disk: vfs.NewCrashableMem()}
	c.nodes = append(c.nodes, n)
	c.mend()
	return n
}

func TestPartitionsFollowTheNodes(t *testing.T) {
	withPartitions(t, nil, func(b *branch) {
		b.is(spread, "[[1 2 4 4]]")
		d := b.join("d")
		b.whileBanking(func() {
			b.comesTo(spread, "[[1 1 3 3]]")
			b.stays(3 * time.Second)
			settled := b.text(layout)

			b.kill(d)
			b.comesTo("SELECT count(*) FROM heddle.partitions WHERE owner <> 'd'", "[[5]]")
			b.mend()
			b.comesTo(layout, settled)

			b.kill(d)
			b.comesTo(spread, "[[1 2 4 4]]")
			b.mend()
			b.comesTo(spread, "[[1 1 3 3]]")
		})
		b.is("SELECT sum(rows) FROM heddle.partitions", fmt.Sprintf("[[%d]]", accountCount))
	})
}

func TestEachNodeInMemoryRestartsInTurn(t *testing.T) {
	withPartitions(t, func(_ *node, config *session.Config) { config.Storage.Dir = "" }, func(b *branch) {
		b.whileBanking(func() {
			for _, n := range b.nodes {
				b.kill(n)
				b.mend()
				b.awaitReady()
			}
		})
		b.comesTo(spread, "[[1 2 4 4]]")
	})
}

func TestCopiesAvoidSharingAZone(t *testing.T) {
	withPartitions(t, func(n *node, config *session.Config) {
		config.Storage.Cluster.Copies, config.Storage.Zone = 2, map[bool]string{false: "east", true: "west"}[n.name == "d"]
	}, func(b *branch) {
		b.join("d")
		b.comesTo(`SELECT count(*), count(DISTINCT (id, zone)::text) FROM heddle.partitions, heddle.nodes
			WHERE id > 0 AND name = ANY (replicas)`, "[[8 8]]")
	})
}

func TestHotPartitionGetsANodeToItself(t *testing.T) {
	withPartitions(t, nil, func(b *branch) {
		b.insist("CREATE TABLE keys (k int PRIMARY KEY) PARTITION BY HASH (k)")
		b.insist("REBALANCE")
		// Find a key on the node that owns two.
		const crowded = "SELECT sum(rows) FROM heddle.partitions WHERE id > 0 GROUP BY owner HAVING count(*) = 2"
		key := 0
		for before := b.text(crowded); b.text(crowded) == before; time.Sleep(100 * time.Millisecond) {
			key++
			b.insist("INSERT INTO keys VALUES (%d)", key)
		}
		owners := b.text(layout)
		ctx, stop := context.WithCancel(b.t.Context())
		var readers sync.WaitGroup
		defer readers.Wait()
		defer stop()
		for range 6 {
			reader := b.newClient()
			readers.Go(func() {
				defer reader.close()
				for reader.move(); ctx.Err() == nil; time.Sleep(time.Millisecond) {
					reader.run("SELECT FROM keys WHERE k = %d", key)
				}
			})
		}
		b.eventually("a move", func() bool { return b.text(layout) != owners })
		time.Sleep(time.Second)
		b.stays(3 * time.Second)
		stop()
		readers.Wait()
		before := b.text(crowded)
		b.insist("DELETE FROM keys WHERE k = %d", key)
		time.Sleep(100 * time.Millisecond)
		b.is(crowded, before)
	})
}

func TestPlacementByHand(t *testing.T) {
	withPartitions(t, nil, func(b *branch) {
		b.insist("REBALANCE PAUSE")
		b.join("d")
		b.awaitReady()
		b.whileBanking(func() {
			b.stays(4 * time.Second)
			b.insist("REBALANCE PARTITION 2 FROM 'b' TO 'd'")
			b.insist("REBALANCE PARTITION 2 TO 'd'")
			b.comesTo("SELECT owner, replicas, placement FROM heddle.partitions WHERE id = 2", "[[d {a,c,d} pinned]]")
			b.insist("REBALANCE")
			b.comesTo(spread, "[[1 1 3 3]]")
			b.is("SELECT DISTINCT placement FROM heddle.partitions WHERE id > 0", "[[paused]]")
		})
		b.insist("REBALANCE RESUME")
		b.comesTo("SELECT DISTINCT placement FROM heddle.partitions WHERE id > 0", "[[automatic]]")
		b.refuses("REBALANCE PARTITION 0 TO 'a'", sqlerr.InvalidParameterValue)
		b.refuses("REBALANCE PARTITION 99999999999999999999 TO 'a'", sqlerr.InvalidParameterValue)
		b.refuses("REBALANCE PARTITION 1 TO 'z'", sqlerr.UndefinedObject)
		b.refuses("REBALANCE PARTITION 1 FROM 'a' TO 'a'", sqlerr.ObjectNotInPrerequisiteState)
		b.refuses("BEGIN; REBALANCE", sqlerr.ActiveSQLTransaction)
		b.insist("CREATE ROLE clerk")
		b.refuses("SET ROLE clerk; REBALANCE PAUSE", sqlerr.InsufficientPrivilege)
	})
}

func TestTheOnlyCopyIsNotRemoved(t *testing.T) {
	withPartitions(t, func(_ *node, config *session.Config) { config.Storage.Cluster.Copies = 1 }, func(b *branch) {
		d := b.join("d")
		b.whileBanking(func() { b.comesTo(spread, "[[1 1 1 1]]") })
		b.kill(d)
		b.comesTo("SELECT count(*) FROM heddle.partitions WHERE state = 'unavailable'", "[[1]]")
		b.comesTo("SELECT state FROM heddle.nodes WHERE name = 'd'", "[[down]]")
		operator := replica.Cluster{Join: addresses, Secret: secret, Network: b.fabric.Host("operator")}
		if err := operator.Remove(b.t.Context(), "d"); !sqlerr.Is(err, sqlerr.ObjectNotInPrerequisiteState) {
			b.t.Errorf("removing it while it is down gives %v", err)
		}
		b.mend()
		b.awaitReady()
		b.remove(d)
		b.kill(d)
		b.nodes = b.others(d)
		b.whileBanking(func() { b.comesTo(spread, "[[1 2 1 2]]") })
	})
}

func TestHandoverOfAllPartitionsFailsNoWrite(t *testing.T) {
	withPartitions(t, nil, func(b *branch) {
		b.insist("CREATE TABLE keys (k int PRIMARY KEY) PARTITION BY HASH (k)")
		var stopping sync.WaitGroup
		defer stopping.Wait()
		stopping.Go(func() {
			time.Sleep(100 * time.Millisecond)
			_ = b.nodes[1].process.Load().HandOver(b.t.Context()) // the writer would notice
			b.isolate(b.nodes[1])
		})
		for key := range 100 {
			start := time.Now()
			if a := b.run("INSERT INTO keys VALUES (%d)", key); !a.ok() || time.Since(start) > 250*time.Millisecond {
				b.t.Fatalf("write %d gives %q after %v", key, a.code, time.Since(start)) // an election takes longer
			}
		}
		b.is("SELECT count(*) FROM heddle.partitions WHERE owner <> 'b'", "[[5]]")
	})
}

const summary = "CREATE SUBSCRIPTION summary AS SELECT count(*), sum(balance), sum(moves) AS moves FROM accounts"

// summaryIsRight reads the subscription from its start, which must lead to what the accounts now are.
func (b *branch) summaryIsRight() {
	b.t.Helper()
	want := b.insist("SELECT count(*), sum(balance), sum(moves) FROM accounts").rows[0]
	changes := b.insist("DECLARE c CURSOR FOR SUBSCRIBE summary; FETCH ALL c").rows
	if b.insist("CLOSE c"); len(changes) == 0 || !slices.Equal(changes[len(changes)-1][2:], want) {
		b.t.Errorf("the subscription ends with %v, not %v", changes[max(0, len(changes)-2):], want)
	}
}

// alone connects to a lone node until the test ends.
func (b *branch) alone(config replica.Config) *branch {
	db, err := session.Open(session.Config{Storage: config})
	if err != nil {
		b.t.Fatal(err)
	}
	n, lone := &node{name: "lone"}, &branch{client: b.newClient()}
	n.process.Store(&process{Database: db, life: b.t.Context()})
	lone.connect(n)
	b.t.Cleanup(func() {
		lone.close()
		_ = db.Close()
	})
	return lone
}

func TestBackupIsOfOneCut(t *testing.T) {
	withPartitions(t, func(_ *node, config *session.Config) { config.Storage.Cluster.Copies = 1 }, func(b *branch) {
		type backup struct {
			*bytes.Buffer
			least int64
		}
		var backups []backup
		b.insist("%s", summary)
		b.whileBanking(func() {
			for i := range 6 {
				time.Sleep(between(b.random, 0, time.Second))
				b.connect(b.nodes[i%3])
				backups = append(backups, backup{new(bytes.Buffer), b.committed.Load()})
				b.copyOut = backups[i].Buffer
				b.insist("BACKUP TO STDOUT")
			}
		})
		for i, backup := range backups {
			dir := filepath.Join(b.t.TempDir(), fmt.Sprint(i))
			if err := session.Restore(dir, backup.Buffer); err != nil {
				b.t.Fatal(err)
			}
			lone := b.alone(replica.Config{Dir: dir})
			lone.is("SELECT count(*), sum(balance), sum(moves) % 2, sum(moves) >= "+fmt.Sprint(2*backup.least)+" FROM accounts", "[[5 0 0 t]]")
			lone.summaryIsRight()
			lone.insist("UPDATE accounts SET moves = 0; CREATE INDEX ON accounts (moves)")
			lone.is(spread, "[[4 4 4 4]]")
		}
	})
}

func TestRecoveryFromOneSurvivor(t *testing.T) {
	for _, unheard := range []string{"a", "b", "c"} {
		t.Run(unheard, func(t *testing.T) { recoverFromOneSurvivor(t, unheard) })
	}
}

func recoverFromOneSurvivor(t *testing.T, unheard string) {
	withPartitions(t, nil, func(b *branch) {
		d := b.join("d")
		b.comesTo(spread, "[[1 1 3 3]]")
		b.insist("%s", summary)
		lacking := b.insist("SELECT id, rows FROM heddle.partitions WHERE NOT 'd' = ANY (replicas)").rows[0]
		ctx, stop := context.WithCancel(b.t.Context())
		var clients sync.WaitGroup
		for range 4 {
			client := b.newClient()
			clients.Go(func() { b.use(ctx, client) })
		}
		time.Sleep(2 * time.Second)
		b.fabric.Cut(unheard, "d") // so that some of its logs end well before the others
		time.Sleep(time.Second / 2)
		clients.Go(func() { b.run("CREATE INDEX ON accounts (moves)") })
		time.Sleep(2 * time.Second)
		b.kill(b.nodes...)
		stop()
		clients.Wait()

		lost, err := session.Recover(replica.Config{Dir: "data", FS: d.disk})
		if slices.Sort(lost.Nodes); err != nil || strings.Join(lost.Nodes, "") != "abc" || !slices.Equal(lost.Partitions, []int{number(lacking[0])}) {
			b.t.Fatalf("recovery gives %+v, %v, and d lacked partition %s", lost, err, lacking[0])
		}
		for _, n := range b.others(d) {
			n.disk = vfs.NewCrashableMem()
		}
		b.options = append(b.options, func(_ *node, config *session.Config) {
			config.Storage.Cluster.Join = append(slices.Clone(addresses), "d:1")
		})
		b.mend()
		b.awaitReady()
		b.connect(b.nodes[0])
		b.is("SELECT count(*) FROM accounts", fmt.Sprintf("[[%d]]", accountCount-number(lacking[1])))
		b.summaryIsRight()
		b.insist("TRUNCATE accounts; INSERT INTO accounts SELECT id, 0, 0 FROM generate_series(0, %d) id", accountCount-1)
		b.committed.Store(0)
		b.unsure.Store(0)
		b.whileBanking(func() { b.comesTo(spread, "[[1 1 3 3]]") })
		b.summaryIsRight()
	})
}

func TestPartitionsMoveUnderFaults(t *testing.T) {
	withPartitions(t, nil, func(b *branch) {
		b.join("d")
		b.whileBanking(b.torment)
		b.comesTo(spread, "[[1 1 3 3]]")
	})
}

func TestACallIsGivenUpOnlyIfItsNodeIsSilent(t *testing.T) {
	withPartitions(t, nil, func(b *branch) {
		b.comesTo(spread, "[[1 2 4 4]]")
		owner := b.insist("SELECT owner FROM heddle.partitions WHERE id = 0").value()
		pair := slices.DeleteFunc(slices.Clone(b.nodes), func(n *node) bool { return n.name == owner })
		holder := b.newClient()
		defer holder.close()
		holder.connect(pair[0])
		b.connect(pair[0])
		for id := range accountCount {
			holder.insist("BEGIN; UPDATE accounts SET moves = 0 WHERE id = %d", id)
			var committing sync.WaitGroup
			committing.Go(func() { time.Sleep(7 * time.Second); holder.run("COMMIT") })
			if a := b.run("UPDATE accounts SET moves = 0 WHERE id = %d", id); !a.ok() {
				t.Errorf("a long wait for account %d ended in %s", id, a.code)
			}
			committing.Wait()
		}

		b.insist("TABLE accounts")
		b.fabric.Cut(pair[1].name, pair[0].name)
		start := time.Now()
		if b.run("TABLE accounts"); time.Since(start) > 15*time.Second {
			t.Errorf("a statement waited %v for a node that it cannot hear", time.Since(start))
		}
		b.heal()
	})
}
