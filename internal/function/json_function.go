package function

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var jsonFunctions = slices.Concat(
	documentFunctions[value.JSONText]("json"),
	documentFunctions[value.Doc]("jsonb"),
	jsonBuilders("json", func(j value.JSONText) (value.Value, error) { return j.Value(), checkSize(len(j)) }),
	jsonBuilders("jsonb", value.JSONText.JSONB),
	jsonbFunctions,
)

var jsonbFunctions = []overload{
	def("@> jsonb_contains(jsonb, jsonb) bool", pure2(documentContains)),
	def("<@ jsonb_contained(jsonb, jsonb) bool", pure2(func(a, b value.Doc) bool { return documentContains(b, a) })),
	def("? jsonb_exists(jsonb, text) bool", pure2(hasKey)),
	def("?| jsonb_exists_any(jsonb, text[]) bool", pure2(func(d value.Doc, keys value.Row) bool {
		return anyKeyIs(true, d, keys)
	})),
	def("?& jsonb_exists_all(jsonb, text[]) bool", pure2(func(d value.Doc, keys value.Row) bool {
		return !anyKeyIs(false, d, keys)
	})),
	def("|| jsonb_concat(jsonb, jsonb) jsonb", checked2(concatenateDocuments)),
	def("- jsonb_delete(jsonb, text) jsonb", checked2(deleteKey)),
	def("- jsonb_delete(jsonb, text[]) jsonb", checked2(deleteKeys)),
	def("- jsonb_delete(jsonb, int4) jsonb", checked2(deleteElement)),
	def("#- jsonb_delete_path(jsonb, text[]) jsonb", checked2(func(d value.Doc, path value.Row) (value.Value, error) {
		return editPath(editDelete, d, path, "")
	})),
	def("jsonb_set(jsonb_in jsonb, path text[], replacement jsonb, create_if_missing bool = true) jsonb",
		editing(editReplace, editReplaceOrCreate)),
	def("jsonb_set_lax(jsonb_in jsonb, path text[], replacement jsonb, create_if_missing bool = true, "+
		"null_value_treatment text = use_json_null) jsonb", lax(setLax)),
	def("jsonb_insert(jsonb_in jsonb, path text[], replacement jsonb, insert_after bool = false) jsonb",
		editing(editInsertBefore, editInsertAfter)),
	def("jsonb_strip_nulls(jsonb) jsonb", checked1(func(d value.Doc) (value.Value, error) {
		var out value.DocBuilder
		addWithoutNulls(&out, d)
		return out.Value()
	})),
	def("json_strip_nulls(json) json", checked1(textWithoutNulls)),
	def("jsonb_pretty(jsonb) text", checked1(value.Doc.Pretty)),
	def("row_to_json(record, bool = false) json", strict(listToJSON).zoned()),
	def("array_to_json(anyarray, bool = false) json", strict(listToJSON).zoned()),
}

var jsonCasts = []cast{
	{value.JSON, value.JSONB, Assignment, checked1(value.JSONText.JSONB)},
	{value.JSONB, value.JSON, Assignment, strict1(func(v value.Value) (value.Value, error) {
		return value.String(string(value.AppendText(nil, v, value.JSONB.Type(), nil))), nil
	}).total()},
	{value.JSONB, value.Bool, Explicit, scalarOf(value.JSONBoolean, value.Bool)},
	{value.JSONB, value.Numeric, Explicit, scalarOf(value.JSONNumber, value.Numeric)},
	{value.JSONB, value.Int2, Explicit, scalarOf(value.JSONNumber, value.Int2)},
	{value.JSONB, value.Int4, Explicit, scalarOf(value.JSONNumber, value.Int4)},
	{value.JSONB, value.Int8, Explicit, scalarOf(value.JSONNumber, value.Int8)},
	{value.JSONB, value.Float4, Explicit, scalarOf(value.JSONNumber, value.Float4)},
	{value.JSONB, value.Float8, Explicit, scalarOf(value.JSONNumber, value.Float8)},
}

// scalarOf casts a jsonb of the given kind.
func scalarOf(kind value.JSONKind, to value.Base) body {
	return checked1(func(d value.Doc) (v value.Value, err error) {
		switch v = d.Scalar(); {
		case d.Kind() != kind:
			return value.Null, invalidParameter("cannot cast jsonb %s to type %s", d.Kind(), to.Type())
		case to == value.Bool || to == value.Numeric:
			return v, nil
		case isInteger(to.Type()):
			if v, err = value.RoundNumeric(v, 0, value.HalfAwayFromZero); err != nil {
				return value.Null, err
			}
		}
		return value.ParseText(string(value.AppendNumeric(nil, v)), to.Type(), nil)
	})
}

