package main

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestServeKeepsData(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serve(t, "--data", dir)
	s.sql("create table t (n int); insert into t values (1)").prints("CREATE TABLE\nINSERT 0 1\n")
	for _, path := range []string{"/healthz", "/readyz"} {
		response, err := http.Get("http://" + s.httpAddress + path)
		must(t, err)
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("%s: %s", path, response.Status)
		}
	}
	startServer(t, "--data", dir).fails("in use by another Heddle (SQLSTATE 55006)")
	startServer(t, "--memory", "--listen", s.sqlAddress).fails("--listen: listen tcp " + s.sqlAddress)
	s.signal(syscall.SIGTERM).prints("")

	s = serve(t, "HEDDLE_DATA="+dir)
	s.sql("insert into t values (2)").succeeds()
	_ = s.signal(syscall.SIGKILL).cmd.Wait()
	serve(t, "--data", dir).sql("copy (select sum(n) from t) to stdout").prints("3\n")
}

func TestServeFlags(t *testing.T) {
	t.Parallel()
	for flags, text := range map[string]string{
		"--tls-cert c":        "must be used together",
		"--require-tls":       "--require-tls needs --tls-cert",
		"--listen 30303":      "is not a HOST:PORT",
		"--memory --data d":   "--memory cannot go with --data",
		"--clock sundial":     "--clock must be one of",
		"--max-memory 512":    "is not a size",
		"--max-connections 0": "at least 1",
		"--init absent.sql":   "absent.sql: no such file",
	} {
		startServer(t, strings.Fields(flags)...).fails(text)
	}
	s := serve(t, "--memory", "HEDDLE_CLOCK=manual", "--max-memory", "1GB", "--max-connections", "1")
	watcher := s.client("", "sql", "-c", "copy (select now()) to stdout; create table t (); subscribe t with (markers)")
	watcher.await(`^1970-01-01 00:00:00\+00$`)
	s.sql("select 1").fails("53300")
}

func TestInit(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const count = "copy (select count(*) from t) to stdout"
	script := file(t, "\ufeffbegin;\r\ncreate table t (n int);\r\ncopy t from stdin;\r\n1\r\n\\.\r\ninsert into t values (2);\r\ncommit;\r\n")
	for range 2 {
		s := serve(t, "--data", dir, "--init", script)
		s.sql(count).prints("2\n")
		s.signal(syscall.SIGTERM).succeeds()
	}
	broken := file(t, "delete from t; commit;\n\nselect 1,\n  nn from t")
	startServer(t, "--data", dir, "--init", broken).fails("f.sql:4: column \"nn\" does not exist (SQLSTATE 42703)\n    nn from t\n    ^")
	serve(t, "--data", dir, "--init", file(t, "insert into t values (3)")).sql(count).prints("3\n")
}

func TestSQL(t *testing.T) {
	t.Parallel()
	s := serve(t, "--memory")
	s.client("create table t (n int, s text);\ncopy t from stdin;\n1\ta;\n200\t\\N\n\\.\nselect * from t order by n", "sql").prints(
		"CREATE TABLE\nCOPY 2\n   n | s\n-----+----\n   1 | a;\n 200 |\n(2 rows)\n")
	s.client("3,\x1b[2J\n", "sql", "-c", "copy t from stdin csv", "-c", "select s from t where n = 3").prints(
		"COPY 1\n s\n---------\n \\x1b[2J\n(1 row)\n")
	s.sql("select 'é', nn from t").fails("(SQLSTATE 42703)\n  select 'é', nn from t\n              ^")
	s.client("", "sql", "-f", file(t, "select 1;\nselect 1/0;\ndrop table t")).fails("f.sql:2: division by zero")
	s.client("x\n", "sql", "-c", "copy t (n) from stdin").fails("22P02")
	s.sql(`\d`).fails(`the command \d is not supported`)

	follower := s.sql("subscribe (select n from t where n > 100)")
	follower.await(`insert \| 200$`)
	s.sql("insert into t values (300)").succeeds()
	follower.await(`insert \| 300$`)
	follower.signal(os.Interrupt).fails("57014")

	s.signal(syscall.SIGTERM).succeeds()
	s.sql("select 1").fails("heddle serve")
}

func TestWatch(t *testing.T) {
	t.Parallel()
	s := serve(t, "--memory", "--init", file(t, "create table t (k int primary key, v text); insert into t values (1, 'a')"))
	byName, byQuery := s.client("", "watch", "t"), s.client("", "watch", "--interval", "1ms", "select * from t; -- all")
	for _, watcher := range []*process{byName, byQuery} {
		watcher.await(`^\{"pos":"[^"]+","op":"insert","row":\{"k":1,"v":"a"\}\}$`)
	}
	s.sql("update t set v = null").succeeds()
	for _, watcher := range []*process{byName, byQuery} {
		watcher.await(`"op":"update","old":\{"k":1,"v":"a"\},"row":\{"k":1,"v":null\}\}$`)
	}
	s.client("", "watch", "select w from t").fails("  select w from t\n         ^")
	byName.signal(os.Interrupt).prints("")
	s.signal(syscall.SIGTERM).succeeds()
	byQuery.fails("57P01")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	taken := serve(t, "--memory").sqlAddress
	demo := start(t, "", "demo", "--listen", taken, "--http", taken)
	guest := served{demo, "127.0.0.1:" + demo.await(`^Join in: psql -h 127\.0\.0\.1 -p (\d+) `)[1], ""}
	guest.client("", "watch", "trades").await(`"op":"insert","row":\{"id":100,`)
	demo.await(`^[1-9][\d,]* trades/s in, [1-9][\d,]* changes/s out, latency p50`)
	demo.signal(os.Interrupt).await(`^ [A-Z]{4} +\| wool +\| +\d+ \|`)
	demo.await(`trades made .* changes to the results of 100 queries`)
	demo.succeeds()

	start(t, "", "demo", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--duration", "100ms").await(`results of 100 queries`)
}

func TestVersion(t *testing.T) {
	start(t, "", "version").await(`^heddle \S+ go1\.`)
}
