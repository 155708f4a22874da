package sink

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/heddledb/heddle/internal/feed"
)

// sweep goes before the fresh result that follows a reset, at the front of what is held. The deletes that the queue has lost
// are known only to the topic, so it sends a tombstone for each key that is alive there and not in the result. Doing that
// again changes nothing, so it needs no receipt.
func (p *producer) sweep(ctx context.Context) error {
	alive, err := p.aliveKeys(ctx)
	if err != nil {
		return fmt.Errorf("the queue has expired, and topic %s cannot be read for the keys to delete: %w", p.Topic, err)
	}
	for _, c := range p.held[1:] {
		if c.op == feed.Commit {
			break
		}
		delete(alive, string(p.keyObject(c.row)))
	}
	for keys := range slices.Chunk(slices.Sorted(maps.Keys(alive)), p.Rows) {
		var tombstones []*kgo.Record
		for _, key := range keys {
			tombstones = append(tombstones, &kgo.Record{Key: []byte(key), Headers: p.headers(change{op: feed.Delete, position: p.held[0].position})})
		}
		if _, err := p.send(ctx, tombstones, nil); err != nil {
			return err
		}
	}
	return nil
}

// aliveKeys reads the topic, and returns the keys whose last message is a row from this sink.
func (p *producer) aliveKeys(ctx context.Context) (map[string]bool, error) {
	ends := map[int32]int64{} // of the partitions that are still to be read
	from := map[int32]kgo.Offset{}
	err := p.within(ctx, func(ctx context.Context) error {
		admin := kadm.NewClient(p.client)
		first, err := admin.ListStartOffsets(ctx, p.Topic)
		if err = cmp.Or(err, first.Error()); err != nil {
			return err
		}
		last, err := admin.ListEndOffsets(ctx, p.Topic)
		for partition, end := range last[p.Topic] {
			if end.Offset > first[p.Topic][partition].Offset {
				ends[partition], from[partition] = end.Offset, kgo.NewOffset().AtStart()
			}
		}
		return cmp.Or(err, last.Error())
	})
	if err != nil || len(ends) == 0 {
		return nil, err
	}
	reader, err := kgo.NewClient(append(slices.Clone(p.Client), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic: from}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())...) // one of which may be the last
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	alive, name := map[string]bool{}, p.name()
	isOwn := func(h kgo.RecordHeader) bool { return h.Key == sinkHeader && string(h.Value) == name }
	for len(ends) > 0 {
		limited, cancel := context.WithTimeout(ctx, p.Timeout)
		fetches := reader.PollFetches(limited)
		if cancel(); fetches.Err() != nil {
			return nil, fetches.Err()
		}
		for record := range fetches.RecordsAll() {
			if record.Offset+1 >= ends[record.Partition] {
				delete(ends, record.Partition)
			}
			if record.Value != nil && slices.ContainsFunc(record.Headers, isOwn) {
				alive[string(record.Key)] = true
			} else if !record.Attrs.IsControl() {
				delete(alive, string(record.Key))
			}
		}
	}
	return alive, nil
}
