package value

import (
	"encoding/hex"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// maxNameBytes is where PostgreSQL cuts a name.
const maxNameBytes = 63

var (
	textCodec    = stringCodec(func(s string) string { return s })
	charCodec    = stringCodec(trimPadding)
	nameCodec    = stringCodec(clipName)
	regProcCodec = stringCodec(func(s string) string { return strings.TrimPrefix(s, "pg_catalog.") })
	byteaCodec   = codec{parseBytea, appendBytea, copyBytes, appendBytes}
	uuidCodec    = codec{parseUUID, appendUUID, copyBytes, appendBytes}
)

// stringCodec is for a type whose forms are both the text itself, and which holds the given part of it.
func stringCodec(held func(string) string) codec {
	return codec{
		parse:  func(s string, _ *time.Location) (Value, error) { return String(held(s)), nil },
		append: func(dst []byte, v Value, _ *time.Location) []byte { return append(dst, v.bytes...) },
		parseBinary: func(b []byte) (Value, error) {
			s := string(b)
			return String(held(s)), CheckText(s)
		},
		appendBinary: appendBytes,
	}
}

func clipName(s string) string {
	end := min(len(s), maxNameBytes)
	for 0 < end && end < len(s) && !utf8.RuneStart(s[end]) {
		end--
	}
	return s[:end]
}

func copyBytes(b []byte) (Value, error) { return String(string(b)), nil }

func appendBytes(dst []byte, v Value) []byte { return append(dst, v.bytes...) }

func appendBytea(dst []byte, v Value, _ *time.Location) []byte {
	return hex.AppendEncode(append(dst, `\x`...), []byte(v.bytes))
}

func parseBytea(s string, _ *time.Location) (Value, error) {
	if digits, ok := strings.CutPrefix(s, `\x`); ok {
		return parseHexBytea(digits)
	}
	b := make([]byte, 0, len(s))
	for {
		plain, rest, escaped := strings.Cut(s, `\`)
		b = append(b, plain...)
		if !escaped {
			return String(string(b)), nil
		}
		if strings.HasPrefix(rest, `\`) {
			b, s = append(b, '\\'), rest[1:]
			continue
		}
		const octalDigits = 3
		n, err := strconv.ParseUint(rest[:min(octalDigits, len(rest))], 8, 8)
		if err != nil || len(rest) < octalDigits {
			return Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid input syntax for type bytea")
		}
		b, s = append(b, byte(n)), rest[octalDigits:]
	}
}

// parseHexBytea reads pairs of digits, which may have blanks between them.
func parseHexBytea(digits string) (Value, error) {
	b, err := hex.DecodeString(digits)
	if err == nil { // it has no blanks, which take far longer to look for
		return String(string(b)), nil
	}
	b = b[:0]
	for run := range strings.FieldsFuncSeq(digits, func(r rune) bool { return strings.ContainsRune(blanks, r) }) {
		if b, err = hex.AppendDecode(b, []byte(run)); err != nil {
			return Null, sqlerr.New(sqlerr.InvalidParameterValue, "invalid hexadecimal data: %s",
				strings.TrimPrefix(err.Error(), "encoding/hex: "))
		}
	}
	return String(string(b)), nil
}

func appendUUID(dst []byte, v Value, _ *time.Location) []byte {
	from := 0
	for _, to := range [...]int{4, 6, 8, 10, 16} {
		dst = append(hex.AppendEncode(dst, []byte(v.bytes[from:to])), '-')
		from = to
	}
	return dst[:len(dst)-1]
}

// parseUUID reads eight groups of four digits, perhaps with hyphens between them and braces around.
func parseUUID(s string, _ *time.Location) (Value, error) {
	const runDigits = 4
	rest := s
	if strings.HasPrefix(s, "{") && strings.HasSuffix(s, "}") {
		rest = s[1 : len(s)-1]
	}
	var id [16]byte
	for at := 0; at < len(id); at += runDigits / 2 {
		if at > 0 {
			rest = strings.TrimPrefix(rest, "-")
		}
		if len(rest) < runDigits {
			return Null, invalidText(s, UUID)
		}
		if _, err := hex.Decode(id[at:], []byte(rest[:runDigits])); err != nil {
			return Null, invalidText(s, UUID)
		}
		rest = rest[runDigits:]
	}
	if rest != "" {
		return Null, invalidText(s, UUID)
	}
	return String(string(id[:])), nil
}
