package session

import (
	"context"
	"sync/atomic"

	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/txn"
)

// branchHost is partition 0's Database as a txn.Host.
type branchHost struct {
	*Database
	router *router // whose agent it is the host of
}

func (h branchHost) Enter(ctx context.Context, partition int, interactive, anyCopy bool) (txn.Site, error) {
	if h.life.Err() != nil {
		return nil, errClosed
	}
	db := h.partition(partition)
	if db == nil {
		return nil, errMoved
	}
	t := db.tenure.Load()
	switch {
	case anyCopy:
		return site{tenure: t}, nil
	case h.cluster == nil && t.manager.Superseded() && db.Err() != nil: // there will be no other owner
		return nil, db.Err()
	case !t.owned || t.manager.Superseded():
		return nil, errMoved
	}
	count, err := t.enter(ctx, interactive, true)
	return site{t, count, partition == 0 && h.router.receives}, err
}

func (h branchHost) Home() *engine.Engine                  { return h.engine }
func (h branchHost) ConfirmHome(ctx context.Context) error { return h.confirm(ctx) }

// confirm returns once this copy of a partition has all that was acknowledged.
func (db *Database) confirm(ctx context.Context) error {
	if db.config.Storage.Cluster == nil {
		return nil
	}
	return db.replica.Confirm(ctx)
}

// site is a tenure as a txn.Site.
type site struct {
	*tenure
	count *atomic.Int32 // that the branch is in; may be nil

	inUpkeep bool // the branch is a receiver's, which may have the turn of this very tenure
}

func (s site) Manager() *txn.Manager { return s.manager }

func (s site) Confirm(ctx context.Context) error { return moved(s.db.confirm(ctx)) }

func (s site) Committed(position uint64) {
	if s.inUpkeep {
		s.upkeep.poke()
	} else {
		s.upkeep.follow(position)
	}
	s.db.announce()
}

func (s site) Leave() {
	if s.count != nil {
		s.count.Add(-1)
	}
}

// followDecisions ends the transactions that a partition has prepared, as partition 0 decides them.
func (t *tenure) followDecisions() {
	s := t.db.root.tenure.Load().newSession()
	defer s.Close()
	t.manager.Follow(t.life, branchHost{t.db.root, &s.router}, &s.router, site{tenure: t}.Committed)
}
