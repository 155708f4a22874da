package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/sql"
)

// Demand says that an interest is in the rows whose keys its creator has asked for. There the table has a Cache.
type Demand struct {
	OnDemand bool `json:"on_demand,omitempty"`
	Limit    int  `json:"limit,omitempty"` // at the creator: of the keys that it holds
	// Keys is at the far side, and a part of the link. Its rows are each key that the creator holds, and a ticket, which
	// changes whenever the key is asked for. So that is a change in the outbox even if the key was held already.
	Keys ID `json:"keys,omitempty"`
}

// Holds returns SQL that pairs a row of an interest's Keys with that of its table, or of its tombstones, under an alias.
func (d Demand) Holds(c *Catalog, r *Relation, alias string) string {
	keys := c.Relation(d.Keys)
	tests := make([]string, len(r.Indexes[0].Parts))
	for i, part := range r.Indexes[0].Parts {
		tests[i] = fmt.Sprintf("%s.%s = %s.%s", sql.QuoteIdentifier(alias), sql.QuoteIdentifier(r.Columns[part.Slot].Name),
			sql.QuoteIdentifier(keys.Name), sql.QuoteIdentifier(keys.Columns[i].Name))
	}
	return strings.Join(tests, " AND ")
}

// Demands reports whether the link carries a relation on demand.
func (l *Link) Demands(id ID) bool {
	return slices.ContainsFunc(l.Interests, func(in Interest) bool { return in.Relation == id && in.OnDemand })
}
