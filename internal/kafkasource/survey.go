package kafkasource

import (
	"context"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/heddledb/heddle/internal/ledger"
)

// patience is how long the brokers may take over a survey. It is well short of a stream's usual idle time.
const patience = 10 * time.Second

// The times that stand for the ends of a partition, in a request for offsets.
const (
	latest   = -1
	earliest = -2
)

// survey finds where each partition ends, and starts to read those that are new.
func (s *source) survey(ctx context.Context) error {
	asking, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	count, id, err := s.describe(asking)
	if err != nil {
		return fmt.Errorf("topic %q: %w", s.Topic, err)
	} else if s.partitions != nil && id != s.topicID {
		return errRestart
	}
	s.topicID, count = id, max(count, len(s.partitions)) // a broker may not have heard of the newest yet
	var starts []int64
	if count > len(s.partitions) {
		starts, err = s.offsets(asking, count, earliest)
	}
	var ends []int64
	if err == nil {
		ends, err = s.offsets(asking, count, latest)
	}
	if err != nil {
		return fmt.Errorf("the offsets of topic %q: %w", s.Topic, err)
	}
	if starts != nil {
		if err := s.open(ctx, starts, ends); err != nil {
			return err
		}
	}
	for i, p := range s.partitions {
		p.reach(ends[i])
	}
	s.surveyed = time.Now()
	return nil
}

// describe returns the topic's number of partitions, and what tells it from an earlier one of its name.
func (s *source) describe(ctx context.Context) (count int, id string, _ error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &s.Topic}}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return 0, "", err
	} else if len(response.Topics) != 1 {
		return 0, "", kerr.UnknownTopicOrPartition
	}
	topic := response.Topics[0]
	if topic.TopicID != [16]byte{} { // before Kafka 2.8 there is none
		id = hex.EncodeToString(topic.TopicID[:])
	}
	return len(topic.Partitions), id, kerr.ErrorForCode(topic.ErrorCode)
}

// offsets returns that of each partition at a time. The latest is where the oldest open transaction begins, if there is one.
func (s *source) offsets(ctx context.Context, count int, at int64) ([]int64, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel, request.Topics = 1, []kmsg.ListOffsetsRequestTopic{{Topic: s.Topic}}
	for number := range int32(count) {
		p := kmsg.NewListOffsetsRequestTopicPartition()
		p.Partition, p.Timestamp = number, at
		request.Topics[0].Partitions = append(request.Topics[0].Partitions, p)
	}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return nil, err
	}
	offsets := make([]int64, count)
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return nil, fmt.Errorf("partition %d: %w", p.Partition, err)
			}
			offsets[p.Partition] = p.Offset
		}
	}
	return offsets, nil
}

// open starts to read the partitions that are new to this run. One that is new to the source is read from its start, except
// at the very first, when that is a matter of choice.
func (s *source) open(ctx context.Context, starts, ends []int64) error {
	known := len(s.partitions)
	err := s.session.Transact(ctx, func() error {
		first, err := s.session.Note(s.post.Relation.ID, s.note(0))
		for number := known; number < len(ends) && err == nil; number++ {
			p := &partition{number: int32(number), committed: position{starts[number], -1}}
			if first == "" && s.Latest {
				p.committed.offset = ends[number]
			}
			s.partitions, err = append(s.partitions, p), s.recall(p, starts[number], ends[number])
		}
		if err != nil {
			return err
		}
		return ledger.Advance(s.session, s.post.Relation, 0, s.progress())
	})
	if err != nil {
		return err
	}
	from := map[int32]kgo.Offset{}
	for _, p := range s.partitions[known:] {
		p.fetched, from[p.number] = p.committed.offset, kgo.NoResetOffset().At(p.committed.offset).WithEpoch(p.committed.epoch)
	}
	s.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{s.Topic: from})
	return nil
}

// A partition's note has its position, and the ID of the topic that it is in.
const noteFormat = "%d %d #%s"

func (s *source) note(partition int32) string { return fmt.Sprintf("offset %s/%d", s.Topic, partition) }

// recall gives a partition its noted position, if it has one, and checks that Kafka can go on from there.
func (s *source) recall(p *partition, start, end int64) error {
	text, err := s.session.Note(s.post.Relation.ID, s.note(p.number))
	if err != nil {
		return err
	} else if text == "" {
		return s.advance(p, p.committed)
	}
	numbers, id, _ := strings.Cut(text, " #")
	if _, err := fmt.Sscan(numbers, &p.committed.offset, &p.committed.epoch); err != nil {
		return err
	}
	switch offset := p.committed.offset; {
	case id != "" && id != s.topicID:
		return s.bridge(p, start, "the topic has been deleted and created again")
	case offset < start:
		return s.bridge(p, start, fmt.Sprintf("Kafka has deleted the messages before offset %d unread", start))
	case offset > end:
		return s.bridge(p, end, fmt.Sprintf("the partition now ends at offset %d", end))
	}
	return nil
}

// bridge moves a partition past a gap, which it notes as a dead letter, if the source may.
func (s *source) bridge(p *partition, to int64, why string) error {
	if !s.SkipGap {
		return fmt.Errorf("offset %d of topic %q, partition %d, is out of range: %s; to go on from offset %d, set out_of_range = 'skip'",
			p.committed.offset, s.Topic, p.number, why, to)
	}
	letter := ledger.Letter{
		Code: kerr.OffsetOutOfRange.Message, Error: fmt.Sprintf("%s; reading goes on from offset %d", why, to),
		Origin: s.origin(p.number, p.committed.offset),
	}
	s.post.Logger.Warn("an offset is out of range", "origin", letter.Origin, "reason", letter.Error)
	if err := ledger.Bury(s.session, s.post.Relation, letter); err != nil {
		return err
	}
	return s.advance(p, position{to, -1})
}

// skip is bridge in a transaction of its own.
func (s *source) skip(ctx context.Context, p *partition, to int64, why string) error {
	return s.session.Transact(ctx, func() error { return s.bridge(p, to, why) })
}

// advance notes a position in the transaction. If that then fails, the run ends.
func (s *source) advance(p *partition, to position) error {
	p.committed = to
	return s.session.SetNote(s.post.Relation.ID, s.note(p.number), fmt.Sprintf(noteFormat, to.offset, to.epoch, s.topicID))
}

func (s *source) origin(partition int32, offset int64) string {
	return fmt.Sprintf("%s/%d@%d", s.Topic, partition, offset)
}

// maxShown is how many partitions' offsets fit a line of heddle.connectors, which every commit writes.
const maxShown = 32

func (s *source) progress() string {
	var offsets []string
	for _, p := range s.partitions[:min(len(s.partitions), maxShown)] {
		offsets = append(offsets, fmt.Sprintf("%d@%d", p.number, p.committed.offset))
	}
	if len(s.partitions) > maxShown {
		offsets = append(offsets, "…")
	}
	return strings.Join(offsets, " ")
}
