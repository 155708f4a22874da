package schema

import (
	"crypto/rand"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/password"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

func (e *Editor) rights() catalog.Rights { return e.catalog().Rights(e.Role) }

func denied(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InsufficientPrivilege, format, args...)
}

func (e *Editor) putRole(r *catalog.Role) error {
	change := &catalog.Change{PutRoles: []*catalog.Role{r}}
	if r.Verifier != "" && e.catalog().DecoyKey() == "" {
		change.DecoyKey = rand.Text()
	}
	return e.applyToRoles(change)
}

func (e *Editor) applyToRoles(change *catalog.Change) error {
	if c := e.catalog(); !e.rights().Superuser && c.HasPasswords() != c.With(change).HasPasswords() {
		return denied("must be superuser to set the first password or remove the last").
			WithDetail("That decides whether any client is asked for one.")
	}
	return e.apply(change)
}

func (e *Editor) findRole(name sql.RoleName) (*catalog.Role, error) {
	r := e.catalog().RoleNamed(name.Text)
	if name.Session {
		r = e.catalog().Role(e.Login)
	} else if name.Text == "" {
		r = e.catalog().Role(e.Role)
	}
	if r == nil {
		return nil, catalog.NoRole(name.Text)
	}
	return r, nil
}

func (e *Editor) checkRoleName(name string) error {
	switch {
	case name == "public" || name == "none" || strings.HasPrefix(name, "pg_"):
		return sqlerr.New(sqlerr.ReservedName, "role name %q is reserved", name)
	case e.catalog().RoleNamed(name) != nil:
		return sqlerr.New(sqlerr.DuplicateObject, "role %q already exists", name)
	}
	return nil
}

// manages reports whether the current role may change or drop another. CREATEROLE reaches only the roles that it
// administers, as since PostgreSQL 16: before, it was a way to nearly every privilege.
func (e *Editor) manages(r *catalog.Role) bool {
	own := e.rights()
	return own.Superuser || own.CreateRole && !r.Superuser && own.Administers(r.ID)
}

func (e *Editor) createRole(s *sql.CreateRole) error {
	own := e.rights()
	if !own.Superuser && !own.CreateRole {
		return denied("permission denied to create role")
	}
	if err := e.checkRoleName(s.Name.Text); err != nil {
		return err
	}
	r := &catalog.Role{ID: catalog.RoleID(e.newID()), Name: s.Name.Text}
	if err := e.setRoleOptions(r, s.Options); err != nil {
		return err
	}
	if !own.Superuser {
		if err := e.join(own.Role, r, true); err != nil {
			return err
		}
	}
	self := []sql.RoleName{{Name: s.Name}}
	if err := e.changeMembers(s.Options.InRoles, self, false, e.join); err != nil {
		return err
	}
	if err := e.changeMembers(self, s.Options.Members, false, e.join); err != nil {
		return err
	}
	return e.changeMembers(self, s.Options.Admins, true, e.join)
}

// setRoleOptions changes a role and saves it.
func (e *Editor) setRoleOptions(r *catalog.Role, o sql.RoleOptions) (err error) {
	if !e.rights().Superuser && (o.Superuser != nil && *o.Superuser || o.BypassRLS != nil && *o.BypassRLS != r.BypassRLS) {
		return denied("must be superuser to change the SUPERUSER or BYPASSRLS attribute")
	}
	for flag, written := range map[*bool]*bool{
		&r.Login: o.Login, &r.Superuser: o.Superuser, &r.CreateRole: o.CreateRole, &r.BypassRLS: o.BypassRLS,
	} {
		if written != nil {
			*flag = *written
		}
	}
	if o.Inherit != nil {
		r.NoInherit = !*o.Inherit
	}
	if r.ID == catalog.Administrator && !r.Superuser {
		return denied("permission denied: role %q must stay a superuser", r.Name)
	}
	if r.MaxConnections, err = limit("connection", r.MaxConnections, o.ConnectionLimit); err != nil {
		return err
	}
	if r.MaxSubscriptions, err = limit("subscription", r.MaxSubscriptions, o.SubscriptionLimit); err != nil {
		return err
	}
	if o.Password != nil {
		if r.Verifier = ""; *o.Password != "" {
			if r.Verifier, err = password.Protect(*o.Password); err != nil {
				return err
			}
		}
	}
	return e.putRole(r)
}

// limit returns a role's limit after a statement, in which -1 is none.
func limit(of string, was *int, written *int64) (*int, error) {
	switch {
	case written == nil:
		return was, nil
	case *written >= 0:
		return new(int(*written)), nil
	case *written < -1:
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid %s limit: %d", of, *written)
	}
	return nil, nil
}

func (e *Editor) alterRole(s *sql.AlterRole) error {
	r, err := e.findRole(s.Role)
	if err != nil {
		return err
	}
	// A role may change its own password and settings, but not its limits.
	o := s.Options
	personal := s.RenameTo.Text == "" && o.ConnectionLimit == nil && o.SubscriptionLimit == nil &&
		[...]*bool{o.Login, o.Superuser, o.CreateRole, o.Inherit, o.BypassRLS} == [5]*bool{} &&
		(s.Setting == nil || s.Setting.Name != "" && s.Setting.Name != "statement_timeout")
	if !e.manages(r) && (r.ID != e.Role || !personal) {
		return denied("permission denied to alter role %q", r.Name)
	}
	r = r.Clone()
	switch {
	case s.Setting != nil:
		return e.setRoleSetting(r, *s.Setting)
	case s.RenameTo.Text == "":
		return e.setRoleOptions(r, o)
	case r.ID == catalog.Administrator, r.ID == e.Role, r.ID == e.Login:
		return sqlerr.New(sqlerr.FeatureNotSupported, "role %q cannot be renamed: it is built in or in use", r.Name)
	}
	if err := e.checkRoleName(s.RenameTo.Text); err != nil {
		return err
	}
	r.Name = s.RenameTo.Text
	return e.putRole(r)
}

func (e *Editor) setRoleSetting(r *catalog.Role, setting sql.Setting) (err error) {
	switch {
	case setting.Name == "":
		r.Settings = nil
	case setting.Values == nil:
		delete(r.Settings, setting.Name)
	default:
		if r.Settings == nil {
			r.Settings = map[string]string{}
		}
		if r.Settings[setting.Name], err = e.Setting(setting); err != nil {
			return err
		}
	}
	return e.putRole(r)
}

func (e *Editor) dropRoles(s *sql.DropRole) error {
	for _, name := range s.Names {
		var err error
		if r := e.catalog().RoleNamed(name.Text); r == nil {
			err = e.excuse(s.IfExists, catalog.NoRole(name.Text))
		} else {
			err = e.dropRole(r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *Editor) dropRole(r *catalog.Role) error {
	switch {
	case !e.manages(r):
		return denied("permission denied to drop role")
	case r.ID == e.Role, r.ID == e.Login:
		return sqlerr.New(sqlerr.ObjectInUse, "current user cannot be dropped")
	case r.ID == catalog.Administrator:
		return sqlerr.New(sqlerr.DependentObjectsStillExist,
			"cannot drop role %s because it is required by the database system", r.Name)
	}
	if err := e.checkUnused(r); err != nil {
		return err
	}
	change := &catalog.Change{DropRoles: []catalog.RoleID{r.ID}}
	for _, member := range e.catalog().Roles() {
		if i := place(member, r); i >= 0 {
			member = member.Clone()
			member.Groups = slices.Delete(member.Groups, i, i+1)
			change.PutRoles = append(change.PutRoles, member)
		}
	}
	return e.applyToRoles(change)
}
