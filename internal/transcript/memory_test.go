package transcript

import (
	"runtime"
	"testing"

	"github.com/heddledb/heddle/internal/session"
)

func TestRunawayWorkIsRefusedAndTheDatabaseGoesOn(t *testing.T) {
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	db := &embedded{t: t, config: session.Config{MaxMemory: 2*int64(heap.HeapAlloc) + 16<<20}}
	db.open()
	defer db.close()
	for _, step := range []struct{ statement, code string }{
		{`CREATE TABLE t (id int PRIMARY KEY, v text)`, ""},
		{`INSERT INTO t SELECT n, repeat('x', 10000) FROM generate_series(1, 200) n`, ""},
		{`SELECT a.v || b.v FROM t a, t b ORDER BY 1`, "53200"},
		{`SELECT a.id, b.id, max(a.v || b.v) FROM t a, t b GROUP BY 1, 2`, "53200"},
		{`INSERT INTO t SELECT a.id * 1000 + b.id, a.v || b.v FROM t a, t b`, "53200"},
		{`CREATE TABLE pairs AS SELECT a.v || b.v FROM t a, t b`, "53200"},
		{`CREATE MATERIALIZED VIEW pairs AS SELECT a.v || b.v FROM t a, t b`, "53200"},
		{`TRUNCATE t; INSERT INTO t VALUES (1, repeat('x', 100000))`, ""},
	} {
		if got := db.run("", step.statement); got.code != step.code {
			t.Fatalf("%s: got %q %s, want %q", step.statement, got.code, got.message, step.code)
		}
	}
}
