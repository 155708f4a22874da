package catalog

import "time"

// The hidden slots that a stream's rows begin with. They are NULL in an event on its way, and are the key of the
// history that the stream retains, which is its first index.
const (
	EventTimeSlot   = 0 // bigint: microseconds since 1970
	EventNumberSlot = 1 // bigint: tells events of the same time apart, in their order of arrival
	FirstEventSlot  = 2 // of the columns that users see
)

// Timing is how a stream treats time.
type Timing struct {
	Retention time.Duration `json:"retention_nanos,omitempty"` // 0 keeps no history

	// Slot is that of the column that says when an event happened. If it is 0, events happen when they arrive.
	Slot     int           `json:"slot,omitempty"`
	Lateness time.Duration `json:"lateness_nanos,omitempty"`
	Idle     time.Duration `json:"idle_nanos,omitempty"`      // after which its time goes on without events; 0 is never
	MaxAhead time.Duration `json:"max_ahead_nanos,omitempty"` // of the clock that an event may be; 0 is any time
	MaxBytes int           `json:"max_bytes,omitempty"`       // of its events that may wait for a slower stream; 0 is DefaultMaxHeld
}

// DefaultMaxHeld is some millions of events: hours of most outages, in memory that most servers can spare.
const DefaultMaxHeld = 1 << 30

// Trigger says which changes to a relation become events of a derived stream or a rule.
// The zero Trigger is for a query that gives events itself.
type Trigger struct {
	Enter  bool          `json:"enter,omitempty"`
	Change bool          `json:"change,omitempty"`
	Leave  bool          `json:"leave,omitempty"`
	Hold   time.Duration `json:"hold_nanos,omitempty"` // how long a key must stay before it counts as having entered
}

// Derived reports whether r is a stream whose events are those of a query.
func (r *Relation) Derived() bool { return r.Kind == Stream && r.Query != nil }

// Feeds returns the stream or table that a derived stream's or a rule's events go to, or 0 if r is neither.
func (r *Relation) Feeds() ID {
	if r.Derived() {
		return r.ID
	}
	return r.Target
}

// Stored reports whether r has rows in the log: it is a table, or a stream with its history.
func (r *Relation) Stored() bool { return r.Kind == Table || r.Kind == Stream }
