package bind

import (
	"maps"
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/pgcatalog"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func operator(name string, position int, operands ...*expr.Expr) *expr.Expr {
	e, err := function.Operator(name, operands...)
	check(err, position)
	return e
}

func (s *scope) call(call *sql.Call) *expr.Expr {
	_, overWindow := windowFunctions[call.Name]
	switch own := s.routines(call); {
	case own != nil && call.Over != nil:
		return s.windowCall(call)
	case own != nil:
		return s.routineCall(call, own)
	case !isBuiltIn(call.Schema) && s.Catalog != nil && !s.Catalog.HasSchema(call.Schema):
		panic(raise(sqlerr.New(sqlerr.InvalidSchemaName, "schema %q does not exist", call.Schema).
			WithHint("Values and classes have no methods. Call a function, as in upper(x) or abs(x)."), call.Pos))
	case !isBuiltIn(call.Schema) && (call.Schema != catalog.StandardSchema || !strings.HasPrefix(call.Name, "_pg_")):
		panic(undefinedFunction(call, s.exprs(call.Args)))
	case call.Over != nil:
		return s.windowCall(call)
	case function.IsAggregate(call.Name):
		before := s.progress()
		return s.aggregateCall(call, s.exprs(call.Args), before)
	case overWindow && call.WithinGroup:
		panic(raise(sqlerr.Unsupported("the hypothetical-set aggregate %s", call.Name), call.Pos))
	case overWindow:
		resolveWindowFunction(call, s.exprs(call.Args))
		fail(call.Pos, sqlerr.WrongObjectType, "window function %s requires an OVER clause", call.Name)
	case isSliceBound(call.Name):
		return s.sliceBound(call)
	case call.Name == "grouping":
		return s.groupingCall(call)
	}
	sets := s.setCalls
	return s.builtInCall(call, s.exprs(s.withSequenceFound(call)), sets)
}

func checkPlain(call *sql.Call) {
	if call.Star || call.Distinct || call.OrderBy != nil || call.Filter != nil {
		fail(call.Pos, sqlerr.WrongObjectType,
			"*, DISTINCT, ORDER BY or FILTER specified, but %s is not an aggregate function", call.Name)
	}
}

// builtInCall binds a call of a plain function, given the count of set-returning calls before its arguments.
func (s *scope) builtInCall(call *sql.Call, args []*expr.Expr, sets int) *expr.Expr {
	bound := s.resolveCall(call, args)
	checkPlain(call)
	if call.Name == "coalesce" {
		s.refuseSets("COALESCE", sets, call.Pos)
	} else if isSet(bound) {
		if s.setCalls++; !s.clause.sets {
			fail(call.Pos, sqlerr.FeatureNotSupported, "set-returning functions are not allowed in %s", s.clause.name)
		}
	}
	return s.sessionValue(call, bound)
}

// resolveCall returns the call of a plain function. The name of a type is one, if nothing else fits.
func (s *scope) resolveCall(call *sql.Call, args []*expr.Expr) *expr.Expr {
	if call.Variadic {
		panic(raise(sqlerr.Unsupported("a VARIADIC argument"), call.Pos))
	}
	if pgcatalog.IsFunction(call.Name) && (call.Name != "oid" || len(args) == 1 && args[0].Type.Is(value.RegProc)) {
		bound, err := s.inquire(call.Name, args...)
		check(err, call.Pos)
		return bound
	}
	bound, err := function.CallNamed(call.Name, args, call.ArgNames)
	if sqlerr.Is(err, sqlerr.UndefinedFunction) {
		if converted := castByName(call, args); converted != nil {
			return converted
		}
		if names := function.Names(); !slices.Contains(names, call.Name) && s.routines(call) == nil {
			names = slices.Concat(names, function.AggregateNames(), slices.Sorted(maps.Keys(windowFunctions)), s.routineNames())
			err = sqlerr.From(err).Suggest(call.Name, names)
		}
	}
	check(err, call.Pos)
	if bound.Op == expr.OpCall && bound.Func.Volatility == expr.Volatile {
		s.volatileCalls++
		s.plan.Counts = s.plan.Counts || call.Name == "nextval" || call.Name == "setval"
	}
	return bound
}

// castByName reads a call such as date(x) as a cast. It returns nil if that is no cast either.
func castByName(call *sql.Call, args []*expr.Expr) *expr.Expr {
	t, err := value.TypeNamed(call.Name, nil)
	if err != nil || len(args) != 1 || t.InternalName() != call.Name {
		return nil
	}
	converted, err := function.Cast(args[0], t, function.Explicit)
	if !sqlerr.Is(err, sqlerr.CannotCoerce) {
		check(err, call.Pos)
	}
	return converted
}

func undefinedFunction(call *sql.Call, args []*expr.Expr) failure {
	types := make([]string, len(args))
	for i, arg := range args {
		types[i] = arg.Type.Plain().String()
	}
	name := sql.QualifiedName{Schema: call.Schema, Name: call.Name}
	err := sqlerr.New(sqlerr.UndefinedFunction, "function %s(%s) does not exist", name, strings.Join(types, ", "))
	return raise(err, call.Pos)
}
