package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// Each node tells the owner which keys of cached tables its queries use. There a duty has a desk for each such table, and
// fetches what is missing. Nothing of this is logged or remembered: a node says it all again for as long as it is so.

// Desk answers the wants for one table. It is called from many goroutines.
type Desk func(context.Context, *txn.Want) ([]value.Row, error)

const (
	// wantPause separates a node's reports, so that a stream of misses is fetched in batches.
	wantPause = time.Millisecond
	// maxWantKeys bounds one message.
	maxWantKeys = 10_000
	// restPerKey keeps the reports of all held keys to about a hundredth of a node's time.
	restPerKey = 30 * time.Microsecond
	// reportsPerHold is how many of those may be lost or late before a key is taken to be free.
	reportsPerHold = 5
	// deskPatience is how long a want waits for a duty that is starting.
	deskPatience = 3 * time.Second
)

// HoldFor is for how long a node asks that its keys be held, if there are so many.
func HoldFor(keys int) time.Duration {
	return reportsPerHold * (chorePeriod + time.Duration(keys)*restPerKey)
}

// usedKeys is those that statements have found in a cache since the node's last report.
type usedKeys struct {
	mu   sync.Mutex
	keys flow.Keys
}

func (u *usedKeys) add(id catalog.ID, key value.Row) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.keys == nil {
		u.keys = flow.Keys{}
	}
	u.keys.Add(id, key)
}

func (u *usedKeys) take() (keys flow.Keys) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if keys, u.keys = u.keys, nil; keys == nil {
		return flow.Keys{}
	}
	return keys
}

// reportWants runs on every node. It is woken by a miss, and each chorePeriod while there is a cached table.
func (db *Database) reportWants() {
	s := db.tenure.Load().newSession()
	defer s.Close()
	var due time.Time
	var hold time.Duration
	for {
		select {
		case <-db.wanting:
		case <-db.life.Done():
			return
		}
		used, held := db.used.take(), flow.Keys{}
		if db.engine.TakeWants(used, held); !time.Now().Before(due) {
			db.engine.Held(held)
			hold = HoldFor(held.Len())
			due = time.Now().Add(hold/reportsPerHold - chorePeriod/2)
		}
		s.report(held, hold)
		s.report(used, 0)
		time.Sleep(wantPause)
	}
}

// report gives up on a table that has no desk. What is still held will be reported again.
func (s *Session) report(all flow.Keys, hold time.Duration) {
	for id, keys := range all {
		for some := range slices.Chunk(slices.Collect(maps.Keys(keys)), maxWantKeys) {
			if _, err := s.want(s.db.life, &txn.Want{Table: id, Keys: some, Hold: hold}); err != nil {
				break
			}
		}
	}
}

func (s *Session) want(ctx context.Context, w *txn.Want) ([]value.Row, error) {
	answer := s.router.Ask(ctx, []txn.Call{{Op: txn.OpWant, Want: w}})[0]
	return answer.Rows, answer.Err()
}

// Want implements txn.Site.
func (s site) Want(ctx context.Context, w *txn.Want) ([]value.Row, error) {
	for start := time.Now(); ctx.Err() == nil; s.sleep(wantPause, nil) {
		r := s.db.engine.Catalog().Relation(w.Table)
		if desk, open := s.desks.Load(w.Table); open {
			rows, err := (*desk.(*Desk))(ctx, w)
			return rows, collectionError(err) // to fetch twice is harmless too
		}
		switch {
		case s.life.Err() != nil:
			return nil, errMoved
		case r == nil:
			return nil, catalog.ErrStale
		case time.Since(start) > deskPatience || !w.Wait && time.Since(start) > retryPause: // a report has other tables to go on to
			return nil, sqlerr.New(sqlerr.SourceUnreachable, "nothing is fetching the rows of %q", r.Name).
				WithDetail("%s", s.db.engine.Notes(r.ID)[catalog.ErrorNote]).WithHint("See heddle.connectors.")
		}
	}
	return nil, context.Cause(ctx)
}

// OpenDesk has the wants for a cached table come to a desk, until it is closed.
func (p *Post) OpenDesk(id catalog.ID, desk Desk) (closeDesk func()) {
	p.tenure.desks.Store(id, &desk)
	return func() { p.tenure.desks.CompareAndDelete(id, &desk) }
}

// Want tells a cached table's desk that some keys are in use, and does not wait for them.
func (p *Post) Want(ctx context.Context, id catalog.ID, keys []value.Row) error {
	s := p.Session()
	defer s.Close()
	_, err := s.want(ctx, &txn.Want{Table: id, Keys: keys})
	return err
}

// Held returns the keys of a cached table that this node's kept queries use now. The named ones of all nodes use the same.
func (p *Post) Held(id catalog.ID) map[value.Row]struct{} {
	held := flow.Keys{}
	p.tenure.db.engine.Held(held)
	return held[id]
}

// Cached returns the committed rows of a cached table and of its roster, as of one moment.
func (p *Post) Cached(r *catalog.Relation) (rows, roster table.Reader, _ error) {
	return p.tenure.db.cached(r)
}

func (db *Database) cached(r *catalog.Relation) (rows, roster table.Reader, _ error) {
	e := db.engine
	c, snapshot := e.Catalog(), e.Snapshot([]catalog.ID{r.ID, r.Cache.Roster})
	filled, listed := c.Relation(r.ID), c.Relation(r.Cache.Roster)
	if filled == nil || listed == nil { // a table outlives the link that it was cached for
		return nil, nil, catalog.ErrStale
	}
	rows, err := snapshot.Table(filled)
	roster, failure := snapshot.Table(listed)
	return rows, roster, cmp.Or(err, failure)
}

// Now is the time on the database's clock.
func (p *Post) Now() time.Time {
	if db := p.tenure.db; db.config.ManualClock {
		return time.UnixMicro(db.engine.Clock())
	}
	return time.UnixMicro(p.tenure.wall.now())
}

// Store makes a row, or none, the one with a primary key, within Transact. It checks no privilege or constraint but those of
// indexes, and fires no trigger.
func (s *Session) Store(id catalog.ID, key, row value.Row) error {
	defer s.statement.End()
	if err := s.beginWriting(id); err != nil {
		return err
	}
	r := s.txn.Catalog().Relation(id)
	if r == nil {
		return catalog.ErrStale
	}
	keyed := make([]value.Value, len(r.Columns))
	for i, part := range r.Indexes[0].Parts {
		keyed[part.Slot] = key.Get(i)
	}
	was, _, err := s.statement.Conflict(id, 0, value.Pack(keyed...))
	if err != nil || was == row {
		return err
	}
	return s.statement.Write(id, was, row)
}
