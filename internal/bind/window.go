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

// windowing is a query's WINDOW clause, and its calls over windows.
type windowing struct {
	namedWindows map[string]*sql.Window // each with what it takes from another filled in
	windowCalls  []*windowCall
	windowUses   int // how many calls were written, repeats included
}

// window is what a call is over.
type window struct {
	partition []*expr.Expr
	order     []sortKey
	frame     plan.Frame
	edges     [2]*expr.Expr // of the frame's start and end, where they need one
}

// windowCall is a call whose parts are not yet columns.
type windowCall struct {
	plan.WindowCall
	window
	args   []*expr.Expr
	filter *expr.Expr
}

// windowFunctions has the result of each, Unknown if that is the type of its first argument, and the numbers
// of arguments that it takes. Their second argument, and the only one of ntile, is an integer.
var windowFunctions = map[string]struct {
	result      value.Base
	least, most int
}{
	"row_number":   {value.Int8, 0, 0},
	"rank":         {value.Int8, 0, 0},
	"dense_rank":   {value.Int8, 0, 0},
	"percent_rank": {value.Float8, 0, 0},
	"cume_dist":    {value.Float8, 0, 0},
	"ntile":        {value.Int4, 1, 1},
	"lag":          {value.Unknown, 1, 3},
	"lead":         {value.Unknown, 1, 3},
	"first_value":  {value.Unknown, 1, 1},
	"last_value":   {value.Unknown, 1, 1},
	"nth_value":    {value.Unknown, 2, 2},
}

func (s *scope) declareWindows(windows []sql.NamedWindow) {
	for _, named := range windows {
		if s.namedWindows[named.Name.Text] != nil {
			fail(named.Name.Pos, sqlerr.WindowingError, "window %q is already defined", named.Name.Text)
		}
		s.namedWindows = put(s.namedWindows, named.Name.Text, s.completeWindow(named.Window))
	}
}

// checkWindows binds the named windows, so that one that no call uses is checked too.
func (s *scope) checkWindows(windows []sql.NamedWindow) {
	for _, named := range windows {
		s.window(s.namedWindows[named.Name.Text])
	}
}

// completeWindow fills in what a window takes from the named one that it builds on.
func (s *scope) completeWindow(w *sql.Window) *sql.Window {
	if w.Base == "" {
		return w
	}
	base := s.namedWindows[w.Base]
	switch {
	case base == nil:
		fail(w.Pos, sqlerr.UndefinedObject, "window %q does not exist", w.Base)
	case w.Bare:
		return base
	case w.PartitionBy != nil:
		fail(w.Pos, sqlerr.WindowingError, "cannot override PARTITION BY clause of window %q", w.Base)
	case w.OrderBy != nil && base.OrderBy != nil:
		fail(w.Pos, sqlerr.WindowingError, "cannot override ORDER BY clause of window %q", w.Base)
	case base.Frame != nil:
		fail(w.Pos, sqlerr.WindowingError, "cannot copy window %q because it has a frame clause", w.Base)
	}
	return &sql.Window{
		Node: w.Node, PartitionBy: base.PartitionBy, OrderBy: slices.Concat(base.OrderBy, w.OrderBy), Frame: w.Frame,
	}
}

func (s *scope) window(w *sql.Window) (bound window) {
	outer := s.clause
	s.clause = clause{name: "window definitions", aggregates: true}
	for _, e := range w.PartitionBy {
		bound.partition = append(bound.partition, asKey(s.expr(e), e.Position()))
	}
	bound.order = s.sortKeys(w.OrderBy)
	s.clause = outer
	s.frame(w.Frame, &bound)
	return bound
}

func (s *scope) windowCall(call *sql.Call) *expr.Expr {
	uses, sets := s.windowUses, s.setCalls
	bound := &windowCall{args: s.exprs(call.Args)}
	t := s.resolveWindowCall(call, bound)
	bound.filter = s.condition(clause{name: "FILTER"}, "FILTER", call.Filter)
	switch {
	case s.windowUses > uses:
		fail(call.Pos, sqlerr.WindowingError, "window function calls cannot be nested")
	case s.setCalls > sets:
		fail(call.Pos, sqlerr.FeatureNotSupported, "window function calls cannot contain set-returning function calls")
	case !s.clause.windows:
		fail(call.Pos, sqlerr.WindowingError, "window functions are not allowed in %s", s.clause.name)
	}
	s.windowUses++
	bound.window = s.window(s.completeWindow(call.Over))

	f, name := bound.frame, call.Name
	if bound.Aggregate != nil {
		name = bound.Aggregate.Name
	}
	same := s.label(s.identifyWindow(bound.window), name, f.Unit, f.Start.Kind, f.End.Kind, f.Exclude)
	same = s.extend(s.extend(same, bound.filter, f.Start.Offset, f.End.Offset), bound.args...)
	if s.made[same] == plan.NoColumn {
		bound.Column = s.newColumn(call.Name, t)
		s.windowCalls, s.made = append(s.windowCalls, bound), put(s.made, same, bound.Column)
	}
	return s.plan.Ref(s.made[same])
}

