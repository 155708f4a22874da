// Package function owns SQL's functions, operators, casts and aggregates, and the choice among overloads.
// It builds typed expressions from typed arguments. It knows no syntax and no tables, and reaches the
// clock, randomness and the session only through an expr.Host.
package function

import (
	"maps"
	"slices"
	"sync"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// overloads is every function and operator, by name. A new file of them is one more line here.
var overloads = sync.OnceValue(func() map[string][]*overload {
	return byName(
		conditionalFunctions,
		textFunctions,
		textFormatFunctions,
		byteaFunctions,
		likeFunctions,
		regexpFunctions,
		arrayFunctions,
		sessionFunctions, monitorFunctions,
		catalogFunctions,
		numberFunctions(),
		timeOperators, timeFunctions, overlapFunctions,
		jsonFunctions,
		geographyFunctions,
	)
})

// casts is every cast between base types, other than those through text.
var casts = castsByType(
	coreCasts,
	timeCasts,
	jsonCasts,
	referenceCasts(),
	numberCasts(),
)

// maxArguments is PostgreSQL's limit on a call. ARRAY, ROW, GREATEST and the like have none.
const maxArguments = 100

// Call returns a call of the named function, with its arguments converted.
func Call(name string, args []*expr.Expr) (*expr.Expr, error) { return CallNamed(name, args, nil) }

// CallNamed is Call where some arguments have names. The name of a positional one is empty.
func CallNamed(name string, args []*expr.Expr, names []string) (*expr.Expr, error) {
	if form := specialForms[name]; form != nil && !slices.ContainsFunc(names, isNamed) {
		return form(name, args)
	}
	if len(args) > maxArguments {
		return nil, sqlerr.New(sqlerr.TooManyArguments, "cannot pass more than %d arguments to a function", maxArguments)
	}
	all := overloads()[name]
	if all == nil {
		return nil, adviseEsper(noSuchFunction(name, typesOf(args)).Suggest(name, Names()), name)
	}
	return callBest(all, name, args, names)
}

func callBest(all []*overload, name string, args []*expr.Expr, names []string) (*expr.Expr, error) {
	switch best := choose(candidatesFor(all, args, names), args); len(best) {
	case 0:
		return nil, noSuchFunction(name, typesOf(args))
	case 1:
		return best[0].call(name, args)
	}
	return nil, ambiguous("function %s(%s) is not unique", name, typeList(typesOf(args)))
}

// Operator returns a prefix operator over one operand, or an infix one over two.
func Operator(name string, args ...*expr.Expr) (*expr.Expr, error) {
	if op, ok := comparisons[name]; ok && len(args) == 2 {
		left, right, err := operandsOf(name, args[0], args[1])
		if err != nil {
			return nil, err
		}
		return expr.Test(op, left, right), nil
	}
	switch best := chooseOperator(candidatesFor(overloads()[name], args, nil), args); len(best) {
	case 0:
		return nil, noSuchOperator(name, args...)
	case 1:
		return best[0].call(name, args)
	}
	return nil, ambiguous("operator is not unique: %s", operatorText(name, args))
}

// Names returns the names of the functions, in order, without operators and aggregates.
func Names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(overloads())), maps.Keys(specialForms))
	names = slices.DeleteFunc(names, func(name string) bool { return name[0] < 'a' || name[0] > 'z' })
	slices.Sort(names)
	return names
}

func isNamed(name string) bool { return name != "" }

func typesOf(args []*expr.Expr) []value.Type {
	types := make([]value.Type, len(args))
	for i, arg := range args {
		types[i] = arg.Type
	}
	return types
}
