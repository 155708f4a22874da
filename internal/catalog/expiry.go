package catalog

import (
	"slices"
	"time"
)

// Expiry says when the rows of a table are deleted: TTL after the timestamptz in Slot, unless that is NULL.
type Expiry struct {
	TTL  time.Duration `json:"ttl_nanos"`
	Slot int           `json:"slot"` // if it is hidden, every write of a row sets it to its Default, the time
}

// clock stands for the time among the relations that others depend on.
const clock ID = 1

// Expiring returns the tables whose rows expire, oldest first.
func (c *Catalog) Expiring() []*Relation { return c.expiring }

// ExpiryIndex returns the place of the index that has a table's rows in the order in which they expire, or -1.
func (r *Relation) ExpiryIndex() int {
	return slices.IndexFunc(r.Indexes, func(x Index) bool { return x.Name == "" && !x.Unique })
}

// Stamp reports whether the column is the hidden one that holds the time of its row's last write.
func (c *Column) Stamp() bool { return c.Name == "" && c.Default != nil }
