package link_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/client"
	"github.com/heddledb/heddle/internal/nodetest"
)

const (
	watching = "SELECT count(*) FROM heddle.subscriptions WHERE name IS NULL AND state = 'reading'"
	// bulkyNote is 1 kB that cannot be packed into less than half.
	bulkyNote = "(SELECT string_agg(md5(random()::text || g || id), '') FROM generate_series(1, 32) g)"
)

// drilling is a ship whose totals go up to headquarters.
type drilling struct {
	*world
	hq, ship *site
	far      *site  // whose proxy the link goes through
	link     string // as headquarters knows it
}

// eitherWay runs a test with each site as the link's creator.
func eitherWay(t *testing.T, options string, test func(*drilling)) {
	t.Parallel()
	for _, creator := range []string{"hq", "ship"} {
		t.Run(creator, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			d := &drilling{world: w, hq: w.site("hq"), ship: w.site("ship")}
			d.hq.run("CREATE TABLE totals (one int PRIMARY KEY, n bigint)")
			d.ship.run(`CREATE TABLE tracks (id int PRIMARY KEY, note text); CREATE STREAM pings (n int); INSERT INTO tracks VALUES (1, 'a');
				CREATE VIEW totals AS SELECT 1 AS one, count(*) AS n FROM tracks; CREATE ROLE viewer; GRANT SELECT ON tracks, pings TO viewer`)
			if d.far, d.link = d.ship, "down"; creator == "hq" {
				d.hq.run("CREATE LINK down TO '%s' FOR TABLE totals WITH (direction = 'pull'%s)", d.far.url(), options)
			} else {
				d.far, d.link = d.hq, "ship/up"
				d.ship.run("CREATE LINK up TO '%s' FOR VIEW totals WITH (direction = 'push', drill_down = viewer%s)", d.far.url(), options)
			}
			d.hq.await("SELECT n FROM totals", "| 1 |")
			test(d)
		})
	}
}

func (d *drilling) declare(name, subject, options string) string {
	return d.hq.ask("heddle", fmt.Sprintf("DECLARE %s CURSOR FOR SUBSCRIBE %s WITH (link = '%s'%s)", name, subject, d.link, options))
}

// fetch returns the lines of a cursor up to the first that has some text.
func (d *drilling) fetch(name, until string) (lines []string) {
	d.Helper()
	for {
		got := d.hq.ask("heddle", fmt.Sprintf("FETCH ALL FROM %s WITH (timeout = '%v s')", name, deadline.Seconds()))
		if lines = append(lines, strings.Split(got, "\n")...); strings.Contains(got, until) {
			return lines
		} else if got == "" || strings.Contains(got, "ERROR") {
			d.Fatalf("%q has not come after %d lines: %s", until, len(lines), got)
		}
	}
}

func (d *drilling) expect(got, want string) {
	d.Helper()
	if got = positionPattern.ReplaceAllString(got, "| $1"); got != want {
		d.Fatalf("got\n%s\nwant\n%s", got, want)
	}
}

// cost returns the bytes that cross the link for some work at the ship, which must add a track.
func (d *drilling) cost(work string) int64 {
	before := d.far.proxy.Bytes.Load()
	d.ship.run("%s", work)
	d.hq.await("SELECT n FROM totals", d.ship.ask("heddle", "SELECT n FROM totals"))
	return d.far.proxy.Bytes.Load() - before
}

func TestDetailFlowsOnlyWhileWatched(t *testing.T) {
	eitherWay(t, "", func(d *drilling) {
		d.ship.run("INSERT INTO tracks SELECT id, %s FROM generate_series(2, 100) id", bulkyNote)
		before := d.far.proxy.Bytes.Load()
		d.expect(d.declare("c", "tracks", ", markers = true"), "")
		if lines, bytes := len(d.fetch("c", "commit")), d.far.proxy.Bytes.Load()-before; lines != 101 || bytes < 45_000 {
			d.Fatalf("%d lines came in %d bytes", lines, bytes)
		}
		d.expect(d.ship.ask("heddle", watching), "| 1 |")
		d.hq.run("CLOSE c")
		d.ship.await("SELECT count(*) FROM heddle.subscriptions WHERE name IS NULL", "| 0 |")
		if bytes := d.cost("UPDATE tracks SET note = " + bulkyNote + "; INSERT INTO tracks VALUES (101)"); bytes > 2000 {
			d.Fatalf("%d bytes crossed with nobody watching", bytes)
		}
	})
}

func TestSlowWatcherHoldsNothingUp(t *testing.T) {
	eitherWay(t, "", func(d *drilling) {
		d.expect(d.declare("slow", "tracks", ""), "")
		d.expect(d.declare("quick", "(SELECT count(*) FROM tracks)", ""), "")
		const rows = 3000
		if bytes := d.cost(fmt.Sprintf("INSERT INTO tracks SELECT id, %s FROM generate_series(2, %d) id", bulkyNote, rows)); bytes > 600_000 {
			d.Fatalf("%d bytes were sent ahead of the watcher", bytes)
		}
		d.fetch("quick", fmt.Sprintf("update | %d |", rows))
		d.ship.run("INSERT INTO tracks VALUES (0, 'the last')")
		if lines := d.fetch("slow", "the last"); len(lines) != rows+1 {
			d.Fatalf("%d lines have come", len(lines))
		}
	})
}

