package value

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

func floatCodec(base Base, bits int) codec {
	return codec{
		parse:  func(s string, _ *time.Location) (Value, error) { return parseFloat(s, base, bits) },
		append: func(dst []byte, v Value, _ *time.Location) []byte { return appendFloat(dst, v.Float(), bits) },
		parseBinary: func(b []byte) (Value, error) {
			if bits == 32 {
				return Float(float64(math.Float32frombits(binary.BigEndian.Uint32(b)))), nil
			}
			return Float(math.Float64frombits(binary.BigEndian.Uint64(b))), nil
		},
		appendBinary: func(dst []byte, v Value) []byte {
			if bits == 32 {
				return binary.BigEndian.AppendUint32(dst, math.Float32bits(float32(v.Float())))
			}
			return binary.BigEndian.AppendUint64(dst, uint64(v.word))
		},
	}
}

func parseFloat(s string, base Base, bits int) (Value, error) {
	number := trimBlanks(s)
	f, err := strconv.ParseFloat(number, bits)
	if errors.Is(err, strconv.ErrSyntax) || strings.Contains(number, "_") {
		return Null, invalidText(s, base)
	}
	if err != nil || f == 0 && !writesZero(number) {
		return Null, sqlerr.New(sqlerr.NumericValueOutOfRange, `"%s" is out of range for type %s`, s, base.Type())
	}
	return Float(f), nil
}

func writesZero(number string) bool {
	rest := strings.TrimLeft(number, "+-0.")
	return rest == "" || rest[0] > '9'
}

// appendFloat writes the fewest digits that identify f, with an exponent if f is small or has more
// whole digits than its type always keeps.
func appendFloat(dst []byte, f float64, bits int) []byte {
	plainBelow, plainFrom := 1e15, 1e-4
	if bits == 32 {
		plainBelow, plainFrom = 1e6, float64(float32(1e-4))
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return append(dst, "NaN"...)
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= plainBelow:
		return append(dst, formatLargeFloat(f, bits)...)
	case size >= plainFrom || size == 0:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, bits)
}

// formatLargeFloat takes more digits while they lie exactly halfway between two floats, as 1e+23 does.
// PostgreSQL never prints those, since reading them back depends on how ties are broken.
func formatLargeFloat(f float64, bits int) string {
	text := strconv.FormatFloat(f, 'e', -1, bits)
	places := max(strings.IndexByte(strings.TrimPrefix(text, "-"), 'e')-2, 0)
	for isHalfway(text, bits) {
		places++
		text = strconv.FormatFloat(f, 'e', places, bits)
	}
	return text
}

func isHalfway(text string, bits int) bool {
	precision := uint(53 + 1)
	if bits == 32 {
		precision = 24 + 1
	}
	exact, _ := new(big.Rat).SetString(text)
	f := new(big.Float).SetPrec(precision).SetRat(exact)
	return f.Acc() == big.Exact && f.MinPrec() == precision
}
