package bench

import (
	"net"
	"testing"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/pgtest"
)

// BenchmarkTraining measures nothing. It does some of each kind of work in this process, for bench/train to take its profile.
func BenchmarkTraining(b *testing.B) {
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) { startSource(b, w).run(2 * roundSteps) })
	}
	events := recordTape()
	for _, q := range nexmark {
		b.Run(q.name, func(b *testing.B) { openAuctionHouse(b, events, &q).lap() })
	}
	b.Run("subscriptions", func(b *testing.B) {
		_, rate := watchQuotes(b, 10_000, quoteQueries["parameters"])
		rate()
	})
	b.Run("pgbench", func(b *testing.B) {
		db, err := heddle.Open(heddle.Config{Dir: b.TempDir()})
		must(b, err)
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(b, err)
		served := make(chan error)
		go func() { served <- db.Serve(b.Context(), listener) }()
		url, pgbench := "postgres://bench@"+listener.Addr().String()+"/heddle?sslmode=disable", pgtest.Start(b).Program("pgbench")
		run(b, pgbench, "--initialize", "--quiet", "--scale", "10", url)
		for _, script := range []string{"select-only", "tpcb-like"} {
			run(b, pgbench, "--builtin", script, "--protocol", "prepared", "--client", "8", "--time", "5", url)
		}
		must(b, db.Close())
		must(b, <-served)
	})
}
