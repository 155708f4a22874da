package session

import (
	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/query"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/starlet"
	"github.com/heddledb/heddle/internal/value"
)

// bodies is what a session has made ready of routines and conditions, under one catalog.
type bodies struct {
	catalog    *catalog.Catalog
	routines   map[bodyKey]*body
	conditions map[*catalog.Definition]*query.Program
}

// bodyKey has the relation that a trigger's function is called for, which gives its statements their parameters.
type bodyKey struct{ routine, table catalog.ID }

// Native is a procedure in Go, or the function of a trigger or a listener, which reports whether a write is to go ahead.
// One of the two is set.
type Native struct {
	Procedure func(f *Frame, args []value.Value) (value.Value, error)
	Trigger   func(*Frame, *Change) (bool, error)
}

// body is a routine's text, ready to run.
type body struct {
	statements []sql.Statement // if it is in SQL
	script     *starlet.Script // if it is in Starlark
	native     Native          // if it is in Go
	memo       any             // see Frame.Memo

	// By their text. A plan serves one run at a time, so it is taken out for that.
	plans map[string]*Prepared
}

func (s *Session) readied() *bodies {
	if c := s.txn.Catalog(); s.bodies.catalog != c {
		s.bodies = bodies{c, map[bodyKey]*body{}, map[*catalog.Definition]*query.Program{}}
	}
	return &s.bodies
}

func (f *Frame) body(table catalog.ID) (b *body, err error) {
	known, key := f.session.readied().routines, bodyKey{f.routine.ID, table}
	if b = known[key]; b == nil {
		if b, err = f.session.db.newBody(f.routine); err == nil {
			known[key] = b
		}
	}
	return b, err
}

func (db *Database) newBody(r *catalog.Relation) (b *body, err error) {
	b = &body{plans: map[string]*Prepared{}}
	switch routine := r.Routine; routine.Language {
	case catalog.Starlark:
		b.script, err = compileScript(r)
	case catalog.Go:
		b.native = db.config.Routines[routine.Body.SQL]
		if routine.Trigger && b.native.Trigger == nil || !routine.Trigger && b.native.Procedure == nil {
			err = sqlerr.New(sqlerr.UndefinedFunction, "%s %s needs the Go routine %q, which this program lacks",
				r.Kind, r.Signature(), routine.Body.SQL).WithHint("Add it to Config.Routines: a Procedure, or a Trigger for RETURNS trigger.")
		}
	default:
		b.statements, err = sql.Parse(routine.Body.SQL)
		for i := 0; i < len(b.statements) && err == nil; i++ {
			err = checkNested(b.statements[i], routine.Trigger)
		}
		err = during(err, "SQL %s %s", r.Kind, r.Name)
	}
	return b, err
}

// lendMemo gives a frame the memo, which a call within that one must do without.
func (b *body) lendMemo(f *Frame) (takeBack func()) {
	f.Memo, b.memo = b.memo, nil
	return func() { b.memo = f.Memo }
}

// checkBody finds what faults it can in a new procedure or trigger's function. The names in a statement can be checked only
// if they depend neither on a trigger's table nor on the statements before.
func (s *Session) checkBody(r *catalog.Relation) error {
	if r.Kind == catalog.Procedure && r.Routine.Strict {
		return sqlerr.New(sqlerr.InvalidFunctionDefinition, "a procedure cannot be STRICT")
	}
	b, err := s.db.newBody(r)
	if err != nil || r.Routine.Trigger || r.Routine.Language != catalog.SQL {
		return err
	}
	var fields []value.Field
	for i, statement := range b.statements {
		switch statement.(type) {
		case *sql.Query, *sql.Insert, *sql.Update, *sql.Delete, *sql.SetVariable:
		default:
			return nil
		}
		binder := s.binder(new(planned))
		binder.Given, binder.Scrutiny = procedureGiven(r), bind.Unchecked
		binder.Params = typesOf(binder.Given)
		bound, err := binder.Statement(statement)
		if err == nil {
			fields, err = bound.Fields, checkParameters(bound.Params, len(binder.Params))
		}
		if err != nil {
			return during(err, "SQL %s %s, statement %d", r.Kind, r.Name, i+1)
		}
	}
	return checkResult(r, fields)
}

func typesOf(given []bind.Given) (types []value.Type) {
	for _, row := range given {
		for _, field := range row.Fields {
			types = append(types, field.Type)
		}
	}
	return types
}

func checkParameters(wanted []value.Type, given int) error {
	if len(wanted) > given {
		return sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", len(wanted))
	}
	return nil
}

// withPlan lends a plan for a text. Statement gives its syntax, if that is needed.
func (b *body) withPlan(f *Frame, text string, statement func() (sql.Statement, error), use func(*Prepared) error) error {
	p := b.plans[text]
	delete(b.plans, text)
	if p == nil || f.session.Stale(p) {
		syntax, err := statement()
		if err != nil {
			return err
		} else if p, err = f.Prepare(syntax, typesOf(f.given)); err != nil {
			return err
		}
	}
	err := use(p)
	if len(b.plans) >= maxPlans {
		clear(b.plans)
	}
	if len(text) <= maxPlanBytes {
		b.plans[text] = p
	}
	return err
}

// run runs a body in SQL. It returns the columns of its last statement, and the first row of that if there is one.
func (b *body) run(f *Frame, given []bind.Given, args []value.Value) (fields []value.Field, first []value.Value, err error) {
	f.given = given
	for i, statement := range b.statements {
		err := b.withPlan(f, statement.SQL(), func() (sql.Statement, error) { return statement, nil }, func(p *Prepared) error {
			if err := checkParameters(p.Params, len(args)); err != nil {
				return err
			}
			fields, first = f.session.Fields(p), nil
			_, err := f.Run(p, args, func(row []value.Value) error {
				if first == nil {
					first = append([]value.Value{}, row...)
				}
				return nil
			})
			return err
		})
		if err != nil {
			return nil, nil, during(err, "SQL %s %s, statement %d", f.routine.Kind, f.routine.Name, i+1)
		}
	}
	return fields, first, nil
}

func assignable(from, to value.Type) bool {
	_, err := function.Cast(expr.Const(value.Null, from), to, function.Assignment)
	return err == nil
}

// convert gives a value that a body has given the type of a column.
func (s *Session) convert(v value.Value, from value.Type, to value.Field) (value.Value, error) {
	if from == to.Type || v.IsNull() {
		return v, nil
	}
	e, err := function.Cast(expr.Const(v, from), to.Type, function.Assignment)
	if sqlerr.Is(err, sqlerr.CannotCoerce) {
		err = sqlerr.New(sqlerr.DatatypeMismatch, "column %q is of type %s but expression is of type %s", to.Name, to.Type.Plain(), from.Plain()).
			WithHint("You will need to rewrite or cast the expression.")
	}
	if err != nil {
		return value.Null, err
	}
	return expr.Compile(e, nil)(&expr.Env{Zone: s.Zone(), Host: (*host)(s)})
}
