package bind

import (
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// A function in SQL is never called: its body is bound in the place of each call. So planners see through it, and a
// kept query follows the tables that it reads.

// maxInlined bounds the depth to which functions call one another, each of which may be as deep as a statement.
const maxInlined = 32

// invocation is what the text of a routine sees of a call.
type invocation struct {
	routine *catalog.Routine
	args    []*expr.Expr // columns
}

// argument returns the parameter that a name means, or nil. The invocation may be nil.
func (in *invocation) argument(ref *sql.ColumnRef) *expr.Expr {
	if in == nil || ref.Schema != "" || ref.Table != "" && ref.Table != in.routine.Name {
		return nil
	}
	if i := slices.IndexFunc(in.routine.Params, func(p value.Field) bool { return p.Name == ref.Name }); i >= 0 {
		return in.args[i]
	}
	return nil
}

// label tells the text of one routine from the same words elsewhere. The invocation may be nil.
func (in *invocation) label() string {
	if in == nil {
		return ""
	}
	return in.routine.Label() + "\x00"
}

// enter notes that some text of a routine's is being bound, and returns what leave needs to end that.
func (b *binder) enter(r *catalog.Relation) (depth int) {
	if slices.Contains(b.inlining, r.ID) {
		panic(raise(sqlerr.Unsupported("recursion in the function %s", r.Name).
			WithHint("Use WITH RECURSIVE, or a loop in LANGUAGE starlark."), 0))
	} else if len(b.inlining) == maxInlined {
		fail(0, sqlerr.StatementTooComplex, "functions call one another more than %d levels deep", maxInlined)
	}
	b.inlining = append(b.inlining, r.ID)
	return len(b.inlining) - 1
}

func (b *binder) leave(depth int) { b.inlining = b.inlining[:depth] }

// DefineBody returns the definition that keeps the meaning of a function's body. The function is in the catalog, with
// only the text for a body.
func (c Context) DefineBody(r *catalog.Relation) (d *catalog.Definition, err error) {
	defer catch(&err)
	defer forgetPosition()
	statements, err := sql.Parse(r.Routine.Body.SQL)
	check(err, 0)
	if len(statements) == 0 {
		panic(resultMismatch(r, "Its body is empty."))
	}
	q, isQuery := statements[0].(*sql.Query)
	if !isQuery || len(statements) > 1 {
		panic(raise(sqlerr.Unsupported("a function in SQL that is other than one query").WithHint("Use CREATE PROCEDURE."), 0))
	}
	s := c.begin()
	s.source.recording, s.source.call = true, &invocation{r.Routine, s.placeholders(r.Routine.Params)}
	s.enter(r)
	s.body(r, q)
	d = s.source.definition(q.Source)
	s.checkReadsTables(d)
	return d, nil
}

func (s *scope) checkReadsTables(body *catalog.Definition) {
	for _, under := range s.Catalog.Under(body) {
		if under.Kind == catalog.Stream {
			panic(raise(sqlerr.Unsupported("a function that reads the stream %s", under.Name), 0))
		}
	}
}

func resultMismatch(r *catalog.Relation, format string, args ...any) failure {
	return raise(sqlerr.New(sqlerr.InvalidFunctionDefinition, "return type mismatch in function declared to return %s",
		r.Routine.Result).WithDetail(format, args...), 0)
}

// body returns the value in the first row of a function's query, as an expression over its parameters.
func (s *scope) body(r *catalog.Relation, q *sql.Query) *expr.Expr {
	writes := len(s.plan.Writes) + s.writeCount
	rows := s.query(q)
	if len(s.plan.Writes)+s.writeCount > writes {
		panic(raise(sqlerr.Unsupported("a function that writes or locks rows").WithHint("Use CREATE PROCEDURE."), 0))
	} else if len(rows.columns) != 1 {
		panic(resultMismatch(r, "Its query must return exactly one column."))
	}
	e, err := function.Cast(rows.columns[0].expr, r.Routine.Result, function.Assignment)
	if sqlerr.Is(err, sqlerr.CannotCoerce) {
		panic(resultMismatch(r, "Actual return type is %s.", rows.columns[0].expr.Type))
	}
	check(err, 0)
	if from, ok := rows.node.(*plan.Values); ok && len(from.Rows) == 1 && len(from.Columns) == 0 {
		return e
	}
	first := &plan.Limit{Input: rows.node, Count: integer(1, value.Int8)}
	if sorted, ok := rows.node.(*plan.Sort); ok {
		first.Input, first.Order = sorted.Input, sorted.Order
	}
	rows.node, rows.columns = first, []column{{name: r.Name, expr: e}}
	rows = rows.settled()
	return s.running(&expr.Expr{Op: expr.OpScalar, Type: e.Type, Column: rows.columns[0].expr.Column}, rows.node, q)
}

// inline returns the result of a function in SQL.
func (s *scope) inline(r *catalog.Relation, args []*expr.Expr) *expr.Expr {
	defer forgetPosition()
	defer s.leave(s.enter(r))
	routine := r.Routine
	s.repeat(routine.Body.SQL)
	s.checkReadsTables(routine.Body)
	q, err := sql.ParseQuery(routine.Body.SQL)
	check(err, 0)
	locals := make([]*expr.Expr, len(args))
	for i, arg := range args {
		locals[i] = s.local(arg, arg.Type)
	}
	inner := s.reopen(routine.Body)
	inner.source.authority, inner.source.call = s.source.invoker(), &invocation{routine, locals}
	e := inner.body(r, q)
	pinning{inner.source.zone, false}.plan(filter(oneRow(), e))
	for _, local := range locals {
		if routine.Strict && !e.PropagatesNull(expr.SetOf(local.Column)) {
			e = when(negateIf(true, expr.Test(expr.OpIsNull, local)), e)
		}
	}
	for i, local := range slices.Backward(locals) {
		e = supply(local.Column, args[i], e)
	}
	if routine.Volatility == expr.Volatile {
		first := func(args []value.Value) (value.Value, error) { return args[0], nil }
		e = function.Opaque(routine.Label(), first, expr.Volatile, false, e.Type, []*expr.Expr{e})
	}
	return e.As(routine.Result)
}

// supply returns a body with an argument for one of its columns. Where that is as good as evaluating it once, it is written
// out at each use, so that an index can be matched with it.
func supply(id expr.ColumnID, arg, body *expr.Expr) *expr.Expr {
	uses := 0
	expr.Walk(body, func(e *expr.Expr) bool {
		if e.Op == expr.OpColumn && e.Column == id {
			uses++
		}
		return true
	})
	if body.HasSubquery() || arg.Contains(isSet) || !repeatable(arg) && (uses > 1 || arg.HasSubquery() || arg.Volatility() == expr.Volatile) {
		return let(id, arg, body)
	}
	return expr.Substitute(body, map[expr.ColumnID]*expr.Expr{id: arg})
}
