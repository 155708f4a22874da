package heddle_test

import (
	"runtime"
	"testing"

	"github.com/heddledb/heddle"
)

func TestRunawayWorkIsRefusedAndTheDatabaseGoesOn(t *testing.T) {
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	db := open(t, heddle.Config{MaxMemory: 2*int64(heap.HeapAlloc) + 16<<20}, `
		CREATE TABLE t (id int PRIMARY KEY, v text);
		INSERT INTO t SELECT n, repeat('x', 10000) FROM generate_series(1, 200) n`)
	for _, runaway := range []string{
		`SELECT a.v || b.v FROM t a, t b ORDER BY 1`,
		`SELECT a.id, b.id, max(a.v || b.v) FROM t a, t b GROUP BY 1, 2`,
		`INSERT INTO t SELECT a.id * 1000 + b.id, a.v || b.v FROM t a, t b`,
		`CREATE TABLE pairs AS SELECT a.v || b.v FROM t a, t b`,
		`CREATE MATERIALIZED VIEW pairs AS SELECT a.v || b.v FROM t a, t b`,
	} {
		wantCode(t, errorOf(db.Exec(t.Context(), runaway)), "53200")
	}
	want(t, db, 200, `SELECT count(*) FROM t`)
	run(t, db, `TRUNCATE t; INSERT INTO t VALUES (1, 'x')`)
}
