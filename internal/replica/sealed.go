package replica

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// A sealed file is replaced whole or not at all, and is checked before any of it is believed:
//
//	version (4 bytes) | body | CRC-32C of both (4 bytes)
//
// Numbers are big-endian, here and in every other format. The version governs only the body.
const (
	sealBytes       = 8
	temporarySuffix = ".tmp"
	bufferBytes     = 64 << 10
	// writebackBytes keeps a large file from piling up dirty pages, whose final sync would stall the log's.
	writebackBytes = 1 << 20
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// sealedWriter writes a sealed file beside the one that it will replace.
type sealedWriter struct {
	*bufio.Writer
	fs   vfs.FS
	path string
	file vfs.File // nil once closed
	sum  func() uint32
}

func createSealed(fs vfs.FS, path string, version uint32) (*sealedWriter, error) {
	file, err := fs.Create(path+temporarySuffix, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, diskError(err)
	}
	file = vfs.NewSyncingFile(file, vfs.SyncingFileOptions{BytesPerSync: writebackBytes})
	sum := crc32.New(castagnoli)
	w := &sealedWriter{bufio.NewWriterSize(io.MultiWriter(sum, file), bufferBytes), fs, path, file, sum.Sum32}
	_ = binary.Write(w, binary.BigEndian, version) // a bufio.Writer repeats its error at Flush
	return w, nil
}

// commit puts the file in place durably. If it fails, the old or the new file is there, and no other.
func (w *sealedWriter) commit() error {
	defer w.discard()
	if err := w.Flush(); err != nil {
		return diskError(err)
	}
	file := w.file
	w.file = nil
	if err := cmp.Or(binary.Write(file, binary.BigEndian, w.sum()), file.Sync(), file.Close()); err != nil {
		return diskError(err)
	}
	if err := w.fs.Rename(w.path+temporarySuffix, w.path); err != nil {
		return diskError(err)
	}
	return syncDirectory(w.fs, w.fs.PathDir(w.path))
}

// discard removes what was not committed. What it cannot remove, the next Open does.
func (w *sealedWriter) discard() {
	if w.file != nil {
		_ = w.file.Close()
		w.file = nil
	}
	_ = w.fs.Remove(w.path + temporarySuffix)
}

// sealedReader reads the body of a sealed file.
type sealedReader struct {
	*bufio.Reader
	io.Closer
	bodyBytes int64
}

// openSealed checks a sealed file from end to end, and then opens its body.
func openSealed(fs vfs.FS, path string, version uint32) (*sealedReader, error) {
	file, err := fs.Open(path)
	if err != nil {
		return nil, diskError(err)
	}
	body, err := checkSeal(file, path, version)
	if err != nil {
		_ = file.Close()
		return nil, diskError(err)
	}
	return &sealedReader{bufio.NewReaderSize(body, bufferBytes), file, body.Size()}, nil
}

func checkSeal(file vfs.File, path string, version uint32) (*io.SectionReader, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	size := info.Size()
	if size < sealBytes {
		return nil, damaged("the file %s is damaged: it is cut short", path)
	}
	var found, stored uint32
	sum := crc32.New(castagnoli)
	_, err = io.Copy(sum, io.NewSectionReader(file, 0, size-4))
	err = cmp.Or(err,
		binary.Read(io.NewSectionReader(file, 0, 4), binary.BigEndian, &found),
		binary.Read(io.NewSectionReader(file, size-4, 4), binary.BigEndian, &stored))
	switch {
	case err != nil:
		return nil, err
	case stored != sum.Sum32():
		return nil, damaged("the file %s is damaged: its checksum does not match", path)
	case found != version:
		return nil, unknownVersion("the file "+path, found, version)
	}
	return io.NewSectionReader(file, 4, size-sealBytes), nil
}

func syncDirectory(fs vfs.FS, path string) error {
	dir, err := fs.OpenDir(path)
	if err != nil {
		return diskError(err)
	}
	return diskError(cmp.Or(dir.Sync(), dir.Close()))
}
