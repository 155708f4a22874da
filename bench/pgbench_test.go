package bench

import (
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/pgtest"
)

// BenchmarkPgbench runs pgbench's own scripts, prepared, with 8 clients over loopback. Both servers sync
// each commit to the same disk, and PostgreSQL has room to cache all of its data.
func BenchmarkPgbench(b *testing.B) {
	postgres := pgtest.Start(b, "fsync=on", "synchronous_commit=on", "shared_buffers=1GB", "max_wal_size=4GB")
	heddle, pgbench := startServer(b, "--data", b.TempDir()), postgres.Program("pgbench")
	for _, scale := range []string{"1", "10"} {
		b.Run("scale="+scale, func(b *testing.B) {
			for _, url := range []string{heddle.url, postgres.URL} {
				run(b, pgbench, "--initialize", "--quiet", "--scale", scale, url)
			}
			for _, script := range []string{"select-only", "tpcb-like"} {
				b.Run(script, func(b *testing.B) {
					rates := alternate(3, pgbenchRate(b, pgbench, script, heddle.url), pgbenchRate(b, pgbench, script, postgres.URL))
					b.ReportMetric(rates[0], "heddle-tps")
					b.ReportMetric(rates[1], "postgres-tps")
					b.ReportMetric(rates[0]/rates[1], "ratio")
				})
			}
		})
	}
}

func pgbenchRate(b *testing.B, pgbench, script, url string) func() float64 {
	return func() float64 {
		output := run(b, pgbench, "--builtin", script, "--protocol", "prepared", "--client", "8", "--jobs", "2", "--time", "5", url)
		return numberAfter(b, output, "tps =")
	}
}

// BenchmarkMillionRows loads a durable server with a million rows of 100 bytes under a primary key. It reports
// the whole process's resident memory at rest and under updates, beside the size of PostgreSQL's table and index.
func BenchmarkMillionRows(b *testing.B) {
	postgres := pgtest.Start(b)
	heddle, psql := startServer(b, "--data", b.TempDir()), postgres.Program("psql")
	both := func(statement string) {
		for _, url := range []string{heddle.url, postgres.URL} {
			run(b, psql, "--no-psqlrc", "--command", statement, url)
		}
	}
	both("CREATE TABLE t (id int8 PRIMARY KEY, n int8, words text)")
	both("INSERT INTO t SELECT i, i << 40, rpad(md5(i::text), 84, 'x') FROM generate_series(1::int8, 1000000) i")
	time.Sleep(10 * time.Second)
	resting := heddle.residentBytes(b)
	size := numberAfter(b, run(b, psql, "--no-psqlrc", "-At", "--command", "SELECT 'size', pg_total_relation_size('t')", postgres.URL), "size|")

	conn, busiest := connect(b, heddle.url), 0.0
	for low := 0; low < 1_000_000; low += 2000 {
		_, err := conn.Exec(b.Context(), "UPDATE t SET n = n + 1 WHERE id > $1 AND id <= $1 + 2000", low)
		must(b, err)
		busiest = max(busiest, heddle.residentBytes(b))
	}
	b.ReportMetric(resting/1e6, "resting-MB")
	b.ReportMetric(busiest/1e6, "updating-MB")
	b.ReportMetric(size/1e6, "postgres-disk-MB")
	b.ReportMetric(resting/size, "ratio")
}
