package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// aggregateCall is a call whose ordering is not yet by columns.
type aggregateCall struct {
	plan.AggregateCall
	order []sortKey
}

// groupingCall is a call of grouping().
type groupingCall struct {
	column   expr.ColumnID
	args     []*expr.Expr
	position int
}

// maxGroupingArgs is the number of bits that grouping() has for its arguments.
const maxGroupingArgs = 31

// progress is how much has been bound in a scope and, in marks, in those around it.
type progress struct {
	marks         []mark
	windows, sets int
}

type mark struct{ references, calls int }

func (s *scope) progress() progress {
	p := progress{windows: s.windowUses, sets: s.setCalls}
	for outer := s; outer != nil; outer = outer.parent {
		p.marks = append(p.marks, mark{len(outer.references), outer.groupCalls})
	}
	return p
}

// ofGroup returns the query whose groups an aggregate call is over, given the progress before its parts were bound.
// That is the innermost one whose columns the parts mention, or else this one.
func (s *scope) ofGroup(what string, position int, before progress) *scope {
	marks := before.marks
	if s.windowUses > before.windows {
		fail(position, sqlerr.GroupingError, "aggregate function calls cannot contain window function calls")
	} else if s.setCalls > before.sets {
		fail(position, sqlerr.FeatureNotSupported, "aggregate function calls cannot contain set-returning function calls")
	}
	owner := s
	for i, outer := 0, s; outer != nil; i, outer = i+1, outer.parent {
		if outer.groupCalls > marks[i].calls {
			fail(position, sqlerr.GroupingError, "aggregate function calls cannot be nested")
		}
		if len(outer.references) > marks[i].references {
			owner, outer.references = outer, outer.references[:marks[i].references]
			break
		}
	}
	if !owner.clause.aggregates {
		fail(position, sqlerr.GroupingError, "%s are not allowed in %s", what, owner.clause.name)
	} else if owner.recurs {
		fail(position, sqlerr.InvalidRecursion, "%s are not allowed in a recursive query's recursive term", what)
	}
	owner.groupCalls++
	return owner
}

func (s *scope) aggregateCall(call *sql.Call, args []*expr.Expr, before progress) *expr.Expr {
	bound := s.aggregateParts(call, args)
	owner := s.ofGroup("aggregate functions", call.Pos, before)
	same := s.identifyKeys(s.extend(s.label(0, bound.Func.Name, call.Distinct), bound.Args...), bound.order)
	same = s.extend(same, bound.Filter)
	if owner.made[same] == plan.NoColumn {
		bound.Column = owner.newColumn(call.Name, bound.Func.Type)
		owner.aggregates, owner.made = append(owner.aggregates, bound), put(owner.made, same, bound.Column)
	}
	return s.plan.Ref(owner.made[same])
}

func (s *scope) aggregateParts(call *sql.Call, args []*expr.Expr) (bound aggregateCall) {
	bound.order = s.sortKeys(call.OrderBy)
	if call.WithinGroup {
		if len(bound.order) != 1 {
			fail(call.Pos, sqlerr.UndefinedFunction, "%s takes one expression in WITHIN GROUP", call.Name)
		}
		args = slices.Insert(args, 0, bound.order[0].expr)
	}
	bound.Func, bound.Args = s.resolveAggregate(call, args)
	if call.WithinGroup && bound.order[0].descending {
		bound.Func.Kept = nil // which sorts the other way
	}
	bound.Filter = s.condition(clause{name: "FILTER"}, "FILTER", call.Filter)
	if bound.Distinct = call.Distinct; !bound.Distinct {
		return bound
	}
	for _, arg := range bound.Args {
		checkComparable(arg.Type, call.Pos)
	}
	for _, key := range bound.order {
		if !slices.ContainsFunc(args, func(arg *expr.Expr) bool { return s.identify(arg) == s.identify(key.expr) }) {
			fail(key.position, sqlerr.InvalidColumnReference,
				"in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list")
		}
	}
	// PostgreSQL finds distinct values by sorting them, which shows in aggregates that care for order.
	if bound.Func.Kept == nil {
		for _, arg := range bound.Args {
			bound.order = append(bound.order, sortKey{expr: arg})
		}
	}
	return bound
}

func (s *scope) resolveAggregate(call *sql.Call, args []*expr.Expr) (f *expr.Aggregate, _ []*expr.Expr) {
	own, places := s.chooseRoutine(call, s.routines(call), args)
	switch orderedSet := own == nil && function.IsOrderedSet(call.Name); {
	case orderedSet && !call.WithinGroup:
		fail(call.Pos, sqlerr.WrongObjectType, "WITHIN GROUP is required for ordered-set aggregate %s", call.Name)
	case !orderedSet && call.WithinGroup:
		fail(call.Pos, sqlerr.WrongObjectType,
			"%s is not an ordered-set aggregate, so it cannot have WITHIN GROUP", call.Name)
	case call.ArgNames != nil || call.Variadic:
		panic(raise(sqlerr.Unsupported("a named or VARIADIC argument of an aggregate"), call.Pos))
	}
	if own != nil {
		f, args = s.ownAggregate(call, own), s.passTo(call, own, args, places)
	} else {
		var err error
		f, args, err = function.Aggregate(call.Name, args)
		check(err, call.Pos)
	}
	if len(args) == 0 && !call.Star {
		fail(call.Pos, sqlerr.WrongObjectType, "%s(*) must be used to call a parameterless aggregate function", call.Name)
	}
	return f, args
}

func (s *scope) sortKeys(keys []sql.SortKey) (bound []sortKey) {
	for _, key := range keys {
		at := key.Expr.Position()
		bound = append(bound, sortKey{asKey(s.expr(key.Expr), at), key.Descending, key.NullsFirst, at})
	}
	return bound
}

// identifyKeys returns the identity of something followed by an ordering.
func (s *scope) identifyKeys(id identity, keys []sortKey) identity {
	for _, key := range keys {
		id = s.label(s.extend(id, key.expr), key.descending, key.nullsFirst)
	}
	return id
}

func (s *scope) groupingCall(call *sql.Call) *expr.Expr {
	if len(call.Args) > maxGroupingArgs {
		fail(call.Pos, sqlerr.TooManyArguments, "GROUPING must have fewer than %d arguments", maxGroupingArgs+1)
	}
	before := s.progress()
	bound := groupingCall{position: call.Pos, args: s.exprs(call.Args)}
	owner := s.ofGroup("grouping operations", call.Pos, before)
	same := s.extend(s.label(0, call.Name), bound.args...)
	if owner.made[same] == plan.NoColumn {
		bound.column = owner.newColumn(call.Name, value.Int4.Type())
		owner.groupings, owner.made = append(owner.groupings, bound), put(owner.made, same, bound.column)
	}
	return s.plan.Ref(owner.made[same])
}

func (call groupingCall) fail() {
	fail(call.position, sqlerr.GroupingError,
		"arguments to GROUPING must be grouping expressions of the associated query level")
}
