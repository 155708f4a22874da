package bench

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math"
	"math/bits"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

var (
	flinkPath     = flag.String("flink", "", "the class path of Flink 2; if it is empty, Maven fetches that")
	flinkSettings = flag.String("flink-settings", "", "more settings for Flink, as key=value with spaces between")
	nexmarkLaps   = flag.Int("laps", 0, "how many laps of Nexmark's events to measure; if it is 0, as many as warmed Flink up")
)

// flinkArguments follow Nexmark's own setup, but for the state and the checkpoints, and for the splitting of distinct
// aggregates, which only costs time when there is no parallelism.
var flinkArguments = strings.Fields(`
	parallelism.default=1 state.backend.type=hashmap pipeline.object-reuse=true taskmanager.memory.managed.size=512m
	table.exec.mini-batch.enabled=true table.exec.mini-batch.allow-latency=2s table.exec.mini-batch.size=50000
	table.local-time-zone=UTC security.delegation.tokens.enabled=false
	rest.address=127.0.0.1 rest.bind-address=127.0.0.1 jobmanager.rpc.address=127.0.0.1 jobmanager.bind-host=127.0.0.1
	taskmanager.host=127.0.0.1 taskmanager.bind-host=127.0.0.1`)

// The parallel collector takes the least processor time. A fixed set of compiler threads can be left out of that.
var flinkJava = strings.Fields(`-Xms5g -Xmx5g -XX:+UseParallelGC -XX:+AlwaysPreTouch -XX:+UseTransparentHugePages
	-XX:-UseDynamicNumberOfCompilerThreads --add-opens=java.base/java.util=ALL-UNNAMED --add-opens=java.base/java.lang=ALL-UNNAMED`)

const (
	// javaWarmUp is for Flink's own code, and jobWarmUp for what it generates for each query.
	javaWarmUp, jobWarmUp = 15 * time.Second, 2 * time.Second
	// maxWarmLaps bounds the time that Heddle then takes to catch up.
	maxWarmLaps = 6
)

// BenchmarkBesideFlink runs Nexmark's queries, and counts events over the processor time of each side's whole process.
func BenchmarkBesideFlink(b *testing.B) {
	events := recordTape()
	var peer *javaProcess
	if !*alone {
		args := slices.Concat(flinkJava, []string{"Peer", events.save(b)}, flinkArguments, strings.Fields(*flinkSettings))
		peer = compileJava(b, "flink", *flinkPath).start(b, args...)
		warmUp(peer, "SELECT auction, count(*) AS bids, max(price) AS best FROM bid GROUP BY auction", javaWarmUp, math.MaxInt)
		peer.ask("end", new(int64), new(int64))
	}
	var compared []comparison
	for _, q := range nexmark {
		b.Run(q.name, func(b *testing.B) {
			own := openAuctionHouse(b, events, &q)
			if *alone {
				own.lap()
				b.ReportMetric(perProcessorSecond(cmp.Or(*nexmarkLaps, 2), own.contender())[0], "heddle-events/s")
				return
			}
			rates := compareWithFlink(b, &q, own, peer)
			compared = append(compared, nexmarkRow(q.name+", "+q.work, rates[0], rates[1], 1))
			report(b, compared[len(compared)-1])
		})
	}
	if len(compared) == len(nexmark) {
		b.Run("mean", func(b *testing.B) {
			own, theirs, root := 1.0, 1.0, 1/float64(len(compared))
			for _, c := range compared {
				own, theirs = own*math.Pow(c.own, root), theirs*math.Pow(c.theirs, root)
			}
			report(b, nexmarkRow("geometric mean", own, theirs, 5))
		})
	}
}

func nexmarkRow(work string, own, theirs, target float64) comparison {
	return comparison{work: "Nexmark " + work, peer: "Flink 2", unit: "events a second per core", own: own, theirs: theirs, target: target}
}

