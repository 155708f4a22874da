package value

import (
	"encoding/binary"
	"math"
	"math/bits"
	"unsafe"
)

// Row is an immutable, pointer-free sequence of values with constant-time access to each:
//
//	width (1 byte) | count | count kinds (1 byte each) | count ends | data
//
// The count and the ends are little-endian numbers of width bytes: 1, 2 or 4, the least that fits.
// A value lies in data between the end before it and its own. Integers take as few bytes as they need.
//
// A row describes itself, and a slot past its end reads as NULL, so a table gains a column without
// touching its rows. The same values always pack to the same bytes. The empty string is no row at all.
// This is a stored format.
type Row string

// Pack returns the row of the given values, in one allocation.
func Pack(values ...Value) Row {
	count, size := len(values), 0
	for _, v := range values {
		size += v.Size()
	}
	width := 4
	if most := max(count, size); most <= math.MaxUint8 {
		width = 1
	} else if most <= math.MaxUint16 {
		width = 2
	}
	kinds := 1 + width
	ends := kinds + count
	data := ends + count*width

	b := make([]byte, data, data+size)
	b[0] = byte(width)
	putNumber(b[1:], width, count)
	for i, v := range values {
		b = v.appendPacked(b)
		b[kinds+i] = byte(v.kind)
		putNumber(b[ends+i*width:], width, len(b)-data)
	}
	return Row(unsafe.String(unsafe.SliceData(b), len(b))) // b is never written again
}

// Len is the number of values in r.
func (r Row) Len() int { return r.number(1, int(r[0])) }

// Get returns the value in the given slot. It shares r's memory.
func (r Row) Get(slot int) Value {
	width := int(r[0])
	count := r.number(1, width)
	if slot >= count {
		return Null
	}
	kinds := 1 + width
	end := kinds + count + slot*width
	data := kinds + count + count*width
	from := data
	if slot > 0 {
		from += r.number(end-width, width)
	}
	return unpack(kind(r[kinds+slot]), string(r[from:data+r.number(end, width)]))
}

// AppendValues appends all of r's values to dst.
func (r Row) AppendValues(dst []Value) []Value {
	for slot := range r.Len() {
		dst = append(dst, r.Get(slot))
	}
	return dst
}

func (r Row) number(at, width int) int {
	switch width {
	case 1:
		return int(r[at])
	case 2:
		return int(r[at]) | int(r[at+1])<<8
	}
	return int(r[at]) | int(r[at+1])<<8 | int(r[at+2])<<16 | int(r[at+3])<<24
}

func putNumber(b []byte, width, n int) {
	for i := range width {
		b[i] = byte(n >> (8 * i))
	}
}

func (v Value) appendPacked(b []byte) []byte {
	switch v.kind {
	case kindInt:
		return appendInt(b, v.word)
	case kindFloat:
		return binary.LittleEndian.AppendUint64(b, uint64(v.word))
	case kindDecimal:
		return appendInt(append(b, v.scale), v.word)
	}
	return append(b, v.bytes...)
}

func unpack(k kind, data string) Value {
	switch k {
	case kindInt, kindFloat:
		return Value{kind: k, word: readInt(data)}
	case kindDecimal:
		return Value{kind: k, scale: data[0], word: readInt(data[1:])}
	}
	return Value{kind: k, bytes: data}
}

// intSize is the length of n in two's complement without the bytes that only repeat its sign.
func intSize(n int64) int { return bits.Len64(uint64(n^n>>63))/8 + 1 }

func appendInt(b []byte, n int64) []byte {
	for range intSize(n) {
		b = append(b, byte(n))
		n >>= 8
	}
	return b
}

func readInt(data string) int64 {
	last := len(data) - 1
	n := int64(int8(data[last]))
	for i := last - 1; i >= 0; i-- {
		n = n<<8 | int64(data[i])
	}
	return n
}

// Valid reports whether r is laid out as a row, so that Len and Get stay within it. It does not look
// inside values that are held as bytes.
func (r Row) Valid() bool {
	if r == "" {
		return false
	}
	width := int(r[0])
	if width != 1 && width != 2 && width != 4 || len(r) < 1+width {
		return false
	}
	count, kinds := r.Len(), 1+width
	data := kinds + count + count*width
	if data > len(r) {
		return false
	}
	from := 0
	for slot := range count {
		end := r.number(kinds+count+slot*width, width)
		if !kind(r[kinds+slot]).packsTo(end - from) {
			return false
		}
		from = end
	}
	return data+from == len(r)
}

func (k kind) packsTo(size int) bool {
	switch k {
	case kindNull:
		return size == 0
	case kindInt:
		return 1 <= size && size <= 8
	case kindFloat:
		return size == 8
	case kindDecimal:
		return 2 <= size && size <= 9
	case kindPoint:
		return size == pointBytes
	}
	return k < kindPoint && size >= 0
}
