package pgwire

import (
	"net"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/peer"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

// eachKindOfNode runs a test on a node that makes no batches, on one that does, and on one that forwards them. Time is
// simulated, so that a busy machine never parts a node from its owner.
func eachKindOfNode(t *testing.T, test func(*testing.T, *testServer)) {
	for kind, names := range map[string][]string{"memory": {""}, "owner": {"a"}, "follower": {"a", "b"}} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				t.Cleanup(func() { time.Sleep(hangTime) }) // for the last packets
				fabric := peer.NewFabric()
				var s *testServer
				for _, name := range names {
					s = startNode(t, fabric, name)
				}
				test(t, s)
			})
		})
	}
}

func startNode(t *testing.T, fabric *peer.Fabric, name string) *testServer {
	host, config := fabric.Host(name), session.Config{}
	if name != "" {
		config.Storage = replica.Config{Name: name, Cluster: &replica.Cluster{
			Listen: name + ":1", Join: []string{"a:1"}, Secret: []byte("0123456789abcdef"), Copies: 1, Network: host,
		}}
	}
	listener, err := host.Listen(name + ":5")
	check(t, err)
	s := serveDatabase(t, Config{}, config, listener)
	s.open = func() (net.Conn, error) { return host.Dial(t.Context(), name+":5") }
	return s
}

// prepared returns a client that has prepared statements, each named by its first word.
func (s *testServer) prepared(setup string, statements ...string) *rawClient {
	c := s.connect(setup)
	for _, statement := range statements {
		name, text, _ := strings.Cut(statement, " ")
		c.send(&pgproto3.Parse{Name: name, Query: text}, syncMessage).awaitReady()
	}
	return c
}

// pipeline sends transactions in one write. Each is the name of a statement, and its arguments.
func (c *rawClient) pipeline(calls ...string) *rawClient {
	var messages []pgproto3.FrontendMessage
	for _, call := range calls {
		words := strings.Fields(call)
		bind := &pgproto3.Bind{PreparedStatement: words[0]}
		for _, word := range words[1:] {
			bind.Parameters = append(bind.Parameters, []byte(word))
		}
		messages = append(messages, bind, &pgproto3.Execute{}, syncMessage)
	}
	return c.send(messages...)
}

const inserted = "BindComplete; INSERT 0 1; ready I"

func (c *rawClient) expectEach(transcripts ...string) {
	c.t.Helper()
	c.expect(strings.Join(transcripts, "; "))
}

func TestPipelinedTransactionsAreEachTheirOwn(t *testing.T) {
	eachKindOfNode(t, func(t *testing.T, s *testServer) {
		c := s.prepared("CREATE TABLE t (id int PRIMARY KEY CHECK (id > 0), n serial, note text)",
			"add INSERT INTO t VALUES ($1)", "skip INSERT INTO t VALUES ($1), ($2) ON CONFLICT DO NOTHING",
			"bump INSERT INTO t VALUES ($1) ON CONFLICT (id) DO UPDATE SET note = concat(t.note, '+')",
			"set INSERT INTO t (id, note) VALUES ($1, set_config('my.note', 'x', false))",
			"all SELECT string_agg(concat(id, ':', n, note), ' ' ORDER BY id), lastval(), current_setting('my.note') FROM t")
		c.pipeline("add 1", "add 2", "add 2", "add 0", "add 3", "add x", "bump 3", "bump 3", "skip 1 4", "bump 1", "set 5", "add 6", "add 7", "all")
		c.expectEach(inserted, inserted, "BindComplete; ERROR 23505; ready I", "BindComplete; ERROR 23514; ready I", inserted,
			"ERROR 22P02; ready I", inserted, inserted, inserted, inserted, inserted, inserted, inserted, "BindComplete")
		if got := c.receive(); !strings.HasPrefix(got, `["1:1+ 2:2 3:5++ 4:9 5:`) || !strings.HasSuffix(got, `"x"]`) {
			t.Errorf("got %s", got)
		}
		c.expect("SELECT 1; ready I")

		describe, execute := &pgproto3.Describe{ObjectType: aPortal}, &pgproto3.Execute{}
		bind := &pgproto3.Bind{PreparedStatement: "bump", Parameters: [][]byte{[]byte("2")}}
		c.send(slices.Repeat([]pgproto3.FrontendMessage{bind, describe, execute, syncMessage}, 1000)...)
		c.expectEach(slices.Repeat([]string{"BindComplete; NoData; INSERT 0 1; ready I"}, 1000)...)
		c.send(query("SELECT length(note)::text AS a, (lastval() = currval('t_n_seq') AND lastval() > 1000)::text AS b FROM t WHERE id = 2"))
		c.expect(`fields a:25:0 b:25:0; ["1000" "true"]; SELECT 1; ready I`)

		c.send(query("BEGIN")).awaitReady()
		c.pipeline("add 8", "add 9").expect("BindComplete; INSERT 0 1; ready T; BindComplete; INSERT 0 1; ready T")
		c.send(query("ROLLBACK")).awaitReady()
		c.pipeline("add 8", "add 9").expectEach(inserted, inserted)
	})
}

