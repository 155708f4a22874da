package session

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Subscription reads the changes of a query, for one goroutine at a time. It does not depend on the
// session that started it.
type Subscription struct {
	Fields []value.Field // the query's own

	reader    Reader
	gatherer  *gatherer
	resumable bool
	durable   bool
	merged    bool   // see readsMerge
	client    Client // that is fetching, and is warned of the events that are left out
}

// Reader is where a subscription's items come from: this site's engine, or another site's. Its methods are feed.Reader's.
type Reader interface {
	Read(now time.Time, yield func(feed.Item) bool) error
	Pending() (<-chan struct{}, time.Time)
	Notify(call func())
	Events() bool
	Shape() *feed.Shape
	Skipped() *feed.Skipped
	Close(linger bool)
}

const forEver = time.Duration(math.MaxInt64)

func subscriptionFields(own []value.Field) []value.Field {
	return append(textFields("_pos", "_op"), own...)
}

// planSubscription binds under the committed catalog, since a subscription is no part of any transaction.
func (s *Session) planSubscription(statement *sql.Subscribe, params []value.Type) (*planned, error) {
	p := &planned{catalog: s.db.engine.Catalog(), settings: s.settings}
	binder := engine.Binder(p.catalog)
	binder.Path, binder.Zone, binder.Params = s.searchPath(), s.Zone(), params
	binder.Actor = s.standing().actor

	q, err := statement.Query, error(nil)
	if q == nil {
		r, missing := p.catalog.Find(binder.Path, statement.Name.Schema, statement.Name.Name)
		if missing != nil {
			return nil, s.explainUncommitted(missing.At(statement.Name.Pos))
		}
		if r.Listener != nil {
			return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is a listener, whose changes only its function is given", r.Name).At(statement.Name.Pos)
		} else if refusal := r.Rowless(); refusal != nil {
			return nil, refusal.At(statement.Name.Pos)
		} else if r.Kind == catalog.Subscription {
			p.durable, p.definition = r, r.Query
			if p.statement, err = binder.Durable(r); err == nil {
				p.statement.Params = params // its query has none, but the options may
			}
			return p, err
		}
		if q, err = sql.ParseQuery("TABLE " + sql.QuoteName(statement.Name.Schema, statement.Name.Name)); err != nil {
			return nil, err
		}
	}
	if p.definition, p.statement, err = binder.DefineQuery(q); err != nil {
		return nil, s.explainUncommitted(err)
	}
	return p, nil
}

func (s *Session) explainUncommitted(err error) error {
	if s.txn.Catalog() == s.db.engine.Catalog() {
		return err
	}
	return sqlerr.From(err).WithHint("A subscription sees only what is committed. COMMIT first.")
}

// Subscribe starts a prepared SUBSCRIBE, for a caller that wants items rather than rows.
func (s *Session) Subscribe(ctx context.Context, p *Prepared, args []value.Value) (live *Subscription, err error) {
	defer s.contain(&err)
	s.ctx = ctx
	if err := s.authorize(p.statement); err != nil {
		return nil, err
	}
	return s.subscribe(p, args, nil)
}

// subscribe makes a listener if it is given a callback.
func (s *Session) subscribe(
	p *Prepared, args []value.Value, callback func([]value.Field) (feed.Callee, error),
) (live *Subscription, err error) {
	if err := s.confirmFor(p.statement); err != nil {
		return nil, err
	}
	if ctx, ceiling := s.ctx, s.standing().ceiling; ceiling > 0 { // on the work of starting it
		var cancel context.CancelFunc
		s.ctx, cancel = context.WithTimeoutCause(ctx, ceiling, errStatementTimeout)
		defer func() { cancel(); s.ctx = ctx }()
	}
	if drills(p.statement) {
		return s.drill(p, args, callback != nil)
	}
	err = s.withPlan(p, func(plan *planned) error {
		request, err := s.request(p, args)
		if err != nil {
			return err
		}
		live = &Subscription{Fields: plan.statement.Fields, gatherer: s.db.gatherer, resumable: request.Options.Markers}
		if live.merged = plan.readsMerge(); live.merged {
			if err := s.freshenMerges(); err != nil {
				return err
			}
		}
		if live.durable = plan.durable != nil; live.durable {
			reader, err := s.readDurable(plan.durable, request)
			if live.reader = reader; err == nil {
				s.db.engine.Guard(reader, plan.catalog, plan.statement.Permits)
			}
			return err
		}
		if callback != nil {
			if request.Call, err = callback(live.Fields); err != nil {
				return err
			}
			live.resumable = false
		}
		if err := s.db.memory.Store(subscriptionBytes); err != nil {
			return err
		}
		if split.Needed(plan.statement) {
			live.reader, err = s.subscribeGathered(request, plan.statement)
		} else {
			live.reader, err = s.subscribeWhole(request, plan.statement)
		}
		live.Fields = request.Fields
		return err
	})
	return live, err
}

