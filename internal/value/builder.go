package value

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"
)

// Builder makes rows piece by piece: of values, and of the slots of other rows, whose bytes it copies without reading them.
// They are the rows that Pack gives. The zero Builder is ready for one goroutine at a time.
type Builder struct {
	row         []byte // so far, as if its width were 1
	next, count int    // slots
	farEnds     []int  // of the last slots, if they are too great for that
}

// maxIdleBytes is the most that a builder carries from row to row, so that one huge value does not pin its memory.
const maxIdleBytes = 64 << 10

// Begin starts a row that is to be given exactly so many slots.
func (b *Builder) Begin(count int) {
	if b.shed(); cap(b.row) < 2+2*count {
		b.row = slices.Grow(b.row, 2+2*count)
	}
	b.row, b.farEnds, b.next, b.count = b.row[:2+2*count], b.farEnds[:0], 0, count
}

func (b *Builder) shed() {
	if cap(b.row) > maxIdleBytes {
		b.row = nil
	}
}

// dataBytes is how many there are so far.
func (b *Builder) dataBytes() int { return len(b.row) - 2 - 2*b.count }

// close enters the next slot in the directory.
func (b *Builder) close(k kind, end int) {
	b.row[2+b.next], b.row[2+b.count+b.next] = byte(k), byte(end)
	if b.next++; end > math.MaxUint8 {
		b.farEnds = append(b.farEnds, end)
	}
}

// Add puts a value in the next slot.
func (b *Builder) Add(v Value) {
	switch v.kind {
	case kindNull:
		b.Skip(1)
	case kindFloat:
		b.addNumber(kindFloat, v.word, 8)
	case kindDecimal:
		b.row = append(b.row, v.scale)
		fallthrough
	case kindInt:
		b.addNumber(v.kind, v.word, intSize(v.word))
	default:
		b.addBytes(v.kind, v.bytes)
	}
}

// AddInt is Add for the function Int.
func (b *Builder) AddInt(n int64) { b.addNumber(kindInt, n, intSize(n)) }

// AddString is Add for the function String.
func (b *Builder) AddString(s string) { b.addBytes(kindString, s) }

// addNumber writes a whole word, and keeps its first bytes.
func (b *Builder) addNumber(k kind, n int64, size int) {
	at := len(b.row)
	if cap(b.row)-at < 8 {
		b.row = slices.Grow(b.row, 8)
	}
	binary.LittleEndian.PutUint64(b.row[at:at+8], uint64(n))
	b.row = b.row[:at+size]
	b.close(k, b.dataBytes())
}

func (b *Builder) addBytes(k kind, bytes string) {
	b.row = append(b.row, bytes...)
	b.close(k, b.dataBytes())
}

// Skip leaves so many slots NULL.
func (b *Builder) Skip(count int) {
	for end := b.dataBytes(); count > 0; count-- {
		b.close(kindNull, end)
	}
}

// Copy adds so many slots of a row, from one on. Those past its end are NULL, as are all of no row.
func (b *Builder) Copy(r Row, from, count int) {
	if r == "" || r[0] != 1 || from+count > int(r[1]) {
		b.copyAny(r, from, count)
		return
	}
	ends, start := 2+int(r[1]), 0
	if from > 0 {
		start = int(r[ends+from-1])
	}
	end, shift := start, b.dataBytes()-start
	for slot := from; slot < from+count; slot++ {
		end = int(r[ends+slot])
		b.close(kind(r[2+slot]), end+shift)
	}
	data := 2*ends - 2
	b.row = append(b.row, r[data+start:data+end]...)
}

// copyAny is Copy for a row of any width and length.
func (b *Builder) copyAny(r Row, from, count int) {
	if r == "" || from >= r.Len() {
		b.Skip(count)
		return
	}
	width, all := int(r[0]), r.Len()
	ends, start, to := 1+width+all, 0, min(from+count, all)
	if from > 0 {
		start = r.number(ends+(from-1)*width, width)
	}
	end, shift := start, b.dataBytes()-start
	for slot := from; slot < to; slot++ {
		end = r.number(ends+slot*width, width)
		b.close(kind(r[1+width+slot]), end+shift)
	}
	b.row = append(b.row, r[ends+all*width:][start:end]...)
	b.Skip(from + count - to)
}

// narrow completes the row where it is, if its width is 1.
func (b *Builder) narrow() bool {
	b.row[0], b.row[1] = 1, byte(b.count)
	return len(b.farEnds) == 0 && b.count <= math.MaxUint8
}

// Row finishes a row, in memory of its own.
func (b *Builder) Row() Row {
	if b.narrow() {
		return Row(b.row)
	}
	width, size := layOut(b.count, b.dataBytes())
	return b.widen(make([]byte, size), width)
}

// RowIn is Row for one that is put in an arena.
func (b *Builder) RowIn(a *Arena) Row {
	if b.narrow() {
		row := a.take(len(b.row))
		return Row(unsafe.String(unsafe.SliceData(row), copy(row, b.row)))
	}
	width, size := layOut(b.count, b.dataBytes())
	return b.widen(a.take(size), width)
}

// widen makes the row of some bytes, which are zero and must never be written again.
func (b *Builder) widen(row []byte, width int) Row {
	row[0] = byte(width)
	putNumber(row[1:], width, b.count)
	at := 1 + width + copy(row[1+width:], b.row[2:2+b.count])
	for _, end := range b.row[2+b.count:][:b.count-len(b.farEnds)] {
		row[at], at = end, at+width
	}
	for _, end := range b.farEnds {
		putNumber(row[at:], width, end)
		at += width
	}
	copy(row[at:], b.row[2+2*b.count:])
	b.shed()
	return Row(unsafe.String(unsafe.SliceData(row), len(row)))
}
