package predicate

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"github.com/heddledb/heddle/internal/table"
)

// Intervals maps a span of keys and an ID to a value, and finds the spans that meet another in time
// proportional to their number and the logarithm of its size. The zero Intervals is empty.
//
// It is a B+ tree ordered by start and ID, in which a branch knows the furthest end beneath each child. A node is
// one array, read from its start, because a search is paid for in the distant places of memory that it visits.
type Intervals[ID cmp.Ordered, V any] struct {
	list   []interval[ID, V]
	shared bool // a snapshot has list too, and all that is beneath it
}

// interval is a span and its value. In a branch it stands for those beneath it instead: it has the start and ID
// of the first, and the furthest end.
type interval[ID cmp.Ordered, V any] struct {
	from, to Key
	id       ID
	value    V
	beneath  Intervals[ID, V]
}

// maxIntervals is the most in a node.
const maxIntervals = 16

// unbounded follows every key: no other has its head and an empty text.
var unbounded = Key{head: math.MaxUint64}

func boundsOf(s table.Span) (from, to Key) {
	if s.To == "" {
		return KeyOf(s.From), unbounded
	}
	return KeyOf(s.From), KeyOf(s.To)
}

func (a Key) before(b Key) bool {
	return a.head < b.head || a.head == b.head && a.tailBefore(b)
}

func (a Key) tailBefore(b Key) bool { return a != unbounded && (b == unbounded || a.Compare(b) < 0) }

// Empty reports whether t has no span.
func (t *Intervals[ID, V]) Empty() bool { return len(t.list) == 0 }

// Snapshot returns a copy in constant time.
func (t *Intervals[ID, V]) Snapshot() Intervals[ID, V] {
	t.shared = true
	return *t
}

// Meeting passes yield the spans that share a key with the given one, by start and ID, until it returns
// false. It reports whether it came to the end.
func (t *Intervals[ID, V]) Meeting(span table.Span, yield func(ID, V) bool) bool {
	from, to := boundsOf(span)
	return t.meeting(from, to, yield)
}

func (t *Intervals[ID, V]) meeting(from, to Key, yield func(ID, V) bool) bool {
	for i, list := 0, t.list; i < len(list); i++ {
		n := &list[i]
		if n.to.head < from.head { // as most do, which takes no more to tell
			continue
		}
		switch {
		case !n.from.before(to):
			return true
		case !from.before(n.to):
		case n.beneath.Empty():
			if !yield(n.id, n.value) {
				return false
			}
		case !n.beneath.meeting(from, to, yield):
			return false
		}
	}
	return true
}

// Insert adds a span. No other with the same start may have the same ID.
func (t *Intervals[ID, V]) Insert(span table.Span, id ID, v V) {
	added := interval[ID, V]{id: id, value: v}
	added.from, added.to = boundsOf(span)
	if right := t.insert(&added); !right.Empty() {
		t.list = []interval[ID, V]{t.summary(), right.summary()}
	}
}

// insert returns the new right neighbour of t, if that had to split.
func (t *Intervals[ID, V]) insert(added *interval[ID, V]) (right Intervals[ID, V]) {
	t.own()
	i := t.after(added.from, added.id)
	if t.Empty() || t.list[0].beneath.Empty() {
		return t.put(i, *added)
	}
	i = max(i-1, 0)
	child := &t.list[i].beneath
	grown := child.insert(added)
	if t.list[i] = child.summary(); grown.Empty() {
		return right
	}
	return t.put(i+1, grown.summary())
}

func (t *Intervals[ID, V]) put(i int, n interval[ID, V]) (right Intervals[ID, V]) {
	if len(t.list) < maxIntervals {
		t.list = slices.Insert(t.list, i, n)
		return right
	}
	const half = maxIntervals / 2
	t.list, right.list = slices.Clone(t.list[:half]), slices.Clone(t.list[half:])
	if i > half {
		right.put(i-half, n)
	} else {
		t.put(i, n)
	}
	return right
}

// Delete removes the span with the given start and ID, and returns its value, or zero if there was none.
func (t *Intervals[ID, V]) Delete(from string, id ID) V {
	v := t.delete(KeyOf(from), id)
	for len(t.list) == 1 && !t.list[0].beneath.Empty() {
		t.own()
		*t = t.list[0].beneath
	}
	return v
}

// delete never merges nodes: it drops the empty ones, and moves the sparse ones to smaller arrays.
func (t *Intervals[ID, V]) delete(from Key, id ID) (v V) {
	i := t.after(from, id) - 1
	if i < 0 {
		return v
	}
	t.own()
	n := &t.list[i]
	switch {
	case !n.beneath.Empty():
		v = n.beneath.delete(from, id)
	case n.from == from && n.id == id:
		v = n.value
	default:
		return v
	}
	if !n.beneath.Empty() {
		*n = n.beneath.summary()
	} else if t.list = slices.Delete(t.list, i, i+1); len(t.list) <= cap(t.list)/4 {
		t.list = slices.Clone(t.list)
	}
	return v
}

// after returns the place of the first in t's list that follows a start and an ID.
func (t *Intervals[ID, V]) after(from Key, id ID) int {
	return sort.Search(len(t.list), func(i int) bool {
		n := &t.list[i]
		return from.before(n.from) || from == n.from && id < n.id
	})
}

// own makes t's list safe to write.
func (t *Intervals[ID, V]) own() {
	if t.shared {
		t.list, t.shared = slices.Clone(t.list), false
		for i := range t.list {
			t.list[i].beneath.shared = true
		}
	}
}

// summary returns what stands for t, which is not empty, in a branch.
func (t *Intervals[ID, V]) summary() interval[ID, V] {
	s := interval[ID, V]{from: t.list[0].from, to: t.list[0].to, id: t.list[0].id, beneath: *t}
	for i := range t.list {
		if s.to.before(t.list[i].to) {
			s.to = t.list[i].to
		}
	}
	return s
}
