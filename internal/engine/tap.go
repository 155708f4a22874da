package engine

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/shelf"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// Tap keeps shares in one copy of a partition, for one merge. Like a plain subscription, it is not in the log.
type Tap struct {
	engine   *Engine
	outlet   Outlet
	progress bool
	shares   map[catalog.ID]*publication // nil once it has ended
	next     Frame                       // has the position, the cut and the catalog of the last
}

// Outlet takes the frames of a tap, in order. It is called under the engine's lock.
type Outlet interface {
	// Take owns the frame. An error ends the tap.
	Take(*Frame) error
	// End is the last call.
	End(cause error)
}

// Tap opens one, whose first frame says where it starts. There is a frame for each commit that changes a share, the cut or
// the catalog. With progress, there is one for every commit.
func (e *Engine) Tap(outlet Outlet, progress bool) (*Tap, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ended != nil {
		return nil, e.ended
	}
	t := &Tap{engine: e, outlet: outlet, progress: progress, shares: map[catalog.ID]*publication{}}
	e.taps, t.next.hearing = append(slices.Clip(e.taps), t), new(hearing)
	t.flush()
	return t, nil
}

// Close stops its shares, unless it has ended.
func (t *Tap) Close(cause error) {
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	t.end(cause)
}

func (t *Tap) end(cause error) {
	t.engine.signalCut() // see publish
	if t.shares == nil {
		return
	}
	for _, p := range t.shares {
		p.detach()
	}
	t.engine.taps = slices.DeleteFunc(slices.Clone(t.engine.taps), func(other *Tap) bool { return other == t })
	t.shares, t.next = nil, Frame{}
	t.outlet.End(cause)
}

func (e *Engine) endTaps(cause error) {
	for _, t := range e.taps {
		t.end(cause)
	}
}

// noteHearing has the next frames say which streams are cut off.
func (e *Engine) noteHearing(outage bool) {
	for _, t := range e.taps {
		t.next.hearing = &hearing{outage: outage || t.next.hearing != nil && t.next.hearing.outage}
	}
}

// flushTaps ends some work.
func (e *Engine) flushTaps() {
	for _, t := range e.taps {
		f := &t.next
		if f.Parcels != nil || f.hearing != nil || len(f.lapsed) > 0 || t.progress && f.Position != e.position ||
			f.catalog != e.Catalog() || !slices.Equal(f.Cut, e.cut) {
			t.flush()
		}
	}
}

func (t *Tap) flush() {
	e, f := t.engine, t.next
	t.next = Frame{Partition: e.config.Partition, Position: e.position, Cut: e.cut, catalog: e.Catalog()}
	f.Partition, f.Position, f.Cut, f.Clock, f.catalog = e.config.Partition, e.position, e.cut, e.clock, e.Catalog()
	for i := 0; f.hearing != nil && i < len(e.ranked); i++ {
		if s := e.ranked[i]; s.cutOff {
			f.hearing.cutOff = append(f.hearing.cutOff, s.relation.ID)
		}
	}
	if err := t.outlet.Take(&f); err != nil {
		t.end(err)
	}
}

// publication is a share in one partition.
type publication struct {
	tap    *Tap
	inlet  catalog.ID
	kept   *flow.Kept
	stream *stream       // instead, if the share is its arrivals
	uses   []catalog.Use // of the relations that it reads itself
}

var errAgain = errors.New("the catalog has changed meanwhile")

// Obey carries out an order, whose outcome is in a frame. Commits go on while a share's state is built. One goroutine at a
// time may call it.
func (t *Tap) Obey(o *Order, check func() error) {
	err := errAgain
	for !o.Withdraw && errors.Is(err, errAgain) {
		err = t.publish(o, check)
	}
	if err == nil {
		return
	}
	t.engine.mu.Lock()
	defer t.engine.mu.Unlock()
	if p := t.shares[o.Inlet]; p != nil {
		p.detach()
	}
	if !o.Withdraw && t.shares != nil {
		(&publication{tap: t, inlet: o.Inlet}).stop(err)
		t.flush()
	}
}

