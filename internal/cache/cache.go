// Package cache owns the owner's side of a table whose rows are fetched by key: which keys to fetch and when, what their
// roster says of them, and which to evict. It knows nothing of where rows come from, and writes none of them itself.
package cache

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/value"
)

// Supply is where a table's rows come from. A key is the values of a primary key, none of them NULL.
type Supply struct {
	// Fetch is given at most Batch distinct keys, by at most Workers goroutines at a time. It must give up after a while.
	// Its error says that the source cannot be asked now, and is shown to whoever reads the table.
	Fetch          func(ctx context.Context, keys []value.Row) (Delivery, error)
	Batch, Workers int

	// Evict removes a key's row, if it has one, in the transaction that takes the key off the roster. It may return ErrSpared.
	Evict func(s *session.Session, key value.Row) error
	// Evicted, which may be nil, is told once that has been committed, and before any of the keys is fetched again.
	Evicted func(keys []value.Row)
	// Report is told when fetching fails, and with nil when it succeeds.
	Report func(error)
}

// ErrSpared says that a key is not to be evicted now. It counts as a use of the key.
var ErrSpared = errors.New("the key cannot be evicted")

// Delivery is the source's answer for some keys.
type Delivery struct {
	// Store writes the rows, in the transaction that enters the keys in the roster. It is nil if they are in the table already.
	Store func(*session.Session) error
	// Refusals says, by their places, which keys have an answer that is of no use.
	Refusals map[int]error
}

// Serve fetches what is wanted of a table, and keeps it within its limits, until ctx ends.
func Serve(ctx context.Context, post *session.Post, table *catalog.Relation, supply Supply) error {
	jobs, ctx := errgroup.WithContext(ctx)
	d, err := newDesk(ctx, post, table, supply)
	if err != nil {
		return err
	}
	defer post.OpenDesk(table.ID, d.want)()
	for _, job := range append(slices.Repeat([]func(){d.work}, supply.Workers), d.tend) {
		jobs.Go(func() error { return post.Contain(func() error { job(); return nil }) })
	}
	return jobs.Wait()
}
