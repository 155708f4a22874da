package overflow

import (
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/sqlerr"
)

const valueBytes, bufferBytes = 1000, 128 << 10

func valueOf(key uint64) string { return fmt.Sprintf("%0*d", valueBytes, key) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T, config Config) *Store {
	config.BufferBytes = bufferBytes
	s := New(config)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// write stores the keys of a range, and returns the first that it could not.
func write(s *Store, from, to uint64) (uint64, error) {
	for ; from < to; from += 2 {
		if err := s.Write(from, []string{valueOf(from), valueOf(from + 1)}); err != nil {
			return from, err
		}
	}
	return to, nil
}

func check(t *testing.T, s *Store, from, to, step uint64) {
	t.Helper()
	for key := from; key < to; key += step {
		if got, err := s.Read(key); err != nil || got != valueOf(key) {
			t.Fatalf("key %d has %q, %v", key, got, err)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("it never came to pass that", what)
		}
	}
}

func files(t *testing.T, dir, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, dirName, pattern))
	must(t, err)
	return paths
}

func TestFreedSpaceIsReclaimed(t *testing.T) {
	const keys = 4000
	dir := t.TempDir()
	s := newStore(t, Config{Dir: dir})
	_, err := write(s, 0, keys)
	must(t, err)
	check(t, s, 0, keys, 1)
	for key := range uint64(keys) {
		if key%10 != 0 {
			s.Free(shelf.Place{Key: key, Bytes: valueBytes})
		}
	}
	eventually(t, "the files shrank", func() bool {
		var bytes int64
		for _, path := range files(t, dir, "*") {
			if info, err := os.Stat(path); err == nil {
				bytes += info.Size()
			}
		}
		return bytes < keys*valueBytes/2
	})
	check(t, s, 0, keys, 10)
}

func TestNothingIsLeftBehind(t *testing.T) {
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, dirName, "stale"), 0o700))
	s := newStore(t, Config{Dir: dir})
	if must(t, s.Tidy()); len(files(t, dir, "*")) > 0 {
		t.Error("an earlier process's files are still there")
	}
	_, err := write(s, 0, 1000)
	must(t, err)
	if must(t, s.Close()); len(files(t, dir, "")) > 0 {
		t.Error("the directory outlives the store")
	}
	if _, err := s.Read(1); !sqlerr.Is(err, sqlerr.AdminShutdown) {
		t.Errorf("a read after closing gave %v", err)
	}
}

func TestDamageIsAnErrorAndNotAValue(t *testing.T) {
	dir := t.TempDir()
	s := newStore(t, Config{Dir: dir})
	_, err := write(s, 0, 1000)
	must(t, err)
	file, err := os.OpenFile(files(t, dir, "*.blob")[0], os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte("damage"), 10)
	must(t, err)
	must(t, file.Close())
	if got, err := s.Read(0); !sqlerr.Is(err, sqlerr.DataCorrupted) {
		t.Errorf("a read gave %q, %v", got, err)
	}
	check(t, s, 500, 1000, 1)
}

// fillableFS makes no file while it is full.
type fillableFS struct {
	vfs.FS
	full atomic.Bool
}

func (fs *fillableFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if fs.full.Load() {
		return nil, &os.PathError{Op: "create", Path: name, Err: syscall.ENOSPC}
	}
	return fs.FS.Create(name, category)
}

func TestAFullDiskRefusesWritesAndLosesNothing(t *testing.T) {
	fs := &fillableFS{FS: vfs.NewMem()}
	s := newStore(t, Config{Dir: "data", FS: fs})
	fs.full.Store(true)
	next, err := write(s, 0, 10_000)
	if !sqlerr.Is(err, sqlerr.DiskFull) {
		t.Fatalf("after %d values, a write gave %v", next, err)
	}
	check(t, s, 0, next, 1)
	fs.full.Store(false)
	eventually(t, "writes resumed", func() bool {
		next, err = write(s, next, 2000)
		return err == nil
	})
	check(t, s, 0, 2000, 1)
}
