package function

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// weightedAggregates is vwap(price, quantity): sum(price * quantity) / sum(quantity) over the rows that have both,
// or NULL if their quantities come to zero.
var weightedAggregates = []overload{
	def("vwap(float8, float8) float8", orderless(starting(floatWeightedMean{}))),
	def("vwap(numeric, numeric) numeric", orderless(starting(numericWeightedMean{}))),
}

type floatWeightedMean struct{ products, weights floatSum }

func (m *floatWeightedMean) Add(_ *expr.Env, args []value.Value, copies int) error {
	if !slices.ContainsFunc(args, value.Value.IsNull) {
		m.products.addProduct(args[0].Float(), args[1].Float(), copies)
		m.weights.add(args[1].Float(), copies)
	}
	return nil
}

func (m *floatWeightedMean) Result(*expr.Env) (value.Value, error) {
	weight := m.weights.rounded()
	switch {
	case weight == 0:
		return value.Null, nil
	case m.weights.finite() && isInfinite(weight):
		return value.Null, errFloatOverflow
	}
	return floatResult(value.Float8, m.products.rounded()/weight, !m.products.finite(), true)
}

type numericWeightedMean struct {
	overflows         int
	products, weights numericSum
}

func (m *numericWeightedMean) Add(_ *expr.Env, args []value.Value, copies int) error {
	if slices.ContainsFunc(args, value.Value.IsNull) {
		return nil
	}
	m.weights.add(args[1], copies)
	if product, err := value.MultiplyNumeric(args[0], args[1]); err == nil {
		m.products.add(product, copies)
	} else {
		m.overflows += copies
	}
	return nil
}

func (m *numericWeightedMean) Result(*expr.Env) (value.Value, error) {
	products, productsErr := m.products.total()
	weight, weightErr := m.weights.total()
	switch {
	case m.overflows != 0 || cmp.Or(productsErr, weightErr) != nil:
		return value.Null, value.ErrNumericOverflow
	case weight.NumericFinite() && weight.NumericSign() == 0:
		return value.Null, nil
	}
	return value.DivideNumeric(products, weight)
}
