package temporal

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// naiveSlices returns the rows of all windows that end in (from, to], from the whole history. Times are milliseconds.
func naiveSlices(history []timedRow, size, slide, offset, from, to int64) rowBag {
	want := rowBag{}
	for _, e := range history {
		give := func(start, end int64) {
			if from < end && end <= to {
				want[value.Pack(e.row.AppendValues([]value.Value{value.Int(start), value.Int(end)})...)]++
			}
		}
		for start := e.at; slide > 0 && start > e.at-size; start-- {
			if (start-offset)%slide == 0 {
				give(start, start+size)
			}
		}
		if slide > 0 {
			continue
		}
		first, last := e.at, e.at
		for i := range history {
			later, earlier := history[i], history[len(history)-1-i]
			if later.row.Get(groupSlot) == e.row.Get(groupSlot) && later.at < last+size {
				last = max(last, later.at)
			}
			if earlier.row.Get(groupSlot) == e.row.Get(groupSlot) && earlier.at > first-size {
				first = min(first, earlier.at)
			}
		}
		give(first, last+size)
	}
	return want
}

func TestSlicesAgreeWithNaiveOnes(t *testing.T) {
	for seed := range uint64(45) {
		r := rand.New(rand.NewPCG(seed, 0))
		size, slide, offset := 1+r.IntN(12), 0, r.IntN(30)-15
		d := &Slices{Size: periodOf(size), Type: value.Int8.Type()}
		if seed%3 == 0 {
			d.Partition = []int{groupSlot}
		} else {
			slide = []int{size, 1 + r.IntN(15)}[seed%3-1]
			d.Slide, d.Offset = periodOf(slide), periodOf(offset)
		}
		var history []timedRow
		now := int64(-40) // so that it passes 1970
		m := startMachine(t, d, now*millisecond, nil)
		for serial := range 80 {
			var out Output
			before := now
			if now += r.Int64N(4) + r.Int64N(12)/11*30; m.Deadline() <= now*millisecond {
				m.Wake(now*millisecond, &out)
			}
			want := naiveSlices(history, int64(size), int64(slide), int64(offset), before, now)
			if got := (rowBag{}).apply(t, out.Changes); !maps.Equal(got, want) {
				t.Fatalf("%v, seed %d, step %d: gave %d rows, want %d", d, seed, serial, len(got), len(want))
			}
			e := table.Change{Row: randomEvent(r, now, serial), Weight: 1 + r.IntN(10)/9}
			for range e.Weight {
				history = append(history, timedRow{at: now, row: e.Row})
			}
			if m.Take(now*millisecond, 0, []table.Change{e}, &out); r.IntN(10) == 0 {
				m = restarted(t, d, now*millisecond, m)
			}
		}
		m.Wake((now+100)*millisecond, new(Output))
		if pending, _ := m.Size(); pending != 0 || m.Deadline() != Never {
			t.Errorf("%v still holds %d rows after its last window", d, pending)
		}
	}
}
