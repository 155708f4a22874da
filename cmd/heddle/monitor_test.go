package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// visitor is a connection that lasts.
type visitor struct {
	t    *testing.T
	conn *pgconn.PgConn
}

func (s served) visit(role string) visitor {
	conn, err := pgconn.Connect(s.t.Context(), "postgres://"+role+"@"+s.sqlAddress+"?sslmode=disable&application_name=of_"+role)
	must(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close(context.Background()) }) // it may have been ended
	return visitor{s.t, conn}
}

// ask is as that of a server.
func (v visitor) ask(format string, args ...any) string {
	return answerOf(v.conn.Exec(v.t.Context(), fmt.Sprintf(format, args...)).ReadAll())
}

func (v visitor) gets(want, format string, args ...any) {
	v.t.Helper()
	if got := v.ask(format, args...); got != want {
		v.t.Errorf("%s: got %q, want %q", fmt.Sprintf(format, args...), got, want)
	}
}

func (v visitor) awaits(want, format string, args ...any) {
	v.t.Helper()
	until(v.t, format, func() bool { return v.ask(format, args...) == want })
}

func (v visitor) begins(text string) <-chan string {
	answer := make(chan string, 1)
	go func() { answer <- v.ask("%s", text) }()
	return answer
}

func serveTwoRoles(t *testing.T) (admin, ann, bob visitor) {
	s := serve(t, "--memory", "--init", file(t, `CREATE ROLE ann LOGIN; CREATE ROLE bob LOGIN; CREATE STREAM s (n int);
		CREATE TABLE t (id int PRIMARY KEY, n int); GRANT ALL ON t TO ann, bob;
		CREATE TABLE p (id int PRIMARY KEY) PARTITION BY HASH (id)`))
	return s.visit("heddle"), s.visit("ann"), s.visit("bob")
}

func TestClientsAndTheirEnd(t *testing.T) {
	t.Parallel()
	admin, ann, bob := serveTwoRoles(t)
	ann.gets("", "DECLARE c CURSOR FOR SUBSCRIBE t")
	bob.gets("", "INSERT INTO t VALUES (1, 1), (2, 2)")
	admin.gets("t", "SELECT queue_bytes > 0 FROM heddle.clients WHERE role = 'ann'")
	ann.gets("", "MOVE ALL c")
	ann.gets("42P01", "TABLE missing")
	ann.gets("", "BEGIN")
	admin.gets("of_ann,postgres,idle in transaction,BEGIN,3,1,1,2,0", `SELECT concat_ws(',', application, protocol, state, query,
		statements, errors, subscriptions, delivered, queue_bytes) FROM heddle.clients WHERE pid = %d`, ann.conn.PID())
	ann.gets("", "COMMIT")
	bob.gets("bob", "SELECT role FROM heddle.clients")
	admin.gets("heddle ann bob", "SELECT role FROM heddle.clients ORDER BY pid")

	sleep := ann.begins("SELECT pg_sleep(3600)")
	admin.awaits("active", "SELECT state FROM heddle.clients WHERE role = 'ann' AND query LIKE '%%sleep%%'")
	bob.gets("42501", "SELECT pg_cancel_backend(%d)", ann.conn.PID())
	bob.gets("42501", "SELECT pg_terminate_backend(%d)", admin.conn.PID())
	bob.gets("f", "SELECT pg_terminate_backend(-1)")
	admin.gets("t", "SELECT pg_cancel_backend(%d)", ann.conn.PID())
	same(t, <-sleep, "57014")

	id, fetch := admin.ask("SELECT id FROM heddle.subscriptions"), ann.begins("FETCH c WITH (timeout = '1 hour')")
	admin.awaits("waiting", "SELECT state FROM heddle.clients WHERE role = 'ann'")
	bob.gets("42501", "SELECT end_subscription(%s)", id)
	admin.gets("t", "SELECT end_subscription(%s)", id)
	same(t, <-fetch, "57000")
	admin.gets("f", "SELECT end_subscription(%s)", id)

	admin.gets("", "CREATE SUBSCRIPTION d AS TABLE t; COMMIT; DECLARE d CURSOR FOR SUBSCRIBE d; DECLARE p CURSOR FOR SUBSCRIBE p")
	admin.gets("t t", "SELECT end_subscription(id) FROM heddle.subscriptions")
	admin.gets("57000", "FETCH d")
	admin.gets("57000", "FETCH p")
	admin.gets("d", "SELECT name FROM heddle.subscriptions")

	bob.gets("", "BEGIN; UPDATE t SET n = 100")
	sleep = ann.begins("SELECT pg_sleep(3600)")
	admin.awaits("active", "SELECT state FROM heddle.clients WHERE role = 'ann'")
	admin.gets("t t", "SELECT pg_terminate_backend(pid) FROM heddle.clients WHERE pid <> pg_backend_pid()")
	same(t, <-sleep, "57P01")
	admin.gets("2", "UPDATE t SET n = n + 1 WHERE id = 1 RETURNING n")
	admin.awaits("heddle", "SELECT role FROM heddle.clients")
}

