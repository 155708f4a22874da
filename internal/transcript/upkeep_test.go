package transcript

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// rows runs statements that must succeed, and returns the rows of the last as one text.
func (e *embedded) rows(connection, statements string) string {
	e.t.Helper()
	a := e.run(connection, statements)
	if a.code != "" {
		e.t.Errorf("%s: %s", statements, a.message)
	}
	var rows []string
	for _, row := range a.rows {
		rows = append(rows, strings.Join(row, " "))
	}
	return strings.Join(rows, ", ")
}

func (e *embedded) expect(query, want string) {
	e.t.Helper()
	if got := e.rows("", query); got != want {
		e.t.Errorf("%s gave %q, want %q", query, got, want)
	}
}

// await returns once a query has a row.
func (e *embedded) await(query string) {
	e.t.Helper()
	e.rows("", "DECLARE awaited CURSOR FOR SUBSCRIBE ("+query+")")
	if e.rows("", "FETCH 1 FROM awaited WITH (timeout = '1 minute')") == "" {
		e.t.Errorf("%s never had a row; the counts are %s", query, e.rows("", "TABLE counts"))
	}
	e.rows("", "CLOSE awaited")
}

const counting = `
	CREATE STREAM hits (id int);
	CREATE TABLE counts (id int PRIMARY KEY, n int);
	CREATE RULE count AS INSERT INTO counts SELECT id, 1 FROM hits ON CONFLICT (id) DO UPDATE SET n = counts.n + 1`

func TestWritersAndARuleLoseNoUpdate(t *testing.T) {
	t.Parallel()
	const writers, turns, keys = 6, 60, 4
	e := openEmbedded(t, true)
	e.rows("", counting+fmt.Sprintf("; INSERT INTO counts SELECT generate_series(1, %d), 0", keys))
	e.rows("", "CREATE VARIABLE turns int = 0")
	for writer := range writers {
		e.rows(fmt.Sprint(writer), "") // connects
	}
	var all sync.WaitGroup
	for writer := range writers {
		all.Go(func() {
			connection, random := fmt.Sprint(writer), rand.New(rand.NewPCG(1, uint64(writer)))
			for done := 0; done < turns; {
				// Two keys in any order, so that writers deadlock with each other and with the rule.
				statements := []string{
					"INSERT INTO hits VALUES (%d), (%d)",
					"UPDATE counts SET n = n + 1 WHERE id = %d; UPDATE counts SET n = n + 1 WHERE id = %d",
					"UPDATE counts SET n = n + 1 WHERE id = %d; INSERT INTO hits VALUES (%d)",
				}[random.IntN(3)]
				a := e.run(connection, fmt.Sprintf(statements, 1+random.IntN(keys), 1+random.IntN(keys)))
				if a.code == "" {
					e.rows(connection, "SET VARIABLE turns = turns + 1")
					done++
				} else if a.code != string(sqlerr.DeadlockDetected) {
					t.Error(a.message)
					return
				}
			}
		})
	}
	all.Wait()
	e.await(fmt.Sprint("SELECT sum(n) FROM counts HAVING sum(n) >= ", 2*writers*turns))
	e.expect("SELECT count(*) FROM heddle.rule_errors", "0")
	e.restart()
	e.rows("", "INSERT INTO hits VALUES (1)")
	e.expect("SELECT sum(n) - 1, turns FROM counts", fmt.Sprint(2*writers*turns, writers*turns))
}

func TestEachWriterReadsTheEndOfItsChain(t *testing.T) {
	t.Parallel()
	const writers, turns = 4, 40
	e := openEmbedded(t, true)
	e.rows("", counting+`;
		CREATE TABLE latest (id int PRIMARY KEY, n int);
		CREATE STREAM changes WITH (on = 'enter, change') AS SELECT id, n FROM counts;
		CREATE RULE copy AS INSERT INTO latest SELECT id, n FROM changes ON CONFLICT (id) DO UPDATE SET n = excluded.n`)
	for writer := range writers {
		e.rows(fmt.Sprint(writer), "")
	}
	var all sync.WaitGroup
	for writer := range writers {
		all.Go(func() {
			for turn := 1; turn <= turns; turn++ {
				e.rows(fmt.Sprint(writer), fmt.Sprintf("INSERT INTO hits VALUES (%d)", writer))
				if n := e.rows(fmt.Sprint(writer), fmt.Sprint("SELECT n FROM latest WHERE id = ", writer)); n != fmt.Sprint(turn) {
					t.Errorf("after its event number %d, a writer read %q", turn, n)
					return
				}
			}
		})
	}
	all.Wait()
}

