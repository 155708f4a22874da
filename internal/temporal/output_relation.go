package temporal

import (
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// relationRate is a Rate over a relation. What it has shown and what it delays always add up to its input, and a key's
// changes are let out together, so its readers never hold two rows of one key.
//
// State: a copy of the relation, and the net changes of this period. Cost: a probe for a change, and n log n to let
// out n rows.
type relationRate struct {
	periods
	Rate
	unique bool

	shown   map[value.Row]int
	delayed map[string][]table.Change // by key; under FIRST, a key is here once it has changed in this period
	waiting int                       // changes in delayed
	bytes   int                       // of the rows in both

	key []byte // scratch
}

// entryBytes is about what an entry of a map takes, besides the bytes of a row.
const entryBytes = 64

// keyOf returns what identifies a row, and sorts as its values do.
func (m *relationRate) keyOf(row value.Row) string {
	first := 0
	if m.key = m.key[:0]; m.unique {
		first = m.Width
	}
	for slot := first; slot < row.Len(); slot++ {
		m.key = value.AppendKey(m.key, row.Get(slot))
	}
	return string(m.key)
}

func (m *relationRate) Take(now int64, _ int, changes []table.Change, out *Output) {
	m.Wake(now, out)
	m.take(now, changes, out)
}

// TakeTimed implements Periodic: a row that expires just as a period ends does so within it.
func (m *relationRate) TakeTimed(now int64, changes []table.Change, out *Output) {
	within := now
	if m.aligned {
		within--
	}
	m.Wake(within, out)
	m.take(within, changes, out)
}

func (m *relationRate) take(now int64, changes []table.Change, out *Output) {
	moves := make([]move, len(changes))
	for i, c := range changes {
		moves[i] = move{m.keyOf(c.Row), c}
	}
	atOnce := false
	moves = netMoves(moves)
	for i, c := range moves {
		m.open(now)
		m.added, m.removed = m.added+max(c.Weight, 0), m.removed+max(-c.Weight, 0)
		if i == 0 || moves[i-1].key != c.key {
			_, changed := m.delayed[c.key]
			atOnce = m.Kind == sql.OutputFirst && !changed
		}
		switch {
		case m.Kind == sql.OutputSnapshot:
			m.show(c.Change)
		case atOnce:
			m.delayed[c.key] = nil
			out.Changes = append(out.Changes, m.show(c.Change))
		default:
			m.delay(c)
		}
	}
	if m.full() {
		m.release(now, out)
	} else if len(m.delayed) > m.limit {
		out.Halt = m.overflow()
	}
}

// show applies a change to what has been shown, and returns it.
func (m *relationRate) show(c table.Change) table.Change {
	before := m.shown[c.Row]
	if before == 0 {
		m.bytes += len(c.Row)
	}
	if before+c.Weight != 0 {
		m.shown[value.Row(strings.Clone(string(c.Row)))] = before + c.Weight
	} else {
		delete(m.shown, c.Row)
		m.bytes -= len(c.Row)
	}
	return c
}

func (m *relationRate) delay(c move) {
	net := m.delayed[c.key]
	i := slices.IndexFunc(net, func(earlier table.Change) bool { return earlier.Row == c.Row })
	if i < 0 {
		net = append(net, table.Change{Row: value.Row(strings.Clone(string(c.Row))), Weight: c.Weight})
		m.waiting, m.bytes = m.waiting+1, m.bytes+len(c.Row)
	} else if net[i].Weight += c.Weight; net[i].Weight == 0 {
		net = slices.Delete(net, i, i+1)
		m.waiting, m.bytes = m.waiting-1, m.bytes-len(c.Row)
	}
	if m.delayed[c.key] = net; len(net) == 0 && m.Kind != sql.OutputFirst {
		delete(m.delayed, c.key)
	}
}

// pending returns the changes that are delayed, in the order of their keys.
func (m *relationRate) pending() []move {
	moves := make([]move, 0, m.waiting)
	for key, net := range m.delayed {
		for _, c := range net {
			moves = append(moves, move{key, c})
		}
	}
	return netMoves(moves)
}

func (m *relationRate) release(now int64, out *Output) {
	for _, c := range m.pending() {
		out.Changes = append(out.Changes, m.show(c.Change))
		m.bytes -= len(c.Row)
	}
	m.delayed, m.waiting = map[string][]table.Change{}, 0
	if m.close(); m.Kind != sql.OutputSnapshot || len(m.shown) == 0 {
		return
	}
	for _, c := range m.relation() {
		out.Add(m.visible(c.Row), c.Weight)
	}
	m.open(now)
}

func (m *relationRate) visible(row value.Row) value.Row {
	return value.Pack(appendSlots(nil, row, m.Width)...)
}

// relation returns what has been shown, in the order of its keys.
func (m *relationRate) relation() []table.Change {
	moves := make([]move, 0, len(m.shown))
	for row, weight := range m.shown {
		moves = append(moves, move{m.keyOf(row), table.Change{Row: row, Weight: weight}})
	}
	rows := make([]table.Change, len(moves))
	for i, c := range netMoves(moves) {
		rows[i] = c.Change
	}
	return rows
}

func (m *relationRate) Deadline() int64 {
	return m.endIf(m.waiting > 0 || m.Kind == sql.OutputSnapshot && len(m.shown) > 0)
}

func (m *relationRate) Wake(now int64, out *Output) {
	if m.end <= now {
		m.release(now, out)
	}
}

func (m *relationRate) Rows() []table.Change {
	if m.Kind == sql.OutputSnapshot {
		return nil
	}
	return m.relation()
}

// Save gives the periods, then (row, weight) for each change that is delayed, and then (key) for each that has had its
// first change.
func (m *relationRate) Save() []value.Row {
	saved := []value.Row{m.save()}
	for _, c := range m.pending() {
		saved = append(saved, value.Pack(value.List(c.Row), value.Int(int64(c.Weight))))
	}
	if m.Kind == sql.OutputFirst {
		for _, key := range slices.Sorted(maps.Keys(m.delayed)) {
			saved = append(saved, value.Pack(value.String(key)))
		}
	}
	return saved
}

// Start takes what has been shown to be the input without what was delayed. If the two do not fit, because another
// plan has other hidden slots, it shows the input as it is.
func (m *relationRate) Start(now int64, saved []value.Row, present iter.Seq2[int, table.Change], _ *Output) {
	for _, c := range present {
		m.show(c)
	}
	if len(saved) == 0 {
		if m.Prompt {
			m.open(now)
		}
		return
	}
	m.load(saved[0])
	var delayed []table.Change
	for _, row := range saved[1:] {
		if row.Len() == 1 {
			m.delayed[strings.Clone(row.Get(0).Str())] = nil
		} else {
			delayed = append(delayed, table.Change{Row: row.Get(0).List(), Weight: int(row.Get(1).Int())})
		}
	}
	if slices.ContainsFunc(delayed, func(c table.Change) bool { return m.shown[c.Row] < c.Weight }) {
		return
	}
	for _, c := range delayed {
		m.show(table.Change{Row: c.Row, Weight: -c.Weight})
		m.delay(move{m.keyOf(c.Row), c})
	}
}

func (m *relationRate) Held() (items []Item) {
	for _, c := range m.pending() {
		item := Item{Awaits: awaitsOutput, Row: m.visible(c.Row), Since: Never, Deadline: m.end}
		if c.Weight < 0 {
			item.Awaits += " of its removal"
		}
		items = append(items, slices.Repeat([]Item{item}, max(c.Weight, -c.Weight))...)
	}
	return items
}

// Size counts nothing as lost with it: a reader of a relation is given the difference to whatever replaces it.
func (m *relationRate) Size() (pending, bytes int) {
	return 0, m.bytes + (len(m.shown)+len(m.delayed))*entryBytes
}
