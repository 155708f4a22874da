package kafkasource_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/kafkatest"
	"github.com/heddledb/heddle/internal/nodetest"
)

// pair is a topic of three partitions, and a node that reads it.
type pair struct {
	*nodetest.Node
	t        *testing.T
	broker   *kafkatest.Broker
	topic    string
	producer *kgo.Client
}

func newPair(t *testing.T, broker *kafkatest.Broker, node *nodetest.Node) *pair {
	p := &pair{Node: node, t: t, broker: broker, topic: broker.Topic(3)}
	p.producer = p.client()
	return p
}

func durableNode(t *testing.T) *nodetest.Node {
	return nodetest.Start(t, heddle.Config{Dir: t.TempDir()})
}

func (p *pair) client(options ...kgo.Opt) *kgo.Client {
	return p.broker.Client(append(options, kgo.DefaultProduceTopic(p.topic), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(4<<20), kgo.MetadataMinAge(50*time.Millisecond), kgo.UnknownTopicRetries(-1))...)
}

func (p *pair) create(target, options string) {
	p.t.Helper()
	p.Do(fmt.Sprintf("CREATE SOURCE feed FROM kafka INTO %s WITH (brokers = '%s', topic = '%s', dead_letters = 'dead' %s)",
		target, p.broker.Address, p.topic, options))
}

func (p *pair) produce(records ...*kgo.Record) {
	p.t.Helper()
	nodetest.Must(p.t, p.producer.ProduceSync(p.t.Context(), records...).FirstErr())
}

func (p *pair) send(partition int32, values ...string) {
	p.t.Helper()
	var records []*kgo.Record
	for _, text := range values {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(text)})
	}
	p.produce(records...)
}

func tombstone(key string) *kgo.Record { return &kgo.Record{Key: []byte(key)} }

const (
	events  = "CREATE STREAM e (id int) WITH (retention = '1 hour')"
	letters = "SELECT split_part(origin, '/', 2), code FROM dead"
)

func TestReading(t *testing.T) {
	t.Parallel()
	nodetest.Together(t, map[string]func(*pair){
		"table": table, "composite key": compositeKey, "bad messages": badMessages, "transactions": transactions,
		"latest and new partitions": latestAndNewPartitions, "out of range": outOfRange, "new topic": newTopic,
		"backlog": backlog, "restarts": restarts, "full stream": fullStream, "from a sink": fromSink,
	}, func(t *testing.T) *pair { return newPair(t, kafkatest.Start(t), durableNode(t)) })
}

func table(p *pair) {
	p.Do("CREATE TABLE t (id text PRIMARY KEY, user_name text, n int DEFAULT 7, at timestamptz, serial_number serial)")
	p.create("t", ", epoch = 'ms'")
	p.send(0, `{"id": "a", "userName": "x", "n": 1}`, `{"id": "b", "user": {"name": "y"}, "at": 1000, "other": 1}`,
		`{"id": "a", "n": 2}`, `{"id": "c"}`, `{"id": 12}`, `{"id": "e"}`)
	p.produce(tombstone("c"), tombstone("12"), tombstone(`"e"`), tombstone(`{"id": "absent"}`), kgo.KeyStringRecord("f", `{"n": 3}`))
	p.Await("SELECT id, user_name, n, extract(epoch FROM at)::int FROM t", "a,,2, b,y,7,1 f,,3,")
	p.Await("SELECT serial_number FROM t WHERE id = 'a'", "1")
	p.Await("SELECT state, progress, rows, dead_letters FROM heddle.connectors", `running,"0@11 1@0 2@0",11,0`)
	p.Do("ALTER TABLE t ADD other int", "ALTER TABLE t RENAME TO u")
	p.send(1, `{"id": "g", "other": 5}`)
	p.Await("SELECT other FROM u WHERE id = 'g'", "5")
}

