package transcript

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/pgwire"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// trio is a cluster of three in memory.
type trio struct {
	t      *testing.T
	fabric *peer.Fabric
	nodes  []*embedded
}

func newTrio(t *testing.T, manualClock bool, adjust ...func(*session.Config)) *trio {
	c, names := &trio{t: t, fabric: peer.NewFabric()}, []string{"a", "b", "c"}
	for _, name := range names {
		n := newNode(t, c.fabric, name, names...)
		n.config.ManualClock = manualClock
		for _, f := range adjust {
			f(&n.config)
		}
		n.open()
		t.Cleanup(n.close)
		c.nodes = append(c.nodes, n)
	}
	t.Cleanup(c.fabric.Heal)
	for _, n := range c.nodes {
		n.awaitReady()
	}
	return c
}

// cast returns the owner, and then the others.
func (c *trio) cast() (owner, second, third *embedded) {
	c.nodes[0].answers("cast", "SELECT 1", "1")
	name := c.nodes[0].reply("cast", "SELECT owner FROM heddle.partitions")
	i := slices.IndexFunc(c.nodes, func(n *embedded) bool { return n.config.Storage.Name == name })
	return c.nodes[i], c.nodes[(i+1)%3], c.nodes[(i+2)%3]
}

func (c *trio) isolate(node *embedded) {
	for _, other := range c.nodes {
		if other != node {
			c.fabric.Cut(node.config.Storage.Name, other.config.Storage.Name)
			c.fabric.Cut(other.config.Storage.Name, node.config.Storage.Name)
		}
	}
}

// reply returns the last statement's rows without their positions, its tag if it has no columns, or its SQLSTATE.
func (e *embedded) reply(connection, text string) string {
	a := e.run(connection, text)
	if a.code != "" {
		return a.code
	} else if a.columns == nil {
		return a.tag
	}
	var rows []string
	for _, row := range a.rows {
		if a.columns[0] == "_pos" {
			row = row[1:]
		}
		rows = append(rows, strings.Join(row, " "))
	}
	return strings.Join(rows, ", ")
}

func (e *embedded) answers(connection, text, want string) {
	e.t.Helper()
	if got := e.reply(connection, text); got != want {
		e.t.Fatalf("on %s: %s\n got %s\nwant %s", e.config.Storage.Name, text, got, want)
	}
}

func (e *embedded) comesTo(connection, text, want string) {
	e.t.Helper()
	for start := time.Now(); time.Since(start) < hangTime; time.Sleep(10 * time.Millisecond) {
		if e.reply(connection, text) == want {
			return
		}
	}
	e.answers(connection, text, want)
}

func TestLosingTheOwner(t *testing.T) { simulate(t, losingTheOwner) }

