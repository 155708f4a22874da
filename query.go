package heddle

import (
	"context"
	"iter"
	"slices"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Querier is where a statement runs: a *[DB], as a transaction of its own, a *[Tx], or the transaction of a [Routine].
type Querier interface {
	Exec(ctx context.Context, sql string, args ...any) (int64, error)

	use(work func(*connection) error) error
}

// Exec runs a statement as a transaction of its own, and returns the number of rows that it affected.
//
// Without arguments, sql may hold several statements. They are one transaction, and the count is that of the last.
// COPY FROM STDIN takes an [io.Reader] as its first argument, and COPY TO STDOUT an [io.Writer].
func (db *DB) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	return exec(ctx, db, sql, args)
}

func exec(ctx context.Context, in Querier, sql string, args []any) (count int64, err error) {
	err = in.use(func(c *connection) (err error) {
		count, err = c.exec(ctx, sql, args)
		return err
	})
	if err != nil {
		return 0, publicIn(ctx, err)
	}
	return count, nil
}

// Query returns the rows of a statement. The statement runs each time the sequence is iterated, and has ended before
// the first row is given, so the loop may use the database freely. A failure gives one error and no rows.
//
// T is a struct with a field for each column, a []any, a map[string]any, or the type of a lone column. A column goes
// to the field tagged `db:"name"`, or else to the one with its name but for case and underscores. NULL needs
// a pointer, a slice, a map, an any or a [database/sql.Scanner].
func Query[T any](ctx context.Context, in Querier, sql string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var rows []T
		var zero T
		err := scanRows(ctx, in, sql, args, func() (*T, error) {
			rows = append(rows, zero)
			return &rows[len(rows)-1], nil
		})
		if err != nil {
			yield(zero, err)
			return
		}
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// QueryOne returns the only row of a statement, with T as for [Query]. If there is none the error is [ErrNoRows].
// If there are more, the statement fails with 21000.
func QueryOne[T any](ctx context.Context, in Querier, sql string, args ...any) (T, error) {
	var row, zero T
	found := false
	err := scanRows(ctx, in, sql, args, func() (*T, error) {
		if found {
			return nil, sqlerr.New(sqlerr.CardinalityViolation, "the result has more than one row")
		}
		found = true
		return &row, nil
	})
	switch {
	case err != nil:
		return zero, err
	case !found:
		return zero, ErrNoRows
	}
	return row, nil
}

// scanRows runs a statement, and stores each row where next says.
func scanRows[T any](ctx context.Context, in Querier, sql string, args []any, next func() (*T, error)) error {
	return publicIn(ctx, in.use(func(c *connection) error {
		s, scan, err := prepareRows[T](ctx, c, sql)
		if err != nil {
			return err
		}
		_, err = c.run(ctx, s, args, func(row []value.Value) error {
			dst, err := next()
			if err != nil {
				return err
			}
			return scan(row, dst)
		})
		return err
	}))
}

// prepareRows prepares a statement and the scanner of its rows, which is nil if it gives none.
func prepareRows[T any](ctx context.Context, c *connection, sql string) (*statement, govalue.Scanner[T], error) {
	s, err := c.one(sql)
	if err == nil {
		err = c.prepare(ctx, s)
	}
	if err != nil {
		return nil, nil, err
	}
	fields := c.session.Fields(s.prepared)
	if fields == nil {
		return s, nil, nil
	}
	scan, err := scannerOf[T](s, fields)
	return s, scan, err
}

func scannerOf[T any](s *statement, fields []value.Field) (scan govalue.Scanner[T], err error) {
	scan, known := s.scanner.(govalue.Scanner[T])
	if !known || !slices.Equal(fields, s.scanned) {
		if scan, err = govalue.NewScanner[T](fields); err != nil {
			return nil, err
		}
		s.scanner, s.scanned = scan, fields
	}
	return scan, nil
}

// Statement is a statement that has been checked, with rows of type T. It is safe for concurrent use, follows changes
// of the tables' definitions, and needs no closing.
type Statement[T any] struct{ sql string }

// Prepare checks a statement now: its syntax, names and types, and that T can hold its rows. For one that gives no
// rows, any T will do. Recent statements keep their plans whether or not they come from Prepare.
func Prepare[T any](ctx context.Context, in Querier, sql string) (*Statement[T], error) {
	err := in.use(func(c *connection) error {
		_, _, err := prepareRows[T](ctx, c, sql)
		return err
	})
	if err != nil {
		return nil, publicIn(ctx, err)
	}
	return &Statement[T]{sql}, nil
}

// Exec runs the statement as [DB.Exec] does.
func (s *Statement[T]) Exec(ctx context.Context, in Querier, args ...any) (int64, error) {
	return in.Exec(ctx, s.sql, args...)
}

// Query runs the statement as the function [Query] does.
func (s *Statement[T]) Query(ctx context.Context, in Querier, args ...any) iter.Seq2[T, error] {
	return Query[T](ctx, in, s.sql, args...)
}

// QueryOne runs the statement as the function [QueryOne] does.
func (s *Statement[T]) QueryOne(ctx context.Context, in Querier, args ...any) (T, error) {
	return QueryOne[T](ctx, in, s.sql, args...)
}
