package bench

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/heddledb/heddle/internal/pgtest"
)

// rivals is a durable Heddle and then, unless it is left out, a PostgreSQL that syncs each commit to the same disk.
type rivals struct {
	b       *testing.B
	urls    []string
	pgbench string
}

// BenchmarkBesidePostgreSQL gives PostgreSQL the settings that its docs advise for a server with no standby: room to cache all
// of its data and to join in memory, no checkpoint but those asked for, and the least logging that survives a crash.
func BenchmarkBesidePostgreSQL(b *testing.B) {
	postgres := pgtest.Start(b, "fsync=on", "synchronous_commit=on", "shared_buffers=2GB", "effective_cache_size=8GB", "work_mem=256MB",
		"random_page_cost=1.1", "max_wal_size=8GB", "wal_buffers=64MB", "wal_level=minimal", "max_wal_senders=0")
	binary := build(b)
	for _, work := range []struct {
		name    string
		measure func(rivals)
	}{
		{"select-only", func(r rivals) { r.script("select-only") }},
		{"tpcb-like", func(r rivals) { r.script("tpcb-like") }},
		{"copy", rivals.copy},
		{"kept", rivals.keep},
	} {
		b.Run(work.name, func(b *testing.B) {
			r := rivals{b, []string{launch(b, binary, "--data", b.TempDir()).url}, postgres.Program("pgbench")}
			if !*alone {
				r.urls = append(r.urls, postgres.URL)
			}
			work.measure(r)
		})
	}
}

// compare warms each side up with a round that does not count, and reports the medians of the rest.
func (r rivals) compare(c comparison, rounds int, sides ...func() float64) {
	sides = sides[:len(r.urls)]
	alternate(1, sides...)
	medians := append(alternate(rounds, sides...), 0)
	c.peer, c.own, c.theirs = "PostgreSQL", medians[0], medians[1]
	report(r.b, c)
}

// each prepares the same measurement for every side.
func (r rivals) each(prepare func(url string) func() float64) (sides []func() float64) {
	for _, url := range r.urls {
		sides = append(sides, prepare(url))
	}
	return sides
}

// fingerprint stands for the text of a query's rows.
func fingerprint(b *testing.B, conn *pgx.Conn, query string) [sha256.Size]byte {
	sum := sha256.New()
	_, err := conn.PgConn().CopyTo(b.Context(), sum, "COPY ("+query+") TO STDOUT")
	must(b, err)
	return [sha256.Size]byte(sum.Sum(nil))
}

// script runs one of pgbench's own, prepared, with 8 clients on a million accounts.
func (r rivals) script(name string) {
	b, accounts := r.b, map[[sha256.Size]byte]bool{}
	sides := r.each(func(url string) func() float64 {
		conn, total := connect(b, url), 0
		run(b, r.pgbench, "--initialize", "--quiet", "--scale", "10", url)
		execute(b, conn, "CHECKPOINT")
		if accounts[fingerprint(b, conn, "SELECT aid, bid, abalance FROM pgbench_accounts ORDER BY aid")] = true; len(accounts) > 1 {
			b.Fatal("the sides have different accounts")
		}
		return func() float64 {
			output := run(b, r.pgbench, "--builtin", name, "--protocol", "prepared", "--client", "8", "--jobs", "2", "--time", "4", url)
			if name == "tpcb-like" {
				total = audit(b, conn, total, int(numberAfter(b, output, "actually processed:")))
			}
			return numberAfter(b, output, "tps =")
		}
	})
	r.compare(comparison{work: "pgbench " + name, unit: "transactions a second", target: 1.5}, 5, sides...)
}

// audit checks the balances against the history, which pgbench empties before a run, and returns their new total.
func audit(b *testing.B, conn *pgx.Conn, before, transactions int) int {
	var accounts, tellers, branches, moved, recorded int
	must(b, conn.QueryRow(b.Context(), `SELECT (SELECT sum(abalance) FROM pgbench_accounts), (SELECT sum(tbalance) FROM pgbench_tellers),
		(SELECT sum(bbalance) FROM pgbench_branches), sum(delta), count(*) FROM pgbench_history`).
		Scan(&accounts, &tellers, &branches, &moved, &recorded))
	if want := before + moved; accounts != want || tellers != want || branches != want || recorded != transactions {
		b.Fatalf("the balances sum to %d, %d and %d, and the history to %d; it has %d of %d transactions",
			accounts, tellers, branches, want, recorded, transactions)
	}
	return accounts
}

const createRows = "CREATE TABLE t (id int8 PRIMARY KEY, n int8, words text)"

// insertRows adds those with keys from $1 to $2, of 100 bytes each.
const insertRows = "INSERT INTO t SELECT i, i << 32, rpad(md5(i::text), 84, 'x') FROM generate_series($1::int8, $2::int8) i"

