// Package catalog owns names and definitions: schemas, and the relations in them. A catalog is an
// immutable value, so a statement that holds one needs no lock. It holds no rows and binds no SQL.
package catalog

import (
	"iter"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// The schemas that always exist. Only the first is for users' objects.
const (
	PublicSchema   = "public"
	PostgresSchema = "pg_catalog"
	HeddleSchema   = "heddle"
)

// FirstUserID is the first ID that is not reserved for a system view.
const FirstUserID ID = 16384

// Catalog is every definition at one moment. A change gives a new Catalog, so a plan is current for as
// long as the pointer is.
type Catalog struct {
	schemas   map[string]bool
	relations map[ID]*Relation
	names     map[qualifiedName]ID // an index's name leads to its relation
	nextID    ID
}

type qualifiedName struct{ schema, name string }

// Change is a step from one catalog to the next. It is stored as JSON.
type Change struct {
	CreateSchemas []string    `json:"create_schemas,omitempty"`
	DropSchemas   []string    `json:"drop_schemas,omitempty"`
	Drop          []ID        `json:"drop,omitempty"`
	Put           []*Relation `json:"put,omitempty"` // each is new, or replaces the one with its ID
	NextID        ID          `json:"next_id,omitempty"`
}

// New returns the catalog of an empty database that has the given system views.
func New(system ...*Relation) *Catalog {
	empty := &Catalog{schemas: map[string]bool{}, relations: map[ID]*Relation{}, names: map[qualifiedName]ID{}}
	return empty.With(&Change{
		CreateSchemas: []string{PublicSchema, PostgresSchema, HeddleSchema},
		Put:           system,
		NextID:        FirstUserID,
	})
}

// With returns the catalog after a change, which its maker has checked.
func (c *Catalog) With(change *Change) *Catalog {
	next := &Catalog{maps.Clone(c.schemas), maps.Clone(c.relations), maps.Clone(c.names), max(c.nextID, change.NextID)}
	for _, name := range change.DropSchemas {
		delete(next.schemas, name)
	}
	for _, name := range change.CreateSchemas {
		next.schemas[name] = true
	}
	for _, id := range change.Drop {
		next.remove(id)
	}
	for _, r := range change.Put {
		next.remove(r.ID)
		next.relations[r.ID] = r
		for name := range r.names() {
			next.names[name] = r.ID
		}
	}
	return next
}

// Contents returns the change that leads from an empty database's catalog to c.
func (c *Catalog) Contents() *Change {
	change := &Change{DropSchemas: []string{PublicSchema}, CreateSchemas: c.Schemas(), NextID: c.nextID}
	for _, r := range c.Relations() {
		if r.Kind != SystemView {
			change.Put = append(change.Put, r)
		}
	}
	return change
}

func (c *Catalog) remove(id ID) {
	if r := c.relations[id]; r != nil {
		delete(c.relations, id)
		for name := range r.names() {
			delete(c.names, name)
		}
	}
}

// names yields what r takes up in its schema.
func (r *Relation) names() iter.Seq[qualifiedName] {
	return func(yield func(qualifiedName) bool) {
		if !yield(qualifiedName{r.Schema, r.Name}) {
			return
		}
		for _, index := range r.Indexes {
			if index.Name != "" && !yield(qualifiedName{r.Schema, index.Name}) {
				return
			}
		}
	}
}

// NextID is the least ID that has never been used.
func (c *Catalog) NextID() ID { return c.nextID }

// HasSchema reports whether the schema exists.
func (c *Catalog) HasSchema(name string) bool { return c.schemas[name] }

// Schemas returns the names of all schemas, sorted.
func (c *Catalog) Schemas() []string { return slices.Sorted(maps.Keys(c.schemas)) }

// Relation returns the relation with the given ID, or nil.
func (c *Catalog) Relation(id ID) *Relation { return c.relations[id] }

// Relations returns all relations, oldest first.
func (c *Catalog) Relations() []*Relation {
	return slices.SortedFunc(maps.Values(c.relations), func(a, b *Relation) int { return int(a.ID) - int(b.ID) })
}

// Lookup returns the relation that has the name or has an index of that name, or nil. Without a schema
// it tries pg_catalog and then the search path.
func (c *Catalog) Lookup(path []string, schema, name string) *Relation {
	if schema != "" {
		return c.relations[c.names[qualifiedName{schema, name}]]
	}
	r := c.Lookup(nil, PostgresSchema, name)
	for i := 0; r == nil && i < len(path); i++ {
		r = c.relations[c.names[qualifiedName{path[i], name}]]
	}
	return r
}

// Find is Lookup for a relation that must exist. Its error suggests the nearest name.
func (c *Catalog) Find(path []string, schema, name string) (*Relation, *sqlerr.Error) {
	if r := c.Lookup(path, schema, name); r != nil && r.Name == name {
		return r, nil
	} else if r != nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is an index", name)
	}
	written := name
	if schema != "" {
		written, path = schema+"."+name, []string{schema}
	}
	err := sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", written)
	var near []string
	for _, r := range c.Relations() {
		if slices.Contains(path, r.Schema) {
			near = append(near, r.Name)
		} else if r.Name == name {
			return nil, err.WithHint("Did you mean %q?", r.Schema+"."+r.Name)
		}
	}
	return nil, err.Suggest(name, near)
}