func losingTheOwner(t *testing.T) {
	c := newTrio(t, true)
	owner, second, third := c.cast()
	second.answers("", `CREATE TABLE t (id serial PRIMARY KEY, n int); INSERT INTO t (n) VALUES (1), (2);
		CREATE STREAM ping (id int); CREATE STREAM tick (at timestamptz) WITH (time = at); CREATE TABLE late (id int);
		CREATE SUBSCRIPTION feed AS SELECT n FROM t;
		CREATE RULE store AS INSERT INTO late SELECT p.id FROM PATTERN [every p=ping -> timer:interval(10 sec)]`, "CREATE RULE")
	third.answers("", "INSERT INTO ping VALUES (7); INSERT INTO tick VALUES (now())", "INSERT 0 1")
	first := owner.run("reader", "DECLARE r CURSOR FOR SUBSCRIBE feed WITH (markers = true); FETCH ALL r").rows
	owner.answers("here", "BEGIN; UPDATE t SET n = 10 WHERE id = 1", "UPDATE 1")
	second.answers("away", "BEGIN; UPDATE t SET n = 20 WHERE id = 2", "UPDATE 1")
	third.answers("idle", "BEGIN", "BEGIN")
	for _, n := range []*embedded{owner, third} {
		n.answers("early", "SET heddle.acknowledge = early; SET heddle.writer = "+n.config.Storage.Name, "SET")
	}
	third.answers("early", "SET heddle.sequence = 1; INSERT INTO ping VALUES (8)", "INSERT 0 1")
	third.answers("", "UPDATE t SET n = n WHERE false; SELECT nextval('t_id_seq')", "3") // which follows it in the log

	c.isolate(owner)
	owner.answers("early", "SET heddle.sequence = 1; INSERT INTO ping VALUES (9)", "INSERT 0 1")
	second.answers("", "INSERT INTO t (n) VALUES (4) RETURNING id", "4") // it waits for the election, and no number comes twice
	second.answers("away", "COMMIT", "40001")
	third.answers("idle", "UPDATE t SET n = n WHERE id < 3; COMMIT", "COMMIT") // the locks have gone
	third.answers("early", "SET heddle.sequence = 2; INSERT INTO ping VALUES (0)", "40003")
	third.answers("early", "SET heddle.sequence = 1; INSERT INTO ping VALUES (8)", "HD001")
	third.answers("", "SELECT state FROM heddle.streams WHERE name = 'tick'", "disconnected")
	third.answers("", "ADVANCE CLOCK BY INTERVAL '1 minute'", "ADVANCE CLOCK")
	second.answers("", "SELECT id FROM late ORDER BY id", "7, 8")
	resume := fmt.Sprintf("DECLARE r CURSOR FOR SUBSCRIBE feed WITH (after = '%s'); FETCH ALL r", first[len(first)-1][0])
	third.answers("reader", resume, "insert 4")

	owner.answers("", "SELECT count(*) FROM t", "57P03")
	owner.answers("", "INSERT INTO t (n) VALUES (5)", "57P03")
	owner.answers("here", "COMMIT", "40001")
	owner.answers("local", "SET heddle.reads = local; SELECT n FROM t ORDER BY id", "1, 2")
	owner.answers("", "SELECT owner FROM heddle.partitions", "NULL")

	c.fabric.Heal()
	owner.comesTo("", "SELECT n FROM t ORDER BY id", "1, 2, 4")
	owner.answers("", "SELECT id FROM late ORDER BY id", "7, 8")
	owner.answers("reader", "FETCH ALL r", "55006")
	owner.answers("early", "SET heddle.sequence = 2; INSERT INTO ping VALUES (0)", "40003")
	owner.answers("early", "SET heddle.sequence = 2; INSERT INTO ping VALUES (0)", "55000")
	owner.answers("early", "SET heddle.sequence = 1; INSERT INTO ping VALUES (9)", "INSERT 0 1")
	owner.comesTo("", "SELECT count(*) FROM heddle.nodes WHERE state = 'up'", "3")
}

func TestSubscriptionsEndOnARemovedNode(t *testing.T) {
	simulate(t, func(t *testing.T) {
		owner, second, _ := newTrio(t, true).cast()
		owner.answers("", "CREATE TABLE t (id int)", "CREATE TABLE")
		second.answers("reader", "DECLARE r CURSOR FOR SUBSCRIBE t; FETCH ALL r", "")
		owner.answers("", "CREATE TABLE spread (id int) PARTITION BY HASH (id)", "CREATE TABLE")
		second.answers("merger", "DECLARE r CURSOR FOR SUBSCRIBE spread; FETCH ALL r", "")
		second.answers("late", "SET heddle.reads = local", "SET")
		var readers sync.WaitGroup
		for _, reader := range []string{"reader", "merger"} {
			readers.Go(func() {
				if a := second.run(reader, "FETCH ALL r WITH (timeout = '1 min')"); a.code != "55000" {
					t.Errorf("%s got %q %q", reader, a.code, a.message)
				}
			})
		}
		time.Sleep(time.Second) // until they wait
		must(t, owner.config.Storage.Cluster.Remove(t.Context(), second.config.Storage.Name))
		readers.Wait()
		if a := second.run("late", "DECLARE r CURSOR FOR SUBSCRIBE t"); a.code != "57P03" {
			t.Errorf("got %q %q", a.code, a.message)
		}
		_ = second.db.Close() // it gives the same error
		second.config = session.Config{}
		second.open() // for the cleanup, which wants none
	})
}

