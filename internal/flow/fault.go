package flow

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// A fault is an error packed as a row, so that it can be counted and taken back like any other.
//
// An operator that cannot evaluate a row leaves it out and counts the fault, which fails every query
// downstream. So no filter is ever lifted above such an operator. Aggregates and windows, which filters are
// lifted above, instead put the fault in a column of the row that it spoils, and only an expression that
// reads the spoilt value raises it.

func faultOf(err error) value.Row {
	e := sqlerr.From(err)
	return value.Pack(value.String(string(e.Code)), value.String(e.Message), value.String(e.Detail), value.String(e.Hint))
}

// errorOf undoes faultOf, and returns nil for no fault.
func errorOf(fault value.Row) error {
	if fault == "" {
		return nil
	}
	return &sqlerr.Error{
		Code:    sqlerr.Code(fault.Get(0).Str()),
		Message: fault.Get(1).Str(),
		Detail:  fault.Get(2).Str(),
		Hint:    fault.Get(3).Str(),
	}
}

// faultValue is what a fault column holds for an error, which may be nil.
func faultValue(err error) value.Value {
	if err == nil {
		return value.Null
	}
	return value.List(faultOf(err))
}

// unless returns the expression that is e, but fails if the column has a fault.
func unless(fault, e *expr.Expr) *expr.Expr { return call(unlessFunc, e.Type, fault, e) }

var unlessFunc = &expr.Func{Name: "unless", Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
	return func(env *expr.Env) (value.Value, error) {
		if fault, _ := args[0](env); !fault.IsNull() {
			return value.Null, errorOf(fault.List())
		}
		return args[1](env)
	}
}}

// neverFails reports whether an aggregate has a result for any rows.
func neverFails(fn *expr.Aggregate) bool {
	return fn.Name == "count" || fn.Name == "min" || fn.Name == "max"
}
