//go:build unix

package pgsource_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/nodetest"
	"github.com/heddledb/heddle/internal/pgtest"
)

// pair is a database in PostgreSQL, and a node that follows it.
type pair struct {
	*nodetest.Node
	t   *testing.T
	url string
}

func startPostgres(t *testing.T, settings ...string) *pgtest.Server {
	return pgtest.Start(t, append([]string{
		"wal_level=logical", "fsync=off", "autovacuum=off", "max_replication_slots=40", "max_wal_senders=40",
	}, settings...)...)
}

// newPair makes a database that is named after the test.
func newPair(t *testing.T, server *pgtest.Server, node *nodetest.Node) *pair {
	p := &pair{Node: node, t: t, url: server.URL}
	name := strings.ToLower(t.Name()[strings.LastIndex(t.Name(), "/")+1:])
	p.upstream("CREATE DATABASE " + name)
	p.url = strings.Replace(server.URL, "/postgres?", "/"+name+"?", 1)
	return p
}

func durableNode(t *testing.T) *nodetest.Node {
	return nodetest.Start(t, heddle.Config{Dir: t.TempDir()})
}

func (p *pair) connect() *pgx.Conn {
	p.t.Helper()
	conn, err := pgx.Connect(p.t.Context(), p.url+"&DateStyle=ISO,MDY&TimeZone=UTC&IntervalStyle=postgres&extra_float_digits=1&bytea_output=hex")
	nodetest.Must(p.t, err)
	return conn
}

// upstream runs each script as a transaction in PostgreSQL.
func (p *pair) upstream(scripts ...string) {
	p.t.Helper()
	conn := p.connect()
	defer conn.Close(context.Background())
	for _, script := range scripts {
		if _, err := conn.Exec(p.t.Context(), script); err != nil {
			p.t.Fatalf("%s: %v", script, err)
		}
	}
}

func (p *pair) upstreamRows(query string) (text string) {
	p.t.Helper()
	conn := p.connect()
	defer conn.Close(context.Background())
	nodetest.Must(p.t, conn.QueryRow(p.t.Context(), nodetest.AsText(query)).Scan(&text))
	return text
}

func (p *pair) awaitUpstream(query, want string) {
	p.t.Helper()
	nodetest.Eventually(p.t, func() (bool, string) {
		got := p.upstreamRows(query)
		return got == want, fmt.Sprintf("in PostgreSQL, %s gives %s, and not %s", query, got, want)
	})
}

func (p *pair) create(into, options string) {
	p.t.Helper()
	p.Do(fmt.Sprintf("CREATE SOURCE shop FROM postgres %s WITH (url = '%s', %s)", into, p.url, options))
}

// follow creates the source, and waits until it has made its first copy.
func (p *pair) follow(tables string) {
	p.t.Helper()
	p.create("", "tables = '"+tables+"'")
	p.Await("SELECT state FROM heddle.connectors", "running")
}

// agree waits until each query gives the same on both sides.
func (p *pair) agree(queries ...string) {
	p.t.Helper()
	for _, query := range queries {
		p.Await(query, p.upstreamRows(query))
	}
}

func (p *pair) copiesAgain(want int) {
	p.t.Helper()
	if got := strings.Count(p.Log(), "copied again"); got != want {
		p.t.Errorf("the tables were copied again %d times, and not %d", got, want)
	}
}

const (
	ourSlots = "pg_replication_slots WHERE database = current_database()"
	leftOver = "SELECT slot_name FROM " + ourSlots + " UNION ALL SELECT pubname FROM pg_publication"
)

func (p *pair) dropSlot() {
	p.awaitUpstream("SELECT active FROM "+ourSlots, "f")
	p.upstream("SELECT pg_drop_replication_slot(slot_name) FROM " + ourSlots)
}
