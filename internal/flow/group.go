package flow

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// group is the rows of an aggregate's input that have equal keys. It holds its keys only in its row.
type group struct {
	row          value.Row // which begins with the keys and their fault
	accumulators []expr.Accumulator
	rows         int
	rare         *rarities
	touched      bool
}

// rarities is what few groups need.
type rarities struct {
	spellings bag    // of its keys, once it has had two, as in 1.0 and 1.00: the least stands for all
	faults    []bag  // for each call, once any has one
	twin      *group // the next whose key has the same hash
}

func (g *group) rarities() *rarities {
	if g.rare == nil {
		g.rare = new(rarities)
	}
	return g.rare
}

// spells reports whether g's row begins with exactly these values.
func (g *group) spells(spelling []value.Value) bool {
	for slot := range spelling {
		if g.row.Get(slot) != spelling[slot] {
			return false
		}
	}
	return true
}

// count adds rows whose keys are spelt in a certain way, which may be that of its row.
func (g *group) count(spelling []value.Value, alike bool, weight int) {
	several := g.rare != nil && g.rare.spellings.least.Row != ""
	if !several && !alike {
		if several = true; g.rows != 0 {
			g.rarities().spellings.addValues(g.spelling(nil, len(spelling)-1), g.rows)
		}
	}
	if g.rows += weight; several {
		g.rarities().spellings.addValues(spelling, weight)
	}
}

// spelling appends the values of so many keys, and their fault.
func (g *group) spelling(dst []value.Value, keys int) []value.Value {
	row := g.row
	if g.rare != nil && g.rare.spellings.least.Row != "" {
		row = g.rare.spellings.least.Row
	}
	for slot := range keys + 1 {
		dst = append(dst, row.Get(slot))
	}
	return dst
}

func (g *group) fail(call int, err error, weight int) {
	if g.rarities().faults == nil {
		g.rare.faults = make([]bag, len(g.accumulators))
	}
	g.rare.faults[call].add(expr.FaultOf(err), weight)
}

// result returns that of an accumulator, or else NULL and its fault.
func (g *group) result(call int, env *expr.Env) (result, fault value.Value) {
	if g.rare != nil && g.rare.faults != nil && g.rare.faults[call].least.Row != "" {
		return value.Null, value.List(g.rare.faults[call].least.Row)
	}
	result, err := g.accumulators[call].Result(env)
	if err != nil {
		return value.Null, expr.FaultValue(err)
	}
	return result, value.Null
}

func (g *group) twin() *group {
	if g.rare == nil {
		return nil
	}
	return g.rare.twin
}

// groups finds a group by the hash of its key, which spares it a copy of that. The zero value is empty.
type groups struct {
	only   group // if there is no GROUP BY
	hashed map[uint64]*group
	count  int
}

var groupSeed = maphash.MakeSeed()

func appendKeys(key []byte, values []value.Value) []byte {
	for _, v := range values {
		key = value.AppendKey(key, v)
	}
	return key
}

// find also reports whether the group's row spells its keys alike.
func (all *groups) find(key []byte, spelling []value.Value) (_ *group, alike bool) {
	for g := all.hashed[maphash.Bytes(groupSeed, key)]; g != nil; g = g.twin() {
		if alike = g.spells(spelling); alike || bytes.Equal(key, appendKeys(nil, g.spelling(nil, len(spelling)-1))) {
			return g, alike
		}
	}
	return nil, false
}

func (all *groups) insert(key []byte, g *group) {
	if all.hashed == nil {
		all.hashed = map[uint64]*group{}
	}
	hash := maphash.Bytes(groupSeed, key)
	if twin := all.hashed[hash]; twin != nil {
		g.rarities().twin = twin
	}
	all.hashed[hash] = g
	all.count++
}

func (all *groups) remove(key []byte, g *group) {
	hash := maphash.Bytes(groupSeed, key)
	switch before := all.hashed[hash]; {
	case before != g:
		for before.twin() != g {
			before = before.twin()
		}
		before.rare.twin = g.twin()
	case g.twin() != nil:
		all.hashed[hash] = g.twin()
	default:
		delete(all.hashed, hash)
	}
	all.count--
}

// list returns a copy of their rows, in an order that does not depend on the hashes.
func (all *groups) list() listed {
	if all.only.row != "" {
		return listed{{Row: all.only.row, Weight: 1}}
	}
	rows := make(listed, 0, all.count)
	for _, g := range all.hashed {
		for ; g != nil; g = g.twin() {
			rows = append(rows, table.Change{Row: g.row, Weight: 1})
		}
	}
	slices.SortFunc(rows, func(a, b table.Change) int { return value.Compare(value.List(a.Row), value.List(b.Row)) })
	return rows
}
