// Package catalog owns names and definitions: roles, schemas, and the relations in them. A catalog is
// an immutable value, so a statement that holds one needs no lock. It holds no rows and binds no SQL.
package catalog

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// The schemas that always exist. Only the first is for users' objects.
const (
	PublicSchema   = "public"
	PostgresSchema = "pg_catalog"
	StandardSchema = "information_schema"
	HeddleSchema   = "heddle"
)

// IsSystemSchema reports whether a schema holds only what is built in.
func IsSystemSchema(name string) bool {
	return name == PostgresSchema || name == StandardSchema || name == HeddleSchema
}

// FirstUserID is the first ID that is not reserved for a system view.
const FirstUserID ID = 16384

// Catalog is every definition at one moment. A change gives a new Catalog, so a plan is current for as
// long as the pointer is. The two share all but the changed paths of their trees.
type Catalog struct {
	schemas   tree[string, struct{}]
	relations tree[ID, *Relation]
	names     tree[string, ID] // by nameKey; an index's name leads to its relation
	edges     tree[edge, struct{}]
	nextID    ID

	expiring, cached []*Relation // which every commit asks about

	version    uint64
	partitions int

	roles     tree[RoleID, *Role]
	roleNames tree[string, *Role]
	passwords int // how many roles have one

	schemaAccess tree[string, Access]
	decoyKey     string
	site         string
	natives      map[string]Native
}

func nameKey(schema, name string) string { return schema + "\x00" + name }

// Change is a step from one catalog to the next. It is stored as JSON.
type Change struct {
	CreateSchemas []string    `json:"create_schemas,omitempty"`
	DropSchemas   []string    `json:"drop_schemas,omitempty"`
	Drop          []ID        `json:"drop,omitempty"`
	Put           []*Relation `json:"put,omitempty"` // each is new, or replaces the one with its ID
	NextID        ID          `json:"next_id,omitempty"`
	DropRoles     []RoleID    `json:"drop_roles,omitempty"`
	PutRoles      []*Role     `json:"put_roles,omitempty"`

	Version    uint64 `json:"version,omitempty"`    // of the catalog that it leads to
	Partitions int    `json:"partitions,omitempty"` // only the first counts

	SchemaAccess map[string]Access `json:"schema_access,omitempty"`
	DecoyKey     string            `json:"decoy_key,omitempty"` // only the first counts
	Site         string            `json:"site,omitempty"`      // likewise
}

// New returns the catalog of an empty database that has the given system views.
func New(system ...*Relation) *Catalog {
	return new(Catalog).With(&Change{
		CreateSchemas: []string{PublicSchema, PostgresSchema, StandardSchema, HeddleSchema},
		Put:           system,
		NextID:        FirstUserID,
		PutRoles:      []*Role{administrator},
	})
}

// With returns the catalog after a change, which its maker has checked.
func (c *Catalog) With(change *Change) *Catalog {
	next := *c
	next.schemas, next.relations = copyOf(c.schemas), copyOf(c.relations)
	next.names, next.edges = copyOf(c.names), copyOf(c.edges)
	next.roles, next.roleNames = copyOf(c.roles), copyOf(c.roleNames)
	next.schemaAccess = copyOf(c.schemaAccess)
	next.nextID = max(c.nextID, change.NextID)
	next.version, next.partitions = max(c.version, change.Version), cmp.Or(c.partitions, change.Partitions)
	next.decoyKey, next.site = cmp.Or(c.decoyKey, change.DecoyKey), cmp.Or(c.site, change.Site)
	for _, name := range change.DropSchemas {
		next.schemas.Delete(name)
		next.schemaAccess.Delete(name)
	}
	for _, name := range change.CreateSchemas {
		next.schemas.Set(name, struct{}{})
	}
	for name, access := range change.SchemaAccess {
		next.schemaAccess.Set(name, access)
	}
	for _, id := range change.Drop {
		next.remove(id)
	}
	for _, r := range change.Put {
		next.remove(r.ID)
		next.add(r)
	}
	for _, id := range change.DropRoles {
		next.removeRole(id)
	}
	for _, r := range change.PutRoles {
		next.removeRole(r.ID)
		next.addRole(r)
	}
	next.expiring, next.cached = next.Users(clock), next.Users(caches)
	return &next
}