func TestANodeWithAnotherClockIsKeptOut(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c := newTrio(t, false)
		n := newNode(t, c.fabric, "d", "a") // its clock is manual
		n.open()
		defer n.close()
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		if n.db.Ready(ctx) == nil {
			t.Error("it became ready")
		}
		c.nodes[0].answers("", "SELECT count(*) FROM heddle.nodes", "3")
	})
}

func TestPreparingCanBeCancelled(t *testing.T) {
	simulate(t, func(t *testing.T) {
		c := newTrio(t, true)
		_, second, _ := c.cast()
		second.answers("", "CREATE TABLE t (id int)", "CREATE TABLE")
		c.isolate(second)
		statements, err := sql.Parse("TABLE t")
		must(t, err)
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Millisecond, sqlerr.New(sqlerr.QueryCanceled, "enough"))
		defer cancel()
		if _, err := second.sessions[""].Prepare(ctx, statements[0], nil); !sqlerr.Is(err, sqlerr.QueryCanceled) {
			t.Errorf("got %v", err)
		}
	})
}

func TestWorkOutlivesItsOwner(t *testing.T) { simulate(t, workOutlivesItsOwner) }

func workOutlivesItsOwner(t *testing.T) {
	c := newTrio(t, false)
	owner, second, third := c.cast()
	second.rows("", `CREATE TABLE t (id int); INSERT INTO t VALUES (0); CREATE STREAM ping (id int); CREATE TABLE late (id int);
		CREATE TABLE brief (at timestamptz) WITH (ttl = '1 second', ttl_column = at); INSERT INTO brief VALUES (now());
		CREATE STREAM alarm AS SELECT p.id FROM PATTERN [every p=ping -> timer:interval(200 msec)];
		CREATE RULE store AS INSERT INTO late SELECT id FROM alarm`)
	third.rows("", "DECLARE a CURSOR FOR SUBSCRIBE alarm; INSERT INTO ping VALUES (7)")
	unsynced := func(n *embedded, connection, text string) *session.Session {
		n.rows(connection, "SELECT 1")
		statements, err := sql.Parse(text)
		must(t, err)
		must(t, (&collector{session: n.sessions[connection]}).execute(t, statements[0]))
		return n.sessions[connection]
	}
	same, other := unsynced(second, "same", "INSERT INTO t VALUES (1)"), unsynced(third, "other", "DELETE FROM t")

	c.isolate(owner)
	third.answers("", "FETCH ALL a WITH (timeout = '1 min')", "insert 7")
	must(t, same.Sync())
	if err := other.Sync(); !sqlerr.Is(err, sqlerr.SerializationFailure) {
		t.Errorf("a statement that would now delete two rows, and told of one, gave %v", err)
	}
	c.fabric.Heal()
	time.Sleep(10 * time.Second)
	third.answers("", "FETCH ALL a", "")
	for _, n := range c.nodes {
		n.answers("", "TABLE t UNION ALL TABLE late UNION ALL SELECT count(*) + 100 FROM brief ORDER BY 1", "0, 1, 7, 100")
	}
}

func TestHandoverDropsNoWrite(t *testing.T) { simulate(t, handoverDropsNoWrite) }

func handoverDropsNoWrite(t *testing.T) {
	c := newTrio(t, false)
	owner, second, _ := c.cast()
	owner.answers("", "CREATE TABLE t (id serial PRIMARY KEY)", "CREATE TABLE")
	second.answers("watch", "DECLARE w CURSOR FOR SUBSCRIBE (SELECT owner FROM heddle.partitions); FETCH ALL w", "insert "+owner.config.Storage.Name)
	for _, route := range []string{"ab", "ba", "bc", "cb", "ca", "ac"} { // so that writes are on their way at any moment
		c.fabric.Delay(route[:1], route[1:], time.Millisecond)
	}
	handing, done := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	counts := make([]int, 6)
	for i := range counts {
		w := c.nodes[i%3].borrow()
		writers.Go(func() {
			for after := 0; after < 10; counts[i]++ {
				if a := w.run("", "INSERT INTO t DEFAULT VALUES RETURNING id"); a.code != "" {
					t.Errorf("%s %s", a.code, a.message)
					return
				} else if handing.Err() != nil {
					after++
				}
			}
		})
	}
	owner.comesTo("", "SELECT count(*) > 30 FROM t", "t")
	err := owner.db.HandOver(t.Context())
	done()
	writers.Wait()
	must(t, err)
	total := 0
	for _, count := range counts {
		total += count
	}
	second.answers("", "SELECT count(*) FROM t", fmt.Sprint(total))
	if change := second.reply("watch", "FETCH 1 w WITH (timeout = '1 min')"); change != "before "+owner.config.Storage.Name {
		t.Errorf("a subscriber to the owner got %q", change)
	}
}

