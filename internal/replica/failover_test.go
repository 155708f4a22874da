package replica

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func TestFailover(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		g.roster("a:up b:up c:up")
		for range 4 {
			g.write(5)
			g.agree()
			config := g.kill(g.owner())
			g.within(2*patience, "writing after a kill", func() { g.write(5) })
			g.run(config)
			g.wantAll(g.nodes[config.Name])
		}
		var configs []Config
		for _, n := range g.nodes {
			configs = append(configs, g.kill(n))
		}
		g.run(configs...)
		g.agree()
	})
}

func TestOwnerInAMinority(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		g.write(3)
		old := g.owner()
		g.isolate(old, "a", "b", "c")
		wantError(g.T, proposeAll(old.Replica, []byte("lost"))[0], sqlerr.StatementCompletionUnknown, "majority")
		wantError(g.T, proposeAll(old.Replica, []byte("refused"))[0], sqlerr.CannotConnectNow, "")
		g.write(3, old)
		wantError(g.T, old.Confirm(g.ctx()), sqlerr.CannotConnectNow, "no owner")
		time.Sleep(patience)
		g.within(0, "a second refusal", func() {
			_, err := old.DialOwner(g.ctx())
			for _, err := range []error{err, old.Confirm(g.ctx()), old.Ready()} {
				wantError(g.T, err, sqlerr.CannotConnectNow, "no owner")
			}
		})
		g.fabric.Heal()
		g.agree()
		g.run(g.kill(old)) // its log, whose end was overruled, opens again
		g.agree()
	})
}

func TestFailedProposalMayCommit(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		old := g.owner()
		for name := range g.nodes {
			g.fabric.Cut(name, old.name) // the others get its records, but it hears no answer
		}
		wantError(g.T, proposeAll(old.Replica, []byte("doubtful"))[0], sqlerr.StatementCompletionUnknown, "unknown")
		wantError(g.T, proposeAll(old.Replica, []byte("built on it"))[0], sqlerr.CannotConnectNow, "")
		g.written = []string{"doubtful"}
		g.wantAll(g.owner(old))
		g.fabric.Heal()
		g.write(1)
		g.agree()
	})
}

func TestOwnerIsToldBeforeAnothersRecordIsApplied(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		n := g.owner()
		n.ownership.telling.Lock()
		tell := n.ownership.tell
		n.ownership.tell = func(owned bool) {
			if time.Sleep(10 * time.Second); len(n.machine.read()) > 0 {
				g.Error("a record was applied while the node's user took it for the owner")
			}
			n.ownership.tell = tell
			tell(owned)
		}
		n.ownership.telling.Unlock()
		g.isolate(n, "a", "b", "c")
		g.write(1, n)
		g.fabric.Heal()
		g.agree()
	})
}

func TestNonVotersCannotConfirmAnOwner(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		g.run(g.config("d"), g.config("e"))
		g.roster("a:up b:up c:up (d:up) (e:up)")
		old := g.owner()
		// Every voter is parted from the others, or two would elect an owner that may rightly confirm.
		for _, name := range []string{"a", "b", "c"} {
			g.isolate(g.nodes[name], "a", "b", "c")
		}
		var all sync.WaitGroup
		for _, n := range []*node{old, g.nodes["d"], g.nodes["e"]} {
			all.Go(func() {
				if err := n.Confirm(g.Context()); !sqlerr.Is(err, sqlerr.CannotConnectNow) {
					g.Errorf("with one voter of three, %s confirmed: %v", n.name, err)
				}
			})
		}
		all.Wait()
		g.fabric.Heal()
	})
}

func TestOwnerIsConfirmedByWhicheverFollowerAnswers(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		time.Sleep(time.Second)
		owner := g.owner()
		confirm := func() { must(g, owner.Confirm(g.ctx())) }
		for _, name := range []string{"a", "b", "c"} {
			if name != owner.name {
				g.fabric.Cut(name, owner.name)
				g.within(quorumPatience, "confirming without "+name, confirm)
				g.within(0, "confirming again", confirm)
				g.fabric.Heal()
				time.Sleep(time.Second)
			}
		}
	})
}

