// Package census owns what the nodes of a cluster know of each other's copies of partitions. Each node tells every other
// of its own, so any can say who owns a partition, and any can take over their placement. Nothing here is logged, and
// nothing relies on it for safety: it may be late, or wrong about a node that cannot be heard.
package census

import (
	"slices"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/placement"
	"github.com/heddledb/heddle/internal/replica"
)

const (
	// Period is how often a node is to publish its status, though nothing but rows and load has changed.
	Period = time.Second
	// statusLife is how long a status is believed.
	statusLife = 3 * Period
	// steadyTime is how long a node must have been up to be given work that others could keep. One that keeps failing
	// sooner is given none.
	steadyTime = 2 * time.Second
)

// Status is what a node says of itself.
type Status struct {
	Node                  string // its id
	UsedBytes, LimitBytes int64  `json:",omitempty"`
	Copies                []Copy
}

// Copy is one that the node has open.
type Copy struct {
	Partition   int
	Incarnation uint64
	CaughtUp    bool `json:",omitempty"`

	// Only an owner has these.
	Term    uint64  `json:",omitempty"` // greater for every later one
	Settled uint64  `json:",omitempty"` // see placement.Report
	Rows    int64   `json:",omitempty"`
	Load    float64 `json:",omitempty"`
}

// Census is one node's knowledge. It is safe for concurrent use.
type Census struct {
	replica *replica.Replica
	changed func()

	mu      sync.Mutex
	own     *Status // nil until it is first published
	members []member
	heard   map[string]*heard
	claims  map[int]claim
	senders map[string]*sender
}

type member struct {
	replica.Member
	since time.Time // in that state
}

type heard struct {
	Status
	at time.Time
}

// claim is the last word of the latest owner of a partition, who may be so no longer.
type claim struct {
	node string
	Copy
}

// New returns the census of partition 0's replica. It calls changed, which must not wait, whenever it has news.
func New(r *replica.Replica, changed func()) *Census {
	return &Census{replica: r, changed: changed, heard: map[string]*heard{}, claims: map[int]claim{}, senders: map[string]*sender{}}
}

// Publish replaces this node's status. The census keeps it.
func (c *Census) Publish(own Status) {
	c.note(own)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.own = &own
	for _, s := range c.senders {
		s.poke()
	}
}

func (c *Census) note(status Status) *heard {
	defer c.changed()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, held := range status.Copies {
		if held.Term > 0 && held.Term >= c.claims[held.Partition].Term {
			c.claims[held.Partition] = claim{status.Node, held}
		}
	}
	c.heard[status.Node] = &heard{status, time.Now()}
	return c.heard[status.Node]
}

// forget drops a status, unless it has been replaced.
func (c *Census) forget(last *heard) {
	defer c.changed()
	c.mu.Lock()
	defer c.mu.Unlock()
	if last != nil && c.heard[last.Node] == last {
		delete(c.heard, last.Node)
	}
}

func (c *Census) member(node string) member {
	if at := slices.IndexFunc(c.members, func(m member) bool { return m.ID == node }); at >= 0 {
		return c.members[at]
	}
	return member{}
}

// status returns the zero Status for a node that is not to be believed.
func (c *Census) status(node string) Status {
	if h, m := c.heard[node], c.member(node); h != nil && (m.Self || m.ID != "" && m.State != replica.Down && time.Since(h.at) < statusLife) {
		return h.Status
	}
	return Status{}
}

func (c *Census) copyOn(node string, partition int) Copy {
	for _, held := range c.status(node).Copies {
		if held.Partition == partition {
			return held
		}
	}
	return Copy{}
}

// Name returns that of a node, or "" if it is no member.
func (c *Census) Name(node string) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.member(node).Name
}

// Report returns what is known of a partition. Its rows and load outlast its owner.
func (c *Census) Report(partition int) placement.Report {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.report(partition)
}

func (c *Census) report(partition int) placement.Report {
	last := c.claims[partition]
	report := placement.Report{Rows: last.Rows, Load: last.Load}
	if last.Term > 0 && c.copyOn(last.node, partition).Term == last.Term {
		report.Owner, report.Settled = last.node, last.Settled
	}
	return report
}

// Health returns that of a copy, which is at best Down until it has caught up.
func (c *Census) Health(partition int, of replica.Copy) placement.Health {
	c.mu.Lock()
	defer c.mu.Unlock()
	if held := c.copyOn(of.Node, partition); held.Incarnation != of.Incarnation || !held.CaughtUp {
		return placement.Down
	}
	return c.member(of.Node).health()
}

func (m member) health() placement.Health {
	switch {
	case m.State != replica.Up:
		return placement.Down
	case time.Since(m.since) < steadyTime:
		return placement.Up
	}
	return placement.Steady
}

// Cluster returns the nodes, and a report on each of so many partitions. A node is lost if it has been down since
// before the given time.
func (c *Census) Cluster(partitions int, lost time.Time) placement.Cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.muster() // a node that has just been admitted must not be taken for one that was removed
	cluster := placement.Cluster{Copies: c.replica.Copies()}
	for _, m := range c.members {
		status := c.status(m.ID)
		n := placement.Node{
			ID: m.ID, Zone: m.Zone, Health: m.health(), UsedBytes: status.UsedBytes, LimitBytes: status.LimitBytes, Held: len(status.Copies),
		}
		if m.State == replica.Down && m.since.Before(lost) {
			n.Health = placement.Lost
		} else if status.Node == "" { // it may have no room
			n.Health = min(n.Health, placement.Up)
		}
		cluster.Nodes = append(cluster.Nodes, n)
	}
	for partition := 1; partition <= partitions; partition++ {
		cluster.Reports = append(cluster.Reports, c.report(partition))
	}
	return cluster
}

// muster brings the members up to date.
func (c *Census) muster() {
	var members []member
	for _, now := range c.replica.Members() {
		m := c.member(now.ID)
		if m.State != now.State {
			m.since = time.Now()
		}
		members = append(members, member{now, m.since})
	}
	c.members = members
}