func TestStatisticsAndOperators(t *testing.T) {
	t.Parallel()
	admin, ann, bob := serveTwoRoles(t)
	const figures = "SELECT value FROM heddle.statistics WHERE name IN (%s) ORDER BY name"
	ann.gets("", "DECLARE c CURSOR FOR SUBSCRIBE (SELECT n, count(*) FROM t GROUP BY n)")
	bob.gets("", "DECLARE c CURSOR FOR SUBSCRIBE (SELECT n, count(*) FROM t GROUP BY n HAVING count(*) > 1)")
	written := admin.ask(figures, "'rows_written_total'")
	admin.gets("", "INSERT INTO t VALUES (1, 1), (2, 1), (3, 2); INSERT INTO s VALUES (1), (2)")
	ann.gets("", "MOVE ALL c")
	bob.gets("3 2 2 2 1", figures, "'clients', 'events_total', 'rows_delivered_total', 'subscriptions', 'subscriptions_per_client_max'")
	bob.gets("3", "SELECT value - %s FROM heddle.statistics WHERE name = 'rows_written_total'", written)
	until(t, "every kind of work is timed", func() bool {
		admin.gets("", "INSERT INTO s VALUES (1); UPDATE t SET n = n + 1 WHERE id = 3")
		ann.gets("", "MOVE ALL c")
		return bob.ask("SELECT count(*) FROM heddle.statistics WHERE name LIKE '%%_p99' AND value > 0") == "4"
	})

	admin.gets("count,2,true", `SELECT DISTINCT concat_ws(',', detail, queries, (state_bytes > 0 AND rows >= 2)::text)
		FROM heddle.operators WHERE kind = 'Aggregate'`)
	ann.gets("1,1,t", `SELECT concat_ws(',', count(DISTINCT subscription), count(*) FILTER (WHERE root), max(detail) FILTER (WHERE kind = 'Table'))
		FROM heddle.operators`)
	admin.gets("", "SELECT i FROM heddle.operators, unnest(inputs) i EXCEPT SELECT node FROM heddle.operators")
	until(t, "a table's rate shows", func() bool {
		admin.gets("", "UPDATE t SET n = n + 1")
		return admin.ask("SELECT bool_and(rows_per_second > 0) FROM heddle.operators WHERE kind = 'Table'") == "t"
	})
	admin.gets("55000", "SELECT * FROM statistics_archive()")
}

func TestTheAlertOfTheManual(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/monitoring.md")
	must(t, err)
	admin, ann, bob := serveTwoRoles(t)
	admin.gets("", "%s", regexp.MustCompile(`(?s)DECLARE slow .*?;`).Find(page))
	next := func() string {
		results, err := admin.conn.Exec(t.Context(), "FETCH 1 slow WITH (timeout = '3 minutes')").ReadAll()
		must(t, err)
		return fmt.Sprintf("%s", results[0].Rows[0][1:])
	}
	ann.gets("", "DECLARE c CURSOR FOR SUBSCRIBE t")
	bob.gets("", "INSERT INTO t VALUES (1, 1)")
	same(t, next(), fmt.Sprintf("[insert %d ann of_ann]", ann.conn.PID()))
	ann.gets("", "MOVE ALL c")
	for want := fmt.Sprintf("[delete %d ann of_ann]", ann.conn.PID()); next() != want; { // a slow test may make the watcher slow too
	}
}

func TestTheLogLevel(t *testing.T) {
	t.Parallel()
	s := serve(t, "--memory", "--log-level", "warn", "--init", file(t, "CREATE ROLE ann LOGIN; CREATE ROLE bob LOGIN"))
	admin := s.visit("heddle")
	s.visit("ann").gets("42501", "ALTER SYSTEM SET heddle.log_level = debug")
	admin.gets("22023", "ALTER SYSTEM SET heddle.log_level = loud")
	admin.gets("0A000", "ALTER SYSTEM SET timezone = 'UTC'")
	admin.gets("55P02", "SET heddle.log_level = debug")
	admin.gets("", "ALTER SYSTEM SET heddle.log_level = DEBUG")
	s.visit("bob").gets("debug", "SHOW heddle.log_level")
	admin.gets("warn", "ALTER SYSTEM RESET heddle.log_level; SHOW heddle.log_level")
	s.signal(syscall.SIGTERM).succeeds()
	if log := s.stderr.String(); !strings.Contains(log, "role=bob") || strings.Contains(log, "role=ann") {
		t.Errorf("the log is\n%s", log)
	}
}

func TestTheArchiveOutlastsAKill(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s := serve(t, "--data", dir, "--statistics-interval", "100ms", "--init", file(t, "CREATE STREAM s (n int); INSERT INTO s VALUES (1), (2)"))
	s.visit("heddle").awaits("2", "SELECT max(value) FROM statistics_archive() WHERE name = 'events_total'")
	s.signal(syscall.SIGKILL)
	_ = s.cmd.Wait() // it was killed

	archive := filepath.Join(dir, "statistics")
	start(t, "", "stats", "--archive", archive).await(`^ events_total +\|( +[\d.]+ \|){3} +2 \| +2 *$`)
	start(t, "", "stats", "--archive", archive, "event_total").fails("events_total")
	start(t, "", "stats", "--archive", file(t, "notes")).fails("not an archive")

	s = serve(t, "--data", dir, "--statistics-interval", "1h")
	s.client("", "stats", "--since", "1h", "events_t*").await(`Z \| +2 *$`)
	s.client("", "stats", "clients").await(`^ clients +\| +[12] \| Clients connected`)
	same(t, s.ask("SELECT count(*) FROM statistics_archive(until => now() - interval '1 day')"), "0")
	same(t, s.ask("SELECT count(*) FROM statistics_archive(now() + interval '1 day')"), "0")
	startServer(t, "--memory", "--statistics-file", archive, "--statistics-size", "1KB").fails("at least 64 KB")
}
