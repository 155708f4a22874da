package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/ledger"
	"github.com/heddledb/heddle/internal/session"
)

// Kafka sends each change as a message. With transactions, a batch commits together with its receipt, which is kept as the
// metadata of an offset in a consumer group of the sink's own. Taking the transactional ID shuts out any earlier owner.
type Kafka struct {
	Pace
	Client       []kgo.Opt
	Topic        string
	Transactions bool
	MaxBytes     int32 // of a batch for one partition, and so of a message
}

// The headers of a message.
const (
	sinkHeader     = "heddle_sink"
	opHeader       = "heddle_op"
	positionHeader = "heddle_position"
)

// producer is a Kafka with its client.
type producer struct {
	Kafka
	*queue
	client  *kgo.Client
	hangUp  func()
	id      string // of its transactions and its group
	topicID [16]byte
	limit   int // on the next batch: less than Rows while it closes in on a message that is refused
}

// Run is the sink's duty.
func (k Kafka) Run(ctx context.Context, post *session.Post) error {
	q, err := newQueue(post, k.Pace)
	if err != nil {
		return err
	}
	defer q.close()
	p := &producer{Kafka: k, queue: q, id: "heddle-" + q.name(), limit: k.Rows}
	options := append(slices.Clone(k.Client), kgo.DefaultProduceTopic(k.Topic), kgo.ProducerBatchMaxBytes(k.MaxBytes), kgo.ManualFlushing(),
		kgo.MaxBufferedRecords(k.Rows))
	if k.Transactions {
		options = append(options, kgo.TransactionalID(p.id), kgo.TransactionTimeout(k.Timeout+transactionGrace))
	}
	if p.client, err = kgo.NewClient(options...); err != nil {
		return err
	}
	p.hangUp = sync.OnceFunc(p.client.Close)
	defer p.hangUp()
	var theirs receipt
	if err := p.within(ctx, func(ctx context.Context) error { return p.connect(ctx, &theirs) }); err != nil {
		return err
	}
	if _, err := q.reconcile(ctx, theirs); err != nil { // with no receipt there, as after a quiet week, its own will do
		return err
	}
	for err = q.open(ctx, false); err == nil; {
		if err = q.fill(ctx); err == nil {
			err = p.next(ctx)
		}
	}
	return err
}

// transactionGrace makes the sink give up on a transaction before the broker does.
const transactionGrace = 5 * time.Second

// within does some work, and at the timeout closes the client, which would otherwise wait for ever on what it has sent.
func (p *producer) within(ctx context.Context, work func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, p.Timeout)
	defer cancel()
	defer context.AfterFunc(limited, p.hangUp)()
	err := work(limited)
	if err != nil && limited.Err() != nil {
		return fmt.Errorf("the brokers have not answered within %s: %w", p.Timeout, err)
	}
	return err
}

// connect checks the topic, ends any transaction that an earlier run left open, and then reads the last receipt.
func (p *producer) connect(ctx context.Context, theirs *receipt) error {
	if err := p.client.Ping(ctx); err != nil {
		return err
	}
	admin := kadm.NewClient(p.client)
	topics, err := admin.ListTopics(ctx, p.Topic)
	if err = cmp.Or(err, topics[p.Topic].Err); err != nil {
		return fmt.Errorf("topic %s: %w", p.Topic, err)
	}
	p.topicID = topics[p.Topic].ID
	if _, _, err := p.client.ProducerID(ctx); err != nil || !p.Transactions {
		return err
	}
	for {
		offsets, err := admin.FetchOffsets(kadm.RequireStable(ctx), p.id)
		last, _ := offsets.Lookup(p.Topic, 0)
		switch err = cmp.Or(err, last.Err); {
		case errors.Is(err, kerr.GroupIDNotFound):
			return nil
		case err == nil:
			return decode(last.Metadata, theirs)
		case !kerr.IsRetriable(err) || bell.Sleep(ctx, firstPause) != nil:
			return fmt.Errorf("group %s: %w", p.id, err)
		}
	}
}

