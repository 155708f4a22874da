package query_test

import (
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/rewrite"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/value"
)

// BenchmarkPlanning measures what an unprepared statement pays between binding and running.
func BenchmarkPlanning(b *testing.B) {
	integer := value.Int4.Type()
	tables := catalog.New().With(&catalog.Change{Put: []*catalog.Relation{{
		ID: catalog.FirstUserID, Schema: catalog.PublicSchema, Name: "t", Kind: catalog.Table,
		Columns: []catalog.Column{{Name: "id", Type: integer}, {Name: "a", Type: integer}, {Name: "b", Type: integer}},
		Indexes: []catalog.Index{{Name: "t_pkey", Parts: []catalog.IndexPart{{Slot: 0}}, Unique: true, Constraint: true}},
	}}})
	for name, text := range map[string]string{
		"select": "SELECT a FROM t WHERE id = 1",
		"insert": "INSERT INTO t VALUES (1, 2, 3)",
		"update": "UPDATE t SET a = a + 1 WHERE id = 1",
		"join":   "SELECT x.a, sum(y.b) FROM t x JOIN t y ON y.id = x.a WHERE x.b > 5 GROUP BY 1",
	} {
		parsed, err := sql.Parse(text)
		if err != nil {
			b.Fatal(err)
		}
		bound, err := bind.Context{Catalog: tables, Path: []string{catalog.PublicSchema}, Zone: time.UTC}.Statement(parsed[0])
		if err != nil {
			b.Fatal(err)
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				query.Compile(rewrite.Physical(rewrite.Logical(bound, time.UTC), func(catalog.ID) int { return 0 }))
			}
		})
	}
}

// BenchmarkOperators runs one statement of each kind over 200,000 rows.
func BenchmarkOperators(b *testing.B) {
	b.Run("whole", func(b *testing.B) { benchmarkOperators(b, "") })
	b.Run("partitioned", func(b *testing.B) { benchmarkOperators(b, "PARTITION BY HASH (id)") })
}

func benchmarkOperators(b *testing.B, layout string) {
	c := connect(b, serve(b))
	c.expect(`CREATE TABLE t (id int PRIMARY KEY, k int, v numeric(10, 2), s text) ` + layout + `;
		INSERT INTO t SELECT i, i * 7919 % 1000, i % 997 / 7.0, md5(i::text) FROM generate_series(1, 200000) i`)
	for _, test := range [][2]string{
		{"scan", `SELECT sum(v) FROM t WHERE k < 500`},
		{"group", `SELECT k, count(*), avg(v) FROM t GROUP BY k`},
		{"top", `SELECT s FROM t ORDER BY s LIMIT 10`},
		{"sort", `SELECT s FROM t ORDER BY s OFFSET 199999`},
		{"hash join", `SELECT count(*) FROM t a JOIN t b ON a.s = b.s`},
		{"lookup join", `SELECT count(*) FROM t a JOIN t b ON a.id = b.id`},
		{"window", `SELECT max(r) FROM (SELECT rank() OVER (PARTITION BY k ORDER BY v) r FROM t) ranks`},
		{"update", `UPDATE t SET k = k + 1`},
		{"keyed update", `UPDATE t SET k = k + 1 WHERE id = 7`},
	} {
		b.Run(test[0], func(b *testing.B) {
			for b.Loop() {
				if got := c.run(test[1]); got.err != nil {
					b.Fatal(got.err)
				}
			}
		})
	}
}
