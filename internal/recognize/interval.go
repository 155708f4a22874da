package recognize

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// match is a complete match.
type match struct {
	path
	last   int64 // the number of a row
	closed bool  // the pattern allows it no more rows

	// While it waits for its interval:
	key    string
	rows   []value.Row // nil while it is open, as its partition then has them
	serial int64
	temporal.Ranked
}

func (m *match) rowsIn(p *partition) []value.Row {
	if m.rows != nil {
		return m.rows
	}
	return p.between(m.first, m.last)
}

// compareMatches orders those that wait. All wait equally long from their first rows.
func compareMatches(a, b *match) int {
	return cmp.Or(cmp.Compare(a.since, b.since), cmp.Compare(a.first, b.first), cmp.Compare(a.serial, b.serial))
}

func (m *match) Before(other *match) bool { return compareMatches(m, other) < 0 }

// schedule is the matches that wait.
type schedule struct {
	matches temporal.Ranking[*match]
	serial  int64
}

// delay has the matches that a row has completed wait, and gives those that need wait no longer. As in Esper, no
// attempt is skipped, so that a match can grow while it waits.
func (m *machine) delay(p *partition, now int64, out *temporal.Output) {
	var ready []*match
	for i := range m.complete {
		found := &m.complete[i]
		place := p.openAfter(found.first)
		if place > 0 && p.open[place-1].first == found.first && !m.AllMatches {
			place--
			m.cancel(p.open[place])
			p.open = slices.Delete(p.open, place, place+1)
		}
		if found.since+m.period <= now || m.Terminated && found.closed {
			ready = append(ready, found)
			continue
		}
		waiting := *found
		waiting.key = string(m.key)
		m.wait(&waiting)
		p.open = slices.Insert(p.open, place, &waiting)
	}
	p.open = slices.DeleteFunc(p.open, func(open *match) bool {
		_, growing := p.attemptsFrom(open.first)
		switch {
		case growing:
		case m.Terminated:
			m.cancel(open)
			ready = append(ready, open)
		default:
			m.detach(open, p)
		}
		return !growing
	})
	slices.SortStableFunc(ready, func(a, b *match) int { return cmp.Compare(a.first, b.first) })
	var given int64
	for _, found := range ready {
		given = m.release(found, p, given, out)
	}
}

// release gives a match, unless it is skipped for one that has just been given, which ended at a row. It returns the
// row at which the latest to be given ended.
func (m *machine) release(found *match, p *partition, given int64, out *temporal.Output) int64 {
	if m.exclusive() && found.first <= given {
		return given
	}
	m.give(found, p, out)
	return found.last
}

func (m *machine) wait(found *match) {
	m.waiting.serial++
	found.serial = m.waiting.serial
	m.waiting.matches.Put(found)
	m.held.runs += int(found.count)
	m.held.countRows(found.rows, 1)
}

func (m *machine) cancel(found *match) {
	m.waiting.matches.Remove(found)
	m.held.runs -= int(found.count)
	m.held.countRows(found.rows, -1)
}

// detach gives a match its own list of rows, so that its partition need not keep the rows that come after them.
func (m *machine) detach(found *match, p *partition) {
	if m.held.rows > m.limit {
		return // the machine is about to halt
	}
	found.rows = slices.Clone(found.rowsIn(p))
	if last := &found.rows[len(found.rows)-1]; found.last == p.latest() {
		*last = own(*last)
	}
	m.held.countRows(found.rows, 1)
}

// nextDue is when the first interval ends.
func (m *machine) nextDue() int64 {
	if len(m.waiting.matches) == 0 {
		return temporal.Never
	}
	return m.waiting.matches[0].since + m.period
}

func (m *machine) releaseDue(now int64, out *temporal.Output) {
	for due := m.nextDue(); due <= now; due = m.nextDue() {
		given := map[string]int64{}
		for m.nextDue() == due {
			found := m.waiting.matches[0]
			m.cancel(found)
			p := m.partitions[found.key]
			given[found.key] = m.release(found, p, given[found.key], out)
			if found.rows == nil {
				p.open[0], p.open = nil, p.open[1:] // they fall due in their order
			}
		}
	}
}
