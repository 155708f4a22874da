package bench

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

var esperPath = flag.String("esper", "", "the class path of Esper 9; if it is empty, Maven fetches that")

// workload is some statements, in the language that Heddle and Esper share, and the source of their events.
type workload struct {
	name, work string
	target     float64
	source     string // as Peer.java knows it
	statements []string
	listen     func(b *testing.B, db *heddle.DB, statement string, outputs *int)
}

func workloads() []workload {
	var averages []string
	for i := range symbolCount {
		averages = append(averages, fmt.Sprintf("select sum(price*qty)/sum(qty) from Tick(symbol='S%d')#length(1000)", i))
	}
	all := []workload{{"averages", "1,000 weighted averages over `#length(1000)`", 3, "ticks", averages, count[sql.NullFloat64]}}
	for _, size := range []int{100, 1000, 10_000} {
		var filters []string
		for i := range size { // each takes a tenth of its symbol's ticks
			low := i * 37 % 91
			filters = append(filters, fmt.Sprintf(
				"select symbol, price, qty from Tick(symbol = 'S%d' and price between %d and %d)", i%symbolCount, low, low+10))
		}
		all = append(all, workload{"filters-" + strconv.Itoa(size), figure(float64(size)) + " filters on a symbol and a tenth of its prices",
			map[int]float64{100: 1, 1000: 3, 10_000: 20}[size], "ticks", filters, count[tick]})
	}
	return append(all,
		workload{"count", "a count by 100,000 customers over 10 minutes", 3, "answers", []string{"select customerId, count(*) " +
			"from PayInqAck(isFound = false).win:time(10 minutes) group by customerId having count(*) >= 3",
		}, count[struct {
			CustomerID string
			Count      int64
		}]},
		workload{"absence", "requests that are not acknowledged in 15 minutes", 3, "inquiries", []string{"select r.paymentId from pattern " +
			"[every r=PayInqRequest -> (timer:interval(15 min) and not PayInqAck(paymentId = r.paymentId))]",
		}, count[string]})
}

// count counts the rows that a statement gives, as Esper does: not those that it takes back.
func count[T any](b *testing.B, db *heddle.DB, statement string, outputs *int) {
	_, err := heddle.Listen(b.Context(), db, statement, func(change heddle.Change[T], err error) {
		if err != nil {
			b.Error(err)
		} else if change.Op != heddle.Delete {
			*outputs++
		}
	})
	if err != nil {
		b.Fatal(err)
	}
}

const (
	symbolCount = 1000
	// fillSteps is enough to fill every window and to ring the first timers.
	fillSteps = 1_500_000
	// roundSteps takes Esper a second or two.
	roundSteps = 500_000
)

// BenchmarkBesideEsper runs each workload on one goroutine, with a call for each event.
func BenchmarkBesideEsper(b *testing.B) {
	for _, w := range workloads() {
		b.Run(w.name, func(b *testing.B) {
			if *alone {
				own := startSource(b, w)
				own.run(fillSteps)
				b.ReportMetric(alternate(9, func() float64 { return own.rate(own.run(roundSteps)) })[0], "heddle-events/s")
				b.ReportMetric(own.liveBytes()/1e6, "heddle-MB")
				return
			}
			compareWithEsper(b, w)
		})
	}
}

// esperOptions are for throughput: a heap of fixed size, the collector whose barriers are cheapest, and room for all its code.
var esperOptions = []string{"-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-XX:ReservedCodeCacheSize=1g"}

func compareWithEsper(b *testing.B, w workload) {
	statements := filepath.Join(b.TempDir(), "statements")
	must(b, os.WriteFile(statements, []byte(strings.Join(w.statements, "\n")), 0o600))
	peer := compileJava(b, "esper", *esperPath).start(b, append(esperOptions, "Peer", w.source, statements)...)
	var seconds, outputs, peerBytes float64
	warmUp, steps := 20*time.Second, 0
	if len(w.statements) >= 1000 {
		warmUp = 150 * time.Second
	}
	for began := time.Now(); steps < fillSteps || time.Since(began) < warmUp; steps += roundSteps {
		peer.ask(roundSteps, &seconds, &outputs)
	}
	own := startSource(b, w)
	own.run(steps) // so that both go on from the same event

	rates := alternate(11, func() float64 { return own.rate(own.run(roundSteps)) }, func() float64 {
		peer.ask(roundSteps, &seconds, &outputs)
		if math.Abs(outputs-float64(own.outputs)) > outputs/1000 { // Esper also repeats an average that has not changed
			b.Fatalf("Esper gave %.0f outputs for the events for which Heddle gave %d", outputs, own.outputs)
		}
		return own.rate(seconds)
	})
	peer.ask(0, &peerBytes, &outputs)
	ownBytes := own.liveBytes()
	report(b, comparison{work: w.work, peer: "Esper 9", unit: "events a second", own: rates[0], theirs: rates[1], target: w.target})
	b.ReportMetric(ownBytes/1e6, "heddle-MB")
	b.ReportMetric(peerBytes/1e6, "esper-MB")
	b.ReportMetric(ownBytes/peerBytes, "memory-ratio")
}

