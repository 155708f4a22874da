package sink

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/ledger"
	"github.com/heddledb/heddle/internal/session"
)

// Postgres writes behind to a table. Each batch is whole commits, and one transaction there, which holds its receipt.
type Postgres struct {
	Pace
	Config    *pgconn.Config
	Table     pgx.Identifier
	Deletes   bool // rows that leave the result leave the table
	Overwrite bool // the first copy may delete rows that it finds there
}

// writer is a Postgres with its connection.
type writer struct {
	Postgres
	*queue
	conn     *pgconn.PgConn
	table    string // quoted, with its schema
	receipts string // likewise
	theirs   receipt
	form     forms
}

// statement has its parameters as text, and leaves their types to the server, so that it checks them as its columns do.
type statement struct {
	sql  string
	args [][]byte
}

const (
	// statementsPerTrip keeps a round trip well within the timeout.
	statementsPerTrip = 1000
	// maxPasses is how often refused rows are tried again in one batch, since conflation may have put one before another
	// that it needs. Every other pass goes backwards, which serves for a chain of any length if it follows the order of the rows.
	maxPasses = 8
)

// Run is the sink's duty.
func (p Postgres) Run(ctx context.Context, post *session.Post) error {
	q, err := newQueue(post, p.Pace)
	if err != nil {
		return err
	}
	defer q.close()
	w := &writer{Postgres: p, queue: q}
	if w.conn, err = pgconn.ConnectConfig(ctx, p.Config); err != nil {
		return err
	}
	defer w.conn.Close(ctx) // which rolls back
	if err := w.findReceipt(ctx); err != nil {
		return err
	}
	inStep, err := q.reconcile(ctx, w.theirs)
	if err != nil {
		return err
	}
	events := q.Relation.Connector.Events
	if !inStep && events && q.settled.ID != "" {
		q.Fail(fmt.Errorf("%s is new or has been restored, and may lack events that were sent before", w.table))
	}
	for err = q.open(ctx, !inStep && !events); err == nil; {
		if err = q.fill(ctx); err == nil {
			err = w.deliver(ctx)
		}
	}
	return err
}

// findReceipt finds the table, and reads the last receipt from one beside it, which it makes if need be.
func (w *writer) findReceipt(ctx context.Context) error {
	var schema, name string
	var ready bool
	err := w.query(ctx, func(row [][]byte) { schema, name, ready = string(row[0]), string(row[1]), row[2] != nil },
		`SELECT nspname, relname, to_regclass(quote_ident(nspname) || '.heddle_sinks')
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1::text::regclass`, w.Table.Sanitize())
	if err != nil {
		return err
	}
	w.table, w.receipts = pgx.Identifier{schema, name}.Sanitize(), pgx.Identifier{schema, "heddle_sinks"}.Sanitize()
	w.form = newForms(w.table, w.Relation)
	if !ready {
		create := "CREATE TABLE IF NOT EXISTS " + w.receipts + " (sink text, target text, batch text, receipt text, PRIMARY KEY (sink, target))"
		alone := statement{sql: "SELECT pg_advisory_xact_lock(hashtext('heddle_sinks'))"} // IF NOT EXISTS fails in a race
		if err := w.run(ctx, alone, statement{sql: create}); err != nil {
			return fmt.Errorf("%s cannot be created to hold the position: %w", w.receipts, err)
		}
	}
	var text string
	err = w.query(ctx, func(row [][]byte) { text = string(row[0]) },
		"SELECT receipt FROM "+w.receipts+" WHERE sink = $1 AND target = $2", w.name(), w.table)
	if err != nil {
		return err
	}
	return decode(text, &w.theirs)
}

// deliver writes all that is held. Only if something is refused does it take the care to find out what.
func (w *writer) deliver(ctx context.Context) error {
	r := w.receiptFor(w.held)
	err := w.commit(ctx, &r, false)
	if refusal(err) != nil {
		if err = w.run(ctx, statement{sql: "ROLLBACK"}); err == nil {
			err = w.commit(ctx, &r, true)
		}
	}
	if err != nil {
		return explain(err)
	}
	w.theirs = r
	return w.settle(ctx, r, len(w.held))
}

func (w *writer) commit(ctx context.Context, r *receipt, careful bool) error {
	if err := w.begin(ctx, r.ID); err != nil {
		return err
	}
	writes, err := w.plan(ctx)
	if err != nil {
		return err
	}
	if careful {
		r.Letters, err = w.sift(ctx, writes)
	} else {
		for some := range slices.Chunk(writes, statementsPerTrip) {
			if err = w.run(ctx, w.form.statements(some)...); err != nil {
				break
			}
		}
	}
	if err != nil {
		return err
	} else if len(r.Letters) > 0 && w.Relation.Connector.DeadLetters == 0 {
		return r.Letters[0].Stuck()
	}
	store := "UPDATE " + w.receipts + " SET receipt = $3 WHERE sink = $1 AND target = $2"
	return w.run(ctx, statement{store, texts(w.name(), w.table, encode(r))}, statement{sql: "COMMIT"})
}

