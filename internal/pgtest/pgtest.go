//go:build unix

// Package pgtest owns the starting of a real PostgreSQL for tests and benchmarks to compare with. The
// server has a temporary directory of its own and listens on loopback only. Only tests may import it.
package pgtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"
)

// Server is a running PostgreSQL that trusts its superuser, postgres. It sorts text by bytes, as Heddle does.
type Server struct {
	URL  string
	Port int

	// Crash stops the server without a checkpoint, and Resume starts it again.
	Crash, Resume func()

	programs string // the directory of initdb and the rest
}

// Start starts a server for the rest of a test, with settings such as "fsync=off". If PostgreSQL is not
// installed it skips the test, or fails it when CI=true.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	s := &Server{programs: findPrograms(t), Port: freePort(t)}
	s.URL = fmt.Sprintf("postgres://postgres@127.0.0.1:%d/postgres?sslmode=disable", s.Port)

	directory, err := os.MkdirTemp("", "heddle-postgres-") // another user could not enter t.TempDir
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(directory)) })
	owner := unprivilegedUser(t)
	if owner != nil {
		check(t, os.Chown(directory, int(owner.Uid), int(owner.Gid)))
	}
	log := filepath.Join(directory, "log")
	run := func(program string, args ...string) {
		t.Helper()
		command := exec.CommandContext(context.Background(), s.Program(program), append(args, "--pgdata=data")...)
		command.Dir, command.SysProcAttr = directory, &syscall.SysProcAttr{Credential: owner}
		if output, err := command.CombinedOutput(); err != nil {
			logged, _ := os.ReadFile(log)
			t.Fatalf("%s: %v\n%s%s", program, err, output, logged)
		}
	}

	run("initdb", "--username=postgres", "--auth=trust", "--locale=C", "--encoding=UTF8", "--no-sync")
	options := fmt.Sprintf("-c port=%d -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c timezone=UTC", s.Port)
	for _, setting := range settings {
		options += " -c " + setting
	}
	running := false
	s.Resume = func() {
		run("pg_ctl", "start", "--wait", "--log", log, "--options", options)
		running = true
	}
	s.Crash = func() {
		if running {
			run("pg_ctl", "stop", "--wait", "--mode=immediate")
		}
		running = false
	}
	s.Resume()
	t.Cleanup(s.Crash)
	return s
}

// Program returns the path of a program that came with the server, such as pgbench.
func (s *Server) Program(name string) string { return filepath.Join(s.programs, name) }

func findPrograms(t testing.TB) string {
	t.Helper()
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1])
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil && os.Getenv("CI") != "true" {
		t.Skip("this needs PostgreSQL, and initdb is not installed")
	}
	check(t, err)
	return filepath.Dir(initdb)
}

// unprivilegedUser returns nil unless the test runs as root, which PostgreSQL refuses to.
func unprivilegedUser(t testing.TB) *syscall.Credential {
	t.Helper()
	if os.Geteuid() != 0 {
		return nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	check(t, err)
	number := func(id string) uint32 {
		n, err := strconv.ParseUint(id, 10, 32)
		check(t, err)
		return uint32(n)
	}
	return &syscall.Credential{Uid: number(account.Uid), Gid: number(account.Gid)}
}

func freePort(t testing.TB) int {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	check(t, listener.Close())
	return listener.Addr().(*net.TCPAddr).Port
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
