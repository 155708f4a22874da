package connector_test

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/heddledb/heddle"
)

func TestFaultyDefinitionsAreRefused(t *testing.T) {
	n := start(t, heddle.Config{})
	n.Do("CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE heap (v text); CREATE STREAM s (v text); CREATE ROLE ann")
	const (
		hook   = "CREATE SINK k FROM t INTO webhook WITH (url = 'http://hook.invalid/hunter2'"
		pg     = "CREATE SINK k FROM t INTO postgres WITH (url = 'postgres://u:hunter2@db.invalid/d', table = 't'"
		kafka  = "CREATE SINK k FROM t INTO kafka WITH (brokers = 'kafka.invalid:9092', topic = 't'"
		source = "CREATE SOURCE k FROM kafka INTO s WITH (brokers = 'kafka.invalid:9092', topic = 't', dead_letters = d)"
	)
	for _, c := range [][3]string{
		{"CREATE SINK k FROM t INTO pigeon", "42704", "postgres, kafka, webhook"},
		{"CREATE SOURCE k FROM webhook INTO t", "42704", `no kind of source called "webhook"`},
		{"CREATE SOURCE k FROM kafka INTO t, t", "42712", "more than once"},
		{"CREATE VIEW w AS TABLE t; CREATE SOURCE k FROM kafka INTO w", "42809", "not a table"},
		{"CREATE SINK k FROM tt INTO webhook", "42P01", `Did you mean "t"`},
		{"CREATE SINK t FROM t INTO webhook", "42P07", "already exists"},
		{"CREATE SINK k FROM heddle.clients INTO webhook", "0A000", "system view"},
		{"CREATE SINK k FROM t INTO webhook", "22023", `needs the option "url"`},
		{"CREATE SINK k FROM t INTO webhook WITH (urll = 'http://hook.invalid/hunter2')", "22023", `Did you mean "url"`},
		{"CREATE SINK k FROM t INTO webhook WITH (url 'hunter2')", "42601", "not shown"},
		{"CREATE SINK k FROM t INTO webhook WITH (url = 'hunter2)", "42601", "not shown"},
		{"CREATE SINK k FROM t INTO webhook WITH (url = 'file:///hunter2')", "22023", "https://host/path"},
		{"CREATE SOURCE k FROM 'postgres://u:hunter2@db.invalid'", "42601", "Name the kind"},
		{"ALTER SINK k SET password 'hunter2'", "42601", "not shown"},
		{hook + ", url = 'http://hook.invalid')", "42601", "more than once"},
		{hook + ", headers = 'Authorization: hunter2')", "22023", "JSON object"},
		{hook + `, headers = '{"A": "hunter2\r\nB: c"}')`, "22023", "does not allow"},
		{hook + `, headers = '{"idempotency-key": "hunter2"}')`, "22023", "sets Idempotency-Key itself"},
		{hook + ", batch_rows = 0)", "22023", "from 1 to"},
		{hook + ", batch_bytes = '1 GB')", "22023", "8 MB"},
		{hook + ", timeout = 'soon')", "22023", `"timeout"`},
		{hook + ", tls_ca = '/etc/ca.pem')", "22023", "PEM text"},
		{hook + ", key = 'vv')", "42703", `Did you mean "v"`},
		{hook + ", dead_letters = 'heap')", "42804", `no column "connector"`},
		{hook + ", dead_letters = 'k')", "22023", "must name a stream"},
		{hook + ", dead_letters = d); CREATE SINK l FROM d INTO webhook WITH (url = 'http://hook.invalid', dead_letters = d)", "42P17", "itself"},
		{strings.Replace(pg, "postgres://", "mysql://", 1) + ")", "22023", "postgres://user"},
		{strings.Replace(pg, "/d'", "/d?sslmode=maybe'", 1) + ")", "22023", "parameters"},
		{strings.Replace(pg, "FROM t", "FROM heap", 1) + ")", "42P17", "needs a key"},
		{strings.Replace(kafka, "FROM t", "FROM (SELECT v FROM t)", 1) + ")", "42P17", "needs a key"},
		{strings.Replace(kafka, ":9092", "", 1) + ")", "22023", "host:port"},
		{strings.Replace(kafka, "'t'", "'a b'", 1) + ")", "22023", `"topic"`},
		{kafka + ", password = 'hunter2')", "22023", "scram-sha-256"},
		{kafka + ", sasl = plain)", "22023", "user and password"},
		{kafka + "); ALTER SINK k SET (key = 'v')", "42P17", "cannot change the key"},
		{kafka + "); ALTER SINK k RESET (topic)", "22023", `needs the option "topic"`},
		{kafka + "); ALTER SINK k RESET (topics)", "22023", "unrecognized"},
		{kafka + "); " + strings.Replace(hook, "CREATE", "CREATE OR REPLACE", 1) + ")", "42P17", "is for kafka"},
		{"SET LOCAL ROLE ann; " + hook + ")", "42501", "must be superuser"},
		{hook + "); ALTER SINK k OWNER TO ann; SET LOCAL ROLE ann; ALTER SINK k SET (url = 'http://other.invalid')", "42501", "must be superuser"},
		{hook + "); SET LOCAL ROLE ann; DROP SINK k", "42501", "must be owner"},
		{hook + "); GRANT SELECT ON k TO ann", "42809", "no privileges"},
		{hook + "); TABLE k", "42809", "is a sink"},
		{hook + "); INSERT INTO k VALUES (1, 'a')", "42809", "k"},
		{hook + "); ACKNOWLEDGE k 'a.1'", "42809", "not a subscription"},
		{hook + "); DROP SUBSCRIPTION k", "42809", "It is a sink"},
		{hook + "); DROP SOURCE k", "42809", "It is a sink"},
		{source + "; TABLE k", "42809", "is a source"},
		{source + "; INSERT INTO k DEFAULT VALUES", "42809", "k"},
		{source + "; DROP STREAM s", "2BP01", "source k depends on stream s"},
		{source + "; CREATE OR REPLACE SOURCE k FROM kafka INTO t", "42P17", "cannot change the targets"},
		{source + "; DROP STREAM s CASCADE; DROP SOURCE k", "42P01", "does not exist"},
		{"SET LOCAL ROLE ann; " + source, "42501", "must be superuser"},
		{hook + "); DROP TABLE t", "2BP01", "sink k depends on table t"},
		{hook + "); ALTER TABLE t DROP v", "2BP01", "sink k"},
		{hook + ", dead_letters = d); DROP STREAM d", "2BP01", "sink k depends on stream d"},
	} {
		n.refuses(c[0], c[1], c[2])
	}
	same(t, n.Show("SELECT count(*) FROM heddle.connectors"), "0")
}

