package value

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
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
	if size := packNarrow(&scratch, values); size > 0 {
		return Row(scratch[:size])
	}
	return packWide(values)
}

const (
	// maxNarrowValues is the most that packNarrow takes.
	maxNarrowValues = 27
	// narrowBytes has room for their directory, the most data, and a number that is written a word at a time after that.
	narrowBytes = 2 + 2*maxNarrowValues + math.MaxUint8 + 1 + 8
)

// packNarrow makes a row of width 1, as most are, in one pass. It returns its length, or 0 if it will not do.
func packNarrow(b *[narrowBytes]byte, values []Value) int {
	count := len(values)
	if count > maxNarrowValues {
		return 0
	}
	b[0], b[1] = 1, byte(count)
	kinds, ends, data := b[2:][:count], b[2+count:][:count], (*[math.MaxUint8 + 1 + 8]byte)(b[2+2*count:])
	end := uint(0)
	for i := range values {
		v := &values[i]
		switch at := uint(byte(end)); v.kind { // which tells the compiler that it is in bounds
		case kindNull:
		case kindInt:
			binary.LittleEndian.PutUint64(data[at:], uint64(v.word))
			end += uint(intSize(v.word))
		case kindFloat:
			binary.LittleEndian.PutUint64(data[at:], uint64(v.word))
			end += 8
		case kindDecimal:
			end += uint(v.put(data[at:]))
		default:
			if end += uint(len(v.bytes)); end <= math.MaxUint8 {
				copy(data[at:], v.bytes)
			}
		}
		if end > math.MaxUint8 {
			return 0
		}
		kinds[i], ends[i] = byte(v.kind), byte(end)
	}
	return 2 + 2*count + int(end)
}

// layOut returns the width and the length of a row that has so many values, and so many bytes of them.
func layOut(count, bytes int) (width, size int) {
	width = 4
	if most := max(count, bytes); most <= math.MaxUint8 {
		width = 1
	} else if most <= math.MaxUint16 {
		width = 2
	}
	return width, 1 + width + count*(1+width) + bytes
}

// packWide is Pack for any row.
func packWide(values []Value) Row {
	bytes := 0
	for i := range values {
		bytes += values[i].Size()
	}
	width, size := layOut(len(values), bytes)
	b := make([]byte, size)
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
	default:
		return Value{kind: k, word: r.word(from, to)}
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
	k, to := kind(r[kinds+slot]), data+r.number(end, width)
	if k == kindInt && to >= 8 {
		return Int(r.word(from, to))
	}
	return unpack(k, string(r[from:to]))
}

// word reads a number in one load, of the word that ends with it.
func (r Row) word(from, to int) int64 {
	return int64(binary.LittleEndian.Uint64([]byte(r[to-8:to]))) >> (8 * (from - to) & 63)
}

// AppendValues appends all of r's values to dst.
func (r Row) AppendValues(dst []Value) []Value {
	first := len(dst)
	dst = slices.Grow(dst, r.Len())[:first+r.Len()]
	r.Read(dst[first:])
	return dst
}

// Read fills a slice with the values of the first slots. It is Get for each, in one pass.
func (r Row) Read(values []Value) {
	count := int(r[1])
	if r[0] != 1 || count < len(values) {
		for slot := range values {
			values[slot] = r.getWide(slot)
		}
		return
	}
	kinds, ends, data := r[2:][:len(values)], r[2+count:][:len(values)], 2+2*count
	for slot, from := 0, data; slot < len(values); slot++ {
		k, to := kind(kinds[slot]), data+int(ends[slot])
		switch {
		case k > kindDecimal:
			values[slot] = Value{kind: k, bytes: string(r[from:to])}
		case k == kindInt && to >= 8:
			values[slot] = Int(r.word(from, to))
		default:
			values[slot] = unpack(k, string(r[from:to]))
		}
		from = to
	}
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
	case kindNull:
		return Null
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
