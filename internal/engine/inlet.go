package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// inlet is the table or the stream in which merges find what one share gives in all its partitions. It is in no catalog.
// Once any of them stops telling it, it is broken for good, and its users start anew with another.
type inlet struct {
	*pool
	id         catalog.ID
	stream     *stream // nil for a table
	share      *split.Share
	key        inletKey
	partitions []int
	users      map[*Gathering]struct{}

	awaited  int // partitions whose share has yet to start
	broken   bool
	failures map[int]error // by partition
}

// inletKey is the same for the inlets that can be one.
type inletKey struct {
	digest  [24]byte
	history bool
}

// firstInletID is far above those of relations.
const firstInletID catalog.ID = 1 << 31

// Gathering is a query that has been cut, and its hold on the inlets that its merge reads.
type Gathering struct {
	engine       *Engine
	catalog      *catalog.Catalog // that it was cut under
	merge        *flow.Query      // until it is attached
	inlets       []*inlet
	remembers    bool          // so does the whole query
	subscription *subscription // nil until it has one

	gap     error // why an inlet has broken
	failure error // or why there is no use in starting anew
}

// Gather cuts the statement of a request, and has orders given for its shares. Once it is ready, the request can be
// passed to Subscribe. It may return catalog.ErrStale.
func (e *Engine) Gather(r *Request, statement *plan.Statement) (*Gathering, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended != nil {
		return nil, e.ended
	} else if e.Catalog() != r.Catalog {
		return nil, catalog.ErrStale
	}
	r.Actor = r.Actor.OrAdministrator()
	g, err := e.gather(&r.Query, statement, nil)
	if err == nil {
		r.gathering, r.Prepared = g, g.merge
	}
	return g, err
}

func (q *Query) cut(statement *plan.Statement, name func(int, *split.Share) catalog.ID) (*split.Plan, *time.Location, error) {
	zone, err := value.LoadZone(q.Definition.Zone)
	if err != nil {
		return nil, nil, err
	}
	parts, err := split.Kept(statement, q.Params, zone, name)
	return parts, zone, err
}

// gather takes over the inlets of an earlier gathering that it has a use for. Those of a share with windows or patterns
// are not shared otherwise, since what they hold depends on when they began.
func (e *Engine) gather(q *Query, statement *plan.Statement, earlier []*inlet) (*Gathering, error) {
	g, recalls := &Gathering{engine: e, catalog: e.Catalog()}, false
	plan.Walk(statement.Root, func(n plan.Node) {
		machine, ok := n.(*plan.Temporal)
		recalls = recalls || ok && machine.Machine.Traits().Recalls
	})
	var keys []inletKey
	parts, zone, err := q.cut(statement, func(_ int, share *split.Share) catalog.ID {
		key := inletKey{share.Query.Digest(), share.Arrivals != nil || recalls && share.Query.Events()}
		in := e.shared[key]
		if i := slices.IndexFunc(earlier, func(in *inlet) bool { return in.key == key && !in.broken && in.likeness == "" }); i >= 0 {
			in = earlier[i]
		}
		if keys, g.inlets = append(keys, key), append(g.inlets, in); in == nil {
			return e.nextInletID()
		}
		return in.id
	})
	if err != nil {
		return nil, err
	}
	g.merge, g.remembers = parts.Query, parts.Query.Remembers()
	pools := make([]*pool, len(parts.Shares))
	if number, likeness := likenessOf(parts.Shares, g.inlets); likeness != "" {
		if p, merge := e.pooled(parts, parts.Shares[number], likeness, q.Params, zone); p != nil {
			pools[number], g.merge = p, merge
		}
	}
	for number, share := range parts.Shares {
		if key := keys[number]; g.inlets[number] == nil {
			in := e.newInlet(share, key, pools[number])
			g.inlets[number] = in
			e.order(Order{
				Inlet: in.id, Partitions: in.partitions, Definition: q.Definition, ParamTypes: q.ParamTypes,
				Params: value.Pack(q.Params...), Actor: q.Actor, Version: g.catalog.Version(), Number: number,
				Digest: key.digest, History: key.history, share: share,
			})
		}
		g.remembers, g.inlets[number].users[g] = g.remembers || share.Query.Remembers(), struct{}{}
	}
	return g, nil
}

func (e *Engine) nextInletID() catalog.ID {
	for {
		if e.lastInlet = (e.lastInlet + 1) | firstInletID; e.inlets[e.lastInlet] == nil && e.tables[e.lastInlet] == nil {
			return e.lastInlet
		}
	}
}

// newInlet gives it a table of its own if it has no pool.
func (e *Engine) newInlet(share *split.Share, key inletKey, p *pool) *inlet {
	r, partitions := share.Inlet.Clone(), share.Partitions(e.Catalog().Partitions())
	in := &inlet{id: r.ID, share: share, key: key, partitions: partitions, awaited: len(partitions), users: map[*Gathering]struct{}{}}
	if e.inlets[in.id] = in; p == nil {
		if p = e.newPool(r, ""); !share.Query.Holds() {
			e.shared[key] = in
		}
	}
	e.enter(in, p)
	if r.Kind == catalog.Stream {
		in.stream = &stream{stored: in.stored, watermark: flow.Dawn, heard: e.clock}
		in.stream.cutOff = share.Arrivals != nil && slices.Contains(e.unheard, share.Arrivals.ID)
		e.streams[r.ID] = in.stream
		e.retime(in)
	}
	return in
}

