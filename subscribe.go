package heddle

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/session"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Subscription follows the result of a query, with rows of type T. It has no goroutine: changes queue until they
// are read, and never hold up a writer. It must be closed.
type Subscription[T any] struct {
	scan   govalue.Scanner[T]
	linger bool
	closed atomic.Bool
	cancel atomic.Pointer[context.CancelFunc] // of the wait that is under way

	reading    sync.Mutex // held while a commit is awaited, but not while the caller has it
	live       *session.Subscription
	next       Commit[T] // as far as it has been read
	identities []string  // for kept, of the rows in next
	row        []value.Value
	started    bool  // a commit has been given
	failure    error // of a scan, after which the changes would have a gap

	keeping sync.Mutex
	kept    *govalue.KeptRows[T] // nil unless it was asked for
}

// Subscribe starts to follow a query, or the table, view or durable subscription that it names. T is as for [Query].
// Every later commit is reported, with no gap or overlap after the result so far. ctx governs only the call.
func Subscribe[T any](
	ctx context.Context, db *DB, query string, options SubscribeOptions, args ...any,
) (*Subscription[T], error) {
	s := &Subscription[T]{linger: options.Linger}
	if options.KeepRows {
		s.kept = new(govalue.KeptRows[T])
	}
	err := db.use(func(c *connection) (err error) {
		if s.live, err = c.subscribe(ctx, query, options, args); err != nil {
			return err
		}
		if s.scan, err = scannerOf[T](&c.subscription, s.live.Fields); err != nil {
			s.live.Close(options.After != "")
		}
		return err
	})
	if err != nil {
		return nil, publicIn(ctx, err)
	}
	return s, nil
}

type subscribeCall struct {
	query   string
	options SubscribeOptions
}

func (c *connection) subscribe(
	ctx context.Context, query string, options SubscribeOptions, args []any,
) (*session.Subscription, error) {
	values, err := c.prepareSubscription(ctx, query, options, args)
	if err != nil {
		return nil, err
	}
	return c.session.Subscribe(ctx, c.subscription.prepared, values)
}

// prepareSubscription readies c.subscription, and returns its arguments.
func (c *connection) prepareSubscription(
	ctx context.Context, query string, options SubscribeOptions, args []any,
) ([]value.Value, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if call := (subscribeCall{query, options}); call != c.subscribed || c.subscription.syntax == nil {
		syntax, err := subscribeStatement(query, options)
		if err != nil {
			return nil, err
		}
		c.subscribed, c.subscription.syntax, c.subscription.prepared = call, syntax, nil
	}
	if err := c.prepare(ctx, &c.subscription); err != nil {
		return nil, err
	}
	prepared := c.subscription.prepared
	if options.KeepRows && (options.SkipSnapshot || options.After != "" || prepared.Durable()) {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue,
			"KeepRows needs the whole result, so it cannot go with SkipSnapshot, After or a durable subscription")
	}
	return govalue.Arguments(nil, args, prepared.Params, c.session.Zone())
}

// subscribeStatement builds a tree rather than a text, so that positions in errors are those of the caller's query.
func subscribeStatement(query string, options SubscribeOptions) (*sql.Subscribe, error) {
	statement, err := sql.ParseSubject(query)
	if err != nil {
		return nil, err
	}
	set := func(name, text string) {
		literal := &sql.Literal{Kind: sql.StringLiteral, Text: text}
		statement.Options = append(statement.Options, sql.Option{Name: name, Value: literal})
	}
	set("markers", "true")
	set("snapshot", strconv.FormatBool(!options.SkipSnapshot))
	if options.Interval != 0 { // a durable subscription has an interval of its own
		set("interval", fmt.Sprint(options.Interval.Microseconds(), " microseconds"))
	}
	if options.After != "" {
		set("after", options.After)
	}
	if options.Link != "" {
		set("link", options.Link)
	}
	return statement, nil
}

