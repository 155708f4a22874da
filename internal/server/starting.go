package server

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"golang.org/x/sync/errgroup"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	// startingGrace is how long clients are left waiting for a server that is starting. Most starts are over by then.
	startingGrace = 3 * time.Second
	// Those who come later are strangers, and bounded in time and number.
	refusalTime = time.Second
	maxRefusals = 64
)

// turnAway answers clients with 57P03 after a time of grace, so that they go to another node. Once stop has returned, the
// port can be served.
func turnAway(port *net.TCPListener, secure *tls.Config, grace time.Duration) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var all errgroup.Group
	all.SetLimit(1 + maxRefusals)
	all.Go(func() error {
		bell.Pause(ctx, grace)
		for ctx.Err() == nil {
			conn, err := port.Accept()
			if err != nil {
				break // unless that was stop, clients wait as before
			}
			all.Go(func() error { return refuse(conn, secure) })
		}
		return nil
	})
	return sync.OnceFunc(func() {
		cancel()
		_ = port.SetDeadline(time.Now()) // it fails only once the port is closed
		_ = all.Wait()                   // a client's failure is its own
		_ = port.SetDeadline(time.Time{})
	})
}

func refuse(conn net.Conn, secure *tls.Config) error {
	defer conn.Close()
	err := conn.SetDeadline(time.Now().Add(refusalTime))
	for err == nil {
		backend := pgproto3.NewBackend(conn, conn)
		var message pgproto3.FrontendMessage
		if message, err = backend.ReceiveStartupMessage(); err != nil {
			break
		}
		if _, starts := message.(*pgproto3.StartupMessage); starts {
			backend.Send(&pgproto3.ErrorResponse{
				Severity: "FATAL", SeverityUnlocalized: "FATAL", Code: string(sqlerr.CannotConnectNow),
				Message: "the database system is starting up",
			})
			return backend.Flush()
		} else if _, asks := message.(*pgproto3.SSLRequest); asks && secure != nil {
			_, err = conn.Write([]byte{'S'})
			conn, secure = tls.Server(conn, secure), nil
		} else {
			_, err = conn.Write([]byte{'N'})
		}
	}
	return err
}
