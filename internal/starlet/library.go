package starlet

import (
	"fmt"
	"math"
	"slices"
	"sync"

	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/value"
)

// library is what every script has: Starlark's own built-ins, metered and taught about numeric, and a few more.
var library = sync.OnceValue(func() starlark.StringDict {
	names := starlark.StringDict{
		"numeric": positional("numeric", 1, func(_ *run, args starlark.Tuple) (starlark.Value, error) { return toNumeric(args[0]) }),
		"round":   starlark.NewBuiltin("round", round),
		"sum":     positional("sum", 1, sum),
		"abs":     adapted("abs", absolute),
		"float":   adapted("float", asFloat),
		"int":     adapted("int", asInt),
		"min":     adapted("min", comparableArgs),
		"max":     adapted("max", comparableArgs),
		"sorted":  adapted("sorted", comparableArgs),
		"math":    mathModule(),
		"json": &starlarkstruct.Module{Name: "json", Members: starlark.StringDict{
			"encode": metered(positional("encode", 1, encodeJSON)),
			"decode": metered(positional("decode", 1, decodeJSON)),
		}},
	}
	for name, v := range starlark.Universe {
		if _, ok := v.(*starlark.Builtin); ok && !names.Has(name) {
			names[name] = v
		}
	}
	for name, v := range names {
		if b, ok := v.(*starlark.Builtin); ok {
			names[name] = metered(b)
		}
	}
	addOperators(names)
	return names
})

// positional returns a built-in that takes just so many arguments, none of them by name.
func positional(name string, count int, f func(*run, starlark.Tuple) (starlark.Value, error)) *starlark.Builtin {
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
		if len(args) != count || len(named) > 0 {
			return nil, fmt.Errorf("%s: got %d arguments, want %d by position", name, len(args)+len(named), count)
		}
		return f(runOf(thread), args)
	})
}

// adapter is given at least one argument. It returns a result, or else the arguments for Starlark's own built-in.
type adapter func(args starlark.Tuple) (starlark.Value, starlark.Tuple, error)

func adapted(name string, adapt adapter) *starlark.Builtin {
	own := starlark.Universe[name].(*starlark.Builtin)
	return starlark.NewBuiltin(name, func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (v starlark.Value, err error) {
		if len(args) > 0 {
			if v, args, err = adapt(args); v != nil || err != nil {
				return v, err
			}
		}
		return own.CallInternal(thread, args, named)
	})
}

func isNumeric(v starlark.Value) bool {
	d, ok := v.(datum)
	return ok && d.base == value.Numeric
}

func toNumeric(v starlark.Value) (starlark.Value, error) {
	n, err := ToSQL(v, value.Numeric.Type())
	return FromSQL(n, value.Numeric.Type()), err
}

func absolute(args starlark.Tuple) (starlark.Value, starlark.Tuple, error) {
	if len(args) > 1 || !isNumeric(args[0]) {
		return nil, args, nil
	}
	v, err := result(function.Call("abs", []*expr.Expr{args[0].(datum).constant()}))
	return v, nil, err
}

func asFloat(args starlark.Tuple) (starlark.Value, starlark.Tuple, error) {
	if isNumeric(args[0]) {
		args = slices.Concat(starlark.Tuple{starlark.Float(args[0].(datum).value.NumericFloat())}, args[1:])
	}
	return nil, args, nil
}

func asInt(args starlark.Tuple) (starlark.Value, starlark.Tuple, error) {
	if isNumeric(args[0]) && args[0].(datum).value.NumericFinite() {
		whole, err := value.RoundNumeric(args[0].(datum).value, 0, value.TowardZero)
		if err != nil {
			return nil, nil, err
		}
		args = slices.Concat(starlark.Tuple{datum{whole, value.Numeric}.whole()}, args[1:])
	} else if starlark.Len(args[0]) > maxIntBits {
		return nil, nil, errLongInt
	}
	return nil, args, nil
}

func comparableArgs(args starlark.Tuple) (starlark.Value, starlark.Tuple, error) {
	if items, ok := args[0].(starlark.Iterable); ok && len(args) == 1 {
		return nil, starlark.Tuple{amongNumerics(slices.Collect(starlark.Elements(items)))}, nil
	}
	return nil, amongNumerics(args), nil
}

func sum(r *run, args starlark.Tuple) (total starlark.Value, err error) {
	items, ok := args[0].(starlark.Iterable)
	if !ok {
		return nil, fmt.Errorf("sum: got %s, want iterable", args[0].Type())
	}
	total = starlark.MakeInt(0)
	for item := range starlark.Elements(items) {
		if total, err = r.calculate(syntax.PLUS, total, item); err != nil {
			return nil, err
		}
	}
	return total, nil
}

// round takes a half away from zero. It gives an int, or with a number of places a value of its argument's type.
func round(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	var x starlark.Value
	var places int32
	if err := starlark.UnpackPositionalArgs("round", args, named, 1, &x, &places); err != nil {
		return nil, err
	}
	n, err := toNumeric(x)
	if err != nil || n == starlark.None {
		return n, err
	}
	n, err = result(function.Call("round", []*expr.Expr{n.(datum).constant(), expr.Const(value.Int(int64(places)), value.Int4.Type())}))
	if err != nil {
		return nil, err
	}
	_, isInt := x.(starlark.Int)
	if rounded := n.(datum); (isInt || len(args) == 1) && rounded.value.NumericFinite() {
		return rounded.whole(), nil
	} else if !isNumeric(x) {
		return starlark.Float(rounded.value.NumericFloat()), nil
	}
	return n, nil
}

// mathModule has SQL's functions of floats, whose last digits are the same on every machine, by Python's names.
func mathModule() starlark.Value {
	members := starlark.StringDict{"pi": starlark.Float(math.Pi), "e": starlark.Float(math.E)}
	define := func(name, inSQL string, count int) {
		members[name] = positional(name, count, func(_ *run, args starlark.Tuple) (starlark.Value, error) {
			operands := make([]*expr.Expr, count)
			for i, arg := range args {
				v, err := ToSQL(arg, value.Float8.Type())
				if err != nil {
					return nil, err
				}
				operands[i] = expr.Const(v, value.Float8.Type())
			}
			v, err := result(function.Call(inSQL, operands))
			if f, ok := v.(starlark.Float); ok && (name == "ceil" || name == "floor") {
				return starlark.NumberToInt(f)
			}
			return v, err
		})
	}
	for _, name := range []string{"acos", "asin", "atan", "ceil", "cos", "degrees", "exp", "floor", "log10", "radians", "sin", "sqrt", "tan"} {
		define(name, name, 1)
	}
	define("log", "ln", 1)
	define("pow", "power", 2)
	define("atan2", "atan2", 2)
	return &starlarkstruct.Module{Name: "math", Members: members}
}

func encodeJSON(_ *run, args starlark.Tuple) (starlark.Value, error) {
	text, err := appendJSON(nil, args[0], 0)
	return starlark.String(text), err
}

func decodeJSON(r *run, args starlark.Tuple) (starlark.Value, error) {
	text, ok := args[0].(starlark.String)
	if !ok {
		return nil, fmt.Errorf("decode: got %s, want string", args[0].Type())
	}
	doc, err := value.ParseText(string(text), value.JSONB.Type(), nil)
	if err != nil {
		return nil, err
	}
	v := fromJSON(doc.Doc())
	return v, r.allocate(weight(v))
}
