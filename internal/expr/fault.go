package expr

import (
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// A fault is an error packed as a row. Kept beside the value that it spoils, it fails only what reads that value.

// FaultOf returns an error as a fault.
func FaultOf(err error) value.Row {
	e := sqlerr.From(err)
	parts := []value.Value{value.String(string(e.Code)), value.String(e.Message), value.String(e.Detail), value.String(e.Hint)}
	if e.Where != "" {
		parts = append(parts, value.String(e.Where))
	}
	return value.Pack(parts...)
}

// ErrorOf undoes FaultOf, and returns nil for no fault.
func ErrorOf(fault value.Row) error {
	if fault == "" {
		return nil
	}
	return &sqlerr.Error{
		Code:    sqlerr.Code(fault.Get(0).Str()),
		Message: fault.Get(1).Str(),
		Detail:  fault.Get(2).Str(),
		Hint:    fault.Get(3).Str(),
		Where:   fault.Get(4).Str(),
	}
}

// FaultValue is what a fault column holds for an error, which may be nil.
func FaultValue(err error) value.Value {
	if err == nil {
		return value.Null
	}
	return value.List(FaultOf(err))
}

// Unless returns the expression that is e, but fails if the column has a fault.
func Unless(fault, e *Expr) *Expr {
	return &Expr{Op: OpCall, Type: e.Type, Func: unless, Args: []*Expr{fault, e}}
}

// IsUnless reports whether Unless made e.
func (e *Expr) IsUnless() bool { return e.Func == unless }

// Attempt returns a record of e's value or its fault, which Outcome gives back wherever the record has been taken.
func Attempt(e *Expr) *Expr {
	return &Expr{Op: OpCall, Type: value.Record.Type(), Func: attempt, Args: []*Expr{e}}
}

// Outcome undoes Attempt for a value of the given type.
func Outcome(attempted *Expr, t value.Type) *Expr {
	return &Expr{Op: OpCall, Type: t, Func: outcome, Args: []*Expr{attempted}}
}

var attempt = &Func{Name: "attempt", Safe: true, Compile: func(_ *Expr, args []Eval) Eval {
	return func(env *Env) (value.Value, error) {
		v, err := args[0](env)
		if err != nil {
			return value.List(value.Pack(value.Null, FaultValue(err))), nil
		}
		return value.List(value.Pack(v)), nil
	}
}}

var outcome = &Func{Name: "outcome", Strict: true, Compile: func(_ *Expr, args []Eval) Eval {
	return func(env *Env) (value.Value, error) {
		record, err := args[0](env)
		if err != nil || record.IsNull() {
			return value.Null, err
		} else if fault := record.List().Get(1); !fault.IsNull() {
			return value.Null, ErrorOf(fault.List())
		}
		return record.List().Get(0), nil
	}
}}

var unless = &Func{Name: "unless", Compile: func(_ *Expr, args []Eval) Eval {
	return func(env *Env) (value.Value, error) {
		if fault, _ := args[0](env); !fault.IsNull() {
			return value.Null, ErrorOf(fault.List())
		}
		return args[1](env)
	}
}}
