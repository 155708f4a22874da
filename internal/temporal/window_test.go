package temporal

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// The slots of the events in these tests.
const (
	groupSlot = iota
	keySlot
	priceSlot
	claimSlot // milliseconds, a little out of order
	serialSlot
)

const millisecond = 1000

func countOf(n int) *expr.Expr { return expr.Const(value.Int(int64(n)), value.Int8.Type()) }

func periodOf(millis int) *expr.Expr {
	return expr.Const(value.Span{Micros: int64(millis) * millisecond}.Value(), value.Interval.Type())
}

// everyWindow returns each window and intersection that can be written, with the given sizes.
func everyWindow(count, period *expr.Expr) map[string]Window {
	key, order := []int{keySlot}, []SortSlot{{Slot: priceSlot, Descending: true}}
	claimed := func(w Window) Window {
		w.Period, w.Clock, w.TimeSlot, w.TimeType = period, ColumnClock, claimSlot, value.Int8.Type()
		return w
	}
	return map[string]Window{
		"keepall":                 {},
		"time":                    {Period: period},
		"length":                  {Count: count},
		"time length":             {Period: period, Count: count},
		"ext_timed":               claimed(Window{}),
		"ext_timed length":        claimed(Window{Count: count}),
		"ext_timed unique":        claimed(Window{Unique: key}),
		"unique":                  {Unique: key},
		"unique time":             {Unique: key, Period: period},
		"unique length":           {Unique: key, Count: count},
		"sort":                    {Count: count, Order: order},
		"sort time":               {Count: count, Order: order, Period: period},
		"sort unique":             {Count: count, Order: order, Unique: key},
		"rank":                    {Count: count, Order: order, Unique: key, Ranked: true},
		"firstlength":             {Count: count, First: true},
		"firstlength time":        {Count: count, First: true, Period: period},
		"firstunique":             {Unique: key, First: true},
		"firstunique time":        {Unique: key, First: true, Period: period},
		"firstunique firstlength": {Unique: key, Count: count, First: true},
		"firsttime":               {Period: period, Clock: OpeningClock},
		"time_batch":              {Period: period, Batch: true},
		"length_batch":            {Count: count, Batch: true},
		"time_length_batch":       {Period: period, Count: count, Batch: true},
		"ext_timed_batch":         claimed(Window{Batch: true}),
	}
}

type timedRow struct {
	at   int64
	row  value.Row
	copy int // tells those of one event apart
}

// naiveWindow is one group of a window. It is told of every millisecond, and searches all its rows for everything.
type naiveWindow struct {
	*Window
	count         int
	period        int64
	rows, waiting []timedRow
	opened, clock int64
	origin        *int64 // of the periods of batches
	batch         int64  // the number of the period that is waiting
}

func (w *naiveWindow) tick(now int64) {
	switch {
	case w.Period == nil || w.Clock != QueryClock:
	case !w.Batch:
		w.rows = slices.DeleteFunc(w.rows, func(r timedRow) bool { return now-r.at >= w.period })
	case w.origin != nil && (now-*w.origin)%w.period == 0:
		if len(w.rows)+len(w.waiting) == 0 && w.Count != nil {
			w.origin = nil
		}
		w.rows, w.waiting = w.waiting, nil
	}
}

func (w *naiveWindow) addToBatch(e timedRow) {
	at := e.at
	if w.Clock == ColumnClock {
		at = claimOf(e)
	}
	if w.origin == nil {
		w.origin = &at
	}
	if w.Clock == ColumnClock && (at-*w.origin)/w.period > w.batch {
		w.rows, w.waiting, w.batch = w.waiting, nil, (at-*w.origin)/w.period
	}
	if w.waiting = append(w.waiting, e); w.Count != nil && len(w.waiting) == w.count {
		w.rows, w.waiting, w.origin = w.waiting, nil, &at
	}
}

func claimOf(e timedRow) int64 { return e.row.Get(claimSlot).Int() * millisecond }

