package bench

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

var soakTime = flag.Duration("soak", 20*time.Minute, "how long BenchmarkSoak measures")

// Whatever this holds is let go of within a minute. No key, group or name comes back, so all that is not let go of adds up.
const soakSchema = `
	CREATE TABLE orders (id int8 PRIMARY KEY, account int8, quantity int, note text);
	CREATE INDEX ON orders (account);
	CREATE TABLE fills (id int8 PRIMARY KEY, account int8, quantity int) PARTITION BY HASH (id);
	CREATE TABLE presence (account int8 PRIMARY KEY, ticks int8) WITH (ttl = '20 seconds');
	CREATE STREAM ticks (id int8, account int8, price float8, ts timestamptz DEFAULT now())
		WITH (time = ts, lateness = '1 second', retention = '20 seconds');
	CREATE STREAM requests (id int8);
	CREATE STREAM acks (id int8);
	CREATE MATERIALIZED VIEW positions AS SELECT account, sum(quantity) FROM orders GROUP BY account;
	CREATE MATERIALIZED VIEW filled AS SELECT account, sum(quantity) FROM fills GROUP BY account;
	CREATE MATERIALIZED VIEW prices AS SELECT account, avg(price), max(price) FROM ticks#time(30 sec) GROUP BY account;
	CREATE STREAM bars AS SELECT window_end, account, count(*)
		FROM TUMBLE(TABLE ticks, DESCRIPTOR(ts), INTERVAL '5 seconds') GROUP BY window_end, account;
	CREATE STREAM unanswered AS SELECT r.id FROM PATTERN [every r = requests -> (timer:interval(10 sec) and not acks(id = r.id))];
	CREATE RULE attend AS INSERT INTO presence SELECT account, count FROM bars
		ON CONFLICT (account) DO UPDATE SET ticks = presence.ticks + excluded.ticks;
	CREATE SUBSCRIPTION followed AS SELECT * FROM orders;
	CREATE SUBSCRIPTION neglected AS SELECT * FROM ticks WITH (max_lag = '20 seconds')`

// The writes of turn $1 each have a transaction. Rows are deleted 250 turns later, and an account lasts for 10.
var soakWrites = []string{
	"INSERT INTO orders SELECT $1::int8 * 20 + i, $1 / 10, i, repeat(md5(random()::text), 16) FROM generate_series(0, 19) i",
	"UPDATE orders SET quantity = quantity + 1 WHERE id = $1::int8 * 20 - 100",
	"DELETE FROM orders WHERE id < ($1::int8 - 250) * 20",
	"INSERT INTO fills SELECT $1::int8 * 2 + i, $1 / 10, 1 FROM generate_series(0, 1) i",
	"DELETE FROM fills WHERE id = ($1::int8 - 250) * 2 OR id = ($1 - 250) * 2 + 1",
	"INSERT INTO ticks SELECT $1::int8 * 20 + i, $1 / 10, random() FROM generate_series(0, 19) i",
	"INSERT INTO requests SELECT $1::int8 * 4 + i FROM generate_series(0, 3) i",
	"INSERT INTO acks SELECT $1::int8 * 4 - 40 + i FROM generate_series(0, 2) i",
}

// Each takes an account that is being written to, so no text comes back either.
var soakQueries = []string{
	"SELECT * FROM orders WHERE account = %d",
	"SELECT * FROM positions WHERE account >= %d ORDER BY sum DESC LIMIT 3",
	"SELECT o.id, p.ticks FROM orders o LEFT JOIN presence p USING (account) WHERE account = %d",
	"SELECT account, count(*) FROM fills WHERE account >= %d GROUP BY account",
	"SELECT * FROM ticks WHERE account >= %d AND price > 0.9",
	"SELECT account, max(price) FROM ticks(account >= %d)#length(50) GROUP BY account",
	"SELECT r.id, %d FROM PATTERN [every r = requests -> acks(id = r.id)]",
}

const soakTurn, soakSample, soakWarmUp = 100 * time.Millisecond, time.Second, 90 * time.Second

