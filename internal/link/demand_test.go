package link_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
)

// Whatever is read, written, cut and evicted, the edge comes to have the far side's rows at the keys that it holds, and reads
// the far side's at any other. Keys below 10 are written only at the edge, and must show each of its increments.
func TestDemandConverges(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			w, random := newWorld(t), rand.New(rand.NewPCG(seed, 0))
			hq, ship := w.site("hq"), w.site("ship")
			hq.run("CREATE TABLE t (id int PRIMARY KEY, n int) %s; INSERT INTO t SELECT generate_series(0, 19), 0",
				[]string{"", "PARTITION BY HASH (id)"}[seed%2])
			ship.run("CREATE LINK home TO '%s' FOR TABLE t ON DEMAND LIMIT 5 WITH (interval = '%d ms')", hq.url(), (seed+1)%2*20)
			increments := 0
			for step := range 200 {
				s, key, text := []*site{hq, ship}[random.IntN(2)], 10+random.IntN(20), ""
				switch choice := random.IntN(100); {
				case choice < 1:
					s.restart()
				case choice < 3:
					hq.proxy.Cut()
				case choice < 15 && hq.proxy.IsCut():
					hq.proxy.Mend()
					ship.await("SELECT state FROM heddle.links", "| up |")
				case choice < 35:
					s, text = ship, fmt.Sprintf("SELECT FROM t WHERE id IN (%d, %d) AND random() > 1", key, random.IntN(30))
				case choice < 55:
					s, text = ship, fmt.Sprintf("UPDATE t SET n = n + 1 WHERE id = %d", key%10)
				case choice < 70:
					text = fmt.Sprintf("INSERT INTO t VALUES (%d, %d) ON CONFLICT (id) DO UPDATE SET n = excluded.n", key, step)
				case choice < 80:
					text = fmt.Sprintf("INSERT INTO t VALUES (%d, %d)", key, step)
				case choice < 90:
					text = fmt.Sprintf("DELETE FROM t WHERE id = %d", key)
				default:
					time.Sleep(20 * time.Millisecond) // evictions get their turn
				}
				got := s.ask("heddle", text)
				if got == "" && strings.HasPrefix(text, "UPDATE") {
					increments++
				} else if got != "" && !strings.Contains(got, "HV00N") && !strings.Contains(got, "23505") && !strings.Contains(got, "40001") {
					t.Fatalf("%s: %s", text, got)
				}
			}
			hq.proxy.Mend()
			hq.await("SELECT sum(n) FROM t WHERE id < 10", "| "+strconv.Itoa(increments)+" |")
			w.quiet()
			ship.await("SELECT count(*) <= 5 FROM t", "| t |")
			ship.run("CREATE OR REPLACE LINK home TO '%s' FOR TABLE t ON DEMAND LIMIT 100", hq.url()) // no eviction is to mend a key
			const all = "SELECT id, n FROM generate_series(0, 29) i JOIN t ON id = i ORDER BY id"
			ship.await(all, hq.ask("heddle", all))
			hq.run("INSERT INTO t SELECT generate_series(0, 29), -1 ON CONFLICT (id) DO UPDATE SET n = -1")
			ship.await("SELECT count(*) FROM t WHERE n = -1", "| 30 |")
		})
	}
}

// Neither a fetch nor a new connection sends anything for the other keys that are held.
func TestDemandCosts(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hq, ship := w.site("hq"), w.site("ship")
	hq.run("CREATE TABLE t (id text PRIMARY KEY, n int); INSERT INTO t SELECT md5(i::text), i FROM generate_series(1, 5000) i")
	ship.run("CREATE LINK home TO '%s' FOR TABLE t ON DEMAND", hq.url())
	ship.await("SELECT count(*) FROM generate_series(1, 2000) i JOIN t ON id = md5(i::text)", "| 2000 |")
	costs := func(what string, most int64, work func()) {
		w.quiet()
		before := hq.proxy.Bytes.Load()
		work()
		w.quiet()
		if bytes := hq.proxy.Bytes.Load() - before; bytes > most {
			t.Errorf("%s has cost %d bytes, and may cost %d", what, bytes, most)
		} else {
			t.Logf("%s: %d bytes", what, bytes)
		}
	}
	costs("a fetch", 300, func() { ship.await("SELECT n FROM t WHERE id = md5('4000')", "| 4000 |") })
	costs("a connection", 8000, func() {
		ship.restart()
		ship.await("SELECT n FROM t WHERE id = md5('4001')", "| 4001 |")
	})
}

// The far side lets go of the keys that the edge evicts, also if it hears of that only later.
func TestDemandReleases(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	hq, ship := w.site("hq"), w.site("ship")
	hq.run("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 20), 0")
	held := func(want int) {
		t.Helper()
		s, err := hq.db.Connect(nil)
		must(t, err)
		defer s.Close()
		s.NameParts()
		c, got := s.Catalog(), int64(0)
		keys := c.Relation(c.Lookup(nil, "heddle", "ship/home").Link.Interests[0].Keys)
		if !eventually(func() bool {
			must(t, s.Transact(t.Context(), func() error {
				p, err := s.Statement("TABLE " + keys.Quoted())
				if err == nil {
					got, err = s.Run(p, nil, nil)
				}
				return err
			}))
			return got == int64(want)
		}) {
			t.Fatalf("the far side holds %d keys, not %d", got, want)
		}
	}
	ship.run("CREATE LINK home TO '%s' FOR TABLE t ON DEMAND LIMIT 5", hq.url())
	ship.await("SELECT count(*) FROM generate_series(1, 30) i JOIN t ON id = i", "| 20 |")
	held(5)
	ship.await("SELECT count(*) FROM generate_series(1, 5) i JOIN t ON id = i", "| 5 |")
	ship.await("SELECT sum(id) FROM t", "| 15 |")
	hq.proxy.Cut()
	for key := range 20 { // misses make no room
		if got := ship.ask("heddle", fmt.Sprint("SELECT * FROM t WHERE id = ", 100+key)); !strings.Contains(got, "HV00N") {
			t.Fatalf("a key that was never fetched gives %q", got)
		}
	}
	ship.run("CREATE OR REPLACE LINK home TO '%s' FOR TABLE t ON DEMAND LIMIT 2", hq.url())
	ship.await("SELECT count(*) FROM t", "| 2 |")
	hq.proxy.Mend()
	held(2)
}
