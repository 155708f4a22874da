package engine

import (
	"time"

	"github.com/heddledb/heddle/internal/feed"
)

// Reader reads a subscription.
type Reader struct {
	*feed.Reader // nil if the subscription calls its reader
	of           *subscription
	silence      func() // if so
}

// Read is the feed's, and sees every commit applied before it began.
func (r *Reader) Read(now time.Time, yield func(feed.Item) bool) error {
	r.of.engine.reviveNow(r.of)
	return r.Reader.Read(now, yield)
}

// Shape is the feed's or, before the first change, the query's. It may be nil.
func (r *Reader) Shape() *feed.Shape {
	if shape := r.Reader.Shape(); shape != nil {
		return shape
	}
	r.of.engine.mu.RLock()
	defer r.of.engine.mu.RUnlock()
	return r.of.shape
}

// Number is the subscription's in the system views.
func (r *Reader) Number() uint64 { return r.of.number }

// Close ends the reading. The subscription is freed at once, unless it is to linger for a reader that
// may come back.
func (r *Reader) Close(linger bool) {
	s, e := r.of, r.of.engine
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.guarded, r)
	switch {
	case !r.letGo() || e.subscriptions[s.feed.Name()] != s || s.durable() != nil:
	case linger:
		e.lingering[s.feed.Name()] = e.config.Now()
	default:
		e.unsubscribe(s)
	}
}

// letGo reports whether r was still the subscription's reader.
func (r *Reader) letGo() bool {
	if r.silence == nil {
		return r.Reader.Close()
	}
	r.silence()
	return true
}
