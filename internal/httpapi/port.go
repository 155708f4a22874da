package httpapi

import (
	"crypto/sha256"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/lobby"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// maxStrangers bounds the connections that have never logged in. They do not count as MaxConnections.
	maxStrangers  = 1024
	strangerGrace = time.Second
)

// port seats each connection in a lobby. It accepts no other while a new one waits for its place.
type port struct {
	net.Listener
	server    *server
	strangers *lobby.Lobby
}

func (p *port) Accept() (net.Conn, error) {
	raw, err := p.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &conn{Conn: raw, server: p.server, leave: p.strangers.Enter(raw)}, nil
}

// conn is a client's connection. As on the SQL port, the client chooses whether it is encrypted.
type conn struct {
	net.Conn
	server *server

	opened    sync.Once
	stream    net.Conn
	encrypted bool

	proof [sha256.Size]byte // of its last login, which spares it the work of checking the same password for each request

	mu      sync.Mutex
	leave   func() // the lobby, or the count of clients
	settled bool   // it has left the lobby
}

type connKey struct{}

func connOf(r *http.Request) *conn { return r.Context().Value(connKey{}).(*conn) }

// tlsHandshake is the first byte of TLS, and of no HTTP method.
const tlsHandshake = 0x16

func (c *conn) open() {
	if c.stream = c.Conn; c.server.TLS == nil {
		return
	}
	first := make([]byte, 1)
	n, _ := io.ReadFull(c.Conn, first) // the next read fails likewise
	c.stream = &replayed{c.Conn, first[:n]}
	if c.encrypted = first[0] == tlsHandshake; c.encrypted {
		config := c.server.TLS.Clone()
		config.NextProtos = []string{"http/1.1"}
		c.stream = tls.Server(c.stream, config)
	}
}

func (c *conn) Read(p []byte) (int, error) {
	c.opened.Do(c.open)
	return c.stream.Read(p)
}

func (c *conn) Write(p []byte) (int, error) {
	c.opened.Do(c.open)
	return c.stream.Write(p)
}

// CloseWrite lets a refusal reach a client that is still sending.
func (c *conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.leave()
	c.settled = true
	return c.Conn.Close()
}

// admit moves a connection that has logged in from the lobby to the count of clients.
func (c *conn) admit() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.settled {
		return nil
	}
	s := c.server
	if s.clients.Add(1) > int64(s.MaxConnections) {
		s.clients.Add(-1)
		return sqlerr.New(sqlerr.TooManyConnections, "sorry, too many clients already").
			WithDetail("The limit is %d connections.", s.MaxConnections)
	}
	c.leave()
	c.leave, c.settled = sync.OnceFunc(func() { s.clients.Add(-1) }), true
	return nil
}

// replayed is a connection whose first bytes have been looked at.
type replayed struct {
	net.Conn
	first []byte
}

func (r *replayed) Read(p []byte) (int, error) {
	if len(r.first) == 0 {
		return r.Conn.Read(p)
	}
	n := copy(p, r.first)
	r.first = r.first[n:]
	return n, nil
}
