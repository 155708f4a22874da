package session

import (
	"time"

	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/temporal"
)

const (
	// minTimerGap spaces the commits that only carry the time, so that a dense window does not keep the disk busy.
	minTimerGap = time.Millisecond
	// maxTimerSleep is how soon a wall clock that has been set is noticed, or a commit that failed is tried again.
	// It is well under maxStall.
	maxTimerSleep = time.Second
)

// ring has fireTimers look again. It never waits.
func (db *Database) ring() {
	select {
	case db.alarm <- struct{}{}:
	default:
	}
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
