package httpapi

import (
	"compress/gzip"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
)

func (s site) ingest(name, media, body string, headers ...string) answer {
	s.t.Helper()
	return s.ask("POST", "/v1/ingest/"+name, body, append(headers, "Content-Type", media)...)
}

func gzipped(text string) string {
	var out strings.Builder
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = io.WriteString(w, text) // a Builder takes all
	w.Close()
	return out.String()
}

func TestIngestFormats(t *testing.T) {
	s := start(t, Config{})
	s.do(`CREATE TABLE Orders (id int8 PRIMARY KEY, customer_name text, total numeric, state text DEFAULT 'new')`)
	for media, body := range map[string]string{
		"application/json":            `[{"id": 9007199254740993, "customer": {"name": "Zoë"}, "total": 1.50}, {"id": 2, "customer": null}]`,
		"application/x-ndjson":        "{\"id\": \"9007199254740993\", \"customerName\": \"Zoë\", \"total\": \"1.50\"}\r\n{\"id\": 2}\r\n",
		"text/csv":                    "\ufeffID;Customer Name;Total\n9007199254740993;Zoë;1,50\n2;;\n",
		"text/csv; charset=latin1":    "id,customer_name,total\n9007199254740993,Zo\xeb,1.50\n2,,\n",
		"application/vnd.example+xml": `<all><o id="9007199254740993"><customer><name>Zoë</name></customer><total>1.50</total></o><o id="2"/></all>`,
	} {
		s.ingest("Orders", media, body).want(200, `{"rows":2}`)
		s.rows(`TABLE orders ORDER BY id`, `[["2",null,null,"new"],["9007199254740993","Zoë","1.50","new"]]`)
		s.do(`TRUNCATE orders`)
	}
	s.ingest("public.orders", "application/json", gzipped(`{"id": 1}`), "Content-Encoding", "gzip").want(200, `{"rows":1}`)
	s.ingest("orders", "text/csv", gzipped(strings.Repeat("\n", maxIngestBytes+1)), "Content-Encoding", "gzip").want(413)
	s.ingest("orders", "application/json", `[]`).want(200, `{"rows":0}`)
	s.ingest("orders", "application/pdf", `{"id": 1}`).want(415, "0A000")
	s.ingest("orders", "application/json", `{"id": 1, "colour": "red"}`).want(400, "42703", "?extra=ignore")
	s.ingest("orders?extra=ignore", "application/json", `{"id": 1, "colour": "red"}`).want(200, `"ignored":["colour"]`)
	s.ingest("orders?extra=yes", "application/json", `{"id": 1}`).want(400, "ignore, refuse")
	s.ingest("orders;DROP%20TABLE%20orders", "application/json", `{"id": 1}`).want(404, "42P01")
	s.ingest("heddle.nodes", "application/json", `{}`).want(400, "42809")

	s.do(`CREATE TABLE "order" (id serial PRIMARY KEY, day date)`)
	s.ingest("order", "text/csv", "day\n01/02/2026").want(400, `"line":2`, "?dates=day-first")
	s.ingest("order?dates=day-first", "text/csv", "day\n01/02/2026").want(200)
	s.ingest("order", "application/json", "{} {}").want(200, `{"rows":2}`)
	s.rows(`TABLE "order" ORDER BY id`, `[[1,"2026-02-01"],[2,null],[3,null]]`)
}

func TestIngestUpsertsAllOrNothing(t *testing.T) {
	for _, partitioning := range []string{"", " PARTITION BY HASH (id)"} {
		s := start(t, Config{})
		s.do(`CREATE TABLE t (id int PRIMARY KEY, a int CHECK (a >= 0), b text)` + partitioning)
		s.ingest("t", "application/json", `{"id": 1, "a": 1, "b": "kept"} {"id": 1, "a": 2} {"id": 1, "a": 3} {"id": 1}`).want(200, `{"rows":4}`)
		var good strings.Builder
		for i := range 1000 {
			fmt.Fprintf(&good, "%d,%d\n", i+2, i)
		}
		for bad, code := range map[string]string{"0,-1": "23514", "0,x": "22P02", ",1": "23502", "0,1,2": "22P04"} {
			s.ingest("t", "text/csv", "id,a\n"+good.String()+bad+"\n"+good.String()).want(400, code, `"line":1002`, "line 1002: ")
			s.rows(`TABLE t`, `[[1,3,"kept"]]`)
		}
		s.ingest("t", "text/csv", "id,a\n"+good.String()+"1001,0").want(200, `{"rows":1001}`)
		s.rows(`SELECT count(*), sum(a) FROM t`, `[["1001","498504"]]`)
		s.ingest("t", "text/csv", "id,a\n1,4").want(200, `{"rows":1}`)
		s.rows(`SELECT * FROM t WHERE id = 1`, `[[1,4,"kept"]]`)
	}
}

func TestIngestHappensOnceForAKey(t *testing.T) {
	for _, partitioning := range []string{"", " PARTITION BY HASH (n)"} {
		dir := t.TempDir()
		s := startIn(t, dir, Config{})
		s.do(`CREATE STREAM s (n int NOT NULL)` + partitioning)
		s.do(`CREATE MATERIALIZED VIEW total AS SELECT count(*) FROM s`)
		send := func(key, body string) answer { return s.ingest("s", "application/json", body, "Idempotency-Key", key) }
		const two = `{"n": 1} {"n": 2}`
		send("it's", `{"n": 1} {"n": null}`).want(400, "23502")
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				if a := send("it's", two); a.status != 200 {
					t.Error(a.body)
				}
			})
		}
		all.Wait()
		s.rows(`TABLE total`, `[["2"]]`)

		for _, before := range []string{"SELECT 1", "CHECKPOINT"} {
			s.do(before)
			s.stop()
			s = startIn(t, dir, Config{})
			send("it's", two).want(200, `"repeated":true`)
			send("it's", `{"n": 3}`).want(409, "another request")
		}
		send("another", two).want(200, `{"rows":2}`)
		s.rows(`TABLE total`, `[["4"]]`)
	}
}
