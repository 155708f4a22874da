// Package kafkatest owns the Kafka broker that tests talk to: franz-go's kfake on loopback, or a real one whose address
// is in HEDDLE_TEST_KAFKA. Only tests may import it.
package kafkatest

import (
	"crypto/rand"
	"net"
	"os"
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Broker is a cluster of one.
type Broker struct {
	Address string
	Fake    *kfake.Cluster // nil if the broker is real

	t       testing.TB
	options []kfake.Opt
}

// Start returns the real broker if there is one, and else a fake.
func Start(t testing.TB) *Broker {
	t.Helper()
	if address := os.Getenv("HEDDLE_TEST_KAFKA"); address != "" {
		return &Broker{Address: address, t: t}
	}
	return StartFake(t)
}

// StartFake starts a fake for the rest of a test that must stop its broker, or configure it.
func StartFake(t testing.TB, options ...kfake.Opt) *Broker {
	t.Helper()
	b := &Broker{t: t, options: append([]kfake.Opt{kfake.NumBrokers(1), kfake.DataDir(t.TempDir())}, options...)}
	b.Resume()
	_, port, err := net.SplitHostPort(b.Address)
	b.check(err)
	number, err := strconv.Atoi(port)
	b.check(err)
	b.options = append(b.options, kfake.Ports(number))
	t.Cleanup(b.Stop)
	return b
}

// Stop stops a fake, which keeps its messages.
func (b *Broker) Stop() { b.Fake.Close() }

// Resume starts a fake again at the same address.
func (b *Broker) Resume() {
	b.t.Helper()
	fake, err := kfake.NewCluster(b.options...)
	b.check(err)
	b.Fake, b.Address = fake, fake.ListenAddrs()[0]
}

// Client returns a client for the rest of the test.
func (b *Broker) Client(options ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(b.Address))...)
	b.check(err)
	b.t.Cleanup(client.Close)
	return client
}

// Topic creates a topic, and returns its name, which no other has had.
func (b *Broker) Topic(partitions int32) string {
	b.t.Helper()
	name := "test-" + rand.Text()
	b.Create(name, partitions)
	return name
}

// Create creates a topic of a given name.
func (b *Broker) Create(name string, partitions int32) {
	b.t.Helper()
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: name, NumPartitions: partitions, ReplicationFactor: 1}}
	client := b.Client()
	defer client.Close()
	response, err := request.RequestWith(b.t.Context(), client)
	b.check(err)
	b.check(kerr.ErrorForCode(response.Topics[0].ErrorCode))
}

func (b *Broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}
