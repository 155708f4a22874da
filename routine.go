package heddle

import (
	"context"
	"errors"
	"sync"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Routine is Go code that the database calls. Make one with [Function], [Procedure] or [Trigger], put it in
// [Config.Routines], and name it in SQL with LANGUAGE go AS 'name'. Any number of calls may run at once.
//
// A tx runs statements in the caller's transaction until the routine returns. Once one has failed, so does the call. An
// [*Error] that it returns keeps its code, and any other error has P0001.
type Routine struct {
	native   session.Native
	function catalog.Native
}

// Procedure returns the body of a procedure. Args takes its arguments as the T of [Query] takes a row, so a struct has a
// field for each parameter. The result is ignored unless the procedure RETURNS a type.
func Procedure[Args, Result any](call func(ctx context.Context, tx Querier, args Args) (Result, error)) Routine {
	return Routine{native: session.Native{Procedure: func(f *session.Frame, values []value.Value) (v value.Value, err error) {
		r := f.Routine()
		err = callIn(f, r.Params, func(tx Querier, scan govalue.Scanner[Args]) error {
			var args Args
			if err := scan(values, &args); err != nil {
				return err
			}
			result, err := call(f.Context(), tx, args)
			if err == nil && !r.Result.Is(value.Void) {
				v, err = govalue.Encode(result, r.Result, f.Session().Zone())
			}
			return err
		})
		return v, err
	}}}
}

// Write is what the function of a trigger or a listener is called for. It is of use until that returns.
type Write[T any] struct {
	Change[T]
	// Name is that of the trigger or the listener, Table what it is on, and Args what it passes to the function.
	Name, Table string
	Args        []string
	// Repeat says that a listener may have been called for this write before. What it did in tx then was undone.
	Repeat bool

	frame   *session.Frame
	change  *session.Change
	skipped bool
}

// Set changes a column of the row that a BEFORE trigger is about to let through. It leaves New as it is.
func (w *Write[T]) Set(column string, to any) error {
	c := w.change
	if c.After || c.New == nil {
		return public(sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "only a trigger BEFORE an insert or an update can set a column"))
	}
	slot, err := c.Slot(column)
	if err != nil {
		return public(err)
	}
	v, err := govalue.Encode(to, c.Columns[slot].Type, w.frame.Session().Zone())
	if err == nil {
		c.New[slot] = v
	}
	return public(err)
}

// Skip has a BEFORE trigger leave the write out, and the statement go on with its next row.
func (w *Write[T]) Skip() { w.skipped = true }

var ops = map[catalog.Privilege]Op{catalog.Insert: Insert, catalog.Update: Update, catalog.Delete: Delete}

// Trigger returns the body of a function that RETURNS trigger, for triggers and listeners. T is as for [Query]. An error
// rejects the write, or has a listener try again.
func Trigger[T any](call func(ctx context.Context, tx Querier, w *Write[T]) error) Routine {
	return Routine{native: session.Native{Trigger: func(f *session.Frame, c *session.Change) (bool, error) {
		w := &Write[T]{Name: c.Name, Table: c.Table.Name, Args: append([]string(nil), c.Args...), Repeat: c.Repeat, frame: f, change: c}
		w.Op = ops[c.Command()]
		err := callIn(f, session.Visible(c.Columns, c.Columns), func(tx Querier, scan govalue.Scanner[T]) (err error) {
			if c.Old != nil {
				err = scan(session.Visible(c.Columns, c.Old), &w.Old)
			}
			if c.New != nil && err == nil {
				err = scan(session.Visible(c.Columns, c.New), &w.New)
			}
			if err != nil {
				return err
			}
			return call(f.Context(), tx, w)
		})
		return !w.skipped && err == nil, err
	}}}
}

// routineMemo is what one call of a routine leaves for the next in its session.
type routineMemo[T any] struct {
	connection connection
	scan       govalue.Scanner[T]
}

// callIn gives a routine its transaction, and the way from some fields into a T.
func callIn[T any](f *session.Frame, fields []value.Field, call func(Querier, govalue.Scanner[T]) error) (err error) {
	memo, known := f.Memo.(*routineMemo[T])
	if !known {
		memo = &routineMemo[T]{connection: connection{session: f.Session(), cache: map[string]*statement{}}}
		if memo.scan, err = govalue.NewScanner[T](fields); err != nil {
			return err
		}
	}
	f.Memo, memo.connection.frame = memo, f
	tx := &routineTx{connection: &memo.connection}
	defer func() {
		if bug := recover(); bug != nil {
			err = sqlerr.New(sqlerr.ExternalRoutineException, "panic: %v", bug)
		}
		tx.end()
	}()
	return internal(call(tx, memo.scan))
}

// internal gives a SQLSTATE to a routine's error, which may be nil.
func internal(err error) error {
	if e, ok := errors.AsType[*Error](err); ok && len(e.Code) == len(sqlerr.RaiseException) {
		return &sqlerr.Error{
			Code: sqlerr.Code(e.Code), Message: e.Message, Detail: e.Detail, Hint: e.Hint, Where: e.Where,
			Schema: e.Schema, Table: e.Table, Column: e.Column, Constraint: e.Constraint,
		}
	} else if ok {
		return sqlerr.New(sqlerr.RaiseException, "%s", e.Message)
	}
	if err == nil || !sqlerr.Is(sqlerr.From(err), sqlerr.InternalError) {
		return err
	}
	return sqlerr.New(sqlerr.RaiseException, "%v", err)
}

// routineTx is the Querier of one call of a routine.
type routineTx struct {
	mu         sync.Mutex
	connection *connection // nil once the call has returned
}

func (tx *routineTx) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	return exec(ctx, tx, sql, args)
}

func (tx *routineTx) use(work func(*connection) error) error {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	if tx.connection == nil {
		return errTxEnded
	}
	err := work(tx.connection)
	tx.connection.frame.Fail(err)
	return err
}

func (tx *routineTx) end() {
	tx.mu.Lock()
	defer tx.mu.Unlock()
	tx.connection = nil
}

func nativeRoutines(routines map[string]Routine) map[string]session.Native {
	natives := make(map[string]session.Native, len(routines))
	for name, r := range routines {
		natives[name] = r.native
	}
	return natives
}
