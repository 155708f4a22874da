package schema

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxParameters is PostgreSQL's limit.
const maxParameters = 100

var volatilities = map[string]expr.Volatility{"immutable": expr.Immutable, "stable": expr.Stable, "volatile": expr.Volatile}

func badRoutine(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidFunctionDefinition, format, args...)
}

func (e *Editor) createRoutine(s *sql.CreateRoutine) error {
	schema, err := e.home(s.Name)
	if err != nil {
		return err
	}
	r := &catalog.Relation{Schema: schema, Name: s.Name.Name, Kind: kindOf(s.Kind), Routine: &catalog.Routine{Name: s.Name.Name}}
	if err := e.declareParameters(r.Routine, s.Params); err != nil {
		return err
	}
	was := taking(e.catalog().Routines(nil, schema, r.Name), r.Routine.Params)
	switch {
	case was == nil:
		r.ID, r.Access = e.newID(), catalog.Access{Owner: e.Role}.Giving(catalog.Public, catalog.Execute)
	case !s.OrReplace:
		return e.excuse(s.IfNotExists, signatureTaken(was))
	case e.checkOwner(was) != nil:
		return e.checkOwner(was)
	default:
		r.ID, r.Access = was.ID, was.Access
	}
	if r.Routine.Version = e.newID(); r.Kind == catalog.Aggregate {
		err = e.defineFold(r, s)
	} else if err = declareResult(r, s); err == nil {
		err = e.defineBody(r, s)
	}
	if err != nil {
		return err
	}
	if was != nil {
		return e.replaceRoutine(was, r, s.Options)
	}
	return e.put(r)
}

func signatureTaken(r *catalog.Relation) *sqlerr.Error {
	return sqlerr.New(sqlerr.DuplicateFunction, "%s %q already exists with same argument types", r.Kind, r.Name)
}

// taking returns the routine that has parameters of the given types, or nil.
func taking(routines []*catalog.Relation, params []value.Field) *catalog.Relation {
	if i := slices.IndexFunc(routines, func(r *catalog.Relation) bool { return r.Routine.Takes(params) }); i >= 0 {
		return routines[i]
	}
	return nil
}

// routineType returns the type of a parameter or a result, which as in PostgreSQL has no modifiers.
func routineType(name sql.TypeName) (value.Type, error) {
	if slices.Contains([]string{"anyelement", "anyarray", "anynonarray", "anycompatible", "anycompatiblearray", "record"}, name.Name) {
		return value.Type{}, sqlerr.Unsupported("the type %s in a routine", name.Name).At(name.Pos)
	}
	t, err := bind.Type(name)
	return t.Plain(), err
}

func parameterFields(params []sql.Parameter) (fields []value.Field, err error) {
	if len(params) > maxParameters {
		return nil, sqlerr.New(sqlerr.TooManyArguments, "functions cannot have more than %d arguments", maxParameters)
	}
	for _, p := range params {
		t, err := routineType(p.Type)
		if err != nil {
			return nil, err
		}
		fields = append(fields, value.Field{Name: p.Name.Text, Type: t})
	}
	return fields, nil
}

func (e *Editor) declareParameters(r *catalog.Routine, params []sql.Parameter) (err error) {
	if r.Params, err = parameterFields(params); err != nil {
		return err
	}
	for i, p := range params {
		if name := p.Name.Text; name != "" && slices.ContainsFunc(r.Params[:i], func(f value.Field) bool { return f.Name == name }) {
			return badRoutine("parameter name %q used more than once", name)
		}
		if p.Default.Expr != nil {
			d, err := e.shaper().DefineExpr(nil, bind.DefaultExpr, p.Default, r.Params[i].Type)
			if err != nil {
				return err
			}
			r.Defaults = append(r.Defaults, d)
		} else if r.Defaults != nil {
			return badRoutine("input parameters after one with a default value must also have defaults")
		}
	}
	return nil
}

func declareResult(r *catalog.Relation, s *sql.CreateRoutine) (err error) {
	routine := r.Routine
	routine.Result, routine.Strict = value.Void.Type(), s.Strict
	// Of a body in any other language it is known what it depends on.
	routine.Volatility = volatilities[cmp.Or(s.Volatility, choose(s.Language.Text == string(catalog.Go), "volatile", "immutable"))]
	switch {
	case s.Returns == nil && r.Kind == catalog.Function:
		return badRoutine("function result type must be specified")
	case s.Returns == nil:
	case s.Returns.Name == "trigger" && r.Kind == catalog.Function:
		if routine.Trigger = true; len(routine.Params) > 0 {
			return badRoutine("trigger functions cannot have declared arguments")
		}
	default:
		routine.Result, err = routineType(*s.Returns)
	}
	return err
}

