package bench

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/heddledb/heddle"
)

// audience is an embedded database in memory, with subscriptions of which each write matches one.
type audience struct {
	b             *testing.B
	db            *heddle.DB
	random        *rand.Rand
	subscriptions []*heddle.Subscription[int64]
	writes        int // in a round

	registerMicros, bytesEach float64
}

func newAudience(b *testing.B, setup string, args ...any) *audience {
	db, err := heddle.Open(heddle.Config{})
	must(b, err)
	b.Cleanup(func() { must(b, db.Close()) })
	a := &audience{b: b, db: db, random: rand.New(rand.NewPCG(1, 1)), writes: 100_000}
	a.exec(fmt.Sprintf(setup, args...))
	return a
}

func (a *audience) exec(sql string, args ...any) {
	_, err := a.db.Exec(a.b.Context(), sql, args...)
	must(a.b, err)
}

// subscribe registers n queries and reads their first results.
func (a *audience) subscribe(n int, query func(i int) (string, []any)) {
	a.subscriptions = make([]*heddle.Subscription[int64], n)
	before, start := liveHeapBytes(), time.Now()
	for i := range n {
		sql, args := query(i)
		s, err := heddle.Subscribe[int64](a.b.Context(), a.db, sql, heddle.SubscribeOptions{}, args...)
		must(a.b, err)
		a.subscriptions[i] = s
	}
	a.registerMicros = float64(time.Since(start).Microseconds()) / float64(n)
	for i := range n {
		a.read(i)
	}
	a.bytesEach = (liveHeapBytes() - before) / float64(n)
}

// read takes a commit that must be waiting, and returns its number of changes.
func (a *audience) read(subscription int) int {
	for commit, err := range a.subscriptions[subscription].Commits(a.b.Context()) {
		must(a.b, err)
		return len(commit.Changes)
	}
	return 0
}

// rate measures writes a second. Each write returns the subscription that it changes, and that is then read.
func (a *audience) rate(write func() int) func() float64 {
	return func() float64 {
		start := time.Now()
		for range a.writes {
			if changes := a.read(write()); changes != 1 {
				a.b.Fatalf("a write made %d changes", changes)
			}
		}
		return float64(a.writes) / time.Since(start).Seconds()
	}
}

func reportFlatness(b *testing.B, few, many *audience, rates []float64) {
	b.ReportMetric(rates[0], fmt.Sprint("writes/s@", len(few.subscriptions)))
	b.ReportMetric(rates[1], fmt.Sprint("writes/s@", len(many.subscriptions)))
	b.ReportMetric(rates[1]/rates[0], "ratio")
	b.ReportMetric(many.registerMicros, "µs/registration")
	b.ReportMetric(many.bytesEach, "bytes/subscription")
}

type quoteQuery func(symbol, low, high int) (string, []any)

var quoteQueries = map[string]quoteQuery{
	"literals": func(symbol, low, high int) (string, []any) {
		return fmt.Sprintf("SELECT version FROM quotes WHERE symbol = 'S%d' AND price BETWEEN %d AND %d", symbol, low, high), nil
	},
	"parameters": func(symbol, low, high int) (string, []any) {
		return "SELECT version FROM quotes WHERE symbol = $1 AND price BETWEEN $2 AND $3", []any{fmt.Sprint("S", symbol), low, high}
	},
}

// watchQuotes has 100,000 quotes of 100 symbols, under n subscriptions that each cover a range of one symbol's prices. It
// returns what measures the rate of updates.
func watchQuotes(b *testing.B, n int, query quoteQuery) (*audience, func() float64) {
	const symbols, bands = 100, 1000
	a := newAudience(b, `CREATE TABLE quotes (id int PRIMARY KEY, symbol text, price int, version int8);
		CREATE INDEX ON quotes (symbol, price);
		INSERT INTO quotes SELECT i, 'S' || i %% %[1]d, i / %[1]d, 0 FROM generate_series(0, %[1]d * %[2]d - 1) i`, symbols, bands)
	width := symbols * bands / n
	a.subscribe(n, func(i int) (string, []any) { return query(i%symbols, i/symbols*width, (i/symbols+1)*width-1) })
	return a, a.rate(func() int {
		id := a.random.IntN(symbols * bands)
		a.exec("UPDATE quotes SET version = version + 1 WHERE id = $1", id)
		return id/symbols/width*symbols + id%symbols
	})
}

