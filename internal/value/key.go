package value

import (
	"encoding/binary"
	"math"
	"math/bits"
	"strings"
)

// The first byte of a key. It lies between keyEnd and keyNull unless the value is NULL.
const (
	keyEnd     = 0x00 // closes a string, a list or a numeric's digits
	keyEscape  = 0x01 // within a string, comes before a 0 or 1, which is then raised by one
	keyPresent = 0x02 // any value with no first byte of its own
	keyNumeric = 0x10 // plus the class, doubled, plus the sign
	keyInt     = 0x80 // plus the bytes that follow; for a negative number, the complement of that
	keyNull    = 0xFF
)

// AppendKey appends bytes that sort as v does under Compare, and that are equal exactly when the values
// are. No key is a prefix of another of the same type, so the keys of several values may be joined.
func AppendKey(dst []byte, v Value) []byte {
	switch v.kind {
	case kindNull:
		return append(dst, keyNull)
	case kindInt:
		return appendIntKey(dst, v.word)
	case kindFloat:
		return appendFloatKey(append(dst, keyPresent), v.Float())
	case kindDecimal, kindWideDecimal:
		return appendNumericKey(dst, v)
	case kindInterval:
		return appendIntervalKey(dst, v)
	case kindJSONB:
		return appendJSONBKey(append(dst, keyPresent), v)
	case kindList:
		dst = append(dst, keyPresent)
		for i := range v.List().Len() {
			dst = AppendKey(dst, v.List().Get(i))
		}
		return append(dst, keyEnd)
	}
	return append(AppendKeyPrefix(dst, v.bytes), keyEnd)
}

// AppendKeyDescending is AppendKey for the opposite order, in which NULL comes first.
func AppendKeyDescending(dst []byte, v Value) []byte {
	start := len(dst)
	dst = AppendKey(dst, v)
	complement(dst[start:])
	return dst
}

// AppendKeyPrefix appends the bytes that begin the key of every string with the given prefix, and of no other.
func AppendKeyPrefix(dst []byte, prefix string) []byte {
	dst = append(dst, keyPresent)
	from := 0
	for i := range len(prefix) {
		if c := prefix[i]; c <= keyEscape {
			dst = append(append(dst, prefix[from:i]...), keyEscape, c+1)
			from = i + 1
		}
	}
	return append(dst, prefix[from:]...)
}

func appendIntKey(dst []byte, n int64) []byte {
	sign := n >> 63
	size := (bits.Len64(uint64(n^sign)) + 7) / 8
	dst = append(dst, byte(keyInt+size)^byte(sign))
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		dst = append(dst, byte(n>>shift))
	}
	return dst
}

func appendFloatKey(dst []byte, f float64) []byte {
	word := math.Float64bits(f)
	switch {
	case math.IsNaN(f):
		word = math.MaxUint64
	case f < 0:
		word = ^word
	default:
		word |= 1 << 63 // which also makes the two zeros one
	}
	return binary.BigEndian.AppendUint64(dst, word)
}

// appendNumericKey writes a finite number as its sign, the place of its first digit, and its digits in
// pairs without trailing zeros.
func appendNumericKey(dst []byte, v Value) []byte {
	class, sign := v.class(), v.NumericSign()
	if class != finite {
		return append(dst, keyNumeric+2*byte(class))
	}
	dst = append(dst, byte(keyNumeric+2*int(class)+sign))
	if sign == 0 {
		return dst
	}
	var scratch [maxInt64Digits + 1]byte
	digits, start := v.appendDigits(scratch[:0]), len(dst)
	dst = appendIntKey(dst, int64(len(digits)-v.NumericScale()))
	for digits[len(digits)-1] == '0' {
		digits = digits[:len(digits)-1]
	}
	digits = append(digits, '0') // completes an odd pair
	for ; len(digits) > 1; digits = digits[2:] {
		dst = append(dst, 1+(digits[0]-'0')*10+digits[1]-'0')
	}
	dst = append(dst, keyEnd)
	if sign < 0 {
		complement(dst[start:])
	}
	return dst
}

func complement(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// keyFamily is the same for the base types whose equal values have equal keys.
func keyFamily(b Base) Base {
	switch b {
	case Int2, Int4:
		return Int8
	case Name, Varchar:
		return Text
	}
	return b
}

// SameKeys reports whether values of two types that are equal have the same key.
func SameKeys(a, b Type) bool { return keyFamily(a.Base) == keyFamily(b.Base) && a.Array == b.Array }

// KeyBytes returns the length of the first of some joined keys, which is of type t. It returns 0 if that is cut short,
// or is neither a whole number nor a string.
func KeyBytes(keys string, t Type) int {
	switch family := keyFamily(t.Base); {
	case keys == "" || t.Array:
	case keys[0] == keyNull:
		return 1
	case family == Text || family == UUID || family == Bytea:
		return strings.IndexByte(keys, keyEnd) + 1
	case family == Int8 || family == Bool || family == Date || family == Timestamp || family == TimestampTZ:
		if size := 1 + int(max(keys[0], ^keys[0])-keyInt); size <= len(keys) {
			return size
		}
	}
	return 0
}

// KeyHead returns the first eight bytes of a key, padded with zeros, as a number that orders as they do.
func KeyHead(key string) uint64 {
	n := len(key)
	switch {
	case n >= 8:
		return binary.BigEndian.Uint64([]byte(key[:8]))
	case n >= 4: // two halves that overlap
		return uint64(binary.BigEndian.Uint32([]byte(key[:4])))<<32 | uint64(binary.BigEndian.Uint32([]byte(key[n-4:])))<<(64-8*n)
	case n > 0:
		return uint64(key[0])<<56 | uint64(key[n/2])<<(56-8*(n/2)) | uint64(key[n-1])<<(64-8*n)
	}
	return 0
}
