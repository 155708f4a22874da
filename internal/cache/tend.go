package cache

import (
	"errors"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// A look goes through every key. The rest after it keeps that to a small share of the owner's time.
	leastRest, restPerLook = 20 * time.Millisecond, 50
	// longestRest is how late a row's age may be noticed, and how soon a manual clock is followed.
	longestRest = 500 * time.Millisecond
	// spareMargin is how far past its age a row may be at the start of a tenure and yet be taken to be in use. It outlasts an election.
	spareMargin = time.Minute
)

// chore is a change to a key that needs no source.
type chore struct {
	*key
	evict  bool
	spared bool          // from that after all
	entry  catalog.Entry // that it is to have otherwise
}

// lookBy has tend look at the keys no later than a time. The caller has the lock.
func (d *desk) lookBy(at time.Time) {
	if at.Before(d.nextLook) {
		d.nextLook = at
		bell.Ring(d.untidy)
	}
}

// tend has keys that are in use fetched again when they are due, expires the others, and evicts those that are too many.
func (d *desk) tend() {
	s := d.post.Session()
	defer s.Close()
	var rested time.Time
	for d.life.Err() == nil {
		chores, due := d.excuses()
		if start := time.Now(); !start.Before(due) && !start.Before(rested) {
			chores = append(chores, d.unheld(d.look())...)
			rested = time.Now().Add(max(leastRest, restPerLook*time.Since(start)))
			due = rested
		}
		for some := range slices.Chunk(chores, maxCommitKeys) {
			d.tidy(s, some)
		}
		select {
		case <-time.After(max(time.Until(due), time.Until(rested))):
		case <-d.untidy:
		case <-d.life.Done():
		}
	}
}

// excuses returns the chores that let queries go on with old rows while the source is down, and when the next look is due.
func (d *desk) excuses() (chores []chore, due time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	rows, _, err := d.post.Cached(d.table)
	for ; err == nil && len(d.excused) > 0; d.excused = d.excused[1:] {
		k := d.excused[0]
		chores = append(chores, chore{key: k, entry: d.lapsed(k, rows, d.trouble)})
	}
	return chores, d.nextLook
}

func (d *desk) look() (chores []chore) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now, clock, limits := time.Now(), d.post.Now(), d.table.Cache
	d.nextLook = now.Add(longestRest)
	var free []*key
	for _, k := range d.keys {
		held, overdue := now.Before(k.heldUntil), limits.Overdue(k.Entry, clock)
		switch current := k.Standing == catalog.Fresh && !overdue; {
		case k.state != idle:
		case !current && (held || d.recent(k, now)):
			if now.Before(k.retryAt) {
				d.lookBy(k.retryAt)
			} else {
				d.queue(k, false)
			}
		case held, k.used.IsZero() && now.Before(d.spared) && !limits.Overdue(k.Entry, clock.Add(-spareMargin)):
		case !k.Standing.Answered():
			k.state, chores = tidying, append(chores, chore{key: k, evict: true})
		case overdue || k.Standing == catalog.Stale:
			c := chore{key: k, entry: k.Entry}
			c.entry.Standing = catalog.Expired
			k.state, chores = tidying, append(chores, c)
		default:
			free = append(free, k)
		}
	}
	return append(chores, d.surplus(free)...)
}

// recent reports whether a key that is not current has been used so lately that it is likely to be again.
func (d *desk) recent(k *key, now time.Time) bool {
	if k.Standing == catalog.Fresh {
		return k.useClock.After(k.Since.Add(d.table.Cache.MaxAge / 2))
	}
	return k.pause != 0 && now.Sub(k.used) < outageMemory
}

// unheld leaves out the chores for keys that this node's queries hold, although it has yet to report that.
func (d *desk) unheld(chores []chore) []chore {
	if len(chores) == 0 {
		return nil
	}
	held := map[string]bool{}
	for values := range d.post.Held(d.table.ID) {
		held[string(catalog.AppendKey(nil, values))] = true
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.DeleteFunc(chores, func(c chore) bool {
		if held[c.bytes] {
			c.heldUntil = time.Now().Add(session.HoldFor(len(held)))
			d.release(c.key)
		}
		return held[c.bytes]
	})
}

// release ends the tidying of a key, and reports whether it has been wanted meanwhile.
func (d *desk) release(k *key) (wanted bool) {
	if k.state, wanted, k.again = idle, k.again, false; wanted {
		d.queue(k, true)
	}
	return wanted
}

// surplus returns the eviction of those of some free keys that were used longest ago, as far as the table is past its limit.
func (d *desk) surplus(free []*key) (chores []chore) {
	excess := -d.table.Cache.MaxKeys
	for _, k := range d.keys {
		if k.Standing.Answered() { // or else misses would empty the table during an outage
			excess++
		}
	}
	if excess <= 0 {
		return nil
	}
	slices.SortFunc(free, func(a, b *key) int { return a.used.Compare(b.used) })
	for _, k := range free[:min(excess, len(free))] {
		k.state, chores = tidying, append(chores, chore{key: k, evict: true})
	}
	return chores
}

// tidy does some chores. If it fails, the next look finds them again.
func (d *desk) tidy(s *session.Session, chores []chore) {
	var evicted []value.Row
	err := s.Transact(d.life, func() (err error) {
		for i := 0; i < len(chores) && err == nil; i++ {
			if c := chores[i]; !c.evict {
				err = s.Store(d.table.Cache.Roster, c.Key, c.entry.Row())
			} else if err = d.Evict(s, c.Key); err == nil {
				err = s.Store(d.table.Cache.Roster, c.Key, "")
				evicted = append(evicted, c.Key)
			} else if errors.Is(err, ErrSpared) {
				chores[i].evict, chores[i].spared, err = false, true, nil
			}
		}
		return err
	})
	if err == nil && evicted != nil && d.Evicted != nil {
		d.Evicted(evicted)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	rows, roster, failure := d.post.Cached(d.table)
	for _, c := range chores {
		if c.spared {
			c.used = time.Now()
		}
		if failure == nil {
			c.read(roster)
		}
		if failure == nil && c.Standing == catalog.Stale {
			c.answer(rows, roster, nil)
			c.again = true // it has yet to be tried
		}
		if !d.release(c.key) && c.evict && err == nil {
			delete(d.keys, c.bytes)
		}
	}
}
