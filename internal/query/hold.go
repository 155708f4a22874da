package query

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/value"
)

// layout packs some columns into rows that can be held, and sets them again from those rows.
type layout struct {
	*Program
	columns []expr.ColumnID
	values  []value.Value
}

func (p *Program) layout(columns []expr.ColumnID) layout {
	return layout{p, columns, p.scratch(len(columns))}
}

// layoutOf returns the layout of the needed columns that n produces.
func (p *Program) layoutOf(n plan.Node, need expr.ColumnSet) layout {
	return p.layout(slices.Collect(need.Intersect(plan.Produces(n)).All()))
}

func (l *layout) pack() (value.Row, error) {
	for i, id := range l.columns {
		l.values[i] = l.env.Columns[id]
	}
	row := value.Pack(l.values...)
	return row, l.charge(len(row))
}

// replay passes a held row to next.
func (l *layout) replay(row value.Row, next step) error {
	if err := l.tick(); err != nil {
		return err
	}
	l.load(l.columns, row)
	return next()
}

// memo tells whether a subtree that is started again within a run would give the same rows.
type memo struct {
	*Program
	outer    []expr.ColumnID
	seen     []value.Value
	versions []*int // of the rows that reach it in other ways; they only rise
	version  int    // their sum
	volatile bool
	valid    bool
}

// memo must be called before n is compiled. A volatile subtree that reads no outer column is taken
// to be constant, as it is in PostgreSQL.
func (c compiler) memo(n plan.Node, outer expr.ColumnSet) *memo {
	m := &memo{Program: c.Program, outer: slices.Collect(outer.All())}
	m.seen, m.volatile = c.scratch(len(m.outer)), len(m.outer) > 0 && plan.CallsVolatile(n)
	c.onRelease(func() { m.valid = false })
	if c.common == nil && c.pin == nil {
		return m
	}
	plan.Walk(n, func(n plan.Node) {
		if recall, ok := n.(*plan.Recall); ok && c.common[recall.ID] != nil {
			m.versions = append(m.versions, &c.common[recall.ID].version)
		} else if scan, ok := n.(*plan.Scan); ok && c.pin.holds(scan) {
			m.versions = append(m.versions, &c.pin.version)
		}
	})
	return m
}

// unchanged reports whether nothing that the subtree depends on has changed since the last call.
func (m *memo) unchanged() bool {
	version := 0
	for _, v := range m.versions {
		version += *v
	}
	same := m.valid && version == m.version
	for i, id := range m.outer {
		same = same && m.seen[i] == m.env.Columns[id]
		m.seen[i] = m.env.Columns[id]
	}
	m.valid, m.version = !m.volatile, version
	return same
}

// keySet numbers distinct keys from 0, in the order that they are first added.
type keySet struct {
	numbers map[string]int
}

func (p *Program) keySet() *keySet {
	s := &keySet{}
	p.onRelease(s.reset)
	return s
}

func (s *keySet) reset() { s.numbers = nil }

func (s *keySet) find(key []byte) (number int, found bool) {
	number, found = s.numbers[string(key)]
	return number, found
}

func (s *keySet) add(key []byte) (number int, added bool) {
	if number, found := s.find(key); found {
		return number, false
	}
	if s.numbers == nil {
		s.numbers = map[string]int{}
	}
	number = len(s.numbers)
	s.numbers[string(key)] = number
	return number, true
}

// distinct returns a step that passes next the first row with each value of the columns.
func (p *Program) distinct(columns []expr.ColumnID, seen *keySet, next step) step {
	var key []byte
	return func() error {
		key = p.appendKey(key[:0], columns)
		if _, added := seen.add(key); !added {
			return nil
		}
		if err := p.charge(len(key)); err != nil {
			return err
		}
		return next()
	}
}
