package session

import (
	"context"
	"fmt"
	"strings"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// maxFrames bounds procedures that call procedures, and triggers whose writes fire triggers.
const maxFrames = 64

// Frame is a procedure, or the function of a trigger or a listener, that is running in a session. Its statements are part
// of the session's transaction, and have the session's role and settings. The first to fail fails the frame.
type Frame struct {
	// Memo is for a routine in Go to keep things in, from one call to the next in the same session, catalog and table.
	Memo any

	session *Session
	routine *catalog.Relation
	client  Client       // for notices
	given   []bind.Given // the names of its statements' parameters, if it is in SQL
	depth   int
	hooked  bool          // a trigger or a listener has called it, or one that called it
	aside   txn.Statement // that has called it, if one is under way
	failure error
}

// within runs a routine in a frame of its own. The statement that has called it, if one is under way, is set aside.
func (s *Session) within(routine *catalog.Relation, client Client, run func(*Frame) error) error {
	f := &Frame{session: s, routine: routine, client: client, hooked: routine.Routine.Trigger, aside: s.statement}
	outer := s.frame
	if outer != nil {
		f.depth, f.hooked = outer.depth+1, f.hooked || outer.hooked
	}
	if f.depth == maxFrames {
		return sqlerr.New(sqlerr.StatementTooComplex, "procedures and triggers are nested more than %d deep", maxFrames).
			WithHint("Does a trigger write to its own table? A WHEN condition can end that.")
	} else if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	s.frame, s.statement = f, txn.Statement{}
	defer func() { s.frame, s.statement = outer, f.aside }()
	err := run(f)
	if f.failure != nil && (err == nil || Passing(f.failure)) { // whatever the routine has made of it
		return f.failure
	}
	return err
}

// parameters returns the names of the parameters of the statement that is being planned. The frame may be nil.
func (f *Frame) parameters() []bind.Given {
	if f == nil {
		return nil
	}
	return f.given
}

// Context ends when the statement that called the routine is cancelled, or a listener's node is no longer the owner.
func (f *Frame) Context() context.Context { return f.session.ctx }

// Routine returns what is running.
func (f *Frame) Routine() *catalog.Routine { return f.routine.Routine }

// Limit makes the frame's statements end with ctx too, until release is called.
func (f *Frame) Limit(ctx context.Context) (release func()) {
	s, outer := f.session, f.session.ctx
	if ctx.Done() == nil || ctx.Done() == outer.Done() {
		return func() {}
	}
	both, cancel := context.WithCancelCause(outer)
	stop := context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })
	s.ctx = both
	return func() {
		stop()
		cancel(nil)
		s.ctx = outer
	}
}

// Session returns the session that the routine is running in. Its own ways to run a statement must not be used.
func (f *Frame) Session() *Session { return f.session }

// Fail makes the frame fail, and every later statement of it.
func (f *Frame) Fail(err error) {
	if f.failure == nil {
		f.failure = err
	}
}

// Prepare is that of a session, for a statement of the routine. The node is up to date, or the routine would not run.
func (f *Frame) Prepare(statement sql.Statement, types []value.Type) (*Prepared, error) {
	if f.failure != nil {
		return nil, errInFailedBlock
	} else if err := checkNested(statement, f.hooked); err != nil {
		return nil, err
	}
	planned, err := f.session.newPlan(statement, types)
	if err != nil {
		return nil, err
	} else if planned != nil {
		types = planned.statement.Params
	}
	return &Prepared{Params: types, statement: statement, planned: planned}, nil
}

// Run runs a statement that the frame's Prepare has given, and returns its count. Yield may be nil.
func (f *Frame) Run(p *Prepared, args []value.Value, yield func([]value.Value) error) (count int64, err error) {
	s := f.session
	switch {
	case f.failure != nil:
		return 0, errInFailedBlock
	case s.ctx.Err() != nil:
		err = context.Cause(s.ctx)
	default:
		err = checkNested(p.statement, f.hooked)
	}
	if err == nil {
		err = s.authorize(p.statement)
	}
	if err == nil && p.spreads() {
		err = f.aside.Flush()
	}
	var outcome Outcome
	if err == nil {
		outcome, err = s.performHere(p, args, &frameClient{f.client, yield})
	}
	f.Fail(err)
	return outcome.Rows, err
}

// checkNested reports whether a routine may run a statement. What belongs to a connection, it may not.
func checkNested(statement sql.Statement, hooked bool) error {
	switch statement.(type) {
	case *sql.Query, *sql.Insert, *sql.Update, *sql.Delete, *sql.SetVariable, *sql.CallProcedure:
		return nil
	case nil:
		return sqlerr.New(sqlerr.SyntaxError, "the statement is empty")
	case *sql.Begin, *sql.Commit, *sql.Rollback, *sql.Savepoint, *sql.Release, *sql.RollbackTo:
		return sqlerr.Unsupported("%s in a routine", verbOf(statement)).WithDetail("A routine runs within one transaction.")
	case *sql.Copy, *sql.Explain, *sql.Subscribe, *sql.Declare, *sql.Fetch, *sql.Acknowledge, *sql.Close, *sql.LockTable,
		*sql.Set, *sql.Reset, *sql.Show, *sql.Discard, *sql.Prepare, *sql.Execute, *sql.Deallocate,
		*sql.AdvanceClock, *sql.Checkpoint, *sql.Backup, *sql.Vacuum:
		return sqlerr.Unsupported("%s in a routine", verbOf(statement))
	}
	if hooked {
		return sqlerr.Unsupported("%s in a trigger or a listener", verbOf(statement)).WithDetail("They cannot change definitions.")
	}
	return nil
}

func verbOf(statement sql.Statement) string {
	return strings.ToUpper(strings.Fields(statement.SQL())[0])
}

// frameClient takes the output of a routine's statement.
type frameClient struct {
	Client
	yield rowFunc
}

func (c *frameClient) Row(row []value.Value) error {
	if c.yield == nil {
		return nil
	}
	return c.yield(row)
}

// during adds a line to what an error says was going on. Its position is in a text that the client has not sent.
func during(err error, format string, args ...any) error {
	if err == nil || Passing(err) { // some of which are known by their identity
		return err
	}
	placed := *sqlerr.From(err)
	placed.Position, placed.Where = 0, strings.TrimPrefix(placed.Where+"\n"+fmt.Sprintf(format, args...), "\n")
	return &placed
}
