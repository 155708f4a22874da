package txn

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/heddledb/heddle/internal/value"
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
		if len(c.locks.locks)+len(c.locks.bulks) != 0 {
			t.Errorf("%d locks and %d bulks are left", len(c.locks.locks), len(c.locks.bulks))
		}
	})
}

func keyed(key string) resource { return resource{1, 2, key} }

func (c *contest) ask(o *owner, key string, m mode) *contest {
	result := make(chan error, 1)
	c.results[o] = result
	go func() {
		_, err := c.locks.acquire(o, keyed(key), m, func(granted <-chan struct{}) error {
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

// lockMany has an owner lock some keys that are free, of which the last are then in a bulk.
func (c *contest) lockMany(o *owner, prefix string) (last string) {
	for i := range 2 * bulkAfter {
		last = fmt.Sprint(prefix, i)
		if _, err := c.locks.acquire(o, keyed(last), exclusive, nil); err != nil {
			c.t.Fatal(err)
		}
	}
	if c.locks.bulkWith(keyed(last)) == nil {
		c.t.Fatalf("%s is in no bulk", last)
	}
	return last
}

func TestKeysInBulkAreWaitedForLikeAnyOthers(t *testing.T) {
	inContest(t, func(c *contest, a, b, d *owner) {
		ofA, ofB := c.lockMany(a, "a"), c.lockMany(b, "b")
		c.ask(a, ofA, shared).expect(a, nil)
		c.ask(d, ofA, shared).expect(d, errWaiting)
		c.ask(a, ofA, exclusive).expect(a, nil)
		c.ask(a, ofB, exclusive).ask(b, ofA, exclusive).expect(b, errDeadlock)
		c.locks.release(b, 0)
		c.expect(a, nil)
		c.expect(d, errWaiting)
		c.locks.release(a, 0)
		c.expect(d, nil)
	})
}

func TestARollbackFreesJustTheKeysSinceItsSavepoint(t *testing.T) {
	inContest(t, func(c *contest, a, b, d *owner) {
		before := c.lockMany(a, "before")
		a.saved = len(a.holds)
		after := c.lockMany(a, "after")
		c.ask(b, before, exclusive).ask(d, after, exclusive)
		c.locks.release(a, a.saved)
		c.expect(b, errWaiting)
		c.expect(d, nil)
	})
}

func TestTheRowsOfABulkAreSeenAheadOfTheLog(t *testing.T) {
	inContest(t, func(c *contest, a, b, _ *owner) {
		key, commit := c.lockMany(a, "a"), &ticket{done: make(chan struct{})}
		c.ask(b, key, exclusive)
		left := c.locks.handOver(a, commit, func(r resource) (value.Row, bool) { return value.Row(r.key), true })
		if got := c.locks.peek(keyed(key)); got != (version{value.Row(key), commit}) {
			t.Errorf("the key has %v", got)
		}
		commit.finish(nil)
		c.locks.retire(commit, left)
		c.locks.release(a, 0)
		c.expect(b, nil)
	})
}
