package httpapi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/ingest"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	// groupValues is how many values one statement takes: enough to hide a round trip to the owner, and quick to plan.
	groupValues = 512
	// maxInserts bounds the plans for a body whose records leave out ever new sets of columns.
	maxInserts = 256
	// maxConflicts is how often a load gives way to other transactions before it tells its client.
	maxConflicts = 5
)

// loader writes the records of a body in one transaction, by ordinary INSERTs of several rows each.
//
// Such a statement cannot say which of its rows is at fault, nor update one key twice. So if it fails, the transaction is
// begun again, and takes one row at a time from there on.
type loader struct {
	session *session.Session
	target  *catalog.Relation
	body    []byte
	options ingest.Options
	columns []ingest.Column
	writer  string // if there is an idempotency key

	// An upsert asks a partition for each key, while plain inserts travel together. So those are tried until a key is found taken.
	hopeful    bool
	singlyFrom int // the number of a record
	inserts    map[group]*session.Prepared
	result     result

	// The records in hand.
	group
	args []value.Value
	line int // of the last
}

// group is records that follow each other and have the same columns.
type group struct {
	given string // a byte for each column, 1 if they have it
	rows  int
}

var errRegroup = errors.New("the records must be written by other statements")

func newLoader(own *session.Session, target *catalog.Relation, body []byte, options ingest.Options) *loader {
	l := &loader{session: own, target: target, body: body, options: options, singlyFrom: math.MaxInt, inserts: map[group]*session.Prepared{}}
	l.hopeful = target.Partitioned()
	l.options.AllowMissing = true // constraints decide
	for _, c := range target.Columns {
		if c.Name != "" {
			l.columns = append(l.columns, ingest.Column{Name: c.Name, Type: c.Type})
		}
	}
	return l
}

func (l *loader) load(ctx context.Context) (receipt, error) {
	for conflicts := 0; ; {
		done, err := l.attempt(ctx)
		switch {
		case sqlerr.Is(err, sqlerr.AlreadyCommitted):
			return receipt{Repeated: true}, nil
		case errors.Is(err, errRegroup):
		case conflicts < maxConflicts && (sqlerr.Is(err, sqlerr.SerializationFailure) || sqlerr.Is(err, sqlerr.DeadlockDetected)):
			conflicts++
		default:
			return done, err
		}
		if err := l.command(ctx, "ROLLBACK"); err != nil {
			return receipt{}, err
		}
	}
}

func (l *loader) attempt(ctx context.Context) (done receipt, err error) {
	begin := "BEGIN"
	if l.writer != "" {
		begin += "; SET LOCAL heddle.writer = '" + l.writer + "'; SET heddle.sequence = 1"
	}
	if err := l.command(ctx, begin); err != nil {
		return done, err
	}
	reader := ingest.NewReader(bytes.NewReader(l.body), l.columns, l.options)
	row, given := make([]value.Value, len(l.columns)), make([]byte, len(l.columns))
	for l.group, l.args = (group{}), l.args[:0]; ; done.Rows++ {
		failure := reader.Read(row)
		for i := range given {
			if given[i] = 0; reader.Given(i) {
				given[i] = 1
			}
		}
		if failure != nil || string(given) != l.given || len(l.args) == 0 || len(l.args) >= groupValues || done.Rows > l.singlyFrom {
			if err := l.flush(ctx, done.Rows); err != nil {
				return done, err
			}
			l.given = string(given)
		}
		if errors.Is(failure, io.EOF) {
			done.Ignored = reader.Skipped()
			return done, l.command(ctx, "COMMIT")
		} else if failure != nil {
			return done, failure
		}
		for i, v := range row {
			if given[i] == 1 {
				l.args = append(l.args, v)
			}
		}
		l.rows, l.line = l.rows+1, reader.Line()
	}
}

// flush writes the records in hand, which end before the one that is next.
func (l *loader) flush(ctx context.Context, next int) error {
	if l.rows == 0 {
		return nil
	}
	p, err := l.insert(ctx)
	if err == nil {
		err = l.result.execute(ctx, l.session, p, l.args)
	}
	switch {
	case err == nil:
		l.rows, l.args = 0, l.args[:0]
		return nil
	case !ofTheData(err):
		return err
	case l.hopeful && sqlerr.Is(err, sqlerr.UniqueViolation):
		l.hopeful = false
		clear(l.inserts)
		return errRegroup
	case l.rows > 1:
		l.singlyFrom = next - l.rows
		return errRegroup
	}
	return &ingest.Error{Line: l.line, Cause: sqlerr.From(err)}
}

// ofTheData reports whether a record may have caused an error, and not the server, another transaction or a foreign table's source.
func ofTheData(err error) bool {
	return !session.Passing(err) && !slices.Contains([]sqlerr.Code{"08", "25", "55", "HD", "XX"}, sqlerr.From(err).Code[:2])
}

// insert returns the statement for the records in hand. For a role that may not update, it only inserts.
func (l *loader) insert(ctx context.Context) (p *session.Prepared, err error) {
	if p = l.inserts[l.group]; p != nil {
		return p, nil
	}
	var names, row []string
	var types []value.Type
	for i, column := range l.columns {
		if l.given[i] == 1 {
			names, types = append(names, sql.QuoteIdentifier(column.Name)), append(types, column.Type.Plain())
		}
	}
	var rows []string
	for i := range l.rows * len(names) {
		if row = append(row, fmt.Sprint("$", i+1)); len(row) == len(names) {
			rows, row = append(rows, "("+strings.Join(row, ", ")+")"), row[:0]
		}
	}
	text := "INSERT INTO " + l.target.Quoted()
	if names == nil {
		text += " DEFAULT VALUES"
	} else {
		text += " (" + strings.Join(names, ", ") + ") VALUES " + strings.Join(rows, ", ")
	}
	types = slices.Repeat(types, l.rows)
	if p, err = l.prepare(ctx, text+l.onConflict(names), types); sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
		p, err = l.prepare(ctx, text, types)
	}
	if len(l.inserts) == maxInserts {
		clear(l.inserts)
	}
	l.inserts[l.group] = p
	return p, err
}

// onConflict returns the clause that makes an INSERT of some columns an upsert, if they hold the primary key.
func (l *loader) onConflict(names []string) string {
	if l.hopeful || l.target.Kind != catalog.Table || !l.target.HasPrimaryKey() {
		return ""
	}
	var key, assignments []string
	for _, part := range l.target.Indexes[0].Parts {
		name := sql.QuoteIdentifier(l.target.Columns[part.Slot].Name)
		if key = append(key, name); !slices.Contains(names, name) {
			return ""
		}
	}
	for _, name := range names {
		if !slices.Contains(key, name) {
			assignments = append(assignments, name+" = excluded."+name)
		}
	}
	clause := " ON CONFLICT (" + strings.Join(key, ", ") + ") DO "
	if assignments == nil {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET " + strings.Join(assignments, ", ")
}

func (l *loader) prepare(ctx context.Context, text string, types []value.Type) (*session.Prepared, error) {
	statements, err := sql.Parse(text)
	if err != nil {
		return nil, err
	}
	return l.session.Prepare(ctx, statements[0], types)
}

func (l *loader) command(ctx context.Context, text string) error {
	for statement := range strings.SplitSeq(text, ";") {
		p, err := l.prepare(ctx, statement, nil)
		if err == nil {
			err = l.result.execute(ctx, l.session, p, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
