package memory

import (
	"context"
	"os"
	"runtime/debug"
	"time"
)

const (
	// Go lets garbage grow as large as the live heap, which here is the whole database. Rows hold no
	// pointers and are cheap to mark, so a fifth is enough, once that is worth a collection.
	garbageShare    = 5
	minGarbageBytes = 32 << 20
	// A heap that is mostly pointers, as one of subscriptions is, costs far more to mark, and is collected less often.
	linkedGarbageFactor, maxLinkedGarbageBytes = 4, 96 << 20

	// While the data grows, much of what is allocated is no garbage, and collecting as often would only mark it all again.
	growthFactor, maxGrowthBytes = 4, 256 << 20

	pacePeriod = 200 * time.Millisecond
	// quietBytes is the most that a process allocates in a period and still counts as idle.
	quietBytes = 256 << 10
	// quietPeriods is how long it stays idle before it returns memory.
	quietPeriods = 5
)

// Pace tunes the garbage collector of a process that is a database and nothing else, until ctx ends: it keeps
// garbage to a share of the data and within the limit (0 is none), and gives free memory back to the system
// when a burst of work is over. It leaves a process alone that was started with GOGC.
func Pace(ctx context.Context, limit int64) {
	if os.Getenv("GOGC") != "" {
		return
	}
	if limit > 0 {
		debug.SetMemoryLimit(limit + minGarbageBytes)
	}
	ticker := time.NewTicker(pacePeriod)
	defer ticker.Stop()
	var percent, quiet int
	var seen, returned uint64 // bytes allocated, as of the last period and the last return
	var live, grown uint64    // as of the last collection, and since the one before
	for ctx.Err() == nil {
		if found := max(read("/gc/heap/live:bytes"), minGarbageBytes/8); found != live || quiet >= quietPeriods {
			live, grown = found, found-min(found, live)
		}
		garbage := max(live/garbageShare, minGarbageBytes, min(grown*growthFactor, live, maxGrowthBytes))
		if linked := read("/gc/scan/heap:bytes"); linked > live/2 {
			garbage = max(garbage, min(linked*linkedGarbageFactor, maxLinkedGarbageBytes))
		}
		if ceiling := uint64(limit) / 16 * 15; live > ceiling/4 { // as when rows overflow: use what room the limit leaves
			garbage = max(garbage, ceiling-min(ceiling, live+read("/memory/classes/other:bytes")))
		}
		if want := int(100 * garbage / live); want != percent {
			percent = want
			debug.SetGCPercent(percent)
		}
		allocated := read("/gc/heap/allocs:bytes")
		if quiet++; allocated-seen > quietBytes {
			quiet = 0
		}
		if seen = allocated; quiet >= quietPeriods && allocated-returned > max(live/2, minGarbageBytes) {
			debug.FreeOSMemory()
			returned = allocated
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}
