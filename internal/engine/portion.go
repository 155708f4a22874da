package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// portion is the shares of a Merged query that run in this partition. Their machines are logged state.
type portion struct {
	grounds   *catalog.Grounds // of the whole query
	outlets   []*outlet
	remembers bool // its merge does
	timed     bool // a share has machines
	manner    Manner
	presses   bool // a commit waits until what it has given is merged
}

// outlet is the sink of one such share.
type outlet struct {
	*portion
	engine *Engine
	blank  Output     // says whose outputs they are
	kept   *flow.Kept // nil if it passes on the events of a stream as they arrive
	stream *stream    // if so
	events bool
	fault  value.Row
}

// splitNamed is PrepareNamed for a Merged query. Name gives the inlets their IDs.
func splitNamed(c *catalog.Catalog, r *catalog.Relation, name func(int, *split.Share) catalog.ID) (*split.Plan, error) {
	statement, whole, err := bindNamed(c, r)
	if err != nil {
		return nil, err
	}
	zone, err := value.LoadZone(r.Query.Zone)
	if err != nil {
		return nil, err
	}
	p, err := split.Named(statement, zone, name)
	if err == nil {
		p.Query.Grounds = whole.Grounds
	}
	return p, err
}

// SplitNamed returns the parts of a Merged query, to be looked at.
func SplitNamed(c *catalog.Catalog, r *catalog.Relation) (*split.Plan, error) {
	return splitNamed(c, r, func(number int, _ *split.Share) catalog.ID { return firstIntakeID + catalog.ID(number) })
}

// outdated reports whether a Merged query must start anew, and whether that is as another query. It also must if it
// might be cut otherwise, as it would be after a restart.
func (e *Engine) outdated(was *catalog.Relation, before, after *catalog.Catalog) (outdated, replaced bool) {
	if e.redefined(was, before, after) {
		return true, true
	}
	return slices.ContainsFunc(before.Under(was.Query), func(was *catalog.Relation) bool {
		is := after.Relation(was.ID)
		return is == nil || len(is.Columns) != len(was.Columns) || is.Timing != was.Timing || !sameShape(was, is) ||
			!slices.EqualFunc(is.Columns, was.Columns, func(a, b catalog.Column) bool { return a.NotNull == b.NotNull })
	}), false
}

// suspendPortions stops those that a change of the catalog outdates, and keeps their state for their heirs.
func (e *Engine) suspendPortions(v review) {
	ids := slices.Sorted(maps.Keys(e.portions))
	for _, id := range ids {
		e.review(v, id, &e.portions[id].grounds)
	}
	for _, id := range ids {
		outdated, replaced := e.outdated(v.before.Relation(id), v.before, v.after)
		if !outdated {
			continue
		}
		p := e.portions[id]
		if delete(e.portions, id); !e.lapsed[id] {
			e.legacies[id] = bequest{states: p.save(), replaced: replaced}
		}
		for _, o := range p.outlets {
			if o.kept != nil {
				o.kept.Detach()
			} else {
				o.stream.outlets = slices.DeleteFunc(o.stream.outlets, func(other *outlet) bool { return other == o })
			}
		}
	}
}

func (p *portion) save() (states []flow.State) {
	for _, o := range p.outlets {
		if o.kept != nil {
			states = append(states, o.kept.Save()...)
		}
	}
	return states
}

// keepPortions starts those that are new or were suspended. Unless they are only being restored, they say all that they have.
func (e *Engine) keepPortions(restoring bool) error {
	c, timed := e.Catalog(), false
	clear(e.pressing)
	for _, r := range c.Relations() {
		if !r.Merged {
			continue
		}
		if e.portions[r.ID] == nil {
			if err := e.keepPortion(r, restoring); err != nil {
				return fmt.Errorf("cannot keep the shares of %s %q: %w", r.Kind, r.Name, err)
			}
		}
		p := e.portions[r.ID]
		p.presses = p.remembers || r.Received() || chained(c, r)
		if p.manner = inSum; p.presses || r.Kind == catalog.Subscription { // whose queue keeps each commit
			p.manner, timed = inOrder, timed || p.timed
		}
		if p.presses {
			for _, under := range c.Under(r.Query) {
				e.pressing[under.ID] = true
			}
		}
	}
	clear(e.legacies)
	e.timedShares.Store(timed)
	e.onlyMerged.Store(slices.ContainsFunc(c.Relations(), (*catalog.Relation).OnlyMerged))
	return nil
}

// chained reports whether a Merged query takes the steps of another's merge, or gives its own to another.
func chained(c *catalog.Catalog, r *catalog.Relation) bool {
	return slices.ContainsFunc(c.Under(r.Query), (*catalog.Relation).OnlyMerged) ||
		r.OnlyMerged() && slices.ContainsFunc(c.Above(r.ID), func(above *catalog.Relation) bool { return above.Merged })
}

