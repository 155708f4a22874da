package catalog

import (
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// RoleID identifies a role for life.
type RoleID ID

// The roles that always exist.
const (
	// Administrator is a superuser for good. It owns whatever does not name an owner.
	Administrator RoleID = 0
	// Public stands for every role in a grant or a policy. It has no Role.
	Public RoleID = 1
)

// AdministratorName is the name of the Administrator.
const AdministratorName = "heddle"

var administrator = &Role{ID: Administrator, Name: AdministratorName, Login: true, Superuser: true}

// Role is a user or a group. It is immutable once it is in a catalog, and is stored as JSON.
type Role struct {
	ID   RoleID `json:"id"`
	Name string `json:"name"`

	Login      bool `json:"login,omitempty"`
	Superuser  bool `json:"superuser,omitempty"`
	CreateRole bool `json:"create_role,omitempty"`
	NoInherit  bool `json:"no_inherit,omitempty"` // it has the privileges of its groups only after SET ROLE
	BypassRLS  bool `json:"bypass_rls,omitempty"`

	Verifier string       `json:"verifier,omitempty"` // of its password
	Groups   []Membership `json:"groups,omitempty"`

	MaxConnections   *int              `json:"max_connections,omitempty"`
	MaxSubscriptions *int              `json:"max_subscriptions,omitempty"`
	Settings         map[string]string `json:"settings,omitempty"` // that its connections start with
}

// Membership is a role's place in another.
type Membership struct {
	Group RoleID `json:"group"`
	Admin bool   `json:"admin,omitempty"` // it may add and remove members
}

// Clone returns a copy that may be changed.
func (r *Role) Clone() *Role {
	c := *r
	c.Groups, c.Settings = slices.Clone(r.Groups), maps.Clone(r.Settings)
	return &c
}

func (c *Catalog) addRole(r *Role) {
	c.roles.Set(r.ID, r)
	c.roleNames.Set(r.Name, r)
	if r.Verifier != "" {
		c.passwords++
	}
}

func (c *Catalog) removeRole(id RoleID) {
	if r, ok := c.roles.Delete(id); ok {
		c.roleNames.Delete(r.Name)
		if r.Verifier != "" {
			c.passwords--
		}
	}
}

// Role returns the role with the given ID, or nil.
func (c *Catalog) Role(id RoleID) *Role {
	r, _ := c.roles.Get(id)
	return r
}

// RoleNamed returns the role with the given name, or nil.
func (c *Catalog) RoleNamed(name string) *Role {
	r, _ := c.roleNames.Get(name)
	return r
}

// Roles returns all roles, oldest first.
func (c *Catalog) Roles() []*Role { return c.roles.Values() }

// HasPasswords reports whether any role has a password.
func (c *Catalog) HasPasswords() bool { return c.passwords > 0 }

// DecoyKey returns the secret behind the salts that are shown for roles that do not exist. It comes with the first
// password, and is kept here so that every node shows the same ones, before and after a restart.
func (c *Catalog) DecoyKey() string { return c.decoyKey }

// NoRole is the error for a name that no role has.
func NoRole(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "role %q does not exist", name)
}

// TooManySubscriptions is the error for a role that is at its MaxSubscriptions.
func (r *Role) TooManySubscriptions() error {
	return sqlerr.New(sqlerr.ConfigurationLimitExceeded, "too many subscriptions for role %q", r.Name).
		WithDetail("Its SUBSCRIPTION LIMIT is %d.", *r.MaxSubscriptions)
}
