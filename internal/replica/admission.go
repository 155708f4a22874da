package replica

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// silence is how long a member may leave Raft's heartbeats unanswered before it is shown as down.
const silence = time.Second

// consider is the owner's answer to a report. Every change of members but a removal comes of one, a step at a time.
func (c *cluster) consider(ctx context.Context, t *tenure, from report) (map[raft.ServerID]State, error) {
	if from.Cluster != c.identity().Cluster {
		return nil, notYet("the node at %s belongs to another cluster", c.self.Address)
	}
	c.governing.Lock()
	defer c.governing.Unlock()
	r, id := c.replica, from.Card.ID
	server, known := c.member(id)
	if !known && from.Veteran {
		_, err := c.vouch(ctx, t) // an owner that has been replaced may not know a true member
		return nil, cmp.Or(err, error(errRemoved))
	}
	if address := from.Card.encode(); server.Address != address {
		if err := c.vacate(from.Card); err != nil {
			return nil, err
		}
		// This leaves a voter its vote.
		if err := settle(r.raft.AddNonvoter(id, address, 0, patience)); err != nil {
			return nil, err
		}
		if server, _ = c.member(id); !known {
			r.config.Logger.Info("admitted a node", "name", from.Card.Name, "address", from.Card.Address)
		}
	}
	var err error
	switch voters := c.voters(); {
	case len(voters) < c.config.Copies && from.State == Up && server.Suffrage != raft.Voter && c.inTouch(id):
		err = settle(r.raft.AddVoter(id, server.Address, 0, patience))
	case len(voters) < c.config.Copies && from.State == Up && server.Suffrage != raft.Voter:
		from.State = Joining
	case len(voters) > c.config.Copies && id == c.self.ID:
		if last := voters[len(voters)-1]; c.majorityWithout(last.ID) {
			err = settle(r.raft.DemoteVoter(last.ID, 0, patience))
		}
	}
	if err != nil {
		return nil, err
	}
	return c.assess(id, from.State), nil
}

// settle waits for a change of members. Whatever fails one is a doubt about who leads.
func settle(change raft.Future) error {
	if change.Error() != nil {
		return errNotOwner
	}
	return nil
}

// vacate frees a name for a node. One that has lost its disk comes back with a new id, and so replaces its old self.
func (c *cluster) vacate(newcomer card) error {
	for _, server := range c.servers() {
		holder := parseCard(server.Address)
		if holder.Name != newcomer.Name || holder.ID == newcomer.ID {
			continue
		}
		if holder.ID == c.self.ID || holder.Address != newcomer.Address && c.alive(holder.ID) {
			return sqlerr.New(sqlerr.DuplicateObject, "the name %q belongs to the node at %s", holder.Name, holder.Address).
				WithHint("Give this node another name, or stop that one to replace it.")
		}
		return c.expel(holder)
	}
	return nil
}

func (c *cluster) expel(node card) error {
	if err := settle(c.replica.raft.RemoveServer(node.ID, 0, patience)); err != nil {
		return err
	}
	c.transport.forget(node.ID)
	c.replica.config.Logger.Info("removed a node", "name", node.Name, "address", node.Address)
	return nil
}

// assess notes what a node says of itself, and returns the state of every member.
func (c *cluster) assess(id raft.ServerID, said State) map[raft.ServerID]State {
	c.mu.Lock()
	states := map[raft.ServerID]State{}
	maps.Copy(states, c.states)
	c.mu.Unlock()
	states[id] = said
	for id := range states {
		if _, known := c.member(id); !known {
			delete(states, id)
		}
	}
	for _, server := range c.servers() {
		if server.ID != id && !c.alive(server.ID) {
			states[server.ID] = Down
		}
	}
	c.setStates(states)
	return states
}

// inTouch reports whether a node has lately answered this one as its leader.
func (c *cluster) inTouch(id raft.ServerID) bool {
	heard, _ := c.transport.progress(id)
	return id == c.self.ID || time.Since(heard) < silence
}

// alive is inTouch, with the benefit of the doubt while this node's reign is young.
func (c *cluster) alive(id raft.ServerID) bool {
	return c.inTouch(id) || time.Since(c.currentReign().since) < silence && c.state(id) != Down
}

