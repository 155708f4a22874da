package engine

import (
	"github.com/tidwall/btree"

	"github.com/heddledb/heddle/internal/value"
)

type heldEvent struct {
	at, number int64
	source     int
	row        value.Row
}

// heldEventBytes is about what an event that waits takes besides its row.
const heldEventBytes = 64

func (a heldEvent) precedes(b heldEvent) bool {
	return a.at < b.at || a.at == b.at && a.number < b.number
}

// heldEvents gives events back in order. Most come in order, and only pass through a ring. The zero value is empty.
type heldEvents struct {
	ring         []heldEvent // its length is 0 or a power of two
	first, count int
	stragglers   eventTree // those that came before the last in the ring; nil if there are none
}

// eventTree is an interface so that no package that can reach an Engine compiles the tree's methods again.
type eventTree interface {
	Set(event heldEvent) (heldEvent, bool)
	Min() (heldEvent, bool)
	PopMin() (heldEvent, bool)
	Scan(yield func(heldEvent) bool)
	Len() int
}

// minRingEvents spares a ring that is nearly empty from being made again and again.
const minRingEvents = 64

func (h *heldEvents) at(place int) *heldEvent { return &h.ring[(h.first+place)&(len(h.ring)-1)] }

func (h *heldEvents) resize(size int) {
	ring := make([]heldEvent, size)
	for place := range h.count {
		ring[place] = *h.at(place)
	}
	h.ring, h.first = ring, 0
}

func (h *heldEvents) len() int {
	if h.stragglers == nil {
		return h.count
	}
	return h.count + h.stragglers.Len()
}

func (h *heldEvents) add(event heldEvent) {
	if h.count > 0 && event.precedes(*h.at(h.count - 1)) {
		if h.stragglers == nil {
			h.stragglers = btree.NewBTreeGOptions(heldEvent.precedes, btree.Options{NoLocks: true})
		}
		h.stragglers.Set(event)
		return
	}
	if h.count == len(h.ring) {
		h.resize(max(2*h.count, minRingEvents))
	}
	*h.at(h.count) = event
	h.count++
}

// min relies on the ring's last event following every straggler, so that the ring is the last to be empty.
func (h *heldEvents) min() (_ heldEvent, ok bool) {
	if h.count == 0 {
		return heldEvent{}, false
	} else if h.stragglers != nil {
		if straggler, _ := h.stragglers.Min(); straggler.precedes(*h.at(0)) {
			return straggler, true
		}
	}
	return *h.at(0), true
}

// remove takes out the event that min has just given.
func (h *heldEvents) remove(least heldEvent) {
	if first := h.at(0); !least.precedes(*first) {
		*first, h.first, h.count = heldEvent{}, h.first+1, h.count-1
		if len(h.ring) > minRingEvents && h.count < len(h.ring)/8 {
			h.resize(len(h.ring) / 2)
		}
	} else if h.stragglers.PopMin(); h.stragglers.Len() == 0 {
		h.stragglers = nil
	}
}

// all yields the events in order.
func (h *heldEvents) all(yield func(heldEvent) bool) {
	place, more := 0, true
	if h.stragglers != nil {
		h.stragglers.Scan(func(straggler heldEvent) bool {
			for ; more && h.at(place).precedes(straggler); place++ {
				more = yield(*h.at(place))
			}
			more = more && yield(straggler)
			return more
		})
	}
	for ; more && place < h.count; place++ {
		more = yield(*h.at(place))
	}
}