// next sends a batch from the front of what is held. Kafka refuses messages by the batch, so the one at fault is found by
// sending fewer.
func (p *producer) next(ctx context.Context) error {
	relation := !p.Relation.Connector.Events
	if relation && p.held[0].op == feed.Reset {
		if err := p.sweep(ctx); err != nil {
			return err
		}
	}
	var records []*kgo.Record
	var last change
	batch := p.front(func(c change) bool {
		if len(records) == p.limit || relation && c.op == feed.Reset && c != p.held[0] {
			return false
		} else if c.isRow() {
			records, last = append(records, p.record(c)), c
		}
		return true
	})
	r := p.receiptFor(batch)
	if len(records) == 0 {
		r.ID = p.settled.ID // Kafka is not told, and stays in step
		return p.settle(ctx, r, len(batch))
	}
	sound, err := p.send(ctx, records, &r)
	cause, refused := errors.AsType[*kerr.Error](err)
	switch refused = refused && slices.Contains(refusals, cause); {
	case refused && len(records) > 1:
		p.limit = max(sound, 1)
		return nil
	case refused:
		r.ID, r.Letters = p.settled.ID, []ledger.Letter{p.letter(last, cause.Message, cause.Description)}
	case err != nil:
		return err
	}
	p.limit = min(2*p.limit, p.Rows)
	return p.settle(ctx, r, len(batch))
}

// refusals are the errors that are a message's own fault.
var refusals = []*kerr.Error{kerr.MessageTooLarge, kerr.RecordListTooLarge, kerr.InvalidRecord}

func (p *producer) record(c change) *kgo.Record {
	record := &kgo.Record{Key: p.keyObject(c.image()), Headers: p.headers(c)}
	if c.op != feed.Delete {
		record.Value = p.appendObject(nil, c.row, p.slots)
	}
	return record
}

func (p *producer) headers(c change) []kgo.RecordHeader {
	return []kgo.RecordHeader{
		{Key: sinkHeader, Value: []byte(p.name())},
		{Key: opHeader, Value: []byte(c.op)},
		{Key: positionHeader, Value: []byte(c.position + "/" + strconv.Itoa(c.index))},
	}
}

// send commits records with a receipt, which may be nil. After an error it says how many came before the first that failed.
func (p *producer) send(ctx context.Context, records []*kgo.Record, r *receipt) (sound int, err error) {
	err = p.within(ctx, func(ctx context.Context) error {
		if p.Transactions {
			if err := p.client.BeginTransaction(); err != nil {
				return err
			}
		}
		sound, err = p.produce(ctx, records)
		if !p.Transactions {
			return err
		}
		if err == nil && r != nil {
			err = p.attach(ctx, *r)
		}
		return cmp.Or(p.client.EndTransaction(ctx, kgo.TransactionEndTry(err == nil)), err)
	})
	return sound, err
}

func (p *producer) produce(ctx context.Context, records []*kgo.Record) (sound int, err error) {
	failures := make([]error, len(records))
	var answered sync.WaitGroup
	answered.Add(len(records))
	for i, record := range records {
		p.client.Produce(ctx, record, func(_ *kgo.Record, err error) {
			failures[i] = err
			answered.Done()
		})
	}
	if err := p.client.Flush(ctx); err != nil {
		return 0, err
	}
	answered.Wait()
	for i, err := range failures {
		if err != nil {
			return i, err
		}
	}
	return len(records), nil
}

// attach adds a receipt to the transaction. The client would do that only for a group that it consumes in.
func (p *producer) attach(ctx context.Context, r receipt) error {
	id, epoch, err := p.client.ProducerID(ctx)
	if err != nil {
		return err
	}
	add := kmsg.NewPtrAddOffsetsToTxnRequest()
	add.TransactionalID, add.Group, add.ProducerID, add.ProducerEpoch = p.id, p.id, id, epoch
	added, err := add.RequestWith(ctx, p.client)
	if err != nil {
		return err
	} else if err := kerr.ErrorForCode(added.ErrorCode); err != nil {
		return fmt.Errorf("group %s: %w", p.id, err)
	}
	offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
	offset.Metadata = new(encode(r))
	commit := kmsg.NewPtrTxnOffsetCommitRequest()
	commit.TransactionalID, commit.Group, commit.ProducerID, commit.ProducerEpoch = p.id, p.id, id, epoch
	commit.Topics = []kmsg.TxnOffsetCommitRequestTopic{{Topic: p.Topic, TopicID: p.topicID, Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{offset}}}
	committed, err := commit.RequestWith(ctx, p.client)
	if err != nil {
		return err
	}
	for _, topic := range committed.Topics {
		for _, partition := range topic.Partitions {
			if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
				return fmt.Errorf("group %s: %w", p.id, err)
			}
		}
	}
	return nil
}
