package gather

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// line carries orders to a tap on one copy of a partition, and its frames back. That is the node's own copy if it has
// one, which a change of owner leaves as it is. A line looks for a copy until it has a first frame, and never moves after.
type line struct {
	gatherer  *Gatherer
	partition int
	since     time.Time
	orders    *mailbox[engine.Order]
	cancel    context.CancelCauseFunc
	remote    atomic.Bool
	heard     atomic.Bool
	backlog   atomic.Int64 // as the gatherer's

	// The gatherer's lock guards these.
	frames          []*engine.Frame // that are yet to be merged
	ended           error           // why there will be no more
	arrived, merged uint64          // frames so far; the end counts as one that arrives
	position        uint64          // of the last that was merged
	joined          bool
	withheld        []engine.Order // until then
	shares          map[catalog.ID]struct{}
	closed          bool
}

const (
	// maxBacklog is how many bytes of frames may wait on either side of a line. Shares that start anew then cost less.
	maxBacklog = 128 << 20
	// maxPause is the longest rest between two searches for a copy.
	maxPause = 100 * time.Millisecond
)

var (
	errBehind error = sqlerr.New(sqlerr.ProgramLimitExceeded, "this node fell more than %d MB of changes behind it", maxBacklog>>20)
	errSilent error = sqlerr.New(sqlerr.CannotConnectNow, "its node has stopped answering")
)

func (g *Gatherer) newLine(partition int) (*line, context.Context) {
	ctx, cancel := context.WithCancelCause(g.life)
	l := &line{
		gatherer: g, partition: partition, since: time.Now(), cancel: cancel,
		orders: newMailbox[engine.Order](), shares: map[catalog.ID]struct{}{},
	}
	g.lines[partition] = l
	g.active.Store(true)
	return l, ctx
}

// openHome taps partition 0 before it returns, so that its first frame arrives before those of the other lines.
func (g *Gatherer) openHome() bool {
	if g.life.Err() != nil {
		return false
	}
	l, ctx := g.newLine(0)
	tap, err := g.config.Copy(0).Tap(l, g.config.Dial != nil)
	if err != nil {
		g.close(l)
		g.merge.EndSubscriptions(err)
		return false
	}
	g.running.Go(func() { obey(ctx, tap, l.orders, g.config.Room) })
	return true
}

func (g *Gatherer) open(partition int) {
	l, ctx := g.newLine(partition)
	if ctx.Err() != nil {
		return
	}
	g.running.Go(func() {
		for pause := time.Millisecond; ctx.Err() == nil; pause = min(2*pause, maxPause) {
			if l.connect(ctx); l.heard.Load() {
				return
			}
			bell.Pause(ctx, pause)
		}
	})
}

// connect looks for a copy, and works with it for as long as it can.
func (l *line) connect(ctx context.Context) {
	config := &l.gatherer.config
	own := config.Copy(l.partition)
	if l.remote.Store(own == nil); own != nil {
		if tap, err := own.Tap(l, config.Dial != nil); err == nil {
			obey(ctx, tap, l.orders, config.Room)
		}
	} else if config.Dial != nil {
		if conn, err := config.Dial(ctx, l.partition); err == nil {
			l.converse(ctx, conn)
		}
	}
}

// obey passes orders to a tap until ctx ends, and then closes it.
func obey(ctx context.Context, tap *engine.Tap, orders *mailbox[engine.Order], room func() error) {
	check := func() error {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		return room()
	}
	for batch := orders.await(ctx, nil); ctx.Err() == nil; batch = orders.await(ctx, batch) {
		for i := 0; i < len(batch) && ctx.Err() == nil; i++ {
			tap.Obey(&batch[i], check)
		}
	}
	tap.Close(context.Cause(ctx))
}

// Take implements engine.Outlet.
func (l *line) Take(f *engine.Frame) error {
	if l.backlog.Load() > maxBacklog {
		return errBehind
	}
	l.heard.Store(true)
	l.count(f.Bytes())
	l.gatherer.inbox.put(arrival{line: l, frame: f})
	return nil
}

// End implements engine.Outlet.
func (l *line) End(cause error) { l.gatherer.inbox.put(arrival{line: l, end: cause}) }

func (l *line) count(bytes int) {
	l.backlog.Add(int64(bytes))
	l.gatherer.backlog.Add(int64(bytes))
}

// discard undoes the count of a frame, which may be nil.
func (l *line) discard(f *engine.Frame) {
	if f != nil {
		l.count(-f.Bytes())
	}
}

// order may be called on nil to withdraw a share, since one ends with its line.
func (l *line) order(o engine.Order) {
	if l == nil {
		return
	}
	if _, has := l.shares[o.Inlet]; o.Withdraw && !has {
		return
	} else if delete(l.shares, o.Inlet); !o.Withdraw {
		l.shares[o.Inlet] = struct{}{}
	}
	if l.joined {
		l.orders.put(o)
	} else {
		l.withheld = append(l.withheld, o)
	}
}

// close forgets a line. The next one to its partition will not go back to before where it was.
func (g *Gatherer) close(l *line) {
	l.cancel(nil)
	for _, f := range l.frames {
		l.discard(f)
	}
	g.raise(l.partition, l.position)
	if g.lines[l.partition], l.closed, l.frames = nil, true, nil; l.partition == 0 {
		g.active.Store(false)
	}
}
