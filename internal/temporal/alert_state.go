package temporal

import (
	"iter"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Save gives (width), and then (row, copies, since) for the rows that have entered, whose since is Never, and for
// the holds, oldest first.
func (a *alerter) Save() []value.Row {
	saved := []value.Row{value.Pack(value.Int(int64(a.Width)))}
	save := func(m *resident, copies int, since int64) {
		saved = append(saved, value.Pack(value.String(string(m.row)), value.Int(int64(copies)), value.Int(since)))
	}
	for _, key := range slices.Sorted(maps.Keys(a.residents)) {
		if m := a.residents[key]; m.entered > 0 {
			save(m, m.entered, Never)
		}
	}
	for e := a.holds.Front(); e != nil; e = e.Next() {
		h := e.Value.(*hold)
		save(h.resident, h.copies, h.since)
	}
	return saved
}

// Start gives the events for the difference between what was saved and what is present. A new machine has nothing
// to compare with, so what is present is no news.
func (a *alerter) Start(now int64, saved []value.Row, present iter.Seq2[int, table.Change], out *Output) {
	var rows []move
	for _, c := range present {
		rows = append(rows, move{a.keyOf(c.Row, a.Width), c})
	}
	rows = netMoves(rows)
	if len(saved) > 0 {
		a.resume(int(saved[0].Get(0).Int()), saved[1:], rows, out)
	} else {
		out = new(Output)
	}
	for _, m := range rows {
		if m.Weight > 0 {
			a.arrive(now, m, out)
		}
	}
	a.Wake(now, out) // the hold may be shorter than it was
}

// stay is saved copies of a row.
type stay struct {
	table.Change
	since int64
	heirs []move // the present rows that they have become
}

// resume takes in the present rows that were saved, and leaves the weights of the rest. Another query may have other
// keys and more columns, so a row whose key is not found is looked for by the columns that both have.
func (a *alerter) resume(width int, saved []value.Row, present []move, out *Output) {
	stays := make([]stay, len(saved))
	for i, row := range saved {
		stays[i].Row, stays[i].Weight, stays[i].since = value.Row(row.Get(0).Str()), int(row.Get(1).Int()), row.Get(2).Int()
	}
	shown := func(row value.Row, slots int) value.Row { return value.Pack(appendSlots(nil, row, slots)...) }
	common := func(row value.Row) value.Row { return shown(row, min(width, a.Width)) }
	findHeirs(stays, present, func(row value.Row) string { return a.keyOf(row, width) }, func(m move) string { return m.key })
	findHeirs(stays, present, common, func(m move) value.Row { return common(m.Row) })

	for _, s := range stays {
		for _, heir := range s.heirs {
			a.add(heir, s.since)
			a.fire(a.Change && s.since == Never && common(heir.Row) != common(s.Row), "change", heir.Row, heir.Weight, out)
		}
		a.fire(a.Leave && s.since == Never, "leave", shown(s.Row, width), s.Weight, out)
	}
}

// findHeirs moves weight from stays and present rows to heirs, where the two are known by the same name.
func findHeirs[Name comparable](stays []stay, present []move, ofStay func(value.Row) Name, ofPresent func(move) Name) {
	free := map[Name][]*move{}
	for i, m := range present {
		if m.Weight > 0 {
			name := ofPresent(m)
			free[name] = append(free[name], &present[i])
		}
	}
	for i := range stays {
		s := &stays[i]
		for name := ofStay(s.Row); s.Weight > 0 && len(free[name]) > 0; {
			m := free[name][0]
			heir := *m
			heir.Weight = min(s.Weight, m.Weight)
			s.heirs, s.Weight = append(s.heirs, heir), s.Weight-heir.Weight
			if m.Weight -= heir.Weight; m.Weight == 0 {
				free[name] = free[name][1:]
			}
		}
	}
}
