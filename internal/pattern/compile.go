package pattern

import (
	"math"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/value"
)

// unlimited is the Most of a node that has none.
const unlimited = math.MaxInt64

// step is a Node as one machine runs it.
type step struct {
	*Node
	operands []*step
	number   int // its place in the text, by which its instances are saved
	side     int // its place among its parent's operands

	test                *formula // for an Event, the part that reads tags
	keys                []*formula
	period, least, most quantity

	// Of an Event.
	own     *formula // the part of its test that reads no tag
	terms   int      // in its whole test
	index   index
	waiting int
}

// formula is a compiled expression, and what must be loaded for it.
type formula struct {
	eval  expr.Eval
	reads []read
}

// read says where a column comes from: a slot of a tag's latest event, or of the event at hand if that is NoTag.
type read struct {
	column    expr.ColumnID
	tag, slot int
}

// wholeArray is the slot that stands for all the events of a repeated tag.
const wholeArray = -1

// quantity works out a period or a count from tags.
type quantity func(tags *binding) (int64, error)

// New returns a machine that has not started.
func (d *Definition) New(setting temporal.Setting) (temporal.Machine, error) {
	m := &machine{tags: d.Tags, env: setting.NewEnv(), inputs: make([]input, len(d.Inputs)), limit: maxPartialMatches}
	c := compiler{machine: m, reads: map[expr.ColumnID]read{}}
	for i, in := range d.Inputs {
		m.inputs[i].relation = in.Relation
		for slot, id := range in.Columns {
			c.reads[id] = read{id, NoTag, slot}
		}
	}
	var tagged []expr.ColumnID
	for i, tag := range d.Tags {
		c.reads[tag.All] = read{tag.All, i, wholeArray}
		for j, id := range tag.Columns {
			c.reads[id] = read{id, i, tag.Slots[j]}
		}
		tagged = append(append(tagged, tag.All), tag.Columns...)
	}
	c.tagged = expr.SetOf(tagged...)
	c.step(d.Root, 0)
	return m, c.err
}

type compiler struct {
	*machine
	reads  map[expr.ColumnID]read
	tagged expr.ColumnSet
	err    error // about a constant that is out of range
}

func (c *compiler) step(n *Node, side int) *step {
	s := &step{Node: n, number: len(c.steps), side: side}
	c.steps = append(c.steps, s)
	for _, key := range n.Keys {
		s.keys = append(s.keys, c.formula(key))
	}
	s.period = c.quantity(n.Period, temporal.Never, func(v value.Value) (int64, error) {
		return temporal.Micros(v, n.Period.Type, "a period in a pattern")
	})
	s.least, s.most = c.quantity(n.Least, 0, count), c.quantity(n.Most, unlimited, count)
	switch n.Op {
	case Event:
		c.event(s)
	case Repeat:
		c.checkBounds(s)
	default:
		s.test = c.formula(n.Test)
	}
	for i, operand := range n.Operands {
		s.operands = append(s.operands, c.step(operand, i))
	}
	return s
}

func (c *compiler) event(s *step) {
	var own, correlated []*expr.Expr
	for _, term := range expr.Conjuncts(s.Test) {
		if term.Columns().Meets(c.tagged) {
			correlated = append(correlated, term)
		} else {
			own = append(own, term)
		}
	}
	s.own, s.test = c.formula(expr.And(own...)), c.formula(expr.And(correlated...))
	s.terms, s.index = len(own)+len(correlated), c.index(correlated)
	c.inputs[s.Input].steps = append(c.inputs[s.Input].steps, s)
}

func (c *compiler) checkBounds(s *step) {
	if c.err == nil && !s.Least.Columns().Union(s.Most.Columns()).Meets(c.tagged) {
		_, _, c.err = s.bounds(nil)
	}
}

// bounds returns those of a Repeat.
func (s *step) bounds(tags *binding) (least, most int64, err error) {
	if least, err = s.least(tags); err == nil {
		most, err = s.most(tags)
	}
	if err == nil && most < max(least, 1) {
		err = sqlerr.New(sqlerr.InvalidParameterValue, "the repeat %s must allow at least %d", s.Text, max(least, 1))
	}
	return least, most, err
}

// formula compiles an expression, which may be nil.
func (c *compiler) formula(e *expr.Expr) *formula {
	if e == nil {
		return nil
	}
	f := &formula{eval: expr.Compile(e, nil)}
	for id := range e.Columns().All() {
		f.reads = append(f.reads, c.reads[id])
	}
	f.reads = slices.Clip(f.reads)
	return f
}

// quantity compiles an expression, or stands in for one that is nil.
func (c *compiler) quantity(e *expr.Expr, absent int64, convert func(value.Value) (int64, error)) quantity {
	if e == nil {
		return constant(absent)
	}
	m, f := c.machine, c.formula(e)
	q := func(tags *binding) (int64, error) {
		v, err := m.evaluate(f, tags)
		if err != nil {
			return 0, err
		}
		return convert(v)
	}
	if len(f.reads) > 0 {
		return q
	}
	n, err := q(nil)
	if c.err == nil {
		c.err = err
	}
	return constant(n)
}

func constant(n int64) quantity { return func(*binding) (int64, error) { return n, nil } }

func count(v value.Value) (int64, error) {
	if v.IsNull() || v.Int() < 0 {
		return 0, sqlerr.New(sqlerr.InvalidParameterValue, "a count in a pattern must not be NULL or negative")
	}
	return v.Int(), nil
}

// evaluate returns the value of a formula for the event at hand and some tags.
func (m *machine) evaluate(f *formula, tags *binding) (value.Value, error) {
	m.evaluations++
	for _, r := range f.reads {
		switch {
		case r.tag == NoTag:
			m.env.Columns[r.column] = m.event.Get(r.slot)
		case r.slot == wholeArray:
			m.env.Columns[r.column] = tags.all(r.tag, m.tags[r.tag].Slots)
		default:
			m.env.Columns[r.column] = slotOf(tags.latest(r.tag), r.slot)
		}
	}
	return f.eval(m.env)
}

// value is evaluate for an expression whose failure is reported, and then counts as no match.
func (m *machine) value(f *formula, tags *binding) (v value.Value, ok bool) {
	v, err := m.evaluate(f, tags)
	return v, m.fine(err)
}

// passes applies a test, which may be nil.
func (m *machine) passes(test *formula, tags *binding) bool {
	if test == nil {
		return true
	}
	v, ok := m.value(test, tags)
	return ok && v.Bool()
}
