// Package pgwire owns the PostgreSQL protocol: connections, messages and their limits. It reaches the data only through
// a session, and holds no state of transactions, statements or cursors.
package pgwire

import (
	"cmp"
	"context"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/lobby"
	"github.com/heddledb/heddle/internal/loopback"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// DefaultMaxConnections stays below the usual limit of open files. An idle connection takes about 50 KB.
const DefaultMaxConnections = 4000

const (
	// patrolPeriod is how often the server looks for long statements. One is watched after one to two periods.
	patrolPeriod = 50 * time.Millisecond
	// acceptPause lets other connections end after Accept has failed, as it does when the process is out of files.
	acceptPause = 100 * time.Millisecond
	// maxStrangers bounds the connections that have no session yet. They do not count as MaxConnections.
	maxStrangers = 1024
	// strangerGrace is how long one of them keeps its place for sure: several round trips across the world.
	strangerGrace = 2 * time.Second
)

// keepAlive finds a client that has vanished without a word, and so frees its locks, within half a minute.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 3}

var errShutdown = sqlerr.New(sqlerr.AdminShutdown, "terminating connection due to administrator command")

// Config says how to serve.
type Config struct {
	MaxConnections int          // 0 is DefaultMaxConnections
	Logger         *slog.Logger // nil discards
	TLS            *tls.Config  // nil declines TLS
	RequireTLS     bool         // refuse a client that does not ask for it

	maxStrangers  int
	strangerGrace time.Duration
}

// Server serves a database over the PostgreSQL protocol.
type Server struct {
	db     *session.Database
	config Config

	strangers *lobby.Lobby
	refusals  lobby.Refusals

	life    context.Context // ends with errShutdown
	end     context.CancelCauseFunc
	running sync.WaitGroup

	mutex       sync.Mutex
	connections map[*connection]struct{}
	admitted    map[uint32]*connection // those that have a session, by its id
}

// NewServer returns a server, which must be closed before the database is.
func NewServer(db *session.Database, config Config) *Server {
	config.MaxConnections = cmp.Or(config.MaxConnections, DefaultMaxConnections)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	s := &Server{db: db, config: config, connections: map[*connection]struct{}{}, admitted: map[uint32]*connection{}}
	s.strangers = lobby.New(cmp.Or(config.maxStrangers, maxStrangers), cmp.Or(config.strangerGrace, strangerGrace))
	s.refusals.Logger = config.Logger
	s.life, s.end = context.WithCancelCause(context.Background())
	s.running.Go(s.patrol)
	return s
}

// Serve takes connections until the server is closed, and then returns nil. It closes the listener.
func (s *Server) Serve(listener net.Listener) error {
	defer listener.Close()
	defer context.AfterFunc(s.life, func() { listener.Close() })()
	for {
		conn, err := listener.Accept()
		switch {
		case err == nil:
			s.start(conn, loopback.Is(listener.Addr()) && loopback.Is(conn.RemoteAddr()))
		case s.life.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			s.config.Logger.Warn("cannot accept a connection", "error", err)
			time.Sleep(acceptPause)
		}
	}
}

// Close cancels all statements, tells each client why with 57P01, and returns once their sessions have ended.
// A commit that is under way finishes and is reported.
func (s *Server) Close() error {
	s.mutex.Lock()
	s.end(errShutdown)
	s.mutex.Unlock()
	s.each(func(c *connection) { c.socket.interruptRead() })
	hangUp := time.AfterFunc(farewellTime, func() { s.each(func(c *connection) { c.socket.conn.Close() }) })
	defer hangUp.Stop()
	s.running.Wait()
	return nil
}

func (s *Server) start(conn net.Conn, local bool) {
	if tcp, ok := conn.(*net.TCPConn); ok {
		if err := tcp.SetKeepAliveConfig(keepAlive); err != nil {
			s.config.Logger.Warn("cannot set TCP keepalive", "error", err)
		}
	}
	leaveLobby := s.strangers.Enter(conn)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.life.Err() != nil {
		leaveLobby()
		conn.Close()
		return
	}
	c := newConnection(s, conn, local, leaveLobby)
	s.connections[c] = struct{}{}
	s.running.Go(func() {
		c.serve()
		s.mutex.Lock()
		defer s.mutex.Unlock()
		delete(s.connections, c)
	})
}

// admit counts a connection against the limit, and lets cancel requests find it.
func (s *Server) admit(c *connection) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.admitted) >= s.config.MaxConnections {
		return sqlerr.New(sqlerr.TooManyConnections, "sorry, too many clients already").
			WithDetail("The limit is %d connections.", s.config.MaxConnections)
	}
	s.admitted[c.key.ProcessID] = c
	return nil
}

func (s *Server) dismiss(c *connection) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.admitted, c.key.ProcessID)
}

// cancel ends the running statement of a connection, unless the request has a wrong key for it.
func (s *Server) cancel(request *pgproto3.CancelRequest) (wrongKey bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	c := s.admitted[request.ProcessID]
	if c == nil || subtle.ConstantTimeCompare(c.key.SecretKey, request.SecretKey) != 1 {
		return c != nil
	}
	c.cancelStatement()
	return false
}

func (s *Server) each(visit func(*connection)) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	for c := range s.connections {
		visit(c)
	}
}

func (s *Server) patrol() {
	ticker := time.NewTicker(patrolPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			s.each(func(c *connection) { c.socket.patrol() })
		case <-s.life.Done():
			return
		}
	}
}
