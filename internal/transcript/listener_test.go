package transcript

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/heddledb/heddle/internal/session"
)

// eachLayout runs a test for a table in partition 0, and for a partitioned one.
func eachLayout(t *testing.T, test func(t *testing.T, clause string)) {
	for name, clause := range map[string]string{"whole": "", "partitioned": "PARTITION BY HASH (id)"} {
		t.Run(name, func(t *testing.T) { simulate(t, func(t *testing.T) { test(t, clause) }) })
	}
}

func TestListenerMovesWithTheOwner(t *testing.T) { eachLayout(t, listenerMovesWithTheOwner) }

// The first owner is lost in the middle of its call for row 2.
func listenerMovesWithTheOwner(t *testing.T, clause string) {
	var mu sync.Mutex
	var calls []string
	stuck := make(chan struct{})
	outside := func(f *session.Frame, c *session.Change) (bool, error) {
		mu.Lock()
		calls = append(calls, fmt.Sprint(c.New[0].Int(), c.Repeat))
		mu.Unlock()
		if c.New[0].Int() == 2 && !c.Repeat {
			close(stuck)
			<-f.Context().Done()
		}
		return true, nil
	}
	c := newTrio(t, false, func(config *session.Config) {
		config.Partitions, config.Routines = 3, map[string]session.Native{"outside": {Trigger: outside}}
	})
	owner, second, third := c.cast()
	second.answers("", `CREATE TABLE t (id int) `+clause+`; CREATE TABLE copied (id int) `+clause+`;
		CREATE TABLE gate (open bool); INSERT INTO gate VALUES (true);
		CREATE FUNCTION outside() RETURNS trigger LANGUAGE go AS 'outside';
		CREATE FUNCTION inside() RETURNS trigger LANGUAGE sql AS 'INSERT INTO copied VALUES (new.id); UPDATE gate SET open = true';
		CREATE LISTENER outside AFTER INSERT ON t EXECUTE FUNCTION outside();
		CREATE LISTENER inside AFTER INSERT ON t EXECUTE FUNCTION inside()`, "CREATE LISTENER")
	add := func(id int) { third.answers("", fmt.Sprintf("INSERT INTO t VALUES (%d)", id), "INSERT 0 1") }
	settle := func() { third.comesTo("", "SELECT state FROM heddle.listeners", "idle, idle") }

	add(1)
	settle()
	owner.answers("gate", "BEGIN; UPDATE gate SET open = false", "UPDATE 1")
	add(2)
	<-stuck
	c.isolate(owner)
	second.comesTo("", "SELECT count(*) FROM copied", "2")
	second.comesTo("", "SELECT count(*) FROM t", "2") // once every partition has an owner
	add(3)
	settle()
	c.fabric.Heal()
	owner.comesTo("", "SELECT id FROM copied ORDER BY id", "1, 2, 3")

	mu.Lock()
	defer mu.Unlock()
	if want := []string{"1 false", "2 false", "2 true", "3 false"}; !slices.Equal(calls, want) {
		t.Errorf("the calls were %q, want %q", calls, want)
	}
}

func TestListenerThatIsBehindHearsEachCommit(t *testing.T) {
	eachLayout(t, listenerThatIsBehindHearsEachCommit)
}

func listenerThatIsBehindHearsEachCommit(t *testing.T, clause string) {
	e := openEmbedded(t, false)
	e.answers("", `CREATE TABLE t (id int PRIMARY KEY, n int) `+clause+`; CREATE TABLE heard (turn serial, what text, id int, step int);
		CREATE FUNCTION hear() RETURNS trigger LANGUAGE sql AS
			'INSERT INTO heard (what, id, step) VALUES (tg.op, coalesce(new.id, old.id), new.n - old.n)';
		CREATE LISTENER ear AFTER INSERT OR UPDATE OR DELETE ON t EXECUTE FUNCTION hear()`, "CREATE LISTENER")
	e.answers("gate", "BEGIN; LOCK TABLE heard", "LOCK TABLE")
	for _, text := range []string{"INSERT INTO t VALUES (1, 0)", "UPDATE t SET n = 1", "UPDATE t SET n = 0", "DELETE FROM t", "INSERT INTO t VALUES (2, 0)"} {
		e.rows("", text)
	}
	var writers sync.WaitGroup
	for range 4 {
		w := e.borrow()
		writers.Go(func() {
			for range 25 {
				w.run("", "UPDATE t SET n = n + 1 WHERE id = 2")
			}
		})
	}
	writers.Wait()
	e.answers("gate", "COMMIT", "COMMIT")
	e.comesTo("", "SELECT sum(step), count(step) FROM heard WHERE id = 2", "100 100")
	e.answers("", "SELECT what, step FROM heard WHERE id = 1 ORDER BY turn", "INSERT NULL, UPDATE 1, UPDATE -1, DELETE NULL")
}

func TestAllThatWasQueuedMayBeARepeat(t *testing.T) {
	e := openEmbedded(t, true)
	e.rows("", `CREATE STREAM s (id int) PARTITION BY HASH (id); CREATE TABLE heard (id int, again bool); CREATE VARIABLE ready bool = false;
		CREATE FUNCTION hear() RETURNS trigger LANGUAGE sql AS $$
			SELECT reject('not yet') WHERE NOT ready; INSERT INTO heard VALUES (new.id, tg.repeat) $$;
		CREATE LISTENER ear AFTER INSERT ON s EXECUTE FUNCTION hear()`)
	e.rows("", "INSERT INTO s SELECT generate_series(1, 200)")
	e.restart()
	e.rows("", "INSERT INTO s VALUES (201); SET VARIABLE ready = true")
	e.comesTo("", "SELECT count(*), count(*) FILTER (WHERE again AND id <= 200) FROM heard", "201 200")
}
