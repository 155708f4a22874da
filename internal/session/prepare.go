package session

import (
	"context"
	"slices"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Prepared is a statement with its parameters typed. It belongs to one session.
type Prepared struct {
	Params []value.Type
	// Source is for the front end to remember the text that the positions of errors refer to.
	Source string

	statement sql.Statement
	planned   *planned // if it has a query or a write in it
}

// Prepare checks a statement, which is nil if it was empty. Parameters that are not given a type, or are
// given Unknown, take theirs from their use. In a cluster it may wait, as long as ctx allows, to catch up.
func (s *Session) Prepare(ctx context.Context, statement sql.Statement, types []value.Type) (p *Prepared, err error) {
	defer s.contain(&err)
	if err := s.admit(statement); err != nil {
		return nil, err
	}
	p = &Prepared{Params: slices.Clone(types), statement: statement}
	for _, param := range optionParams(statement) {
		for len(p.Params) < param.Number {
			p.Params = append(p.Params, value.Type{})
		}
		if t := &p.Params[param.Number-1]; t.Is(value.Unknown) {
			*t = value.Text.Type()
		}
	}
	switch {
	case drills(statement):
		p.planned, err = s.planDrill(ctx, p)
	case s.db.cluster == nil:
		p.planned, err = s.newPlan(statement, p.Params)
	default:
		err = s.planConfirmed(ctx, p)
	}
	if err != nil {
		return nil, err
	}
	if p.planned != nil {
		p.Params = p.planned.statement.Params
	}
	return p, nil
}

// Stale reports whether preparing p's statement again might give it other parameters or columns.
func (s *Session) Stale(p *Prepared) bool { return p.planned != nil && !s.current(p.planned) }

// Durable reports whether p reads a durable subscription, which goes on from its last acknowledged position.
func (p *Prepared) Durable() bool { return p.planned != nil && p.planned.durable != nil }

// core returns the query, write or subscription that a statement wraps, or else the statement.
func core(statement sql.Statement) sql.Statement {
	switch s := statement.(type) {
	case *sql.Explain:
		return core(s.Statement)
	case *sql.Declare:
		return s.Statement
	case *sql.Copy:
		if s.Statement != nil {
			return s.Statement
		}
	}
	return statement
}

// Fields returns the columns of a statement's result, or nil if it gives no rows.
func (s *Session) Fields(p *Prepared) []value.Field {
	switch statement := p.statement.(type) {
	case *sql.Query, *sql.Insert, *sql.Update, *sql.Delete, *sql.CallProcedure:
		return p.planned.fields()
	case *sql.Subscribe:
		return subscriptionFields(p.planned.statement.Fields)
	case *sql.Wait:
		return waitFields
	case *sql.Explain:
		return textFields("QUERY PLAN")
	case *sql.Show:
		return showFields(statement.Name)
	case *sql.Execute:
		if named := s.prepared[statement.Name.Text]; named != nil && named != p {
			return s.Fields(named)
		}
	case *sql.Fetch:
		if cursor := s.portals[statement.Cursor.Text]; cursor != nil && cursor.rows != nil && !statement.Move {
			return cursor.rows.fields()
		}
	}
	return nil
}

// Define gives a prepared statement a name. The empty name is replaced each time.
func (s *Session) Define(name string, p *Prepared) error {
	if name != "" && s.prepared[name] != nil {
		return sqlerr.New(sqlerr.DuplicatePreparedStatement, "prepared statement %q already exists", name)
	}
	s.prepared[name], s.confirmed = p, false // it may be run much later
	return nil
}

// Prepared returns the statement that has a name.
func (s *Session) Prepared(name string) (*Prepared, error) {
	if p := s.prepared[name]; p != nil {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidSQLStatementName, "prepared statement %q does not exist", name)
}

// Deallocate forgets a name, if it is in use.
func (s *Session) Deallocate(name string) { delete(s.prepared, name) }

// optionParams returns the parameters that a statement has outside any query.
func optionParams(statement sql.Statement) (params []*sql.Param) {
	var list []sql.Option
	switch s := core(statement).(type) {
	case *sql.Subscribe:
		list = s.Options
	case *sql.Fetch:
		list = s.Options
	case *sql.Wait:
		list = s.Options
	case *sql.Acknowledge:
		list = acknowledgeOptions(s)
	}
	for _, option := range list {
		if param, ok := option.Value.(*sql.Param); ok {
			params = append(params, param)
		}
	}
	return params
}
