package pgcatalog

import (
	"fmt"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/heddledb/heddle/internal/catalog"
)

// oid is the number that PostgreSQL's clients know an object by. That of a relation, an index or a routine is its ID.
type oid = catalog.ID

// The numbers that PostgreSQL gives to what it builds in, and two of Heddle's own.
const (
	administratorOID oid = 10
	pgCatalogOID     oid = 11
	defaultCollation oid = 100
	heapMethod       oid = 2
	btreeMethod      oid = 403
	streamMethod     oid = 16302
	heddleSchemaOID  oid = 16303

	procTable       oid = 1255
	classTable      oid = 1259
	constraintTable oid = 2606
	rewriteTable    oid = 2618
)

var schemaOIDs = map[string]oid{
	catalog.PostgresSchema: pgCatalogOID, catalog.PublicSchema: 2200, catalog.StandardSchema: 13000, catalog.HeddleSchema: heddleSchemaOID,
}

// firstDigestOID begins the upper half of the numbers that fit Java's int.
const firstDigestOID = 1 << 30

// part is an object that the catalog knows only by name: a schema, or something that belongs to a relation.
type part struct {
	kind     partKind
	relation catalog.ID
	name     string
}

type partKind uint8

const (
	schemaPart partKind = iota
	checkPart
	defaultPart
	policyPart
	triggerPart
)

// directory is a catalog with a number for every object. That of a part is a digest of it, so every node gives the same.
type directory struct {
	*catalog.Catalog
	numbers map[part]oid
	parts   map[oid]part
	indexes map[oid]index
	classes []*catalog.Relation // those that pg_class shows, without their indexes
}

// index is one that has a name, with its relation.
type index struct {
	*catalog.Index
	on *catalog.Relation
}

func newDirectory(c *catalog.Catalog) *directory {
	d := &directory{Catalog: c, numbers: map[part]oid{}, parts: map[oid]part{}, indexes: map[oid]index{}}
	for _, name := range c.Schemas() {
		d.enter(part{kind: schemaPart, name: name})
	}
	for _, r := range c.Relations() {
		if classKind(r) == "" {
			continue
		}
		d.classes = append(d.classes, r)
		for _, x := range indexesOf(r) {
			d.indexes[x.ID] = x
		}
		for _, check := range r.Checks {
			d.enter(part{checkPart, r.ID, check.Name})
		}
		for _, a := range attributesOf(r) {
			if a.hasDefault() {
				d.enter(a.defaultPart(r))
			}
		}
		for _, policy := range r.Security.Policies {
			d.enter(part{policyPart, r.ID, policy.Name})
		}
		for _, hook := range r.Hooks {
			d.enter(part{triggerPart, r.ID, hook.Name})
		}
	}
	return d
}

// enter numbers a part. If its digest is taken, it has the next free number.
func (d *directory) enter(p part) {
	n, fixed := schemaOIDs[p.name]
	if !fixed || p.kind != schemaPart {
		n = firstDigestOID + oid(xxhash.Sum64(fmt.Append(nil, p.kind, p.relation, " ", p.name))%firstDigestOID)
	}
	for d.parts[n] != (part{}) {
		n = firstDigestOID + (n+1)%firstDigestOID
	}
	d.numbers[p], d.parts[n] = n, p
}

func (d *directory) schemaOID(name string) oid { return d.numbers[part{kind: schemaPart, name: name}] }

// schemaName returns "" if the number is no schema's.
func (d *directory) schemaName(n oid) string {
	return choose(d.parts[n].kind == schemaPart, d.parts[n].name, "")
}

// class returns the relation that has a number, or an index with it, and the name of that. It returns nil if there is none.
func (d *directory) class(n oid) (r *catalog.Relation, name string) {
	if x, found := d.indexes[n]; found {
		return x.on, x.Name
	} else if r = d.Relation(n); r == nil || r.Routine != nil || r.Kind == catalog.LanguageKind {
		return nil, ""
	}
	return r, r.Name
}

// routine returns nil if the number is no routine's.
func (d *directory) routine(n oid) *catalog.Relation {
	if r := d.Relation(n); r != nil && r.Routine != nil {
		return r
	}
	return nil
}

// roleOID follows PostgreSQL, where 0 stands for every role.
func roleOID(id catalog.RoleID) oid {
	switch id {
	case catalog.Administrator:
		return administratorOID
	case catalog.Public:
		return 0
	}
	return oid(id)
}

// role returns nil if the number is no role's.
func (d *directory) role(n oid) *catalog.Role {
	if n == 0 {
		return nil
	}
	return d.Role(choose(n == administratorOID, catalog.Administrator, catalog.RoleID(n)))
}

// classKind returns a relation's relkind, or "" if it is nothing that a client could take for a table, a view or a sequence.
func classKind(r *catalog.Relation) string {
	if r.PartOf != 0 {
		return ""
	}
	switch r.Noun() {
	case catalog.Table:
		return choose(r.BuiltIn(), "v", "r") // so that no tool takes it for a user's
	case catalog.Stream:
		return choose(r.Derived(), "v", "r")
	case catalog.View, catalog.SystemView:
		return "v"
	case catalog.MaterializedView:
		return "m"
	case catalog.Sequence:
		return "S"
	}
	return ""
}

func indexesOf(r *catalog.Relation) (named []index) {
	for i := range r.Indexes {
		if r.Indexes[i].Name != "" && !r.BuiltIn() {
			named = append(named, index{&r.Indexes[i], r})
		}
	}
	return named
}

func (x index) primary() bool { return x.Constraint && x.Index == &x.on.Indexes[0] }

// attribute is a column that users see, or have dropped. As in PostgreSQL it keeps its number for life.
type attribute struct {
	*catalog.Column
	slot, number int
}

func isAttribute(r *catalog.Relation, slot int) bool {
	c := &r.Columns[slot]
	return c.Name != "" ||
		(r.Kind == catalog.Table || r.Kind == catalog.Stream && slot >= catalog.FirstEventSlot) && c.Sequence != r.ID && !c.Stamp() &&
			(r.Versions == nil || slot != r.Versions.Slot)
}

func attributesOf(r *catalog.Relation) (attributes []attribute) {
	for slot := range r.Columns {
		if isAttribute(r, slot) {
			attributes = append(attributes, attribute{&r.Columns[slot], slot, len(attributes) + 1})
		}
	}
	return attributes
}

// AttributeNumber returns the attnum of the column in a slot, or 0 if pg_attribute has no such column.
func AttributeNumber(r *catalog.Relation, slot int) (number int) {
	if slot < 0 || slot >= len(r.Columns) || !isAttribute(r, slot) || classKind(r) == "" {
		return 0
	}
	for earlier := range slot + 1 {
		number += choose(isAttribute(r, earlier), 1, 0)
	}
	return number
}

func attributeNumbers(r *catalog.Relation, slots ...int) []int {
	numbers := make([]int, len(slots))
	for i, slot := range slots {
		numbers[i] = AttributeNumber(r, slot)
	}
	return numbers
}

func (a attribute) identity() bool { return a.Sequence != 0 && (a.Always || a.ByDefault) }

func (a attribute) hasDefault() bool {
	return a.Name != "" && (a.Default != nil || a.Generated != nil || a.Sequence != 0 && !a.identity())
}

func (a attribute) defaultPart(r *catalog.Relation) part {
	return part{defaultPart, r.ID, strconv.Itoa(a.slot)}
}
