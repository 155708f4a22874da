package temporal

import (
	"cmp"
	"container/list"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Alert makes events of the changes to a relation: one when a key enters it, changes in it or leaves it. Where rows
// have no unique key, each copy of a row enters and leaves on its own, and none changes.
//
// It keeps the relation. A step of n changes costs n log n, and gives its events in the order of their keys.
type Alert struct {
	Width                int   // of a row, without its hidden slots
	Enter, Change, Leave bool  // which are to be events
	Hold                 int64 // how long a key must stay before it has entered
}

// Labelled reports whether an event ends with one more slot, which says what has happened to the row.
func (a Alert) Labelled() bool { return a.Change || a.Leave }

func (a Alert) String() string {
	var on []string
	for i, wanted := range []bool{a.Enter, a.Change, a.Leave} {
		if wanted {
			on = append(on, []string{"enter", "change", "leave"}[i])
		}
	}
	if a.Hold > 0 {
		return fmt.Sprintf("Alert on %s after '%s'", strings.Join(on, ", "), time.Duration(a.Hold)*time.Microsecond)
	}
	return "Alert on " + strings.Join(on, ", ")
}

// Traits implements Definition.
func (a Alert) Traits() Traits {
	return Traits{Kin: "alert", Events: true, Keyed: true, Widens: a.Width}
}

// New implements Definition.
func (a Alert) New(s Setting) (Machine, error) {
	return &alerter{Alert: a, unique: s.Unique, residents: map[string]*resident{}}, nil
}

type alerter struct {
	Alert
	unique    bool
	residents map[string]*resident // by key
	holds     list.List            // of *hold, oldest first
	waiting   int                  // copies, in all holds
	bytes     int

	moves  []move // scratch, as are the rest
	key    []byte
	values []value.Value
}

// resident is a row of the relation. Each of its copies has either entered or is in a hold.
type resident struct {
	row     value.Row
	entered int
	holds   []*list.Element // oldest first
}

// hold is the copies of a row that came in one step, and have not yet stayed long enough.
type hold struct {
	resident *resident
	since    int64
	copies   int
}

// About what each takes, besides the bytes of a key and a row.
const (
	residentBytes = 96
	holdBytes     = 80
)

// move is a change with the key of its row.
type move struct {
	key string
	table.Change
}

// keyOf returns what identifies a row whose hidden slots begin at width.
func (a *alerter) keyOf(row value.Row, width int) string {
	first, form := 0, row // equal values may be written differently, and are then different rows
	if a.unique {
		first, form = width, ""
	}
	a.key = a.key[:0]
	for slot := first; slot < row.Len(); slot++ {
		a.key = value.AppendKey(a.key, row.Get(slot))
	}
	a.key = append(a.key, form...)
	return string(a.key)
}

// netMoves returns the net effect of some moves, in the order of keys. It overwrites them.
func netMoves(moves []move) []move {
	slices.SortFunc(moves, func(a, b move) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.Row, b.Row)) })
	net := moves[:0]
	for _, m := range moves {
		if last := len(net) - 1; last >= 0 && net[last].Row == m.Row {
			net[last].Weight += m.Weight
		} else {
			net = append(net, m)
		}
	}
	return slices.DeleteFunc(net, func(m move) bool { return m.Weight == 0 })
}

// reusedMoves bounds the space that is kept from one step to the next.
const reusedMoves = 1024

func (a *alerter) Take(now int64, _ int, changes []table.Change, out *Output) {
	moves := a.moves
	for _, c := range changes {
		moves = append(moves, move{a.keyOf(c.Row, a.Width), c})
	}
	for net := netMoves(moves); len(net) > 0; net = net[1:] {
		switch m := net[0]; {
		case len(net) > 1 && net[1].key == m.key: // one row takes the place of the other
			if net = net[1:]; m.Weight < 0 {
				m = net[0]
			}
			a.change(a.residents[m.key], m.Row, out)
		case m.Weight > 0:
			a.arrive(now, m, out)
		default:
			a.depart(m.key, -m.Weight, out)
		}
	}
	if clear(moves); cap(moves) <= reusedMoves {
		a.moves = moves[:0]
	}
}

