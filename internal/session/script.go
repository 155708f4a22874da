package session

import (
	"strings"

	"go.starlark.net/starlark"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/function"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/starlet"
	"github.com/heddledb/heddle/internal/value"
)

// What one call of sql() may return, since a script is given all of it at once.
const (
	maxScriptRows  = 100_000
	maxScriptBytes = 64 << 20
	// dictBytes is about what a row takes as a dict, besides its values.
	dictBytes = 512
)

// scriptHost is what the built-in sql needs.
type scriptHost struct {
	*Frame
	body *body
}

func compileScript(r *catalog.Relation) (*starlet.Script, error) {
	params := hookParameters
	if !r.Routine.Trigger {
		params = starlet.ParamNames(r.Routine.Params)
	}
	return starlet.Compile(starlet.Source{
		Name: r.Routine.Name, Params: params, Body: r.Routine.Body.SQL,
		Builtins: starlark.StringDict{"sql": starlark.NewBuiltin("sql", scriptSQL), "reject": starlark.NewBuiltin("reject", scriptReject)},
	})
}

func (b *body) call(f *Frame, args ...starlark.Value) (starlark.Value, error) {
	return b.script.Call(scriptHost{f, b}, args...)
}

// scriptSQL is sql(text, args...). It returns a list with a dict for each row or, if the statement gives none, its count.
func scriptSQL(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (result starlark.Value, err error) {
	h, running := starlet.Host(thread).(scriptHost)
	if !running {
		return nil, sqlerr.New(sqlerr.InvalidFunctionDefinition, "sql() can be called only within a function of the script")
	}
	var text string
	if err := starlark.UnpackPositionalArgs("sql", args[:min(1, len(args))], named, 1, &text); err != nil {
		return nil, err
	}
	err = h.body.withPlan(h.Frame, text, func() (sql.Statement, error) { return parseOne(text) }, func(p *Prepared) error {
		values, err := scriptArguments(args[1:], p.Params)
		if err == nil {
			result, err = h.rows(p, values)
		}
		return err
	})
	return result, during(err, "SQL statement %.200q", text)
}

// scriptReject is reject(message, code).
func scriptReject(_ *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, named []starlark.Tuple) (starlark.Value, error) {
	message, code := "", string(sqlerr.RaiseException)
	if err := starlark.UnpackArgs("reject", args, named, "message", &message, "code?", &code); err != nil {
		return nil, err
	}
	return nil, function.Rejection(strings.ToValidUTF8(strings.ReplaceAll(message, "\x00", ""), "?"), code)
}

func parseOne(text string) (sql.Statement, error) {
	statements, err := sql.Parse(text)
	if err != nil || len(statements) == 0 {
		return nil, err
	} else if len(statements) > 1 {
		return nil, sqlerr.New(sqlerr.SyntaxError, "only one statement can be run at a time")
	}
	return statements[0], nil
}

func scriptArguments(args starlark.Tuple, types []value.Type) (values []value.Value, err error) {
	if len(args) != len(types) {
		return nil, sqlerr.New(sqlerr.UndefinedParameter, "the statement takes %d parameters, and was given %d", len(types), len(args)).
			WithHint("Write $1, $2 and so on in the text, and pass a value for each.")
	}
	values = make([]value.Value, len(args))
	for i, arg := range args {
		if values[i], err = starlet.ToSQL(arg, types[i]); err != nil {
			return nil, during(err, "parameter $%d", i+1)
		}
	}
	return values, nil
}

func (h scriptHost) rows(p *Prepared, args []value.Value) (starlark.Value, error) {
	var rows []starlark.Value
	fields, bytes := h.session.Fields(p), 0
	count, err := h.Run(p, args, func(row []value.Value) error {
		size := 0
		for _, v := range row {
			size += v.Size()
		}
		if bytes += size; len(rows) == maxScriptRows || bytes > maxScriptBytes {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "sql() can return at most %d rows and %d bytes", maxScriptRows, maxScriptBytes).
				WithHint("Aggregate in the query, or read the rows in parts.")
		}
		rows = append(rows, starlet.Dict(fields, row))
		return h.session.db.memory.Store(size + dictBytes)
	})
	if fields == nil {
		return starlark.MakeInt64(count), err
	}
	return starlark.NewList(rows), err
}

// fireScript calls a script for a change. It goes ahead, with the row as the script has left it, unless that returns False.
// A dict that is returned sets the columns that it has.
func (b *body) fireScript(f *Frame, c *Change) (bool, error) {
	row := func(values []value.Value) starlark.Value {
		if values == nil {
			return starlark.None
		}
		return starlet.Dict(c.Columns, values)
	}
	next := row(c.New)
	result, err := b.call(f, row(c.Old), next, starlet.Dict(factFields, c.facts()))
	if err != nil || c.After || result == starlark.False {
		return false, err
	}
	returned, isRow := result.(*starlark.Dict)
	if !isRow && result != starlark.None && result != starlark.True {
		return false, sqlerr.New(sqlerr.DatatypeMismatch, "the function of a trigger must return a dict, a bool or None, not %s", result.Type())
	}
	if c.New == nil {
		return true, nil
	}
	if err = c.take(next.(*starlark.Dict)); err == nil && isRow && result != next {
		err = c.take(returned)
	}
	return err == nil, err
}

// take sets the columns of the new row that a dict has.
func (c *Change) take(row *starlark.Dict) error {
	for key, v := range row.Entries() {
		name, ok := starlark.AsString(key)
		if !ok {
			name = key.String()
		}
		slot, err := c.Slot(name)
		if err != nil {
			return err
		}
		t := c.Columns[slot].Type
		converted, err := starlet.ToSQL(v, t)
		if converted == c.New[slot] && err == nil {
			continue
		}
		// Not every value survives the round trip as it was written. One that the script has left alone stays.
		if same, lost := starlet.ToSQL(starlet.FromSQL(c.New[slot], t), t); same == converted && (lost == nil) == (err == nil) {
			continue
		} else if err != nil {
			return during(err, "column %s", name)
		}
		c.New[slot] = converted
	}
	return nil
}
