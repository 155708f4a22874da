package httpapi

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/heddledb/heddle/internal/pgtest"
)

func TestOnlyProbesAreAnsweredBeforeTheStart(t *testing.T) {
	var started atomic.Bool
	s := start(t, Config{Started: started.Load})
	s.ask("GET", "/healthz", "").want(200, "ok")
	s.ask("GET", "/readyz", "").want(503, "not ready")
	s.sql("SELECT 1").want(503, "57P03")
	started.Store(true)
	s.ask("GET", "/readyz", "").want(200, "ok")
	s.rows("SELECT 1", "[[1]]")
}

func TestStatements(t *testing.T) {
	s := start(t, Config{})
	s.sql(`SELECT $1::int8 AS big, $2::numeric AS exact`, json.Number("9007199254740993"), "0.10").want(200,
		`{"columns":[{"name":"big","type":"int8"},{"name":"exact","type":"numeric"}],"rows":[["9007199254740993","0.10"]],"tag":"SELECT 1"}`)
	s.rows(`SELECT 1.5::float4, 1e100::float8, 'NaN'::float8, true, NULL, ARRAY[1, NULL], 'a'::char(2), '{"n": 1e2}'::json`,
		`[[1.5,1e+100,"NaN",true,null,[1,null],"a ","{\"n\": 1e2}"]]`)
	s.sql(`SELECT $1::int[], $2::jsonb, $3::text`, []int{1, 2}, map[string]int{"a": 1}, nil).want(200, `[[[1,2],"{\"a\": 1}",null]]`)
	s.sql(`SELECT $1::int`, "one").want(400, "22P02", "parameter $1")
	s.sql(`SELECT $1::int`).want(400, "42P02")
	s.sql(`SELECT 'é', nothing`).want(400, "42703", `"position":13`)
	s.sql(`DROP TABLE IF EXISTS t`).want(200, `"severity":"NOTICE"`)

	s.do(`CREATE TABLE t (id int PRIMARY KEY)`)
	s.sql(`INSERT INTO t VALUES (1); INSERT INTO t VALUES (1)`).want(409, "23505")
	s.sql(`BEGIN; INSERT INTO t VALUES (1)`).want(400, "25001")
	s.rows(`TABLE t`, `[]`)
	s.sql(`BEGIN; INSERT INTO t VALUES (1); COMMIT`).want(200, `"tag":"COMMIT"`)
	s.rows(`TABLE t`, `[[1]]`)
	for _, endless := range []string{`SUBSCRIBE t`, `COPY (SUBSCRIBE t) TO STDOUT`, `COPY t FROM STDIN`} {
		s.sql(endless).want(400, "0A000")
	}
	s.sql(`SELECT repeat('x', 1000000) FROM generate_series(1, 100)`).want(400, "54000")
}

func TestMalformedRequests(t *testing.T) {
	s := start(t, Config{})
	for _, body := range []string{``, `{}`, `[]`, `{"sql": 1}`, `{"query": "SELECT 1"}`, `{"sql": "SELECT 1"} {}`, `{"sql": "SELECT`} {
		s.ask("POST", "/v1/sql", body).want(400, "08P01")
	}
	s.ask("POST", "/v1/sql", "{\"sql\": \"SELECT '\xff'\"}").want(400, "22021")
	s.ask("POST", "/v1/sql", strings.Repeat(" ", maxStatementBytes+1)).want(413, "54000")
	s.ask("GET", "/v1/sql", "").want(405, "takes POST")
	s.ask("GET", "/v1/live", "").want(426)
	s.ask("GET", "/v1/nothing", "").want(404, "no route")
	s.ask("GET", "/healthz", "", "X", strings.Repeat("x", 2*maxHeaderBytes)).want(431)
}

func TestRolesApply(t *testing.T) {
	s := start(t, Config{})
	s.do(`CREATE TABLE notes (id int PRIMARY KEY, owner text); CREATE TABLE secrets (id int);
		INSERT INTO notes VALUES (1, 'ann'), (2, 'bob');
		CREATE ROLE ann LOGIN PASSWORD 'a' CONNECTION LIMIT 1; CREATE ROLE bob LOGIN PASSWORD 'b'; ALTER ROLE heddle PASSWORD 'h';
		GRANT SELECT, INSERT, UPDATE ON notes TO ann; GRANT INSERT ON notes TO bob;
		ALTER TABLE notes ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON notes USING (owner = current_user)`)
	ann, bob, admin := s.as("ann", "a"), s.as("bob", "b"), s.as("heddle", "h")
	for _, stranger := range []site{s, s.as("ann", "b"), s.as("nobody", "a")} {
		for _, route := range []string{"POST /v1/sql", "POST /v1/ingest/notes", "GET /v1/subscribe?sql=notes", "GET /metrics"} {
			method, path, _ := strings.Cut(route, " ")
			if stranger.ask(method, path, "").want(401, "28P01").header.Get("WWW-Authenticate") == "" {
				t.Errorf("%s asks for no password", route)
			}
		}
		stranger.dial().want(`"fatal"`, "28P01")
	}
	bob.ask("GET", "/metrics", "").want(200, "heddle_clients")
	ann.rows(`TABLE notes`, `[[1,"ann"]]`)
	ann.sql(`TABLE secrets`).want(403, "42501")
	ann.ask("GET", "/v1/subscribe?sql=secrets", "").want(403, "42501")
	ann.ingest("secrets", "text/csv", "other\n1").want(403, "42501")
	ann.ingest("notes", "text/csv", "id,owner\n3,ann\n4,bob").want(403, `"line":3`)
	ann.ingest("notes", "text/csv", "id,owner\n2,ann").want(403, `"line":2`)
	bob.ingest("notes", "text/csv", "id,owner\n5,bob").want(200)
	bob.ingest("notes", "text/csv", "id,owner\n5,bob").want(409, "23505")

	stream := ann.listen("notes")
	stream.want(`"columns"`)
	stream.want(`{"changes":[{"op":"insert","row":[1,"ann"]}]}`)
	ann.sql(`SELECT 1`).want(503, "53300")
	admin.do(`REVOKE SELECT ON notes FROM ann`)
	stream.want("42501")

	bob.rows(`SELECT 1`, `[[1]]`)
	bob.do(`ALTER ROLE bob PASSWORD 'new'`)
	bob.sql(`SELECT 1`).want(401)
}

