package httpapi

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

// patience is how long a test waits for what must happen.
const patience = time.Minute

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a server, as one user sees it.
type site struct {
	t              *testing.T
	url            string
	client         *http.Client
	user, password string
	stop           func()
}

func start(t *testing.T, config Config) site { return startIn(t, "", config) }

func startIn(t *testing.T, dir string, config Config) site {
	db, err := session.Open(session.Config{Storage: replica.Config{Dir: dir}})
	must(t, err)
	must(t, db.Ready(t.Context()))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- Serve(ctx, db, listener, config) }()
	s := site{t: t, url: "http://" + listener.Addr().String(), client: &http.Client{Transport: new(http.Transport), Timeout: patience}}
	s.stop = sync.OnceFunc(func() {
		s.client.CloseIdleConnections()
		cancel()
		must(t, <-served)
		must(t, db.Close())
	})
	t.Cleanup(s.stop)
	return s
}

func (s site) as(user, password string) site {
	s.user, s.password = user, password
	return s
}

// open sends a request, with headers as names and values in turn.
func (s site) open(method, path, body string, headers ...string) *http.Response {
	s.t.Helper()
	r, err := http.NewRequest(method, s.url+path, strings.NewReader(body))
	must(s.t, err)
	if s.user != "" {
		r.SetBasicAuth(s.user, s.password)
	}
	for ; len(headers) > 0; headers = headers[2:] {
		r.Header.Set(headers[0], headers[1])
	}
	r.Host = r.Header.Get("Host")
	response, err := s.client.Do(r)
	must(s.t, err)
	s.t.Cleanup(func() { response.Body.Close() })
	return response
}

type answer struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (s site) ask(method, path, body string, headers ...string) answer {
	s.t.Helper()
	response := s.open(method, path, body, headers...)
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	return answer{s.t, response.StatusCode, response.Header, string(text)}
}

func (a answer) want(status int, parts ...string) answer {
	a.t.Helper()
	for _, part := range append(parts, "") {
		if a.status != status || !strings.Contains(a.body, part) {
			a.t.Fatalf("got %d %.2000s\nwant %d %s", a.status, a.body, status, part)
		}
	}
	return a
}

func (s site) sql(text string, params ...any) answer {
	s.t.Helper()
	body, err := json.Marshal(map[string]any{"sql": text, "params": params})
	must(s.t, err)
	return s.ask("POST", "/v1/sql", string(body))
}

func (s site) do(text string) {
	s.t.Helper()
	s.sql(text).want(200)
}

func (s site) rows(text, want string) {
	s.t.Helper()
	s.sql(text).want(200, `"rows":`+want+`,"tag"`)
}
