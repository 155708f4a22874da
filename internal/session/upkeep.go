package session

import (
	"time"

	"github.com/heddledb/heddle/internal/baton"
	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
)

const (
	// patience is how long upkeep waits for a lock while sessions wait for it. The holder may be one of them.
	patience = 250 * time.Millisecond
	// retryPause is how long work rests that has met a lock or a failure.
	retryPause = 100 * time.Millisecond
	// roundPause separates rounds in the background, so that a stream of commits is looked after in batches.
	roundPause = 10 * time.Millisecond
)

// upkeep does the writing that commits and the clock call for, in ordinary transactions: it deletes rows that have
// expired, stores the events of rules into tables, and starts listeners. What is due is read from the engine each time
// and never remembered, so a restart loses none of it.
//
// A session sees to what its own commit calls for before it replies. The rest is left to the background.
type upkeep struct {
	*tenure
	wake chan struct{}

	inherited map[catalog.ID]uint64 // the last position in each queue as the tenure began

	turn      baton.Mutex // held by whoever does the work, and guards what follows
	receiver  *receiver
	listeners map[catalog.ID]*listener
	stalled   map[catalog.ID]bool // the rules that persist has taken over, and the listeners that are at work
}

func newUpkeep(t *tenure) *upkeep {
	return &upkeep{
		tenure: t, wake: make(chan struct{}, 1), receiver: t.newReceiver(patience), stalled: map[catalog.ID]bool{},
		listeners: map[catalog.ID]*listener{}, inherited: t.db.engine.Backlogged(),
	}
}

// ownSession returns a session for the database's own use, which waits only so long for a lock.
func (t *tenure) ownSession(lockTimeout time.Duration) *Session {
	s := t.newSession()
	s.ctx, s.txn.LockTimeout, s.router.receives = t.life, lockTimeout, true
	return s
}

// follow is called after a session's commit, which holds no lock any more. Whoever has the turn does the work of
// all that are waiting for it, so they share its syncs.
func (u *upkeep) follow(position uint64) {
	expiring, manual := len(u.db.engine.Catalog().Expiring()) > 0, u.db.config.ManualClock
	due := expiring && manual || u.db.engine.QueuedSince(position)
	if due && u.work(manual) != forEver || expiring && !manual {
		u.poke()
	}
}

// poke makes the background look at what is due.
func (u *upkeep) poke() { bell.Ring(u.wake) }

// run is the background. It ends with the tenure, but not before whoever has the turn, who may start a chore.
func (u *upkeep) run() {
	for u.life.Err() == nil {
		wait := u.work(true)
		if u.db.announce(); wait > 0 {
			u.sleep(roundPause, nil)
			u.sleep(wait-roundPause, u.wake)
		}
	}
	u.turn.Lock()
	defer u.turn.Unlock()
	u.receiver.Close()
}

// work does a round of what is due, and returns how long it is until more may be. The manual clock stands still
// meanwhile, so under it the rounds go on until nothing is left.
func (u *upkeep) work(expiry bool) time.Duration {
	u.turn.Lock()
	defer u.turn.Unlock()
	for u.active() {
		expired := forEver
		if expiry {
			expired = u.receiver.expire()
		}
		wrote, drained := u.drain()
		if wrote && expiry { // a new row may be the next to expire
			expired = 0
		}
		if wait := min(expired, drained); wait > 0 || !u.db.config.ManualClock {
			return wait
		}
	}
	return forEver
}

// sleep returns after a time, on a signal, or when the tenure is over.
func (t *tenure) sleep(d time.Duration, signal <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-signal:
	case <-t.life.Done():
	}
}
