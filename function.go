package heddle

import (
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Function returns the body of a function, which may also be a step of an aggregate. Args takes its arguments as the T of
// [Query] takes a row: it is the type of a lone parameter, or a struct with a field for each.
//
// Kept queries and indexes may call the function if it is declared IMMUTABLE. It then runs while commits are applied, on
// every node and again at each start. So it must be quick, must not use the database, and must always give the same result.
func Function[Args, Result any](call func(args Args) (Result, error)) Routine {
	return Routine{function: func(params []value.Field, to value.Type) (func([]value.Value) (value.Value, error), error) {
		scan, err := govalue.NewScanner[Args](params)
		if err != nil {
			return nil, err
		}
		return func(values []value.Value) (_ value.Value, err error) {
			defer func() {
				if bug := recover(); bug != nil {
					err = sqlerr.New(sqlerr.ExternalRoutineException, "panic: %v", bug)
				}
			}()
			var args Args
			if err := scan(values, &args); err != nil {
				return value.Null, err
			}
			result, err := call(args)
			if err != nil {
				return value.Null, internal(err)
			}
			return govalue.Encode(result, to, time.UTC)
		}, nil
	}}
}

func nativeFunctions(routines map[string]Routine) map[string]catalog.Native {
	natives := map[string]catalog.Native{}
	for name, r := range routines {
		if r.function != nil {
			natives[name] = r.function
		}
	}
	return natives
}