// identifyWindow returns the identity of a window without its frame.
func (s *scope) identifyWindow(w window) identity {
	return s.identifyKeys(s.extend(s.label(0, "over", len(w.partition)), w.partition...), w.order)
}

// resolveWindowCall finds what a call calls, converts its arguments, and returns its type.
func (s *scope) resolveWindowCall(call *sql.Call, bound *windowCall) value.Type {
	_, plain := windowFunctions[call.Name]
	own, _ := s.chooseRoutine(call, s.routines(call), bound.args)
	switch plain = plain && own == nil; {
	case !plain && !isAggregate(call, own):
		if own == nil {
			s.resolveCall(call, bound.args)
		}
		fail(call.Pos, sqlerr.WrongObjectType,
			"OVER specified, but %s is not a window function nor an aggregate function", call.Name)
	case call.Distinct:
		fail(call.Pos, sqlerr.FeatureNotSupported, "DISTINCT is not implemented for window functions")
	case call.OrderBy != nil:
		fail(call.Pos, sqlerr.FeatureNotSupported, "aggregate ORDER BY is not implemented for window functions")
	case !plain:
		bound.Aggregate, bound.args = s.resolveAggregate(call, bound.args)
		return bound.Aggregate.Type
	case call.Filter != nil:
		fail(call.Pos, sqlerr.FeatureNotSupported, "FILTER is not implemented for non-aggregate window functions")
	}
	bound.Name = call.Name
	return resolveWindowFunction(call, bound.args)
}

// resolveWindowFunction converts a window function's arguments in place, and returns its type.
func resolveWindowFunction(call *sql.Call, args []*expr.Expr) value.Type {
	f, undefined := windowFunctions[call.Name], undefinedFunction(call, args)
	if len(args) < f.least || len(args) > f.most {
		panic(undefined)
	}
	convert := func(place int, t value.Type) {
		converted, err := function.Cast(args[place], t, function.Implicit)
		if err != nil && !args[place].Type.Is(value.Unknown) {
			panic(undefined)
		}
		check(err, call.Pos)
		args[place] = converted
	}
	if count := min(f.most, 2) - 1; count >= 0 && count < len(args) && (count > 0 || f.result != value.Unknown) {
		convert(count, value.Int4.Type())
	}
	if f.result != value.Unknown {
		return f.result.Type()
	}
	if len(args) < 3 {
		args[0] = typed(args[0])
		return args[0].Type.Plain()
	}
	t, err := function.CommonType(call.Name, []*expr.Expr{args[0], args[2]})
	if err != nil {
		panic(undefined)
	}
	convert(0, t.Plain())
	convert(2, t.Plain())
	return t.Plain()
}

// replaceInWindows applies f to each expression that the window calls have over the query's rows.
func (s *scope) replaceInWindows(f func(*expr.Expr) *expr.Expr) {
	for _, call := range s.windowCalls {
		replaceAll(call.args, f)
		replaceAll(call.partition, f)
		replaceAll(call.edges[:], f)
		replaceKeys(call.order, f)
		call.filter = f(call.filter)
	}
}

// applyWindows adds the columns of the window calls to the rows of input.
func (s *scope) applyWindows(input plan.Node) plan.Node {
	if len(s.windowCalls) == 0 {
		return input
	}
	p := s.project(input)
	optional := func(e *expr.Expr) expr.ColumnID {
		if e == nil {
			return plan.NoColumn
		}
		return p.key(e)
	}
	var nodes []*plan.Window
	shared := map[identity]*plan.Window{}
	for _, call := range s.windowCalls {
		same := s.identifyWindow(call.window)
		if shared[same] == nil {
			shared[same] = &plan.Window{Partition: p.keys(call.partition), Order: p.sortKeys(call.order)}
			nodes = append(nodes, shared[same])
		}
		for _, arg := range call.args {
			call.Args = append(call.Args, p.key(arg))
		}
		call.Filter, call.Frame = optional(call.filter), call.frame
		call.Frame.Start.Edge, call.Frame.End.Edge = optional(call.edges[0]), optional(call.edges[1])
		shared[same].Calls = append(shared[same].Calls, call.WindowCall)
	}
	input = p.done()
	for _, node := range nodes {
		node.Input, input = input, node
	}
	return input
}
