package foreign_test

import (
	"fmt"
	"testing"
)

// startManual starts a database whose rows age only when they are told to.
func startManual(t *testing.T, options string) (*directory, *node) {
	t.Helper()
	d := newDirectory()
	config := d.config()
	config.ManualClock = true
	return d, start(t, config, customers+" WITH ("+options+")",
		"CREATE TABLE orders (id int PRIMARY KEY, customer int)", "CREATE STREAM clicks (customer int)")
}

func named(id int) string { return fmt.Sprint("SELECT name FROM customers WHERE id = ", id) }

func standing(id int) string {
	return fmt.Sprint("SELECT _standing FROM heddle.customers_keys WHERE id = ", id)
}

const (
	clickNames = "SELECT name FROM clicks LEFT JOIN customers ON id = customer"
	orderNames = "SELECT name FROM orders o LEFT JOIN customers c ON c.id = o.customer"
)

func TestRowsAndAbsencesLastForTheirAge(t *testing.T) {
	t.Parallel()
	d, n := startManual(t, "max_age = '1 hour'")
	n.Do("INSERT INTO orders VALUES (1, 1)")
	clicks, orders := n.follow(clickNames), n.follow(orderNames)
	orders.await("+c1")
	const three = "SELECT name FROM customers WHERE id IN (0, 2, 3)"
	n.expect(three, "c2; c3")
	for id, name := range []string{"new", "one", "", "three"} {
		d.rename(id, name)
	}
	n.Do("ADVANCE CLOCK BY '20 min'")
	n.expect(three, "c2; c3")
	n.Do("ADVANCE CLOCK BY '40 min'")
	n.expect("SELECT name FROM customers WHERE id IN (0, 2)", "new")
	orders.await("+c1; -c1; +one") // and never NULL

	n.Do("SELECT name FROM customers WHERE id = 4", "ADVANCE CLOCK BY '1 hour'")
	n.await(standing(4), "expired")
	d.rename(4, "four")
	n.Do("INSERT INTO clicks VALUES (4)")
	clicks.await("+four")
}

func TestKeysInUseOutlastTheSizeLimit(t *testing.T) {
	t.Parallel()
	d, n := startManual(t, "max_keys = 3")
	const cached = "SELECT id FROM heddle.customers_keys"
	for _, id := range []int{0, 2, 3, 4, 5} {
		n.Do(named(id))
	}
	n.await(cached, "3; 4; 5")
	n.expect("SELECT rows FROM heddle.connectors", "3")

	n.Do("INSERT INTO orders SELECT i, i FROM generate_series(11, 15) i")
	orders := n.follow("SELECT count(*) FROM orders o JOIN customers c ON c.id = o.customer HAVING count(*) = 5")
	n.await(cached, "11; 12; 13; 14; 15")
	n.expect("SELECT count(*) FROM generate_series(100, 1099) i JOIN customers ON id = i", "1000")
	n.await(cached, "11; 12; 13; 14; 15")
	orders.await("+5")
	if _, _, most := d.tally(); most != 1 {
		t.Errorf("a key was fetched %d times", most)
	}
	n.Do("DELETE FROM orders")
	n.await("SELECT count(*) FROM heddle.customers_keys", "3")
}

func TestOutage(t *testing.T) {
	t.Parallel()
	d, n := startManual(t, "max_age = '1 min'")
	n.Do("CREATE MATERIALIZED VIEW names AS "+orderNames, "INSERT INTO orders VALUES (1, 1)", named(0), named(2), named(3))
	clicks := n.follow(clickNames)
	n.await("TABLE names", "c1")
	d.setDown(true)
	d.rename(1, "one")
	n.Do("ADVANCE CLOCK BY '1 day'")

	// What has been seen is served, however old.
	n.expect(named(2), "c2")
	n.expect(named(0), "")
	n.await(standing(1), "stale")
	n.expect("TABLE names", "c1")
	n.await(standing(3), "expired")
	n.Do("INSERT INTO clicks VALUES (3)")
	clicks.await("+c3")
	n.expect("SELECT state, error FROM heddle.connectors", "failing the directory is down")

	// What has not is never taken to be absent.
	n.refuses(named(4), "HV00N", `cannot look up (4) in foreign table "customers": the directory is down`)
	n.Do("INSERT INTO orders VALUES (2, 5)", "INSERT INTO clicks VALUES (6), (3)")
	n.await("TABLE names", "HV00N")
	n.await(standing(6), "unreachable")
	n.expect("SELECT sum(pending) FROM heddle.rules", "2")

	d.setDown(false)
	clicks.await("+c3; +c6; +c3")
	n.await("TABLE names", "c5; one")
	n.expect(named(4), "c4")
	n.await("SELECT state, error FROM heddle.connectors", "running the directory is down")
}

func TestAnEventIsLeftOutAfterMaxWait(t *testing.T) {
	t.Parallel()
	d, n := startManual(t, "max_wait = '1 min'")
	clicks := n.follow(clickNames)
	n.Do(named(1))
	d.setDown(true)
	n.Do("INSERT INTO clicks VALUES (2), (1)")
	n.await(standing(2), "unreachable")
	n.Do("ADVANCE CLOCK BY '1 min'")
	clicks.await("+c1")
	n.expect("SELECT code, message FROM heddle.rule_errors",
		`HV000 cannot look up (2) in foreign table "customers": it has waited for 1m0s: the directory is down`)
}

func TestASourceThatHangs(t *testing.T) {
	t.Parallel()
	d, n := startManual(t, "timeout = '10 min'")
	defer d.pause()()
	n.refuses("SET statement_timeout = '20 ms'; "+named(1), "57014", "statement timeout")
	n.Do("ALTER FOREIGN TABLE customers SET (timeout = '20 ms', batch_keys = 1)")
	eventually(t, "the new timeout", func() string { return n.Show(named(1)) },
		`HV00N cannot look up (1) in foreign table "customers": the source has not answered within 20ms`)
	_, before, _ := d.tally()
	n.refuses("SELECT count(*) FROM generate_series(100, 130) i JOIN customers ON id = i", "HV00N", "has not answered")
	if _, keys, _ := d.tally(); keys-before > 20 {
		t.Errorf("%d keys have each had a turn to time out", keys-before)
	}
}

func TestAProgramThatLacksTheLookupServesItsCache(t *testing.T) {
	t.Parallel()
	config := newDirectory().config()
	config.Dir = t.TempDir()
	n := start(t, config, customers, named(1))
	n.Config.Lookups = nil
	n.Restart()
	n.expect(named(1), "c1")
	n.refuses(named(2), "HV00N", `this program has no lookup called "customers"`)
}
