package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"
)

// journey is the times of one write.
type journey struct{ due, sent, acknowledged, delivered time.Time }

// BenchmarkLatency updates random rows of a million in a durable server, 2,000 times a second on a fixed schedule for 20
// seconds. Each update is for one of 100 subscribers, which have a connection each. The whole table is written to a checkpoint
// again and again, with pauses of as long as that took, and the writes that were due during one are reported apart.
//
// The writers are so many that a stall seldom holds up the next write. If it does, that is sent late and never left out, so the
// delay from when it was due has every stall in it.
func BenchmarkLatency(b *testing.B) {
	const rows, subscribers, writers, perSecond, seconds = 1_000_000, 100, 200, 2000, 20
	url := startServer(b, "--data", b.TempDir()).url
	admin := connect(b, url)
	execute(b, admin, createRows)
	execute(b, admin, insertRows, 0, rows-1)
	execute(b, admin, "CHECKPOINT")

	journeys, ids := make([]journey, perSecond*seconds), rand.New(rand.NewPCG(1, 1)).Perm(rows)
	var expected [subscribers]int
	for _, id := range ids[:len(journeys)] {
		expected[id/(rows/subscribers)]++
	}
	ctx, cancel := context.WithTimeout(b.Context(), 2*seconds*time.Second) // so that a lost change fails
	defer cancel()
	var clients errgroup.Group
	for i, count := range expected {
		conn := connect(b, url)
		clients.Go(func() error {
			changes, _ := conn.Query(ctx, `SUBSCRIBE (SELECT n, words FROM t WHERE id >= $1 AND id < $2)
				WITH (snapshot = false)`, i*rows/subscribers, (i+1)*rows/subscribers) // it waits for a row, and Err has any error
			for range 2 * count { // the old and the new image
				var n int
				if !changes.Next() {
					return fmt.Errorf("a subscription has ended: %w", changes.Err())
				} else if err := changes.Scan(nil, nil, &n, nil); err != nil {
					return err
				} else if n < 0 {
					journeys[^n].delivered = time.Now()
				}
			}
			return nil
		})
	}
	for reading := 0; reading < subscribers; time.Sleep(100 * time.Millisecond) {
		must(b, admin.QueryRow(ctx, "SELECT count(*) FROM heddle.subscriptions").Scan(&reading))
	}

	conns := make([]*pgx.Conn, writers)
	for i := range conns {
		conns[i] = connect(b, url)
	}
	start := time.Now()
	for turn, conn := range conns {
		clients.Go(func() (err error) {
			for n := turn; n < len(journeys) && err == nil; n += writers {
				j := &journeys[n]
				j.due = start.Add(time.Duration(n) * time.Second / perSecond)
				time.Sleep(time.Until(j.due))
				j.sent = time.Now()
				_, err = conn.Exec(ctx, "UPDATE t SET n = $2 WHERE id = $1", ids[n], ^n)
				j.acknowledged = time.Now()
			}
			return err
		})
	}
	var checkpoints [][2]time.Time
	for time.Since(start) < seconds*time.Second {
		began := time.Now()
		execute(b, admin, "CHECKPOINT")
		checkpoints = append(checkpoints, [2]time.Time{began, time.Now()})
		time.Sleep(time.Since(began))
	}
	must(b, clients.Wait())

	var during, between []journey
	for _, j := range journeys {
		if slices.ContainsFunc(checkpoints, func(c [2]time.Time) bool { return j.due.After(c[0]) && j.due.Before(c[1]) }) {
			during = append(during, j)
		} else {
			between = append(between, j)
		}
	}
	logDelays(b, fmt.Sprintf("during %d checkpoints", len(checkpoints)), during)
	logDelays(b, "between them", between)
}

// logDelays counts a change that comes before its write's acknowledgement as having no delay.
func logDelays(b *testing.B, when string, journeys []journey) {
	for i, from := range []string{"acknowledged", "sent", "due"} {
		var millis []float64
		for _, j := range journeys {
			millis = append(millis, max(0, 1000*j.delivered.Sub([]time.Time{j.acknowledged, j.sent, j.due}[i]).Seconds()))
		}
		slices.Sort(millis)
		at := func(share float64) float64 { return millis[int(share*float64(len(millis)-1))] }
		b.Logf("%d writes %s, ms from %s: p50 %.2f, p99 %.2f, p99.9 %.2f, max %.2f", len(millis), when, from, at(0.5), at(0.99), at(0.999), at(1))
	}
}
