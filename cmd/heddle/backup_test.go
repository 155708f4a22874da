package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

const beforeBackup = `
CREATE TABLE orders (id serial PRIMARY KEY, who text);
INSERT INTO orders (who) SELECT 'w' || n FROM generate_series(1, 20000) n;
CREATE STREAM request (id int);
CREATE STREAM reply (id int);
CREATE MATERIALIZED VIEW recent AS SELECT sum(id) FROM request#time(10 min);
CREATE SUBSCRIPTION unanswered AS
	SELECT r.id FROM PATTERN [every r=request -> (timer:interval(5 min) and not reply(id = r.id))];
CREATE ROLE ann LOGIN PASSWORD 'barley';
GRANT SELECT ON orders TO ann;
ALTER TABLE orders ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON orders USING (id <= 3);
INSERT INTO request VALUES (1);
ADVANCE CLOCK BY INTERVAL '6 min';
INSERT INTO request VALUES (2), (4);
`

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	name, dir := filepath.Join(t.TempDir(), "backup"), filepath.Join(t.TempDir(), "new", "data")
	admin := func(s served, args ...string) *process {
		return s.client("", append(args, "PGUSER=heddle", "PGPASSWORD=sesame")...)
	}
	s := serve(t, "--memory", "--clock", "manual", "HEDDLE_ADMIN_PASSWORD=sesame")
	admin(s, "sql", "-f", file(t, beforeBackup)).succeeds()
	s.client("", "backup", name, "PGUSER=ann", "PGPASSWORD=barley").fails("42501")
	admin(s, "sql", "-c", "SET ROLE ann; BACKUP TO STDOUT").fails("42501")
	holds(t, filepath.Dir(name))
	admin(s, "backup", name).succeeds()
	holds(t, filepath.Dir(name), "backup")
	if info, err := os.Stat(name); err != nil || info.Mode().Perm() != 0o600 {
		t.Error(info, err)
	}
	start(t, "", "restore", name, "--data", dir).succeeds()
	start(t, "", "restore", name, "--data", dir).fails("is not empty")

	restored := serve(t, "--data", dir, "--clock", "manual")
	restored.sql("select 1").fails("28P01")
	restored.as("ann", "barley", "COPY (SELECT count(*) FROM orders) TO STDOUT").prints("3\n")
	restored.as("ann", "barley", "TABLE recent").fails("42501")
	var queues []string
	for _, server := range []served{s, restored} {
		admin(server, "sql", "-c", "COPY (SELECT count(*), (TABLE recent) FROM orders) TO STDOUT",
			"-c", "COPY (INSERT INTO orders (who) VALUES ('new') RETURNING id > 20000) TO STDOUT",
			"-c", "INSERT INTO reply VALUES (2)", "-c", "ADVANCE CLOCK BY INTERVAL '6 min'", "-c", "COPY (TABLE recent) TO STDOUT",
		).prints("20000\t7\nt\nINSERT 0 1\nADVANCE CLOCK\n6\n")
		reader, queue := admin(server, "sql", "-c", "COPY (SUBSCRIBE unanswered) TO STDOUT"), ""
		queue += reader.await(`^\S+\tinsert\t1$`)[0] // it was queued at the time of the backup, and the next was waiting
		if next := reader.await(`\tinsert\t(\d+)$`)[1]; next != "4" {
			t.Errorf("the pattern gave %s", next)
		}
		queues = append(queues, queue)
	}
	if queues[0] != queues[1] {
		t.Errorf("an event's position has changed: %q", queues)
	}
}

func holds(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	if !slices.EqualFunc(entries, want, func(e os.DirEntry, name string) bool { return e.Name() == name }) {
		t.Errorf("%s holds %v, want %v", dir, entries, want)
	}
}