var errOvertaken = errors.New("its row in heddle_sinks has changed meanwhile")

// begin locks the receipt, if that is still the one that this writer knows. So of two writers only one commits a batch.
// A commit that a crash could undo would lose events, and a writer that vanishes must not keep the lock for long.
func (w *writer) begin(ctx context.Context, id string) error {
	err := w.run(ctx, statement{sql: "BEGIN ISOLATION LEVEL READ COMMITTED"},
		statement{sql: "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'"},
		statement{
			"SELECT set_config('idle_in_transaction_session_timeout', $1, true), set_config('statement_timeout', $1, true)",
			texts(fmt.Sprint(w.Timeout.Milliseconds())),
		})
	if err != nil {
		return err
	}
	claim, args := "INSERT INTO "+w.receipts+" VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", []string{w.name(), w.table, id}
	if w.theirs.ID != "" {
		claim, args = "UPDATE "+w.receipts+" SET batch = $3 WHERE sink = $1 AND target = $2 AND batch = $4", append(args, w.theirs.ID)
	}
	claimed := false
	if err := w.query(ctx, func([][]byte) { claimed = true }, claim+" RETURNING 1", args...); err != nil || claimed {
		return err
	}
	return errOvertaken
}

// sift makes the writes that the server will take, and returns the others as letters.
func (w *writer) sift(ctx context.Context, writes []write) (letters []ledger.Letter, err error) {
	if err := w.run(ctx, statement{sql: "SET CONSTRAINTS ALL IMMEDIATE"}); err != nil {
		return nil, err
	}
	for pass := 1; ; pass++ {
		var refused []write
		for some := range slices.Chunk(writes, statementsPerTrip) {
			if refused, err = w.bisect(ctx, refused, some); err != nil {
				return nil, err
			}
		}
		stuck := len(refused) == len(writes)
		if writes = refused; stuck || pass == maxPasses || w.Relation.Connector.Events { // which are in their true order
			break
		}
		slices.Reverse(writes)
	}
	for _, refused := range writes {
		reason := strings.TrimSpace(refused.cause.Message + "\n" + refused.cause.Detail)
		letters = append(letters, w.letter(refused.change, refused.cause.Code, reason))
	}
	return letters, nil
}

// bisect makes some writes, and appends to refused those that it cannot.
func (w *writer) bisect(ctx context.Context, refused, writes []write) ([]write, error) {
	release := statement{sql: "RELEASE attempt"}
	err := w.run(ctx, slices.Concat([]statement{{sql: "SAVEPOINT attempt"}}, w.form.statements(writes), []statement{release})...)
	cause := refusal(err)
	if cause == nil {
		return refused, err
	}
	if err := w.run(ctx, statement{sql: "ROLLBACK TO attempt"}, release); err != nil {
		return nil, err
	}
	if len(writes) == 1 {
		writes[0].cause = cause
		return append(refused, writes[0]), nil
	}
	if refused, err = w.bisect(ctx, refused, writes[:len(writes)/2]); err != nil {
		return nil, err
	}
	return w.bisect(ctx, refused, writes[len(writes)/2:])
}

// refusal returns an error that is a row's own fault: bad data, a constraint, a view's check, a size, or a trigger's RAISE.
func refusal(err error) *pgconn.PgError {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && slices.Contains([]string{"22", "23", "44", "54", "P0"}, e.Code[:min(2, len(e.Code))]) {
		return e
	}
	return nil
}

func explain(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok && e.Code == "42P10" {
		return fmt.Errorf("the table needs a primary key or a unique index on just the columns of the sink's key: %w", err)
	}
	return err
}

// run runs statements in one round trip. None stays prepared, so each follows changes of the table, and any pooler will do.
func (w *writer) run(ctx context.Context, statements ...statement) error {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	pipeline := w.conn.StartPipeline(ctx)
	for i, s := range statements {
		if i == 0 || s.sql != statements[i-1].sql {
			pipeline.SendPrepare("", s.sql, nil)
		}
		pipeline.SendQueryPrepared("", s.args, nil, nil)
	}
	return errors.Join(pipeline.Sync(), pipeline.Close())
}

// query passes each row to a function, which must not keep it.
func (w *writer) query(ctx context.Context, each func(row [][]byte), sql string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, w.Timeout)
	defer cancel()
	rows := w.conn.ExecParams(ctx, sql, texts(args...), nil, nil, nil)
	for rows.NextRow() {
		each(rows.Values())
	}
	_, err := rows.Close()
	return err
}

func texts(all ...string) (args [][]byte) {
	for _, text := range all {
		args = append(args, []byte(text))
	}
	return args
}
