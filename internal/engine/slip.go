package engine

import (
	"time"

	"github.com/heddledb/heddle/internal/catalog"
)

// An engine that has no log can be given events and time directly, for the price of its lock alone. They change no
// table, so no transaction need know of them, and they take no position.

// Slip is called under the lock with the engine's clock. It returns the time to move to and the events that follow, or
// false to give nothing after all.
type Slip func(clock int64) (to int64, events []Event, ok bool)

// Slip applies a slip if the definitions are still those given and nobody is changing them. No query may be Merged,
// as a dispatch needs a position of its own. If the events are for a stream with a time column, that is given too, and
// must have a source and room. It returns the engine's position, and whether it did.
func (e *Engine) Slip(under *catalog.Catalog, timed catalog.ID, slip Slip) (position uint64, done bool, err error) {
	e.mu.Lock()
	defer e.unlockOrStop(&err)
	if e.barred > 0 || e.ended != nil || e.Catalog() != under || len(e.portions) > 0 {
		return 0, false, nil
	} else if timed != 0 {
		if linked, _ := e.admit(timed); !linked {
			return 0, false, nil
		}
	}
	to, events, ok := slip(e.clock)
	if !ok {
		return 0, false, nil
	}
	position, done, e.stepped = e.position, true, time.Time{}
	weight := e.countCommit(nil, events)
	if weight > 0 {
		e.now()
	}
	if e.graph.NextEpoch(); to > e.clock {
		e.advance(to)
	}
	if err = e.finish(events); weight > 0 {
		e.timeCommit(events, e.now(), weight)
	}
	return position, done, err
}

// Bar counts those who may change the definitions, or stop doing so. While there are any, nothing slips in.
func (e *Engine) Bar(change int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.barred += change
}
