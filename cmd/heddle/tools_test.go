//go:build unix

package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/heddledb/heddle/internal/pgtest"
)

// These tests run other people's clients. The drivers for Python and Node are installed by .ci/tools.

// jdbcDriver is where Debian's libpostgresql-jdbc-java puts it.
const jdbcDriver = "/usr/share/java/postgresql.jar"

// tool runs a client against the server at an address, and returns what it prints.
type tool func(t *testing.T, address string) string

func urlOf(address string) string {
	return "postgres://heddle@" + address + "/postgres?sslmode=disable"
}

// needs skips a test that lacks something, except in CI.
func needs(t *testing.T, missing error) {
	t.Helper()
	if missing != nil && os.Getenv("CI") == "true" {
		t.Fatal(missing)
	} else if missing != nil {
		t.Skip(missing)
	}
}

func installed(t *testing.T, name string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	needs(t, err)
	path := filepath.Join(cache, "heddle-tools", name)
	_, err = os.Stat(path)
	needs(t, err)
	return path
}

func runTool(t *testing.T, variable, program string, args ...string) string {
	t.Helper()
	_, err := exec.LookPath(program)
	needs(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	defer cancel()
	var problems strings.Builder
	command := exec.CommandContext(ctx, program, args...)
	command.Dir, command.Env, command.Stderr = "testdata/tools", append(os.Environ(), variable), &problems
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s%s", program, args, err, output, &problems)
	}
	return string(output)
}

func psql(args ...string) tool {
	return func(t *testing.T, address string) string {
		return runTool(t, "LC_ALL=C", "psql", append([]string{"-Xq", "-v", "ON_ERROR_STOP=1", "-d", urlOf(address)}, args...)...)
	}
}

func python(script string) tool {
	return func(t *testing.T, address string) string {
		return runTool(t, "PYTHONPATH="+installed(t, "python"), "python3", script, urlOf(address))
	}
}

func node(t *testing.T, address string) string {
	return runTool(t, "NODE_PATH="+installed(t, "node_modules"), "node", "subscribe.cjs", urlOf(address))
}

func java(job string) tool {
	return func(t *testing.T, address string) string {
		_, err := os.Stat(jdbcDriver)
		needs(t, err)
		_, err = exec.LookPath("javac")
		needs(t, err)
		return runTool(t, "CLASSPATH="+jdbcDriver, "java", "-XX:TieredStopAtLevel=1", "Tool.java", job,
			"jdbc:postgresql://"+address+"/postgres?user=heddle")
	}
}

func TestToolsSeeWhatPostgreSQLShowsThem(t *testing.T) {
	ours, postgres := serve(t, "--memory").sqlAddress, pgtest.Start(t, "fsync=off")
	theirs := fmt.Sprint("127.0.0.1:", postgres.Port)
	runTool(t, "LC_ALL=C", "psql", "-Xq", "-d", postgres.URL, "-c", "CREATE ROLE heddle SUPERUSER LOGIN")
	psql("-f", "schema.sql")(t, ours)
	psql("-f", "schema.sql")(t, theirs)
	tools := map[string]tool{"psql": psql("-f", "describe.sql"), "pgjdbc": java("reflect"), "Python": python("reflect.py")}
	for _, name := range []string{"psql", "pgjdbc", "Python"} { // the last one writes
		run := tools[name]
		t.Run(name, func(t *testing.T) {
			got, want := strings.Split(run(t, ours)+"end", "\n"), strings.Split(run(t, theirs)+"end", "\n")
			for i := range min(len(got), len(want)) {
				if got[i] != want[i] {
					t.Fatalf("after\n%s\ngot\n%s\nwant\n%s", strings.Join(got[max(i-10, 0):i], "\n"), got[i], want[i])
				}
			}
		})
	}
}

func TestPsqlDescribesWhatIsHeddlesOwn(t *testing.T) {
	want, err := os.ReadFile("testdata/tools/own.out")
	must(t, err)
	if got := psql("-Af", "own.sql")(t, serve(t, "--memory").sqlAddress); got != string(want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestToolsSubscribe(t *testing.T) {
	for name, run := range map[string]tool{
		"Python": python("subscribe.py"), "node-postgres": node, "pgjdbc": java("subscribe"), "database/sql": subscribeInGo,
		"psql": psql("-Atf", "subscribe.sql"),
	} {
		t.Run(name, func(t *testing.T) {
			server := serve(t, "--memory")
			server.sql("CREATE TABLE t (a int PRIMARY KEY); INSERT INTO t VALUES (1)").succeeds()
			if got, want := run(t, server.sqlAddress), "insert 1\ninsert 2\ndelete 1\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func subscribeInGo(t *testing.T, address string) (output string) {
	db, err := sql.Open("pgx", urlOf(address))
	must(t, err)
	defer db.Close()
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	defer cancel()
	changes, err := db.QueryContext(ctx, "SUBSCRIBE (SELECT a FROM t WHERE a > $1)", 0)
	must(t, err)
	for _, write := range []string{"INSERT INTO t VALUES (2)", "DELETE FROM t WHERE a = 1", "SELECT"} {
		var position, op string
		var a int
		changes.Next()
		must(t, changes.Scan(&position, &op, &a))
		output += fmt.Sprintln(op, a)
		_, err = db.ExecContext(ctx, write)
		must(t, err)
	}
	return output
}
