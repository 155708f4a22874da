package flow

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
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
	spellings bag   // of its keys, once it has had two, as in 1.0 and 1.00: the least stands for all
	faults    []bag // for each call, once any has one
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

// spelling returns the values of so many keys, and their fault, in the space of dst.
func (g *group) spelling(dst []value.Value, keys int) []value.Value {
	row := g.row
	if g.rare != nil && g.rare.spellings.least.Row != "" {
		row = g.rare.spellings.least.Row
	}
	dst = slices.Grow(dst[:0], keys+1)[:keys+1]
	row.Read(dst)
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
