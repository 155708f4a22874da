package replica

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/peer"
)

// ledger is a machine that keeps its payloads, and may be read while it is fed.
type ledger struct {
	mu       sync.Mutex
	payloads []string
	restores int
	delay    atomic.Int64 // of each apply
}

func (l *ledger) Apply(payload []byte) error {
	time.Sleep(time.Duration(l.delay.Load()))
	l.mu.Lock()
	defer l.mu.Unlock()
	l.payloads = append(l.payloads, string(payload))
	return nil
}

func (l *ledger) Checkpoint() (io.WriterTo, error) {
	var state bytes.Buffer
	return &state, gob.NewEncoder(&state).Encode(l.read())
}

func (l *ledger) Restore(r io.Reader) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.payloads = nil
	l.restores++
	return gob.NewDecoder(r).Decode(&l.payloads)
}

func (l *ledger) read() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.payloads)
}

type node struct {
	*Replica
	name    string
	config  Config
	machine *ledger
	owned   atomic.Bool
}

// rig is a cluster on a network in memory. Its first members are a, b and c.
type rig struct {
	*testing.T
	fabric      *peer.Fabric
	nodes       map[string]*node // those that are running
	recordBytes int
	written     []string // and acknowledged
}

// simulate runs a test on a clock that moves only when everything waits, so timeouts cost nothing and load changes nothing.
func simulate(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		g := &rig{T: t, fabric: peer.NewFabric(), nodes: map[string]*node{}}
		t.Cleanup(func() {
			g.fabric.Heal()
			time.Sleep(time.Minute)
		})
		test(g)
	})
}

func (g *rig) found() { g.run(g.config("a"), g.config("b"), g.config("c")) }

func (g *rig) config(name string) Config {
	return Config{Dir: testDir, FS: vfs.NewCrashableMem(), Name: name, SQLAddress: name + ":5", recordBytes: g.recordBytes, Cluster: &Cluster{
		Listen: name + ":1", Join: []string{"a:1", "b:1", "c:1"}, Secret: []byte("0123456789abcdef"), Network: g.fabric.Host(name),
		Clock: "wall",
	}}
}

func (g *rig) start(config Config) *node {
	g.Helper()
	n := &node{name: config.Name, config: config, machine: new(ledger)}
	n.Replica = open(g, config, n.machine)
	n.OnOwnership(func(owned bool) {
		if n.owned.Swap(owned) == owned {
			g.Errorf("%s was told twice that its ownership is %v", n.name, owned)
		}
	})
	g.nodes[n.name] = n
	return n
}

func (g *rig) ctx() context.Context {
	ctx, cancel := context.WithTimeout(g.Context(), time.Minute)
	g.Cleanup(cancel)
	return ctx
}

// run starts nodes and waits until they are ready.
func (g *rig) run(configs ...Config) {
	g.Helper()
	for _, config := range configs {
		g.start(config)
	}
	for _, config := range configs {
		must(g, g.nodes[config.Name].AwaitReady(g.ctx()))
	}
}

// kill stops a node, and returns its settings with the disk as a loss of power leaves it.
func (g *rig) kill(n *node) Config {
	config := n.config
	_ = n.fuse.blow(errClosed)
	if fs, ok := config.FS.(*vfs.MemFS); ok {
		config.FS = fs.CrashClone(vfs.CrashCloneCfg{})
	}
	_ = n.Close()
	delete(g.nodes, n.name)
	return config
}

func (g *rig) eventually(what string, holds func() bool) {
	g.Helper()
	for ctx := g.ctx(); !holds(); time.Sleep(2 * time.Millisecond) {
		if ctx.Err() != nil {
			g.Fatal("never came true: " + what)
		}
	}
}

// owner waits for an owner that is not among the given nodes.
func (g *rig) owner(except ...*node) *node {
	g.Helper()
	return g.find("there is an owner", func(n *node) bool { return n.owned.Load() && !slices.Contains(except, n) })
}

func (g *rig) follower() *node {
	g.Helper()
	owner := g.owner()
	return g.find("there is a follower", func(n *node) bool { return n != owner })
}

func (g *rig) find(what string, wanted func(*node) bool) (found *node) {
	g.Helper()
	g.eventually(what, func() bool {
		for _, found = range g.nodes {
			if wanted(found) {
				return true
			}
		}
		return false
	})
	return found
}

func (g *rig) isolate(n *node, others ...string) {
	for _, other := range others {
		g.fabric.Cut(n.name, other)
		g.fabric.Cut(other, n.name)
	}
}

// write commits that many records. It waits for an owner, and tries again if that changes.
func (g *rig) write(count int, except ...*node) {
	g.Helper()
	for range count {
		g.eventually("a write succeeds", func() bool {
			payload := fmt.Sprint(len(g.written))
			err := proposeAll(g.owner(except...).Replica, []byte(payload))[0]
			if err == nil {
				g.written = append(g.written, payload)
			}
			return err == nil
		})
	}
}

// agree checks that every node has what was written.
func (g *rig) agree() {
	g.Helper()
	for _, n := range g.nodes {
		g.eventually(n.name+" confirms", func() bool { return n.Confirm(g.ctx()) == nil })
		g.wantAll(n)
	}
}

func (g *rig) wantAll(n *node) {
	g.Helper()
	if got := slices.Compact(n.machine.read()); !slices.Equal(got, g.written) {
		g.Fatalf("%s has %q, want %q", n.name, got, g.written)
	}
}

// roster waits until every node describes the members so. A non-voter is in brackets.
func (g *rig) roster(want string) {
	g.Helper()
	for _, n := range g.nodes {
		g.eventually(n.name+" sees "+want, func() bool {
			var got []string
			for _, m := range n.Members() {
				got = append(got, fmt.Sprintf(map[bool]string{true: "%s:%s", false: "(%s:%s)"}[m.Voter], m.Name, m.State))
			}
			return fmt.Sprint(got) == "["+want+"]"
		})
	}
}

// within checks how much simulated time something takes.
func (g *rig) within(limit time.Duration, what string, run func()) {
	g.Helper()
	start := time.Now()
	if run(); time.Since(start) > limit {
		g.Errorf("%s took %v, want at most %v", what, time.Since(start), limit)
	}
}
