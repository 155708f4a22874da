package ingest

import (
	"errors"
	"fmt"
	"strings"

	"github.com/heddledb/heddle/internal/sqlerr"
)

// Option names a field of Options, so that a caller can tell its user how to set it.
type Option uint8

// The options that can settle an Error.
const (
	OptionDates Option = iota + 1
	OptionDecimal
	OptionEpoch
	OptionElement
	OptionAllowExtra
	OptionAllowMissing
)

// Error is what is wrong with an input, and where.
type Error struct {
	Line   int    // from 1
	Column string // empty if it is not about a value
	Cause  *sqlerr.Error
	Option Option // that would let the input be read; 0 if there is none
}

func (e *Error) Unwrap() error { return e.Cause }

func (e *Error) Error() string {
	if e.Column == "" {
		return fmt.Sprintf("line %d: %v", e.Line, e.Cause)
	}
	return fmt.Sprintf("line %d: column %q: %v", e.Line, e.Column, e.Cause)
}

// maxMessageBytes keeps a message that quotes a huge value to a few lines.
const maxMessageBytes = 300

// place says where an error of the data lies. It leaves any other, such as io.EOF, as it is.
func place(err error, line int, column string) error {
	cause, ok := errors.AsType[*sqlerr.Error](err)
	if !ok {
		return err
	}
	placed := &Error{Line: line, Column: column, Cause: cause}
	if e, ok := errors.AsType[*Error](err); ok {
		placed.Option = e.Option
	}
	if len(cause.Message) > maxMessageBytes {
		short := *cause
		short.Message = strings.ToValidUTF8(cause.Message[:maxMessageBytes], "") + "…"
		placed.Cause = &short
	}
	return placed
}

// needs returns an error, not yet placed, that an option would settle.
func needs(option Option, cause *sqlerr.Error) *Error { return &Error{Cause: cause, Option: option} }
