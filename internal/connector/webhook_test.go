package connector_test

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

func TestWebhookIsToldOfEveryChangeInOrder(t *testing.T) {
	h, n := newHook(t), start(t, heddle.Config{})
	n.runf(`CREATE TABLE t (id int PRIMARY KEY, "v""" text, at timestamptz, j jsonb);
		INSERT INTO t VALUES (1, e'a"\n', '2030-01-02 03:04:05+01', '{"x": [1]}');
		CREATE SINK k FROM t INTO webhook WITH (url = '%s/in?a=b', headers = '{"authorization": "Bearer x1"}')`, h.URL)
	const first = `{"id":1,"v\"":"a\"\n","at":"2030-01-02T02:04:05+00:00","j":{"x": [1]}}`
	const second = `{"id":1,"v\"":null,"at":null,"j":null}`
	n.Do(`UPDATE t SET "v""" = NULL, at = NULL, j = NULL`)
	n.Do("DELETE FROM t")
	h.await(n, "insert"+first+" update"+first+second+" delete"+second)
	c := h.all()[0]
	same(t, fmt.Sprint(c.Method, " ", c.URL, " ", c.Header["Authorization"], c.Header["Content-Type"]), "POST /in?a=b [Bearer x1] [application/json]")
	n.await("SELECT rows, error FROM heddle.connectors", "3 <nil>")
}

func TestWebhookRepeatsARequestExactlyAfterARestart(t *testing.T) {
	h, n := newHook(t), start(t, heddle.Config{Dir: t.TempDir()})
	h.answerWith(func(w http.ResponseWriter, c call) { // it does the work, and the answer is lost
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.accept(c); len(h.accepted) > 1 {
			panic(http.ErrAbortHandler)
		}
	})
	n.runf(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 10);
		CREATE SINK k FROM t INTO webhook WITH (url = '%s', batch_rows = 3)`, h.URL)
	n.awaitFailure("has not answered")
	n.Do("INSERT INTO t VALUES (11); ALTER SINK k SET (batch_rows = 100); ALTER SINK k RENAME TO l")
	must(t, n.Close())
	h.answerWith(nil)
	n.Resume()
	var want []string
	for id := 1; id <= 11; id++ {
		want = append(want, fmt.Sprintf(`insert{"id":%d}`, id))
	}
	h.await(n, strings.Join(want, " "))
	n.awaitIdle()
	h.checkKeys(t)
	if calls := h.all(); len(calls) < 4 || !strings.HasSuffix(calls[0].body, `"more":true}`) || !strings.HasSuffix(calls[len(calls)-1].body, `"more":false}`) {
		t.Errorf("got %v", calls)
	}
	same(t, n.Show("SELECT rows FROM heddle.connectors"), "11")
}

func TestWebhookRetriesWhatIsNoFaultOfTheBatch(t *testing.T) {
	elsewhere := newHook(t)
	for want, answer := range map[string]func(http.ResponseWriter, call){
		"503 Service Unavailable": status(http.StatusServiceUnavailable),
		"403 Forbidden":           status(http.StatusForbidden),
		"not followed": func(w http.ResponseWriter, c call) {
			http.Redirect(w, c.Request, elsewhere.URL, http.StatusTemporaryRedirect)
		},
		"has not answered": func(_ http.ResponseWriter, c call) { <-c.Context().Done() },
	} {
		h, n := newHook(t), start(t, heddle.Config{})
		h.answerWith(answer)
		n.runf("CREATE STREAM s (v int); CREATE SINK k FROM s INTO webhook WITH (url = '%s', timeout = '200 ms', dead_letters = d)", h.URL)
		n.Do("INSERT INTO s VALUES (1), (1)")
		n.awaitFailure(want)
		same(t, n.Show("SELECT queue_bytes > 0 FROM heddle.connectors"), "true")
		h.answerWith(nil)
		h.await(n, `insert{"v":1} insert{"v":1}`)
		same(t, fmt.Sprint(len(elsewhere.all()), " ", n.Show("SELECT count(*) FROM d")), "0 0")
	}
}

func TestWebhookHeedsRetryAfter(t *testing.T) {
	t.Parallel()
	h, n := newHook(t), start(t, heddle.Config{})
	h.answerWith(func(w http.ResponseWriter, _ call) {
		h.answerWith(nil)
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusTooManyRequests)
	})
	n.runf("CREATE SINK k FROM (SELECT 1 AS v) INTO webhook WITH (url = '%s')", h.URL)
	h.await(n, `insert{"v":1}`)
	if calls := h.all(); len(calls) != 2 || calls[1].at.Sub(calls[0].at) < time.Second {
		t.Errorf("got %v", calls)
	}
}

func TestWebhookRefusalsWaitForADeadLetterStream(t *testing.T) {
	h, n := newHook(t), start(t, heddle.Config{})
	h.answerWith(func(w http.ResponseWriter, _ call) { http.Error(w, "bad\x00\xff\nrow", http.StatusUnprocessableEntity) })
	n.runf("CREATE STREAM s (v int); CREATE SINK k FROM s INTO webhook WITH (url = '%s'); INSERT INTO s VALUES (1), (2)", h.URL)
	n.awaitFailure("no dead_letters option")
	n.Do("ALTER SINK k SET (dead_letters = d)")
	n.await(`SELECT connector, code, error LIKE '%422 Unprocessable Entity: bad% row', message::jsonb->>'row' FROM d`, `k 422 true {"v": 1}; k 422 true {"v": 2}`)
	h.answerWith(nil)
	n.Do("INSERT INTO s VALUES (3)")
	h.await(n, `insert{"v":3}`)
	n.await("SELECT state, rows, dead_letters FROM heddle.connectors", "running 1 2")
}

func TestWebhookIsToldOfAnExpiredQueue(t *testing.T) {
	h, n := newHook(t), start(t, heddle.Config{ManualClock: true})
	h.answerWith(status(http.StatusBadGateway))
	n.runf(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1);
		CREATE SINK k FROM t INTO webhook WITH (url = '%s', max_lag = '1 min')`, h.URL)
	n.awaitFailure("502")
	n.Do("UPDATE t SET id = 2")
	n.Do("ADVANCE CLOCK BY '2 min'")
	h.answerWith(nil)
	h.await(n, `insert{"id":1} reset insert{"id":2}`)
	n.awaitIdle()
	h.checkKeys(t)
}

func TestWebhookKeepsWithinItsBytesAndChecksCertificates(t *testing.T) {
	h, n := &hook{}, start(t, heddle.Config{})
	h.Server = httptest.NewTLSServer(h)
	defer h.Close()
	n.runf(`CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t SELECT i, repeat('x', CASE i WHEN 5 THEN 2000 ELSE 300 END) FROM generate_series(1, 9) i;
		CREATE SINK k FROM t INTO webhook WITH (url = '%s', batch_bytes = '1 KB')`, h.URL)
	n.awaitFailure("certificate")
	n.runf("ALTER SINK k SET (tls_ca = '%s')", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: h.Certificate().Raw}))
	n.await("SELECT rows FROM heddle.connectors", "9")
	var sizes []string
	for _, c := range h.all() {
		sizes = append(sizes, fmt.Sprint(strings.Count(c.body, `"op"`), len(c.body) <= 1024))
	}
	same(t, strings.Join(sizes, ", "), "2 true, 2 true, 1 false, 2 true, 2 true")
}
