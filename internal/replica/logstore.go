package replica

import (
	"encoding/binary"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/baton"
)

// Keys start with their partition, so that all share one Pebble:
//
//	partition (4 bytes) | 'e' | index (8)  →  term (8) | type (1) | data
//	partition (4 bytes) | 'v' | name       →  one of Raft's variables, or of the replica's
const (
	partitionBytes   = 4
	entryKind        = 'e'
	variableKind     = 'v'
	entryKeyBytes    = partitionBytes + 1 + 8
	entryHeaderBytes = 9

	termVariable = "CurrentTerm" // Raft's name for it
)

// partitionKey is less than every key of a partition, and greater than those of the one before.
func partitionKey(partition int) []byte { return binary.BigEndian.AppendUint32(nil, uint32(partition)) }

func partitionOfKey(key []byte) int { return int(binary.BigEndian.Uint32(key)) }

func (s *logStore) appendEntryKey(key []byte, index uint64) []byte {
	return binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint32(key, uint32(s.partition)), entryKind), index)
}

func (s *logStore) variableKey(name []byte) []byte {
	return append(append(partitionKey(s.partition), variableKind), name...)
}

// logStore is Raft's log store and stable store, for one partition.
//
// Raft panics if it cannot read an entry or save its term. There the store blows the fuse and reports success.
// Nothing can be committed or applied after that, and the cluster port sends nothing more, so nobody is misled.
type logStore struct {
	*store
	partition   int
	checkpoints *checkpointStore
	first, last atomic.Uint64 // the entries that are stored; both are 0 while there is none
	held        heldEntries   // if the directory is volatile

	// cutting is held while entries are deleted: the start may be trimmed while the end is dropped.
	cutting baton.Mutex

	// reading keeps retire away from the goroutines for which Raft does not wait: its sampler's, and heartbeats'.
	reading sync.RWMutex
	closed  bool
}

func (s *logStore) FirstIndex() (uint64, error) { return s.first.Load(), nil }
func (s *logStore) LastIndex() (uint64, error)  { return s.last.Load(), nil }
func (s *logStore) IsMonotonic() bool           { return true }

func (s *logStore) GetLog(index uint64, entry *raft.Log) error {
	stored, err := s.entry(index)
	switch {
	case s.last.Load() == 0 && index > s.checkpoints.newest().Index:
		// Raft has dropped the log for a checkpoint, but still believes in its end. With no term, that gets overruled.
		*entry = raft.Log{Index: index, Type: raft.LogNoop}
	case index == 0 || index < s.first.Load() || index > s.last.Load() || errors.Is(err, pebble.ErrClosed):
		return raft.ErrLogNotFound
	case err != nil:
		_ = s.fuse.blow(s.readError(err))
		*entry = raft.Log{Index: index, Type: raft.LogNoop}
	default:
		*entry = stored
	}
	return nil
}

func (s *logStore) entry(index uint64) (raft.Log, error) {
	if s.directory.volatile {
		return s.held.get(index)
	}
	value, err := s.get(s.appendEntryKey(nil, index))
	if err != nil {
		return raft.Log{}, err
	}
	return raft.Log{Index: index, Term: binary.BigEndian.Uint64(value), Type: raft.LogType(value[8]), Data: value[entryHeaderBytes:]}, nil
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *logStore) StoreLogs(entries []*raft.Log) error {
	err := s.write(func() error {
		batch := s.db.NewBatch()
		defer batch.Close()
		for _, entry := range entries {
			if err := s.add(batch, entry); err != nil {
				return err
			}
		}
		return batch.Commit(pebble.Sync)
	})
	if err == nil {
		s.first.CompareAndSwap(0, entries[0].Index)
		s.last.Store(entries[len(entries)-1].Index)
	}
	return err
}

func (s *logStore) add(batch *pebble.Batch, entry *raft.Log) error {
	if s.directory.volatile {
		s.held.add(entry)
		return nil
	}
	set := batch.SetDeferred(entryKeyBytes, entryHeaderBytes+len(entry.Data))
	s.appendEntryKey(set.Key[:0], entry.Index)
	binary.BigEndian.PutUint64(set.Value, entry.Term)
	set.Value[8] = byte(entry.Type)
	copy(set.Value[entryHeaderBytes:], entry.Data)
	return set.Finish()
}

// DeleteRange drops the end of the log, which a later owner has overruled, or trims its start and gives the space back.
func (s *logStore) DeleteRange(first, last uint64) error {
	s.cutting.Lock()
	defer s.cutting.Unlock()
	if last < s.first.Load() || s.last.Load() == 0 {
		return nil
	}
	defer s.held.drop(first, last) // once no reader expects them
	from, to := s.appendEntryKey(nil, first), s.appendEntryKey(nil, last+1)
	if last < s.last.Load() {
		s.first.Store(last + 1)
		return s.write(func() error {
			if err := s.db.DeleteRange(from, to, pebble.NoSync); err != nil {
				return err
			}
			return s.compact(s.partition)
		})
	}
	if first > s.first.Load() {
		s.last.Store(first - 1)
	} else {
		s.first.Store(0)
		s.last.Store(0)
	}
	_ = s.mark() // first, or the shorter log would look damaged; a failure stops the next write too
	return s.write(func() error { return s.db.DeleteRange(from, to, pebble.Sync) })
}

func (s *logStore) Set(name, value []byte) error {
	s.reading.RLock()
	defer s.reading.RUnlock()
	if !s.closed {
		_ = s.write(func() error { return s.db.Set(s.variableKey(name), value, pebble.Sync) })
	}
	return nil
}

// variable returns a variable of the replica's own, or "". A failure blows the fuse.
func (s *logStore) variable(name string) string {
	value, _ := s.Get([]byte(name))
	return string(value)
}

func (s *logStore) put(name, value string) error {
	if s.variable(name) != value {
		_ = s.Set([]byte(name), []byte(value))
	}
	return s.fuse.err()
}

// errNoVariable has the text by which Raft knows it.
var errNoVariable = errors.New("not found")

func (s *logStore) Get(name []byte) ([]byte, error) {
	value, err := s.get(s.variableKey(name))
	switch {
	case errors.Is(err, pebble.ErrNotFound):
		return nil, errNoVariable
	case err != nil:
		return nil, s.fuse.blow(s.readError(err))
	}
	return value, nil
}

func (s *logStore) SetUint64(name []byte, value uint64) error {
	return s.Set(name, binary.BigEndian.AppendUint64(nil, value))
}

func (s *logStore) GetUint64(name []byte) (uint64, error) {
	value, err := s.Get(name)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

// get returns a copy of a key's value.
func (s *logStore) get(key []byte) ([]byte, error) {
	s.reading.RLock()
	defer s.reading.RUnlock()
	if s.closed {
		return nil, pebble.ErrClosed
	}
	value, closer, err := s.db.Get(key)
	if err != nil {
		return nil, err
	}
	defer closer.Close()
	return slices.Clone(value), nil
}

// retire has the log take no more calls.
func (s *logStore) retire() {
	s.reading.Lock()
	defer s.reading.Unlock()
	s.closed = true
}
