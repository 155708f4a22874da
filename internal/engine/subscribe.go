package engine

import (
	"cmp"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/prefetch"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Query is what a plain subscription follows.
type Query struct {
	Definition *catalog.Definition
	Fields     []value.Field
	ParamTypes []value.Type
	Params     []value.Value
	Actor      *catalog.Actor
}

// same reports whether two queries give the same result to the same role. Parameters that only one of them has belong to
// its options.
func (q *Query) same(other *Query) bool {
	n := min(len(q.Params), len(other.Params))
	return q.Definition.Equal(other.Definition) && slices.Equal(q.Params[:n], other.Params[:n]) &&
		value.SameTypes(q.Fields, other.Fields) && q.Actor.Role == other.Actor.Role && q.Actor.Login == other.Actor.Login
}

// Request asks for a subscription.
type Request struct {
	Query
	Catalog  *catalog.Catalog // that it was bound under
	Prepared *flow.Query

	Options  feed.Options
	Snapshot bool           // start with the first result
	After    *feed.Position // may be nil
	Session  int32
	Call     feed.Callee // if it is set, the subscription is not read but calls that, by way of the Outbox

	gathering *Gathering // see Gather
}

// subscription is a kept query that feeds a reader. Unless it is part of a durable, it is local to this
// engine and not in the log.
type subscription struct {
	engine  *Engine
	shape   *feed.Shape
	feed    *feed.Feed
	listens bool // it has no queue of its own, and so no use for the time
	session int32

	Query
	number uint64
	sink   flow.Sink // itself as plain, or its durable
	kept   *flow.Kept
	rate   rate

	grounds   *catalog.Grounds // if it is plain and has any
	gathering *Gathering       // if it is a merge

	suspension atomic.Pointer[suspension] // set under the lock, for as long as kept is nil
}

var errCannotResume = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
	"cannot resume at that position: the events since, or the state of the query's windows and patterns, are gone").
	WithHint("Use CREATE SUBSCRIPTION, which keeps them while no reader is connected.")

