// Package meter owns the counts and times that a node keeps of its own work. Adding to one takes no lock and allocates
// nothing. It is told every duration, and reads no clock.
package meter

import "sync/atomic"

// Set is all the meters of a node.
type Set struct {
	Statements Timer
	Commits    Timer // as they are applied, in each partition that the node has a copy of
	Deliveries Timer // from a commit to its reader
	EventTimes Histogram

	Events, RowsWritten, RowsDelivered, Connections, Errors atomic.Int64
}

// Renew should be called once a second. See Timer.
func (s *Set) Renew() {
	for _, t := range []*Timer{&s.Statements, &s.Commits, &s.Deliveries} {
		t.renewed.Store(t.count.Load())
	}
}

// Timer counts things of one kind, and chooses which are worth the cost of reading a clock: the first few after each
// renewal, so that a quiet node times all, and then a sample.
type Timer struct {
	count, renewed atomic.Int64
	Histogram
}

const (
	alwaysTimed = 64
	// stride is prime, so that the sample does not fall in step with a client's loop.
	stride = 61
)

// Count counts one more. It returns how many that one stands for if it is to be timed, and else 0.
func (t *Timer) Count() (weight int64) {
	switch n := t.count.Add(1) - t.renewed.Load() - alwaysTimed; {
	case n <= 0:
		return 1
	case n%stride == 0:
		return stride
	}
	return 0
}

// Load returns the number of calls of Count.
func (t *Timer) Load() int64 { return t.count.Load() }

// Statistic is one figure about a node.
type Statistic struct {
	Name        string
	Value       float64 // NaN if there is none
	Counter     bool    // it only rises
	Unit        string
	Description string
}
