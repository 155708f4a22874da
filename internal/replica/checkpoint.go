package replica

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/baton"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// A checkpoint is a sealed file. Its body is one line of JSON that places it in the log, and then the applier's
// snapshot. Each replaces the one before, so there is no older one to fall back to by mistake.
const (
	checkpointVersion = 1
	checkpointSuffix  = ".checkpoint"
)

func checkpointName(partition int) string {
	return "partition-" + strconv.Itoa(partition) + checkpointSuffix
}

// checkpointStore is Raft's snapshot store.
type checkpointStore struct {
	directory *directory
	partition int
	life      context.Context

	writing baton.Mutex // held from Create to the end of its sink: the owner may send one while this node takes its own
	latest  atomic.Pointer[raft.SnapshotMeta]
	failure atomic.Pointer[sqlerr.Error] // of the last one that failed, since Raft keeps only the text of an error
	held    atomic.Pointer[heldCheckpoint]
}

// checkpointFile is a checkpoint that is being written.
type checkpointFile interface {
	io.Writer
	commit() error
	discard()
}

func (s *checkpointStore) createFile() (checkpointFile, error) {
	if s.directory.volatile {
		return &heldCheckpoint{store: s}, nil
	}
	return createSealed(s.directory.fs, s.path(), checkpointVersion)
}

func (s *checkpointStore) openFile(name string) (*sealedReader, error) {
	if held := s.held.Load(); held != nil {
		return held.open()
	}
	return openSealed(s.directory.fs, s.directory.join(name), checkpointVersion)
}

func (s *checkpointStore) path() string { return s.directory.join(checkpointName(s.partition)) }

// newest describes the checkpoint. Its Index is 0 if there is none.
func (s *checkpointStore) newest() raft.SnapshotMeta {
	if meta := s.latest.Load(); meta != nil {
		return *meta
	}
	return raft.SnapshotMeta{}
}

// load checks the checkpoint and returns its body, or nil if there is none.
func (s *checkpointStore) load() (io.ReadCloser, error) {
	if _, err := s.directory.fs.Stat(s.path()); errors.Is(err, os.ErrNotExist) && s.held.Load() == nil {
		return nil, nil
	}
	meta, body, err := s.Open(checkpointName(s.partition))
	s.latest.Store(meta)
	return body, err
}

// remove deletes the checkpoint, if there is one.
func (s *checkpointStore) remove() error {
	if err := s.directory.fs.Remove(s.path()); errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return diskError(err)
	}
	return syncDirectory(s.directory.fs, s.directory.path)
}

// List implements raft.SnapshotStore.
func (s *checkpointStore) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.newest(); meta.Index > 0 {
		return []*raft.SnapshotMeta{&meta}, nil
	}
	return nil, nil
}

// Open implements raft.SnapshotStore.
func (s *checkpointStore) Open(name string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	file, err := s.openFile(name)
	if err != nil {
		return nil, nil, err
	}
	meta := new(raft.SnapshotMeta)
	line, err := file.ReadBytes('\n')
	if err := cmp.Or(err, json.Unmarshal(line, meta)); err != nil {
		_ = file.Close()
		return nil, nil, diskError(err)
	}
	meta.Size = file.bodyBytes - int64(len(line))
	return meta, file, nil
}

// Create implements raft.SnapshotStore.
func (s *checkpointStore) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	s.writing.Lock()
	if index < s.newest().Index {
		s.writing.Unlock()
		return nil, errors.New("a later checkpoint has arrived")
	}
	file, err := s.createFile()
	if err != nil {
		s.writing.Unlock()
		s.failure.Store(sqlerr.From(err))
		return nil, err
	}
	meta := raft.SnapshotMeta{
		Version: version, ID: checkpointName(s.partition), Index: index, Term: term,
		Configuration: members, ConfigurationIndex: membersIndex,
	}
	_ = json.NewEncoder(file).Encode(meta) // commit reports a failure
	return &checkpointSink{store: s, file: file, meta: meta}, nil
}

// checkpointSink is ended by one call of Close or Cancel.
type checkpointSink struct {
	store   *checkpointStore
	file    checkpointFile
	meta    raft.SnapshotMeta
	failure error
}

// fail keeps the first error, and returns it.
func (k *checkpointSink) fail(err error) error {
	if k.failure == nil && err != nil {
		k.failure = diskError(err)
		k.store.failure.Store(sqlerr.From(k.failure))
	}
	return k.failure
}

// Write leaves the disk's reserve alone, so that a checkpoint that does not fit cannot stop the log.
func (k *checkpointSink) Write(p []byte) (int, error) {
	if err := cmp.Or(context.Cause(k.store.life), k.store.directory.admit(int64(len(p)))); err != nil {
		return 0, k.fail(err)
	}
	n, err := k.file.Write(p)
	k.meta.Size += int64(n)
	return n, k.fail(err)
}

// Close commits the checkpoint, unless a write failed, whether or not the machine noticed.
func (k *checkpointSink) Close() error {
	defer k.store.writing.Unlock()
	if k.failure != nil {
		k.file.discard()
	} else if k.fail(k.file.commit()) == nil {
		k.store.latest.Store(&k.meta)
	}
	return k.failure
}

func (k *checkpointSink) Cancel() error {
	defer k.store.writing.Unlock()
	k.file.discard()
	return nil
}

func (k *checkpointSink) ID() string { return k.meta.ID }
