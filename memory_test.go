package heddle_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/heddledb/heddle"
)

// openTight opens a database with two empty tables and little memory. The limit is on the whole heap, so it first runs the
// test again in a process of its own, and in this one returns nil.
func openTight(t *testing.T) *heddle.DB {
	const alone, limitBytes = "HEDDLE_TEST_ALONE", 64 << 20
	if testing.Short() {
		t.Skip("it fills the memory")
	}
	if os.Getenv(alone) != "" {
		return open(t, heddle.Config{MaxMemoryBytes: limitBytes}, `CREATE TABLE a (x int PRIMARY KEY); CREATE TABLE b (y int PRIMARY KEY)`)
	}
	self, err := os.Executable()
	must(t, err)
	again := exec.CommandContext(t.Context(), self, "-test.v", "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	again.Env = append(os.Environ(), alone+"=1")
	if output, err := again.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Errorf("%v\n%s", err, output)
	}
	return nil
}

const fillBoth = `INSERT INTO a SELECT generate_series(1, 3000); INSERT INTO b SELECT x FROM a`

func TestAWriteThatAJoinMultipliesPastTheMemoryEndsOnlyItsQueries(t *testing.T) {
	db := openTight(t)
	if db == nil {
		return
	}
	run(t, db, `CREATE MATERIALIZED VIEW product AS SELECT x, y FROM a, b`)
	run(t, db, `CREATE MATERIALIZED VIEW matches AS SELECT count(*) FROM a JOIN b ON x = y`)
	s := subscribe[pair](t, db, `SELECT x AS k, y AS v FROM a, b`, heddle.SubscribeOptions{})
	must(t, errorOf(next(t.Context(), s)))

	run(t, db, fillBoth)
	wantCode(t, errorOf(next(t.Context(), s)), "53200")
	wantCode(t, errorOf(db.Exec(t.Context(), `SELECT FROM product`)), "53200")
	want(t, db, 3000, `SELECT * FROM matches`)

	run(t, db, `DELETE FROM a WHERE x > 2; CREATE TABLE c ()`)
	run(t, db, `DELETE FROM b WHERE y > 5`)
	want(t, db, 10, `SELECT count(*) FROM product`)
	want(t, db, 2, `SELECT * FROM matches`)
}

func TestAViewWithNoRoomForItsStateFailsItsReaders(t *testing.T) {
	db := openTight(t)
	if db == nil {
		return
	}
	run(t, db, fillBoth)
	run(t, db, `CREATE MATERIALIZED VIEW few AS SELECT x, y FROM a, b LIMIT 3`)
	wantCode(t, errorOf(db.Exec(t.Context(), `SELECT FROM few`)), "53200")
	run(t, db, `DROP MATERIALIZED VIEW few`)
}

// fill sends rows of 2 KB to a relation, half a megabyte at a time, until it has so many or is refused.
func fill(t *testing.T, db *heddle.DB, relation string, rows int) error {
	for from := 0; from < rows; from += 250 {
		const form = `INSERT INTO %s SELECT n, repeat(md5(n::text), 64) FROM generate_series(%d, %[2]d + 249) n`
		if _, err := db.Exec(t.Context(), fmt.Sprintf(form, relation, from)); err != nil {
			return err
		}
	}
	return nil
}

const intact = `body = repeat(md5(id::text), 64)`

// wholeAndPartitioned runs a test with each end of a CREATE TABLE.
func wholeAndPartitioned(t *testing.T, test func(t *testing.T, partitioning string)) {
	t.Run("whole", func(t *testing.T) { test(t, "") })
	t.Run("partitioned", func(t *testing.T) { test(t, " PARTITION BY HASH (id)") })
}

func TestAFullDatabaseCanBeReadAndEmptied(t *testing.T) {
	wholeAndPartitioned(t, func(t *testing.T, partitioning string) {
		db := openTight(t)
		if db == nil {
			return
		}
		run(t, db, `CREATE TABLE t (id int PRIMARY KEY, body text)`+partitioning)
		wantCode(t, fill(t, db, "t", 40_000), "53200")
		want(t, db, 1000, `SELECT count(*) FROM t WHERE id < 1000 AND `+intact)
		run(t, db, `DELETE FROM t WHERE id >= 1000`)
		run(t, db, `DELETE FROM t`)
		must(t, fill(t, db, "t", 1000))
	})
}

func TestATableOverflowsPastTheLimit(t *testing.T) {
	wholeAndPartitioned(t, func(t *testing.T, partitioning string) {
		db := openTight(t)
		if db == nil {
			return
		}
		run(t, db, `CREATE TABLE t (id int PRIMARY KEY, body text)`+partitioning+` WITH (overflow = true)`)
		must(t, fill(t, db, "t", 40_000))
		want(t, db, 40_000, `SELECT count(*) FROM t WHERE `+intact)
		run(t, db, fillBoth) // other tables still have room

		wantCode(t, errorOf(db.Exec(t.Context(), `ALTER TABLE t RESET (overflow)`)), "53200")
		run(t, db, `DELETE FROM t WHERE id >= 1000`)
		run(t, db, `ALTER TABLE t RESET (overflow)`)
		want(t, db, 1000, `SELECT count(*) FROM t WHERE `+intact)
	})
}

func TestAKeptQueryIsNotGivenMoreRowsFromDiskThanFit(t *testing.T) {
	wholeAndPartitioned(t, func(t *testing.T, partitioning string) {
		db := openTight(t)
		if db == nil {
			return
		}
		run(t, db, `CREATE TABLE t (id int PRIMARY KEY, body text)`+partitioning+` WITH (overflow = true)`)
		must(t, fill(t, db, "t", 20_000))
		s := subscribe[pair](t, db, `SELECT 1 AS k, count(*) AS v FROM t WHERE `+intact, heddle.SubscribeOptions{})
		must(t, errorOf(next(t.Context(), s)))
		wantCode(t, errorOf(db.Exec(t.Context(), `DELETE FROM t`)), "53200")
		wantCode(t, errorOf(db.Exec(t.Context(), `TRUNCATE t`)), "53200")
		run(t, db, `DELETE FROM t WHERE id < 1000`)
		want(t, db, 19_000, `SELECT count(*) FROM t`)
	})
}

func TestAFullTableCanBeMadeToOverflow(t *testing.T) {
	db := openTight(t)
	if db == nil {
		return
	}
	run(t, db, `CREATE TABLE t (id int, body text)`)
	wantCode(t, fill(t, db, "t", 40_000), "53200")
	run(t, db, `ALTER TABLE t SET (overflow = true)`)
	must(t, fill(t, db, "t", 40_000))
	want(t, db, 40_000, `SELECT count(DISTINCT id) FROM t WHERE `+intact)
}

func TestWindowsAndHistoryOverflowPastTheLimit(t *testing.T) {
	db := openTight(t)
	if db == nil {
		return
	}
	run(t, db, `CREATE STREAM s (id int, body text) WITH (retention = '1 day', overflow = true)`)
	run(t, db, `CREATE MATERIALIZED VIEW early AS SELECT sum(length(body)) / 2048 FROM s#length(30000)`)
	must(t, fill(t, db, "s", 40_000))
	run(t, db, `CREATE MATERIALIZED VIEW late AS SELECT count(*) FROM s#time(1 day) WHERE `+intact)
	want(t, db, 30_000, `TABLE early`)
	want(t, db, 40_000, `TABLE late`)
	want(t, db, 40_000, `SELECT count(*) FROM s WHERE `+intact)
}
