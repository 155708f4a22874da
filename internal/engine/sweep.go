package engine

import (
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/feed"
)

// Sweep frees the subscriptions whose readers have not come back, revives those that are suspended, and
// refreshes the system views that are being watched. Call it every second or so.
func (e *Engine) Sweep() {
	e.mu.Lock()
	now, lingering, suspended := e.config.Now(), slices.Collect(maps.Keys(e.lingering)), e.suspended
	e.suspended = nil
	e.forgetPast(now)
	e.reportTally()
	e.tally.sinceSweep = 0
	e.mu.Unlock()

	slices.Sort(lingering)
	inTurns(e, lingering, func(names []uint64) error {
		for _, name := range names {
			if since, ok := e.lingering[name]; ok && now.Sub(since) > feed.Linger {
				e.unsubscribe(e.subscriptions[name])
			}
		}
		return nil
	})
	for _, s := range suspended {
		e.reviveNow(s)
	}
	e.refreshWatched()
}

// turnSize is how many subscriptions or rows a chore deals with before it lets commits in, which takes
// about a millisecond.
const turnSize = 256

// inTurns does work on items, and holds the lock for only a few at a time.
func inTurns[T any](e *Engine, items []T, work func([]T) error) {
	for turn := range slices.Chunk(items, turnSize) {
		_ = e.locked(func() error { return work(turn) }) // Err reports it
	}
}
