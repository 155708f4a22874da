// Package memory owns the answer to whether the process has room for more. It refuses work rather than
// let the operating system end the process.
package memory

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// sampleBytes is how much may be stored between two looks at the heap, which take a lock in the runtime.
const sampleBytes = 64 << 10

// Gauge compares the heap with a limit. A nil Gauge has no limit.
type Gauge struct {
	// Relieve, if set before the gauge is in use, is called before data is refused, under no lock. It lets go of what is
	// only being kept in case it is wanted, and reports whether there may have been any.
	Relieve func() bool

	limit     uint64
	unsampled atomic.Int64
	shelf     *shelf.Shelf // may be nil

	mu          sync.Mutex
	nextCollect time.Time
}

// NewGauge returns a gauge for a limit in bytes, where 0 is no limit.
func NewGauge(limit int64) *Gauge {
	if limit <= 0 {
		return nil
	}
	return &Gauge{limit: uint64(limit)}
}

// Store reports whether data may grow by so many bytes. Data gets three quarters of the limit, so that
// queries, and the statements that free space, still run when it is full.
func (g *Gauge) Store(bytes int) error {
	if g == nil || g.unsampled.Add(int64(bytes)) < sampleBytes {
		return nil
	}
	if err := g.insist(func() error { return g.within(g.limit / 4 * 3) }); err != nil {
		return err
	}
	g.unsampled.Store(0)
	return nil
}

// insist tries a test again if it fails and there is relief.
func (g *Gauge) insist(test func() error) error {
	err := test()
	if err != nil && g.Relieve != nil && g.Relieve() {
		return test()
	}
	return err
}

// Work reports whether a running statement may go on.
func (g *Gauge) Work() error {
	if g == nil {
		return nil
	}
	return g.within(g.limit)
}

// Data returns the size of the heap at the last collection, less what could go to disk, and how much of it Store allows.
// That is 0 with no limit.
func (g *Gauge) Data() (used, allowed int64) {
	if g == nil {
		return int64(read("/gc/heap/live:bytes")), 0
	}
	return int64(g.fixed()), int64(g.limit / 4 * 3)
}

func (g *Gauge) within(allowed uint64) error {
	if used := read("/memory/classes/heap/objects:bytes") + g.outside(); used <= allowed || used <= g.limit && g.shedding() {
		return nil
	}
	// Some of that is garbage. Find out how much, but spend no more than half the time on it.
	g.mu.Lock()
	defer g.mu.Unlock()
	if start := time.Now(); start.After(g.nextCollect) {
		g.collect(allowed)
		g.nextCollect = time.Now().Add(time.Since(start))
	} else if g.live() > allowed {
		time.Sleep(g.nextCollect.Sub(start)) // never refuse on an old figure
		g.collect(allowed)
	}
	var stuck error
	if g.shelf != nil && g.live() > allowed {
		var shed bool
		if shed, stuck = g.shelf.Shed(); shed {
			g.collect(allowed)
		}
	}
	live := g.live()
	if live <= allowed {
		return nil
	}
	message := "out of memory"
	if stuck != nil {
		message += ", and " + sqlerr.From(stuck).Message
	}
	return sqlerr.New(sqlerr.OutOfMemory, "%s", message).
		WithDetail("%d MB are in use, and the limit of %d MB allows %d MB for this.", live>>20, g.limit>>20, allowed>>20).
		WithHint("Ask for less at once, free space with TRUNCATE or DELETE in batches, or raise --max-memory.")
}

// maxCollections is enough for all other work to have come to the gauge's lock.
const maxCollections = 4

// collect brings the figure of live memory up to date. Whatever is allocated during a collection counts as live, so it
// collects again if that may be why the figure is too high.
func (g *Gauge) collect(allowed uint64) {
	const allocated = "/gc/heap/allocs:bytes"
	for range maxCollections {
		before := read(allocated)
		runtime.GC()
		if live := g.live(); live <= allowed || live-allowed > read(allocated)-before {
			return
		}
	}
}

// live is the memory that was in use at the last collection.
func (g *Gauge) live() uint64 { return read("/gc/heap/live:bytes") + g.outside() }

func read(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
