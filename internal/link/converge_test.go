package link_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

var seeds = flag.Uint64("seeds", 12, "how many seeds TestThreeSitesConverge tries")

// Each pair is a creator and its far side.
var topologies = [][]string{{"ab", "bc"}, {"ab", "cb"}, {"ba", "bc"}, {"ab", "bc", "ca"}, {"ab", "ac", "bc"}}

// The seed fixes what is done and in what order, but not how far the links have got meanwhile.
func TestThreeSitesConverge(t *testing.T) {
	count := *seeds
	if testing.Short() {
		count = 3
	}
	for seed := range count {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			converge(newWorld(t), seed)
		})
	}
}

func converge(w *world, seed uint64) {
	const keys, doomed, steps = 12, 20, 150
	random := rand.New(rand.NewPCG(seed, 8))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	sites := []*site{w.site("a"), w.site("b"), w.site("c")}
	for _, s := range sites {
		s.run(`CREATE TABLE t (id int PRIMARY KEY, n int, note text) %s; CREATE TABLE doomed (id int PRIMARY KEY);
			CREATE FUNCTION most() RETURNS trigger LANGUAGE sql AS 'SELECT greatest(old.n, new.n) AS n';
			INSERT INTO t VALUES (%d, 0, '%s')`, pick("", "", "", "PARTITION BY HASH (id)"), random.IntN(3), s.config.Site)
	}
	sites[0].run("INSERT INTO doomed SELECT generate_series(1, %d)", doomed)
	for _, pair := range topologies[seed%uint64(len(topologies))] {
		w.site(pair[:1]).run("CREATE LINK %s TO '%s' FOR TABLE t, doomed WITH (conflict = '%s', interval = '%s', max_queue = '%s')",
			pair, w.site(pair[1:]).url(), pick("latest", "latest", "local", "remote", "most"), pick("0", "0", "5 ms"), pick("1 GB", "500"))
	}
	for _, s := range sites {
		s.await("SELECT count(*) FROM doomed", fmt.Sprintf("| %d |", doomed))
	}
	deleted := 0
	for step := range steps {
		s, key := sites[random.IntN(len(sites))], random.IntN(keys)
		switch n := random.IntN(100); {
		case n < 30:
			s.write("INSERT INTO t VALUES (%d, %d, '%s') ON CONFLICT (id) DO UPDATE SET note = excluded.note", key, step, s.config.Site)
		case n < 55:
			s.write("UPDATE t SET n = %d WHERE id IN (%d, %d)", step, key, random.IntN(keys))
		case n < 67:
			s.write("DELETE FROM t WHERE id = %d", key)
		case n < 75 && deleted < doomed:
			deleted++
			s.write("DELETE FROM doomed WHERE id = %d", deleted)
		case n < 80:
			s.proxy.Cut()
		case n < 82:
			s.proxy.CutAfter(random.Int64N(2000))
		case n < 90:
			s.proxy.Mend()
		case n < 92:
			s.restart()
		case n < 95:
			s.skew.Store(random.Int64N(int64(4*time.Hour)) - int64(2*time.Hour))
		default:
			time.Sleep(time.Duration(random.IntN(60)) * time.Millisecond) // for the links to get somewhere
		}
	}
	for _, s := range sites {
		s.proxy.Mend()
	}
	w.quiet()
	const all = "SELECT * FROM t ORDER BY id; SELECT count(*) FROM doomed"
	var rows [3]string
	if !eventually(func() bool {
		for i, s := range sites {
			rows[i] = s.ask("heddle", all)
		}
		return rows[0] == rows[1] && rows[1] == rows[2] && strings.HasSuffix(rows[0], fmt.Sprintf("| %d |", doomed-deleted))
	}) {
		w.Fatalf("%d are to be left of the doomed, and the sites have\n%s", doomed-deleted, strings.Join(rows[:], "\n\n"))
	}
	w.quiet()
}

// write tries again after a deadlock with a link, or a change of definitions by one.
func (s *site) write(format string, args ...any) {
	s.t.Helper()
	var got string
	eventually(func() bool {
		got = s.ask("heddle", fmt.Sprintf(format, args...))
		return !strings.Contains(got, "SQLSTATE 40")
	})
	if got != "" {
		s.t.Fatalf("%s: %s", fmt.Sprintf(format, args...), got)
	}
}