// BenchmarkSoak keeps a durable server at steady work while connections and subscriptions come and go. It reports the
// mean of each gauge in each third of the time after tables and windows have filled. It fails if each is above the one before,
// and the last by a tenth above the first.
func BenchmarkSoak(b *testing.B) {
	dir := b.TempDir()
	server := startServer(b, "--data", dir)
	admin := connect(b, server.url)
	execute(b, admin, soakSchema)

	s := &soak{url: server.url, began: time.Now()}
	running, stop := context.WithTimeout(b.Context(), soakWarmUp+*soakTime)
	defer stop()
	load, running := errgroup.WithContext(running)
	repeat := func(name string, period time.Duration, step func(ctx context.Context, turn int) error) {
		load.Go(func() error {
			ticker := time.NewTicker(period)
			defer ticker.Stop()
			for turn := 0; running.Err() == nil; turn++ {
				if err := step(b.Context(), turn); err != nil {
					return fmt.Errorf("%s, turn %d: %w", name, turn, err)
				}
				<-ticker.C
			}
			return nil
		})
	}
	repeat("the writer", soakTurn, s.writer(connect(b, server.url)))
	repeat("the follower", soakTurn, s.follower(connect(b, server.url)))
	repeat("a visit", 2*soakTurn, s.visit)
	repeat("a stream", 5*soakTurn, s.stream)
	repeat("a durable subscription", 10*soakTurn, s.subscribeDurably)

	statistic := func(name string) (n float64) {
		must(b, admin.QueryRow(b.Context(), "SELECT value FROM heddle.statistics WHERE name = $1", name).Scan(&n))
		return n
	}
	gauges := []gauge{
		{name: "live-MB", read: func() float64 { return statistic("memory_live_bytes") / 1e6 }},
		{name: "resident-MB", read: func() float64 { return server.residentBytes(b) / 1e6 }},
		{name: "disk-MB", read: func() float64 { return (bytesIn(b, dir) + server.namelessBytes(b)) / 1e6 }},
		{name: "goroutines", read: func() float64 { return statistic("goroutines") }},
		{name: "subscriptions", read: func() float64 { return statistic("subscriptions") }},
		{name: "files", read: func() float64 { return float64(len(server.openFiles(b))) }},
	}
	for time.Sleep(soakWarmUp); running.Err() == nil; time.Sleep(soakSample) {
		for i, g := range gauges {
			gauges[i].samples = append(g.samples, g.read())
		}
	}
	must(b, load.Wait())
	for _, g := range gauges {
		g.judge(b)
	}
	for _, name := range []string{"connections", "commits", "events", "rows_written", "rows_delivered"} {
		b.ReportMetric(statistic(name+"_total"), "total-"+name)
	}
}

func (s server) openFiles(b *testing.B) []string {
	paths, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.pid))
	must(b, err)
	return paths
}

// namelessBytes is the size of the files that a server has deleted and still uses, as it does that of its long queues.
func (s server) namelessBytes(b *testing.B) (bytes float64) {
	for _, path := range s.openFiles(b) {
		target, _ := os.Readlink(path) // it may have been closed
		if info, err := os.Stat(path); err == nil && strings.HasSuffix(target, "(deleted)") {
			bytes += float64(info.Size())
		}
	}
	return bytes
}

type gauge struct {
	name    string
	read    func() float64
	samples []float64
}

func (g gauge) judge(b *testing.B) {
	third := len(g.samples) / 3
	first, second, last := mean(g.samples[:third]), mean(g.samples[third:2*third]), mean(g.samples[2*third:])
	b.Logf("%s: %.1f, %.1f, %.1f; at most %.1f", g.name, first, second, last, slices.Max(g.samples))
	if first < second && second < last && last > 1.1*first {
		b.Errorf("%s keeps growing", g.name)
	}
}

func mean(samples []float64) (sum float64) {
	for _, sample := range samples {
		sum += sample
	}
	return sum / float64(len(samples))
}

type soak struct {
	url   string
	began time.Time
}

func (s *soak) query() string {
	return fmt.Sprintf(soakQueries[rand.N(len(soakQueries))], time.Since(s.began)/soakTurn/10)
}

