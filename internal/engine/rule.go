package engine

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// rule sends a query's events to a stream: it is a derived stream, or a continuous INSERT into another.
type rule struct {
	engine   *Engine
	relation *catalog.Relation
	kept     *flow.Kept
	sources  []flow.Source
	width    int // of its events, without any hidden columns
	failure  error
}

// emission is an event that a rule has given and its stream has yet to take.
type emission struct {
	rule *rule
	row  value.Row
	at   int64
}

// keepRule starts a rule that is new or was suspended, or notes its new name.
func (e *Engine) keepRule(r *catalog.Relation) error {
	if running := e.rules[r.ID]; running != nil {
		running.relation = r
		return nil
	}
	q, fields, err := e.prepareKept(r)
	if err != nil {
		return err
	}
	if r.Derived() {
		e.streams[r.ID].producer = e.timelineOf(q, true)
	}
	u := &rule{engine: e, relation: r, sources: q.Sources(), width: len(fields)}
	kept, result, err := e.start(q, u, true, e.inheritance(r, q))
	if err != nil {
		return err
	}
	u.kept, u.failure, e.rules[r.ID] = kept, result.Failure, u
	u.tellReaders()
	return nil
}

// tellReaders passes the failure of a derived stream's query on to those that read the stream. A stream that rules
// insert into has other sources, and goes on.
func (u *rule) tellReaders() {
	e, cause := u.engine, u.failure
	if !u.relation.Derived() {
		return
	}
	if u.kept.Halted() {
		halt := sqlerr.From(cause)
		cause = sqlerr.New(halt.Code, "stream %q has stopped: %s", u.relation.Name, halt.Message).
			WithHint("CREATE OR REPLACE STREAM starts it again, with the same query or a better one.")
	}
	e.graph.Stop(u.relation.ID, cause, e.timelinesOf(e.streams[u.relation.ID]))
}

// timelinesOf returns those on which a stream may be read.
func (e *Engine) timelinesOf(s *stream) []*flow.Timeline {
	timelines := []*flow.Timeline{e.graph.Clock}
	for _, t := range s.readers {
		timelines = append(timelines, t.Timeline)
	}
	return timelines
}

// spreadFailures follows the events that the failed rules gave before. One failure may cause more.
func (e *Engine) spreadFailures() {
	for i := 0; i < len(e.failed); i++ {
		if u := e.failed[i]; e.rules[u.relation.ID] == u {
			u.tellReaders()
		}
	}
	e.failed = nil
}

// Receive implements flow.Sink.
func (u *rule) Receive(events []table.Change, failure error) {
	e := u.engine
	if failure != nil && u.failure == nil {
		e.failed = append(e.failed, u)
	}
	u.failure = failure
	for _, event := range events {
		e.builder.Begin(catalog.FirstEventSlot + u.width)
		e.builder.Skip(catalog.FirstEventSlot)
		e.builder.Copy(event.Row, 0, u.width)
		row := e.builder.Row()
		for range event.Weight {
			e.emitted = append(e.emitted, emission{u, row, u.kept.Timeline().Now()})
		}
	}
}

// Skip implements flow.Skipper.
func (u *rule) Skip(cause error) { u.engine.noteError(nameOf(u.relation), cause) }

// maxCascade is how many events may follow from one step, beyond what there would be if each rule gave as many as the
// largest step on the way. Rules that multiply each other's events could otherwise hold up the engine for ever, and
// every replay of its log.
const maxCascade = 1_000_000

var errCascade = sqlerr.New(sqlerr.ProgramLimitExceeded,
	"a chain of rules has multiplied one event into more than %d, and the rest of them are lost", maxCascade)

// relay gives the events of rules to their streams, and those that they cause, which end as there is no cycle.
// The events of one step go in the order in which their rules were made.
func (e *Engine) relay() {
	if len(e.emitted) == 0 {
		return
	}
	for next, sorted, largest := 0, 0, 0; next < len(e.emitted); next++ {
		slices.SortStableFunc(e.emitted[sorted:], func(a, b emission) int {
			return cmp.Compare(a.rule.relation.ID, b.rule.relation.ID)
		})
		sorted, largest = len(e.emitted), max(largest, len(e.emitted)-sorted)
		if sorted > maxCascade+largest*len(e.rules) {
			abandon(e.emitted[next:])
			break
		}
		e.deliver(e.emitted[next])
	}
	if clear(e.emitted); cap(e.emitted) > reusedChanges {
		e.emitted = nil
	}
	e.emitted = e.emitted[:0]
}

// abandon tells each rule, once, that its events will not be delivered.
func abandon(events []emission) {
	told := map[*rule]bool{}
	for _, event := range events {
		if !told[event.rule] {
			told[event.rule] = true
			event.rule.Skip(errCascade)
		}
	}
}
