package function

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// Signature is what a user's function or aggregate takes.
type Signature struct {
	Params   []value.Field
	Defaults int // how many of the last ones may be left out
}

// IsSyntax reports whether a name is that of a construct which only looks like a call, and so has no overloads.
func IsSyntax(name string) bool { return specialForms[name] != nil }

// Choose returns the place among a user's overloads of the one that a call means, and for each argument that of its
// parameter. The place is -1 if none fits, or if builtIn is set and a function or an aggregate that is built in does better.
func Choose(name string, builtIn bool, own []Signature, args []*expr.Expr, names []string) (int, []int, error) {
	var all []*overload
	if builtIn {
		all = slices.Concat(overloads()[name], aggregates()[name])
	}
	first := len(all)
	for _, s := range own {
		o := &overload{defaults: make([]*expr.Expr, s.Defaults)}
		for _, p := range s.Params {
			o.params, o.paramNames = append(o.params, p.Type), append(o.paramNames, p.Name)
		}
		all = append(all, o)
	}
	place := func(c candidate) int { return max(slices.Index(all, c.overload)-first, -1) }
	twins := func(a, b candidate) bool {
		for i := range args {
			if !alike(a.paramOf(i), b.paramOf(i)) {
				return false
			}
		}
		return a.overload != b.overload
	}
	var list []candidate
	for _, c := range candidatesFor(all, args, names) { // what is built in comes first on every path, and hides its twins
		if place(c) < 0 || !slices.ContainsFunc(list, func(other candidate) bool { return place(other) < 0 && twins(c, other) }) {
			list = append(list, c)
		}
	}
	best := choose(slices.Clone(list), args)
	if !slices.ContainsFunc(best, func(c candidate) bool { return place(c) >= 0 }) {
		return -1, nil, nil
	} else if len(best) > 1 || slices.ContainsFunc(list, func(c candidate) bool { return twins(c, best[0]) }) {
		return -1, nil, ambiguous("function %s(%s) is not unique", name, typeList(typesOf(args)))
	}
	places := make([]int, len(args))
	for i := range places {
		places[i] = best[0].place(i)
	}
	return place(best[0]), places, nil
}

// Procedure is code that Heddle cannot see into. It does not keep args, and any number of goroutines may call it.
type Procedure = func(args []value.Value) (value.Value, error)

// Opaque returns a call of a procedure, over arguments of the right types.
func Opaque(name string, p Procedure, volatility expr.Volatility, isStrict bool, result value.Type, args []*expr.Expr) *expr.Expr {
	run := func(_ *expr.Env, _ *expr.Expr, args []value.Value) (value.Value, error) { return p(args) }
	b := perCall(!isStrict, func() procedure { return run })
	b.volatility = volatility
	return b.apply(name, result, args...)
}