func (s *Session) subscribeWhole(request *engine.Request, statement *plan.Statement) (_ *engine.Reader, err error) {
	if request.Prepared, err = flow.Prepare(statement, request.Params, s.Zone()); err != nil {
		return nil, err
	}
	if request.Prepared.Timed() && !s.db.config.ManualClock { // it starts at the log's time, which may be old
		if err := s.record(engine.Step{}); err != nil && !s.settings.localReads {
			return nil, err
		}
	}
	return s.db.engine.Subscribe(request, s.check)
}

func (s *Session) request(p *Prepared, args []value.Value) (*engine.Request, error) {
	plan := p.planned
	request := &engine.Request{Catalog: plan.catalog, Session: s.id}
	request.Query = engine.Query{
		Definition: plan.definition, Fields: plan.statement.Fields, ParamTypes: p.Params, Params: slices.Clone(args),
		Actor: s.standing().actor,
	}
	for _, param := range optionParams(p.statement) {
		request.Params[param.Number-1] = value.Null // it is the same query, whatever position it resumes from
	}

	if plan.durable != nil {
		request.Options.Interval = plan.durable.Queue.Interval
	}
	options := option.Read(core(p.statement).(*sql.Subscribe).Options, p.Params, args)
	request.Options.Interval = options.Duration("interval", request.Options.Interval)
	request.Options.Markers = options.Bool("markers", false)
	request.Options.Delivered = &s.db.meters.RowsDelivered
	if request.Options.Interval == 0 && (plan.durable == nil || !s.db.config.ManualClock) { // else no wait is the node's doing
		request.Options.Latency = &s.db.meters.Deliveries
	}
	request.Snapshot = options.Bool("snapshot", true)
	if after, ok := options.Text("after"); ok {
		position, err := feed.ParsePosition(after)
		if err != nil {
			return nil, err
		}
		request.After = &position
	}
	return request, options.Err()
}

// subscriptionBytes is about what an idle subscription takes.
const subscriptionBytes = 2 << 10

// check is called now and then during long work.
func (s *Session) check() error {
	if s.ctx.Err() != nil {
		return context.Cause(s.ctx)
	}
	return s.db.memory.Work()
}

// stream runs a subscription until it fails or is cancelled.
func (s *Session) stream(p *Prepared, args []value.Value, start func([]value.Field) (rowFunc, error), client Client) error {
	if s.holdsLocks() && s.explicit {
		return sqlerr.New(sqlerr.ActiveSQLTransaction, "SUBSCRIBE would hold this transaction's locks for ever").
			WithHint("COMMIT first, or use DECLARE ... CURSOR FOR SUBSCRIBE.")
	}
	if s.holdsLocks() { // the statements before it in the same message would never reach their Sync
		if err := s.commitWork(); err != nil {
			return err
		}
	}
	live, err := s.subscribe(p, args, nil)
	if err != nil {
		return err
	}
	defer live.Close(true)
	live.client = client
	yield, err := start(live.fields())
	for err == nil {
		if err = client.Flush(); err == nil {
			_, err = live.fetch(s.ctx, noLimit, forEver, yield)
		}
	}
	return err
}

// Read passes yield the items that are waiting, until it returns false; the next call goes on from there.
// The error of a query that is failing lasts only as long as its cause.
func (u *Subscription) Read(yield func(feed.Item) bool) error {
	return u.reader.Read(time.Now(), yield)
}

