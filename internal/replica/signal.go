package replica

import (
	"context"
	"sync/atomic"
)

// signal wakes all who wait for a change. While none does, it costs one load. Its zero value is ready.
type signal struct{ waiting atomic.Pointer[chan struct{}] }

// next returns a channel that the next fire closes. Take it before looking at what may change.
func (s *signal) next() <-chan struct{} {
	for {
		if waiting := s.waiting.Load(); waiting != nil {
			return *waiting
		}
		s.waiting.CompareAndSwap(nil, new(make(chan struct{})))
	}
}

func (s *signal) fire() {
	if waiting := s.waiting.Load(); waiting != nil && s.waiting.CompareAndSwap(waiting, nil) {
		close(*waiting)
	}
}

// until waits for a condition whose every change fires the signal.
func (s *signal) until(ctx context.Context, holds func() bool) error {
	for !holds() {
		changed := s.next()
		if holds() {
			break
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// either returns a context that ends with the first of two.
func either(ctx, other context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(other, func() { cancel(context.Cause(other)) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
