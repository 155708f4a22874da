package replica

import (
	"log/slog"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// alone fills a node's directory as a lone server.
func (g *rig) alone(config Config, payloads ...string) Config {
	lone := config
	lone.Cluster = nil
	r := open(g, lone, new(ledger))
	for _, payload := range payloads {
		write(g, r, []byte(payload))
	}
	must(g, r.Checkpoint())
	must(g, r.Close())
	return config
}

// wantWaiting checks that a node does not get in, and logs the reason.
func (g *rig) wantWaiting(config Config, reason string) {
	g.Helper()
	var log strings.Builder
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	r := open(g, config, new(ledger))
	time.Sleep(quietTime + 2*surveyTimeout)
	wantError(g.T, r.Ready(), sqlerr.CannotConnectNow, "not yet joined")
	if must(g, r.Close()); !strings.Contains(log.String(), reason) || strings.Contains(log.String(), string(config.Cluster.Secret)) {
		g.Errorf("want %q in the log: %s", reason, &log)
	}
}

func TestFoundingNeedsEveryMember(t *testing.T) {
	simulate(t, func(g *rig) {
		a := g.config("a")
		g.start(g.config("b"))
		g.start(g.config("0")) // not listed, so it may not found, though its address is the least
		g.wantWaiting(a, "c:1 does not answer")
		g.run(a, g.config("c"))
		must(g, g.nodes["0"].AwaitReady(g.ctx()))
		g.write(1)
		g.agree()
	})
}

func TestLoneNodeGrows(t *testing.T) {
	simulate(t, func(g *rig) {
		g.written = []string{"x", "y"}
		g.run(g.config("a"), g.alone(g.config("b"), g.written...), g.config("c"))
		g.roster("a:up b:up c:up")
		config := g.kill(g.nodes["b"])
		g.write(1)
		g.agree()

		config.Cluster = nil
		_, err := Open(config, new(ledger))
		wantError(g.T, err, sqlerr.ObjectNotInPrerequisiteState, "belongs to a cluster")
	})
}

func TestDataIsNeverMerged(t *testing.T) {
	simulate(t, func(g *rig) {
		a := g.start(g.alone(g.config("a"), "of a"))
		b := g.start(g.alone(g.config("b"), "of b"))
		g.start(g.config("c"))
		refused := g.find("one is refused", func(n *node) bool { return n.Err() != nil })
		wantError(g.T, refused.AwaitReady(g.ctx()), sqlerr.ObjectNotInPrerequisiteState, "each hold data")
		g.kill(a)
		g.kill(b)

		g.written = []string{"of a"}
		g.run(a.config, g.config("b"))
		g.agree()
		late := g.start(g.alone(g.config("d"), "of d"))
		wantError(g.T, late.AwaitReady(g.ctx()), sqlerr.ObjectNotInPrerequisiteState, "each hold data")
	})
}

func TestNewcomersThatAreKeptOut(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		twin, stranger := g.config("d"), g.config("e")
		twin.Name, stranger.Cluster.Secret = g.follower().name, []byte("another secret altogether")
		g.wantWaiting(twin, "belongs to the node at")
		g.wantWaiting(stranger, "different cluster secret")
		g.roster("a:up b:up c:up")
	})
}

func TestWipedNodesRefill(t *testing.T) {
	for _, dir := range []string{testDir, ""} {
		simulate(t, func(g *rig) {
			empty := func(name string) Config {
				config := g.config(name)
				config.Dir = dir
				return config
			}
			g.run(empty("a"), empty("b"), empty("c"))
			g.write(leastTrailing)
			for _, name := range []string{"b", "c", "a"} {
				g.write(1)
				must(g, g.owner().Checkpoint())
				g.kill(g.nodes[name])
				g.run(empty(name))
				g.wantAll(g.nodes[name])
			}
			g.roster("a:up b:up c:up")
		})
	}
}

func TestDamagedNodeRefillsOnlyFromAMajority(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		g.write(3)
		g.agree()
		must(g, g.nodes["c"].Checkpoint())
		c, b := g.kill(g.nodes["c"]), g.kill(g.nodes["b"])
		c.FS = files(g.T, c.FS).with(g.T, path.Join(testDir, checkpointName(0)), []byte("not a checkpoint"))
		_, err := Open(c, new(ledger))
		wantError(g.T, err, sqlerr.DataCorrupted, checkpointName(0))
		g.roster("a:up b:down c:down")

		g.run(b)
		g.run(c)
		g.agree()
		g.roster("a:up b:up c:up")
		names, _ := c.FS.List(testDir)
		aside := names[slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, damagedPrefix) })]
		if kept, _ := c.FS.List(path.Join(testDir, aside)); len(kept) != 3 {
			g.Errorf("set aside: %v", kept)
		}
	})
}

