package heddle_test

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

// heard collects what a listener is told.
type heard struct {
	mu    sync.Mutex
	lines []string
	stop  func()
}

func listen[T any](t *testing.T, db *heddle.DB, query string, args ...any) *heard {
	t.Helper()
	h := new(heard)
	var err error
	h.stop, err = heddle.Listen(t.Context(), db, query, func(c heddle.Change[T], err error) {
		line := map[heddle.Op]string{
			heddle.Insert: fmt.Sprint("+", c.New), heddle.Delete: fmt.Sprint("-", c.Old), heddle.Update: fmt.Sprint(c.Old, ">", c.New),
		}[c.Op]
		h.mu.Lock()
		defer h.mu.Unlock()
		h.lines = append(h.lines, line+code(err))
	}, args...)
	must(t, err)
	return h
}

func (h *heard) want(t *testing.T, expected ...string) {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Equal(h.lines, expected) {
		t.Errorf("heard %q, want %q", h.lines, expected)
	}
	h.lines = nil
}

func sender[T any](t testing.TB, db *heddle.DB, stream string) *heddle.Sender[T] {
	t.Helper()
	s, err := heddle.NewSender[T](t.Context(), db, stream)
	must(t, err)
	return s
}

// bothWays runs a test in memory, where events take a short cut, and on a directory, where they do not.
func bothWays(t *testing.T, setup string, test func(*testing.T, *heddle.DB)) {
	for name, dir := range map[string]string{"memory": "", "directory": t.TempDir()} {
		t.Run(name, func(t *testing.T) { test(t, open(t, heddle.Config{Dir: dir, ManualClock: true}, setup)) })
	}
}

type reading struct {
	DeviceID string
	Level    int
}

func TestSendIsInsert(t *testing.T) {
	type place struct {
		Site *string `db:"where"`
	}
	type event struct {
		reading
		place
		At      time.Time
		Price   float64
		Ignored chan int `db:"-"`
	}
	const setup = `CREATE STREAM s (device_id text, level int, "where" varchar(3) NOT NULL, at timestamptz, price numeric(4, 1), other bool)`
	bothWays(t, setup, func(t *testing.T, db *heddle.DB) {
		ctx, s := t.Context(), sender[event](t, db, "S")
		h := listen[string](t, db, `SELECT concat_ws(' ', device_id, level, "where", at, price, other) FROM s`)
		good := event{reading{"a", 7}, place{new("rye")}, time.Unix(86400, 0), 1.25, nil}
		must(t, s.Send(ctx, good, good))
		h.want(t, "+a 7 rye 1970-01-02 00:00:00+00 1.3", "+a 7 rye 1970-01-02 00:00:00+00 1.3")
		must(t, s.Send(ctx))

		for expected, spoil := range map[string]func(*event){
			"22003": func(e *event) { e.Level = 1 << 40 },
			"22021": func(e *event) { e.DeviceID = "\xff" },
			"22001": func(e *event) { e.Site = new("barley") },
			"23502": func(e *event) { e.Site = nil },
		} {
			bad := good
			spoil(&bad)
			wantCode(t, s.Send(ctx, good, bad), expected)
		}
		h.want(t)
	})
}

func TestSenderFollowsTheStream(t *testing.T) {
	bothWays(t, `CREATE STREAM s (device_id text, level int)`, func(t *testing.T, db *heddle.DB) {
		ctx, s := t.Context(), sender[reading](t, db, "s")
		must(t, s.Send(ctx, reading{"a", 1}))
		run(t, db, `ALTER STREAM s ADD COLUMN unit text DEFAULT 'cm'`)
		h := listen[[]any](t, db, "s")
		must(t, s.Send(ctx, reading{"b", 2}))
		h.want(t, "+[b 2 cm]")
		run(t, db, `DROP STREAM s`)
		h.want(t, "55000")
		wantCode(t, s.Send(ctx, reading{"c", 3}), "42P01")
	})
}

func TestSendWaitsForAnOpenChangeOfTheStream(t *testing.T) {
	db := open(t, heddle.Config{}, `CREATE STREAM s (device_id text, level int)`)
	s := sender[reading](t, db, "s")
	tx, err := db.Begin(t.Context(), heddle.ReadCommitted)
	must(t, err)
	run(t, tx, `SAVEPOINT before; DROP STREAM s`)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	wantCode(t, s.Send(ctx, reading{"a", 1}), "57014")
	run(t, tx, `ROLLBACK TO before`)
	must(t, s.Send(t.Context(), reading{"a", 1}))
	tx.Rollback()
}

