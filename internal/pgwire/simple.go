package pgwire

import (
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// query runs the statements of a simple query, as one transaction unless they say otherwise.
func (c *connection) query(body []byte) error {
	var message pgproto3.Query
	if err := malformed(message.Decode(body)); err != nil {
		return err
	}
	c.session.Deallocate("")
	c.source = message.String
	statements, err := sql.Parse(message.String)
	if err != nil {
		return err
	}
	if len(statements) == 0 {
		statements = []sql.Statement{nil}
	}
	for i, statement := range statements {
		outcome, err := c.runSimply(statement)
		if err == nil && i == len(statements)-1 {
			err = c.session.Sync() // the last tag tells the client that all is committed
		}
		if err != nil {
			return err
		}
		c.sendOutcome(outcome)
		if err := c.socket.flushIfFull(); err != nil {
			return err
		}
	}
	return nil
}

func (c *connection) runSimply(statement sql.Statement) (session.Outcome, error) {
	prepared, err := c.session.Prepare(c.ctx, statement, nil)
	if err != nil {
		return session.Outcome{}, err
	}
	if n := len(prepared.Params); n > 0 {
		return session.Outcome{}, sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", n)
	}
	portal, err := c.session.Bind("", prepared, nil)
	if err != nil {
		return session.Outcome{}, err
	}
	if fields := c.session.PortalFields(portal); fields != nil {
		c.sendFields(fields, nil)
	}
	return c.run(portal, 0)
}