// cut returns the share that an order names, or catalog.ErrStale if its query has none such under a later catalog.
func (o *Order) cut(c *catalog.Catalog) (*split.Share, error) {
	if o.share != nil && c.Version() == o.Version {
		return o.share, nil
	}
	q := Query{Definition: o.Definition, ParamTypes: o.ParamTypes, Params: o.Params.AppendValues(nil), Actor: o.Actor}
	statement, err := (*plan.Statement)(nil), error(catalog.ErrStale)
	if q.standsIn(c) {
		statement, err = q.bind(c)
	}
	var parts *split.Plan
	if err == nil {
		parts, _, err = q.cut(statement, func(number int, _ *split.Share) catalog.ID { return firstInletID + catalog.ID(number) })
	}
	switch {
	case err == nil && o.Number < len(parts.Shares) && parts.Shares[o.Number].Query.Digest() == o.Digest:
		return parts.Shares[o.Number], nil
	case c.Version() != o.Version:
		return nil, catalog.ErrStale
	}
	return nil, cmp.Or(err, errOtherPlan)
}

var errOtherPlan error = sqlerr.New(sqlerr.FeatureNotSupported, "another node plans this query differently").
	WithHint("Run the same release on every node.")

// standsIn reports whether a catalog has every relation that q names.
func (q *Query) standsIn(c *catalog.Catalog) bool {
	return !slices.ContainsFunc(q.Definition.Uses, func(use catalog.Use) bool { return c.Relation(use.ID) == nil })
}

