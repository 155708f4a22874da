package bench

import (
	"fmt"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/heddledb/heddle"
)

// costs are by their units.
type costs map[string]float64

// BenchmarkTenfold measures what each row, subscription, group and connection costs at a usual size and at ten times that, and
// reports the ratios. They are 1 where the whole grows just as the job does.
func BenchmarkTenfold(b *testing.B) {
	for _, of := range []struct {
		name    string
		usual   int
		measure func(*testing.B, int) costs
	}{
		{"rows", 1_000_000, rowCosts},
		{"subscriptions", 10_000, subscriptionCosts},
		{"groups", 100_000, groupCosts},
		{"connections", 1000, connectionCosts},
	} {
		var usual costs
		for _, size := range []int{of.usual, 10 * of.usual} {
			b.Run(fmt.Sprint(of.name, "=", size), func(b *testing.B) {
				measured := of.measure(b, size)
				for unit, cost := range measured {
					if b.ReportMetric(cost, unit); usual != nil {
						b.ReportMetric(cost/usual[unit], "ratio-"+unit)
					}
				}
				usual = measured
			})
		}
	}
}

// microsEach times some repetitions.
func microsEach(count int, work func(i int)) float64 {
	start := time.Now()
	for i := range count {
		work(i)
	}
	return float64(time.Since(start).Microseconds()) / float64(count)
}

// rowCosts loads a durable server with rows of 100 bytes, and restarts it twice: after a checkpoint and a clean stop, and after
// kill -9 with a fifth of the rows updated at random since. A restart lasts until a query has answered.
func rowCosts(b *testing.B, rows int) costs {
	const loadRows, updateRows = 100_000, 100
	binary, dir, random := build(b), b.TempDir(), rand.New(rand.NewPCG(1, 1))
	s := launch(b, binary, "--data", dir)
	conn := connect(b, s.url)
	restart := func(signal os.Signal) float64 {
		const contents = "SELECT count(*), sum(n::numeric), sum(length(words)) FROM t"
		before := fingerprint(b, conn, contents)
		s.stop(b, signal)
		start := time.Now()
		s = launch(b, binary, "--data", dir)
		conn = connect(b, s.url)
		execute(b, conn, "SELECT * FROM t WHERE id = $1", rows-1)
		elapsed := time.Since(start)
		if fingerprint(b, conn, contents) != before {
			b.Fatal("the rows have changed in a restart")
		}
		return elapsed.Seconds()
	}

	execute(b, conn, createRows)
	c := costs{"µs/row-loaded": microsEach(rows/loadRows, func(i int) { execute(b, conn, insertRows, i*loadRows, (i+1)*loadRows-1) }) / loadRows}
	execute(b, conn, "CHECKPOINT")
	c["s/restart"] = restart(syscall.SIGTERM)
	c["resident-bytes/row"] = s.residentBytes(b) / float64(rows)
	ids := make([]int, updateRows)
	c["µs/row-updated"] = microsEach(rows/5/updateRows, func(int) {
		for i := range ids {
			ids[i] = random.IntN(rows)
		}
		execute(b, conn, "UPDATE t SET n = n + 1 WHERE id = ANY ($1)", ids)
	}) / updateRows
	c["s/restart-after-kill"] = restart(syscall.SIGKILL)
	return c
}

func subscriptionCosts(b *testing.B, subscriptions int) costs {
	a, rate := watchQuotes(b, subscriptions, quoteQueries["parameters"])
	return costs{"µs/registration": a.registerMicros, "bytes/subscription": a.bytesEach, "µs/write": 1e6 / alternate(3, rate)[0]}
}

// groupCosts keeps a count and a greatest amount for each customer, over a window that holds three events for each on average.
func groupCosts(b *testing.B, groups int) costs {
	type payment struct{ Customer, Amount int64 }
	events := 3 * groups
	before := liveHeapBytes()
	a := newAudience(b, `CREATE STREAM payments (customer int8, amount int8);
		CREATE MATERIALIZED VIEW spending AS SELECT customer, count(*), max(amount) FROM payments#length(%d) GROUP BY customer`, events)
	sender, err := heddle.NewSender[payment](b.Context(), a.db, "payments")
	must(b, err)
	send := func(int) {
		must(b, sender.Send(b.Context(), payment{a.random.Int64N(int64(groups)), a.random.Int64N(1000)}))
	}
	microsEach(events, send)
	c := costs{"bytes/group": (liveHeapBytes() - before) / float64(groups), "µs/event": microsEach(300_000, send)}
	if held, err := heddle.QueryOne[int](b.Context(), a.db, "SELECT sum(count)::int8 FROM spending"); err != nil || held != events {
		b.Fatalf("the window holds %d events, not %d: %v", held, events, err)
	}
	return c
}

// connectionCosts gives each connection a subscription to a row of its own. In turn they update that, and fetch the change.
func connectionCosts(b *testing.B, connections int) costs {
	s := startServer(b, "--memory", "--max-connections", fmt.Sprint(connections+1))
	admin := connect(b, s.url)
	execute(b, admin, createRows)
	execute(b, admin, insertRows, 0, connections-1)
	before, conns := s.residentBytes(b), make([]*pgx.Conn, connections)
	c := costs{"µs/connection": microsEach(connections, func(i int) {
		conns[i] = connect(b, s.url)
		execute(b, conns[i], fmt.Sprintf("DECLARE own CURSOR FOR SUBSCRIBE (SELECT n FROM t WHERE id = %d) WITH (snapshot = false)", i))
	})}
	c["µs/write"] = microsEach(30_000, func(i int) {
		conn := conns[i%connections]
		execute(b, conn, "UPDATE t SET n = n + 1 WHERE id = $1", i%connections)
		if tag, err := conn.Exec(b.Context(), "FETCH ALL own"); err != nil || tag.RowsAffected() != 2 {
			b.Fatalf("an update gave %v: %v", tag, err)
		}
	})
	c["resident-bytes/connection"] = (s.residentBytes(b) - before) / float64(connections)
	return c
}
