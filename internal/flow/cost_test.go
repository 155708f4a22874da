package flow_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/table"
)

// work counts the allocations that f makes and the rows that it reads from tables.
func (w *world) work(f func()) int {
	var before, after runtime.MemStats
	scanned := w.scanned.Load()
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return int(after.Mallocs-before.Mallocs) + int(w.scanned.Load()-scanned)
}

// stepWork commits a write, and returns the work of its step.
func (w *world) stepWork(write string) int {
	w.must(w.commit(write))
	changes := w.advance()
	return w.work(func() { w.graph.Step(changes) })
}

// modestWork is far less than one unit for each row or query in these tests.
const modestWork, manyRows, manyQueries = 500, 3000, 1000

func TestTheCostOfAStepFollowsTheChange(t *testing.T) {
	w := market(t, manyRows)
	for _, text := range []string{
		`SELECT name, sum(qty * price), max(qty) FROM accounts a, orders o, fills f
			WHERE a.id = account AND o.id = order_id GROUP BY 1`,
		"SELECT a.id FROM accounts a WHERE EXISTS (SELECT FROM orders WHERE account = a.id)",
		"SELECT o.id, name FROM orders o FULL JOIN accounts a ON a.id = o.account",
		"SELECT id FROM fills WHERE order_id NOT IN (SELECT qty FROM orders)",
		"SELECT id FROM fills WHERE order_id > ALL (SELECT qty FROM orders)",
		"SELECT o.id, f.id FROM orders o JOIN fills f ON o.qty BETWEEN f.id - 1 AND f.id + 1",
		"SELECT o.id, f.id FROM orders o JOIN fills f ON f.id BETWEEN o.qty - 1 AND o.qty + 1",
		"SELECT id FROM orders WHERE qty > (SELECT avg(qty) FROM orders)",
		"SELECT id FROM orders o WHERE qty > (SELECT avg(qty) FROM orders WHERE account = o.account)",
		"SELECT id, (SELECT count(*) FROM fills WHERE order_id = o.qty) FROM orders o",
		"SELECT id FROM orders ORDER BY qty LIMIT 1000 OFFSET 1000",
		"SELECT DISTINCT ON (account) account, id FROM orders ORDER BY account, qty DESC",
		"SELECT account FROM orders EXCEPT ALL SELECT id FROM accounts",
		"SELECT id, lag(qty) OVER w, avg(qty) OVER (w ROWS 3 PRECEDING) FROM orders WINDOW w AS (ORDER BY id)",
		"SELECT id, rank() OVER (ORDER BY qty), min(qty) OVER () FROM orders",
		"SELECT id, sum(id) OVER w, first_value(id) OVER w, note FROM orders WINDOW w AS (ORDER BY id)",
		"SELECT * FROM (SELECT id, row_number() OVER (ORDER BY qty DESC) n FROM orders) q WHERE n <= 3",
	} {
		s := w.watch(text)
		for _, write := range []string{
			"UPDATE orders SET qty = qty + 2 WHERE id = 1500",
			"UPDATE orders SET note = note || 'x' WHERE id = 700",
			"INSERT INTO orders SELECT max(id) + 1, 3, max(qty) + 1 FROM orders",
		} {
			if work := w.stepWork(write); work > modestWork {
				s.fatalf("%s took %d", write, work)
			}
		}
		s.kept.Detach()
	}
}

func TestQueriesOfOneShapeShareAllButTheirConstants(t *testing.T) {
	for _, text := range []string{
		"SELECT id, qty * 2 FROM orders WHERE id = ?",
		"SELECT id FROM orders WHERE account = ? % 10 AND qty BETWEEN ? AND ? + 5",
		"SELECT price FROM orders o JOIN fills f ON f.order_id = o.id WHERE qty = ?",
		"SELECT qty, sum(price) FROM orders o JOIN fills f ON f.order_id = o.id WHERE qty = ? GROUP BY qty",
		"SELECT o.id, n FROM orders o LEFT JOIN (SELECT order_id, count(*) n FROM fills GROUP BY 1) f ON f.order_id = o.id WHERE o.id = ?",
		"SELECT (SELECT sum(price) FROM fills WHERE order_id = o.id) FROM orders o WHERE o.id = ?",
		"SELECT * FROM (SELECT DISTINCT ON (qty) qty, id FROM orders ORDER BY qty, id) q WHERE qty = ?",
	} {
		w := market(t, manyRows)
		watch := func(n int) *watcher { return w.watch(strings.ReplaceAll(text, "?", fmt.Sprint(n))) }
		for n := range manyQueries {
			watch(n)
		}
		last, nodes := w.prepare(strings.ReplaceAll(text, "?", "2000"), nil), w.graph.Nodes()
		if work := w.work(func() { last.kept = w.graph.Attach(last.query); last.start() }); work > modestWork {
			last.fatalf("attaching took %d", work)
		}
		if added := w.graph.Nodes() - nodes; added != 1 {
			last.fatalf("added %d operators", added)
		}
		for _, write := range []string{"UPDATE orders SET qty = 7 WHERE id = 2000", "UPDATE fills SET price = 3 WHERE id = 7"} {
			if work := w.stepWork(write); work > modestWork {
				last.fatalf("%s took %d", write, work)
			}
		}
		last.check(false)
	}
}

type deaf struct{}

func (deaf) Receive([]table.Change, error) {}

func (w *world) register(n int) *flow.Kept {
	text := fmt.Sprintf("SELECT id, qty FROM orders WHERE account = %d AND qty BETWEEN %d AND %d", n%100, n, n+99)
	kept := w.graph.Attach(w.prepare(text, nil).query)
	w.must(kept.Build(unchecked))
	kept.Start(deaf{})
	return kept
}

func TestAnIdleFilterTakesUnderAKilobyte(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc) //nolint:gosec // a heap is far smaller than the largest int
	}
	w := market(t, 0)
	before := heap()
	for n := range 5 * manyQueries {
		w.register(n)
	}
	if each := (heap() - before) / (5 * manyQueries); each > 1000 {
		t.Errorf("each takes %d bytes", each)
	}
	runtime.KeepAlive(w)
}

func BenchmarkPrepareAndAttach(b *testing.B) {
	w := market(b, 0)
	for n := range manyQueries {
		w.register(n)
	}
	s := w.bind("SELECT id, qty FROM orders WHERE account = 5 AND qty BETWEEN 10 AND 20")
	for b.Loop() {
		q, err := flow.Prepare(s, nil, time.UTC)
		w.must(err)
		kept := w.graph.Attach(q)
		kept.Start(deaf{})
		kept.Detach()
	}
}
