package demo

import (
	"math"
	"sync/atomic"
	"time"
)

// Latencies are counted in buckets that are each 5% wider than the last, from a microsecond to a minute.
const (
	bucketGrowth = 1.05
	buckets      = 370
)

// meter counts what has happened so far. It is safe for concurrent use.
type meter struct {
	start           time.Time
	trades, changes atomic.Int64
	latencies       [buckets]atomic.Int64
}

func newMeter() *meter { return &meter{start: time.Now()} }

func (m *meter) record(latency time.Duration) {
	micros := max(float64(latency)/float64(time.Microsecond), 1)
	m.latencies[min(int(math.Ceil(math.Log(micros)/math.Log(bucketGrowth))), buckets-1)].Add(1)
}

// reading is what happened in some time.
type reading struct {
	elapsed         time.Duration
	trades, changes int64
	latencies       [buckets]int64
}

func (m *meter) read() reading {
	r := reading{elapsed: time.Since(m.start), trades: m.trades.Load(), changes: m.changes.Load()}
	for i := range r.latencies {
		r.latencies[i] = m.latencies[i].Load()
	}
	return r
}

func (r reading) since(earlier reading) reading {
	r.elapsed, r.trades, r.changes = r.elapsed-earlier.elapsed, r.trades-earlier.trades, r.changes-earlier.changes
	for i, count := range earlier.latencies {
		r.latencies[i] -= count
	}
	return r
}

func (r reading) perSecond(count int64) int64 {
	return int64(math.Round(float64(count) / max(r.elapsed, time.Millisecond).Seconds()))
}

// millis returns the latency that the given share of deliveries did not exceed, rounded up to the end of its bucket.
// It is 0 if there were none.
func (r reading) millis(share float64) float64 {
	var total, seen int64
	for _, count := range r.latencies {
		total += count
	}
	for i, count := range r.latencies {
		if seen += count; count > 0 && float64(seen) >= share*float64(total) {
			return math.Pow(bucketGrowth, float64(i)) / 1000
		}
	}
	return 0
}
