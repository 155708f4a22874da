package replica

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// patience outlasts an election and a second round of it.
	patience   = 3 * time.Second
	retryPause = 10 * time.Millisecond
	// maxDials keeps a crowd of sessions, all seeking a new owner, from taking the places of other nodes in its lobby.
	maxDials = 32
)

var errNoOwner = sqlerr.New(sqlerr.CannotConnectNow, "no owner can be reached").
	WithDetail("This node is not in touch with a majority of the cluster.").WithHint("Try again, or use another node.")

// ErrOwner is DialOwner's answer on the owner.
var ErrOwner error = sqlerr.New(sqlerr.CannotConnectNow, "this node has become the owner")

// A reign is a time in which this node knows of one leader, or of none.
type reign struct {
	owner raft.ServerID
	since time.Time
	life  context.Context
	end   context.CancelCauseFunc
}

func newReign(ctx context.Context, owner raft.ServerID) *reign {
	r := &reign{owner: owner, since: time.Now()}
	r.life, r.end = context.WithCancelCause(ctx)
	return r
}

// hopeless reports whether there has been no owner for longer than an election takes.
func (r *reign) hopeless() bool { return r.owner == "" && time.Since(r.since) > patience }

func (c *cluster) currentReign() *reign {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.reign
}

// Confirm returns once this node's machine has applied everything that was acknowledged, on any node, before the
// call. Concurrent calls share a round trip, and with one voter there is none. It waits out an election, and fails
// with 57P03 within a few seconds if no owner with a majority can be reached, or this node gets no further.
// If ctx ends it returns ctx's cause.
func (r *Replica) Confirm(ctx context.Context) error {
	c := r.cluster
	if c == nil {
		return nil
	}
	index, err := c.commitIndex(ctx)
	for err == nil && r.applier.applied.Load() < index {
		attempt, cancel := context.WithTimeout(ctx, heartbeatTimeout)
		if r.applier.advanced.until(attempt, func() bool { return r.applier.applied.Load() >= index }) != nil {
			if err = cmp.Or(context.Cause(ctx), r.Err(), c.lag.check(r.applier, index)); err == nil && c.currentReign().hopeless() {
				err = errNoOwner
			}
		}
		cancel()
	}
	return err
}

// DialOwner returns an authenticated, encrypted connection that comes out of Accept on the owner. It waits and fails
// as Confirm does. The other end was the owner a moment ago, and must itself refuse work once it is not. The
// connection outlives a change of owner, and nothing tells of an owner that has gone silent: watch Changed.
// If this node is the owner, or becomes it meanwhile, the error is ErrOwner, after changed(true) has returned.
func (r *Replica) DialOwner(ctx context.Context) (conn net.Conn, err error) {
	c := r.cluster
	if c == nil || r.ownership.held() {
		return nil, ErrOwner
	}
	err = c.withOwner(ctx, func(ctx context.Context, owner card) (err error) {
		if owner.ID == c.self.ID {
			return r.ownership.changed.until(ctx, r.ownership.held)
		}
		if _, err := c.commitIndex(ctx); err != nil { // a leader answers only once it has claimed the log
			return err
		}
		select {
		case c.dials <- struct{}{}:
			defer func() { <-c.dials }()
		case <-ctx.Done():
			return errNoOwner
		}
		conn, err = c.dial(ctx, owner, sessionService)
		return err
	})
	if err == nil && conn == nil {
		return nil, ErrOwner
	}
	return conn, err
}

// Accept waits for the next connection that another node made with DialOwner. It fails only once the replica is
// closing. Close closes all such connections, at both ends.
func (r *Replica) Accept() (net.Conn, error) {
	if r.cluster != nil {
		if conn, err := r.cluster.sessions.Accept(); err == nil {
			return conn, nil
		}
	}
	<-r.life.Done()
	return nil, errClosed
}

// withOwner repeats an attempt on whoever leads, until it has a final answer or patience runs out. An attempt is cut
// short when the leader changes.
func (c *cluster) withOwner(ctx context.Context, attempt func(context.Context, card) error) error {
	bounded, cancel := context.WithTimeoutCause(ctx, patience, errNoOwner)
	defer cancel()
	for {
		reign := c.currentReign()
		if err := cmp.Or(context.Cause(bounded), c.replica.Err()); err != nil {
			return err
		} else if reign.hopeless() {
			return errNoOwner
		}
		during, release := either(bounded, reign.life)
		if server, known := c.member(reign.owner); known {
			owner := parseCard(server.Address)
			if err := attempt(during, owner); err == nil || during.Err() == nil && !passing(err) {
				release()
				return err
			}
		}
		bell.Pause(during, retryPause)
		release()
	}
}

// passing reports whether an error may be gone at the next attempt.
func passing(err error) bool {
	return errors.Is(err, errUnreachable) || sqlerr.Is(err, sqlerr.CannotConnectNow)
}

// inquiry shares the question of how far the log is committed. Whoever comes while it is being asked waits for the next.
type inquiry struct {
	mu     sync.Mutex
	next   *question
	asking bool
	line   line
}

type question struct {
	answered chan struct{}
	index    uint64
	err      error
}

// commitIndex returns an index that covers everything that any node had applied before the call.
func (c *cluster) commitIndex(ctx context.Context) (uint64, error) {
	if t := c.replica.ownership.tenure.Load(); t != nil {
		if index, err := c.vouch(ctx, t); err == nil {
			return index, nil
		}
	}
	i := &c.inquiry
	i.mu.Lock()
	if i.next == nil {
		i.next = &question{answered: make(chan struct{})}
	}
	q := i.next
	if !i.asking {
		i.asking = true
		go c.inquire()
	}
	i.mu.Unlock()
	select {
	case <-q.answered:
		return q.index, q.err
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

func (c *cluster) inquire() {
	for i := &c.inquiry; ; {
		i.mu.Lock()
		q := i.next
		i.next, i.asking = nil, q != nil
		i.mu.Unlock()
		if q == nil {
			return
		}
		q.err = c.withOwner(c.life, func(ctx context.Context, owner card) error {
			reply, err := c.ask(ctx, &i.line, owner, request{Confirm: true})
			q.index = reply.Index
			return err
		})
		close(q.answered)
	}
}

// vouch is the owner's side of commitIndex.
func (c *cluster) vouch(ctx context.Context, t *tenure) (uint64, error) {
	ctx, release := either(ctx, t.life)
	defer release()
	index := c.replica.raft.CommitIndex()
	if c.transport.verify(ctx, t.term) != nil || !c.replica.leads(t.term) || c.replica.fuse.err() != nil {
		return 0, errNotOwner
	}
	return index, nil
}
