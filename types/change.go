// Package types has what the embedding API and the client have in common, so that code can serve both. Each names these
// types too, and a program that uses only one need not import this package.
package types

import "time"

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
	// KeepRows keeps the current result for the subscription's Rows. It needs the whole result, so it excludes
	// SkipSnapshot, After and durable subscriptions.
	KeepRows bool
	// Link names a link. The query then runs on the site at its other end, for as long as the subscription is open.
	Link string
}
