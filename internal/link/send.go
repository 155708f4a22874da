package link

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/bell"
)

const (
	// batchBytes is about what a batch holds, unless one transaction has more.
	batchBytes = 256 << 10
	// conflatedBytes bounds the rows whose changes are added up before they are sent.
	conflatedBytes = 64 << 20
)

// pump sends what the lane's outboxes hold, and all that they come to.
func (l *lane) pump(ctx context.Context) error {
	s := l.newStore()
	defer s.Close()
	outboxes, err := l.openOutboxes(ctx, s)
	if err != nil {
		return err
	}
	defer closeAll(outboxes)
	for first := true; ; first = false {
		start := time.Now()
		l.sentAll.Store(false)
		answers, err := s.fillOrders(ctx, outboxes)
		if err != nil {
			return err
		}
		for all := false; !all; {
			if all, err = s.round(ctx, outboxes); err != nil {
				return err
			}
		}
		if l.sentAll.Store(true); first {
			bell.Ring(l.beat)
		}
		if err := cmp.Or(l.dispatch(ctx, answers...), l.rest(ctx, l.link.Interval-time.Since(start))); err != nil {
			return err
		}
		for _, o := range outboxes {
			o.reader.Notify(func() { bell.Ring(l.news) })
		}
		if _, err := take(ctx, l.news); err != nil {
			return err
		}
	}
}

// round sends a batch of each stream's events, and before those all other changes so far. So an event never arrives before
// a row that was written before it. It reports whether that was all.
func (s *store) round(ctx context.Context, outboxes []*outbox) (all bool, err error) {
	var events []*parcel
	all = true
	for _, o := range outboxes {
		if o.reader.Events() {
			parcels, whole, err := s.pack(ctx, o)
			if err != nil {
				return false, err
			}
			events, all = append(events, parcels...), all && whole
		}
	}
	for _, o := range outboxes {
		for whole := o.reader.Events(); !whole; {
			var parcels []*parcel
			if parcels, whole, err = s.pack(ctx, o); err != nil {
				return false, err
			} else if err := s.dispatch(ctx, parcels...); err != nil {
				return false, err
			}
		}
	}
	return all, s.dispatch(ctx, events...)
}

// pack reads some of an outbox, and reports whether that was all.
func (s *store) pack(ctx context.Context, o *outbox) (parcels []*parcel, all bool, err error) {
	// The creator's writes stay apart, since the far side may reject each.
	conflates := s.link.Interval > 0 && !o.reader.Events() && (s.link.Accepted() || o.Outbox.Of != 0)
	var commits []*commit
	bytes := 0
	all, err = o.read(func(c *commit) bool {
		if !conflates {
			commits, bytes = append(commits, c), bytes+c.bytes
			return bytes < batchBytes
		} else if commits == nil {
			commits = []*commit{{}}
		}
		commits[0].absorb(c)
		return commits[0].bytes < conflatedBytes
	})
	if s.outdated() {
		return nil, false, errAgain
	} else if err != nil || commits == nil {
		return nil, all, err
	}
	for _, c := range commits {
		parcels = s.wrap(parcels, o, c)
	}
	if parcels == nil {
		parcels = []*parcel{{batch: new(batch)}}
	}
	last := parcels[len(parcels)-1]
	last.outbox, last.position = o.ID, commits[len(commits)-1].position
	return parcels, all, s.dateLeaves(ctx, parcels)
}

// wrap adds a commit to some parcels.
func (s *store) wrap(parcels []*parcel, o *outbox, c *commit) []*parcel {
	add := func(flags batchFlags, u unit) {
		if n := len(parcels); n == 0 || parcels[n-1].flags != flags || parcels[n-1].bytes >= batchBytes {
			parcels = append(parcels, &parcel{batch: &batch{flags: flags, settled: s.flight.settled(o.ID)}})
		}
		parcels[len(parcels)-1].add(u)
	}
	if c.gap && !o.reader.Events() {
		return append(parcels, &parcel{batch: o.gap(), outbox: o.ID, position: c.position})
	}
	var written unit
	for _, d := range c.deltas {
		if told, write := s.tell(d); told != nil && write {
			written.changes = append(written.changes, *told)
		} else if told != nil {
			add(loose, unit{changes: []change{*told}})
		}
	}
	if written.position = c.position; written.changes != nil && o.reader.Events() {
		add(loose, written)
	} else if written.position = 0; written.changes != nil {
		add(0, written)
	}
	return parcels
}

// dateLeaves gives each row that has left the interest the version that it has now. The creator may have made that itself.
func (s *store) dateLeaves(ctx context.Context, parcels []*parcel) error {
	var leaves []*change
	for _, p := range parcels {
		for _, u := range p.units {
			for i := range u.changes {
				if u.changes[i].op == opLeave {
					leaves = append(leaves, &u.changes[i])
				}
			}
		}
	}
	for some := range slices.Chunk(leaves, copyRows) {
		err := s.transact(ctx, func() error {
			for _, c := range some {
				if now, found, err := s.peek(c.cargo, c.key()); err != nil {
					return err
				} else if found {
					c.version = now
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
