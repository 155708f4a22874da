package session

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// receiveBatch is how many of a rule's events a transaction takes, and then the rest of the last one's commit.
	receiveBatch = 10_000
	// maxConflicts is how often a rule is tried again at once after a deadlock, or a change of definitions.
	maxConflicts = 10
	// longPatience is how long a stalled rule waits for a lock before it lets go of those that it has. Their
	// next in line may be the very caller whose other transaction it is waiting for.
	longPatience = time.Second
)

// drain writes what was queued for rules into tables when it was called, and what that causes in turn. It reports
// whether it wrote anything, and how long it is until it should be called again. The caller has the turn.
//
// Each pass takes the events one rule further along their chain. So once there have been more passes than rules,
// what is left has come since, from timers or other sessions, and need not keep this one.
func (u *upkeep) drain() (wrote bool, wait time.Duration) {
	met, conflicts := map[catalog.ID]bool{}, map[catalog.ID]int{}
	for passes := 0; ; {
		rules := u.rouse(slices.DeleteFunc(u.db.engine.Backlog(), func(rule catalog.ID) bool { return u.stalled[rule] }))
		for _, rule := range rules {
			met[rule] = true
		}
		if len(rules) == 0 {
			return wrote, forEver
		} else if passes >= len(met) {
			return wrote, 0
		}
		whole, err := u.pass(rules, conflicts)
		if err != nil {
			return wrote, retryPause
		}
		if wrote = true; whole {
			passes++
		}
	}
}

// pass receives for some rules in one transaction, and so at the cost of one sync. It reports whether each has
// either had all that was waiting or stalled.
func (u *upkeep) pass(rules []catalog.ID, conflicts map[catalog.ID]int) (whole bool, err error) {
	whole = true
	err = u.receiver.doChore(func() error {
		for _, rule := range rules {
			full, err := u.receiver.receive(rule, receiveBatch)
			conflict := sqlerr.Is(err, sqlerr.DeadlockDetected) || sqlerr.Is(err, sqlerr.SerializationFailure)
			switch {
			case full:
				whole = false
			case conflict && conflicts[rule] < maxConflicts:
				conflicts[rule]++
				whole = false
			case err != nil:
				u.stalled[rule] = true
				u.db.chore.Go(func() { u.persist(rule) })
			}
		}
		return nil
	})
	return whole, err
}

// persist takes a stalled rule over until it has caught up or is well under way. It does so without the turn, so
// that nobody waits with it. After a failure it starts again from one commit, to hold few locks while it waits.
func (u *upkeep) persist(rule catalog.ID) {
	r := u.newReceiver(longPatience)
	for limit, full := 1, true; full && limit <= receiveBatch && u.active(); {
		err := r.doChore(func() (err error) {
			full, err = r.receive(rule, limit)
			return err
		})
		if limit *= 2; err != nil {
			limit, full = 1, true
			u.sleep(retryPause, nil)
		} else {
			u.poke()
		}
	}
	u.resume(rule)
}

// resume gives a queue back to whoever has the turn.
func (u *upkeep) resume(id catalog.ID) {
	u.turn.Lock()
	defer u.turn.Unlock()
	delete(u.stalled, id)
	u.poke()
}
