package catalog

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/value"
)

// ID identifies a relation or an index for life. IDs are never reused.
type ID uint32

// Kind is what a relation is, in the words of an error message.
type Kind string

// The kinds of relation.
const (
	Table            Kind = "table"
	View             Kind = "view"
	MaterializedView Kind = "materialized view"
	Subscription     Kind = "subscription"
	Sequence         Kind = "sequence"
	Stream           Kind = "stream"
	Rule             Kind = "rule"        // a continuous INSERT
	SystemView       Kind = "system view" // read like a table, but filled by the node and never logged
)

// Relation is a named object in a schema. It is immutable once it is in a catalog, and is stored as JSON.
type Relation struct {
	ID     ID     `json:"id"`
	Schema string `json:"schema"`
	Name   string `json:"name"`
	Kind   Kind   `json:"kind"`

	Access   `json:"access,omitzero"`
	Security RowSecurity `json:"security,omitzero"` // of a table or a stream

	// Columns are in the order of their slots in a row. A slot is never reused.
	Columns []Column `json:"columns,omitempty"`
	// Indexes begin, for every kind that has rows of its own, with the unique one that holds them.
	Indexes []Index `json:"indexes,omitempty"`
	Checks  []Check `json:"checks,omitempty"`

	Query   *Definition `json:"query,omitempty"`   // of a view, a subscription, a derived stream or a rule
	Queue   Queue       `json:"queue,omitzero"`    // of a subscription
	Counter *Counter    `json:"counter,omitempty"` // of a sequence, and of a table's row ids

	Timing  Timing  `json:"timing,omitzero"`  // of a stream
	Trigger Trigger `json:"trigger,omitzero"` // of a derived stream or a rule
	Target  ID      `json:"target,omitempty"` // of a rule: the stream or the table that it inserts into
	// Succeeds is the rule that this one has replaced and taken the state of, if it could not take its queue and its ID.
	Succeeds ID `json:"succeeds,omitempty"`
	// Remembers is set for a materialized view whose rows cannot be worked out again from its query alone.
	Remembers bool `json:"remembers,omitempty"`
	// Merged is set, for life, for a named query that was made over partitioned relations. Its shares run in the
	// partitions, and its merge in partition 0.
	Merged bool `json:"merged,omitempty"`

	Hooks    []Hook `json:"hooks,omitempty"`    // the triggers of a table or a stream, in the order of their names
	Listener *Hook  `json:"listener,omitempty"` // of a subscription that is one

	Routine *Routine `json:"routine,omitempty"` // of a function, an aggregate or a procedure

	Partitioning *Partitioning `json:"partitioning,omitempty"` // of a table or a stream, if it is not in partition 0

	Overflow bool    `json:"overflow,omitempty"` // of a table or a stream: its rows may leave memory
	Expiry   *Expiry `json:"expiry,omitempty"`   // of a table whose rows expire
	Variable bool    `json:"variable,omitempty"` // it is a table that has one row, and stands for a value
}

// Column is one slot of a relation's rows.
type Column struct {
	// Name is empty if users cannot see the column: it was dropped, or it numbers the rows of a table
	// that has no primary key, or the copies of a row in a materialized view, or it is a Stamp.
	Name    string     `json:"name,omitempty"`
	Type    value.Type `json:"type"`
	NotNull bool       `json:"not_null,omitempty"`

	// A column that is given no value takes the next of Sequence, else Default, else NULL.
	// The Sequence of a row id is its table's own ID.
	Sequence ID          `json:"sequence,omitempty"`
	Default  *Definition `json:"default,omitempty"`

	Always    bool        `json:"always,omitempty"`    // GENERATED ALWAYS AS IDENTITY
	Generated *Definition `json:"generated,omitempty"` // GENERATED ALWAYS AS (...) STORED
}

// Index orders a relation's rows by a key. Every part ascends, with NULL last.
type Index struct {
	ID    ID          `json:"id"`
	Name  string      `json:"name,omitempty"` // empty if users did not ask for it
	Parts []IndexPart `json:"parts"`
	Where *Definition `json:"where,omitempty"`

	Unique           bool `json:"unique,omitempty"`
	NullsNotDistinct bool `json:"nulls_not_distinct,omitempty"`
	Constraint       bool `json:"constraint,omitempty"` // it is a PRIMARY KEY or a UNIQUE constraint
}

// IndexPart is the expression Expr if there is one, else the column in Slot.
type IndexPart struct {
	Slot int         `json:"slot"`
	Expr *Definition `json:"expr,omitempty"`
}

// Check is a CHECK constraint.
type Check struct {
	Name string      `json:"name"`
	Test *Definition `json:"test"`
}

