package heddle

import "github.com/heddledb/heddle/types"

type (
	// Error is a failure as PostgreSQL would report it. Find one with [errors.As].
	Error = types.Error
	// Isolation is how much a transaction is shielded from others.
	Isolation = types.Isolation
	// SubscribeOptions says how a subscription delivers.
	SubscribeOptions = types.SubscribeOptions
	// Commit is all that one transaction did to a result.
	Commit[T any] = types.Commit[T]
	// Change is a row that joins a result, changes in it, or leaves it.
	Change[T any] = types.Change[T]
	// Op is what happened to that row.
	Op = types.Op
)

// The operations.
const (
	Insert = types.Insert
	Update = types.Update
	Delete = types.Delete
)

// The levels of isolation.
const (
	ReadCommitted  = types.ReadCommitted
	RepeatableRead = types.RepeatableRead
	Serializable   = types.Serializable
)

// ErrNoRows is what [QueryOne] returns for an empty result.
var ErrNoRows = types.ErrNoRows
