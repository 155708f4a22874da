package function

import (
	"maps"
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// aggregates is every aggregate function, by name.
var aggregates = sync.OnceValue(func() map[string][]*overload {
	return byName(totalAggregates, bitAggregates(), statisticAggregates(), rankAggregates(),
		weightedAggregates, orderedSetAggregates, collectingAggregates)
})

// IsAggregate reports whether name is that of an aggregate function.
func IsAggregate(name string) bool { return aggregates()[name] != nil }

// AggregateNames returns the names of the aggregates, in order.
func AggregateNames() []string { return slices.Sorted(maps.Keys(aggregates())) }

// IsOrderedSet reports whether name is that of an aggregate that takes WITHIN GROUP. Its arguments are
// the sorted expression and then the direct ones, and it must be given its rows in order. Its kept form,
// if it has one, is for ascending order.
func IsOrderedSet(name string) bool {
	return slices.ContainsFunc(orderedSetAggregates, func(o overload) bool { return o.names == name })
}

// Aggregate resolves a call of an aggregate, and returns it with its arguments converted. count(*) has none.
func Aggregate(name string, args []*expr.Expr) (*expr.Aggregate, []*expr.Expr, error) {
	best := choose(candidatesFor(aggregates()[name], args, nil), args)
	switch {
	case len(best) == 0:
		return nil, nil, noSuchFunction(name, typesOf(args))
	case len(best) > 1:
		return nil, nil, ambiguous("function %s(%s) is not unique", name, typeList(typesOf(args)))
	}
	call, err := best[0].call(name, args)
	if err != nil {
		return nil, nil, err
	}
	a := &expr.Aggregate{Name: name, Type: call.Type}
	if a.Type.Is(value.Char) {
		a.Type = call.Args[0].Type // whose length is needed to print its padding
	}
	a.Once, a.Kept = best[0].accumulate(typesOf(call.Args))
	if a.Running = runningForm(a.Kept); best[0].running != nil {
		a.Running = runningForm(best[0].running)
		a.Tiers = func() (_, _ *expr.Aggregate) { return a, a } // the least of the least is the least
	} else if a.Running != nil {
		a.Tiers = func() (_, _ *expr.Aggregate) { return tiersOf(a) }
	}
	return a, call.Args, nil
}

type (
	newAccumulator = func() expr.Accumulator
	// accumulation is the body of an aggregate, given the types of its arguments.
	accumulation = func(types []value.Type) (once, kept newAccumulator)
)

// starting returns a maker of accumulators that each start as a copy of state.
func starting[State any, Pointer interface {
	*State
	expr.Accumulator
}](state State) newAccumulator {
	return func() expr.Accumulator {
		fresh := state
		return Pointer(&fresh)
	}
}

func onceOrKept(once, kept newAccumulator) body {
	return body{accumulate: func([]value.Type) (_, _ newAccumulator) { return once, kept }}
}

// orderless is for an accumulator that does not round, and so serves whether or not rows are taken back.
func orderless(start newAccumulator) body { return onceOrKept(start, start) }

// inOrder is for an accumulator to which the order of the rows matters.
func inOrder(start newAccumulator) body { return onceOrKept(start, nil) }

var totalAggregates = []overload{
	def("count() int8", orderless(starting(rowCount{}))),
	def("count(any) int8", orderless(starting(rowCount{}))),
	def("regr_count(float8, float8) int8", orderless(starting(rowCount{}))),

	def("sum(int2) int8", orderless(starting(integerTotal{finish: sumAsBigint}))),
	def("sum(int4) int8", orderless(starting(integerTotal{finish: sumAsBigint}))),
	def("sum(int8) numeric", orderless(starting(integerTotal{finish: sumAsNumeric}))),
	def("sum(numeric) numeric", orderless(starting(numericTotal{}))),
	def("sum(float4) float4", onceOrKept(starting(runningSum{base: value.Float4}), starting(keptSum{base: value.Float4}))),
	def("sum(float8) float8", onceOrKept(starting(runningSum{base: value.Float8}), starting(keptSum{base: value.Float8}))),
	def("sum(interval) interval", orderless(starting(intervalTotal{}))),

	def("avg(int2) numeric", orderless(starting(integerTotal{finish: integerMean}))),
	def("avg(int4) numeric", orderless(starting(integerTotal{finish: integerMean}))),
	def("avg(int8) numeric", orderless(starting(integerTotal{finish: integerMean}))),
	def("avg(numeric) numeric", orderless(starting(numericTotal{mean: true}))),
	def("avg(float8) float8",
		onceOrKept(starting(runningMoments{finish: meanOfY}), starting(keptSum{base: value.Float8, mean: true}))),
	def("avg(interval) interval", orderless(starting(intervalTotal{mean: true}))),
}

func bitAggregates() []overload {
	list := []overload{
		def("bool_and every(bool) bool", orderless(starting(bitCounts{rule: setInAll}))),
		def("bool_or(bool) bool", orderless(starting(bitCounts{rule: setInAny}))),
	}
	for _, base := range integerBases {
		list = append(list,
			defOver("bit_and", orderless(starting(bitCounts{rule: setInAll})), base, base),
			defOver("bit_or", orderless(starting(bitCounts{rule: setInAny})), base, base),
			defOver("bit_xor", orderless(starting(bitCounts{rule: setInOdd})), base, base))
	}
	return list
}

func statisticAggregates() (list []overload) {
	for names, kind := range map[string]spreadKind{
		"var_pop":            {},
		"var_samp variance":  {freedomLost: 1},
		"stddev_pop":         {root: true},
		"stddev_samp stddev": {freedomLost: 1, root: true},
	} {
		list = append(list,
			def(names+"(float8) float8", statistic(kind.statistic).body()),
			def(names+"(numeric) numeric", orderless(starting(numericSpread{spreadKind: kind}))))
		for _, base := range integerBases {
			start := starting(numericSpread{spreadKind: kind, ofIntegers: true})
			list = append(list, defOver(names, orderless(start), value.Numeric, base))
		}
	}
	for name, finish := range pairStatistics {
		list = append(list, def(name+"(float8, float8) float8", finish.body()))
	}
	return list
}

func (s statistic) body() body {
	return onceOrKept(starting(runningMoments{finish: s}), starting(keptMoments{finish: s}))
}

func rankAggregates() []overload {
	least := onceOrKept(starting(extreme{sign: -1}), starting(ranked{pick: pickLeast}))
	greatest := onceOrKept(starting(extreme{sign: 1}), starting(ranked{pick: pickGreatest}))
	least.running, greatest.running = starting(runningExtreme{sign: -1}), starting(runningExtreme{sign: 1})
	list := []overload{
		def("median(float8) float8", orderless(starting(ranked{pick: pickMedian}))),
		def("avedev(float8) float8", orderless(starting(ranked{pick: meanDeviation}))),
	}
	for _, name := range []string{
		"int2", "int4", "int8", "oid", "float4", "float8", "numeric", "text", "bpchar",
		"date", "time", "timestamp", "timestamptz", "interval", "anyarray",
	} {
		list = append(list, def("min("+name+") "+name, least), def("max("+name+") "+name, greatest))
	}
	return list
}

var orderedSetAggregates = []overload{
	def("percentile_cont(float8, float8) float8", percentileBy(continuous(betweenFloats))),
	def("percentile_cont(float8, float8[]) float8[]", percentileBy(continuous(betweenFloats))),
	def("percentile_cont(interval, float8) interval", percentileBy(continuous(betweenIntervals))),
	def("percentile_cont(interval, float8[]) interval[]", percentileBy(continuous(betweenIntervals))),
	def("percentile_disc(anyelement, float8) anyelement", percentileBy(discrete)),
	def("percentile_disc(anyelement, float8[]) anyarray", percentileBy(discrete)),
	def("mode(anyelement) anyelement", inOrder(starting(longestRun{}))),
}

func percentileBy(rule percentileRule) body {
	return body{accumulate: func(types []value.Type) (_, _ newAccumulator) {
		wanted := percentiles{rule: rule, many: types[1].Array}
		return starting(percentile{percentiles: wanted}), starting(keptPercentile{percentiles: wanted})
	}}
}

var collectingAggregates = []overload{
	def("string_agg(text, text) text", inOrder(starting(joinedStrings{}))),
	def("string_agg(bytea, bytea) bytea", inOrder(starting(joinedStrings{}))),
	def("array_agg(anyelement) anyarray", inOrder(starting(collectedArray{}))),
	def("json_agg(any) json", collectingJSON(value.JSON)),
	def("jsonb_agg(any) jsonb", collectingJSON(value.JSONB)),
	def("json_object_agg(any, any) json", collectingJSON(value.JSON)),
	def("jsonb_object_agg(any, any) jsonb", collectingJSON(value.JSONB)),
}

func collectingJSON(base value.Base) body {
	return body{accumulate: func(types []value.Type) (_, _ newAccumulator) {
		return starting(collectedJSON{base: base, types: types}), nil
	}}
}
