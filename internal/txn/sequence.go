package txn

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// counters is where each sequence stands. Sequences move at once and are never rolled back. A commit
// logs those that its transaction moved, so no number that was committed is given again after a crash.
type counters struct {
	engine *engine.Engine

	mu    sync.Mutex
	state map[catalog.ID]engine.Count // of those used since the start
}

// Drawn is the last number that a session took from each sequence.
type Drawn struct {
	Values map[catalog.ID]int64
	Latest catalog.ID
}

// NextValue advances a sequence.
func (t *Txn) NextValue(sequence *catalog.Relation) (int64, error) {
	if t.visit != nil {
		return t.visit.next(sequence, false)
	}
	c, rule := &t.manager.counters, sequence.Counter
	c.mu.Lock()
	defer c.mu.Unlock()
	count, ok := c.state[sequence.ID]
	if !ok {
		count, ok = c.engine.Count(sequence.ID)
	}
	switch next := count.Last + rule.Increment; {
	case !ok:
		count.Last = rule.Start
	case !count.Given:
	case next > count.Last == (rule.Increment > 0) && rule.Min <= next && next <= rule.Max:
		count.Last = next
	case !rule.Cycle:
		return 0, sqlerr.New(sqlerr.SequenceGeneratorLimitExceeded,
			"nextval: reached the last value of sequence %q (%d)", sequence.Name, count.Last)
	case rule.Increment > 0:
		count.Last = rule.Min
	default:
		count.Last = rule.Max
	}
	t.setCount(sequence, count.Last, true)
	return count.Last, nil
}

// SetValue moves a sequence to n, which it gives next unless it counts as given already.
func (t *Txn) SetValue(ctx context.Context, sequence *catalog.Relation, n int64, given bool) error {
	if t.visit != nil {
		return Confined("call setval()")
	} else if rule := sequence.Counter; n < rule.Min || n > rule.Max {
		return sqlerr.New(sqlerr.NumericValueOutOfRange,
			"setval: value %d is out of bounds for sequence %q (%d..%d)", n, sequence.Name, rule.Min, rule.Max)
	}
	if err := t.recallLeases(ctx, sequence); err != nil {
		return err
	}
	t.manager.counters.mu.Lock()
	defer t.manager.counters.mu.Unlock()
	t.setCount(sequence, n, given)
	return nil
}

func (t *Txn) setCount(sequence *catalog.Relation, last int64, given bool) {
	id := sequence.ID
	t.manager.counters.state[id] = engine.Count{Sequence: id, Last: last, Given: given}
	if !slices.Contains(t.counted, id) {
		t.counted = append(t.counted, id)
	}
	if given {
		t.noteDrawn(sequence, last)
	}
}

func (t *Txn) noteDrawn(sequence *catalog.Relation, number int64) {
	if sequence.Kind == catalog.Sequence {
		if t.Drawn.Values == nil {
			t.Drawn.Values = map[catalog.ID]int64{}
		}
		t.Drawn.Values[sequence.ID], t.Drawn.Latest = number, sequence.ID
	}
}

// forgetNewCounters is for rolling back to a catalog (nil is the committed one), whose later IDs will be
// given out again.
func (t *Txn) forgetNewCounters(kept *catalog.Catalog) {
	if t.catalog == nil {
		return
	}
	if kept == nil {
		kept = t.manager.engine.Catalog()
	}
	undone := func(id catalog.ID) bool { return id >= kept.NextID() }
	t.manager.counters.forget(undone)
	t.counted = slices.DeleteFunc(t.counted, undone)
	maps.DeleteFunc(t.Drawn.Values, func(id catalog.ID, _ int64) bool { return undone(id) })
}

func (c *counters) forget(gone func(catalog.ID) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.state, func(id catalog.ID, _ engine.Count) bool { return gone(id) })
}

func (c *counters) current(ids []catalog.ID) (counts []engine.Count) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, id := range ids {
		if count, ok := c.state[id]; ok {
			counts = append(counts, count)
		}
	}
	return counts
}