func TestNodeInMemoryIsFilledFromACheckpointAndTheLog(t *testing.T) {
	simulate(t, func(g *rig) {
		var configs []Config
		for _, name := range []string{"a", "b", "c", "d"} {
			config := g.config(name)
			config.Dir, config.FS = "", nil
			configs = append(configs, config)
		}
		g.run(configs[:3]...)
		owner := g.owner()
		for range 2 { // the second is not written until it is wanted
			g.write(2 * leastTrailing)
			must(g, owner.Checkpoint())
		}
		if held := len(owner.log.held.entries); held != leastTrailing {
			g.Errorf("%d entries are held after a checkpoint", held)
		}
		g.write(3)
		g.run(configs[3])
		if g.agree(); g.nodes["d"].machine.restores != 1 {
			g.Errorf("%d checkpoints were sent", g.nodes["d"].machine.restores)
		}
	})
}

func TestFollowersHearOfACommitAtOnce(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		time.Sleep(time.Second)
		owner := g.owner()
		start := owner.log.last.Load()
		for range 5 {
			g.write(1)
			time.Sleep(time.Millisecond)
			for _, n := range g.nodes {
				g.wantAll(n)
			}
			g.within(0, "confirming", g.agree)
		}
		if entries := owner.log.last.Load() - start; entries != 5 {
			g.Errorf("5 commits and their reads took %d entries", entries)
		}
	})
}

func TestConfirmWaitsForASlowFollower(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		n := g.follower()
		g.fabric.Delay(g.owner().name, n.name, 50*time.Millisecond)
		for range 5 {
			g.write(3)
			must(g, n.Confirm(g.ctx()))
			g.wantAll(n)
		}
		g.fabric.Heal()
	})
}

func TestReturnAfterALongOutageIsQuick(t *testing.T) {
	for _, trimmed := range []bool{false, true} {
		simulate(t, func(g *rig) {
			g.found()
			config := g.kill(g.follower())
			g.write(2 * leastTrailing)
			if trimmed {
				must(g, g.owner().Checkpoint())
			}
			time.Sleep(40 * time.Second)
			g.within(500*time.Millisecond, "catching up", func() { g.run(config) })
			n := g.nodes[config.Name]
			if g.wantAll(n); (n.machine.restores > 0) != trimmed {
				g.Errorf("%d checkpoints were sent", n.machine.restores)
			}
			g.run(g.kill(n))
			g.write(1)
			g.agree()
		})
	}
}

func TestCheckpointCarriesAnUnfinishedPayload(t *testing.T) {
	simulate(t, func(g *rig) {
		g.recordBytes = 100
		g.found()
		owner, n := g.owner(), g.follower()
		g.fabric.Reset(n.name)
		g.isolate(n, "a", "b", "c")
		for name := range g.nodes {
			g.fabric.Delay(owner.name, name, time.Millisecond)
		}
		payload := bytes.Repeat([]byte("0123456789"), 2000)
		answer := make(chan error)
		owner.Propose(payload, nil, func(err error) { answer <- err })
		time.Sleep(150 * time.Millisecond)
		must(g, owner.Checkpoint())
		must(g, <-answer)
		g.written = []string{string(payload)}
		g.fabric.Heal()
		if g.agree(); n.machine.restores != 1 {
			g.Errorf("%d checkpoints were sent", n.machine.restores)
		}
	})
}

func TestHandOverDropsNothing(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		for round := range 4 {
			old := g.owner()
			answers := make(chan error, 20)
			for i := range cap(answers) {
				g.written = append(g.written, fmt.Sprint("pending ", round, i))
				old.Propose([]byte(g.written[len(g.written)-1]), nil, func(err error) { answers <- err })
			}
			g.within(50*time.Millisecond, "writing after a handover", func() {
				must(g, old.HandOver(g.ctx()))
				g.write(1, old)
			})
			for range cap(answers) {
				must(g, <-answers)
			}
			wantError(g.T, old.Ready(), sqlerr.CannotConnectNow, "stopping")
			if !slices.ContainsFunc(g.owner().Members(), func(m Member) bool { return m.Name == old.name && m.State == Leaving }) {
				g.Errorf("members: %v", g.owner().Members())
			}
			must(g, old.Close())
			g.run(old.config)
			g.agree()
		}
	})
}

