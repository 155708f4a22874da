package value

import (
	"cmp"
	"iter"
	"sort"
	"strings"
)

// JSONKind is the type of a JSON value. The numbers are in jsonb's sort order, and are stored.
type JSONKind uint8

// The kinds of JSON value.
const (
	JSONNull JSONKind = iota + 1
	JSONString
	JSONNumber
	JSONBoolean
	JSONArray
	JSONObject
)

// String returns the name that jsonb_typeof gives.
func (k JSONKind) String() string {
	return [...]string{"", "null", "string", "number", "boolean", "array", "object"}[k]
}

// Scalar reports whether k is neither an array nor an object.
func (k JSONKind) Scalar() bool { return k < JSONArray }

// Doc is a jsonb value, or a part of one, which has the same form. It is read from its last byte, the JSONKind,
// so that it can be written in one pass:
//
//	null      | kind
//	string    | its bytes | kind
//	number    | a numeric as in a Row | its representation (1 byte) | kind
//	boolean   | 0 or 1 | kind
//	container | children | their ends | count | width (1 byte) | height (2 bytes) | kind
//
// The ends and the count take width bytes each, as in a Row. The height is the levels of nesting. An object's
// children are keys and values in turn, shorter keys first and then by bytes, so an element is found in
// constant time and a key by bisection. The empty Doc is no value at all. This is a stored format.
type Doc string

const docTrailerBytes = 4 // width, height and kind

// Doc returns the document of a jsonb.
func (v Value) Doc() Doc { return Doc(v.bytes) }

// Value returns d as a jsonb, and NULL for no value.
func (d Doc) Value() Value {
	if d == "" {
		return Null
	}
	return Value{kind: kindJSONB, bytes: string(d)}
}

// Kind returns d's type, and 0 for no value.
func (d Doc) Kind() JSONKind {
	if d == "" {
		return 0
	}
	return JSONKind(d[len(d)-1])
}

// Scalar returns a string, a number or a boolean as text, a numeric or a boolean, and anything else as NULL.
func (d Doc) Scalar() Value {
	switch d.Kind() {
	case JSONString:
		return String(d.str())
	case JSONNumber:
		return unpack(kind(d[len(d)-2]), string(d[:len(d)-2]))
	case JSONBoolean:
		return Int(int64(d[0]))
	}
	return Null
}

func (d Doc) str() string { return string(d[:len(d)-1]) }

// Text returns d as ->> does: a string without its quotes, null as NULL, and anything else as JSON.
func (d Doc) Text() (Value, error) {
	if d.Kind() <= JSONString {
		return d.Scalar(), nil
	}
	return String(string(d.appendText(nil, compactJSON))), nil
}

func (d Doc) height() int {
	if d.Kind().Scalar() {
		return 0
	}
	return Row(d).number(len(d)-3, 2)
}

// docChildren is the directory of a container.
type docChildren struct {
	doc                Doc
	count, ends, width int
}

func (d Doc) children() docChildren {
	width := int(d[len(d)-docTrailerBytes])
	at := len(d) - docTrailerBytes - width
	count := Row(d).number(at, width)
	return docChildren{d, count, at - count*width, width}
}

func (c docChildren) at(i int) Doc {
	from, end := 0, c.ends+i*c.width
	if i > 0 {
		from = Row(c.doc).number(end-c.width, c.width)
	}
	return c.doc[from:Row(c.doc).number(end, c.width)]
}

// Len is the number of an array's elements or an object's members.
func (d Doc) Len() int {
	if d.Kind() == JSONObject {
		return d.children().count / 2
	}
	return d.children().count
}

// Element returns an array's element, counting from 0, or back from the end if i is negative.
// It returns no value if there is none.
func (d Doc) Element(i int) Doc {
	if d.Kind() != JSONArray {
		return ""
	}
	c := d.children()
	if i < -c.count || i >= c.count {
		return ""
	}
	return c.at((i + c.count) % c.count)
}

// Member returns an object's value for a key, or no value.
func (d Doc) Member(key string) (Doc, error) { return d.Lookup(key), nil }

// Lookup is Member for those who know that they have jsonb, for which it cannot fail.
func (d Doc) Lookup(key string) Doc {
	if d.Kind() != JSONObject {
		return ""
	}
	c := d.children()
	i, found := sort.Find(c.count/2, func(i int) int { return compareJSONKeys(key, c.at(2*i).str()) })
	if !found {
		return ""
	}
	return c.at(2*i + 1)
}

// Children yields an object's keys with their values, or an array's elements with no key.
func (d Doc) Children() iter.Seq2[Doc, Doc] {
	return func(yield func(key, child Doc) bool) {
		c := d.children()
		for i := 0; i < c.count; i++ {
			var key Doc
			if d.Kind() == JSONObject {
				key = c.at(i)
				i++
			}
			if !yield(key, c.at(i)) {
				return
			}
		}
	}
}

func compareJSONKeys(a, b string) int {
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

// topRank orders whole documents by kind. PostgreSQL puts an empty array first, but only at the top.
func (d Doc) topRank() byte {
	if d.Kind() == JSONArray && d.Len() == 0 {
		return 0
	}
	return 1
}

func compareJSONB(a, b Value) int {
	return cmp.Or(cmp.Compare(a.Doc().topRank(), b.Doc().topRank()), a.Doc().compare(b.Doc()))
}

func (d Doc) compare(e Doc) int {
	if d.Kind() != e.Kind() {
		return cmp.Compare(d.Kind(), e.Kind())
	}
	if d.Kind().Scalar() {
		return Compare(d.Scalar(), e.Scalar())
	}
	a, b := d.children(), e.children()
	order := cmp.Compare(a.count, b.count)
	for i := 0; order == 0 && i < a.count; i++ {
		order = a.at(i).compare(b.at(i))
	}
	return order
}

func appendJSONBKey(dst []byte, v Value) []byte {
	return v.Doc().appendKey(append(dst, v.Doc().topRank()))
}

func (d Doc) appendKey(dst []byte) []byte {
	dst = append(dst, byte(d.Kind()))
	if d.Kind().Scalar() {
		return AppendKey(dst, d.Scalar())
	}
	c := d.children()
	dst = appendIntKey(dst, int64(c.count))
	for i := range c.count {
		dst = c.at(i).appendKey(dst)
	}
	return dst
}
