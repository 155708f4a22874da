package heddle_test

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/heddledb/heddle"
)

// These tests use a directory, where a commit's rows are seen by the next writer before they are durable.

const writers, turns = 6, 60

// crowd runs work for each turn of several seeded goroutines.
func crowd(t *testing.T, work func(random *rand.Rand) error) {
	var group sync.WaitGroup
	for writer := range writers {
		group.Go(func() {
			random := rand.New(rand.NewPCG(1, uint64(writer)))
			for range turns {
				if err := work(random); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
}

// retry runs a transaction until it meets no conflict.
func retry(t *testing.T, db *heddle.DB, isolation heddle.Isolation, body func(*heddle.Tx) error) error {
	for {
		tx, err := db.Begin(t.Context(), isolation)
		if err != nil {
			return err
		}
		if err = body(tx); err == nil {
			err = tx.Commit()
		}
		if tx.Rollback(); code(err) != "40001" && code(err) != "40P01" {
			return err
		}
	}
}

func TestTransfersAreNeverSeenHalfDone(t *testing.T) {
	for _, isolation := range []heddle.Isolation{heddle.ReadCommitted, heddle.RepeatableRead, heddle.Serializable} {
		db := open(t, heddle.Config{Dir: t.TempDir()}, `
			CREATE TABLE accounts (id int PRIMARY KEY, balance int, moves int);
			CREATE INDEX ON accounts (balance);
			INSERT INTO accounts SELECT i, 100, 0 FROM generate_series(0, 4) i;
			CREATE MATERIALIZED VIEW totals AS SELECT sum(balance) AS balance, sum(moves) AS moves FROM accounts`)
		const sums = `SELECT (SELECT sum(balance) FROM accounts WHERE balance > -1000000) = 500 AND balance = 500
			AND moves = (SELECT sum(moves) FROM accounts) FROM totals`
		crowd(t, func(random *rand.Rand) error {
			from, to, amount := random.IntN(5), random.IntN(5), random.IntN(50)
			want(t, db, true, sums)
			return retry(t, db, isolation, func(tx *heddle.Tx) error {
				const move = "UPDATE accounts SET balance = balance + $2, moves = moves + 1 WHERE id = $1"
				if _, err := tx.Exec(t.Context(), move, from, -amount); err != nil {
					return err
				}
				if _, err := tx.Exec(t.Context(), move, to, amount); err != nil {
					return err
				}
				want(t, tx, true, sums)
				return nil
			})
		})
		want(t, db, 2*writers*turns, "SELECT moves FROM totals")
	}
}

func TestSerializableKeepsARuleOverSeveralRows(t *testing.T) {
	for _, onCall := range []string{
		"SELECT count(*) FROM doctors WHERE on_call",
		"SELECT (SELECT on_call::int FROM doctors WHERE id = 0) + (SELECT on_call::int FROM doctors WHERE id = 1)",
	} {
		db := open(t, heddle.Config{Dir: t.TempDir()},
			"CREATE TABLE doctors (id int PRIMARY KEY, on_call bool); INSERT INTO doctors VALUES (0, true), (1, true)")
		crowd(t, func(random *rand.Rand) error {
			id := random.IntN(2)
			return retry(t, db, heddle.Serializable, func(tx *heddle.Tx) error {
				n, err := heddle.QueryOne[int](t.Context(), tx, onCall)
				if err != nil || n == 0 {
					return fmt.Errorf("%d on call: %w", n, err)
				}
				_, err = tx.Exec(t.Context(), "UPDATE doctors SET on_call = $2 WHERE id = $1", id, n < 2)
				return err
			})
		})
	}
}

// Lone statements on a few hot rows wait for one another, and neither fail nor lose an update.
func TestUpsertsAndUpdatesOfHotRows(t *testing.T) {
	db := open(t, heddle.Config{Dir: t.TempDir()}, "CREATE TABLE hits (id serial PRIMARY KEY, page int UNIQUE, n int)")
	var counted atomic.Int64
	crowd(t, func(random *rand.Rand) error {
		page := random.IntN(3)
		if random.IntN(8) == 0 {
			for n, err := range heddle.Query[int64](t.Context(), db, "DELETE FROM hits WHERE page = $1 RETURNING n", page) {
				counted.Add(-n)
				return err
			}
			return nil
		}
		n, err := db.Exec(t.Context(), []string{
			"INSERT INTO hits (page, n) VALUES ($1, 1) ON CONFLICT (page) DO UPDATE SET n = hits.n + 1",
			"UPDATE hits SET n = n + 1 WHERE page = $1",
		}[random.IntN(2)], page)
		counted.Add(n)
		return err
	})
	want(t, db, counted.Load(), "SELECT coalesce(sum(n), 0) FROM hits")
}

func TestDefinitionsChangeUnderWriters(t *testing.T) {
	config := heddle.Config{Dir: t.TempDir()}
	db := open(t, config, "CREATE TABLE t (id serial, n int); CREATE MATERIALIZED VIEW total AS SELECT sum(n) FROM t")
	changes := []string{
		"CREATE INDEX IF NOT EXISTS by_n ON t (n)", "DROP INDEX IF EXISTS by_n",
		"ALTER TABLE t ADD COLUMN IF NOT EXISTS extra int DEFAULT 1", "ALTER TABLE t DROP COLUMN IF EXISTS extra",
		"ALTER TABLE t DROP CONSTRAINT IF EXISTS t_pkey, ADD PRIMARY KEY (id)", "ALTER TABLE t DROP CONSTRAINT IF EXISTS t_pkey",
		"CHECKPOINT",
	}
	var sum atomic.Int64
	crowd(t, func(random *rand.Rand) error {
		statement := "INSERT INTO t (n) VALUES (1)"
		switch random.IntN(5) {
		case 0:
			statement = changes[random.IntN(len(changes))]
		case 1:
			statement = fmt.Sprint("UPDATE t SET n = n + 1 WHERE id = ", random.IntN(20))
		}
		want(t, db, true, "SELECT sum IS NOT DISTINCT FROM (SELECT sum(n) FROM t WHERE n > 0) FROM total")
		n, err := db.Exec(t.Context(), statement)
		sum.Add(n)
		return err
	})
	must(t, db.Close())
	want(t, open(t, config, ""), sum.Load(), "SELECT sum FROM total")
}

// Each write adds one to the sum, so a gap or an overlap after the first result shows in the next commit.
func TestFirstResultMeetsTheChanges(t *testing.T) {
	db := open(t, heddle.Config{Dir: t.TempDir()}, `CREATE TABLE t (id int PRIMARY KEY, n int8);
		INSERT INTO t SELECT i, 0 FROM generate_series(0, 299) i`)
	queries := []string{"SELECT n FROM t", "SELECT sum(n)::int8 FROM t GROUP BY id % 7", "SELECT a.n FROM t a JOIN t b USING (id)"}
	var mu sync.Mutex
	var late []*heddle.Subscription[int64]
	crowd(t, func(random *rand.Rand) error {
		if random.IntN(10) == 0 {
			s := subscribe[int64](t, db, queries[random.IntN(len(queries))], heddle.SubscribeOptions{})
			mu.Lock()
			late = append(late, s)
			mu.Unlock()
		}
		_, err := db.Exec(t.Context(), "UPDATE t SET n = n + 1 WHERE id = $1", random.IntN(300))
		return err
	})
	for _, s := range late {
		for sum, first := int64(0), true; sum != writers*turns; first = false {
			commit, err := next(t.Context(), s)
			must(t, err)
			before := sum
			for _, change := range commit.Changes {
				sum += change.New - change.Old
			}
			if !first && sum != before+1 || sum > writers*turns {
				t.Fatalf("the sum went from %d to %d", before, sum)
			}
		}
	}
}

func TestLargeAndSmallWritersOfTheSameRowsLoseNothing(t *testing.T) {
	const rows = 3000
	db := open(t, heddle.Config{Dir: t.TempDir()}, fmt.Sprintf(`CREATE TABLE counts (id int PRIMARY KEY, twin int UNIQUE, n int);
		INSERT INTO counts SELECT i, i, 0 FROM generate_series(1, %d) i`, rows))
	var added atomic.Int64
	crowd(t, func(random *rand.Rand) error {
		low := random.IntN(rows)
		high := low + 1
		if random.IntN(40) == 0 {
			low, high = 0, rows
		}
		added.Add(int64(high - low))
		return retry(t, db, heddle.ReadCommitted, func(tx *heddle.Tx) error {
			return errorOf(tx.Exec(t.Context(), "UPDATE counts SET n = n + 1 WHERE id > $1 AND id <= $2", low, high))
		})
	})
	want(t, db, added.Load(), "SELECT sum(n)::int8 FROM counts")
}

func TestSubscriptionsOverPartitionsStartWhileDefinitionsChange(t *testing.T) {
	db := open(t, heddle.Config{Partitions: 2}, "CREATE TABLE fills (id int PRIMARY KEY) PARTITION BY HASH (id)")
	crowd(t, func(random *rand.Rand) error {
		if random.IntN(4) == 0 {
			return errorOf(db.Exec(t.Context(), fmt.Sprintf("CREATE SUBSCRIPTION s%d AS SELECT 1", random.Uint64())))
		}
		s, err := heddle.Subscribe[int](t.Context(), db, "SELECT id FROM fills", heddle.SubscribeOptions{})
		if err == nil {
			s.Close()
		}
		return err
	})
}
