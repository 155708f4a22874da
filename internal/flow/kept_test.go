package flow_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// market has 10 accounts and the given number of orders, each with one fill.
func market(t testing.TB, orders int) *world {
	return newWorld(t,
		"CREATE TABLE accounts (id int PRIMARY KEY, name text)",
		"CREATE TABLE orders (id int PRIMARY KEY, account int, qty int, note text)",
		"CREATE TABLE fills (id int PRIMARY KEY, order_id int, price numeric)",
		"CREATE INDEX ON fills (order_id)",
		"INSERT INTO accounts SELECT g, 'a' || g FROM generate_series(0, 9) g",
		fmt.Sprintf("INSERT INTO orders SELECT g, g %% 10, g, '' FROM generate_series(1, %d) g", orders),
		"INSERT INTO fills SELECT id, id, 2 FROM orders")
}

func TestWhatCannotBeKeptIsRefusedWithTheReason(t *testing.T) {
	w := market(t, 1)
	for text, reason := range map[string]string{
		"SELECT random() FROM orders": "random()",
		"SELECT id FROM orders WHERE EXISTS (SELECT FROM fills WHERE clock_timestamp() IS NULL)": "clock_timestamp()",
		"WITH r AS (SELECT random() x) SELECT x FROM r":                                          "random()",
		"SELECT * FROM orders FOR UPDATE":                                                        "locks",
		"WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone":                      "writes",
	} {
		_, err := flow.Prepare(w.bind(text), nil, time.UTC)
		if !sqlerr.Is(err, sqlerr.FeatureNotSupported) || !strings.Contains(err.Error(), reason) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestNestingCannotMultiplyAPlanWithoutEnd(t *testing.T) {
	w := market(t, 1)
	nested, doubled := "SELECT id FROM orders", "SELECT qty AS x FROM orders"
	for range 40 {
		nested = "SELECT id FROM orders WHERE id NOT IN (" + nested + ")"
		doubled = "SELECT x - x + 1 AS x FROM (" + doubled + ") q"
	}
	if _, err := flow.Prepare(w.bind(nested), nil, time.UTC); !sqlerr.Is(err, sqlerr.StatementTooComplex) {
		t.Error(err)
	}
	w.watch(doubled).expect("1")
}

func TestAnErrorReachesOnlyTheQueriesThatWantTheRowAndClears(t *testing.T) {
	for _, text := range []string{
		"SELECT 12 / qty FROM orders WHERE account = %d",
		"SELECT 12 / qty FROM orders WHERE 12 / qty > 0 AND account = %d",
		"SELECT 12 / qty FROM orders o JOIN fills f ON f.order_id = o.id WHERE 12 / (qty * price) > 0 AND account = %d",
		"SELECT sum(12 / qty) FROM orders o JOIN fills f ON f.order_id = o.id WHERE account = %d GROUP BY account",
		"SELECT 12 / qty FROM orders WHERE account = %d GROUP BY account, 12 / qty",
		"SELECT (SELECT sum(12 / qty) FROM orders WHERE account = a.id) FROM accounts a WHERE id = %d",
	} {
		w := market(t, 2)
		one, two := w.watch(fmt.Sprintf(text, 1)), w.watch(fmt.Sprintf(text, 2))
		w.exec("UPDATE orders SET qty = 0 WHERE account = 1")
		late := w.watch(one.text + " ORDER BY 1")
		one.expect("division by zero (SQLSTATE 22012)")
		late.expect("division by zero (SQLSTATE 22012)")
		if two.expect("6"); two.calls > 0 {
			two.fatalf("was disturbed")
		}
		w.exec("UPDATE orders SET qty = 3 WHERE account = 1")
		one.expect("4")
		late.expect("4")
	}
}

func TestRowsThatNeverMetLeaveNoError(t *testing.T) {
	w := market(t, 1)
	s := w.watch("SELECT o.id FROM orders o LEFT JOIN fills f ON f.order_id = o.id AND 1 / (qty - price) < 0")
	w.must(w.commit("UPDATE orders SET qty = 2", "UPDATE fills SET price = 1"))
	w.step()
	s.expect("1")
}

func TestAResultDoesNotDependOnTheOrderOfWrites(t *testing.T) {
	rows := []string{"(1, 1, 1.0)", "(2, 1, 1.00)", "(3, 1, 1)"}
	for _, text := range []string{
		"SELECT DISTINCT price FROM fills", "SELECT sum(DISTINCT price), min(price) FROM fills",
		"SELECT id FROM fills ORDER BY price LIMIT 1", "SELECT array_agg(price) FROM fills",
		"SELECT id, row_number() OVER (ORDER BY price), (SELECT f.price::text FROM accounts WHERE id = 1) FROM fills f",
	} {
		results := map[string]bool{}
		for first := range rows {
			w := market(t, 0)
			w.exec("INSERT INTO fills VALUES (0, 1, 1.000)")
			s := w.watch(text)
			for i := range rows {
				w.exec("INSERT INTO fills VALUES " + rows[(first+i)%len(rows)])
			}
			w.exec("DELETE FROM fills WHERE id = 0")
			results[fmt.Sprint(s.show(s.current()))] = true
		}
		if len(results) != 1 {
			t.Errorf("%s: %v", text, results)
		}
	}
}

func TestKeysIdentifyRows(t *testing.T) {
	w := market(t, 1)
	for text, want := range map[string]string{
		"SELECT qty, id FROM orders":                                   "[]int{1}",
		"SELECT qty FROM orders ORDER BY note":                         "[]int{1}",
		"SELECT count(*) FROM orders":                                  "[]int{}",
		"SELECT count(*), account FROM orders GROUP BY 2":              "[]int{1}",
		"SELECT qty FROM orders o, fills f WHERE f.order_id = o.id":    "[]int{1, 2}",
		"SELECT qty FROM orders EXCEPT ALL SELECT order_id FROM fills": "[]int(nil)",
	} {
		if got := fmt.Sprintf("%#v", w.prepare(text, nil).query.Key()); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestNewColumnsAndIndexesLeaveAQueryTheSame(t *testing.T) {
	w := market(t, 3)
	plain := w.watch("SELECT id, account, qty, note FROM orders WHERE account = 1")
	joined := w.watch("SELECT account, sum(price) FROM orders o JOIN fills f ON f.order_id = o.id GROUP BY 1")
	w.exec("ALTER TABLE orders ADD extra int", "CREATE INDEX ON orders (account)", "DROP INDEX fills_order_id_idx",
		"UPDATE orders SET extra = 1")
	for _, s := range []*watcher{plain, joined} {
		if again := w.prepare(s.text, nil).query; !s.query.Same(again) || s.calls > 0 {
			s.fatalf("has changed")
		}
	}
	if plain.query.Same(w.prepare(plain.text+"0", nil).query) {
		t.Error("another constant is the same")
	}
	w.exec("UPDATE orders SET account = 1")
	joined.expect("1|6")
}

func TestACancelledBuildIsFinishedByAnotherQueryWhileStepsGoOn(t *testing.T) {
	w := market(t, 5000)
	const text = "SELECT account, max(qty * price) FROM orders o JOIN fills f ON f.order_id = o.id WHERE account = %d GROUP BY 1"
	var all []*watcher
	for account := range 4 {
		s := w.prepare(fmt.Sprintf(text, account), nil)
		s.kept, all = w.graph.Attach(s.query), append(all, s)
	}
	cancelled := errors.New("cancelled")
	if err := all[0].kept.Build(func() error { return cancelled }); !errors.Is(err, cancelled) {
		t.Fatal(err)
	}
	all[0].kept.Detach()
	var builders sync.WaitGroup
	for _, s := range all[2:] { // all[1] is built here, beside them
		builders.Go(func() { _ = s.kept.Build(unchecked) })
	}
	w.exec("DELETE FROM orders WHERE id > 4900")
	all[1].start()
	first := all[1].kept.Result()
	builders.Go(func() {
		if got := all[1].show(all[1].read(first)); fmt.Sprint(got) != "[1|9782]" {
			t.Errorf("the first result is %q", got)
		}
	})
	w.exec("UPDATE fills SET price = 3")
	builders.Wait()
	all[2].start()
	all[1].expect("1|14673")
	all[2].expect("2|14676")
}

func TestATableMayBeDroppedUnderABuild(t *testing.T) {
	w := market(t, 3)
	kept := w.graph.Attach(w.prepare("SELECT count(*) FROM orders o JOIN fills f ON f.order_id = o.id", nil).query)
	w.exec("DROP TABLE fills", "DELETE FROM orders")
	if kept.Detach(); w.graph.Nodes() != 0 {
		t.Error("operators are left")
	}
}

func TestExplainShowsWhatIsSharedAndIndexed(t *testing.T) {
	w := market(t, 1)
	const text = "SELECT account, sum(price) FROM orders o JOIN fills f ON f.order_id = o.id WHERE account = %d GROUP BY 1"
	w.watch(fmt.Sprintf(text, 1))
	got := strings.Join(w.graph.Explain(w.prepare(fmt.Sprintf(text, 2), nil).query), "\n")
	for _, want := range []string{
		"Select where (account = 2)\n", "predicate index: hash on account", "first result: Index by account",
		"Aggregate sum by account (shared)", "Index by order_id: the table's own fills_order_id_idx (shared)",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestAnyExpressionCanBeAnIndexedTerm(t *testing.T) {
	w := newWorld(t, "CREATE TABLE tracks (id int8 PRIMARY KEY, name varchar(9), attrs jsonb, speed float8)")
	for test, want := range map[string]string{
		"name LIKE 'ab%c'":                        "intervals on name",
		"attrs ->> 'src' IN ('a', 'b')":           "hash on (attrs ->> 'src')",
		"speed > 1 AND id = 1":                    "hash on id, intervals on speed",
		"name = 'a' OR speed * 2 BETWEEN 1 AND 3": "intervals on (speed * '2')",
	} {
		got := strings.Join(w.graph.Explain(w.prepare("SELECT id FROM tracks WHERE "+test, nil).query), "\n")
		if !strings.Contains(got, "predicate index: "+want) {
			t.Errorf("no %q in\n%s", want, got)
		}
	}
}

func TestPercentilesFollowTheirRowsAndTheirFraction(t *testing.T) {
	w := market(t, 5)
	s := w.watch(`SELECT percentile_cont(0.125) WITHIN GROUP (ORDER BY qty),
		percentile_cont(0.125) WITHIN GROUP (ORDER BY qty DESC),
		percentile_disc(ARRAY[0, (SELECT min(price) / 4 FROM fills)]) WITHIN GROUP (ORDER BY qty) FROM orders`)
	s.expect("1.5|4.5|{1,3}")
	w.exec("UPDATE fills SET price = 4", "UPDATE orders SET qty = 9 WHERE id = 1")
	s.expect("2.5|7|{2,9}")
	w.exec("UPDATE orders SET qty = NULL")
	s.expect("NULL|NULL|NULL")
}

func TestQueriesOfOneShapeEachPrepareTheirPatternOnce(t *testing.T) {
	const queries, rows = 20, 100
	w := market(t, rows)
	for n := range queries {
		w.watch(fmt.Sprintf("SELECT id FROM orders WHERE note ~ '(a|b)+%d$'", n))
	}
	w.must(w.commit("UPDATE orders SET note = 'c'"))
	changes := w.advance()
	// Compiling a pattern takes dozens of allocations. The first run, which is not counted, does that.
	if allocations := testing.AllocsPerRun(1, func() { w.graph.Step(changes) }); allocations > 10*queries*rows {
		t.Errorf("%v allocations", allocations)
	}
}
