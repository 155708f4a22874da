package server

import (
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/pgtest"
)

func TestClientsAreTurnedAwayWhileStarting(t *testing.T) {
	port, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer port.Close()
	certFile, keyFile := pgtest.Certificate(t)
	secure, err := TLS(certFile, keyFile, slog.Default())
	must(t, err)
	stop := turnAway(port, secure, 0)
	defer stop()
	for _, mode := range []string{"disable", "require"} {
		for start := time.Now(); ; { // on a busy machine an attempt may run out of time
			_, err := pgconn.Connect(t.Context(), "postgres://"+port.Addr().String()+"?sslmode="+mode)
			if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == "57P03" {
				break
			} else if time.Since(start) > time.Minute {
				t.Fatalf("with sslmode=%s: %v", mode, err)
			}
		}
	}

	stop()
	client, err := net.Dial("tcp", port.Addr().String())
	must(t, err)
	defer client.Close()
	served, err := port.Accept()
	must(t, err)
	must(t, served.Close())
}
