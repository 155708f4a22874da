package main

import (
	"strings"
	"syscall"
	"testing"

	"github.com/heddledb/heddle/internal/pgtest"
)

// as runs a statement as a role.
func (s served) as(user, password, statement string, more ...string) *process {
	s.t.Helper()
	return s.client("", append(more, "sql", "-c", statement, "PGUSER="+user, "PGPASSWORD="+password)...)
}

const whoAmI = "copy (select current_user) to stdout"

func (p *process) keeps(secret string) {
	p.t.Helper()
	if strings.Contains(p.stderr.String(), secret) {
		p.t.Errorf("%v gave away a secret:\n%s", p.cmd.Args[1:], &p.stderr)
	}
}

func TestFirstAdministrator(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serve(t, "--data", dir, "--admin-password-file", file(t, "it's sesame\r\n"))
	s.sql("select 1").fails("PGPASSWORD")
	s.as("heddle", "sesame", whoAmI).fails("28P01")
	s.as("heddle", "it's sesame", "alter role heddle password 'barley'").succeeds()
	s.signal(syscall.SIGTERM).succeeds()
	s.keeps("sesame")

	s = serve(t, "--data", dir, "HEDDLE_ADMIN_PASSWORD=sesame")
	s.as("heddle", "sesame", whoAmI).fails("28P01")
	s.client("", "sql", "-c", whoAmI, "PGUSER=heddle", "PGPASSFILE="+file(t, "127.0.0.1:*:*:heddle:barley\n")).prints("heddle\n")

	for text, args := range map[string][]string{
		"no such file":   {"--admin-password-file", "sesame"},
		"one line":       {"--admin-password-file", file(t, "\n")},
		"cannot go with": {"--admin-password-file", file(t, "a"), "HEDDLE_ADMIN_PASSWORD=sesame"},
		"at most 1024":   {"HEDDLE_ADMIN_PASSWORD=" + strings.Repeat("sesame", 200)},
		"f.sql:1: ":      {"--init", file(t, "create role ann logon password 'sesame'")},
		"f.sql:2: ":      {"--init", file(t, "\ncreat role ann password 'sesame'")},
	} {
		p := startServer(t, append(args, "--memory")...)
		p.fails(text)
		p.keeps("sesame")
	}
}

func TestTLS(t *testing.T) {
	t.Parallel()
	cert, key := pgtest.Certificate(t)
	another, _ := pgtest.Certificate(t)
	startServer(t, "--memory", "--tls-cert", another, "--tls-key", key).fails("does not match")
	s := serve(t, "--memory", "--tls-cert", cert, "HEDDLE_TLS_KEY="+key, "--require-tls", "HEDDLE_ADMIN_PASSWORD=sesame")
	s.as("heddle", "sesame", "create table t as select 1 as n", "PGSSLMODE=verify-full", "PGSSLROOTCERT="+cert).succeeds()
	s.as("heddle", "sesame", whoAmI, "PGSSLMODE=verify-full", "PGSSLROOTCERT="+another).fails("not trusted")
	s.as("heddle", "sesame", whoAmI, "PGSSLMODE=disable").fails("only connections that use TLS")
	start(t, "", "watch", "t", "-s", "heddle:sesame@"+s.sqlAddress+"?channel_binding=require").await(`"row":\{"n":1\}`)
}