func (t *Tap) publish(o *Order, check func() error) (err error) {
	defer func() { // it is nobody's statement, so nothing above would contain a bug
		if bug := recover(); bug != nil {
			err = sqlerr.New(sqlerr.InternalError, "cannot start a share of the query: %v", bug)
		}
	}()
	defer shelf.Catch(&err)
	e, under := t.engine, t.engine.Catalog()
	share, err := o.cut(under)
	if err != nil {
		return err
	}
	p := &publication{tap: t, inlet: o.Inlet, uses: usesOf(share.Statement)}
	for _, use := range p.uses {
		if use.ID < catalog.FirstUserID {
			e.Refresh(use.ID)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if t.shares == nil {
		return nil
	} else if e.Catalog() != under {
		return errAgain
	} else if e.awaitsAdoption(&catalog.Definition{Uses: p.uses}) {
		adopted := e.nextCut()
		return e.unlocked(func() error { <-adopted; return errAgain })
	}
	if share.Arrivals != nil {
		p.startArrivals(e.streams[share.Arrivals.ID], check)
	} else if err := p.start(share.Query, o.History, check); err != nil {
		return err
	}
	t.shares[p.inlet] = p
	t.flush()
	if share.Query.Timed() {
		e.stepped = time.Time{}
		e.advance(e.clock)
		e.rest()
	}
	return nil
}

// usesOf returns the relations that a statement scans or follows, with the slots that it reads.
func usesOf(s *plan.Statement) (uses []catalog.Use) {
	read := expr.SetOf(s.Output...)
	plan.Walk(s.Root, func(n plan.Node) { // which comes to a scan after all that read it, but for the lateral
		switch n := n.(type) {
		case *plan.Scan:
			use := catalog.Use{ID: n.Relation.ID}
			for slot, column := range n.Columns {
				if read.Has(column) && n.Relation.Columns[slot].Name != "" {
					use.Read = append(use.Read, slot)
				}
			}
			uses = append(uses, use)
		case *plan.Follow:
			uses = append(uses, catalog.Use{ID: n.View.ID})
		default:
			read = read.Union(plan.Reads(n)).Union(plan.Outer(n))
		}
	})
	return uses
}

func (p *publication) start(q *flow.Query, history bool, check func() error) (err error) {
	t, e := p.tap, p.tap.engine
	graph, under, kept := e.graph, e.Catalog(), e.attach(q, false, nil)
	defer func() {
		if p.kept == nil && e.broken == nil && e.graph == graph {
			kept.Detach()
		}
	}()
	if !kept.Built() {
		if err := e.unlocked(func() error { return kept.Build(check) }); err != nil {
			return err
		} else if t.shares == nil || e.Catalog() != under {
			return errAgain
		}
	}
	result := kept.Start(p)
	if err := kept.Err(); err != nil {
		return err
	}
	if p.kept = kept; !q.Events() {
		t.next.unread, t.next.bag = result.Rows(check), q.Key() == nil
	} else if history {
		t.next.unread = timedRows(check, kept.History())
	}
	p.add(started, nil, result.Failure)
	return nil
}

func (p *publication) startArrivals(s *stream, check func() error) {
	p.stream, s.arrivals = s, append(s.arrivals, p)
	retained := s.rows.Snapshot()
	p.tap.next.unread = timedRows(check, func(yield func(int64, value.Row) bool) {
		retained.Scan(0, table.Span{}, false, func(row value.Row) bool {
			return yield(row.Get(catalog.EventTimeSlot).Int(), ownSlots(row))
		})
	})
	p.add(started, nil, nil).At, _ = s.progress(p.tap.engine.clock)
}

// eventsPerCheck spaces the checks on a history, which may be more than fits in memory.
const eventsPerCheck = 256

func timedRows(check func() error, history iter.Seq2[int64, value.Row]) iter.Seq2[value.Row, error] {
	return func(yield func(value.Row, error) bool) {
		var err error
		events := 0
		history(func(at int64, event value.Row) bool {
			if events++; events%eventsPerCheck == 0 {
				err = check()
			}
			return yield(value.Pack(value.Int(at), value.List(event)), err) && err == nil
		})
	}
}

// ownSlots returns an event without its time and number.
func ownSlots(event value.Row) value.Row {
	var room [16]value.Value
	return value.Pack(event.AppendValues(room[:0])[catalog.FirstEventSlot:]...)
}

func (p *publication) add(kind parcelKind, changes []table.Change, failure error) *Parcel {
	e, f := p.tap.engine, &p.tap.next
	parcel := Parcel{
		Inlet: p.inlet, Kind: kind, Phase: e.phase, Step: e.graph.Steps(), At: e.graph.Clock.Now(), Timed: e.graph.Clock.Firing(),
		Event: e.dispatches.number, Changes: len(changes),
	}
	if failure != nil {
		parcel.Failure = sqlerr.From(failure)
	}
	f.Parcels, f.Changes = append(f.Parcels, parcel), append(f.Changes, changes...)
	return &f.Parcels[len(f.Parcels)-1]
}

// Receive implements flow.Sink.
func (p *publication) Receive(changes []table.Change, failure error) {
	p.add(changed, changes, failure)
}

// Skip implements flow.Skipper.
func (p *publication) Skip(cause error) { p.add(skipped, nil, cause) }

// GiveUp implements flow.Expendable.
func (p *publication) GiveUp(cause error) { p.stop(cause) }

// arrive passes on an event of p.stream. The merge gives each a step of its own.
func (p *publication) arrive(event value.Row) {
	p.add(changed, []table.Change{{Row: ownSlots(event), Weight: 1}}, nil)
}

func (p *publication) stop(cause error) {
	if p.detach(); errors.Is(cause, catalog.ErrStale) {
		p.add(outdated, nil, nil)
	} else {
		p.add(failed, nil, cause)
	}
}

func (p *publication) detach() {
	if delete(p.tap.shares, p.inlet); p.stream != nil {
		p.stream.arrivals = slices.DeleteFunc(p.stream.arrivals, func(other *publication) bool { return other == p })
	} else if p.kept != nil && p.tap.engine.broken == nil {
		p.kept.Detach()
	}
}

// outdateShares stops those that cannot run through a change of the catalog. The views that a share names are part of its
// plan, so replacing one is for the merge to notice.
func (e *Engine) outdateShares(before, after *catalog.Catalog) {
	upset := func(use catalog.Use) bool { return upsetUse(use, before.Relation(use.ID), after.Relation(use.ID)) }
	for _, t := range e.taps {
		t.next.lapsed = maps.Clone(e.lapsed)
		for _, p := range t.shares {
			if slices.ContainsFunc(p.uses, upset) || p.kept != nil && p.kept.Stranded() {
				p.stop(catalog.ErrStale)
			}
		}
	}
}
