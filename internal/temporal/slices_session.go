package temporal

import (
	"iter"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// sessionMachine is SESSION. It holds the events of each partition until a gap has passed without another.
type sessionMachine struct {
	framer
	shelf       *shelf.Shelf
	partition   []int
	open        map[string]*session
	agenda      Ranking[*session]
	rows, bytes int
	key         []byte
}

type session struct {
	Ranked
	events rowQueue
	key    string
}

func (s *session) Before(other *session) bool {
	return s.events.newest < other.events.newest || s.events.newest == other.events.newest && s.key < other.key
}

func (m *sessionMachine) Start(now int64, saved []value.Row, _ iter.Seq2[int, table.Change], _ *Output) {
	m.Resume(now, slices.Values(saved))
}

func (m *sessionMachine) Resume(_ int64, saved iter.Seq[value.Row]) {
	for s := range saved {
		m.add(s.Get(0).Int(), s.Get(1).List())
	}
}

func (m *sessionMachine) Save() []value.Row { return slices.Collect(m.State()) }

// State gives a (time, row) for each event.
func (m *sessionMachine) State() iter.Seq[value.Row] {
	queues := make([]*rowQueue, 0, len(m.open))
	for _, key := range slices.Sorted(maps.Keys(m.open)) {
		queues = append(queues, m.open[key].events.snapshot())
	}
	return savedRows(nil, queues...)
}

func (m *sessionMachine) Take(now int64, _ int, changes []table.Change, _ *Output) {
	for _, c := range changes {
		for range c.Weight {
			m.add(now, c.Row)
		}
	}
}

func (m *sessionMachine) add(at int64, row value.Row) {
	m.key = appendSlotKey(m.key[:0], row, m.partition)
	s := m.open[string(m.key)]
	if s == nil {
		s = &session{key: string(m.key)}
		m.open[s.key] = s
		m.bytes += paneBytes + len(s.key)
	}
	before := s.events.bytes
	s.events.push(m.shelf, at, row)
	m.rows, m.bytes = m.rows+1, m.bytes+s.events.bytes-before
	m.agenda.Put(s)
}

func (m *sessionMachine) end(s *session) int64 { return s.events.newest + m.size }

func (m *sessionMachine) Deadline() int64 {
	if len(m.agenda) == 0 {
		return Never
	}
	return m.end(m.agenda[0])
}

func (m *sessionMachine) Wake(now int64, out *Output) {
	for m.Deadline() <= now {
		s := m.agenda[0]
		for _, row := range s.events.all() {
			out.Add(m.framed(s.events.oldest, m.end(s), row), 1)
		}
		m.agenda.Remove(s)
		delete(m.open, s.key)
		m.rows, m.bytes = m.rows-s.events.rows, m.bytes-s.events.bytes-paneBytes-len(s.key)
	}
}

func (m *sessionMachine) Rows() []table.Change { return nil }

func (m *sessionMachine) Held() (items []Item) {
	shown, own := showing{shelf: m.shelf}, framer{grid: m.grid}
	for _, key := range slices.Sorted(maps.Keys(m.open)) {
		s := m.open[key]
		for at, row := range s.events.all() {
			if !shown.fits(row) {
				return items
			}
			items = append(items, Item{Row: own.framed(s.events.oldest, m.end(s), row), Since: at, Deadline: m.end(s)})
		}
	}
	return items
}

func (m *sessionMachine) Size() (pending, bytes int) { return m.rows, m.bytes }
