package heddle

import (
	"context"
	"io/fs"
	"net"

	"github.com/heddledb/heddle/internal/httpapi"
	"github.com/heddledb/heddle/internal/loopback"
)

// WebConfig says what [DB.ServeWeb] serves, and to whom. The zero WebConfig serves the API to programs, and to no page.
type WebConfig struct {
	// Origins are the other sites whose pages may use the port, such as "https://app.example.com".
	Origins []string
	// Files are served from "/", to anybody. They may be nil.
	Files fs.FS
	// Started, unless it is nil, holds back all but the probes until it returns true.
	Started func() bool
}

// ServeWeb is [DB.Serve] for HTTP: statements, ingestion, subscriptions as server-sent events and on a WebSocket,
// and probes. Roles, passwords, TLS and the limit on connections apply as they do there.
func (db *DB) ServeWeb(ctx context.Context, listener net.Listener, config WebConfig) error {
	defer listener.Close()
	origins, err := httpapi.ParseOrigins(config.Origins)
	if err == nil && config.Started == nil { // else passwords may be yet to come
		err = loopback.Check(listener.Addr(), db.HasPasswords())
	}
	if err != nil || !db.startServing() {
		return public(err)
	}
	defer db.serving.Done()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(db.life, stop)()
	return httpapi.Serve(ctx, db.database, listener, httpapi.Config{
		Origins: origins, Console: config.Files, Started: config.Started,
		MaxConnections: db.wire.MaxConnections, TLS: db.wire.TLS, RequireTLS: db.wire.RequireTLS, Logger: db.wire.Logger,
	})
}
