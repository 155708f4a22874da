//go:build unix

package connector_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/kafkatest"
	"github.com/heddledb/heddle/internal/pgtest"
)

// follower reads what is committed to a topic.
type follower struct {
	client   *kgo.Client
	messages []string // each is its operation, its key and its value
	anyOrder bool
}

func follow(b *kafkatest.Broker, topic string, options ...kgo.Opt) *follower {
	return &follower{client: b.Client(append(options, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(100*time.Millisecond))...)}
}

// await waits for just these messages since the last call.
func (f *follower) await(n *node, want ...string) {
	n.t.Helper()
	eventually(n.t, func() (string, string) {
		ctx, cancel := context.WithTimeout(n.t.Context(), 50*time.Millisecond)
		defer cancel()
		for r := range f.client.PollFetches(ctx).RecordsAll() {
			if r.Value == nil {
				r.Value = []byte("null")
			}
			f.messages = append(f.messages, fmt.Sprintf("%s %s%s", r.Headers[1].Value, r.Key, r.Value))
		}
		if f.anyOrder {
			slices.Sort(f.messages)
		}
		return strings.Join(f.messages, "; "), strings.Join(want, "; ")
	}, n)
	f.messages = nil
}

func TestKafkaSinkKeysRowsAndBuriesDeletes(t *testing.T) {
	t.Parallel()
	for _, transactions := range []bool{true, false} {
		b, n := kafkatest.Start(t), start(t, heddle.Config{Dir: t.TempDir()})
		topic := b.Topic(1)
		n.runf(`CREATE TABLE t (id int PRIMARY KEY, seat text); INSERT INTO t VALUES (1, 'a'), (2, 'b');
			CREATE SINK k FROM t INTO kafka WITH (brokers = '%s', topic = '%s', key = seat, transactions = %t, batch_rows = 3)`, b.Address, topic, transactions)
		f := follow(b, topic)
		f.await(n, `insert {"seat":"a"}{"id":1,"seat":"a"}`, `insert {"seat":"b"}{"id":2,"seat":"b"}`)
		n.awaitIdle()
		n.Restart()
		n.Do("UPDATE t SET seat = translate(seat, 'ab', 'ba')")
		f.await(n, `delete {"seat":"a"}null`, `delete {"seat":"b"}null`, `insert {"seat":"b"}{"id":1,"seat":"b"}`, `insert {"seat":"a"}{"id":2,"seat":"a"}`)
	}
}

// A lock on its notes holds the sink between Kafka's commit and its own.
func TestKafkaSinkSendsOnceThoughItsOwnCommitFails(t *testing.T) {
	t.Parallel()
	b, n := kafkatest.Start(t), start(t, heddle.Config{Dir: t.TempDir()})
	topic := b.Topic(1)
	n.runf("CREATE TABLE t (id int PRIMARY KEY); CREATE SINK k FROM t INTO kafka WITH (brokers = '%s', topic = '%s', batch_rows = 2)", b.Address, topic)
	n.awaitIdle()
	tx, err := n.Begin(t.Context(), heddle.ReadCommitted)
	must(t, err)
	defer tx.Rollback()
	_, err = tx.Exec(t.Context(), "SELECT FROM heddle.notes FOR UPDATE")
	must(t, err)
	n.Do("INSERT INTO t VALUES (1), (2), (3)")
	f := follow(b, topic)
	f.await(n, `insert {"id":1}{"id":1}`, `insert {"id":2}{"id":2}`)
	same(t, n.Show("SELECT rows FROM heddle.connectors"), "0")
	n.Restart()
	n.Do("UPDATE t SET id = 4 WHERE id = 1")
	f.await(n, `insert {"id":3}{"id":3}`, `delete {"id":1}null`, `insert {"id":4}{"id":4}`)
	n.await("SELECT rows FROM heddle.connectors", "5")
}

func TestKafkaSinkSurvivesAnOutage(t *testing.T) {
	t.Parallel()
	b, n := kafkatest.StartFake(t), start(t, heddle.Config{})
	n.runf("CREATE STREAM s (v int); CREATE SINK k FROM s INTO kafka WITH (brokers = '%s', topic = 'late', timeout = '1 s'); INSERT INTO s VALUES (1)", b.Address)
	n.awaitFailure("UNKNOWN_TOPIC")
	b.Create("late", 1)
	n.awaitIdle()
	b.Stop()
	n.Do("INSERT INTO s VALUES (2)")
	n.await("SELECT state FROM heddle.connectors", "failing")
	b.Resume()
	n.Do("INSERT INTO s VALUES (3)")
	follow(b, "late").await(n, `insert {"v":1}`, `insert {"v":2}`, `insert {"v":3}`)
}

