// Package archive owns the format of a backup. It knows nothing of what one holds.
//
//	"HEDDLE BACKUP\n" | version (4 bytes) | sum
//	length (4 bytes) | data | sum      for each block; the last has no data
//
// Each sum is the CRC-32C of all that precedes it but the other sums, so blocks cannot be lost, repeated or reordered
// unnoticed. Numbers are big-endian. A reader hands on nothing before its sum has matched, and needs no seeking.
package archive

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

const (
	magic   = "HEDDLE BACKUP\n"
	version = 1

	numberBytes = 4
	// blockBytes is the most data in a block, and so in a message to the client.
	blockBytes = 64 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Write writes contents as a backup, in one call of w.Write for each block. It returns the backup's size.
func Write(w io.Writer, contents io.WriterTo) (int64, error) {
	out := &writer{w: w}
	if err := out.seal(binary.BigEndian.AppendUint32([]byte(magic), version)); err != nil {
		return 0, err
	}
	blocks := bufio.NewWriterSize(out, blockBytes)
	if _, err := contents.WriteTo(blocks); err != nil {
		return 0, err
	}
	if err := blocks.Flush(); err != nil {
		return 0, err
	}
	err := out.block(nil)
	return out.written, err
}

type writer struct {
	w       io.Writer
	sum     uint32
	buffer  []byte
	written int64
}

func (w *writer) Write(p []byte) (n int, err error) {
	for n < len(p) {
		data := p[n:min(n+blockBytes, len(p))]
		if err := w.block(data); err != nil {
			return n, err
		}
		n += len(data)
	}
	return n, nil
}

func (w *writer) block(data []byte) error {
	return w.seal(append(binary.BigEndian.AppendUint32(w.buffer[:0], uint32(len(data))), data...))
}

func (w *writer) seal(part []byte) error {
	w.sum = crc32.Update(w.sum, castagnoli, part)
	w.buffer = binary.BigEndian.AppendUint32(part, w.sum)
	n, err := w.w.Write(w.buffer)
	w.written += int64(n)
	return err
}

// Reader reads the contents of a backup. It gives io.EOF only at the end of one that is whole.
type Reader struct {
	r      io.Reader
	sum    uint32
	offset int64
	buffer []byte
	data   []byte // checked, and not yet handed on
	err    error
}

// NewReader checks the head of a backup.
func NewReader(r io.Reader) (*Reader, error) {
	in := &Reader{r: r, buffer: make([]byte, blockBytes+2*numberBytes)}
	head := in.buffer[:len(magic)+2*numberBytes]
	err := in.fill(head)
	if start := head[:min(int(in.offset), len(magic))]; !strings.HasPrefix(magic, string(start)) {
		refusal := sqlerr.New(sqlerr.DataCorrupted, "this is not a Heddle backup")
		if bytes.HasPrefix(start, []byte("\x1f\x8b")) {
			return nil, refusal.WithHint("It is compressed with gzip. Decompress it first.")
		}
		return nil, refusal
	}
	if err == nil {
		err = in.check(head)
	}
	if err != nil {
		return nil, err
	}
	if found := binary.BigEndian.Uint32(head[len(magic):]); found != version {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "the backup has format version %d, and this release reads %d", found, version).
			WithHint("Use the release that wrote it, or a later one.")
	}
	return in, nil
}

func (r *Reader) Read(p []byte) (int, error) {
	if len(r.data) == 0 && r.err == nil {
		r.data, r.err = r.block()
	}
	n := copy(p, r.data)
	r.data = r.data[n:]
	return n, r.err
}

func (r *Reader) block() ([]byte, error) {
	if err := r.fill(r.buffer[:numberBytes]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(r.buffer)
	if length > blockBytes {
		return nil, damaged("the length before byte %d is impossible", r.offset)
	}
	block := r.buffer[:length+2*numberBytes]
	if err := r.fill(block[numberBytes:]); err != nil {
		return nil, err
	}
	if err := r.check(block); err != nil {
		return nil, err
	}
	if length > 0 {
		return block[numberBytes:][:length], nil
	}
	if _, err := io.ReadFull(r.r, block[:1]); err != nil {
		return nil, err
	}
	return nil, damaged("something follows its end at byte %d", r.offset)
}

func (r *Reader) fill(p []byte) error {
	n, err := io.ReadFull(r.r, p)
	r.offset += int64(n)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return sqlerr.New(sqlerr.DataCorrupted, "the backup is truncated: it stops after %d bytes, before its end", r.offset).
			WithHint("Copy it again, or use another.")
	}
	return err
}

// check tests a part that ends in its sum.
func (r *Reader) check(part []byte) error {
	end := len(part) - numberBytes
	if r.sum = crc32.Update(r.sum, castagnoli, part[:end]); r.sum != binary.BigEndian.Uint32(part[end:]) {
		return damaged("the checksum of bytes %d to %d does not match", r.offset-int64(len(part)), r.offset)
	}
	return nil
}

func damaged(format string, args ...any) error {
	return sqlerr.New(sqlerr.DataCorrupted, "the backup is damaged: "+format, args...).WithHint("Copy it again, or use another.")
}
