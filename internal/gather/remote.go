package gather

import (
	"context"
	"encoding/gob"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
)

// Between nodes a line is one connection, which speaks gob. One end sends the number of a partition and then batches of
// orders. The other sends bundles.

// bundle is some frames. Their changes go apart from them, and may have begun in earlier bundles, so that none is large.
type bundle struct {
	Changes []table.Change
	Frames  []engine.Frame
	End     *sqlerr.Error
}

// bundleBytes is about how much goes in one.
const bundleBytes = 256 << 10

// during closes a connection when ctx ends, without waiting for a peer that has stopped reading.
func during(ctx context.Context, conn net.Conn) {
	context.AfterFunc(ctx, func() {
		_ = conn.SetDeadline(time.Now())
		_ = conn.Close()
	})
}

// converse is the gatherer's end. If a frame has come, it ends the line.
func (l *line) converse(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	var sending sync.WaitGroup
	during(ctx, conn)
	sending.Go(func() {
		defer cancel()
		encoder, orders := gob.NewEncoder(conn), []engine.Order(nil)
		for err := encoder.Encode(l.partition); err == nil && ctx.Err() == nil; {
			if orders = l.orders.await(ctx, orders); len(orders) > 0 {
				err = encoder.Encode(orders)
			}
		}
	})
	if err := l.receive(gob.NewDecoder(conn)); l.heard.Load() {
		l.End(err)
	}
	cancel()
	sending.Wait()
}

func (l *line) receive(decoder *gob.Decoder) error {
	var changes []table.Change
	for {
		var b bundle
		if decoder.Decode(&b) != nil {
			return errSilent
		}
		changes = append(changes, b.Changes...)
		for i := range b.Frames {
			f, count := &b.Frames[i], 0
			for _, p := range f.Parcels {
				count += p.Changes
			}
			f.Changes, changes = changes[:count:count], changes[count:]
			if err := l.Take(f); err != nil {
				return err
			}
		}
		if b.End != nil {
			return b.End
		} else if len(changes) == 0 {
			changes = nil
		}
	}
}

// Serve is the other end, for a connection that Dial has made. It returns once that has failed or ctx has ended.
func (g *Gatherer) Serve(ctx context.Context, conn net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	var serving sync.WaitGroup
	defer serving.Wait()
	defer cancel()
	during(ctx, conn)
	decoder, partition := gob.NewDecoder(conn), 0
	if decoder.Decode(&partition) != nil || partition <= 0 || partition >= len(g.lines) {
		return
	}
	own, out := g.config.Copy(partition), &sender{encoder: gob.NewEncoder(conn), frames: newMailbox[arrival]()}
	if own == nil {
		return
	}
	tap, err := own.Tap(out, true)
	if err != nil {
		return
	}
	orders := newMailbox[engine.Order]()
	serving.Go(func() { obey(ctx, tap, orders, g.config.Room) })
	serving.Go(func() {
		defer cancel()
		for batch := []engine.Order(nil); decoder.Decode(&batch) == nil; batch = nil {
			orders.put(batch...)
		}
	})
	out.run(ctx)
}

// sender is the outlet of a tap that another node has opened.
type sender struct {
	frames  *mailbox[arrival]
	backlog atomic.Int64

	encoder *gob.Encoder
	next    bundle
	bytes   int // of that
	last    *engine.Frame
}

// Take implements engine.Outlet.
func (s *sender) Take(f *engine.Frame) error {
	if s.backlog.Load() > maxBacklog {
		return errBehind
	}
	s.backlog.Add(int64(f.Bytes()))
	s.frames.put(arrival{frame: f})
	return nil
}

// End implements engine.Outlet.
func (s *sender) End(cause error) { s.frames.put(arrival{end: cause}) }

func (s *sender) run(ctx context.Context) {
	for batch := s.frames.await(ctx, nil); ctx.Err() == nil; batch = s.frames.await(ctx, batch) {
		for i, a := range batch {
			if a.end != nil {
				s.next.End = sqlerr.From(a.end)
				_ = s.flush() // it is the last either way
				return
			}
			f := a.frame
			s.backlog.Add(-int64(f.Bytes()))
			if f.Parcels == nil && i < len(batch)-1 && s.last != nil && slices.Equal(f.Cut, s.last.Cut) {
				continue // the next one says as much
			}
			if f.Load(); ctx.Err() != nil || s.add(f) != nil { // its share has not failed for want of this connection
				return
			}
		}
		if s.next.Frames != nil && s.flush() != nil {
			return
		}
	}
}

func (s *sender) add(f *engine.Frame) error {
	for _, c := range f.Changes {
		s.next.Changes, s.bytes = append(s.next.Changes, c), s.bytes+len(c.Row)+1
		if s.bytes > bundleBytes {
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	f.Changes, s.last = nil, f
	if s.next.Frames, s.bytes = append(s.next.Frames, *f), s.bytes+f.Bytes(); s.bytes > bundleBytes {
		return s.flush()
	}
	return nil
}

func (s *sender) flush() error {
	err := s.encoder.Encode(&s.next)
	s.next, s.bytes = bundle{Changes: s.next.Changes[:0]}, 0
	return err
}
