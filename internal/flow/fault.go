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

// haltOf is faultOf for a machine that has stopped for good. It is the only fault that fails a query of events. Any
// other could never be taken back from an event, so the event is skipped instead.
func haltOf(err error) value.Row {
	return value.Pack(append(faultOf(err).AppendValues(nil), value.Null)...)
}

const faultSlots = 4

func isHalt(fault value.Row) bool { return fault != "" && fault.Len() > faultSlots }

// Skipper is a Sink that wants to know of the events that its query could not deal with.
type Skipper interface {
	// Skip must not call the Graph.
	Skip(cause error)
}

// skip tells the queries that depend on n that it has left out an event.
func (n *node) skip(cause error) {
	for _, d := range n.downstream() {
		for _, k := range d.queries {
			if s, ok := k.sink.(Skipper); ok {
				s.Skip(cause)
			}
		}
	}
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
