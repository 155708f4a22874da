package pattern

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unsafe"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// maxPartialMatches keeps one pattern from taking all memory. What and, until and every-distinct remember counts
	// too. It also bounds the matches that one event may complete.
	maxPartialMatches = 1_000_000
	// instancesPerMatch is the size of the usual wait, a timer and the absence of an event. A pattern whose partial
	// matches are larger may have fewer.
	instancesPerMatch = 4
)

// machine runs a pattern.
type machine struct {
	tags   []Tag
	steps  []*step // by number; the first is the root
	inputs []input
	limit  int

	now    int64
	root   *instance // nil once the pattern is over
	timers timers
	pool
	partial    int // the sum of the instances' weights
	eventBytes int // in the last event that was tagged

	// Of the event or the timers at hand.
	out      *temporal.Output
	event    value.Row
	made     int  // matches
	reported bool // an error

	env         *expr.Env
	evaluations int
	hits        []*instance
	values      []value.Value
	key         []byte
}

type input struct {
	relation bool
	steps    []*step // that wait for its events
}

// Start passes over the rows that are present, which did not join anything while the pattern was there.
func (m *machine) Start(now int64, saved []value.Row, _ iter.Seq2[int, table.Change], out *temporal.Output) {
	m.now, m.out = now, out
	if len(saved) > 0 {
		m.restore(saved)
		return
	}
	m.root = m.create(m.steps[0], nil, nil)
	m.begin(m.root)
	m.settle()
}

func (m *machine) Take(now int64, input int, changes []table.Change, out *temporal.Output) {
	m.now, m.out = now, out
	in := &m.inputs[input]
	if in.relation {
		changes = netInOrder(changes)
	}
	for _, c := range changes {
		for copies := c.Weight; copies > 0 && !m.halted(); copies-- {
			m.take(in, c.Row)
		}
	}
}

// netInOrder returns one step of a relation in a form that depends only on its rows before and after.
func netInOrder(changes []table.Change) []table.Change {
	var net table.Net
	net.Add(changes...)
	changes = net.Changes()
	slices.SortFunc(changes, func(a, b table.Change) int {
		return cmp.Or(value.Compare(value.List(a.Row), value.List(b.Row)), cmp.Compare(a.Row, b.Row))
	})
	return changes
}

// take finds all that wait for an event before it tells any, so that no event fills two consecutive steps.
func (m *machine) take(in *input, event value.Row) {
	m.event = event
	for _, s := range in.steps {
		if s.waiting > 0 && m.passes(s.own, nil) {
			s.index.find(m)
		}
	}
	if len(m.hits) > 1 {
		slices.SortFunc(m.hits, precedence)
		m.hits = slices.Compact(m.hits)
	}
	cloned := false
	for _, hit := range m.hits {
		if hit.ended || m.halted() || !m.passes(hit.test, hit.tags) {
			continue
		}
		tags := hit.tags
		if hit.Tag != NoTag {
			if !cloned {
				event, cloned = m.own(event), true
			}
			tags = tags.with(hit.Tag, event)
		}
		m.match(hit, tags, !hit.stays())
	}
	clear(m.hits)
	m.hits, m.event = m.hits[:0], ""
	m.settle()
}

// own returns a copy of an event to keep, which does not hold on to the buffer that it came in.
func (m *machine) own(event value.Row) value.Row {
	m.eventBytes = len(event)
	return value.Row(strings.Clone(string(event)))
}

// precedence is the order in which instances are told of one event: the more particular first, so that B(x) beats
// "not B" and "not B(x)" beats B, and then the older.
func precedence(a, b *instance) int {
	return cmp.Or(cmp.Compare(b.terms, a.terms), cmp.Compare(a.serial, b.serial))
}

// Deadline is never before the last step, even if a timer has been shortened since it was saved.
func (m *machine) Deadline() int64 {
	if len(m.timers) == 0 {
		return temporal.Never
	}
	return max(m.timers[0].key, m.now)
}

// Wake rings each timer at its own time, so that those which it starts count from then.
func (m *machine) Wake(now int64, out *temporal.Output) {
	m.out = out
	for len(m.timers) > 0 && m.Deadline() <= now && !m.halted() {
		m.now, m.reported = m.Deadline(), false
		m.ring(m.timers[0])
		m.recycle()
	}
	m.now = max(m.now, now)
	m.settle()
}

// settle ends the work on an event. A machine that has halted gives up its partial matches, which none will inherit.
func (m *machine) settle() {
	if m.made, m.reported = 0, false; m.halted() && m.root != nil {
		m.end(m.root)
	}
	m.recycle()
}

// row returns the output for some tags.
func (m *machine) row(tags *binding) value.Row {
	values := m.values[:0]
	for i, tag := range m.tags {
		if tag.All != 0 {
			values = append(values, tags.all(i, tag.Slots))
		} else {
			values = appendSlots(values, tags.latest(i), tag.Slots)
		}
	}
	m.values = values
	return value.Pack(values...)
}

func (m *machine) Rows() []table.Change { return nil }

func (m *machine) Size() (pending, bytes int) {
	return m.partial, m.live*int(unsafe.Sizeof(instance{})) + m.partial*(int(unsafe.Sizeof(binding{}))+m.eventBytes)
}

// fine reports whether err is nil. The first error that an event causes is passed on.
func (m *machine) fine(err error) bool {
	if err != nil && !m.reported {
		m.out.Skipped, m.reported = append(m.out.Skipped, err), true
	}
	return err == nil
}

// halted says that every loop is to stop. What is not a loop does work in proportion to the pattern's text.
func (m *machine) halted() bool { return m.out.Halt != nil }

// checkState halts the machine if it holds too much.
func (m *machine) checkState() {
	if (m.partial > m.limit || m.live > instancesPerMatch*m.limit) && !m.halted() {
		m.out.Halt = sqlerr.New(sqlerr.ProgramLimitExceeded, "the pattern has too many partial matches").
			WithDetail("The limit is %d, or fewer if each waits for more than two things.", m.limit).
			WithHint("End the waits with where timer:within(...) or and not, and give every-distinct a period.")
	}
}

// countMatch halts the machine if one event has led to too many matches.
func (m *machine) countMatch() {
	if m.made++; m.made > m.limit && !m.halted() {
		m.out.Halt = sqlerr.New(sqlerr.ProgramLimitExceeded, "the pattern matched more than %d times at once", m.limit).
			WithHint("With every on both sides of and, each combination is a match. Correlate them with -> instead.")
	}
}