func TestRemove(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		g.run(g.config("d"))
		a, d := g.nodes["a"], g.nodes["d"]
		wantError(g.T, d.Remove(g.ctx(), "z"), sqlerr.UndefinedObject, `"z"`)
		must(g, d.config.Cluster.Remove(g.ctx(), "a")) // the owner
		g.eventually("it learns of it", func() bool { return a.Err() != nil })
		wantError(g.T, g.start(g.kill(a)).AwaitReady(g.ctx()), sqlerr.ObjectNotInPrerequisiteState, "removed")
		g.kill(g.nodes["a"])
		g.roster("b:up c:up d:up")

		g.kill(g.nodes["b"])
		g.roster("b:down c:up d:up")
		wantError(g.T, d.Remove(g.ctx(), "c"), sqlerr.ObjectNotInPrerequisiteState, "no majority")
		must(g, d.Remove(g.ctx(), "b"))
		g.run(g.config("a"))
		g.roster("a:up c:up d:up")
		g.write(1)
		g.agree()
	})
}

func TestCopies(t *testing.T) {
	simulate(t, func(g *rig) {
		configs := []Config{g.config("a"), g.config("b"), g.config("c")}
		restartWith := func(copies int) {
			for i := range configs {
				if n := g.nodes[configs[i].Name]; n != nil {
					configs[i] = g.kill(n)
				}
				configs[i].Cluster.Copies = copies
			}
			g.run(configs...)
			g.eventually("that many vote", func() bool {
				return len(slices.DeleteFunc(g.owner().Members(), func(m Member) bool { return !m.Voter })) == copies
			})
			g.write(1)
			g.agree()
		}
		restartWith(1)
		restartWith(3)
		restartWith(1)
		only := g.owner()
		must(g, g.follower().Remove(g.ctx(), only.name))
		g.kill(only)
		g.write(1)
		g.agree()
	})
}

func TestEveryAddressChanges(t *testing.T) {
	if testing.Short() {
		t.Skip("hashicorp/raft reads a follower's id, which stays the same, while it stores the new address: the race detector objects")
	}
	simulate(t, func(g *rig) {
		g.found()
		g.write(1)
		var configs []Config
		for name, n := range g.nodes {
			config := g.kill(n)
			config.SQLAddress, config.Cluster.Listen, config.Cluster.Join = ":6", name+":2", []string{"a:2", "b:2", "c:2"}
			configs = append(configs, config)
		}
		g.run(configs...)
		g.agree()
		g.eventually("the members are shown anew", func() bool {
			return !slices.ContainsFunc(g.owner().Members(), func(m Member) bool { return m.SQLAddress != m.Name+":6" })
		})
	})
}

func TestForcedRecovery(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		g.write(3)
		g.agree()
		_, err := Recover(g.nodes["c"].config)
		wantError(g.T, err, sqlerr.ObjectInUse, "in use")
		_, err = Recover(Config{Dir: testDir, FS: vfs.NewMem()})
		wantError(g.T, err, sqlerr.ObjectNotInPrerequisiteState, "no data")

		a, _, c := g.kill(g.nodes["a"]), g.kill(g.nodes["b"]), g.kill(g.nodes["c"])
		left, err := Recover(c)
		if slices.Sort(left); err != nil || !slices.Equal(left, []string{"a", "b"}) {
			g.Fatalf("left %v: %v", left, err)
		}
		g.run(c)
		g.write(1)
		g.wantWaiting(a, "belongs to another cluster")
		g.run(g.config("a"), g.config("b"))
		g.roster("a:up b:up c:up")
		g.agree()
	})
}

func TestBadSettings(t *testing.T) {
	for want, cluster := range map[string]Cluster{
		"not HOST:PORT":   {Listen: "a:1", Join: []string{"b"}},
		"cannot reach":    {Listen: "0.0.0.0:1"},
		"at least 1":      {Listen: "a:1", Copies: -1},
		"shorter than 16": {Listen: "a:1"},
	} {
		_, err := Open(Config{Cluster: &cluster}, forgetful{})
		wantError(t, err, sqlerr.InvalidParameterValue, want)
	}
}

func TestNodesWithDifferentClocksRefuseEachOther(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		member := g.kill(g.follower())
		for _, config := range []Config{g.config("d"), member} {
			config.Cluster.Clock = "manual"
			g.wantWaiting(config, "has a wall clock, but the one at "+config.Name+":1 has a manual clock")
		}
		member.Cluster.Clock = "wall"
		g.run(member)
		g.roster("a:up b:up c:up")
	})
}

func TestOnlyANodeWithDataNeedsNoJoin(t *testing.T) {
	simulate(t, func(g *rig) {
		a, b := g.config("a"), g.config("b")
		a.Cluster.Join, b.Cluster.Join = nil, []string{"a:1"}
		_, err := Open(a, new(ledger))
		wantError(g.T, err, sqlerr.InvalidParameterValue, "no cluster to join")
		g.written = []string{"x"}
		g.run(g.alone(a, "x"), b)
		g.agree()
	})
}
