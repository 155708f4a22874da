package replica

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/wal"
	"github.com/hashicorp/raft"
)

const (
	// memtableBytes is small because the log is hardly ever read: a memtable only sets the size of a write-ahead file.
	memtableBytes = 2 << 20
	// cacheBytes is mostly taken by the two memtables. The rest serves replay, which reads in order.
	cacheBytes = 3 * memtableBytes
	// openFiles leaves the process's descriptors to its connections.
	openFiles = 100
)

// openLog opens the log, which must go on from the checkpoint, if there is one. In a cluster it may end before a
// checkpoint that the owner sent, or disagree with it, and is then of no more use.
func openLog(directory *directory, fuse *fuse, checkpoints *checkpointStore, clustered bool) (*logStore, error) {
	s, checkpoint := &logStore{directory: directory, checkpoints: checkpoints, fuse: fuse}, checkpoints.newest()
	var err error
	if directory.identity.LastIndex > 0 {
		err = s.verify(checkpoint.Index, clustered)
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
	var entry raft.Log
	if last := s.last.Load(); last < checkpoint.Index || s.GetLog(checkpoint.Index, &entry) == nil && entry.Term != checkpoint.Term {
		_ = s.DeleteRange(s.first.Load(), last) // a failure blows the fuse
	}
	return s, nil
}

func (s *logStore) path() string { return s.directory.join(logName) }

func (s *logStore) options() *pebble.Options {
	options := &pebble.Options{
		FS:                          fusedFS{s.directory.fs, s.fuse},
		Logger:                      pebbleLogger{s.fuse},
		FormatMajorVersion:          pebble.FormatValueSeparation, // older ones take damage in a WAL for its end
		MemTableSize:                memtableBytes,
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
	return options
}

// markWAL notes a new write-ahead file in the directory's identity, before anything is written to it.
func (s *logStore) markWAL(info pebble.WALCreateInfo) {
	_ = s.write(func() error {
		return s.directory.update(func(id *identity) {
			id.NewestWAL, id.LastIndex = uint64(info.FileNum), max(s.last.Load(), min(id.LastIndex, 1))
		})
	})
}

// verify reads the whole log, changing nothing, to see that no part of it is damaged or missing.
func (s *logStore) verify(checkpointIndex uint64, clustered bool) error {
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
	last, reached := max(s.last.Load(), 1), witness.LastIndex
	if !clustered {
		reached = max(reached, checkpointIndex)
	}
	if last < reached {
		return damaged("the log in %s is damaged: it ends at entry %d, but had reached %d", s.path(), last, reached)
	}
	if first := s.first.Load(); first > checkpointIndex+1 {
		return damaged("the file %s is missing or out of date, or the log has lost its start: nothing holds entries %d to %d",
			s.directory.join(checkpointName), checkpointIndex+1, first-1)
	}
	return nil
}

// scan finds the first and the last entry, and that all between are there.
func (s *logStore) scan() error {
	options := s.options()
	options.ReadOnly = true
	db, err := pebble.Open(s.path(), options)
	if err != nil {
		return err
	}
	defer db.Close()
	entries, err := db.NewIter(&pebble.IterOptions{
		LowerBound: appendEntryKey(nil, 0), UpperBound: appendEntryKey(nil, math.MaxUint64),
	})
	if err != nil {
		return err
	}
	defer entries.Close()
	for entries.First(); entries.Valid(); entries.Next() {
		index := binary.BigEndian.Uint64(entries.Key()[len(entryPrefix):])
		if previous := s.last.Swap(index); !s.first.CompareAndSwap(0, index) && index != previous+1 {
			return fmt.Errorf("entries %d to %d are missing", previous+1, index-1)
		}
	}
	return entries.Error()
}

// readError says why Pebble could not read the log. Unless the system refused, what it read was wrong.
func (s *logStore) readError(err error) error {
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