// Queue is how a durable subscription keeps and delivers its changes.
type Queue struct {
	Interval time.Duration `json:"interval_nanos,omitempty"`
	MaxLag   time.Duration `json:"max_lag_nanos"`
	MaxBytes int           `json:"max_bytes"`
	// Salt is drawn at creation. It tells the queue's positions from those of any other, in any database.
	Salt uint32 `json:"salt,omitempty"`
}

// Counter describes the numbers that a sequence gives.
type Counter struct {
	Start     int64 `json:"start"`
	Increment int64 `json:"increment"`
	Min       int64 `json:"min"`
	Max       int64 `json:"max"`
	Cycle     bool  `json:"cycle,omitempty"`
}

// Definition is SQL text with all that it was first bound under. Binding it again gives the same
// meaning, whatever has been added or renamed since, and whichever session asks.
type Definition struct {
	SQL  string `json:"sql"`
	Zone string `json:"zone"`
	Uses []Use  `json:"uses,omitempty"`
	// Restarts counts the times that a named query was replaced after a halt, which the same text must also end.
	Restarts int `json:"restarts,omitempty"`
}

// Use is a relation as a definition saw it. An expression over a table's row uses that table first, and
// otherwise only sequences and functions.
type Use struct {
	Schema  string   `json:"schema,omitempty"` // as written
	Name    string   `json:"name"`
	ID      ID       `json:"id"`
	Columns []string `json:"columns"`          // the names then, by slot
	Read    []int    `json:"read,omitempty"`   // the slots that the definition depends on
	Called  bool     `json:"called,omitempty"` // it is a routine, whose name may also be that of others
}

// Slot returns the slot of the named column, or -1.
func (r *Relation) Slot(name string) int {
	return slices.IndexFunc(r.Columns, func(c Column) bool { return c.Name == name && name != "" })
}

// ColumnNames returns the name in each slot.
func (r *Relation) ColumnNames() []string {
	names := make([]string, len(r.Columns))
	for slot, c := range r.Columns {
		names[slot] = c.Name
	}
	return names
}

// HasPrimaryKey reports whether the first index is a PRIMARY KEY, and not on a hidden column.
func (r *Relation) HasPrimaryKey() bool { return len(r.Indexes) > 0 && r.Indexes[0].Constraint }

// Clone returns a copy whose columns, indexes, checks, policies and hooks may be replaced, added and removed.
func (r *Relation) Clone() *Relation {
	c := *r
	c.Columns, c.Indexes, c.Checks = slices.Clone(r.Columns), slices.Clone(r.Indexes), slices.Clone(r.Checks)
	c.Security.Policies, c.Routine = slices.Clone(r.Security.Policies), r.Routine.clone()
	if c.Hooks = slices.Clone(r.Hooks); r.Listener != nil {
		c.Listener = new(*r.Listener)
	}
	return &c
}

// Reads reports whether d, which may be nil, depends on a slot of a relation.
func (d *Definition) Reads(relation ID, slot int) bool {
	return d != nil && slices.ContainsFunc(d.Uses, func(u Use) bool {
		return u.ID == relation && slices.Contains(u.Read, slot)
	})
}

// Names reports whether d, which may be nil, depends on a relation.
func (d *Definition) Names(relation ID) bool {
	return d != nil && slices.ContainsFunc(d.Uses, func(u Use) bool { return u.ID == relation })
}

// Computed returns one of the index's expressions, or nil if it is simply on columns.
func (x *Index) Computed() *Definition {
	for _, part := range x.Parts {
		if part.Expr != nil {
			return part.Expr
		}
	}
	return x.Where
}

func (x *Index) definitions() []**Definition {
	places := []**Definition{&x.Where}
	for i := range x.Parts {
		places = append(places, &x.Parts[i].Expr)
	}
	return places
}

// Names reports whether the index's expressions depend on a relation.
func (x *Index) Names(relation ID) bool {
	return slices.ContainsFunc(x.definitions(), func(d **Definition) bool { return (*d).Names(relation) })
}

// Reads reports whether the index depends on a slot of its relation.
func (x *Index) Reads(relation ID, slot int) bool {
	return x.Where.Reads(relation, slot) || slices.ContainsFunc(x.Parts, func(part IndexPart) bool {
		return part.Expr.Reads(relation, slot) || part.Expr == nil && part.Slot == slot
	})
}

// Equal reports whether two definitions mean the same: one text, over the same columns of the same relations.
func (d *Definition) Equal(other *Definition) bool {
	return d.SQL == other.SQL && d.Zone == other.Zone && d.Restarts == other.Restarts &&
		slices.EqualFunc(d.Uses, other.Uses, func(a, b Use) bool { return a.ID == b.ID && slices.Equal(a.Read, b.Read) })
}
