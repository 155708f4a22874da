package predicate

import (
	"math"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/table"
)

// Spans returns where the rows that satisfy c lie in an ordered index with the given parts: in order, and
// without overlap. The fit is higher the more parts are used, and 0 if the index is no help.
func (c Condition) Spans(parts []*expr.Expr) (spans []table.Span, fit int) {
	fit = math.MaxInt
	for _, arm := range c {
		var armFit int
		if spans, armFit = arm.appendSpans(spans, parts); armFit == 0 {
			return nil, 0
		}
		fit = min(fit, armFit)
	}
	slices.SortFunc(spans, func(a, b table.Span) int { return strings.Compare(a.From, b.From) })
	merged := spans[:1]
	for _, s := range spans[1:] {
		switch last := &merged[len(merged)-1]; {
		case last.To == "":
		case s.From > last.To:
			merged = append(merged, s)
		case s.To == "" || s.To > last.To:
			last.To = s.To
		}
	}
	return merged, fit
}

func (a Arm) appendSpans(spans []table.Span, parts []*expr.Expr) ([]table.Span, int) {
	var prefixes []string
	fit := 0
	for _, part := range parts {
		i := a.find(part)
		if i < 0 || !multipliable(max(len(prefixes), 1), max(len(a[i].Points), 1)) {
			break
		}
		if a[i].Points == nil {
			ends := extend(prefixes, []string{a[i].Span.From, a[i].Span.To})
			for pair := range slices.Chunk(ends, 2) {
				spans = append(spans, table.Span{From: pair[0], To: pair[1]})
			}
			if a[i].Narrow {
				fit++
			}
			return spans, fit + 1
		}
		prefixes, fit = extend(prefixes, a[i].Points), fit+2
	}
	for _, prefix := range prefixes {
		spans = append(spans, keysWith(prefix))
	}
	return spans, fit
}
