package function

import (
	"bytes"
	"cmp"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// concatenateDocuments is ||. It merges two objects, and otherwise joins arrays, making one of whatever is not.
func concatenateDocuments(a, b value.Doc) (value.Value, error) {
	kind := value.JSONArray
	if a.Kind() == value.JSONObject && b.Kind() == value.JSONObject {
		kind = value.JSONObject
	}
	var out value.DocBuilder
	out.Open(kind)
	for _, d := range [...]value.Doc{a, b} {
		if d.Kind() != kind {
			out.Add(d)
			continue
		}
		for key, child := range d.Children() {
			out.AddMember(key, child)
		}
	}
	out.Close()
	return out.Value()
}

// deleteChildren returns d without the children that drop picks by their place and by their key, which for
// an element is the element.
func deleteChildren(d value.Doc, drop func(place int, key value.Doc) bool) (value.Value, error) {
	if d.Kind().Scalar() {
		return value.Null, invalidParameter("cannot delete from scalar")
	}
	var out value.DocBuilder
	out.Open(d.Kind())
	place := 0
	for key, child := range d.Children() {
		if !drop(place, cmp.Or(key, child)) {
			out.AddMember(key, child)
		}
		place++
	}
	out.Close()
	return out.Value()
}

func deleteKey(d value.Doc, name string) (value.Value, error) {
	return deleteChildren(d, func(_ int, key value.Doc) bool { return isJSONString(key, name) })
}

func deleteKeys(d value.Doc, names value.Row) (value.Value, error) {
	set := textSet(names)
	return deleteChildren(d, func(_ int, key value.Doc) bool {
		return key.Kind() == value.JSONString && set[key.Scalar().Str()]
	})
}

func deleteElement(d value.Doc, index int) (value.Value, error) {
	if d.Kind() == value.JSONObject {
		return value.Null, invalidParameter("cannot delete from object using integer index")
	}
	if index < 0 && d.Kind() == value.JSONArray {
		index += d.Len()
	}
	return deleteChildren(d, func(place int, _ value.Doc) bool { return place == index })
}

// editKind is what a pathEdit does at the end of its path.
type editKind uint8

const (
	editDelete editKind = iota
	editReplace
	editReplaceOrCreate // this and those after it add what is missing
	editInsertBefore
	editInsertAfter
)

// pathEdit copies a document with one change, for #-, jsonb_set and jsonb_insert.
type pathEdit struct {
	kind editKind
	path value.Row
	new  value.Doc
	out  value.DocBuilder
}

func editPath(kind editKind, d value.Doc, path value.Row, replacement value.Doc) (value.Value, error) {
	switch {
	case d.Kind().Scalar() && kind == editDelete:
		return value.Null, invalidParameter("cannot delete path in scalar")
	case d.Kind().Scalar():
		return value.Null, invalidParameter("cannot set path in scalar")
	case path.Len() == 0, d.Len() == 0 && kind < editReplaceOrCreate:
		return d.Value(), nil
	}
	e := pathEdit{kind: kind, path: path, new: replacement}
	if err := e.copy(d, 0); err != nil {
		return value.Null, err
	}
	return e.out.Value()
}

// setLax is jsonb_set_lax, whose last argument says what a NULL replacement means.
func setLax(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	d, path, replacement, create, treatment := args[0], args[1], args[2], args[3], args[4].Str()
	kind := editReplace
	if create.Bool() {
		kind = editReplaceOrCreate
	}
	switch {
	case d.IsNull() || path.IsNull() || create.IsNull():
		return value.Null, nil
	case !replacement.IsNull():
	case treatment == "use_json_null":
		replacement, _ = value.JSONText("null").JSONB()
	case treatment == "delete_key":
		kind = editDelete
	case treatment == "return_target":
		return d, nil
	case treatment == "raise_exception":
		return value.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "JSON value must not be null")
	default:
		return value.Null, invalidParameter(
			`null_value_treatment must be "delete_key", "return_target", "use_json_null", or "raise_exception"`)
	}
	return editPath(kind, d.Doc(), path.List(), replacement.Doc())
}

func (e *pathEdit) copy(d value.Doc, level int) error {
	step := e.path.Get(level)
	if step.IsNull() {
		return sqlerr.New(sqlerr.NullValueNotAllowed, "path element at position %d is null", level+1)
	}
	if d.Kind().Scalar() {
		e.out.Add(d)
		return nil
	}
	target, err := e.target(d, level)
	if err != nil {
		return err
	}
	last := level == e.path.Len()-1
	e.out.Open(d.Kind())
	if last && target < 0 {
		e.create(d, step)
	}
	place := 0
	for key, child := range d.Children() {
		switch {
		case place != target:
			e.out.AddMember(key, child)
		case last:
			err = e.change(key, child)
		default:
			e.out.Add(key)
			err = e.copy(child, level+1)
		}
		if place++; err != nil {
			return err
		}
	}
	if last && target >= place {
		e.create(d, step)
	}
	e.out.Close()
	return nil
}

// target returns the place of the child that the path names. If there is none it lies before or after them all.
func (e *pathEdit) target(d value.Doc, level int) (int, error) {
	step := e.path.Get(level).Str()
	if d.Kind() == value.JSONObject {
		place := 0
		for key := range d.Children() {
			if isJSONString(key, step) {
				break
			}
			place++
		}
		return place, nil
	}
	place, ok := pathIndex(step)
	if !ok {
		return 0, sqlerr.New(sqlerr.InvalidTextRepresentation, "path element at position %d is not an integer: %q", level+1, step)
	}
	if place < 0 {
		place += d.Len()
	}
	return place, nil
}

func (e *pathEdit) create(d value.Doc, step value.Value) {
	if e.kind < editReplaceOrCreate {
		return
	}
	if d.Kind() == value.JSONObject {
		e.out.AddString(step.Str())
	}
	e.out.Add(e.new)
}

func (e *pathEdit) change(key, child value.Doc) error {
	switch {
	case e.kind == editDelete:
	case e.kind < editInsertBefore:
		e.out.AddMember(key, e.new)
	case key != "":
		return invalidParameter("cannot replace existing key").
			WithHint("Try using the function jsonb_set to replace key value.")
	case e.kind == editInsertBefore:
		e.out.Add(e.new)
		e.out.Add(child)
	default:
		e.out.Add(child)
		e.out.Add(e.new)
	}
	return nil
}

// addWithoutNulls writes d without the members, at any depth, whose value is null.
func addWithoutNulls(out *value.DocBuilder, d value.Doc) {
	if d.Kind().Scalar() {
		out.Add(d)
		return
	}
	out.Open(d.Kind())
	for key, child := range d.Children() {
		if key == "" || child.Kind() != value.JSONNull {
			out.Add(key)
			addWithoutNulls(out, child)
		}
	}
	out.Close()
}

// textWithoutNulls does the same for json, whose spaces and needless escapes go too.
func textWithoutNulls(j value.JSONText) (value.Value, error) {
	var out []byte
	lastString := 0 // where it starts in out: after a colon, that is the key
	for token := range j.Tokens() {
		previous := byte(0)
		if len(out) > 0 {
			previous = out[len(out)-1]
		}
		switch {
		case token == "null" && previous == ':':
			out = bytes.TrimSuffix(out[:lastString], []byte(","))
		case token == "," && previous == '{':
		case token[0] == '"':
			s, err := token.Text()
			if err != nil {
				return value.Null, err
			}
			lastString, out = len(out), value.AppendJSONString(out, s.Str())
		default:
			out = append(out, token...)
		}
	}
	return value.String(string(out)), nil
}
