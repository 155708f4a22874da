package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

const (
	// The network and the disks take time, so that a fault finds messages on their way and writes not yet synced.
	maxLatency = 4 * time.Millisecond
	syncTime   = 3 * time.Millisecond
	// patience is how long anything may take once the faults have ended.
	patience = time.Minute
)

// cluster is three nodes, and what has been found wrong with them.
type cluster struct {
	t               *testing.T
	random          *rand.Rand // for the goroutine that makes the faults
	fabric          *peer.Fabric
	nodes           []*node
	checkpointBytes int64

	mu         sync.Mutex
	violations []string
}

// node is a machine, which outlasts its processes.
type node struct {
	name    string
	disk    *vfs.MemFS
	skew    atomic.Int64
	stalled atomic.Int64 // the time until which no sync of the log returns
	process atomic.Pointer[process]
}

type process struct {
	*session.Database
	life context.Context // after it, whatever the process says reaches nobody
	end  context.CancelFunc
}

func (p *process) dead() bool { return p.life.Err() != nil }

func newCluster(t *testing.T, random *rand.Rand, checkpointBytes int64) *cluster {
	c := &cluster{t: t, random: random, fabric: peer.NewFabric(), checkpointBytes: checkpointBytes}
	for _, name := range []string{"a", "b", "c"} {
		c.nodes = append(c.nodes, &node{name: name, disk: vfs.NewCrashableMem()})
	}
	t.Cleanup(func() {
		c.fabric.Heal()
		for _, n := range c.nodes {
			_ = n.process.Load().Close()
		}
		time.Sleep(patience) // for the last packets
	})
	c.mend()
	c.awaitReady()
	return c
}

func (c *cluster) violate(format string, args ...any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.violations = append(c.violations, time.Now().Format("04:05.000 ")+fmt.Sprintf(format, args...))
}

func (c *cluster) start(n *node) {
	life, end := context.WithCancel(c.t.Context())
	slow := errorfs.InjectorFunc(func(op errorfs.Op) error {
		// To trim the log, Pebble syncs under a mutex, and simulated time cannot pass while anything waits for that.
		if c.checkpointBytes == 0 && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) && strings.HasSuffix(op.Path, ".log") {
			select {
			case <-time.After(max(syncTime, time.Until(time.Unix(0, n.stalled.Load())))):
			case <-life.Done():
			}
		}
		return nil
	})
	db, err := session.Open(session.Config{
		Skew: func() time.Duration { return time.Duration(n.skew.Load()) },
		Storage: replica.Config{
			Name: n.name, Dir: "data", FS: errorfs.Wrap(n.disk, slow), CheckpointBytes: c.checkpointBytes,
			Cluster: &replica.Cluster{
				Listen: n.name + ":1", Join: []string{"a:1", "b:1", "c:1"}, Secret: []byte("0123456789abcdef"),
				Network: c.fabric.Host(n.name),
			},
		},
	})
	if err != nil {
		c.t.Fatalf("%s does not start: %v", n.name, err)
	}
	n.process.Store(&process{db, life, end})
}

// kill takes the power from nodes, all at one instant. Their disks keep some of what was not synced, or none.
func (c *cluster) kill(nodes ...*node) {
	synctest.Wait() // so that nothing happens between the following steps
	for _, n := range nodes {
		c.isolate(n)
		n.disk = n.disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * c.random.IntN(2), RNG: c.random})
	}
	for _, n := range nodes {
		n.process.Load().end()
		c.fabric.Reset(n.name)
	}
	for _, n := range nodes {
		if err := n.process.Load().Close(); err != nil {
			c.violate("%s had failed: %v", n.name, err)
		}
		c.fabric.Reset(n.name)
	}
	c.heal()
}

func (c *cluster) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *node) bool { return other == n })
}

func (c *cluster) isolate(n *node) {
	for _, other := range c.others(n) {
		c.fabric.Cut(n.name, other.name)
		c.fabric.Cut(other.name, n.name)
	}
}

func (c *cluster) heal() {
	c.fabric.Heal()
	for _, n := range c.nodes {
		for _, other := range c.others(n) {
			c.fabric.Delay(n.name, other.name, between(c.random, maxLatency/8, maxLatency))
		}
	}
}