// borrow returns the same database, for another goroutine.
func (e *embedded) borrow() *embedded {
	other := *e
	other.sessions = map[string]*session.Session{}
	return &other
}

func TestSubscriptionsOutlastASnapshot(t *testing.T) { simulate(t, subscriptionsOutlastASnapshot) }

func subscriptionsOutlastASnapshot(t *testing.T) {
	f := openFollower(t, false).(*bystander)
	f.answers("", `CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2); CREATE TABLE gone (id int);
		CREATE STREAM s (n int); CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM s#length(2);
		CREATE SUBSCRIPTION feed AS SELECT n FROM s; CREATE SUBSCRIPTION brief AS TABLE t`, "CREATE SUBSCRIPTION")
	for _, source := range []string{"t", "gone", "s", "total", "feed", "brief"} {
		f.run("", fmt.Sprintf("DECLARE %s CURSOR FOR SUBSCRIBE %[1]s; FETCH ALL %[1]s", source))
	}
	f.answers("", "INSERT INTO s VALUES (1), (2)", "INSERT 0 2")
	f.answers("", "FETCH 1 feed", "insert 1")
	f.answers("", "FETCH ALL s", "insert 1, insert 2")
	f.answers("", "FETCH ALL total", "before NULL, update 1, before 1, update 3")

	f.fabric.Cut("a", "b")
	for range 200 { // more than a checkpoint leaves in the log; the first few may still arrive
		f.owner.rows("", "ADVANCE CLOCK BY INTERVAL '1 second'")
	}
	for _, text := range []string{
		"UPDATE t SET n = 5 WHERE id = 1", "DELETE FROM t WHERE id = 2", "UPDATE t SET n = 6", "INSERT INTO s VALUES (3)",
		"INSERT INTO s VALUES (4)", "DROP TABLE gone", "DROP SUBSCRIPTION brief",
		"SET heddle.writer = w; SET heddle.sequence = 1; CREATE TABLE fresh AS SELECT 1", "RESET ALL; CHECKPOINT",
	} {
		f.owner.rows("", text)
	}
	f.fabric.Reset("b")
	f.fabric.Heal()
	f.comesTo("", "TABLE fresh", "1")
	f.answers("", "FETCH ALL t", "delete 2 2, before 1 1, update 1 6")
	f.answers("", "FETCH ALL total", "before 3, update 7")
	f.answers("", "FETCH ALL feed", "insert 2, insert 3, insert 4")
	f.answers("", "SELECT name, sequence FROM heddle.writers", "w 1")
	for _, ended := range []string{"s", "gone", "brief"} {
		f.answers("", "FETCH ALL "+ended, "55000")
	}
	f.answers("", "INSERT INTO s VALUES (5); INSERT INTO t VALUES (3, 3)", "INSERT 0 1")
	f.answers("", "FETCH ALL feed", "insert 5")
	f.answers("", "FETCH ALL total", "before 7, update 9")
	f.answers("", "FETCH ALL t", "insert 3 3")
}

// TestForwardingOverTheWire covers what a transcript cannot say.
func TestForwardingOverTheWire(t *testing.T) { simulate(t, forwardingOverTheWire) }

