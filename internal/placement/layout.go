// Package placement owns the decision of which nodes hold each partition, and which owns it. It is pure: Plan turns a
// layout and a view of the cluster into the next layout, and Steer says what a partition's owner must do to follow one.
// It knows nothing of logs, clocks or the network.
package placement

import "slices"

// FirstVersion is that of the layout which founds the partitions, and so the incarnation of their founders.
const FirstVersion = 1

// Layout is where the partitions are to be. It is stored as JSON, and is not changed once it is shared.
type Layout struct {
	Version    uint64      `json:"version"`
	Paused     bool        `json:"paused,omitempty"`
	Asked      bool        `json:"asked,omitempty"` // a rebalance is under way that a pause does not stop
	Partitions []Partition `json:"partitions"`      // from partition 1
	Crowded    []Crowding  `json:"crowded,omitempty"`
}

// Crowding is a node that has had to shed a copy. The size of one can only be estimated, so it is given no more unforced
// until there is reason to think that they would fit.
type Crowding struct {
	Node       string `json:"node"`
	LimitBytes int64  `json:"limit"`
	Rows       int64  `json:"rows"` // in all partitions
}

// Partition is where one is to be. Nodes are given by id.
type Partition struct {
	Founders []string `json:"founders"` // the first owner first; they never change
	Copies   []Copy   `json:"copies"`
	Changed  uint64   `json:"changed"` // the version in which a copy last began to join or to leave
	Owner    string   `json:"owner"`   // whenever it is up
	Weight   int      `json:"weight"`  // its load, where usualWeight is the mean
	Pinned   bool     `json:"pinned,omitempty"`
}

// Copy is a partition on one node. The node keeps it for as long as it is listed.
type Copy struct {
	Node        string `json:"node"`
	Incarnation uint64 `json:"incarnation"`        // the version that added it
	Joining     bool   `json:"joining,omitempty"`  // it is not yet known to vote
	Replaces    string `json:"replaces,omitempty"` // the node whose copy leaves once it does
	Leaving     bool   `json:"leaving,omitempty"`  // it is not yet known to be out of its group
}

// Of returns a partition, counting from 1.
func (l *Layout) Of(partition int) *Partition { return &l.Partitions[partition-1] }

// successor returns a copy to change, with the next version.
func (l *Layout) successor() *Layout {
	next := *l
	next.Version++
	next.Partitions, next.Crowded = slices.Clone(l.Partitions), slices.Clone(l.Crowded)
	for i := range next.Partitions {
		next.Partitions[i].Copies = slices.Clone(l.Partitions[i].Copies)
	}
	return &next
}

// On returns the copy on a node, or nil.
func (p *Partition) On(node string) *Copy {
	for i := range p.Copies {
		if p.Copies[i].Node == node {
			return &p.Copies[i]
		}
	}
	return nil
}

// Moving reports whether a copy is joining or leaving.
func (p *Partition) Moving() bool {
	return slices.ContainsFunc(p.Copies, func(c Copy) bool { return c.Joining || c.Leaving })
}

// Voters returns the nodes whose copies are known to vote, and are not leaving.
func (p *Partition) Voters() (nodes []string) {
	for _, c := range p.Copies {
		if !c.Joining && !c.Leaving {
			nodes = append(nodes, c.Node)
		}
	}
	return nodes
}

// bound returns the nodes that will hold the partition once its move is over.
func (p *Partition) bound() (nodes []string) {
	for _, c := range p.Copies {
		if p.keeps(&c) {
			nodes = append(nodes, c.Node)
		}
	}
	return nodes
}

func (p *Partition) keeps(c *Copy) bool {
	return !c.Leaving && !slices.ContainsFunc(p.Copies, func(other Copy) bool { return other.Replaces == c.Node })
}

func (p *Partition) add(version uint64, node, replaces string) {
	p.Copies, p.Changed = append(p.Copies, Copy{Node: node, Incarnation: version, Joining: true, Replaces: replaces}), version
}

func (p *Partition) retire(version uint64, c *Copy) {
	c.Joining, c.Replaces, c.Leaving, p.Changed = false, "", true, version
}

// Health is how a node is doing. Greater is better.
type Health int

// The degrees of health. A node that is no member has none.
const (
	Removed Health = iota
	Lost           // down for so long that its copies are restored elsewhere
	Down
	Up
	Steady // up for long enough to be given work that it need not have
)

// Node is a member of the cluster.
type Node struct {
	ID, Zone string // nodes with no zone share none
	Health   Health
	Draining bool // it is to be removed

	UsedBytes, LimitBytes int64 // of memory for data; 0 is no limit
	Held                  int   // the copies that are in that memory
}

// Report is what was last heard from a partition's owner.
type Report struct {
	Owner   string  // empty if it has none
	Settled uint64  // a version whose copies, but for those that leave, are just the voters of its group
	Load    float64 // transactions a second, smoothed
	Rows    int64
}

// Cluster is what a plan is made for.
type Cluster struct {
	Copies  int // wanted of each partition
	Nodes   []Node
	Reports []Report // from partition 1
}