func compositeKey(p *pair) {
	p.Do("CREATE TABLE t (a int, b text, n int, PRIMARY KEY (a, b), UNIQUE (a, n)) PARTITION BY HASH (a)")
	p.send(0, `{"a": 1, "b": "x", "n": 1}`, `{"a": 2, "b": "x"}`, `{"a": 1, "b": "y", "n": 1}`, `{"a": 3, "b": "x"}`, `{"a": 4}`)
	p.produce(tombstone(`{"b": "x", "a": 2}`), tombstone(`{"a": 3}`), tombstone("3"), &kgo.Record{})
	p.create("t", "")
	p.Await(letters, "0@2,23505 0@4,23502 0@6,23502 0@7,22P04 0@8,23502")
	p.Await("TABLE t", "1,x,1 3,x,")
}

func fromSink(p *pair) {
	p.Do("CREATE TABLE t (id int PRIMARY KEY, f float8, n numeric, s text, b bytea, at timestamptz, span interval, j jsonb, list text[])",
		"CREATE TABLE u (id int PRIMARY KEY, f float8, n numeric, s text, b bytea, at timestamptz, span interval, j jsonb, list text[])",
		`INSERT INTO t VALUES (1, 0.1, 1.500, '', '\x00ff', '2024-02-01 03:04:05.678', '1 month -2 s', '{"a": [1]}', '{a,NULL}'),
			(2, 'NaN', 'Infinity', NULL, NULL, 'infinity', NULL, '"text"', '{}'), (3, 0, 0, '', '', now(), '0', '0', '{}')`,
		fmt.Sprintf("CREATE SINK out FROM t INTO kafka WITH (brokers = '%s', topic = '%s')", p.broker.Address, p.topic))
	p.create("u", "")
	p.Await("TABLE u", p.Rows("TABLE t"))
	p.Do("DELETE FROM t WHERE id = 3", "UPDATE t SET id = 4 WHERE id = 1")
	p.Await("TABLE u", p.Rows("TABLE t"))
}

func badMessages(p *pair) {
	p.Do("CREATE STREAM e (id int NOT NULL CHECK (id > 0), s varchar(3)) WITH (retention = '1 hour')",
		"CREATE FUNCTION unlucky() RETURNS trigger LANGUAGE sql AS $$ SELECT reject('unlucky') WHERE new.id = 13 $$",
		"CREATE TRIGGER unlucky BEFORE INSERT ON e FOR EACH ROW EXECUTE FUNCTION unlucky()")
	large := `{"s": "` + strings.Repeat("x", 1<<20) + `"}`
	p.send(2, `{"id": 1}`, `{"id": `, `[1]`, `{"id": "one"}`, `{"id": -1}`, `{"s": "a"}`, `{"id": 2, "s": "long"}`, "\xff\x00",
		`{"id": 13}`, `{"id": 2, "di": 1}`, `{}`, "", `{"id": 2} {"id": 2}`, `{"id": 2, "s": "\u0000"}`, "{\"id\": 2, \"s\": \"\xff\"}", large, `{"id": 3}`)
	p.produce(tombstone("1"))
	p.create("e", ", extra = 'refuse'")
	p.Await("SELECT id FROM e", "1 3")
	p.Await(letters, "0@0,22004 2@1,22P04 2@10,42703 2@11,22P04 2@12,22P04 2@13,22P05 2@14,22021 2@15,54000 "+
		"2@2,22P04 2@3,22P02 2@4,23514 2@5,23502 2@6,22001 2@7,22P04 2@8,P0001 2@9,42703")
	p.Await("SELECT origin, message = '{\"id\": \"one\"}', error = 'column \"id\": invalid input syntax for type integer: \"one\"' FROM dead WHERE code = '22P02'",
		p.topic+"/2@3,t,t")
	p.Await("SELECT length(message) FROM dead WHERE code = '54000'", fmt.Sprint(len(large)))
	p.Await("SELECT encode(raw, 'hex') FROM dead WHERE origin LIKE '%@7'", "ff00")
}

