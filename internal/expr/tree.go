package expr

import (
	"reflect"
	"slices"

	"github.com/heddledb/heddle/internal/value"
)

// Walk visits e, which may be nil, and the arguments of each node for which visit returns true. Like
// everything in this package, it does not enter the plan of a subquery.
func Walk(e *Expr, visit func(*Expr) bool) {
	if e != nil && visit(e) {
		for _, arg := range e.Args {
			Walk(arg, visit)
		}
	}
}

// Contains reports whether any node of e passes the test.
func (e *Expr) Contains(test func(*Expr) bool) bool {
	found := false
	Walk(e, func(node *Expr) bool {
		found = found || test(node)
		return !found
	})
	return found
}

// Rewrite returns e, which may be nil, with nodes replaced from the top down. Where replace returns nil the
// node stays and its arguments are rewritten; anything else stands for the whole node. What does not
// change is shared.
func Rewrite(e *Expr, replace func(*Expr) *Expr) *Expr {
	if e == nil {
		return nil
	}
	if replacement := replace(e); replacement != nil {
		return replacement
	}
	return e.MapArgs(func(arg *Expr) *Expr { return Rewrite(arg, replace) })
}

// MapArgs returns e with f applied to each argument: e itself if f changes none.
func (e *Expr) MapArgs(f func(*Expr) *Expr) *Expr {
	result := e
	for i, arg := range e.Args {
		if mapped := f(arg); mapped != arg {
			if result == e {
				result = e.withArgs(slices.Clone(e.Args))
			}
			result.Args[i] = mapped
		}
	}
	return result
}

func (e *Expr) withArgs(args []*Expr) *Expr {
	c := *e
	c.Args = args
	return &c
}

// Substitute returns e with the given columns replaced, each keeping the type that it was read as.
// The plans of subqueries go on reading the columns themselves.
func Substitute(e *Expr, definitions map[ColumnID]*Expr) *Expr {
	return Rewrite(e, func(node *Expr) *Expr {
		if node.Op != OpColumn || definitions[node.Column] == nil {
			return nil
		}
		return definitions[node.Column].As(node.Type)
	})
}

// Equal reports whether a and b, which may be nil, are the same expression of the same type.
func Equal(a, b *Expr) bool {
	return a == b || a != nil && b != nil && sameType(a.Type, b.Type) && Same(a, b)
}

// Same reports whether a and b are equal but for a widening of either, as by As. It is the test for
// finding an index's key or a grouped expression.
func Same(a, b *Expr) bool {
	if a.Op != b.Op || a.Value != b.Value || a.Column != b.Column || a.Param != b.Param || a.Query != b.Query {
		return false
	}
	if a.Op == OpConst && !sameType(a.Type, b.Type) || a.Op == OpCall && a.Func.Name != b.Func.Name {
		return false
	}
	return slices.EqualFunc(a.Args, b.Args, Equal)
}

func sameType(a, b value.Type) bool { return a == b || a.Fields != nil && reflect.DeepEqual(a, b) }

// Conjuncts returns the terms whose AND is e. Nil and TRUE have none.
func Conjuncts(e *Expr) []*Expr { return appendConjuncts(nil, e) }

func appendConjuncts(terms []*Expr, list ...*Expr) []*Expr {
	for i, e := range list {
		switch {
		case e == nil, e.Op == OpConst && e.Value.Bool():
		case e.Op == OpAnd:
			terms = appendConjuncts(terms, e.Args...)
		default:
			terms = append(slices.Grow(terms, len(list)-i), e)
		}
	}
	return terms
}

// And undoes Conjuncts. It passes over nil terms, and returns nil if none is left.
func And(terms ...*Expr) *Expr {
	switch terms = appendConjuncts(nil, terms...); len(terms) {
	case 0:
		return nil
	case 1:
		return terms[0]
	}
	return Test(OpAnd, terms...)
}
