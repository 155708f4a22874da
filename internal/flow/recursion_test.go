package flow_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/sqlgen"
)

var graphSchema = []string{
	"CREATE TABLE node (id int PRIMARY KEY, open bool)",
	"CREATE TABLE edge (id int PRIMARY KEY, src int, dst int, qty int)",
}

// recursions all end, whatever cycles there are. Each ? becomes a small number.
var recursions = []string{
	"r(n) AS (SELECT ? UNION SELECT dst FROM r JOIN edge ON src = n) SELECT * FROM r",
	"r(n) AS (SELECT id FROM node WHERE open UNION SELECT DISTINCT dst FROM edge, r WHERE src = n AND qty > 0) SELECT * FROM r",
	"r(a, b) AS (SELECT src, dst FROM edge UNION SELECT a, dst FROM r JOIN edge ON src = b) SELECT * FROM r WHERE a = ?",
	"r(a, b) AS (SELECT src, dst FROM edge UNION SELECT a, dst FROM r JOIN edge ON src = b) SELECT count(*) FROM r x JOIN r y ON x.a = y.b",
	"r(n, d) AS (SELECT ?, 0 UNION SELECT dst, d + qty FROM r JOIN edge ON src = n WHERE d < 6) SELECT n, min(d) FROM r GROUP BY n",
	"r(n) AS (SELECT ? UNION SELECT y.dst FROM r JOIN edge x ON x.src = n JOIN edge y ON y.src = x.dst) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT dst FROM r LEFT JOIN edge ON src = n) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT dst FROM r JOIN edge ON src BETWEEN n - 1 AND n) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT id FROM r JOIN edge ON n BETWEEN src AND dst) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT dst FROM r JOIN edge ON src = n WHERE NOT EXISTS (SELECT FROM node WHERE id = dst AND open)) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT dst FROM r JOIN edge ON src = n WHERE dst NOT IN (SELECT id FROM node WHERE open)) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT (SELECT max(dst) FROM edge WHERE src = n) FROM r) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT dst FROM r, LATERAL (SELECT dst FROM edge WHERE src = n ORDER BY id LIMIT 2) e) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT m FROM r, LATERAL (SELECT dst FROM edge WHERE src = n UNION ALL SELECT id FROM node WHERE open) e(m)) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT m FROM edge, LATERAL (SELECT dst + n - n FROM r WHERE n = src) e(m)) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT b FROM r JOIN (SELECT src, dst FROM edge UNION SELECT dst, src FROM edge) e(a, b) ON a = n) SELECT * FROM r",
	"r(n) AS (SELECT ? UNION SELECT dst FROM r JOIN edge ON src = n) SELECT id, (SELECT count(*) FROM r WHERE n > id) FROM node WHERE id IN (SELECT n FROM r)",
	"r(n) AS (SELECT ? UNION SELECT dst FROM r JOIN edge ON src = n), s(m) AS (SELECT max(n) FROM r UNION SELECT src FROM s, edge, r WHERE dst = m AND src = n) SELECT * FROM s",
	"r(n) AS (SELECT id FROM node UNION ALL SELECT dst FROM r JOIN edge ON src = n AND dst > src) SELECT * FROM r",
	"r(n, d) AS (SELECT ?, 0 UNION ALL SELECT dst, d + 1 FROM r JOIN edge ON src = n WHERE d < 4) SELECT * FROM r",
	"r(n, p) AS (SELECT ?, ARRAY[0] UNION ALL SELECT dst, p || dst FROM r JOIN edge ON src = n WHERE dst <> ALL (p)) SELECT * FROM r",
	"r(n, q) AS (SELECT ?, 1 UNION ALL SELECT dst, q * qty FROM r JOIN edge ON src = n WHERE dst > n) SELECT n, sum(q) FROM r GROUP BY n",
	"r(n) AS (SELECT ? UNION ALL SELECT n + 1 FROM r WHERE n < (SELECT count(*) FROM edge)) SELECT * FROM r",
	"r(n) AS (SELECT qty FROM edge UNION ALL SELECT g FROM r, generate_series(1, n - 1) g) SELECT * FROM r",
}

// failingRecursion is only subscribed to, as a view cannot be made of a query that fails.
const failingRecursion = "WITH RECURSIVE r(n) AS (SELECT ? UNION SELECT 6 / (dst - qty) FROM r, edge WHERE src = n) TABLE r"

func (p *trial) withNumbers(text string) string {
	for strings.Contains(text, "?") {
		text = strings.Replace(text, "?", strconv.Itoa(p.random.IntN(6)), 1)
	}
	return text
}

// editGraph commits a few random writes, and now and then adds or drops an index.
func (p *trial) editGraph() {
	writes := []string{
		"INSERT INTO edge VALUES (? + ? + ?, ?, ?, ? % 3) ON CONFLICT DO NOTHING",
		"INSERT INTO edge VALUES (? * 3, ?, nullif(?, ?), ?) ON CONFLICT DO NOTHING",
		"INSERT INTO node VALUES (?, ? < 2) ON CONFLICT (id) DO UPDATE SET open = NOT node.open",
		"UPDATE edge SET src = ? WHERE id % 6 = ?",
		"UPDATE edge SET dst = ?, qty = ? WHERE id % 6 = ?",
		"DELETE FROM edge WHERE id = ? + ? + ?",
		"DELETE FROM node WHERE id = ?",
	}
	statements := make([]string, 1+p.random.IntN(4))
	for i := range statements {
		statements[i] = p.withNumbers(writes[p.random.IntN(len(writes))])
	}
	p.must(p.commit(statements...))
	if p.oneIn(6) {
		if p.indexed = !p.indexed; p.indexed {
			p.must(p.commit("CREATE INDEX passing ON edge (src)"))
		} else {
			p.must(p.commit("DROP INDEX passing"))
		}
	}
}

