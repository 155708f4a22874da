package value

import (
	"bytes"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/heddledb/heddle/internal/sqlerr"
)

var (
	errDimensions = sqlerr.Unsupported("an array of more than one dimension")
	errLowerBound = sqlerr.Unsupported("an array whose first subscript is not 1")
)

func appendArray(dst []byte, elements Row, element Type, zone *time.Location) []byte {
	dst = append(dst, '{')
	for i := range elements.Len() {
		if i > 0 {
			dst = append(dst, ',')
		}
		v, start := elements.Get(i), len(dst)
		if v.IsNull() {
			dst = append(dst, "NULL"...)
			continue
		}
		dst = AppendText(dst, v, element, zone)
		text := dst[start:]
		if len(text) == 0 || bytes.ContainsAny(text, `{},"\`+blanks) || bytes.EqualFold(text, []byte("NULL")) {
			dst = append(dst[:start], `"`+elementEscaper.Replace(string(text))+`"`...)
		}
	}
	return append(dst, '}')
}

var elementEscaper = strings.NewReplacer(`"`, `\"`, `\`, `\\`)

// arrayBounds matches what may come before an array's braces, such as [1:3]=.
var arrayBounds = regexp.MustCompile(`^\[(?:([-+]?\d+):)?([-+]?\d+)\]\s*(\[|=\s*)`)

func parseArray(s string, element Type, zone *time.Location) (Value, error) {
	rest, length := trimBlanks(s), ""
	if bounds := arrayBounds.FindStringSubmatch(rest); bounds != nil {
		if bounds[3] == "[" {
			return Null, errDimensions
		}
		if bounds[1] != "" && bounds[1] != "1" {
			return Null, errLowerBound
		}
		rest, length = rest[len(bounds[0]):], bounds[2]
	}
	rest, opened := strings.CutPrefix(rest, "{")
	if opened && strings.HasPrefix(trimBlanks(rest), "{") {
		return Null, errDimensions
	}
	elements, ok := splitElements(rest)
	if !opened || !ok || length != "" && length != strconv.Itoa(len(elements)) {
		return Null, sqlerr.New(sqlerr.InvalidTextRepresentation, `malformed array literal: "%s"`, s)
	}
	return parseElements(elements, element, zone)
}

// parseElements returns the list of what the texts, which may be NULL, stand for.
func parseElements(texts []Value, element Type, zone *time.Location) (Value, error) {
	for i, text := range texts {
		if text.IsNull() {
			continue
		}
		var err error
		if texts[i], err = ParseText(text.Str(), element, zone); err != nil {
			return Null, err
		}
	}
	return List(Pack(texts...)), nil
}

// splitElements reads what follows an array's opening brace.
func splitElements(s string) (texts []Value, ok bool) {
	if trimBlanks(s) == "}" {
		return nil, true
	}
	for {
		text, rest, ok := cutElement(strings.TrimLeft(s, blanks))
		texts = append(texts, text)
		if !ok || !strings.HasPrefix(rest, ",") {
			return texts, ok && rest == "}"
		}
		s = rest[1:]
	}
}

// cutElement reads one element and the blanks after it.
func cutElement(s string) (text Value, rest string, ok bool) {
	s, quoted := strings.CutPrefix(s, `"`)
	var b []byte
	kept, escaped := 0, false // kept is the length of b without trailing blanks
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\' && i+1 < len(s):
			i++
			b, kept, escaped = append(b, s[i]), len(b)+1, true
		case quoted && c == '"':
			return String(string(b)), strings.TrimLeft(s[i+1:], blanks), true
		case quoted || strings.IndexByte(blanks, c) >= 0:
			b = append(b, c)
		case strings.IndexByte(`{},"`, c) < 0:
			b, kept = append(b, c), len(b)+1
		case !escaped && bytes.EqualFold(b[:kept], []byte("NULL")):
			return Null, s[i:], true
		default:
			return String(string(b[:kept])), s[i:], kept > 0
		}
	}
	return Null, "", false
}

// The binary form is 32-bit words: the dimensions, whether there is a NULL, the element type, then a
// length and a lower bound for each dimension. The elements follow, each after its length.
func appendArrayBinary(dst []byte, elements Row, element Type) []byte {
	count, hasNull := elements.Len(), 0
	for i := range count {
		if elements.Get(i).IsNull() {
			hasNull = 1
		}
	}
	dst = appendWords(dst, min(count, 1), hasNull, int(element.OID()))
	if count > 0 {
		dst = appendWords(dst, count, 1)
	}
	for i := range count {
		dst = appendItemBinary(dst, elements.Get(i), element)
	}
	return dst
}

const nullLength = -1

func appendItemBinary(dst []byte, v Value, t Type) []byte {
	dst = appendWords(dst, nullLength)
	if start := len(dst); !v.IsNull() {
		dst = AppendBinary(dst, v, t)
		binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	}
	return dst
}

func appendWords(dst []byte, words ...int) []byte {
	for _, word := range words {
		dst = binary.BigEndian.AppendUint32(dst, uint32(word))
	}
	return dst
}

// cutWords reads 32-bit words from the start of *b, and reports whether there were enough.
func cutWords(b *[]byte, words ...*int) bool {
	if len(*b) < 4*len(words) {
		return false
	}
	for _, word := range words {
		*word, *b = int(int32(binary.BigEndian.Uint32(*b))), (*b)[4:]
	}
	return true
}

func parseArrayBinary(b []byte, element Type) (Value, error) {
	var dimensions, hasNull, oid, count, lower int
	switch {
	case !cutWords(&b, &dimensions, &hasNull, &oid) || dimensions < 0,
		dimensions > 0 && !cutWords(&b, &count, &lower) || count < 0:
		return Null, invalidBinary(element.ArrayOf())
	case uint32(oid) != element.OID():
		return Null, sqlerr.New(sqlerr.DatatypeMismatch,
			"binary data has array element type %d instead of expected %d (%s)", oid, element.OID(), element)
	case dimensions > 1:
		return Null, errDimensions
	case count > 0 && lower != 1:
		return Null, errLowerBound
	}
	var elements []Value
	for range count {
		var length int
		if !cutWords(&b, &length) || length < nullLength || length > len(b) {
			return Null, invalidBinary(element.ArrayOf())
		}
		if length == nullLength {
			elements = append(elements, Null)
			continue
		}
		v, err := ParseBinary(b[:length], element)
		if err != nil {
			return Null, err
		}
		elements, b = append(elements, v), b[length:]
	}
	if len(b) > 0 {
		return Null, invalidBinary(element.ArrayOf())
	}
	return List(Pack(elements...)), nil
}
