package client

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
)

const (
	// maxFlights has the server work on one while the next is gathered. More would only make each smaller.
	maxFlights = 2
	// maxFlightCalls bounds how many calls wait behind a slow one, and are left in doubt by a lost connection.
	maxFlightCalls = 128
)

// Pipeline is a [Querier] for many goroutines that each get or change a row of a table that is not partitioned. Statements
// that come while others are under way go together, and so share their system calls, syncs and trips between nodes. Each is
// still a transaction of its own, with its own outcome.
//
// A statement that is slow, or waits for a lock, holds up others. So do not use a Pipeline while you have a transaction open.
type Pipeline struct {
	reads, writes lane // apart, since a server batches only a run of the same kind
}

// NewPipeline returns one that needs no closing. It keeps at most two of a server's cores busy with reads, and two with writes.
func (c *Client) NewPipeline() *Pipeline {
	return &Pipeline{reads: lane{client: c}, writes: lane{client: c}}
}

// Exec implements [Querier].
func (p *Pipeline) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	return exec(ctx, p, sql, args)
}

func (p *Pipeline) use(ctx context.Context, reads bool, work func(*connection) error) error {
	return p.reads.client.use(ctx, reads, work)
}

// errUnsent is for a call that has done nothing in a flight, and is to be made like any other.
var errUnsent = errors.New("the statement was not run")

func (p *Pipeline) run(ctx context.Context, k *call) error {
	l := &p.writes
	if k.reads {
		l = &p.reads
	}
	if len(k.args) > 0 { // or else it might begin a transaction, and so take in those behind it
		if err := l.submit(ctx, k); !errors.Is(err, errUnsent) && !passing(err) {
			return err
		}
	}
	return runAlone(ctx, p, k)
}

// lane sends calls in flights, each in one write on a connection of its own.
type lane struct {
	client *Client

	mu      sync.Mutex
	waiting []*call
	flights int
}

func (l *lane) submit(ctx context.Context, k *call) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	k.done = make(chan error, 1)
	l.mu.Lock()
	if l.waiting = append(l.waiting, k); l.flights < maxFlights {
		l.flights++
		go l.shuttle()
	}
	l.mu.Unlock()
	select {
	case err := <-k.done:
		return err
	case <-ctx.Done():
		l.withdraw(k)
		k.borrowing.Lock()
		defer k.borrowing.Unlock()
		k.abandoned = true
		return context.Cause(ctx)
	}
}

// withdraw forgets a call if it is still waiting, so that those which give up during an outage do not pile up.
func (l *lane) withdraw(k *call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = slices.DeleteFunc(l.waiting, func(other *call) bool { return other == k })
}

// shuttle makes one flight after another until no call is waiting.
func (l *lane) shuttle() {
	for calls := l.take(); len(calls) > 0; calls = l.take() {
		flown := false
		err := l.client.use(l.client.life, calls[0].reads, func(c *connection) error {
			flown = true
			c.fly(calls)
			return nil
		})
		for i := 0; i < len(calls) && !flown; i++ {
			calls[i].done <- final{err}
		}
	}
}

func (l *lane) take() (calls []*call) {
	runtime.Gosched() // so that the callers who have just been answered make this flight, and not only the first of them
	l.mu.Lock()
	defer l.mu.Unlock()
	count := min(len(l.waiting), maxFlightCalls)
	if count == 0 {
		l.flights--
	}
	calls, l.waiting = l.waiting[:count:count], l.waiting[count:]
	return calls
}
