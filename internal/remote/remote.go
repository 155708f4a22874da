// Package remote owns what the commands need to be clients of a server: connecting, and reading its errors and
// columns back into Heddle's terms. It links no engine.
package remote

import (
	"errors"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/terminal"
	"github.com/heddledb/heddle/internal/value"
)

// Failure explains the error that a statement met: the server's, or the loss of the connection.
func Failure(statement script.Statement, err error) error {
	sent, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return sqlerr.New(sqlerr.ConnectionFailure, "the connection to the server was lost: %v", err)
	}
	return &script.Failure{Statement: statement, Cause: Error(sent, statement.Text)}
}

// Error returns what a server has sent about a statement. Without its text, the error has no position.
func Error(sent *pgconn.PgError, text string) *sqlerr.Error {
	return &sqlerr.Error{
		Code: sqlerr.Code(sent.Code), Message: sent.Message, Detail: sent.Detail, Hint: sent.Hint, Where: sent.Where,
		Schema: sent.SchemaName, Table: sent.TableName, Column: sent.ColumnName, Constraint: sent.ConstraintName,
		Position: bytePosition(text, int(sent.Position)),
	}
}

// bytePosition converts a position in characters to one in bytes. Both count from 1, and 0 is none.
func bytePosition(text string, characters int) int {
	if characters <= 0 || text == "" {
		return 0
	}
	for offset := range text {
		if characters--; characters == 0 {
			return offset + 1
		}
	}
	return len(text) + 1
}

// Type returns the type with the given OID, or text if Heddle has none.
func Type(oid uint32) value.Type {
	if t, ok := value.TypeOfOID(oid); ok && t.Base != value.Record {
		return t
	}
	return value.Text.Type()
}

// Column says how a column of a result is shown.
func Column(name string, oid uint32) terminal.Column {
	return terminal.Column{Name: name, Numeric: IsNumber(Type(oid))}
}

// IsNumber reports whether values of type t are numbers.
func IsNumber(t value.Type) bool {
	switch t.Base {
	case value.Int2, value.Int4, value.Int8, value.OID, value.Float4, value.Float8, value.Numeric:
		return !t.Array
	}
	return false
}

// Cells returns a row in the text format as a table shows it, where NULL is blank.
func Cells(row [][]byte) []string {
	cells := make([]string, len(row))
	for i, text := range row {
		cells[i] = string(text)
	}
	return cells
}