func BenchmarkFilters(b *testing.B) {
	for form, query := range quoteQueries {
		b.Run(form, func(b *testing.B) {
			few, fewRate := watchQuotes(b, 100, query)
			many, manyRate := watchQuotes(b, 100_000, query)
			reportFlatness(b, few, many, alternate(5, fewRate, manyRate))
		})
	}
}

// Fill i belongs to order i / 10, and that to one of the accounts.
const book = `CREATE TABLE orders (id int PRIMARY KEY, account int);
	CREATE TABLE fills (id int PRIMARY KEY, order_id int, quantity int);
	INSERT INTO orders SELECT i, i %% %[2]d FROM generate_series(0, %[1]d / 10 - 1) i;
	INSERT INTO fills SELECT i, i / 10, 1 FROM generate_series(0, %[1]d - 1) i`

const addToFill = "UPDATE fills SET quantity = quantity + 1 WHERE id = $1"

// BenchmarkAccounts has one subscription for each account, all on one join and aggregate.
func BenchmarkAccounts(b *testing.B) {
	const fills = 200_000
	gather := func(accounts int) (*audience, func() float64) {
		a := newAudience(b, book, fills, accounts)
		a.subscribe(accounts, func(i int) (string, []any) {
			return fmt.Sprintf("SELECT sum(f.quantity) FROM orders o JOIN fills f ON f.order_id = o.id WHERE o.account = %d GROUP BY o.account", i), nil
		})
		return a, a.rate(func() int {
			id := a.random.IntN(fills)
			a.exec(addToFill, id)
			return id / 10 % accounts
		})
	}
	few, fewRate := gather(100)
	many, manyRate := gather(10_000)
	reportFlatness(b, few, many, alternate(5, fewRate, manyRate))
}

// BenchmarkViewAtScale times an update of a random row under a materialized join and aggregate.
func BenchmarkViewAtScale(b *testing.B) {
	const updates = 200_000
	cost := func(fills int) func() float64 {
		a, total := newAudience(b, book, fills, 10_000), fills
		a.exec(`CREATE MATERIALIZED VIEW positions AS
			SELECT o.account, sum(f.quantity) AS quantity FROM orders o JOIN fills f ON f.order_id = o.id GROUP BY o.account`)
		return func() float64 {
			start := time.Now()
			for range updates {
				a.exec(addToFill, a.random.IntN(fills))
			}
			micros := float64(time.Since(start).Microseconds()) / updates
			got, err := heddle.QueryOne[int](b.Context(), a.db, "SELECT sum(quantity)::int8 FROM positions")
			if total += updates; err != nil || got != total {
				b.Fatalf("the view sums to %d, not %d: %v", got, total, err)
			}
			return micros
		}
	}
	costs := alternate(5, cost(1_000_000), cost(10_000_000))
	b.ReportMetric(costs[0], "µs@1M")
	b.ReportMetric(costs[1], "µs@10M")
	b.ReportMetric(costs[1]/costs[0], "ratio")
}

// BenchmarkAccountsOverPartitions is BenchmarkAccounts with the join in the partitions, and with it at the merge.
func BenchmarkAccountsOverPartitions(b *testing.B) {
	const fills = 100_000
	for place, key := range map[string]string{"partitions": "order_id", "merge": "id"} {
		b.Run(place, func(b *testing.B) {
			gather := func(accounts int) (*audience, func() float64) {
				a := newAudience(b, `CREATE TABLE orders (id int PRIMARY KEY, account int) PARTITION BY HASH (id);
					CREATE TABLE fills (id int, order_id int, quantity int, PRIMARY KEY (order_id, id)) PARTITION BY HASH (%[3]s);
					CREATE INDEX ON orders (account);
					INSERT INTO orders SELECT i, i %% %[2]d FROM generate_series(0, %[1]d / 10 - 1) i;
					INSERT INTO fills SELECT i, i / 10, 1 FROM generate_series(0, %[1]d - 1) i`, fills, accounts, key)
				a.writes = 20_000
				a.subscribe(accounts, func(i int) (string, []any) {
					return "SELECT sum(f.quantity) FROM orders o JOIN fills f ON f.order_id = o.id WHERE o.account = $1 GROUP BY o.account", []any{i}
				})
				return a, a.rate(func() int {
					id := a.random.IntN(fills)
					a.exec(addToFill+" AND order_id = $2", id, id/10)
					return id / 10 % accounts
				})
			}
			few, fewRate := gather(100)
			many, manyRate := gather(5_000)
			reportFlatness(b, few, many, alternate(3, fewRate, manyRate))
		})
	}
}
