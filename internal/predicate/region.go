package predicate

import (
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
)

// region recognizes a function that confines a term to constant spans, and gives an arm for each of those.
// Spans that fail to be worked out narrow nothing, so that the test itself reports the fault.
func region(test *expr.Expr) Condition {
	for _, confined := range expr.Confinements(test) {
		spans := expr.Fold(confined.Spans, nil)
		if !isValue(spans) {
			continue
		}
		ends := spans.Value.List()
		c := make(Condition, ends.Len()/2)
		for i := range c {
			span := table.Span{From: ends.Get(2 * i).Str(), To: ends.Get(2*i + 1).Str()}
			c[i] = Arm{{Term: confined.Subject, Span: span, Narrow: true}}
		}
		return c
	}
	return nil
}
