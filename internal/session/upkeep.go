package session

import (
	"sync"
	"time"
)

const (
	// patience is how long upkeep waits for a lock while sessions wait for it. The holder may be one of them.
	patience = 250 * time.Millisecond
	// retryPause is how long work rests that has met a lock or a failure.
	retryPause = 100 * time.Millisecond
	// roundPause separates rounds in the background, so that a stream of commits is looked after in batches.
	roundPause = 10 * time.Millisecond
)

// upkeep does the writing that commits and the clock call for, in ordinary transactions. What is due is read
// from the engine each time and never remembered, so a restart loses none of it.
//
// A session sees to what its own commit calls for before it replies. The rest is left to the background.
type upkeep struct {
	db   *Database
	wake chan struct{}

	turn    sync.Mutex // held by whoever does the work, and guards what follows
	session *Session
}

func newUpkeep(db *Database) *upkeep {
	return &upkeep{db: db, wake: make(chan struct{}, 1), session: db.ownSession(patience)}
}

// ownSession returns a session for the database's own use, which waits only so long for a lock.
func (db *Database) ownSession(lockTimeout time.Duration) *Session {
	s := db.newSession()
	s.ctx, s.txn.LockTimeout = db.life, lockTimeout
	return s
}

// follow is called after a session's commit, which holds no lock any more.
func (u *upkeep) follow() {
	expiring, manual := len(u.db.engine.Catalog().Expiring()) > 0, u.db.config.ManualClock
	if expiring && (!manual || u.work(manual) != forEver) {
		u.poke()
	}
}

// poke makes the background look at what is due.
func (u *upkeep) poke() {
	select {
	case u.wake <- struct{}{}:
	default:
	}
}

// run is the background. It ends with the database.
func (u *upkeep) run() {
	for u.db.life.Err() == nil {
		if wait := u.work(true); wait > 0 {
			u.db.sleep(roundPause, nil)
			u.db.sleep(wait-roundPause, u.wake)
		}
	}
}

// work does a round of what is due, and returns how long it is until more may be. The manual clock stands still
// meanwhile, so under it the rounds go on until nothing is left.
func (u *upkeep) work(expiry bool) time.Duration {
	u.turn.Lock()
	defer u.turn.Unlock()
	for u.db.life.Err() == nil {
		wait := forEver
		if expiry {
			wait = u.session.expire()
		}
		if !u.db.config.ManualClock || wait > 0 {
			return wait
		}
	}
	return forEver
}

// sleep returns after a time, on a signal, or when the database is closed.
func (db *Database) sleep(d time.Duration, signal <-chan struct{}) {
	select {
	case <-time.After(d):
	case <-signal:
	case <-db.life.Done():
	}
}

// transact commits what some work does, unless it fails. It is for the database's own sessions.
func (s *Session) transact(work func() error) (err error) {
	defer s.txn.Rollback()
	defer s.contain(&err)
	s.began = s.now()
	s.statementTime = s.began
	if err := work(); err != nil {
		return err
	}
	return s.txn.Commit()
}