// defineBody checks the body of a function or a procedure, and gives it to the routine.
func (e *Editor) defineBody(r *catalog.Relation, s *sql.CreateRoutine) (err error) {
	if s.Language.Text == "" {
		return badRoutine("no language specified")
	} else if s.Body == nil {
		return badRoutine("no function body specified")
	}
	routine := r.Routine
	routine.Language = catalog.Language(s.Language.Text)
	routine.Body = &catalog.Definition{SQL: s.Body.Text, Zone: e.Zone.String()}
	if err := e.checkLanguage(s.Language); err != nil {
		return err
	}
	if r.Kind == catalog.Procedure || routine.Trigger {
		return e.CheckBody(r)
	}
	if routine.Result.Is(value.Void) {
		return sqlerr.Unsupported("a function that returns void").WithHint("A function cannot write. Use CREATE PROCEDURE.")
	}
	binder := e.keeper()
	if binder.Catalog = e.catalog().With(&catalog.Change{Put: []*catalog.Relation{r}}); routine.Language != catalog.SQL {
		return binder.CheckRoutine(r)
	}
	routine.Body, err = binder.DefineBody(r)
	return err
}

// findLanguage returns the relation that says who may write in a language.
func (e *Editor) findLanguage(name string, position int) (*catalog.Relation, error) {
	if language := e.catalog().Language(catalog.Language(name)); language != nil {
		return language, nil
	}
	return nil, sqlerr.Unsupported("the language %s", name).At(position).WithHint("Use LANGUAGE sql or LANGUAGE starlark.")
}

// checkLanguage reports whether there is such a language, and the current role may write in it.
func (e *Editor) checkLanguage(name sql.Name) error {
	language, err := e.findLanguage(name.Text, name.Pos)
	if err != nil {
		return err
	} else if !e.rights().May(catalog.Usage, language.Access) {
		return denied("permission denied for language %s", name.Text).
			WithHint("A superuser can allow it: GRANT USAGE ON LANGUAGE %s TO role.", name.Text)
	}
	return nil
}

// defineFold gives an aggregate its steps.
func (e *Editor) defineFold(r *catalog.Relation, s *sql.CreateRoutine) (err error) {
	_, adds := s.Steps["add"]
	switch {
	case s.State == nil:
		return badRoutine("aggregate stype must be specified").WithHint("Give the type of its state: STATE = type.")
	case !adds:
		return badRoutine("aggregate sfunc must be specified").WithHint("Give the function that takes a row: ADD = name.")
	case r.Routine.Defaults != nil:
		return badRoutine("aggregates cannot have default arguments")
	}
	state, err := routineType(*s.State)
	if err != nil {
		return err
	}
	r.Routine.Fold, r.Routine.Result, err = e.keeper().DefineFold(r.Routine.Params, state, s)
	return err
}

// lookupRoutine returns the routine that a signature means, or nil if there is none and that is excused.
func (e *Editor) lookupRoutine(s sql.Signature, kind sql.ObjectKind, ifExists bool) (*catalog.Relation, error) {
	params, err := parameterFields(s.Params)
	if err != nil {
		return nil, err
	}
	all := e.catalog().Routines(e.Path, s.Name.Schema, s.Name.Name)
	r, shown := taking(all, params), catalog.Signature(s.Name.String(), params)
	switch {
	case s.Listed:
	case len(all) > 1:
		return nil, sqlerr.New(sqlerr.AmbiguousFunction, "%s name %q is not unique", kindOf(kind), s.Name).
			WithHint("Give the types of its parameters.")
	case len(all) == 1:
		r = all[0]
	default:
		shown = s.Name.String()
	}
	if r == nil {
		return nil, e.excuse(ifExists, sqlerr.New(sqlerr.UndefinedFunction, "%s %s does not exist", kindOf(kind), shown))
	} else if kind != sql.RoutineObject && r.Kind != kindOf(kind) {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%s is of another kind than %s", describe(r), kind)
	}
	if err := e.rights().CheckSchema(catalog.Usage, r.Schema); err != nil {
		return nil, err
	}
	return r, nil
}

func (e *Editor) alterRoutine(s *sql.AlterRoutine) error {
	r, err := e.lookupRoutine(s.Signature, s.Kind, false)
	if err != nil {
		return err
	} else if err := e.checkOwner(r); err != nil {
		return err
	}
	if s.Owner != nil {
		heir, err := e.findHeir(*s.Owner)
		if err != nil {
			return err
		}
		return e.give(r, heir)
	}
	if err := e.rights().CheckSchema(catalog.Create, r.Schema); err != nil {
		return err
	}
	if other := taking(e.catalog().Routines(nil, r.Schema, s.RenameTo.Text), r.Routine.Params); other != nil {
		return signatureTaken(other)
	}
	r = r.Clone()
	r.Name = s.RenameTo.Text
	return e.put(r)
}

func (e *Editor) dropRoutines(s *sql.DropRoutine) error {
	var routines []*catalog.Relation
	for _, signature := range s.Routines {
		r, err := e.lookupRoutine(signature, s.Kind, s.IfExists)
		if r != nil && e.checkSchemaOwner(r.Schema) != nil {
			err = e.checkOwner(r)
		}
		if err != nil {
			return err
		} else if r != nil {
			routines = append(routines, r)
		}
	}
	return e.dropRelations(routines, s.Cascade)
}
