package value

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

var (
	jsonCodec  = codec{parseJSON, textCodec.append, parseJSONBinary, textCodec.appendBinary}
	jsonbCodec = codec{parseJSONB, appendJSONB, parseJSONBBinary, appendJSONBBinary}
)

func appendJSONB(dst []byte, v Value, _ *time.Location) []byte {
	return v.Doc().appendText(dst, compactJSON)
}

func appendJSONBBinary(dst []byte, v Value) []byte {
	return appendJSONB(append(dst, jsonbVersion), v, nil)
}

// Pretty returns d's text with each child on an indented line of its own.
func (d Doc) Pretty() (string, error) {
	if d.indentBytes(0) > maxDocBytes {
		return "", errDocSize
	}
	return string(d.appendText(nil, 0)), nil
}

// indentBytes bounds the spaces in d's pretty text, which in a deep document can dwarf the rest.
func (d Doc) indentBytes(level int) int {
	n := len(jsonIndent) * level
	if !d.Kind().Scalar() {
		n *= 2
		for _, child := range d.Children() {
			n += child.indentBytes(level + 1)
		}
	}
	return n
}

const (
	jsonIndent  = "    "
	compactJSON = -2 * maxJSONDepth // a level that stays negative, which means all on one line
)

func (d Doc) appendText(dst []byte, level int) []byte {
	brackets := "[]"
	switch d.Kind() {
	case JSONNull:
		return append(dst, "null"...)
	case JSONString:
		return AppendJSONString(dst, d.str())
	case JSONNumber:
		return AppendNumeric(dst, d.Scalar())
	case JSONBoolean:
		return strconv.AppendBool(dst, d.Scalar().Bool())
	case JSONObject:
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	separator := ""
	for key, child := range d.Children() {
		dst = appendJSONLine(append(dst, separator...), level+1)
		if key != "" {
			dst = append(AppendJSONString(dst, key.str()), ": "...)
		}
		dst = child.appendText(dst, level+1)
		if separator = ","; level < 0 {
			separator = ", "
		}
	}
	return append(appendJSONLine(dst, level), brackets[1])
}

func appendJSONLine(dst []byte, level int) []byte {
	if level >= 0 {
		dst = append(dst, '\n')
	}
	for range level {
		dst = append(dst, jsonIndent...)
	}
	return dst
}

// AppendJSONString appends s in quotes, escaping only what JSON requires.
func AppendJSONString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for {
		n := plainJSONBytes(s)
		if dst = append(dst, s[:n]...); n == len(s) {
			return append(dst, '"')
		}
		if i := strings.IndexByte(jsonEscaped, s[n]); i >= 0 {
			dst = append(dst, '\\', jsonEscapes[i])
		} else {
			dst = fmt.Appendf(dst, `\u%04x`, s[n])
		}
		s = s[n+1:]
	}
}

// plainJSONBytes counts the bytes at the start of s that stand for themselves in a JSON string.
func plainJSONBytes(s string) int {
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			return i
		}
	}
	return len(s)
}