func (a *alerter) change(m *resident, row value.Row, out *Output) {
	a.bytes += len(row) - len(m.row)
	m.row = value.Row(strings.Clone(string(row)))
	a.fire(a.Change, "change", m.row, m.entered, out)
}

func (a *alerter) arrive(now int64, m move, out *Output) {
	if a.Hold > 0 {
		a.add(m, now)
		return
	}
	a.add(m, Never)
	a.fire(a.Enter, "enter", m.Row, m.Weight, out)
}

// add takes in copies that have been in a hold since some time, or that have entered if that is Never.
func (a *alerter) add(copies move, since int64) {
	m := a.residents[copies.key]
	if m == nil {
		m = &resident{row: value.Row(strings.Clone(string(copies.Row)))}
		a.residents[copies.key] = m
		a.bytes += residentBytes + len(copies.key) + len(m.row)
	}
	if since == Never {
		m.entered += copies.Weight
		return
	}
	m.holds = append(m.holds, a.holds.PushBack(&hold{m, since, copies.Weight}))
	a.waiting += copies.Weight
}

// depart takes out the copies of a row that came last.
func (a *alerter) depart(key string, copies int, out *Output) {
	m := a.residents[key]
	for copies > 0 && len(m.holds) > 0 {
		last := len(m.holds) - 1
		h := m.holds[last].Value.(*hold)
		n := min(copies, h.copies)
		copies, h.copies, a.waiting = copies-n, h.copies-n, a.waiting-n
		if h.copies == 0 {
			a.holds.Remove(m.holds[last])
			m.holds = slices.Delete(m.holds, last, last+1)
		}
	}
	a.fire(a.Leave, "leave", m.row, copies, out)
	if m.entered -= copies; m.entered == 0 && len(m.holds) == 0 {
		delete(a.residents, key)
		a.bytes -= residentBytes + len(key) + len(m.row)
	}
}

func (a *alerter) fire(wanted bool, label string, row value.Row, copies int, out *Output) {
	if wanted && copies > 0 {
		out.Add(a.event(row, label), copies)
	}
}

func (a *alerter) event(row value.Row, label string) value.Row {
	a.values = appendSlots(a.values[:0], row, a.Width)
	if a.Labelled() {
		a.values = append(a.values, value.String(label))
	}
	return value.Pack(a.values...)
}

// appendSlots appends the values of a row's first slots.
func appendSlots(dst []value.Value, row value.Row, slots int) []value.Value {
	for slot := range slots {
		dst = append(dst, row.Get(slot))
	}
	return dst
}

func (a *alerter) Deadline() int64 {
	if a.holds.Len() == 0 {
		return Never
	}
	return a.holds.Front().Value.(*hold).since + a.Hold
}

func (a *alerter) Wake(now int64, out *Output) {
	for a.holds.Len() > 0 && a.Deadline() <= now {
		h := a.holds.Remove(a.holds.Front()).(*hold)
		m := h.resident
		m.holds, m.entered, a.waiting = m.holds[1:], m.entered+h.copies, a.waiting-h.copies
		a.fire(a.Enter, "enter", m.row, h.copies, out)
	}
}

func (*alerter) Rows() []table.Change { return nil }

// Held gives the rows that have entered, and so will not fire again, and then those in a hold.
func (a *alerter) Held() (items []Item) {
	for _, key := range slices.Sorted(maps.Keys(a.residents)) {
		m := a.residents[key]
		items = append(items, slices.Repeat([]Item{{Row: a.event(m.row, "enter"), Since: Never, Deadline: Never}}, m.entered)...)
	}
	for e := a.holds.Front(); e != nil; e = e.Next() {
		h := e.Value.(*hold)
		item := Item{Awaits: "hold", Row: a.event(h.resident.row, "enter"), Since: h.since, Deadline: h.since + a.Hold}
		items = append(items, slices.Repeat([]Item{item}, h.copies)...)
	}
	return items
}

func (a *alerter) Size() (pending, bytes int) { return a.waiting, a.bytes + a.holds.Len()*holdBytes }
