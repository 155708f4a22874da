package replica

import (
	"io"
	"time"
)

const (
	// A checkpoint that has worked for a paceSlice rests for restPerWork times as long, which leaves the disk free for most syncs.
	paceSlice, restPerWork = time.Millisecond, 4
	// longestRest keeps a stall of the disk from being multiplied.
	longestRest = 20 * time.Millisecond
	// quietAfter is how long after the last commit the log counts as out of use.
	quietAfter = 50 * time.Millisecond
	// leisureShare is the part of the way to the next checkpoint that the log may go while this one rests.
	leisureShare = 4
)

// pacedWriter writes a checkpoint, and makes way for commits for as long as that costs little disk and time at a restart.
type pacedWriter struct {
	io.Writer
	applier *applier

	resumed, active time.Time // when it last rested or began, and last saw the log move
	seen            uint64    // that far
}

func (a *applier) pace(w io.Writer) *pacedWriter {
	return &pacedWriter{Writer: w, applier: a, resumed: time.Now(), seen: a.applied.Load()}
}

func (w *pacedWriter) Write(p []byte) (int, error) {
	if now := time.Now(); now.Sub(w.resumed) >= paceSlice {
		time.Sleep(w.rest(now))
		w.resumed = time.Now()
		w.applier.restedNanos.Add(int64(w.resumed.Sub(now)))
	}
	return w.Writer.Write(p)
}

// rest returns how long to rest now.
func (w *pacedWriter) rest(now time.Time) time.Duration {
	a := w.applier
	if applied := a.applied.Load(); applied != w.seen {
		w.seen, w.active = applied, now
	}
	if now.Sub(w.active) > quietAfter || a.logBytes.Load() > a.allowance(a.leastBytes)/leisureShare ||
		a.logNanos.Load() > int64(leastReplay/leisureShare) {
		return 0
	}
	return min(restPerWork*now.Sub(w.resumed), longestRest)
}
