package recognize

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// conditions tests rows against DEFINE.
//
// All that the future of a partial match depends on is its state and its memory: the values of its earlier rows that
// a condition may yet read. A memory has two slots for each cell, the value and the number of rows that the cell has
// passed over. It is empty if it has no value, so two that will act alike are the same string.
type conditions struct {
	env       *expr.Env
	variables []condition
	cells     []Term
	live      []expr.ColumnSet // by state: the cells that may be read from there on, before they are written
	changes   []bool           // by state: whether taking a row there can change a memory
	lookback  int              // the most rows before the one being tested that are read

	row     int64 // counts the rows that have been tested
	failure error // the first for this row
	scratch []value.Value
}

type condition struct {
	test   expr.Eval // nil if any row passes
	recent []Term    // those that are Previous
	cells  []int

	// One that reads no cell is tested once for each row.
	testedRow int64
	passed    bool
}

func newConditions(c *Clause, env *expr.Env) conditions {
	all := conditions{env: env, variables: make([]condition, len(c.Conditions))}
	for variable, test := range c.Conditions {
		if test == nil {
			continue
		}
		v := &all.variables[variable]
		v.test = expr.Compile(test, nil)
		for _, t := range c.termsOf(test) {
			if t.Move == Previous {
				v.recent, all.lookback = append(v.recent, t), max(all.lookback, t.Offset)
				continue
			}
			if !slices.Contains(all.cells, t) {
				all.cells = append(all.cells, t)
			}
			v.cells = append(v.cells, slices.Index(all.cells, t))
		}
	}
	all.trace(c.Program.states)
	return all
}

// trace works out which cells matter in each state.
func (c *conditions) trace(states []state) {
	type use struct{ read, written, replaced expr.ColumnSet }
	uses := make([]use, len(c.variables))
	for variable, v := range c.variables {
		for _, cell := range v.cells {
			uses[variable].read = uses[variable].read.With(c.cells[cell].Column)
		}
	}
	for _, cell := range c.cells {
		u := &uses[cell.Variable]
		if u.written = u.written.With(cell.Column); cell.Move == Last {
			u.replaced = u.replaced.With(cell.Column)
		}
	}
	c.live, c.changes = make([]expr.ColumnSet, len(states)), make([]bool, len(states))
	for grown := c.cells != nil; grown; {
		grown = false
		for i, s := range states {
			live := c.live[s.next].Union(c.live[s.other])
			if s.variable >= 0 {
				live = c.live[s.next].Without(uses[s.variable].replaced).Union(uses[s.variable].read)
			}
			c.live[i], grown = live, grown || !live.Within(c.live[i])
		}
	}
	for i, s := range states {
		c.changes[i] = s.variable >= 0 && uses[s.variable].written.Meets(c.live[s.next])
	}
}

// passes reports whether the last of a partition's rows can be a variable's. A condition that fails is not met.
func (c *conditions) passes(variable int, rows []value.Row, memory value.Row) bool {
	v := &c.variables[variable]
	if v.test == nil {
		return true
	} else if v.testedRow == c.row && v.cells == nil {
		return v.passed
	}
	for _, t := range v.recent {
		c.env.Columns[t.Column] = slotOf(rows, len(rows)-1-t.Offset, t.Slot)
	}
	for _, i := range v.cells {
		cell := &c.cells[i]
		held, passed := recall(memory, i)
		if cell.Variable == variable && cell.Move == First && passed == cell.Offset {
			held = rows[len(rows)-1].Get(cell.Slot)
		}
		c.env.Columns[cell.Column] = held
	}
	result, err := v.test(c.env)
	if c.failure == nil {
		c.failure = err
	}
	v.testedRow, v.passed = c.row, err == nil && result.Bool()
	return v.passed
}

// slotOf returns a value of the row at an index, or NULL if there is no such row.
func slotOf(rows []value.Row, index, slot int) value.Value {
	if index < 0 || index >= len(rows) {
		return value.Null
	}
	return rows[index].Get(slot)
}

func recall(memory value.Row, cell int) (held value.Value, passed int) {
	if memory == "" {
		return value.Null, 0
	}
	return memory.Get(2 * cell), int(memory.Get(2*cell + 1).Int())
}

// remember returns the memory of a partial match that rested in one state and has taken a row in another.
func (c *conditions) remember(memory value.Row, from, at int, taker *state, row value.Row) value.Row {
	live := c.live[taker.next]
	if live.Empty() {
		return ""
	} else if !c.changes[at] && c.live[from].Within(live) {
		return memory
	}
	c.scratch = c.scratch[:0]
	blank := true
	for i, cell := range c.cells {
		held, passed := recall(memory, i)
		switch {
		case !live.Has(cell.Column):
			held, passed = value.Null, 0
		case cell.Variable != taker.variable:
		case cell.Move == Last:
			held = row.Get(cell.Slot)
		case passed == cell.Offset:
			held, passed = row.Get(cell.Slot), passed+1
		case passed < cell.Offset:
			passed++
		}
		c.scratch, blank = append(c.scratch, held, value.Int(int64(passed))), blank && held.IsNull() && passed == 0
	}
	if blank {
		return ""
	}
	return value.Pack(c.scratch...)
}
