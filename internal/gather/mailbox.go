package gather

import (
	"context"
	"sync"

	"github.com/heddledb/heddle/internal/bell"
)

// mailbox is a queue whose senders never wait, so that they may hold an engine's lock.
type mailbox[T any] struct {
	wake chan struct{}

	mu    sync.Mutex
	items []T
}

// maxIdleItems is the largest buffer that is used again, so that one burst does not pin its memory.
const maxIdleItems = 1024

func newMailbox[T any]() *mailbox[T] { return &mailbox[T]{wake: make(chan struct{}, 1)} }

func (m *mailbox[T]) put(items ...T) {
	m.mu.Lock()
	m.items = append(m.items, items...)
	m.mu.Unlock()
	m.ring()
}

func (m *mailbox[T]) ring() { bell.Ring(m.wake) }

// take returns all that is waiting, in exchange for the last batch.
func (m *mailbox[T]) take(spent []T) (batch []T) {
	if clear(spent); cap(spent) > maxIdleItems {
		spent = nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	batch, m.items = m.items, spent[:0]
	return batch
}

// await is take once there may be something, or ctx has ended.
func (m *mailbox[T]) await(ctx context.Context, spent []T) []T {
	select {
	case <-m.wake:
	case <-ctx.Done():
	}
	return m.take(spent)
}
