package meter

import (
	"math"
	"testing"
	"time"
)

func TestAQuantileIsWithinAnEighth(t *testing.T) {
	for d := 10 * time.Nanosecond; d < 30*time.Minute; d += d/7 + 1 {
		var h Histogram
		h.Observe(d/4, 98)
		h.Observe(d, 1)
		h.Observe(time.Hour, 1)
		if got := h.Spread().Quantile(0.99); math.Abs(got/d.Seconds()-1) > 0.1251 {
			t.Fatalf("got %v seconds for %v", got, d)
		}
	}
}

func TestSpreads(t *testing.T) {
	var h Histogram
	h.Observe(-time.Second, 1)
	h.Observe(math.MaxInt64/4, 1)
	before := h.Spread()
	if q := before.Since(before).Quantile(0.5); before.Count() != 2 || !math.IsNaN(q) {
		t.Errorf("counted %d, and the median of none is %v", before.Count(), q)
	}
	h.Observe(1023, 2)
	h.Observe(1024, 3)
	if s := h.Spread().Since(before); s.Count() != 5 || s.Below(1024) != 2 || s.Sum != 2*1023+3*1024 {
		t.Errorf("%d durations, %d short ones, %v in all", s.Count(), s.Below(1024), s.Sum)
	}
}

func TestATimerSamplesOnlyWhenBusy(t *testing.T) {
	var s Set
	for _, n := range []int64{10, 100_000, alwaysTimed} {
		var timed, weights int64
		s.Renew()
		for range n {
			weight := s.Statements.Count()
			timed, weights = timed+min(weight, 1), weights+weight
		}
		if n <= alwaysTimed && timed != n || timed > alwaysTimed+n/50 || weights > n || weights <= n-stride {
			t.Errorf("of %d it timed %d, which stand for %d", n, timed, weights)
		}
	}
}
