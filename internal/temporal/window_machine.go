package temporal

import (
	"iter"
	"maps"
	"math"
	"slices"

	"github.com/heddledb/heddle/internal/prefetch"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// pane is the rows of one group of a window.
type pane interface {
	add(now int64, row value.Row, out *Output)
	deadline() int64
	// expire does what is due, and leaves the deadline later than now.
	expire(now int64, out *Output)
	size() (rows, bytes int)

	// mark is the one time that it remembers besides those of its rows, and that it can be made again with.
	mark() int64
	// held yields the rows that it has now, oldest first, whatever becomes of it meanwhile.
	held() iter.Seq[heldRow]
	// restore takes back what held gave, in order.
	restore(heldRow)
	// refit applies limits that are not those which its rows were saved under.
	refit(now int64)
}

type heldRow struct {
	row             value.Row
	since, deadline int64
	waiting         bool // for its batch to finish
}

// noMark is the mark of a pane that has nothing to remember yet.
const noMark int64 = math.MinInt64

// paneBytes is about what a group takes besides its rows and its key.
const paneBytes = 240

// windowMachine keeps a pane for each group that has rows, and an agenda of those that have a deadline.
// An event costs a probe for its group, if there are groups, and a move in the agenda if it changes a deadline.
type windowMachine struct {
	limits
	only        *windowGroup // if it has no groups; this one is kept when it is empty
	groups      map[string]*windowGroup
	agenda      Ranking[*windowGroup]
	rows, bytes int
	key         []byte
}

type windowGroup struct {
	pane
	Ranked
	key         string
	due         int64
	rows, bytes int // as they are counted in the machine
}

func (g *windowGroup) Before(other *windowGroup) bool {
	return g.due < other.due || g.due == other.due && g.key < other.key
}

func (m *windowMachine) newGroup(mark int64) *windowGroup {
	if m.Batch {
		return &windowGroup{pane: &batchPane{limits: &m.limits, end: mark}, due: Never}
	}
	return &windowGroup{pane: newSlidingPane(&m.limits, mark), due: Never}
}

// groupOf returns the group of a row. If there is none, it makes one with the given mark.
func (m *windowMachine) groupOf(row value.Row, mark int64) *windowGroup {
	if m.only != nil {
		return m.only
	}
	m.key = appendSlotKey(m.key[:0], row, m.Group)
	g := m.groups[string(m.key)]
	if g == nil {
		g = m.newGroup(mark)
		g.key = string(m.key)
		m.groups[g.key] = g
	}
	return g
}

// firstMark returns the mark of a pane that opens now.
func (m *windowMachine) firstMark(now int64) int64 {
	if m.Clock == OpeningClock {
		return now
	}
	return noMark
}

// settle accounts for what has been done to a group.
func (m *windowMachine) settle(g *windowGroup) {
	rows, bytes := g.size()
	if rows > 0 {
		bytes += paneBytes + len(g.key)
	} else if g != m.only {
		delete(m.groups, g.key)
		bytes = 0
	}
	m.rows, m.bytes = m.rows+rows-g.rows, m.bytes+bytes-g.bytes
	g.rows, g.bytes = rows, bytes
	if due := g.deadline(); due != g.due {
		if g.due = due; due == Never {
			m.agenda.Remove(g)
		} else {
			m.agenda.Put(g)
		}
	}
}

func (m *windowMachine) Take(now int64, _ int, changes []table.Change, out *Output) {
	for _, c := range changes {
		if m.Clock == ColumnClock && c.Row.Get(m.TimeSlot).IsNull() {
			out.Skipped = append(out.Skipped, errNoTime())
			continue
		}
		g := m.groupOf(c.Row, m.firstMark(now))
		for range c.Weight {
			g.add(now, c.Row, out)
		}
		m.settle(g)
	}
}

func errNoTime() error {
	return sqlerr.New(sqlerr.NullValueNotAllowed, "an event has NULL for the time that its window goes by")
}

func (m *windowMachine) Deadline() int64 {
	if len(m.agenda) == 0 {
		return Never
	}
	return m.agenda[0].due
}

func (m *windowMachine) Wake(now int64, out *Output) {
	for m.Deadline() <= now {
		g := m.agenda[0]
		g.expire(now, out)
		m.settle(g)
	}
}

func (m *windowMachine) Size() (pending, bytes int) { return m.rows, m.bytes }

func (m *windowMachine) all() []*windowGroup {
	if m.only != nil {
		return []*windowGroup{m.only}
	}
	groups := make([]*windowGroup, 0, len(m.groups))
	for _, key := range slices.Sorted(maps.Keys(m.groups)) {
		groups = append(groups, m.groups[key])
	}
	return groups
}

// heldGroup is a group as of some moment.
type heldGroup struct {
	mark int64
	rows iter.Seq[heldRow]
}

func (m *windowMachine) snapshot() []heldGroup {
	groups := make([]heldGroup, 0, len(m.groups))
	for _, g := range m.all() {
		groups = append(groups, heldGroup{g.mark(), g.held()})
	}
	return groups
}

func (m *windowMachine) Rows() []table.Change {
	return slices.AppendSeq(make([]table.Change, 0, m.rows), m.relation())
}

func (m *windowMachine) relation() iter.Seq[table.Change] {
	groups := m.snapshot()
	return func(yield func(table.Change) bool) {
		for _, g := range groups {
			for h := range g.rows {
				if !h.waiting && !yield(table.Change{Row: h.row, Weight: 1}) {
					return
				}
			}
		}
	}
}

func (m *windowMachine) Held() (items []Item) {
	shown := showing{shelf: m.shelf}
	for _, g := range m.all() {
		for h := range g.held() {
			if !shown.fits(h.row) {
				return items
			}
			items = append(items, Item{Row: h.row, Since: h.since, Deadline: h.deadline})
		}
	}
	return items
}

func (m *windowMachine) Save() []value.Row { return slices.Collect(m.State()) }

// State gives (count, period), and then for each group (mark) and a (since, waiting, row) for each of its rows.
func (m *windowMachine) State() iter.Seq[value.Row] {
	sizes, groups := m.sizes(), m.snapshot()
	return func(yield func(value.Row) bool) {
		if !yield(sizes) {
			return
		}
		for _, g := range groups {
			if !yield(value.Pack(value.Int(g.mark))) {
				return
			}
			for h := range g.rows {
				if !yield(value.Pack(value.Int(h.since), value.Boolean(h.waiting), value.List(h.row))) {
					return
				}
			}
		}
	}
}

func (m *windowMachine) sizes() value.Row {
	return value.Pack(value.Int(int64(m.count)), value.Int(m.period))
}

func (m *windowMachine) Start(now int64, saved []value.Row, _ iter.Seq2[int, table.Change], _ *Output) {
	m.Resume(now, slices.Values(saved))
}

func (m *windowMachine) Resume(now int64, saved iter.Seq[value.Row]) {
	if m.Group == nil {
		m.only = m.newGroup(m.firstMark(now))
	} else {
		m.groups = map[string]*windowGroup{}
	}
	var mark int64
	var sizes value.Row
	for s := range saved {
		if sizes == "" {
			sizes = s
		} else if s.Len() > 1 {
			h := heldRow{since: s.Get(0).Int(), waiting: s.Get(1).Bool(), row: s.Get(2).List()}
			m.groupOf(h.row, mark).restore(h)
		} else if mark = s.Get(0).Int(); m.only != nil {
			m.only = m.newGroup(mark)
		}
	}
	if sizes == "" {
		return
	}
	resized := sizes != m.sizes()
	for _, g := range m.all() {
		if resized {
			g.refit(now)
		}
		m.settle(g)
	}
}

// Parts implements prefetch.Whole.
func (m *windowMachine) Parts(l *prefetch.List) {
	if l.Fields(&m.count, &m.bytes); m.only != nil {
		l.Add(m.only, m.only.pane)
	}
}
