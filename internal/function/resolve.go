package function

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// candidate is an overload that has room for a call's arguments.
type candidate struct {
	*overload
	places []int // the parameter of each argument; nil if they are in order
}

func (c candidate) place(arg int) int {
	if c.places != nil {
		return c.places[arg]
	}
	return arg
}

func (c candidate) paramOf(arg int) value.Type { return c.params[min(c.place(arg), len(c.params)-1)] }

func candidatesFor(all []*overload, args []*expr.Expr, names []string) []candidate {
	list, named := make([]candidate, 0, len(all)), slices.ContainsFunc(names, isNamed)
	for _, o := range all {
		switch {
		case len(args) < len(o.params)-len(o.defaults) || len(args) > len(o.params) && !o.variadic:
		case !named:
			list = append(list, candidate{overload: o})
		default:
			if places, ok := o.placesOf(names); ok {
				list = append(list, candidate{o, places})
			}
		}
	}
	return list
}

// placesOf matches arguments to parameters, each at most once and the required ones without fail.
func (o *overload) placesOf(names []string) ([]int, bool) {
	places, required := make([]int, len(names)), len(o.params)-len(o.defaults)
	missing := required
	for i, name := range names {
		if places[i] = i; isNamed(name) {
			places[i] = slices.Index(o.paramNames, name)
		}
		if places[i] < 0 || slices.Contains(places[:i], places[i]) {
			return nil, false
		}
		if places[i] < required {
			missing--
		}
	}
	return places, missing == 0
}

// chooseOperator is choose, but first takes a literal to be of the type of the other operand.
func chooseOperator(list []candidate, args []*expr.Expr) []candidate {
	if len(args) == 2 && isUnknown(args[0].Type) != isUnknown(args[1].Type) {
		known := args[0].Type
		if isUnknown(known) {
			known = args[1].Type
		}
		for i, c := range list {
			if alike(c.paramOf(0), known) && alike(c.paramOf(1), known) {
				return list[i : i+1]
			}
		}
	}
	return choose(list, args)
}

// choose narrows the list to the candidates that fit best, by the steps that PostgreSQL's manual gives
// under "Type Conversion". A call is ambiguous if several are left.
func choose(list []candidate, args []*expr.Expr) []candidate {
	for i, c := range list {
		if c.count(args, alike) == len(args) {
			return list[i : i+1]
		}
	}
	list = slices.DeleteFunc(list, func(c candidate) bool { return !c.accepts(args) })
	list = keepMost(list, args, alike)
	list = keepMost(list, args, func(arg, param value.Type) bool {
		return alike(arg, param) || !isUnknown(arg) && isPreferred(param) && categoryOf(arg) == categoryOf(param)
	})
	return keepByKnownType(keepByLiterals(list, args), args)
}

func (c candidate) count(args []*expr.Expr, test func(arg, param value.Type) bool) int {
	n := 0
	for i, arg := range args {
		if test(arg.Type, c.paramOf(i)) {
			n++
		}
	}
	return n
}

func keepMost(list []candidate, args []*expr.Expr, test func(arg, param value.Type) bool) []candidate {
	most := 0
	for _, c := range list {
		most = max(most, c.count(args, test))
	}
	return slices.DeleteFunc(list, func(c candidate) bool { return c.count(args, test) < most })
}

// keepByLiterals takes each literal as a string if any candidate does, or else in the one category
// that all of them want, and then as that category's preferred type.
func keepByLiterals(list []candidate, args []*expr.Expr) []candidate {
	if len(list) < 2 {
		return list
	}
	kept := slices.Clone(list)
	for i, arg := range args {
		if !isUnknown(arg.Type) {
			continue
		}
		wanted := stringCategory
		fits := func(c candidate) bool { return categoryOf(c.paramOf(i)) == wanted }
		if !slices.ContainsFunc(list, fits) {
			wanted = categoryOf(list[0].paramOf(i))
			if slices.ContainsFunc(list, func(c candidate) bool { return !fits(c) }) {
				return list
			}
		}
		prefers := func(c candidate) bool { return fits(c) && isPreferred(c.paramOf(i)) }
		preferred := slices.ContainsFunc(list, prefers)
		kept = slices.DeleteFunc(kept, func(c candidate) bool { return !fits(c) || preferred && !prefers(c) })
	}
	if len(kept) == 0 {
		return list
	}
	return kept
}

