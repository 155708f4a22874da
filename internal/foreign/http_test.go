package foreign_test

import (
	"encoding/pem"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/heddledb/heddle"
)

func TestHTTP(t *testing.T) {
	t.Parallel()
	answers := map[string]string{
		"whole": `{"n": 7, "at": "2024-02-29T10:00:00Z", "tags": ["a"], "address": {"city": "Oslo"}, "extra": [1], "id": "another"}`,
		"bare":  `{}`, "null": "null", "list": `[{"n": 1}]`, "broken": `{"n": `, "empty": "", "wrong": `{"n": "seven"}`,
		"long": `{"n": 1}` + strings.Repeat(" ", 1000),
	}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /items/{id}/detail", func(w http.ResponseWriter, r *http.Request) {
		id := r.PathValue("id")
		status, _ := strconv.Atoi(id)
		switch answer, known := answers[id]; {
		case r.Header.Get("Authorization") != "Bearer hunter2" || r.URL.Query().Get("token") != "hunter3":
			w.WriteHeader(http.StatusUnauthorized)
		case known:
			fmt.Fprint(w, answer)
		case id == "slow":
			<-r.Context().Done()
		case status != 0:
			w.Header().Set("Location", "/items/whole/detail?token=hunter3")
			w.WriteHeader(status)
		case r.URL.Query().Get("again") == id && len(r.URL.Query()) == 2:
			fmt.Fprintf(w, `{"n": %d}`, len(id))
		}
	})
	server := httptest.NewUnstartedServer(mux)
	server.Config.ErrorLog = slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	server.StartTLS()
	t.Cleanup(server.Close)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	n := start(t, heddle.Config{}, fmt.Sprintf(`CREATE FOREIGN TABLE items (id text PRIMARY KEY, n int, at timestamptz, tags text[], "address.city" text)
		FROM http WITH (url = '%s/items/{id}/detail?token=hunter3&again={id}', headers = '{"Authorization": "Bearer hunter2"}',
			tls_ca = '%s', max_bytes = 500, timeout = '1 min')`, server.URL, authority))

	n.expect(`SELECT id, n, at::text, tags::text, "address.city" FROM items WHERE id IN ('whole', 'bare', 'null', '404', '410', '204')`,
		"bare <nil> <nil> <nil> <nil>; whole 7 2024-02-29 10:00:00+00 {a} Oslo")
	for _, id := range []string{"a b+c", "a/b", "../x", "a?b=c&token=d#e", "%41", "{id}", "ø\n"} {
		if got := n.Show("SELECT n FROM items WHERE id = $1", id); got != strconv.Itoa(len(id)) {
			t.Errorf("%q: %s", id, got)
		}
	}
	refuses := func(id, code, text string) {
		t.Helper()
		if said := n.refuses("SELECT * FROM items WHERE id = '"+id+"'", code, text); strings.Contains(said, "hunter") {
			t.Errorf("a secret is shown: %s", said)
		}
	}
	for id, reason := range map[string]string{
		"list": "not a JSON object", "broken": "not a JSON object", "empty": "not a JSON object", "wrong": "seven",
		"long": "longer than max_bytes", "400": "400 Bad Request", "..": "path of a URL", "": "path of a URL",
	} {
		refuses(id, "HV000", reason)
	}
	for _, status := range []string{"302", "403", "429", "500"} {
		refuses(status, "HV00N", "answered "+status)
	}
	n.Do("ALTER FOREIGN TABLE items SET (timeout = '20 ms')")
	eventually(t, "the timeout", func() string {
		return fmt.Sprint(strings.Contains(n.Show("SELECT * FROM items WHERE id = 'slow'"), "has not answered within 20ms"))
	}, "true")
	n.Do("ALTER FOREIGN TABLE items RESET (tls_ca, timeout)")
	eventually(t, "distrust", func() string {
		return fmt.Sprint(strings.Contains(n.Show("SELECT * FROM items WHERE id = '500'"), "certificate"))
	}, "true")
	n.expect("SELECT count(*) FROM heddle.connectors WHERE concat(error, options) ~ 'hunter'", "0")
}
