package recognize

import (
	"slices"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// A pattern that never ends fails its own query, and not the server.
const (
	// maxHeld bounds the partial matches of one clause, each counted once for each of its runs, and also its rows.
	maxHeld = 1_000_000
	// maxAttempts bounds the partial matches of one partition, and so the time that an event takes.
	maxAttempts = 10_000
)

// machine runs a clause.
//
// State: the partitions, and the matches that wait for their interval. Cost: for each event, a probe for its partition
// and a step for each partial match there.
type machine struct {
	*Clause
	conditions conditions
	measures   measures
	period     int64 // 0 without an interval
	limit      int

	events     int64 // taken so far, which is at least the number of any row
	partitions map[string]*partition
	waiting    schedule
	window     window
	held       load

	// For the row being taken:
	key      []byte
	spare    *partition // stands in for one that does not exist
	next     []attempt
	complete []match // by first row, then by preference
	rivals   rivals
}

// New implements temporal.Definition.
func (c *Clause) New(s temporal.Setting) (temporal.Machine, error) {
	env := s.NewEnv()
	m := &machine{
		Clause: c, conditions: newConditions(c, env), measures: newMeasures(c, env), limit: maxHeld,
		partitions: map[string]*partition{}, spare: new(partition),
		rivals: rivals{byState: make([]rival, len(c.Program.states))},
	}
	var err error
	if m.window, err = newWindow(c, s); err == nil && c.Interval != nil {
		m.period, err = s.Period(c.Interval, "INTERVAL")
	}
	return m, err
}

func (m *machine) Take(now int64, _ int, changes []table.Change, out *temporal.Output) {
	for _, c := range changes {
		for range c.Weight {
			if m.take(now, c.Row, out); out.Halt != nil {
				return
			}
		}
	}
}

func (m *machine) take(now int64, row value.Row, out *temporal.Output) {
	m.events++
	m.expire(now)
	p := m.partitionOf(row)
	p.rows = append(p.rows, row)
	m.held.countRows(p.rows[len(p.rows)-1:], 1)
	if !m.step(p, now) {
		out.Halt = overflow(maxAttempts, "partial matches in one partition")
		return
	}
	if m.conditions.failure != nil {
		out.Skipped = append(out.Skipped, m.conditions.failure)
	}
	m.held.countAttempts(p.attempts, -1)
	p.attempts = append(emptied(p.attempts), m.next...)
	if m.period > 0 {
		m.delay(p, now, out)
	} else if len(m.complete) > 0 {
		m.report(p, out)
	}
	m.next, m.complete = emptied(m.next), emptied(m.complete)
	m.held.countAttempts(p.attempts, 1)
	if m.file(p); len(p.rows) > 0 {
		p.rows[len(p.rows)-1] = own(row)
	}
	if m.held.runs > m.limit {
		out.Halt = overflow(m.limit, "partial matches")
	} else if m.held.rows > m.limit {
		out.Halt = overflow(m.limit, "rows")
	}
}

func overflow(limit int, what string) error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "MATCH_RECOGNIZE holds more than %d %s", limit, what).
		WithHint("Give the stream a window, as in #time(10 min), or each repeated variable a condition that some rows " +
			"fail. The rows that prev reads are kept for ever in each partition.")
}

func (m *machine) partitionOf(row value.Row) *partition {
	m.key = m.key[:0]
	for _, slot := range m.Partition {
		m.key = value.AppendKey(m.key, row.Get(slot))
	}
	if p := m.partitions[string(m.key)]; p != nil {
		return p
	}
	m.spare.base = m.events
	return m.spare
}

// file keeps what is still needed of a partition that has changed.
func (m *machine) file(p *partition) {
	p.trim(m.conditions.lookback, &m.held)
	m.window.track(p)
	switch empty := len(p.rows) == 0; {
	case p == m.spare && !empty:
		p.key, m.spare = string(m.key), new(partition)
		m.partitions[p.key] = p
		m.held.bytes += len(p.key)
	case p != m.spare && empty:
		delete(m.partitions, p.key)
		m.held.bytes -= len(p.key)
		m.spare = p
	}
}

// exclusive reports whether, of the matches that end together, only the one that began first counts.
func (c *Clause) exclusive() bool { return c.Skip == sql.SkipPastLastRow && !c.AllMatches }

// step offers a partition's last row to each of its attempts, and to a new one. It reports whether it kept to the limit.
func (m *machine) step(p *partition, now int64) bool {
	m.conditions.row, m.conditions.failure = m.events, nil
	m.rivals.begin()
	// Where an earlier start always wins, attempts are rivals wherever they began. But OR TERMINATED follows each start,
	// and a window ends an earlier one first.
	apart := !m.exclusive() || m.Terminated || m.window.exists()
	for i := range p.attempts {
		m.advance(p, &p.attempts[i])
		if len(m.next) > maxAttempts {
			return false
		}
		if apart && (i+1 == len(p.attempts) || p.attempts[i+1].first != p.attempts[i].first) {
			m.rivals.begin()
		}
	}
	m.advance(p, &attempt{path: path{first: p.latest(), since: now, event: m.events}, state: m.Program.entry})
	return len(m.next) <= maxAttempts
}

func (m *machine) advance(p *partition, a *attempt) {
	states, latest := m.Program.states, p.latest()
	for _, at := range states[a.state].moves {
		taker := &states[at]
		if !m.conditions.passes(taker.variable, p.rows, a.memory) {
			continue
		}
		memory := m.conditions.remember(a.memory, a.state, at, taker, p.rows[len(p.rows)-1])
		if !m.AllMatches && !m.rivals.admit(taker.next, memory) {
			continue
		}
		taken, rest := a.extended(taker.variable, latest), &states[taker.next]
		if rest.moves != nil {
			m.next = append(m.next, attempt{taken, taker.next, memory})
		}
		if rest.final && !m.beaten(a.first) {
			m.complete = append(m.complete, match{path: taken, last: latest, closed: rest.moves == nil})
		}
	}
}

// beaten reports whether this row has completed a match that is preferred to any more from a first row.
func (m *machine) beaten(first int64) bool {
	n := len(m.complete)
	return n > 0 && !m.AllMatches && (m.exclusive() || m.complete[n-1].first == first)
}

// report gives the matches that a row has completed, and drops the attempts that are skipped after them.
func (m *machine) report(p *partition, out *temporal.Output) {
	for i := range m.complete {
		m.give(&m.complete[i], p, out)
	}
	skipped := 0
	switch m.Skip {
	case sql.SkipPastLastRow:
		skipped = len(p.attempts)
	case sql.SkipToNextRow:
		skipped, _ = p.attemptsFrom(m.complete[len(m.complete)-1].first + 1)
	case sql.SkipToCurrentRow:
	}
	p.attempts = slices.Delete(p.attempts, 0, skipped)
}

func (m *machine) give(found *match, p *partition, out *temporal.Output) {
	if row, err := m.measures.row(&found.path, found.rowsIn(p)); err != nil {
		out.Skipped = append(out.Skipped, err)
	} else {
		out.Add(row, 1)
	}
}

func (m *machine) Deadline() int64 { return min(m.nextDue(), m.window.deadline()) }

func (m *machine) Wake(now int64, out *temporal.Output) {
	m.releaseDue(now, out)
	m.expire(now)
}

func (*machine) Rows() []table.Change { return nil }

func (m *machine) Size() (pending, bytes int) {
	return m.held.attempts + len(m.waiting.matches),
		m.held.bytes + m.held.runs*runBytes + len(m.partitions)*partitionBytes
}
