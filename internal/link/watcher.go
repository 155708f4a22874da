package link

import (
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

var errRelayLost = sqlerr.New(sqlerr.SourceUnreachable, "the node that works the link has stopped, or is no longer the owner").
	WithHint("Subscribe again.")

// watcher is a session.Reader of a subscription that runs on another site. It holds at most a window of messages.
type watcher struct {
	drill  session.Drill
	wire   *wire // to the relay
	events bool
	items  itemReader    // of the message in hand
	more   chan struct{} // has one for each kindMore that is due
	wake   chan struct{}
	stop   context.CancelFunc
	jobs   sync.WaitGroup

	mu      sync.Mutex
	waiting [][]byte // messages of items
	read    int      // messages
	failure error    // of the query, as of the last of those
	ended   error
	skipped *feed.Skipped
	notify  func()
}

// Drill implements session.Links.
func (*Site) Drill(ctx context.Context, conn io.ReadWriteCloser, d session.Drill) (*session.Drilled, error) {
	w := &watcher{drill: d, wire: newWire(conn, d.Memory), more: make(chan struct{}, 2), wake: make(chan struct{}, 1)}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	w.stop = stop
	w.jobs.Go(func() { w.speak(life) })
	keep := context.AfterFunc(ctx, w.wire.close)
	answer, err := w.ask(life)
	if !keep() {
		err = context.Cause(ctx)
	}
	if err != nil || !d.Start {
		w.Close(false)
		return answer, err
	}
	w.jobs.Go(func() { w.end(w.listen()) })
	answer.Reader = w
	return answer, nil
}

func (w *watcher) ask(ctx context.Context) (*session.Drilled, error) {
	q := questionOf(w.drill)
	if w.wire.sendJSON(ctx, kindQuestion, q) != nil {
		return nil, errRelayLost
	}
	k, body, err := w.receive()
	if err != nil {
		return nil, err
	} else if k != kindOutline {
		return nil, violation("a message of kind %d came in place of one of kind %d", k, kindOutline)
	}
	if !q.Start {
		_, _, _ = w.receive() // its end, by which its place on the trunk is free
	}
	var o outline
	answer, err := o.read(body, q)
	if err == nil {
		w.events, w.items.fields, w.items.shape = o.Events, answer.Fields, &feed.Shape{Width: len(answer.Fields), Key: o.Key}
	}
	return answer, err
}

// receive returns the next message of the answer, or why there is none.
func (w *watcher) receive() (kind, []byte, error) {
	for {
		switch k, body, err := w.wire.receive(); {
		case sqlerr.Is(err, sqlerr.ConnectionFailure):
			return 0, nil, errRelayLost
		case err != nil:
			return 0, nil, err
		case k == kindOver:
			_, cause := readTrouble(body, w.drill)
			return 0, nil, cause
		case k != kindPulse:
			return k, body, nil
		}
	}
}

// speak tells the relay of room and of life, for as long as the watcher may use the link.
func (w *watcher) speak(ctx context.Context) {
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	for {
		k := kindPulse
		select {
		case <-w.more:
			k = kindMore
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if err := w.drill.Allowed(); err != nil {
			w.end(err)
			return
		} else if w.wire.send(ctx, k, nil) != nil {
			return // whoever receives finds out why
		}
	}
}

func (w *watcher) listen() error {
	for {
		k, body, err := w.receive()
		if err == nil {
			err = w.queue(k, body)
		}
		if err != nil {
			return err
		}
	}
}

func (w *watcher) queue(k kind, body []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	defer w.signal()
	if k == kindItems && len(w.waiting) < drillWindow {
		w.waiting, w.failure = append(w.waiting, body), nil
		return nil
	} else if k != kindTrouble {
		return violation("it has sent more than was asked for")
	}
	if count, cause := readTrouble(body, w.drill); count <= 0 {
		w.failure = cause
	} else {
		w.skipped = &feed.Skipped{Count: count + cmp.Or(w.skipped, new(feed.Skipped)).Count, Last: cause}
	}
	w.count()
	return nil
}

// count notes that a message has been read. The caller holds the lock.
func (w *watcher) count() {
	if w.read++; w.read%(drillWindow/2) == 0 {
		bell.Ring(w.more)
	}
}

// end stops the flow. What has arrived can still be read.
func (w *watcher) end(cause error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ended = cmp.Or(w.ended, cause)
	w.stop()
	w.wire.close()
	w.signal()
}

// signal is called with the lock held.
func (w *watcher) signal() {
	if bell.Ring(w.wake); w.notify != nil {
		w.notify()
		w.notify = nil
	}
}

func (w *watcher) Read(_ time.Time, yield func(feed.Item) bool) error {
	if err := w.drill.Allowed(); err != nil {
		w.items.rest, w.items.err = nil, err
	}
	for taken := 0; ; taken++ {
		for item, ok := w.items.next(); ok; item, ok = w.items.next() {
			if !yield(item) {
				return nil
			}
		}
		if err := w.items.err; err != nil {
			w.end(err)
			return err
		} else if taken == drillWindow { // or it might never return
			return nil
		} else if ok, err := w.take(); !ok {
			return err
		}
	}
}

// take makes the next message the one in hand, or else returns what keeps more from coming.
func (w *watcher) take() (bool, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.waiting) == 0 {
		w.items.rest = nil
		return false, cmp.Or(w.ended, w.failure)
	}
	w.items.rest, w.waiting[0], w.waiting = w.waiting[0], nil, w.waiting[1:]
	w.count()
	return true, nil
}

// ready is called with the lock held.
func (w *watcher) ready() bool {
	return len(w.items.rest)+len(w.waiting) > 0 || w.ended != nil || w.failure != nil
}

func (w *watcher) Pending() (<-chan struct{}, time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ready() {
		return nil, time.Time{}
	}
	return w.wake, time.Time{}
}

func (w *watcher) Notify(call func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.notify = call; w.ready() {
		w.signal()
	}
}

func (w *watcher) Events() bool       { return w.events }
func (w *watcher) Shape() *feed.Shape { return w.items.shape }

func (w *watcher) Skipped() (s *feed.Skipped) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s, w.skipped = w.skipped, nil
	return s
}

// Close never lingers, since detail is to flow only while someone watches.
func (w *watcher) Close(bool) {
	w.stop()
	w.wire.close()
	w.jobs.Wait()
}
