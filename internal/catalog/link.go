package catalog

import (
	"slices"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// LinkKind is that of a link, on the site that created it and on the one that accepted it.
const LinkKind Kind = "link"

// The ways to resolve a conflict, besides a function. They are as the link's creator sees them.
const (
	LatestWins = "latest"
	LocalWins  = "local"
	RemoteWins = "remote"
)

// The notes that are kept for a link.
const (
	PeerNote     = "peer"
	CurrentNote  = "current_at" // when it last had all that the other site had, in microseconds since 1970
	SentNote     = "sent"       // bytes
	ReceivedNote = "received"
)

// Terms are what both ends of a link go by. They are as its creator sees them.
type Terms struct {
	Push      bool          `json:"push,omitempty"`
	Pull      bool          `json:"pull,omitempty"`
	Conflict  string        `json:"conflict,omitempty"` // empty if the creator has a function for that
	Interval  time.Duration `json:"interval_nanos,omitempty"`
	MaxLag    time.Duration `json:"max_lag_nanos"`
	MaxBytes  int           `json:"max_bytes"`
	Bandwidth int64         `json:"bandwidth,omitempty"`  // in bytes a second each way; 0 is no cap
	Zone      string        `json:"zone"`                 // of the interests' tests
	DrillDown bool          `json:"drill_down,omitempty"` // the far side may subscribe here
}

// Link is one end of a link.
type Link struct {
	Terms
	Interests []Interest `json:"interests"`

	Address  string `json:"address,omitempty"`  // of the far side, without a user or a password
	Resolver ID     `json:"resolver,omitempty"` // the function for conflicts
	Block    int    `json:"block,omitempty"`    // of identity numbers, from 1, if it is not to go by the site's name
	Viewer   RoleID `json:"viewer,omitempty"`   // that the far side's subscriptions run as, with DrillDown

	// On the side that accepted it.
	Peer   string           `json:"peer,omitempty"`
	Salt   uint32           `json:"salt"`             // drawn by the creator; it tells the link from an earlier one of its name
	Ranges map[string]int64 `json:"ranges,omitempty"` // where the creator's identity numbers start, by relation and column
}

// Interest is some rows that a link carries.
type Interest struct {
	Relation ID          `json:"relation"`
	Schema   string      `json:"schema,omitempty"` // as the creator wrote it
	Name     string      `json:"name"`
	Where    *Definition `json:"where"` // it uses the relation first
	Priority int         `json:"priority,omitempty"`
	Inbound  bool        `json:"inbound,omitempty"` // the other side has a view, so nothing is sent there
	// Salt is the same for as long as the link has carried the relation at this priority without a break.
	Salt uint32 `json:"salt"`
	Demand
}

// Outbox is the part of a link that queues what it is to send. It is a durable subscription without a first result.
type Outbox struct {
	Priority int `json:"priority,omitempty"`
	Of       ID  `json:"of,omitempty"` // a stream or a view; 0 is all the tables that have the priority
}

// Arrivals is a window that only an outbox may use. It gives all events of a stream with event time as they arrive, late or not.
const Arrivals = "arrivals"

// Accepted reports whether the other site created the link.
func (l *Link) Accepted() bool { return l.Peer != "" }

// Sends reports whether this end's writes go to the other.
func (l *Link) Sends() bool { return l.Accepted() && l.Pull || !l.Accepted() && l.Push }

// Receives reports whether the other end's writes come to this.
func (l *Link) Receives() bool { return l.Accepted() && l.Push || !l.Accepted() && l.Pull }

// Lanes returns the priorities of its interests, highest first.
func (l *Link) Lanes() (priorities []int) {
	for _, in := range l.Interests {
		priorities = append(priorities, in.Priority)
	}
	slices.SortFunc(priorities, func(a, b int) int { return b - a })
	return slices.Compact(priorities)
}

// Lane returns the first interest in each relation that has a priority.
func (l *Link) Lane(priority int) (firsts []Interest) {
	for _, in := range l.Interests {
		if in.Priority == priority && !slices.ContainsFunc(firsts, func(first Interest) bool { return first.Relation == in.Relation }) {
			firsts = append(firsts, in)
		}
	}
	return firsts
}

// Test returns SQL that holds for the rows of a relation that any of some interests wants. It is for use with Source.
func (l *Link) Test(c *Catalog, id ID, chosen func(Interest) bool) string {
	var tests []string
	for _, in := range l.Interests {
		if in.Relation == id && chosen(in) {
			tests = append(tests, "("+in.Test(c, (*Relation).Quoted)+"\n)")
		}
	}
	if tests == nil {
		return "false"
	}
	return "(" + strings.Join(tests, " OR ") + ")"
}

// Outbox returns the one that has the changes for the interest, if its end of the link sends any.
func (in Interest) Outbox(c *Catalog) Outbox {
	if c.Relation(in.Relation).Kind == Table {
		return Outbox{Priority: in.Priority}
	}
	return Outbox{in.Priority, in.Relation}
}

// Whole reports whether the interest is in all rows.
func (in Interest) Whole() bool { return in.Keys == 0 && strings.EqualFold(in.Where.SQL, "true") }

// Source returns the item of FROM for an interest's test.
func (in Interest) Source(c *Catalog) string {
	return c.Relation(in.Relation).Quoted() + " AS " + sql.QuoteIdentifier(in.Name)
}

// Test returns the interest's WHERE with the names that its columns now have, and other SQL for each variable.
func (in Interest) Test(c *Catalog, variable func(*Relation) string) string {
	if in.Keys != 0 {
		return "EXISTS (SELECT FROM " + c.Relation(in.Keys).Quoted() + " WHERE " + in.Holds(c, c.Relation(in.Relation), in.Name) + ")"
	}
	own, replaced := in.Where.Uses[0], map[string]string{}
	for _, slot := range own.Read {
		replaced[own.Columns[slot]] = sql.QuoteIdentifier(c.Relation(own.ID).Columns[slot].Name)
	}
	for _, use := range in.Where.Uses[1:] {
		if r := c.Relation(use.ID); r.Variable {
			replaced[use.Name] = variable(r)
		}
	}
	return sql.ReplaceNames(in.Where.SQL, replaced)
}

// Packed returns SQL for the bytes of a relation's row, with the same slots. Of the hidden columns it has only the version.
func (r *Relation) Packed() string {
	parts := make([]string, len(r.Columns))
	for slot, c := range r.Columns {
		switch parts[slot] = "NULL"; {
		case c.Name != "":
			parts[slot] = sql.QuoteIdentifier(c.Name)
		case r.Versions != nil && slot == r.Versions.Slot:
			parts[slot] = VersionColumn
		}
	}
	return "pg_catalog.packed_row(ROW(" + strings.Join(parts, ", ") + "))"
}

// Outboxes returns those of a link, oldest first.
func (c *Catalog) Outboxes(id ID) []*Relation {
	return slices.DeleteFunc(c.Users(id), func(r *Relation) bool { return r.PartOf != id || r.Outbox == nil })
}

// Links returns those that carry a relation, oldest first.
func (c *Catalog) Links(id ID) []*Relation {
	return slices.DeleteFunc(c.Users(id), func(r *Relation) bool {
		return r.Link == nil || !slices.ContainsFunc(r.Link.Interests, func(in Interest) bool { return in.Relation == id })
	})
}

// Site is the name that the database goes by on links unless it is given one. It is empty until the first link.
func (c *Catalog) Site() string { return c.site }

func (l *Link) clone() *Link {
	if l == nil {
		return nil
	}
	next := *l
	next.Interests = slices.Clone(l.Interests)
	return &next
}

// VersionColumn is the name by which SQL can read the hidden column of Versions.
const VersionColumn = "_version"

// Versions says where a table or a stream that has been linked keeps the lineage.Version of each row.
type Versions struct {
	Slot int `json:"slot"`
	// Tombstones is a part of a table. Its rows are the key of each deleted row, the version of the deletion, and its time.
	Tombstones ID `json:"tombstones,omitempty"`
}

// Key returns the values of a row's primary key.
func (r *Relation) Key(row value.Row) []value.Value {
	key := make([]value.Value, len(r.Indexes[0].Parts), len(r.Indexes[0].Parts)+2)
	for i, part := range r.Indexes[0].Parts {
		key[i] = row.Get(part.Slot)
	}
	return key
}

// Tombstone returns the row that marks the deletion of one of a table's, at a time in microseconds since 1970.
func (r *Relation) Tombstone(row value.Row, version value.Value, at int64) value.Row {
	return value.Pack(append(r.Key(row), version, value.Instant(time.UnixMicro(at)))...)
}

// Buried returns the version in one of a table's tombstones.
func (r *Relation) Buried(tombstone value.Row) value.Value {
	return tombstone.Get(len(r.Indexes[0].Parts))
}

// Versioned returns a row with another version.
func (r *Relation) Versioned(row value.Row, version value.Value) value.Row {
	values := row.AppendValues(make([]value.Value, 0, len(r.Columns)))
	values = values[:max(len(values), r.Versions.Slot+1)]
	values[r.Versions.Slot] = version
	return value.Pack(values...)
}

// SequenceOf returns the sequence that gives a column its values, by identity or by default, or nil.
func (c *Catalog) SequenceOf(column Column) *Relation {
	id := column.Sequence
	if column.Default != nil && len(column.Default.Uses) == 1 {
		id = column.Default.Uses[0].ID
	}
	if r := c.Relation(id); r != nil && r.Kind == Sequence {
		return r
	}
	return nil
}
