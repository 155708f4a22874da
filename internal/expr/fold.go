package expr

import (
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/value"
)

// Fold returns e, which may be nil, with what is constant worked out: Immutable calls, and Zoned ones
// unless zone is nil. A part that fails is left as it is, to fail if a row ever reaches it.
func Fold(e *Expr, zone *time.Location) *Expr {
	if e == nil || len(e.Args) == 0 && e.Op != OpCall {
		return e
	}
	e = e.MapArgs(func(arg *Expr) *Expr { return Fold(arg, zone) })
	switch {
	case e.Op == OpAnd || e.Op == OpOr:
		return foldJunction(e)
	case e.Op == OpCase:
		return foldCase(e)
	case e.Op == OpCoalesce:
		return foldCoalesce(e)
	case e.Op == OpLet && isConst(e.Args[0]) && !e.HasSubquery():
		return Fold(Substitute(e.Args[1], map[ColumnID]*Expr{e.Column: e.Args[0]}), zone).As(e.Type)
	case e.strict() && slices.ContainsFunc(e.Args, isNull):
		return Const(value.Null, e.Type)
	case all(e.Args, isConst) && foldable(e, zone):
		if v, err := Compile(e, nil)(&Env{Zone: zone}); err == nil {
			return Const(v, e.Type)
		}
	}
	return e
}

func isConst(e *Expr) bool { return e.Op == OpConst }

func isNull(e *Expr) bool { return e.Op == OpConst && e.Value.IsNull() }

func foldable(e *Expr, zone *time.Location) bool {
	if e.Op == OpCall {
		return e.Func.Volatility == Immutable || e.Func.Volatility == Zoned && zone != nil
	}
	return e.Query == nil && e.Op != OpLet && e.Op != OpAnyElement
}

func foldJunction(e *Expr) *Expr {
	decisive := e.Op == OpOr
	var open []*Expr
	for _, arg := range e.Args {
		if !isConst(arg) || isNull(arg) {
			open = append(open, arg)
		} else if arg.Value.Bool() == decisive {
			return arg
		}
	}
	if len(open) == 0 {
		return Const(value.Boolean(!decisive), e.Type)
	}
	return e.narrowedTo(open)
}

func foldCase(e *Expr) *Expr {
	var open []*Expr
	rest := e.Args
	for ; len(rest) > 1; rest = rest[2:] {
		if !isConst(rest[0]) {
			open = append(open, rest[:2]...)
		} else if rest[0].Value.Bool() {
			return e.narrowedTo(append(open, rest[1]))
		}
	}
	return e.narrowedTo(append(open, rest[0]))
}

func foldCoalesce(e *Expr) *Expr {
	open := slices.DeleteFunc(slices.Clone(e.Args), isNull)
	if len(open) == 0 {
		return Const(value.Null, e.Type)
	}
	if i := slices.IndexFunc(open, isConst); i >= 0 {
		open = open[:i+1]
	}
	return e.narrowedTo(open)
}

// narrowedTo returns e with only some of its arguments, where one alone is the result.
func (e *Expr) narrowedTo(args []*Expr) *Expr {
	switch len(args) {
	case 1:
		return args[0].As(e.Type)
	case len(e.Args):
		return e
	}
	return e.withArgs(args)
}