// Subscribe starts or resumes a subscription. Its first result and its changes meet with no gap or overlap,
// and commits go on while its state is built. It may return catalog.ErrStale, or an error from check.
func (e *Engine) Subscribe(r *Request, check func() error) (*Reader, error) {
	r.Actor = r.Actor.OrAdministrator()
	for _, under := range r.Catalog.Under(r.Definition) {
		if under.Kind == catalog.SystemView && r.gathering == nil {
			e.Refresh(under.ID)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended != nil {
		return nil, e.ended
	}
	if e.Catalog() != r.Catalog || e.awaitsAdoption(r.Definition) {
		return nil, catalog.ErrStale
	}
	if reader := e.resume(r); reader != nil {
		return reader, nil
	} else if r.After != nil && (r.Prepared.Remembers() || r.gathering != nil && r.gathering.remembers) {
		return nil, errCannotResume
	}
	if err := e.makeRoom(r.Actor.Login); err != nil {
		return nil, err
	}
	kept, err := e.build(r, check)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(r.gathering.err(), e.makeRoom(r.Actor.Login)); err != nil { // others may have come meanwhile
		kept.Detach()
		return nil, err
	}

	r.Query = e.share(r.Query)
	s := &subscription{Query: r.Query, kept: kept, session: r.Session, listens: r.Call != nil}
	s.shape = e.shareShape(feed.Shape{Width: len(r.Fields), Key: r.Prepared.Key()})
	s.sink = plain{s}
	result := kept.Start(s.sink)
	if err := kept.Err(); err != nil {
		kept.Detach()
		return nil, err
	}
	first := feed.First{Reset: r.After != nil, Failure: result.Failure, Events: r.Prepared.Events()}
	if r.Snapshot || first.Reset {
		first.Rows = result.Rows
	}
	reader := &Reader{of: s}
	if s.gathering = r.gathering; s.gathering != nil {
		s.gathering.subscription, s.gathering.merge = s, nil
	}
	if name := e.config.Instance + e.subscribed.Load(); r.Call != nil {
		s.feed, reader.silence = e.Outbox.Listen(name, s.shape, first, r.Call)
	} else {
		s.feed, reader.Reader = feed.NewLocal(name, e.position, r.Options, first)
	}
	e.register(s)
	e.stand(s, r.Prepared.Grounds)
	for _, use := range s.Definition.Uses {
		if e.users[use.ID] == nil {
			e.users[use.ID] = map[*subscription]struct{}{}
		}
		e.users[use.ID][s] = struct{}{}
	}
	if r.Prepared.Timed() { // the logged queries have nothing due, so this moves only the new one
		e.stepped = time.Time{}
		e.advance(e.clock)
		e.rest()
	}
	return reader, nil
}

// share returns q with the parts that it has in common with the last query. Subscriptions come in
// thousands that differ only in their constants.
func (e *Engine) share(q Query) Query {
	last := e.lastQuery
	if slices.Equal(q.Fields, last.Fields) {
		q.Fields = last.Fields
	}
	if last.Definition != nil && q.Definition != last.Definition &&
		reflect.DeepEqual(q.Definition.Uses, last.Definition.Uses) {
		q.Definition = &catalog.Definition{SQL: q.Definition.SQL, Zone: q.Definition.Zone, Uses: last.Definition.Uses}
	}
	e.lastQuery = Query{Definition: q.Definition, Fields: q.Fields}
	return q
}

func (e *Engine) shareShape(shape feed.Shape) *feed.Shape {
	if last := e.lastShape; last == nil || !reflect.DeepEqual(*last, shape) {
		e.lastShape = &shape
	}
	return e.lastShape
}

func (e *Engine) register(s *subscription) {
	s.engine, s.number, s.rate.at = e, e.subscribed.Add(1), e.config.Now()
	e.subscriptions[s.feed.Name()] = s
}

// durable returns the durable subscription that s is part of, or nil.
func (s *subscription) durable() *durable {
	d, _ := s.sink.(*durable)
	return d
}

// build attaches a query, and lets go of the lock while its operators are filled.
func (e *Engine) build(r *Request, check func() error) (built *flow.Kept, err error) {
	graph, kept := e.graph, e.attach(r.Prepared, false, nil)
	if kept.Built() {
		return kept, nil
	}
	defer func() {
		if built == nil && e.broken == nil && e.graph == graph { // it has failed, perhaps by a panic
			kept.Detach()
		}
	}()
	err = e.unlocked(func() error { return kept.Build(check) })
	if err != nil || e.ended != nil {
		return nil, cmp.Or(err, e.ended)
	}
	if now := e.Catalog(); e.graph != graph || now != r.Catalog &&
		(r.Prepared.Grounds != nil || e.upset(r.Definition, r.Catalog, now) ||
			slices.ContainsFunc(r.Catalog.Under(r.Definition), widenedIn(now))) {
		return nil, catalog.ErrStale
	}
	return kept, nil
}

func (e *Engine) unlocked(work func() error) error {
	e.mu.Unlock()
	defer e.mu.Lock()
	return work()
}

// resume returns a reader of the subscription that a position names, if that is here, follows the same
// query, and still has every later change.
func (e *Engine) resume(r *Request) *Reader {
	if r.After == nil {
		return nil
	}
	s := e.subscriptions[r.After.Feed]
	if s == nil || s.durable() != nil || !s.same(&r.Query) || s.grounds.OrNone().Facts != r.Prepared.Grounds.OrNone().Facts {
		return nil
	}
	reader := s.feed.Resume(r.Options, r.After.Commit)
	if reader == nil {
		return nil
	}
	s.session = r.Session
	delete(e.lingering, r.After.Feed)
	return &Reader{Reader: reader, of: s}
}

// plain is the sink of a subscription that is not in the log, and so may end on this engine alone.
type plain struct{ *subscription }

// GiveUp implements flow.Expendable.
func (s plain) GiveUp(cause error) {
	s.feed.End(cause)
	s.engine.unsubscribe(s.subscription)
}

// Skip implements flow.Skipper.
func (s plain) Skip(cause error) {
	s.engine.noteError(s.ruleName(), cause)
	s.feed.Skip(cause)
}

// Parts implements prefetch.Whole.
func (s plain) Parts(l *prefetch.List) {
	l.Fields(&s.engine, &s.listens)
	l.Add(s.feed)
}

// Receive implements flow.Sink.
func (s plain) Receive(changes []table.Change, failure error) {
	s.feed.Push(s.step(changes, failure))
}

func (s *subscription) step(changes []table.Change, failure error) feed.Step {
	step := feed.Step{Position: s.engine.position, Shape: s.shape, Changes: changes, Failure: failure}
	if !s.listens {
		step.Time = s.engine.now()
	}
	return step
}

func (e *Engine) unsubscribe(s *subscription) {
	if s.kept != nil && e.broken == nil {
		s.kept.Detach()
	}
	s.gathering.release()
	delete(e.subscriptions, s.feed.Name())
	delete(e.lingering, s.feed.Name())
	s.suspension.Store(nil)
	if d := s.durable(); d != nil {
		delete(e.durables, d.relation.ID)
		return
	}
	if _, counted := e.permitted[s.Actor.Login][s]; counted {
		e.count(s.Actor.Login, -1)
	}
	if delete(e.permitted[s.Actor.Login], s); len(e.permitted[s.Actor.Login]) == 0 {
		delete(e.permitted, s.Actor.Login)
	}
	for _, use := range s.Definition.Uses {
		if delete(e.users[use.ID], s); len(e.users[use.ID]) == 0 {
			delete(e.users, use.ID)
		}
	}
}

// EndSubscriptions gives every reader an error, once it has read what is queued, and refuses new ones.
func (e *Engine) EndSubscriptions(cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.endSubscriptions(cause)
}

func (e *Engine) endSubscriptions(cause error) {
	e.ended = cause
	e.endTaps(cause)
	for _, s := range e.subscriptions {
		s.feed.End(cause)
	}
}

// Explain describes how a query would be kept, and what it would share.
func (e *Engine) Explain(q *flow.Query) []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.graph.Explain(q)
}
