//go:build unix

package query_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/heddledb/heddle/internal/pgtest"
	"github.com/heddledb/heddle/internal/sqlgen"
)

var (
	firstSeed = flag.Uint64("seed", 0, "the first seed of the comparison with PostgreSQL")
	seeds     = flag.Uint64("seeds", 12, "how many seeds to compare with PostgreSQL")
)

const (
	roundsPerSeed   = 10
	queriesPerRound = 20
)

// TestAgainstPostgreSQL runs the same random statements on both, and expects the same rows, tags and SQLSTATEs.
func TestAgainstPostgreSQL(t *testing.T) {
	postgres := pgtest.Start(t, "fsync=off", "jit=off")
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			p := pair{T: t, heddle: connect(t, serve(t)), postgres: connect(t, postgres.URL)}
			p.postgres.expect("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
			g := sqlgen.New(seed)
			g.Recursion = true
			p.write(slices.Concat(g.Schema(), g.Rows()))
			for range roundsPerSeed {
				for range queriesPerRound {
					p.query(g.Query())
				}
				p.write(slices.Concat([]string{"BEGIN"}, g.Transaction()))
				p.compare(g.Query().SQL, false) // over the transaction's own writes, or refused if one failed
				p.write([]string{"COMMIT", g.Write(), g.Write()})
				for _, table := range g.Tables() {
					p.query(sqlgen.Query{SQL: "TABLE " + table})
				}
			}
		})
	}
}

type pair struct {
	*testing.T
	heddle, postgres client
}

func (p pair) query(q sqlgen.Query) {
	if want := p.compare(q.SQL, q.Ordered); want.err != nil {
		p.Errorf("%s\nis not meant to fail: %v", q.SQL, want.err)
	}
}

func (p pair) write(statements []string) {
	for _, sql := range statements {
		p.compare(sql, false)
	}
}

// compare gives up on the seed at the first difference, after which the tables may differ too.
func (p pair) compare(sql string, ordered bool) (want outcome) {
	got, want := p.heddle.run(sql), p.postgres.run(sql)
	if !ordered {
		slices.Sort(got.rows)
		slices.Sort(want.rows)
	}
	if got.tag != want.tag || !slices.Equal(got.rows, want.rows) {
		p.Fatalf("%s\nHeddle: %s %q %v\nPostgreSQL: %s %q %v\n%s", sql, got.tag, got.rows, got.err,
			want.tag, want.rows, want.err, strings.Join(p.heddle.run("EXPLAIN "+sql).rows, "\n"))
	}
	return want
}
