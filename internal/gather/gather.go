// Package gather owns the way from the partitions to one node's merge, where its plain subscriptions over partitioned
// relations run. It taps one copy of each partition that is needed (line.go, remote.go), and decides in what order their
// frames are merged and which together (order.go). It does not look inside a frame, and knows nothing of Raft or sessions.
package gather

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
)

// Config is what a gatherer needs of its node.
type Config struct {
	// Copy returns this node's copy of a partition, or nil. There is always one of partition 0.
	Copy func(partition int) *engine.Engine
	// Dial reaches Serve on a node that has a copy. It is nil on a lone node.
	Dial func(ctx context.Context, partition int) (net.Conn, error)

	Clock    func() int64 // in microseconds since 1970; nil if time moves only in the logs
	Room     func() error // fails while there is no memory to spare
	Announce func()       // is told that listeners may have calls due
}

// Gatherer feeds a node's merge. It costs nothing until it is first used, and is safe for concurrent use.
type Gatherer struct {
	config  Config
	life    context.Context
	started sync.Once
	running sync.WaitGroup
	merge   *engine.Engine

	inbox        *mailbox[arrival]
	backlog      atomic.Int64 // the bytes of the frames that are yet to be merged
	active       atomic.Bool  // it has lines
	acknowledged [catalog.MaxPartitions + 1]atomic.Uint64

	mu       sync.Mutex // whoever holds it may merge
	lines    [catalog.MaxPartitions + 1]*line
	starting int           // subscriptions
	changed  chan struct{} // nil unless somebody is waiting
	queue
}

const (
	// patience is how long a statement waits for a partition that says nothing. It outlasts an election.
	patience = 5 * time.Second
	// sweepPeriod is how often idle lines are closed and abandoned subscriptions freed.
	sweepPeriod = time.Second
	// maxIdleBacklog is how far the merge may fall behind before writers on its node help it.
	maxIdleBacklog = 8 << 20
)

// New returns a gatherer that works until life ends.
func New(life context.Context, config Config) *Gatherer {
	return &Gatherer{config: config, life: life, inbox: newMailbox[arrival]()}
}

// Close ends the subscriptions, once they have had what has arrived. Its life must be over.
func (g *Gatherer) Close() {
	if g.started.Do(func() {}); g.merge == nil {
		return
	}
	g.mu.Lock()
	g.drain()
	g.merge.EndSubscriptions(context.Cause(g.life))
	g.mu.Unlock()
	g.running.Wait()
}

func (g *Gatherer) run() {
	sweep, alarm := time.NewTicker(sweepPeriod), time.NewTimer(sweepPeriod)
	defer sweep.Stop()
	defer alarm.Stop()
	for {
		select {
		case <-g.inbox.wake:
		case <-alarm.C:
		case <-sweep.C:
			g.sweep()
		case <-g.life.Done():
			return
		}
		g.mu.Lock()
		g.drain()
		blocked := len(g.turns) > 0
		g.mu.Unlock()
		if wake := g.merge.Wake(); wake != temporal.Never && g.config.Clock != nil && !blocked {
			alarm.Reset(time.Duration(min(wake-g.config.Clock(), sweepPeriod.Microseconds())) * time.Microsecond)
		}
	}
}

func (g *Gatherer) sweep() {
	g.merge.Sweep()
	g.config.Announce()
	g.mu.Lock()
	defer g.mu.Unlock()
	if l := g.awaited; l != nil && l.remote.Load() && time.Since(g.blocked) > patience { // another copy may do better
		l.cancel(errSilent)
	}
	needed := g.dispatch() || g.starting > 0
	for _, l := range slices.Backward(g.lines[:]) {
		if l != nil && len(l.shares) == 0 && (l.partition != 0 || !needed) {
			g.close(l)
		}
	}
}

// drain merges all that can be, and passes on the orders that follow. The caller holds the lock.
func (g *Gatherer) drain() {
	moved := g.advance()
	if g.config.Clock != nil && len(g.turns) == 0 && g.merge.Wake() != temporal.Never {
		if now := g.config.Clock(); g.merge.Wake() <= now {
			g.apply(nil, now)
			moved = true
		}
	}
	if g.dispatch(); !moved {
		return
	}
	if g.config.Announce(); g.changed != nil {
		close(g.changed)
		g.changed = nil
	}
}

func (g *Gatherer) apply(frames []*engine.Frame, clock int64) {
	_ = g.merge.Merge(frames, clock) // an error has stopped it, and ended its subscriptions
}

// dispatch passes on the merge's orders, and reports whether that has any work.
func (g *Gatherer) dispatch() (needed bool) {
	orders, needed := g.merge.Orders()
	if (needed || g.starting > 0 || orders != nil) && g.lines[0] == nil && !g.openHome() {
		return needed
	}
	for _, o := range orders {
		for _, partition := range o.Partitions {
			if g.lines[partition] == nil && !o.Withdraw {
				g.open(partition)
			}
			g.lines[partition].order(o)
		}
	}
	return needed
}

// Acknowledged notes a commit that this node is telling a client of. It is merged before anything that arrives later, and
// before CatchUp next returns. On a lone node that goes without saying.
func (g *Gatherer) Acknowledged(partition int, position uint64) {
	if g.raise(partition, position) && g.active.Load() {
		g.inbox.put(arrival{partition: partition, position: position})
	}
}

