package query

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// hashTable holds rows by the Held sides of some equalities, and finds those that match the Sought
// sides, in the order that they came. With no equalities, all rows match.
type hashTable struct {
	layout
	held, sought []expr.Eval
	matchesNull  []bool

	rows    []value.Row
	links   []int // from each row to the next of its chain
	keys    keySet
	chains  []chain // by the number of their key
	keyless chain   // the rows that match nothing, for a NULL in their key
	key     []byte
	current int // the row that was last passed on
}

// chain is a list of rows. They are numbered from 1 here and in links, so that 0 is no row.
type chain struct{ first, last int }

func (c compiler) hashTable(l layout, equalities []plan.Equality) *hashTable {
	t := &hashTable{layout: l}
	for _, e := range equalities {
		t.held, t.sought = append(t.held, c.expr(e.Held)), append(t.sought, c.expr(e.Sought))
		t.matchesNull = append(t.matchesNull, e.MatchesNull)
	}
	c.onRelease(t.reset)
	return t
}

func (t *hashTable) reset() {
	t.rows, t.links, t.keys, t.chains, t.keyless = nil, nil, keySet{}, nil, chain{}
}

// add holds the current row.
func (t *hashTable) add() error {
	keyed, err := t.makeKey(t.held)
	if err != nil {
		return err
	}
	list := &t.keyless
	if keyed {
		number, added := t.keys.add(t.key)
		if added {
			t.chains = append(t.chains, chain{})
		}
		list = &t.chains[number]
	}
	row, err := t.pack()
	t.rows, t.links = append(t.rows, row), append(t.links, 0)
	if list.first == 0 {
		list.first = len(t.rows)
	} else {
		t.links[list.last-1] = len(t.rows)
	}
	list.last = len(t.rows)
	return err
}

// find returns the rows that match the current one. Keyed is false if a NULL makes it match nothing.
func (t *hashTable) find() (matches chain, keyed bool, err error) {
	if len(t.rows) == 0 {
		return chain{}, true, nil
	}
	if keyed, err = t.makeKey(t.sought); keyed {
		if number, found := t.keys.find(t.key); found {
			matches = t.chains[number]
		}
	}
	return matches, keyed, err
}

// each passes next the rows of a chain.
func (t *hashTable) each(list chain, next step) error {
	for row := list.first; row != 0; row = t.links[row-1] {
		t.current = row - 1
		if err := t.replay(t.rows[row-1], next); err != nil {
			return err
		}
	}
	return nil
}

func (t *hashTable) makeKey(parts []expr.Eval) (keyed bool, err error) {
	t.key = t.key[:0]
	for i, part := range parts {
		v, err := part(&t.env)
		if err != nil || v.IsNull() && !t.matchesNull[i] {
			return false, err
		}
		t.key = value.AppendKey(t.key, v)
	}
	return true, nil
}
