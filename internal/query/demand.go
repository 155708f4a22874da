package query

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// Caches reads, for one run of a statement, the tables whose rows are fetched when they are first wanted. A key is the values
// of a primary key, none of them NULL.
type Caches interface {
	// Lookup returns the row that has a key, if any, and waits for it to be fetched if need be.
	Lookup(table *catalog.Relation, key value.Row) (value.Row, error)
	// Prefetch fetches some keys together. It leaves their errors to Lookup, as the statement may not come to that.
	Prefetch(table *catalog.Relation, keys []value.Row) error
}

// A statement may be stopped after a row or two, so the batches of a plan.Demand start small.
const (
	firstDemandRows = 32
	maxDemandRows   = 2048
)

// demand holds back a batch of rows at a time, until their keys have been fetched.
func (c compiler) demand(n *plan.Demand, need expr.ColumnSet, next step) step {
	need = need.With(n.Key...)
	held := c.layoutOf(n.Input, need)
	slots := make([]int, len(n.Key))
	for i, id := range n.Key {
		slots[i] = slices.Index(held.columns, id)
	}
	var rows, keys []value.Row
	var batch int
	c.onRelease(func() { rows, keys = nil, nil })
	// The last row that it replays is the one at hand, so the input finds its columns as it left them.
	flush := func() error {
		err := c.in.Caches.Prefetch(n.Table, keys)
		for i := 0; i < len(rows) && err == nil; i++ {
			err = held.replay(rows[i], next)
		}
		rows, keys, batch = rows[:0], keys[:0], min(4*batch, maxDemandRows)
		return err
	}
	input := c.node(n.Input, need, func() error {
		row, err := held.pack()
		if key := catalog.KeyIn(row, slots); key != "" {
			keys = append(keys, key)
		}
		if rows = append(rows, row); err != nil || len(rows) < batch {
			return err
		}
		return flush()
	})
	return func() error {
		rows, keys, batch = rows[:0], keys[:0], firstDemandRows
		if err := input(); err != nil {
			return err
		}
		return flush()
	}
}

// lookUp is start for a scan of a cached table by its primary key.
func (s *scanner) lookUp() error {
	key := make([]value.Value, len(s.equal))
	if err := s.evaluate(s.equal, key); err != nil || slices.ContainsFunc(key, value.Value.IsNull) {
		return err
	}
	row, err := s.in.Caches.Lookup(s.node.Relation, value.Pack(key...))
	if err != nil {
		return err
	} else if row == "" {
		return s.tick()
	}
	return s.produce(row)
}

// fetchRival sees to it that a cached table has any row with the primary key of one that is to be inserted, and keeps it.
func (p *Program) fetchRival(r *catalog.Relation, row value.Row) error {
	rival, err := p.in.Caches.Lookup(r, value.Pack(r.Key(row)...))
	if rival != "" && err == nil {
		_, err = p.in.Store.Lock(r.ID, rival, plan.Block)
	}
	return err
}
