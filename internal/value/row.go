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
	var scratch [narrowBytes]byte
	if size := packNarrow(scratch[:], values); size > 0 {
		return Row(scratch[:size])
	}
	width, size := measure(values)
	return packInto(make([]byte, size), width, values)
}

const (
	// wordRoom is the most that packNarrow writes of a number, which it does a word at a time.
	wordRoom = 9
	// narrowBytes is what it needs for any row of width 1 that has up to 27 values.
	narrowBytes = 320
)

// packNarrow makes a row of width 1, as most are, in one pass. It returns its length, or 0 if it is wider or b has not
// room enough. It may write over any of b.
func packNarrow(b []byte, values []Value) int {
	count := len(values)
	start := 2 + 2*count
	limit := min(len(b)-start-wordRoom, math.MaxUint8)
	if count > math.MaxUint8 || limit < 0 {
		return 0
	}
	b[0], b[1] = 1, byte(count)
	end := 0
	for i := range values {
		v := &values[i]
		switch v.kind {
		case kindNull:
		case kindInt:
			binary.LittleEndian.PutUint64(b[start+end:], uint64(v.word))
			end += intSize(v.word)
		case kindFloat:
			binary.LittleEndian.PutUint64(b[start+end:], uint64(v.word))
			end += 8
		case kindDecimal:
			end += v.put(b[start+end:])
		default:
			if len(v.bytes) > limit-end {
				return 0
			}
			end += copy(b[start+end:], v.bytes)
		}
		if end > limit {
			return 0
		}
		b[2+i], b[2+count+i] = byte(v.kind), byte(end)
	}
	return start + end
}

// measure returns the width and the length of the row of some values.
func measure(values []Value) (width, size int) {
	for i := range values {
		size += values[i].Size()
	}
	width = 4
	if most := max(len(values), size); most <= math.MaxUint8 {
		width = 1
	} else if most <= math.MaxUint16 {
		width = 2
	}
	return width, 1 + width + len(values)*(1+width) + size
}

// packInto makes a row of some bytes, of the length that measure gave. They must never be written again.
func packInto(b []byte, width int, values []Value) Row {
	kinds, ends := b[1+width:][:len(values)], b[1+width+len(values):]
	data, end := ends[len(values)*width:], 0
	b[0] = byte(width)
	putNumber(b[1:], width, len(values))
	for i := range values {
		kinds[i], end = byte(values[i].kind), end+values[i].put(data[end:])
		putNumber(ends[i*width:], width, end)
	}
	return Row(unsafe.String(unsafe.SliceData(b), len(b)))
}

// Len is the number of values in r.
func (r Row) Len() int { return r.number(1, int(r[0])) }

// Get returns the value in the given slot. It shares r's memory.
func (r Row) Get(slot int) Value {
	if r[0] != 1 {
		return r.getWide(slot)
	}
	count := int(r[1])
	if slot >= count {
		return Null
	}
	end := 2 + count + slot
	from, to := 2+2*count, 2+2*count+int(r[end])
	if slot > 0 {
		from += int(r[end-1])
	}
	switch k := kind(r[2+slot]); {
	case k == kindNull:
		return Null
	case k > kindDecimal:
		return Value{kind: k, bytes: string(r[from:to])}
	case k == kindDecimal || to < 8:
		return unpack(k, string(r[from:to]))
	default: // one load, of the word that ends with it
		return Value{kind: k, word: int64(binary.LittleEndian.Uint64([]byte(r[to-8:to]))) >> (8 * (from - to) & 63)}
	}
}

// getWide is Get for a row of any width.
func (r Row) getWide(slot int) Value {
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

// Select returns the row of the values in some slots. If both rows have width 1, it only copies their bytes.
func (r Row) Select(slots []int) Row {
	var scratch [narrowBytes]byte
	if size := r.selectNarrow(scratch[:], slots); size > 0 {
		return Row(scratch[:size])
	}
	values := make([]Value, 0, 16)
	for _, slot := range slots {
		values = append(values, r.Get(slot))
	}
	return Pack(values...)
}

// selectNarrow is to Select what packNarrow is to Pack, but b must be zero.
func (r Row) selectNarrow(b []byte, slots []int) int {
	start := 2 + 2*len(slots)
	if r[0] != 1 || start+math.MaxUint8 > len(b) {
		return 0
	}
	b[0], b[1] = 1, byte(len(slots))
	count, end := int(r[1]), 0
	ends, data := r[2+count:][:count], r[2+2*count:]
	for i, slot := range slots {
		if slot < count {
			from := 0
			if slot > 0 {
				from = int(ends[slot-1])
			}
			part := data[from:ends[slot]]
			if end+len(part) > math.MaxUint8 {
				return 0
			}
			b[2+i], end = r[2+slot], end+copy(b[start+end:], part)
		}
		b[2+len(slots)+i] = byte(end)
	}
	return start + end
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
	b[0] = byte(n)
	for i := 1; i < width; i++ {
		b[i] = byte(n >> (8 * i))
	}
}

// put writes v at the start of b, and returns its Size.
func (v *Value) put(b []byte) int {
	switch v.kind {
	case kindInt:
		return putInt(b, v.word)
	case kindFloat:
		binary.LittleEndian.PutUint64(b, uint64(v.word))
		return 8
	case kindDecimal:
		b[0] = v.scale
		return 1 + putInt(b[1:], v.word)
	}
	return copy(b, v.bytes)
}

func unpack(k kind, data string) Value {
	switch k {
	case kindInt:
		return Value{kind: k, word: readInt(data)}
	case kindFloat:
		return Value{kind: k, word: int64(binary.LittleEndian.Uint64([]byte(data)))}
	case kindDecimal:
		return Value{kind: k, scale: data[0], word: readInt(data[1:])}
	}
	return Value{kind: k, bytes: data}
}

// intSize is the length of n in two's complement without the bytes that only repeat its sign.
func intSize(n int64) int { return int(uint(bits.Len64(uint64(n^n>>63)))/8) + 1 }

func putInt(b []byte, n int64) int {
	b = b[:intSize(n)]
	for i := range b {
		b[i] = byte(n)
		n >>= 8
	}
	return len(b)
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
