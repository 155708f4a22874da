package engine

import (
	"cmp"
	"math"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// timeline is the time of the queries that read one set of streams, some of which have event time. It holds their
// events back, in order, until the slowest has passed them. All other queries are on the log's clock.
//
// Logged queries share none with local ones, on which what it holds would otherwise depend. Nor do gated ones with
// others: their time stands still while an event waits for a key, so that it still happens at its own.
type timeline struct {
	*flow.Timeline
	logged  bool
	gated   bool
	sources []flow.Source // sorted
	streams []*stream     // for each
	quiet   bool          // so are all its streams

	waiting heldEvents
	held    int64 // so far
	bytes   []int // that are waiting, by source
}

func compareSources(a, b flow.Source) int {
	return cmp.Or(cmp.Compare(a.Stream, b.Stream), cmp.Compare(value.Boolean(a.Late).Int(), value.Boolean(b.Late).Int()))
}

func sourcesOf(q *flow.Query) []flow.Source {
	return slices.SortedFunc(slices.Values(q.Sources()), compareSources)
}

// timelineOf returns the timeline for a query, or nil if it is on the log's clock.
func (e *Engine) timelineOf(q *flow.Query, logged bool) *timeline {
	if !slices.ContainsFunc(q.Sources(), func(s flow.Source) bool { return !s.Late && e.streams[s.Stream].hasEventTime() }) {
		return nil
	}
	sources := sourcesOf(q)
	for _, t := range e.timelines {
		if t.logged == logged && t.gated == q.Gated() && slices.Equal(t.sources, sources) {
			return t
		}
	}
	t := e.newTimeline(sources, logged)
	t.Timeline, t.gated = e.graph.NewTimeline(t.target(e.graph.Clock.Now())), q.Gated()
	for i, s := range t.streams { // what is retained and still ahead of it has yet to happen
		ahead := table.Span{From: string(value.AppendKey(nil, value.Int(t.Now()+1)))}
		s.rows.Scan(0, ahead, false, func(row value.Row) bool {
			if !sources[i].Late {
				t.hold(sources[i], row, row.Get(catalog.EventTimeSlot).Int())
			}
			return !sources[i].Late
		})
	}
	return t
}

func (e *Engine) newTimeline(sources []flow.Source, logged bool) *timeline {
	t := &timeline{logged: logged, sources: sources, bytes: make([]int, len(sources))}
	for _, source := range sources {
		s := e.streams[source.Stream]
		if t.streams = append(t.streams, s); !slices.Contains(s.readers, t) {
			s.readers = append(s.readers, t)
		}
	}
	e.timelines = append(e.timelines, t)
	return t
}

// dropIdleTimelines frees those that no query is on.
func (e *Engine) dropIdleTimelines() {
	e.timelines = slices.DeleteFunc(e.timelines, func(t *timeline) bool {
		for i := 0; i < len(t.streams) && !t.InUse(); i++ {
			t.streams[i].readers = slices.DeleteFunc(t.streams[i].readers, func(other *timeline) bool { return other == t })
		}
		return !t.InUse()
	})
}

// hold queues an event, if it is from one of t's sources.
func (t *timeline) hold(from flow.Source, event value.Row, at int64) {
	if source := slices.Index(t.sources, from); source >= 0 {
		t.held++
		t.put(heldEvent{at, t.held, source, event})
	}
}

func (t *timeline) put(event heldEvent) {
	t.waiting.add(event)
	t.bytes[event.source] += heldEventBytes + len(event.row)
}

// target returns how far t may go: as far as the slowest of its streams. One that is quiet holds up no other, and
// once they all are, the furthest leads.
func (t *timeline) target(clock int64) int64 {
	slowest, furthest := int64(math.MaxInt64), flow.Dawn
	for i, s := range t.streams {
		watermark, quiet := s.progress(clock)
		if t.sources[i].Late {
			continue
		} else if !quiet {
			slowest = min(slowest, watermark)
		}
		furthest = max(furthest, watermark)
	}
	t.quiet = slowest == math.MaxInt64
	return min(slowest, furthest)
}

// wakeFor returns the next time on the clock at which, with no more events, t may have reached a time of its own.
func (t *timeline) wakeFor(due, clock int64) int64 {
	wake := never
	for _, s := range t.streams {
		wake = min(wake, s.wakeFor(due, clock))
	}
	return wake
}

// next is the time of t's first event or timer.
func (t *timeline) next() int64 {
	if first, ok := t.waiting.min(); ok {
		return min(first.at, t.Deadline())
	}
	return t.Deadline()
}

// catchUp brings a timeline to its target, and reports whether that has changed anything. An event from a stream
// that was quiet may be behind it already, and then happens now.
func (e *Engine) catchUp(t *timeline) (moved bool) {
	was, wasQuiet := t.Now(), t.quiet
	target := max(t.target(e.graph.Clock.Now()), was)
	for ; ; moved = true {
		first, ok := t.waiting.min()
		if t.gated && t.Waiting() {
			if !e.graph.Advance(t.Timeline, t.Now()) {
				return moved || t.quiet != wasQuiet
			}
		} else if !ok || first.at > target || target == flow.Dawn {
			if !e.graph.Advance(t.Timeline, target) {
				return moved || t.Now() != was || t.quiet != wasQuiet
			}
		} else if !e.graph.Advance(t.Timeline, first.at) {
			t.waiting.remove(first)
			t.bytes[first.source] -= heldEventBytes + len(first.row)
			e.graph.Send(t.Timeline, t.sources[first.source], first.row)
		}
		e.relay()
	}
}