func TestCapCoversDrillDowns(t *testing.T) {
	eitherWay(t, ", bandwidth = '32 kB'", func(d *drilling) {
		d.ship.run("INSERT INTO tracks SELECT id, %s FROM generate_series(2, 30) id", bulkyNote)
		start, before := time.Now(), d.far.proxy.Bytes.Load()
		for _, name := range []string{"a", "b", "c"} {
			d.expect(d.declare(name, "tracks", ", markers = true"), "")
		}
		for _, name := range []string{"a", "b", "c"} {
			d.fetch(name, "commit")
		}
		const burst = 16 << 10 // a chunk or two, and all that goes the other way; a slow machine only makes the allowance larger
		if bytes, allowed := d.far.proxy.Bytes.Load()-before, time.Since(start).Seconds()*(32<<10)+burst; float64(bytes) > allowed {
			d.Fatalf("%d bytes crossed, and the cap allows %.0f", bytes, allowed)
		}
	})
}

func TestCutIsNoSilentGap(t *testing.T) {
	eitherWay(t, "", func(d *drilling) {
		d.expect(d.declare("c", "pings", ", markers = true"), "")
		position := strings.Fields(d.fetch("c", "commit")[0])[1]
		d.far.proxy.Cut()
		d.ship.run("INSERT INTO pings VALUES (7)")
		d.expect(d.fetch("c", "ERROR")[0], fmt.Sprintf("ERROR: link %q has been cut (SQLSTATE HV00N)", d.link))
		d.ship.await(watching, "| 0 |")
		d.expect(d.declare("again", "pings", ""), fmt.Sprintf("ERROR: link %q is down (SQLSTATE HV00N)", d.link))

		d.far.proxy.Mend()
		d.quiet()
		d.expect(d.declare("again", "pings", ", after = '"+position+"'"), "")
		d.expect(d.fetch("again", "insert")[0], "| insert | 7 |")
		d.expect(d.declare("afresh", "tracks", ", after = 'gone.1'"), "")
		d.expect(strings.Join(d.fetch("afresh", "insert"), "\n"), "| reset | NULL | NULL |\n| insert | 1 | a |")
	})
}

func TestDrillDownsAreBounded(t *testing.T) {
	eitherWay(t, "", func(d *drilling) {
		for i := range 64 {
			d.expect(d.declare("c"+strconv.Itoa(i), "tracks", ""), "")
		}
		d.expect(d.declare("more", "tracks", ""), fmt.Sprintf("ERROR: link %q has 64 drill-downs open, which is the limit (SQLSTATE 54000)", d.link))
		d.hq.run("CLOSE c0")
		if !eventually(func() bool { return d.declare("more", "tracks", "") == "" }) {
			d.Fatal("closing one has made no room")
		}
		must(d.T, d.hq.conns["heddle"].Close(d.Context()))
		d.ship.await("SELECT count(*) FROM heddle.subscriptions WHERE name IS NULL", "| 0 |")
	})
}

func TestDrillDownForDrivers(t *testing.T) {
	eitherWay(t, "", func(d *drilling) {
		ctx, cancel := context.WithTimeout(d.Context(), deadline)
		defer cancel()
		warnings := make(chan string, 1)
		connect := func() *pgx.Conn {
			config, err := pgx.ParseConfig("postgres://heddle@" + d.hq.address + "/heddle?sslmode=disable")
			must(d.T, err)
			config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) { warnings <- n.Message }
			conn, err := pgx.ConnectConfig(ctx, config)
			must(d.T, err)
			d.Cleanup(func() { _ = conn.Close(ctx) })
			return conn
		}
		conn, with := connect(), " WITH (link = '"+d.link+"'"

		mistaken := "SUBSCRIBE ( SELECT nothing FROM tracks)" + with + ")"
		_, err := conn.Exec(ctx, mistaken)
		if e, ok := errors.AsType[*pgconn.PgError](err); !ok || int(e.Position) != strings.Index(mistaken, "nothing")+1 {
			d.Fatalf("%#v", err)
		}

		rows, err := conn.Query(ctx, "SUBSCRIBE (SELECT 60 / n + $1, $3::text FROM pings)"+with+", markers = true, interval = $2)", 100, "10 ms", "")
		must(d.T, err)
		d.ship.await(watching+" AND interval = '10 ms'", "| 1 |")
		d.ship.run("INSERT INTO pings VALUES (0)")
		for len(warnings) == 0 { // the driver hears of one only on its way to a row
			d.ship.run("INSERT INTO pings VALUES (3)")
			var n *int
			var empty *string
			for n == nil && rows.Next() {
				must(d.T, rows.Scan(nil, nil, &n, &empty))
			}
			if n == nil || *n != 120 || empty == nil {
				d.Fatal(n, empty, rows.Err())
			}
		}
		d.expect(<-warnings, "the subscription has left out an event: division by zero")
		must(d.T, conn.PgConn().CancelRequest(ctx))
		rows.Close()
		d.ship.await(watching, "| 0 |")

		copied, into := io.Pipe()
		conn = connect()
		go func() {
			_, err := conn.PgConn().CopyTo(ctx, into, "COPY (SUBSCRIBE tracks"+with+")) TO STDOUT")
			into.CloseWithError(err)
		}()
		lines := bufio.NewReader(copied)
		if line, err := lines.ReadString('\n'); !strings.HasSuffix(line, "\tinsert\t1\ta\n") {
			d.Fatal(line, err)
		}
		d.ship.stop()
		if _, err := io.ReadAll(lines); err == nil || !strings.Contains(err.Error(), "HV00N") {
			d.Fatal(err)
		}
	})
}

