package heddle

import (
	"context"
	"io"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// maxIdleConnections bounds the plans that are kept after a burst of concurrent calls.
	maxIdleConnections = 64
	// maxCachedStatements is more than a program has hot, yet bounds one that writes values into its SQL.
	maxCachedStatements = 256
	// maxCachedBytes leaves out of the cache a text so long that it is surely data, and will not come again.
	maxCachedBytes = 16 << 10
)

// connection is a session and the plans of its recent statements. One caller has it at a time.
type connection struct {
	session *session.Session
	cache   map[string]*statement
	client  client
	inTx    bool           // it is lent to a Tx
	frame   *session.Frame // if it runs the statements of a Routine, in another's session

	// The last subscription. Programs make thousands that are alike, which can share a plan or a scanner.
	subscription statement
	subscribed   subscribeCall
	changer      any // of its last listener
}

// statement is one parsed statement, as a connection runs it.
type statement struct {
	syntax   sql.Statement // nil if it is empty
	prepared *session.Prepared

	// The way from its rows into the type that was last asked for, which is a govalue.Scanner.
	scanner any
	scanned []value.Field
}

// use lends a clean connection to work, and commits what that has done unless it fails.
func (db *DB) use(work func(*connection) error) error {
	c, err := db.acquire()
	if err != nil {
		return err
	}
	defer db.database.Deliver()
	defer db.release(c)
	if err := work(c); err != nil {
		return err
	}
	if c.session.Status() != session.Idle {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "a transaction begun in SQL must end in the same call").
			WithHint("Use DB.Begin.")
	}
	return c.session.Sync()
}

func (db *DB) acquire() (*connection, error) {
	db.mu.Lock()
	if last := len(db.idle) - 1; last >= 0 {
		c := db.idle[last]
		db.idle[last], db.idle = nil, db.idle[:last]
		db.mu.Unlock()
		return c, nil
	}
	db.mu.Unlock()
	s, err := db.database.Connect(nil)
	if err != nil {
		return nil, err
	}
	s.Delivers = true
	return &connection{session: s, cache: map[string]*statement{}}, nil
}

// release takes a connection back, and rolls back and forgets whatever its caller left in it.
func (db *DB) release(c *connection) {
	c.session.Recycle()
	db.mu.Lock()
	defer db.mu.Unlock()
	if len(db.idle) < maxIdleConnections {
		db.idle = append(db.idle, c)
	}
}

// parse returns the statements of a text, of which there is at least one.
func (c *connection) parse(text string) ([]*statement, error) {
	parsed, err := sql.Parse(text)
	if err != nil {
		return nil, err
	}
	if len(parsed) == 0 {
		parsed = []sql.Statement{nil}
	}
	statements := make([]*statement, len(parsed))
	for i, syntax := range parsed {
		if _, endless := syntax.(*sql.Subscribe); endless {
			return nil, sqlerr.Unsupported("SUBSCRIBE as a statement").WithHint("Use the function Subscribe.")
		}
		statements[i] = &statement{syntax: syntax}
	}
	if len(statements) == 1 && len(text) <= maxCachedBytes {
		c.remember(text, statements[0])
	}
	return statements, nil
}

func (c *connection) remember(text string, s *statement) {
	for victim := range c.cache { // a random one, which a statement that is run often seldom is
		if len(c.cache) < maxCachedStatements {
			break
		}
		delete(c.cache, victim)
	}
	c.cache[text] = s
}

// one returns the only statement of a text.
func (c *connection) one(text string) (*statement, error) {
	if s := c.cache[text]; s != nil {
		return s, nil
	}
	statements, err := c.parse(text)
	if err != nil {
		return nil, err
	}
	if len(statements) > 1 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "only Exec without arguments takes several statements").
			At(statements[1].syntax.Position())
	}
	return statements[0], nil
}

// prepare gives a statement a plan and parameter types that suit the catalog as it is now.
func (c *connection) prepare(ctx context.Context, s *statement) (err error) {
	if c.inTx {
		switch s.syntax.(type) {
		case *sql.Begin, *sql.Commit, *sql.Rollback:
			return sqlerr.New(sqlerr.ActiveSQLTransaction, "a Tx cannot be begun or ended in SQL").
				At(s.syntax.Position()).WithHint("Use Tx.Commit or Tx.Rollback.")
		}
	}
	switch {
	case s.prepared != nil && !c.session.Stale(s.prepared):
	case c.frame != nil:
		s.prepared, err = c.frame.Prepare(s.syntax, nil)
	default:
		s.prepared, err = c.session.Prepare(ctx, s.syntax, nil)
	}
	return err
}

// run runs a prepared statement, and gives its rows to row unless that is nil.
func (c *connection) run(ctx context.Context, s *statement, args []any, row func([]value.Value) error) (int64, error) {
	if ctx.Err() != nil {
		return 0, context.Cause(ctx)
	}
	c.client.row = row
	switch s.syntax.(type) {
	case *sql.Copy, *sql.Backup:
		if len(args) > 0 {
			c.client.stream, args = args[0], args[1:]
		}
	}
	defer func() { c.client.row, c.client.stream = nil, nil }()
	values, err := govalue.Arguments(make([]value.Value, 0, len(args)), args, s.prepared.Params, c.session.Zone())
	if err != nil {
		return 0, err
	} else if c.frame != nil {
		defer c.frame.Limit(ctx)()
		return c.frame.Run(s.prepared, values, row)
	}
	portal, err := c.session.Bind("", s.prepared, values)
	if err != nil {
		return 0, err
	}
	outcome, err := c.session.Execute(ctx, portal, 0, &c.client)
	return outcome.Rows, err
}

// exec runs the statements of a text, and returns the count of the last.
func (c *connection) exec(ctx context.Context, text string, args []any) (count int64, err error) {
	statements := []*statement{nil}
	if len(args) > 0 || c.cache[text] != nil {
		statements[0], err = c.one(text)
	} else {
		statements, err = c.parse(text)
	}
	for i := 0; i < len(statements) && err == nil; i++ {
		if err = c.prepare(ctx, statements[i]); err == nil {
			count, err = c.run(ctx, statements[i], args, nil)
		}
	}
	return count, err
}

// client is where the running statement's output goes. It implements session.Client.
type client struct {
	row    func([]value.Value) error
	stream any // of COPY
}

func (c *client) Row(row []value.Value) error {
	if c.row == nil {
		return nil
	}
	return c.row(row)
}

func (c *client) Flush() error         { return nil }
func (c *client) Notice(*sqlerr.Error) {}

func (c *client) CopyIn(bool, int) (io.Reader, error) {
	if r, ok := c.stream.(io.Reader); ok {
		return r, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "COPY FROM STDIN needs an io.Reader as its first argument")
}

func (c *client) CopyOut(bool, int) (io.Writer, error) {
	if w, ok := c.stream.(io.Writer); ok {
		return w, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "COPY TO STDOUT needs an io.Writer as its first argument")
}
