package session

import (
	"io"

	"go.starlark.net/starlark"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/scatter"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/starlet"
	"github.com/heddledb/heddle/internal/txn"
	"github.com/heddledb/heddle/internal/value"
)

// maxCalls bounds the arguments and results that a statement holds, and sends to a partition in one message.
const maxCalls = 1_000_000

// calling is the part of a CALL's plan that follows the query for its calls.
type calling struct {
	procedure *catalog.Relation
	table     *catalog.Relation // that it is ON; may be nil
	reduction *planned          // may be nil
	fields    []value.Field     // of the result
	placed    bool              // the calls are made in the partitions
}

func (s *Session) planCall(statement *sql.CallProcedure, params []value.Type) (*planned, error) {
	c := new(calling)
	p, err := s.planOnce(func(binder bind.Context, p *planned) (bound *plan.Statement, err error) {
		binder.Params, binder.Given, p.call = params, s.frame.parameters(), c
		p.recipe = scatter.Recipe{SQL: statement.SQL(), Params: params, Given: binder.Given}
		bound, c.procedure, c.table, err = binder.Calls(statement)
		return bound, err
	})
	if err != nil {
		return nil, err
	}
	c.placed = statement.On != nil && p.catalog.Partitions() > 0 && (c.table == nil || c.table.Partitioned())
	if p.extent.spreads = true; !c.placed {
		p.extent.widen(p.catalog)
	} else if c.table == nil || len(p.statement.Reads) > 0 || !oneKey(statement.On) {
		p.extent.onlyPartitions = false // it needs partition 0's cut
	}
	if result := c.procedure.Routine.Result; !result.Is(value.Void) {
		c.fields = []value.Field{{Name: c.procedure.Name, Type: result}}
	}
	if statement.Reduce.Name == "" {
		return p, nil
	}
	c.reduction, err = s.planOnce(func(binder bind.Context, _ *planned) (*plan.Statement, error) {
		return binder.Reduction(c.procedure, statement.Reduce)
	})
	if err != nil {
		return nil, err
	}
	c.fields = c.reduction.statement.Fields
	return p, nil
}

func oneKey(on *sql.Placement) bool {
	if on.Keys == nil || on.Keys.Source != "" {
		return false
	}
	return len(on.Keys.Body.(*sql.Values).Rows) == 1
}

// fields returns the columns of the statement's result.
func (p *planned) fields() []value.Field {
	if p.call != nil {
		return p.call.fields
	}
	return p.statement.Fields
}

// call finds all the calls to make before it makes any, and makes them all before it gives any result.
func (s *Session) call(statement *sql.CallProcedure, p *Prepared, args []value.Value, client Client) error {
	if err := s.ready(p, args); err != nil {
		return err
	}
	c := p.planned.call
	calls, err := s.listCalls(statement.On, p.planned, args)
	if err != nil {
		return err
	}
	var results []value.Value
	if c.placed {
		results, err = s.invokeThere(c, calls, client)
	} else {
		results, err = s.invokeEach(c.procedure, calls, client)
	}
	if err != nil || c.fields == nil {
		return err
	} else if err := s.txn.Settle(s.ctx); err != nil {
		return err
	} else if c.reduction != nil {
		return s.reduce(c.reduction, results, client)
	}
	for i := 0; i < len(results) && err == nil; i++ {
		err = client.Row(results[i : i+1])
	}
	return err
}

// listCalls runs a plan that has been entered, and returns the arguments and the key of each call. A key that is listed
// twice counts once.
func (s *Session) listCalls(on *sql.Placement, p *planned, args []value.Value) (calls []value.Row, err error) {
	var seen map[string]bool
	if on != nil && on.Keys != nil {
		seen = map[string]bool{}
	}
	_, err = s.finishRun(p, args, nil, func(row []value.Value) error {
		if seen != nil {
			var key []byte
			for _, v := range row[len(p.call.procedure.Routine.Params):] {
				key = value.AppendKey(key, v)
			}
			if seen[string(key)] {
				return nil
			}
			seen[string(key)] = true
		}
		if len(calls) == maxCalls {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "one CALL can make at most %d calls", maxCalls)
		}
		calls = append(calls, value.Pack(row...))
		return nil
	})
	return calls, err
}

// invokeEach makes some calls here, one after another.
func (s *Session) invokeEach(procedure *catalog.Relation, calls []value.Row, client Client) ([]value.Value, error) {
	results, args := make([]value.Value, len(calls)), make([]value.Value, len(procedure.Routine.Params))
	for i, call := range calls {
		for slot := range args {
			args[slot] = call.Get(slot)
		}
		err := s.within(procedure, client, func(f *Frame) (err error) {
			results[i], err = f.invoke(args)
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (s *Session) reduce(reduction *planned, results []value.Value, client Client) error {
	input := s.input(reduction, new(txn.Statement), nil)
	input.Source, input.Supply = noTables{}, func(row []value.Value) error {
		if len(results) == 0 {
			return io.EOF
		}
		row[0], results = results[0], results[1:]
		return nil
	}
	_, err := reduction.program.Run(input, client.Row)
	return err
}

// invoke runs the frame's procedure.
func (f *Frame) invoke(args []value.Value) (result value.Value, err error) {
	r := f.routine.Routine
	b, err := f.body(0)
	switch {
	case err != nil:
		return value.Null, err
	case b.native.Procedure != nil:
		defer b.lendMemo(f)()
		result, err = b.native.Procedure(f, args)
		return result, during(err, "Go procedure %s", f.routine.Name)
	case b.script != nil:
		passed := make([]starlark.Value, len(args))
		for i, arg := range args {
			passed[i] = starlet.FromSQL(arg, r.Params[i].Type)
		}
		returned, err := b.call(f, passed...)
		if err != nil || r.Result.Is(value.Void) {
			return value.Null, err
		}
		result, err = starlet.ToSQL(returned, r.Result)
		return result, during(err, "the result of script %s", f.routine.Name)
	}
	fields, row, err := b.run(f, procedureGiven(f.routine), args)
	if err == nil {
		err = checkResult(f.routine, fields)
	}
	if err != nil || row == nil || r.Result.Is(value.Void) {
		return value.Null, err
	}
	return f.session.convert(row[0], fields[0].Type, value.Field{Name: f.routine.Name, Type: r.Result})
}

func procedureGiven(r *catalog.Relation) []bind.Given {
	return []bind.Given{{Name: r.Routine.Name, Fields: r.Routine.Params, Bare: true}}
}

// checkResult reports whether the last statement of a procedure in SQL, which has some columns, gives what that returns.
func checkResult(r *catalog.Relation, fields []value.Field) error {
	want := r.Routine.Result
	if want.Is(value.Void) || len(fields) == 1 && assignable(fields[0].Type, want) {
		return nil
	}
	return sqlerr.New(sqlerr.InvalidFunctionDefinition, "return type mismatch in procedure declared to return %s", want).
		WithDetail("Its last statement must give one column of that type.")
}