func TestDefinitionsChangeWithoutLosingTheQueue(t *testing.T) {
	old, next, n := newHook(t), newHook(t), start(t, heddle.Config{Dir: t.TempDir()})
	old.answerWith(status(http.StatusUnauthorized))
	n.runf(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
		CREATE SINK k FROM t INTO webhook WITH (url = '%s', batch_rows = 7, max_lag = '1 h', dead_letters = d);
		CREATE SINK IF NOT EXISTS k FROM t INTO webhook`, old.URL)
	n.awaitFailure("401")
	n.refuses("DECLARE c CURSOR FOR SUBSCRIBE k", "42809", "is a sink")
	n.Do("INSERT INTO t VALUES (2); ALTER SINK k RENAME TO l; ALTER STREAM d RENAME TO e")
	n.runf("ALTER SINK l SET (url = '%s'); ALTER SINK l RESET (batch_rows)", next.URL)
	next.await(n, `insert{"id":1} insert{"id":2}`)
	n.awaitIdle()
	n.Restart()
	same(t, n.Show("SELECT name, type, kind, rows, dead_letters, lag::text, options::text, error LIKE '%401%', error_at <= now() FROM heddle.connectors"),
		`l sink webhook 2 0 00:00:00 {"max_lag": "1 h"} true true`)
	n.refuses("DROP STREAM e", "2BP01", "sink l")

	n.runf("CREATE OR REPLACE SINK l FROM (SELECT id FROM t WHERE id > 1) INTO webhook WITH (url = '%s', dead_letters = e)", next.URL)
	next.await(n, `insert{"id":1} insert{"id":2} delete{"id":1}`)
	n.Do("DROP STREAM e CASCADE; DROP SINK IF EXISTS l")
	same(t, n.Show("SELECT (SELECT count(*) FROM heddle.connectors), (SELECT count(*) FROM heddle.notes)"), "0 0")
}

func TestSecretsAreShownNowhere(t *testing.T) {
	h := newHook(t)
	n := start(t, heddle.Config{})
	h.answerWith(func(w http.ResponseWriter, c call) {
		http.Error(w, fmt.Sprint("no ", c.URL, " for ", strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ")), http.StatusBadRequest)
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = n.Serve(t.Context(), listener) }()
	client, err := pgx.Connect(t.Context(), "postgres://heddle@"+listener.Addr().String()+"?sslmode=disable")
	must(t, err)
	defer client.Close(t.Context())

	n.Do("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1); CREATE ROLE ann")
	check := func() {
		t.Helper()
		views := n.Show(`SELECT table_schema || '.' || table_name FROM information_schema.tables WHERE table_schema <> 'public'`)
		if !strings.Contains(views, "heddle.connectors") {
			t.Fatal(views)
		}
		for view := range strings.SplitSeq(views, "; ") {
			if rows := n.Rows("TABLE " + view); strings.Contains(rows, "hunter") || strings.Contains(rows, "SQLSTATE") {
				t.Errorf("%s has %.500s", view, rows)
			}
		}
	}
	_, err = client.Exec(t.Context(), `CREATE SINK k FROM t INTO webhook
		WITH (url = '`+h.URL+`/hunter1?token=hunter2', headers = '{"Authorization": "Bearer hunter3"}')`)
	must(t, err)
	n.awaitFailure("400 Bad Request: no /***?*** for ***")
	check()
	_, err = client.Exec(t.Context(), `ALTER SINK k SET (url = '`+h.URL+`/hunter4', dead_letters = d)`)
	must(t, err)
	n.await("SELECT code, error LIKE '%hunter%' FROM d", "400 false")
	check()

	var visible int
	_, err = client.Exec(t.Context(), "SET ROLE ann")
	must(t, err)
	must(t, client.QueryRow(t.Context(), "SELECT count(*) FROM heddle.connectors").Scan(&visible))
	must(t, n.Close())
	if text := n.Log(); visible != 0 || strings.Contains(text, "hunter") || !strings.Contains(text, "400 Bad Request") {
		t.Errorf("ann sees %d connectors, and the log is %s", visible, text)
	}
}

// The examples name other hosts, so they are never committed.
func TestExamplesInDocsAreAccepted(t *testing.T) {
	for _, page := range []string{"connectors", "sources", "sinks"} {
		text, err := os.ReadFile("../../docs/" + page + ".md")
		must(t, err)
		tx, err := start(t, heddle.Config{}).Begin(t.Context(), heddle.ReadCommitted)
		must(t, err)
		blocks := regexp.MustCompile("(?ms)^```pgsql\n(.*?)^```$").FindAllSubmatch(text, -1)
		for _, block := range blocks {
			_, err := tx.Exec(t.Context(), string(block[1]))
			must(t, err)
		}
		if tx.Rollback(); len(blocks) == 0 {
			t.Errorf("%s has no example", page)
		}
	}
}
