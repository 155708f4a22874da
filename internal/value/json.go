package value

import (
	"iter"
	"strings"
)

// JSONText is a json value, or a part of one: valid JSON as it was written, with its spaces, its order of
// keys and its repeated keys. Its methods are those of Doc, but each reads the text. Empty, it is no value.
type JSONText string

// Value returns j as a json, and NULL for no value.
func (j JSONText) Value() Value {
	if j == "" {
		return Null
	}
	return String(strings.Trim(string(j), " \t\n\r"))
}

// Kind returns j's type, and 0 for no value.
func (j JSONText) Kind() JSONKind {
	s := skipJSONSpace(string(j))
	if s == "" {
		return 0
	}
	switch s[0] {
	case '{':
		return JSONObject
	case '[':
		return JSONArray
	case '"':
		return JSONString
	case 'n':
		return JSONNull
	case 't', 'f':
		return JSONBoolean
	}
	return JSONNumber
}

// Text returns j as ->> does. It fails for a string with an escape that text cannot hold.
func (j JSONText) Text() (Value, error) {
	switch v := j.Value(); {
	case j.Kind() <= JSONNull:
		return Null, nil
	case j.Kind() != JSONString:
		return v, nil
	case !strings.Contains(v.bytes, `\`):
		return String(v.bytes[1 : len(v.bytes)-1]), nil
	}
	v, err := j.JSONB()
	return v.Doc().Scalar(), err
}

// Len is the number of an array's elements or an object's members.
func (j JSONText) Len() int {
	n := 0
	for range j.Children() {
		n++
	}
	return n
}

// Element returns an array's element, counting from 0, or back from the end if i is negative.
func (j JSONText) Element(i int) JSONText {
	if j.Kind() != JSONArray {
		return ""
	}
	if i < 0 {
		i += j.Len()
	}
	for _, element := range j.Children() {
		if i == 0 {
			return element
		}
		i--
	}
	return ""
}

// Member returns an object's last value for a key, or no value.
func (j JSONText) Member(key string) (JSONText, error) {
	var last JSONText
	if j.Kind() != JSONObject {
		return "", nil
	}
	for quoted, child := range j.Children() {
		name, err := quoted.Text()
		if err != nil {
			return "", err
		}
		if name.bytes == key {
			last = child
		}
	}
	return last, nil
}

// Children yields an object's keys with their values, or an array's elements with no key.
func (j JSONText) Children() iter.Seq2[JSONText, JSONText] {
	return func(yield func(key, child JSONText) bool) {
		var key, child JSONText
		for s := skipJSONSpace(skipJSONSpace(string(j))[1:]); s != "" && s[0] != ']' && s[0] != '}'; {
			if child, s = cutJSONValue(s); s[0] == ':' {
				key = child
			} else if !yield(key, child) || s[0] != ',' {
				return
			}
			s = skipJSONSpace(s[1:])
		}
	}
}

// Tokens yields j's strings, words and punctuation.
func (j JSONText) Tokens() iter.Seq[JSONText] {
	return func(yield func(JSONText) bool) {
		for s := skipJSONSpace(string(j)); s != ""; {
			n := jsonTokenBytes(s)
			if !yield(JSONText(s[:n])) {
				return
			}
			s = skipJSONSpace(s[n:])
		}
	}
}

// cutJSONValue returns the value that s starts with, and what follows from the next token on.
func cutJSONValue(s string) (JSONText, string) {
	rest := s
	for depth := 0; ; rest = skipJSONSpace(rest) {
		switch rest[0] {
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		if rest = rest[jsonTokenBytes(rest):]; depth == 0 {
			return JSONText(s[:len(s)-len(rest)]), skipJSONSpace(rest)
		}
	}
}

func jsonTokenBytes(s string) int {
	if s[0] != '"' {
		return max(1, len(jsonWord(s)))
	}
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '"':
			return i + 1
		case '\\':
			i++
		}
	}
	return len(s)
}

// jsonWord returns the start of s up to a space or JSON's punctuation.
func jsonWord(s string) string {
	for i := range len(s) {
		switch s[i] {
		case ' ', '\t', '\n', '\r', ',', ':', '[', ']', '{', '}', '"':
			return s[:i]
		}
	}
	return s
}

func skipJSONSpace(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\n' || s[0] == '\t' || s[0] == '\r') {
		s = s[1:]
	}
	return s
}
