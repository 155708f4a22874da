package session

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Portal is a statement with its arguments, or a cursor that SQL has declared.
type Portal struct {
	// Formats is for the front end to remember how the client wants each column.
	Formats []int16

	name     string
	prepared *Prepared // nil in a declared cursor
	args     []value.Value
	done     bool
	outcome  Outcome // but for its count, once it is done or has rows
	rows     cursor  // what is left of a result that is read in parts
	hold     bool    // it outlives a commit
}

const (
	noLimit = math.MaxInt64
	// maxPortals bounds the cursors of one connection, and so the memory that one that leaks them can take.
	maxPortals = 200_000
)

var errStatementTimeout = sqlerr.New(sqlerr.QueryCanceled, "canceling statement due to statement timeout")

// Bind makes a portal. The one with the empty name is replaced each time; the others last until they are
// closed or the transaction ends. The arguments have the types in p.Params, and are kept.
func (s *Session) Bind(name string, p *Prepared, args []value.Value) (portal *Portal, err error) {
	defer s.contain(&err)
	if err := s.admit(p.statement); err != nil {
		return nil, err
	}
	if len(args) != len(p.Params) {
		return nil, sqlerr.New(sqlerr.ProtocolViolation,
			"the statement takes %d parameters, and was given %d", len(p.Params), len(args))
	}
	if name == "" {
		s.unnamed.close()
		s.unnamed = Portal{Formats: s.unnamed.Formats[:0], prepared: p, args: args}
		return &s.unnamed, nil
	}
	if err := s.checkPortalName(name); err != nil {
		return nil, err
	}
	portal = &Portal{name: name, prepared: p, args: args}
	s.portals[name], s.bound = portal, append(s.bound, portal)
	return portal, nil
}

func (s *Session) checkPortalName(name string) error {
	if s.portals[name] != nil {
		return sqlerr.New(sqlerr.DuplicateCursor, "cursor %q already exists", name)
	}
	if len(s.portals) >= maxPortals {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a connection may have at most %d cursors", maxPortals)
	}
	return nil
}

// Portal returns the portal or cursor that has a name.
func (s *Session) Portal(name string) (*Portal, error) {
	if name == "" && s.unnamed.prepared != nil {
		return &s.unnamed, nil
	}
	if p := s.portals[name]; p != nil {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "cursor %q does not exist", name)
}

// PortalFields returns the columns of a portal's result, or nil if it gives no rows.
func (s *Session) PortalFields(p *Portal) []value.Field {
	if p.rows != nil {
		return p.rows.fields()
	}
	return s.Fields(p.prepared)
}

// Source is that of the portal's statement, if it has one.
func (p *Portal) Source() string {
	if p.prepared == nil {
		return ""
	}
	return p.prepared.Source
}

// ClosePortal closes the portal or cursor that has a name, if there is one.
func (s *Session) ClosePortal(name string) {
	if p, err := s.Portal(name); err == nil {
		p.close()
		s.lookout.forget(p)
		delete(s.portals, name)
	}
}

func (p *Portal) close() { p.end(false) }

// abandon closes the portal of a client that has gone, and may come back.
func (p *Portal) abandon() { p.end(true) }

func (p *Portal) end(linger bool) {
	if p.rows != nil {
		p.rows.close(linger)
	}
	p.prepared, p.args, p.rows = nil, nil, nil
}

// Execute runs a portal, or goes on with it, for at most so many rows; 0 is no limit.
func (s *Session) Execute(ctx context.Context, p *Portal, maxRows int64, client Client) (outcome Outcome, err error) {
	defer s.contain(&err)
	var statement sql.Statement = (*sql.Fetch)(nil)
	if p.prepared != nil {
		statement = p.prepared.statement
	}
	if err := s.admit(statement); err != nil || statement == nil {
		return Outcome{}, err
	}
	if err := s.authorize(statement); err != nil {
		return Outcome{}, err
	}
	if timeout := s.timeout(p); timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errStatementTimeout)
		defer cancel()
	}
	s.ctx, s.statementTime, s.txn.LockTimeout = ctx, s.now(), s.lockTimeout()
	if weight := s.db.meters.Statements.Count(); weight > 0 && !s.waits(p) {
		defer s.timeStatement(time.Now(), weight)
	}
	if s.presence != nil {
		s.showWork(p)
		defer s.showRest()
	}

	switch {
	case p.rows != nil:
	case p.done && s.Fields(p.prepared) == nil:
		return Outcome{}, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "portal %q cannot be run again", p.name)
	case p.done:
		return p.outcome, nil
	case maxRows <= 0 || s.Fields(p.prepared) == nil:
		outcome, err = s.perform(p.prepared, p.args, client)
		p.done, p.outcome = true, Outcome{Command: outcome.Command, Counted: outcome.Counted}
		return outcome, err
	default:
		if p.rows, p.outcome, err = s.openCursor(p.prepared, p.args, client); err != nil {
			return Outcome{}, err
		}
	}
	return s.continuePortal(p, maxRows, client)
}

