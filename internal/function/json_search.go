package function

import (
	"iter"
	"strconv"
	"strings"

	"github.com/heddledb/heddle/internal/value"
)

// document is what json and jsonb have in common. The empty string is no value.
type document[D any] interface {
	value.JSONText | value.Doc
	Kind() value.JSONKind
	Value() value.Value
	Text() (value.Value, error)
	Len() int
	Element(i int) D
	Member(key string) (D, error)
	Children() iter.Seq2[D, D]
}

// pathIndex reads a step of a path as a place in an array.
func pathIndex(step string) (int, bool) {
	i, err := strconv.ParseInt(strings.TrimLeft(step, " \t\n\r\v\f"), 10, 32)
	return int(i), err == nil
}

// followPath is #>.
func followPath[D document[D]](d D, path value.Row) (_ D, err error) {
	for i := 0; i < path.Len() && d != "" && err == nil; i++ {
		step := path.Get(i)
		if step.IsNull() {
			return "", nil
		}
		if d.Kind() != value.JSONArray {
			d, err = d.Member(step.Str())
		} else if index, ok := pathIndex(step.Str()); ok {
			d = d.Element(index)
		} else {
			return "", nil
		}
	}
	return d, err
}

// hasKey is the operator ?, for which strings are keys too, at the top or in an array there.
func hasKey(d value.Doc, key string) bool {
	if d.Kind() != value.JSONArray {
		return d.Lookup(key) != "" || isJSONString(d, key)
	}
	for _, element := range d.Children() {
		if isJSONString(element, key) {
			return true
		}
	}
	return false
}

func isJSONString(d value.Doc, s string) bool {
	return d.Kind() == value.JSONString && d.Scalar().Str() == s
}

// textSet returns the strings in an array, without its NULLs.
func textSet(array value.Row) map[string]bool {
	set := make(map[string]bool, array.Len())
	for i := range array.Len() {
		if v := array.Get(i); !v.IsNull() {
			set[v.Str()] = true
		}
	}
	return set
}

// fewSearches is how often an array is scanned for a scalar before it pays to put its scalars in a set.
const fewSearches = 16

// anyKeyIs reports whether hasKey gives want for any of the keys, which makes it ?| or the opposite of ?&.
func anyKeyIs(want bool, d value.Doc, keys value.Row) bool {
	has := func(key string) bool { return hasKey(d, key) }
	if d.Kind() == value.JSONArray && keys.Len() > fewSearches {
		set := map[string]bool{}
		for _, element := range d.Children() {
			if element.Kind() == value.JSONString {
				set[element.Scalar().Str()] = true
			}
		}
		has = func(key string) bool { return set[key] }
	}
	for i := range keys.Len() {
		if key := keys.Get(i); !key.IsNull() && has(key.Str()) == want {
			return true
		}
	}
	return false
}

// documentContains is @>. Only at the top does an array contain a bare scalar.
func documentContains(d, part value.Doc) bool {
	if d.Kind() == value.JSONArray && part.Kind().Scalar() {
		return anyElementContains(d, part)
	}
	return containsAlike(d, part)
}

func containsAlike(d, part value.Doc) bool {
	switch {
	case d.Kind() != part.Kind():
		return false
	case d.Kind().Scalar():
		return value.Compare(d.Scalar(), part.Scalar()) == 0
	case d.Kind() == value.JSONArray:
		return containsElements(d, part)
	}
	for key, child := range part.Children() {
		if !containsAlike(d.Lookup(key.Scalar().Str()), child) {
			return false
		}
	}
	return true
}

func containsElements(d, part value.Doc) bool {
	var equal map[string]bool // d's elements, by key; it settles all but containers that are partly matched
	if part.Len() > fewSearches {
		equal = make(map[string]bool, d.Len())
		for _, element := range d.Children() {
			equal[string(value.AppendKey(nil, element.Value()))] = true
		}
	}
	for _, wanted := range part.Children() {
		if equal != nil && equal[string(value.AppendKey(nil, wanted.Value()))] {
			continue
		}
		if !anyElementContains(d, wanted) {
			return false
		}
	}
	return true
}

func anyElementContains(d, part value.Doc) bool {
	for _, element := range d.Children() {
		if containsAlike(element, part) {
			return true
		}
	}
	return false
}
