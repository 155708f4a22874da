package memory

import (
	"runtime"

	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// shelfStepBytes makes a write long enough to be cheap, and the commit that waits for it short.
	shelfStepBytes = 256 << 10
	// leastShelvedBytes is about what stays in memory of a row on disk, besides its keys.
	leastShelvedBytes = 128
)

// Shelve returns a shelf on a disk that keeps the heap to five eighths of the limit, which leaves room for writes to
// tables that do not overflow. It is called once, before g is in use. With no limit there is no shelf.
func (g *Gauge) Shelve(disk shelf.Disk) *shelf.Shelf {
	if g == nil {
		return nil
	}
	var cycle uint64
	var gained int // since that collection; the shelf asks one question at a time
	excess := func(more int) int {
		if now := read("/gc/cycles/total:gc-cycles"); now != cycle {
			cycle, gained = now, 0
		}
		gained += more
		return int(g.live()) + gained - int(g.limit/8*5)
	}
	g.shelf = shelf.New(disk, shelf.Config{Excess: excess, StepBytes: shelfStepBytes, LeastBytes: leastShelvedBytes})
	return g.shelf
}

// shedding reports whether the shelf is keeping the heap near its mark. What lies above that is then garbage, and there is
// no need for a collection to show it.
func (g *Gauge) shedding() bool { return g.outside() > 0 && g.live() <= g.limit/16*11 }

// FixedShelf returns a shelf that keeps at most about so many bytes in memory.
func FixedShelf(disk shelf.Disk, bytes int) *shelf.Shelf {
	excess := func(gained int) int {
		bytes -= gained
		return -bytes
	}
	return shelf.New(disk, shelf.Config{Excess: excess, StepBytes: shelfStepBytes, LeastBytes: leastShelvedBytes})
}

// outside is the memory that data takes besides the heap.
func (g *Gauge) outside() uint64 {
	if g.shelf == nil {
		return 0
	}
	return uint64(g.shelf.OutsideBytes())
}

// fixed is the memory in use that the shelf could not give up.
func (g *Gauge) fixed() int {
	if g.shelf == nil {
		return int(g.live())
	}
	return max(int(g.live())-g.shelf.WarmBytes(), 0)
}

// Step reports whether one commit may have so many bytes of rows from disk in memory at once: a quarter of the limit.
func (g *Gauge) Step(bytes int) error {
	if g == nil || uint64(bytes) <= g.limit/4 {
		return nil
	}
	return g.errNeeds(bytes, g.limit/4)
}

// Recall reports whether data has room for so many bytes of rows that are no longer to be on the shelf, once all else
// that is there has made way.
func (g *Gauge) Recall(bytes int) error {
	if g == nil || g.shelf == nil {
		return nil
	}
	return g.insist(func() error {
		runtime.GC()
		if need := g.fixed() + bytes; need > int(g.limit/4*3) {
			return g.errNeeds(need, g.limit/4*3)
		}
		return nil
	})
}

func (g *Gauge) errNeeds(bytes int, allowed uint64) error {
	return sqlerr.New(sqlerr.OutOfMemory, "out of memory").
		WithDetail("%d MB would be needed, and the limit of %d MB allows %d MB for this.", bytes>>20, g.limit>>20, allowed>>20)
}
