package engine

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/value"
)

// operatorColumns are those of heddle.operators.
var operatorColumns = withRule(
	column("node", value.Int8), catalog.Column{Name: "inputs", Type: value.Int8.Type().ArrayOf()}, column("root", value.Bool),
	column("kind", value.Text), column("detail", value.Text), column("queries", value.Int8),
	column("rows", value.Int8), column("rows_per_second", value.Float8), column("state_bytes", value.Int8), audienceColumn,
)

// maxListedOperators is how many rows of that view one query has numbers for.
const maxListedOperators = 1 << 16

func (e *Engine) operatorRows() (rows []value.Row) {
	type listing struct {
		keptQuery
		operators []flow.Operator
	}
	var all []listing
	now, sharers, rates := e.config.Now(), map[int64]int64{}, map[int64]rate{}
	for _, engine := range e.andMerge() {
		engine.eachKept((*flow.Kept).Attached, func(q keptQuery) { all = append(all, listing{q, q.kept.Operators()}) })
	}
	slices.SortFunc(all, func(a, b listing) int { return cmp.Compare(a.id, b.id) })
	for _, q := range all {
		for _, o := range q.operators {
			r, known := e.operatorRates[o.ID]
			if !known || o.Rows < r.delivered {
				r = rate{at: now, delivered: o.Rows}
			}
			r.update(now, o.Rows)
			sharers[o.ID], rates[o.ID] = sharers[o.ID]+1, r
		}
	}
	e.operatorRates = rates

	for _, q := range all {
		audience := q.audience(e.Catalog())
		for i, o := range q.operators[:min(len(q.operators), maxListedOperators)] {
			inputs := make([]value.Value, len(o.Inputs))
			for i, id := range o.Inputs {
				inputs[i] = value.Int(id)
			}
			rows = append(rows, q.row(q.id*maxListedOperators+i,
				value.Int(o.ID), value.List(value.Pack(inputs...)), value.Boolean(i == 0),
				value.String(o.Kind), textOrNull(o.Detail), value.Int(sharers[o.ID]),
				value.Int(o.Rows), value.Float(rates[o.ID].perSecond), value.Int(int64(o.StateBytes)), audience))
		}
	}
	return rows
}
