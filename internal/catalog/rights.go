package catalog

import (
	"slices"

	"github.com/heddledb/heddle/internal/value"
)

// Rights is what one role may do under one catalog.
type Rights struct {
	*Role
	catalog *Catalog
	held    []RoleID // the roles whose privileges it has
}

// Rights returns those of a role. One that has been dropped has none, not even those of Public.
func (c *Catalog) Rights(id RoleID) Rights {
	r := Rights{Role: c.Role(id), catalog: c}
	switch {
	case r.Role == nil:
		r.Role = &Role{ID: id}
	case !r.Superuser:
		r.held = append(c.groups(id, func(member *Role) bool { return !member.NoInherit }), Public)
	}
	return r
}

// groups returns a role, and the groups that it is in by way of members that pass a test.
func (c *Catalog) groups(id RoleID, through func(member *Role) bool) []RoleID {
	found, seen := []RoleID{id}, map[RoleID]bool{}
	for i := 0; i < len(found); i++ {
		if member := c.Role(found[i]); member != nil && through(member) {
			for _, m := range member.Groups {
				if !seen[m.Group] {
					seen[m.Group], found = true, append(found, m.Group)
				}
			}
		}
	}
	return found
}

func anyMember(*Role) bool { return true }

// Member reports whether a role is a group, or is in it at any depth.
func (c *Catalog) Member(role, group RoleID) bool {
	return slices.Contains(c.groups(role, anyMember), group)
}

// Holds reports whether the role has the privileges of another, and so counts as the owner of what that owns.
func (r Rights) Holds(other RoleID) bool { return r.Superuser || slices.Contains(r.held, other) }

// Held returns, as the Audience of a row has them, the roles that one who is no superuser Holds.
func (r Rights) Held() value.Value { return RoleList(r.held...) }

// RoleList returns some roles as a bigint[].
func RoleList(roles ...RoleID) value.Value {
	ids := make([]value.Value, len(roles))
	for i, id := range roles {
		ids[i] = value.Int(int64(id))
	}
	return value.List(value.Pack(ids...))
}

// MayBecome reports whether the role may SET ROLE to another.
func (r Rights) MayBecome(other RoleID) bool { return r.Superuser || r.catalog.Member(r.ID, other) }

// Administers reports whether the role may change who is in a group.
func (r Rights) Administers(group RoleID) bool {
	return r.Superuser || slices.ContainsFunc(r.catalog.groups(r.ID, anyMember), func(id RoleID) bool {
		member := r.catalog.Role(id)
		return member != nil && slices.Contains(member.Groups, Membership{group, true})
	})
}
