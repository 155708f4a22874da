package link

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/cache"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/lineage"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// An interest on demand is in the rows whose keys the creator holds. Its table's cache decides which those are, and this file is
// the cache's supply. The far side keeps the keys in a table that its outbox joins, so rows arrive as those of any interest do,
// and a fetch only waits to be told that they have. See order.go for the creator's end of a lane, and hold.go for the other.

const (
	// fetchKeys keeps an answer small enough to come within fetchTime on a thin line, and fetchWorkers keep a long one busy.
	fetchKeys, fetchWorkers = 500, 4
	// fetchTime is how long a reader waits while the link is not known to be down.
	fetchTime = patience / 2
)

var errSlow = fmt.Errorf("the far side's answer has not been applied within %v", fetchTime)

// demands are a creator's tables on demand. They outlast its connections, so that a miss is answered while it has none.
type demands map[catalog.ID]*demand

// demand is one of those.
type demand struct {
	post *session.Post

	mu      sync.Mutex
	line    *line                  // if its lane is connected
	trouble error                  // with which the link has failed since it last was
	changed chan struct{}          // is closed when either changes
	asked   map[value.Row]struct{} // and not evicted since. The next line must hold them, even before the roster does.
}

// serveDemands has the caches of a link's tables served until ctx ends.
func serveDemands(ctx context.Context, p *session.Post) demands {
	all := demands{}
	for _, in := range p.Relation.Link.Interests {
		r := p.Engine().Catalog().Relation(in.Relation)
		if !in.OnDemand {
			continue
		}
		d := &demand{post: p, changed: make(chan struct{}), asked: map[value.Row]struct{}{}}
		if all[in.Relation] = d; r == nil || r.Cache == nil { // the link has changed again, so ctx is about to end
			continue
		}
		p.Go(ctx, func(ctx context.Context, p *session.Post) error {
			err := cache.Serve(ctx, p, r, cache.Supply{
				Batch: fetchKeys, Workers: fetchWorkers, Report: func(error) {},
				Fetch: func(ctx context.Context, keys []value.Row) (cache.Delivery, error) {
					return cache.Delivery{}, d.fetch(ctx, keys)
				},
				Evict:   func(s *session.Session, key value.Row) error { return evictKey(s, r, key) },
				Evicted: func(keys []value.Row) { d.release(ctx, keys) },
			})
			if errors.Is(err, catalog.ErrStale) { // likewise
				return nil
			}
			return err
		})
	}
	return all
}

// fail has fetches fail at once, until their lanes have connected again.
func (all demands) fail(err error) {
	for _, d := range all {
		d.set(nil, err)
	}
}

func (d *demand) set(l *line, trouble error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	close(d.changed)
	d.line, d.trouble, d.changed = l, trouble, make(chan struct{})
}

// fetch returns once the far side holds some keys for this site, and the table has what it had at them.
func (d *demand) fetch(ctx context.Context, keys []value.Row) error {
	ctx, cancel := context.WithTimeoutCause(ctx, fetchTime, errSlow)
	defer cancel()
	for {
		d.mu.Lock()
		l, trouble, changed := d.line, d.trouble, d.changed
		d.mu.Unlock()
		if trouble != nil {
			return fmt.Errorf("link %q is down: %s", d.post.Relation.Name, sqlerr.From(trouble).Message)
		} else if l != nil && l.hold(ctx, changed, keys) {
			return nil
		} else if _, err := take(ctx, changed); err != nil {
			return err
		}
	}
}

// note remembers keys that have been ordered. It reports false if their line has been lost, as the next may have begun without them.
func (d *demand) note(l *line, keys []value.Row) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, key := range keys {
		d.asked[key] = struct{}{}
	}
	return d.line == l
}

// evictKey removes the row at a key, and leaves no tombstone. It spares a write, also a deletion, that the far side has not had.
func evictKey(s *session.Session, r *catalog.Relation, key value.Row) error {
	keyed := make([]value.Value, len(r.Columns))
	for i, part := range r.Indexes[0].Parts {
		keyed[part.Slot] = key.Get(i)
	}
	row, err := s.TryLock(r.ID, value.Pack(keyed...))
	switch {
	case sqlerr.Is(err, sqlerr.LockNotAvailable), row != "" && !lineage.Of(row.Get(r.Versions.Slot), s.Site()).Shared:
		return cache.ErrSpared
	case err != nil:
		return err
	case row != "":
		return s.Put(r.ID, row, "")
	}
	tombstone, err := s.Lock(r.Versions.Tombstones, key)
	if tombstone != "" && !lineage.Of(r.Buried(tombstone), s.Site()).Shared {
		return cache.ErrSpared
	}
	return err
}

// release tells the far side of keys that have been evicted. If it is out of reach, the next connection starts with that.
func (d *demand) release(ctx context.Context, keys []value.Row) {
	d.mu.Lock()
	l, changed := d.line, d.changed
	for _, key := range keys {
		delete(d.asked, key)
	}
	d.mu.Unlock()
	if l != nil {
		l.place(ctx, changed, &order{kind: kindRelease, cargo: l.cargo, keys: keys})
	}
}

// confirm is review for a table on demand. It notes that the far side has had a write, which may then be evicted.
func (s *store) confirm(c *change, v verdict) error {
	h, err := s.hold(c.cargo, c.key())
	if err != nil || v.why != "" || s.echoes(h.version) || !h.version.Same(c.version) {
		return err
	}
	h.version.Peer, h.version.Shared = s.peer, true
	return s.relabel(c.cargo, c.key(), h, h.version)
}

// confirms reports whether all that a merge brings is the same news, from the far side itself.
func (m *merge) confirms() bool {
	return m.demand != nil && m.next.version.Shared && !m.held.version.Shared
}

// adopt has the keys of the rows that some parcels have written fetched, so that they are held like any other.
func (l *lane) adopt(ctx context.Context, parcels []*parcel) error {
	for _, g := range l.cargo {
		var keys []value.Row
		for i := 0; i < len(parcels) && g.demand != nil; i++ {
			for _, u := range parcels[i].units {
				for _, c := range u.changes {
					if c.cargo == g && c.op != opAsk && parcels[i].flags&gapped == 0 {
						keys = append(keys, value.Pack(c.key()...))
					}
				}
			}
		}
		if err := l.want(ctx, g, keys); err != nil {
			return err
		}
	}
	return nil
}

// want tells a table's cache that some keys are in use.
func (l *lane) want(ctx context.Context, g *cargo, keys []value.Row) error {
	for some := range slices.Chunk(keys, copyRows) {
		if err := l.post.Want(ctx, g.ID, some); sqlerr.Is(err, sqlerr.SourceUnreachable) { // it has yet to open
			return errAgain
		} else if err != nil {
			return err
		}
	}
	return nil
}
