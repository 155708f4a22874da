package pgwire

import (
	"crypto/tls"
	"io"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/pgtest"
)

// startEncrypted returns a server that requires TLS, and the options with which a client checks its certificate.
func startEncrypted(t *testing.T) (server *testServer, options string) {
	certFile, keyFile := pgtest.Certificate(t)
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	check(t, err)
	config := Config{TLS: &tls.Config{Certificates: []tls.Certificate{pair}}, RequireTLS: true}
	return startServer(t, config), "?sslmode=verify-full&sslrootcert=" + certFile
}

// encrypt asks for TLS, and goes on in it.
func (c *rawClient) encrypt() *rawClient {
	answer := make([]byte, 1)
	if _, err := io.ReadFull(c.send(&pgproto3.SSLRequest{}).conn, answer); err != nil || answer[0] != 'S' {
		c.t.Fatal(answer, err)
	}
	c.conn = tls.Client(c.conn, &tls.Config{InsecureSkipVerify: true})
	c.frontend = pgproto3.NewFrontend(c.conn, c.conn)
	return c
}

func TestTLS(t *testing.T) {
	server, options := startEncrypted(t)
	server.dial().send(startupMessage()).expect("FATAL 28000; end")
	server.dial().send(&pgproto3.SSLRequest{}, startupMessage()).expect("FATAL 08P01; end")
	server.dial().encrypt().send(&pgproto3.SSLRequest{}).expect("FATAL 08P01; end")
	_, err := server.pgx(options).Exec(t.Context(), createTable)
	check(t, err)

	c := server.dial().encrypt().send(startupMessage())
	c.awaitReady()
	// The sleep is long enough for a watcher to start reading, which is then interrupted.
	c.send(query("SELECT pg_sleep(0.15)")).awaitReady()
	for _, canceller := range []*rawClient{server.dial(), server.dial().encrypt()} {
		c.send(query("SUBSCRIBE t")).expect(subscribed)
		canceller.send(&pgproto3.CancelRequest{ProcessID: c.key.ProcessID, SecretKey: c.key.SecretKey}).expect("end")
		c.expect("ERROR 57014; ready I")
	}
	check(t, server.Close())
	c.expect("FATAL 57P01; end")
}
