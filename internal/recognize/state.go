package recognize

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// The kinds of saved row, which is their first slot. A path is four slots: its first row, its time, its event, and a
// list of the variable and the start of each of its runs, latest first.
const (
	savedCount     = 0 // events
	savedPartition = 1 // key, base, rows
	savedAttempt   = 2 // path, state, memory; it is of the partition before it
	savedMatch     = 3 // path, last, key, rows or none; in the order in which they are due
)

func (m *machine) Save() []value.Row {
	saved := []value.Row{value.Pack(value.Int(savedCount), value.Int(m.events))}
	for p := range m.inOrder() {
		saved = append(saved, value.Pack(value.Int(savedPartition), value.String(p.key), value.Int(p.base), packRows(p.rows)))
		for _, a := range p.attempts {
			saved = append(saved, a.pack(savedAttempt, value.Int(int64(a.state)), value.String(string(a.memory))))
		}
	}
	for _, found := range m.waitingInOrder() {
		saved = append(saved, found.pack(savedMatch, value.Int(found.last), value.String(found.key), packRows(found.rows)))
	}
	return saved
}

func (m *machine) Start(_ int64, saved []value.Row, _ iter.Seq2[int, table.Change], _ *temporal.Output) {
	var p *partition
	text := func(v value.Value) string { return strings.Clone(v.Str()) }
	for _, row := range saved {
		switch row.Get(0).Int() {
		case savedCount:
			m.events = row.Get(1).Int()
		case savedPartition:
			p = &partition{key: text(row.Get(1)), base: row.Get(2).Int(), rows: unpackRows(row.Get(3))}
			m.partitions[p.key] = p
			m.held.bytes += len(p.key)
			m.held.countRows(p.rows, 1)
		case savedAttempt:
			p.attempts = append(p.attempts, attempt{unpackPath(row), int(row.Get(5).Int()), value.Row(text(row.Get(6)))})
			m.held.countAttempts(p.attempts[len(p.attempts)-1:], 1)
			m.window.track(p)
		case savedMatch:
			found := &match{path: unpackPath(row), last: row.Get(5).Int(), key: text(row.Get(6))}
			if found.rows = unpackRows(row.Get(7)); found.rows == nil {
				owner := m.partitions[found.key]
				owner.open = append(owner.open, found)
			}
			m.wait(found)
		}
	}
}

func (p *path) pack(kind int64, rest ...value.Value) value.Row {
	var runs []value.Value
	for r := &p.run; r != nil; r = r.before {
		runs = append(runs, value.Int(int64(r.variable)), value.Int(int64(r.from)))
	}
	head := []value.Value{value.Int(kind), value.Int(p.first), value.Int(p.since), value.Int(p.event)}
	return value.Pack(append(append(head, value.List(value.Pack(runs...))), rest...)...)
}

func unpackPath(row value.Row) path {
	p, runs := path{first: row.Get(1).Int(), since: row.Get(2).Int(), event: row.Get(3).Int()}, row.Get(4).List()
	for i := runs.Len() - 2; i >= 0; i -= 2 {
		p = p.extended(int(runs.Get(i).Int()), p.first+runs.Get(i+1).Int())
	}
	return p
}

func packRows(rows []value.Row) value.Value {
	items := make([]value.Value, len(rows))
	for i, row := range rows {
		items[i] = value.List(row)
	}
	return value.List(value.Pack(items...))
}

func unpackRows(list value.Value) (rows []value.Row) {
	for _, item := range list.List().AppendValues(nil) {
		rows = append(rows, own(item.List()))
	}
	return rows
}

func (m *machine) inOrder() iter.Seq[*partition] {
	return slices.Values(slices.SortedFunc(maps.Values(m.partitions), func(a, b *partition) int {
		return strings.Compare(a.key, b.key)
	}))
}

func (m *machine) waitingInOrder() []*match {
	return slices.SortedFunc(slices.Values(m.waiting.matches), compareMatches)
}

// Held gives each match and partial match with its measures so far, or with NULLs if those fail.
func (m *machine) Held() (items []temporal.Item) {
	add := func(of *path, rows []value.Row, awaits string, deadline int64) {
		row, err := m.measures.row(of, rows)
		if err != nil {
			row = value.Pack(make([]value.Value, len(m.Measures))...)
		}
		items = append(items, temporal.Item{Awaits: awaits, Row: row, Since: of.since, Deadline: deadline})
	}
	for p := range m.inOrder() {
		for _, a := range p.attempts {
			add(&a.path, p.between(a.first, p.latest()), m.Program.awaits(a.state), m.window.ends(&a.path))
		}
	}
	for _, found := range m.waitingInOrder() {
		add(&found.path, found.rowsIn(m.partitions[found.key]), "the end of its interval", found.since+m.period)
	}
	return items
}

// awaits names the variables that may take a row next.
func (p *Program) awaits(state int) string {
	var names []string
	for _, at := range p.states[state].moves {
		if name := p.Variables[p.states[at].variable]; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " or ")
}