// keepByKnownType takes the literals to be of the type that all the other arguments have.
func keepByKnownType(list []candidate, args []*expr.Expr) []candidate {
	if len(list) < 2 {
		return list
	}
	known := slices.DeleteFunc(slices.Clone(args), func(arg *expr.Expr) bool { return isUnknown(arg.Type) })
	if len(known) == 0 || slices.ContainsFunc(known, func(arg *expr.Expr) bool { return !alike(arg.Type, known[0].Type) }) {
		return list
	}
	assumed := slices.Repeat(known[:1], len(args))
	if kept := slices.DeleteFunc(slices.Clone(list), func(c candidate) bool { return !c.accepts(assumed) }); len(kept) == 1 {
		return kept
	}
	return list
}

func (c candidate) accepts(args []*expr.Expr) bool {
	_, ok := c.infer(args)
	return ok
}

// inference is what the pseudo-types stand for in one call.
type inference struct{ element, compatible value.Type }

// infer reports whether c accepts the arguments, and what they make of its pseudo-types.
func (c candidate) infer(args []*expr.Expr) (in inference, ok bool) {
	var compatible []value.Type
	for i, arg := range args {
		t, param := arg.Type, c.paramOf(i)
		switch param.Base {
		case anyType:
		case anyElement, anyNonArray, anyCompatible:
			if !isUnknown(t) && (param.Array && !t.Array || param.Base == anyNonArray && t.Array) {
				return in, false
			}
			if t.Array, t.Vector = t.Array && !param.Array, false; param.Base == anyCompatible {
				compatible = append(compatible, t)
			} else if isUnknown(in.element) {
				in.element = t
			} else if !isUnknown(t) && !alike(t, in.element) {
				return in, false
			}
		default:
			if !castsImplicitly(t, param) {
				return in, false
			}
		}
	}
	var misfit value.Type
	in.compatible, misfit = commonType(compatible)
	return in, isUnknown(misfit)
}

// actual returns the type that a declared one stands for.
func (in inference) actual(declared value.Type) (value.Type, error) {
	t := in.element
	switch declared.Base {
	case anyCompatible:
		t = in.compatible
	case anyElement, anyNonArray:
	default:
		return declared, nil
	}
	switch {
	case isUnknown(t):
		return t, sqlerr.New(sqlerr.DatatypeMismatch, "could not determine polymorphic type because input has type unknown")
	case declared.Array && t.Array:
		return t, errNestedArray
	}
	t.Array = t.Array || declared.Array
	return t, nil
}

// call returns the call of c, with the arguments converted and in the order of its parameters.
func (c candidate) call(name string, args []*expr.Expr) (*expr.Expr, error) {
	in, _ := c.infer(args)
	converted := make([]*expr.Expr, max(len(args), len(c.params)))
	copy(converted[len(c.params)-len(c.defaults):], c.defaults)
	for i, arg := range args {
		converted[c.place(i)] = arg
	}
	for i, arg := range converted {
		param, err := in.actual(c.params[min(i, len(c.params)-1)])
		if err != nil {
			return nil, err
		}
		if converted[i], err = pass(arg, param); err != nil {
			return nil, err
		}
	}
	result, err := in.actual(c.result)
	if err != nil {
		return nil, err
	}
	call := c.apply(name, result, converted...)
	call.Func.Columns = c.columns
	return call, nil
}

// pass converts an argument to a parameter's type. One that has that type keeps its modifiers.
func pass(arg *expr.Expr, param value.Type) (*expr.Expr, error) {
	switch {
	case param.Base == anyType:
		return settle(arg)
	case alike(arg.Type, param):
		return arg, nil
	}
	return coerce(arg, param.Plain())
}
