package kafkasource

import (
	"slices"
	"time"
)

const (
	// maxQueueBytes is how much of a partition waits for the others before its fetches pause.
	maxQueueBytes = 2 << 20
	// maxBatch and maxBatchBytes bound a transaction: enough to share a sync among many, and brief for whoever waits for its locks.
	maxBatch      = 2048
	maxBatchBytes = 4 << 20
	// maxBarren is how long a partition is waited for that gives nothing, though its broker answers and says that it has more.
	// Its last offsets may have been compacted away or aborted.
	maxBarren = 30 * time.Second
)

// partition is one of the topic's, and what has been fetched from it and not yet written.
type partition struct {
	number    int32
	committed position
	queue     []*message
	bytes     int // in the queue

	fetched int64     // the offset after the last that has been queued
	end     int64     // that after the last that can be read, as of the latest survey
	awaited time.Time // since when it has been behind and given nothing
}

// position is the offset of the next message, and the leader epoch of the one before, by which Kafka tells whether its log
// is still the one that was read. That is -1 if it is not known.
type position struct {
	offset int64
	epoch  int32
}

func (p *partition) add(m *message) {
	p.queue, p.bytes, p.fetched, p.awaited = append(p.queue, m), p.bytes+m.size(), m.Offset+1, time.Now()
}

func (p *partition) reach(end int64) {
	if p.fetched >= p.end {
		p.awaited = time.Now()
	} else if len(p.queue) == 0 && time.Since(p.awaited) > maxBarren {
		p.fetched, p.awaited = p.end, time.Now()
	}
	p.end = end
}

func (p *partition) behind() bool { return p.fetched < p.end }

func (s *source) caughtUp() bool {
	return !slices.ContainsFunc(s.partitions, func(p *partition) bool { return len(p.queue) > 0 || p.behind() })
}

// merging reports whether the partitions must keep in step. A stream has one watermark, so the backlog of one partition would
// make that of the next late.
func (s *source) merging() bool { return s.Relation.Timing.Slot != 0 && len(s.partitions) > 1 }

// take returns the next messages, the earliest first, and those of each partition in their order. When merging it stops at a
// partition that has more to come. One that has not was seen to be so after all that is queued had been fetched.
func (s *source) take() (batch []*message) {
	if s.merging() && slices.ContainsFunc(s.partitions, func(p *partition) bool { return len(p.queue) == 0 && p.behind() }) {
		return nil
	}
	for bytes := 0; len(batch) < maxBatch && bytes < maxBatchBytes; {
		var first *partition
		for _, p := range s.partitions {
			if len(p.queue) > 0 && (first == nil || p.queue[0].at < first.queue[0].at) {
				first = p
			}
		}
		if first == nil {
			break
		}
		m := first.queue[0]
		first.queue[0], first.queue, first.bytes = nil, first.queue[1:], first.bytes-m.size()
		batch, bytes = append(batch, m), bytes+m.size()
		if len(first.queue) == 0 {
			if first.awaited = time.Now(); s.merging() && first.behind() {
				break
			}
		}
	}
	return batch
}
