package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/starlet"
	"github.com/heddledb/heddle/internal/value"
)

// routines returns the user's routines that a call's name may mean in this source.
func (s *scope) routines(call *sql.Call) (found []*catalog.Relation) {
	switch {
	case s.Catalog == nil, call.Schema == "" && (function.IsSyntax(call.Name) || call.Name == "grouping"):
	case s.source.stored == nil:
		return s.Catalog.Routines(s.Path, call.Schema, call.Name)
	default:
		for _, use := range s.source.stored.Uses {
			if r := s.Catalog.Relation(use.ID); r != nil && use.Called && use.Schema == call.Schema && use.Name == call.Name {
				found = append(found, r)
			}
		}
	}
	return found
}

// routineNames returns the names of the routines on the search path.
func (s *scope) routineNames() (names []string) {
	if s.Catalog == nil {
		return nil
	}
	for _, r := range s.Catalog.Relations() {
		if r.Routine != nil && slices.Contains(s.Path, r.Schema) {
			names = append(names, r.Name)
		}
	}
	return names
}

func isFold(r *catalog.Relation) bool { return r.Kind == catalog.Aggregate }

// isAggregate reports whether a call is of an aggregate, given the user's routine that it is of, if any.
func isAggregate(call *sql.Call, own *catalog.Relation) bool {
	return own == nil && function.IsAggregate(call.Name) || own != nil && isFold(own)
}

// chooseRoutine returns the one of some routines that a call means, with the place of each argument's parameter. It
// returns nil if the call is for what is built in to judge.
func (s *scope) chooseRoutine(call *sql.Call, own []*catalog.Relation, args []*expr.Expr) (*catalog.Relation, []int) {
	if _, overWindow := windowFunctions[call.Name]; own == nil || overWindow && call.Over != nil && call.Schema == "" {
		return nil, nil
	}
	if i, places := chooseAmong(call, own, args, call.Schema == ""); i >= 0 {
		return own[i], places
	} else if call.Schema != "" {
		panic(undefinedFunction(call, args))
	}
	return nil, nil
}

// chooseAmong is function.Choose for some routines.
func chooseAmong(call *sql.Call, own []*catalog.Relation, args []*expr.Expr, builtIn bool) (int, []int) {
	signatures := make([]function.Signature, len(own))
	for i, r := range own {
		signatures[i] = function.Signature{Params: r.Routine.Params, Defaults: len(r.Routine.Defaults)}
	}
	i, places, err := function.Choose(call.Name, builtIn, signatures, args, call.ArgNames)
	check(err, call.Pos)
	return i, places
}

// routineCall binds a call whose name some of the user's routines have.
func (s *scope) routineCall(call *sql.Call, own []*catalog.Relation) *expr.Expr {
	before := s.progress()
	args := s.exprs(call.Args)
	r, places := s.chooseRoutine(call, own, args)
	switch {
	case isAggregate(call, r):
		return s.aggregateCall(call, args, before)
	case r == nil:
		return s.builtInCall(call, args, before.sets)
	case r.Kind == catalog.Procedure:
		panic(raise(sqlerr.New(sqlerr.WrongObjectType, "%s is a procedure", r.Signature()).WithHint("Use CALL."), call.Pos))
	case r.Routine.Trigger:
		fail(call.Pos, sqlerr.FeatureNotSupported, "trigger functions can only be called as triggers")
	case call.Variadic:
		panic(raise(sqlerr.Unsupported("a VARIADIC argument"), call.Pos))
	}
	checkPlain(call)
	e := s.apply(r, s.passTo(call, r, args, places))
	if s.clause.noSubqueries && e.HasSubquery() {
		fail(call.Pos, sqlerr.FeatureNotSupported, "cannot use function %s in %s, because it has a subquery or reads a table",
			r.Name, s.clause.name)
	}
	return e
}

