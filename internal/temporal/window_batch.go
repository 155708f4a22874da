package temporal

import (
	"iter"

	"github.com/heddledb/heddle/internal/value"
)

// batchPane is a pane whose relation is the last finished batch.
type batchPane struct {
	*limits
	shown, waiting rowQueue
	// end is when the period of the waiting batch is over, by the window's clock. While there are no rows it falls
	// behind, and then only says how periods are aligned.
	end int64
}

func (p *batchPane) add(now int64, row value.Row, out *Output) {
	at := now
	if p.Clock == ColumnClock {
		at = p.claimed(row)
	}
	switch {
	case p.period == 0:
	case p.end == noMark, p.Count != nil && at >= p.end: // with a count, periods lapse after two without events
		p.end = at + p.period
	case at >= p.end:
		p.finish(out)
		p.end = floorTo(at, p.period, p.end) + p.period
	}
	if p.waiting.push(p.shelf, now, row); p.waiting.rows >= p.count {
		p.finish(out)
		p.end = at + p.period
	}
}

// floorTo returns the latest time up to at that is a whole number of periods from origin.
func floorTo(at, period, origin int64) int64 {
	past := (at%period - origin%period) % period
	if past < 0 {
		past += period
	}
	return at - past
}

func (p *batchPane) finish(out *Output) {
	for _, row := range p.shown.all() {
		out.Add(row, -1)
	}
	p.shown, p.waiting = p.waiting, rowQueue{}
	for _, row := range p.shown.all() {
		out.Add(row, 1)
	}
}

func (p *batchPane) deadline() int64 {
	if !p.timed() || p.shown.rows+p.waiting.rows == 0 {
		return Never
	}
	return p.end
}

func (p *batchPane) expire(now int64, out *Output) {
	for ; p.deadline() <= now; p.end += p.period {
		p.finish(out)
	}
}

func (p *batchPane) size() (rows, bytes int) {
	return p.shown.rows + p.waiting.rows, p.shown.bytes + p.waiting.bytes
}

func (p *batchPane) mark() int64 { return p.end }

func (p *batchPane) held() iter.Seq[heldRow] {
	shown, waiting, deadline := p.shown.snapshot(), p.waiting.snapshot(), p.deadline()
	return func(yield func(heldRow) bool) {
		for _, q := range []*rowQueue{shown, waiting} {
			for since, row := range q.all() {
				if !yield(heldRow{row: row, since: since, deadline: deadline, waiting: q == waiting}) {
					return
				}
			}
		}
	}
}

func (p *batchPane) restore(h heldRow) {
	if !h.waiting {
		p.shown.push(p.shelf, h.since, h.row)
	} else if p.waiting.push(p.shelf, h.since, h.row); p.waiting.rows >= p.count {
		p.finish(new(Output))
	}
}

func (p *batchPane) refit(now int64) {
	for p.shown.rows > p.count {
		p.shown.pop()
	}
	if p.timed() {
		p.end = min(p.end, now+p.period)
	}
}
