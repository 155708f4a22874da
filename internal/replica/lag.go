package replica

import (
	"slices"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

var errStalled = sqlerr.New(sqlerr.CannotConnectNow, "this node has fallen behind its cluster").
	WithDetail("It has applied nothing for some seconds, though more is committed.").WithHint("Try again, or use another node.")

// lag notices a node that hears from an owner and yet gets no further: its disk hangs, say, or has no room for a checkpoint.
type lag struct {
	mu              sync.Mutex
	wanted, applied uint64
	since           time.Time // when it last had no cause for concern
	marks           []mark    // that it has yet to apply, in order
}

// mark is when an index was first known to be committed.
type mark struct {
	index uint64
	known time.Time
}

// maxMarks bounds those of a node that is stuck. The oldest matter most.
const maxMarks = 1024

// Lag returns how many entries this copy knows to be committed and has yet to apply, and for how long it has known of the
// first. That time is as exact as calls are frequent.
func (r *Replica) Lag() (entries int64, age time.Duration) {
	if r.cluster == nil {
		return 0, 0
	}
	return r.cluster.lag.measure(r.raft.CommitIndex(), r.applier.applied.Load(), time.Now())
}

func (l *lag) measure(committed, applied uint64, now time.Time) (entries int64, age time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.marks = slices.DeleteFunc(l.marks, func(m mark) bool { return m.index <= applied })
	if committed = max(committed, l.wanted); committed <= applied {
		return 0, 0
	}
	if n := len(l.marks); n == 0 || n < maxMarks && l.marks[n-1].index < committed {
		l.marks = append(l.marks, mark{committed, now})
	}
	return int64(committed - applied), now.Sub(l.marks[0].known)
}

// check notes that the log is committed up to an index, and fails if the applier has long been idle short of any such.
func (l *lag) check(a *applier, committed uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if applied := a.applied.Load(); applied >= l.wanted || applied != l.applied || a.busy.Load() {
		l.applied, l.since = applied, time.Now()
	}
	if l.wanted = max(l.wanted, committed); time.Since(l.since) > patience {
		return errStalled
	}
	return nil
}
