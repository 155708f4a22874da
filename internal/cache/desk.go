package cache

import (
	"context"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// desk is the work for one table in one tenure. All that it knows beyond the roster, nodes will tell the next one again.
type desk struct {
	Supply
	life  context.Context
	post  *session.Post
	table *catalog.Relation

	queued  chan struct{} // rings for the workers
	untidy  chan struct{} // rings for tend
	spared  time.Time     // until when the keys that it found may be held by nodes that have yet to say so
	reports sync.Mutex    // keeps those to the Supply in order

	mu       sync.Mutex
	keys     map[string]*key // by their bytes: those in the roster, and those on their way there
	urgent   []*key          // that something is waiting for; those that are not queued any more are passed over
	leisure  []*key          // likewise, the rest
	excused  []*key          // that are to be marked stale without a try
	failures int             // of fetches in a row that had a key which had not failed before
	failedAt time.Time
	trouble  error // the last of those
	nextLook time.Time
}

// key is what a desk knows of one. Only whoever is fetching or tidying it may change its entry.
type key struct {
	catalog.Entry // as it is committed

	bytes  string
	state  state
	rushed bool // it is queued as urgent
	again  bool // it has been wanted while it was being tidied

	used      time.Time // last, or zero if not in this tenure
	useClock  time.Time // the same on the database's clock
	heldUntil time.Time

	pause   time.Duration // since its last failure; 0 after a success
	retryAt time.Time
	waiters []waiter
}

type state uint8

const (
	idle state = iota
	queued
	fetching
	tidying
)

// request is a want that is being waited for.
type request struct {
	rows []value.Row
	left int
	err  error
	done chan struct{}
}

type waiter struct {
	*request
	place int
}

// outageMemory is how long a source that has failed is taken to be down, unless it answers. It outlasts the pause between tries.
const outageMemory = 2 * longestPause

func newDesk(life context.Context, post *session.Post, r *catalog.Relation, supply Supply) (*desk, error) {
	d := &desk{
		Supply: supply, life: life, post: post, table: r, keys: map[string]*key{},
		queued: make(chan struct{}, 1), untidy: make(chan struct{}, 1),
	}
	_, roster, err := post.Cached(r)
	if err != nil {
		return nil, err
	}
	roster.Scan(0, table.Span{}, false, func(row value.Row) bool {
		d.find(value.Pack(row.AppendValues(nil)[:len(r.Indexes[0].Parts)]...)).read(roster)
		return true
	})
	d.spared = time.Now().Add(session.HoldFor(len(d.keys)))
	return d, nil
}

func (d *desk) find(values value.Row) *key {
	bytes := catalog.AppendKey(nil, values)
	k := d.keys[string(bytes)]
	if k == nil {
		k = &key{Entry: catalog.Entry{Key: values}, bytes: string(bytes)}
		d.keys[k.bytes] = k
	}
	return k
}

func (k *key) read(roster table.Reader) {
	entry := catalog.EntryOf(roster.Get(0, []byte(k.bytes)), k.Key.Len())
	k.Standing, k.Since, k.Trouble = entry.Standing, entry.Since, entry.Trouble
}

// down reports whether it is of no use to wait for the source where there is an old answer.
func (d *desk) down(now time.Time) bool { return d.failures > 0 && now.Sub(d.failedAt) < outageMemory }

// want implements session.Desk.
func (d *desk) want(ctx context.Context, w *txn.Want) ([]value.Row, error) {
	r, err := d.note(w)
	if err != nil || r == nil {
		return nil, err
	}
	select {
	case <-r.done:
		return r.rows, r.err
	case <-d.life.Done():
		return nil, txn.ErrMoved // to the next desk
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// note queues what is missing of a want. It returns the request if that is to be waited for, which it must not be for no keys.
func (d *desk) note(w *txn.Want) (r *request, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	rows, roster, err := d.post.Cached(d.table)
	if err != nil {
		return nil, err
	} else if w.Wait {
		r = &request{rows: make([]value.Row, 2*len(w.Keys)), left: len(w.Keys), done: make(chan struct{})}
	}
	now, clock := time.Now(), d.post.Now()
	for place, values := range w.Keys {
		k := d.find(values)
		if k.used, k.useClock = now, clock; now.Add(w.Hold).After(k.heldUntil) {
			k.heldUntil = now.Add(w.Hold)
		}
		current := k.Standing.Usable() && !d.table.Cache.Overdue(k.Entry, clock)
		excused := k.Standing.Answered() && d.down(now)
		if w.Wait {
			if k.waiters = append(k.waiters, waiter{r, place}); (current || excused) && k.state != tidying {
				k.answer(rows, roster, nil)
			}
		}
		switch {
		case k.state == tidying:
			k.again = true
		case current:
		case excused && k.Standing == catalog.Expired && k.state == idle:
			k.state, d.excused = tidying, append(d.excused, k)
			bell.Ring(d.untidy)
		case k.waiters != nil || !now.Before(k.retryAt):
			d.queue(k, k.waiters != nil || !k.Standing.Usable() && k.pause == 0)
		}
	}
	return r, nil
}

func (d *desk) queue(k *key, urgent bool) {
	switch {
	case k.state != idle && k.state != queued, k.state == queued && (k.rushed || !urgent):
		return
	case urgent:
		d.urgent = append(d.urgent, k)
	default:
		d.leisure = append(d.leisure, k)
	}
	k.state, k.rushed = queued, urgent
	bell.Ring(d.queued)
}

// answer gives those who wait for a key its rows, or else an error.
func (k *key) answer(rows, roster table.Reader, err error) {
	for _, w := range k.waiters {
		if err != nil {
			w.err = err
		} else {
			w.rows[2*w.place], w.rows[2*w.place+1] = roster.Get(0, []byte(k.bytes)), rows.Get(0, []byte(k.bytes))
		}
		if w.left--; w.left == 0 {
			close(w.done)
		}
	}
	k.waiters = nil
}
