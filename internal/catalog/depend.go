package catalog

import (
	"slices"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// ErrStale says that the catalog changed between binding a statement and running it. If nothing has been
// done yet, the statement can be bound again.
var ErrStale = sqlerr.New(sqlerr.SerializationFailure, "a definition changed while the statement was running").
	WithHint("Try the transaction again.")

// Under returns every relation that a query uses, itself or through views, routines and policies, each once.
func (c *Catalog) Under(query *Definition) (under []*Relation) {
	seen := map[ID]bool{}
	var visit func(*Definition)
	visit = func(d *Definition) {
		for _, use := range d.Uses {
			if r := c.Relation(use.ID); r != nil && !seen[r.ID] {
				seen[r.ID] = true
				under = append(under, r)
				for _, d := range r.Reading() {
					visit(d)
				}
			}
		}
	}
	visit(query)
	return under
}

// edge is the ID of a relation, above that of another whose definition names it.
type edge uint64

const idBits = 32

func newEdge(used, user ID) edge { return edge(used)<<idBits | edge(user) }

// edges returns one for each time that r names another relation.
func (r *Relation) edges() (edges []edge) {
	add := func(used ID) {
		if used != 0 && used != r.ID {
			edges = append(edges, newEdge(used, r.ID))
		}
	}
	if r.Expiry != nil {
		add(clock)
	}
	if add(r.PartOf); r.Link != nil {
		add(r.Link.Resolver)
	}
	if r.Duty != nil {
		add(duties)
	}
	for _, used := range r.Connector.uses() {
		add(used)
	}
	if r.Cache != nil {
		add(caches)
	}
	for _, column := range r.Columns {
		add(column.Sequence)
	}
	for _, h := range r.hooks() {
		add(h.Function)
	}
	for _, d := range r.definitions() {
		for _, use := range (*d).Uses {
			add(use.ID)
		}
	}
	return edges
}

// definitions returns the places of those of r's definitions that may name other relations.
func (r *Relation) definitions() []**Definition {
	places := append(r.Routine.definitions(), &r.Query)
	for i := range r.Columns {
		places = append(places, &r.Columns[i].Default, &r.Columns[i].Generated)
	}
	for i := range r.Indexes {
		places = append(places, r.Indexes[i].definitions()...)
	}
	for i := range r.Checks {
		places = append(places, &r.Checks[i].Test)
	}
	for i := range r.Security.Policies {
		places = append(places, &r.Security.Policies[i].Using, &r.Security.Policies[i].Check)
	}
	for i := 0; r.Link != nil && i < len(r.Link.Interests); i++ {
		places = append(places, &r.Link.Interests[i].Where)
	}
	for _, h := range r.hooks() {
		places = append(places, &h.When)
	}
	return slices.DeleteFunc(places, func(d **Definition) bool { return *d == nil })
}

// Users returns the relations whose own definitions name a relation, oldest first. They are views,
// subscriptions and routines, and tables for their policies, their sequences and the functions that they call.
func (c *Catalog) Users(id ID) (users []*Relation) {
	c.edges.Ascend(newEdge(id, 0), func(e edge, _ struct{}) bool {
		if ID(e>>idBits) != id {
			return false
		}
		users = append(users, c.Relation(ID(e)))
		return true
	})
	return users
}

// Above returns every relation that Needs a relation, itself or through others, each once.
func (c *Catalog) Above(id ID) []*Relation {
	above, seen := []*Relation{c.Relation(id)}, map[ID]bool{}
	for i := 0; i < len(above); i++ {
		for _, user := range c.Users(above[i].ID) {
			if !seen[user.ID] && user.Needs(above[i].ID) {
				seen[user.ID], above = true, append(above, user)
			}
		}
	}
	return above[1:]
}

// Redirected returns a copy of r that uses one sequence in place of another.
func (r *Relation) Redirected(from, to ID) *Relation {
	r = r.Clone()
	for i := range r.Columns {
		if r.Columns[i].Sequence == from {
			r.Columns[i].Sequence = to
		}
	}
	for _, place := range r.definitions() {
		if !(*place).Names(from) {
			continue
		}
		d := **place
		d.Uses = slices.Clone(d.Uses)
		for i := range d.Uses {
			if d.Uses[i].ID == from {
				d.Uses[i].ID = to
			}
		}
		*place = &d
	}
	return r
}
