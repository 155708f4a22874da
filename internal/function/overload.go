package function

import (
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// overload is one form of a function or an operator.
type overload struct {
	body
	names    string // separated by spaces
	params   []value.Type
	result   value.Type
	columns  []value.Field // of a set, if they have names
	variadic bool          // the last parameter may be repeated

	paramNames []string     // nil unless arguments may be named
	defaults   []*expr.Expr // of the last parameters
}

// def declares an overload, under one name or several. The forms of a signature are:
//
//	length char_length(text) int4
//	||(anycompatiblearray, anycompatible) anycompatiblearray
//	concat_ws(text, any...) text
//	make_interval(years int4 = 0, months int4 = 0) interval
//	btrim(text, text = ' ') text
//	unnest(anyarray) setof anyelement
//	jsonb_each(jsonb) setof (key text, value jsonb)
//
// Types have their names in PostgreSQL's catalog, with [] for an array. A bad signature panics.
func def(signature string, b body) overload {
	names, rest, _ := strings.Cut(signature, "(")
	params, result, _ := strings.Cut(rest, ") ")
	o := overload{body: b, names: names}
	if params, o.variadic = strings.CutSuffix(params, "..."); params != "" {
		for param := range strings.SplitSeq(params, ", ") {
			o.declareParam(param)
		}
	}
	o.declareResult(strings.TrimPrefix(result, "setof "))
	return o
}

// defOver is def for families that are declared in a loop over types.
func defOver(names string, b body, result value.Base, params ...value.Base) overload {
	o := overload{body: b, names: names, result: result.Type(), params: make([]value.Type, len(params))}
	for i, param := range params {
		o.params[i] = param.Type()
	}
	return o
}

func (o *overload) declareParam(param string) {
	param, literal, optional := strings.Cut(param, " = ")
	if name, typeName, named := strings.Cut(param, " "); named {
		o.paramNames, param = append(o.paramNames, name), typeName
	}
	o.params = append(o.params, declaredType(param))
	if optional {
		o.defaults = append(o.defaults, expr.Const(value.String(strings.Trim(literal, "'")), value.Type{}))
	}
}

func (o *overload) declareResult(result string) {
	if !strings.HasPrefix(result, "(") {
		o.result = declaredType(result)
		return
	}
	var columns []value.Field
	for column := range strings.SplitSeq(strings.Trim(result, "()"), ", ") {
		name, typeName, _ := strings.Cut(column, " ")
		columns = append(columns, value.Field{Name: name, Type: declaredType(typeName)})
	}
	o.columns, o.result = columns, columns[0].Type
	if len(columns) > 1 {
		o.result = value.Type{Base: value.Record, Fields: &columns}
	}
}

func declaredType(name string) value.Type {
	if t, ok := pseudoTypes[name]; ok {
		return t
	}
	name, array := strings.CutSuffix(name, "[]")
	t, err := value.TypeNamed(name, nil)
	if err != nil {
		panic(err)
	}
	t.Array = array
	return t
}

func byName(lists ...[]overload) map[string][]*overload {
	index := map[string][]*overload{}
	for _, list := range lists {
		for i := range list {
			for name := range strings.FieldsSeq(list[i].names) {
				index[name] = append(index[name], &list[i])
			}
		}
	}
	return index
}
