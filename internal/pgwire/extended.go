package pgwire

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// What Describe and Close may name.
const (
	aStatement = 'S'
	aPortal    = 'P'
)

func (c *connection) parse(body []byte) error {
	var message pgproto3.Parse
	if err := malformed(message.Decode(body)); err != nil {
		return err
	}
	if c.source = message.Query; message.Name == "" {
		c.session.Deallocate("")
	}
	statement, err := oneStatement(message.Query)
	if err != nil {
		return err
	}
	types, err := parameterTypes(message.ParameterOIDs)
	if err != nil {
		return err
	}
	prepared, err := c.session.Prepare(c.ctx, statement, types)
	if err != nil {
		return err
	}
	prepared.Source = message.Query
	if err := c.session.Define(message.Name, prepared); err != nil {
		return err
	}
	c.send(&pgproto3.ParseComplete{})
	return nil
}

// oneStatement returns nil for a text that has none.
func oneStatement(text string) (sql.Statement, error) {
	statements, err := sql.Parse(text)
	switch {
	case err != nil, len(statements) == 0:
		return nil, err
	case len(statements) > 1:
		return nil, sqlerr.New(sqlerr.SyntaxError, "cannot insert multiple commands into a prepared statement")
	}
	return statements[0], nil
}

func parameterTypes(oids []uint32) ([]value.Type, error) {
	types := make([]value.Type, len(oids))
	for i, oid := range oids {
		if oid == 0 || oid == pgtype.UnknownOID {
			continue
		}
		var known bool
		if types[i], known = value.TypeOfOID(oid); !known {
			return nil, sqlerr.Unsupported("the type of parameter $%d, with OID %d,", i+1, oid)
		}
	}
	return types, nil
}

func (c *connection) bind(body []byte) error {
	var message pgproto3.Bind
	if err := malformed(message.Decode(body)); err != nil {
		return err
	}
	prepared, err := c.session.Prepared(message.PreparedStatement)
	if err != nil {
		return err
	}
	args, err := c.arguments(&message, prepared.Params)
	if err != nil {
		return err
	}
	portal, err := c.session.Bind(message.DestinationPortal, prepared, args)
	if err != nil {
		return err
	}
	if fields := c.session.PortalFields(portal); fields != nil {
		if err := checkFormats(message.ResultFormatCodes, len(fields), "result columns"); err != nil {
			return err
		}
		portal.Formats = message.ResultFormatCodes
	}
	c.send(&pgproto3.BindComplete{})
	return nil
}

func (c *connection) arguments(message *pgproto3.Bind, types []value.Type) ([]value.Value, error) {
	if len(message.Parameters) != len(types) {
		return nil, violation("bind message supplies %d parameters, but prepared statement %q requires %d",
			len(message.Parameters), message.PreparedStatement, len(types))
	}
	if err := checkFormats(message.ParameterFormatCodes, len(types), "parameters"); err != nil {
		return nil, err
	}
	args := make([]value.Value, len(types))
	for i, data := range message.Parameters {
		var err error
		if args[i], err = c.argument(data, types[i], formatOf(message.ParameterFormatCodes, i)); err != nil {
			placed := *sqlerr.From(err)
			placed.Where = fmt.Sprintf("parameter $%d", i+1)
			return nil, &placed
		}
	}
	return args, nil
}

func (c *connection) argument(data []byte, t value.Type, format int16) (value.Value, error) {
	switch {
	case data == nil:
		return value.Null, nil
	case format == pgproto3.BinaryFormat:
		return value.ParseBinary(data, t)
	}
	text := string(data)
	if err := value.CheckText(text); err != nil {
		return value.Null, err
	}
	return value.ParseText(text, t, c.session.Zone())
}

// checkFormats demands no format (all are text), one for all, or one for each.
func checkFormats(formats []int16, count int, what string) error {
	if len(formats) > 1 && len(formats) != count {
		return violation("bind message has %d formats for %d %s", len(formats), count, what)
	}
	for _, format := range formats {
		if format != pgproto3.TextFormat && format != pgproto3.BinaryFormat {
			return sqlerr.New(sqlerr.InvalidParameterValue, "unsupported format code: %d", format)
		}
	}
	return nil
}

func formatOf(formats []int16, i int) int16 {
	if len(formats) == 0 {
		return pgproto3.TextFormat
	}
	return formats[min(i, len(formats)-1)]
}

func (c *connection) describe(body []byte) error {
	var message pgproto3.Describe
	if err := malformed(message.Decode(body)); err != nil {
		return err
	}
	switch message.ObjectType {
	case aStatement:
		prepared, err := c.session.Prepared(message.Name)
		if err != nil {
			return err
		}
		oids := make([]uint32, len(prepared.Params))
		for i, t := range prepared.Params {
			oids[i] = t.OID()
		}
		c.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
		c.sendFields(c.session.Fields(prepared), nil)
	case aPortal:
		portal, err := c.session.Portal(message.Name)
		if err != nil {
			return err
		}
		c.sendFields(c.session.PortalFields(portal), portal.Formats)
	default:
		return violation("invalid DESCRIBE message subtype %d", message.ObjectType)
	}
	return nil
}

func (c *connection) execute(body []byte) error {
	var message pgproto3.Execute
	if err := malformed(message.Decode(body)); err != nil {
		return err
	}
	portal, err := c.session.Portal(message.Portal)
	if err != nil {
		return err
	}
	c.source = portal.Source()
	outcome, err := c.run(portal, int64(int32(message.MaxRows)))
	if err == nil {
		c.sendOutcome(outcome)
	}
	return err
}

func (c *connection) close(body []byte) error {
	var message pgproto3.Close
	if err := malformed(message.Decode(body)); err != nil {
		return err
	}
	switch message.ObjectType {
	case aStatement:
		c.session.Deallocate(message.Name)
	case aPortal:
		c.session.ClosePortal(message.Name)
	default:
		return violation("invalid CLOSE message subtype %d", message.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}
