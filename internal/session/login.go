package session

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/password"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// HasPasswords reports whether any role has a password. From then on every client must prove one.
func (db *Database) HasPasswords() bool { return db.engine.Catalog().HasPasswords() }

// rolesPatience is how long a login waits to learn of the latest roles. A node in a minority never does, and must still
// let in those who want local reads.
const rolesPatience = 500 * time.Millisecond

var errOutOfTouch = sqlerr.New(sqlerr.CannotConnectNow, "this node has not caught up with its cluster, or has left it")

// AwaitRoles brings this node's roles up to date for a login, as far as an owner can be reached. It fails if the node
// has never caught up, or has been removed or has failed, since its roles may then be those of long ago. One that is
// restarted into a minority goes by the roles that it had, as it would if it had been cut off and kept running.
func (db *Database) AwaitRoles(ctx context.Context) error {
	if db.replica == nil || !db.replica.Clustered() {
		return nil
	}
	if db.replica.AwaitUsable(ctx) != nil {
		return errOutOfTouch
	}
	ctx, cancel := context.WithTimeout(ctx, rolesPatience)
	defer cancel()
	_ = db.replica.Confirm(ctx) // see rolesPatience
	return nil
}

// Verifier returns what checks a user's password. If there is no such role or it has none, that is a decoy, which a
// client cannot tell from a genuine one.
func (db *Database) Verifier(user string) (v *password.Verifier, genuine bool) {
	c := db.engine.Catalog()
	text := password.Decoy(c.DecoyKey(), user).Text() // so that both kinds take the same work
	r := c.RoleNamed(user)
	if genuine = r != nil && r.Verifier != ""; genuine {
		text = r.Verifier
	}
	return password.Parse(text), genuine
}

// Login starts a session for a client, with the parameters of Connect. Proved is the verifier that the client has
// satisfied, or nil if it was asked for no password; it is checked again, since it may have changed meanwhile.
//
// While no role has a password any name gets in: as the role that has it, or else with the administrator's rights.
func (db *Database) Login(parameters map[string]string, proved *password.Verifier) (*Session, error) {
	c, user := db.engine.Catalog(), parameters["user"]
	r := c.RoleNamed(user)
	switch {
	case !c.HasPasswords() && proved == nil:
		if r == nil {
			return db.Connect(parameters)
		}
	case r == nil || proved == nil || r.Verifier == "" || password.Parse(r.Verifier).Text() != proved.Text():
		return nil, sqlerr.New(sqlerr.InvalidPassword, "password authentication failed for user %q", user)
	case !r.Login:
		return nil, sqlerr.New(sqlerr.InvalidAuthorizationSpecification, "role %q is not permitted to log in", user)
	}
	all := map[string]string{}
	maps.Copy(all, r.Settings)
	maps.Copy(all, parameters)
	s, err := db.Connect(all)
	if err != nil {
		return nil, err
	}
	if s.leave = db.connections.take(r, r.MaxConnections); s.leave == nil {
		return nil, sqlerr.New(sqlerr.TooManyConnections, "too many connections for role %q", user)
	}
	s.login, s.defaults = r.ID, s.defaults.as(c, identity{login: r.ID, role: r.ID})
	s.preferences = preferences{s.defaults, s.defaults}
	return s, nil
}

// quota counts what each role has open on this node.
type quota struct {
	mu   sync.Mutex
	used map[catalog.RoleID]int
}

// take counts one more and returns what gives it back, or nil if the role is at its limit. A superuser has none.
func (q *quota) take(r *catalog.Role, limit *int) (release func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if limit != nil && !r.Superuser && q.used[r.ID] >= *limit {
		return nil
	}
	if q.used == nil {
		q.used = map[catalog.RoleID]int{}
	}
	q.used[r.ID]++
	return sync.OnceFunc(func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.used[r.ID]--; q.used[r.ID] == 0 {
			delete(q.used, r.ID)
		}
	})
}
