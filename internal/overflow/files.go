package overflow

import (
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// splitFS is the file system as Pebble sees it: the files that hold data are on disk, and all others in memory. Those
// only serve to open the store again, which is never done, and Pebble takes a failure to write them for fatal. One to
// write data it survives, with that data still in its memtables.
type splitFS struct {
	vfs.FS
	disk vfs.FS
}

func (fs splitFS) holder(name string) vfs.FS {
	if kind := filepath.Ext(name); kind == ".sst" || kind == ".blob" {
		return fs.disk
	}
	return fs.FS
}

func (fs splitFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := fs.holder(name).Create(name, category)
	if err != nil {
		return nil, err
	}
	return unsynced{file}, nil
}

func (fs splitFS) Open(name string, options ...vfs.OpenOption) (vfs.File, error) {
	return fs.holder(name).Open(name, options...)
}

func (fs splitFS) Remove(name string) error { return fs.holder(name).Remove(name) }

func (fs splitFS) Stat(name string) (vfs.FileInfo, error) { return fs.holder(name).Stat(name) }

func (fs splitFS) GetDiskUsage(path string) (vfs.DiskUsage, error) { return fs.disk.GetDiskUsage(path) }

func (fs splitFS) Unwrap() vfs.FS { return fs.disk }

// unsynced is a file that need not survive a crash, and so leaves the disk's syncs to the log.
type unsynced struct{ vfs.File }

func (unsynced) Sync() error                { return nil }
func (unsynced) SyncData() error            { return nil }
func (unsynced) SyncTo(int64) (bool, error) { return false, nil }
