package starlet

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"go.starlark.net/starlark"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// FromSQL returns a value as a script sees it. Lists and dicts are new, and the script may change them.
func FromSQL(v value.Value, t value.Type) starlark.Value {
	switch {
	case v.IsNull() || t.Is(value.Void):
		return starlark.None
	case t.Array:
		items := make([]starlark.Value, v.List().Len())
		for i := range items {
			items[i] = FromSQL(v.List().Get(i), t.Element())
		}
		return starlark.NewList(items)
	}
	switch t.Base {
	case value.Bool:
		return starlark.Bool(v.Bool())
	case value.Int2, value.Int4, value.Int8, value.OID:
		return starlark.MakeInt64(v.Int())
	case value.Float4, value.Float8:
		return starlark.Float(v.Float())
	case value.Text, value.Varchar, value.Char, value.Name, value.Unknown:
		return starlark.String(v.Str())
	case value.UUID:
		return starlark.String(value.AppendText(nil, v, t, time.UTC))
	case value.Bytea:
		return starlark.Bytes(v.Str())
	case value.Record:
		return Dict(*t.Fields, v.List().AppendValues(nil))
	case value.JSON:
		if doc, err := value.JSONText(v.Str()).JSONB(); err == nil {
			return FromSQL(doc, value.JSONB.Type())
		}
	case value.JSONB:
		if v.Doc().Kind() != value.JSONNull { // which as None would come back as SQL's NULL
			return fromJSON(v.Doc())
		}
	default:
	}
	return datum{v, t.Base}
}

// Dict returns a row as a dict. It leaves out fields that have no name.
func Dict(fields []value.Field, row []value.Value) *starlark.Dict {
	d := starlark.NewDict(len(fields))
	for i, f := range fields {
		if f.Name != "" {
			_ = d.SetKey(starlark.String(f.Name), FromSQL(row[i], f.Type)) // a new dict takes any string
		}
	}
	return d
}

// ToSQL returns a script's value as one of a type. A string is read as a literal would be. Anything else is converted as
// by an assignment, except that a number is never rounded to an integer.
func ToSQL(v starlark.Value, t value.Type) (value.Value, error) {
	switch {
	case v == starlark.None:
		return value.Null, nil
	case t.Is(value.Void):
		return value.String(""), nil
	case t.Is(value.JSONB):
		return toJSON(v)
	case t.Is(value.JSON):
		if d, ok := v.(datum); ok && d.base == value.JSON {
			return d.value, nil
		}
		doc, err := toJSON(v)
		if err != nil {
			return doc, err
		}
		return value.String(string(value.AppendText(nil, doc, value.JSONB.Type(), nil))), nil
	}
	switch v := v.(type) {
	case starlark.String:
		if err := value.CheckText(string(v)); err != nil {
			return value.Null, err
		}
		return value.ParseText(string(v), t, time.UTC)
	case starlark.Float:
		if t.Is(value.Numeric) { // with every digit that tells it from its neighbours, where a cast keeps 15
			return value.ParseText(strconv.FormatFloat(float64(v), 'g', -1, 64), t, nil)
		}
	case starlark.Int:
		if n, ok := v.Int64(); ok && t.Is(value.Int4) && n >= math.MinInt32 && n <= math.MaxInt32 {
			return value.Int(n), nil
		}
	case *starlark.List, starlark.Tuple:
		if t.Array {
			return toArray(v.(starlark.Indexable), t.Element())
		}
	}
	d, ok := scalar(v)
	if !ok {
		return value.Null, mismatch(v, t)
	} else if d.base.Type() == t {
		return d.value, nil
	}
	if slices.Contains([]value.Base{value.Int2, value.Int4, value.Int8}, t.Base) && d.hasFraction() {
		return value.Null, sqlerr.New(sqlerr.DatatypeMismatch, "the script's %s is not a whole number", v).
			WithHint("Use int(x) or the operator //.")
	}
	converted, err := evaluate(function.Cast(d.constant(), t, function.Assignment))
	if sqlerr.Is(err, sqlerr.CannotCoerce) {
		err = mismatch(v, t)
	}
	return converted, err
}

func mismatch(v starlark.Value, t value.Type) error {
	return sqlerr.New(sqlerr.DatatypeMismatch, "the script's %s cannot be converted to type %s", v.Type(), t)
}

func toArray(list starlark.Indexable, element value.Type) (v value.Value, err error) {
	items, size := make([]value.Value, list.Len()), 0
	for i := range items {
		if items[i], err = ToSQL(list.Index(i), element); err != nil {
			return value.Null, err
		} else if size += items[i].Size(); size > maxBytes {
			return value.Null, errTooLarge
		}
	}
	return value.List(value.Pack(items...)), nil
}

