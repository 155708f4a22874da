package replica

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// surveyTimeout is how long a silent node holds up a survey.
const surveyTimeout = time.Second

// errNowhereToJoin keeps a node that was meant to join, or whose disk was wiped, from founding a second cluster.
var errNowhereToJoin = sqlerr.New(sqlerr.InvalidParameterValue, "this node has no data, and no cluster to join").
	WithHint("List the first members with --join. To found a cluster of one, list only this node.")

// status is what a node tells anyone who has the secret.
type status struct {
	Card     card
	Cluster  string          // empty until it has some of a cluster's log
	HasData  bool            // it has a log: a cluster's, or its own from when it was alone
	Owner    card            // as far as it knows
	Founders []raft.ServerID // before there is a cluster: itself and those that it lists, once all have answered
}

func (c *cluster) status() *status {
	s := &status{Card: c.self, HasData: c.replica.hasData()}
	if server, known := c.member(c.currentReign().owner); known {
		s.Owner = parseCard(server.Address)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.Founders = c.founders; s.HasData {
		s.Cluster = c.id
	}
	return s
}

// survey asks the nodes at some addresses for their status. It returns the answers, and why one is missing if any is.
func survey(ctx context.Context, port port, addresses []string) ([]*status, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	answers, failures := make([]*status, len(addresses)), make([]error, len(addresses))
	var all sync.WaitGroup
	for i, address := range addresses {
		all.Go(func() {
			var l line
			defer l.hangUp()
			answer, err := l.call(ctx, port, card{Address: address}, request{Status: true})
			answers[i], failures[i] = answer.Status, err
		})
	}
	all.Wait()
	// A refusal says more than silence does.
	refusal := slices.IndexFunc(failures, func(err error) bool { return err != nil && !sqlerr.Is(err, sqlerr.ConnectionFailure) })
	return slices.DeleteFunc(answers, func(s *status) bool { return s == nil }), cmp.Or(failures[max(refusal, 0):]...)
}

// listed returns the addresses to join, less those that are plainly this node's.
func (c *cluster) listed() []string {
	return slices.DeleteFunc(slices.Clone(c.config.Join), func(a string) bool { return a == c.self.Address || a == c.config.Listen })
}

// enter makes one attempt to learn which cluster this node belongs to, or to found it.
//
// A node joins as soon as any that it lists is in a cluster. To found one, all must answer, and all must list the same
// nodes. They then agree on the founder: the one with data, or else the one with the least address.
func (c *cluster) enter() error {
	others, silence := survey(c.life, c.port, c.listed())
	others = slices.DeleteFunc(others, func(s *status) bool { return s.Card.ID == c.self.ID })
	self := c.status()
	if self.Cluster != "" {
		return nil // an earlier attempt has brought it some of the log after all
	}
	var member *status
	for _, s := range others {
		if member != nil && s.Cluster != "" && s.Cluster != member.Cluster {
			return notYet("the nodes at %s and %s belong to different clusters", member.Card.Address, s.Card.Address)
		} else if s.Cluster != "" {
			member = s
		}
	}
	switch {
	case member != nil && self.HasData:
		return c.refuseToMerge(member)
	case member != nil:
		return c.setID(member.Cluster)
	case silence != nil:
		return silence
	}

	founder, founders := self, []raft.ServerID{c.self.ID}
	for _, s := range others {
		if s.HasData && self.HasData {
			return c.refuseToMerge(s)
		}
		if s.HasData || !founder.HasData && s.Card.Address < founder.Card.Address {
			founder = s
		}
		founders = append(founders, s.Card.ID)
	}
	slices.Sort(founders)
	founders = slices.Compact(founders)
	c.mu.Lock()
	c.founders = founders
	c.mu.Unlock()
	for _, s := range others {
		if !slices.Equal(s.Founders, founders) {
			return notYet("the node at %s has not heard from the same first members as this one", s.Card.Address)
		}
	}
	if founder != self {
		return notYet("the node at %s is to found the cluster", founder.Card.Address)
	}
	return c.found(len(founders))
}

// found makes this node a cluster of one, which the other founders then join as any later node does.
func (c *cluster) found(founders int) error {
	r := c.replica
	if !r.hasData() {
		members := raft.Configuration{Servers: []raft.Server{{ID: c.self.ID, Address: c.self.encode()}}}
		if err := r.raft.BootstrapCluster(members).Error(); err != nil {
			return r.fuse.blow(err)
		}
	}
	c.awaited = founders
	return cmp.Or(c.setID(rand.Text()), r.hasten())
}

func (c *cluster) setID(id string) error {
	if err := c.replica.log.put(clusterVariable, id); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.id = id
	return nil
}

func (c *cluster) refuseToMerge(other *status) error {
	return c.replica.fuse.blow(sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
		"this node and the one at %s each hold data of their own, and cannot form one cluster", other.Card.Address).
		WithHint("Keep the data of one, and start the other with an empty directory."))
}

func notYet(format string, args ...any) error {
	return sqlerr.New(sqlerr.CannotConnectNow, format, args...)
}
