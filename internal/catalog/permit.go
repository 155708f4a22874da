package catalog

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Actor is who a statement is bound for. It is immutable.
type Actor struct {
	Role, Login       RoleID // the current user, and the session's
	User, SessionUser string
	Settings          map[string]string // by name in lower case; nil for a query that has no session
}

// OrAdministrator returns a, unless that is nil.
func (a *Actor) OrAdministrator() *Actor { return cmp.Or(a, builtInActor) }

var builtInActor = &Actor{User: AdministratorName, SessionUser: AdministratorName}

// Owner returns the Actor that a named query runs as.
func (c *Catalog) Owner(r *Relation) *Actor {
	name := c.Role(r.Owner).Name
	return &Actor{Role: r.Owner, Login: r.Owner, User: name, SessionUser: name}
}

// Permit is one thing that binding found a role to be allowed. A query that is kept goes on only while its permits hold.
type Permit struct {
	Role RoleID
	// With a Relation, the role has a privilege on that under certain policies, and if it is Named may look in its
	// schema. Without, it may act as the role As.
	Relation  ID
	Privilege Privilege
	Named     bool
	As        RoleID
}

// Grounds is what a plan owes to who it was bound for.
type Grounds struct {
	Permits []Permit // the Administrator needs none
	Facts   string   // the policies and the values of the session that are in the plan; equal facts give equal rows
	Denial  error    // why a named query may not run, if so
}

// OrNone returns what g points to, if anything.
func (g *Grounds) OrNone() Grounds {
	if g == nil {
		return Grounds{}
	}
	return *g
}

// Lapse returns why a permit that held under one catalog does not under the next, or nil if it does.
func (p Permit) Lapse(before, after *Catalog) error {
	had, has := before.Rights(p.Role), after.Rights(p.Role)
	lapsed := func(format string, args ...any) error {
		return sqlerr.New(sqlerr.InsufficientPrivilege, format, args...)
	}
	was, is := before.Relation(p.Relation), after.Relation(p.Relation)
	switch {
	case p.Relation == 0:
		if has.Name != had.Name {
			return lapsed("role %q was dropped or renamed", had.Name)
		} else if !has.MayBecome(p.As) {
			return lapsed("role %q is no longer a member of role %q", had.Name, before.Rights(p.As).Name)
		}
		return nil
	case was == nil || is == nil: // what names it will fail by itself
		return nil
	case !has.May(p.Privilege, is.Access):
		return has.Check(p.Privilege, is)
	case p.Named && has.CheckSchema(Usage, is.Schema) != nil:
		return has.CheckSchema(Usage, is.Schema)
	case is.Query != nil && is.Owner != was.Owner:
		return lapsed("%s %s has a new owner", is.Noun(), is.Name)
	case had.Restricted(was) != has.Restricted(is),
		has.Restricted(is) && !slices.EqualFunc(had.Policies(was, p.Privilege), has.Policies(is, p.Privilege), Policy.actsLike):
		return lapsed("the row-level security of %s %s has changed", is.Noun(), is.Name)
	case is.Audience() >= 0 && !slices.Equal(had.held, has.held):
		return lapsed("the groups of role %q have changed", has.Name)
	}
	return nil
}

func (p Policy) actsLike(other Policy) bool {
	same := func(a, b *Definition) bool { return a == b || a != nil && b != nil && a.Equal(b) }
	return p.Restrictive == other.Restrictive && same(p.Using, other.Using) && same(p.Check, other.Check)
}
