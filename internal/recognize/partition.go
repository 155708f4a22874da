package recognize

import (
	"cmp"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// About what things take, besides the bytes of their rows and keys.
const (
	partitionBytes = 160
	rowBytes       = 24
	runBytes       = 72
)

// partition is what is known of the events of one key. It exists only while it has rows.
//
// A partial match has taken every row since its first, so they all share one list of rows, and each has only to say
// which variables took them.
type partition struct {
	key      string
	base     int64       // the number of its first row; each next is one more, and a key never has a number twice
	rows     []value.Row // back to the first of any attempt, or that prev reads
	attempts []attempt   // by first row, then by preference
	open     []*match    // by first row: those that wait, and share that row with an attempt

	temporal.Ranked // in its machine's window
}

// path is the rows that a match or a partial one has taken.
type path struct {
	first int64 // the number of a row
	since int64 // when that came
	event int64 // which it was of all the machine's events
	run         // the latest
}

// run is consecutive rows that one variable has taken. It is immutable, so paths share their earlier ones.
type run struct {
	before   *run
	variable int32
	from     int32 // rows after the path's first
	count    int32 // of runs, up to and with this one
}

// attempt is a partial match.
type attempt struct {
	path
	state  int
	memory value.Row
}

// extended returns the path with the next row taken by a variable.
func (p path) extended(variable int, row int64) path {
	if p.count > 0 && int(p.variable) == variable {
		return p
	}
	next := run{variable: int32(variable), from: int32(row - p.first), count: p.count + 1}
	if p.count > 0 {
		before := p.run
		next.before = &before
	}
	p.run = next
	return p
}

// latest returns the number of the last row.
func (p *partition) latest() int64 { return p.base + int64(len(p.rows)) - 1 }

func (p *partition) between(first, last int64) []value.Row {
	return p.rows[first-p.base : last-p.base+1]
}

// attemptsFrom returns the place of the first attempt that begins at a row or later, and whether it begins there.
func (p *partition) attemptsFrom(row int64) (int, bool) {
	return slices.BinarySearchFunc(p.attempts, row, func(a attempt, row int64) int { return cmp.Compare(a.first, row) })
}

// openAfter returns the place of the first open match that begins after a row.
func (p *partition) openAfter(row int64) int {
	place, _ := slices.BinarySearchFunc(p.open, row+1, func(m *match, row int64) int { return cmp.Compare(m.first, row) })
	return place
}

// load is how much a machine holds.
type load struct{ attempts, runs, rows, bytes int }

func (l *load) countRows(rows []value.Row, sign int) {
	l.rows += sign * len(rows)
	for _, row := range rows {
		l.bytes += sign * (rowBytes + len(row))
	}
}

func (l *load) countAttempts(attempts []attempt, sign int) {
	l.attempts += sign * len(attempts)
	for i := range attempts {
		l.runs += sign * int(attempts[i].count)
		l.bytes += sign * len(attempts[i].memory)
	}
}

// trim drops the rows that nothing needs.
func (p *partition) trim(lookback int, held *load) {
	spent := max(len(p.rows)-lookback, 0)
	if len(p.attempts) > 0 {
		spent = min(spent, int(p.attempts[0].first-p.base))
	}
	held.countRows(p.rows[:spent], -1)
	if p.base += int64(spent); 2*spent >= len(p.rows) {
		p.rows = slices.Delete(p.rows, 0, spent)
	} else {
		clear(p.rows[:spent])
		p.rows = p.rows[spent:]
	}
}

// own returns a copy of a row, which may be part of something larger.
func own(row value.Row) value.Row { return value.Row(strings.Clone(string(row))) }
