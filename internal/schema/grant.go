package schema

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// findRoles allows PUBLIC among the names.
func (e *Editor) findRoles(names []sql.RoleName) (ids []catalog.RoleID, err error) {
	for _, name := range names {
		r := &catalog.Role{ID: catalog.Public}
		if name.Text != "public" {
			if r, err = e.findRole(name); err != nil {
				return nil, err
			}
		}
		ids = append(ids, r.ID)
	}
	return ids, nil
}

// granting is a GRANT or a REVOKE, with the change that it has come to so far.
type granting struct {
	*sql.Grant
	editor *Editor
	rights catalog.Rights
	roles  []catalog.RoleID
	change catalog.Change
}

func (e *Editor) grant(s *sql.Grant) (err error) {
	g := &granting{Grant: s, editor: e, rights: e.rights()}
	if g.roles, err = e.findRoles(s.Roles); err != nil {
		return err
	}
	g.change.SchemaAccess = map[string]catalog.Access{}
	for _, signature := range s.Routines {
		r, err := e.lookupRoutine(signature, choose(s.Kind == sql.FunctionObject, sql.RoutineObject, s.Kind), false)
		if err == nil {
			err = g.on(r)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range s.Objects {
		switch {
		case s.Kind == sql.LanguageObject:
			err = g.onLanguage(name)
		case s.InSchemas:
			err = g.onAllIn(name.Name)
		case s.Kind == sql.SchemaObject:
			err = g.onSchema(name.Name)
		default:
			err = g.onNamed(name)
		}
		if err != nil {
			return err
		}
	}
	return e.apply(&g.change)
}

func (g *granting) onSchema(name string) (err error) {
	if _, _, err := g.editor.contents(name, false); err != nil {
		return err
	}
	access := g.editor.catalog().SchemaAccess(name)
	g.change.SchemaAccess[name], err = g.applied(access, catalog.Usage|catalog.Create, "schema", name)
	return err
}

func (g *granting) onLanguage(name sql.QualifiedName) error {
	language, err := g.editor.findLanguage(name.String(), name.Pos)
	if err != nil {
		return err
	}
	return g.on(language)
}

// onAllIn takes tables to be all that a FROM can name, streams included.
func (g *granting) onAllIn(schema string) error {
	relations, _, err := g.editor.contents(schema, false)
	if err == nil {
		err = g.rights.CheckSchema(catalog.Usage, schema)
	}
	kinds := []catalog.Kind{kindOf(g.Kind)}
	switch g.Kind {
	case sql.TableObject:
		kinds = append(kinds, catalog.View, catalog.MaterializedView, catalog.Stream)
	case sql.FunctionObject:
		kinds = append(kinds, catalog.Aggregate)
	case sql.RoutineObject:
		kinds = append(kinds, catalog.Function, catalog.Aggregate, catalog.Procedure)
	case sql.ViewObject:
		kinds = append(kinds, catalog.MaterializedView)
	default:
	}
	for _, r := range relations {
		if err == nil && slices.Contains(kinds, r.Noun()) {
			err = g.on(r)
		}
	}
	return err
}

func (g *granting) onNamed(name sql.QualifiedName) error {
	r, err := g.editor.lookup(name, kindOrAny(g.Kind), false)
	if err != nil {
		return err
	} else if r.Privileges() == 0 {
		return sqlerr.New(sqlerr.WrongObjectType, "%q is a %s, which has no privileges", r.Name, r.Noun())
	}
	return g.on(r)
}

func (g *granting) on(r *catalog.Relation) (err error) {
	r = r.Clone()
	r.Access, err = g.applied(r.Access, r.Privileges(), string(r.Noun()), r.Name)
	g.change.Put = append(g.change.Put, r)
	return err
}

// applied returns an object's access after the statement, given the privileges that the object has.
func (g *granting) applied(a catalog.Access, all catalog.Privilege, noun, name string) (catalog.Access, error) {
	privileges := all
	if g.Privileges != nil {
		privileges = 0
	}
	for _, word := range g.Privileges {
		p, shown := catalog.PrivilegeNamed(word.Text), strings.ToUpper(word.Text)
		switch {
		case word.Text == "references" || word.Text == "trigger":
			return a, sqlerr.Unsupported("the privilege %s", shown).At(word.Pos)
		case p == 0:
			return a, sqlerr.New(sqlerr.SyntaxError, "unrecognized privilege type %q", word.Text).At(word.Pos)
		case p&all == 0:
			return a, sqlerr.New(sqlerr.InvalidGrantOperation, "invalid privilege type %s for %s", shown, noun).At(word.Pos)
		}
		privileges |= p
	}
	if !g.rights.Holds(a.Owner) {
		if !g.rights.May(all, a) {
			return a, denied("permission denied for %s %s", noun, name)
		}
		g.editor.Notice(sqlerr.New(sqlerr.Warning, "no privileges were changed for %q: only its owner may do that", name))
		return a, nil
	}
	for _, role := range g.roles {
		if g.Revoke {
			a = a.Giving(role, a.Given(role)&^privileges)
		} else {
			a = a.Giving(role, a.Given(role)|privileges)
		}
	}
	return a, nil
}
