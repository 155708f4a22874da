package session

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
)

// collectionPause separates the collections that nobody is waiting for, so that each adds up many commits.
const collectionPause = 10 * time.Millisecond

// collector brings what the shares of Merged queries have given into partition 0's log, for as long as this node owns
// that. It remembers nothing: where each partition has got to is in the engine.
type collector struct {
	*tenure
	wanted chan struct{} // somebody is waiting for the next round

	mu   sync.Mutex
	next *collecting
}

// collecting is one round, which serves all who asked before it began.
type collecting struct {
	haste txn.Haste
	done  chan struct{}
	err   error
}

func newCollector(t *tenure) *collector {
	return &collector{tenure: t, wanted: make(chan struct{}, 1), next: &collecting{done: make(chan struct{})}}
}

// await returns once a round that begins after the call has ended.
func (c *collector) await(ctx context.Context, haste txn.Haste) error {
	c.mu.Lock()
	round := c.next
	if round.haste = max(round.haste, haste); haste == txn.InTurn {
		bell.Ring(c.db.dispatched)
	} else {
		bell.Ring(c.wanted)
	}
	c.mu.Unlock()
	select {
	case <-round.done:
		return round.err
	case <-c.life.Done():
		return errMoved
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *collector) run() {
	s := c.newSession()
	defer s.Close()
	for c.life.Err() == nil {
		c.mu.Lock()
		round := c.next
		c.next = &collecting{done: make(chan struct{})}
		c.mu.Unlock()
		round.err = c.collect(&s.router, round.haste)
		if close(round.done); round.err != nil {
			bell.Ring(c.db.dispatched)
		}
		c.rest()
	}
}

func (c *collector) rest() {
	pause, dispatched := time.After(collectionPause), chan struct{}(nil)
	for {
		select {
		case <-pause:
			dispatched = c.db.dispatched
			continue
		case <-dispatched:
		case <-c.wanted:
		case <-c.life.Done():
		}
		return
	}
}

// collect logs a collection, and more for as long as each has fed other Merged queries by way of partition 0's own shares.
// Such a chain has no cycle, and so is no longer than there are queries.
func (c *collector) collect(router txn.Router, haste txn.Haste) error {
	e := c.db.engine
	if haste != txn.InTurn {
		if err := (site{tenure: c.tenure}).Confirm(c.life); err != nil {
			return err
		}
	}
	for links := 0; ; links++ {
		round := e.Round()
		if round == nil || links > round.Queries {
			return nil
		}
		collection, err := txn.Collect(c.life, router, e.Catalog().Partitions(), round, haste)
		if collection == nil {
			return err
		}
		position := e.Position() + 1
		if err := c.record(engine.Step{Collection: collection}); err != nil || !e.Urgent(position) {
			return collectionError(err)
		}
	}
}

// collectionError has the next owner asked if the log has failed, since to collect twice is harmless.
func collectionError(err error) error {
	if sqlerr.Is(err, sqlerr.StatementCompletionUnknown) {
		return errMoved
	}
	return moved(err)
}

// Collect implements txn.Site.
func (s site) Collect(ctx context.Context, haste txn.Haste) error {
	err := s.collector.await(ctx, haste)
	if err == nil && haste == txn.Through {
		s.Committed(0)
	}
	return err
}

// offer has partition 0 collect whatever another has dispatched, for as long as this node owns that.
func (t *tenure) offer() {
	s := t.db.root.tenure.Load().newSession()
	defer s.Close()
	for t.life.Err() == nil {
		if !t.db.trim() {
			t.sleep(forEver, t.db.dispatched)
			continue
		}
		s.router.Ask(t.life, []txn.Call{{Op: txn.OpCollect}}) // if it fails, there is still something left
		t.sleep(collectionPause/2, nil)
	}
}

// trim forgets the dispatches of a copy that this node knows to have been collected, and reports whether any are left.
func (db *Database) trim() bool {
	return db.root != nil && db.engine.Trim(db.root.engine.Collected(db.number))
}

// collect returns once this node's merges have all that has been acknowledged.
func (s *Session) collect(ctx context.Context, haste txn.Haste) error {
	stirred := s.db.stirred()
	err := s.router.Ask(ctx, []txn.Call{{Op: txn.OpCollect, Haste: haste}})[0].Err()
	if err == nil && s.db.cluster != nil {
		err = s.db.cluster.catchUp(ctx)
	}
	if err == nil {
		s.db.collected.raise(stirred)
	}
	return err
}

// stirred returns a number that rises with each commit that this node acknowledges, if any share may have seen that.
func (db *Database) stirred() uint64 {
	sum := db.engine.Stirred()
	for n := 1; n <= db.engine.Catalog().Partitions(); n++ {
		sum += db.acknowledged[n].Load()
	}
	return sum
}

// collectFor precedes a statement that may read a merge, now or from the snapshot that it takes.
func (s *Session) collectFor(p *planned) error {
	snapshots := s.txn.Isolation != txn.ReadCommitted
	if snapshots && (!s.txn.Fresh() || p.prelude || !s.db.engine.HasOnlyMerged()) || !snapshots && !p.extent.merged {
		return nil
	}
	return s.freshenMerges()
}

// freshenMerges leaves them as they are for local reads, unless some may be missing.
func (s *Session) freshenMerges() error {
	if s.db.cluster != nil && s.settings.localReads && !s.db.engine.Adopting() {
		return nil
	}
	return s.collect(s.ctx, txn.AtOnce)
}

// readsMerge reports whether a subscription's changes come by way of collections.
func (p *planned) readsMerge() bool {
	if p.durable != nil {
		return p.durable.Merged
	}
	return p.catalog.Partitions() > 0 && slices.ContainsFunc(p.catalog.Under(p.definition), (*catalog.Relation).OnlyMerged)
}

// collectAcknowledged precedes a FETCH.
func (s *Session) collectAcknowledged(live *Subscription) error {
	if !live.merged || s.db.stirred() <= s.db.collected.Load() {
		return nil
	}
	return s.collect(s.ctx, txn.AtOnce)
}

// seeThrough follows a commit, before which the session's Txn had logged up to a position. If it has given anything that is
// merged in order, that is done now. The commit stands even if that fails, and is then merged later.
func (s *Session) seeThrough(before uint64, haste txn.Haste) {
	if position := s.txn.Logged(); s.router.urgent || position != before && s.db.root == nil && s.db.engine.Urgent(position) {
		s.router.urgent = false
		_ = s.collect(s.db.life, haste)
	}
}