// warmUp starts a job and plays it one lap, and then more for some time.
func warmUp(peer *javaProcess, query string, period time.Duration, maxLaps int) (laps int) {
	peer.ask(strings.ReplaceAll(query, "\n", " "))
	peer.ask("lap")
	began := time.Now()
	for laps = 1; laps < maxLaps && time.Since(began) < period; laps++ {
		peer.ask("lap")
	}
	return laps
}

func compareWithFlink(b *testing.B, q *nexmarkQuery, own *auctionHouse, peer *javaProcess) []float64 {
	laps := warmUp(peer, q.flinkText(), jobWarmUp, maxWarmLaps)
	for range laps {
		own.lap()
	}
	rates := perProcessorSecond(cmp.Or(*nexmarkLaps, laps), own.contender(), contender{
		lap: func() { peer.ask("lap") }, seconds: func() float64 { return secondsBesidesCompiling(b, peer.pid) },
	})
	if q.byArrival {
		time.Sleep(arrivalWindow + time.Second) // Flink drops the windows that are open when its input ends
	}
	var theirs tally
	peer.ask("end", &theirs.rows, &theirs.sum)
	if ours := own.finish(); ours != theirs || ours.rows == 0 {
		b.Fatalf("Heddle's result is %+v, and Flink's is %+v", ours, theirs)
	}
	return rates
}

type contender struct {
	lap     func()
	seconds func() float64 // of processor time, so far
}

// perProcessorSecond has some sides take turns, and returns their rates over all the laps. A median would leave out the
// collector's longer runs.
func perProcessorSecond(laps int, sides ...contender) []float64 {
	rates := make([]float64, len(sides))
	for i, side := range sides {
		rates[i] = side.seconds()
	}
	for range laps {
		for _, side := range sides {
			side.lap()
		}
	}
	for i, side := range sides {
		rates[i] = float64(laps*lapEvents) / (side.seconds() - rates[i])
	}
	return rates
}

// secondsBesidesCompiling is a process's processor time, less what Java's compilers take, as that comes to an end.
func secondsBesidesCompiling(b *testing.B, pid int) float64 {
	whole := processorTimeOf(b, pid)
	seconds := whole.user + whole.kernel
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	must(b, err)
	for _, thread := range threads {
		if name, _ := os.ReadFile(thread + "/comm"); strings.Contains(string(name), " CompilerThre") { // others may have ended
			times, err := os.ReadFile(thread + "/schedstat")
			must(b, err)
			seconds -= numberAfter(b, string(times), "") / 1e9
		}
	}
	return seconds
}

// auctionHouse is Heddle's side: a database in memory that keeps one query.
type auctionHouse struct {
	b      *testing.B
	db     *heddle.DB
	tape   *tape
	laps   int64
	result *tally

	persons  *heddle.Sender[person]
	auctions *heddle.Sender[auction]
	bids     *heddle.Sender[bid]
}

func openAuctionHouse(b *testing.B, events *tape, q *nexmarkQuery) *auctionHouse {
	runtime.GC() // so that it does not pay for the last one's state
	db, err := heddle.Open(heddle.Config{ManualClock: true, Routines: map[string]heddle.Routine{
		"count_char": heddle.Function(func(args struct{ Subject, Letter string }) (int, error) {
			return strings.Count(args.Subject, args.Letter), nil
		}),
	}})
	must(b, err)
	b.Cleanup(func() { must(b, db.Close()) })
	timing := "WITH (time = ts, lateness = '4 seconds', idle = '0')"
	if q.byArrival {
		timing = ""
	}
	_, err = db.Exec(b.Context(), fmt.Sprintf(`
		CREATE STREAM person (ts timestamp, id bigint, name text, email text, card text, city text, state text, extra text) %[1]s;
		CREATE STREAM auction (ts timestamp, id bigint, seller bigint, category bigint, opening bigint, reserve bigint,
			expires timestamp, item text, description text, extra text) %[1]s;
		CREATE STREAM bid (ts timestamp, auction bigint, bidder bigint, price bigint, channel text, url text, extra text) %[1]s;
		CREATE TABLE side (id bigint PRIMARY KEY, label text);
		INSERT INTO side SELECT n, n::text FROM generate_series(0, 9999) n;
		CREATE FUNCTION count_char(subject text, letter text) RETURNS bigint IMMUTABLE STRICT LANGUAGE go AS 'count_char'`, timing))
	must(b, err)
	return &auctionHouse{
		b: b, db: db, tape: events, result: q.listen(b, db, q.heddle),
		persons: sender[person](b, db, "person"), auctions: sender[auction](b, db, "auction"), bids: sender[bid](b, db, "bid"),
	}
}

