package replica

import (
	"testing"
	"time"
)

func TestLagIsFromTheOldestEntryNotApplied(t *testing.T) {
	var l lag
	for second, step := range []struct {
		committed, applied uint64
		entries, seconds   int64
	}{{5, 5, 0, 0}, {10, 5, 5, 0}, {20, 5, 15, 1}, {30, 9, 21, 2}, {30, 10, 20, 2}, {30, 30, 0, 0}, {31, 30, 1, 0}} {
		entries, age := l.measure(step.committed, step.applied, time.Unix(int64(second), 0))
		if entries != step.entries || age != time.Duration(step.seconds)*time.Second {
			t.Errorf("%+v: got %d entries and %v", step, entries, age)
		}
	}
}