func (c *cluster) state(id raft.ServerID) State {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.states[id]
}

// voters returns this node, and then the other voters, the one that was heard last first.
func (c *cluster) voters() []raft.Server {
	voters := slices.DeleteFunc(slices.Clone(c.servers()), func(s raft.Server) bool { return s.Suffrage != raft.Voter })
	heard := map[raft.ServerID]time.Time{}
	for _, voter := range voters {
		heard[voter.ID], _ = c.transport.progress(voter.ID)
	}
	heard[c.self.ID] = time.Now().Add(time.Hour)
	slices.SortFunc(voters, func(a, b raft.Server) int { return heard[b.ID].Compare(heard[a.ID]) })
	return voters
}

// majorityWithout reports whether most of the other voters are in touch.
func (c *cluster) majorityWithout(id raft.ServerID) bool {
	lead := 0
	for _, voter := range c.voters() {
		switch {
		case voter.ID == id:
		case c.inTouch(voter.ID):
			lead++
		default:
			lead--
		}
	}
	return lead > 0
}

// remove is the owner's side of Remove. To remove itself, it hands over and has the request made again.
func (c *cluster) remove(ctx context.Context, t *tenure, name string) error {
	c.governing.Lock()
	defer c.governing.Unlock()
	if _, err := c.vouch(ctx, t); err != nil {
		return err
	}
	servers := c.servers()
	at := slices.IndexFunc(servers, func(s raft.Server) bool { return parseCard(s.Address).Name == name })
	if at < 0 {
		return noSuchNode(name)
	}
	node := parseCard(servers[at].Address)
	if servers[at].Suffrage == raft.Voter {
		spare := slices.IndexFunc(servers, func(s raft.Server) bool {
			return s.Suffrage != raft.Voter && c.state(s.ID) == Up && c.inTouch(s.ID)
		})
		if !c.majorityWithout(node.ID) && spare >= 0 {
			if err := settle(c.replica.raft.AddVoter(servers[spare].ID, servers[spare].Address, 0, patience)); err != nil {
				return err
			}
		}
		if !c.majorityWithout(node.ID) {
			return indispensable(name)
		}
	}
	if release := c.replica.config.Release; release != nil {
		if err := release(Member{ID: string(node.ID), Name: name, State: c.state(node.ID)}); err != nil {
			return err
		}
	}
	if node.ID == c.self.ID {
		return cmp.Or(c.resign(ctx), error(errNotOwner))
	}
	return c.expel(node)
}

func noSuchNode(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "node %q does not exist", name)
}

func indispensable(name string) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "without node %q the cluster would have no majority", name).
		WithHint("Add a node, or first remove those that are down.")
}

// successor returns the voter that is best placed to take over, if any is.
func (c *cluster) successor() (best raft.Server, found bool) {
	var most uint64
	for _, voter := range c.voters() {
		heard, matched := c.transport.progress(voter.ID)
		if time.Since(heard) < heartbeatTimeout && c.eligible(voter.ID) && matched > most {
			best, most, found = voter, matched, true
		}
	}
	return best, found
}

// resign has the owner pass the log on, and returns once another node leads.
func (c *cluster) resign(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, notYet("no other node took over"))
	defer cancel()
	for {
		reign := c.currentReign()
		if _, found := c.successor(); !found || reign.owner != c.self.ID && reign.owner != "" {
			return nil
		}
		select {
		case c.replica.ownership.resign <- struct{}{}:
		case <-reign.life.Done():
			if c.life.Err() != nil {
				return context.Cause(c.life)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// passOn makes another node Raft's leader, and reports whether this one is no longer.
func (c *cluster) passOn() bool {
	next, found := c.successor()
	if found && c.replica.raft.LeadershipTransferToServer(next.ID, next.Address).Error() != nil {
		bell.Pause(c.life, retryPause) // it may have just stopped, and would be tried again at once
		return false
	}
	return found
}

// untilReleased repeats a removal for as long as the node is being relieved of its work.
func untilReleased(ctx context.Context, remove func() error) error {
	for {
		if err := remove(); !sqlerr.Is(err, sqlerr.ObjectInUse) {
			return err
		} else if bell.Pause(ctx, reportPeriod); ctx.Err() != nil {
			return err
		}
	}
}
