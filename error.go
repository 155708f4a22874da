package heddle

import (
	"context"
	"errors"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Error is a failure as PostgreSQL would report it. Find one with [errors.As].
type Error struct {
	// Code is the SQLSTATE, such as 23505 for a duplicate key. After 40001 and 40P01 nothing was committed, and the
	// transaction may be tried again. After 40003 it is unknown whether it was committed.
	Code    string
	Message string
	Detail  string
	Hint    string
	// Where is what was going on, such as the line of a COPY.
	Where string
	// Position is the place in the statement's text, in bytes from 1. It is 0 if there is none.
	Position int

	// The object that a constraint violation is about.
	Schema, Table, Column, Constraint string

	cause error
}

func (e *Error) Error() string { return e.Message + " (SQLSTATE " + e.Code + ")" }

// Unwrap returns the context's error if that ended the call, and otherwise nil.
func (e *Error) Unwrap() error { return e.cause }

// ErrNoRows is what [QueryOne] returns for an empty result.
var ErrNoRows = errors.New("the result has no rows")

// public returns an error as an *Error, and nil as nil.
func public(err error) error { return publicIn(context.Background(), err) }

// publicIn is public for a call that ctx may have ended.
func publicIn(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	var cause error
	if ctx.Err() != nil && errors.Is(err, context.Cause(ctx)) {
		cause, err = ctx.Err(), ctx.Err()
	}
	e := sqlerr.From(err)
	return &Error{
		Code: string(e.Code), Message: e.Message, Detail: e.Detail, Hint: e.Hint, Where: e.Where, Position: e.Position,
		Schema: e.Schema, Table: e.Table, Column: e.Column, Constraint: e.Constraint, cause: cause,
	}
}
