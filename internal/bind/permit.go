package bind

import (
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Privileges are checked here and nowhere later, so a plan that has been bound may run.

// Scrutiny is how privileges and policies bear on a statement.
type Scrutiny uint8

// The kinds of scrutiny.
const (
	Enforced  Scrutiny = iota
	Unchecked          // for a plan of which only the shape is wanted. Names must still be in schemas that the role may use
	Blind              // the plan has its usual columns and streams, but reads no row and gives none
)

// authority is whom a source is bound for.
type authority struct {
	role  catalog.RoleID // whose privileges and policies count: in a view, its owner
	actor *catalog.Actor // whom current_user names
	fixed bool           // the text is not run by the actor's session, so what it asks of that is settled now
}

// As returns the context for the query of a relation, which runs as its owner.
func (c Context) As(r *catalog.Relation) Context {
	c.Actor = c.Catalog.Owner(r)
	return c
}

// authorityOf returns the authority of a relation's query. A view lends its owner's rights, and anything else is the owner's.
func (s *scope) authorityOf(r *catalog.Relation) authority {
	if r.Kind == catalog.View {
		return authority{r.Owner, s.source.actor, s.source.fixed}
	}
	return authority{r.Owner, s.Catalog.Owner(r), true}
}

func (s *scope) rights() catalog.Rights { return s.rightsOf(s.source.role) }

func (b *binder) rightsOf(role catalog.RoleID) catalog.Rights {
	if b.lastRights.Role == nil || b.lastRights.ID != role {
		b.lastRights = b.Catalog.Rights(role)
	}
	return b.lastRights
}

// exempt reports whether there is nothing to check for this source, now or later.
func (s *scope) exempt() bool {
	return s.source.role == catalog.Administrator || s.Scrutiny != Enforced
}

func (b *binder) note(p catalog.Permit) {
	if p.Role != catalog.Administrator {
		b.plan.Permits = addOnce(b.plan.Permits, p)
	}
}

// noteActor has the plan depend on who an actor is.
func (b *binder) noteActor(a *catalog.Actor) {
	b.note(catalog.Permit{Role: a.Login, As: a.Role})
	b.note(catalog.Permit{Role: a.Role, As: a.Role})
}

func (b *binder) noteFact(parts ...string) {
	if fact := strings.Join(parts, "\x00") + "\x00"; !strings.Contains(b.plan.Facts, fact) {
		b.plan.Facts += fact
	}
}

// require fails unless the source has a privilege on a relation.
func (s *scope) require(privilege catalog.Privilege, r *catalog.Relation) {
	if !s.exempt() {
		check(s.rights().Check(privilege, r), 0)
		s.note(catalog.Permit{Role: s.source.role, Relation: r.ID, Privilege: privilege, Named: s.source.stored == nil})
	}
}

// reach returns a relation that the statement's own text names, if the role may look in its schema.
func (s *scope) reach(r *catalog.Relation, position int) *catalog.Relation {
	if s.source.role != catalog.Administrator {
		check(s.rights().CheckSchema(catalog.Usage, r.Schema), position)
	}
	return r
}

// sessionValue returns a call that asks who the user is, or for a setting, as its value if that is settled now.
func (s *scope) sessionValue(call *sql.Call, bound *expr.Expr) *expr.Expr {
	if !s.source.fixed {
		return bound
	}
	actor, v := s.source.actor, value.Null
	switch call.Name {
	case "current_user", "current_role", "user":
		v = value.String(actor.User)
	case "session_user":
		v = value.String(actor.SessionUser)
	case "current_setting":
		name, mayLack := expr.Fold(bound.Args[0], nil), expr.Fold(bound.Args[1], nil)
		if actor.Settings == nil || name.Op != expr.OpConst || name.Value.IsNull() || mayLack.Op != expr.OpConst {
			return bound
		}
		if text, found := actor.Settings[strings.ToLower(name.Value.Str())]; found {
			v = value.String(text)
		} else if !mayLack.Value.Bool() {
			fail(call.Pos, sqlerr.UndefinedObject, "unrecognized configuration parameter %q", name.Value.Str())
		}
		s.noteFact(name.Value.Str(), string(value.Pack(v)))
		return expr.Const(v, bound.Type)
	default:
		return bound
	}
	s.noteActor(actor)
	s.noteFact(call.Name, v.Str())
	return expr.Const(v, bound.Type)
}
