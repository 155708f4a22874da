// Package kafkasource owns reading a Kafka topic of JSON messages into a table or a stream.
//
// It is in no consumer group. Each partition's offset is a note, which commits with the rows and the dead letters before it,
// so every message takes effect once.
package kafkasource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/ingest"
	"github.com/heddledb/heddle/internal/session"
)

// Config says what a source reads, and how.
type Config struct {
	Client  []kgo.Opt
	Topic   string
	Target  catalog.ID
	Reading ingest.Options
	Latest  bool // it leaves out what the topic holds when it is first reached
	SkipGap bool // it goes on after messages that Kafka has lost or deleted unread
}

const (
	// pulse is how often the brokers are asked about the topic, and so how soon a new partition or an outage is noticed.
	pulse = time.Second
	// fetchWait is how long a broker holds a fetch for more, during which a partition that has been resumed waits too.
	fetchWait = 250 * time.Millisecond
	// maxFetchBytes bounds a broker's answer, except that one batch of messages always comes whole.
	maxFetchBytes = 8 << 20
)

// errRestart has the source begin again from its committed offsets.
var errRestart = errors.New("the source must begin again")

// source is one run of a source, with one client.
type source struct {
	Config
	post    *session.Post
	session *session.Session
	client  *kgo.Client
	*decoder

	partitions []*partition // by number
	topicID    string
	surveyed   time.Time
}

// Run is the duty of a source.
func (c Config) Run(ctx context.Context, post *session.Post) error {
	own := post.Session()
	defer own.Close()
	for {
		if err := (&source{Config: c, post: post, session: own}).run(ctx); !errors.Is(err, errRestart) {
			return err
		}
		if bell.Sleep(ctx, fetchWait) != nil { // in case the cause lasts
			return ctx.Err()
		}
	}
}

func (s *source) run(ctx context.Context) (err error) {
	target := s.session.Catalog().Relation(s.Target)
	if target == nil { // the source has gone with it
		return errors.New("the target has been dropped")
	}
	s.decoder = newDecoder(s.session, target, s.Reading)
	if s.post.Notes()[catalog.StateNote] == "" { // a stream that has never had a source would count as quiet
		if err := s.vouch(ctx, true); err != nil {
			return err
		}
	}
	s.session.StopFeeding()

	s.client, err = kgo.NewClient(append(slices.Clone(s.Client),
		kgo.WithContext(ctx), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.KeepControlRecords(), // so that an offset gets past the end of a transaction
		kgo.FetchMaxWait(fetchWait), kgo.FetchMaxBytes(maxFetchBytes), kgo.MetadataMinAge(fetchWait), kgo.RequestRetries(2))...)
	if err != nil {
		return err
	}
	defer s.client.Close()
	if err = s.survey(ctx); err == nil {
		s.post.Report("running")
	}
	for err == nil {
		err = s.step(ctx)
	}
	return err
}

// step writes what is ready, or else waits a while for more.
func (s *source) step(ctx context.Context) error {
	if !s.Current() {
		return errRestart
	} else if batch := s.take(); len(batch) > 0 {
		return s.write(ctx, batch)
	}
	fetched, err := s.fetch(ctx)
	if err == nil && (time.Since(s.surveyed) >= pulse || fetched && s.merging()) {
		err = s.survey(ctx)
	}
	if err != nil || fetched {
		return err
	}
	return s.vouch(ctx, s.caughtUp())
}

// vouch says whether the silence of a stream with event time means that nothing has happened.
func (s *source) vouch(ctx context.Context, caughtUp bool) error {
	if s.Relation.Timing.Slot == 0 {
		return nil
	} else if !caughtUp {
		s.session.StopFeeding()
		return nil
	}
	return s.session.Transact(ctx, func() error { return s.session.Feed(s.Target) })
}

// fetch queues what the brokers give within a pulse, and reports whether there was any.
func (s *source) fetch(ctx context.Context) (fetched bool, _ error) {
	var full, other []int32
	for _, p := range s.partitions {
		if p.bytes >= maxQueueBytes {
			full = append(full, p.number)
		} else {
			other = append(other, p.number)
		}
	}
	s.client.ResumeFetchPartitions(map[string][]int32{s.Topic: other})
	if full != nil {
		s.client.PauseFetchPartitions(map[string][]int32{s.Topic: full})
	}

	brief, cancel := context.WithTimeout(ctx, pulse)
	defer cancel()
	fetches := s.client.PollFetches(brief)
	for _, failure := range fetches.Errors() {
		if err := s.explain(ctx, failure); err != nil {
			return false, err
		}
	}
	for record := range fetches.RecordsAll() {
		p := s.partitions[record.Partition]
		if record.Offset < p.fetched { // the client has gone back by itself
			return false, errRestart
		}
		p.add(s.decode(record))
		fetched = true
	}
	return fetched, ctx.Err()
}

// explain returns what a failure of a fetch means for the source, or nil if it is only that the wait is over.
func (s *source) explain(ctx context.Context, failure kgo.FetchError) error {
	switch loss, lost := errors.AsType[*kgo.ErrDataLoss](failure.Err); {
	case errors.Is(failure.Err, context.DeadlineExceeded):
		return nil
	case lost && s.partitions[failure.Partition].committed.offset <= loss.ResetTo: // what was lost had not been written yet
		return errRestart
	case lost:
		p := s.partitions[failure.Partition]
		if err := s.skip(ctx, p, loss.ResetTo, fmt.Sprintf("Kafka has lost the messages from offset %d on", loss.ResetTo)); err != nil {
			return err
		}
		return errRestart
	case errors.Is(failure.Err, kerr.OffsetOutOfRange) && s.SkipGap:
		return errRestart
	}
	return fmt.Errorf("fetching partition %d of topic %q: %w", failure.Partition, s.Topic, failure.Err)
}