func TestRecursionsStayEqualToRunningThemOnce(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+(*seeds+2)/3; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			p := &trial{world: newWorld(t, graphSchema...), random: rand.New(rand.NewPCG(seed, 2))}
			p.draw = func(p *trial) sqlgen.Query {
				p.drawn++
				return sqlgen.Query{SQL: "WITH RECURSIVE " + p.withNumbers(recursions[p.drawn%len(recursions)])}
			}
			for range recursions {
				p.editGraph()
				p.step()
				p.add()
			}
			for range stepsPerSeed {
				p.attach(p.prepare(p.withNumbers(failingRecursion), nil), false)
				p.shuffleSubjects()
				p.editGraph()
				p.step()
				for _, s := range p.subjects {
					s.verify()
				}
			}
			for _, s := range p.subjects {
				s.kept.Detach()
			}
			if n := p.graph.Nodes(); n != 0 {
				t.Fatalf("%d operators are left", n)
			}
		})
	}
}

// generateKeepable draws from all the generator's queries, but for the recursions that are correlated.
func (p *trial) generateKeepable() sqlgen.Query {
	p.generator.Recursion = true
	for {
		q := p.generator.Query()
		if _, err := flow.Prepare(p.bind(q.SQL), nil, time.UTC); err == nil || !strings.Contains(err.Error(), "outer query") {
			return q
		}
	}
}

func TestTheCostOfARecursionFollowsTheChange(t *testing.T) {
	for _, union := range []string{"UNION", "UNION ALL"} {
		tree := fmt.Sprintf("INSERT INTO edge SELECT g, g / 2, g FROM generate_series(1, %d) g", manyRows)
		w := newWorld(t, append(slices.Clip(graphSchema), tree)...)
		s := w.watch("WITH RECURSIVE r(n) AS (SELECT 0 " + union + " SELECT dst FROM r JOIN edge ON src = n) SELECT * FROM r")
		for _, write := range []string{
			"INSERT INTO edge VALUES (-1, 2999, 5000)",
			"UPDATE edge SET src = 7 WHERE id = 1400",
			"UPDATE edge SET qty = 7 WHERE id = 1",
			"DELETE FROM edge WHERE id = 1300",
		} {
			if work := w.stepWork(write); work > modestWork {
				s.fatalf("%s took %d", write, work)
			}
		}
		s.check(false)
	}
}

func TestARecursionWithNoEndFailsUntilItHasOne(t *testing.T) {
	for _, c := range []struct{ cycle, limit string }{{"(3, 2, 1)", "rounds"}, {"(3, 2, 1), (4, 2, 1)", "MiB"}} {
		w := newWorld(t, append(slices.Clip(graphSchema), "INSERT INTO edge VALUES (1, 0, 1), (2, 1, 2)")...)
		s := w.watch("WITH RECURSIVE r(n) AS (SELECT 0 UNION ALL SELECT dst FROM r JOIN edge ON src = n) SELECT * FROM r")
		w.exec("INSERT INTO edge VALUES " + c.cycle)
		if !sqlerr.Is(s.failure, sqlerr.ProgramLimitExceeded) || !strings.Contains(s.failure.Error(), c.limit) {
			s.fatalf("a cycle gave %v", s.failure)
		}
		if work := w.stepWork("INSERT INTO edge VALUES (9, 8, 9)"); work > modestWork {
			s.fatalf("a write elsewhere took %d", work)
		}
		w.exec("UPDATE edge SET dst = id + 10 WHERE id > 2")
		s.check(false)
	}
}

func TestRecursionsThatCannotBeKeptSayWhy(t *testing.T) {
	w := newWorld(t, graphSchema...)
	for term, reason := range map[string]string{
		"(WITH x AS (TABLE r) SELECT (SELECT n FROM x))":   "subquery",
		"SELECT DISTINCT n + 1 FROM r":                     "DISTINCT",
		"(SELECT n + 1 FROM r LIMIT 1)":                    "LIMIT",
		"SELECT (rank() OVER (ORDER BY n))::int FROM r":    "window",
		"(SELECT n + 1 FROM r UNION ALL SELECT 1)":         "set operation",
		"SELECT n + 1 FROM r WHERE n < node.id AND n < 10": "outer query",
	} {
		text := "SELECT (WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL " + term + ") SELECT max(n) FROM r) FROM node"
		_, err := flow.Prepare(w.bind(text), nil, time.UTC)
		if !sqlerr.Is(err, sqlerr.FeatureNotSupported) || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: %v", term, err)
		}
	}
}

// quitter is a sink that may be given up.
type quitter struct {
	deaf
	cause error
}

func (q *quitter) GiveUp(cause error) { q.cause = cause }

func TestARecursionWhoseTermOutgrowsTheMemoryIsGivenUp(t *testing.T) {
	w := newWorld(t, append(slices.Clip(graphSchema), "INSERT INTO node SELECT generate_series(1, 300)")...)
	w.graph.Room = func() error { return sqlerr.New(sqlerr.OutOfMemory, "out of memory") }
	s := w.prepare("WITH RECURSIVE r(n) AS (SELECT id FROM node UNION SELECT id FROM r, edge) TABLE r", nil)
	kept, sink := w.graph.Attach(s.query), &quitter{}
	w.must(kept.Build(unchecked))
	kept.Start(sink)
	w.exec("INSERT INTO edge SELECT generate_series(1, 300)")
	if !sqlerr.Is(sink.cause, sqlerr.OutOfMemory) || w.graph.Nodes() != 0 {
		t.Errorf("it ended with %v, leaving %d operators", sink.cause, w.graph.Nodes())
	}
}
