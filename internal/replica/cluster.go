package replica

import (
	"context"
	"net"

	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Cluster says how a node finds the others. With a Cluster and no Config.Dir, the log is kept in memory.
type Cluster struct {
	Listen    string       // the address of the cluster port
	Advertise string       // the address at which the others reach that port; empty is Listen
	Join      []string     // the cluster ports of the first members; it may include this node's
	Secret    []byte       // the same on every node; at least 16 bytes
	Copies    int          // how many nodes vote; 0 is 3. The owner's setting counts.
	Network   peer.Network // nil is TCP
}

// State is how a member is doing, in the owner's view.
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
	Name       string
	SQLAddress string
	State      State
	Voter      bool // it counts towards the majority
	Owner      bool // true of one member at most, and of none while this node knows of no owner
	Self       bool
}

// Clustered reports whether the replica was opened with a Cluster. It never changes.
func (r *Replica) Clustered() bool { return false }

// OnOwnership has changed called with true when this node has claimed the log, and with false when it has lost it.
// The calls alternate, start with true, and never overlap. If the node is the owner already, as a lone node always
// is, the first is made before OnOwnership returns. It may be called once.
//
// At true, the machine has applied every record of every earlier owner, nothing but this node's own proposals will be
// applied until the next false, and Propose is accepted (also from within changed).
//
// At false, every proposal that was accepted has had its answer. Those that got 40003 may still be applied, at any
// time before the next true. Propose fails with 57P03 from the first failure until the next true, which waits for
// changed to return. So changed(false) must see to it that nothing worked out before it is proposed after it.
// Close makes no call.
func (r *Replica) OnOwnership(changed func(owned bool)) { changed(true) }

// Confirm returns once this node's machine has applied everything that was acknowledged, on any node, before the
// call. Concurrent calls share a round trip, and with one voter there is none. It waits out an election, and fails
// with 57P03 within a few seconds if no owner with a majority can be reached. If ctx ends it returns ctx's cause.
func (r *Replica) Confirm(context.Context) error { return nil }

// DialOwner returns an authenticated, encrypted connection that comes out of Accept on the owner. It waits and fails
// as Confirm does. The other end was the owner a moment ago, and must itself refuse work once it is not. The
// connection outlives a change of owner, and nothing tells of an owner that has gone silent: watch Changed.
// If this node is the owner, or becomes it meanwhile, the error is ErrOwner, after changed(true) has returned.
func (r *Replica) DialOwner(context.Context) (net.Conn, error) { return nil, ErrOwner }

// ErrOwner is DialOwner's answer on the owner.
var ErrOwner error = sqlerr.New(sqlerr.CannotConnectNow, "this node has become the owner")

// Accept waits for the next connection that another node made with DialOwner. It fails only once the replica is
// closing. Close closes all such connections, at both ends.
func (r *Replica) Accept() (net.Conn, error) {
	<-r.closing
	return nil, errClosed
}

// Members returns the nodes in order of name, as this node last heard. A lone node is its own only member.
func (r *Replica) Members() []Member {
	return []Member{{Name: r.config.Name, SQLAddress: r.config.SQLAddress, State: Up, Voter: true, Owner: true, Self: true}}
}

// Changed returns a channel that is closed when Members, and so the owner, may next have changed. Take it before
// calling Members.
func (r *Replica) Changed() <-chan struct{} { return nil }

// Remove takes the named node out of the cluster, from any node. It fails with 42704 if there is no such node, and
// with 55000 if the rest could not form a majority.
func (r *Replica) Remove(_ context.Context, name string) error {
	if name != r.config.Name {
		return sqlerr.New(sqlerr.UndefinedObject, "node %q does not exist", name)
	}
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "node %q is the only one", name)
}

// HandOver prepares for Close: the node is shown as leaving, and no longer seeks to own the log. If it is the owner, it
// finishes the proposals that it has accepted, refuses later ones with 57P03, and returns once another node leads.
// With no other voter up it does nothing.
func (r *Replica) HandOver(context.Context) error { return nil }

// AwaitReady returns once this node is a member and has caught up for the first time, or cannot. A lone node has.
func (r *Replica) AwaitReady(context.Context) error { return r.Err() }

// Ready returns nil if the node has caught up, is in touch with an owner and is not leaving, and else why not.
func (r *Replica) Ready() error { return r.Err() }
