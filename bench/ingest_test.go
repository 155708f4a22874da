package bench

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/heddledb/heddle"
)

// load is a way to fill a table.
type load struct {
	name                 string
	durable              bool
	clients, rows, batch int // the last is the rows in a commit: by COPY, or if it is one, by a prepared INSERT
}

// BenchmarkIngest fills a table under a materialized aggregate, with and without partitions. The time ends when the
// view has been read, and has all the rows.
func BenchmarkIngest(b *testing.B) {
	for _, l := range []load{
		{"memory/4x10000", false, 4, 1_000_000, 10_000},
		{"memory/1x10000", false, 1, 1_000_000, 10_000},
		{"memory/4x100", false, 4, 300_000, 100},
		{"memory/8x1", false, 8, 80_000, 1},
		{"durable/4x10000", true, 4, 1_000_000, 10_000},
	} {
		b.Run(l.name, func(b *testing.B) {
			batches := l.batches()
			rates := alternate(3,
				func() float64 { return l.rate(b, batches, "") },
				func() float64 { return l.rate(b, batches, "PARTITION BY HASH (id)") })
			b.ReportMetric(rates[0], "whole-rows/s")
			b.ReportMetric(rates[1], "partitioned-rows/s")
			b.ReportMetric(rates[1]/rates[0], "ratio")
		})
	}
}

// entity returns a row. Ids come in no order, and a and b make 100 groups.
func entity(number int) (id int64, a, b, v int) {
	return int64(uint32(number) * 2_654_435_761), number % 10, number / 10 % 10, number % 97
}

func (l load) batches() (batches [][]byte) {
	for number := range l.rows {
		if number%l.batch == 0 {
			batches = append(batches, nil)
		}
		id, a, b, v := entity(number)
		batches[len(batches)-1] = fmt.Appendf(batches[len(batches)-1], "%d\t%d\t%d\t%d\n", id, a, b, v)
	}
	return batches
}

func (l load) rate(b *testing.B, batches [][]byte, partitioning string) float64 {
	var config heddle.Config
	if l.durable {
		config.Dir = b.TempDir()
	}
	db, err := heddle.Open(config)
	must(b, err)
	defer func() { must(b, db.Close()) }()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(b, err)
	ctx, cancel := context.WithCancel(b.Context())
	var serving errgroup.Group
	serving.Go(func() error { return db.Serve(ctx, listener) })
	defer func() { cancel(); must(b, serving.Wait()) }()
	_, err = db.Exec(ctx, "CREATE TABLE e (id bigint PRIMARY KEY, a int, b int, v int) "+partitioning+
		"; CREATE MATERIALIZED VIEW totals AS SELECT a, b, sum(v), count(*) AS n FROM e GROUP BY a, b")
	must(b, err)

	conns := make([]*pgx.Conn, l.clients)
	for i := range conns {
		conns[i] = connect(b, fmt.Sprintf("postgres://bench@%s/heddle?sslmode=disable", listener.Addr()))
	}
	runtime.GC()
	var loading errgroup.Group
	var taken atomic.Int64
	start := time.Now()
	for _, conn := range conns {
		loading.Go(func() (err error) {
			for next := int(taken.Add(1)) - 1; next < len(batches) && err == nil; next = int(taken.Add(1)) - 1 {
				if id, a, b, v := entity(next); l.batch == 1 {
					_, err = conn.Exec(ctx, "INSERT INTO e VALUES ($1, $2, $3, $4)", id, a, b, v)
				} else {
					_, err = conn.PgConn().CopyFrom(ctx, bytes.NewReader(batches[next]), "COPY e FROM STDIN")
				}
			}
			return err
		})
	}
	must(b, loading.Wait())
	counted, err := heddle.QueryOne[int](ctx, db, "SELECT sum(n)::bigint FROM totals")
	elapsed := time.Since(start)
	if must(b, err); counted != l.rows {
		b.Fatalf("the view counts %d rows of %d", counted, l.rows)
	}
	return float64(l.rows) / elapsed.Seconds()
}
