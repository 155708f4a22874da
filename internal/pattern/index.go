package pattern

import (
	"hash/maphash"

	"github.com/heddledb/heddle/internal/predicate"
	"github.com/heddledb/heddle/internal/table"
)

// index holds the instances that wait at one step. It only narrows the search, in no particular order: the test is
// still applied. An instance whose tags rule out every event is in no index.
type index interface {
	add(m *machine, in *instance)
	remove(in *instance)
	// find adds to the machine's hits those that the event at hand may match.
	find(m *machine)
}

// hashIndex links the instances whose keys have one hash in a ring, and so allocates nothing for them.
type hashIndex struct {
	lookup
	seed  maphash.Seed
	rings map[int64]*instance // the oldest of each
}

func (x *hashIndex) hash(m *machine) int64 { return int64(maphash.Bytes(x.seed, m.key)) }

func (x *hashIndex) add(m *machine, in *instance) {
	if !x.heldKey(m, in.tags) {
		return
	}
	in.key = x.hash(m)
	if oldest := x.rings[in.key]; oldest != nil {
		in.before, in.after = oldest.before, oldest
		in.before.after, oldest.before = in, in
	} else {
		in.before, in.after, x.rings[in.key] = in, in, in
	}
}

func (x *hashIndex) remove(in *instance) {
	switch in.after {
	case nil:
	case in:
		delete(x.rings, in.key)
	default:
		in.before.after, in.after.before = in.after, in.before
		if x.rings[in.key] == in {
			x.rings[in.key] = in.after
		}
	}
}

func (x *hashIndex) find(m *machine) {
	if !x.soughtKey(m) {
		return
	}
	oldest := x.rings[x.hash(m)]
	for in := oldest; in != nil; {
		m.hits = append(m.hits, in)
		if in = in.after; in == oldest {
			break
		}
	}
}

// rangeIndex enters each instance in every part, under the span of the keys that would pass that arm of its test.
type rangeIndex []rangePart

type rangePart struct {
	lookup
	spans predicate.Intervals[uint64, *instance]
}

func (x *rangeIndex) add(m *machine, in *instance) {
	starts := make([]string, len(*x))
	for i := range *x {
		part := &(*x)[i]
		if span, ok := part.span(m, in.tags); ok {
			part.spans.Insert(span, in.serial, in)
			starts[i] = span.From
		}
	}
	in.remember().starts = starts
}

func (x *rangeIndex) remove(in *instance) {
	for i, start := range in.memory.starts {
		(*x)[i].spans.Delete(start, in.serial)
	}
}

func (x *rangeIndex) find(m *machine) {
	for i := range *x {
		if part := &(*x)[i]; part.soughtKey(m) {
			next := string(append(m.key, 0))
			part.spans.Meeting(table.Span{From: next[:len(m.key)], To: next}, func(_ uint64, in *instance) bool {
				m.hits = append(m.hits, in)
				return true
			})
		}
	}
}
