package bind

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

var stepClause = clause{name: "an aggregate's step", noSubqueries: true}

// stepInputs returns what a step of an aggregate is given, by the step's name.
func stepInputs(step string, state value.Type, params []value.Field) []value.Field {
	switch inputs := []value.Field{{Type: state}}; step {
	case "final":
		return inputs
	case "merge":
		return append(inputs, inputs[0])
	default:
		return append(inputs, params...)
	}
}

// DefineFold returns the steps of a new aggregate, and the type of its result.
func (c Context) DefineFold(params []value.Field, state value.Type, create *sql.CreateRoutine) (
	fold *catalog.Fold, result value.Type, err error,
) {
	defer catch(&err)
	fold = &catalog.Fold{State: state}
	if create.Start != nil {
		fold.Initial = &catalog.Definition{SQL: create.Start.Text, Zone: c.begin().source.zone.String()}
	}
	define := func(step string) *catalog.Definition {
		name, given := create.Steps[step]
		if !given {
			return nil
		}
		s, inputs := c.begin(), stepInputs(step, state, params)
		text := callText(name, len(inputs))
		s.source.recording = true
		s.stepCall(text, inputs)
		return s.source.definition(text)
	}
	fold.Add, fold.Remove, fold.Merge, fold.Final = define("add"), define("remove"), define("merge"), define("final")
	return fold, c.begin().steps(fold, params).Result, nil
}

// callText returns the call of a function over so many numbered parameters.
func callText(name sql.QualifiedName, params int) string {
	args := make([]string, params)
	for i := range args {
		args[i] = fmt.Sprint("$", i+1)
	}
	return sql.QuoteName(name.Schema, name.Name) + "(" + strings.Join(args, ", ") + ")"
}

// stepCall binds the text of a step over new columns, and returns those with it.
func (s *scope) stepCall(text string, inputs []value.Field) (call *expr.Expr, columns []*expr.Expr) {
	defer forgetPosition()
	e, err := sql.ParseExpr(text)
	check(err, 0)
	s.source.call = &invocation{&catalog.Routine{}, s.placeholders(inputs)}
	return s.exprIn(stepClause, e), s.source.call.args
}

// ownAggregate returns a user's aggregate.
func (s *scope) ownAggregate(call *sql.Call, r *catalog.Relation) *expr.Aggregate {
	if !isFold(r) {
		fail(call.Pos, sqlerr.WrongObjectType, "%s is not an aggregate function", r.Signature())
	}
	a := s.fold(r).Aggregate()
	if call.OrderBy != nil { // the other forms take rows as they come
		return &expr.Aggregate{Name: a.Name, Type: a.Type, Once: a.Once}
	}
	return a
}

// fold binds an aggregate's steps. Its name changes with any function that they call, at any depth.
func (s *scope) fold(r *catalog.Relation) *function.Fold {
	f := s.steps(r.Routine.Fold, r.Routine.Params)
	newest := r.Routine.Version
	for _, under := range s.Catalog.Under(&catalog.Definition{Uses: []catalog.Use{{ID: r.ID}}}) {
		if under.Routine != nil {
			newest = max(newest, under.Routine.Version)
		}
	}
	if f.Name = r.Routine.Label(); newest != r.Routine.Version {
		f.Name += fmt.Sprint(".", newest)
	}
	return f
}

func (s *scope) steps(fold *catalog.Fold, params []value.Field) *function.Fold {
	f := &function.Fold{State: fold.State, Result: fold.State}
	if d := fold.Initial; d != nil {
		var err error
		f.Initial, err = value.ParseText(d.SQL, fold.State, s.reopen(d).source.zone)
		check(err, 0)
	}
	changing := func(name string, d *catalog.Definition) *function.Step {
		step, result := s.step(d, stepInputs(name, fold.State, params))
		if d != nil && result != fold.State {
			fail(0, sqlerr.DatatypeMismatch, "return type of the %s function is not %s", name, fold.State)
		}
		return step
	}
	f.Add, f.Remove, f.Merge = changing("add", fold.Add), changing("remove", fold.Remove), changing("merge", fold.Merge)
	if fold.Final != nil {
		f.Final, f.Result = s.step(fold.Final, stepInputs("final", fold.State, params))
	}
	switch {
	case f.Add.Strict && fold.Initial == nil && (len(params) == 0 || params[0].Type != fold.State):
		fail(0, sqlerr.InvalidFunctionDefinition,
			"must not omit initial value when transition function is strict and transition type is not compatible with input type")
	case f.Remove != nil && f.Remove.Strict != f.Add.Strict:
		fail(0, sqlerr.InvalidFunctionDefinition, "strictness of aggregate's add and remove functions must match")
	}
	return f
}

// step compiles one of an aggregate's definitions, which may be nil. It has a plan of its own, so that its columns are few.
// The right to call the aggregate is the right to call its steps.
func (s *scope) step(d *catalog.Definition, inputs []value.Field) (*function.Step, value.Type) {
	if d == nil {
		return nil, value.Type{}
	}
	own := Context{Catalog: s.Catalog, NoParams: true}.begin().reopen(d)
	own.inlining, own.repeatedBytes = slices.Clip(s.inlining), s.repeatedBytes
	e, columns := own.stepCall(d.SQL, inputs)
	s.repeatedBytes = own.repeatedBytes
	if e.Volatility() > expr.Zoned {
		name, _, _ := strings.Cut(d.SQL, "($1")
		fail(0, sqlerr.InvalidFunctionDefinition, "function %s must be immutable to be a step of an aggregate", name)
	}
	step := &function.Step{Strict: e.Op == expr.OpCall && e.Func.Strict}
	if len(d.Uses) > 0 {
		step.Strict = s.Catalog.Relation(d.Uses[0].ID).Routine.Strict
	}
	type compiled struct {
		env  expr.Env
		eval expr.Eval
	}
	zone, width, first := own.source.zone, len(own.plan.Columns), columns[0].Column
	folded := expr.Fold(e, zone)
	pool := &sync.Pool{New: func() any {
		return &compiled{expr.Env{Columns: make([]value.Value, width), Zone: zone}, expr.Compile(folded, nil)}
	}}
	step.Call = func(state value.Value, args []value.Value) (value.Value, error) {
		c := pool.Get().(*compiled)
		defer pool.Put(c)
		c.env.Columns[first] = state
		copy(c.env.Columns[first+1:], args)
		return c.eval(&c.env)
	}
	return step, e.Type.Plain()
}
