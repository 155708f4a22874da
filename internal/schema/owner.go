package schema

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

func (e *Editor) checkOwner(r *catalog.Relation) error {
	if !e.rights().Holds(r.Owner) {
		return denied("must be owner of %s", describe(r))
	}
	return nil
}

func (e *Editor) checkSchemaOwner(name string) error {
	if !e.rights().Holds(e.catalog().SchemaAccess(name).Owner) {
		return denied("must be owner of schema %s", name)
	}
	return nil
}

// findHeir returns a role that the current one may give objects to.
func (e *Editor) findHeir(name sql.RoleName) (catalog.RoleID, error) {
	heir, err := e.findRole(name)
	if err != nil {
		return 0, err
	} else if !e.rights().MayBecome(heir.ID) {
		return 0, denied("must be member of role %q", heir.Name)
	}
	return heir.ID, nil
}

func (e *Editor) changeOwner(s *sql.ChangeOwner) error {
	heir, err := e.findHeir(s.To)
	if err != nil {
		return err
	}
	if s.Kind == sql.SchemaObject {
		if _, _, err := e.contents(s.Name.Name, false); err != nil {
			return err
		}
		return e.giveSchema(s.Name.Name, heir)
	}
	r, err := e.find(s.Name, kindOrAny(s.Kind), s.IfExists)
	if r == nil {
		return err
	}
	for _, table := range e.catalog().Users(r.ID) {
		if slices.ContainsFunc(table.Columns, func(c catalog.Column) bool { return c.Sequence == r.ID }) {
			return sqlerr.New(sqlerr.FeatureNotSupported, "cannot change owner of sequence %q", r.Name).
				WithDetail("It is linked to %s.", describe(table))
		}
	}
	return e.give(r, heir)
}

func (e *Editor) giveSchema(name string, heir catalog.RoleID) error {
	if err := e.checkSchemaOwner(name); err != nil {
		return err
	}
	access := e.catalog().SchemaAccess(name).OwnedBy(heir)
	return e.apply(&catalog.Change{SchemaAccess: map[string]catalog.Access{name: access}})
}

// give changes the owner of a relation and of its own sequences.
func (e *Editor) give(r *catalog.Relation, heir catalog.RoleID) error {
	if !e.rights().Superuser {
		if err := e.catalog().Rights(heir).CheckSchema(catalog.Create, r.Schema); err != nil {
			return err
		}
	}
	given := []*catalog.Relation{r.Clone()}
	for _, c := range r.Columns {
		if c.Sequence != 0 && c.Sequence != r.ID {
			given = append(given, e.catalog().Relation(c.Sequence).Clone())
		}
	}
	for _, r := range given {
		r.Access = r.OwnedBy(heir)
	}
	return e.put(given...)
}

// checkUnused reports whether anything would name a role after it is dropped.
func (e *Editor) checkUnused(role *catalog.Role) error {
	needed := func(a catalog.Access, what string) error {
		if a.Owner == role.ID {
			what = "owner of " + what
		} else if a.Given(role.ID) != 0 {
			what = "privileges for " + what
		}
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "role %q cannot be dropped because some objects depend on it",
			role.Name).WithDetail("%s", what).WithHint("Use REASSIGN OWNED and DROP OWNED first.")
	}
	for _, name := range e.catalog().Schemas() {
		if a := e.catalog().SchemaAccess(name); a.Given(role.ID) != 0 {
			return needed(a, "schema "+name)
		}
	}
	for _, r := range e.catalog().Relations() {
		if r.Given(role.ID) != 0 {
			return needed(r.Access, describe(r))
		} else if r.Link != nil && r.Link.DrillDown && r.Link.Viewer == role.ID {
			return sqlerr.From(needed(catalog.Access{}, "drill_down of "+describe(r))).WithHint("Use CREATE OR REPLACE LINK first.")
		}
		for _, p := range r.Security.Policies {
			if slices.Contains(p.Roles, role.ID) {
				return needed(catalog.Access{}, "target of "+describePolicy(p, r))
			}
		}
	}
	return nil
}

func (e *Editor) disown(s *sql.Disown) error {
	for _, name := range s.Roles {
		role, err := e.findRole(name)
		switch {
		case err != nil:
		case !e.rights().Holds(role.ID):
			err = denied("permission denied to drop or reassign the objects of role %q", role.Name)
		case role.ID == catalog.Administrator:
			err = sqlerr.New(sqlerr.DependentObjectsStillExist,
				"the objects of role %s are required by the database system", role.Name)
		case s.To != nil:
			err = e.reassignOwned(role.ID, *s.To)
		default:
			err = e.dropOwned(role.ID, s.Cascade)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// owned returns the schemas and the relations of a role.
func (e *Editor) owned(role catalog.RoleID) ([]string, []*catalog.Relation) {
	c := e.catalog()
	return slices.DeleteFunc(c.Schemas(), func(name string) bool { return c.SchemaAccess(name).Owner != role }),
		slices.DeleteFunc(c.Relations(), func(r *catalog.Relation) bool { return r.Owner != role })
}

func (e *Editor) reassignOwned(role catalog.RoleID, to sql.RoleName) error {
	heir, err := e.findHeir(to)
	schemas, relations := e.owned(role)
	for i := 0; i < len(schemas) && err == nil; i++ {
		err = e.giveSchema(schemas[i], heir)
	}
	for i := 0; i < len(relations) && err == nil; i++ {
		err = e.give(relations[i], heir)
	}
	return err
}

func (e *Editor) dropOwned(role catalog.RoleID, cascade bool) error {
	schemas, relations := e.owned(role)
	if err := e.dropRelations(relations, cascade); err != nil {
		return err
	}
	drop := &sql.Drop{Cascade: cascade}
	for _, name := range schemas {
		drop.Names = append(drop.Names, sql.QualifiedName{Name: name})
	}
	if err := e.dropSchemas(drop); err != nil {
		return err
	}
	return e.revokeAll(role)
}

// revokeAll takes a role out of the grants and the policies of the objects that the current one owns. Were it all of
// them, a role could rid itself of a restrictive policy.
func (e *Editor) revokeAll(role catalog.RoleID) error {
	own, change := e.rights(), &catalog.Change{SchemaAccess: map[string]catalog.Access{}}
	for _, name := range e.catalog().Schemas() {
		if a := e.catalog().SchemaAccess(name); a.Given(role) != 0 && own.Holds(a.Owner) {
			change.SchemaAccess[name] = a.Giving(role, 0)
		}
	}
	isFor := func(p catalog.Policy) bool { return slices.Contains(p.Roles, role) }
	for _, r := range e.catalog().Relations() {
		if !own.Holds(r.Owner) || r.Given(role) == 0 && !slices.ContainsFunc(r.Security.Policies, isFor) {
			continue
		}
		r = r.Clone()
		policies := r.Security.Policies
		for i, p := range policies {
			policies[i].Roles = slices.DeleteFunc(slices.Clone(p.Roles), func(id catalog.RoleID) bool { return id == role })
		}
		r.Security.Policies = slices.DeleteFunc(policies, func(p catalog.Policy) bool { return len(p.Roles) == 0 })
		r.Access, change.Put = r.Giving(role, 0), append(change.Put, r)
	}
	return e.apply(change)
}