// scalar returns SQL's form of a value that is neither None nor a container.
func scalar(v starlark.Value) (datum, bool) {
	switch v := v.(type) {
	case datum:
		return v, true
	case starlark.Bool:
		return datum{value.Boolean(bool(v)), value.Bool}, true
	case starlark.Int:
		if n, ok := v.Int64(); ok {
			return datum{value.Int(n), value.Int8}, true
		}
		n, err := value.BigDecimal(v.BigInt(), 0)
		return datum{n, value.Numeric}, err == nil
	case starlark.Float:
		return datum{value.Float(float64(v)), value.Float8}, true
	case starlark.String:
		return datum{value.String(string(v)), value.Unknown}, true
	case starlark.Bytes:
		return datum{value.String(string(v)), value.Bytea}, true
	}
	return datum{}, false
}

// evaluate returns the value of an expression over constants. Scripts live in UTC.
func evaluate(e *expr.Expr, err error) (value.Value, error) {
	if err != nil {
		return value.Null, err
	}
	return expr.Compile(e, nil)(&expr.Env{Zone: time.UTC})
}

func fromJSON(doc value.Doc) starlark.Value {
	switch doc.Kind() {
	case value.JSONString:
		return starlark.String(doc.Scalar().Str())
	case value.JSONBoolean:
		return starlark.Bool(doc.Scalar().Bool())
	case value.JSONNumber:
		n := datum{doc.Scalar(), value.Numeric}
		if n.value.NumericScale() == 0 {
			return n.whole()
		}
		return n
	case value.JSONArray:
		items := make([]starlark.Value, doc.Len())
		for i := range items {
			items[i] = fromJSON(doc.Element(i))
		}
		return starlark.NewList(items)
	case value.JSONObject:
		d := starlark.NewDict(doc.Len())
		for key, member := range doc.Children() {
			_ = d.SetKey(fromJSON(key), fromJSON(member)) // a new dict takes any string
		}
		return d
	default:
		return starlark.None
	}
}

const (
	// maxBytes bounds a value that a script gives, in which one long string may be used any number of times.
	maxBytes = 64 << 20
	// maxDepth bounds its nesting, and so ends a list that contains itself.
	maxDepth = 10_000
)

var errTooLarge = sqlerr.New(sqlerr.ProgramLimitExceeded, "a script's value can have at most %d bytes", maxBytes)

func toJSON(v starlark.Value) (value.Value, error) {
	text, err := appendJSON(nil, v, 0)
	if err == nil {
		err = value.CheckText(string(text))
	}
	if err != nil {
		return value.Null, err
	}
	return value.JSONText(text).JSONB()
}

func appendJSON(b []byte, v starlark.Value, depth int) (_ []byte, err error) {
	if len(b) > maxBytes {
		return nil, errTooLarge
	} else if depth > maxDepth {
		return nil, sqlerr.New(sqlerr.StatementTooComplex, "a script's value is nested more than %d levels deep", maxDepth)
	}
	switch v := v.(type) {
	case starlark.NoneType:
		return append(b, "null"...), nil
	case starlark.Bool:
		return strconv.AppendBool(b, bool(v)), nil
	case starlark.String:
		return value.AppendJSONString(b, string(v)), nil
	case starlark.Int, starlark.Float:
		return appendJSONNumber(b, v.String()), nil
	case datum:
		return v.appendJSON(b), nil
	case *starlark.Dict:
		b = append(b, '{')
		for i, item := range v.Items() {
			key, ok := item[0].(starlark.String)
			if !ok {
				return nil, sqlerr.New(sqlerr.DatatypeMismatch, "a key in JSON must be a string, not %s", item[0].Type())
			}
			if b, err = appendJSON(append(value.AppendJSONString(separate(b, i), string(key)), ':'), item[1], depth+1); err != nil {
				return nil, err
			}
		}
		return append(b, '}'), nil
	case *starlark.List, starlark.Tuple:
		b = append(b, '[')
		for i, list := 0, v.(starlark.Indexable); i < list.Len(); i++ {
			if b, err = appendJSON(separate(b, i), list.Index(i), depth+1); err != nil {
				return nil, err
			}
		}
		return append(b, ']'), nil
	}
	return nil, mismatch(v, value.JSONB.Type())
}

func separate(b []byte, place int) []byte {
	if place > 0 {
		return append(b, ',')
	}
	return b
}

// appendJSONNumber writes NaN and the infinities as strings, as to_jsonb does.
func appendJSONNumber(b []byte, text string) []byte {
	if value.IsJSONNumber(text) {
		return append(b, text...)
	}
	return fmt.Appendf(b, "%q", text)
}
