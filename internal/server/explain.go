package server

import (
	"errors"

	"github.com/heddledb/heddle"
	"github.com/heddledb/heddle/internal/script"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// Explain returns all that an error has to tell a person.
func Explain(err error) string {
	if _, complete := errors.AsType[*script.Failure](err); complete {
		return err.Error()
	}
	return err.Error() + script.Advice(internalForm(err))
}

func internalForm(err error) *sqlerr.Error {
	if e, ok := errors.AsType[*heddle.Error](err); ok {
		return &sqlerr.Error{
			Code: sqlerr.Code(e.Code), Message: e.Message, Detail: e.Detail, Hint: e.Hint, Where: e.Where, Position: e.Position,
		}
	}
	return sqlerr.From(err)
}
