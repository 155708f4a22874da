package catalog

import "maps"

// Duty is work that the owner does for a relation, with something outside the cluster.
type Duty struct {
	Kind    string            `json:"kind"`
	Options map[string]string `json:"options,omitempty"`
	Secrets map[string]string `json:"secrets,omitempty"` // options that are never shown
}

// The tables that every database has. Unlike system views they are logged.
const (
	NotesID     ID = 300 // positions and states, by relation and name
	ConflictsID ID = 302 // the writes that links have undone
)

// The notes that are kept for every duty.
const (
	StateNote   = "state"
	ErrorNote   = "error"
	ErrorAtNote = "error_at" // in microseconds since 1970
)

// Failing is the state of a duty whose last try has failed.
const Failing = "failing"

// duties stands for the outside among the relations that others depend on.
const duties ID = 9

// OnDuty returns the relations that have a duty, oldest first.
func (c *Catalog) OnDuty() []*Relation { return c.Users(duties) }

func (d *Duty) clone() *Duty {
	if d == nil {
		return nil
	}
	return &Duty{Kind: d.Kind, Options: maps.Clone(d.Options), Secrets: maps.Clone(d.Secrets)}
}
