package pgwire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const subscribed = "fields _pos:25:0 _op:25:0 a:23:0"

func TestStartup(t *testing.T) {
	server := startServer(t, Config{})
	c := server.dial().send(&pgproto3.GSSEncRequest{}, &pgproto3.SSLRequest{})
	answers := make([]byte, 2)
	if _, err := io.ReadFull(c.conn, answers); err != nil || string(answers) != "NN" {
		t.Fatal(answers, err)
	}
	c.send(&pgproto3.StartupMessage{ProtocolVersion: 3<<16 | 7, Parameters: map[string]string{
		"user": "test", "_pq_.x": "1", "options": `-c application_name=a\ b  --search-path=s -cTimeZone=GMT`, "TimeZone": "UTC",
	}}).expect("NegotiateProtocolVersion; AuthenticationOk")
	if c.awaitReady(); len(c.key.SecretKey) != 32 {
		t.Errorf("protocol 3.2 has a cancel key of %d bytes", len(c.key.SecretKey))
	}
	c.send(statement("SELECT current_setting('application_name'), current_setting('search_path'), current_setting('timezone')")...).
		expect(`ParseComplete; BindComplete; ["a b" "s" "UTC"]`)

	for code, parameters := range map[string]map[string]string{"42601": {"options": "-x"}, "42704": {"nonsense": "1"}} {
		server.dial().send(&pgproto3.StartupMessage{ProtocolVersion: 3 << 16, Parameters: parameters}).expect("FATAL " + code + "; end")
	}
	server.dial().send(&pgproto3.StartupMessage{ProtocolVersion: 2 << 16}).expect("FATAL 0A000; end")
	server.dial().write("GET / HTTP/1.1\r\n\r\n").expect("FATAL 08P01; end")
}

func TestBadFrames(t *testing.T) {
	server := startServer(t, Config{})
	for frame, code := range map[string]string{"?": "08P01", "Q\x00\x00\x00\x03": "08P01", "Q\x7f\x00\x00\x00SELECT": "54000"} {
		server.connect().write(frame).expect("FATAL " + code + "; end")
	}
}

func TestCancelAtTheConnectionLimit(t *testing.T) {
	server := startServer(t, Config{MaxConnections: 1})
	c := server.connect(createTable)
	server.dial().send(startupMessage()).expect("FATAL 53300; end")
	cancel := func(secret []byte) {
		server.dial().send(&pgproto3.CancelRequest{ProcessID: c.key.ProcessID, SecretKey: secret}).expect("end")
	}

	cancel(c.key.SecretKey) // finds nothing to cancel
	c.send(query("COPY t FROM STDIN")).expect("CopyInResponse")
	cancel(append([]byte{^c.key.SecretKey[0]}, c.key.SecretKey[1:]...))
	c.send(&pgproto3.CopyDone{}, query("SUBSCRIBE t")).expect("COPY 0; ready I; " + subscribed)
	cancel(c.key.SecretKey)
	c.expect("ERROR 57014; ready I")
	c.send(query("INSERT INTO t VALUES (1)"), &pgproto3.Terminate{}).expect("INSERT 0 1; ready I; end")
	server.connect()
}

func TestStrangersShutNobodyOut(t *testing.T) {
	server := startServer(t, Config{MaxConnections: 2, maxStrangers: 4, strangerGrace: time.Nanosecond})
	member := server.connect()
	var strangers []*rawClient
	for range 8 {
		strangers = append(strangers, server.dial())
	}
	server.connect("SELECT 1")
	member.send(query(createTable)).expect("CREATE TABLE; ready I")
	for _, stranger := range strangers[:5] {
		check(t, stranger.conn.SetDeadline(time.Now().Add(startupTime/2)))
		_, err := io.ReadAll(stranger.conn)
		check(t, err)
	}
	strangers[5].send(startupMessage()).expect("FATAL 53300")
}

