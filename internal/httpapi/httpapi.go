// Package httpapi owns the server's HTTP port: its routes, who may use them, and the JSON that they speak. It reaches the
// data only through a session.
package httpapi

import (
	"cmp"
	"context"
	"crypto/tls"
	_ "embed"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/lobby"
	"github.com/heddledb/heddle/internal/loopback"
	"github.com/heddledb/heddle/internal/pgwire"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	maxHeaderBytes = 64 << 10 // room for a query in a URL
	// strangerTime is how long a client has to say who it is.
	strangerTime = 10 * time.Second
	// transferTime is how long one that has logged in has to send a body, or to take any one answer.
	transferTime = 2 * time.Minute
	idleTime     = 30 * time.Second
	// farewellTime is how long clients have to hear that the server is stopping.
	farewellTime = 2 * time.Second
)

var (
	errShutdown = sqlerr.New(sqlerr.AdminShutdown, "terminating connection due to administrator command")
	errStarting = sqlerr.New(sqlerr.CannotConnectNow, "the database system is starting up")
)

//go:embed openapi.json
var description []byte

// Config says how to serve. All may be left out.
type Config struct {
	Console fs.FS // served from /
	Origins Origins
	Started func() bool // until it returns true, only probes are answered

	MaxConnections int
	TLS            *tls.Config
	RequireTLS     bool
	Logger         *slog.Logger
}

type server struct {
	Config
	db       *session.Database
	loopback bool // no other machine can reach the port
	routes   *http.ServeMux
	refusals lobby.Refusals
	clients  atomic.Int64 // connections that have logged in

	life    context.Context // ends with errShutdown
	serving sync.RWMutex    // shared by the requests under way, and taken for good at the end
}

// Serve answers requests until ctx ends, and then returns nil once their sessions have ended. It closes the listener.
func Serve(ctx context.Context, db *session.Database, listener net.Listener, config Config) error {
	config.MaxConnections = cmp.Or(config.MaxConnections, pgwire.DefaultMaxConnections)
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	life, end := context.WithCancelCause(context.Background())
	s := &server{Config: config, db: db, loopback: loopback.Is(listener.Addr()), life: life}
	s.refusals.Logger = config.Logger
	s.route()
	web := &http.Server{
		Handler: s, MaxHeaderBytes: maxHeaderBytes, ReadTimeout: strangerTime, WriteTimeout: transferTime, IdleTimeout: idleTime,
		BaseContext: func(net.Listener) context.Context { return life },
		ConnContext: func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		ErrorLog:    slog.NewLogLogger(config.Logger.Handler(), slog.LevelError),
	}
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	err := web.Serve(&port{listener, s, lobby.New(maxStrangers, strangerGrace)})

	end(errShutdown)
	farewell, cancel := context.WithTimeout(context.Background(), farewellTime)
	defer cancel()
	_ = web.Shutdown(farewell) // Close sees to those that are left
	web.Close()
	s.serving.Lock()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (s *server) route() {
	s.routes = http.NewServeMux()
	s.routes.Handle("GET /healthz", probe(func() bool { return true }))
	s.routes.Handle("GET /readyz", probe(s.ready))
	s.routes.HandleFunc("GET /v1/openapi.json", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, description) })
	s.api(http.MethodPost, "/v1/sql", s.withSession(s.statement))
	s.api(http.MethodPost, "/v1/ingest/{name}", s.withSession(s.ingest))
	s.api(http.MethodGet, "/v1/subscribe", s.withSession(s.events))
	s.api(http.MethodGet, "/v1/live", s.live)
	metrics := s.db.Metrics()
	s.api(http.MethodGet, "/metrics", func(w http.ResponseWriter, r *http.Request) error {
		own, err := s.loginBasic(r) // it is no client, and so not in what it reads
		if err == nil {
			own.Close()
			metrics.ServeHTTP(w, r)
		}
		return err
	})
	s.routes.HandleFunc("/", s.console)
}

// handler answers a request, or returns what is wrong before it has written anything.
type handler func(http.ResponseWriter, *http.Request) error

func (s *server) api(method, path string, handle handler) {
	s.routes.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		err := s.checkOrigin(w, r)
		switch {
		case err != nil:
		case r.Method == http.MethodOptions:
			permit(w, method)
		case r.Method != method:
			w.Header().Set("Allow", method)
			err = refuse(http.StatusMethodNotAllowed, sqlerr.New(sqlerr.ProtocolViolation, "%s takes %s, not %s", path, method, r.Method))
		case s.Started != nil && !s.Started():
			err = errStarting
		case s.RequireTLS && !connOf(r).encrypted:
			err = errPlain
		default:
			err = handle(w, r)
		}
		if err != nil {
			replyError(w, r, err)
		}
	})
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !s.serving.TryRLock() {
		replyError(w, r, errShutdown)
		return
	}
	defer s.serving.RUnlock()
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := s.checkHost(r); err != nil {
		replyError(w, r, err)
		return
	}
	s.routes.ServeHTTP(w, r)
}

// consolePolicy lets the console load nothing from elsewhere, and no other page frame it.
const consolePolicy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

func (s *server) console(w http.ResponseWriter, r *http.Request) {
	switch {
	case s.RequireTLS && !connOf(r).encrypted:
		replyError(w, r, errPlain)
	case r.Method != http.MethodGet && r.Method != http.MethodHead || !s.hasFile(r.URL.Path):
		cause := sqlerr.New(sqlerr.ProtocolViolation, "there is no route %s %s", r.Method, r.URL.Path).WithHint("See /v1/openapi.json.")
		replyError(w, r, refuse(http.StatusNotFound, cause))
	default:
		w.Header().Set("Content-Security-Policy", consolePolicy)
		w.Header().Set("Cache-Control", "no-cache")
		http.FileServerFS(s.Console).ServeHTTP(w, r)
	}
}

func (s *server) hasFile(path string) bool {
	if s.Console == nil {
		return false
	}
	_, err := fs.Stat(s.Console, cmp.Or(path[1:], "."))
	return err == nil
}

func (s *server) ready() bool {
	now, cancel := context.WithCancel(s.life)
	cancel()
	return s.db.Ready(now) == nil && (s.Started == nil || s.Started())
}

// probe gives no reason, since anyone may ask, and an error can name files, addresses and data.
func probe(good func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !good() {
			http.Error(w, "not ready", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	}
}
