package function

import (
	"iter"
	"regexp"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var textFormatFunctions = []overload{
	def("concat(any...) text", lax(concatenate).zoned().total()),
	def("concat_ws(text, any...) text", lax(concatenateWith).zoned().total()),
	def("format(text) text", lax(formatArguments)),
	def("format(text, any...) text", lax(formatArguments).zoned()),
	def("quote_ident(text) text", checked1(quoteIdentifier)),
	def("quote_literal(text) text", lax(quoting(value.Null))),
	def("quote_literal(anyelement) text", lax(quoting(value.Null)).zoned()),
	def("quote_nullable(text) text", lax(quoting(value.String("NULL")))),
	def("quote_nullable(anyelement) text", lax(quoting(value.String("NULL"))).zoned()),
	def("array_to_string(anyarray, text) text", lax(joinElements).zoned()),
	def("array_to_string(anyarray, text, text) text", lax(joinElements).zoned()),
	def("string_to_array(text, text) text[]", lax(splitToArray)),
	def("string_to_array(text, text, text) text[]", lax(splitToArray)),
	def("string_to_table(text, text) setof text", body{lax: true, expand: splitToRows}),
	def("string_to_table(text, text, text) setof text", body{lax: true, expand: splitToRows}),
}

func concatenate(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
	return joinValues(env, args, "", func(i int) value.Type { return call.Args[i].Type })
}

func concatenateWith(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
	if args[0].IsNull() {
		return value.Null, nil
	}
	return joinValues(env, args[1:], args[0].Str(), func(i int) value.Type { return call.Args[i+1].Type })
}

func joinElements(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
	if args[0].IsNull() || args[1].IsNull() {
		return value.Null, nil
	}
	array, elements := args[0].List(), elementsOf(args[0])
	for i, v := range elements {
		if v.IsNull() && len(args) > 2 {
			elements[i] = args[2]
		}
	}
	return joinValues(env, elements, args[1].Str(), func(i int) value.Type {
		if array.Get(i).IsNull() {
			return value.Text.Type()
		}
		return call.Args[0].Type.Element()
	})
}

// joinValues joins the text forms of the values that are not NULL.
func joinValues(env *expr.Env, values []value.Value, separator string, typeOf func(int) value.Type) (value.Value, error) {
	var out boundedText
	before := ""
	for i, v := range values {
		if !v.IsNull() && out.err == nil {
			out.add(before)
			out.add(textOf(v, typeOf(i), env))
			before = separator
		}
	}
	joined, err := out.result()
	return value.String(joined), err
}

// splitFields yields the fields of string_to_array. A NULL delimiter parts all the characters.
func splitFields(args []value.Value) iter.Seq[value.Value] {
	parts := strings.SplitSeq(args[0].Str(), args[1].Str())
	if args[1] == value.String("") {
		parts = slices.Values([]string{args[0].Str()})
	}
	return func(yield func(value.Value) bool) {
		for part := range parts {
			field := value.String(part)
			if len(args) > 2 && field == args[2] {
				field = value.Null
			}
			if args[0].Str() == "" || !yield(field) {
				return
			}
		}
	}
}

func splitToArray(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
	if args[0].IsNull() {
		return value.Null, nil
	}
	return collectArray(splitFields(args))
}

func splitToRows(_ *expr.Env, _ *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
	return yieldEach(splitFields(args), yield)
}

func quoteIdentifier(s string) (string, error) {
	if err := checkSize(len(s) + strings.Count(s, `"`)); err != nil {
		return "", err
	}
	return sql.QuoteIdentifier(s), nil
}

func quoteLiteral(s string) (string, error) {
	if err := checkSize(len(s) + strings.Count(s, `\`) + strings.Count(s, `'`)); err != nil {
		return "", err
	}
	return sql.QuoteLiteral(s), nil
}

func quoting(null value.Value) procedure {
	return func(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
		if args[0].IsNull() {
			return null, nil
		}
		quoted, err := quoteLiteral(castToText(args[0], call.Args[0].Type, env))
		return value.String(quoted), err
	}
}

// formatSpecifier matches what follows a % in format: position, flags, width or its argument, and type.
var formatSpecifier = regexp.MustCompile(`^(?s)(?:(\d+)\$)?(-*)(?:(\d+)|(\*)(?:(\d+)\$)?)?(.?)`)

// formatCall is a call of format under way.
type formatCall struct {
	env  *expr.Env
	call *expr.Expr
	args []value.Value
	used int // the argument that was taken last
}

func formatArguments(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error) {
	if args[0].IsNull() {
		return value.Null, nil
	}
	var out boundedText
	f := formatCall{env: env, call: call, args: args}
	for template := args[0].Str(); template != "" && out.err == nil; {
		plain, rest, found := strings.Cut(template, "%")
		out.add(plain)
		if !found {
			break
		}
		specifier := formatSpecifier.FindStringSubmatch(rest)
		text, err := f.field(specifier)
		if err != nil {
			return value.Null, err
		}
		out.add(text)
		template = rest[len(specifier[0]):]
	}
	formatted, err := out.result()
	return value.String(formatted), err
}

func (f *formatCall) field(specifier []string) (string, error) {
	position, flags, digits, star, widthPosition, kind :=
		specifier[1], specifier[2], specifier[3], specifier[4], specifier[5], specifier[6]
	switch {
	case specifier[0] == "%":
		return "%", nil
	case kind == "":
		return "", invalidParameter("unterminated format() type specifier")
	case kind != "s" && kind != "I" && kind != "L":
		return "", invalidParameter("unrecognized format() type specifier %q", kind).WithHint(`For a single "%%" use "%%%%".`)
	}
	if star != "" {
		given, err := f.take(widthPosition)
		if err != nil {
			return "", err
		}
		digits = given.Str()
	}
	width, err := specifierNumber(digits)
	if err != nil {
		return "", err
	}
	text, err := f.convert(position, kind)
	switch {
	case err != nil || max(width, -width) <= characters.length(text):
		return text, err
	case flags != "" || width < 0:
		return padRight(text, max(width, -width), " ")
	}
	return padLeft(text, width, " ")
}

func specifierNumber(digits string) (int, error) {
	if digits == "" {
		return 0, nil
	}
	n, err := value.ParseText(digits, value.Int4.Type(), nil)
	return int(n.Int()), err
}

// take returns the text form of the argument at a position, or else of the next.
func (f *formatCall) take(position string) (value.Value, error) {
	f.used++
	if position != "" {
		var err error
		if f.used, err = specifierNumber(position); err != nil {
			return value.Null, err
		}
	}
	switch {
	case f.used == 0:
		return value.Null, invalidParameter("format specifies argument 0, but arguments are numbered from 1")
	case f.used >= len(f.args):
		return value.Null, invalidParameter("too few arguments for format()")
	case f.args[f.used].IsNull():
		return value.Null, nil
	}
	return value.String(textOf(f.args[f.used], f.call.Args[f.used].Type, f.env)), nil
}

func (f *formatCall) convert(position, kind string) (string, error) {
	text, err := f.take(position)
	switch {
	case err != nil || kind == "s":
		return text.Str(), err
	case kind == "L" && text.IsNull():
		return "NULL", nil
	case kind == "L":
		return quoteLiteral(text.Str())
	case text.IsNull():
		return "", sqlerr.New(sqlerr.NullValueNotAllowed, "null values cannot be formatted as an SQL identifier")
	}
	return quoteIdentifier(text.Str())
}
