package pattern

import (
	"slices"

	"github.com/heddledb/heddle/internal/value"
)

// binding is an immutable list of tagged events, the latest first. Nil is empty. Each match of an instance ends with
// the very list that the instance was started with, so partial matches share what they have in common.
type binding struct {
	event       value.Row
	previous    *binding
	tag, length int32
}

func (b *binding) with(tag int, event value.Row) *binding {
	return &binding{event, b, int32(tag), int32(b.len() + 1)}
}

func (b *binding) len() int {
	if b == nil {
		return 0
	}
	return int(b.length)
}

// latest returns the last event with a tag, or no row.
func (b *binding) latest(tag int) value.Row {
	for ; b != nil; b = b.previous {
		if int(b.tag) == tag {
			return b.event
		}
	}
	return ""
}

// all returns the array of the events with a tag, in order, as records of some of their slots.
func (b *binding) all(tag int, slots []int) value.Value {
	var records, fields []value.Value
	for ; b != nil; b = b.previous {
		if int(b.tag) == tag {
			fields = appendSlots(fields[:0], b.event, slots)
			records = append(records, value.List(value.Pack(fields...)))
		}
	}
	slices.Reverse(records)
	return value.List(value.Pack(records...))
}

// plus returns b and what a match has added to the base that both began with.
func (b *binding) plus(match, base *binding) *binding {
	if b == base {
		return match
	}
	added := make([]*binding, 0, 8)
	for ; match != base; match = match.previous {
		added = append(added, match)
	}
	for _, next := range slices.Backward(added) {
		b = b.with(int(next.tag), next.event)
	}
	return b
}

// slotOf returns a slot of an event, which may be no row.
func slotOf(event value.Row, slot int) value.Value {
	if event == "" {
		return value.Null
	}
	return event.Get(slot)
}

func appendSlots(values []value.Value, event value.Row, slots []int) []value.Value {
	for _, slot := range slots {
		values = append(values, slotOf(event, slot))
	}
	return values
}