// serve gives a node a port for the rest of a test.
func serve(t *testing.T, with func(context.Context, net.Listener) error) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	go func() { _ = with(t.Context(), listener) }() // if it fails, nothing can connect
	return listener.Addr().String()
}

func TestDrillDownFromAnyNode(t *testing.T) {
	t.Parallel()
	nodes, ship := nodetest.StartCluster(t), nodetest.Start(t, heddle.Config{Site: "ship"})
	var addresses []string
	for _, n := range nodes {
		addresses = append(addresses, serve(t, n.Serve))
	}
	hq := "postgres://heddle@" + strings.Join(addresses, ",") + "/heddle"
	nodes[0].Do("CREATE TABLE totals (one int PRIMARY KEY, n bigint)")
	ship.Do("CREATE TABLE tracks (id int PRIMARY KEY)", "INSERT INTO tracks VALUES (1)", "CREATE ROLE viewer", "GRANT SELECT ON tracks TO viewer",
		"CREATE VIEW totals AS SELECT 1 AS one, count(*) AS n FROM tracks",
		"CREATE LINK up TO '"+hq+"' FOR VIEW totals WITH (direction = 'push', drill_down = viewer)")
	nodes[0].Await("SELECT n FROM totals", "1")

	ctx, cancel := context.WithTimeout(t.Context(), 2*deadline)
	defer cancel()
	const query = "SELECT id FROM tracks WHERE id > $1 ORDER BY id"
	options := heddle.SubscribeOptions{Link: "ship/up", KeepRows: true}
	watch := func(n *nodetest.Node) *heddle.Subscription[int] {
		live, err := heddle.Subscribe[int](ctx, n.DB, query, options, 0)
		must(t, err)
		t.Cleanup(live.Close)
		return live
	}
	reach := func(live interface {
		Commits(context.Context) iter.Seq2[heddle.Commit[int], error]
		Rows() []int
	}, want ...int) (err error) {
		for _, err = range live.Commits(ctx) {
			if slices.Equal(live.Rows(), want) {
				break
			}
		}
		return err
	}
	all := []*heddle.Subscription[int]{watch(nodes[0]), watch(nodes[1]), watch(nodes[2])}
	ship.Do("INSERT INTO tracks VALUES (2)")
	for _, live := range all {
		must(t, reach(live, 1, 2))
	}

	c, err := client.Connect(ctx, client.Config{URL: hq})
	must(t, err)
	remote, err := client.Subscribe[int](ctx, c, query, options, 1)
	must(t, err)
	must(t, reach(remote, 2))
	c.Close()

	web := serve(t, func(ctx context.Context, l net.Listener) error { return nodes[1].ServeWeb(ctx, l, heddle.WebConfig{}) })
	request, err := http.NewRequestWithContext(ctx, http.MethodGet,
		"http://"+web+"/v1/subscribe?sql="+url.QueryEscape("SUBSCRIBE (TABLE tracks ORDER BY id) WITH (link = 'ship/up')"), nil)
	must(t, err)
	response, err := (&http.Client{Transport: new(http.Transport)}).Do(request)
	must(t, err)
	var events string
	for lines := bufio.NewScanner(response.Body); !strings.Contains(events, "changes") && lines.Scan(); {
		events += lines.Text()
	}
	if must(t, response.Body.Close()); !strings.Contains(events, `"key":[0]`) || !strings.Contains(events, `{"op":"insert","row":[2]}`) {
		t.Fatal(events)
	}

	left := nodetest.FailOver(nodes)
	if err, ok := errors.AsType[*heddle.Error](reach(all[slices.Index(nodes, left)], 0)); !ok || err.Code != "HV00N" {
		t.Fatal(err)
	}
	ship.Do("INSERT INTO tracks VALUES (3)")
	left.Await("SELECT n, state FROM totals, heddle.links", "3,up")
	must(t, reach(watch(left), 1, 2, 3))
}
