package function

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// jsonWriter appends the JSON text that a call stands for.
type jsonWriter func(dst []byte, env *expr.Env, call *expr.Expr, args []value.Value) ([]byte, error)

// jsonBuilders returns the functions that make the named type, which finish does from their text.
func jsonBuilders(name string, finish func(value.JSONText) (value.Value, error)) []overload {
	building := func(lax bool, write jsonWriter) body {
		return perCall(lax, func() procedure {
			return func(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
				text, err := write(make([]byte, 0, 128), env, call, args)
				if err != nil {
					return value.Null, err
				}
				return finish(value.JSONText(text))
			}
		})
	}
	object, array := building(true, writeJSONObject).zoned(), building(true, writeJSONArray).zoned()
	return []overload{
		def("to_"+name+"(anyelement) "+name, building(false, writeJSONValue).zoned()),
		def(name+"_build_object() "+name, object),
		def(name+"_build_object(any...) "+name, object),
		def(name+"_build_array() "+name, array),
		def(name+"_build_array(any...) "+name, array),
		def(name+"_object(text[]) "+name, building(false, writeJSONStrings)),
		def(name+"_object(text[], text[]) "+name, building(false, writeJSONStrings)),
	}
}

func writeJSONValue(dst []byte, env *expr.Env, call *expr.Expr, args []value.Value) ([]byte, error) {
	return AppendJSON(dst, args[0], call.Args[0].Type, env.Zone), nil
}

func writeJSONArray(dst []byte, env *expr.Env, call *expr.Expr, args []value.Value) ([]byte, error) {
	dst = append(dst, '[')
	for i, arg := range args {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		dst = AppendJSON(dst, arg, call.Args[i].Type, env.Zone)
	}
	return append(dst, ']'), nil
}

func writeJSONObject(dst []byte, env *expr.Env, call *expr.Expr, args []value.Value) ([]byte, error) {
	if len(args)%2 != 0 {
		return nil, invalidParameter("argument list must have even number of elements").
			WithHint("The arguments of %s() must consist of alternating keys and values.", call.Func.Name)
	}
	return appendJSONPairs(dst, env, args, func(i int) value.Type { return call.Args[i].Type })
}

// writeJSONStrings is json_object, of one array of keys and values in turn, or of an array of each.
func writeJSONStrings(dst []byte, env *expr.Env, _ *expr.Expr, args []value.Value) ([]byte, error) {
	var pairs []value.Value
	keys, others := args[0].List(), args[len(args)-1].List()
	for i := range keys.Len() {
		for _, array := range args {
			pairs = append(pairs, array.List().Get(i))
		}
	}
	if keys.Len() != others.Len() || len(pairs)%2 != 0 {
		return nil, sqlerr.New(sqlerr.ArraySubscriptError, "there must be as many values as keys")
	}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i].IsNull() {
			return nil, sqlerr.New(sqlerr.NullValueNotAllowed, "null value not allowed for object key")
		}
	}
	return appendJSONPairs(dst, env, pairs, func(int) value.Type { return value.Text.Type() })
}

func appendJSONPairs(dst []byte, env *expr.Env, pairs []value.Value, typeAt func(int) value.Type) (_ []byte, err error) {
	dst = append(dst, '{')
	for i := 0; i < len(pairs); i += 2 {
		if i > 0 {
			dst = append(dst, ", "...)
		}
		if dst, err = appendJSONKey(dst, pairs[i], typeAt(i), env.Zone); err != nil {
			return nil, err
		}
		dst = AppendJSON(dst, pairs[i+1], typeAt(i+1), env.Zone)
	}
	return append(dst, '}'), nil
}

// listToJSON is row_to_json and array_to_json, whose second argument asks for a line to each item.
func listToJSON(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
	separator := ","
	if args[1].Bool() {
		separator = ",\n "
	}
	text := appendJSONList(nil, args[0].List(), call.Args[0].Type, separator, env.Zone)
	return value.String(string(text)), checkSize(len(text))
}
