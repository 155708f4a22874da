package predicate

import (
	"cmp"
	"math"

	"github.com/heddledb/heddle/internal/table"
)

// Intervals maps a span of keys and an ID to a value, and finds the spans that meet another in time
// proportional to their number and the logarithm of its size. The zero Intervals is empty.
//
// It is a treap ordered by start and ID, in which a node knows the furthest end beneath it. Nodes are
// immutable, so assigning an Intervals takes a snapshot.
type Intervals[ID cmp.Ordered, V any] struct {
	root    *interval[ID, V]
	shuffle uint64 // the latest priority, from a fixed sequence that no input can steer
}

// interval begins with all that a search reads of most nodes, in one cache line.
type interval[ID cmp.Ordered, V any] struct {
	left, right         *interval[ID, V]
	leftHead, rightHead uint64 // of each child's furthest, which spares fetching one that cannot match
	from, to, furthest  Key
	priority            uint64
	id                  ID
	value               V
}

// unbounded follows every key: no other has its head and an empty text.
var unbounded = Key{head: math.MaxUint64}

func boundsOf(s table.Span) (from, to Key) {
	if s.To == "" {
		return KeyOf(s.From), unbounded
	}
	return KeyOf(s.From), KeyOf(s.To)
}

func (a Key) before(b Key) bool {
	if a.head != b.head {
		return a.head < b.head
	}
	return a != unbounded && (b == unbounded || a.Compare(b) < 0)
}

// Empty reports whether t has no span.
func (t *Intervals[ID, V]) Empty() bool { return t.root == nil }

// Insert adds a span. No other with the same start may have the same ID.
func (t *Intervals[ID, V]) Insert(span table.Span, id ID, v V) {
	t.shuffle = t.shuffle*6364136223846793005 + 1442695040888963407 // Knuth's MMIX generator
	n := interval[ID, V]{priority: t.shuffle, id: id, value: v}
	n.from, n.to = boundsOf(span)
	t.root = t.root.insert(&n)
}

// Delete removes the span with the given start and ID, and returns its value, or zero if there was none.
func (t *Intervals[ID, V]) Delete(from string, id ID) (v V) {
	t.root = t.root.delete(&interval[ID, V]{from: KeyOf(from), id: id}, &v)
	return v
}

// Meeting passes yield the spans that share a key with the given one, by start and ID, until it returns
// false. It reports whether it came to the end.
func (t *Intervals[ID, V]) Meeting(span table.Span, yield func(ID, V) bool) bool {
	from, to := boundsOf(span)
	return t.root.meeting(from, to, yield)
}

func (n *interval[ID, V]) meeting(from, to Key, yield func(ID, V) bool) bool {
	for ; n != nil; n = n.right {
		if n.left.reaches(from, n.leftHead) && !n.left.meeting(from, to, yield) {
			return false
		}
		if !n.from.before(to) {
			break
		}
		if from.before(n.to) && !yield(n.id, n.value) {
			return false
		}
		if !n.right.reaches(from, n.rightHead) {
			break
		}
	}
	return true
}

// reaches reports whether any span beneath n ends after a key, given the head of n's furthest end.
func (n *interval[ID, V]) reaches(key Key, head uint64) bool {
	return key.head < head || key.head == head && n != nil && key.before(n.furthest)
}

func (n *interval[ID, V]) precedes(m *interval[ID, V]) bool {
	return n.from.before(m.from) || n.from == m.from && n.id < m.id
}

// over returns a copy of n with other children.
func (n *interval[ID, V]) over(left, right *interval[ID, V]) *interval[ID, V] {
	c := *n
	c.left, c.right, c.furthest = left, right, n.to
	c.leftHead, c.rightHead = c.extendTo(left), c.extendTo(right)
	return &c
}

// extendTo takes in the furthest end of a child, which may be nil, and returns the head of that.
func (n *interval[ID, V]) extendTo(child *interval[ID, V]) uint64 {
	if child == nil {
		return 0
	}
	if n.furthest.before(child.furthest) {
		n.furthest = child.furthest
	}
	return child.furthest.head
}

func (n *interval[ID, V]) insert(added *interval[ID, V]) *interval[ID, V] {
	switch {
	case n == nil || added.priority > n.priority:
		return added.over(n.split(added))
	case added.precedes(n):
		return n.over(n.left.insert(added), n.right)
	}
	return n.over(n.left, n.right.insert(added))
}

func (n *interval[ID, V]) split(at *interval[ID, V]) (before, after *interval[ID, V]) {
	if n == nil {
		return nil, nil
	}
	if n.precedes(at) {
		before, after = n.right.split(at)
		return n.over(n.left, before), after
	}
	before, after = n.left.split(at)
	return before, n.over(after, n.right)
}

func (n *interval[ID, V]) delete(gone *interval[ID, V], v *V) *interval[ID, V] {
	switch {
	case n == nil:
		return nil
	case gone.precedes(n):
		return n.over(n.left.delete(gone, v), n.right)
	case n.precedes(gone):
		return n.over(n.left, n.right.delete(gone, v))
	}
	*v = n.value
	return n.left.join(n.right)
}

func (n *interval[ID, V]) join(after *interval[ID, V]) *interval[ID, V] {
	switch {
	case n == nil || after == nil:
		return cmp.Or(n, after)
	case n.priority > after.priority:
		return n.over(n.left, n.right.join(after))
	}
	return after.over(n.join(after.left), after.right)
}
