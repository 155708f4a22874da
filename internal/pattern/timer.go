package pattern

import (
	"container/heap"

	"github.com/heddledb/heddle/internal/temporal"
)

// deadline returns when a Timer or a Guard is due, which follows from when it began.
func (m *machine) deadline(in *instance) (due int64, ok bool) {
	switch {
	case in.Calendar != nil:
		return in.Calendar.after(in.since), true
	case in.Period == nil:
		return temporal.Never, true
	}
	period, err := in.period(in.tags)
	return in.since + period, m.fine(err)
}

func (m *machine) ring(in *instance) {
	switch in.Op {
	case Timer:
		m.match(in, in.tags, true)
	case Every:
		m.forget(in)
	default:
		m.fail(in)
	}
}

// timers is a heap of instances, by deadline and then by age. Timers of one length arrive in order and lie near the
// leaves while they are young, so setting one and soon cancelling it takes constant time.
type timers []*instance

func (t *timers) set(in *instance, due int64) {
	if due != temporal.Never {
		in.key = due
		heap.Push(t, in)
	}
}

func (t *timers) cancel(in *instance) {
	if in.place != 0 {
		heap.Remove(t, int(in.place)-1)
	}
}

func (t *timers) Len() int { return len(*t) }

func (t *timers) Less(i, j int) bool {
	a, b := (*t)[i], (*t)[j]
	return a.key < b.key || a.key == b.key && a.serial < b.serial
}

func (t *timers) Swap(i, j int) {
	h := *t
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = int32(i+1), int32(j+1)
}

func (t *timers) Push(item any) {
	in := item.(*instance)
	*t = append(*t, in)
	in.place = int32(len(*t))
}

func (t *timers) Pop() any {
	last := len(*t) - 1
	in := (*t)[last]
	(*t)[last], *t, in.place = nil, (*t)[:last], 0
	return in
}
