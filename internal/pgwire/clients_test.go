package pgwire

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// jdbcDriver is where Debian's libpostgresql-jdbc-java puts it.
const jdbcDriver = "/usr/share/java/postgresql.jar"

func TestPgx(t *testing.T) {
	server, ctx := startServer(t, Config{}), t.Context()
	server.connect("CREATE TABLE t (a int8, b text, c bytea, d timestamptz, e float8[], f jsonb)")
	want := []any{int64(-1), "é'\\", []byte{0, 1}, time.Unix(1e9, 0), []any{0.5, nil}, map[string]any{"k": true}}
	conn := server.pgx("?max_protocol_version=3.2")
	_, err := conn.CopyFrom(ctx, pgx.Identifier{"t"}, strings.Split("abcdef", ""), pgx.CopyFromRows([][]any{want}))
	check(t, err)
	var batch pgx.Batch
	for range 1000 {
		batch.Queue("INSERT INTO t VALUES ($1, $2, $3, $4, $5, $6)", want...)
	}
	check(t, conn.SendBatch(ctx, &batch).Close())
	for _, mode := range []string{"cache_statement", "describe_exec", "exec", "simple_protocol"} {
		rows, _ := server.pgx("?default_query_exec_mode="+mode).Query(ctx, "SELECT * FROM t WHERE a = $1 AND b = $2", want[:2]...)
		got, err := pgx.CollectRows(rows, pgx.CollectableRow.Values)
		if err != nil || len(got) != 1001 || !reflect.DeepEqual(got[0], want) || !reflect.DeepEqual(got[1000], want) {
			t.Errorf("%s: %d rows, first %v, %v", mode, len(got), got[:min(len(got), 1)], err)
		}
	}
}

func TestLargestValue(t *testing.T) {
	want := bytes.Repeat([]byte{0, 1, 2, 255}, 16<<20)
	var got []byte
	conn := startServer(t, Config{}).pgx("?default_query_exec_mode=exec") // in hexadecimal both ways
	check(t, conn.QueryRow(t.Context(), "SELECT $1::bytea", want).Scan(&got))
	if !bytes.Equal(got, want) {
		t.Errorf("got %d other bytes", len(got))
	}
}

func TestSubscribeStreams(t *testing.T) {
	server := startServer(t, Config{})
	writer := server.connect(createTable, "INSERT INTO t VALUES (1)")
	ctx, cancel := context.WithTimeout(t.Context(), hangTime)
	defer cancel()
	rows, err := server.pgx("").Query(ctx, "SUBSCRIBE (SELECT a FROM t WHERE a > $1)", 0)
	check(t, err)
	for want := 1; want <= 3; want++ {
		var op string
		var a int
		if !rows.Next() || rows.Scan(nil, &op, &a) != nil || op != "insert" || a != want {
			t.Fatal(op, a, rows.Err())
		}
		writer.send(query(fmt.Sprintf("INSERT INTO t VALUES (%d)", want+1))).awaitReady()
	}
}

// require skips a test that lacks something it needs, except in CI.
func require(t *testing.T, what string, missing error) {
	t.Helper()
	if missing != nil && os.Getenv("CI") == "true" {
		t.Fatalf("this test needs %s: %v", what, missing)
	} else if missing != nil {
		t.Skipf("this test needs %s: %v", what, missing)
	}
}

func run(t *testing.T, input, program string, args ...string) string {
	t.Helper()
	_, err := exec.LookPath(program)
	require(t, program, err)
	ctx, cancel := context.WithTimeout(t.Context(), hangTime)
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, args, err, output)
	}
	return string(output)
}

func TestPsql(t *testing.T) {
	const script = "CREATE TABLE t (a int, b text);\nCOPY t FROM STDIN CSV;\n1,\"x,y\"\n2,\n\\.\n" +
		"\\set FETCH_COUNT 1\nTABLE t ORDER BY a;\n\\copy (TABLE t ORDER BY a) TO STDOUT\n"
	got := run(t, script, "psql", "-XAt", "-v", "ON_ERROR_STOP=1", startServer(t, Config{}).url())
	if want := "CREATE TABLE\nCOPY 2\n1|x,y\n2|\n1\tx,y\n2\t\\N\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPgbench(t *testing.T) {
	server := startServer(t, Config{})
	run(t, "", "pgbench", "-iq", server.url())
	for _, script := range []string{"select-only", "simple-update", "tpcb-like"} {
		for _, mode := range []string{"simple", "extended", "prepared"} {
			output := run(t, "", "pgbench", "-n", "-b", script, "-M", mode, "-c4", "-t50", server.url())
			if !strings.Contains(output, "processed: 200/200") {
				t.Error(output)
			}
		}
	}
	server.connect().send(statement(`SELECT count(*), sum(delta) = (SELECT sum(abalance) FROM pgbench_accounts)
		FROM pgbench_history`)...).expect(`ParseComplete; BindComplete; ["1200" "t"]`)
}

func runJava(t *testing.T, source string, args ...string) {
	t.Helper()
	_, err := os.Stat(jdbcDriver)
	require(t, "pgjdbc", err)
	_, err = exec.LookPath("javac")
	require(t, "a Java compiler", err)
	run(t, "", "java", append([]string{"-ea", "-cp", jdbcDriver, source}, args...)...)
}

func TestPgjdbc(t *testing.T) {
	runJava(t, "testdata/Client.java", startServer(t, Config{}).address.String())
}
