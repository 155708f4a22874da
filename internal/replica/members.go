package replica

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/hashicorp/raft"
)

// State is how a member is doing, in the owner's view, or in this node's after some seconds without an owner.
type State string

// The states of a member.
const (
	Joining State = "joining" // admitted, and not yet caught up
	Up      State = "up"
	Down    State = "down"
	Leaving State = "leaving" // it is stopping, and will not be made the owner
)

// Member is one node of the cluster.
type Member struct {
	ID         string // new with each directory
	Name       string
	SQLAddress string
	Zone       string
	State      State
	Voter      bool // it counts towards the majority
	Owner      bool // true of one member at most, and of none while this node knows of no owner
	Self       bool
}

// A card describes a node. As JSON it is the node's address in Raft's configuration, which so is the whole list of
// members. A node that has always been alone has only its id there.
type card struct {
	ID         raft.ServerID `json:"id"`
	Name       string        `json:"name"`
	Address    string        `json:"address"`
	SQLAddress string        `json:"sql"`
	Zone       string        `json:"zone,omitempty"`
}

func (c card) encode() raft.ServerAddress {
	text, _ := json.Marshal(c) // it holds only strings
	return raft.ServerAddress(text)
}

func parseCard(address raft.ServerAddress) (c card) {
	if json.Unmarshal([]byte(address), &c) != nil {
		return card{ID: raft.ServerID(address)}
	}
	return c
}

// Members returns the nodes in order of name, as this node last heard. A lone node is its own only member.
func (r *Replica) Members() []Member {
	c := r.cluster
	if c == nil {
		return []Member{{
			ID: r.Node(), Name: r.config.Name, SQLAddress: r.config.SQLAddress, Zone: r.config.Zone,
			State: Up, Voter: true, Owner: true, Self: true,
		}}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.members)
}

// Changed returns a channel that is closed when Members, and so the owner, may next have changed. Take it before
// calling Members.
func (r *Replica) Changed() <-chan struct{} {
	if r.cluster == nil {
		return nil
	}
	return r.cluster.changed.next()
}

// servers returns Raft's latest configuration, which must not be changed.
func (c *cluster) servers() []raft.Server {
	return c.replica.raft.GetConfiguration().Configuration().Servers
}

func (c *cluster) member(id raft.ServerID) (raft.Server, bool) {
	for _, server := range c.servers() {
		if server.ID == id {
			return server, true
		}
	}
	return raft.Server{}, false
}

func (c *cluster) setStates(states map[raft.ServerID]State) {
	c.mu.Lock()
	c.states = states
	c.mu.Unlock()
	c.refresh()
}

// refresh works out the owner and the members again.
func (c *cluster) refresh() {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, owner := c.replica.raft.LeaderWithID()
	if owner != c.reign.owner {
		c.reign.end(errNoOwner)
		c.reign = newReign(c.life, owner)
	}
	if c.replica.root != nil {
		c.changed.fire()
		return
	}
	self := Member{
		ID: string(c.self.ID), Name: c.self.Name, SQLAddress: c.self.SQLAddress, Zone: c.self.Zone, State: cmp.Or(c.states[c.self.ID], Joining),
		Owner: owner == c.self.ID, Self: true,
	}
	var members []Member
	for _, server := range c.servers() {
		if server.ID == c.self.ID {
			self.Voter = server.Suffrage == raft.Voter
		} else if other := parseCard(server.Address); other.Name != self.Name { // or else it is this node's past
			members = append(members, Member{
				ID: string(server.ID), Name: other.Name, SQLAddress: other.SQLAddress, Zone: other.Zone, State: cmp.Or(c.states[server.ID], Joining),
				Voter: server.Suffrage == raft.Voter, Owner: server.ID == owner,
			})
		}
	}
	members = append(members, self)
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	if !slices.Equal(members, c.members) {
		c.members = members
		c.changed.fire()
	}
}
