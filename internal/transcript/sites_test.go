package transcript

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/connector"
	"github.com/heddledb/heddle/internal/link"
	"github.com/heddledb/heddle/internal/pgwire"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
)

// twoSites is a database with an outside: another for it to link to, at :far, and a web service, at :web. In a script, "f> " is
// run on the far side. "w> " is repeated until it gives true, and so is "g> " on the far side.
type twoSites struct {
	*embedded
	far       *embedded
	addresses *strings.Replacer
}

func openTwoSites(t *testing.T, dir string) *twoSites {
	far := openSite(t, dir, "far", func(*catalog.Relation) bool { return true })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	server := pgwire.NewServer(far.db, pgwire.Config{})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { must(t, server.Close()) })
	farURL := "postgres://heddle@" + listener.Addr().String() + "/heddle?sslmode=disable"
	web := httptest.NewServer(webService(far))
	t.Cleanup(web.Close)

	// A stored directory has the ports of the run that wrote it, which may now be anybody's.
	near := openSite(t, dir, "near", func(r *catalog.Relation) bool {
		url := r.Duty.Secrets["url"]
		return url == farURL || strings.HasPrefix(url, web.URL+"/")
	})
	return &twoSites{near, far, strings.NewReplacer(":far", farURL, ":web", web.URL)}
}

func openSite(t *testing.T, dir, name string, mayRun func(*catalog.Relation) bool) *embedded {
	links, connectors := new(link.Site), connector.Program{}
	e := &embedded{t: t, config: session.Config{
		ManualClock: true, Site: name, Links: links, CheckConnector: connectors.Check,
		Duty: func(r *catalog.Relation) session.Duty {
			if !mayRun(r) {
				return nil
			} else if r.Link != nil {
				return links.Duty(r)
			}
			return connectors.Run
		},
	}}
	e.config.Storage.Dir = filepath.Join(dir, name)
	e.open()
	t.Cleanup(e.close)
	return e
}

// webService has every product, and keeps the changes that are posted to it in a table. Without that table it is down.
func webService(in *embedded) http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /products/{code}", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"name": "product %s"}`, r.PathValue("code"))
	})
	routes.HandleFunc("POST /posted", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a part is no JSON
		own := &embedded{t: in.t, db: in.db, sessions: map[string]*session.Session{}}
		defer own.disconnect("")
		if a := own.run("", "INSERT INTO posted SELECT jsonb_array_elements("+sql.QuoteLiteral(string(body))+"::jsonb -> 'changes')"); a.code != "" {
			http.Error(w, a.message, http.StatusServiceUnavailable)
		}
	})
	return routes
}

func (s *twoSites) run(connection, statement string) answer {
	site := s.embedded
	if connection == "f" || connection == "g" {
		site = s.far
	}
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(10 * time.Millisecond) {
		a := site.run(connection, s.addresses.Replace(statement))
		if connection != "w" && connection != "g" || a.code != "" || fmt.Sprint(a.rows) == "[[t]]" || time.Now().After(deadline) {
			return a
		}
	}
}
