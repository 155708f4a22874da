package query

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// scanner reads the part of a table that a scan's Access names.
type scanner struct {
	*Program
	node   *plan.Scan
	access plan.Access
	unique bool // the access gives a whole key of a unique index

	equal                  []expr.Eval
	list, spans, low, high expr.Eval

	tested, rest []int // slots: the second are decoded only for rows that pass the test
	test         []expr.Eval
	next         step

	reader    table.Reader
	visit     func(value.Row) bool
	err       error // that ended a visit
	key, last []byte
}

// scan compiles a scan, together with the terms of a filter just above it.
func (c compiler) scan(n *plan.Scan, need expr.ColumnSet, terms []*expr.Expr, next step) step {
	s := &scanner{Program: c.Program, node: n, test: c.exprs(terms), next: next}
	tested := columnsOf(terms)
	for slot, id := range n.Columns {
		if tested.Has(id) {
			s.tested = append(s.tested, slot)
		} else if need.Has(id) {
			s.rest = append(s.rest, slot)
		}
	}
	if pin := c.pin; pin.holds(n) {
		return func() error { return s.produce(pin.row) }
	}
	if a := n.Access; a != nil {
		s.access, s.unique = *a, givesUniqueKey(n)
		s.equal, s.list, s.spans = c.exprs(a.Equal), c.expr(a.In), c.expr(a.Spans)
		s.low, s.high = c.expr(a.Low), c.expr(a.High)
	}
	if c.pin == nil {
		c.scans++
		c.single = c.single && c.scans == 1 && !c.repeated && s.unique && s.list == nil
	}
	s.visit = func(row value.Row) bool {
		s.err = s.produce(row)
		return s.err == nil
	}
	c.onRelease(func() { s.reader, s.err = nil, nil })
	if n.Roster != nil && n.ByPrimaryKey() {
		return s.lookUp
	}
	return s.start
}

func givesUniqueKey(n *plan.Scan) bool {
	index, parts := &n.Relation.Indexes[n.Access.Index], len(n.Access.Equal)
	if n.Access.In != nil {
		parts++
	}
	return index.Unique && parts == len(index.Parts) && !slices.ContainsFunc(n.Access.Equal, seeksNull)
}

// seeksNull reports whether a part of Access.Equal stands for IS NULL.
func seeksNull(part *expr.Expr) bool { return part.Op == expr.OpConst && part.Value.IsNull() }

func (s *scanner) start() (err error) {
	if s.reader == nil {
		if s.reader, err = s.in.Source.Table(s.node.Relation.ID); err != nil {
			return err
		}
	}
	s.key = s.key[:0]
	for i, part := range s.equal {
		v, err := part(&s.env)
		if err != nil || v.IsNull() && !seeksNull(s.access.Equal[i]) {
			return err
		}
		s.key = value.AppendKey(s.key, v)
	}
	switch {
	case s.list != nil:
		return s.readListed()
	case s.spans != nil:
		return s.readSpans()
	case s.low != nil || s.high != nil:
		return s.readRange()
	}
	return s.readPrefix()
}

// readPrefix reads the rows whose keys begin with s.key.
func (s *scanner) readPrefix() error {
	if !s.unique {
		return s.read(table.Between(s.key, s.key))
	}
	if row := s.reader.Get(s.access.Index, s.key); row != "" {
		return s.produce(row)
	}
	return s.tick()
}

func (s *scanner) readListed() error {
	list, err := s.list(&s.env)
	if err != nil || list.IsNull() {
		return err
	}
	values := slices.DeleteFunc(list.List().AppendValues(nil), value.Value.IsNull)
	slices.SortFunc(values, value.Compare)
	values = slices.CompactFunc(values, func(a, b value.Value) bool { return value.Compare(a, b) == 0 })
	if s.access.Reverse {
		slices.Reverse(values)
	}
	prefix := len(s.key)
	for _, v := range values {
		s.key = value.AppendKey(s.key[:prefix], v)
		if err := s.readPrefix(); err != nil {
			return err
		}
	}
	return nil
}

func (s *scanner) readSpans() error {
	list, err := s.spans(&s.env)
	if err != nil || list.IsNull() {
		return err
	}
	ends, prefix := list.List(), string(s.key)
	for i := 0; i < ends.Len() && err == nil; i += 2 {
		at := i
		if s.access.Reverse {
			at = ends.Len() - 2 - i
		}
		err = s.read(table.Span{From: prefix + ends.Get(at).Str(), To: prefix + ends.Get(at+1).Str()})
	}
	return err
}

func (s *scanner) readRange() error {
	s.last = append(s.last[:0], s.key...)
	if s.low != nil {
		low, err := s.low(&s.env)
		if err != nil || low.IsNull() {
			return err
		}
		s.key = value.AppendKey(s.key, low)
	}
	if s.high == nil {
		return s.read(table.Span{From: string(s.key), To: string(value.AppendKey(s.last, value.Null))})
	}
	high, err := s.high(&s.env)
	if err != nil || high.IsNull() {
		return err
	}
	s.last = value.AppendKey(s.last, high)
	return s.read(table.Between(s.key, s.last))
}

func (s *scanner) read(span table.Span) error {
	s.err = s.tick()
	if s.err == nil {
		s.reader.Scan(s.access.Index, span, s.access.Reverse, s.visit)
	}
	return s.err
}

func (s *scanner) produce(row value.Row) error {
	if err := s.tick(); err != nil {
		return err
	}
	s.decode(s.tested, row)
	if ok, err := s.holds(s.test); !ok {
		return err
	}
	s.decode(s.rest, row)
	if s.node.Whole != plan.NoColumn {
		s.env.Columns[s.node.Whole] = value.List(row)
	}
	return s.next()
}

func (s *scanner) decode(slots []int, row value.Row) {
	for _, slot := range slots {
		s.env.Columns[s.node.Columns[slot]] = row.Get(slot)
	}
}
