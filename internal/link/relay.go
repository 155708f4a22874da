package link

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Relay implements session.Links. It passes messages between a watcher and a trunk, and reads none of them.
func (site *Site) Relay(ctx context.Context, p *session.Post, link catalog.ID, conn io.ReadWriteCloser) {
	near := newWire(conn, nil)
	ctx, end := context.WithCancel(ctx)
	context.AfterFunc(ctx, near.close)
	var listening sync.WaitGroup
	defer listening.Wait()
	defer keepAlive(ctx, near)()
	defer end()

	said := make(chan message, 1+2) // the question, or both halves of a window
	listening.Go(func() {
		defer end()
		for k, body, err := near.receive(); err == nil; k, body, err = near.receive() {
			if k != kindPulse && give(ctx, said, message{k, body}) != nil {
				return
			}
		}
	})
	question, err := take(ctx, said)
	for since, answered := time.Now(), false; err == nil; {
		var t *trunk
		if t, err = site.trunks.await(ctx, p, link, since); err != nil {
			break
		}
		answered, err = t.relay(ctx, question.body, said, near)
		if err == nil {
			return
		} else if !answered && t.life.Err() != nil && time.Since(since) < patience {
			err = bell.Sleep(ctx, againPause) // nothing is lost by asking the next trunk
		}
	}
	if ctx.Err() == nil { // or else the watcher is to find the relay lost, and not its own statement cancelled
		_ = near.sendJSON(ctx, kindOver, troubleOf(err)) // it may have gone
	}
}

// relay puts a question, and passes its answer on until that is over. It reports whether it has passed any.
func (t *trunk) relay(ctx context.Context, question []byte, said <-chan message, near *wire) (answered bool, err error) {
	number, answer, err := t.ask(question)
	if err != nil {
		return false, t.why(err)
	}
	for err == nil {
		select {
		case m := <-answer:
			if answered, err = true, near.send(ctx, m.kind, m.body); m.kind == kindOver {
				return true, nil
			}
		case <-said:
			err = t.send(kindMore, number, nil)
		case <-t.life.Done():
			err = t.life.Err()
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	_ = t.send(kindEnough, number, nil) // or else the other end finds the trunk lost
	return answered, t.why(err)
}

// why returns what a watcher is told of an error, which is that the link is cut if the trunk is over.
func (t *trunk) why(err error) error {
	cause := context.Cause(t.life)
	if cause == nil {
		return err
	} else if sqlerr.Is(cause, sqlerr.ProtocolViolation) {
		return cause
	}
	cut := sqlerr.New(sqlerr.ConnectionFailure, "link %q has been cut", t.record.Name).WithHint("Subscribe again.")
	if errors.Is(cause, catalog.ErrStale) {
		cause = errLinkChanged
	}
	if told, ok := errors.AsType[*sqlerr.Error](cause); ok {
		return cut.WithDetail("%s.", told.Message)
	}
	return cut
}
