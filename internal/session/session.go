package session

import (
	"cmp"
	"context"
	"io"
	"maps"
	"runtime/debug"
	"slices"
	"strconv"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// Session is one connection's state, for one goroutine at a time.
//
// A front end runs a statement by Prepare, Bind and Execute. Outside a transaction block, the statements
// up to the next Sync are one transaction. After any error, its own or the session's, the front end
// calls Abort.
type Session struct {
	// Delivers says that whoever uses the session calls Database.Deliver after each commit.
	Delivers bool
	// Arrival, unless it is 0, numbers the front end's input. It changes whenever more has come from the client.
	Arrival uint64

	db             *Database
	id             int32
	user, database string
	login          catalog.RoleID // that it connected as
	leave          func()         // gives back its place among the role's connections, if it has one
	presence       *presence      // nil unless it has a Caller

	block
	tenure    *tenure // that txn belongs to
	txn       *txn.Txn
	statement txn.Statement // reused by all but cursors
	router    router
	frame     *Frame // of the innermost routine that is running, if any
	bodies    bodies
	carried   *Carried
	parts     bool // see NameParts

	preferences
	stood    standing
	defaults *settings // what RESET returns to
	reported *settings // what the client was last told

	prepared map[string]*Prepared
	portals  map[string]*Portal // those with names, cursors included
	unnamed  Portal
	lookout  *lookout // nil until the first WAIT

	feeds []catalog.ID // the streams that it is a source of

	sequence int64         // of the next transaction that writes, or 0
	ahead    chan struct{} // counts the commits that were acknowledged early and are not yet applied
	batched  *batched      // the call at hand, in a Batch

	// In a cluster.
	tether    *tether // the last to the owner; may be nil
	deputy    *deputy // if it runs the statements of a session on another node
	pinned    bool    // it belongs to its tenure, and follows no change of owner
	confirmed bool    // Prepare has seen to it that the next statement reads all that was acknowledged
	vouched   uint64  // the Arrival of the last statement, if that was a confirmed lookup; else 0

	// Of the statement that is running.
	ctx           context.Context
	statementTime time.Time
}

// Client is where a statement's output goes. An error from it fails the statement.
type Client interface {
	// Row takes a row of the portal's Fields. It may keep the values, but not the slice.
	Row(row []value.Value) error
	// Flush is called before a subscription waits for more.
	Flush() error
	// Notice takes a warning, or a mere notice if its code is of class 00 or 42.
	Notice(*sqlerr.Error)
	// CopyIn starts COPY FROM STDIN. The data is read to its end unless the statement fails.
	CopyIn(binary bool, columns int) (io.Reader, error)
	// CopyOut starts COPY TO STDOUT. Each Write is a row. The data ends when Execute returns.
	CopyOut(binary bool, columns int) (io.Writer, error)
}

// Outcome is how a statement ended.
type Outcome struct {
	Command   string // empty for an empty statement
	Counted   bool   // the tag has Rows in it
	Rows      int64
	Suspended bool // the portal reached its row limit, and has no tag yet
}

// AppendTag appends the command tag.
func (o Outcome) AppendTag(dst []byte) []byte {
	if dst = append(dst, o.Command...); !o.Counted {
		return dst
	}
	if o.Command == "INSERT" {
		dst = append(dst, " 0"...)
	}
	return strconv.AppendInt(append(dst, ' '), o.Rows, 10)
}

// Connect starts a session as the administrator. The parameters are user, database, and settings by name.
func (db *Database) Connect(parameters map[string]string) (*Session, error) {
	s := db.tenure.Load().newSession()
	s.id = db.sessions.Add(1)
	s.user, s.database = cmp.Or(parameters["user"], s.user), cmp.Or(parameters["database"], s.database)
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if name == "user" || name == "database" {
			continue
		}
		var err error
		if s.defaults, err = s.defaults.with(name, parameters[name]); err != nil {
			return nil, err
		}
	}
	s.preferences = preferences{s.defaults, s.defaults}
	return s, nil
}

func (t *tenure) newSession() *Session {
	defaults := builtinSettings()
	s := &Session{
		db:          t.db,
		tenure:      t,
		user:        "heddle",
		database:    "heddle",
		txn:         t.manager.New(),
		preferences: preferences{defaults, defaults},
		defaults:    defaults,
		prepared:    map[string]*Prepared{},
		portals:     map[string]*Portal{},
	}
	if t.db.root == nil {
		s.router.Session = s
		s.txn.Branches = txn.NewCoordinator(&s.router)
		s.txn.Router, s.txn.Branches.Interactive = s.txn.Branches, func() bool { return s.explicit }
	}
	return s
}

// Close rolls back what is open and closes all cursors. Subscriptions that can be resumed linger.
func (s *Session) Close() {
	s.rollback()
	for _, p := range s.portals {
		p.abandon()
	}
	clear(s.portals)
	if s.lookout != nil {
		s.db.lookouts.Delete(s.id)
	}
	s.depart()
	s.stopFeeding()
	s.router.close()
	s.dismiss()
	if s.leave != nil {
		s.leave()
	}
}

// ID numbers the session among the database's, as pg_backend_pid does.
func (s *Session) ID() int32 { return s.id }

// Zone is the session's time zone, in which values are to be read and written as text.
func (s *Session) Zone() *time.Location { return s.settings.zone }

// Recycle makes the session as good as new, so that it may be lent to another user. What Prepare
// returned stays valid.
func (s *Session) Recycle() {
	s.rollback()
	_ = s.discard("ALL") // it fails only in a transaction
}

// IdleTimeout is how long the client may now stay silent before it is cut off with 25P03; 0 is for ever.
func (s *Session) IdleTimeout() time.Duration {
	if !s.open {
		return 0
	}
	timeout := s.settings.idleTimeout
	if holding := s.settings.idleLockTimeout; s.holdsLocks() && holding > 0 && (timeout == 0 || holding < timeout) {
		return holding
	}
	return timeout
}

// contain turns a panic into the statement's error. It must be deferred.
func (s *Session) contain(err *error) {
	bug := recover()
	if fault, ok := bug.(shelf.Fault); ok {
		*err = fault.Err
	} else if bug != nil {
		s.db.config.Logger.Error("a statement failed on a bug", "panic", bug, "stack", string(debug.Stack()))
		*err = sqlerr.New(sqlerr.InternalError, "internal error: %v", bug)
	}
}
