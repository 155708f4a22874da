package function

import (
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// body is what an overload or a cast does. The adapters in this file make one from a plain Go function.
// All but lax give NULL, or no rows, if any argument is NULL.
//
// A body may look at the types of its call's arguments, but not at the call's own, which may have been widened.
type body struct {
	compile    func(call *expr.Expr, args []expr.Eval) expr.Eval
	expand     expansion      // instead of compile, for a set
	accumulate accumulation   // instead of compile, for an aggregate
	running    newAccumulator // of an aggregate over events, if its kept accumulator would grow
	confine    confiner
	volatility expr.Volatility
	lax        bool // it is given NULLs
	safe       bool // it never fails
}

type (
	// procedure is the most general body. It may change args, but not keep it.
	procedure = func(env *expr.Env, call *expr.Expr, args []value.Value) (value.Value, error)
	// expansion is the most general body of a set-returning function.
	expansion = func(env *expr.Env, call *expr.Expr, args []value.Value, yield func([]value.Value) error) error
	// confiner is an expr.Func's Confine.
	confiner = func(args []*expr.Expr, most *expr.Expr) []expr.Confinement
)

func (b body) zoned() body    { b.volatility = expr.Zoned; return b }
func (b body) stable() body   { b.volatility = expr.Stable; return b }
func (b body) volatile() body { b.volatility = expr.Volatile; return b }

// total says that b never fails, which lets planners evaluate it early.
func (b body) total() body { b.safe = true; return b }

// confining lets an index serve a test that calls b.
func (b body) confining(c confiner) body { b.confine = c; return b }

// apply returns a call of b over arguments of the right types.
func (b body) apply(name string, result value.Type, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCall, Type: result, Args: args, Func: &expr.Func{
		Name: name, Volatility: b.volatility, Strict: !b.lax, Safe: b.safe, Compile: b.compile, Expand: b.expand,
		Confine: b.confine,
	}}
}

// strict1 and strict2 are the quickest adapters: they pass values as they are.
func strict1(f func(value.Value) (value.Value, error)) body {
	return body{compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
		arg := args[0]
		return func(env *expr.Env) (value.Value, error) {
			v, err := arg(env)
			if err != nil || v.IsNull() {
				return value.Null, err
			}
			return f(v)
		}
	}}
}

func strict2(f func(a, b value.Value) (value.Value, error)) body {
	return body{compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
		left, right := args[0], args[1]
		return func(env *expr.Env) (value.Value, error) {
			a, err := left(env)
			if err != nil {
				return value.Null, err
			}
			b, err := right(env)
			if err != nil || a.IsNull() || b.IsNull() {
				return value.Null, err
			}
			return f(a, b)
		}
	}}
}

func strict(f procedure) body { return perCall(false, func() procedure { return f }) }

func lax(f procedure) body { return perCall(true, func() procedure { return f }) }

// perCall makes a procedure afresh for each compiled call, so that it may keep state.
func perCall(lax bool, start func() procedure) body {
	return body{lax: lax, compile: func(call *expr.Expr, args []expr.Eval) expr.Eval {
		f, values := start(), make([]value.Value, len(args))
		return func(env *expr.Env) (_ value.Value, err error) {
			null := false
			for i, arg := range args {
				if values[i], err = arg(env); err != nil {
					return value.Null, err
				}
				null = null || values[i].IsNull()
			}
			if null && !lax {
				return value.Null, nil
			}
			return f(env, call, values)
		}
	}}
}

// prepared is for a function whose argument at the given place is a pattern or a template. That is
// prepared again only when it changes, so once if it is a constant or a parameter.
func prepared[P any](
	at int, prepare func(string) (P, error), f func(env *expr.Env, p P, args []value.Value) (value.Value, error),
) body {
	return perCall(false, func() procedure {
		latest := remembering(prepare)
		return func(env *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
			p, err := latest(args[at].Str())
			if err != nil {
				return value.Null, err
			}
			return f(env, p, args)
		}
	})
}

// remembering returns f with a memory of its latest answer.
func remembering[K comparable, P any](f func(K) (P, error)) func(K) (P, error) {
	var (
		known  bool
		key    K
		answer P
		err    error
	)
	return func(k K) (P, error) {
		if !known || k != key {
			known, key = true, k
			answer, err = f(k)
		}
		return answer, err
	}
}

