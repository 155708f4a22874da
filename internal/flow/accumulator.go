package flow

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// newAccumulator returns an accumulator that takes the call's arguments followed by its sort keys.
func (c *aggregateCall) newAccumulator() (a expr.Accumulator) {
	if c.fn.Kept != nil {
		a = c.fn.Kept()
	} else {
		a = &sorted{c, newTree()}
	}
	if c.distinct && len(c.args) == 1 && c.fn.Kept != nil && value.SameKeys(c.args[0].Type, countType) {
		return &distinctIntegers{Accumulator: a}
	} else if c.distinct {
		return &distinct{Accumulator: a, args: len(c.args), spellings: map[string]bag{}}
	}
	return a
}

// sorted keeps the arguments of an aggregate whose order matters, and gives them to it again for each result.
type sorted struct {
	call *aggregateCall
	rows *tree
}

func (s *sorted) Add(_ *expr.Env, values []value.Value, copies int) error {
	args, key := values[:len(s.call.args)], make([]byte, 0, 32)
	for i, p := range s.call.order {
		key = p.appendKey(key, values[len(args)+i])
	}
	for _, v := range args {
		key = value.AppendKey(key, v)
	}
	s.rows.add(string(key), table.Change{Row: value.Pack(args...), Weight: copies})
	return nil
}

func (s *sorted) Result(env *expr.Env) (value.Value, error) {
	var err error
	var args []value.Value
	once := s.call.fn.Once()
	if !s.rows.scan(table.Span{}, func(c table.Change) bool {
		args = c.Row.AppendValues(args[:0])
		err = once.Add(env, args, c.Weight)
		return err == nil
	}) {
		return value.Null, err
	}
	return once.Result(env)
}

// distinct gives an accumulator one copy of each set of equal arguments: the one whose spelling is least.
type distinct struct {
	expr.Accumulator
	args      int
	spellings map[string]bag
}

func (d *distinct) Add(env *expr.Env, values []value.Value, copies int) error {
	key := make([]byte, 0, 32)
	for _, v := range values[:d.args] {
		key = value.AppendKey(key, v)
	}
	spellings := d.spellings[string(key)]
	before := spellings.least.Row
	spellings.addValues(values, copies)
	after := spellings.least.Row
	if after == "" {
		delete(d.spellings, string(key))
	} else {
		d.spellings[string(key)] = spellings
	}
	for _, c := range [...]table.Change{{Row: after, Weight: 1}, {Row: before, Weight: -1}} {
		if before != after && c.Row != "" {
			_ = d.Accumulator.Add(env, c.Row.AppendValues(nil), c.Weight) // a kept one fails only in Result
		}
	}
	return nil
}

// distinctIntegers is distinct for an integer, which has only one spelling.
type distinctIntegers struct {
	expr.Accumulator
	counts counts
	nulls  int
}

func (d *distinctIntegers) Add(env *expr.Env, args []value.Value, copies int) error {
	var after int
	if args[0].IsNull() {
		d.nulls += copies
		after = d.nulls
	} else {
		after = d.counts.add(args[0].Int(), copies)
	}
	switch after {
	case copies:
		return d.Accumulator.Add(env, args, 1)
	case 0:
		return d.Accumulator.Add(env, args, -1)
	}
	return nil
}

// The aggregates that set operations and subqueries are made of.
var (
	countRows = &expr.Aggregate{Name: "count", Type: countType, Kept: func() expr.Accumulator { return new(counter) }}
	onlyValue = &expr.Aggregate{Name: "only value", Kept: func() expr.Accumulator { return new(only) }}
	allValues = &expr.Aggregate{Name: "all values", Once: func() expr.Accumulator { return new(list) }}
)

type counter int64

func (c *counter) Add(_ *expr.Env, _ []value.Value, copies int) error {
	*c += counter(copies)
	return nil
}

func (c *counter) Result(*expr.Env) (value.Value, error) { return value.Int(int64(*c)), nil }

// only is the value of a scalar subquery.
type only struct {
	values bag
	rows   int
}

func (o *only) Add(_ *expr.Env, args []value.Value, copies int) error {
	o.values.addValues(args, copies)
	o.rows += copies
	return nil
}

func (o *only) Result(*expr.Env) (value.Value, error) {
	switch o.rows {
	case 0:
		return value.Null, nil
	case 1:
		return o.values.least.Row.Get(0), nil
	}
	return value.Null, sqlerr.New(sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression")
}

// list is the value of ARRAY (subquery).
type list []value.Value

func (l *list) Add(_ *expr.Env, args []value.Value, copies int) error {
	for range copies {
		*l = append(*l, args[0])
	}
	return nil
}

func (l *list) Result(*expr.Env) (value.Value, error) { return value.List(value.Pack(*l...)), nil }
