package session

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// identity is the session's user and the current one. It is among the settings, and so is undone as they are.
type identity struct {
	login, role catalog.RoleID
	assumed     bool // by SET ROLE
}

// standing is what a session's settings come to under a catalog.
type standing struct {
	catalog  *catalog.Catalog
	settings *settings

	actor   *catalog.Actor
	rights  catalog.Rights
	ceiling time.Duration // on a statement's time, whatever statement_timeout is; 0 is none
	void    error         // a role has been dropped, or a membership revoked, since it was taken on
}

func (s *Session) standing() *standing {
	c, who := s.txn.Catalog(), s.settings.identity
	if s.stood.catalog == c && s.stood.settings == s.settings {
		return &s.stood
	}
	actor := &catalog.Actor{
		Role: who.role, Login: who.login, User: s.nameOf(who.role), SessionUser: s.nameOf(who.login), Settings: s.settings.texts,
	}
	s.stood = standing{catalog: c, settings: s.settings, actor: actor, rights: c.Rights(who.role)}
	authenticated, login := c.Rights(s.login), c.Rights(who.login)
	switch {
	case c.Role(s.login) == nil || c.Role(who.login) == nil || c.Role(who.role) == nil:
		s.stood.void = sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied: the session's role has been dropped")
	case !login.MayBecome(who.role) || who.login != s.login && !authenticated.Superuser:
		s.stood.void = sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to act as role %q", actor.User).
			WithHint("Use RESET ROLE or RESET SESSION AUTHORIZATION.")
	}
	if text := login.Settings["statement_timeout"]; text != "" && !login.Superuser {
		if limited, err := builtinSettings().with("statement_timeout", text); err == nil {
			s.stood.ceiling = limited.statementTimeout
		}
	}
	return &s.stood
}

// nameOf calls the administrator by whatever name it has connected under.
func (s *Session) nameOf(id catalog.RoleID) string {
	if id == catalog.Administrator && s.login == id {
		return s.user
	}
	return s.txn.Catalog().Rights(id).Name
}

// authorize checks what a statement needs besides privileges on objects.
func (s *Session) authorize(statement sql.Statement) error {
	switch statement := statement.(type) {
	case *sql.Commit, *sql.Rollback, *sql.RollbackTo, *sql.Discard, *sql.Close:
		return nil
	case *sql.Reset:
		if namesRole(statement.Name) {
			return nil
		}
	case *sql.Set:
		if namesRole(statement.Settings[0].Name) {
			return nil
		}
	case *sql.AdvanceClock:
		return s.RequireSuperuser("advance the clock")
	case *sql.Rebalance:
		return s.RequireSuperuser("place partitions")
	case *sql.Checkpoint:
		return s.RequireSuperuser("do CHECKPOINT")
	}
	return s.standing().void
}

// RequireSuperuser fails unless the current user is one. The argument says what for.
func (s *Session) RequireSuperuser(to string) error {
	if own := s.standing(); own.void != nil || own.rights.Superuser {
		return own.void
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "must be superuser to %s", to)
}

// timeout is how long a statement may take, or 0. A role's limit is on work, and not on waiting for a subscription.
func (s *Session) timeout(p *Portal) time.Duration {
	own, ceiling := s.settings.statementTimeout, s.standing().ceiling
	if ceiling == 0 || s.waits(p) {
		return own
	}
	return min(cmp.Or(own, ceiling), ceiling)
}

func (s *Session) waits(p *Portal) bool {
	if p.prepared != nil {
		switch statement := core(p.prepared.statement).(type) {
		case *sql.Subscribe, *sql.Wait:
			return true
		case *sql.Fetch:
			p = cmp.Or(s.portals[statement.Cursor.Text], p)
		}
	}
	_, live := p.rows.(*Subscription)
	return live
}

func namesRole(setting string) bool { return setting == "role" || setting == "session_authorization" }

// become is SET ROLE or SET SESSION AUTHORIZATION. With no name it goes back.
func (s *Session) become(setting, name string, local bool) error {
	c, who := s.txn.Catalog(), s.settings.identity
	switch r := c.RoleNamed(name); {
	case setting == "role" && (name == "" || name == "none"):
		who.role, who.assumed = who.login, false
	case name == "" || setting != "role" && name == s.user:
		who = identity{login: s.login, role: s.login}
	case r == nil:
		return sqlerr.New(sqlerr.InvalidParameterValue, "role %q does not exist", name)
	case setting == "role" && c.Rights(who.login).MayBecome(r.ID):
		who.role, who.assumed = r.ID, true
	case setting != "role" && c.Rights(s.login).Superuser:
		who = identity{login: r.ID, role: r.ID}
	default:
		return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to set %s %q", setting, name)
	}
	if s.settings = s.settings.as(c, who); !local {
		s.kept = s.kept.as(c, who)
	}
	return nil
}

// as returns the settings with another identity.
func (s *settings) as(c *catalog.Catalog, who identity) *settings {
	if s.identity == who {
		return s
	}
	next := *s
	next.identity, next.texts = who, maps.Clone(s.texts)
	next.texts["is_superuser"] = showBool(c.Rights(who.role).Superuser)
	return &next
}

// searchPath is the schemas in which names are looked for, whether or not they exist.
func (s *Session) searchPath() []string {
	path, own := s.settings.path, s.standing()
	if i := slices.Index(path, "$user"); i >= 0 {
		path = slices.Clone(path)
		if path[i] = own.actor.User; path[i] == catalog.HeddleSchema { // the system's schema is no user's own
			path = slices.Delete(path, i, i+1)
		}
	}
	if own.rights.Superuser {
		return path
	}
	return slices.DeleteFunc(slices.Clone(path), func(schema string) bool {
		return own.rights.CheckSchema(catalog.Usage, schema) != nil
	})
}

// findFor is find for a relation on which the current user needs any of some privileges.
func (s *Session) findFor(privileges catalog.Privilege, name sql.QualifiedName) (*catalog.Relation, error) {
	r, err := s.Find(name)
	if err == nil {
		err = s.standing().rights.Check(privileges, r)
	}
	return r, err
}
