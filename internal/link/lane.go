package link

import (
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// lane is one end of one connection of a link, once the ends have agreed on what it carries.
type lane struct {
	post       *session.Post
	record     *catalog.Relation // of the link, as it was then
	link       *catalog.Link
	site, peer string
	priority   int
	cargo      []*cargo
	wire       *wire
	status     *status
	flight     *flight
	orders     *orders

	// What has arrived, by who is to read it.
	batches, wants, supplies chan []byte
	talk                     chan message

	beat      chan struct{} // rings for a pulse at once
	caughtUp  chan struct{}
	news      chan struct{} // rings for the pump
	sentAll   atomic.Bool
	toldAll   atomic.Bool  // the other end has once had nothing more to send
	unapplied atomic.Int64 // batches
	recompare atomic.Bool  // once the outboxes are empty

	comparison atomic.Pointer[comparison] // that the creator is making, if any
}

type message struct {
	kind kind
	body []byte
}

// newLane agrees on what a lane carries. The shapes are of all the link's interests, at the creator and at the far side.
func newLane(p *session.Post, c *catalog.Catalog, r *catalog.Relation, w *wire, near, far []shape) (*lane, error) {
	l := &lane{
		post: p, record: r, link: r.Link, priority: w.priority, wire: w, flight: newFlight(),
		beat: make(chan struct{}, 1), caughtUp: make(chan struct{}, 1),
		batches: make(chan []byte, windowBatches), wants: make(chan []byte, 1), supplies: make(chan []byte, 1), talk: make(chan message, 1),
		orders: newOrders(), news: make(chan struct{}, 1),
	}
	for _, in := range l.link.Lane(l.priority) {
		i := slices.Index(l.link.Interests, in)
		g, err := newCargo(c, l.link, in, near[i], far[i])
		if err != nil {
			return nil, err
		}
		g.number, l.cargo = len(l.cargo), append(l.cargo, g)
	}
	if l.cargo == nil {
		return nil, violation("no interest has priority %d", l.priority)
	}
	return l, nil
}

// run works the lane until something fails, with the goroutine that is its end's own. It then closes the connection.
func (l *lane) run(ctx context.Context, own func(context.Context, func(job)) error) error {
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	var jobs sync.WaitGroup
	start := func(j job) { jobs.Go(func() { end(l.contain(ctx, j)) }) }
	for _, j := range []job{l.listen, l.receive, l.settle, l.supply, l.pulse, l.feed} {
		start(j)
	}
	start(func(ctx context.Context) error { return own(ctx, start) })
	<-ctx.Done()
	l.wire.leave(context.Cause(ctx))
	jobs.Wait()
	return context.Cause(ctx)
}

// job is one of a lane's goroutines. It returns only with an error.
type job func(context.Context) error

func (l *lane) contain(ctx context.Context, j job) (err error) {
	defer func() {
		if bug := recover(); bug != nil {
			l.post.Logger.Error("a link failed on a bug", "panic", bug, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.InternalError, "internal error: %v", bug)
		}
	}()
	return j(ctx)
}

// listen passes each message to whoever reads it. The other end's window leaves room for all, so it does not wait for long.
func (l *lane) listen(ctx context.Context) error {
	for {
		k, body, err := l.wire.receive()
		if err != nil {
			return err
		}
		switch l.status.heard(l.priority); k {
		case kindPulse:
			if slices.Equal(body, []byte{1}) {
				l.toldAll.Store(true)
				l.noteProgress()
			}
		case kindBatch:
			l.unapplied.Add(1)
			err = give(ctx, l.batches, body)
		case kindReceipt:
			err = l.flight.answer(l.decoder(body))
		case kindWant:
			err = give(ctx, l.wants, body)
		case kindSupply:
			err = give(ctx, l.supplies, body)
		case kindHold, kindRelease:
			err = l.takeOrder(message{k, body})
		default:
			err = give(ctx, l.talk, message{k, body})
		}
		if err != nil {
			return err
		}
	}
}

// noteProgress tells the link's status once the lane has applied all that the other end had for it when they connected.
func (l *lane) noteProgress() {
	if l.toldAll.Load() && l.unapplied.Load() == 0 {
		l.status.set(l.priority, up)
		bell.Ring(l.caughtUp)
	}
}

// feed makes the lane a source of its streams with event time, from when it has caught up until it is cut. So their windows
// close when the other end has nothing to say, but not because it cannot be heard.
func (l *lane) feed(ctx context.Context) error {
	s := l.newStore()
	defer s.Close()
	_, err := take(ctx, l.caughtUp)
	for _, g := range l.cargo {
		if err == nil && g.receives && g.Timing.Slot != 0 {
			err = s.transact(ctx, func() error { return s.Feed(g.ID) })
		}
	}
	if err == nil {
		_, err = take[struct{}](ctx, nil)
	}
	return err
}

// expect returns the next message of a comparison, which must be of a kind.
func (l *lane) expect(ctx context.Context, want kind) (*decoder, error) {
	m, err := take(ctx, l.talk)
	if err == nil && m.kind != want {
		err = violation("a message of kind %d came in place of one of kind %d", m.kind, want)
	}
	return l.decoder(m.body), err
}

// pulse keeps a quiet connection alive, and ends one whose relations have changed.
func (l *lane) pulse(ctx context.Context) error {
	ticker := time.NewTicker(pulse)
	defer ticker.Stop()
	for told := false; !l.outdated(); {
		select {
		case <-ticker.C:
			if l.wire.spoke.Swap(false) && told {
				continue
			}
		case <-l.beat:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		body := []byte{0}
		if l.sentAll.Load() {
			body[0], told = 1, true
		}
		if err := l.wire.send(ctx, kindPulse, body); err != nil {
			return err
		}
		l.wire.spoke.Store(false)
	}
	return errAgain
}

// outdated reports whether the link is gone, or one of the lane's relations is not as it was.
func (l *lane) outdated() bool {
	c := l.post.Engine().Catalog()
	return c.Relation(l.record.ID) == nil || slices.ContainsFunc(l.cargo, func(g *cargo) bool { return c.Relation(g.ID) != g.Relation })
}

// unsent reports whether the lane has writes of tables that are not settled.
func (l *lane) unsent() bool {
	e := l.post.Engine()
	return slices.ContainsFunc(e.Catalog().Outboxes(l.record.ID), func(r *catalog.Relation) bool {
		return *r.Outbox == catalog.Outbox{Priority: l.priority} && e.Unacknowledged(r.ID)
	})
}

func take[T any](ctx context.Context, from <-chan T) (v T, err error) {
	select {
	case v = <-from:
		return v, nil
	case <-ctx.Done():
		return v, context.Cause(ctx)
	}
}

func give[T any](ctx context.Context, to chan<- T, v T) error {
	select {
	case to <- v:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// again reports whether a connection has ended only to be made anew.
func again(err error) bool { return errors.Is(err, errAgain) }
