package overflow

import (
	"context"
	"math"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/heddledb/heddle/internal/bell"
	"github.com/heddledb/heddle/internal/shelf"
)

const (
	// deadShare says that a compaction is due when what has been deleted since the last is a quarter of what remains.
	deadShare = 4
	// reclaimPeriod gathers into one batch what a collection frees.
	reclaimPeriod = 500 * time.Millisecond
)

// Free implements shelf.Disk.
func (s *Store) Free(p shelf.Place) {
	s.freeing.Lock()
	defer s.freeing.Unlock()
	s.freed = append(s.freed, p)
}

// reclaim deletes what has been freed, until ctx ends. Pebble learns that a value is garbage only when it compacts the
// delete with the key, which by itself it would put off until more was written.
func (s *Store) reclaim(ctx context.Context) {
	var deadBytes int64
	for {
		if bell.Sleep(ctx, reclaimPeriod) != nil {
			return
		}
		deleted, err := s.deleteFreed()
		deadBytes += deleted
		if live := s.liveBytes.Add(-deleted); err == nil && deadBytes > max(live/deadShare, int64(s.config.BufferBytes)) {
			deadBytes, err = 0, s.db.Compact(ctx, appendKey(nil, 0), appendKey(nil, math.MaxUint64), false)
		}
		if err != nil && ctx.Err() == nil {
			s.report("the space of rows that have overflowed cannot be reclaimed", err)
		}
	}
}

func (s *Store) deleteFreed() (bytes int64, err error) {
	s.freeing.Lock()
	freed := s.freed
	s.freed = nil
	s.freeing.Unlock()
	if len(freed) == 0 {
		return 0, nil
	}
	batch := s.db.NewBatch()
	defer batch.Close()
	var key [8]byte
	for _, p := range freed {
		if err := batch.Delete(appendKey(key[:0], p.Key), nil); err != nil {
			return 0, err
		}
		bytes += int64(p.Bytes)
	}
	return bytes, batch.Commit(pebble.NoSync)
}
