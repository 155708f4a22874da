package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/value"
)

const (
	partitionCount = 8
	itemBytes      = 2 << 10
	putItem        = "INSERT INTO items VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET body = excluded.body"
	getItem        = "SELECT body FROM items WHERE id = $1"
)

// createItems returns a connection to a cluster that has so many rows of 2 KB, and has settled.
func createItems(b *testing.B, nodes []*node, rows int) *pgx.Conn {
	conn := connect(b, nodes[0].url)
	for _, statement := range []string{
		"CREATE TABLE items (id bigint PRIMARY KEY, body text) PARTITION BY HASH (id)",
		fmt.Sprintf("INSERT INTO items SELECT id, repeat('x', %d) FROM generate_series(0, %d) id", itemBytes, rows-1),
		"REBALANCE",
		"REBALANCE PAUSE",
	} {
		_, err := conn.Exec(b.Context(), statement)
		must(b, err)
	}
	return conn
}

// owners returns the number of the node that owns each partition.
func owners(b *testing.B, conn *pgx.Conn) (owners []int) {
	must(b, conn.QueryRow(b.Context(), "SELECT array_agg(owner::int ORDER BY id) FROM heddle.partitions").Scan(&owners))
	return owners
}

func partitionOf(id int) int { return catalog.PartitionOf(partitionCount, value.Int(int64(id))) }

// BenchmarkMove gives the longest time between two acknowledgements of a client that writes to one partition of 10 MB,
// while that is moved with its ownership to a node that had no copy.
func BenchmarkMove(b *testing.B) {
	const id, moves = 0, 12
	nodes := startNodes(b, 4, false)
	admin, body := createItems(b, nodes, 40_000), strings.Repeat("y", itemBytes)
	var gaps []float64
	for move := range moves {
		var spare int
		must(b, admin.QueryRow(b.Context(),
			"SELECT name::int FROM heddle.nodes, heddle.partitions WHERE id = $1 AND name <> ALL (replicas)", partitionOf(id)).Scan(&spare))
		writer := connect(b, nodes[move%len(nodes)].url)
		var gap time.Duration
		var moved atomic.Bool
		var writing sync.WaitGroup
		writing.Go(func() {
			for last := time.Now(); !moved.Load(); last = time.Now() {
				if _, err := writer.Exec(b.Context(), putItem, id, body); err != nil {
					b.Error(err)
					return
				}
				gap = max(gap, time.Since(last))
			}
		})
		_, err := admin.Exec(b.Context(), fmt.Sprintf("REBALANCE PARTITION %d TO '%d'", partitionOf(id), spare))
		time.Sleep(300 * time.Millisecond) // for the old copy to be dropped
		moved.Store(true)
		writing.Wait()
		must(b, err)
		gaps = append(gaps, gap.Seconds()*1000)
	}
	b.ReportMetric(percentile(gaps, 50), "median-ms")
	b.ReportMetric(slices.Max(gaps), "worst-ms")
}

// BenchmarkNodes gives what a get and a put of a row of 2 KB cost all nodes together, when the client asks the row's
// owner and when it asks another node. One machine cannot show that throughput grows with nodes, only that this does not.
func BenchmarkNodes(b *testing.B) {
	for _, size := range []struct{ nodes, copies int }{{1, 1}, {2, 1}, {3, 1}, {4, 1}, {3, 3}, {4, 3}} {
		b.Run(fmt.Sprintf("nodes=%d,copies=%d", size.nodes, size.copies), func(b *testing.B) {
			const rows = 2000
			nodes := startNodes(b, size.nodes, true, "--copies", fmt.Sprint(size.copies))
			owner, body := owners(b, createItems(b, nodes, rows)), strings.Repeat("y", itemBytes)
			var conns []*pgx.Conn
			for _, n := range nodes {
				conns = append(conns, connect(b, n.url))
			}
			for hops, way := range []string{"owner", "other"}[:min(2, size.nodes)] {
				operate := func(statement string, args ...any) {
					id := rand.IntN(rows)
					_, err := conns[(owner[partitionOf(id)]+hops)%len(conns)].Exec(b.Context(), statement, append([]any{id}, args...)...)
					must(b, err)
				}
				reportCost(b, nodes, "get-"+way, func() { operate(getItem) })
				reportCost(b, nodes, "put-"+way, func() { operate(putItem, body) })
			}
		})
	}
}

// reportCost repeats an operation. The nodes keep nothing on disk, so their calls of write are messages to other nodes,
// but for the one that answers the client and a few with which Go wakes its own threads.
func reportCost(b *testing.B, nodes []*node, name string, operate func()) {
	const warmup, operations = 200, 4000
	total := func() (seconds, writes float64) {
		for _, n := range nodes {
			counts, err := os.ReadFile(fmt.Sprintf("/proc/%d/io", n.process.Process.Pid))
			must(b, err)
			seconds, writes = seconds+n.cpuSeconds(b), writes+numberAfter(b, string(counts), "syscw:")
		}
		return seconds, writes
	}
	for range warmup {
		operate()
	}
	secondsBefore, writesBefore := total()
	for range operations {
		operate()
	}
	seconds, writes := total()
	b.ReportMetric((seconds-secondsBefore)*1e6/operations, name+"-µs")
	b.ReportMetric((writes-writesBefore)/operations-1, name+"-messages")
}

// BenchmarkIdlePartitions gives the greatest share of a core that one of three nodes takes, with no client.
func BenchmarkIdlePartitions(b *testing.B) {
	const period = 10 * time.Second
	nodes := startCluster(b)
	createItems(b, nodes, 100)
	taken := make([]float64, len(nodes))
	for i, n := range nodes {
		taken[i] = n.cpuSeconds(b)
	}
	time.Sleep(period)
	for i, n := range nodes {
		taken[i] = n.cpuSeconds(b) - taken[i]
	}
	b.ReportMetric(100*slices.Max(taken)/period.Seconds(), "%core")
}