func transactions(p *pair) {
	p.Do(events)
	p.create("e", "")
	plain := p.producer
	p.producer = p.client(kgo.TransactionalID(p.topic))
	for id, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		nodetest.Must(p.t, p.producer.BeginTransaction())
		p.send(0, fmt.Sprintf(`{"id": %d}`, id))
		nodetest.Must(p.t, plain.ProduceSync(p.t.Context(), &kgo.Record{Partition: 1, Value: []byte(`{"id": 9}`)}).FirstErr())
		p.Await("SELECT count(*) FROM e WHERE id = 9", fmt.Sprint(id+1))
		nodetest.Must(p.t, p.producer.EndTransaction(p.t.Context(), end))
	}
	p.Await("SELECT progress FROM heddle.connectors", `"0@6 1@3 2@0"`)
	p.Await("TABLE e", "1 9 9 9")
}

func latestAndNewPartitions(p *pair) {
	p.Do(events)
	p.send(0, `{"id": 1}`)
	p.create("e", ", start = 'latest'")
	p.Await("SELECT state FROM heddle.connectors", "running")
	grow := func(count int32) {
		request := kmsg.NewPtrCreatePartitionsRequest()
		request.Topics = []kmsg.CreatePartitionsRequestTopic{{Topic: p.topic, Count: count}}
		response, err := request.RequestWith(p.t.Context(), p.producer)
		nodetest.Must(p.t, err)
		nodetest.Must(p.t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
		nodetest.Eventually(p.t, func() (bool, string) {
			err := p.client().ProduceSync(p.t.Context(), &kgo.Record{Partition: count - 1, Value: fmt.Appendf(nil, `{"id": %d}`, count)}).FirstErr()
			return err == nil, fmt.Sprint(err)
		})
	}
	p.Stop()
	p.send(1, `{"id": 2}`)
	grow(4)
	p.Resume()
	p.Await("TABLE e", "2 4")
	grow(5)
	p.Await("TABLE e", "2 4 5")
}

func outOfRange(p *pair) {
	p.Do(events)
	p.create("e", "")
	p.send(0, `{"id": 1}`)
	p.Await("TABLE e", "1")
	p.Stop()
	p.send(0, `{"id": 2}`, `{"id": 3}`, `{"id": 4}`)
	request := kmsg.NewPtrDeleteRecordsRequest()
	request.Topics = []kmsg.DeleteRecordsRequestTopic{{Topic: p.topic, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 3}}}}
	_, err := request.RequestWith(p.t.Context(), p.producer)
	nodetest.Must(p.t, err)
	p.Resume()
	p.AwaitFailure("partition 0, is out of range: Kafka has deleted the messages before offset 3 unread")
	p.Await("TABLE e", "1")
	p.Do("ALTER SOURCE feed SET (out_of_range = 'skip')")
	p.Await("TABLE e", "1 4")
	p.Await(letters, "0@1,OFFSET_OUT_OF_RANGE")
}

// The new topic is longer than the old, so its offsets alone would give nothing away.
func newTopic(p *pair) {
	p.Do(events)
	p.create("e", "")
	p.send(0, `{"id": 1}`)
	p.Await("TABLE e", "1")
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.TopicNames, request.Topics = []string{p.topic}, []kmsg.DeleteTopicsRequestTopic{{Topic: &p.topic}}
	_, err := request.RequestWith(p.t.Context(), p.producer)
	nodetest.Must(p.t, err)
	p.AwaitFailure("UNKNOWN_TOPIC")
	p.broker.Create(p.topic, 1)
	p.producer = p.client()
	p.send(0, `{"id": 2}`, `{"id": 3}`)
	p.AwaitFailure("deleted and created again")
	p.Do("ALTER SOURCE feed SET (out_of_range = 'skip')")
	p.Await("TABLE e", "1 2 3")
}

// Each partition has several fetches' worth, and they pass through time at different rates.
func backlog(p *pair) {
	p.Do("CREATE STREAM e (at bigint) WITH (time = at)")
	padding := strings.Repeat("x", 4000)
	p.producer = p.client(kgo.ProducerBatchCompression(kgo.NoCompression()))
	p.send(1, `{"at": 99999999999999}`)
	for from := 0; from < 3000; from += 200 {
		var records []*kgo.Record
		for at := from; at < from+200; at++ {
			partition := int32(at * at / 7 % (1 + at/700) % 3)
			records = append(records, &kgo.Record{Partition: 2 - partition, Value: fmt.Appendf(nil, `{"at": %d, "padding": %q}`, at, padding)})
		}
		p.produce(records...)
	}
	p.create("e", "")
	p.Await("SELECT rows, dead_letters FROM heddle.connectors", "3000,1")
	if late := p.Rows("SELECT late FROM heddle.streams WHERE name = 'e'"); late != "0" {
		p.t.Errorf("%s events are late", late)
	}
}

