package client

import (
	"container/list"
	"context"
	"sync"

	"github.com/heddledb/heddle/internal/govalue"
)

// Cache keeps the results of a query for the keys that were last asked for, and has a subscription for each that keeps it
// fresh. A result follows a write within milliseconds, but not before the write returns. While its member is lost, a key
// is read again from another. It is safe for concurrent use, and must be closed.
type Cache[K comparable, T any] struct {
	client   *Client
	query    string
	capacity int

	mu      sync.Mutex
	entries map[K]*list.Element
	recent  list.List // of *entry, the latest first
}

type entry[K comparable, T any] struct {
	key    K
	end    context.CancelFunc
	loaded chan struct{} // is closed once it has one of the following
	live   *Subscription[T]
	first  *cursor // on which it was loaded
	err    error
}

// NewCache returns a cache of at most so many keys, for a query whose one parameter is the key. T is as for [Query].
func NewCache[K comparable, T any](c *Client, query string, capacity int) *Cache[K, T] {
	return &Cache[K, T]{client: c, query: query, capacity: max(capacity, 1), entries: map[K]*list.Element{}}
}

// Get returns the only row for a key, as [QueryOne] would. That there is none is cached too.
func (c *Cache[K, T]) Get(ctx context.Context, key K) (T, error) {
	rows, err := c.Rows(ctx, key)
	return only(ctx, rows, err)
}

// Rows returns all rows for a key. What they point to is shared, and must not be changed.
func (c *Cache[K, T]) Rows(ctx context.Context, key K) ([]T, error) {
	for {
		e := c.entry(key)
		select {
		case <-e.loaded:
		case <-ctx.Done():
			return nil, govalue.Error(ctx, context.Cause(ctx))
		}
		if e.err != nil {
			return nil, e.err
		} else if e.first != nil && e.first.life.Err() == nil {
			return e.live.Rows(), nil
		}
		c.drop(e)
	}
}

func (c *Cache[K, T]) entry(key K) *entry[K, T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.entries[key]; element != nil {
		c.recent.MoveToFront(element)
		return element.Value.(*entry[K, T])
	}
	if c.recent.Len() == c.capacity {
		c.remove(c.recent.Back())
	}
	life, end := context.WithCancel(context.Background())
	e := &entry[K, T]{key: key, end: end, loaded: make(chan struct{})}
	c.entries[key] = c.recent.PushFront(e)
	go c.follow(life, e)
	return e
}

// follow loads an entry, even if it is dropped meanwhile, and then keeps it fresh until that or a failure.
func (c *Cache[K, T]) follow(life context.Context, e *entry[K, T]) {
	ctx := context.WithoutCancel(life)
	if e.live, e.err = Subscribe[T](ctx, c.client, c.query, SubscribeOptions{KeepRows: true}, e.key); e.err == nil {
		defer e.live.Close()
		_, err := e.live.await(ctx)
		e.first, e.err = e.live.cursor.Load(), govalue.Error(ctx, err)
	}
	if e.err != nil {
		c.drop(e) // first, so that nobody who comes later gets this error
	}
	close(e.loaded)
	for err := e.err; err == nil; {
		_, err = e.live.await(life)
	}
	c.drop(e)
}

func (c *Cache[K, T]) drop(e *entry[K, T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if element := c.entries[e.key]; element != nil && element.Value == e {
		c.remove(element)
	}
}

func (c *Cache[K, T]) remove(element *list.Element) {
	e := c.recent.Remove(element).(*entry[K, T])
	delete(c.entries, e.key)
	e.end()
}

// Close empties the cache, and ends its subscriptions.
func (c *Cache[K, T]) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.recent.Len() > 0 {
		c.remove(c.recent.Front())
	}
}
