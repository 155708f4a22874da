package heddle_test

import (
	"runtime"
	"testing"

	"github.com/heddledb/heddle"
)

// openTight opens a database with two empty tables, and little more memory than the tests are using already.
func openTight(t *testing.T) *heddle.DB {
	const roomBytes = 32 << 20
	var heap runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&heap)
	return open(t, heddle.Config{MaxMemoryBytes: int64(heap.HeapAlloc) + roomBytes},
		`CREATE TABLE a (x int PRIMARY KEY); CREATE TABLE b (y int PRIMARY KEY)`)
}

const fillBoth = `INSERT INTO a SELECT generate_series(1, 3000); INSERT INTO b SELECT x FROM a`

func TestAWriteThatAJoinMultipliesPastTheMemoryEndsOnlyItsQueries(t *testing.T) {
	db := openTight(t)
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
	run(t, db, fillBoth)
	run(t, db, `CREATE MATERIALIZED VIEW few AS SELECT x, y FROM a, b LIMIT 3`)
	wantCode(t, errorOf(db.Exec(t.Context(), `SELECT FROM few`)), "53200")
	run(t, db, `DROP MATERIALIZED VIEW few`)
}
