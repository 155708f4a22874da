package recognize

import (
	"container/heap"
	"slices"

	"github.com/heddledb/heddle/internal/temporal"
)

// window ends the partial matches whose first rows are too old. It holds no rows: it is a heap of the partitions that
// have attempts, by the oldest of each.
type window struct {
	period     int64 // or 0
	length     int   // or 0
	partitions []*partition
}

func newWindow(c *Clause, s temporal.Setting) (w window, err error) {
	if c.WindowPeriod != nil {
		w.period, err = s.Period(c.WindowPeriod, "the period of a window")
	} else if c.WindowLength != nil {
		w.length, err = s.Count(c.WindowLength, "the length of a window")
	}
	return w, err
}

func (w *window) exists() bool { return w.period > 0 || w.length > 0 }

func (w *window) oldest(i int) *path { return &w.partitions[i].attempts[0].path }

func (w *window) Len() int           { return len(w.partitions) }
func (w *window) Less(i, j int) bool { return w.oldest(i).event < w.oldest(j).event }

func (w *window) Swap(i, j int) {
	w.partitions[i], w.partitions[j] = w.partitions[j], w.partitions[i]
	w.partitions[i].place, w.partitions[j].place = i+1, j+1
}

func (w *window) Push(item any) {
	p := item.(*partition)
	w.partitions = append(w.partitions, p)
	p.place = len(w.partitions)
}

func (w *window) Pop() any {
	last := len(w.partitions) - 1
	p := w.partitions[last]
	w.partitions, p.place = slices.Delete(w.partitions, last, last+1), 0
	return p
}

// track is told of a partition whose attempts may have changed.
func (w *window) track(p *partition) {
	switch {
	case p.place > 0 && len(p.attempts) == 0:
		heap.Remove(w, p.place-1)
	case p.place > 0:
		heap.Fix(w, p.place-1)
	case w.exists() && len(p.attempts) > 0:
		heap.Push(w, p)
	}
}

// ends returns when time alone will end a partial match.
func (w *window) ends(a *path) int64 {
	if w.period == 0 {
		return temporal.Never
	}
	return a.since + w.period
}

func (w *window) deadline() int64 {
	if len(w.partitions) == 0 {
		return temporal.Never
	}
	return w.ends(w.oldest(0))
}

// expire drops the attempts whose first rows have left the window. A match that waits for its interval stays.
func (m *machine) expire(now int64) {
	for w := &m.window; len(w.partitions) > 0; {
		p, oldest := w.partitions[0], w.oldest(0)
		if w.ends(oldest) > now && (w.length == 0 || m.events-oldest.event < int64(w.length)) {
			return
		}
		if len(p.open) > 0 && p.open[0].first == oldest.first {
			open := p.openAfter(oldest.first)
			for _, found := range p.open[:open] {
				m.detach(found, p)
			}
			p.open = slices.Delete(p.open, 0, open)
		}
		ended, _ := p.attemptsFrom(oldest.first + 1)
		m.held.countAttempts(p.attempts[:ended], -1)
		clear(p.attempts[:ended])
		p.attempts = p.attempts[ended:]
		m.file(p)
	}
}