// Commits waits for each commit in turn. The loop holds nothing of the database's, so it may write back to it.
//
// The sequence ends quietly when the subscription is closed, and with an error when ctx ends, the database is closed
// or the query fails. Another loop goes on from where the last one stopped. A query's failure, such as a division
// by zero, lasts only until the data is corrected. Run one loop at a time.
func (s *Subscription[T]) Commits(ctx context.Context) iter.Seq2[Commit[T], error] {
	return func(yield func(Commit[T], error) bool) {
		for {
			commit, err := s.await(ctx)
			if err != nil && s.closed.Load() {
				return
			}
			if !yield(commit, publicIn(ctx, err)) || err != nil {
				return
			}
		}
	}
}

func (s *Subscription[T]) await(ctx context.Context) (Commit[T], error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	for {
		if s.closed.Load() {
			return Commit[T]{}, context.Canceled
		}
		if err := cmp.Or(s.failure, context.Cause(ctx)); err != nil {
			return Commit[T]{}, err
		}
		whole := false
		err := s.live.Read(func(item feed.Item) bool {
			whole, s.failure = s.take(item)
			return !whole && s.failure == nil
		})
		if whole { // if the feed has also ended, the next Read says so again
			return s.deliver(), nil
		}
		if err == nil && s.failure == nil {
			err = s.wait(ctx)
		}
		if err != nil {
			return Commit[T]{}, err
		}
	}
}

// wait can be ended by Close, at no cost to a subscription that is not waiting.
func (s *Subscription[T]) wait(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s.cancel.Store(&cancel)
	defer s.cancel.Store(nil)
	if s.closed.Load() {
		return nil
	}
	_, err := s.live.Wait(ctx, nil)
	return err
}

// take adds an item to the next commit, and reports whether that is now whole and has something to say.
func (s *Subscription[T]) take(item feed.Item) (whole bool, err error) {
	switch item.Op {
	case feed.Commit:
		s.next.Position = item.Position
		return !s.started || s.next.Reset || len(s.next.Changes) > 0, nil
	case feed.Reset:
		s.next, s.identities = Commit[T]{Reset: true}, nil
		return false, nil
	case feed.Insert, feed.Delete, feed.Before:
		s.next.Changes = append(s.next.Changes, Change[T]{})
		if s.kept != nil {
			s.identities = append(s.identities, "", "")
		}
	}
	last := len(s.next.Changes) - 1
	change := &s.next.Changes[last]
	change.Op = Op(item.Op) // an Update always follows its Before
	dst, identity := &change.Old, 2*last
	if item.Op == feed.Insert || item.Op == feed.Update {
		dst, identity = &change.New, identity+1
	}
	if s.row == nil {
		s.row = make([]value.Value, len(s.live.Fields))
	}
	item.Row.Read(s.row)
	if s.kept != nil {
		s.identities[identity] = string(value.Pack(s.row...))
	}
	return false, s.scan(s.row, dst)
}

func (s *Subscription[T]) deliver() Commit[T] {
	commit := s.next
	if s.kept != nil {
		s.keeping.Lock()
		defer s.keeping.Unlock()
		s.kept.Apply(commit, s.identities)
	}
	s.next, s.identities, s.row, s.started = Commit[T]{}, nil, nil, true
	return commit
}

// Rows returns the result as of the last commit that [Subscription.Commits] gave, or nil without
// [SubscribeOptions.KeepRows]. Rows are in the order in which they joined; an update keeps its place.
// It may be called from any goroutine.
func (s *Subscription[T]) Rows() []T {
	if s.kept == nil {
		return nil
	}
	s.keeping.Lock()
	defer s.keeping.Unlock()
	return s.kept.All()
}

// Close ends the subscription and frees what it holds. It may be called from any goroutine, also from the loop over
// [Subscription.Commits], and more than once.
func (s *Subscription[T]) Close() {
	s.closed.Store(true)
	if cancel := s.cancel.Load(); cancel != nil {
		(*cancel)()
	}
	s.reading.Lock()
	defer s.reading.Unlock()
	if s.live != nil {
		s.live.Close(s.linger)
		s.live = nil
	}
}
