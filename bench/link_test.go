package bench

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/heddledb/heddle/internal/nettest"
)

// sites is a headquarters and a ship, each a durable server, with a proxy for the ship's link.
type sites struct {
	*testing.B
	hq, ship *pgx.Conn
	proxy    *nettest.Proxy
}

// newSites gives the headquarters a table whose rows have about so many bytes of random digits.
func newSites(b *testing.B, rows, rowBytes int) *sites {
	far := startServer(b, "--site", "hq", "--data", b.TempDir())
	s := &sites{b, connect(b, far.url), connect(b, startServer(b, "--site", "ship", "--data", b.TempDir()).url), nettest.NewProxy(b)}
	address, err := url.Parse(far.url)
	must(b, err)
	s.proxy.Point(address.Host)
	s.exec(s.hq, "CREATE TABLE t (id bigint PRIMARY KEY, n bigint, body text)")
	const rowsAtOnce = 50_000
	for first := 0; first < rows; first += rowsAtOnce {
		s.exec(s.hq, `INSERT INTO t SELECT i, 0, (SELECT string_agg(md5(i || ':' || j), '') FROM generate_series(1, %d) j)
			FROM generate_series(%d, %d) i`, rowBytes/32, first, min(first+rowsAtOnce, rows)-1)
	}
	return s
}

func (s *sites) exec(conn *pgx.Conn, format string, args ...any) {
	_, err := conn.Exec(s.Context(), fmt.Sprintf(format, args...))
	must(s.B, err)
}

func (s *sites) number(conn *pgx.Conn, query string) (n float64) {
	must(s.B, conn.QueryRow(s.Context(), query).Scan(&n))
	return n
}

// await returns once a query gives a number.
func (s *sites) await(conn *pgx.Conn, want int, query string) {
	for start := time.Now(); s.number(conn, query) != float64(want); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 5*time.Minute {
			s.Fatalf("%s does not come to %d", query, want)
		}
	}
}

// measure returns the bytes that the link carries, both ways, and the seconds from the start of some work until it is at rest.
func (s *sites) measure(work func()) (bytes, seconds float64) {
	before, start := s.proxy.Bytes.Load(), time.Now()
	work()
	for _, conn := range []*pgx.Conn{s.ship, s.hq, s.ship} {
		s.await(conn, 1, "SELECT count(*) FROM heddle.links WHERE state = 'up' AND unsent_bytes = 0")
	}
	return float64(s.proxy.Bytes.Load() - before), time.Since(start).Seconds()
}

func (s *sites) link(options string) {
	s.exec(s.ship, "CREATE LINK home TO 'postgres://%s/heddle' FOR TABLE t WITH (%s)", s.proxy.Address(), options)
}

// BenchmarkLinkUpdate lets each update arrive before it makes the next, so that none share a batch.
func BenchmarkLinkUpdate(b *testing.B) {
	const updates = 500
	s := newSites(b, updates, 1024)
	s.measure(func() { s.link("direction = 'both'") })
	for name, way := range map[string][2]*pgx.Conn{"down": {s.hq, s.ship}, "up": {s.ship, s.hq}} {
		bytes, _ := s.measure(func() {
			for id := range updates {
				s.exec(way[0], "UPDATE t SET n = %d WHERE id = %d", len(name), id)
				s.await(way[1], len(name), fmt.Sprint("SELECT n FROM t WHERE id = ", id))
			}
		})
		b.ReportMetric(bytes/updates, name+"-bytes/update")
	}
}

// BenchmarkLinkResync updates, deletes and inserts 1% of the rows in all while the far side's queue expires.
func BenchmarkLinkResync(b *testing.B) {
	const rows, rowBytes = 1_000_000, 96
	s := newSites(b, rows, rowBytes)
	tableBytes := s.number(s.hq, "SELECT sum(16 + length(body)) FROM t")
	copied, copying := s.measure(func() { s.link("max_queue = '1 kB'") })
	s.proxy.Cut()
	s.await(s.ship, 0, "SELECT count(*) FROM heddle.links WHERE state = 'up'")
	s.exec(s.hq, "UPDATE t SET n = 1 WHERE id %% 1000 < 8")
	s.exec(s.hq, "UPDATE t SET id = -id, n = 1 WHERE id %% 1000 = 500")
	bytes, seconds := s.measure(func() {
		s.proxy.Mend()
		s.await(s.ship, 1, "SELECT count(*) FROM t WHERE id = -500")
	})
	const sum = "SELECT sum(id * (n + 1)) FROM t"
	if s.number(s.ship, sum) != s.number(s.hq, sum) {
		b.Fatal("the sites differ")
	}
	b.ReportMetric(100*copied/tableBytes, "copy-%")
	b.ReportMetric(copying, "copy-s")
	b.ReportMetric(100*bytes/tableBytes, "resync-%")
	b.ReportMetric(seconds, "resync-s")
}

// BenchmarkLinkDelay times a backlog of single-row transactions, from the first that arrives to the last.
func BenchmarkLinkDelay(b *testing.B) {
	const transactions, rounds = 100_000, 3
	s := newSites(b, 0, 0)
	s.exec(s.hq, "CREATE MATERIALIZED VIEW arrived AS SELECT count(*) FROM t")
	s.measure(func() { s.link("direction = 'both'") })
	s.exec(s.ship, "SET heddle.acknowledge = early")
	written := 0
	drain := func(roundTrip time.Duration) func() float64 {
		return func() float64 {
			s.proxy.Cut()
			s.proxy.Delay(roundTrip)
			var batch pgx.Batch
			for i := range transactions {
				batch.Queue("BEGIN")
				batch.Queue("INSERT INTO t VALUES ($1, 0, repeat(md5($1::bigint::text), 3))", written+i)
				batch.Queue("COMMIT")
			}
			must(b, s.ship.SendBatch(b.Context(), &batch).Close())
			s.proxy.Mend()
			s.await(s.hq, 1, fmt.Sprintf("SELECT (count > %d)::int FROM arrived", written))
			written += transactions
			_, seconds := s.measure(func() { s.await(s.hq, written, "TABLE arrived") })
			return transactions / seconds
		}
	}
	rates := alternate(rounds, drain(0), drain(200*time.Millisecond))
	b.ReportMetric(rates[0], "loopback-txn/s")
	b.ReportMetric(rates[1], "delayed-txn/s")
	b.ReportMetric(rates[1]/rates[0], "ratio")
}
