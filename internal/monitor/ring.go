package monitor

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// An archive is a header, and then a ring of slots of one size. Numbers are big-endian, and each part ends in its CRC-32C:
//
//	header: magic | version (4 bytes) | slots (4) | length (4) | the names, with spaces between | CRC (4)
//	slot:   serial (8) | microseconds since 1970 (8) | a float64 for each name | CRC (4)
//
// The sample with serial n, from 0, is in slot n mod slots. Nothing else changes when it is written, so a crash can spoil
// only that slot, and a reader needs no lock.
const (
	magic          = "HEDDLESTATISTICS"
	version        = 1
	crcBytes       = 4
	maxHeaderBytes = 64 << 10
	bufferBytes    = 64 << 10
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func seal(part []byte) []byte {
	return binary.BigEndian.AppendUint32(part, crc32.Checksum(part, castagnoli))
}

func sound(part []byte) bool {
	body := len(part) - crcBytes
	return binary.BigEndian.Uint32(part[body:]) == crc32.Checksum(part[:body], castagnoli)
}

// Sample is the statistics at one time. A value is NaN if there was none.
type Sample struct {
	Time   time.Time
	Names  []string
	Values []float64
}

// ring is an open archive.
type ring struct {
	file  *os.File
	names []string
	slots int64
	start int64 // of the first slot
	next  int64 // the serial after the newest
}

// newRing lays out one that stays within a size.
func newRing(names []string, maxBytes int64) *ring {
	r := &ring{names: names}
	r.start = int64(len(r.header()))
	r.slots = min((maxBytes-r.start)/r.slotBytes(), math.MaxUint32)
	return r
}

func (r *ring) slotBytes() int64 { return int64(8 + 8 + 8*len(r.names) + crcBytes) }

func (r *ring) header() []byte {
	b, names := []byte(magic), strings.Join(r.names, " ")
	for _, n := range []int64{version, r.slots, int64(len(names))} {
		b = binary.BigEndian.AppendUint32(b, uint32(n))
	}
	return seal(append(b, names...))
}

// openRing opens the archive at a path, with flags as for os.OpenFile.
func openRing(path string, flag int) (*ring, error) {
	file, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	r := &ring{file: file}
	if err = r.readHeader(); err == nil {
		err = r.scan(0, r.slots, func(serial int64, _ []byte) error {
			r.next = max(r.next, serial+1)
			return nil
		})
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return r, nil
}

func (r *ring) readHeader() error {
	const fixed = len(magic) + 3*4
	b, err := io.ReadAll(io.LimitReader(r.file, maxHeaderBytes))
	if err != nil {
		return err
	}
	if len(b) > 0 && !bytes.HasPrefix(b, []byte(magic)) {
		return sqlerr.New(sqlerr.WrongObjectType, "%s is not an archive of statistics", r.file.Name())
	}
	damaged := sqlerr.New(sqlerr.DataCorrupted, "the archive of statistics in %s is damaged", r.file.Name())
	if len(b) < fixed {
		return damaged
	}
	field := func(i int) int64 { return int64(binary.BigEndian.Uint32(b[len(magic)+4*i:])) }
	r.slots, r.start = field(1), int64(fixed)+field(2)+crcBytes
	if r.start > int64(len(b)) || !sound(b[:r.start]) || r.slots == 0 {
		return damaged
	}
	if field(0) != version {
		return sqlerr.Unsupported("version %d of the archive of statistics, as in %s,", field(0), r.file.Name())
	}
	r.names = strings.Fields(string(b[fixed : r.start-crcBytes]))
	return nil
}

// scan passes visit the sound slots in a range, from their times on.
func (r *ring) scan(from, to int64, visit func(serial int64, rest []byte) error) error {
	slot := make([]byte, r.slotBytes())
	in := bufio.NewReaderSize(io.NewSectionReader(r.file, r.start+from*r.slotBytes(), (to-from)*r.slotBytes()), bufferBytes)
	for {
		_, err := io.ReadFull(in, slot)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		}
		if err == nil && sound(slot) {
			err = visit(int64(binary.BigEndian.Uint64(slot)&math.MaxInt64), slot[8:])
		}
		if err != nil {
			return err
		}
	}
}

// each passes yield the samples that r had when it was opened, oldest first. It reuses their values.
func (r *ring) each(yield func(Sample) error) error {
	sample := Sample{Names: r.names, Values: make([]float64, len(r.names))}
	visit := func(serial int64, rest []byte) error {
		if serial >= r.next || serial < r.next-r.slots {
			return nil
		}
		sample.Time = time.UnixMicro(int64(binary.BigEndian.Uint64(rest)))
		for i := range sample.Values {
			sample.Values[i] = math.Float64frombits(binary.BigEndian.Uint64(rest[8+8*i:]))
		}
		return yield(sample)
	}
	oldest := r.next % r.slots
	if err := r.scan(oldest, r.slots, visit); err != nil {
		return err
	}
	return r.scan(0, oldest, visit)
}

// write puts a sample in the next slot, with its values in the order of r's names.
func (r *ring) write(at time.Time, values []float64) error {
	slot := binary.BigEndian.AppendUint64(make([]byte, 0, r.slotBytes()), uint64(r.next))
	slot = binary.BigEndian.AppendUint64(slot, uint64(at.UnixMicro()))
	for _, v := range values {
		slot = binary.BigEndian.AppendUint64(slot, math.Float64bits(v))
	}
	_, err := r.file.WriteAt(seal(slot), r.start+r.next%r.slots*r.slotBytes())
	if err == nil {
		r.next++
	}
	return err
}
