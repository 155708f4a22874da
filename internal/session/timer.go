package session

import (
	"cmp"
	"time"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/temporal"
	"github.com/heddledb/heddle/internal/txn"
)

const (
	// minTimerGap spaces the commits that only carry the time, so that a dense window does not keep the disk busy.
	minTimerGap = time.Millisecond
	// maxTimerSleep is how soon a wall clock that has been set is noticed, or a commit that failed is tried again.
	// It is well under maxStall.
	maxTimerSleep = time.Second
	// ownerGrace is how long the owner is left to fire a timer that it may have too.
	ownerGrace = 10 * time.Millisecond
)

// ring has fireTimers and remindOwner look again.
func (db *Database) ring() {
	bell.Ring(db.alarm)
	bell.Ring(db.reminder)
}

// fireTimers puts the wall clock's time in the log whenever the engine has a timer due.
func (t *tenure) fireTimers() {
	db := t.db
	timer := time.NewTimer(maxTimerSleep)
	defer timer.Stop()
	for {
		sleep, alarm := maxTimerSleep, db.alarm
		if wake, now := db.engine.Wake(), t.wall.now(); wake <= now {
			if alarm = nil; t.record(engine.Step{}) == nil {
				sleep = minTimerGap
			}
		} else if wake != temporal.Never {
			sleep = time.Duration(min(wake-now, maxTimerSleep.Microseconds())) * time.Microsecond
		}
		timer.Reset(sleep)
		select {
		case <-timer.C:
		case <-alarm:
		case <-t.life.Done():
			return
		}
	}
}

// remindOwner is fireTimers for a copy that is not the owner, which knows nothing of the plain subscriptions here.
func (db *Database) remindOwner() {
	s := cmp.Or(db.root, db).tenure.Load().newSession()
	defer s.Close()
	timer := time.NewTimer(maxTimerSleep)
	defer timer.Stop()
	for pause, asked := ownerGrace, temporal.Never; ; {
		sleep, reminder := maxTimerSleep, db.reminder
		wake, now := db.engine.Wake(), db.skewed(time.Now()).Add(-ownerGrace).UnixMicro()
		if db.tenure.Load().owned {
			reminder = nil
		} else if wake > now {
			sleep = time.Duration(min(wake, now+maxTimerSleep.Microseconds())-now) * time.Microsecond
		} else {
			if pause = min(2*pause, maxTimerSleep); wake != asked { // else the owner is away, or its clock is behind
				pause, asked = ownerGrace, wake
			}
			s.router.Ask(db.life, []txn.Call{{Op: txn.OpMark, Partition: db.number, Clock: 1}})
			sleep, reminder = pause, nil
		}
		timer.Reset(sleep)
		select {
		case <-timer.C:
		case <-reminder:
		case <-db.life.Done():
			return
		}
	}
}
