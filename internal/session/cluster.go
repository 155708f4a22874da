package session

import (
	"cmp"
	"context"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/replica"
)

// cluster is what the sessions of one node know of the others.
type cluster struct {
	db      *Database
	serving sync.WaitGroup // the deputies, and what accepts them

	mu    sync.Mutex
	facts map[fact]lease
}

// fact is that a node is the owner, or else that it is alive.
type fact struct {
	node string
	owns bool
}

// lease is a context that ends when a fact is no longer so.
type lease struct {
	life context.Context
	end  context.CancelFunc
}

func (db *Database) joinCluster() {
	c := &cluster{db: db, facts: map[fact]lease{}}
	db.cluster = c
	db.replica.OnOwnership(db.turn)
	c.serving.Go(func() { c.accept(db.replica.Accept) })
	c.serving.Go(func() { c.accept(db.replica.Listen(branchService).Accept) })
	c.serving.Go(c.serveShares)
	c.serving.Go(c.serveVisits)
	if db.chore.Go(c.watch); !db.config.ManualClock {
		db.chore.Go(db.remindOwner)
	}
}

func (c *cluster) watch() {
	for {
		changed := c.db.replica.Changed()
		c.look()
		c.db.engine.NodesChanged()
		c.db.announce()
		select {
		case <-changed:
		case <-c.db.replica.Left():
			c.db.engine.EndSubscriptions(c.db.Err()) // or they would be silent for ever
			c.db.announce()
			return
		case <-c.db.life.Done():
			return
		}
	}
}

// look brings the facts up to date, and returns the names of this node and of the owner.
func (c *cluster) look() (self, owner string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var facts []fact
	for _, m := range c.db.replica.Members() {
		if m.Self {
			self = m.Name
		}
		if m.Owner {
			owner, facts = m.Name, append(facts, fact{m.Name, true})
		}
		if m.State != replica.Down {
			facts = append(facts, fact{m.Name, false})
		}
	}
	for f, l := range c.facts {
		if !slices.Contains(facts, f) {
			l.end()
			delete(c.facts, f)
		}
	}
	return self, owner
}

// while returns a context that ends with the database, or when the members next change and a fact is not so.
func (c *cluster) while(f fact) context.Context {
	c.mu.Lock()
	defer c.mu.Unlock()
	l, ok := c.facts[f]
	if !ok {
		l.life, l.end = context.WithCancel(c.db.life)
		c.facts[f] = l
	}
	return l.life
}

// dial reaches a service of a node, unless a lease ends first. One that has been stopped accepts, and then says nothing.
func (c *cluster) dial(ctx, lease context.Context, node, service string) (net.Conn, error) {
	if c.look(); lease.Err() != nil {
		return nil, errMoved
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(lease, func() { cancel(errMoved) })()
	return c.db.replica.DialNode(ctx, node, service)
}

// membersChanged returns a channel that is closed when they or their roles next do. On a lone node that is never.
func (db *Database) membersChanged() <-chan struct{} {
	if db.cluster == nil {
		return nil
	}
	return db.replica.Changed()
}

// highest is a number that only rises.
type highest struct{ atomic.Uint64 }

func (h *highest) raise(to uint64) {
	for was := h.Load(); was < to && !h.CompareAndSwap(was, to); {
		was = h.Load()
	}
}

// catchUp returns once this node has applied every commit that the owner has made for it.
func (c *cluster) catchUp(ctx context.Context) error {
	if c.db.engine.Position() >= c.db.acknowledged[0].Load() {
		return nil
	}
	return c.db.replica.Confirm(ctx)
}

func (db *Database) nodes() (nodes []engine.Node) {
	if db.replica == nil {
		return []engine.Node{{
			Name: db.nodeName(), SQLAddress: db.config.Storage.SQLAddress, State: string(replica.Up), Zone: db.config.Storage.Zone,
			Voter: true, Owner: true, Self: true,
		}}
	}
	for _, m := range db.replica.Members() {
		nodes = append(nodes, engine.Node{
			Name: m.Name, SQLAddress: m.SQLAddress, State: string(m.State), Zone: m.Zone, Voter: m.Voter, Owner: m.Owner, Self: m.Self,
		})
	}
	return nodes
}

// HandOver prepares a node of a cluster for Close. In each partition that it owns, the statements under way are finished
// first, and those that come meanwhile wait for the next owner.
func (db *Database) HandOver(ctx context.Context) error {
	if db.cluster == nil {
		return nil
	}
	err := db.handOver(ctx) // first, as it shows the node as leaving, and nothing is then handed back
	return cmp.Or(err, db.partitions.each(func(child *Database) error { return child.handOver(ctx) }))
}
