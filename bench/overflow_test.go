package bench

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

// BenchmarkOverflow fills a durable server with rows of 2 KB until the share of the limit that rows may take holds less
// than a tenth of them, and then replaces each once on average, at random. That takes in a whole checkpoint, and the
// reclaiming of space. A put is an upsert of one row, and a transaction of its own.
func BenchmarkOverflow(b *testing.B) {
	const limitBytes, rowBytes, rows = 256 << 20, 2000, 400_000
	dir := b.TempDir()
	heddle := startServer(b, "--data", dir, "--max-memory", strconv.Itoa(limitBytes))
	_, err := connect(b, heddle.url).Exec(b.Context(), "CREATE TABLE t (id int8 PRIMARY KEY, body bytea) WITH (overflow = true)")
	must(b, err)
	put := putter(b, heddle.url, rowBytes)
	b.ReportMetric(put(rows, func(n int64, _ *rand.Rand) int64 { return n }), "new-puts/s")
	b.ReportMetric(100*bytesIn(b, filepath.Join(dir, "overflow"))/(rows*rowBytes), "%on-disk")
	b.ReportMetric(put(rows, func(_ int64, random *rand.Rand) int64 { return random.Int64N(rows) }), "replacing-puts/s")
	b.ReportMetric(bytesIn(b, filepath.Join(dir, "overflow"))/(rows*rowBytes), "scratch/data")

	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", heddle.pid))
	must(b, err)
	b.ReportMetric(numberAfter(b, string(status), "VmHWM:")*1024/limitBytes, "peak-resident/limit")
}

// putter returns what measures the rate of some puts from 8 connections, each of which sends 64 without waiting.
func putter(b *testing.B, url string, rowBytes int) func(count int64, key func(int64, *rand.Rand) int64) float64 {
	const connections, depth = 8, 64
	var conns []*pgx.Conn
	for range connections {
		conn := connect(b, url)
		_, err := conn.Prepare(b.Context(), "put", "INSERT INTO t VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET body = excluded.body")
		must(b, err)
		conns = append(conns, conn)
	}
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	return func(count int64, key func(int64, *rand.Rand) int64) float64 {
		var writers errgroup.Group
		var sent atomic.Int64
		began := time.Now()
		for i, conn := range conns {
			writers.Go(func() (err error) {
				random := rand.New(rand.NewPCG(uint64(i), 1))
				for from := sent.Add(depth) - depth; from < count && err == nil; from = sent.Add(depth) - depth {
					pipeline := conn.PgConn().StartPipeline(b.Context())
					for n := from; n < min(from+depth, count); n++ {
						id, body := strconv.AppendInt(nil, key(n, random), 10), noise[random.IntN(len(noise)-rowBytes):][:rowBytes]
						pipeline.SendQueryPrepared("put", [][]byte{id, body}, []int16{pgx.TextFormatCode, pgx.BinaryFormatCode}, nil)
						pipeline.SendPipelineSync()
					}
					err = cmp.Or(pipeline.Flush(), pipeline.Close())
				}
				return err
			})
		}
		must(b, writers.Wait())
		return float64(count) / time.Since(began).Seconds()
	}
}
