package govalue

import (
	"context"
	"errors"

	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/types"
)

// Error returns the failure of a call, which ctx may have ended, as a *types.Error. It returns nil as nil.
func Error(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	var cause error
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		cause, err = ctx.Err(), ctx.Err()
	}
	e := sqlerr.From(err)
	return &types.Error{
		Code: string(e.Code), Message: e.Message, Detail: e.Detail, Hint: e.Hint, Where: e.Where, Position: e.Position,
		Schema: e.Schema, Table: e.Table, Column: e.Column, Constraint: e.Constraint, Cause: cause,
	}
}

// Code returns that of the *types.Error in err, or "" if there is none.
func Code(err error) sqlerr.Code {
	if e, ok := errors.AsType[*types.Error](err); ok {
		return sqlerr.Code(e.Code)
	}
	return ""
}
