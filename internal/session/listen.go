package session

import (
	"context"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Listen starts a prepared SUBSCRIBE that calls its reader. The result can only be closed. Callback is asked whom to
// call once the columns are known.
func (s *Session) Listen(
	ctx context.Context, p *Prepared, args []value.Value, callback func([]value.Field) (feed.Callee, error),
) (live *Subscription, err error) {
	defer s.contain(&err)
	if p.Durable() {
		return nil, sqlerr.Unsupported("listening to a durable subscription").
			WithHint("Use Subscribe, whose positions can be acknowledged.")
	}
	s.ctx = ctx
	s.db.listening.Do(func() { go s.db.callListeners() })
	return s.subscribe(p, args, callback)
}

// Deliver makes the calls that are due to listeners, unless another goroutine is at that. The caller must hold no lock.
func (db *Database) Deliver() {
	if g := db.gatherer; g != nil && g.promised.Load() {
		defer func() {
			g.promised.Store(false)
			db.announce()
		}()
	}
	db.engine.Outbox.Deliver()
}

// announce leaves those calls to the background.
func (db *Database) announce() {
	if db.engine.Outbox.Pending() {
		bell.Ring(db.news)
	}
}

// callListeners is that background. Close does not wait for it, since a listener may be what calls Close.
func (db *Database) callListeners() {
	for {
		select {
		case <-db.news:
			if !db.gatherer.promised.Load() {
				db.Deliver()
			}
		case <-db.life.Done():
			return
		}
	}
}