// One goroutine holds a row and sends an event for it, as an embedding program might.
func TestALockedRowStallsOnlyItsRule(t *testing.T) {
	t.Parallel()
	for _, release := range []string{"commit", "restart"} {
		e := openEmbedded(t, true)
		e.rows("", counting+"; CREATE TABLE log (id int); CREATE RULE note AS INSERT INTO log SELECT id FROM hits")
		e.rows("", "INSERT INTO hits VALUES (1)")
		e.rows("holder", "BEGIN; UPDATE counts SET n = n + 10")
		e.rows("", "INSERT INTO hits VALUES (1)")
		e.rows("", "INSERT INTO hits VALUES (1), (2)")
		e.expect("SELECT (SELECT sum(n) FROM counts), count(*) FROM log", "1 4")
		want := "1 13, 2 1"
		if release == "commit" {
			e.rows("holder", "COMMIT")
		} else {
			must(t, e.db.Close()) // before the holder lets go
			e.open()
			want = "1 3, 2 1"
		}
		e.await("SELECT id FROM counts WHERE id = 2")
		e.expect("SELECT * FROM counts ORDER BY id", want)
		e.expect("SELECT count(*) FROM log", "4")
	}
}

// onWallClock runs a test in a bubble, whose clock moves only when everything in it is waiting.
func onWallClock(t *testing.T, test func(*embedded)) {
	synctest.Test(t, func(t *testing.T) {
		e := &embedded{t: t, config: session.Config{}}
		e.open()
		defer e.close()
		test(e)
	})
}

// commits returns how many commits there have been.
func (e *embedded) commits() uint64 {
	text := e.run("", "DECLARE c CURSOR FOR SUBSCRIBE (SELECT 1); FETCH 1 FROM c").rows[0][0]
	e.rows("", "CLOSE c")
	position, err := feed.ParsePosition(text)
	must(e.t, err)
	return position.Commit
}

func TestRowsExpireOnTheWallClock(t *testing.T) {
	t.Parallel()
	onWallClock(t, func(e *embedded) {
		e.rows("", "CREATE TABLE t (id int PRIMARY KEY) WITH (ttl = '10 minutes'); INSERT INTO t VALUES (1), (2)")
		e.rows("holder", "SET heddle.idle_lock_timeout = 0; BEGIN; SELECT FROM t WHERE id = 1 FOR UPDATE")
		before := e.commits()
		time.Sleep(10*time.Minute - time.Millisecond)
		e.expect("TABLE t", "1, 2")
		time.Sleep(2 * time.Millisecond)
		e.expect("TABLE t", "1")
		time.Sleep(time.Minute)
		e.rows("holder", "ROLLBACK")
		time.Sleep(time.Second)
		e.expect("TABLE t", "")
		if made := e.commits() - before; made != 2 {
			e.t.Errorf("deleting two rows took %d commits", made)
		}
	})
}

func TestATimersEventsReachTheirTable(t *testing.T) {
	t.Parallel()
	onWallClock(t, func(e *embedded) {
		e.rows("", `CREATE STREAM requests (id int); CREATE TABLE overdue (id int) WITH (ttl = '1 minute');
			CREATE RULE late AS INSERT INTO overdue SELECT r.id FROM PATTERN [every r = requests -> timer:interval(5 sec)]`)
		e.rows("", "INSERT INTO requests VALUES (7)")
		time.Sleep(6 * time.Second)
		e.expect("TABLE overdue", "7")
		time.Sleep(time.Minute)
		e.expect("TABLE overdue", "")
	})
}