func (s *Session) continuePortal(p *Portal, maxRows int64, client Client) (outcome Outcome, err error) {
	if maxRows <= 0 {
		maxRows = noLimit
	}
	outcome = p.outcome
	if live, ok := p.rows.(*Subscription); ok { // it never ends, and gives what it has as soon as it has any
		outcome.Suspended, live.client = true, client
		outcome.Rows, err = live.fetch(s.ctx, maxRows, forEver, client.Row)
		return outcome, err
	}
	outcome.Rows, err = p.rows.fetch(s.ctx, maxRows, 0, client.Row)
	outcome.Suspended = outcome.Rows == maxRows
	return outcome, err
}

func (s *Session) declare(d *sql.Declare, p *Prepared, args []value.Value, client Client) error {
	_, live := d.Statement.(*sql.Subscribe)
	switch {
	case d.Binary:
		return sqlerr.Unsupported("a BINARY cursor")
	case d.Scroll:
		return sqlerr.Unsupported("a SCROLL cursor")
	case !live && !d.Hold && !s.explicit:
		return needsBlock("DECLARE CURSOR")
	}
	if err := s.checkPortalName(d.Name.Text); err != nil {
		return err
	}
	inner := &Prepared{Params: p.Params, statement: d.Statement, planned: p.planned}
	rows, outcome, err := s.openCursor(inner, slices.Clone(args), client)
	if p.planned = inner.planned; err != nil {
		return err
	}
	portal := &Portal{name: d.Name.Text, rows: rows, outcome: outcome, hold: d.Hold}
	if s.portals[portal.name] = portal; !live {
		s.bound = append(s.bound, portal)
	}
	s.lookout.meet(portal)
	return nil
}

func (s *Session) fetch(f *sql.Fetch, p *Prepared, args []value.Value, client Client) (Outcome, error) {
	portal, err := s.Portal(f.Cursor.Text)
	if err != nil {
		return Outcome{}, err
	}
	if portal.rows == nil {
		return Outcome{}, sqlerr.New(sqlerr.InvalidCursorState, "portal %q has not been run", portal.name)
	}
	if f.Direction != sql.Forward || f.Count <= 0 {
		return Outcome{}, sqlerr.Unsupported("fetching other than forward")
	}
	options := option.Read(f.Options, p.Params, args)
	timeout := options.Duration("timeout", 0)
	if err := options.Err(); err != nil {
		return Outcome{}, err
	}
	outcome, yield := Outcome{Command: "FETCH", Counted: true}, client.Row
	if f.Move {
		outcome.Command, yield = "MOVE", func([]value.Value) error { return nil }
	}
	if live, ok := portal.rows.(*Subscription); ok {
		defer s.lookout.watch(portal)
		if live.client = client; s.db.cluster != nil {
			if err := cmp.Or(s.db.cluster.catchUp(s.ctx), s.authorize(f)); err != nil {
				return Outcome{}, err
			}
		}
		if err := s.collectAcknowledged(live); err != nil {
			return Outcome{}, err
		}
		if err := live.CatchUp(s.ctx); err != nil {
			return Outcome{}, err
		}
	}
	outcome.Rows, err = portal.rows.fetch(s.ctx, f.Count, timeout, yield)
	return outcome, err
}

func (s *Session) closeCursors(name string) error {
	if name == "" {
		for name := range s.portals {
			s.ClosePortal(name)
		}
		return nil
	}
	_, err := s.Portal(name)
	s.ClosePortal(name)
	return err
}
