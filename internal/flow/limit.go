package flow

import (
	"fmt"
	"math"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// limiting gives some of the leading rows of each partition of a sorted index. With first(n) for the first n:
//
//	limit(A) = first(offset + count) − first(offset)
//	Δfirst(n) = the changes before the cut + the rows that the cut passes as it moves back to n
//
// State: two cuts for each partition. Cost: logarithmic for each change, whatever the count and the offset.
type limiting struct {
	partition     int        // the number of the index's parts that make a partition
	count, offset *expr.Expr // the same throughout a partition, and not negative; NULL sets no limit
	withTies      bool
}

func (l *limiting) String() string {
	if l.withTies {
		return fmt.Sprintf("Limit with ties by %d", l.partition)
	}
	return fmt.Sprintf("Limit by %d", l.partition)
}

func (l *limiting) visit(f func(**expr.Expr)) {
	f(&l.count)
	f(&l.offset)
}

func (l *limiting) start(_ *Graph, n *node, s *spec) operator {
	index := n.inputs[0].op.(*indexer)
	return &limiter{
		limiting: l, index: index, keyer: newKeyer(index.parts, index.setting),
		env: s.newEnv(), bounds: newTuple([]*expr.Expr{l.count, l.offset}),
	}
}

type limiter struct {
	*limiting
	index  *indexer
	keyer  keyer
	env    *expr.Env
	bounds tuple

	pages   map[string]*page
	touched []*page
}

// page is the rows that a partition gives.
type page struct {
	span       table.Span // of the partition
	start, end cut
	ties       bool
	rim        string // with ties, the page ends before this key instead
	touched    bool
}

// cut is a place in a partition: after the entries that precede at, and after at.Weight copies of that one.
type cut struct {
	at             entry
	passed, wanted int
}

func (*limiter) isConsumed() {}

// pageBytes is about what a page takes.
const pageBytes = 256

func (l *limiter) memoryBytes() int { return len(l.pages) * pageBytes }

func (l *limiter) pageOf(row value.Row) *page {
	prefix := l.keyer.prefix(row, l.partition)
	if p := l.pages[string(prefix)]; p != nil {
		return p
	}
	setRow(l.env, 0, row)
	_ = l.bounds.evaluate(l.env) // what can fail is stored in the row beforehand
	count, offset := int(l.bounds.values[0].Int()), int(l.bounds.values[1].Int())
	if l.bounds.values[0].IsNull() || count > math.MaxInt-offset {
		count = math.MaxInt - offset
	}
	span := table.Between(prefix, prefix)
	p := &page{span: span, ties: l.withTies && count > 0, rim: span.From}
	p.start, p.end = cut{at: firstAt(span.From), wanted: offset}, cut{at: firstAt(span.From), wanted: offset + count}
	l.pages[span.From] = p
	return p
}

func (l *limiter) step(in inbox, out *output) {
	for _, c := range in[0] {
		p := l.pageOf(c.Row)
		if !p.touched {
			p.touched, l.touched = true, append(l.touched, p)
		}
		e := newEntry(l.keyer.keyOf(c.Row), c)
		if p.start.note(e) {
			out.add(c.Row, -c.Weight)
		}
		if before := p.end.note(e); before && !p.ties || p.ties && e.key.String() < p.rim {
			out.add(c.Row, c.Weight)
		}
	}
	for _, p := range l.touched {
		l.turn(p, l.index.own.(*tree), out)
	}
	l.touched = recycle(l.touched)
}

func (l *limiter) read(v *view, r *reading, yield func(table.Change) bool) bool {
	l.pages = map[string]*page{}
	rows := v.inputs[0].rows.(*tree)
	for from := ""; r.proceed(); {
		var p *page
		if rows.scan(table.Span{From: from}, func(c table.Change) bool { p = l.pageOf(c.Row); return false }) {
			return true
		}
		var out output
		l.turn(p, rows, &out)
		for _, c := range consolidate(out.changes) {
			if !r.proceed() || !yield(c) {
				return false
			}
		}
		if from = p.span.To; from == "" {
			return true
		}
	}
	return false
}

// turn moves a page's cuts to where they belong.
func (l *limiter) turn(p *page, rows *tree, out *output) {
	p.start.move(rows, p.span, func(row value.Row, copies int) { out.add(row, -copies) })
	if p.ties {
		p.end.move(rows, p.span, func(value.Row, int) {})
		p.moveRim(rows, out)
	} else {
		p.end.move(rows, p.span, out.add)
	}
	if p.touched = false; p.end.passed == 0 {
		delete(l.pages, p.span.From)
	}
}

// moveRim puts the rim after the peers of the last row before the end.
func (p *page) moveRim(rows *tree, out *output) {
	rim := p.span.From
	rows.Descend(p.end.at, func(e entry) bool {
		if p.end.passed > 0 && p.end.before(e) > 0 {
			rim = e.key.String() + "\x00"
			return false
		}
		return p.end.passed > 0
	})
	if rim != p.rim {
		rows.scan(table.Span{From: min(rim, p.rim), To: max(rim, p.rim)}, func(c table.Change) bool {
			if rim < p.rim {
				c.Weight = -c.Weight
			}
			return out.take(c)
		})
	}
	p.rim = rim
}

// note counts a change, and reports whether it comes before the cut.
func (c *cut) note(e entry) bool {
	if !e.precedes(c.at) {
		return false
	}
	c.passed += e.Weight
	return true
}

// before returns how many copies of an entry come before the cut.
func (c *cut) before(e entry) int {
	switch order := e.compare(c.at); {
	case order < 0:
		return e.Weight
	case order == 0:
		return c.at.Weight
	}
	return 0
}

// move brings the cut to the wanted number of rows, or to the end of the span. It tells passed of the copies
// that come to be before it, or cease to.
func (c *cut) move(rows *tree, span table.Span, passed func(row value.Row, copies int)) {
	shift := func(e entry, copies int) {
		e.Weight = c.before(e) + copies
		c.at, c.passed = e, c.passed+copies
		passed(e.row(), copies)
	}
	if left, _ := rows.Get(c.at); left.Weight < c.at.Weight {
		shift(c.at, left.Weight-c.at.Weight)
	}
	if c.passed > c.wanted {
		rows.Descend(c.at, func(e entry) bool {
			shift(e, -min(c.before(e), c.passed-c.wanted))
			return c.passed > c.wanted
		})
	} else if c.passed < c.wanted {
		rows.Ascend(c.at, func(e entry) bool {
			if span.To != "" && e.key.String() >= span.To {
				return false
			}
			shift(e, min(e.Weight-c.before(e), c.wanted-c.passed))
			return c.passed < c.wanted
		})
	}
}
