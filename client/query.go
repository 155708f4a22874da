package client

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Querier is where a statement runs: a *[Client], a [Keyed] or a *[Pipeline], as a transaction of its own, or a *[Tx].
//
// A transaction of its own is tried again, on any member, for as long as it is known to have done nothing. If the answer
// to a write is lost, the error is 40003. Connections are shared, so put settings in the URL and not in SET.
type Querier interface {
	// Exec returns the number of rows that a statement affected. Without arguments, sql may hold several.
	Exec(ctx context.Context, sql string, args ...any) (int64, error)

	use(ctx context.Context, reads bool, work func(*connection) error) error
}

// Exec implements [Querier]. It sends writes to the owner of partition 0.
func (c *Client) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	return exec(ctx, c, sql, args)
}

func (c *Client) use(ctx context.Context, reads bool, work func(*connection) error) error {
	return c.persist(ctx, route{owner: !reads}, func(m *member) error { return m.use(ctx, work) })
}

// Keyed sends statements straight to the owner of a partition, which saves them a hop.
type Keyed struct {
	client *Client
	route  route
}

// At returns the way to the partition that has the rows with a key. Give each column of the partition key as an integer,
// a string for text, a [16]byte for a UUID, or a [time.Time] for a timestamp. With a wrong key statements still work.
func (c *Client) At(key ...any) Keyed {
	values := make([]value.Value, len(key))
	for i, part := range key {
		base := value.Int8
		switch part.(type) {
		case string:
			base = value.Text
		case time.Time:
			base = value.TimestampTZ
		}
		var err error
		if values[i], err = govalue.Encode(part, base.Type(), time.UTC); err != nil {
			values[i], _ = govalue.Encode(part, value.UUID.Type(), time.UTC) // any partition will do
		}
	}
	return Keyed{c, route{owner: true, key: values}}
}

// Exec implements [Querier].
func (k Keyed) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	return exec(ctx, k, sql, args)
}

func (k Keyed) use(ctx context.Context, _ bool, work func(*connection) error) error {
	return k.client.persist(ctx, k.route, func(m *member) error { return m.use(ctx, work) })
}

// reading reports whether a statement writes no row, and so may be repeated when its answer is lost.
func reading(sql string) bool {
	word := strings.TrimLeft(sql, " \t\r\n\f(")
	if end := strings.IndexFunc(word, func(r rune) bool { return !unicode.IsLetter(r) }); end >= 0 {
		word = word[:end]
	}
	return slices.ContainsFunc([]string{"select", "table", "values", "show"}, func(verb string) bool { return strings.EqualFold(word, verb) })
}

func run(ctx context.Context, in Querier, k *call) error {
	k.reads = reading(k.sql)
	if p, shared := in.(*Pipeline); shared {
		return p.run(ctx, k)
	}
	return runAlone(ctx, in, k)
}

func runAlone(ctx context.Context, in Querier, k *call) error {
	return in.use(ctx, k.reads, func(c *connection) error { return c.run(ctx, k) })
}

func exec(ctx context.Context, in Querier, sql string, args []any) (count int64, err error) {
	if len(args) == 0 && strings.Contains(sql, ";") {
		err = in.use(ctx, false, func(c *connection) (err error) {
			count, err = c.runScript(ctx, sql)
			return err
		})
		return count, govalue.Error(ctx, err)
	}
	k := &call{sql: sql, args: args}
	if err := run(ctx, in, k); err != nil {
		return 0, govalue.Error(ctx, err)
	}
	return k.result.CommandTag.RowsAffected(), nil
}

func (c *connection) runScript(ctx context.Context, sql string) (count int64, err error) {
	results, err := c.Exec(ctx, sql).ReadAll()
	if err == nil && len(results) > 0 {
		return results[len(results)-1].CommandTag.RowsAffected(), nil
	}
	err = failureOfCommit(ctx, sql, err)
	if err != nil && slices.ContainsFunc(results, func(r *pgconn.Result) bool { return r.CommandTag.String() == "COMMIT" }) {
		return 0, final{err}
	}
	return 0, err
}

// Query returns the rows of a statement, which runs each time the sequence is iterated and has ended before the first row
// is given. A failure gives one error and no rows.
//
// T is a struct with a field for each column, a []any, a map[string]any, or the type of a lone column, as in the embedding API.
func Query[T any](ctx context.Context, in Querier, sql string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		rows, err := query[T](ctx, in, sql, args)
		if err != nil {
			yield(*new(T), err)
			return
		}
		for _, row := range rows {
			if !yield(row, nil) {
				return
			}
		}
	}
}

// QueryOne returns the only row of a statement, with T as for [Query]. If there is none the error is [ErrNoRows], and
// if there are more it is 21000.
func QueryOne[T any](ctx context.Context, in Querier, sql string, args ...any) (T, error) {
	rows, err := query[T](ctx, in, sql, args)
	return only(ctx, rows, err)
}

func only[T any](ctx context.Context, rows []T, err error) (row T, _ error) {
	switch {
	case err != nil:
		return row, err
	case len(rows) == 0:
		return row, ErrNoRows
	case len(rows) > 1:
		return row, govalue.Error(ctx, sqlerr.New(sqlerr.CardinalityViolation, "the result has more than one row"))
	}
	return rows[0], nil
}

func query[T any](ctx context.Context, in Querier, sql string, args []any) ([]T, error) {
	var d *decoder[T]
	k := &call{sql: sql, args: args, accept: func(s *statement) (err error) {
		if d, _ = s.decoder.(*decoder[T]); d == nil {
			if d, err = newDecoder[T](s.Fields); err == nil {
				s.decoder = d
			}
		}
		return err
	}}
	err := run(ctx, in, k)
	if err != nil {
		return nil, govalue.Error(ctx, err)
	}
	rows, values := make([]T, len(k.result.Rows)), []value.Value(nil)
	for i := 0; i < len(rows) && err == nil; i++ {
		values, err = d.decode(values, k.result.Rows[i], &rows[i])
	}
	return rows, govalue.Error(ctx, err)
}
