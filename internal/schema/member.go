package schema

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// place returns where a group is among a member's own, or -1.
func place(member, group *catalog.Role) int {
	return slices.IndexFunc(member.Groups, func(m catalog.Membership) bool { return m.Group == group.ID })
}

// changeMembers calls change for each member with each group.
func (e *Editor) changeMembers(
	groups, members []sql.RoleName, admin bool, change func(member, group *catalog.Role, admin bool) error,
) error {
	for _, groupName := range groups {
		for _, memberName := range members {
			group, err := e.findRole(groupName)
			if err != nil {
				return err
			}
			member, err := e.findRole(memberName)
			if err != nil {
				return err
			}
			if own := e.rights(); !own.Administers(group.ID) || group.Superuser && !own.Superuser {
				return denied("must have admin option on role %q", group.Name)
			}
			if err := change(member, group, admin); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Editor) join(member, group *catalog.Role, admin bool) error {
	member = member.Clone()
	switch i := place(member, group); {
	case e.catalog().Member(group.ID, member.ID):
		return sqlerr.New(sqlerr.InvalidGrantOperation, "role %q is a member of role %q", group.Name, member.Name)
	case i < 0:
		member.Groups = append(member.Groups, catalog.Membership{Group: group.ID, Admin: admin})
	case admin && !member.Groups[i].Admin:
		member.Groups[i].Admin = true
	default:
		e.Notice(sqlerr.New(sqlerr.SuccessfulCompletion, "role %q is already a member of role %q", member.Name, group.Name))
		return nil
	}
	return e.putRole(member)
}

// leave takes a member out of a group, or only takes its admin option.
func (e *Editor) leave(member, group *catalog.Role, admin bool) error {
	member = member.Clone()
	switch i := place(member, group); {
	case i < 0:
		e.Notice(sqlerr.New(sqlerr.Warning, "role %q is not a member of role %q", member.Name, group.Name))
		return nil
	case admin:
		member.Groups[i].Admin = false
	default:
		member.Groups = slices.Delete(member.Groups, i, i+1)
	}
	return e.putRole(member)
}
