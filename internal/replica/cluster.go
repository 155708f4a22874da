package replica

import (
	"cmp"
	"context"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/baton"
	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	defaultCopies = 3
	maxNameBytes  = 255

	// The log store keeps these beside Raft's own variables.
	clusterVariable = "Cluster"
	veteranVariable = "Veteran"
)

// Cluster says how a node finds the others. With a Cluster and no Config.Dir, the log is kept in memory.
type Cluster struct {
	Listen    string       // the address of the cluster port
	Advertise string       // the address at which the others reach that port; empty is Listen
	Join      []string     // the cluster ports of the first members; it may include this node's
	Secret    []byte       // the same on every node; at least 16 bytes
	Copies    int          // how many nodes vote; 0 is 3. The owner's setting counts.
	Clock     string       // the kind that the machine runs by; nodes with different ones refuse each other
	Network   peer.Network // nil is TCP

	LostAfter time.Duration // for whoever places partitions: how long a node may be down and keep its copies
}

// cluster is what a replica has only if it is not alone.
type cluster struct {
	replica   *Replica
	config    Cluster
	self      card
	port      port
	open      func() // has the node's port take calls
	sessions  net.Listener
	transport *transport
	inquiry   inquiry
	lag       lag
	dials     chan struct{}

	life    context.Context // outlasts the replica's, so that the last proposals can be committed
	end     context.CancelCauseFunc
	running sync.WaitGroup

	entered     chan struct{} // closed once the node knows its cluster
	awaited     int           // the members that its founder waits for
	resumed     bool          // it started from a bookmark
	caughtUp    atomic.Bool
	ready       context.Context // ends once it is
	becomeReady context.CancelFunc
	veteran     atomic.Bool
	leaving     atomic.Bool
	reported    atomic.Pointer[time.Time] // when the owner last took a report

	heir atomic.Pointer[raft.ServerID] // the only one to hand over to, if it is set

	governing baton.Mutex // held by the owner while it decides on members

	mu       sync.Mutex
	id       string
	founders []raft.ServerID
	reign    *reign
	states   map[raft.ServerID]State // replaced, never changed
	members  []Member
	changed  signal
}

// newCluster checks the settings and binds the port, so that a mistake in them leaves no directory behind.
func newCluster(r *Replica) (_ *cluster, err error) {
	c := &cluster{replica: r, config: *r.config.Cluster, entered: make(chan struct{}), dials: make(chan struct{}, maxDials)}
	c.config.Copies = cmp.Or(c.config.Copies, defaultCopies)
	if err := c.config.check(r.config.Name, r.config.Zone); err != nil {
		return nil, err
	}
	port, err := peer.New(peer.Config{Network: c.config.Network, Secret: c.config.Secret, Self: c.identity, Halted: r.fuse.err})
	if err != nil {
		return nil, err
	}
	c.port = port
	bound, err := port.Listen(c.config.Listen)
	if err != nil {
		return nil, err
	}
	address := cmp.Or(c.config.Advertise, c.config.Listen)
	if host, port, _ := net.SplitHostPort(address); port == "0" {
		_, port, _ = net.SplitHostPort(bound.String())
		address = net.JoinHostPort(host, port)
	}
	c.self = card{Name: cmp.Or(r.config.Name, address), Address: address, SQLAddress: reachable(r.config.SQLAddress, address)}
	c.self.Zone, c.open = r.config.Zone, port.Serve
	c.sessions = c.port.Service(sessionService)
	c.life, c.end = context.WithCancelCause(context.Background())
	c.ready, c.becomeReady = context.WithCancel(context.Background())
	c.reign = newReign(c.life, "")
	return c, nil
}

func (c Cluster) check(name, zone string) error {
	invalid := func(format string, args ...any) *sqlerr.Error {
		return sqlerr.New(sqlerr.InvalidParameterValue, format, args...)
	}
	advertised := cmp.Or(c.Advertise, c.Listen)
	for _, address := range append([]string{c.Listen, advertised}, c.Join...) {
		if _, port, err := net.SplitHostPort(address); err != nil || port == "" {
			return invalid("the cluster address %q is not HOST:PORT", address)
		}
	}
	switch {
	case unspecified(advertised):
		return invalid("other nodes cannot reach this one at %q", advertised).
			WithHint("Listen on one address, or give the address to advertise.")
	case c.Copies < 1:
		return invalid("the number of copies must be at least 1")
	case c.LostAfter < 0:
		return invalid("the time after which a node is lost cannot be negative")
	case !printable(name) || !printable(zone):
		return invalid("a node's name and zone must be printable, and at most %d bytes long", maxNameBytes)
	}
	return nil
}

func printable(name string) bool {
	return len(name) <= maxNameBytes && utf8.ValidString(name) && !strings.ContainsFunc(name, unicode.IsControl)
}

