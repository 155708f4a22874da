package link_test

import (
	"context"
	"flag"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/goleak"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/link"
	"github.com/heddledb/heddle/internal/nettest"
	"github.com/heddledb/heddle/internal/pgwire"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
)

// The tests mostly wait for links to try again, so more of them run at once than there are cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // it is a number, and the command line may yet change it
	goleak.VerifyTestMain(m)
}

// deadline is for what should take milliseconds, on a machine that may be very busy.
const deadline = time.Minute

// world is some sites, each of which is started when it is first named.
type world struct {
	*testing.T
	sites map[string]*site
}

func newWorld(t *testing.T) *world { return &world{t, map[string]*site{}} }

// site is a database with a port. Other sites reach it through its proxy.
type site struct {
	t       *testing.T
	config  session.Config
	proxy   *nettest.Proxy
	skew    atomic.Int64
	address string
	db      *session.Database
	conns   map[string]*pgconn.PgConn // by user
	stop    func()
}

func (w *world) site(name string) *site {
	if w.sites[name] == nil {
		w.sites[name] = w.newSite(name, replica.Config{Dir: w.TempDir()})
	}
	return w.sites[name]
}

func (w *world) newSite(name string, storage replica.Config) *site {
	s := &site{t: w.T, proxy: nettest.NewProxy(w), config: session.Config{Site: name, Storage: storage, Partitions: 2}}
	s.config.Skew = func() time.Duration { return time.Duration(s.skew.Load()) }
	s.start()
	w.Cleanup(func() { s.stop() })
	return s
}

func (s *site) start() {
	links := new(link.Site)
	s.config.Links, s.config.Duty = links, func(r *catalog.Relation) session.Duty { return links.Duty(r) }
	db, err := session.Open(s.config)
	must(s.t, err)
	listener, err := new(net.ListenConfig).Listen(s.t.Context(), "tcp", "127.0.0.1:0")
	must(s.t, err)
	server, served := pgwire.NewServer(db, pgwire.Config{}), make(chan struct{})
	go func() {
		defer close(served)
		_ = server.Serve(listener) // it ends when the server is closed
	}()
	s.db, s.address, s.conns = db, listener.Addr().String(), map[string]*pgconn.PgConn{}
	s.proxy.Point(s.address)
	s.stop = func() {
		s.stop = func() {}
		for _, conn := range s.conns {
			_ = conn.Close(context.Background())
		}
		must(s.t, server.Close())
		<-served
		must(s.t, db.Close())
	}
}

func (s *site) restart() {
	s.stop()
	s.start()
}

func (s *site) url() string { return "postgres://" + s.proxy.Address() + "/heddle" }

// ask returns the rows of some statements, each as a line, and then any error.
func (s *site) ask(user, text string) string {
	if s.conns[user] == nil {
		conn, err := pgconn.Connect(s.t.Context(), fmt.Sprintf("postgres://%s:secret@%s/heddle?sslmode=disable", user, s.address))
		must(s.t, err)
		s.conns[user] = conn
	}
	var lines []string
	results, err := s.conns[user].Exec(s.t.Context(), text).ReadAll()
	for _, result := range results {
		for _, row := range result.Rows {
			line := "|"
			for _, field := range row {
				if field == nil {
					field = []byte("NULL")
				}
				line += " " + string(field) + " |"
			}
			lines = append(lines, line)
		}
	}
	if err != nil {
		lines = append(lines, err.Error())
	}
	return strings.Join(lines, "\n")
}

func (s *site) run(format string, args ...any) {
	s.t.Helper()
	if got := s.ask("heddle", fmt.Sprintf(format, args...)); got != "" {
		s.t.Fatalf("%s: %s\n%s", s.config.Site, fmt.Sprintf(format, args...), got)
	}
}

// await returns once a query gives some lines.
func (s *site) await(text, want string) {
	s.t.Helper()
	var got string
	if !eventually(func() bool { got = s.ask("heddle", text); return got == want }) {
		s.t.Fatalf("%s: %s\ngot\n%s\nwant\n%s\n%s", s.config.Site, text, got, want, s.ask("heddle", "TABLE heddle.links"))
	}
}

// quiet returns once no site has had anything to send, twice in a row.
func (w *world) quiet() {
	w.Helper()
	const busy = "SELECT name, state, unsent_bytes, error FROM heddle.links WHERE state <> 'up' OR unsent_bytes > 0"
	var got string
	rounds := 0
	if !eventually(func() bool {
		got = ""
		for _, s := range w.sites {
			got += s.ask("heddle", busy)
		}
		if rounds++; got != "" {
			rounds = 0
		}
		return rounds > 2
	}) {
		w.Fatalf("the links do not come to rest:\n%s", got)
	}
}

func eventually(holds func() bool) bool {
	for start := time.Now(); time.Since(start) < deadline; time.Sleep(5 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
