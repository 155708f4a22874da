package replica

import (
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	directoryVersion = 1

	identityName = "HEDDLE"
	lockName     = "LOCK"
	logName      = "log"
	// StatisticsName is that of a file which is another package's, and stays when the rest is set aside.
	StatisticsName = "statistics"
	// damagedPrefix starts the name of a directory of files that were set aside.
	damagedPrefix = "damaged-"

	// reserveBytes is the space that writes leave free: enough for Pebble to flush, trim and recover.
	reserveBytes = 8 * memtableBytes
	// creditBytes is how much is admitted between two looks at the free space.
	creditBytes = 64 << 10
)

// IdentityName is the file that marks a data directory. Without it, Open refuses a directory that holds anything else.
const IdentityName = identityName

// identity is the body of the HEDDLE file. It names the node, and witnesses how far the log has reached: Pebble
// alone cannot tell a log that lost its end from one that was never longer.
type identity struct {
	identityHead
	Copies []reach // of the other partitions; they fill the rest of the file
}

// reach says that the node holds a copy of a partition, whose log reaches at least that entry.
type reach struct {
	Partition uint32
	LastIndex uint64
}

type identityHead struct {
	Node      [16]byte
	NewestWAL uint64 // the log has a write-ahead file with at least this number
	LastIndex uint64 // and reaches at least this entry, or is empty if it is 1; 0 until the first Open has succeeded
}

// directory is a data directory that this process has locked.
type directory struct {
	fs     vfs.FS
	path   string
	lock   io.Closer
	credit atomic.Int64 // bytes that may be admitted without a look at the disk

	volatile bool // it is in memory, and ends with the process

	mu       sync.Mutex
	identity identity
}

// openDirectory locks the directory at path, and makes it Heddle's if it is missing or empty.
func openDirectory(fs vfs.FS, path string) (*directory, error) {
	if path == "" {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "the data directory has no name")
	}
	d := &directory{fs: cmp.Or(fs, vfs.Default), path: path}
	err := makeDirectory(d.fs, path)
	if err == nil && fs == nil {
		d.path, err = realPath(path) // within one process, locks go by name
	}
	if err != nil {
		return nil, diskError(err)
	}
	if err := d.refuseForeign(); err != nil {
		return nil, err
	}
	if d.lock, err = d.fs.Lock(d.join(lockName)); err != nil {
		if _, ok := errors.AsType[*os.PathError](err); ok {
			return nil, diskError(err)
		}
		return nil, sqlerr.New(sqlerr.ObjectInUse, "the data directory %s is in use by another Heddle", d.path).
			WithDetail("Locking it failed: %v.", err).WithHint("Stop that one, or use another directory.")
	}
	if err := d.load(); err != nil {
		_ = d.close()
		return nil, diskError(err)
	}
	return d, nil
}

// setAside moves a directory's data into a new directory within it, and returns that one's path. The identity goes
// last, so that after a crash what is left is still seen to be damaged.
func setAside(fs vfs.FS, path, name string) (string, error) {
	fs = cmp.Or(fs, vfs.Default)
	lock, err := fs.Lock(fs.PathJoin(path, lockName))
	if err != nil {
		return "", diskError(err)
	}
	defer lock.Close()
	aside := fs.PathJoin(path, name)
	names, err := fs.List(path)
	err = cmp.Or(err, makeDirectory(fs, aside))
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, checkpointSuffix) })
	for _, name := range append(names, logName, identityName) {
		if _, absent := fs.Stat(fs.PathJoin(path, name)); err == nil && absent == nil {
			err = cmp.Or(fs.Rename(fs.PathJoin(path, name), fs.PathJoin(aside, name)), syncDirectory(fs, aside), syncDirectory(fs, path))
		}
	}
	return aside, diskError(err)
}

func realPath(path string) (string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// makeDirectory creates a directory and its parents so that they survive a loss of power.
func makeDirectory(fs vfs.FS, path string) error {
	parent := fs.PathDir(filepath.Clean(path))
	if _, err := fs.Stat(path); !errors.Is(err, os.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDirectory(fs, parent); err != nil {
		return err
	}
	if err := fs.MkdirAll(path, 0o700); err != nil {
		return err
	}
	return syncDirectory(fs, parent)
}

func (d *directory) refuseForeign() error {
	names, err := d.fs.List(d.path)
	if err != nil || slices.Contains(names, identityName) {
		return diskError(err)
	}
	if slices.Contains(names, lockName) && slices.Contains(names, logName) {
		return damaged("the file %s is missing", d.join(identityName))
	}
	slices.Sort(names)
	for _, name := range names {
		if name != lockName && name != identityName+temporarySuffix && name != "lost+found" &&
			!strings.HasPrefix(name, damagedPrefix) && strings.TrimSuffix(name, temporarySuffix) != StatisticsName {
			return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
				"%s is not a Heddle data directory: it holds %q but no %s file", d.path, name, identityName).
				WithHint("Name a new or empty directory.")
		}
	}
	return nil
}

// load reads the identity or makes one, and clears away files that a crash left half written.
func (d *directory) load() error {
	names, err := d.fs.List(d.path)
	if err != nil {
		return err
	}
	if !slices.Contains(names, identityName) {
		return d.update(func(id *identity) { _, _ = rand.Read(id.Node[:]) })
	}
	file, err := openSealed(d.fs, d.join(identityName), directoryVersion)
	if err != nil {
		return err
	}
	id := &d.identity
	id.Copies = make([]reach, max(0, int(file.bodyBytes)-binary.Size(id.identityHead))/binary.Size(reach{}))
	err = cmp.Or(binary.Read(file, binary.BigEndian, &id.identityHead), binary.Read(file, binary.BigEndian, id.Copies), file.Close())
	for _, name := range names {
		if base, ok := strings.CutSuffix(name, temporarySuffix); ok && (base == identityName || strings.HasSuffix(base, checkpointSuffix)) {
			err = cmp.Or(err, d.fs.Remove(d.join(name)))
		}
	}
	return err
}

// update changes the identity durably.
func (d *directory) update(change func(*identity)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	change(&d.identity)
	file, err := createSealed(d.fs, d.join(identityName), directoryVersion)
	if err != nil {
		return err
	}
	_ = binary.Write(file, binary.BigEndian, d.identity.identityHead) // commit reports a failure
	_ = binary.Write(file, binary.BigEndian, d.identity.Copies)
	return file.commit()
}

// admit refuses to let the given bytes be written if they would cut into the reserve.
func (d *directory) admit(bytes int64) error {
	if d.credit.Add(-bytes-recordHeaderBytes) >= 0 {
		return nil
	}
	usage, err := d.fs.GetDiskUsage(d.path)
	if err != nil {
		return nil // a full disk is then found by writing to it
	}
	spare := int64(usage.AvailBytes) - reserveBytes - bytes
	d.credit.Store(min(spare, creditBytes))
	if spare < 0 {
		return sqlerr.New(sqlerr.DiskFull, "the disk that holds %s is full", d.path).
			WithDetail("It has %d bytes free. The write needs %d, and %d are kept for recovery.",
				usage.AvailBytes, bytes, reserveBytes).
			WithHint("Free some space, and writes will be taken again.")
	}
	return nil
}

func (d *directory) node() string            { return hex.EncodeToString(d.identity.Node[:]) }
func (d *directory) join(name string) string { return d.fs.PathJoin(d.path, name) }
func (d *directory) close() error            { return diskError(d.lock.Close()) }
