package meter

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// Each doubling of a duration is cut into four buckets, so the middle of one is within an eighth of all that it holds.
// The last takes everything from 32 minutes on.
const (
	cutBits = 2
	cuts    = 1 << cutBits
	buckets = 41 * cuts
)

// Histogram is the spread of some durations.
type Histogram struct {
	counts [buckets]atomic.Int64
	nanos  atomic.Int64
}

// Observe adds a duration so many times.
func (h *Histogram) Observe(d time.Duration, weight int64) {
	nanos := uint64(max(d, cuts))
	shift := bits.Len64(nanos) - 1 - cutBits
	h.counts[min(shift*cuts+int(nanos>>shift)+cuts, buckets-1)].Add(weight)
	h.nanos.Add(int64(nanos) * weight)
}

// floor is the shortest duration in a bucket.
func floor(bucket int) time.Duration {
	return time.Duration(cuts+bucket%cuts) << (bucket / cuts) >> cutBits
}

// Spread is a Histogram at one moment.
type Spread struct {
	counts [buckets]int64
	Sum    time.Duration
}

// Spread returns what h has observed so far.
func (h *Histogram) Spread() *Spread {
	s := &Spread{Sum: time.Duration(h.nanos.Load())}
	for i := range s.counts {
		s.counts[i] = h.counts[i].Load()
	}
	return s
}

// Since returns what has been observed after an earlier moment.
func (s *Spread) Since(earlier *Spread) *Spread {
	between := &Spread{Sum: s.Sum - earlier.Sum}
	for i := range s.counts {
		between.counts[i] = s.counts[i] - earlier.counts[i]
	}
	return between
}

// Below counts the durations under a limit. That is exact for a power of two nanoseconds.
func (s *Spread) Below(limit time.Duration) (n int64) {
	for i := 0; i < buckets && floor(i) < limit; i++ {
		n += s.counts[i]
	}
	return n
}

// Count is the number of all the durations.
func (s *Spread) Count() int64 { return s.Below(math.MaxInt64) }

// Quantile returns the seconds within which a share of the durations lie, or NaN if there are none.
func (s *Spread) Quantile(share float64) float64 {
	wanted := max(1, int64(math.Ceil(share*float64(s.Count()))))
	for i, n := range s.counts {
		if wanted -= n; wanted <= 0 {
			return (floor(i) + floor(i+1)).Seconds() / 2
		}
	}
	return math.NaN()
}