func TestLocksEndWithTheirClient(t *testing.T) {
	const impatient = "SET idle_in_transaction_session_timeout = 20;"
	for name, leave := range map[string]func(*rawClient){
		"closes":           func(c *rawClient) { c.conn.Close() },
		"closes in a wait": func(c *rawClient) { c.send(query("INSERT INTO t VALUES (2)")).conn.Close() },
		"closes in a fetch": func(c *rawClient) {
			c.send(query("FETCH c WITH (timeout = '1 hour')"), &pgproto3.Terminate{}).conn.Close()
		},
		"idles": func(c *rawClient) { c.send(query(impatient)).expect("SET; ready T; FATAL 25P03; end") },
		"stalls in a COPY": func(c *rawClient) {
			c.send(query(impatient + "COPY t FROM STDIN")).expect("SET; CopyInResponse; FATAL 25P03")
		},
		"stalls in a frame": func(c *rawClient) {
			c.write("Q\x00\x00\x00\x32" + impatient + "\x00Q\x00\x00").expect("SET; ready T; FATAL 25P03")
		},
		"stops reading rows": func(c *rawClient) {
			c.send(query(impatient + "SELECT repeat('x', 100000) FROM generate_series(1, 100000)"))
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := startServer(t, Config{})
			other := server.connect(createTable, "BEGIN; INSERT INTO t VALUES (2)")
			leave(server.connect("DECLARE c CURSOR FOR SUBSCRIBE t", "BEGIN; INSERT INTO t VALUES (1)"))
			server.connect().send(query("INSERT INTO t VALUES (1)")).expect("INSERT 0 1; ready I")
			other.send(query("COMMIT")).expect("COMMIT; ready I")
		})
	}
}

func TestClose(t *testing.T) {
	server := startServer(t, Config{})
	idle, streaming := server.connect(createTable), server.connect()
	streaming.send(query("SUBSCRIBE t")).expect(subscribed)
	check(t, server.Close())
	idle.expect("FATAL 57P01; end")
	streaming.expect("FATAL 57P01; end")
}

// scriptedConn is a client that sends its bytes, takes any reply, and hangs up.
type scriptedConn struct {
	net.Conn
	script  io.Reader
	replies *bytes.Buffer
}

func (c scriptedConn) Read(p []byte) (int, error)  { return c.script.Read(p) }
func (c scriptedConn) Write(p []byte) (int, error) { return c.replies.Write(p) }

// FuzzMessages checks that whatever a client sends, it gets well-formed replies and no internal error.
func FuzzMessages(f *testing.F) {
	for _, messages := range [][]pgproto3.FrontendMessage{
		{&pgproto3.SSLRequest{}, &pgproto3.CancelRequest{SecretKey: []byte("1234")}},
		{startupMessage(), query("BEGIN; " + createTable + "; COPY t FROM STDIN"), &pgproto3.CopyData{Data: []byte("1\n")},
			&pgproto3.CopyDone{}, query("COPY t TO STDOUT BINARY"), &pgproto3.CopyFail{}, &pgproto3.FunctionCall{}},
		{startupMessage(), &pgproto3.Parse{Name: "s", Query: "SELECT $1, $2", ParameterOIDs: []uint32{1700, 1007}},
			&pgproto3.Describe{ObjectType: 'S', Name: "s"},
			&pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{make([]byte, 8), make([]byte, 12)}, ParameterFormatCodes: []int16{1}},
			&pgproto3.Execute{MaxRows: 1}, &pgproto3.Execute{}, &pgproto3.Close{ObjectType: 'P'}, flushMessage, syncMessage},
	} {
		var script []byte
		for _, message := range messages {
			script, _ = message.Encode(script)
		}
		f.Add(script)
	}
	server := startServer(f, Config{})
	f.Fuzz(func(t *testing.T, script []byte) {
		pipe, peer := net.Pipe()
		defer peer.Close()
		conn := scriptedConn{pipe, bytes.NewReader(script), new(bytes.Buffer)}
		newConnection(server.Server, conn, true, func() {}).serve()
		frontend := pgproto3.NewFrontend(bytes.NewReader(bytes.TrimLeft(conn.replies.Bytes(), "N")), nil)
		for {
			reply, err := frontend.Receive()
			if errors.Is(err, io.ErrUnexpectedEOF) {
				return
			}
			check(t, err)
			if e, ok := reply.(*pgproto3.ErrorResponse); ok && e.Code == "XX000" {
				t.Fatal(e.Message)
			}
		}
	})
}
