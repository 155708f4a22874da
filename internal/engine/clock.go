package engine

import "github.com/heddledb/heddle/internal/temporal"

const never = temporal.Never

// advance moves the log's clock, unless it is there already, and fires each timer on the way at its own instant.
// It stops wherever a logged timeline may move, so that one leap does the same as many small ones.
func (e *Engine) advance(to int64) {
	clock := e.graph.Clock
	for e.clock = max(e.clock, to); ; {
		stop := min(e.clock, e.nextMove(true))
		for len(e.emitted) == 0 && e.graph.Advance(clock, stop) {
		}
		e.relay()
		if e.settle(); clock.Now() == e.clock && clock.Deadline() > e.clock {
			return
		}
	}
}

// nextMove returns when on the clock, with no more events, a timeline may next reach an event or a timer.
func (e *Engine) nextMove(onlyLogged bool) int64 {
	wake := never
	for _, t := range e.timelines {
		if due := t.next(); due != never && (t.logged || !onlyLogged) {
			wake = min(wake, t.wakeFor(due, e.graph.Clock.Now()))
		}
	}
	return wake
}

// settle brings every timeline as far as it may go. One can move another by way of a rule, but never itself.
func (e *Engine) settle() {
	for _, t := range e.timelines {
		if !t.InUse() {
			e.dropIdleTimelines()
			break
		}
	}
	for next, settled := 0, 0; settled < len(e.timelines); settled++ {
		if e.catchUp(e.timelines[next]) {
			settled = 0
		}
		if next++; next == len(e.timelines) {
			next = 0
		}
	}
}

// occur takes a commit's events, each as a step of its own.
func (e *Engine) occur(events []Event) {
	for _, event := range events {
		if event.Stream == 0 {
			e.advance(event.Clock)
		} else if s := e.streams[event.Stream]; s != nil { // its own transaction may have dropped it
			e.dispatches.number = event.Number
			e.send(s, event.Row, 0)
			e.relay()
			e.settle()
		}
	}
}

// rest ends some work: it forgets old history, and works out when there will be more to do.
func (e *Engine) rest() {
	if e.failed != nil {
		e.spreadFailures()
	}
	if len(e.taps) > 0 {
		e.flushTaps()
	}
	wake := e.graph.Clock.Deadline()
	if len(e.timelines) > 0 {
		wake = min(wake, e.nextMove(false))
	}
	for _, s := range e.retaining {
		wake = min(wake, s.forget(e.clock))
	}
	if was := e.wake.Load(); wake != was {
		if e.wake.Store(wake); wake < was && e.config.Alarm != nil {
			e.config.Alarm()
		}
	}
}

// Wake returns the time from which a commit, even an empty one, may fire a timer. It is temporal.Never if there is none.
func (e *Engine) Wake() int64 { return e.wake.Load() }

// ManualClock reports whether the clock moves only when it is told to.
func (e *Engine) ManualClock() bool { return e.config.ManualClock }
