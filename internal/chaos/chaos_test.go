package chaos

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/anishathalye/porcupine"
)

var seeds = flag.Int("seeds", 0, "run the seeds from 1 to this; 0 is a few")

// trial is one run.
type trial struct {
	seed        uint64
	inMemory    bool
	partitioned bool // the registers and the accounts are
	// meanwhile is what happens to the cluster while its clients work.
	meanwhile func(*cluster)

	// The planted bugs.
	localReads   bool // reads skip confirmation
	dropsACommit bool // a subscriber misses one
	repeatsAlert bool // one fires twice
}

// run returns the violations that it finds.
func (r trial) run(t *testing.T) (violations []string) {
	synctest.Test(t, func(t *testing.T) {
		// With an even seed the log is trimmed often, so that a node that was away needs a checkpoint.
		// With an odd one the disks take time, and may stall.
		checkpointBytes := []int64{4 << 10, 0}[r.seed%2]
		if r.partitioned && checkpointBytes == 0 {
			checkpointBytes = 1 << 20 // to drop a copy is also to trim, which slow disks do not allow
		}
		c := newCluster(t, rand.New(rand.NewPCG(r.seed, 0)), checkpointBytes, r.inMemory)
		defer func() { violations = c.violations }()
		judge := c.newClient()
		defer judge.close()
		judge.move()
		spread := ""
		if r.partitioned {
			spread = "PARTITION BY HASH (id)"
		}
		judge.insist(registerSchema+"; "+bankSchema+"; %s; %s", spread, alertSchema, journalSchema)
		judge.insist("CREATE SUBSCRIPTION statements AS TABLE accounts")

		registers, bank, pager := &registers{history: map[int][]porcupine.Operation{}}, new(bank), newPager(c.newClient())
		mirrors := []*mirror{
			newMirror(c.newClient(), "statements", true),
			newMirror(c.newClient(), "accounts", false),
			newMirror(c.newClient(), "(SELECT id, sum(balance), sum(moves) FROM accounts GROUP BY id)", false),
		}
		feeds := []*feed{newFeed(c.newClient(), "careful", false), newFeed(c.newClient(), "hasty", true)}
		if r.dropsACommit {
			mirrors[0].take = tamper(mirrors[0].take, 0)
		}
		if r.repeatsAlert {
			pager.take = tamper(pager.take, 2)
		}

		ctx, stop := context.WithCancel(t.Context())
		var clients sync.WaitGroup
		defer clients.Wait()
		defer stop()
		for range 5 {
			client := c.newClient()
			if r.localReads {
				client.settings = map[string]string{"heddle.reads": "local"}
			}
			clients.Go(func() { registers.use(ctx, client) })
		}
		for _, client := range []*client{c.newClient(), c.newClient()} {
			clients.Go(func() { bank.use(ctx, client) })
		}
		inspector := c.newClient()
		clients.Go(func() { bank.inspect(ctx, inspector) })
		for _, m := range mirrors {
			clients.Go(func() { m.follow(ctx) })
		}
		for _, f := range feeds {
			clients.Go(func() { f.send(ctx) })
		}
		clients.Go(func() { pager.follow(ctx) })
		journal, scribe := &journal{outcome: map[int]bool{}}, c.newClient()
		clients.Go(func() { journal.use(ctx, scribe) })
		r.meanwhile(c)
		stop()
		clients.Wait()

		for _, f := range feeds {
			f.finish()
			pager.check(f)
		}
		registers.check(judge)
		journal.check(judge)
		final := bank.check(judge)
		for _, m := range mirrors {
			m.check(final)
		}
		t.Logf("%d register operations, %d transfers and %d in doubt, alerts %v",
			registers.ticks.Load()/2, bank.committed.Load(), bank.unsure.Load(), pager.last)
	})
	return violations
}

// tamper delivers the tenth commit that many times.
func tamper(take func([]change), times int) func([]change) {
	commits := 0
	return func(changes []change) {
		if commits++; commits != 10 {
			take(changes)
			return
		}
		for range times {
			take(changes)
		}
	}
}

func TestFaults(t *testing.T) { runTrials(t, 3, false) }

func TestFaultsOnPartitions(t *testing.T) { runTrials(t, 2, true) }

func runTrials(t *testing.T, count int, partitioned bool) {
	if *seeds > 0 {
		count = *seeds
	} else if testing.Short() {
		count = 1
	}
	for seed := range uint64(count) {
		t.Run(fmt.Sprint(seed+1), func(t *testing.T) {
			violations := trial{seed: seed + 1, inMemory: seed%3 == 2, partitioned: partitioned, meanwhile: (*cluster).torment}.run(t)
			for _, v := range violations[:min(len(violations), 10)] {
				t.Error(v)
			}
		})
	}
}

func TestPlantedBugsAreCaught(t *testing.T) {
	// A node that is cut off goes on answering local reads, with what is soon out of date.
	isolateEach := func(c *cluster) {
		for _, n := range c.nodes {
			time.Sleep(2 * time.Second)
			c.isolate(n)
			time.Sleep(3 * time.Second)
			c.mend()
		}
		c.awaitReady()
	}
	violations := trial{seed: 1, meanwhile: isolateEach, localReads: true, dropsACommit: true, repeatsAlert: true}.run(t)
	for _, want := range []string{"are not linearizable", "statements went from", "the alert"} {
		if !slices.ContainsFunc(violations, func(v string) bool { return strings.Contains(v, want) }) {
			t.Errorf("no violation says %q among %q", want, violations)
		}
	}
}
