package query

import (
	"math"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// limits is the rows of each partition that a Limit produces: those from the first place up to the second.
type limits struct {
	count, offset expr.Eval
	from, to      int
}

// unlimited is more rows than there can be, and can be added to itself.
const unlimited = math.MaxInt / 2

func (l *limits) evaluate(env *expr.Env) (err error) {
	if l.from, err = rowCount(env, l.offset, 0, "OFFSET", sqlerr.InvalidRowCountInResultOffsetClause); err != nil {
		return err
	}
	count, err := rowCount(env, l.count, unlimited, "LIMIT", sqlerr.InvalidRowCountInLimitClause)
	l.to = l.from + count
	return err
}

func rowCount(env *expr.Env, eval expr.Eval, otherwise int, clause string, code sqlerr.Code) (int, error) {
	if eval == nil {
		return otherwise, nil
	}
	switch v, err := eval(env); {
	case err != nil || v.IsNull():
		return otherwise, err
	case v.Int() < 0:
		return 0, sqlerr.New(code, "%s must not be negative", clause)
	default:
		return int(min(v.Int(), unlimited)), nil
	}
}

func (c compiler) limit(n *plan.Limit, need expr.ColumnSet, next step) step {
	p, l := c.Program, &limits{count: c.expr(n.Count), offset: c.expr(n.Offset)}
	var run step
	if len(n.Order)+len(n.Partition) == 0 {
		run = c.firstRows(n, l, need, next)
	} else {
		run = c.topRows(n, l, need, next)
	}
	return func() error {
		if err := l.evaluate(&p.env); err != nil || l.from == l.to {
			return err
		}
		return run()
	}
}

func (c compiler) firstRows(n *plan.Limit, l *limits, need expr.ColumnSet, next step) step {
	seen, enough := 0, newStop()
	input := c.node(n.Input, need, func() error {
		if seen++; seen <= l.from {
			return nil
		}
		if err := next(); err != nil || seen < l.to || n.WithTies {
			return err
		}
		return enough.signal
	})
	return func() error {
		seen = 0
		return enough.run(input)
	}
}

// minTrimmedRows keeps a small limit from sorting too often.
const minTrimmedRows = 64

// top holds little more than the rows that a Limit will produce. Whenever its rows have doubled, it sorts
// them and drops those past the limit, so n rows cost O(n log limit), with partitions and ties too.
type top struct {
	*sorter
	*limits
	withTies bool
	trimAt   int
	worst    string // if there is one partition and it has been trimmed, no row with a later key is wanted
}

func (c compiler) topRows(n *plan.Limit, l *limits, need expr.ColumnSet, next step) step {
	t := &top{sorter: c.sorter(c.layoutOf(n.Input, need), n.Partition, n.Order), limits: l, withTies: n.WithTies}
	input := c.node(n.Input, need.Union(plan.Reads(n)), t.add)
	return func() error {
		t.trimAt, t.worst = max(2*min(l.to, unlimited), minTrimmedRows), ""
		if err := t.fill(input); err != nil {
			return err
		}
		for entries := range t.partitions() {
			entries = t.within(entries)
			if err := t.replayAll(entries[min(l.from, len(entries)):], next); err != nil {
				return err
			}
		}
		return nil
	}
}

func (t *top) add() error {
	if t.makeKey(nil); t.worst != "" && string(t.key) > t.worst {
		return nil
	}
	if err := t.hold(); err != nil || len(t.entries) < t.trimAt {
		return err
	}
	if err := t.sort(); err != nil {
		return err
	}
	kept := t.entries[:0]
	for entries := range t.partitions() {
		kept = append(kept, t.within(entries)...)
	}
	t.entries, t.trimAt = kept, max(t.trimAt, 2*len(kept))
	if len(t.partition) == 0 {
		t.worst = kept[len(kept)-1].key
	}
	return nil
}

// within returns a sorted partition without the entries past the limit.
func (t *top) within(entries []entry) []entry {
	end := min(t.to, len(entries))
	for t.withTies && end < len(entries) && entries[end].key == entries[end-1].key {
		end++
	}
	return entries[:end]
}
