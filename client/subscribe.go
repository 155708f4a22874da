package client

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/govalue"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// lingerTime is that of the server.
const lingerTime = 30 * time.Second

// Subscription follows the result of a query, with rows of type T. It must be closed.
//
// When its member is lost it resumes on another. A durable subscription then has no gap or repeat. Resuming acknowledges
// the commits that have been given; at other times, run ACKNOWLEDGE. A plain one gives the difference between the result that
// it had and the present one, as deletes and inserts; to that end it keeps its rows. With SkipSnapshot or After it has none,
// and gives a reset. A plain one of events or windows fails with 55000 rather than leave a gap.
type Subscription[T any] struct {
	client  *Client
	subject string
	args    [][]byte
	oids    []uint32
	options SubscribeOptions // After is the last commit that has been read
	decoder *decoder[T]
	life    context.Context
	end     context.CancelFunc
	cursor  atomic.Pointer[cursor] // nil while it has to resume

	reading    sync.Mutex // held while a commit is awaited, but not while the caller has it
	fetch      *job       // that is under way
	rows       [][][]byte // fetched, and not yet taken
	next       Commit[T]  // as far as it has been read
	identities []string   // for kept, of the rows in next
	started    bool       // a commit has been given
	failure    error      // after which the changes would have a gap
	values     []value.Value

	keeping sync.Mutex
	kept    *govalue.KeptRows[T] // nil unless it has the whole of a result
}

var (
	bareName     = regexp.MustCompile(`^\s*(?:[\pL\pN_$.]|"[^"]*")+\s*$`)
	errNeedsRows = sqlerr.New(sqlerr.InvalidParameterValue,
		"KeepRows needs the whole result, so it cannot go with SkipSnapshot, After or a durable subscription")
)

// Subscribe starts to follow a query, or the table, stream, view or durable subscription that it names. T is as for [Query].
// All subscriptions on a member share one connection. ctx governs only the call.
func Subscribe[T any](ctx context.Context, c *Client, query string, options SubscribeOptions, args ...any) (*Subscription[T], error) {
	s := &Subscription[T]{client: c, subject: query, options: options}
	if !bareName.MatchString(query) {
		s.subject = "(" + strings.TrimRight(query, "; \t\r\n") + "\n)"
	}
	if err := s.start(ctx, args); err != nil {
		return nil, govalue.Error(ctx, err)
	}
	s.life, s.end = context.WithCancel(context.Background())
	return s, nil
}

func (s *Subscription[T]) start(ctx context.Context, args []any) error {
	if !s.options.SkipSnapshot && s.options.After == "" {
		s.kept = new(govalue.KeptRows[T])
	} else if s.options.KeepRows {
		return errNeedsRows
	}
	described, err := s.client.describe(ctx, s.statement()+")")
	if err != nil {
		return err
	}
	s.oids = described.ParamOIDs
	if s.args, err = encode(args, s.oids); err != nil {
		return err
	}
	if s.decoder, err = newDecoder[T](described.Fields[2:]); err != nil {
		return err
	}
	if err := s.declare(ctx); err != nil {
		return err
	}
	return s.anchor(ctx)
}

// anchor fetches the first rows. Without their position, a subscription that lost its member before it was read would
// start afresh, with a silent gap.
func (s *Subscription[T]) anchor(ctx context.Context) (err error) {
	for fetched := s.options.After != ""; err == nil && !fetched; {
		declared := s.cursor.Load() != nil
		err = s.refill(ctx)
		fetched = declared && s.cursor.Load() != nil
	}
	u := s.cursor.Load()
	if err == nil || u == nil {
		return err
	} else if ctx.Err() != nil {
		u.close()
		return err
	}
	return nil // the query is failing, which is for Commits to say
}

// statement leaves its list of options open.
func (s *Subscription[T]) statement() string {
	if s.options.Link != "" {
		return "SUBSCRIBE " + s.subject + " WITH (markers = true, link = " + sql.QuoteLiteral(s.options.Link)
	}
	return "SUBSCRIBE " + s.subject + " WITH (markers = true"
}

// declare opens a cursor on any member, after what has been read.
func (s *Subscription[T]) declare(ctx context.Context) error {
	statement := fmt.Sprintf("%s, snapshot = %t", s.statement(), !s.options.SkipSnapshot)
	if s.options.Interval != 0 { // a durable subscription has an interval of its own
		statement += fmt.Sprintf(", interval = '%d microseconds'", s.options.Interval.Microseconds())
	}
	if s.options.After != "" {
		statement += ", after = " + sql.QuoteLiteral(s.options.After)
	}
	return s.client.persist(ctx, route{}, func(m *member) error {
		u, err := m.carry().declare(ctx, statement+")", s.args, s.oids)
		s.cursor.Store(u)
		return err
	})
}

