package function

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// clockTypes has the functions that give the present time, and the type that each gives it as.
var clockTypes = map[string]value.Base{
	"now": value.TimestampTZ, "transaction_timestamp": value.TimestampTZ, "statement_timestamp": value.TimestampTZ,
	"current_timestamp": value.TimestampTZ, "current_date": value.Date,
	"localtime": value.Time, "localtimestamp": value.Timestamp,
	"age": value.Date, // of one argument, which counts from today
}

// ReadsClock reports whether e is a call of now() or of a function that can be written in terms of it.
func ReadsClock(e *expr.Expr) bool {
	if e.Op != expr.OpCall || e.Func.Volatility != expr.Stable {
		return false
	}
	_, ok := clockType(e)
	return ok
}

func clockType(call *expr.Expr) (value.Type, bool) {
	base, ok := clockTypes[call.Func.Name]
	if !ok || len(call.Args) == 0 || call.Func.Name == "age" {
		return base.Type(), ok
	}
	digits := call.Args[0]
	t, err := value.TypeNamed(base.Type().InternalName(), []int{int(digits.Value.Int())})
	return t, err == nil && digits.Op == expr.OpConst && !digits.Value.IsNull()
}

// OverNow returns a call that ReadsClock, written so that only now() reads it.
func OverNow(call *expr.Expr) *expr.Expr {
	return AtTime(call, reading(expr.Host.TransactionTime).stable().apply("now", value.TimestampTZ.Type()))
}

// AtTime returns what a call that ReadsClock gives when the time is now. None of the steps can fail to resolve.
func AtTime(call, now *expr.Expr) *expr.Expr {
	t, _ := clockType(call)
	e, _ := Cast(now, t, Explicit)
	if call.Func.Name == "age" {
		e, _ = Cast(e, call.Args[0].Type.Plain(), Explicit)
		e, _ = Call("age", []*expr.Expr{e, call.Args[0]})
	}
	return e.As(call.Type)
}
