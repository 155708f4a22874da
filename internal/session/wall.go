package session

import (
	"sync"
	"time"
)

const (
	// slewPercent is the pace of the log's clock while the system's is behind it.
	slewPercent = 95
	// maxStall is the longest gap between two readings of a running database. After a longer one, either the process
	// was stopped or the system's clock was set forward.
	maxStall = 5 * time.Second
)

// wallClock is the time that goes in the log, in microseconds since 1970. It is the system's, unless that steps back:
// then it goes on a little slowly until the two meet. Standing still instead would hold up every timer, and put
// events that are minutes apart in one instant.
type wallClock struct {
	read    func() (system, steady int64)
	stalled func()

	mu           sync.Mutex
	last         int64 // that it gave
	base, steady int64 // its time and the steady clock's, when it was last set
}

// systemTime returns what reads the system's clock, and a steady one that is never set.
func (db *Database) systemTime() func() (system, steady int64) {
	start := time.Now()
	return func() (int64, int64) {
		now := time.Now()
		return db.skewed(now).UnixMicro(), now.Sub(start).Microseconds()
	}
}

func (db *Database) skewed(now time.Time) time.Time {
	if db.config.Skew == nil {
		return now
	}
	return now.Add(db.config.Skew())
}

// newWallClock returns a clock that is no earlier than the log's.
func newWallClock(read func() (system, steady int64), logged int64, stalled func()) *wallClock {
	system, steady := read()
	start := max(system, logged)
	return &wallClock{read: read, stalled: stalled, last: start, base: start, steady: steady}
}

func (w *wallClock) now() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	system, steady := w.read()
	now := w.base + (steady-w.steady)*slewPercent/100
	if system >= now {
		now, w.base, w.steady = system, system, steady
	}
	if now-w.last > maxStall.Microseconds() {
		w.stalled()
	}
	w.last = now
	return now
}
