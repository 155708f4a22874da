package session

import (
	"cmp"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/baton"
	"github.com/heddledb/heddle/internal/census"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/placement"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// defaultLostAfter outlasts the restart of a process, and not that of a machine that has to be looked at.
	defaultLostAfter = 20 * time.Second
	// drainLife is how long a node goes on being emptied after the last request to remove it.
	drainLife = 3 * time.Second
	// planPause separates two plans, however many nodes have news.
	planPause = 100 * time.Millisecond
)

// placing is what the owner of partition 0 knows of placement beyond the layout.
type placing struct {
	turn     baton.Mutex // held from reading the layout until the next is applied
	draining sync.Map    // the id of a node, to when it was last asked to be removed
}

// changeLayout commits what change makes of the layout, unless that is nil, and returns the latest.
func (t *tenure) changeLayout(change func(*placement.Layout) (*placement.Layout, error)) (*placement.Layout, error) {
	t.placing.turn.Lock()
	defer t.placing.turn.Unlock()
	layout := t.db.partitions.layout()
	next, err := change(layout)
	if next == nil || err != nil {
		return layout, err
	}
	return next, moved(t.record(placementStep(next)))
}

func placementStep(layout *placement.Layout) engine.Step {
	text, _ := json.Marshal(layout) // it holds only strings, integers and booleans
	return engine.Step{Placement: string(text)}
}

// place keeps the layout fit for the cluster, for as long as this node owns partition 0.
func (t *tenure) place() {
	t.db.partitions.watch(t.life, func() {
		var last *placement.Layout
		next, err := t.changeLayout(func(layout *placement.Layout) (*placement.Layout, error) {
			if last = layout; layout == nil {
				return nil, nil
			}
			return placement.Plan(layout, t.survey(layout)), nil
		})
		if err != nil {
			t.sleep(census.Period, nil)
		} else if next != last {
			t.logMoves(last, next)
		}
		t.sleep(planPause, nil)
	})
}

// survey returns the cluster that a layout is to suit. What this node saw before its tenure makes no other lost: it may
// itself have been the one that was cut off.
func (t *tenure) survey(layout *placement.Layout) placement.Cluster {
	lost := time.Now().Add(-cmp.Or(t.db.config.Storage.Cluster.LostAfter, defaultLostAfter))
	if t.began.After(lost) {
		lost = time.Time{}
	}
	cluster := t.db.partitions.census.Cluster(len(layout.Partitions), lost)
	for i := range cluster.Nodes {
		asked, ok := t.placing.draining.Load(cluster.Nodes[i].ID)
		cluster.Nodes[i].Draining = ok && time.Since(asked.(time.Time)) < drainLife
	}
	return cluster
}

func (t *tenure) logMoves(last, next *placement.Layout) {
	name := t.db.partitions.census.Name
	for i, p := range next.Partitions {
		for _, c := range p.Copies {
			if last.Partitions[i].On(c.Node) == nil {
				t.db.config.Logger.Info("copying a partition", "partition", i+1, "to", name(c.Node), "replacing", name(c.Replaces))
			}
		}
	}
}

// release implements replica.Config.Release. A node that is up first has its copies moved to others.
func (ps *partitions) release(node replica.Member) error {
	layout := ps.layout()
	if layout == nil {
		return nil
	}
	leaving := sqlerr.New(sqlerr.ObjectInUse, "node %q is still handing over its partitions", node.Name)
	if !ps.opened.Load() {
		return leaving
	}
	t := ps.db.tenure.Load()
	if node.State == replica.Up {
		t.placing.draining.Store(node.ID, time.Now())
		ps.signal()
	}
	cluster := t.survey(layout)
	if node.State == replica.Up && layout.Holds(node.ID) && layout.Busy(cluster) {
		return leaving
	}
	if n, spared := layout.Spares(node.ID, cluster); !spared {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "without node %q partition %d would have no majority", node.Name, n).
			WithHint("See heddle.partitions. Start the nodes that hold it, or add one that has room for it.")
	}
	return nil
}

// statuses implements engine.Config.Partitions.
func (ps *partitions) statuses() (statuses []engine.PartitionStatus) {
	layout := ps.layout()
	if layout == nil {
		return nil
	}
	for i, p := range layout.Partitions {
		status := engine.PartitionStatus{Owner: ps.db.ownerOf(i + 1), State: engine.Settled, Placement: "automatic"}
		if ps.census == nil {
			status.Replicas = []string{ps.db.nodeName()}
		} else {
			status.Replicas, status.Rows = ps.names(p.Voters()), ps.census.Report(i+1).Rows
		}
		if child := ps.db.partition(i + 1); child != nil {
			status.Rows = child.engine.Rows()
		}
		if status.Owner == "" {
			status.State = engine.Unavailable
		} else if p.Moving() {
			status.State = engine.Moving
		}
		if p.Pinned {
			status.Placement = "pinned"
		} else if layout.Paused {
			status.Placement = "paused"
		}
		statuses = append(statuses, status)
	}
	return statuses
}

// names returns, in order, those of some nodes that are still members.
func (ps *partitions) names(nodes []string) (names []string) {
	for _, node := range nodes {
		if name := ps.census.Name(node); name != "" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}
