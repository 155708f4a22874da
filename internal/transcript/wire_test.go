package transcript

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/pgwire"
)

// remote runs statements over the protocol.
type remote struct {
	t           *testing.T
	config      *pgconn.Config
	connections map[string]*pgconn.PgConn
	notices     []string
}

// served is a remote with a Heddle of its own.
type served struct {
	remote
	behind *embedded
	server *pgwire.Server
}

func openWire(t *testing.T, durable bool) database {
	s := &served{remote: remote{t: t}, behind: openEmbedded(t, durable)}
	s.serve()
	t.Cleanup(s.stop)
	return s
}

func (s *served) serve() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(s.t, err)
	server := pgwire.NewServer(s.behind.db, pgwire.Config{})
	go func() { _ = server.Serve(listener) }()
	s.server = server
	s.point("postgres://heddle@" + listener.Addr().String() + "/heddle?sslmode=disable")
}

func (s *served) stop() {
	s.hangUp()
	must(s.t, s.server.Close())
}

func (s *served) restart() {
	s.stop()
	s.behind.restart()
	s.serve()
}

func openPostgres(t *testing.T, _ bool) database {
	admin, r := &remote{t: t}, &remote{t: t}
	admin.point(*postgres)
	r.point(*postgres)
	r.config.Database = "transcript_" + strings.ToLower(rand.Text())
	if a := admin.run("", "CREATE DATABASE "+r.config.Database+" TEMPLATE template0 LOCALE 'C' ENCODING 'UTF8'"); a.code != "" {
		t.Fatal(a.message)
	}
	t.Cleanup(func() {
		r.hangUp()
		admin.run("", "DROP DATABASE "+r.config.Database+" WITH (FORCE)")
		admin.hangUp()
	})
	return r
}

func (r *remote) point(url string) {
	config, err := pgconn.ParseConfig(url)
	must(r.t, err)
	config.RuntimeParams = map[string]string{"timezone": "UTC"}
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { r.notices = append(r.notices, "NOTICE "+n.Message) }
	r.config, r.connections = config, map[string]*pgconn.PgConn{}
}

func (r *remote) hangUp() {
	for _, c := range r.connections {
		must(r.t, c.Close(context.Background()))
	}
	clear(r.connections)
}

// disconnect returns once the server has hung up too, and so has closed the session.
func (r *remote) disconnect(connection string) {
	c := r.connections[connection]
	c.Frontend().Send(&pgproto3.Terminate{})
	must(r.t, c.Frontend().Flush())
	_, _ = io.Copy(io.Discard, c.Conn())
	must(r.t, c.Conn().Close())
	delete(r.connections, connection)
}

func (r *remote) restart() { r.hangUp() }

func (r *remote) run(connection, text string) (a answer) {
	ctx := context.Background()
	if r.connections[connection] == nil {
		c, err := pgconn.ConnectConfig(ctx, r.config)
		must(r.t, err)
		r.connections[connection] = c
	}
	results, err := r.connections[connection].Exec(ctx, text).ReadAll()
	a.notices, r.notices = r.notices, nil
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		a.code, a.message = failure.Code, withHint(failure.Message, failure.Hint)
		return a
	}
	must(r.t, err)
	last := results[len(results)-1]
	a.tag = last.CommandTag.String()
	for _, field := range last.FieldDescriptions {
		a.columns = append(a.columns, field.Name)
	}
	for _, row := range last.Rows {
		texts := make([]string, len(row))
		for i, v := range row {
			if texts[i] = string(v); v == nil {
				texts[i] = "NULL"
			}
		}
		a.rows = append(a.rows, texts)
	}
	return a
}
