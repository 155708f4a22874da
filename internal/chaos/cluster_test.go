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

var (
	addresses = []string{"a:1", "b:1", "c:1"}
	secret    = []byte("0123456789abcdef")
)

// cluster is three nodes or more, and what has been found wrong with them.
type cluster struct {
	t               *testing.T
	random          *rand.Rand // for the goroutine that makes the faults
	fabric          *peer.Fabric
	nodes           []*node
	checkpointBytes int64
	inMemory        bool // the nodes have no disks
	options         []option

	mu         sync.Mutex
	violations []string
}

// option changes how a node is started.
type option func(*node, *session.Config)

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

	removed atomic.Bool // it may have been
}

func (p *process) dead() bool { return p.life.Err() != nil }

func newCluster(t *testing.T, random *rand.Rand, checkpointBytes int64, inMemory bool, options ...option) *cluster {
	c := &cluster{t: t, random: random, fabric: peer.NewFabric(), checkpointBytes: checkpointBytes, inMemory: inMemory, options: options}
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
	dir := "data"
	if c.inMemory {
		dir = ""
	}
	config := session.Config{
		Skew: func() time.Duration { return time.Duration(n.skew.Load()) },
		Storage: replica.Config{
			Name: n.name, Dir: dir, FS: errorfs.Wrap(n.disk, slow), CheckpointBytes: c.checkpointBytes,
			Cluster: &replica.Cluster{
				Listen: n.name + ":1", Join: addresses, Secret: secret, Network: c.fabric.Host(n.name),
			},
		},
	}
	for _, option := range c.options {
		option(n, &config)
	}
	db, err := session.Open(config)
	if err != nil {
		c.t.Fatalf("%s does not start: %v", n.name, err)
	}
	n.process.Store(&process{Database: db, life: life, end: end})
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
		if err := n.process.Load().Close(); err != nil && !n.process.Load().removed.Load() {
			c.violate("%s had failed: %v", n.name, err)
		}
		c.fabric.Reset(n.name)
	}
	c.heal()
}

// wipe kills a node, and gives it an empty disk.
func (c *cluster) wipe(n *node) {
	c.kill(n)
	n.disk = vfs.NewCrashableMem()
}

// remove takes a node out of the cluster, as the command does.
func (c *cluster) remove(n *node) {
	n.process.Load().removed.Store(true)
	operator := replica.Cluster{Join: addresses, Secret: secret, Network: c.fabric.Host("operator")}
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	if err := operator.Remove(ctx, n.name); err != nil {
		c.violate("%s cannot be removed: %v", n.name, err)
	}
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

func pick[T any](random *rand.Rand, from []T) T { return from[random.IntN(len(from))] }

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}
