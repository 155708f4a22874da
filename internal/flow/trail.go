package flow

import "github.com/heddledb/heddle/internal/prefetch"

const (
	// crowd is how many members an audience has before theirs are unlikely to be in the processor's cache.
	crowd = 128
	// surveyPeriod is how many changes a selector takes between two surveys. What they find seldom moves.
	surveyPeriod = 1 << 12
)

// anticipate asks for the memory that a change will visit from a selector on, while it is still being tested.
func (m *selector) anticipate() {
	if m.offers++; m.offers%surveyPeriod == 2 { // the first has made what was lacking
		m.survey()
	}
	m.trail.Fetch()
}

func (m *selector) survey() {
	m.trail = prefetch.List{}
	m.trail.Add(m.node, m.node.inbox[0])
	for n := m.node; n != nil; n = n.sole {
		if n != m.node {
			m.trail.Add(n, n.op)
		}
		if len(n.queries) > 0 {
			m.trail.Add(n.queries[0].sink)
		}
	}
}

// Parts implements prefetch.Whole.
func (m *runner) Parts(l *prefetch.List) { l.Add(m.running, m.machine) }

// Parts implements prefetch.Whole. Which group a change is for is not known, unless there is only one.
func (a *aggregator) Parts(l *prefetch.List) {
	l.Add(a.only.accumulators)
	for _, accumulator := range a.only.accumulators {
		l.Add(accumulator)
	}
}