// Number is the subscription's in the system views, or 0 if it runs at another site.
func (u *Subscription) Number() uint64 {
	if own, here := u.reader.(*engine.Reader); here {
		return own.Number()
	}
	return 0
}

// Skipped returns the events that the query has left out since it or Warning was last called, or nil.
func (u *Subscription) Skipped() *feed.Skipped { return u.reader.Skipped() }

// Events reports whether it gives those, and not the changes of a result.
func (u *Subscription) Events() bool { return u.reader.Events() }

// Key returns the columns that identify a row in the commit that is being read, or nil if the query does not show any that do.
func (u *Subscription) Key() []int {
	shape := u.reader.Shape()
	if shape == nil || slices.ContainsFunc(shape.Key, func(slot int) bool { return slot >= len(u.Fields) }) {
		return nil
	}
	return shape.Key
}

// Notify has call made when it is next worth calling Read. Call must not wait.
func (u *Subscription) Notify(call func()) { u.reader.Notify(call) }

// Wait returns true when it is worth calling Read, or false once the timeout, which may be nil, has fired.
func (u *Subscription) Wait(ctx context.Context, timeout <-chan time.Time) (bool, error) {
	signal, due := u.reader.Pending()
	var ripe <-chan time.Time
	if signal == nil {
		delay := time.Until(due)
		if due.IsZero() || delay <= 0 {
			return true, nil
		}
		ripe = time.After(delay)
	}
	select {
	case <-signal:
	case <-ripe:
	case <-timeout:
		return false, nil
	case <-ctx.Done():
		return false, context.Cause(ctx)
	}
	return true, nil
}

// Close frees the subscription. If it is to linger and has markers, that is put off for a while, so that
// a reader can resume it.
func (u *Subscription) Close(linger bool) { u.reader.Close(linger && u.resumable) }

func (u *Subscription) close(linger bool)     { u.Close(linger) }
func (u *Subscription) fields() []value.Field { return subscriptionFields(u.Fields) }

// fetch succeeds once it has passed on a row, even if it is then cancelled or the query fails, because a
// client throws away the rows of a statement that fails.
func (u *Subscription) fetch(ctx context.Context, limit int64, wait time.Duration, yield rowFunc) (n int64, err error) {
	var timeout <-chan time.Time
	var row []value.Value
	for {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		if err := u.warn(); err != nil {
			return 0, err
		}
		failure := u.Read(func(item feed.Item) bool {
			row = u.appendRow(row[:0], item)
			n, err = n+1, yield(row)
			return err == nil && n < limit && ctx.Err() == nil
		})
		if n > 0 {
			return n, err
		} else if failure != nil || wait == 0 {
			return 0, failure
		}
		if timeout == nil && wait != forEver {
			timeout = time.After(wait)
		}
		if ready, err := u.Wait(ctx, timeout); !ready {
			return 0, err
		}
	}
}

func (u *Subscription) warn() error {
	warning := u.Warning()
	if warning == nil {
		return nil
	}
	u.client.Notice(warning)
	return u.client.Flush()
}

// Warning returns one for all the events that the query has left out since the last, or nil.
func (u *Subscription) Warning() *sqlerr.Error {
	skipped := u.reader.Skipped()
	if skipped == nil {
		return nil
	}
	cause := sqlerr.From(skipped.Last).Message
	warning := sqlerr.New(sqlerr.Warning, "the subscription has left out an event: %s", cause)
	if skipped.Count > 1 {
		warning = sqlerr.New(sqlerr.Warning, "the subscription has left out %d events, the last for: %s", skipped.Count, cause)
	}
	return warning.WithHint("See heddle.rule_errors.")
}

func (u *Subscription) appendRow(row []value.Value, item feed.Item) []value.Value {
	row = append(slices.Grow(row, 2+len(u.Fields)), value.String(item.Position), value.String(string(item.Op)))
	for slot := range u.Fields {
		if item.Row == "" {
			row = append(row, value.Null)
		} else {
			row = append(row, item.Row.Get(slot))
		}
	}
	return row
}