func TestClientsAreListedAndCanBeEnded(t *testing.T) {
	s := start(t, Config{})
	s.do(`CREATE TABLE t (id int)`)
	stream, socket := s.listen("t"), s.dial()
	stream.want(`"columns"`)
	stream.want(`"changes"`)
	socket.want("welcome")
	const subscribed = ` FROM heddle.clients WHERE subscriptions = 1`
	socket.send(`{"type": "subscribe", "id": 1, "sql": "t"}`)
	socket.want(`"subscribed"`)
	socket.want(`"changes"`)
	s.rows(`SELECT protocol`+subscribed+` ORDER BY 1`, `[["http"],["websocket"]]`)
	s.rows(`SELECT pg_terminate_backend(pid)`+subscribed, `[[true],[true]]`)
	stream.want("57P01")
	socket.want("fatal", "57P01")
}

func TestPagesOfOtherSites(t *testing.T) {
	origins, err := ParseOrigins([]string{"HTTPS://app.example:443/"})
	must(t, err)
	s := start(t, Config{Origins: origins, Console: fstest.MapFS{"index.html": {Data: []byte("the console")}}})
	const query = `{"sql": "SELECT 1"}`
	for _, h := range [][]string{
		{"Origin", "https://other.example"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", "http://app.example"},
		{"Sec-Fetch-Site", "cross-site"}, {"Host", "other.example", "Origin", "http://other.example"}, {"Host", "127.0.0.1.other.example"},
	} {
		for _, route := range []string{"POST /v1/sql", "OPTIONS /v1/sql", "POST /v1/ingest/t", "GET /v1/subscribe", "GET /v1/live"} {
			method, path, _ := strings.Cut(route, " ")
			if s.ask(method, path, query, h...).want(403).header.Get("Access-Control-Allow-Origin") != "" {
				t.Errorf("%s with %v may be read", route, h)
			}
		}
	}
	for _, h := range [][]string{{"Origin", s.url}, {"Host", "localhost:1"}, {"Host", "[::1]"}, {"Host", "app.example"}} {
		s.ask("POST", "/v1/sql", query, h...).want(200)
	}
	for method, status := range map[string]int{"OPTIONS": 204, "POST": 200} {
		a := s.ask(method, "/v1/sql", query, "Origin", "https://app.example").want(status)
		if got := a.header.Get("Access-Control-Allow-Origin"); got != "https://app.example" {
			t.Errorf("%s allows %q", method, got)
		}
	}
	s.ask("GET", "/", "", "Host", "other.example").want(403)
	if s.ask("GET", "/", "", "Sec-Fetch-Site", "cross-site").want(200, "the console").header.Get("Content-Security-Policy") == "" {
		t.Error("the console has no policy")
	}
	for _, text := range []string{"*", "app.example", "https://*.example", "https://app.example/page", "https://ann@app.example"} {
		if _, err := ParseOrigins([]string{text}); err == nil {
			t.Errorf("%s is taken for an origin", text)
		}
	}
}

func TestTLS(t *testing.T) {
	certFile, keyFile := pgtest.Certificate(t)
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	must(t, err)
	pem, err := os.ReadFile(certFile)
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(pem)
	for required, status := range map[bool]int{false: 200, true: 403} {
		plain := start(t, Config{TLS: &tls.Config{Certificates: []tls.Certificate{pair}}, RequireTLS: required})
		plain.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: roots}
		plain.sql("SELECT 1").want(status)
		plain.ask("GET", "/readyz", "").want(200)
		secure := plain
		secure.url = strings.Replace(plain.url, "http", "https", 1)
		secure.rows("SELECT 1", "[[1]]")
		secure.dial().want("welcome")
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	s := start(t, Config{MaxConnections: 1})
	client := s.dial()
	client.want("welcome")
	s.sql("SELECT 1").want(503, "53300")

	strangers := make([]net.Conn, maxStrangers+1)
	for i := range strangers {
		var err error
		strangers[i], err = net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		must(t, err)
		defer strangers[i].Close()
		if i == 0 { // so that it may stay for idleTime, unless it has to make room
			must(t, strangers[0].SetReadDeadline(time.Now().Add(idleTime)))
			_, err = io.WriteString(strangers[0], "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
			must(t, err)
		}
	}
	_, err := io.ReadAll(strangers[0])
	must(t, err)
	s.ask("GET", "/healthz", "").want(200)
	client.send(`{"type": "query", "id": 1, "sql": "SELECT 1"}`)
	client.want(`"rows":[[1]]`)
}

func TestDescriptionHasOnlyRealRoutes(t *testing.T) {
	s := start(t, Config{})
	var described struct{ Paths map[string]map[string]any }
	must(t, json.Unmarshal([]byte(s.ask("GET", "/v1/openapi.json", "").want(200, "/v1/ingest/{name}").body), &described))
	for path, methods := range described.Paths {
		for method := range methods {
			if a := s.ask(strings.ToUpper(method), path, ""); a.status == 404 || a.status == 405 {
				t.Errorf("%s %s: %s", method, path, a.body)
			}
		}
	}
}
