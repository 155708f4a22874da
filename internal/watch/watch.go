// Package watch owns "heddle watch": it subscribes to a query on a server, and shows the result as a live table or
// the changes as JSON Lines. It reaches the database only through the PostgreSQL protocol.
package watch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/remote"
	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/terminal"
)

// The operations that a subscription reports.
const (
	opInsert = "insert"
	opDelete = "delete"
	opBefore = "before"
	opUpdate = "update"
	opReset  = "reset"
	opCommit = "commit"
)

// Query is something to watch.
type Query struct {
	text   string
	parsed *sql.Query
	target string // how SUBSCRIBE names it
}

// Parse reads a query, or the name of a table or view.
func Parse(text string) (Query, error) {
	subject, err := sql.ParseSubject(text)
	if err != nil {
		return Query{}, &script.Failure{Statement: script.Statement{Text: text}, Cause: sqlerr.From(err)}
	}
	text, _, _ = sql.Cut(text)
	if subject.Query == nil {
		return Query{text, new(sql.Query), " " + text + "\n"}, nil
	}
	return Query{text, subject.Query, "(" + text + "\n)"}, nil
}

// display shows a subscription.
type display interface {
	// show takes one of its rows, whose columns it may not keep.
	show(position, op string, columns [][]byte) error
	close() error
}

// Run shows the query on out until ctx ends, which is no error. An interval above zero conflates its changes.
func Run(ctx context.Context, conn *pgconn.PgConn, query Query, interval time.Duration, out io.Writer) error {
	const verb = "SUBSCRIBE"
	options := "markers = true"
	if interval > 0 {
		options += fmt.Sprintf(", interval = '%d microseconds'", interval.Microseconds())
	}
	rows := conn.ExecParams(ctx, verb+query.target+" WITH ("+options+")", nil, nil, nil, nil)
	if err := showAll(rows, query, out); err != nil {
		return err
	}
	if _, err := rows.Close(); err != nil && ctx.Err() == nil {
		if sent, ok := errors.AsType[*pgconn.PgError](err); ok {
			sent.Position -= int32(len(verb) + 1) // to count from the start of the user's text
		}
		return remote.Failure(script.Statement{Text: query.text}, err)
	}
	return nil
}

func showAll(rows *pgconn.ResultReader, query Query, out io.Writer) (err error) {
	if !rows.NextRow() { // even an empty result starts with a commit, so this is a failure, which Close reports
		return nil
	}
	var d display
	if screen := terminal.OpenScreen(out); screen != nil {
		d = newLiveTable(screen, query, rows.FieldDescriptions()[2:])
	} else {
		d = newJSONLines(out, rows.FieldDescriptions()[2:])
	}
	for more := true; more; more = err == nil && rows.NextRow() {
		row := rows.Values()
		err = d.show(string(row[0]), string(row[1]), row[2:])
	}
	return cmp.Or(err, d.close())
}
