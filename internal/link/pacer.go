package link

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// slice is about how long one chunk takes under a cap, and so how long a higher priority waits for a lower.
	slice = 100 * time.Millisecond
	// turnsPerSlice is how often a lane that has to give way looks again.
	turnsPerSlice = 10
)

// pacer shares a link's bandwidth among its lanes. A nil pacer has no cap.
type pacer struct {
	bytesPerSecond int64

	mu      sync.Mutex
	free    time.Time // from when the next chunk may go
	waiting []int     // the priorities of the lanes that have one
}

func newPacer(bytesPerSecond int64) *pacer {
	if bytesPerSecond <= 0 {
		return nil
	}
	return &pacer{bytesPerSecond: bytesPerSecond}
}

func (p *pacer) chunkBytes() int {
	if p == nil {
		return chunkBytes
	}
	return int(min(max(p.bytesPerSecond/int64(time.Second/slice), packedFrom), chunkBytes))
}

// wait returns when a lane may send some bytes. It gives way to higher priorities, but not for so long that it seems dead.
func (p *pacer) wait(ctx context.Context, priority, bytes int) error {
	if p == nil {
		return nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, priority)
	defer func() {
		i := slices.Index(p.waiting, priority)
		p.waiting = slices.Delete(p.waiting, i, i+1)
	}()
	for start := time.Now(); ctx.Err() == nil; {
		now := time.Now()
		rest := p.free.Sub(now)
		if now.Sub(start) > pulse || rest <= 0 && slices.Max(p.waiting) == priority {
			p.free = now.Add(max(rest, -slice) + time.Duration(int64(bytes)*int64(time.Second)/p.bytesPerSecond))
			return nil
		}
		p.mu.Unlock()
		time.Sleep(min(max(rest, slice/turnsPerSlice), slice))
		p.mu.Lock()
	}
	return context.Cause(ctx)
}
