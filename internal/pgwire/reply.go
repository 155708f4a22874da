package pgwire

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// maxRowBytes is the longest row that PostgreSQL sends, and so that drivers take.
const maxRowBytes = 1<<30 - 1

// nullLength stands for NULL in place of a value's length.
const nullLength = 1<<32 - 1

// send adds a message to the output. Those that every query gets are instead written in place, without allocating.
func (c *connection) send(message pgproto3.BackendMessage) {
	out, err := message.Encode(c.socket.out)
	if err != nil {
		c.fatal = sqlerr.New(sqlerr.ProgramLimitExceeded, "cannot send a reply: %v", err)
		return
	}
	c.socket.out = out
}

// beginMessage appends the head of a message, and returns where endMessage is to put its length.
func beginMessage(out []byte, kind byte) ([]byte, int) {
	return append(out, kind, 0, 0, 0, 0), len(out) + 1
}

func endMessage(out []byte, start int) []byte {
	binary.BigEndian.PutUint32(out[start:], uint32(len(out)-start))
	return out
}

// sendFields sends RowDescription, or NoData if there is no result.
func (c *connection) sendFields(fields []value.Field, formats []int16) {
	if fields == nil {
		c.send(&pgproto3.NoData{})
		return
	}
	out, start := beginMessage(c.socket.out, 'T')
	out = binary.BigEndian.AppendUint16(out, uint16(len(fields)))
	for i, field := range fields {
		out = append(append(out, field.Name...), 0)
		out = binary.BigEndian.AppendUint32(out, field.Relation)
		out = binary.BigEndian.AppendUint16(out, uint16(field.Attribute))
		out = binary.BigEndian.AppendUint32(out, field.Type.OID())
		out = binary.BigEndian.AppendUint16(out, uint16(field.Type.Size()))
		out = binary.BigEndian.AppendUint32(out, uint32(field.Type.Modifier()))
		out = binary.BigEndian.AppendUint16(out, uint16(formatOf(formats, i)))
	}
	c.socket.out = endMessage(out, start)
}

// Row sends a DataRow.
func (c *connection) Row(row []value.Value) error {
	out, start := beginMessage(c.socket.out, 'D')
	out = binary.BigEndian.AppendUint16(out, uint16(len(row)))
	for i, v := range row {
		if out = binary.BigEndian.AppendUint32(out, nullLength); v.IsNull() {
			continue
		}
		data := len(out)
		if formatOf(c.formats, i) == pgproto3.BinaryFormat {
			out = value.AppendBinary(out, v, c.fields[i].Type)
		} else {
			out = value.AppendText(out, v, c.fields[i].Type, c.session.Zone())
		}
		if len(out)-start > maxRowBytes {
			return sqlerr.New(sqlerr.ProgramLimitExceeded, "a row of the result is longer than 1 GB")
		}
		binary.BigEndian.PutUint32(out[data-lengthBytes:], uint32(len(out)-data))
	}
	c.socket.out = endMessage(out, start)
	return c.socket.flushIfFull()
}

// Flush sends the rows so far.
func (c *connection) Flush() error { return c.socket.flush() }

func (c *connection) sendOutcome(outcome session.Outcome) {
	switch {
	case outcome.Suspended:
		c.send(&pgproto3.PortalSuspended{})
	case outcome.Command == "":
		c.send(&pgproto3.EmptyQueryResponse{})
	default:
		out, start := beginMessage(c.socket.out, 'C')
		c.socket.out = endMessage(append(outcome.AppendTag(out), 0), start)
	}
}

// Notice sends a NoticeResponse.
func (c *connection) Notice(notice *sqlerr.Error) {
	severity := "WARNING"
	if class := notice.Code[:2]; class == "00" || class == "42" {
		severity = "NOTICE"
	}
	c.send((*pgproto3.NoticeResponse)(c.response(severity, notice)))
}

func (c *connection) sendError(severity string, err error) {
	c.send(c.response(severity, sqlerr.From(err)))
}

func (c *connection) response(severity string, e *sqlerr.Error) *pgproto3.ErrorResponse {
	response := &pgproto3.ErrorResponse{
		Severity: severity, SeverityUnlocalized: severity, Code: string(e.Code),
		Message: printable(e.Message), Detail: printable(e.Detail), Hint: printable(e.Hint), Where: printable(e.Where),
		SchemaName: e.Schema, TableName: e.Table, ColumnName: e.Column, ConstraintName: e.Constraint,
	}
	if before := e.Position - 1; 0 <= before && before <= len(c.source) && c.source != "" {
		response.Position = int32(utf8.RuneCountInString(c.source[:before]) + 1)
	}
	return response
}

// printable keeps the bad input that an error quotes from breaking its message, in which a NUL would end a field.
func printable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}
