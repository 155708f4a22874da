package heddle

import (
	"container/list"
	"time"
)

// Nothing in this file depends on the engine: it is what any source of changes, near or remote, gives its reader.

// Op is what happened to a row of a result.
type Op string

// The operations.
const (
	Insert Op = "insert"
	Update Op = "update" // the row has the same key, which is its table's or its group's, and other values
	Delete Op = "delete"
)

// Change is a row that joins a result, changes in it, or leaves it.
type Change[T any] struct {
	Op  Op
	Old T // of an Update or a Delete
	New T // of an Insert or an Update
}

// Commit is all that one transaction did to a result, or the net effect of several if the reader has an interval or
// has fallen behind. A subscription's first commit inserts the result so far, in the query's order, even if that is empty.
type Commit[T any] struct {
	// Position is opaque. It can be passed as [SubscribeOptions.After].
	Position string
	// Reset says to forget the result so far. The changes then insert a fresh one.
	Reset   bool
	Changes []Change[T]
}

// SubscribeOptions says how a subscription delivers. The zero value gives the result so far and then every commit.
type SubscribeOptions struct {
	// Interval allows at most one commit in that time, which is the net change since the one before.
	Interval time.Duration
	// SkipSnapshot leaves the result so far out of the first commit.
	SkipSnapshot bool
	// After resumes an earlier subscription to the same query after a [Commit.Position]. If the changes since then are
	// no longer held, the first commit is a reset.
	After string
	// Linger holds the changes for 30 seconds after Close, so that After can resume them.
	Linger bool
	// KeepRows keeps the current result for [Subscription.Rows]. It needs the whole result, so it excludes
	// SkipSnapshot, After and durable subscriptions.
	KeepRows bool
}

// keptRows is a result, in the order in which its rows arrived. A row is known by the bytes of its values.
type keptRows[T any] struct {
	order  list.List // of T
	copies map[string][]*list.Element
}

// apply makes a commit's changes. identities has two for each: the old row's and the new one's.
func (k *keptRows[T]) apply(commit Commit[T], identities []string) {
	if commit.Reset || k.copies == nil {
		k.order.Init()
		k.copies = map[string][]*list.Element{}
	}
	for i, change := range commit.Changes {
		old, next := identities[2*i], identities[2*i+1]
		var element *list.Element
		if change.Op == Insert {
			element = k.order.PushBack(nil)
		} else {
			element = k.take(old)
		}
		if change.Op == Delete {
			k.order.Remove(element)
		} else {
			element.Value, k.copies[next] = change.New, append(k.copies[next], element)
		}
	}
}

func (k *keptRows[T]) take(identity string) *list.Element {
	copies := k.copies[identity]
	last := len(copies) - 1
	if k.copies[identity] = copies[:last]; last == 0 {
		delete(k.copies, identity)
	}
	return copies[last]
}

func (k *keptRows[T]) all() []T {
	rows := make([]T, 0, k.order.Len())
	for element := k.order.Front(); element != nil; element = element.Next() {
		row, _ := element.Value.(T) // it fails only for a nil in an interface type, and then gives that
		rows = append(rows, row)
	}
	return rows
}
