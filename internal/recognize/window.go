package recognize

import (
	"slices"

	"github.com/heddledb/heddle/internal/temporal"
)

// window ends the partial matches whose first rows are too old. It holds no rows: it is a heap of the partitions that
// have attempts, by the oldest of each.
type window struct {
	period     int64 // or 0
	length     int   // or 0
	partitions temporal.Ranking[*partition]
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

func (p *partition) oldest() *path { return &p.attempts[0].path }

func (p *partition) Before(other *partition) bool { return p.oldest().event < other.oldest().event }

// track is told of a partition whose attempts may have changed.
func (w *window) track(p *partition) {
	if len(p.attempts) == 0 {
		w.partitions.Remove(p)
	} else if w.exists() {
		w.partitions.Put(p)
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
	return w.ends(w.partitions[0].oldest())
}

// expire drops the attempts whose first rows have left the window. A match that waits for its interval stays.
func (m *machine) expire(now int64) {
	for w := &m.window; len(w.partitions) > 0; {
		p, oldest := w.partitions[0], w.partitions[0].oldest()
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
