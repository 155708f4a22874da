package backtest

import (
	"context"
	"fmt"
	"io"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/terminal"
	"github.com/heddledb/heddle/internal/value"
)

// database is one in memory on the manual clock, with its only session. It is that session's client.
type database struct {
	store   *session.Database
	session *session.Session
	notices io.Writer
	clock   int64 // in microseconds since 1970

	// For the statement that is running.
	row      func([]value.Value)
	copyData io.Reader
}

func openDatabase(notices io.Writer) (*database, error) {
	store, err := session.Open(session.Config{ManualClock: true})
	if err != nil {
		return nil, err
	}
	s, err := store.Connect(nil)
	return &database{store: store, session: s, notices: notices}, err
}

func (db *database) close() {
	db.session.Close()
	_ = db.store.Close() // in memory it has nothing to lose
}

func (db *database) prepare(text string, types ...value.Type) (*session.Prepared, error) {
	parsed, err := sql.Parse(text)
	if err != nil {
		return nil, err
	}
	return db.session.Prepare(context.Background(), parsed[0], types) // alone, it never waits
}

// execute runs a statement, and leaves its transaction open.
func (db *database) execute(ctx context.Context, p *session.Prepared, args ...value.Value) error {
	portal, err := db.session.Bind("", p, args)
	if err == nil {
		_, err = db.session.Execute(ctx, portal, 0, db)
	}
	return err
}

// commit runs a statement as a transaction.
func (db *database) commit(ctx context.Context, p *session.Prepared, args ...value.Value) error {
	if err := db.execute(ctx, p, args...); err != nil {
		return err
	}
	return db.session.Sync()
}

// query passes each row of a query to yield.
func (db *database) query(ctx context.Context, text string, yield func([]value.Value)) error {
	p, err := db.prepare(text)
	if err != nil {
		return err
	}
	db.row = yield
	defer func() { db.row = nil }()
	return db.commit(ctx, p)
}

// find returns the relation that a name means in SQL.
func (db *database) find(name string) (*catalog.Relation, error) {
	subject, err := sql.ParseSubject(name)
	if err != nil || subject.Query != nil {
		return db.session.Find(sql.QualifiedName{Name: name})
	}
	return db.session.Find(subject.Name)
}

func shownName(r *catalog.Relation) string {
	if r.Schema == catalog.PublicSchema {
		return r.Name
	}
	return r.Schema + "." + r.Name
}

func (db *database) Row(row []value.Value) error {
	if db.row != nil {
		db.row(row)
	}
	return nil
}

func (db *database) Flush() error { return nil }

func (db *database) Notice(notice *sqlerr.Error) {
	fmt.Fprintln(db.notices, "notice:", terminal.Escape(notice.Message))
}

func (db *database) CopyIn(bool, int) (io.Reader, error) { return db.copyData, nil }

func (db *database) CopyOut(bool, int) (io.Writer, error) {
	return nil, sqlerr.Unsupported("COPY TO in a back-test").WithHint("Write the query alone, and its results are printed.")
}
