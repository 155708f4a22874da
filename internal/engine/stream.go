package engine

import (
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// stream is the logged state of a stream. Its table is the history that it retains.
type stream struct {
	*stored
	events, late int64 // so far

	// If its events say when they happened:
	watermark int64 // an event before it is late; it is as of heard
	heard     int64 // when its silence began
	link      link
	cutOff    bool // it is disconnected, or a stream that feeds it is, so its silence says nothing

	feeders  []*stream   // those that its query or its rules read
	depth    int         // greater than theirs
	producer *timeline   // of a derived stream whose query runs on event time
	readers  []*timeline // besides the clock's
	outlets  []*outlet   // that pass its events on as they arrive

	arrivals []*publication // that pass its events on as they come
}

func (s *stream) hasEventTime() bool { return s.relation.Timing.Slot != 0 || s.producer != nil }

// quietFrom is when a stream's own time starts to go on with the clock.
func (s *stream) quietFrom() int64 {
	if idle := s.relation.Timing.Idle; idle > 0 && !s.cutOff {
		return s.heard + idle.Microseconds()
	}
	return never
}

// progress returns the time before which a stream will have no more events, and whether that is only because it
// is quiet. A quiet stream's time goes on from where it stood, without making up for the wait: otherwise the next
// event would be late if its journey took any longer than that of the last.
func (s *stream) progress(clock int64) (watermark int64, quiet bool) {
	switch {
	case s.producer != nil:
		return s.producer.Now(), s.producer.quiet
	case !s.hasEventTime():
		return clock, false
	case clock < s.quietFrom():
		return s.watermark, false
	case s.watermark == flow.Dawn:
		return flow.Dawn, true
	}
	return s.watermark + clock - s.quietFrom(), true
}

// hear fixes the watermark where it has got to, and counts the stream's silence from now.
func (s *stream) hear(clock int64) {
	s.watermark, _ = s.progress(clock)
	s.heard = clock
}

// retime precedes a change of options. A longer idle time must not take back what silence has moved already.
func (s *stream) retime(to catalog.Timing, clock int64) {
	if clock >= s.quietFrom() && (to.Idle == 0 || to.Idle > s.relation.Timing.Idle) {
		s.hear(clock)
	}
}

// CheckTime refuses an event for a stream with a time column if that holds no time, or one so far ahead of the
// present that the events to come would be late.
func CheckTime(r *catalog.Relation, event value.Row, present int64) error {
	column, v := &r.Columns[r.Timing.Slot], event.Get(r.Timing.Slot)
	if v.IsNull() {
		return sqlerr.New(sqlerr.NotNullViolation, "an event of stream %q has NULL for its time %q", r.Name, column.Name)
	}
	at, limit := temporal.TimeOf(v, column.Type), r.Timing.MaxAhead
	if flow.Dawn < at && at < dusk && (limit == 0 || at-present <= limit.Microseconds()) {
		return nil
	}
	text := value.AppendText(nil, v, column.Type, time.UTC)
	if at <= flow.Dawn || at >= dusk {
		return sqlerr.New(sqlerr.DatetimeFieldOverflow, "the time %s is out of range for stream %q", text, r.Name).
			WithHint("It must be in the years 1 to 9999. An integer is milliseconds since 1970.")
	}
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, "the time %s is too far in the future for stream %q", text, r.Name).
		WithDetail("It is more than %s ahead of the clock, and would make the events until then late.", limit).
		WithHint("Check the sender's clock and time zone, or raise the stream's max_ahead.")
}

// dusk is the start of the year 10,000.
const dusk = 253_402_300_800 * value.MicrosPerSecond

// deliver sends an event that a rule has given. No transaction has checked it.
func (e *Engine) deliver(event emission) {
	s := e.streams[event.rule.relation.Feeds()]
	if s == nil { // it has been dropped, and the rule is a merge that has yet to adopt that
		return
	} else if s.relation.Timing.Slot != 0 {
		if err := CheckTime(s.relation, event.row, max(e.graph.Clock.Now(), event.at)); err != nil {
			event.rule.Skip(err)
			return
		}
	}
	e.send(s, event.row, event.at)
}

// send takes in an event. That of a derived stream has the time of its query.
func (e *Engine) send(s *stream, event value.Row, at int64) {
	clock, from := e.graph.Clock.Now(), flow.Source{Stream: s.relation.ID}
	if s.producer == nil {
		at = clock
	}
	if timing := &s.relation.Timing; timing.Slot != 0 {
		at = temporal.TimeOf(event.Get(timing.Slot), s.relation.Columns[timing.Slot].Type)
		s.hear(clock)
		from.Late, s.watermark = at < s.watermark, max(s.watermark, at-timing.Lateness.Microseconds())
		e.graph.Send(e.graph.Clock, flow.Source{Stream: from.Stream, Late: true, All: true}, event)
	}
	e.retain(s, event, at)
	for _, o := range s.outlets {
		o.arrive(event)
	}
	for _, p := range s.arrivals {
		p.arrive(event)
	}
	if from.Late {
		s.late, at = s.late+1, s.watermark
	}
	for _, t := range s.readers {
		t.hold(from, event, at)
	}
	if from.Late || !s.hasEventTime() {
		e.graph.Send(e.graph.Clock, from, event)
	}
}

// retain counts an event, and adds it to the history if its stream has any.
func (e *Engine) retain(s *stream, event value.Row, at int64) {
	if s.events++; s.relation.Timing.Retention > 0 {
		e.values = event.AppendValues(e.values[:0])
		e.values[catalog.EventTimeSlot], e.values[catalog.EventNumberSlot] = value.Int(at), value.Int(s.events)
		_, _ = s.rows.Apply(table.Write{Row: value.Pack(e.values...)}) // its key is plain columns
	}
}

// forgetDelay lets history outlast its retention on an idle server, so that forgetting takes few commits.
const forgetDelay = value.MicrosPerSecond

// forget drops the history that has passed its retention, and returns when on the clock to look again.
func (s *stream) forget(clock int64) int64 {
	now, _ := s.progress(clock)
	retention := s.relation.Timing.Retention.Microseconds()
	for s.rows.Len() > 0 {
		var oldest value.Row
		s.rows.Scan(0, table.Span{}, false, func(row value.Row) bool { oldest = row; return false })
		at := oldest.Get(catalog.EventTimeSlot)
		if due := at.Int() + retention; retention > 0 && due > now {
			return s.wakeFor(due+forgetDelay, clock)
		}
		key := value.AppendKey(value.AppendKey(nil, at), oldest.Get(catalog.EventNumberSlot))
		_, _ = s.rows.Apply(table.Write{Key: string(key)})
	}
	return never
}

// wakeFor returns the next time on the clock at which, with no more events, a stream may have reached a time of its own.
func (s *stream) wakeFor(due, clock int64) int64 {
	switch quiet := s.quietFrom(); {
	case s.producer != nil:
		return s.producer.wakeFor(due, clock)
	case !s.hasEventTime():
		return later(due, clock)
	case quiet > clock:
		return quiet
	case s.watermark == flow.Dawn:
		return never
	}
	return later(s.quietFrom()+due-s.watermark, clock)
}

// later returns a time if it is after the clock, else never.
func later(at, clock int64) int64 {
	if at <= clock {
		return never
	}
	return at
}
