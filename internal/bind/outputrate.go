package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/temporal"
)

// atRate applies an OUTPUT clause, which may be nil, to a query's result. It comes after LIMIT, but before ORDER BY,
// which thus orders each batch.
func (r result) atRate(clause *sql.OutputRate) result {
	if clause == nil {
		return r
	}
	var order []plan.SortKey
	switch node := r.node.(type) {
	case *plan.Sort:
		r.node, order = node.Input, slices.Clone(node.Order)
	case *plan.Limit:
		if node.Partition == nil {
			order = slices.Clone(node.Order)
		}
	}
	r = r.settled()
	s, arm := r.scope, r.arm()
	if !plan.Outer(r.node).Empty() {
		panic(raise(sqlerr.Unsupported("OUTPUT in a query that depends on the row of another"), clause.Pos))
	}
	ids := s.newColumns(r.fields())
	node := &plan.Temporal{Columns: slices.Clone(ids)}
	for i, key := range order {
		if !slices.Contains(arm.Columns, key.Column) {
			arm.Columns = append(arm.Columns, key.Column)
			node.Columns = append(node.Columns, s.newColumn("", s.plan.Columns[key.Column].Type))
		}
		order[i].Column = node.Columns[slices.Index(arm.Columns, key.Column)]
	}
	node.Inputs, node.Machine = []plan.Arm{arm}, s.rate(clause, arm)
	if order == nil {
		return s.produced(node, ids)
	}
	return s.produced(&plan.Sort{Input: node, Order: order}, ids)
}

func (s *scope) rate(clause *sql.OutputRate, input plan.Arm) temporal.Definition {
	const construct = "OUTPUT EVERY"
	rate := temporal.Rate{
		Kind: clause.Kind, Width: len(input.Columns), Events: plan.Events(input.Input), Prompt: !plan.Remembers(input.Input),
	}
	if rate.Events && rate.Kind == sql.OutputSnapshot {
		err := sqlerr.New(sqlerr.WrongObjectType, "the query gives events, of which there is no snapshot")
		panic(raise(err.WithHint("Give the stream a window, as in #lastevent, or write OUTPUT ALL."), clause.Pos))
	}
	every, position := s.setting(clause.Every, construct), clause.Every.Position()
	if clause.Counted {
		rate.Count = asCount(every, construct, position)
	} else {
		rate.Period = asPeriod(every, construct, position)
	}
	s.checkSizes(rate, position, every)
	return rate
}
