package session

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// lookout knows which of a session's subscriptions have something to fetch, so that WAIT costs nothing for the others.
// It tells of each once, and watches it again after its next FETCH.
type lookout struct {
	signal chan struct{}

	mu      sync.Mutex
	roused  bool
	watched map[*Portal]bool
	ready   map[*Portal]bool // a FETCH or a CLOSE takes one out, so nothing piles up for a client that waits no more
}

var waitFields = []value.Field{
	{Name: "cursor", Type: value.Text.Type()}, {Name: "events", Type: value.Bool.Type()}, {Name: "durable", Type: value.Bool.Type()},
}

// meet tells of a new subscription even if it has nothing, so that its client learns its kind. It may be called as watch may.
func (l *lookout) meet(p *Portal) {
	if _, live := p.rows.(*Subscription); l != nil && live {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.ready[p] = true
		l.wake()
	}
}

// watch may be called on nil, and for any portal.
func (l *lookout) watch(p *Portal) {
	live, ok := p.rows.(*Subscription)
	if l == nil || !ok {
		return
	}
	l.mu.Lock()
	l.watched[p] = true
	l.retract(p)
	l.mu.Unlock()
	live.reader.Notify(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.watched[p] {
			delete(l.watched, p)
			l.ready[p] = true
			l.wake()
		}
	})
}

// forget may be called on nil.
func (l *lookout) forget(p *Portal) {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.watched, p)
		l.retract(p)
	}
}

// retract takes a portal out of those that are ready, and the signal with the last of them. The caller holds the lock.
func (l *lookout) retract(p *Portal) {
	if delete(l.ready, p); len(l.ready) == 0 && !l.roused {
		l.hush()
	}
}

func (l *lookout) hush() {
	select {
	case <-l.signal:
	default:
	}
}

// rouse is WAKE.
func (l *lookout) rouse() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.roused = true
	l.wake()
}

func (l *lookout) wake() { bell.Ring(l.signal) }

// take returns the portals that are ready, by name.
func (l *lookout) take() []*Portal {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.hush()
	ready := slices.SortedFunc(maps.Keys(l.ready), func(a, b *Portal) int { return strings.Compare(a.name, b.name) })
	l.ready, l.roused = map[*Portal]bool{}, false
	return ready
}

func (s *Session) wait(statement *sql.Wait, p *Prepared, args []value.Value, client Client) (Outcome, error) {
	options := option.Read(statement.Options, p.Params, args)
	timeout := options.Duration("timeout", forEver)
	if err := options.Err(); err != nil {
		return Outcome{}, err
	}
	if s.lookout == nil {
		s.lookout = &lookout{signal: make(chan struct{}, 1), watched: map[*Portal]bool{}, ready: map[*Portal]bool{}}
		s.db.lookouts.Store(s.id, s.lookout)
		for _, portal := range s.portals {
			s.lookout.meet(portal)
		}
	}
	if len(s.lookout.signal) == 0 && timeout > 0 {
		if err := client.Flush(); err != nil {
			return Outcome{}, err
		}
		select {
		case <-s.lookout.signal:
		case <-time.After(timeout):
		case <-s.ctx.Done():
			return Outcome{}, context.Cause(s.ctx)
		}
	}

	outcome := Outcome{Command: "WAIT", Counted: true}
	for _, portal := range s.lookout.take() {
		if live, open := portal.rows.(*Subscription); open {
			outcome.Rows++
			err := client.Row([]value.Value{value.String(portal.name), value.Boolean(live.reader.Events()), value.Boolean(live.durable)})
			if err != nil {
				return Outcome{}, err
			}
		}
	}
	return outcome, nil
}

// wake ends a session's present or next WAIT. That does no harm, so anybody may.
func (db *Database) wake(statement *sql.Wake) {
	if id, err := strconv.ParseInt(statement.Session, 10, 32); err == nil {
		if l, waits := db.lookouts.Load(int32(id)); waits {
			l.(*lookout).rouse()
		}
	}
}
