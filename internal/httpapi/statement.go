package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/heddledb/heddle/internal/memory"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

const (
	maxStatementBytes = 16 << 20
	// maxResultBytes bounds a result, which is held until it is known to have no error.
	maxResultBytes = 64 << 20
	maxNotices     = 100
)

// call is SQL with its parameters.
type call struct {
	SQL    string            `json:"sql"`
	Params []json.RawMessage `json:"params"`
}

func (s *server) statement(w http.ResponseWriter, r *http.Request, own *session.Session) error {
	body, err := s.readBody(w, r, maxStatementBytes)
	if err != nil {
		return err
	}
	var c call
	if err = decode(body, &c); err == nil && c.SQL == "" {
		err = sqlerr.New(sqlerr.ProtocolViolation, "the request has no sql")
	}
	if err != nil {
		return sqlerr.From(err).WithHint(`Send {"sql": "SELECT $1::int", "params": [1]}.`)
	}
	result, err := s.run(r.Context(), own, c)
	if err != nil {
		return err
	} else if own.Status() != session.Idle {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "the transaction was rolled back, as it did not end in the request that began it").
			WithHint("End with COMMIT. A WebSocket keeps a transaction open between statements.")
	}
	reply(w, http.StatusOK, append(result.appendMembers([]byte("{")), "}\n"...))
	return nil
}

// run runs the statements of a call, as one transaction unless they say otherwise, and returns the result of the last.
func (s *server) run(ctx context.Context, own *session.Session, c call) (_ *result, err error) {
	defer func() { err = within(c.SQL, err) }()
	statements, err := sql.Parse(c.SQL)
	if err != nil {
		return nil, err
	} else if len(statements) == 0 {
		statements = []sql.Statement{nil}
	} else if len(statements) > 1 && len(c.Params) > 0 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "several statements cannot have parameters").At(statements[1].Position())
	}
	r := &result{memory: s.db.Memory()}
	for _, statement := range statements {
		if _, endless := statement.(*sql.Subscribe); endless {
			return nil, sqlerr.Unsupported("SUBSCRIBE as a statement").WithHint("Use /v1/subscribe, or subscribe on /v1/live.")
		}
		p, err := own.Prepare(ctx, statement, nil)
		if err != nil {
			return nil, err
		}
		args, err := arguments(c.Params, p.Params, own.Zone())
		if err != nil {
			return nil, err
		}
		if err := r.execute(ctx, own, p, args); err != nil {
			return nil, err
		}
	}
	return r, own.Sync()
}

// result holds what the last statement has given, and the notices of all. It is their session.Client.
type result struct {
	encoder
	memory  *memory.Gauge
	rows    []byte
	outcome session.Outcome
	notices []report
}

func (r *result) execute(ctx context.Context, own *session.Session, p *session.Prepared, args []value.Value) error {
	portal, err := own.Bind("", p, args)
	if err != nil {
		return err
	}
	r.fields, r.zone, r.rows = own.PortalFields(portal), own.Zone(), r.rows[:0]
	r.outcome, err = own.Execute(ctx, portal, 0, r)
	return err
}

func (r *result) appendMembers(dst []byte) []byte {
	dst = r.appendColumns(append(dst, `"columns":`...))
	dst = append(append(dst, `,"rows":[`...), r.rows...)
	dst = append(r.outcome.AppendTag(append(dst, `],"tag":"`...)), '"')
	if r.notices != nil {
		dst = appendJSON(append(dst, `,"notices":`...), r.notices)
	}
	return dst
}

func (r *result) Row(row []value.Value) error {
	room := cap(r.rows)
	r.rows = r.appendRow(appendComma(r.rows, len(r.rows)), func(slot int) value.Value { return row[slot] })
	if len(r.rows) > maxResultBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "the result is longer than %d MB", maxResultBytes>>20).
			WithHint("Read it in parts, or on the SQL port.")
	} else if cap(r.rows) > max(room, readStep) {
		return r.memory.Work()
	}
	return nil
}

func (r *result) Flush() error { return nil }

func (r *result) Notice(notice *sqlerr.Error) {
	if len(r.notices) < maxNotices {
		r.notices = append(r.notices, noticeOf(notice))
	}
}

func (r *result) CopyIn(bool, int) (io.Reader, error) {
	return nil, sqlerr.Unsupported("COPY FROM over HTTP").WithHint("Use /v1/ingest.")
}

func (r *result) CopyOut(bool, int) (io.Writer, error) {
	return nil, sqlerr.Unsupported("COPY TO or BACKUP over HTTP").WithHint("Use the SQL port.")
}