type (
	tick struct {
		Symbol string
		Price  float64
		Qty    int
	}
	request struct{ CustomerID, PaymentID string }
	ack     struct {
		CustomerID, PaymentID string
		IsFound               bool
	}
)

// source is Heddle's side of a workload. It draws the same numbers as Peer.java.
type source struct {
	send            func(step int) error
	seed            uint64
	step            int
	events, outputs int // in the last run

	symbols, customers, payments []string
	heapBefore                   float64
	b                            *testing.B
}

func names(prefix string, count int) []string {
	list := make([]string, count)
	for i := range list {
		list[i] = prefix + strconv.Itoa(i)
	}
	return list
}

func (s *source) random(bound int) int {
	s.seed = s.seed*6364136223846793005 + 1442695040888963407
	return int(s.seed >> 32 * uint64(bound) >> 32)
}

func startSource(b *testing.B, w workload) *source {
	s := &source{b: b, seed: 1, symbols: names("S", symbolCount), customers: names("C", 100_000), payments: names("P", 1<<20)}
	s.heapBefore = liveHeapBytes()
	db, err := heddle.Open(heddle.Config{ManualClock: true})
	must(b, err)
	b.Cleanup(func() { must(b, db.Close()) })
	_, err = db.Exec(b.Context(), `
		CREATE STREAM Tick (symbol text, price float8, qty int);
		CREATE STREAM PayInqRequest (customerId text, paymentId text);
		CREATE STREAM PayInqAck (customerId text, paymentId text, isFound bool)`)
	must(b, err)
	for _, statement := range w.statements {
		w.listen(b, db, statement, &s.outputs)
	}
	s.send = s.senders(db)[w.source]
	return s
}

func (s *source) senders(db *heddle.DB) map[string]func(step int) error {
	ctx := context.Background()
	ticks, requests, acks := sender[tick](s.b, db, "Tick"), sender[request](s.b, db, "PayInqRequest"), sender[ack](s.b, db, "PayInqAck")
	payment := func(step int) string { return s.payments[step%len(s.payments)] }
	return map[string]func(int) error{
		"ticks": func(int) error {
			return ticks.Send(ctx, tick{s.symbols[s.random(symbolCount)], float64(s.random(10_000)) / 100, 1 + s.random(1000)})
		},
		"answers": func(step int) error {
			if err := db.AdvanceClock(ctx, time.Millisecond); err != nil {
				return err
			}
			return acks.Send(ctx, ack{s.customers[s.random(len(s.customers))], payment(step), s.random(2) == 0})
		},
		"inquiries": func(step int) error {
			if err := db.AdvanceClock(ctx, time.Millisecond); err != nil {
				return err
			}
			if err := requests.Send(ctx, request{s.customers[0], payment(step)}); err != nil || s.random(100) == 0 || step <= 100 {
				return err
			}
			s.events++
			return acks.Send(ctx, ack{s.customers[0], payment(step - 100), true})
		},
	}
}

func sender[T any](b *testing.B, db *heddle.DB, stream string) *heddle.Sender[T] {
	s, err := heddle.NewSender[T](b.Context(), db, stream)
	must(b, err)
	return s
}

func (s *source) run(steps int) (seconds float64) {
	s.events, s.outputs = steps, 0
	began := time.Now()
	for range steps {
		s.step++
		if err := s.send(s.step); err != nil {
			s.b.Fatal(err)
		}
	}
	return time.Since(began).Seconds()
}

func (s *source) rate(seconds float64) float64 { return float64(s.events) / seconds }

func (s *source) liveBytes() float64 {
	defer runtime.KeepAlive(s)
	return liveHeapBytes() - s.heapBefore
}
