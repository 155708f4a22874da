package flow

import (
	"cmp"
	"time"

	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/value"
)

// An operator's expressions see at most two rows, each whole in one column, and take from them just the
// slots that they reach. So they say nothing of the plan that they came from, and can be compared among plans.
const (
	firstRow  expr.ColumnID = 1
	secondRow expr.ColumnID = 2 // the right row of a join, or what an operator adds to the first
	firstLet  expr.ColumnID = 3 // and on: the columns that expressions bind themselves
)

var (
	recordType = value.Record.Type()
	countType  = value.Int8.Type()
	rowColumns = [2]*expr.Expr{expr.Column(firstRow, recordType), expr.Column(secondRow, recordType)}
	always     = expr.Const(value.Boolean(true), value.Bool.Type())
	never      = expr.Const(value.Boolean(false), value.Bool.Type())
)

// setting is what evaluating a spec's expressions takes, besides rows.
type setting struct {
	zone *time.Location
	lets int
}

func (s setting) newEnv() *expr.Env {
	return &expr.Env{Columns: make([]value.Value, int(firstLet)+s.lets), Zone: s.zone}
}

// setRow makes a row, or none, the first (0) or the second (1) that expressions see.
func setRow(env *expr.Env, side int, row value.Row) {
	if row == "" {
		env.Columns[int(firstRow)+side] = value.Null
	} else {
		env.Columns[int(firstRow)+side] = value.List(row)
	}
}

func call(f *expr.Func, t value.Type, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCall, Type: t, Func: f, Args: args}
}

func count(n int) *expr.Expr {
	if n < len(smallCounts) {
		return &smallCounts[n]
	}
	return expr.Const(value.Int(int64(n)), countType)
}

// smallCounts spares making a constant for each slot that a query reads.
var smallCounts = func() (counts [64]expr.Expr) {
	for n := range counts {
		counts[n] = *expr.Const(value.Int(int64(n)), countType)
	}
	return counts
}()

func isNull(e *expr.Expr) *expr.Expr { return expr.Test(expr.OpIsNull, e) }

func not(e *expr.Expr) *expr.Expr { return expr.Test(expr.OpNot, e) }

// choose returns CASE WHEN test THEN e ELSE otherwise END.
func choose(test, e, otherwise *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCase, Type: e.Type, Args: []*expr.Expr{test, e, otherwise}}
}

func coalesce(e, otherwise *expr.Expr) *expr.Expr {
	return &expr.Expr{Op: expr.OpCoalesce, Type: e.Type, Args: []*expr.Expr{e, otherwise}}
}

func null(t value.Type) *expr.Expr { return expr.Const(value.Null, t) }

// field returns the value in a slot of a row, or of what pack gives.
func field(row *expr.Expr, slot int, t value.Type) *expr.Expr {
	return call(fieldFunc, t, row, count(slot))
}

var fieldFunc = &expr.Func{Name: "slot", Strict: true, Safe: true, Compile: func(e *expr.Expr, args []expr.Eval) expr.Eval {
	row, slot := args[0], int(e.Args[1].Value.Int())
	if id := e.Args[0].Column; e.Args[0].Op == expr.OpColumn {
		return func(env *expr.Env) (value.Value, error) {
			if row := env.Columns[id].List(); row != "" {
				return row.Get(slot), nil
			}
			return value.Null, nil
		}
	}
	return func(env *expr.Env) (value.Value, error) {
		v, err := row(env)
		if err != nil || v.IsNull() {
			return value.Null, err
		}
		return v.List().Get(slot), nil
	}
}}

// slotOf returns the slot of the first (0) or second (1) row that e is, or -1 if it is anything else.
func slotOf(e *expr.Expr, side int) int {
	if e.Func != fieldFunc || e.Args[0] != rowColumns[side] {
		return -1
	}
	return int(e.Args[1].Value.Int())
}

// pack returns the values as one string, which equals another only if each is written alike, NULLs included.
func pack(values ...*expr.Expr) *expr.Expr { return call(packFunc, value.Bytea.Type(), values...) }

var packFunc = &expr.Func{Name: "pack", Safe: true, Compile: func(_ *expr.Expr, args []expr.Eval) expr.Eval {
	t := tuple{args, make([]value.Value, len(args))}
	return func(env *expr.Env) (value.Value, error) {
		row, err := t.pack(env)
		return value.String(string(row)), err
	}
}}

// tuple is expressions that are evaluated together.
type tuple struct {
	evals  []expr.Eval
	values []value.Value
}

func newTuple(list []*expr.Expr) tuple {
	return tuple{expr.CompileAll(list, nil), make([]value.Value, len(list))}
}

// evaluate sets the values. One that fails is NULL, and the first such error is returned.
func (t tuple) evaluate(env *expr.Env) (failure error) {
	for i, eval := range t.evals {
		var err error
		if t.values[i], err = eval(env); err != nil {
			t.values[i], failure = value.Null, cmp.Or(failure, err)
		}
	}
	return failure
}

func (t tuple) pack(env *expr.Env) (value.Row, error) {
	if err := t.evaluate(env); err != nil {
		return "", err
	}
	return value.Pack(t.values...), nil
}

// test reports whether a condition is TRUE.
type test func(*expr.Env) (bool, error)

// compileTest compiles a condition, which may be nil. Its AND and OR fail only if no other term decides them,
// whatever the order, so an index that passes over a row for one term hides no error that testing it would find.
func compileTest(e *expr.Expr) test {
	if e == nil {
		return func(*expr.Env) (bool, error) { return true, nil }
	}
	if e.Op != expr.OpAnd && e.Op != expr.OpOr {
		eval := expr.Compile(e, nil)
		return func(env *expr.Env) (bool, error) {
			v, err := eval(env)
			return err == nil && v.Bool(), err
		}
	}
	decisive, terms := e.Op == expr.OpOr, make([]test, len(e.Args))
	for i, arg := range e.Args {
		terms[i] = compileTest(arg)
	}
	return func(env *expr.Env) (_ bool, failure error) {
		for _, term := range terms {
			if holds, err := term(env); err != nil {
				failure = cmp.Or(failure, err)
			} else if holds == decisive {
				return holds, nil
			}
		}
		return !decisive && failure == nil, failure
	}
}
