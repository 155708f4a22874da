package bench

import (
	"flag"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/heddledb/heddle/client"
)

var (
	hazelcastPath   = flag.String("hazelcast", "", "the class path of Hazelcast 5; if it is empty, Maven fetches that")
	hazelcastWarmUp = flag.Duration("hazelcast-warm-up", 45*time.Second, "how long Hazelcast runs each job before it is measured")
	hazelcastRounds = flag.Int("hazelcast-rounds", 5, "how often each figure beside Hazelcast is measured")
)

// Operations are numbered, and the number decides the key and the value. Client.java has the same.
const (
	gridInFlight = 64
	gridKeys     = 1 << 14 // a multiple of gridInFlight, so that one caller makes all the writes to a key
)

func gridKey(n int) int      { return n * 40503 % gridKeys }
func gridScramble(n int) int { return n * 2654435761 >> 16 & 0xffff }

// gridJob is one side of a comparison.
type gridJob interface {
	// round does a range of the operations that have a name, and returns the figure that it measures.
	round(name string, from, to int) float64
	// digest sums up what the client has been given.
	digest() int
}

// gridRound is a row of the table.
type gridRound struct {
	name       string
	operations int
	comparison
}

// BenchmarkBesideHazelcast runs each system with its own client, in processes that share this machine.
func BenchmarkBesideHazelcast(b *testing.B) {
	const peer = "Hazelcast 5"
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // the Java client has 2 GB for its garbage, and this one would have 4 MB
	b.Run("items", func(b *testing.B) {
		compareWithHazelcast(b, "items", 3, startItems,
			gridRound{"put", 2 * gridKeys, comparison{work: "a put of 2 KB, three copies in memory", peer: peer, unit: "a second", target: 1.5}},
			gridRound{"get", 4 * gridKeys, comparison{work: "a get of 2 KB, three copies in memory", peer: peer, unit: "a second", target: 1.5}},
			gridRound{"local", 4 * gridKeys, comparison{work: "a get of 2 KB with `heddle.reads = 'local'`", peer: peer, unit: "a second"}})
	})
	b.Run("orders", func(b *testing.B) {
		compareWithHazelcast(b, "orders", 1, startOrders,
			gridRound{"flood", gridKeys / 4, comparison{work: "writes under 1,000 filtered subscriptions", peer: peer, unit: "a second", target: 10}},
			gridRound{"pace", 1000, comparison{
				work: "from such a write to its subscriber, 250 a second", peer: peer, unit: "ms, p99", lessIsMore: true, target: 2,
			}})
	})
}

func compareWithHazelcast(b *testing.B, job string, members int, start func(*testing.B) gridJob, rounds ...gridRound) {
	// Each side does the same rounds in the same order, and so has the same digest after each.
	type side struct {
		gridJob
		next int
	}
	measure := func(s *side, r gridRound) float64 {
		s.next += r.operations
		return s.round(r.name, s.next-r.operations, s.next)
	}
	warm := func(s *side) {
		for _, r := range rounds {
			if r.name != "pace" { // which mostly waits
				measure(s, r)
			}
		}
	}
	peer := new(side)
	if !*alone {
		peer.gridJob = startHazelcast(b, job, members)
		for began := time.Now(); peer.next == 0 || time.Since(began) < *hazelcastWarmUp; {
			warm(peer)
		}
	}
	own := &side{gridJob: start(b)}
	for warm(own); own.next < peer.next; {
		warm(own)
	}

	for _, r := range rounds {
		b.Run(r.name, func(b *testing.B) {
			measureOwn := func() float64 { return measure(own, r) }
			if *alone {
				b.ReportMetric(alternate(*hazelcastRounds, measureOwn)[0], "heddle")
				return
			}
			figures := alternate(*hazelcastRounds, measureOwn, func() float64 {
				theirs := measure(peer, r)
				if own.digest() != peer.digest() {
					b.Fatalf("Hazelcast's client has the digest %d, and Heddle's %d", peer.digest(), own.digest())
				}
				return theirs
			})
			r.own, r.theirs = figures[0], figures[1]
			report(b, r.comparison)
		})
	}
}

// hazelcastOptions are those that its manual gives for Java 17: a heap of fixed size, G1, access to the JDK's internals, and
// few threads where cores are few.
var hazelcastOptions = strings.Fields(`-Xms2g -Xmx2g -XX:+UseG1GC -Dhazelcast.logging.type=none -Djava.net.preferIPv4Stack=true
	-Djava.util.concurrent.ForkJoinPool.common.parallelism=2 -Dhazelcast.io.thread.count=1 -Dhazelcast.client.response.thread.count=1
	-Dhazelcast.client.io.input.thread.count=1 -Dhazelcast.client.io.output.thread.count=1
	--add-modules java.se --add-exports java.base/jdk.internal.ref=ALL-UNNAMED --add-opens java.base/java.lang=ALL-UNNAMED
	--add-opens java.base/sun.nio.ch=ALL-UNNAMED --add-opens java.management/sun.management=ALL-UNNAMED
	--add-opens jdk.management/com.sun.management.internal=ALL-UNNAMED`)

// hazelcastClient is Client.java.
type hazelcastClient struct {
	*javaProcess
	sum int
}

func startHazelcast(b *testing.B, job string, count int) gridJob {
	program, addresses := compileJava(b, "hazelcast", *hazelcastPath), freePorts(b, count)
	var members []*javaProcess
	for _, address := range addresses {
		members = append(members, program.start(b, slices.Concat(hazelcastOptions, []string{"Member", address}, addresses)...))
	}
	for _, member := range members {
		member.ask("is the cluster whole?")
	}
	return &hazelcastClient{javaProcess: program.start(b, slices.Concat(hazelcastOptions, []string{"Client", job}, addresses)...)}
}

func (c *hazelcastClient) round(name string, from, to int) (measured float64) {
	c.ask(fmt.Sprint(name, " ", from, to), &measured, &c.sum)
	return measured
}

func (c *hazelcastClient) digest() int { return c.sum }

func connectClient(b *testing.B, url string) *client.Client {
	c, err := client.Connect(b.Context(), client.Config{URL: url})
	must(b, err)
	b.Cleanup(c.Close)
	return c
}

// keepInFlight does the operations of a range, from callers that each wait for one answer at a time.
func keepInFlight(b *testing.B, from, to int, operate func(n int) error) {
	var callers sync.WaitGroup
	for first := from; first < from+gridInFlight; first++ {
		callers.Go(func() {
			for n := first; n < to; n += gridInFlight {
				if err := operate(n); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	if callers.Wait(); b.Failed() {
		b.FailNow()
	}
}