func (e *Engine) keepPortion(r *catalog.Relation, restoring bool) error {
	plan, err := SplitNamed(e.Catalog(), r)
	if err != nil {
		return err
	}
	legacy, found := e.legacies[r.ID]
	if !found {
		legacy = e.legacies[r.Succeeds]
	}
	p := &portion{grounds: plan.Query.Grounds, remembers: plan.Query.Remembers(), manner: atChange}
	e.portions[r.ID] = p
	for number, share := range plan.Shares {
		p.timed = p.timed || !share.Zero && share.Query.Holds()
		if !slices.Contains(share.Partitions(e.Catalog().Partitions()), e.config.Partition) {
			continue
		}
		o := &outlet{portion: p, engine: e, events: share.Query.Events()}
		o.blank = Output{Query: r.ID, Share: uint16(number), Partition: uint8(e.config.Partition)}
		p.outlets = append(p.outlets, o)
		result := new(flow.Result)
		if share.Arrivals != nil {
			o.stream = e.streams[share.Arrivals.ID]
			o.stream.outlets = append(o.stream.outlets, o)
		} else if o.kept, result, err = e.start(share.Query, o, true, legacy.statesFor(share.Query)); err != nil {
			return err
		}
		if !restoring {
			o.begin(result, plan.Query.Holds())
		} else if result.Failure != nil {
			o.fault = expr.FaultOf(result.Failure)
		}
	}
	return nil
}

// begin gives the share's first result, or if the merge may want it, its history.
func (o *outlet) begin(result *flow.Result, recalls bool) {
	o.give(shareStarted, "", 0, Moment{})
	o.Receive(nil, result.Failure)
	switch {
	case !o.events:
		for row := range rowsOf(result) {
			o.give(shareChanged, row, 1, Moment{})
		}
	case recalls && o.kept != nil:
		for at, event := range o.kept.History() {
			o.give(shareRecalled, event, 1, Moment{At: at})
		}
	case recalls:
		o.stream.rows.Scan(0, table.Span{}, false, func(event value.Row) bool {
			o.give(shareRecalled, ownSlots(event), 1, Moment{At: event.Get(catalog.EventTimeSlot).Int()})
			return true
		})
	}
}

func (o *outlet) give(kind OutputKind, row value.Row, weight int, at Moment) {
	out, open := o.blank, &o.engine.dispatches.open[o.manner]
	out.Kind, out.Row, out.Weight, out.Moment = kind, row, int32(weight), at
	*open = append(*open, out)
	if o.presses {
		o.engine.dispatches.urgent.Store(o.engine.position)
	}
}

// now is the same for all that need not be told apart.
func (o *outlet) now() Moment {
	switch e := o.engine; {
	case o.manner != inOrder:
		return Moment{}
	case e.config.ManualClock || e.phase == beforeWrites:
		return Moment{e.graph.Clock.Now(), e.dispatches.number}
	default:
		return Moment{never, e.dispatches.number}
	}
}

// arrive passes on an event of o's stream.
func (o *outlet) arrive(event value.Row) { o.give(shareOccurred, ownSlots(event), 1, o.now()) }

// Receive implements flow.Sink.
func (o *outlet) Receive(changes []table.Change, failure error) {
	kind, now := shareChanged, o.now()
	if o.events {
		kind = shareOccurred
	}
	for _, c := range changes {
		o.give(kind, c.Row, c.Weight, now)
	}
	if failure == nil && o.fault == "" {
		return
	}
	fault, halted := value.Row(""), false
	if failure != nil {
		fault, halted = expr.FaultOf(failure), o.kept.Halted()
	}
	if fault != o.fault {
		o.fault = fault
		o.give(shareFailed, fault, int(value.Boolean(halted).Int()), now)
	}
}

// Skip implements flow.Skipper.
func (o *outlet) Skip(cause error) {
	stream, event := o.engine.graph.Sending()
	if stream == 0 {
		event = value.Pack()
	}
	o.give(shareSkipped, value.Pack(expr.FaultValue(cause), value.Int(int64(stream)), value.List(event)), 0, o.now())
}

// Presses reports whether a commit might be Urgent, were it applied.
func (e *Engine) Presses(c *Commit) bool {
	e.mu.RLock()
	defer e.mu.RUnlock()
	if len(e.pressing) == 0 {
		return e.dispatches.bytes > maxDispatchedBytes
	}
	return e.dispatches.bytes > maxDispatchedBytes || c.Clock != 0 ||
		slices.ContainsFunc(c.Steps, func(step Step) bool { return e.pressing[step.Table] }) ||
		slices.ContainsFunc(c.Events, func(event Event) bool { return event.Stream == 0 || e.pressing[event.Stream] })
}