func forwardingOverTheWire(t *testing.T) {
	f, ctx := openFollower(t, false).(*bystander), t.Context()
	listener, err := f.fabric.Host("b").Listen("b:5")
	must(t, err)
	server := pgwire.NewServer(f.db, pgwire.Config{})
	go func() { _ = server.Serve(listener) }()
	defer server.Close()
	config, err := pgx.ParseConfig("postgres://heddle@127.0.0.1/heddle?sslmode=disable")
	must(t, err)
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		return f.fabric.Host("client").Dial(ctx, "b:5")
	}
	conn, err := pgx.ConnectConfig(ctx, config)
	must(t, err)
	exec := func(text string, args ...any) error {
		_, err := conn.Exec(ctx, text, args...)
		return err
	}
	fails := func(err error, code string) *pgconn.PgError {
		t.Helper()
		failure, ok := errors.AsType[*pgconn.PgError](err)
		if !ok || failure.Code != code {
			t.Fatalf("got %v, want %s", err, code)
		}
		return failure
	}

	var data, copied bytes.Buffer
	for i := range 20_000 {
		fmt.Fprintf(&data, "%d\trow %[1]d\n", i)
	}
	must(t, exec("BEGIN; CREATE TABLE t (id int PRIMARY KEY, note text)"))
	_, err = conn.PgConn().CopyFrom(ctx, bytes.NewReader(data.Bytes()), "COPY t FROM STDIN")
	must(t, err)
	_, err = conn.PgConn().CopyTo(ctx, &copied, "COPY (TABLE t ORDER BY id) TO STDOUT")
	if must(t, err); copied.String() != data.String() {
		t.Errorf("COPY gave %d bytes back, of %d", copied.Len(), data.Len())
	}
	var note string
	must(t, conn.QueryRow(ctx, "UPDATE t SET note = note || $1 WHERE id = $2 RETURNING note", "!", 7).Scan(&note))
	if must(t, exec("COMMIT")); note != "row 7!" {
		t.Errorf("got %q", note)
	}
	_, err = conn.PgConn().CopyFrom(ctx, bytes.NewReader(data.Bytes()), "COPY t FROM STDIN")
	_ = fails(err, "23505")
	_, err = conn.PgConn().CopyFrom(ctx, iotest.ErrReader(io.ErrUnexpectedEOF), "COPY t FROM STDIN")
	_ = fails(err, "57014")
	const script = "SELECT 1; ALTER TABLE t ADD COLUMN c nonsense"
	if at := fails(exec(script), "42704").Position; int(at) != strings.Index(script, "nonsense")+1 {
		t.Errorf("the error is at %d", at)
	}

	f.owner.answers("", "BEGIN; DELETE FROM t WHERE id = 1", "DELETE 1")
	waiting := make(chan error)
	go func() { waiting <- exec("DELETE FROM t WHERE id = 1") }()
	for err = nil; err == nil; { // a request that comes before the statement is forgotten
		must(t, conn.PgConn().CancelRequest(ctx))
		select {
		case err = <-waiting:
		case <-time.After(20 * time.Millisecond):
		}
	}
	_ = fails(err, "57014")
	f.owner.answers("", "ROLLBACK", "ROLLBACK")

	must(t, exec("BEGIN; DELETE FROM t WHERE id = 2"))
	must(t, conn.PgConn().Conn().Close())
	f.owner.answers("", "DELETE FROM t WHERE id = 2", "DELETE 1") // it waits for the lock
}

func TestArgumentsOfExecuteDoNotBeginATransaction(t *testing.T) {
	simulate(t, func(t *testing.T) {
		owner, second, _ := newTrio(t, false).cast()
		owner.answers("", "CREATE TABLE t (n int8); CREATE SEQUENCE s", "CREATE SEQUENCE")
		for _, node := range []*embedded{owner, second} {
			node.answers("", "PREPARE add (int8) AS INSERT INTO t VALUES ($1)", "PREPARE")
			node.answers("", "BEGIN ISOLATION LEVEL REPEATABLE READ; EXECUTE add(7); COMMIT", "COMMIT")
		}
		second.answers("", "EXECUTE add(nextval('s'))", "INSERT 0 1")
		second.answers("", "PREPARE echo (int8) AS SELECT $1, currval('s'); EXECUTE echo(nextval('s') * 10)", "20 2")
		owner.answers("", "EXECUTE add(nextval('s'))", "INSERT 0 1")
		second.answers("", "SELECT n FROM t ORDER BY n", "1, 3, 7, 7")
	})
}
