package session

import (
	"context"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/gather"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/txn"
)

// shareService is where nodes listen for the gatherers of others.
const shareService = "shares"

// gatherer is the node's, with what lets a commit's own goroutine call the listeners of the merge.
type gatherer struct {
	*gather.Gatherer
	listened atomic.Bool // it has had a listener
	promised atomic.Bool // somebody is about to call Deliver, which the background is not to forestall
}

func (db *Database) newGatherer() *gatherer {
	config := gather.Config{Copy: db.engineOf, Room: db.memory.Work, Announce: db.announce}
	if db.config.Storage.Cluster != nil {
		config.Dial = db.dialShares
	}
	if !db.config.ManualClock {
		config.Clock = func() int64 { return db.tenure.Load().wall.now() }
	}
	return &gatherer{Gatherer: gather.New(db.life, config)}
}

func (db *Database) engineOf(partition int) *engine.Engine {
	if own := db.partition(partition); own != nil {
		return own.engine
	}
	return nil
}

// dialShares reaches the owner of a partition. The connection outlasts its reign, but not its node.
func (db *Database) dialShares(ctx context.Context, partition int) (net.Conn, error) {
	node := db.ownerOf(partition)
	if node == "" {
		return nil, errNoOwner
	}
	life := db.cluster.while(fact{node: node})
	conn, err := db.cluster.dial(ctx, life, node, shareService)
	if err != nil {
		return nil, err
	}
	return watchedConn{conn, context.AfterFunc(life, func() { _ = conn.SetDeadline(time.Now()) })}, nil
}

type watchedConn struct {
	net.Conn
	unwatch func() bool
}

func (c watchedConn) Close() error {
	c.unwatch()
	return c.Conn.Close()
}

func (c *cluster) serveShares() {
	listener := c.db.replica.Listen(shareService)
	for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
		c.serving.Go(func() { c.db.gatherer.Serve(c.db.life, conn) })
	}
}

// acknowledge notes a commit that this node is about to tell a client of.
func (db *Database) acknowledge(partition int, position uint64) {
	if db.acknowledged[partition].raise(position); db.cluster != nil {
		db.gatherer.Acknowledged(partition, position)
	}
}

// subscribeGathered starts a plain subscription over partitioned relations.
func (s *Session) subscribeGathered(request *engine.Request, statement *plan.Statement) (*engine.Reader, error) {
	if g := s.db.gatherer; request.Call != nil {
		g.listened.Store(true)
		g.promised.Store(s.Delivers)
	}
	return s.db.gatherer.Subscribe(s.ctx, request, statement, s.confirmPartitions, s.check)
}

// confirmPartitions is a gather.Confirm. The router notes the answers.
func (s *Session) confirmPartitions(partitions, timed []int) error {
	var calls []txn.Call
	for _, partition := range partitions {
		if !s.db.config.ManualClock && slices.Contains(timed, partition) { // the log's time may be old
			calls = append(calls, txn.Call{Op: txn.OpMark, Partition: partition, Clock: 1})
		} else if s.db.cluster != nil && !s.settings.localReads && partition != 0 {
			calls = append(calls, txn.Call{Op: txn.OpMark, Partition: partition})
		}
	}
	if calls == nil {
		return nil
	}
	for _, answer := range s.router.Ask(s.ctx, calls) {
		if err := answer.Err(); err != nil && !s.settings.localReads {
			return err
		}
	}
	return nil
}

// promisesCalls reports whether a session's commit may be one for the merge's listeners, which it is to call itself.
func (s *Session) promisesCalls() bool {
	calls := s.Delivers && s.db.gatherer.listened.Load() && (s.txn.Branches.Holds() || s.txn.Dirty() || s.away != nil)
	if calls {
		s.db.gatherer.promised.Store(true)
	}
	return calls
}

// CatchUp returns once Read will find every commit that this node has acknowledged, if it has applied those of partition 0.
func (u *Subscription) CatchUp(ctx context.Context) error {
	if own, here := u.reader.(*engine.Reader); here && own.Gathered() {
		return u.gatherer.Freshen(ctx, own)
	}
	return nil
}
