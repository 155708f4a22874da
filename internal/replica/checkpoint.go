package replica

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"os"

	"github.com/hashicorp/raft"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// A checkpoint is a sealed file. Its body is one line of JSON that places it in the log, and then the applier's
// snapshot. Each replaces the one before, so there is no older one to fall back to by mistake.
const (
	checkpointVersion = 1
	checkpointName    = "partition-0.checkpoint"
)

// checkpointStore is Raft's snapshot store. One checkpoint is written at a time.
type checkpointStore struct {
	directory *directory
	closing   <-chan struct{}

	latest  raft.SnapshotMeta // Index is 0 if there is none
	failure error             // why the one being written failed
}

// restore gives the applier the checkpoint, if there is one.
func (s *checkpointStore) restore(applier *applier) error {
	path := s.directory.join(checkpointName)
	if _, err := s.directory.fs.Stat(path); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	meta, body, err := s.Open(checkpointName)
	if err != nil {
		return err
	}
	defer body.Close()
	if err := contain(func() error { return applier.Restore(body) }); err != nil {
		cause := *sqlerr.From(err)
		cause.Message = "could not restore " + path + ": " + cause.Message
		return &cause
	}
	s.latest = *meta
	applier.checkpointBytes.Store(meta.Size)
	return nil
}

// List implements raft.SnapshotStore.
func (s *checkpointStore) List() ([]*raft.SnapshotMeta, error) {
	if s.latest.Index == 0 {
		return nil, nil
	}
	return []*raft.SnapshotMeta{new(s.latest)}, nil
}

// Open implements raft.SnapshotStore.
func (s *checkpointStore) Open(name string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	file, err := openSealed(s.directory.fs, s.directory.join(name), checkpointVersion)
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
	file, err := createSealed(s.directory.fs, s.directory.join(checkpointName), checkpointVersion)
	if err != nil {
		return nil, s.fail(err)
	}
	meta := raft.SnapshotMeta{
		Version: version, ID: checkpointName, Index: index, Term: term,
		Configuration: members, ConfigurationIndex: membersIndex,
	}
	_ = json.NewEncoder(file).Encode(meta) // commit reports a failure
	return &checkpointSink{store: s, file: file, meta: meta}, nil
}

// fail keeps the first error of a checkpoint, and returns it.
func (s *checkpointStore) fail(err error) error {
	s.failure = cmp.Or(s.failure, diskError(err))
	return s.failure
}

type checkpointSink struct {
	store *checkpointStore
	file  *sealedWriter
	meta  raft.SnapshotMeta
}

// Write leaves the disk's reserve alone, so that a checkpoint that does not fit cannot stop the log.
func (k *checkpointSink) Write(p []byte) (int, error) {
	select {
	case <-k.store.closing:
		return 0, k.store.fail(errClosed)
	default:
	}
	if err := k.store.directory.admit(int64(len(p))); err != nil {
		return 0, k.store.fail(err)
	}
	n, err := k.file.Write(p)
	k.meta.Size += int64(n)
	return n, k.store.fail(err)
}

// Close commits the checkpoint, unless a write failed, whether or not the machine noticed.
func (k *checkpointSink) Close() error {
	if k.store.failure != nil {
		k.file.discard()
	} else if k.store.fail(k.file.commit()) == nil {
		k.store.latest = k.meta
	}
	return k.store.failure
}

func (k *checkpointSink) Cancel() error {
	k.file.discard()
	return nil
}

func (k *checkpointSink) ID() string { return k.meta.ID }
