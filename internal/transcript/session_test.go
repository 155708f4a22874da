package transcript

import (
	"bytes"
	"io"
	"testing"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// embedded runs statements on sessions, with no protocol between.
type embedded struct {
	t        *testing.T
	config   session.Config
	db       *session.Database
	sessions map[string]*session.Session
	amend    func(sql.Statement) // may be nil
}

func openSession(t *testing.T, durable bool) database { return openEmbedded(t, durable) }

func openEmbedded(t *testing.T, durable bool) *embedded {
	e := &embedded{t: t, config: session.Config{ManualClock: true}}
	if durable {
		e.config.Storage.Dir = t.TempDir()
	}
	e.open()
	t.Cleanup(e.close)
	return e
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (e *embedded) open() {
	db, err := session.Open(e.config)
	must(e.t, err)
	e.db, e.sessions = db, map[string]*session.Session{}
}

func (e *embedded) close() {
	for _, s := range e.sessions {
		s.Close()
	}
	must(e.t, e.db.Close())
}

func (e *embedded) disconnect(connection string) {
	e.sessions[connection].Close()
	delete(e.sessions, connection)
}

func (e *embedded) restart() {
	e.close()
	e.open()
}

func (e *embedded) run(connection, text string) answer {
	if e.sessions[connection] == nil {
		s, err := e.db.Connect(nil)
		must(e.t, err)
		e.sessions[connection] = s
	}
	c := &collector{session: e.sessions[connection]}
	statements, err := sql.Parse(text)
	for i := 0; i < len(statements) && err == nil; i++ {
		if e.amend != nil {
			e.amend(statements[i])
		}
		err = c.execute(e.t, statements[i])
	}
	if err == nil {
		err = c.session.Sync()
	}
	if err != nil {
		c.session.Abort()
		failure := sqlerr.From(err)
		c.code, c.message = string(failure.Code), withHint(failure.Message, failure.Hint)
	}
	return c.answer
}

// collector keeps the answer to the last statement.
type collector struct {
	answer
	session *session.Session
	fields  []value.Field
}

func (c *collector) execute(t *testing.T, statement sql.Statement) error {
	prepared, err := c.session.Prepare(t.Context(), statement, nil)
	if err != nil {
		return err
	}
	portal, err := c.session.Bind("", prepared, nil)
	if err != nil {
		return err
	}
	c.fields, c.columns, c.rows = c.session.PortalFields(portal), nil, nil
	for _, field := range c.fields {
		c.columns = append(c.columns, field.Name)
	}
	outcome, err := c.session.Execute(t.Context(), portal, 0, c)
	c.tag = string(outcome.AppendTag(nil))
	return err
}

func (c *collector) Row(row []value.Value) error {
	texts := make([]string, len(row))
	for i, v := range row {
		if texts[i] = "NULL"; !v.IsNull() {
			texts[i] = string(value.AppendText(nil, v, c.fields[i].Type, c.session.Zone()))
		}
	}
	c.rows = append(c.rows, texts)
	return nil
}

func (c *collector) Notice(n *sqlerr.Error) { c.notices = append(c.notices, "NOTICE "+n.Message) }
func (c *collector) Flush() error           { return nil }
func (c *collector) CopyIn(bool, int) (io.Reader, error) {
	return nil, sqlerr.Unsupported("COPY in a transcript")
}
func (c *collector) CopyOut(bool, int) (io.Writer, error) {
	return nil, sqlerr.Unsupported("COPY in a transcript")
}

// backupTaker is a client that takes the output of COPY.
type backupTaker struct {
	collector
	bytes.Buffer
}

func (b *backupTaker) CopyOut(bool, int) (io.Writer, error) { return &b.Buffer, nil }

func (e *embedded) backup() *bytes.Buffer {
	s, err := e.db.Connect(nil)
	must(e.t, err)
	defer s.Close()
	statements, err := sql.Parse("BACKUP TO STDOUT")
	must(e.t, err)
	prepared, err := s.Prepare(e.t.Context(), statements[0], nil)
	must(e.t, err)
	portal, err := s.Bind("", prepared, nil)
	must(e.t, err)
	var backup backupTaker
	_, err = s.Execute(e.t.Context(), portal, 0, &backup)
	must(e.t, err)
	return &backup.Buffer
}