func TestBackupIsOfOneInstant(t *testing.T) {
	t.Parallel()
	s := serve(t, "--data", t.TempDir(), "--init", file(t, `
		CREATE TABLE a (id int PRIMARY KEY, n int); INSERT INTO a SELECT id, 0 FROM generate_series(0, 19999) id;
		CREATE TABLE b (id int PRIMARY KEY, n int); INSERT INTO b TABLE a`))
	conn, err := pgconn.Connect(t.Context(), "postgres://"+s.sqlAddress)
	must(t, err)
	transfer := func(i int) error {
		const text = "UPDATE a SET n = n + 1 WHERE id = %d; UPDATE b SET n = n - 1 WHERE id = %[1]d"
		return conn.Exec(context.Background(), fmt.Sprintf(text, i*7919%20000)).Close()
	}
	must(t, transfer(0))
	ctx, stop := context.WithCancel(t.Context())
	var writing sync.WaitGroup
	writing.Go(func() {
		for i := 1; ctx.Err() == nil && transfer(i) == nil; i++ {
		}
	})
	name, dir := file(t, "an older backup"), t.TempDir()
	s.client("", "backup", name).succeeds()
	stop()
	writing.Wait()
	start(t, "", "restore", name, "--data", dir).succeeds()
	serve(t, "--data", dir).sql("COPY (SELECT count(*), sum(a.n) > 0 FROM a JOIN b ON a.id = b.id AND a.n = -b.n) TO STDOUT").
		prints("20000\tt\n")
}

func TestBadBackupsLeaveNothing(t *testing.T) {
	t.Parallel()
	s := serve(t, "--memory", "--init", file(t, "CREATE TABLE t AS SELECT generate_series(1, 20000) AS n"))
	whole := s.sql("BACKUP TO STDOUT").succeeds()
	start(t, whole, "restore", "/dev/stdin").succeeds()
	middle := len(whole) / 2
	for content, text := range map[string]string{
		"": "truncated", whole[:middle]: "truncated", whole[:len(whole)-8]: "truncated", whole + "\n": "damaged",
		whole[:middle] + strings.Repeat("?", 8) + whole[middle+8:]: "damaged", "SELECT 1;": "not a Heddle backup",
	} {
		dir := t.TempDir()
		start(t, "", "restore", file(t, content), "--data", dir).fails(text)
		start(t, "", "restore", file(t, content), "--data", filepath.Join(dir, "new", "data")).fails(text)
		holds(t, dir)
	}
	s.client("", "backup", t.TempDir()).fails("not a plain file")
	s.client("", "backup", "absent/backup").fails("cannot write absent/backup: no such file")
}

// startGuarded starts three nodes that are all given the first password. The first has the data in dir.
func startGuarded(t *testing.T, dir, password string) []served {
	flags := []string{"--cluster-listen=127.0.0.1:0", "--cluster-secret-file", file(t, "the secret of this cluster"), "HEDDLE_ADMIN_PASSWORD=sesame"}
	first := serve(t, append(flags, "--data", dir, "--join", "127.0.0.1:0")...)
	join := strings.TrimSpace(first.insist(password, "COPY (SELECT name FROM heddle.nodes) TO STDOUT"))
	another := func() served { return serve(t, append(flags, "--data", t.TempDir(), "--join", join)...) }
	return []served{first, another(), another()}
}

func (s served) insist(password, statement string) string {
	s.t.Helper()
	return insist(s.t, "", func() *process { return s.as("heddle", password, statement) })
}

func TestClusterIsBackedUpAndRestored(t *testing.T) {
	t.Parallel()
	nodes := startGuarded(t, t.TempDir(), "sesame")
	nodes[0].insist("sesame", "CREATE TABLE IF NOT EXISTS t (n int PRIMARY KEY)")
	insist(t, "28P01", func() *process { return nodes[0].as("heddle", "sesame", "ALTER ROLE heddle PASSWORD 'barley'") })
	var dir string
	for i, node := range nodes {
		nodes[(i+1)%3].insist("barley", fmt.Sprintf("INSERT INTO t VALUES (%d) ON CONFLICT DO NOTHING", i))
		name := file(t, "")
		insist(t, "", func() *process { return node.client("", "backup", name, "PGUSER=heddle", "PGPASSWORD=barley") })
		dir = t.TempDir()
		start(t, "", "restore", name, "--data", dir).succeeds()
	}
	for _, node := range nodes {
		node.signal(os.Kill)
	}
	for _, node := range startGuarded(t, dir, "barley") {
		node.as("heddle", "sesame", whoAmI).fails("28P01")
		if got := node.insist("barley", "COPY (SELECT count(*) FROM t) TO STDOUT"); got != "3\n" {
			t.Errorf("there are %s rows", got)
		}
	}
}
