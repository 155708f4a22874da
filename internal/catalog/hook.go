package catalog

import "slices"

// Listener is the noun for a subscription whose changes the database itself passes to a function.
const Listener Kind = "listener"

// Hook has a function called for each row of some writes. It is a trigger, or what a listener does.
type Hook struct {
	Name     string      `json:"name"`
	After    bool        `json:"after,omitempty"`
	Commands Privilege   `json:"commands"`       // some of Insert, Update and Delete
	Of       []int       `json:"of,omitempty"`   // the slots of which an update must set one, if there are any
	When     *Definition `json:"when,omitempty"` // it uses the relation first as old, and then as new
	Function ID          `json:"function"`
	Args     []string    `json:"args,omitempty"`
	Skips    bool        `json:"skips,omitempty"` // a listener leaves out a change that it fails on, rather than try again
}

// Reads reports whether the hook depends on a slot of its relation.
func (h Hook) Reads(relation ID, slot int) bool {
	return slices.Contains(h.Of, slot) || h.When.Reads(relation, slot)
}

// hooks returns the places of r's triggers, or of what it does as a listener.
func (r *Relation) hooks() (places []*Hook) {
	if r.Listener != nil {
		return []*Hook{r.Listener}
	}
	for i := range r.Hooks {
		places = append(places, &r.Hooks[i])
	}
	return places
}

// NeedsTransaction reports whether rows can be added to r only by a transaction, and not within another's commit.
func (r *Relation) NeedsTransaction() bool {
	return r.Kind == Table || r.Partitioned() || len(r.Hooks) > 0
}

// Received reports whether r has a queue that the database itself empties: it is a listener, or a rule whose target
// needed a transaction when the rule was made, or has come to.
func (r *Relation) Received() bool { return r.Listener != nil || r.Kind == Rule && r.Queue != Queue{} }