func (w *naiveWindow) add(e timedRow) {
	rival := func(r timedRow) bool { return w.Unique != nil && r.row.Get(keySlot) == e.row.Get(keySlot) }
	full := func() bool { return w.Count != nil && len(w.rows) >= w.count }
	switch {
	case w.Batch:
		w.addToBatch(e)
		return
	case w.Clock == OpeningClock && e.at-w.opened >= w.period, w.First && (full() || slices.ContainsFunc(w.rows, rival)):
		return
	case w.Ranked:
		w.rows = slices.DeleteFunc(w.rows, rival)
	}
	rivals, crowded := slices.DeleteFunc(slices.Clone(w.rows), func(r timedRow) bool { return !rival(r) }), full()
	if w.rows = append(w.rows, e); crowded {
		worth := func(r timedRow) int64 { return r.row.Get(priceSlot).Int() * int64(len(w.Order)) } // NULL is last
		least := slices.MinFunc(w.rows, func(a, b timedRow) int { return cmp.Compare(worth(a), worth(b)) })
		rivals = append(rivals, least)
	}
	for _, r := range rivals {
		if i := slices.Index(w.rows, r); i >= 0 {
			w.rows = slices.Delete(w.rows, i, i+1)
		}
	}
	w.clock = max(w.clock, claimOf(e))
	for w.Clock == ColumnClock && len(w.rows) > 0 && w.clock-claimOf(w.rows[0]) >= w.period {
		w.rows = w.rows[1:]
	}
}

func randomEvent(r *rand.Rand, now int64, serial int) value.Row {
	orNull := func(n int) value.Value {
		if n == 0 {
			return value.Null
		}
		return value.Int(int64(n))
	}
	return value.Pack(orNull(r.IntN(3)), orNull(r.IntN(5)), orNull(r.IntN(6)), value.Int(now/millisecond-r.Int64N(4)),
		value.Int(int64(serial)), value.String(strings.Repeat("x", r.IntN(1+r.IntN(2)*r.IntN(400)))))
}

func startMachine(t testing.TB, d Definition, now int64, saved []value.Row) Machine {
	m, err := d.New(Setting{})
	if err != nil {
		t.Fatal(err)
	}
	m.Start(now, saved, nil, new(Output))
	return m
}

// restarted returns a machine that has been given the state of another, and must save the same.
func restarted(t *testing.T, d Definition, now int64, old Machine) Machine {
	m := startMachine(t, d, now, old.Save())
	if !slices.Equal(m.Save(), old.Save()) || !slices.Equal(m.Held(), old.Held()) || m.Deadline() != old.Deadline() {
		t.Fatalf("%v is not the same after a restart", d)
	}
	return m
}

// rowBag counts copies of rows.
type rowBag map[value.Row]int

func (b rowBag) apply(t *testing.T, changes []table.Change) rowBag {
	for _, c := range changes {
		if b[c.Row] += c.Weight; b[c.Row] < 0 {
			t.Fatalf("%q was taken back before it was given", c.Row)
		} else if b[c.Row] == 0 {
			delete(b, c.Row)
		}
	}
	return b
}

func TestWindowsAgreeWithNaiveOnes(t *testing.T) {
	for seed := range uint64(12) {
		count, period := 1+int(seed%6)*int(1+seed/6*3), 3+int(seed*5%23)
		for name, w := range everyWindow(countOf(count), periodOf(period)) {
			if seed%2 == 1 || seed == 0 {
				w.Group = []int{groupSlot}
			}
			t.Run(name, func(t *testing.T) {
				checkWindow(t, rand.New(rand.NewPCG(seed, 0)), naiveWindow{Window: &w, count: count, period: int64(period) * millisecond})
			})
		}
	}
}

