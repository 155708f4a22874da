package bench

import (
	"bytes"
	"fmt"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/heddledb/heddle/client"
)

// itemsJob is Items.java.
type itemsJob struct {
	b       *testing.B
	client  *client.Pipeline
	local   *client.Pipeline // whose reads are not confirmed
	bodies  [251][itemBytes]byte
	written [gridKeys][]byte
	sum     atomic.Int64
}

func startItems(b *testing.B) gridJob {
	owner, _ := cast(b, startNodes(b, 3, true))
	j := &itemsJob{b: b, client: connectClient(b, owner.url).NewPipeline(), local: connectClient(b, owner.url+"&heddle.reads=local").NewPipeline()}
	_, err := j.client.Exec(b.Context(), "CREATE TABLE items (id int PRIMARY KEY, body bytea)")
	must(b, err)
	for voters := 0; voters < 3; time.Sleep(10 * time.Millisecond) {
		voters, err = client.QueryOne[int](b.Context(), j.client, "SELECT count(*) FROM heddle.nodes WHERE voter AND state = 'up'")
		must(b, err)
	}
	for i := range len(j.bodies) * itemBytes {
		j.bodies[i/itemBytes][i%itemBytes] = byte(gridScramble(i))
	}
	return j
}

func (j *itemsJob) round(name string, from, to int) float64 {
	began := time.Now()
	keepInFlight(j.b, from, to, map[string]func(int) error{
		"put":   j.put,
		"get":   func(n int) error { return j.get(j.client, n) },
		"local": func(n int) error { return j.get(j.local, n) },
	}[name])
	return float64(to-from) / time.Since(began).Seconds()
}

func (j *itemsJob) put(n int) error {
	key := gridKey(n)
	j.written[key] = j.bodies[n%len(j.bodies)][:]
	_, err := j.client.Exec(j.b.Context(), putItem, key, j.written[key])
	return err
}

func (j *itemsJob) get(from client.Querier, n int) error {
	key := gridKey(n)
	body, err := client.QueryOne[[]byte](j.b.Context(), from, getItem, key)
	if err != nil {
		return err
	} else if !bytes.Equal(body, j.written[key]) {
		return fmt.Errorf("item %d is not as it was put", key)
	}
	j.sum.Add(int64(body[key%itemBytes]))
	return nil
}

func (j *itemsJob) digest() int { return int(j.sum.Load()) }

const (
	orderAccounts, leastQty = 1000, 10
	orderPeriod             = 4 * time.Millisecond // which leaves Hazelcast time to spare
)

type gridOrder struct{ ID, Account, Qty, Number int }

// ordersJob is Orders.java.
type ordersJob struct {
	b             *testing.B
	client        *client.Pipeline
	subscriptions []*client.Subscription[gridOrder]
	present       atomic.Pointer[ordersRound]
}

type ordersRound struct {
	first   int
	heard   []time.Time // for each write that gives a row
	unheard sync.WaitGroup
}

func startOrders(b *testing.B) gridJob {
	c := connectClient(b, startServer(b, "--memory").url)
	_, err := c.Exec(b.Context(), "CREATE TABLE orders (id int PRIMARY KEY, account int, qty int, number bigint)")
	must(b, err)
	j := &ordersJob{b: b, client: c.NewPipeline()}
	for account := range orderAccounts {
		s, err := client.Subscribe[gridOrder](b.Context(), c, "SELECT * FROM orders WHERE account = $1 AND qty >= $2",
			client.SubscribeOptions{KeepRows: true}, account, leastQty)
		must(b, err)
		j.subscriptions = append(j.subscriptions, s)
		go j.listen(s)
	}
	return j
}

func (j *ordersJob) listen(s *client.Subscription[gridOrder]) {
	for commit, err := range s.Commits(j.b.Context()) {
		if err != nil && j.b.Context().Err() == nil {
			panic(err) // the round would wait for ever
		}
		for _, change := range commit.Changes {
			r := j.present.Load()
			if change.Op != client.Delete {
				r.heard[change.New.Number-r.first] = time.Now()
			}
			r.unheard.Done()
		}
	}
}

func orderQty(n int) int    { return gridScramble(n) % 100 }
func orderShown(n int) bool { return n >= 0 && orderQty(n) >= leastQty }

func (j *ordersJob) write(n int) error {
	_, err := j.client.Exec(j.b.Context(),
		"INSERT INTO orders VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET qty = excluded.qty, number = excluded.number",
		gridKey(n), gridKey(n)%orderAccounts, orderQty(n), n)
	return err
}

// round ends once the subscribers have had every change.
func (j *ordersJob) round(name string, from, to int) float64 {
	r := &ordersRound{first: from, heard: make([]time.Time, to-from)}
	for n := from; n < to; n++ {
		if orderShown(n) || orderShown(n-gridKeys) {
			r.unheard.Add(1)
		}
	}
	j.present.Store(r)
	began := time.Now()
	if name == "flood" {
		keepInFlight(j.b, from, to, j.write)
		r.unheard.Wait()
		return float64(to-from) / time.Since(began).Seconds()
	}

	due := func(i int) time.Time { return began.Add(time.Duration(i) * orderPeriod) }
	var writing sync.WaitGroup
	for i := range r.heard {
		parkUntil(due(i))
		writing.Go(func() {
			if err := j.write(from + i); err != nil {
				j.b.Error(err)
			}
		})
	}
	if writing.Wait(); j.b.Failed() {
		j.b.FailNow()
	}
	r.unheard.Wait()
	var delays []float64
	for i, heard := range r.heard {
		if orderShown(from + i) {
			delays = append(delays, heard.Sub(due(i)).Seconds()*1000)
		}
	}
	return percentile(delays, 99)
}

// parkUntil sleeps in the kernel, as Java's parkNanos does. Go's own timers may be a millisecond late.
func parkUntil(due time.Time) {
	for early := time.Until(due); early > 0; early = time.Until(due) {
		syscall.Select(0, nil, nil, nil, new(syscall.NsecToTimeval(early.Nanoseconds()))) //nolint:errcheck // it is tried again
	}
}

func (j *ordersJob) digest() (sum int) {
	for account, s := range j.subscriptions {
		for _, order := range s.Rows() {
			sum += (account + 1) * (order.ID + order.Qty + order.Number)
		}
	}
	return sum
}