// rowsOf is for a function that returns a set of rows.
func rowsOf(f expansion) body {
	return body{expand: func(env *expr.Env, call *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
		for _, arg := range args {
			if arg.IsNull() {
				return nil
			}
		}
		return f(env, call, args, yield)
	}}
}

// setOf is for a function that returns a set of single values.
func setOf(f func(env *expr.Env, args []value.Value, yield func(value.Value) error) error) body {
	return rowsOf(func(env *expr.Env, _ *expr.Expr, args []value.Value, yield func([]value.Value) error) error {
		row := make([]value.Value, 1)
		return f(env, args, func(v value.Value) error {
			row[0] = v
			return yield(row)
		})
	})
}

// native is the Go types that the adapters below convert to and from. A Row is an array.
type native interface {
	value.Value | value.Row | value.Span | value.Doc | value.JSONText | string | int64 | int | float64 | bool
}

// codec returns the conversions between T and values.
func codec[T native]() (func(value.Value) T, func(T) value.Value) {
	var get, put any
	switch any(*new(T)).(type) {
	case value.Row:
		get, put = value.Value.List, value.List
	case value.Span:
		get, put = value.Value.Span, value.Span.Value
	case value.Doc:
		get, put = value.Value.Doc, value.Doc.Value
	case value.JSONText:
		get, put = func(v value.Value) value.JSONText { return value.JSONText(v.Str()) }, value.JSONText.Value
	case string:
		get, put = value.Value.Str, value.String
	case int64:
		get, put = value.Value.Int, value.Int
	case int:
		get, put = func(v value.Value) int { return int(v.Int()) }, func(n int) value.Value { return value.Int(int64(n)) }
	case float64:
		get, put = value.Value.Float, value.Float
	case bool:
		get, put = value.Value.Bool, value.Boolean
	default:
		get = func(v value.Value) value.Value { return v }
		put = get
	}
	return get.(func(value.Value) T), put.(func(T) value.Value)
}

func getter[T native]() func(value.Value) T { get, _ := codec[T](); return get }
func putter[T native]() func(T) value.Value { _, put := codec[T](); return put }

// pure1 and pure2 are for functions that never fail.
func pure1[A, R native](f func(A) R) body {
	a, put := getter[A](), putter[R]()
	return strict1(func(x value.Value) (value.Value, error) { return put(f(a(x))), nil }).total()
}

func pure2[A, B, R native](f func(A, B) R) body {
	a, b, put := getter[A](), getter[B](), putter[R]()
	return strict2(func(x, y value.Value) (value.Value, error) { return put(f(a(x), b(y))), nil }).total()
}

// checked1, checked2 and checked3 are for functions that may fail.
func checked1[A, R native](f func(A) (R, error)) body {
	a, put := getter[A](), putter[R]()
	return strict1(func(x value.Value) (value.Value, error) {
		r, err := f(a(x))
		return put(r), err
	})
}

func checked2[A, B, R native](f func(A, B) (R, error)) body {
	a, b, put := getter[A](), getter[B](), putter[R]()
	return strict2(func(x, y value.Value) (value.Value, error) {
		r, err := f(a(x), b(y))
		return put(r), err
	})
}

func checked3[A, B, C, R native](f func(A, B, C) (R, error)) body {
	a, b, c, put := getter[A](), getter[B](), getter[C](), putter[R]()
	return strict(func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		r, err := f(a(args[0]), b(args[1]), c(args[2]))
		return put(r), err
	})
}

// zoned1 and zoned2 are for functions that also take the time zone.
func zoned1[A, R native](f func(A, *time.Location) (R, error)) body {
	a, put := getter[A](), putter[R]()
	return strict(func(env *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		r, err := f(a(args[0]), env.Zone)
		return put(r), err
	}).zoned()
}

func zoned2[A, B, R native](f func(A, B, *time.Location) (R, error)) body {
	a, b, put := getter[A](), getter[B](), putter[R]()
	return strict(func(env *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) {
		r, err := f(a(args[0]), b(args[1]), env.Zone)
		return put(r), err
	}).zoned()
}
