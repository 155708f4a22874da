package schema

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const allCommands = catalog.Select | catalog.Insert | catalog.Update | catalog.Delete

func describePolicy(p catalog.Policy, on *catalog.Relation) string {
	return "policy " + p.Name + " on " + describe(on)
}

func (d *draft) setRowSecurity(a *sql.SetRowSecurity) error {
	if a.Force {
		d.Security.Forced = a.On
	} else {
		d.Security.Enabled = a.On
	}
	return d.save()
}

// draftSecured returns a draft of a relation that can have policies, or nil if there is none and that is excused.
func (e *Editor) draftSecured(name sql.QualifiedName, ifExists bool) (*draft, error) {
	r, err := e.find(name, "", ifExists)
	if r == nil {
		return nil, err
	} else if !r.Stored() || r.Noun() != r.Kind {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a table or a stream", r.Name).WithHint("It is a %s.", r.Noun())
	}
	return e.draft(r), nil
}

// policy returns the place of the one that has a name, or -1.
func (d *draft) policy(name string) int {
	return slices.IndexFunc(d.Security.Policies, func(p catalog.Policy) bool { return p.Name == name })
}

func (d *draft) noPolicy(name string) *sqlerr.Error {
	return sqlerr.New(sqlerr.UndefinedObject, "policy %q for %s does not exist", name, describe(d.Relation))
}

func (e *Editor) definePolicy(s *sql.Policy) error {
	d, err := e.draftSecured(s.Table, false)
	if err != nil {
		return err
	}
	i, name := d.policy(s.Name.Text), cmp.Or(s.RenameTo.Text, s.Name.Text)
	switch {
	case s.Alter && i < 0:
		return d.noPolicy(s.Name.Text)
	case d.policy(name) >= 0 && (!s.Alter || s.RenameTo.Text != ""):
		return sqlerr.New(sqlerr.DuplicateObject, "policy %q for %s already exists", name, describe(d.Relation))
	case !s.Alter:
		i = len(d.Security.Policies)
		d.Security.Policies = append(d.Security.Policies, catalog.Policy{
			Commands:    cmp.Or(catalog.PrivilegeNamed(s.Command), allCommands),
			Roles:       []catalog.RoleID{catalog.Public},
			Restrictive: s.Restrictive,
		})
	}
	d.Security.Policies[i].Name = name
	if err := d.setPolicy(&d.Security.Policies[i], s); err != nil {
		return err
	}
	if err := d.save(); err != nil {
		return err
	}
	return e.checkUnmerged()
}

// setPolicy changes what a statement gives of a policy.
func (d *draft) setPolicy(p *catalog.Policy, s *sql.Policy) (err error) {
	switch {
	case s.Using.Expr != nil && p.Commands == catalog.Insert:
		return sqlerr.New(sqlerr.SyntaxError, "only WITH CHECK expression allowed for INSERT")
	case s.Check.Expr != nil && p.Commands&(catalog.Insert|catalog.Update) == 0:
		return sqlerr.New(sqlerr.SyntaxError, "WITH CHECK cannot be applied to SELECT or DELETE")
	case s.Roles != nil:
		p.Roles, err = d.editor.findRoles(s.Roles)
	}
	if s.Using.Expr != nil && err == nil {
		p.Using, err = d.editor.shaper().DefinePolicy(d.Relation, s.Using)
	}
	if s.Check.Expr != nil && err == nil {
		p.Check, err = d.editor.shaper().DefinePolicy(d.Relation, s.Check)
	}
	return err
}

func (e *Editor) dropPolicy(s *sql.DropPolicy) error {
	d, err := e.draftSecured(s.Table, s.IfExists)
	if d == nil {
		return err
	}
	i := d.policy(s.Name.Text)
	if i < 0 {
		return e.excuse(s.IfExists, d.noPolicy(s.Name.Text))
	}
	d.Security.Policies = slices.Delete(d.Security.Policies, i, i+1)
	return d.save()
}

// dropPolicies drops by cascade those that depend on something, or without cascade fails for the first.
func (d *draft) dropPolicies(what string, depends func(catalog.Policy) bool, cascade bool) error {
	for _, p := range d.Security.Policies {
		if depends(p) && !cascade {
			return stillNeeded(what, describePolicy(p, d.Relation))
		} else if depends(p) {
			d.editor.cascades(describePolicy(p, d.Relation))
		}
	}
	d.Security.Policies = slices.DeleteFunc(d.Security.Policies, depends)
	return nil
}

// policyReaders returns the relations that have a policy which reads one of the draft's columns, and the test for those.
func (d *draft) policyReaders(slot int) ([]*catalog.Relation, func(catalog.Policy) bool) {
	reads := func(p catalog.Policy) bool { return p.Reads(d.ID, slot) }
	return slices.DeleteFunc(append(d.editor.catalog().Users(d.ID), d.Relation), func(r *catalog.Relation) bool {
		return !slices.ContainsFunc(r.Security.Policies, reads)
	}), reads
}

// dropPoliciesOn is dropPolicies for a column that is going, in all relations.
func (d *draft) dropPoliciesOn(slot int, what string, cascade bool) error {
	readers, reads := d.policyReaders(slot)
	for _, r := range readers {
		if r.ID == d.ID {
			return d.dropPolicies(what, reads, cascade)
		}
		other := d.editor.draft(r)
		if err := other.dropPolicies(what, reads, cascade); err != nil {
			return err
		}
		if err := other.save(); err != nil {
			return err
		}
	}
	return nil
}