// writer catches up after a stall, so that the accounts that it writes to are those that are asked about.
func (s *soak) writer(conn *pgx.Conn) func(context.Context, int) error {
	turn := 0
	return func(ctx context.Context, _ int) error {
		for ; turn <= int(time.Since(s.began)/soakTurn); turn++ {
			for _, statement := range soakWrites {
				if _, err := conn.Exec(ctx, statement, turn); err != nil {
					return fmt.Errorf("%s: %w", statement, err)
				}
			}
		}
		return nil
	}
}

// follower stays connected. It acknowledges one durable subscription, and has 50 plain ones, of which it replaces the oldest.
func (s *soak) follower(conn *pgx.Conn) func(context.Context, int) error {
	const cursors = 50
	return func(ctx context.Context, turn int) error {
		script := fmt.Sprintf("DECLARE c%d CURSOR FOR SUBSCRIBE (%s)", turn, s.query())
		if turn == 0 {
			script += "; DECLARE followed CURSOR FOR SUBSCRIBE followed WITH (markers = true)"
		} else if turn >= cursors {
			script += fmt.Sprintf("; FETCH ALL c%d; CLOSE c%d", turn-cursors/2, turn-cursors)
		}
		if _, err := conn.Exec(ctx, script); err != nil {
			return fmt.Errorf("%s: %w", script, err)
		}
		return acknowledge(ctx, conn, "followed")
	}
}

// acknowledge reads the cursor that is named after a durable subscription.
func acknowledge(ctx context.Context, conn *pgx.Conn, name string) error {
	results, err := conn.PgConn().Exec(ctx, "FETCH ALL "+name).ReadAll()
	if err == nil && len(results[0].Rows) > 0 {
		rows := results[0].Rows
		_, err = conn.Exec(ctx, fmt.Sprintf("ACKNOWLEDGE %s '%s'", name, rows[len(rows)-1][0]))
	}
	return err
}

// connected gives some work a connection, which half of the time then ends without a word.
func (s *soak) connected(ctx context.Context, work func(*pgx.Conn) error) error {
	conn, err := pgx.Connect(ctx, s.url)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if rand.N(2) == 0 {
		defer conn.PgConn().Conn().Close()
	}
	return work(conn)
}

// visit leaves a cursor and a transaction open. One cursor in ten is resumable, and so lingers.
func (s *soak) visit(ctx context.Context, turn int) error {
	return s.connected(ctx, func(conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, fmt.Sprintf(`DECLARE c CURSOR FOR SUBSCRIBE (%s) WITH (markers = %t); FETCH ALL c;
			BEGIN; INSERT INTO presence VALUES (-%d - 1, 0)`, s.query(), turn%10 == 0, turn))
		return err
	})
}

// stream hangs up on a subscription that is being sent.
func (s *soak) stream(ctx context.Context, _ int) error {
	return s.connected(ctx, func(conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, 4*soakTurn)
		defer cancel()
		_, err := conn.PgConn().CopyTo(ctx, io.Discard, "COPY (SUBSCRIBE ("+s.query()+") WITH (interval = '100 ms')) TO STDOUT")
		if ctx.Err() != nil {
			return nil
		}
		return errors.Join(errors.New("a subscription ended by itself"), err)
	})
}

// subscribeDurably creates a subscription, reads an older one, and drops one that is older still.
func (s *soak) subscribeDurably(ctx context.Context, turn int) error {
	return s.connected(ctx, func(conn *pgx.Conn) error {
		read := fmt.Sprint("d", turn-min(turn, 10))
		for _, statement := range []string{
			fmt.Sprintf("CREATE SUBSCRIPTION d%d AS %s", turn, s.query()),
			fmt.Sprintf(`DROP SUBSCRIPTION IF EXISTS "d%d"`, turn-20),
			fmt.Sprintf("DECLARE %s CURSOR FOR SUBSCRIBE %[1]s WITH (markers = true)", read),
		} {
			if _, err := conn.Exec(ctx, statement); err != nil {
				return fmt.Errorf("%s: %w", statement, err)
			}
		}
		return acknowledge(ctx, conn, read)
	})
}
