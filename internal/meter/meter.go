// Package meter owns the counts and times that a node keeps of its own work. Adding to one takes no lock and allocates
// nothing. It is told every duration, and reads no clock.
package meter

import "sync/atomic"

// Set is all the meters of a node.
type Set struct {
	Statements Timer
	Deliveries Timer // from a commit to its reader

	CommitTimes, EventTimes Histogram

	Commits, Events, RowsWritten, RowsDelivered, Connections, Errors atomic.Int64
}

// Renew should be called once a second. See Timer.
func (s *Set) Renew() {
	for _, t := range []*Timer{&s.Statements, &s.Deliveries} {
		t.renewed.Store(t.count.Load())
	}
}

// Timer counts things of one kind, and times those that have a Weight.
type Timer struct {
	count, renewed atomic.Int64
	Histogram
}

const (
	alwaysTimed = 64
	// stride is prime, so that the sample does not fall in step with a client's loop.
	stride = 61
)

// Weight returns how many things the nth of a second stands for, or 0 if it is not worth the cost of reading a clock.
// The first few all are, so that a quiet node times everything.
func Weight(n int64) int64 {
	switch n -= alwaysTimed; {
	case n <= 0:
		return 1
	case n%stride == 0:
		return stride
	}
	return 0
}

// Count counts one more, and returns its Weight.
func (t *Timer) Count() (weight int64) { return Weight(t.count.Add(1) - t.renewed.Load()) }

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
