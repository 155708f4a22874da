package replica

import (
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
