package transcript

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"testing"
)

// windowsInSQL gives for each window the query that picks its rows from a table e of all events.
var windowsInSQL = [][2]string{
	{"#keepall", "TABLE e"},
	{"#time(2 sec)", "SELECT * FROM e WHERE at > now() - interval '2 seconds'"},
	{".win:length(3)", "SELECT * FROM e ORDER BY id DESC LIMIT 3"},
	{"(n > 1)#length(2)", "SELECT * FROM e WHERE n > 1 ORDER BY id DESC LIMIT 2"},
	{"#length(4)#time(1 sec)", "SELECT * FROM e WHERE at > now() - interval '1 second' ORDER BY id DESC LIMIT 4"},
	{"#unique(k)", "SELECT DISTINCT ON (k) * FROM e ORDER BY k, id DESC"},
	{"#firstunique(k, n)", "SELECT DISTINCT ON (k, n) * FROM e ORDER BY k, n, id"},
	{"#firstlength(5)", "SELECT * FROM e ORDER BY id LIMIT 5"},
	{"#sort(3, n DESC)", "SELECT * FROM e ORDER BY n DESC, id DESC LIMIT 3"},
	{"#ext_timed(at, 1 sec)", "SELECT * FROM e WHERE at > (SELECT max(at) FROM e) - interval '1 second'"},
	{"#length_batch(3)", "SELECT * FROM e WHERE id / 3 = (SELECT count(*) FROM e) / 3 - 1"},
	{"#time_batch(1 sec)", `SELECT e.* FROM e, (SELECT min(at) FROM e) f (first)
		WHERE floor(extract(epoch FROM at - first)) = floor(extract(epoch FROM now() - first)) - 1`},
	{"#groupwin(k)#length(2)", `SELECT * FROM e
		WHERE 2 > (SELECT count(*) FROM e l WHERE l.k IS NOT DISTINCT FROM e.k AND l.id > e.id)`},
}

// overWindows are queries in which each # is some window.
var overWindows = []string{
	"SELECT id FROM # a WHERE n <> 2",
	"SELECT k, count(*), avg(n), max(id) FROM # a GROUP BY k HAVING sum(n) > 1",
	"SELECT a.id, b.id FROM # a JOIN # b USING (k)",
	"SELECT a.id, b.id, c.id FROM # a FULL JOIN # b USING (k) LEFT JOIN # c ON c.n = b.n",
	"SELECT id, (SELECT sum(n) FROM # b WHERE b.k = a.k) FROM # a WHERE n NOT IN (SELECT n FROM # c WHERE n > 2)",
	"SELECT k, sum(n) FROM # a GROUP BY k ORDER BY 2 DESC, 1 LIMIT 2",
}

// TestWindowsEqualRecomputation also restarts at random, with and without a checkpoint.
func TestWindowsEqualRecomputation(t *testing.T) {
	t.Parallel()
	random, db := rand.New(rand.NewPCG(3, 4)), openEmbedded(t, true)
	db.rows("", "CREATE STREAM s (id int, k text, n int, at timestamptz)")
	db.rows("", "CREATE TABLE e (id int, k text, n int, at timestamptz)")
	window := regexp.MustCompile("#")
	var recomputed []string
	for i := range 3 * len(windowsInSQL) {
		query := "SELECT q::text FROM (" + overWindows[i%len(overWindows)] + ") q"
		spell := func(form string, side int) string {
			next := i
			return window.ReplaceAllStringFunc(query, func(string) string {
				next += 1 + i/len(windowsInSQL)
				return fmt.Sprintf(form, windowsInSQL[next%len(windowsInSQL)][side])
			})
		}
		db.rows("", fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s", i, spell("s%s", 0)))
		recomputed = append(recomputed, spell("(%s)", 1)+" ORDER BY 1")
	}
	for id := 0; id < 30; {
		if random.IntN(3) == 0 {
			db.rows("", fmt.Sprintf("ADVANCE CLOCK BY INTERVAL '%d milliseconds'", 500*random.IntN(5)))
		} else {
			event := fmt.Sprintf("VALUES (%d, nullif('%c', 'c'), %d, now())", id, 'a'+random.IntN(3), random.IntN(4))
			db.rows("", "INSERT INTO s "+event+"; INSERT INTO e "+event)
			id++
		}
		if random.IntN(6) == 0 {
			db.rows("", "CHECKPOINT")
		}
		if random.IntN(8) == 0 {
			db.restart()
		}
		for i, query := range recomputed {
			if got, want := db.rows("", fmt.Sprintf("TABLE v%d ORDER BY 1", i)), db.rows("", query); got != want {
				t.Fatalf("after %d events, %s\ngot\n%s\nwant\n%s", id, query, got, want)
			}
		}
	}
}