func checkWindow(t *testing.T, r *rand.Rand, empty naiveWindow) {
	now := int64(1_000_000 * millisecond)
	m, given, groups := startMachine(t, empty.Window, now, nil), rowBag{}, map[value.Value]*naiveWindow{}
	empty.opened = now
	idle := func(_ value.Value, g *naiveWindow) bool { return g.Group != nil && len(g.rows)+len(g.waiting) == 0 }
	for serial := range 120 {
		var out Output
		for range r.IntN(3) + r.IntN(60)/59*70 {
			now += millisecond
			for _, g := range groups {
				g.tick(now)
			}
			maps.DeleteFunc(groups, idle)
		}
		if m.Deadline() <= now {
			m.Wake(now, &out)
		}
		if r.IntN(4) > 0 {
			e, key := table.Change{Row: randomEvent(r, now, serial), Weight: 1 + r.IntN(10)/9}, value.Null
			if empty.Group != nil {
				key, empty.opened = e.Row.Get(groupSlot), now
			}
			groups[key] = cmp.Or(groups[key], new(empty))
			for i := range e.Weight {
				groups[key].add(timedRow{now, e.Row, i})
			}
			maps.DeleteFunc(groups, idle)
			m.Take(now, 0, []table.Change{e}, &out)
		}
		want, held := rowBag{}, 0
		for _, g := range groups {
			for _, r := range g.rows {
				want[r.row]++
			}
			held += len(g.rows) + len(g.waiting)
		}
		pending, bytes := m.Size()
		if !maps.Equal(given.apply(t, out.Changes), want) || !maps.Equal(rowBag{}.apply(t, m.Rows()), want) ||
			pending != held || len(m.Held()) != held || m.Deadline() <= now {
			t.Fatalf("%v, step %d: gave %d rows and holds %d, want %d and %d", empty, serial, len(given), pending, len(want), held)
		}
		if empty.Group != nil && (len(m.(*windowMachine).groups) != len(groups) || held == 0 && bytes != 0) {
			t.Fatalf("%v, step %d: an idle group was not freed", empty, serial)
		}
		if r.IntN(20) == 0 {
			m = restarted(t, empty.Window, now, m)
		}
	}
}

func TestResizedWindowKeepsTheRowsThatFit(t *testing.T) {
	large, small := everyWindow(countOf(8), periodOf(80)), everyWindow(countOf(3), periodOf(25))
	for name, want := range map[string][]int64{
		"length": {7, 8, 9}, "time": {7, 8, 9}, "ext_timed": {7, 8, 9}, "firstlength": {0, 1, 2}, "sort": {7, 8, 9},
		"length_batch": {5, 6, 7}, "unique time": {8, 9},
	} {
		before, after := new(large[name]), new(small[name])
		if before.Traits().Kin != after.Traits().Kin || before.String() == after.String() {
			t.Errorf("%v and %v must be kin, and differ", before, after)
		}
		m, out := startMachine(t, before, 0, nil), new(Output)
		for n := range int64(10) {
			m.Wake(10*n*millisecond, out)
			row := value.Pack(value.Null, value.Int(n%2), value.Int(n), value.Int(10*n), value.Int(n))
			m.Take(10*n*millisecond, 0, []table.Change{{Row: row, Weight: 1}}, out)
		}
		var got []int64
		for _, c := range startMachine(t, after, 90*millisecond, m.Save()).Rows() {
			got = append(got, c.Row.Get(serialSlot).Int())
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s kept %v, want %v", name, got, want)
		}
	}
}

// slide returns a function that gives a full window one more event, a millisecond after the last.
func slide(t testing.TB, w *Window, rows int) (Machine, func()) {
	m, out, now := startMachine(t, w, 0, nil), new(Output), int64(0)
	event := []table.Change{{Row: value.Pack(value.Null, value.Null, value.String("S123"), value.Float(9.5), value.Int(70)), Weight: 1}}
	step := func() {
		out.Changes, now = out.Changes[:0], now+millisecond
		if m.Deadline() <= now {
			m.Wake(now, out)
		}
		m.Take(now, 0, event, out)
	}
	for range 3*rows + 50 {
		step()
	}
	return m, step
}

func TestSlidingWindowsAreSmallAndSeldomAllocate(t *testing.T) {
	for _, c := range []struct{ rows, bytes int }{{2, 800}, {1000, 36_000}, {100_000, 3_000_000}} {
		for _, w := range []*Window{{Count: countOf(c.rows)}, {Period: periodOf(c.rows)}} {
			m, step := slide(t, w, c.rows)
			if rows, bytes := m.Size(); rows != c.rows || bytes > c.bytes {
				t.Errorf("%v holds %d rows in %d bytes", w, rows, bytes)
			}
			if allocations := testing.AllocsPerRun(1000, step); allocations != 0 {
				t.Errorf("%v allocates %v times for each event", w, allocations)
			}
		}
	}
}

func BenchmarkWindow(b *testing.B) {
	for _, w := range []*Window{{Count: countOf(1000)}, {Period: periodOf(600_000)}} {
		b.Run(w.String(), func(b *testing.B) {
			_, step := slide(b, w, 600_000)
			for b.Loop() {
				step()
			}
		})
	}
}