// round sends a hundred more messages, and waits for only the first, so that what follows comes in the midst of them.
func (p *pair) round(number int) {
	for id := 100 * number; id < 100*(number+1); id++ {
		p.send(int32(id%3), fmt.Sprintf(`{"id": %d}`, id), "bad")
	}
	p.Await(fmt.Sprint("SELECT count(*) > 0 FROM e WHERE id = ", 100*number), "t")
}

func (p *pair) checkOnce(rounds int) {
	p.t.Helper()
	want := fmt.Sprintf("%d,%[1]d", 100*rounds)
	p.Await("SELECT count(*), count(DISTINCT id) FROM e", want)
	p.Await("SELECT count(*), count(DISTINCT origin) FROM dead", want)
}

func restarts(p *pair) {
	p.Do(events)
	p.create("e", "")
	for number := range 3 {
		p.round(number)
		p.Stop()
		p.Resume()
	}
	p.checkOnce(3)
}

// A stream that is too far ahead of another refuses good messages, which must wait and not die.
func fullStream(p *pair) {
	p.Do("CREATE STREAM e (at bigint) WITH (time = at, max_queue = '1 kB')", "CREATE STREAM slow (at bigint) WITH (time = at, idle = '0')",
		"CREATE SUBSCRIPTION joined AS SELECT a.at FROM PATTERN [every a = e -> slow]")
	var values []string
	for at := range 500 {
		values = append(values, fmt.Sprintf(`{"at": %d}`, at))
	}
	p.send(0, values...)
	p.create("e", "")
	p.Await("SELECT rows > 0 FROM heddle.connectors", "t")
	p.send(0, `{"at": 500}`)
	p.AwaitFailure("too many events")
	p.Do("INSERT INTO slow VALUES (1000)")
	p.Await("SELECT rows, dead_letters FROM heddle.connectors", "501,0")
}

func TestMessagesWaitForAForeignTable(t *testing.T) {
	t.Parallel()
	type known struct{ Name string }
	var up atomic.Bool
	lookup := heddle.NewLookup(func(context.Context, []int) (map[int]known, error) {
		if !up.Load() {
			return nil, errors.New("the directory is down")
		}
		return map[int]known{1: {"one"}}, nil
	})
	p := newPair(t, kafkatest.Start(t), nodetest.Start(t, heddle.Config{Lookups: map[string]heddle.Lookup{"names": lookup}}))
	p.Do("CREATE FOREIGN TABLE names (id int PRIMARY KEY, name text) FROM go", "CREATE TABLE t (id int PRIMARY KEY, name text)",
		"CREATE FUNCTION named() RETURNS trigger LANGUAGE sql AS $$ SELECT name FROM names WHERE id = new.id $$",
		"CREATE TRIGGER named BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION named()")
	p.send(0, `{"id": 1}`)
	p.create("t", "")
	p.Await("SELECT state, dead_letters FROM heddle.connectors WHERE name = 'feed'", "failing,0")
	up.Store(true)
	p.Await("TABLE t", "1,one")
}

func TestFailover(t *testing.T) {
	t.Parallel()
	nodes := nodetest.StartCluster(t)
	p := newPair(t, kafkatest.Start(t), nodes[0])
	p.Do("CREATE STREAM e (id int) PARTITION BY HASH (id) WITH (retention = '1 hour')")
	p.create("e", "")
	p.round(0)
	p.Node = nodetest.FailOver(nodes)
	p.round(1)
	p.checkOnce(2)
}

