package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/copydata"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Target returns the table or stream that has a name, if the current user may insert into it.
func (s *Session) Target(ctx context.Context, name sql.QualifiedName) (*catalog.Relation, error) {
	s.ctx = ctx
	if err := s.confirm(); err != nil {
		return nil, err
	}
	r, err := s.Find(name)
	if err != nil {
		return nil, err
	} else if !r.Stored() || r.Derived() || r.Noun() != r.Kind {
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q takes no input", r.Name).
			WithHint("Name a table, or a stream that is not made by a query.")
	}
	return r, s.standing().rights.Check(catalog.Insert, r)
}

func (s *Session) copy(c *sql.Copy, p *Prepared, args []value.Value, client Client) (int64, error) {
	options, err := copydata.ParseOptions(c.Options)
	if err != nil {
		return 0, err
	}
	if c.From {
		return s.copyIn(c, options, p, client)
	}

	var writer *copydata.Writer
	start := func(fields []value.Field) (rowFunc, error) {
		output, err := client.CopyOut(options.Binary(), len(fields))
		if err != nil {
			return nil, err
		}
		writer, err = copydata.NewWriter(output, options, fields, s.Zone())
		return writer.Write, err
	}
	if _, live := c.Statement.(*sql.Subscribe); live {
		return 0, s.stream(p, args, start, client)
	}
	if p.planned.statement.Fields == nil {
		return 0, sqlerr.New(sqlerr.FeatureNotSupported, "COPY query must have a RETURNING clause")
	}
	if err := s.ready(p, args); err != nil {
		return 0, err
	}
	defer s.statement.End()
	yield, err := start(p.planned.statement.Fields)
	if err != nil {
		return 0, err
	}
	count, err := s.finishRun(p.planned, args, nil, yield)
	if err != nil {
		return 0, err
	}
	return count, writer.Close()
}

func (s *Session) copyIn(c *sql.Copy, options copydata.Options, p *Prepared, client Client) (int64, error) {
	if err := s.ready(p, nil); err != nil {
		return 0, err
	}
	defer s.statement.End()
	input, err := client.CopyIn(options.Binary(), len(p.planned.supplied))
	if err != nil {
		return 0, err
	}
	reader, err := copydata.NewReader(input, options, p.planned.supplied, s.Zone())
	if err != nil {
		return 0, err
	}
	count, err := s.finishRun(p.planned, nil, reader.Read, nil)
	if failure, ok := errors.AsType[*sqlerr.Error](err); ok && failure.Where == "" {
		placed := *failure
		placed.Where = "COPY " + c.Table.Name
		if failure.Code != sqlerr.UniqueViolation || !p.spreads() { // a partition checks its keys many lines later
			placed.Where += fmt.Sprintf(", line %d", reader.Line())
		}
		return 0, &placed
	}
	return count, err
}
