package replica

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// A group is the Replica of a partition other than 0. It shares partition 0's node, directory, Pebble, port and fuse,
// and has no life of its own in the cluster: whoever owns it changes its members, as its user says.

// groupCheckpointBytes keeps the logs of a node's many groups, together, about as quick to replay as partition 0's.
const groupCheckpointBytes = defaultCheckpointBytes / 4

// OpenGroup opens this node's copy of a partition, as Open does partition 0's. See Hold. The group offers what concerns
// one log: Propose, Admit, OnOwnership, Confirm, Checkpoint, HandOver, AwaitReady, Changed and Err. It must be closed
// before partition 0's replica, and a failure of either stops both.
func (r *Replica) OpenGroup(partition int, machine Machine) (*Replica, error) {
	log := r.log.log(partition)
	if log == nil || partition == 0 {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "this node has no copy of partition %d", partition)
	}
	config := r.config
	config.Logger = config.Logger.With("partition", partition)
	config.CheckpointBytes = min(config.CheckpointBytes, groupCheckpointBytes)
	g := newReplica(config)
	g.root, g.fuse, g.directory, g.log, g.checkpoints = r, r.fuse, r.directory, log, log.checkpoints
	g.checkpoints.life = g.life
	if err := contain(func() error { return g.startGroup(machine) }); err != nil {
		cause := g.fuse.blow(err)
		_ = g.release() // the cause is the better error
		return nil, cause
	}
	g.background.Go(g.checkpointWhenDue)
	return g, nil
}

func (r *Replica) startGroup(machine Machine) (err error) {
	if root := r.root.cluster; root != nil {
		c := &cluster{replica: r, config: root.config, self: card{ID: r.id()}}
		c.life, c.end = context.WithCancelCause(root.life)
		c.ready, c.becomeReady = context.WithCancel(context.Background())
		c.reign = newReign(c.life, "")
		c.port = newGroupPort(c.life, root, r.log.partition, r.Self())
		r.cluster = c
	}
	if r.checkpoints.newest().Index > 0 {
		if r.stored, err = r.checkpoints.load(); err != nil {
			return err
		}
	}
	if err := r.restore(machine); err != nil {
		return err
	}
	if err := r.startRaft(); err != nil {
		return err
	}
	c := r.cluster
	if c == nil {
		return r.startAlone()
	}
	c.serve()
	c.running.Go(c.catchUp)
	r.background.Go(r.own)
	if servers := c.servers(); r.log.last.Load() == 1 && len(servers) > 1 && servers[0].ID == c.self.ID {
		return r.campaign()
	}
	return r.hasten()
}

// serve follows who leads, and answers the other members.
func (c *cluster) serve() {
	c.replica.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.LeaderObservation); ok {
			c.refresh()
		}
		return false
	}))
	c.refresh()
	control := c.port.Service(controlService)
	c.running.Go(func() { c.serveControl(control) })
}

// id is this replica's name in its Raft group.
func (r *Replica) id() raft.ServerID {
	if r.root == nil {
		return raft.ServerID(r.Node())
	}
	return r.Self().server().ID
}

// Self returns the copy that a group is on this node.
func (r *Replica) Self() Copy { return Copy{r.Node(), r.Incarnation(r.log.partition)} }

// catchUp makes a group ready once it is no more than a moment behind its owner.
func (c *cluster) catchUp() {
	for r := c.replica; r.Err() == nil; bell.Pause(c.life, joinPause) {
		started := time.Now()
		if r.Confirm(c.life) == nil && time.Since(started) <= heartbeatTimeout {
			c.becomeReady()
			return
		}
	}
}

// CaughtUp reports whether AwaitReady would return at once, with no error.
func (r *Replica) CaughtUp() bool {
	return r.Err() == nil && (r.cluster == nil || r.cluster.ready.Err() != nil)
}

// Owner returns the id of the node that leads the log, or "" if this replica knows of none.
func (r *Replica) Owner() string {
	if r.cluster == nil {
		return r.Node()
	}
	return parseCopy(r.cluster.currentReign().owner).Node
}

// Name returns this node's.
func (r *Replica) Name() string {
	if node := cmp.Or(r.root, r).cluster; node != nil {
		return node.self.Name
	}
	return r.config.Name
}

// Copies returns how many voters a log is to have.
func (r *Replica) Copies() int {
	if r.cluster == nil {
		return 1
	}
	return r.cluster.config.Copies
}

// Term returns a number that is greater for every later owner of the log, or 0 unless this node is the owner.
func (r *Replica) Term() uint64 {
	if t := r.ownership.tenure.Load(); t != nil && t.announced.Load() {
		return t.term
	}
	return 0
}

// Standing is a member of a group, as its owner sees it.
type Standing struct {
	Copy
	Voter   bool
	InTouch bool // it has lately answered this node as its leader
}

// Roll returns the members of a group. On its owner, between changes, they are committed.
func (r *Replica) Roll() (roll []Standing) {
	for _, server := range r.raft.GetConfiguration().Configuration().Servers {
		roll = append(roll, Standing{parseCopy(server.ID), server.Suffrage == raft.Voter, r.cluster == nil || r.cluster.inTouch(server.ID)})
	}
	return roll
}

// Enrol has a group's owner send the log to another copy, which has no vote. Like Promote and Dismiss, it is for a
// cluster, returns once the change is committed, and fails with 57P03 on any other node.
func (r *Replica) Enrol(other Copy) error {
	server := other.server()
	return settle(r.raft.AddNonvoter(server.ID, server.Address, 0, patience))
}

// Promote gives a copy a vote.
func (r *Replica) Promote(other Copy) error {
	server := other.server()
	return settle(r.raft.AddVoter(server.ID, server.Address, 0, patience))
}

// Dismiss takes another copy out of the group, unless the voters that are left and in touch would be no majority.
func (r *Replica) Dismiss(other Copy) error {
	c, id := r.cluster, other.server().ID
	if id == c.self.ID || !c.majorityWithout(id) {
		return notYet("partition %d would have no majority", r.log.partition)
	}
	if err := settle(r.raft.RemoveServer(id, 0, patience)); err != nil {
		return err
	}
	c.transport.forget(id)
	return nil
}

// HandOverTo has a group's owner finish the proposals that it has accepted, and returns once another node leads: the
// heir, unless that fails meanwhile. It does nothing if the heir is no voter or is out of touch.
func (r *Replica) HandOverTo(ctx context.Context, heir Copy) error {
	c := r.cluster
	c.heir.Store(new(heir.server().ID))
	defer c.heir.Store(nil)
	return c.resign(ctx)
}

// eligible reports whether a voter may be asked to take over.
func (c *cluster) eligible(id raft.ServerID) bool {
	if heir := c.heir.Load(); heir != nil {
		return id == *heir
	}
	node := cmp.Or(c.replica.root, c.replica).cluster
	return node.state(raft.ServerID(parseCopy(id).Node)) != Leaving
}
