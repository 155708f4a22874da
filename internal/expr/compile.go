package expr

import (
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Compile returns the closure that evaluates e. It passes each subquery to the given function, which may
// be nil if there is none.
func Compile(e *Expr, subquery func(e *Expr) Eval) Eval {
	switch e.Op {
	case OpConst:
		v := e.Value
		return func(*Env) (value.Value, error) { return v, nil }
	case OpColumn:
		id := e.Column
		return func(env *Env) (value.Value, error) { return env.Columns[id], nil }
	case OpParam:
		i := e.Param
		return func(env *Env) (value.Value, error) { return env.Params[i], nil }
	case OpExists, OpScalar, OpArrayQuery, OpAnyRow:
		return subquery(e)
	}
	if eval := compileColumnTest(e); eval != nil {
		return eval
	}
	return compileOver(e, CompileAll(e.Args, subquery))
}

// CompileAll compiles each of the expressions.
func CompileAll(list []*Expr, subquery func(e *Expr) Eval) []Eval {
	evals := make([]Eval, len(list))
	for i, e := range list {
		evals[i] = Compile(e, subquery)
	}
	return evals
}

func compileOver(e *Expr, args []Eval) Eval {
	switch e.Op {
	case OpCall:
		return compileCall(e, args)
	case OpNotDistinct:
		return compileNotDistinct(args[0], args[1])
	case OpAnd:
		return compileJunction(args, false)
	case OpOr:
		return compileJunction(args, true)
	case OpNot:
		return compileNot(args[0])
	case OpIsNull:
		return compileIsNull(args[0])
	case OpIn:
		return compileIn(args[0], args[1])
	case OpCase:
		return compileCase(args)
	case OpCoalesce:
		return compileCoalesce(args)
	case OpLet:
		return compileLet(e.Column, args[0], args[1])
	case OpAnyElement:
		return compileAnyElement(e.Column, args[0], args[1])
	}
	return compileComparison(e.Op, args[0], args[1])
}

func compileCall(e *Expr, args []Eval) Eval {
	if e.Func.Compile != nil {
		return e.Func.Compile(e, args)
	}
	return func(*Env) (value.Value, error) {
		return value.Null, sqlerr.Unsupported("the set-returning function %s in this place", e.Func.Name)
	}
}

// compileJunction compiles AND, which FALSE decides, or OR, which TRUE decides.
func compileJunction(args []Eval, decisive bool) Eval {
	return func(env *Env) (value.Value, error) {
		result := value.Boolean(!decisive)
		for _, arg := range args {
			switch v, err := arg(env); {
			case err != nil:
				return value.Null, err
			case v.IsNull():
				result = value.Null
			case v.Bool() == decisive:
				return v, nil
			}
		}
		return result, nil
	}
}

func compileNot(arg Eval) Eval {
	return func(env *Env) (value.Value, error) {
		v, err := arg(env)
		if err != nil || v.IsNull() {
			return value.Null, err
		}
		return value.Boolean(!v.Bool()), nil
	}
}

func compileIsNull(arg Eval) Eval {
	return func(env *Env) (value.Value, error) {
		v, err := arg(env)
		return value.Boolean(v.IsNull()), err
	}
}

func compileCase(args []Eval) Eval {
	last := len(args) - 1
	return func(env *Env) (value.Value, error) {
		for i := 0; i < last; i += 2 {
			condition, err := args[i](env)
			if err != nil {
				return value.Null, err
			}
			if condition.Bool() {
				return args[i+1](env)
			}
		}
		return args[last](env)
	}
}

func compileCoalesce(args []Eval) Eval {
	return func(env *Env) (value.Value, error) {
		for _, arg := range args {
			if v, err := arg(env); err != nil || !v.IsNull() {
				return v, err
			}
		}
		return value.Null, nil
	}
}

func compileLet(id ColumnID, bound, body Eval) Eval {
	return func(env *Env) (value.Value, error) {
		v, err := bound(env)
		if err != nil {
			return value.Null, err
		}
		env.Columns[id] = v
		return body(env)
	}
}

func compileAnyElement(id ColumnID, array, test Eval) Eval {
	return func(env *Env) (value.Value, error) {
		v, err := array(env)
		if err != nil || v.IsNull() {
			return value.Null, err
		}
		result, elements := value.Boolean(false), v.List()
		for i := range elements.Len() {
			env.Columns[id] = elements.Get(i)
			switch v, err := test(env); {
			case err != nil || v.Bool():
				return v, err
			case v.IsNull():
				result = value.Null
			}
		}
		return result, nil
	}
}
