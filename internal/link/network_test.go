package link_test

import (
	"fmt"
	"strings"
	"testing"
)

// kilobyte is SQL for a text that differs with i, and that compression can only halve.
const kilobyte = "(SELECT string_agg(md5(i || ':' || j), '') FROM generate_series(1, 32) j)"

func wideRows(w *world, count int) (hq, ship *site) {
	hq, ship = w.site("hq"), w.site("ship")
	hq.run("CREATE TABLE t (id int PRIMARY KEY, n int, body text); INSERT INTO t SELECT i, 0, %s FROM generate_series(1, %d) i", kilobyte, count)
	return hq, ship
}

// moved returns the bytes that some work makes the links to a site carry.
func (w *world) moved(to *site, work func()) int64 {
	before := to.proxy.Bytes.Load()
	work()
	w.quiet()
	return to.proxy.Bytes.Load() - before
}

func TestOnlyChangedColumnsTravelAndNothingComesBack(t *testing.T) {
	t.Parallel()
	const updates = 50
	w := newWorld(t)
	hq, ship := wideRows(w, 1)
	w.moved(hq, func() { ship.run("CREATE LINK l TO '%s' FOR TABLE t", hq.url()) })
	for _, pair := range [][2]*site{{hq, ship}, {ship, hq}} {
		if bytes := w.moved(hq, func() {
			for n := range updates {
				pair[0].run("UPDATE t SET n = %d", n)
				pair[1].await("SELECT n FROM t", fmt.Sprintf("| %d |", n))
			}
		}); bytes > 100*updates {
			t.Errorf("an update at %s takes %d bytes", pair[0].config.Site, bytes/updates)
		}
	}
}

func TestAFirstCopyResumesAndAResyncSendsTheDifference(t *testing.T) {
	t.Parallel()
	const rows = 6000
	w := newWorld(t)
	hq, ship := wideRows(w, rows)
	other := w.site("other")
	whole := w.moved(hq, func() { other.run("CREATE LINK l TO '%s' FOR TABLE t", hq.url()) })
	other.run("DROP LINK l")
	hq.await("SELECT count(*) FROM heddle.links", "| 0 |")

	hq.proxy.CutAfter(whole / 2)
	ship.run("CREATE LINK l TO '%s' FOR TABLE t WITH (max_queue = '1 kB', bandwidth = '4 MB')", hq.url())
	ship.await("SELECT state FROM heddle.links", "| failing |")
	var held int64
	_, err := fmt.Sscanf(ship.ask("heddle", "SELECT count(*) FROM t"), "| %d |", &held)
	must(t, err)
	if rest := w.moved(hq, hq.proxy.Mend); held == rows || rest > whole*(rows-held)/rows+whole/50 {
		t.Errorf("with %d rows held, the rest took %d bytes of %d", held, rest, whole)
	}

	hq.proxy.Cut()
	hq.run("UPDATE t SET n = 1 WHERE id %% 200 = 0")
	hq.run("DELETE FROM t WHERE id %% 200 = 1")
	if bytes := w.moved(hq, func() {
		hq.proxy.Mend()
		ship.await("SELECT count(*), sum(n) FROM t", fmt.Sprintf("| %d | %d |", rows-rows/200, rows/200))
	}); bytes > whole*3/100 {
		t.Errorf("a resync took %d bytes, and a copy %d", bytes, whole)
	}
}

func TestAnAlertPassesABacklog(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hq, ship := wideRows(w, 0)
	hq.run("CREATE STREAM alerts (text text) WITH (retention = '1 hour')")
	ship.run("CREATE STREAM alerts (text text) WITH (retention = '1 hour')")
	ship.run("CREATE LINK l TO '%s' FOR TABLE t, STREAM alerts PRIORITY 1 WITH (bandwidth = '4 kB')", hq.url())
	w.quiet()
	hq.run("INSERT INTO t SELECT i, 0, %s FROM generate_series(1, 1000) i", kilobyte) // two minutes' worth
	hq.run("INSERT INTO alerts VALUES ('incoming')")
	ship.await("SELECT text, (SELECT count(*) FROM t) FROM alerts", "| incoming | 0 |")
}

func TestTheFarSideConflatesIfAsked(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hq, ship := wideRows(w, 1)
	ship.run("CREATE LINK l TO '%s' FOR TABLE t WITH (interval = '1 ms')", hq.url())
	w.quiet()
	hq.proxy.Cut()
	ship.run("DECLARE c CURSOR FOR SUBSCRIBE (SELECT n FROM t) WITH (snapshot = false)")
	for n := range 20 {
		hq.run("UPDATE t SET n = %d", n+1)
	}
	w.moved(hq, hq.proxy.Mend)
	if got := ship.ask("heddle", "FETCH ALL c"); strings.Count(got, "\n") != 1 || !strings.HasSuffix(got, "update | 20 |") {
		t.Error(got)
	}
}

func TestTransactionsArriveWholeAndInOrder(t *testing.T) {
	t.Parallel()
	const transfers = 200
	w := newWorld(t)
	hq, ship := w.site("hq"), w.site("ship")
	hq.run(`CREATE TABLE a (id int PRIMARY KEY, n int); CREATE TABLE b (id int PRIMARY KEY, n int);
		INSERT INTO a VALUES (1, 0); INSERT INTO b VALUES (1, 0);
		CREATE STREAM seen WITH (retention = '1 hour') AS SELECT DISTINCT a.n, a.n + b.n AS sum FROM a, b`)
	ship.run("CREATE LINK l TO '%s' FOR TABLE a, b", hq.url())
	w.quiet()
	hq.proxy.Cut()
	for range transfers {
		ship.run("UPDATE a SET n = n + 1; UPDATE b SET n = n - 1")
	}
	hq.proxy.Mend()
	hq.proxy.CutAfter(3000)
	eventually(func() bool {
		return hq.proxy.IsCut() || hq.ask("heddle", "SELECT n FROM a") == fmt.Sprintf("| %d |", transfers)
	})
	w.moved(hq, hq.proxy.Mend)
	hq.await("SELECT count(*), count(DISTINCT n), max(abs(sum)) FROM seen WHERE n > 0", fmt.Sprintf("| %d | %d | 0 |", transfers, transfers))
}
