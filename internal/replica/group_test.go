package replica

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// partition returns a rig whose nodes are their copies of one partition.
func (g *rig) partition() *rig { return &rig{T: g.T, fabric: g.fabric, nodes: map[string]*node{}} }

// openOn opens a node's copy of a partition.
func (g *rig) openOn(host *node, partition int) *node {
	g.Helper()
	n := &node{name: host.name, machine: new(ledger)}
	var err error
	n.Replica, err = host.OpenGroup(partition, n.machine)
	must(g, err)
	g.Cleanup(func() { _ = n.Close() })
	n.OnOwnership(func(owned bool) { n.owned.Store(owned) })
	g.nodes[n.name] = n
	return n
}

func (g *rig) foundPartition(partition int, names ...string) *rig {
	g.Helper()
	var founders []Copy
	for _, name := range names {
		founders = append(founders, Copy{g.nodes[name].Node(), 1})
	}
	p := g.partition()
	for _, name := range names {
		must(g, g.nodes[name].Hold(partition, 1, founders))
		p.openOn(g.nodes[name], partition)
	}
	return p
}

// replace moves a partition from one copy to a new one.
func (g *rig) replace(old, next *node) {
	g.Helper()
	owner := g.owner()
	must(g, owner.Enrol(next.Self()))
	must(g, next.AwaitReady(g.ctx()))
	must(g, owner.Promote(next.Self()))
	g.eventually("the new copy owns the log", func() bool { return owner.HandOverTo(g.ctx(), next.Self()) == nil && next.owned.Load() })
	g.eventually("the old copy is dismissed", func() bool { return next.Dismiss(old.Self()) == nil })
	must(g, old.Close())
	delete(g.nodes, old.name)
}

func TestGroupsShareANodeAndFailOverApart(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		var one, two *rig
		g.within(heartbeatTimeout, "founding", func() {
			one, two = g.foundPartition(1, "b", "a", "c"), g.foundPartition(2, "c", "a", "b")
			if owners := one.owner().name + two.owner().name; owners != "bc" {
				g.Errorf("the owners are %s, not the first founders", owners)
			}
		})
		g.write(1)
		one.write(2 * leastTrailing)
		must(g, one.nodes["b"].Checkpoint())
		two.write(3)

		_ = g.nodes["b"].fuse.blow(errClosed)
		for _, p := range []*rig{one, two} {
			_ = p.nodes["b"].Close()
			delete(p.nodes, "b")
		}
		config := g.kill(g.nodes["b"])
		one.write(2)
		two.write(2)
		g.run(config)
		b := g.nodes["b"]
		if held := b.Held(); !slices.Equal(held, []int{1, 2}) {
			g.Fatalf("b holds %v", held)
		}
		wantError(g.T, b.Hold(1, 1, nil), sqlerr.ObjectNotInPrerequisiteState, "before")
		one.openOn(b, 1)
		two.openOn(b, 2)
		for _, p := range []*rig{g, one, two} {
			p.agree()
		}
	})
}

func TestPartitionMovesAndComesBack(t *testing.T) {
	simulate(t, func(g *rig) {
		g.found()
		a, b := g.nodes["a"], g.nodes["b"]
		p := g.foundPartition(1, "a")
		for round, move := range [][2]*node{{a, b}, {b, a}} {
			from, to := move[0], move[1]
			p.write(2 * leastTrailing)
			must(g, p.owner().Checkpoint())
			must(g, to.Hold(1, uint64(2+round), nil))
			p.replace(p.nodes[from.name], p.openOn(to, 1))
			must(g, from.Drop(1))
			if _, err := from.config.FS.Stat(path.Join(testDir, checkpointName(1))); err == nil || len(from.Held()) > 0 {
				g.Errorf("%s has kept its copy", from.name)
			}
			p.write(1)
			p.agree()
		}
		g.run(g.kill(b))
		b = g.nodes["b"]
		wantError(g.T, b.Hold(1, 2, nil), sqlerr.ObjectNotInPrerequisiteState, "before")
		_, err := b.OpenGroup(1, new(ledger))
		wantError(g.T, err, sqlerr.ObjectNotInPrerequisiteState, "no copy")
		time.Sleep(time.Second)
		p.agree()
	})
}

// withGroups runs a lone node that has two partitions, which it is given if they are new.
func withGroups(t *testing.T, fs vfs.FS, use func(groups []*Replica, machines []*list)) error {
	r, err := Open(on(fs), new(list))
	if err != nil {
		return err
	}
	var groups []*Replica
	machines := []*list{{}, {}}
	for i, machine := range machines {
		if r.Incarnation(i+1) == 0 {
			must(t, r.Hold(i+1, 1, []Copy{{r.Node(), 1}}))
		}
		group, err := r.OpenGroup(i+1, machine)
		must(t, err)
		groups = append(groups, group)
	}
	use(groups, machines)
	return cmp.Or(groups[0].Close(), groups[1].Close(), r.Close())
}

func TestNoPartitionOpensShort(t *testing.T) {
	fs, payloads := vfs.NewMem(), [][][]byte{randomPayloads(1, 20, 300), randomPayloads(2, 20, 300)}
	for half := range 2 {
		must(t, withGroups(t, fs, func(groups []*Replica, _ []*list) {
			for i, group := range groups {
				if write(t, group, payloads[i][half*10:][:10]...); half == 0 {
					must(t, group.Checkpoint())
				}
			}
		}))
	}
	whole := files(t, fs)
	for name := range whole {
		err := withGroups(t, whole.with(t, name, nil), func(_ []*Replica, machines []*list) {
			for i, machine := range machines {
				if !machine.holds(payloads[i], 20) {
					t.Errorf("without %s, partition %d has %d payloads", name, i+1, len(machine.payloads))
				}
			}
		})
		if err != nil || path.Ext(name) == checkpointSuffix {
			wantError(t, err, sqlerr.DataCorrupted, testDir)
		}
	}
}

func TestTrimmingRewritesNoOtherLog(t *testing.T) {
	must(t, withGroups(t, vfs.NewMem(), func(groups []*Replica, _ []*list) {
		db := groups[0].log.db
		tablesOfSecond := func() (names []string) {
			levels, err := db.SSTables()
			must(t, err)
			for _, table := range slices.Concat(levels...) {
				if partitionOfKey(table.Largest.UserKey) == 2 && table.Size > crumbBytes {
					names = append(names, fmt.Sprint(table.FileNum))
				}
			}
			return names
		}
		for range 3 {
			write(t, groups[0], make([]byte, 2*crumbBytes))
			write(t, groups[1], make([]byte, 2*crumbBytes))
			must(t, db.Flush())
		}
		before := tablesOfSecond()
		must(t, groups[0].Checkpoint())
		if after := tablesOfSecond(); len(before) != 3 || !slices.Equal(before, after) {
			t.Errorf("the other log's tables were %v, and are %v", before, after)
		}
	}))
}
