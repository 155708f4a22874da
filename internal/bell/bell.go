// Package bell owns the two simplest things that a goroutine waits for: a bell, which is a channel with room for one signal,
// and a time. It imports nothing of Heddle's.
package bell

import (
	"context"
	"time"
)

// Ring has whoever waits for a bell look again. It never waits, since a signal that is already there says as much.
func Ring(bell chan<- struct{}) {
	select {
	case bell <- struct{}{}:
	default:
	}
}

// Pause returns after a time, or when ctx ends.
func Pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// Sleep is Pause for a caller that fails when ctx has ended.
func Sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		Pause(ctx, d)
	}
	return context.Cause(ctx)
}