func TestDialOwner(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		g.kill(g.owner())
		var caller io.ReadWriteCloser
		for _, n := range g.nodes {
			conn, err := n.DialOwner(g.ctx())
			if caller = conn; err == nil {
				break
			} else if !errors.Is(err, ErrOwner) || !n.owned.Load() {
				g.Fatal(err)
			}
		}
		callee, err := g.owner().Accept()
		must(g, err)
		_, err = io.WriteString(caller, "hello")
		must(g, errors.Join(err, caller.Close()))
		if got, err := io.ReadAll(callee); string(got) != "hello" {
			g.Errorf("got %q, %v", got, err)
		}
	})
}

func TestFailedNodeFallsSilent(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		old := g.owner()
		_ = old.fuse.blow(damaged("a block is unreadable"))
		g.write(2, old)
		wantError(g.T, old.Confirm(g.ctx()), sqlerr.DataCorrupted, "unreadable")
		if old.owned.Load() {
			g.Error("it was not told that it lost the log")
		}
		// It cannot store a vote, so it must not make a majority.
		g.kill(g.owner())
		time.Sleep(2 * patience)
		for _, n := range g.nodes {
			if n.owned.Load() {
				g.Errorf("%s was elected", n.name)
			}
		}
	})
}

func TestFollowerThatGetsNoFurther(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		n := g.follower()
		g.isolate(n, "a", "b", "c")
		g.fabric.Reset(n.name)
		g.write(2*leastTrailing, n)
		must(g, g.owner().Checkpoint())
		n.checkpoints.writing.Lock() // it answers heartbeats, but cannot store the checkpoint that it needs
		g.fabric.Heal()
		g.eventually("it hears the owner", func() bool { return n.cluster.currentReign().owner != "" })
		g.within(2*patience, "a refusal", func() { wantError(g.T, n.Confirm(g.ctx()), sqlerr.CannotConnectNow, "fallen behind") })
		wantError(g.T, n.Ready(), sqlerr.CannotConnectNow, "fallen behind")
		n.checkpoints.writing.Unlock()
		g.agree()
		must(g, n.Ready())
	})
}

func TestConfirmOutwaitsALongApply(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		n := g.follower()
		n.machine.delay.Store(int64(3 * patience))
		g.write(1)
		must(g, n.Confirm(g.ctx()))
		g.wantAll(n)
	})
}

func TestRestartInAMinority(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		g.write(3)
		g.agree()
		time.Sleep(2 * reportPeriod)
		owner := g.owner()
		crashed := g.kill(g.follower())
		crashedWith := g.written
		g.write(2)
		other := g.kill(g.follower())
		wantError(g.T, proposeAll(owner.Replica, []byte("never committed"))[0], sqlerr.StatementCompletionUnknown, "")
		must(g, owner.Close())

		restart := func(config Config, want []string) *node {
			n := g.start(config)
			must(g, n.AwaitUsable(g.ctx()))
			wantError(g.T, n.Ready(), sqlerr.CannotConnectNow, "not yet")
			wantError(g.T, n.Confirm(g.ctx()), sqlerr.CannotConnectNow, "no owner")
			if got := n.machine.read(); !slices.Equal(got, want) {
				g.Errorf("%s has %q, want %q", n.name, got, want)
			}
			return n
		}
		stopped := g.kill(restart(owner.config, g.written))
		restart(crashed, crashedWith)
		g.run(other)
		g.write(1)
		g.run(stopped)
		g.agree()
	})
}

func TestRemovedNodeIsNeverUsable(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		n := g.follower()
		must(g, g.owner().Remove(g.ctx(), n.name))
		<-n.Left()
		wantError(g.T, n.AwaitUsable(g.ctx()), sqlerr.ObjectNotInPrerequisiteState, "removed")
		g.isolate(n, "a", "b", "c")
		if g.start(g.kill(n)).AwaitUsable(g.ctx()) == nil {
			g.Error("it was usable once it could not be told again")
		}
	})
}
