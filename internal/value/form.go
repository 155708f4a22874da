package value

import (
	"encoding/binary"
	"strings"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// AppendText appends v as PostgreSQL prints it. NULL has no text.
func AppendText(dst []byte, v Value, t Type, zone *time.Location) []byte {
	switch {
	case v.IsNull():
		return dst
	case t.Vector:
		return appendVector(dst, v.List())
	case t.Array:
		return appendArray(dst, v.List(), t.Element(), zone)
	case t.Base == Record:
		return appendRecord(dst, v.List(), t, zone)
	}
	return appendPadding(definitionOf[t.Base].append(dst, v, zone), v, t)
}

// ParseText reads a value of type t, and applies t's modifiers as an assignment does. It may keep s.
func ParseText(s string, t Type, zone *time.Location) (Value, error) {
	if err := CheckText(s); err != nil {
		return Null, err
	}
	switch {
	case t.Vector:
		return parseArray("{"+strings.Join(strings.Fields(s), ",")+"}", t.Element(), zone)
	case t.Array:
		return parseArray(s, t.Element(), zone)
	case t.Base == Record:
		return Null, errRecordInput
	case t.Base == Interval && t.Scale != 0:
		return parseIntervalFields(s, t)
	}
	v, err := definitionOf[t.Base].parse(s, zone)
	if err != nil {
		return Null, err
	}
	return Fit(v, t, false)
}

// AppendBinary appends v in PostgreSQL's binary format, without its length. NULL has no bytes.
func AppendBinary(dst []byte, v Value, t Type) []byte {
	switch {
	case v.IsNull():
		return dst
	case t.Array:
		return appendArrayBinary(dst, v.List(), t.Element())
	case t.Base == Record:
		return appendRecordBinary(dst, v.List(), t)
	}
	return appendPadding(definitionOf[t.Base].appendBinary(dst, v), v, t)
}

// ParseBinary is ParseText for PostgreSQL's binary format. It does not keep b.
func ParseBinary(b []byte, t Type) (Value, error) {
	d := definitionOf[t.Base]
	switch {
	case t.Array:
		return parseArrayBinary(b, t.Element())
	case t.Base == Record:
		return Null, errRecordInput
	case d.size > 0 && len(b) != int(d.size) && t.Base != Name: // a name is stored at one size, but sent as text
		return Null, invalidBinary(t)
	}
	v, err := d.parseBinary(b)
	if err != nil {
		return Null, err
	}
	return Fit(v, t, false)
}

// CheckText refuses what text may not hold: invalid UTF-8, and the character zero.
func CheckText(s string) error {
	if isASCII(s) {
		return nil
	}
	return checkUnicode(s)
}

func checkUnicode(s string) error {
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 {
		return nil
	}
	for {
		r, size := utf8.DecodeRuneInString(s)
		if r == 0 || r == utf8.RuneError && size == 1 {
			return sqlerr.New(sqlerr.CharacterNotInRepertoire, `invalid byte sequence for encoding "UTF8": 0x%02x`, s[0])
		}
		s = s[size:]
	}
}

func appendPadding(dst []byte, v Value, t Type) []byte {
	if t.Base == Char {
		for range int(t.Precision) - utf8.RuneCountInString(v.Str()) {
			dst = append(dst, ' ')
		}
	}
	return dst
}

// blanks are what input may have around it.
const blanks = " \t\n\r\v\f"

func trimBlanks(s string) string {
	if s != "" && s[0] > ' ' && s[len(s)-1] > ' ' {
		return s
	}
	return strings.Trim(s, blanks)
}

// isASCII reports whether every byte is from 1 to 127, as in most text. It takes one pass where the library would take two.
func isASCII(s string) bool {
	const ones, tops = 0x0101010101010101, 0x8080808080808080
	var seen uint64 // has a top bit if a byte had one, or was 0
	if len(s) < 8 {
		for i := range len(s) {
			seen |= uint64(s[i] | (s[i] - 1))
		}
		return seen&tops == 0
	}
	b := unsafe.Slice(unsafe.StringData(s), len(s))
	see := func(word []byte) { n := binary.LittleEndian.Uint64(word); seen |= n | (n - ones) }
	see(b[len(b)-8:])
	for ; len(b) > 32; b = b[32:] {
		see(b)
		see(b[8:])
		see(b[16:])
		see(b[24:])
	}
	for ; len(b) > 8; b = b[8:] {
		see(b)
	}
	return seen&tops == 0
}
