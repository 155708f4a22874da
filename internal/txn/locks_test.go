package txn

import (
	"errors"
	"testing"
	"testing/synctest"
)

// contest runs lock requests in a bubble, where a request that has not returned is known to be waiting.
type contest struct {
	t       *testing.T
	locks   lockTable
	results map[*owner]chan error
	cancel  chan struct{}
}

var errCancelled = errors.New("cancelled")

func inContest(t *testing.T, play func(c *contest, a, b, d *owner)) {
	synctest.Test(t, func(t *testing.T) {
		c := &contest{t, lockTable{locks: map[resource]*lock{}}, map[*owner]chan error{}, make(chan struct{})}
		owners := []*owner{{}, {}, {}}
		play(c, owners[0], owners[1], owners[2])
		close(c.cancel)
		synctest.Wait()
		for _, o := range owners {
			c.locks.release(o, 0)
		}
		if len(c.locks.locks) != 0 {
			t.Errorf("%d locks are left", len(c.locks.locks))
		}
	})
}

func (c *contest) ask(o *owner, key string, m mode) *contest {
	result := make(chan error, 1)
	c.results[o] = result
	go func() {
		_, err := c.locks.acquire(o, resource{key: key}, m, func(granted <-chan struct{}) error {
			select {
			case <-granted:
				return nil
			case <-c.cancel:
				return errCancelled
			}
		})
		result <- err
	}()
	synctest.Wait()
	return c
}

var errWaiting = errors.New("waiting")

func (c *contest) expect(o *owner, want error) {
	c.t.Helper()
	synctest.Wait()
	got := errWaiting
	select {
	case got = <-c.results[o]:
	default:
	}
	if !errors.Is(got, want) {
		c.t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheWaitThatClosesACycleFails(t *testing.T) {
	inContest(t, func(c *contest, a, b, d *owner) {
		c.ask(a, "1", exclusive).ask(b, "2", exclusive).ask(d, "3", exclusive)
		c.ask(a, "2", exclusive).ask(b, "3", exclusive).ask(d, "1", exclusive).expect(d, errDeadlock)
		c.locks.release(d, 0)
		c.expect(b, nil)
		c.expect(a, errWaiting)
	})
}

func TestReadersDoNotStarveAWriter(t *testing.T) {
	inContest(t, func(c *contest, a, b, d *owner) {
		c.ask(a, "t", shared).ask(b, "t", exclusive).ask(d, "t", shared).expect(d, errWaiting)
		c.locks.release(a, 0)
		c.expect(b, nil)
		c.expect(d, errWaiting)
	})
}

func TestACycleThroughAQueueIsFound(t *testing.T) {
	inContest(t, func(c *contest, a, b, d *owner) {
		c.ask(d, "row", exclusive).ask(a, "t", shared).ask(b, "t", exclusive).ask(d, "t", shared)
		c.ask(a, "row", exclusive).expect(a, errDeadlock)
	})
}

func TestAnUpgradeGoesFirstAndCanBeUndone(t *testing.T) {
	inContest(t, func(c *contest, a, b, d *owner) {
		c.ask(a, "t", shared).ask(b, "t", shared).ask(d, "t", exclusive).ask(a, "t", exclusive)
		c.ask(b, "t", exclusive).expect(b, errDeadlock)
		c.locks.release(b, 0)
		c.expect(a, nil)
		c.locks.release(a, 1)
		c.expect(d, errWaiting)
	})
}

func TestAnAppliedRowIsNoLongerAhead(t *testing.T) {
	locks, key := lockTable{locks: map[resource]*lock{}}, resource{key: "k"}
	commit := &ticket{done: make(chan struct{})}
	locks.lockOn(key).ahead = version{"old", commit}
	if got := locks.peek(key); got.row != "old" {
		t.Errorf("before it was applied: %v", got)
	}
	commit.finish(nil)
	if got, err := locks.acquire(new(owner), key, exclusive, nil); got.commit != nil || err != nil {
		t.Errorf("after it was applied: %v, %v", got, err)
	}
}