func TestSendMaps(t *testing.T) {
	db := open(t, heddle.Config{}, `CREATE STREAM s (device_id text, level int DEFAULT 5 CHECK (level > 0)); CREATE TABLE t (n int)`)
	ctx, s, h := t.Context(), sender[map[string]any](t, db, "s"), listen[[]any](t, db, "s")
	must(t, s.Send(ctx, map[string]any{"deviceId": "a"}, map[string]any{"level": 2}, nil))
	h.want(t, "+[a 5]", "+[<nil> 2]", "+[<nil> 5]")
	wantCode(t, s.Send(ctx, map[string]any{"depth": 2}), "42703")
	wantCode(t, s.Send(ctx, map[string]any{"level": 0}), "23514")
	wantCode(t, sender[reading](t, db, "s").Send(ctx, reading{"a", 0}), "23514")

	wantCode(t, errorOf(heddle.NewSender[struct{ Depth int }](ctx, db, "s")), "42703")
	wantCode(t, errorOf(heddle.NewSender[int](ctx, db, "s")), "42804")
	wantCode(t, errorOf(heddle.NewSender[reading](ctx, db, "t")), "42809")
	wantCode(t, errorOf(heddle.NewSender[reading](ctx, db, "SELECT 1")), "42601")
}

func TestSendAllocatesNothingOfItsOwn(t *testing.T) {
	db := open(t, heddle.Config{ManualClock: true}, `CREATE STREAM s (device_id text, level int)`)
	ctx, s, h := t.Context(), sender[reading](t, db, "s"), listen[reading](t, db, "SELECT * FROM s WHERE level > 10")
	if allocations := testing.AllocsPerRun(1000, func() {
		must(t, db.AdvanceClock(ctx, time.Second))
		must(t, s.Send(ctx, reading{"a", 1}))
	}); allocations != 0 {
		t.Errorf("an event takes %v allocations", allocations)
	}
	h.want(t)
}

func TestSendKeepsToEventTime(t *testing.T) {
	type timed struct {
		At    int64
		Level int
	}
	const setup = `CREATE STREAM s (at int8, level int) WITH (time = at, lateness = '10 ms', max_ahead = '1 hour')`
	bothWays(t, setup, func(t *testing.T, db *heddle.DB) {
		ctx, s, h := t.Context(), sender[timed](t, db, "s"), listen[int](t, db, "SELECT level FROM s")
		for _, event := range []timed{{100, 2}, {105, 4}, {102, 3}, {95, 1}, {113, 5}, {101, -1}} {
			must(t, s.Send(ctx, event))
		}
		h.want(t, "+1", "+2", "+3")
		wantCode(t, s.Send(ctx, timed{120, -2}, timed{time.Now().Add(2 * time.Hour).UnixMilli(), -3}), "22008")
		must(t, s.Send(ctx, timed{200, 6}))
		h.want(t, "+4", "+5")
	})
}

func TestEachOfACrowdOfWindowsHasItsOwnEvents(t *testing.T) {
	const crowd = 150
	db := open(t, heddle.Config{}, `CREATE STREAM s (device_id text, level int)`)
	s := sender[reading](t, db, "s")
	var all []*heard
	for i := range crowd {
		all = append(all, listen[sql.Null[int]](t, db, fmt.Sprintf("SELECT sum(level) FROM s(device_id = '%d')#length(2)", i)))
	}
	for i := range 3 * crowd {
		must(t, s.Send(t.Context(), reading{fmt.Sprint(i % crowd), i}))
	}
	for i, h := range all {
		h.want(t, "+{0 false}", fmt.Sprintf("{0 false}>{%d true}", i), fmt.Sprintf("{%d true}>{%d true}", i, 2*i+crowd),
			fmt.Sprintf("{%d true}>{%d true}", 2*i+crowd, 2*i+3*crowd))
	}
}

func TestManualClockFiresTimers(t *testing.T) {
	bothWays(t, `CREATE STREAM s (device_id text, level int)`, func(t *testing.T, db *heddle.DB) {
		ctx, s := t.Context(), sender[reading](t, db, "s")
		h := listen[sql.Null[int]](t, db, `SELECT sum(level) FROM s#time(1 min)`)
		must(t, s.Send(ctx, reading{"a", 1}))
		must(t, db.AdvanceClock(ctx, time.Minute-time.Microsecond))
		h.want(t, "+{0 false}", "{0 false}>{1 true}")
		must(t, db.AdvanceClock(ctx, time.Microsecond))
		h.want(t, "{1 true}>{0 false}")
		want(t, db, time.Unix(60, 0).UTC(), "SELECT now()")
		wantCode(t, db.AdvanceClock(ctx, -time.Second), "22023")
	})
	wantCode(t, open(t, heddle.Config{}, "").AdvanceClock(t.Context(), time.Second), "55000")
}

