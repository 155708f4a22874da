package replica

import "github.com/cockroachdb/pebble/v2/vfs"

// fusedFS is the file system as Pebble sees it: one where writing cannot fail. Pebble answers a failed write by
// panicking with its locks held, exiting, or retrying for ever. Here the failure blows the fuse instead, and that
// write and all later ones are dropped. So Pebble's word that something is stored counts only if the fuse is
// whole afterwards.
type fusedFS struct {
	vfs.FS
	fuse *fuse
}

// attempt makes a change to the disk unless the fuse is blown, and always reports success.
func (f *fuse) attempt(change func() error) error {
	if f.err() == nil {
		if err := change(); err != nil {
			_ = f.blow(diskError(err))
		}
	}
	return nil
}

func (fs fusedFS) openFile(open func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	_ = fs.fuse.attempt(func() error {
		opened, err := open()
		if err == nil {
			file = opened
		}
		return err
	})
	if file == nil {
		file = vfs.NewMemFile(nil)
	}
	return fusedFile{file, fs.fuse}, nil
}

func (fs fusedFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.openFile(func() (vfs.File, error) { return fs.FS.Create(name, category) })
}

func (fs fusedFS) ReuseForWrite(from, to string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return fs.openFile(func() (vfs.File, error) { return fs.FS.ReuseForWrite(from, to, category) })
}

func (fs fusedFS) OpenDir(name string) (vfs.File, error) {
	return fs.openFile(func() (vfs.File, error) { return fs.FS.OpenDir(name) })
}

func (fs fusedFS) Rename(from, to string) error {
	return fs.fuse.attempt(func() error { return fs.FS.Rename(from, to) })
}

func (fs fusedFS) Remove(name string) error {
	if fs.fuse.err() != nil {
		return nil
	}
	return fs.FS.Remove(name) // Pebble copes with a file that stays
}

func (fs fusedFS) Unwrap() vfs.FS { return fs.FS }

type fusedFile struct {
	vfs.File
	fuse *fuse
}

func (f fusedFile) Write(p []byte) (int, error) {
	return len(p), f.fuse.attempt(func() error {
		_, err := f.File.Write(p)
		return err
	})
}

func (f fusedFile) Sync() error     { return f.fuse.attempt(f.File.Sync) }
func (f fusedFile) SyncData() error { return f.fuse.attempt(f.File.SyncData) }

func (f fusedFile) SyncTo(length int64) (fullSync bool, _ error) {
	_ = f.fuse.attempt(func() (err error) {
		fullSync, err = f.File.SyncTo(length)
		return err
	})
	return fullSync, nil
}

func (f fusedFile) Close() error {
	err := f.File.Close()
	return f.fuse.attempt(func() error { return err })
}

// Preallocate extends a write-ahead file with real zeros. Syncing blocks that were merely reserved also commits
// the file's metadata, which doubles the cost of a commit until Pebble has enough old files to recycle.
func (f fusedFile) Preallocate(offset, length int64) error {
	return f.fuse.attempt(func() error {
		info, err := f.Stat()
		if err != nil {
			return err
		}
		zeros := make([]byte, bufferBytes)
		for at := info.Size(); at < offset+length && err == nil; at += bufferBytes {
			_, err = f.WriteAt(zeros, at)
		}
		return err
	})
}
