// Package spill owns scratch space on disk for what is too large to keep in memory. Nothing in it is
// durable: whatever is spilled can be made again from the log.
package spill

import (
	"cmp"
	"crypto/rand"
	"errors"
	"hash/crc32"
	"os"
	"runtime"
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// blockBytes is the unit in which space is reused.
const blockBytes = 16 << 10

var checksums = crc32.MakeTable(crc32.Castagnoli)

// File is a file with no name, made when it is first needed, so that it cannot outlive the process.
// It is safe for concurrent use. A nil File keeps everything in memory.
type File struct {
	dir string

	mu     sync.Mutex
	file   *os.File
	closed bool
	blocks int64
	free   []int64
}

// Blob is immutable bytes, on disk if that was possible. Its space is reused once it is unreachable.
type Blob struct {
	data     []byte // if it is in memory
	file     *os.File
	blocks   []int64
	size     int
	checksum uint32
}

// In returns a file that will be in the directory.
func In(dir string) *File { return &File{dir: dir} }

// Put stores data, which must not change afterwards. If the disk is full, it stays in memory.
func (f *File) Put(data []byte) *Blob {
	b := &Blob{size: len(data), checksum: crc32.Checksum(data, checksums)}
	if f == nil || f.write(b, data) != nil {
		return &Blob{data: data, size: len(data)}
	}
	runtime.AddCleanup(b, f.release, b.blocks)
	return b
}

func (f *File) write(b *Blob, data []byte) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return os.ErrClosed
	}
	if f.file == nil {
		if f.file, err = createUnnamed(f.dir); err != nil {
			return err
		}
	}
	for part := range slices.Chunk(data, blockBytes) {
		block := f.allocate()
		b.blocks = append(b.blocks, block)
		if _, err := f.file.WriteAt(part, block*blockBytes); err != nil {
			f.free = append(f.free, b.blocks...)
			return err
		}
	}
	b.file = f.file
	return nil
}

// createUnnamed goes through a Root, since Windows removes no open file that was opened in another way.
func createUnnamed(dir string) (*os.File, error) {
	root, err := os.OpenRoot(cmp.Or(dir, os.TempDir()))
	if err != nil {
		return nil, err
	}
	defer root.Close()
	name := "spill-" + rand.Text()
	file, err := root.OpenFile(name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if err := root.Remove(name); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (f *File) allocate() (block int64) {
	if last := len(f.free) - 1; last >= 0 {
		block, f.free = f.free[last], f.free[:last]
		return block
	}
	f.blocks++
	return f.blocks - 1
}

func (f *File) release(blocks []int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.free = append(f.free, blocks...); int64(len(f.free)) == f.blocks && f.file.Truncate(0) == nil {
		f.blocks, f.free = 0, nil
	}
}

// Close frees all the space. Blobs on disk can no longer be read.
func (f *File) Close() error {
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || f.file == nil {
		f.closed = true
		return nil
	}
	f.closed = true
	return f.file.Close()
}

// Len is the number of bytes in b.
func (b *Blob) Len() int { return b.size }

// Bytes returns what was stored, which the caller must not change.
func (b *Blob) Bytes() ([]byte, error) {
	if b.file == nil {
		return b.data, nil
	}
	defer runtime.KeepAlive(b)
	data := make([]byte, b.size)
	for i, block := range b.blocks {
		if _, err := b.file.ReadAt(data[i*blockBytes:min(b.size, (i+1)*blockBytes)], block*blockBytes); err != nil {
			return nil, sqlerr.New(sqlerr.IOError, "cannot read spilled data: %v", err)
		}
	}
	if crc32.Checksum(data, checksums) != b.checksum {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "spilled data is damaged").
			WithHint("Restart to make it again from the log.")
	}
	return data, nil
}
