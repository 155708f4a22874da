package server

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/heddledb/heddle/internal/lobby"
)

// No client of the HTTP port proves who it is, so all are bounded as strangers.
const (
	httpConnections = 256
	httpGrace       = 250 * time.Millisecond // a probe's request follows its connection at once
	httpRequestTime = 10 * time.Second
	httpIdleTime    = 30 * time.Second
	httpHeaderBytes = 16 << 10
)

func serveHTTP(ctx context.Context, handler http.Handler, listener net.Listener) error {
	server := &http.Server{
		Handler: handler, MaxHeaderBytes: httpHeaderBytes, ConnState: seatIn(lobby.New(httpConnections, httpGrace)),
		ReadTimeout: httpRequestTime, WriteTimeout: httpRequestTime, IdleTimeout: httpIdleTime,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// seatIn keeps each connection in a lobby. The server accepts no other while a new one waits for its place.
func seatIn(strangers *lobby.Lobby) func(net.Conn, http.ConnState) {
	var seated sync.Map // the way to leave, by connection
	return func(conn net.Conn, state http.ConnState) {
		switch state {
		case http.StateNew:
			seated.Store(conn, strangers.Enter(conn))
		case http.StateClosed, http.StateHijacked:
			leave, _ := seated.LoadAndDelete(conn)
			leave.(func())()
		}
	}
}
