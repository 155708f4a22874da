package query_test

import (
	"context"
	"errors"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/pgwire"
	"github.com/heddledb/heddle/internal/session"
)

// serve starts Heddle in memory, and returns its URL.
func serve(t testing.TB) string {
	t.Helper()
	db, err := session.Open(session.Config{})
	if err != nil {
		t.Fatal(err)
	}
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server, served := pgwire.NewServer(db, pgwire.Config{}), make(chan error)
	go func() { served <- server.Serve(listener) }()
	t.Cleanup(func() {
		if err := errors.Join(server.Close(), <-served, db.Close()); err != nil {
			t.Error(err)
		}
	})
	return "postgres://test@" + listener.Addr().String() + "/test?sslmode=disable"
}

type client struct {
	testing.TB
	conn *pgconn.PgConn
}

func connect(t testing.TB, url string) client {
	t.Helper()
	conn, err := pgconn.Connect(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	return client{t, conn}
}

// outcome is the result of a script's last statement, or its error.
type outcome struct {
	rows []string // the columns of each are joined by |
	tag  string   // or the SQLSTATE
	err  error
}

func (c client) run(sql string) (o outcome) {
	results, err := c.conn.Exec(c.Context(), sql).ReadAll()
	if err != nil {
		if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
			o.tag = failure.Code
		}
		o.err = err
		return o
	}
	last := results[len(results)-1]
	for _, row := range last.Rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = string(cell); cell == nil {
				cells[i] = "NULL"
			}
		}
		o.rows = append(o.rows, strings.Join(cells, "|"))
	}
	o.tag = last.CommandTag.String()
	return o
}

// expect runs a script that must succeed, and whose last statement must give the rows.
func (c client) expect(sql string, rows ...string) {
	c.Helper()
	if got := c.run(sql); got.err != nil || !slices.Equal(got.rows, rows) {
		c.Fatalf("%.300s\ngot %q, %v\nwant %q", sql, got.rows, got.err, rows)
	}
}
