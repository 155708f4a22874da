package function

import (
	"crypto/md5"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash"
	"slices"
	"strings"
	"unicode"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var byteaFunctions = []overload{
	def("||(bytea, bytea) bytea", checked2(joinTwo).total()),
	def("length octet_length(bytea) int4", pure1(byteLength)),
	def("bit_length(bytea) int4", pure1(bitLength)),
	def("substr substring(bytea, int4) bytea", pure2(octets.from)),
	def("substr substring(bytea, int4, int4) bytea", checked3(octets.substring)),
	def("overlay(bytea, bytea, int4) bytea", strict(octets.overlay)),
	def("overlay(bytea, bytea, int4, int4) bytea", strict(octets.overlay)),
	def("position(bytea, bytea) int4", pure2(octets.position)),
	def("btrim(bytea, bytea) bytea", pure2(func(s, set string) string { return trimLastBytes(trimFirstBytes(s, set), set) })),
	def("ltrim(bytea, bytea) bytea", pure2(trimFirstBytes)),
	def("rtrim(bytea, bytea) bytea", pure2(trimLastBytes)),
	def("get_byte(bytea, int4) int4", checked2(bitField(8).get)),
	def("get_bit(bytea, int8) int4", checked2(bitField(1).get)),
	def("set_byte(bytea, int4, int4) bytea", checked3(bitField(8).set)),
	def("set_bit(bytea, int8, int4) bytea", checked3(bitField(1).set)),
	def("md5(text) text", pure1(md5Hex)),
	def("md5(bytea) text", pure1(md5Hex)),
	def("sha224(bytea) bytea", digest(sha256.New224)),
	def("sha256(bytea) bytea", digest(sha256.New)),
	def("sha384(bytea) bytea", digest(sha512.New384)),
	def("sha512(bytea) bytea", digest(sha512.New)),
	def("encode(bytea, text) text", checked2(encodeBytes)),
	def("decode(text, text) bytea", checked2(decodeBytes)),
	def("convert_to(text, name) bytea", checked2(convertTo)),
	def("convert_from(bytea, name) text", checked2(convertFrom)),
	def("gen_random_uuid() uuid", strict(randomUUID).volatile()),
}

func trimFirstBytes(s, set string) string {
	for s != "" && strings.IndexByte(set, s[0]) >= 0 {
		s = s[1:]
	}
	return s
}

func trimLastBytes(s, set string) string {
	for s != "" && strings.IndexByte(set, s[len(s)-1]) >= 0 {
		s = s[:len(s)-1]
	}
	return s
}

// bitField is the width, 1 or 8, of the fields that a bytea is taken to consist of.
type bitField int

func (width bitField) locate(s string, n int) (at, shift int, mask byte, err error) {
	if count := len(s) * 8 / int(width); n < 0 || n >= count {
		return 0, 0, 0, sqlerr.New(sqlerr.ArraySubscriptError, "index %d out of valid range, 0..%d", n, count-1)
	}
	bit := n * int(width)
	return bit / 8, bit % 8, 1<<width - 1, nil
}

func (width bitField) get(s string, n int) (int, error) {
	at, shift, mask, err := width.locate(s, n)
	if err != nil {
		return 0, err
	}
	return int(s[at] >> shift & mask), nil
}

func (width bitField) set(s string, n, field int) (string, error) {
	at, shift, mask, err := width.locate(s, n)
	if err != nil {
		return "", err
	}
	if width == 1 && field&^1 != 0 {
		return "", invalidParameter("new bit must be 0 or 1")
	}
	b := []byte(s)
	b[at] = b[at]&^(mask<<shift) | byte(field)<<shift
	return string(b), nil
}

func md5Hex(s string) string {
	sum := md5.Sum([]byte(s))
	return hex.EncodeToString(sum[:])
}

func digest(start func() hash.Hash) body {
	return pure1(func(s string) string {
		h := start()
		h.Write([]byte(s))
		return string(h.Sum(nil))
	})
}

// base64LineBytes is the input that fills a line of 76 characters.
const base64LineBytes = 57

func encodeBytes(s, encoding string) (string, error) {
	var out boundedText
	switch lowerASCII(encoding) {
	case "hex":
		if err := checkSize(hex.EncodedLen(len(s))); err != nil {
			return "", err
		}
		return hex.EncodeToString([]byte(s)), nil
	case "base64":
		for line := range slices.Chunk([]byte(s), base64LineBytes) {
			if out.add(base64.StdEncoding.EncodeToString(line)); len(line) == base64LineBytes {
				out.add("\n")
			}
		}
	case "escape":
		for i := 0; i < len(s) && out.err == nil; i++ {
			out.add(escapeByte(s[i : i+1]))
		}
	default:
		return "", invalidParameter("unrecognized encoding: %q", encoding)
	}
	return out.result()
}

func escapeByte(b string) string {
	switch {
	case b[0] == 0 || b[0] > unicode.MaxASCII:
		return fmt.Sprintf(`\%03o`, b[0])
	case b == `\`:
		return `\\`
	}
	return b
}

func decodeBytes(s, encoding string) (value.Value, error) {
	switch lowerASCII(encoding) {
	case "hex":
		return value.ParseText(`\x`+s, value.Bytea.Type(), nil)
	case "base64":
		b, err := base64.StdEncoding.DecodeString(strings.NewReplacer(" ", "", "\t", "").Replace(s))
		if err != nil {
			return value.Null, invalidParameter("invalid base64 sequence")
		}
		return value.String(string(b)), nil
	case "escape":
		if strings.HasPrefix(s, `\x`) {
			return value.Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
		return value.ParseText(s, value.Bytea.Type(), nil)
	}
	return value.Null, invalidParameter("unrecognized encoding: %q", encoding)
}

// isLatin1 tells apart the two encodings that conversions know: UTF8 and LATIN1.
func isLatin1(encoding string) (bool, error) {
	switch strings.NewReplacer("-", "", "_", "").Replace(lowerASCII(encoding)) {
	case "utf8", "unicode", "sqlascii":
		return false, nil
	case "latin1", "iso88591":
		return true, nil
	}
	return false, invalidParameter("invalid encoding name %q", encoding).WithHint("Use UTF8 or LATIN1.")
}

func convertTo(s, encoding string) (string, error) {
	if latin1, err := isLatin1(encoding); !latin1 {
		return s, err
	}
	b := make([]byte, 0, len(s))
	for _, r := range s {
		if r > unicode.MaxLatin1 {
			return "", sqlerr.New(sqlerr.UntranslatableCharacter, "character %q has no equivalent in encoding LATIN1", r)
		}
		b = append(b, byte(r))
	}
	return string(b), nil
}

func convertFrom(s, encoding string) (string, error) {
	latin1, err := isLatin1(encoding)
	if latin1 {
		var out boundedText
		for _, b := range []byte(s) {
			out.add(string(rune(b)))
		}
		s, err = out.result()
	}
	if err != nil {
		return "", err
	}
	return s, value.CheckText(s)
}

func randomUUID(env *expr.Env, _ *expr.Expr, _ []value.Value) (value.Value, error) {
	b := binary.BigEndian.AppendUint64(nil, env.Host.Random())
	b = binary.BigEndian.AppendUint64(b, env.Host.Random())
	b[6] = b[6]&0x0f | 0x40 // version 4
	b[8] = b[8]&0x3f | 0x80 // the variant of RFC 4122
	return value.String(string(b)), nil
}
