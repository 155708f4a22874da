package transcript

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/replica"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
)

// Streams a and b have event time, and c and d do not. The rest are fed by rules, or hold state for others to follow.
const replaySchema = `
	CREATE STREAM a (at bigint, k int, v int) WITH (time = at, lateness = '2 s', idle = '4 s', retention = '20 s');
	CREATE STREAM b (at bigint, k int, v int) WITH (time = at, idle = '3 s');
	CREATE STREAM c (at bigint, k int, v int) WITH (retention = '10 s');
	CREATE STREAM d (at bigint, k int, v int);
	CREATE TABLE t (k int PRIMARY KEY, v int);
	CREATE VARIABLE bar int = 3;
	CREATE STREAM big AS SELECT * FROM a WHERE v > 2;
	CREATE STREAM unmatched WITH (retention = '15 s') AS SELECT x.at, x.k, x.v
		FROM PATTERN [every x=big -> (timer:interval(3 sec) and not b(k = x.k))];
	CREATE STREAM merged (at bigint, k int, v int) WITH (time = at, lateness = '3 s', idle = '2 s');
	CREATE RULE from_c AS INSERT INTO merged SELECT * FROM c WHERE k < 2;
	CREATE RULE from_b AS INSERT INTO merged SELECT * FROM b;
	CREATE RULE onward AS INSERT INTO d SELECT * FROM unmatched;
	CREATE MATERIALIZED VIEW sums AS SELECT k, sum(v) AS v FROM a#time(6 sec) GROUP BY k;
	CREATE STREAM busy WITH (on = 'enter, change, leave', hold = '1 s') AS SELECT k, v FROM sums WHERE v > 4;
	CREATE STREAM crowded AS SELECT k FROM merged#length(5) GROUP BY k HAVING count(*) > 1`

// replayQueries take any streams for $1 and $2, and any small number for $n.
var replayQueries = []string{
	`SELECT * FROM $1 WHERE v > bar`,
	`SELECT * FROM a#late`,
	`SELECT k, v FROM $1 UNION ALL SELECT v, k FROM $2 WHERE k = $n`,
	`SELECT k, count(*), avg(v::float8 / 3), max(v) FROM $1#time($n sec) GROUP BY k`,
	`SELECT k, sum(v), stddev(v::float8 / 7) FROM $1 GROUP BY k`,
	`SELECT k, v FROM $1#length($n)`,
	`SELECT k, v FROM $1#unique(k)`,
	`SELECT k, v FROM $1#groupwin(k)#length($n)`,
	`SELECT k, sum(v) FROM $1#time_batch($n sec) GROUP BY k`,
	`SELECT k, v FROM $1#length_batch($n)`,
	`SELECT count(*) FROM $1#ext_timed(at, $n sec)`,
	`SELECT x.v, y.v AS w FROM $1#time($n sec) x LEFT JOIN $2#length(3) y USING (k)`,
	`SELECT x.v, t.v AS w FROM $1 x JOIN t ON t.k >= x.k`,
	`SELECT 10 / (v - $n) FROM $1`,
	`SELECT 10 / (v - $n) FROM $1#length(2)`,
	`SELECT now(), k FROM $1`,
	`SELECT window_end, k, sum(v) FROM HOP(a, at, 2 sec, 4 sec) GROUP BY 1, 2`,
	`SELECT window_start, k, count(*) FROM SESSION(TABLE merged PARTITION BY k, DESCRIPTOR(at), $n sec) GROUP BY 1, 2`,
	`SELECT x.k, y.v FROM PATTERN [every x=$1 -> y=$2(k = x.k) where timer:within($n sec)]`,
	`SELECT x.k FROM PATTERN [every x=$1 -> (timer:interval($n sec) and not $2(k = x.k))]`,
	`SELECT x.v, y.v AS w FROM PATTERN [every (x=$1(v > 1) and y=$2(v < 4))]`,
	`SELECT x.k FROM PATTERN [every-distinct(x.k, $n sec) x=$1]`,
	`SELECT x[0].v FROM PATTERN [every ([1:3] x=$1 until timer:interval($n sec))]`,
	`SELECT x.v, y.v AS w FROM PATTERN [every x=t -> y=$1(k = x.k)]`,
	`SELECT x.v, y.v AS w FROM PATTERN [every x=sums -> y=$1(k = x.k)]`,
	`SELECT now() FROM PATTERN [every timer:interval($n sec)]`,
	`SELECT * FROM $1 MATCH_RECOGNIZE (PARTITION BY k MEASURES X.v AS low, count(Y.v) AS n, Z.v AS high
		PATTERN (X Y* Z) DEFINE Y AS Y.v <= X.v, Z AS Z.v > X.v)`,
	`SELECT k, count(*) FROM $1#time(5 sec) GROUP BY k OUTPUT LAST EVERY $n sec`,
	`SELECT k, v FROM $1 OUTPUT ALL EVERY $n events`,
	`SELECT k FROM t WHERE to_timestamp(v * 20) > now() - interval '$n s'`,
	`SELECT k, sums.v + t.v FROM sums JOIN t USING (k) ORDER BY 2, 1 LIMIT $n`,
	`TABLE busy`,
	`TABLE crowded`,
}

