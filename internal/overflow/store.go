// Package overflow owns the disk of a shelf: a Pebble store for rows and window contents that have left memory. It is
// scratch space. It has no write-ahead log, is never opened twice, and all that it holds can be made again from the log.
package overflow

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Config says where a store is, and what it may use.
type Config struct {
	Dir    string       // the data directory, within which it makes its own; empty is the system's temporary one
	FS     vfs.FS       // of Dir; nil is the operating system's
	Logger *slog.Logger // nil discards
	// BufferBytes is how much it gathers before it writes a file. It takes eight times that in memory.
	BufferBytes int
}

const (
	dirName = "overflow"
	// reserveBytes is the space that it leaves free, which is more than the log needs to go on taking deletes.
	reserveBytes = 64 << 20
	// reportPeriod spaces the messages about a disk that keeps failing.
	reportPeriod = 10 * time.Second
)

// Store implements shelf.Disk. It touches no file until its first Write, by when Dir must be this process's alone.
type Store struct {
	config   Config
	reported atomic.Int64 // when an error was last logged
	failures chan error   // of Pebble's work in the background

	mu     sync.RWMutex // is held for writing only to open and close
	db     *pebble.DB
	path   string
	closed bool

	writing   sync.Mutex      // is taken before mu, and guards the next three
	unflushed int             // bytes
	flushed   <-chan struct{} // of the last flush that was asked for; nil once that has ended
	stuck     error           // why it has not

	liveBytes  atomic.Int64
	freeing    sync.Mutex
	freed      []shelf.Place
	stop       context.CancelFunc
	background sync.WaitGroup
}

var errClosed = sqlerr.New(sqlerr.AdminShutdown, "the database is closed")

// New returns an empty store.
func New(config Config) *Store {
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	if config.FS == nil || config.Dir == "" {
		config.FS = vfs.Default
	}
	return &Store{config: config, failures: make(chan error, 1)}
}

// Tidy removes what an earlier process has left in Dir, which must be this one's alone.
func (s *Store) Tidy() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.db != nil || s.config.Dir == "" {
		return nil
	}
	return s.config.FS.RemoveAll(s.config.FS.PathJoin(s.config.Dir, dirName))
}

func (s *Store) open() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if fs := s.config.FS; s.config.Dir != "" {
		s.path = fs.PathJoin(s.config.Dir, dirName)
		err = cmp.Or(fs.RemoveAll(s.path), fs.MkdirAll(s.path, 0o700))
	} else if s.path == "" {
		s.path, err = os.MkdirTemp("", "heddle-"+dirName+"-")
	}
	if err != nil {
		return err
	}
	if s.db, err = pebble.Open(s.path, s.options()); err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	s.stop = stop
	s.background.Go(func() { s.reclaim(ctx) })
	return nil
}

// Close removes the store. Whatever was only there can no longer be read.
func (s *Store) Close() (err error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil
	}
	if s.closed = true; s.db != nil {
		s.stop()
		s.background.Wait()
		err = s.db.Close()
	}
	if s.path != "" {
		err = cmp.Or(err, s.config.FS.RemoveAll(s.path))
	}
	return err
}

func appendKey(b []byte, key uint64) []byte { return binary.BigEndian.AppendUint64(b, key) }

// Write implements shelf.Disk. It waits while the disk is a whole buffer behind, and fails while it takes nothing.
func (s *Store) Write(first uint64, values []string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed {
		return errClosed
	}
	err := s.write(first, values)
	if err == nil {
		return nil
	}
	s.report("rows cannot overflow to disk, and stay in memory", err)
	code := sqlerr.IOError
	if errors.Is(err, syscall.ENOSPC) {
		code = sqlerr.DiskFull
	}
	return sqlerr.New(code, "rows cannot overflow to disk: %v", err)
}

func (s *Store) write(first uint64, values []string) error {
	if s.db == nil {
		if err := s.open(); err != nil {
			return err
		}
	}
	size := 0
	for _, v := range values {
		size += len(v)
	}
	if err := s.makeRoom(size); err != nil {
		return err
	}
	batch := s.db.NewBatch()
	defer batch.Close()
	for i, v := range values {
		op := batch.SetDeferred(8, len(v))
		appendKey(op.Key[:0], first+uint64(i))
		copy(op.Value, v)
		if err := op.Finish(); err != nil {
			return err
		}
	}
	if err := batch.Commit(pebble.NoSync); err != nil {
		return err
	}
	s.unflushed += size
	s.liveBytes.Add(int64(size))
	return nil
}

// makeRoom starts a flush if the buffer cannot take so many more bytes, once the one before has ended. Pebble is told
// never to hold up a writer itself, since it would do so for as long as the disk failed.
func (s *Store) makeRoom(size int) (err error) {
	if s.unflushed+size <= s.config.BufferBytes {
		return nil
	}
	if err := s.awaitFlush(); err != nil {
		return err
	}
	if usage, err := s.config.FS.GetDiskUsage(s.path); err == nil && usage.AvailBytes < uint64(reserveBytes+s.unflushed+size) {
		return &os.PathError{Op: "write", Path: s.path, Err: syscall.ENOSPC}
	}
	select {
	case <-s.failures: // it is from before
	default:
	}
	s.unflushed = 0
	s.flushed, err = s.db.AsyncFlush()
	return err
}

// awaitFlush waits for the last flush to end or to fail. Pebble goes on trying one that has failed.
func (s *Store) awaitFlush() error {
	if s.flushed != nil && s.stuck == nil {
		select {
		case <-s.flushed:
		case s.stuck = <-s.failures:
		}
	}
	select {
	case <-s.flushed:
		s.flushed, s.stuck = nil, nil
	default:
	}
	return s.stuck
}

// Read implements shelf.Disk.
func (s *Store) Read(key uint64) (string, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.closed {
		return "", errClosed
	}
	value, closer, err := s.db.Get(appendKey(nil, key))
	if err == nil {
		data := string(value)
		if err = closer.Close(); err == nil { // only now does Pebble tell of a value that it could not fetch
			return data, nil
		}
	}
	s.report("a row that has overflowed to disk cannot be read", err)
	code := sqlerr.DataCorrupted
	if _, refused := errors.AsType[syscall.Errno](err); refused && !errors.Is(err, os.ErrNotExist) {
		code = sqlerr.IOError
	}
	return "", sqlerr.New(code, "cannot read a row that has overflowed to %s: %v", s.path, err).
		WithHint("That is only a copy. Remove the cause, and restart to make it again from the log.")
}

func (s *Store) report(message string, err error) {
	last, now := s.reported.Load(), time.Now().UnixNano()
	if time.Duration(now-last) >= reportPeriod && s.reported.CompareAndSwap(last, now) {
		s.config.Logger.Error(message, "error", err)
	}
}