// Contents returns the change that leads from an empty database's catalog to c.
func (c *Catalog) Contents() *Change {
	change := &Change{DropSchemas: []string{PublicSchema}, CreateSchemas: c.Schemas(), NextID: c.nextID, DecoyKey: c.decoyKey}
	change.Version, change.Partitions, change.Site = c.version, c.partitions, c.site
	for _, r := range c.Relations() {
		if !r.BuiltIn() {
			change.Put = append(change.Put, r)
		}
	}
	change.PutRoles = slices.DeleteFunc(c.Roles(), func(r *Role) bool { return r == administrator })
	change.SchemaAccess = maps.Collect(c.schemaAccess.Scan)
	return change
}

func (c *Catalog) add(r *Relation) {
	c.relations.Set(r.ID, r)
	for name := range r.names() {
		c.names.Set(name, r.ID)
	}
	for _, e := range r.edges() {
		c.edges.Set(e, struct{}{})
	}
}

func (c *Catalog) remove(id ID) {
	r, ok := c.relations.Delete(id)
	if !ok {
		return
	}
	for name := range r.names() {
		c.names.Delete(name)
	}
	for _, e := range r.edges() {
		c.edges.Delete(e)
	}
}

// names yields the keys of what r takes up in its schema.
func (r *Relation) names() iter.Seq[string] {
	return func(yield func(string) bool) {
		if r.Routine != nil {
			yield(routineKey(r.Schema, r.Name) + strconv.Itoa(int(r.ID)))
			return
		}
		if r.Kind == LanguageKind || !yield(nameKey(r.Schema, r.Name)) {
			return
		}
		for _, index := range r.Indexes {
			if index.Name != "" && !yield(nameKey(r.Schema, index.Name)) {
				return
			}
		}
	}
}

// NextID is the least ID that has never been used.
func (c *Catalog) NextID() ID { return c.nextID }

// HasSchema reports whether the schema exists.
func (c *Catalog) HasSchema(name string) bool {
	_, found := c.schemas.Get(name)
	return found
}

// Schemas returns the names of all schemas, sorted.
func (c *Catalog) Schemas() []string { return c.schemas.Keys() }

// Relation returns the relation with the given ID, or nil.
func (c *Catalog) Relation(id ID) *Relation {
	r, _ := c.relations.Get(id)
	return r
}

// Relations returns all relations, oldest first.
func (c *Catalog) Relations() []*Relation { return c.relations.Values() }

// Lookup returns the relation that has the name or has an index of that name, or nil. Without a schema
// it tries pg_catalog and then the search path.
func (c *Catalog) Lookup(path []string, schema, name string) *Relation {
	if schema != "" {
		id, _ := c.names.Get(nameKey(schema, name))
		return c.Relation(id)
	}
	r := c.Lookup(nil, PostgresSchema, name)
	for i := 0; r == nil && i < len(path); i++ {
		id, _ := c.names.Get(nameKey(path[i], name))
		r = c.Relation(id)
	}
	return r
}

// Find is Lookup for a relation that must exist. Its error suggests the nearest name.
func (c *Catalog) Find(path []string, schema, name string) (*Relation, *sqlerr.Error) {
	if r := c.Lookup(path, schema, name); r != nil && r.PartOf != 0 {
		return nil, Undefined(schema, name)
	} else if r != nil && r.Name == name {
		return r, nil
	} else if r != nil {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is an index", name)
	}
	if schema != "" {
		path = []string{schema}
	}
	err := Undefined(schema, name)
	var near []string
	for _, r := range c.Relations() {
		if r.Routine != nil || r.Kind == LanguageKind || r.PartOf != 0 {
			continue
		}
		if slices.Contains(path, r.Schema) {
			near = append(near, r.Name)
		} else if r.Name == name {
			return nil, err.WithHint("Did you mean %q?", r.Schema+"."+r.Name)
		}
	}
	return nil, err.Suggest(name, near)
}

// Undefined is the error for a name, perhaps with a schema, that no relation has.
func Undefined(schema, name string) *sqlerr.Error {
	if schema != "" {
		name = schema + "." + name
	}
	return sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", name)
}
