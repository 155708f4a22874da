package function

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

var numberSeriesFunctions = []overload{
	def("generate_series(int4, int4, int4 = 1) setof int4", setOf(integerSeries)),
	def("generate_series(int8, int8, int8 = 1) setof int8", setOf(integerSeries)),
	def("generate_series(numeric, numeric, numeric = 1) setof numeric", setOf(numericSeries)),
}

var errZeroStep = invalidParameter("step size cannot equal zero")

func integerSeries(_ *expr.Env, args []value.Value, yield func(value.Value) error) error {
	n, last, step := args[0].Int(), args[1].Int(), args[2].Int()
	if step == 0 {
		return errZeroStep
	}
	var overflow error // which ends the series quietly
	for ; overflow == nil && (n == last || (n < last) == (step > 0)); n, overflow = addIntegers(n, step) {
		if err := yield(value.Int(n)); err != nil {
			return err
		}
	}
	return nil
}

func numericSeries(_ *expr.Env, args []value.Value, yield func(value.Value) error) error {
	n, last, step := args[0], args[1], args[2]
	switch {
	case !n.NumericFinite() || !last.NumericFinite() || !step.NumericFinite():
		return invalidParameter("start, stop and step values cannot be NaN or infinity")
	case step.NumericSign() == 0:
		return errZeroStep
	}
	var err error
	for err == nil && value.Compare(n, last) != step.NumericSign() {
		if err = yield(n); err == nil {
			n, err = value.AddNumeric(n, step)
		}
	}
	return err
}
