package engine

import "github.com/heddledb/heddle/internal/temporal"

const never = temporal.Never

// advance moves the log's clock, unless it is there already, and fires each timer on the way at its own instant.
func (e *Engine) advance(to int64) {
	for e.clock = max(e.clock, to); e.graph.Advance(e.graph.Clock, e.clock); {
		e.relay()
	}
	e.settle()
}

// settle brings every timeline as far as it may go. One can move another, by way of a rule.
func (e *Engine) settle() {
	if len(e.timelines) == 0 {
		return
	}
	e.dropIdleTimelines()
	for moved := true; moved; {
		moved = false
		for _, t := range e.timelines {
			moved = e.catchUp(t) || moved
		}
	}
}

// occur takes a commit's events, each as a step of its own.
func (e *Engine) occur(events []Event) {
	for _, event := range events {
		if event.Stream == 0 {
			e.advance(event.Clock)
		} else if s := e.streams[event.Stream]; s != nil { // its own transaction may have dropped it
			e.send(s, event.Row, 0)
			e.relay()
			e.settle()
		}
	}
}

// rest ends some work: it forgets old history, and works out when there will be more to do.
func (e *Engine) rest() {
	wake := e.graph.Clock.Deadline()
	for _, t := range e.timelines {
		if due := t.next(); due != never {
			wake = min(wake, t.wakeFor(due, e.clock))
		}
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