func (h *auctionHouse) contender() contender {
	return contender{h.lap, func() float64 { return secondsBesidesCompiling(h.b, os.Getpid()) }}
}

// lap sends the events in their order, with a call for each run of one kind. A window by arrival then ends.
func (h *auctionHouse) lap() {
	ctx := context.Background()
	auctions, bids := make([]auction, auctionsPerPerson), make([]bid, bidsPerPerson)
	for run := range slices.Chunk(h.tape.events, eventsPerPerson) {
		for i := range auctions {
			auctions[i] = h.tape.auction(h.laps, &run[1+i])
		}
		for i := range bids {
			bids[i] = h.tape.bid(h.laps, &run[1+len(auctions)+i])
		}
		err := cmp.Or(h.persons.Send(ctx, h.tape.person(h.laps, &run[0])), h.auctions.Send(ctx, auctions...), h.bids.Send(ctx, bids...))
		if err != nil {
			h.b.Fatal(err)
		}
	}
	h.laps++
	must(h.b, h.db.AdvanceClock(ctx, arrivalWindow))
}

// finish ends every window, with events that are themselves held back.
func (h *auctionHouse) finish() tally {
	ctx, later := h.b.Context(), h.tape.events[0].time(h.laps).Add(time.Hour)
	must(h.b, cmp.Or(h.persons.Send(ctx, person{TS: later}), h.auctions.Send(ctx, auction{TS: later}), h.bids.Send(ctx, bid{TS: later})))
	return *h.result
}

// tally sums up a net result, just as Tally.java does. A row counts as often as its column "copies" says, if it has one.
type tally struct{ rows, sum int64 }

// tallied keeps a query whose columns are the fields of T, in order.
func tallied[T any](b *testing.B, db *heddle.DB, query string) *tally {
	t, row, copies := new(tally), new(T), new(int64(1))
	var columns []any
	for _, field := range reflect.VisibleFields(reflect.TypeFor[T]()) {
		if column := reflect.ValueOf(row).Elem().FieldByIndex(field.Index); field.Name == "Copies" {
			copies = column.Addr().Interface().(*int64)
		} else if !field.Anonymous {
			columns = append(columns, column.Addr().Interface())
		}
	}
	count := func(sign int64) { t.rows, t.sum = t.rows+sign**copies, t.sum+sign**copies*digest(columns) }
	_, err := heddle.Listen(b.Context(), db, query, func(change heddle.Change[T], err error) {
		if err != nil {
			b.Error(err)
			return
		}
		if change.Op != heddle.Insert {
			*row = change.Old
			count(-1)
		}
		if change.Op != heddle.Delete {
			*row = change.New
			count(1)
		}
	})
	must(b, err)
	return t
}

// digest takes only the length and the ends of a text, so that the check is a small part of the work.
func digest(columns []any) int64 {
	var sum uint64
	for _, column := range columns {
		switch c := column.(type) {
		case *int64:
			sum += uint64(*c)
		case *float64:
			sum += uint64(*c*1000 + 0.5)
		case *time.Time:
			sum += uint64(c.UnixMilli())
		case *string:
			if text := *c; text != "" {
				sum += uint64(len(text))<<16 | uint64(text[0])<<8 | uint64(text[len(text)-1])
			}
		}
		sum = bits.RotateLeft64(sum*0x9E3779B97F4A7C15, 29)
	}
	return int64(sum)
}