// mend heals the network, and starts the nodes that are not running.
func (c *cluster) mend() {
	c.heal()
	for _, n := range c.nodes {
		if p := n.process.Load(); p == nil || p.dead() {
			c.start(n)
		}
	}
}

func (c *cluster) awaitReady() {
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	for _, n := range c.nodes {
		for err := n.process.Load().Ready(ctx); err != nil; err = n.process.Load().Ready(ctx) {
			if time.Sleep(10 * time.Millisecond); ctx.Err() != nil {
				c.t.Fatalf("%s does not become ready: %v", n.name, err)
			}
		}
	}
}

// victim returns the owner two times in three, if it knows of one, and else any node.
func (c *cluster) victim() *node {
	n, wantOwner := pick(c.random, c.nodes), c.random.IntN(3) > 0
	asker := &client{cluster: c}
	defer asker.close()
	asker.connect(n)
	owner := asker.run("SELECT owner FROM heddle.partitions").value()
	if i := slices.IndexFunc(c.nodes, func(n *node) bool { return n.name == owner }); i >= 0 && wantOwner {
		return c.nodes[i]
	}
	return n
}

// A fault begins on a node, and is mended after the given time.
type fault struct {
	name  string
	begin func(c *cluster, n *node, lasts time.Duration)
}

var faults = []fault{
	{"kill", func(c *cluster, n *node, _ time.Duration) { c.kill(n) }},
	{"kill the two others", func(c *cluster, n *node, _ time.Duration) { c.kill(c.others(n)...) }},
	{"kill all", func(c *cluster, _ *node, _ time.Duration) { c.kill(c.nodes...) }},
	{"hand over and stop", func(c *cluster, n *node, _ time.Duration) {
		_ = n.process.Load().HandOver(c.t.Context()) // if it fails there is an election
		c.kill(n)
	}},
	{"isolate", func(c *cluster, n *node, _ time.Duration) { c.isolate(n) }},
	{"deafen", func(c *cluster, n *node, _ time.Duration) {
		for _, other := range c.others(n) {
			c.fabric.Cut(other.name, n.name)
		}
	}},
	{"mute", func(c *cluster, n *node, _ time.Duration) {
		for _, other := range c.others(n) {
			c.fabric.Cut(n.name, other.name)
		}
	}},
	{"cut one way to one node", func(c *cluster, n *node, _ time.Duration) { c.fabric.Cut(n.name, pick(c.random, c.others(n)).name) }},
	{"break connections", func(c *cluster, n *node, _ time.Duration) { c.fabric.Reset(n.name) }},
	{"stall the disk", func(_ *cluster, n *node, lasts time.Duration) { n.stalled.Store(time.Now().Add(lasts).UnixNano()) }},
	// Goroutines cannot be frozen, so its timers still run. The tests of cmd/heddle stop a real process.
	{"pause", func(c *cluster, n *node, lasts time.Duration) {
		n.stalled.Store(time.Now().Add(lasts).UnixNano())
		c.isolate(n)
	}},
	{"step the clock", func(c *cluster, n *node, _ time.Duration) {
		n.skew.Add(int64(between(c.random, -time.Hour, time.Hour)))
	}},
	{"step the clock and kill", func(c *cluster, n *node, _ time.Duration) {
		n.skew.Add(int64(between(c.random, -time.Hour, time.Hour)))
		time.Sleep(100 * time.Millisecond)
		c.kill(n)
	}},
}

// torment makes each fault once, in any order. The next may come before the cluster has recovered from the last.
func (c *cluster) torment() {
	for _, i := range c.random.Perm(len(faults)) {
		time.Sleep(between(c.random, 0, 2*time.Second))
		n, lasts := c.victim(), between(c.random, 100*time.Millisecond, 3*time.Second)
		c.t.Logf("%s %s: %s, for %v", time.Now().Format("04:05.000"), n.name, faults[i].name, lasts.Round(time.Millisecond))
		faults[i].begin(c, n, lasts)
		time.Sleep(lasts)
		c.mend()
	}
	c.awaitReady()
}

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