func randomQuery(random *rand.Rand, template int) string {
	streams := []string{"a", "a", "b", "c", "d", "big", "unmatched", "merged"}
	return strings.NewReplacer("$1", streams[random.IntN(len(streams))], "$2", streams[random.IntN(len(streams))],
		"$n", fmt.Sprint(1+random.IntN(4))).Replace(replayQueries[template])
}

// author writes a log by running random statements.
type author struct {
	*embedded
	random *rand.Rand
	millis int
	named  int // subscriptions s0, s1, ... so far, which take the queries in turn
}

func (w *author) do(connection, format string, args ...any) answer {
	statement := fmt.Sprintf(format, args...)
	a := w.run(connection, statement)
	if a.code != "" && !slices.Contains([]string{"22012", "55006"}, a.code) { // a failing query, or one that holds state
		w.t.Fatalf("%s: %s %s", statement, a.code, a.message)
	}
	return a
}

func (w *author) subscribe() {
	w.do("", "CREATE SUBSCRIPTION s%d AS %s WITH (max_lag = '90 s')", w.named, randomQuery(w.random, w.named%len(replayQueries)))
	w.named++
}

func (w *author) step() {
	pick := w.random.IntN
	stream, old := string("aabbcd"[pick(6)]), pick(w.named)
	switch choice := pick(100); {
	case choice < 50:
		var rows []string
		for range 1 + pick(3) {
			rows = append(rows, fmt.Sprintf("(%d, %d, %d)", w.millis-500*pick(7), pick(4), pick(6)))
		}
		w.do(stream, "INSERT INTO %s VALUES %s", stream, strings.Join(rows, ", "))
	case choice < 72:
		millis := []int{500, 500, 1000, 1000, 2500, 12_000}[pick(6)]
		w.millis += millis
		w.do("", "ADVANCE CLOCK BY INTERVAL '%d ms'", millis)
	case choice < 79:
		w.do("", "INSERT INTO t VALUES (%d, %d), (4, 0) ON CONFLICT (k) DO UPDATE SET v = excluded.v + t.v %% 2", pick(4), pick(6))
	case choice < 81:
		w.do("", "DELETE FROM t WHERE k = %d; SET VARIABLE bar = %d", pick(4), pick(5))
	case choice < 85:
		w.do(stream, "SELECT")
		w.disconnect(stream)
	case choice < 86:
		w.restart()
	case choice < 87:
		w.do("", "ALTER STREAM a SET (idle = '%d s', lateness = '%d s')", 2*pick(4), pick(4))
	case choice < 89:
		w.do("", "CREATE OR REPLACE STREAM big WITH (discard = true) AS SELECT * FROM %c WHERE v > %d", "aab"[pick(3)], pick(3))
	case choice < 93:
		w.subscribe()
	case choice < 96:
		w.run("", fmt.Sprintf("CREATE OR REPLACE SUBSCRIPTION s%d AS %s WITH (discard = %t)",
			old, randomQuery(w.random, old%len(replayQueries)), pick(2) == 0))
	default:
		w.do("", "DECLARE c CURSOR FOR SUBSCRIBE s%d WITH (markers = true)", old)
		for _, row := range slices.Backward(w.do("", "FETCH 20 FROM c").rows) {
			if row[1] == "commit" {
				w.do("", "ACKNOWLEDGE s%d '%s'", old, row[0])
				break
			}
		}
		w.do("", "CLOSE ALL")
	}
}

// recording is a replica.Machine that keeps the log itself.
type recording [][]byte

func (r *recording) Apply(payload []byte) error {
	*r = append(*r, slices.Clone(payload))
	return nil
}

func (*recording) Checkpoint() (io.WriterTo, error) { return nil, errors.ErrUnsupported }
func (*recording) Restore(io.Reader) error          { return errors.ErrUnsupported }

func randomLog(t *testing.T, random *rand.Rand, steps int) recording {
	return (&author{embedded: &embedded{t: t}, random: random}).log(steps)
}

