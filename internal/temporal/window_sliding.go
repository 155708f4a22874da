package temporal

import (
	"iter"

	"github.com/heddledb/heddle/internal/prefetch"
	"github.com/heddledb/heddle/internal/value"
)

// rowStore is the rows of a sliding pane, in order of arrival. It applies the limits on their number and their keys.
type rowStore interface {
	admit(l *limits, now int64, row value.Row, out *Output)
	size() (rows, bytes int)
	front() (int64, value.Row)
	pop() value.Row
	// present yields the rows that it has now, and their times, whatever becomes of it meanwhile.
	present() iter.Seq2[int64, value.Row]
}

// admit makes a rowQueue the store of a window whose rows leave in the order in which they came.
func (q *rowQueue) admit(l *limits, now int64, row value.Row, out *Output) {
	if q.rows >= l.count {
		if l.First {
			return
		}
		out.Add(q.pop(), -1)
	}
	out.Add(q.push(l.shelf, now, row), 1)
}

func (q *rowQueue) present() iter.Seq2[int64, value.Row] { return q.snapshot().all() }

// slidingPane is a pane whose rows come and go one by one. It applies the limit on their age.
type slidingPane struct {
	*limits
	rowStore
	time int64 // the reading of a ColumnClock, or the start of an OpeningClock
}

func newSlidingPane(l *limits, mark int64) *slidingPane {
	if l.Unique != nil || l.Order != nil {
		return &slidingPane{l, new(rowSet), mark}
	}
	both := new(struct { // in one place, since each event visits both
		pane  slidingPane
		queue rowQueue
	})
	both.pane = slidingPane{l, &both.queue, mark}
	return &both.pane
}

// Parts implements prefetch.Whole.
func (p *slidingPane) Parts(l *prefetch.List) {
	if q, ok := p.rowStore.(*rowQueue); ok {
		l.Fields(&p.limits, &q.bytes) // see newSlidingPane
		l.Text(&q.reading)
	}
}

func (p *slidingPane) add(now int64, row value.Row, out *Output) {
	if p.Clock == OpeningClock && now >= p.time+p.period {
		return
	}
	p.admit(p.limits, now, row, out)
	if p.Clock == ColumnClock {
		p.time = max(p.time, p.claimed(row))
		p.expire(now, out)
	}
}

// end returns when the oldest row is to leave, by the window's clock.
func (p *slidingPane) end() int64 {
	if rows, _ := p.size(); rows == 0 || p.period == 0 || p.Clock == OpeningClock {
		return Never
	}
	since, row := p.front()
	if p.Clock == ColumnClock {
		since = p.claimed(row)
	}
	return since + p.period
}

func (p *slidingPane) deadline() int64 {
	if !p.timed() {
		return Never
	}
	return p.end()
}

func (p *slidingPane) expire(now int64, out *Output) {
	if p.Clock == ColumnClock {
		now = p.time
	}
	for p.end() <= now {
		out.Add(p.pop(), -1)
	}
}

func (p *slidingPane) mark() int64 { return p.time }

func (p *slidingPane) held() iter.Seq[heldRow] {
	rows, l := p.present(), p.limits
	return func(yield func(heldRow) bool) {
		for since, row := range rows {
			h := heldRow{row: row, since: since, deadline: Never}
			if l.timed() {
				h.deadline = since + l.period
			}
			if !yield(h) {
				return
			}
		}
	}
}

func (p *slidingPane) restore(h heldRow) { p.admit(p.limits, h.since, h.row, new(Output)) }

func (p *slidingPane) refit(now int64) { p.expire(now, new(Output)) }
