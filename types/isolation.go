package types

// Isolation is how much a transaction is shielded from others. The levels are PostgreSQL's.
type Isolation int

// The levels of isolation.
const (
	// ReadCommitted lets each statement see what was committed before it began.
	ReadCommitted Isolation = iota
	// RepeatableRead reads one snapshot, and fails with 40001 rather than overwrite a later change.
	RepeatableRead
	// Serializable also fails with 40001 if what it read has changed by the time it commits.
	Serializable
)