func (w *author) log(steps int) recording {
	w.config = session.Config{ManualClock: true, Storage: replica.Config{Dir: "data", FS: vfs.NewMem()}}
	w.open()
	w.do("", replaySchema)
	for range replayQueries {
		w.subscribe()
	}
	for range steps {
		w.step()
	}
	w.close()
	return readLog(w.t, w.config.Storage)
}

func readLog(t *testing.T, storage replica.Config) (log recording) {
	r, err := replica.Open(storage, &log)
	must(t, err)
	must(t, r.Close())
	return log
}

// follower is an engine that is given a log.
type follower struct {
	*engine.Engine
	t       *testing.T
	readers []*engine.Reader
}

func newFollower(t *testing.T) *follower {
	return &follower{Engine: engine.New(engine.Config{Now: time.Now, ManualClock: true}), t: t}
}

func (f *follower) apply(payload []byte) {
	c, err := engine.Decode(payload)
	must(f.t, err)
	must(f.t, f.Apply(c))
}

func (f *follower) checkpoint() []byte {
	var b bytes.Buffer
	c, err := f.Checkpoint()
	must(f.t, err)
	_, err = c.WriteTo(&b)
	must(f.t, err)
	return b.Bytes()
}

// restored returns a new engine that starts from f's checkpoint.
func (f *follower) restored() *follower {
	restored := newFollower(f.t)
	must(f.t, restored.Restore(bytes.NewReader(f.checkpoint())))
	return restored
}

func (f *follower) subscribe(text string) {
	query, err := sql.ParseQuery(text)
	must(f.t, err)
	binder := engine.Binder(f.Catalog())
	binder.Path, binder.Zone = []string{"public"}, time.UTC
	definition, statement, err := binder.DefineQuery(query)
	must(f.t, err)
	request := &engine.Request{Catalog: f.Catalog(), Query: engine.Query{Definition: definition, Fields: statement.Fields}}
	request.Prepared, err = flow.Prepare(statement, nil, time.UTC)
	must(f.t, err)
	reader, err := f.Subscribe(request, func() error { return nil })
	must(f.t, err)
	f.readers = append(f.readers, reader)
}

// shake does what may differ between replicas, and returns the engine to go on with.
func (f *follower) shake(random *rand.Rand) *follower {
	switch choice := random.IntN(25); {
	case choice == 0:
		return f.restored()
	case choice < 12:
		f.subscribe(randomQuery(random, random.IntN(len(replayQueries))))
	case choice < 16 && len(f.readers) > 0:
		i := random.IntN(len(f.readers))
		f.readers[i].Close(false)
		f.readers = slices.Delete(f.readers, i, i+1)
	}
	return f
}

// A checkpoint has the position, the durable queues and the state of every machine, so it is all there is to compare.
func TestEventsAreAFunctionOfTheLog(t *testing.T) {
	seeds := uint64(3)
	if testing.Short() {
		seeds = 1
	}
	for seed := range seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 4))
			steady, shaken := newFollower(t), newFollower(t)
			for i, payload := range randomLog(t, random, 250) {
				steady.apply(payload)
				shaken.apply(payload)
				shaken = shaken.shake(random)
				if want, got := steady.checkpoint(), shaken.checkpoint(); !bytes.Equal(got, want) {
					t.Fatalf("after commit %d, %s", i+1, firstDifference(steady.Catalog(), got, want))
				}
			}
			if size := len(steady.checkpoint()); size < 30<<10 {
				t.Errorf("the rules have done too little: a checkpoint has %d bytes", size)
			}
		})
	}
}

// firstDifference describes the first part in which two checkpoints differ.
func firstDifference(c *catalog.Catalog, got, want []byte) string {
	next := func(b *[]byte) []byte {
		size := binary.LittleEndian.Uint64(*b)
		part := (*b)[8 : 8+size]
		*b = (*b)[8+size:]
		return part
	}
	for got, want = got[8:], want[8:]; len(got) > 0 && len(want) > 0; {
		if a, b := next(&got), next(&want); !bytes.Equal(a, b) {
			part, _ := engine.Decode(b)
			id, about := part.Steps[0].Table, "a part"
			if saved := part.Steps[0].Saved; saved != nil {
				id = catalog.ID(saved.Head.Get(0).Int())
			}
			if r := c.Relation(id); r != nil && r.Query != nil {
				about = r.Query.SQL
			}
			return fmt.Sprintf("%s ends\n%q\nwant\n%q", about, a[max(0, len(a)-200):], b[max(0, len(b)-200):])
		}
	}
	return "the position or the number of parts differs"
}