func TestKafkaSinkDeletesWhatAnExpiredQueueLost(t *testing.T) {
	t.Parallel()
	b, n := kafkatest.Start(t), start(t, heddle.Config{ManualClock: true})
	topic := b.Topic(3)
	n.runf(`CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 4);
		CREATE SINK k FROM t INTO kafka WITH (brokers = '%s', topic = '%s', max_lag = '1 min')`, b.Address, topic)
	n.Do("DELETE FROM t WHERE id = 4")
	n.awaitIdle()
	stranger := &kgo.Record{Topic: topic, Key: []byte("other"), Value: []byte("x"), Headers: []kgo.RecordHeader{{Key: "a"}, {Key: "b"}}}
	must(t, b.Client().ProduceSync(t.Context(), stranger).FirstErr())
	f := follow(b, topic)
	f.anyOrder = true
	f.await(n, " otherx", `delete {"id":4}null`, `insert {"id":1}{"id":1}`, `insert {"id":2}{"id":2}`, `insert {"id":3}{"id":3}`, `insert {"id":4}{"id":4}`)
	n.Do("ALTER SINK k SET (topic = 'missing')")
	n.awaitFailure("missing")
	n.Do("DELETE FROM t WHERE id > 1; INSERT INTO t VALUES (5)")
	n.Do("ADVANCE CLOCK BY '2 min'")
	n.runf("ALTER SINK k SET (topic = '%s')", topic)
	f.await(n, `delete {"id":2}null`, `delete {"id":3}null`, `insert {"id":1}{"id":1}`, `insert {"id":5}{"id":5}`)
}

func TestKafkaSinkBuriesWhatIsTooLarge(t *testing.T) {
	t.Parallel()
	b, n := kafkatest.Start(t), start(t, heddle.Config{})
	topic := b.Topic(1)
	_, err := kadm.NewClient(b.Client()).AlterTopicConfigs(t.Context(), []kadm.AlterConfig{{Name: "max.message.bytes", Value: new("2000")}}, topic)
	must(t, err)
	n.runf(`CREATE STREAM s (n int, v text); CREATE SINK k FROM s INTO kafka WITH (brokers = '%s', topic = '%s', batch_bytes = '10 KB');
		INSERT INTO s SELECT n, (SELECT string_agg(md5(i::text), '') FROM generate_series(1, size) i)
		FROM (VALUES (1, 0), (2, 1000), (3, 0), (4, 0), (5, 200), (6, 0)) v (n, size)`, b.Address, topic) // for the client, and for the broker
	n.awaitFailure("MESSAGE_TOO_LARGE")
	n.Do("ALTER SINK k SET (dead_letters = d)")
	follow(b, topic).await(n, `insert {"n":1,"v":null}`, `insert {"n":3,"v":null}`, `insert {"n":4,"v":null}`, `insert {"n":6,"v":null}`)
	same(t, n.Show("SELECT code, message::jsonb->'row'->>'n' FROM d"), "MESSAGE_TOO_LARGE 2; MESSAGE_TOO_LARGE 5")
}

func TestKafkaSinkUsesTLSAndSASL(t *testing.T) {
	t.Parallel()
	certFile, keyFile := pgtest.Certificate(t)
	pair, err := tls.LoadX509KeyPair(certFile, keyFile)
	must(t, err)
	authority, err := os.ReadFile(certFile)
	must(t, err)
	b := kafkatest.StartFake(t, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{pair}}), kfake.SeedTopics(1, "t"),
		kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-512", "ann", "right"))
	n := start(t, heddle.Config{})
	n.runf(`CREATE SINK k FROM (SELECT 1 AS id) INTO kafka
		WITH (brokers = '%s', topic = t, key = id, tls, sasl = 'SCRAM-SHA-512', user = ann, password = 'wrong')`, b.Address)
	n.awaitFailure("certificate")
	n.runf("ALTER SINK k SET (tls_ca = '%s')", authority)
	n.await("SELECT state, error LIKE '%certificate%', rows FROM heddle.connectors", "failing false 0")
	n.Do("ALTER SINK k SET (password = 'right')")
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AppendCertsFromPEM(authority)
	follow(b, "t", kgo.DialTLSConfig(trust), kgo.SASL(scram.Auth{User: "ann", Pass: "right"}.AsSha512Mechanism())).await(n, `insert {"id":1}{"id":1}`)
}
