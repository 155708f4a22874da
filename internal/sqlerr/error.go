// Package sqlerr owns the error that users see: a SQLSTATE, a message, and where it helps a position
// and a hint. It imports nothing else of Heddle.
package sqlerr

import (
	"context"
	"errors"
	"fmt"
)

// Error is a failure as PostgreSQL would report it. Notices have the same shape.
type Error struct {
	Code     Code
	Message  string
	Detail   string
	Hint     string
	Where    string // what was going on, such as the line of a COPY
	Position int    // in the statement's text, in bytes from 1; 0 if there is none

	// The object that a constraint violation is about.
	Schema, Table, Column, Constraint string
}

// New returns an error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Unsupported returns the error for a feature that Heddle lacks. The arguments name the feature.
func Unsupported(format string, args ...any) *Error {
	return New(FeatureNotSupported, "%s is not supported", fmt.Sprintf(format, args...))
}

// From returns err as an Error. One that has no SQLSTATE is an internal error, unless it ended a context.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	switch {
	case errors.Is(err, context.Canceled):
		return New(QueryCanceled, "canceling statement due to user request")
	case errors.Is(err, context.DeadlineExceeded):
		return New(QueryCanceled, "canceling statement due to statement timeout")
	}
	return New(InternalError, "%v", err)
}

// Is reports whether err is an Error with the given code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

func (e *Error) Error() string { return e.Message + " (SQLSTATE " + string(e.Code) + ")" }

// At returns a copy of e at the position, unless e has one already.
func (e *Error) At(position int) *Error {
	c := *e
	if c.Position == 0 {
		c.Position = position
	}
	return &c
}

// WithDetail returns a copy of e with a second sentence of facts.
func (e *Error) WithDetail(format string, args ...any) *Error {
	c := *e
	c.Detail = fmt.Sprintf(format, args...)
	return &c
}

// WithHint returns a copy of e with advice on what to do.
func (e *Error) WithHint(format string, args ...any) *Error {
	c := *e
	c.Hint = fmt.Sprintf(format, args...)
	return &c
}