// Commits waits for each commit in turn.
//
// The sequence ends quietly when the subscription is closed, and with an error when ctx ends, the query fails, or no member
// can be reached within [Config.Patience]. Another loop goes on from where the last one stopped. Run one loop at a time.
func (s *Subscription[T]) Commits(ctx context.Context) iter.Seq2[Commit[T], error] {
	return func(yield func(Commit[T], error) bool) {
		waiting, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.life, cancel)()
		for {
			commit, err := s.await(waiting)
			if err != nil && s.life.Err() != nil {
				return
			}
			if !yield(commit, govalue.Error(ctx, err)) || err != nil {
				return
			}
		}
	}
}

func (s *Subscription[T]) await(ctx context.Context) (Commit[T], error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	for {
		if err := cmp.Or(s.life.Err(), s.failure, context.Cause(ctx)); err != nil {
			return Commit[T]{}, err
		}
		if len(s.rows) == 0 {
			if err := s.refill(ctx); err != nil {
				return Commit[T]{}, err
			}
			continue
		}
		row := s.rows[0]
		if s.rows = s.rows[1:]; string(row[1]) != "commit" {
			s.failure = s.take(string(row[1]), row[2:])
		} else if commit, news := s.finish(string(row[0])); news {
			return commit, nil
		}
	}
}

// refill fetches more rows, or takes a step towards being able to.
func (s *Subscription[T]) refill(ctx context.Context) (err error) {
	u := s.cursor.Load()
	if u == nil {
		return s.declare(ctx)
	}
	if s.fetch == nil {
		s.fetch = u.ask()
	}
	if s.rows, err = u.await(ctx, s.fetch); ctx.Err() != nil && err == context.Cause(ctx) { //nolint:errorlint // it is not wrapped
		return err
	}
	if s.fetch = nil; unreachable(err) {
		u.close()
		s.cursor.Store(nil)
		s.rows, s.next, s.identities = nil, Commit[T]{}, nil
		return nil
	}
	if events, durable := u.kind(); durable && s.options.KeepRows {
		s.failure = errNeedsRows
	} else if (events || durable) && !s.options.KeepRows {
		s.kept = nil
	}
	return err
}

// take adds a row to the next commit.
func (s *Subscription[T]) take(op string, texts [][]byte) error {
	switch op {
	case "reset":
		s.next, s.identities = Commit[T]{Reset: true}, nil
		return nil
	case "insert", "delete", "before":
		if s.next.Changes = append(s.next.Changes, Change[T]{}); s.kept != nil {
			s.identities = append(s.identities, "", "")
		}
	}
	if len(texts) != len(s.decoder.fields) {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the query has other columns than it had before it resumed")
	}
	last := len(s.next.Changes) - 1
	change := &s.next.Changes[last]
	change.Op = Op(op) // an update always follows its before
	dst, identity := &change.Old, 2*last
	if change.Op == Insert || change.Op == Update {
		dst, identity = &change.New, identity+1
	}
	var err error
	if s.values, err = s.decoder.decode(s.values, texts, dst); s.kept != nil {
		s.identities[identity] = string(value.Pack(s.values...))
	}
	return err
}

// finish ends the next commit, and reports whether it has anything to say.
func (s *Subscription[T]) finish(position string) (commit Commit[T], news bool) {
	commit, identities := s.next, s.identities
	commit.Position, s.options.After, s.next, s.identities = position, position, Commit[T]{}, nil
	if s.kept != nil {
		s.keeping.Lock()
		defer s.keeping.Unlock()
		if commit.Reset {
			commit, identities = s.kept.Difference(commit, identities)
		}
		s.kept.Apply(commit, identities)
	}
	news, s.started = !s.started || commit.Reset || len(commit.Changes) > 0, true
	return commit, news
}

// Rows returns the result as of the last commit that [Subscription.Commits] gave, or nil without KeepRows. Rows are in the
// order in which they joined; an update keeps its place. It may be called from any goroutine.
func (s *Subscription[T]) Rows() []T {
	if !s.options.KeepRows {
		return nil
	}
	s.keeping.Lock()
	defer s.keeping.Unlock()
	return s.kept.All()
}

// Close ends the subscription. It may be called from any goroutine, also from the loop over [Subscription.Commits], and
// more than once.
func (s *Subscription[T]) Close() {
	s.end()
	s.reading.Lock()
	defer s.reading.Unlock()
	if u := s.cursor.Swap(nil); u != nil && s.options.Linger {
		time.AfterFunc(lingerTime, u.close)
	} else if u != nil {
		u.close()
	}
}
