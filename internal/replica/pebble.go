package replica

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/wal"
	"github.com/hashicorp/raft"
)

const (
	// memtableBytes is small because the log is hardly ever read: a memtable only sets the size of a write-ahead file.
	memtableBytes = 2 << 20
	// maxMemtables lets a large commit go on being written while its start is flushed.
	maxMemtables = 4
	// cacheBytes is mostly taken by the usual two memtables. The rest serves replay, which reads in order.
	cacheBytes = 3 * memtableBytes
	// openFiles leaves the process's descriptors to its connections.
	openFiles = 100
	// A partition that is seldom written leaves a crumb of a table at each flush that the others cause.
	crumbBytes = 32 << 10
	maxCrumbs  = 64
)

// store is the Pebble that holds the logs of all partitions on a node, so that they share their syncs.
type store struct {
	db        *pebble.DB
	directory *directory
	fuse      *fuse

	mu           sync.Mutex
	logs         map[int]*logStore // of partition 0, and of those of which the node holds a copy
	incarnations map[int]uint64    // of the last copy that it was given of each
}

// openLog opens the store, and returns partition 0's log. Each log must go on from its checkpoint, if there is one. In
// a cluster it may end before a checkpoint that the owner sent, or disagree with it, and is then of no more use.
func openLog(directory *directory, fuse *fuse, checkpoints *checkpointStore, clustered bool) (*logStore, error) {
	s := &store{directory: directory, fuse: fuse, incarnations: map[int]uint64{}}
	s.logs = map[int]*logStore{0: {store: s, checkpoints: checkpoints}}
	var err error
	if directory.identity.LastIndex > 0 {
		err = s.verify(clustered)
	} else {
		// The first Open never finished, so nothing was acknowledged.
		err = diskError(cmp.Or(directory.fs.RemoveAll(s.path()), makeDirectory(directory.fs, s.path())))
	}
	if err != nil {
		return nil, err
	}
	if s.db, err = pebble.Open(s.path(), s.options()); err != nil {
		return nil, diskError(err)
	}
	for _, l := range s.all() {
		var entry raft.Log
		checkpoint := l.checkpoints.newest()
		if last := l.last.Load(); last < checkpoint.Index || l.GetLog(checkpoint.Index, &entry) == nil && entry.Term != checkpoint.Term {
			_ = l.DeleteRange(l.first.Load(), last) // a failure blows the fuse
		}
	}
	for partition := range s.incarnations {
		if s.logs[partition] == nil {
			_ = s.newLog(partition).checkpoints.remove() // a crash may have left it; it is removed again before it could be read
		}
	}
	return s.logs[0], nil
}

func (s *store) newLog(partition int) *logStore {
	return &logStore{store: s, partition: partition, checkpoints: &checkpointStore{directory: s.directory, partition: partition}}
}

// all returns the logs in order of partition.
func (s *store) all() []*logStore {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.SortedFunc(maps.Values(s.logs), func(a, b *logStore) int { return a.partition - b.partition })
}

func (s *store) path() string { return s.directory.join(logName) }

func (s *store) options() *pebble.Options {
	options := &pebble.Options{
		FS:                          fusedFS{s.directory.fs, s.fuse},
		Logger:                      pebbleLogger{s.fuse},
		FormatMajorVersion:          pebble.FormatValueSeparation, // older ones take damage in a WAL for its end
		MemTableSize:                memtableBytes,
		MemTableStopWritesThreshold: maxMemtables,
		CacheSize:                   cacheBytes,
		MaxOpenFiles:                openFiles,
		DisableAutomaticCompactions: true,
		DisableTableStats:           true,
		L0StopWritesThreshold:       math.MaxInt32,
		EventListener: &pebble.EventListener{
			BackgroundError: func(err error) { _ = s.fuse.blow(s.readError(err)) },
			DataCorruption: func(info pebble.DataCorruptionInfo) {
				_ = s.fuse.blow(damaged("the file %s is damaged: %v", info.Path, info.Details))
			},
			WALCreated: s.markWAL,
		},
	}
	options.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	options.Experimental.SpanPolicyFunc = func(start []byte) (pebble.SpanPolicy, []byte, error) {
		return pebble.SpanPolicy{}, partitionKey(partitionOfKey(start) + 1), nil // no table holds two partitions
	}
	return options
}

// compact gives back the space of what has been deleted from a partition, and merges any partition's crumbs. There is no
// other compaction: entries are written once, in order, and none is worth moving before it dies.
func (s *store) compact(partition int) error {
	levels, err := s.db.SSTables()
	if err != nil {
		return err
	}
	crumbs := map[int]int{partition: maxCrumbs}
	for _, table := range levels[0] {
		if table.Size < crumbBytes {
			crumbs[partitionOfKey(table.Smallest.UserKey)]++
		}
	}
	for partition, count := range crumbs {
		if count >= maxCrumbs {
			err = cmp.Or(err, s.db.Compact(context.Background(), partitionKey(partition), append(partitionKey(partition), 0xff), false))
		}
	}
	return err
}

// write makes a change, and returns nil only if it really reached the disk.
func (s *store) write(change func() error) error {
	_ = s.fuse.attempt(func() error { return contain(change) })
	return s.fuse.err()
}