// passTo notes a call of a routine that the current user may make, and returns a value for each of its parameters.
// As in PostgreSQL, a view does not lend its owner's rights to that.
func (s *scope) passTo(call *sql.Call, r *catalog.Relation, args []*expr.Expr, places []int) []*expr.Expr {
	if s.source.stored == nil {
		s.reach(r, call.Pos)
	}
	s.source.record(call.Schema, call.Name, r)
	caller := &scope{binder: s.binder, source: &source{stored: s.source.stored, authority: s.source.invoker()}}
	caller.require(catalog.Execute, r)

	params, defaults := r.Routine.Params, r.Routine.Defaults
	passed := make([]*expr.Expr, len(params))
	for i, arg := range args {
		passed[places[i]] = cast(arg, params[places[i]].Type, function.Implicit, call.Pos)
	}
	for i, p := range params {
		if passed[i] == nil {
			passed[i] = s.defaultArgument(r, defaults[i-len(params)+len(defaults)], p.Type)
		}
	}
	return passed
}

func (s *scope) defaultArgument(r *catalog.Relation, d *catalog.Definition, t value.Type) *expr.Expr {
	defer s.leave(s.enter(r))
	s.repeat(d.SQL)
	return s.storedExpr(DefaultExpr, d, nil, t)
}

// invoker returns the authority that the routines which the source calls run under.
func (src *source) invoker() authority { return authority{src.actor.Role, src.actor, src.fixed} }

// apply returns a function's result for arguments of the right types.
func (s *scope) apply(r *catalog.Relation, args []*expr.Expr) *expr.Expr {
	routine := r.Routine
	if routine.Volatility == expr.Volatile {
		s.volatileCalls++
	}
	if routine.Language == catalog.SQL {
		return s.inline(r, args)
	}
	return function.Opaque(routine.Label(), s.procedure(r), routine.Volatility, routine.Strict, routine.Result, args)
}

// procedure returns the code of a function that is not in SQL.
func (s *scope) procedure(r *catalog.Relation) function.Procedure {
	routine := r.Routine
	if routine.Language == catalog.Starlark {
		p, err := starlet.Function(routine.Name, routine.Params, routine.Result, routine.Body.SQL)
		check(err, 0)
		return p
	}
	native := s.Catalog.Native(routine.Body.SQL)
	if native == nil {
		panic(raise(sqlerr.New(sqlerr.UndefinedFunction, "function %s needs the Go function %q, which this program lacks",
			r.Signature(), routine.Body.SQL).WithHint("An embedding program gives it as a Function in Config.Routines."), 0))
	}
	p, err := native(routine.Params, routine.Result)
	check(err, 0)
	return p
}

// CheckRoutine reports whether a function or an aggregate in the catalog could be called.
func (c Context) CheckRoutine(r *catalog.Relation) (err error) {
	defer catch(&err)
	s, routine := c.begin(), r.Routine
	for i, d := range routine.Defaults {
		s.defaultArgument(r, d, routine.Params[len(routine.Params)-len(routine.Defaults)+i].Type)
	}
	if isFold(r) {
		s.fold(r)
	} else if r.Kind == catalog.Function && !routine.Trigger {
		s.apply(r, s.placeholders(routine.Params))
	}
	return nil
}

// placeholders returns a new column for each field.
func (s *scope) placeholders(fields []value.Field) []*expr.Expr {
	return exprsOf(s.columnsOf(s.newColumns(fields)))
}

// CheckTable reports whether the defaults, the checks and the policies of a table or a stream bind.
func (c Context) CheckTable(r *catalog.Relation) (err error) {
	defer catch(&err)
	s := c.begin()
	row := s.rowColumns(r)
	for _, column := range r.Columns {
		if column.Default != nil {
			s.storedExpr(DefaultExpr, column.Default, nil, column.Type)
		}
	}
	for _, constraint := range r.Checks {
		s.storedExpr(CheckExpr, constraint.Test, row, value.Type{})
	}
	for _, d := range r.Reading() {
		if d != r.Query {
			s.storedPolicyTest(d, row)
		}
	}
	return nil
}