func unspecified(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && (host == "" || net.ParseIP(host).IsUnspecified())
}

// reachable gives an address that names every interface the host of another.
func reachable(address, other string) string {
	if !unspecified(address) {
		return address
	}
	host, _, _ := net.SplitHostPort(other)
	_, port, _ := net.SplitHostPort(address)
	return net.JoinHostPort(host, port)
}

func (c *cluster) identity() peer.Identity {
	c.mu.Lock()
	defer c.mu.Unlock()
	return peer.Identity{
		Node: string(c.self.ID), Cluster: c.id, Address: c.self.Address, Protocol: protocols, Format: formats, Clock: c.config.Clock,
	}
}

// load reads what the node knows of itself, and returns Raft's way to the others.
func (c *cluster) load() raft.Transport {
	r := c.replica
	if c.self.ID = r.id(); r.hasData() {
		c.id = r.log.variable(clusterVariable)
		c.veteran.Store(r.log.variable(veteranVariable) != "")
	}
	c.transport = newTransport(c)
	return c.transport
}

// start opens the node to the others, once Raft is running.
func (c *cluster) start() error {
	r := c.replica
	c.running.Go(func() {
		// A node that has failed must neither vote nor lead, since it can no longer keep its word.
		if r.fuse.blown.until(c.life, func() bool { return r.fuse.err() != nil }) == nil {
			c.end(r.fuse.err())
			c.port.Close()
		}
	})
	if err := c.resume(); err != nil {
		return err
	}
	r.raft.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if _, ok := o.Data.(raft.LeaderObservation); ok {
			c.refresh()
		}
		return false
	}))
	c.refresh()
	control := c.port.Service(controlService)
	c.open()
	c.running.Go(func() { c.serveControl(control) })
	c.running.Go(c.attend)
	return nil
}

func (c *cluster) stop() {
	c.end(errClosed)
	c.port.Close()
	c.running.Wait()
	if c.ready.Err() != nil {
		c.setBookmark(c.replica.applier.applied.Load())
	}
	if c.transport != nil {
		c.transport.stop()
	}
}

// Clustered reports whether the replica was opened with a Cluster. It never changes.
func (r *Replica) Clustered() bool { return r.cluster != nil }

// Remove takes the named node out of the cluster, from any node. It fails with 42704 if there is no such node, and
// with 55000 if the rest could not form a majority.
func (r *Replica) Remove(ctx context.Context, name string) error {
	c := r.cluster
	switch {
	case c == nil && name == r.config.Name:
		return indispensable(name)
	case c == nil || name == "":
		return noSuchNode(name)
	}
	var l line
	defer l.hangUp()
	return untilReleased(ctx, func() error {
		return c.withOwner(ctx, func(ctx context.Context, owner card) error {
			_, err := c.ask(ctx, &l, owner, request{Remove: name})
			return err
		})
	})
}

// HandOver prepares for Close: the node is shown as leaving, and no longer seeks to own the log. If it is the owner, it
// finishes the proposals that it has accepted, refuses later ones with 57P03, and returns once another node leads.
// With no other voter up it does nothing.
func (r *Replica) HandOver(ctx context.Context) error {
	c := r.cluster
	if c == nil || r.Err() != nil {
		return nil
	}
	c.leaving.Store(true)
	err := c.resign(ctx)
	if reign := c.currentReign(); reign.owner != "" && r.root == nil {
		var l line
		defer l.hangUp()
		ctx, cancel := context.WithTimeout(ctx, heartbeatTimeout)
		defer cancel()
		_ = c.report(ctx, &l, reign) // or else it is shown as down a little later
	}
	return err
}

// AwaitReady returns once this node is a member and has caught up for the first time, or cannot. A lone node has.
// A node that is to vote does so by then.
func (r *Replica) AwaitReady(ctx context.Context) error {
	if c := r.cluster; c != nil {
		select {
		case <-c.ready.Done():
		case <-c.life.Done():
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return r.Err()
}

// Ready returns nil if the node has caught up and keeps up, is in touch with an owner and is not leaving, and else why not.
func (r *Replica) Ready() error {
	c := r.cluster
	switch err := r.Err(); {
	case err != nil || c == nil:
		return err
	case c.leaving.Load():
		return notYet("this node is stopping")
	case c.ready.Err() == nil:
		return notYet("this node has not yet joined its cluster and caught up")
	case c.currentReign().owner == "" || time.Since(*c.reported.Load()) > 2*patience: // it may hear one that it cannot call
		return errNoOwner
	}
	return c.lag.check(r.applier, 0)
}

// Left returns a channel that is closed when this node has left its cluster: it has been removed, has failed or is
// closed, as Err says. Its machine is fed no more.
func (r *Replica) Left() <-chan struct{} {
	if r.cluster == nil {
		return nil
	}
	return r.cluster.life.Done()
}
