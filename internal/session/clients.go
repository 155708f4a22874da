package session

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
)

// Caller is the connection that a session serves. Any goroutine may call its functions, which must not wait.
type Caller struct {
	Protocol, Address string
	Cancel            func()            // the running statement, if there is one; may be nil
	End               func(cause error) // the connection
}

// The states in heddle.clients.
const (
	stateIdle    = "idle"
	stateInBlock = "idle in transaction"
	stateActive  = "active"
	stateWaiting = "waiting"
)

// maxShownBytes is how much of a statement is in heddle.clients, as in PostgreSQL.
const maxShownBytes = 1024

var (
	errTerminated = sqlerr.New(sqlerr.AdminShutdown, "terminating connection due to administrator command")
	errEnded      = sqlerr.New(sqlerr.OperatorIntervention, "the subscription has been ended by end_subscription")
)

// presence is what other sessions can see of one that has a Caller, and do to it.
type presence struct {
	Caller

	mu     sync.Mutex
	status engine.Client
	shown  *settings // that status has the application's name from
}

// Attend lists the session in heddle.clients until it is closed, and lets others cancel or end it. Call it once.
func (s *Session) Attend(caller Caller) {
	s.presence = &presence{Caller: caller, status: engine.Client{
		Session: s.id, Login: s.login, User: s.user, Address: caller.Address, Protocol: caller.Protocol, Connected: s.now(),
	}}
	s.showRest()
	s.db.clients.Store(s.id, s.presence)
	s.db.meters.Connections.Add(1)
	s.db.config.Logger.Debug("a client has connected", "pid", s.id, "role", s.user, "address", caller.Address)
}

// depart undoes any Attend.
func (s *Session) depart() {
	if s.presence != nil {
		s.db.clients.Delete(s.id)
		s.db.config.Logger.Debug("a client has gone", "pid", s.id)
	}
}

// showWork tells others of the start of a portal's statement.
func (s *Session) showWork(portal *Portal) {
	state, p := stateActive, s.presence
	if s.waits(portal) {
		state = stateWaiting
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status.State = state
	if portal.prepared != nil {
		p.status.Query, p.status.QueryStart = shownText(portal.prepared.statement), s.statementTime
	}
	p.status.Statements++
}

// showRest tells others that no statement is running.
func (s *Session) showRest() {
	p := s.presence
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.status.State = stateIdle; s.explicit {
		p.status.State = stateInBlock
	}
	if p.shown != s.settings {
		p.shown, p.status.Application = s.settings, clip(s.settings.texts["application_name"])
	}
}

// tally adds to the statements and errors of a client.
func (s *Session) tally(statements, errors int64) {
	if p := s.presence; p != nil {
		s.db.meters.Errors.Add(errors)
		p.mu.Lock()
		defer p.mu.Unlock()
		p.status.Statements, p.status.Errors = p.status.Statements+statements, p.status.Errors+errors
	}
}

// shownText leaves out what may hold a password.
func shownText(statement sql.Statement) string {
	switch s := statement.(type) {
	case *sql.CreateConnector:
		return "CREATE " + string(s.Kind)
	case *sql.AlterConnector:
		return "ALTER " + string(s.Kind)
	case *sql.Explain:
		if shown := shownText(s.Statement); shown != clip(s.Statement.SQL()) {
			return "EXPLAIN " + shown
		}
	case *sql.CreateRole:
		return "CREATE ROLE"
	case *sql.CreateLink:
		return "CREATE LINK"
	case *sql.AlterRole:
		return "ALTER ROLE"
	}
	return clip(statement.SQL())
}

// clip copies the start of a long text, so that the rest can be freed.
func clip(text string) string {
	if len(text) <= maxShownBytes {
		return text
	}
	return strings.Clone(strings.ToValidUTF8(text[:maxShownBytes], ""))
}

func (p *presence) look() engine.Client {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status
}

func (db *Database) listClients() (all []engine.Client) {
	for _, p := range db.clients.Range {
		all = append(all, p.(*presence).look())
	}
	slices.SortFunc(all, func(a, b engine.Client) int { return cmp.Compare(a.Session, b.Session) })
	return all
}

// checkAtHome fails unless the session is a client's own, on its own node. Another would find other clients under the
// same numbers.
func (s *Session) checkAtHome(to string) error {
	switch {
	case s.deputy != nil:
		return sqlerr.Unsupported("a statement that is run on another node, and is to %s,", to).
			WithHint("Run it alone, outside a transaction block.")
	case s.txn.Visiting() != 0:
		return txn.Confined(to)
	case s.id == 0:
		return sqlerr.Unsupported("a rule or listener that is to %s", to)
	}
	return nil
}

// mayEnd is PostgreSQL's rule for work that runs as one role, in a session of another or the same.
func (s *Session) mayEnd(role, login catalog.RoleID) error {
	own := s.standing()
	exalted := own.catalog.Rights(role).Superuser || own.catalog.Rights(login).Superuser
	if own.rights.Superuser || own.rights.Holds(role) && !exalted {
		return nil
	}
	return sqlerr.New(sqlerr.InsufficientPrivilege, "permission denied to end or cancel the work of another role").
		WithDetail("That takes the privileges of that role, and for a superuser's work a superuser.")
}

// signal does something to a client, and reports whether there is such a one.
func (s *Session) signal(pid int64, to string, do func(Caller)) (bool, error) {
	if err := s.checkAtHome(to); err != nil {
		return false, err
	}
	found, ok := s.db.clients.Load(int32(pid))
	if !ok {
		return false, nil
	}
	p := found.(*presence)
	login := p.look().Login
	if err := s.mayEnd(login, login); err != nil {
		return false, err
	}
	s.db.config.Logger.Info("asked to "+to, "pid", pid, "by", s.standing().actor.User)
	do(p.Caller)
	return true, nil
}

func (h *host) CancelClient(pid int64) (bool, error) {
	return h.session().signal(pid, "cancel a statement", func(c Caller) {
		if c.Cancel != nil {
			c.Cancel()
		}
	})
}

func (h *host) EndClient(pid int64) (bool, error) {
	return h.session().signal(pid, "end a client", func(c Caller) { c.End(errTerminated) })
}

func (h *host) EndSubscription(id int64) (bool, error) {
	s := h.session()
	if err := s.checkAtHome("end a subscription"); err != nil {
		return false, err
	}
	ended, err := s.db.engine.EndSubscription(uint64(id), errEnded, s.mayEnd)
	if ended {
		s.db.config.Logger.Info("asked to end a subscription", "id", id, "by", s.standing().actor.User)
		s.db.announce()
	}
	return ended, err
}

// timeStatement is deferred for those that the meter chooses.
func (s *Session) timeStatement(start time.Time, weight int64) {
	s.db.meters.Statements.Observe(time.Since(start), weight)
}
