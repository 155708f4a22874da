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
	m.trail.Start()
}

// survey stops at a node that is being built, which is done off the lock.
func (m *selector) survey() {
	l := &m.trail
	*l = prefetch.List{}
	l.Fields(&m.node.op, &m.node.consumers)
	l.Add(m.node.inbox[0])
	for n := m.node; n != nil && n.pending == nil; n = n.sole {
		if n != m.node {
			var last any = &n.queries // of the fields that a step reads
			if n.sole == nil {
				last = &n.consumers
			}
			l.Fields(&n.op, last)
			l.Add(n.op)
		}
		if len(n.queries) > 0 {
			l.Add(n.queries[0].sink)
		}
	}
}

// forgetTrail empties the one that may lead through n, whose texts would keep alive what has been dropped.
func (n *node) forgetTrail() {
	if m, ok := n.op.(*selector); ok {
		m.trail, m.offers = prefetch.List{}, 0
	} else if len(n.inputs) == 1 {
		n.inputs[0].forgetTrail()
	}
}

// Parts implements prefetch.Whole.
func (m *runner) Parts(l *prefetch.List) {
	l.Fields(&m.machine, &m.changes)
	l.Add(m.machine)
}

// Parts implements prefetch.Whole. Which group a change is for is not known, unless there is only one.
func (a *aggregator) Parts(l *prefetch.List) {
	l.Fields(&a.folder, &a.loaded)
	l.Text((*string)(&a.only.row))
	l.Add(a.only.accumulators)
	for _, accumulator := range a.only.accumulators {
		l.Add(accumulator)
	}
}

// Parts implements prefetch.Whole.
func (m *sieve) Parts(l *prefetch.List) {
	l.Fields(&m.sieveCode, &m.made)
	l.Text((*string)(&m.made))
}
