package server

import (
	"bufio"
	"context"
	"errors"
	"io"
	"log/slog"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle"
)

// running is a server whose output and log can be read as one.
type running struct {
	t     *testing.T
	lines chan string
	stop  func()
}

func run(t *testing.T, dir, name, join string) *running {
	reader, writer := io.Pipe()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	config := Config{SQLAddress: "127.0.0.1:0", HTTPAddress: "127.0.0.1:0", AdminPassword: "barley", Database: heddle.Config{
		Dir: dir, Name: name, Logger: slog.New(slog.NewTextHandler(writer, nil)),
		Cluster: &heddle.Cluster{Listen: "127.0.0.1:0", Join: []string{join}, Secret: []byte("0123456789abcdef")},
	}}
	r := &running{t: t, lines: make(chan string, 1000)}
	var all sync.WaitGroup
	all.Go(func() {
		if err := Run(ctx, config, writer); err != nil {
			t.Error(err)
		}
		writer.Close()
	})
	all.Go(func() {
		defer close(r.lines)
		for scanner := bufio.NewScanner(reader); scanner.Scan(); {
			r.lines <- scanner.Text()
		}
	})
	r.stop = func() {
		cancel()
		all.Wait()
	}
	t.Cleanup(r.stop)
	return r
}

// await returns the SQL address in the next line that has one, which must have the text too.
func (r *running) await(text string) string {
	r.t.Helper()
	for line := range r.lines {
		if match := regexp.MustCompile(`sql=(\S+)`).FindStringSubmatch(line); match != nil {
			if !strings.Contains(line, text) {
				r.t.Fatalf("got %q, want %q", line, text)
			}
			return match[1]
		}
	}
	r.t.Fatalf("the server ended before it said %q", text)
	return ""
}

// ask returns the first value of the last result, or the SQLSTATE.
func ask(t *testing.T, address, password, text string) string {
	t.Helper()
	var results []*pgconn.Result
	conn, err := pgconn.Connect(t.Context(), "postgres://heddle:"+password+"@"+address+"?sslmode=disable")
	if err == nil {
		defer conn.Close(t.Context())
		results, err = conn.Exec(t.Context(), text).ReadAll()
	}
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	must(t, err)
	return string(results[len(results)-1].Rows[0][0])
}

func TestRestartInAMinority(t *testing.T) {
	dirs := []string{t.TempDir(), t.TempDir()}
	// With no name of its own, a node is called by the address of its cluster port.
	port := func(sql string) string {
		return ask(t, sql, "barley", "SELECT name FROM heddle.nodes WHERE name <> 'second'")
	}
	first := run(t, dirs[0], "", "127.0.0.1:0")
	sql := first.await("heddle ready")
	if got := ask(t, sql, "barley", "CREATE TABLE t AS SELECT 'kept' AS a; TABLE t"); got != "kept" {
		t.Fatal(got)
	}
	second := run(t, dirs[1], "second", port(sql))
	second.await("heddle ready")
	second.stop()
	first.stop()

	first = run(t, dirs[0], "", "127.0.0.1:0")
	sql = first.await("only local reads")
	for _, c := range []struct{ password, text, want string }{
		{"barley", "SET heddle.reads = 'local'; TABLE t", "kept"},
		{"barley", "TABLE t", "57P03"},
		{"barley", "INSERT INTO t VALUES ('lost')", "57P03"},
		{"rye", "SELECT 1", "28P01"},
	} {
		if got := ask(t, sql, c.password, c.text); got != c.want {
			t.Errorf("%s: got %s, want %s", c.text, got, c.want)
		}
	}

	run(t, dirs[1], "second", port(sql))
	first.await("heddle ready")
}