// retime gives an inlet of events the name and the options that their streams have now.
func (e *Engine) retime(in *inlet) {
	r, timing := in.relation, catalog.Timing{}
	for _, source := range in.share.Query.Sources() {
		if from := e.Catalog().Relation(source.Stream); from != nil && in.share.Arrivals != nil {
			r.Name, timing = from.Name, from.Timing
		} else if from != nil {
			r.Name, timing.Retention = from.Name, max(timing.Retention, from.Timing.Retention)
		}
	}
	if !in.key.history {
		timing.Retention = 0
	}
	in.stream.retime(timing, e.clock)
	if r.Timing = timing; timing.Retention > 0 && !slices.Contains(e.retaining, in.stream) {
		e.retaining = append(e.retaining, in.stream)
	}
}

func (e *Engine) order(o Order) {
	if e.orders = append(e.orders, o); len(e.orders) == 1 {
		e.config.Alarm()
	}
}

// Orders returns those that have been given since the last call, and whether any inlet is left. The Alarm says when there
// are new ones.
func (e *Engine) Orders() (orders []Order, needed bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	orders, e.orders = e.orders, nil
	return orders, len(e.subscriptions)+len(e.inlets) > 0
}

// Partitions returns, in order, those that it reads, and those of them in which its shares depend on the time.
func (g *Gathering) Partitions() (all, timed []int) {
	for _, in := range g.inlets {
		if all = append(all, in.partitions...); in.share.Query.Timed() {
			timed = append(timed, in.partitions...)
		}
	}
	slices.Sort(all)
	slices.Sort(timed)
	return slices.Compact(all), slices.Compact(timed)
}

// Ready reports whether every share has started. If it returns catalog.ErrStale, the query is to be gathered again.
func (g *Gathering) Ready() (bool, error) {
	g.engine.mu.RLock()
	defer g.engine.mu.RUnlock()
	return g.ready(), cmp.Or(g.engine.ended, g.err())
}

func (g *Gathering) ready() bool {
	return !slices.ContainsFunc(g.inlets, func(in *inlet) bool { return in.awaited > 0 })
}

// err may be called on nil.
func (g *Gathering) err() error {
	switch {
	case g == nil:
		return nil
	case g.failure == nil && g.gap != nil:
		return catalog.ErrStale
	}
	return g.failure
}

// Abandon lets go of its inlets, unless they have become a subscription's.
func (g *Gathering) Abandon() {
	g.engine.mu.Lock()
	defer g.engine.mu.Unlock()
	if g.subscription == nil {
		g.release()
	}
}

// release may be called on nil. Its merge must be detached.
func (g *Gathering) release() {
	if g == nil {
		return
	}
	e := g.engine
	for _, in := range g.inlets {
		if delete(in.users, g); len(in.users) > 0 {
			continue
		}
		e.withdraw(in)
		e.leave(in)
		delete(e.inlets, in.id)
		if delete(e.streams, in.id); in.key.history {
			e.retaining = slices.DeleteFunc(e.retaining, func(s *stream) bool { return s == in.stream })
		}
	}
	g.inlets = nil
}

func (e *Engine) withdraw(in *inlet) {
	if e.shared[in.key] == in {
		delete(e.shared, in.key)
	}
	if !in.broken {
		in.broken = true
		e.order(Order{Inlet: in.id, Partitions: in.partitions, Withdraw: true})
	}
}

// breakInlet suspends the subscriptions that read an inlet, and appends them to a list.
func (e *Engine) breakInlet(in *inlet, gap, failure error, suspended []*subscription) []*subscription {
	e.withdraw(in)
	for g := range in.users {
		g.gap, g.failure = cmp.Or(g.gap, gap), cmp.Or(g.failure, failure)
		if s := g.subscription; s != nil {
			if suspended = append(suspended, s); s.kept != nil {
				s.suspend(e.Catalog(), true)
			}
		}
	}
	return suspended
}

var errRecut error = sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
	"the subscription has ended: a definition has changed what it reads in the partitions, and events would be missed").
	WithHint("Subscribe again, or use CREATE SUBSCRIPTION.")

// regather is prepare for a suspended subscription that has a gathering, which it replaces unless that will still do.
func (s *subscription) regather(c *catalog.Catalog) (*flow.Query, []value.Field, error) {
	was := s.gathering
	if was.err() == nil && was.catalog == c && was.merge != nil {
		return was.merge, s.Fields, nil
	}
	statement, err := s.bind(c)
	if err != nil {
		return nil, nil, err
	}
	g, err := s.engine.gather(&s.Query, statement, was.inlets)
	if err != nil {
		return nil, nil, err
	}
	was.release()
	if s.gathering, g.subscription, g.failure = g, s, was.failure; g.remembers && (was.gap != nil || !g.ready()) {
		g.failure = cmp.Or(was.failure, was.gap, errRecut)
	}
	return g.merge, statement.Fields, nil
}

// Suspended reports whether the subscription is waiting for its shares to start anew.
func (r *Reader) Suspended() bool {
	r.of.engine.reviveNow(r.of)
	return r.of.suspension.Load() != nil
}

// Gathered reports whether the subscription is part of a merge.
func (r *Reader) Gathered() bool { return r.of.engine.inlets != nil }