func (g *Gatherer) raise(partition int, position uint64) bool {
	for mark := &g.acknowledged[partition]; ; {
		if was := mark.Load(); was >= position || mark.CompareAndSwap(was, position) {
			return was < position
		}
	}
}

// Relieve is for a writer that holds no lock. It does some of the merge's work, if that is far behind.
func (g *Gatherer) Relieve() {
	if g.backlog.Load() > maxIdleBacklog {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.drain()
	}
}

// CatchUp returns once the merge has every commit that has been acknowledged or has reached this node.
func (g *Gatherer) CatchUp(ctx context.Context) error {
	if !g.active.Load() {
		return nil
	}
	goal := uint64(0)
	return g.await(ctx, nil, func() (bool, error) {
		if goal == 0 {
			goal = g.passed + uint64(len(g.turns))
		}
		return g.passed >= goal, nil
	})
}

// Freshen is CatchUp for the reader of a subscription, whose shares may also have to start anew.
func (g *Gatherer) Freshen(ctx context.Context, reader *engine.Reader) error {
	if err := g.CatchUp(ctx); err != nil || !reader.Suspended() {
		return err
	}
	return g.await(ctx, func(int) bool { return true }, func() (bool, error) { return !reader.Suspended(), nil })
}

// await merges until a condition holds, which it tests with the lock. It gives up when merging has long been held up, or
// one of the partitions that it needs has long been out of reach.
func (g *Gatherer) await(ctx context.Context, needs func(partition int) bool, holds func() (bool, error)) error {
	var start time.Time
	for {
		changed, missing, err := g.look(needs, holds)
		if changed == nil {
			return err
		} else if start.IsZero() {
			start = time.Now()
		} else if missing != nil && time.Since(start) > patience {
			return sqlerr.New(sqlerr.CannotConnectNow, "subscriptions are waiting for partition %d", missing.partition).
				WithHint("Try again: a cursor has lost nothing. See heddle.partitions and heddle.nodes.")
		}
		select {
		case <-changed:
		case <-time.After(sweepPeriod):
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-g.life.Done():
			return context.Cause(g.life)
		}
	}
}

// look returns what to wait for, unless the wait is over, and any line that has been waited for too long.
func (g *Gatherer) look(needs func(int) bool, holds func() (bool, error)) (changed <-chan struct{}, missing *line, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.drain()
	if done, err := holds(); done || err != nil {
		return nil, nil, err
	}
	if g.awaited != nil && time.Since(g.blocked) > patience {
		missing = g.awaited
	}
	for _, l := range g.lines {
		if l != nil && !l.joined && needs != nil && needs(l.partition) && time.Since(l.since) > patience {
			missing = l
		}
	}
	if g.changed == nil {
		g.changed = make(chan struct{})
	}
	return g.changed, missing, nil
}

// Confirm has Acknowledged told how far some partitions have got, after it has brought the clocks of the timed ones up to date.
type Confirm func(partitions, timed []int) error

// Subscribe is an engine's, for a statement that must be split.
func (g *Gatherer) Subscribe(
	ctx context.Context, r *engine.Request, statement *plan.Statement, confirm Confirm, check func() error,
) (*engine.Reader, error) {
	g.started.Do(func() {
		g.merge = g.config.Copy(0).NewMerge(g.inbox.ring)
		g.running.Go(g.run)
	})
	if g.life.Err() != nil {
		return nil, context.Cause(g.life)
	}
	g.countStarting(1)
	defer g.countStarting(-1)
	for tries := 1; ; tries++ {
		reader, err := g.subscribe(ctx, r, statement, confirm, check)
		if !errors.Is(err, catalog.ErrStale) || g.merge.Catalog() != r.Catalog {
			return reader, err
		} else if tries == maxTries {
			return nil, sqlerr.New(sqlerr.CannotConnectNow, "the subscription cannot start, as its partitions keep being lost")
		}
	}
}

// maxTries allows for every partition to move once while a subscription starts.
const maxTries = catalog.MaxPartitions + 2

func (g *Gatherer) countStarting(more int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.starting += more
	g.dispatch()
}

func (g *Gatherer) subscribe(
	ctx context.Context, r *engine.Request, statement *plan.Statement, confirm Confirm, check func() error,
) (*engine.Reader, error) {
	// The commit that made the request's catalog may still be under way. This waits for its end, and so for its frame.
	_ = g.config.Copy(0).Position()
	if err := g.CatchUp(ctx); err != nil {
		return nil, err
	}
	gathering, err := g.merge.Gather(r, statement)
	if err != nil {
		return nil, err
	}
	defer gathering.Abandon()
	partitions, timed := gathering.Partitions()
	if err := confirm(partitions, timed); err != nil {
		return nil, err
	}
	if err := g.await(ctx, func(p int) bool { return slices.Contains(partitions, p) }, gathering.Ready); err != nil {
		return nil, err
	}
	if err := g.CatchUp(ctx); err != nil {
		return nil, err
	}
	if g.config.Clock != nil && r.Prepared.Timed() {
		g.apply(nil, g.config.Clock())
	}
	return g.merge.Subscribe(r, check)
}
