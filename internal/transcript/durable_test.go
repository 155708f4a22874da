package transcript

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// twins gives the same statements to a database in memory, and to one on disk that is checkpointed and
// restarted at random. A durable queue is a function of the log, so the two must deliver the same.
type twins struct {
	t               *testing.T
	random          *rand.Rand
	steady, shaken  *embedded
	divisor         int              // the subscription follows the ids that it divides
	results         map[string]tally // by position, for each that there has been
	result          tally            // the reader's, as of the position acknowledged
	resets, markers int
}

// tally counts the copies of each row.
type tally map[string]int

func (w *twins) run(format string, args ...any) {
	w.t.Helper()
	for _, e := range []*embedded{w.steady, w.shaken} {
		if a := e.run("", fmt.Sprintf(format, args...)); a.code != "" {
			w.t.Fatalf("%s: %s", format, a.message)
		}
	}
}

func (w *twins) query() string {
	return fmt.Sprintf("SELECT id, body FROM t WHERE id %% %d = 0", w.divisor)
}

func (w *twins) define() {
	w.divisor = 1 + w.random.IntN(2)
	w.run("CREATE OR REPLACE SUBSCRIPTION s AS %s WITH (max_lag = '1 hour', max_queue = '400 kB')", w.query())
}

// observe notes what the subscription's query gives now, under the position of its last commit.
func (w *twins) observe() {
	rows := w.steady.run("", "DECLARE c CURSOR FOR SUBSCRIBE s WITH (markers = true, after = '0.0'); FETCH 1 FROM c").rows
	w.steady.run("", "CLOSE c")
	result := tally{}
	for _, row := range w.steady.run("", w.query()).rows {
		result[strings.Join(row, " ")]++
	}
	w.results[commitOf(rows[0][0])] = result
}

func commitOf(position string) string { return position[strings.Index(position, "."):] }

// read takes some rows from both queues, checks the result at each marker, and acknowledges the last.
func (w *twins) read(count string) {
	var delivered [2][]string
	var result tally
	for i, e := range []*embedded{w.steady, w.shaken} {
		rows := e.run("", "DECLARE c CURSOR FOR SUBSCRIBE s WITH (markers = true); FETCH "+count+" FROM c").rows
		e.run("", "CLOSE c")
		var position string
		if result, position = w.fold(rows); position != "" {
			if a := e.run("", "ACKNOWLEDGE s '"+position+"'"); a.code != "" {
				w.t.Fatal(a.message)
			}
		}
		for _, row := range rows {
			delivered[i] = append(delivered[i], commitOf(row[0])+strings.Join(row[1:], " "))
		}
	}
	if w.result = result; !slices.Equal(delivered[0], delivered[1]) {
		w.t.Fatalf("the queues differ:\n%.40q\n%.40q", delivered[0], delivered[1])
	}
}

func (w *twins) fold(rows [][]string) (marked tally, position string) {
	marked, result := w.result, maps.Clone(w.result)
	for _, row := range rows {
		switch key := strings.Join(row[2:], " "); row[1] {
		case "reset":
			result, w.resets = tally{}, w.resets+1
		case "commit":
			if want, ok := w.results[commitOf(row[0])]; !ok || !maps.Equal(result, want) {
				w.t.Fatalf("wrong result at %s", row[0])
			}
			marked, position, w.markers = maps.Clone(result), row[0], w.markers+1
		case "insert", "update":
			result[key]++
		default:
			if result[key]--; result[key] == 0 {
				delete(result, key)
			}
		}
	}
	return marked, position
}

func (w *twins) step(n int) {
	switch choice := w.random.IntN(40); {
	case choice < 24:
		size := []int{1, 1000, 8000, 70_000}[w.random.IntN(7)/2]
		w.run("INSERT INTO t VALUES (%d, '%d' || repeat('x', %d)) ON CONFLICT (id) DO UPDATE SET body = excluded.body",
			w.random.IntN(12), n, size)
	case choice < 26:
		w.run("DELETE FROM t WHERE id %% 5 = %d", w.random.IntN(5))
	case choice < 28:
		w.run("ADVANCE CLOCK BY INTERVAL '25 minutes'")
	case choice < 29:
		w.define()
	case choice < 32:
		w.shaken.run("", "CHECKPOINT")
	case choice < 34:
		w.shaken.restart()
	default:
		w.read(fmt.Sprint(1 + w.random.IntN(30)))
	}
}

func TestDurableQueueIsAFunctionOfTheLog(t *testing.T) {
	t.Parallel()
	w := &twins{
		t: t, random: rand.New(rand.NewPCG(1, 2)), steady: openEmbedded(t, false), shaken: openEmbedded(t, true),
		results: map[string]tally{}, result: tally{},
	}
	w.run("CREATE TABLE t (id int PRIMARY KEY, body text)")
	w.define()
	for n := range 300 {
		w.observe()
		w.step(n)
	}
	w.observe()
	w.read("ALL")
	if w.resets == 0 || w.markers < 50 {
		t.Errorf("only %d resets and %d markers", w.resets, w.markers)
	}
}
