package function

import (
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// specialForms look like functions, but have rules of their own for types.
var specialForms = map[string]func(name string, args []*expr.Expr) (*expr.Expr, error){
	"coalesce":  coalesce,
	"nullif":    nullIf,
	"greatest":  extremeArgument(1),
	"least":     extremeArgument(-1),
	"pg_typeof": typeOfArgument,
}

var conditionalFunctions = []overload{
	def("num_nulls(any...) int4", countArguments(true)),
	def("num_nonnulls(any...) int4", countArguments(false)),
	def("packed_row(any) bytea", lax(packedRow).total()),
}

// unify converts the arguments of a special form to their common type.
func unify(name string, args []*expr.Expr) ([]*expr.Expr, value.Type, error) {
	if len(args) == 0 {
		return nil, value.Type{}, sqlerr.New(sqlerr.SyntaxError, "%s needs at least one argument", name)
	}
	t, err := CommonType(strings.ToUpper(name), args)
	if err != nil {
		return nil, t, err
	}
	args, err = castAll(args, t, Implicit)
	return args, t, err
}

func castAll(list []*expr.Expr, to value.Type, context Context) (_ []*expr.Expr, err error) {
	converted := make([]*expr.Expr, len(list))
	for i, e := range list {
		if converted[i], err = Cast(e, to, context); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func coalesce(name string, args []*expr.Expr) (*expr.Expr, error) {
	args, t, err := unify(name, args)
	if err != nil {
		return nil, err
	}
	return &expr.Expr{Op: expr.OpCoalesce, Type: t, Args: args}, nil
}

func nullIf(name string, args []*expr.Expr) (*expr.Expr, error) {
	if len(args) != 2 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "nullif takes two arguments")
	}
	left, right, err := operandsOf("=", args[0], args[1])
	if err != nil {
		return nil, err
	}
	return lax(func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		if value.Compare(args[0], args[1]) == 0 {
			return value.Null, nil
		}
		return args[0], nil
	}).total().apply(name, left.Type, left, right), nil
}

// extremeArgument is GREATEST or LEAST, by the sign. Both pass over NULLs.
func extremeArgument(sign int) func(string, []*expr.Expr) (*expr.Expr, error) {
	pick := lax(func(_ *expr.Env, _ *expr.Expr, args []value.Value) (best value.Value, _ error) {
		for _, v := range args {
			if best.IsNull() || !v.IsNull() && value.Compare(v, best)*sign > 0 {
				best = v
			}
		}
		return best, nil
	}).total()
	return func(name string, args []*expr.Expr) (*expr.Expr, error) {
		args, t, err := unify(name, args)
		if err != nil {
			return nil, err
		}
		if !HasOrder(t) {
			return nil, sqlerr.New(sqlerr.UndefinedFunction, "could not identify a comparison function for type %s", t)
		}
		return pick.apply(name, t, args...), nil
	}
}

// typeOfArgument keeps its argument, whose aggregates, sets and failures still count.
func typeOfArgument(name string, args []*expr.Expr) (*expr.Expr, error) {
	if len(args) != 1 {
		return nil, noSuchFunction(name, typesOf(args))
	}
	typeName := value.String(args[0].Type.Plain().String())
	return constant(typeName).apply(name, value.Text.Type(), args[0]), nil
}

func countArguments(null bool) body {
	return lax(func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		var count int64
		for _, v := range args {
			if v.IsNull() == null {
				count++
			}
		}
		return value.Int(count), nil
	}).total()
}

// packedRow returns the bytes of a record's fields. It leaves out NULLs at the end, so adding a column changes no row's bytes.
func packedRow(_ *expr.Env, e *expr.Expr, args []value.Value) (value.Value, error) {
	if !e.Args[0].Type.Is(value.Record) || args[0].IsNull() {
		return value.Null, nil
	}
	row := args[0].List()
	width := row.Len()
	for width > 0 && row.Get(width-1).IsNull() {
		width--
	}
	if width < row.Len() {
		row = value.Pack(row.AppendValues(nil)[:width]...)
	}
	return value.String(string(row)), nil
}
