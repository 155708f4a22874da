package value

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

var boolCodec = codec{
	parse:        parseBool,
	append:       func(dst []byte, v Value, _ *time.Location) []byte { return append(dst, "ft"[v.word]) },
	parseBinary:  func(b []byte) (Value, error) { return Boolean(b[0] != 0), nil },
	appendBinary: func(dst []byte, v Value) []byte { return append(dst, byte(v.word)) },
}

// parseBool takes any start of a word for true or false that could be the start of no other.
func parseBool(s string, _ *time.Location) (Value, error) {
	word := strings.ToLower(trimBlanks(s))
	starts := func(whole string) bool { return strings.HasPrefix(whole, word) }
	yes := starts("true") || starts("yes") || starts("on") || starts("1")
	no := starts("false") || starts("no") || starts("off") || starts("0")
	if yes == no {
		return Null, invalidText(s, Bool)
	}
	return Boolean(yes), nil
}

func integerCodec(base Base, size int) codec {
	most := int64(math.MaxInt64) >> (64 - 8*size)
	return codec{
		parse:  func(s string, _ *time.Location) (Value, error) { return parseInteger(s, base, -most-1, most) },
		append: appendInteger,
		parseBinary: func(b []byte) (Value, error) {
			n := int64(int8(b[0]))
			for _, c := range b[1:] {
				n = n<<8 | int64(c)
			}
			return Int(n), nil
		},
		appendBinary: func(dst []byte, v Value) []byte {
			return binary.BigEndian.AppendUint64(dst, uint64(v.word)<<(64-8*size))[:len(dst)+size]
		},
	}
}

// An oid is unsigned, but may be written as the negative number with the same bits.
var oidCodec = codec{
	parse: func(s string, _ *time.Location) (Value, error) {
		v, err := parseInteger(s, OID, math.MinInt32, math.MaxUint32)
		return Int(int64(uint32(v.word))), err
	},
	append:       appendInteger,
	parseBinary:  func(b []byte) (Value, error) { return Int(int64(binary.BigEndian.Uint32(b))), nil },
	appendBinary: func(dst []byte, v Value) []byte { return binary.BigEndian.AppendUint32(dst, uint32(v.word)) },
}

func parseInteger(s string, base Base, least, most int64) (Value, error) {
	n, err := strconv.ParseInt(trimBlanks(s), 10, 64)
	switch {
	case err == nil && least <= n && n <= most:
		return Int(n), nil
	case errors.Is(err, strconv.ErrSyntax):
		return Null, invalidText(s, base)
	}
	return Null, sqlerr.New(sqlerr.NumericValueOutOfRange, `value "%s" is out of range for type %s`, s, base.Type())
}

func appendInteger(dst []byte, v Value, _ *time.Location) []byte {
	return strconv.AppendInt(dst, v.word, 10)
}