// documentFunctions returns the functions that read the type with the given name, which JSON stands for below.
func documentFunctions[D document[D]](name string) []overload {
	named := func(signature string, b body) overload { return def(strings.ReplaceAll(signature, "JSON", name), b) }
	whole := func(d D) (value.Value, error) { return d.Value(), nil }
	member := func(d D, key value.Value) (D, error) { return d.Member(key.Str()) }
	path := func(d D, steps value.Value) (D, error) { return followPath(d, steps.List()) }
	all := []overload{
		named("->(JSON, text) JSON", finding(member, whole)),
		named("->>(JSON, text) text", finding(member, D.Text)),
		named("->(JSON, int4) JSON", finding(documentElement[D], whole)),
		named("->>(JSON, int4) text", finding(documentElement[D], D.Text)),
		named("#>(JSON, text[]) JSON", finding(path, whole)),
		named("#>>(JSON, text[]) text", finding(path, D.Text)),
		named("JSON_extract_path(JSON, text...) JSON", findingBySteps(whole)),
		named("JSON_extract_path_text(JSON, text...) text", findingBySteps(D.Text)),
	}
	for i := range all {
		all[i].safe = name == "jsonb" // json may hold an escape that text cannot
	}
	return append(all,
		named("JSON_typeof(JSON) text", pure1(func(v value.Value) string { return D(v.Str()).Kind().String() })),
		named("JSON_array_length(JSON) int4", checked1(func(v value.Value) (int, error) {
			if kind := D(v.Str()).Kind(); kind != value.JSONArray {
				return 0, invalidParameter("cannot get array length of a JSON %s", kind)
			}
			return D(v.Str()).Len(), nil
		})),
		named("JSON_each(JSON) setof (key text, value JSON)", unnesting(value.JSONObject, D.Text, whole)),
		named("JSON_each_text(JSON) setof (key text, value text)", unnesting(value.JSONObject, D.Text, D.Text)),
		named("JSON_object_keys(JSON) setof text", unnesting(value.JSONObject, D.Text, nil)),
		named("JSON_array_elements(JSON) setof (value JSON)", unnesting(value.JSONArray, nil, whole)),
		named("JSON_array_elements_text(JSON) setof (value text)", unnesting(value.JSONArray, nil, D.Text)),
	)
}

// documentElement is -> with a number, for which a scalar jsonb is an array of itself.
func documentElement[D document[D]](d D, place value.Value) (D, error) {
	if _, binary := any(D("")).(value.Doc); binary && d.Kind().Scalar() && (place.Int() == 0 || place.Int() == -1) {
		return d, nil
	}
	return d.Element(int(place.Int())), nil
}

func finding[D document[D]](find func(D, value.Value) (D, error), result func(D) (value.Value, error)) body {
	return strict2(func(v, key value.Value) (value.Value, error) {
		found, err := find(D(v.Str()), key)
		if err != nil {
			return value.Null, err
		}
		return result(found)
	})
}

func findingBySteps[D document[D]](result func(D) (value.Value, error)) body {
	return strict(func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		found, err := followPath(D(args[0].Str()), value.Pack(args[1:]...))
		if err != nil {
			return value.Null, err
		}
		return result(found)
	})
}

// unnesting gives a row for each child of a container, with a column for its key, its value, or both.
func unnesting[D document[D]](kind value.JSONKind, ofKey, ofChild func(D) (value.Value, error)) body {
	return rowsOf(func(_ *expr.Env, call *expr.Expr, args []value.Value, yield func([]value.Value) error) (err error) {
		d, row := D(args[0].Str()), make([]value.Value, 0, 2)
		if d.Kind() != kind {
			return invalidParameter("cannot call %s on a JSON %s", call.Func.Name, d.Kind())
		}
		add := func(column func(D) (value.Value, error), part D) {
			if column != nil && err == nil {
				var v value.Value
				v, err = column(part)
				row = append(row, v)
			}
		}
		for key, child := range d.Children() {
			row = row[:0]
			add(ofKey, key)
			if add(ofChild, child); err != nil {
				return err
			}
			if err = yield(row); err != nil {
				return err
			}
		}
		return nil
	})
}

// editing is for a function whose fourth argument chooses between two edits.
func editing(ifFalse, ifTrue editKind) body {
	return strict(func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		kind := ifFalse
		if args[3].Bool() {
			kind = ifTrue
		}
		return editPath(kind, args[0].Doc(), args[1].List(), args[2].Doc())
	})
}

// subscriptDocument is d[index], where a number names a key too, and a string a place.
func subscriptDocument(d, index *expr.Expr) (*expr.Expr, error) {
	if !castsImplicitly(index.Type, value.Int4.Type()) && !castsImplicitly(index.Type, value.Text.Type()) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "subscript type %s is not supported", index.Type).
			WithHint("A subscript of jsonb must be an integer or text.")
	}
	step, err := Cast(index, value.Text.Type(), Explicit)
	if err != nil {
		return nil, err
	}
	return findingBySteps(func(found value.Doc) (value.Value, error) { return found.Value(), nil }).total().
		apply("subscript", d.Type, d, step), nil
}
