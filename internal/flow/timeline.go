package flow

import (
	"container/heap"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// Dawn is the time of a timeline that has yet to learn what time it is. It is the start of the year 1.
const Dawn int64 = -62_135_596_800 * value.MicrosPerSecond

// Timeline is the time as some queries see it, with their timers and the streams that they read. Operators over a
// stream are shared only within a timeline, since each may get the same event at another step.
type Timeline struct {
	serial  uint64
	now     int64
	timers  timers
	firing  bool             // the present step is that of its timers
	sources map[uint64]*node // by Source.key
	gates   []*node
	users   int
}

// Source is a stream, or the events that came too late for it.
type Source struct {
	Stream catalog.ID
	Late   bool
	All    bool // with Late: every event as it arrives. A query that reads this reads no other stream.
}

// key is quicker to look up than s.
func (s Source) key() uint64 {
	return uint64(s.Stream)<<2 | uint64(value.Boolean(s.All).Int()<<1|value.Boolean(s.Late).Int())
}

// NewTimeline returns a timeline that stands at the given time.
func (g *Graph) NewTimeline(now int64) *Timeline {
	g.serials++
	return &Timeline{serial: g.serials, now: now, sources: map[uint64]*node{}}
}

// Now is the time of its latest step.
func (t *Timeline) Now() int64 { return t.now }

// InUse reports whether any query is attached to it.
func (t *Timeline) InUse() bool { return t.users > 0 }

// Deadline is when its first timer is due, or temporal.Never.
func (t *Timeline) Deadline() int64 {
	if len(t.timers) == 0 {
		return temporal.Never
	}
	return t.timers[0].due
}

// Advance moves a timeline toward a time. If timers are due on the way it stops at the first, takes one step for all
// of that instant, and returns true.
func (g *Graph) Advance(t *Timeline, until int64) bool {
	if t.now == Dawn {
		t.now = max(until, Dawn) // nothing has happened before its first time
	}
	if until = max(until, t.now); t.Deadline() > until || t.now == Dawn {
		t.now = until
		return false
	}
	for t.now = max(t.now, t.Deadline()); t.Deadline() <= t.now; {
		g.schedule(heap.Pop(&t.timers).(*runner).node)
	}
	t.firing = true
	g.step()
	t.firing = false
	return true
}

// Send passes an event to the queries of a timeline, as a step of its own at the timeline's present time.
func (g *Graph) Send(t *Timeline, from Source, event value.Row) {
	if n := t.sources[from.key()]; n != nil {
		g.event[0], g.from = table.Change{Row: event, Weight: 1}, from
		n.given++
		g.emit(n, g.event[:])
		g.step()
		g.from = Source{}
	}
}

// Sending returns the event that the present step is for. If it is for something else, the stream is 0.
func (g *Graph) Sending() (stream catalog.ID, event value.Row) { return g.from.Stream, g.event[0].Row }

// set has a machine woken at a time, or not at all if that is temporal.Never.
func (t *timers) set(m *runner, due int64) {
	switch was := m.due; {
	case due == was:
	case due == temporal.Never:
		heap.Remove(t, m.index)
	case was == temporal.Never:
		m.due = due
		heap.Push(t, m)
	default:
		m.due = due
		heap.Fix(t, m.index)
	}
}

// timers is a heap of the machines that have a deadline.
type timers []*runner

func (t timers) Len() int           { return len(t) }
func (t timers) Less(i, j int) bool { return t[i].due < t[j].due }

func (t timers) Swap(i, j int) {
	t[i], t[j] = t[j], t[i]
	t[i].index, t[j].index = i, j
}

func (t *timers) Push(item any) {
	m := item.(*runner)
	m.index, *t = len(*t), append(*t, m)
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	m := (*t)[last]
	m.due, (*t)[last], *t = temporal.Never, nil, (*t)[:last]
	return m
}