func TestOutageIsNotSilence(t *testing.T) {
	t.Parallel()
	const state = "SELECT state FROM heddle.streams WHERE name = 'e'"
	p := newPair(t, kafkatest.StartFake(t), durableNode(t))
	p.Do("CREATE STREAM e (at timestamptz) WITH (time = at, idle = '1 hour')")
	p.broker.Stop()
	p.create("e", "")
	p.AwaitFailure("refused")
	p.Await(state, "disconnected")
	p.broker.Resume()
	p.Await(state, "active")
	p.broker.Stop()
	p.Await(state, "disconnected")
	p.broker.Resume()

	p.Stop() // from now on the broker says that it has a message, and does not give it
	p.send(0, `{"at": "2024-01-01"}`)
	hold := make(chan struct{})
	p.broker.Fake.ControlKey(kmsg.Fetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		p.broker.Fake.SleepControl(func() { <-hold })
		return nil, nil, false
	})
	surveys := make(chan struct{}, 100)
	p.broker.Fake.ControlKey(kmsg.ListOffsets.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		select {
		case surveys <- struct{}{}:
		default:
		}
		return nil, nil, false
	})
	p.Resume()
	for range 5 { // three at the start, and then one a second
		<-surveys
	}
	if got := p.Rows(state); got != "disconnected" {
		t.Errorf("while the source is behind, the stream is %s", got)
	}
	close(hold)
	p.Await("SELECT rows FROM heddle.connectors", "1")
	p.Await(state, "active")
}

// After an unclean election, the new leader's log parts from the one that was read at offset 1.
func TestMessagesThatKafkaLoses(t *testing.T) {
	t.Parallel()
	p := newPair(t, kafkatest.StartFake(t), durableNode(t))
	p.Do(events)
	p.create("e", "")
	p.send(0, `{"id": 1}`, `{"id": 2}`)
	p.Await("TABLE e", "1 2")
	p.Stop()
	p.broker.Fake.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		p.broker.Fake.KeepControl()
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{
			{Topic: p.topic, Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 1}}},
		}
		return response, nil, true
	})
	p.Resume()
	p.AwaitFailure("Kafka has lost the messages from offset 1 on")
	p.Await("TABLE e", "1 2")
}

func TestPassword(t *testing.T) {
	t.Parallel()
	broker := kafkatest.StartFake(t, kfake.EnableSASL(), kfake.Superuser("SCRAM-SHA-256", "ann", "right one"), kfake.SeedTopics(1, "t"))
	p := &pair{Node: durableNode(t), t: t, broker: broker, topic: "t"}
	p.producer = p.client(kgo.SASL(scram.Auth{User: "ann", Pass: "right one"}.AsSha256Mechanism()))
	p.send(0, `{"id": 1}`)
	p.Do(events)
	p.create("e", ", sasl = 'scram-sha-256', user = 'ann', password = 'wrong one'")
	p.AwaitFailure(`topic "t"`)
	p.Do("ALTER SOURCE feed SET (password = 'right one')")
	p.Await("TABLE e", "1")
	if shown := p.Rows("TABLE heddle.connectors") + p.Log(); strings.Contains(shown, " one") {
		t.Errorf("a password is in %s", shown)
	}
}

func TestBadDefinitions(t *testing.T) {
	t.Parallel()
	n := nodetest.Start(t, heddle.Config{})
	n.Do(events)
	for rest, want := range map[string]string{
		"WITH (%s, dead_letters = 'd')":                        "one table or stream",
		"INTO e WITH (%s)":                                     `needs the option "dead_letters"`,
		"INTO e WITH (%s, dead_letters = 'd', start = 'soon')": "earliest, latest",
		"INTO e WITH (%s, dead_letters = 'd', epoch = 'days')": "ms, ns, s, us",
	} {
		tx, err := n.Begin(t.Context(), heddle.ReadCommitted) // so that none ever starts
		nodetest.Must(t, err)
		_, err = tx.Exec(t.Context(), "CREATE SOURCE x FROM kafka "+fmt.Sprintf(rest, "brokers = 'kafka.invalid:9092', topic = 't'"))
		if tx.Rollback(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, which lacks %s", rest, err, want)
		}
	}
}