// mark notes in the directory's identity how far the logs reach.
func (s *store) mark() error { return s.witness(func(id *identity) { id.LastIndex = 1 }) }

// markWAL notes a new write-ahead file there, before anything is written to it.
func (s *store) markWAL(info pebble.WALCreateInfo) {
	_ = s.witness(func(id *identity) { id.NewestWAL = uint64(info.FileNum) })
}

func (s *store) witness(change func(*identity)) error {
	return s.write(func() error {
		return s.directory.update(func(id *identity) {
			change(id)
			logs := s.all()
			id.LastIndex, id.Copies = max(logs[0].last.Load(), min(id.LastIndex, 1)), nil
			for _, l := range logs[1:] {
				id.Copies = append(id.Copies, reach{uint32(l.partition), l.last.Load()})
			}
		})
	})
}

// close leaves its failure, if any, in the fuse.
func (s *store) close() {
	_ = s.mark()
	for _, l := range s.all() {
		l.retire()
	}
	if err := contain(s.db.Close); err != nil {
		_ = s.fuse.blow(diskError(err))
	}
}

// verify reads all logs and checkpoints, changing nothing, to see that no part of them is damaged or missing.
func (s *store) verify(clustered bool) error {
	witness := s.directory.identity
	names, err := s.directory.fs.List(s.path())
	if err != nil {
		return s.readError(err)
	}
	if !slices.ContainsFunc(names, func(name string) bool {
		number, _, ok := wal.ParseLogFilename(name)
		return ok && uint64(number) >= witness.NewestWAL
	}) {
		return damaged("the file %s is missing", s.directory.fs.PathJoin(s.path(), fmt.Sprintf("%06d.log", witness.NewestWAL)))
	}
	if err := contain(s.scan); err != nil {
		return s.readError(err)
	}
	reached := map[int]uint64{0: witness.LastIndex}
	for _, held := range witness.Copies {
		if reached[int(held.Partition)] = held.LastIndex; s.logs[int(held.Partition)] == nil {
			return damaged("the log in %s is damaged: partition %d is missing from it", s.path(), held.Partition)
		}
	}
	for _, l := range s.all() {
		if err := l.verify(reached[l.partition], clustered); err != nil {
			return err
		}
	}
	return nil
}

func (s *logStore) verify(reached uint64, clustered bool) error {
	if s.partition > 0 { // partition 0's has been read
		if body, err := s.checkpoints.load(); err != nil {
			return err
		} else if body != nil {
			_ = body.Close()
		}
	}
	last, checkpointIndex := max(s.last.Load(), 1), s.checkpoints.newest().Index
	if !clustered {
		reached = max(reached, checkpointIndex)
	}
	if last < reached {
		return damaged("the log in %s is damaged: it ends at entry %d of partition %d, but had reached %d", s.path(), last, s.partition, reached)
	}
	if first := s.first.Load(); first > checkpointIndex+1 {
		return damaged("the file %s is missing or out of date, or the log has lost its start: nothing holds entries %d to %d",
			s.checkpoints.path(), checkpointIndex+1, first-1)
	}
	return nil
}

// scan finds the logs, the first and the last entry of each, and that all between are there.
func (s *store) scan() error {
	options := s.options()
	options.ReadOnly = true
	db, err := pebble.Open(s.path(), options)
	if err != nil {
		return err
	}
	defer db.Close()
	keys, err := db.NewIter(nil)
	if err != nil {
		return err
	}
	defer keys.Close()
	for keys.First(); keys.Valid(); keys.Next() {
		partition, kind, rest := partitionOfKey(keys.Key()), keys.Key()[partitionBytes], keys.Key()[partitionBytes+1:]
		if kind == variableKind && (string(rest) == copyVariable || string(rest) == droppedVariable) {
			if s.incarnations[partition] = binary.BigEndian.Uint64(keys.Value()); string(rest) == droppedVariable {
				continue
			}
		}
		if s.logs[partition] == nil {
			s.logs[partition] = s.newLog(partition)
		}
		if l := s.logs[partition]; kind == entryKind {
			index := binary.BigEndian.Uint64(rest)
			if previous := l.last.Swap(index); !l.first.CompareAndSwap(0, index) && index != previous+1 {
				return fmt.Errorf("entries %d to %d of partition %d are missing", previous+1, index-1, partition)
			}
		}
	}
	return keys.Error()
}

// readError says why Pebble could not read the log. Unless the system refused, what it read was wrong.
func (s *store) readError(err error) error {
	if _, refused := errors.AsType[syscall.Errno](err); refused && !errors.Is(err, os.ErrNotExist) {
		return diskError(err)
	}
	return damaged("the log in %s is damaged: %v", s.path(), err)
}

// pebbleLogger blows the fuse where Pebble would end the process. Pebble's other messages are about its routine.
type pebbleLogger struct{ fuse *fuse }

func (pebbleLogger) Infof(string, ...any)  {}
func (pebbleLogger) Errorf(string, ...any) {}

func (l pebbleLogger) Fatalf(format string, args ...any) {
	_ = l.fuse.blow(diskError(fmt.Errorf(format, args...)))
}
