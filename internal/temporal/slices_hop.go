package temporal

import (
	"iter"
	"slices"

	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// hopMachine is TUMBLE and HOP. It holds each event once, however many windows it is in, until the last has ended.
// Windows without events cost nothing.
type hopMachine struct {
	framer
	shelf  *shelf.Shelf
	events rowQueue
	closed int64 // the end of the last window that it gave
	due    int64 // the end of the next
}

func (m *hopMachine) Start(now int64, saved []value.Row, _ iter.Seq2[int, table.Change], _ *Output) {
	m.Resume(now, slices.Values(saved))
}

func (m *hopMachine) Resume(_ int64, saved iter.Seq[value.Row]) {
	for s := range saved {
		if s.Len() == 1 {
			m.closed = s.Get(0).Int()
		} else {
			m.events.push(m.shelf, s.Get(0).Int(), s.Get(1).List())
		}
	}
	m.schedule()
}

func (m *hopMachine) Save() []value.Row { return slices.Collect(m.State()) }

// State gives (closed), and then a (time, row) for each event.
func (m *hopMachine) State() iter.Seq[value.Row] {
	return savedRows([]value.Row{value.Pack(value.Int(m.closed))}, m.events.snapshot())
}

func (m *hopMachine) Take(now int64, _ int, changes []table.Change, _ *Output) {
	if m.slide > m.size && now < m.endAfter(now)-m.size {
		return // it is between windows
	}
	for _, c := range changes {
		for range c.Weight {
			m.events.push(m.shelf, now, c.Row)
		}
	}
	if m.due == Never {
		m.schedule()
	}
}

// schedule drops the events that are in no window still to end, and finds the first window of the others.
func (m *hopMachine) schedule() {
	for ; m.events.rows > 0; m.events.pop() {
		if m.due = m.endAfter(max(m.events.oldest, m.closed)); m.due-m.size <= m.events.oldest {
			return
		}
	}
	m.due = Never
}

func (m *hopMachine) Deadline() int64 { return m.due }

func (m *hopMachine) Wake(now int64, out *Output) {
	for ; m.due <= now; m.schedule() {
		m.closed, out.Changes = m.due, slices.Grow(out.Changes, m.events.rows)
		for at, row := range m.events.all() {
			if at >= m.closed {
				break
			}
			out.Add(m.framed(m.closed-m.size, m.closed, row), 1)
		}
	}
}

func (m *hopMachine) Rows() []table.Change { return nil }

// Held shows each event in the first window that it is still to be given in.
func (m *hopMachine) Held() (items []Item) {
	shown, own := showing{shelf: m.shelf}, framer{grid: m.grid}
	for at, row := range m.events.all() {
		if !shown.fits(row) {
			break
		}
		end := m.endAfter(max(at, m.closed))
		items = append(items, Item{Row: own.framed(end-m.size, end, row), Since: at, Deadline: end})
	}
	return items
}

func (m *hopMachine) Size() (pending, bytes int) { return m.events.size() }
