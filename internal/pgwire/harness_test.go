package pgwire

import (
	"context"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/session"
)

// hangTime turns a test that would wait for ever into one that fails.
const hangTime = time.Minute

type testServer struct {
	*Server
	t       testing.TB
	address *net.TCPAddr
	open    func() (net.Conn, error)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t testing.TB, config Config) *testServer {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	s := serveDatabase(t, config, session.Config{}, listener)
	s.address = listener.Addr().(*net.TCPAddr)
	s.open = func() (net.Conn, error) { return net.Dial("tcp", s.address.String()) }
	return s
}

func serveDatabase(t testing.TB, config Config, database session.Config, listener net.Listener) *testServer {
	db, err := session.Open(database)
	check(t, err)
	check(t, db.Ready(t.Context()))
	server, served := NewServer(db, config), make(chan error)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		check(t, server.Close())
		check(t, <-served)
		check(t, db.Close())
	})
	return &testServer{Server: server, t: t}
}

func (s *testServer) url() string { return "postgres://test@" + s.address.String() + "/test" }

func (s *testServer) pgx(options string) *pgx.Conn {
	conn, err := pgx.Connect(s.t.Context(), s.url()+options)
	check(s.t, err)
	s.t.Cleanup(func() { conn.Close(context.Background()) })
	return conn
}

// rawClient sends single messages, and reads the replies as a transcript.
type rawClient struct {
	t        testing.TB
	conn     net.Conn
	frontend *pgproto3.Frontend
	key      pgproto3.BackendKeyData
}

func (s *testServer) dial() *rawClient {
	conn, err := s.open()
	check(s.t, err)
	check(s.t, conn.SetDeadline(time.Now().Add(hangTime)))
	s.t.Cleanup(func() { conn.Close() })
	return &rawClient{t: s.t, conn: conn, frontend: pgproto3.NewFrontend(conn, conn)}
}

func startupMessage() *pgproto3.StartupMessage {
	return &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "test"}}
}

// connect returns a client that has run the setup statements.
func (s *testServer) connect(setup ...string) *rawClient {
	c := s.dial()
	c.send(startupMessage())
	c.awaitReady()
	for _, text := range setup {
		c.send(query(text))
		c.awaitReady()
	}
	return c
}

func (c *rawClient) awaitReady() {
	c.t.Helper()
	for reply := ""; !strings.HasPrefix(reply, "ready"); {
		if reply = c.receive(); reply == "end" || strings.HasPrefix(reply, "ERROR") || strings.HasPrefix(reply, "FATAL") {
			c.t.Fatal(reply)
		}
	}
}

func (c *rawClient) send(messages ...pgproto3.FrontendMessage) *rawClient {
	for _, message := range messages {
		c.frontend.Send(message)
	}
	check(c.t, c.frontend.Flush())
	return c
}

func (c *rawClient) write(bytes string) *rawClient {
	_, err := c.conn.Write([]byte(bytes))
	check(c.t, err)
	return c
}

// expect reads as many replies as the transcript has, with "; " between them.
func (c *rawClient) expect(transcript string) {
	c.t.Helper()
	var got []string
	for want := range strings.SplitSeq(transcript, "; ") {
		if got = append(got, c.receive()); got[len(got)-1] != want {
			c.t.Fatalf("\n got %s\nwant %s", strings.Join(got, "; "), transcript)
		}
	}
}

func (c *rawClient) receive() string {
	message, err := c.frontend.Receive()
	if err != nil {
		return "end"
	}
	switch m := message.(type) {
	case *pgproto3.ReadyForQuery:
		return "ready " + string(m.TxStatus)
	case *pgproto3.CommandComplete:
		return string(m.CommandTag)
	case *pgproto3.DataRow:
		return fmt.Sprintf("%q", m.Values)
	case *pgproto3.CopyData:
		return fmt.Sprintf("%q", m.Data)
	case *pgproto3.ErrorResponse:
		return strings.TrimSuffix(fmt.Sprintf("%s %s at %d", m.Severity, m.Code, m.Position), " at 0")
	case *pgproto3.NoticeResponse:
		return m.Severity + " " + m.Code
	case *pgproto3.ParameterStatus:
		return m.Name + "=" + m.Value
	case *pgproto3.ParameterDescription:
		return fmt.Sprint("params ", m.ParameterOIDs)
	case *pgproto3.RowDescription:
		text := "fields"
		for _, f := range m.Fields {
			text += fmt.Sprintf(" %s:%d:%d", f.Name, f.DataTypeOID, f.Format)
		}
		return text
	case *pgproto3.BackendKeyData:
		c.key = *m
	}
	return strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
}

func query(text string) *pgproto3.Query { return &pgproto3.Query{String: text} }

// statement returns the messages that run a text once by the extended protocol, and then the others.
func statement(text string, more ...pgproto3.FrontendMessage) []pgproto3.FrontendMessage {
	return append([]pgproto3.FrontendMessage{&pgproto3.Parse{Query: text}, &pgproto3.Bind{}, &pgproto3.Execute{}}, more...)
}

var (
	syncMessage  = &pgproto3.Sync{}
	flushMessage = &pgproto3.Flush{}
)