func TestPipelineIsAnsweredUpToALock(t *testing.T) {
	eachKindOfNode(t, func(_ *testing.T, s *testServer) {
		c := s.prepared("CREATE TABLE t (id int PRIMARY KEY)", "add INSERT INTO t VALUES ($1)")
		holder := s.connect("BEGIN; INSERT INTO t VALUES (3)")
		c.pipeline("add 1", "add 2", "add 3", "add 4", "add 5").expectEach(inserted, inserted)
		holder.send(query("COMMIT")).awaitReady()
		c.expectEach("BindComplete; ERROR 23505; ready I", inserted, inserted)
	})
}

func TestPipelineKeepsRulesInOrder(t *testing.T) {
	eachKindOfNode(t, func(_ *testing.T, s *testServer) {
		c := s.prepared("CREATE TABLE t (id int PRIMARY KEY); CREATE STREAM s (id int); CREATE RULE r AS INSERT INTO t SELECT id FROM s",
			"add INSERT INTO t VALUES ($1)", "send INSERT INTO s VALUES ($1)")
		c.pipeline("send 1", "add 1").expectEach(inserted, "BindComplete; ERROR 23505; ready I")
	})
}

func TestPipelinedChangesByKeySeeOneAnother(t *testing.T) {
	eachKindOfNode(t, func(_ *testing.T, s *testServer) {
		c := s.prepared("CREATE TABLE t (id int PRIMARY KEY, n int, code int UNIQUE)", "add INSERT INTO t VALUES ($1, 0, $1)",
			"step UPDATE t SET n = n + 1 WHERE id = $1 AND n = $2", "recode UPDATE t SET code = $2 WHERE code = $1",
			"drop DELETE FROM t WHERE id = $1", "all SELECT string_agg(concat(id, ':', n, ':', code), ' ' ORDER BY id) FROM t")
		c.pipeline("add 1", "add 2", "step 1 0", "step 1 1", "step 1 1", "step 2 0", "recode 2 7", "recode 7 8", "recode 2 9", "recode 8 1",
			"add 3", "drop 3", "step 3 0", "all")
		const one, none = "BindComplete; UPDATE 1; ready I", "BindComplete; UPDATE 0; ready I"
		c.expectEach(inserted, inserted, one, one, none, one, one, one, none, "BindComplete; ERROR 23505; ready I",
			inserted, "BindComplete; DELETE 1; ready I", none, `BindComplete; ["1:2:1 2:1:8"]; SELECT 1; ready I`)
	})
}

// The follower hears of everything late, so each trip to the owner shows on the simulated clock, and so would a stale read.
func TestPipelinesShareTheirTripsToTheOwner(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(hangTime) }) // for the last packets
		const delay, count = 20 * time.Millisecond, 50
		fabric := peer.NewFabric()
		owner := startNode(t, fabric, "a").connect("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")
		c := startNode(t, fabric, "b").prepared("SELECT 1", "get SELECT n FROM t WHERE id = $1", "set UPDATE t SET n = $2 WHERE id = $1")
		fabric.Delay("a", "b", delay)
		got := func(n string) string { return `BindComplete; ["` + n + `"]; SELECT 1; ready I` }
		const updated = "BindComplete; UPDATE 1; ready I"
		c.pipeline("get 1", "set 1 1", "get 1", "set 1 2", "set 1 3", "get 1").expectEach(got("0"), updated, got("1"), updated, updated, got("3"))

		owner.send(query("UPDATE t SET n = 4")).awaitReady()
		for _, run := range [][2]string{{"get 1", got("4")}, {"set 1 5", updated}} {
			began := time.Now()
			c.pipeline(slices.Repeat(run[:1], count)...).expectEach(slices.Repeat(run[1:], count)...)
			if took := time.Since(began); took > count*delay/10 {
				t.Errorf("%d of %q took %v", count, run[0], took)
			}
		}
	})
}
