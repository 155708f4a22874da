package catalog

import (
	"slices"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Privilege is a set of things that a role may do to an object. It is a stored format.
type Privilege uint16

// The privileges, in the order of PrivilegeNames.
const (
	Select Privilege = 1 << iota
	Insert
	Update
	Delete
	Truncate
	Usage
	Create
	Execute
)

// PrivilegeNames has the name of each privilege, by its bit.
var PrivilegeNames = []string{"select", "insert", "update", "delete", "truncate", "usage", "create", "execute"}

// PrivilegeNamed returns the privilege that has a name, or 0.
func PrivilegeNamed(name string) Privilege {
	if bit := slices.Index(PrivilegeNames, name); bit >= 0 {
		return 1 << bit
	}
	return 0
}

// Access says who may use a relation or a schema. It is a value: its methods change nothing that it shares.
type Access struct {
	Owner  RoleID    `json:"owner,omitempty"`
	Waived Privilege `json:"waived,omitempty"` // revoked from the owner, who has all the others
	Grants []Grant   `json:"grants,omitempty"` // to other roles, each at most once
}

// Grant is what one role, or Public, has been given.
type Grant struct {
	Role       RoleID    `json:"role"`
	Privileges Privilege `json:"privileges"`
}

// Given returns what a role has in its own name.
func (a Access) Given(role RoleID) Privilege {
	if role == a.Owner {
		return ^a.Waived
	}
	if i := slices.IndexFunc(a.Grants, func(g Grant) bool { return g.Role == role }); i >= 0 {
		return a.Grants[i].Privileges
	}
	return 0
}

// Giving returns a, but with a role having just the given privileges.
func (a Access) Giving(role RoleID, privileges Privilege) Access {
	a.Grants = slices.DeleteFunc(slices.Clone(a.Grants), func(g Grant) bool { return g.Role == role })
	if role == a.Owner {
		a.Waived = ^privileges
	} else if privileges != 0 {
		a.Grants = append(a.Grants, Grant{role, privileges})
	}
	return a
}

// OwnedBy returns a with another owner. The old one is left with nothing.
func (a Access) OwnedBy(owner RoleID) Access {
	kept := ^a.Waived | a.Given(owner)
	a.Owner = owner
	return a.Giving(owner, kept)
}

// May reports whether the role has any of some privileges.
func (r Rights) May(privileges Privilege, a Access) bool {
	return r.Superuser || slices.ContainsFunc(r.held, func(role RoleID) bool { return a.Given(role)&privileges != 0 })
}

// Check is May for a relation, as an error.
func (r Rights) Check(privileges Privilege, on *Relation) error {
	if r.May(privileges, on.Access) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for %s %s", on.Noun(), on.Name)
}

// CheckSchema is Check for a schema.
func (r Rights) CheckSchema(privileges Privilege, schema string) error {
	if r.Superuser || r.May(privileges, r.catalog.SchemaAccess(schema)) {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied for schema %s", schema)
}

// SchemaAccess says who may use a schema. Those of an empty database are for all to look in.
func (c *Catalog) SchemaAccess(name string) Access {
	a, found := c.schemaAccess.Get(name)
	if !found && (name == PublicSchema || IsSystemSchema(name)) {
		a.Grants = []Grant{{Public, Usage}}
	}
	return a
}

// Privileges returns those that mean something for r.
func (r *Relation) Privileges() Privilege {
	switch r.Noun() {
	case Variable:
		return Select | Update
	case Sequence:
		return Select | Update | Usage
	case Function, Aggregate, Procedure:
		return Execute
	case LanguageKind, LinkKind:
		return Usage
	case Rule, Source, Sink:
		return 0
	case Subscription, SystemView:
		return Select
	}
	return Select | Insert | Update | Delete | Truncate
}

// Audience returns the slot in which each row of a system view lists the roles that may see it, or -1 if all may.
func (r *Relation) Audience() int {
	if r.Kind != SystemView {
		return -1
	}
	return slices.IndexFunc(r.Columns, func(c Column) bool { return c.Name == "" && c.Type.Array })
}