func TestListenerFollowsATable(t *testing.T) {
	db := open(t, heddle.Config{}, `CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2)`)
	h := listen[int](t, db, `SELECT $1 / n FROM t ORDER BY id DESC`, 12)
	h.want(t, "+6", "+12")
	run(t, db, `UPDATE t SET n = 0 WHERE id = 1`)
	run(t, db, `DELETE FROM t WHERE id = 2`)
	h.want(t, "22012")
	tx, err := db.Begin(t.Context(), heddle.ReadCommitted)
	must(t, err)
	run(t, tx, `UPDATE t SET n = 4`)
	h.want(t)
	must(t, tx.Commit())
	h.want(t, "-6", "12>3")
	run(t, db, `INSERT INTO t VALUES (3, NULL); INSERT INTO t VALUES (4, 6)`)
	slices.Sort(h.lines)
	h.want(t, "+2", "22004")
	h.stop()
	run(t, db, `DELETE FROM t`)
	h.want(t)
	want(t, db, 0, "SELECT count(*) FROM heddle.subscriptions")
}

func TestListenerMayWriteAndPanic(t *testing.T) {
	bothWays(t, `CREATE STREAM s (device_id text, level int)`, func(t *testing.T, db *heddle.DB) {
		ctx, s := t.Context(), sender[reading](t, db, "s")
		_, err := heddle.Listen(ctx, db, "s", func(c heddle.Change[reading], _ error) {
			if c.New.DeviceID == "broken" {
				panic("a bug of the program's")
			} else if c.New.Level > 0 {
				must(t, s.Send(ctx, reading{"echo", c.New.Level - 1}))
			}
		})
		must(t, err)
		h := listen[int](t, db, "SELECT level FROM s")
		must(t, s.Send(ctx, reading{"a", 2}))
		h.want(t, "+2", "+1", "+0")

		func() {
			defer func() {
				if bug := recover(); bug == nil {
					t.Error("the panic did not reach the sender")
				}
			}()
			_ = s.Send(ctx, reading{"broken", -1}, reading{"b", -2})
		}()
		must(t, s.Send(ctx, reading{"c", -3}))
		h.want(t, "+-1", "+-2", "+-3")
	})
}

func TestListenerHearsTheWallClock(t *testing.T) {
	db := open(t, heddle.Config{}, `CREATE STREAM s (device_id text, level int)`)
	alerts := make(chan string, 1)
	_, err := heddle.Listen(t.Context(), db, "SELECT r.device_id FROM PATTERN [r=s -> timer:interval(5 msec)]",
		func(c heddle.Change[string], _ error) { alerts <- c.New })
	must(t, err)
	must(t, sender[reading](t, db, "s").Send(t.Context(), reading{"a", 1}))
	if got := <-alerts; got != "a" {
		t.Errorf("got %q", got)
	}
}

func TestConcurrentSendersKeepTheirOrder(t *testing.T) {
	const senders, each = 4, 500
	db := open(t, heddle.Config{}, `CREATE STREAM s (device_id text, level int)`)
	s, last := sender[reading](t, db, "s"), map[string]int{}
	_, err := heddle.Listen(t.Context(), db, "s", func(c heddle.Change[reading], _ error) {
		if last[c.New.DeviceID]++; last[c.New.DeviceID] != c.New.Level {
			t.Errorf("%v is out of order", c.New)
		}
	})
	must(t, err)
	var group sync.WaitGroup
	for i := range senders {
		group.Go(func() {
			for level := range each {
				if err := s.Send(t.Context(), reading{strings.Repeat("x", i), level + 1}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if len(last) != senders || last[""] != each || last["xxx"] != each {
		t.Errorf("heard %v", last)
	}
}

func TestListenersOverPartitionsAreCalledBeforeTheCommitReturns(t *testing.T) {
	const setup = `CREATE STREAM s (device_id text, level int) PARTITION BY HASH (device_id);
		CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY HASH (id); INSERT INTO t SELECT id, 1 FROM generate_series(1, 9) id`
	bothWays(t, setup, func(t *testing.T, db *heddle.DB) {
		ctx, s := t.Context(), sender[reading](t, db, "s")
		total, levels := listen[int](t, db, "SELECT sum(n) FROM t"), listen[int](t, db, "SELECT level FROM s")
		total.want(t, "+9")
		for round := 1; round <= 20; round++ {
			must(t, s.Send(ctx, reading{fmt.Sprint(round), round}))
			levels.want(t, fmt.Sprint("+", round))
			_, err := db.Exec(ctx, "UPDATE t SET n = n + 1")
			must(t, err)
			total.want(t, fmt.Sprint(9*round, ">", 9*round+9))
		}
	})
}
