package query

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
)

// join loops over the left side, and for each row over its matches on the right. Those come from starting
// the right side again if it is lateral, as an index lookup is, and otherwise from a hash table.
func (c compiler) join(n *plan.Join, need expr.ColumnSet, next step) step {
	p, outer, right := c.Program, plan.Outer(n.Right), c
	right.repeated = true
	if n.Kind == plan.FullJoin {
		return right.fullJoin(n, need, next)
	}

	matched, enough := false, newStop()
	match := func() error {
		if matched = true; n.Kind == plan.SemiJoin || n.Kind == plan.AntiJoin {
			return enough.signal
		}
		return next()
	}
	var matches step
	if n.Lateral() {
		matches = right.node(n.Right, need.Union(n.On.Columns()), right.when(expr.Conjuncts(n.On), match))
	} else {
		matches = right.hashedSide(n, need, match).matches
	}

	take := matches
	if n.Kind != plan.InnerJoin {
		padding := slices.Collect(need.Intersect(plan.Produces(n.Right)).All())
		take = func() error {
			matched = false
			if err := enough.run(matches); err != nil || matched != (n.Kind == plan.SemiJoin) {
				return err
			}
			p.setNull(padding)
			return next()
		}
	}
	return c.node(n.Left, need.Union(outer).Union(n.On.Columns()), take)
}

// hashedSide is the right side of a join that is not lateral. It is read when first wanted, and kept for
// as long in the run as it would not change.
type hashedSide struct {
	*hashTable
	memo  *memo
	input step
	match step
}

func (c compiler) hashedSide(n *plan.Join, need expr.ColumnSet, match step) *hashedSide {
	equalities, rest := plan.SplitEqualities(n.On, plan.Produces(n.Right))
	s := &hashedSide{memo: c.memo(n.Right, plan.Outer(n.Right)), match: c.when(rest, match)}
	s.hashTable = c.hashTable(c.layoutOf(n.Right, need.Union(columnsOf(rest))), equalities)
	s.input = c.node(n.Right, need.Union(n.On.Columns()), s.add)
	s.memo.volatile = false // or it would be read again for each row of the left side
	return s
}

func (s *hashedSide) fill() error {
	if s.memo.unchanged() {
		return nil
	}
	s.reset()
	err := s.input()
	s.memo.valid = err == nil
	return err
}

func (s *hashedSide) matches() error {
	if err := s.fill(); err != nil {
		return err
	}
	list, _, err := s.find()
	if err != nil {
		return err
	}
	return s.each(list, s.match)
}

func (c compiler) fullJoin(n *plan.Join, need expr.ColumnSet, next step) step {
	var (
		side    *hashedSide
		matched bool   // the row of the left side
		paired  []bool // each row of the right side
	)
	side = c.hashedSide(n, need, func() error {
		matched, paired[side.current] = true, true
		return next()
	})
	left := c.node(n.Left, need.Union(n.On.Columns()), func() error {
		matched = false
		if err := side.matches(); err != nil || matched {
			return err
		}
		side.setNull(side.columns)
		return next()
	})
	padding := slices.Collect(need.Intersect(plan.Produces(n.Left)).All())
	c.onRelease(func() { paired = nil })
	return func() error {
		if err := side.fill(); err != nil {
			return err
		}
		paired = make([]bool, len(side.rows))
		err := left()
		side.setNull(padding)
		for i := 0; err == nil && i < len(paired); i++ {
			if !paired[i] {
				err = side.replay(side.rows[i], next)
			}
		}
		return err
	}
}