// copy loads a million such rows, as text and in the order of their keys, into a table that is there already. The checkpoint
// that follows is not timed, and keeps either side from working during the other's turn.
func (r rivals) copy() {
	const rows = 1_000_000
	var text []byte
	for i := 1; i <= rows; i++ {
		text = fmt.Appendf(text, "%d\t%d\t%x%s\n", i, i<<32, md5.Sum(fmt.Append(nil, i)), bytes.Repeat([]byte("x"), 52))
	}
	b, want := r.b, sha256.Sum256(text)
	sides := r.each(func(url string) func() float64 {
		conn := connect(b, url)
		return func() float64 {
			execute(b, conn, createRows)
			start := time.Now()
			_, err := conn.PgConn().CopyFrom(b.Context(), bytes.NewReader(text), "COPY t FROM STDIN")
			elapsed := time.Since(start)
			if must(b, err); fingerprint(b, conn, "SELECT * FROM t ORDER BY id") != want {
				b.Fatal("the table does not have what was copied")
			}
			execute(b, conn, "DROP TABLE t")
			execute(b, conn, "CHECKPOINT")
			return rows / elapsed.Seconds()
		}
	})
	r.compare(comparison{work: "`COPY` of a million rows", unit: "rows a second", target: 2}, 5, sides...)
}

// keep times a change of one fill in a million, from when it is sent until another connection has the new result. Heddle sends
// that connection the difference, and PostgreSQL runs the query again. Both first make the same changes, and must then agree.
func (r rivals) keep() {
	const fills, accounts = 1_000_000, 10_000
	const query = "SELECT o.account, sum(f.quantity) FROM orders o JOIN fills f ON f.order_id = o.id GROUP BY o.account"
	b, random := r.b, rand.New(rand.NewPCG(1, 1))
	var writers []*pgx.Conn
	for _, url := range r.urls {
		writers = append(writers, connect(b, url))
		execute(b, writers[len(writers)-1], fmt.Sprintf(book, fills, accounts))
	}
	for _, postgres := range writers[1:] {
		for _, statement := range []string{"CREATE INDEX ON fills (order_id) INCLUDE (quantity)", "CREATE INDEX ON orders (account)", "VACUUM ANALYZE"} {
			execute(b, postgres, statement)
		}
	}
	for _, writer := range writers {
		execute(b, writer, "CHECKPOINT")
	}

	ctx, cancel := context.WithCancel(b.Context())
	defer cancel()
	changes, err := connect(b, r.urls[0]).Query(ctx, "SUBSCRIBE ("+query+")")
	must(b, err)
	var account, sum int
	kept, rerun := map[int]int{}, map[int]int{}
	receive := func(rows int) {
		for range rows {
			if !changes.Next() {
				b.Fatal("the subscription has ended: ", changes.Err())
			}
			must(b, changes.Scan(nil, nil, &account, &sum))
			kept[account] = sum
		}
	}
	receive(accounts)

	// change makes some on one side, and returns the microseconds that each took. The other side then makes them too.
	change := func(side, count int, await func()) float64 {
		ids, start := make([]int, count), time.Now()
		for i := range ids {
			ids[i] = random.IntN(fills)
			execute(b, writers[side], addToFill, ids[i])
			await()
		}
		micros := float64(time.Since(start).Microseconds()) / float64(count)
		for i := 0; i < count && len(writers) > 1; i++ {
			if execute(b, writers[1-side], addToFill, ids[i]); side == 1 {
				receive(2)
			}
		}
		return micros
	}
	reader := connect(b, r.urls[len(r.urls)-1])
	r.compare(comparison{work: "a kept join and aggregate of a million rows", unit: "µs a change", lessIsMore: true, target: 1000}, 5,
		func() float64 { return change(0, 2000, func() { receive(2) }) }, // the old and the new image
		func() float64 {
			micros := change(1, 5, func() {
				rows, _ := reader.Query(ctx, query) // ForEachRow reports its error
				_, err := pgx.ForEachRow(rows, []any{&account, &sum}, func() error { rerun[account] = sum; return nil })
				must(b, err)
			})
			if !maps.Equal(kept, rerun) {
				b.Fatal("the kept result is not the one that PostgreSQL gives")
			}
			return micros
		})
}

// BenchmarkMillionRows loads a durable server with a million rows of 100 bytes under a primary key. It reports
// the whole process's resident memory at rest and under updates, beside the size of PostgreSQL's table and index.
func BenchmarkMillionRows(b *testing.B) {
	heddle := startServer(b, "--data", b.TempDir())
	own, postgres := connect(b, heddle.url), connect(b, pgtest.Start(b).URL)
	for _, conn := range []*pgx.Conn{own, postgres} {
		execute(b, conn, createRows)
		execute(b, conn, insertRows, 1, 1_000_000)
	}
	time.Sleep(10 * time.Second)
	resting := heddle.residentBytes(b)
	var size, busiest float64
	must(b, postgres.QueryRow(b.Context(), "SELECT pg_total_relation_size('t')").Scan(&size))

	for low := 0; low < 1_000_000; low += 2000 {
		execute(b, own, "UPDATE t SET n = n + 1 WHERE id > $1 AND id <= $1 + 2000", low)
		busiest = max(busiest, heddle.residentBytes(b))
	}
	b.ReportMetric(resting/1e6, "resting-MB")
	b.ReportMetric(busiest/1e6, "updating-MB")
	b.ReportMetric(size/1e6, "postgres-disk-MB")
	b.ReportMetric(resting/size, "ratio")
}
