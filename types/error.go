package types

import "errors"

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

	// Cause is the context's error if that ended the call, and otherwise nil.
	Cause error
}

func (e *Error) Error() string { return e.Message + " (SQLSTATE " + e.Code + ")" }

// Unwrap returns the Cause.
func (e *Error) Unwrap() error { return e.Cause }

// ErrNoRows is what QueryOne returns for an empty result.
var ErrNoRows = errors.New("the result has no rows")
