package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A node's merge is an engine with no log. Its commits are frames, its only relations are inlets, and its catalog is that
// of partition 0 as of the last frame. Its subscriptions are ordinary ones.

// merging is what only such an engine has.
type merging struct {
	inlets    map[catalog.ID]*inlet
	shared    map[inletKey]*inlet
	pools     map[string]*pool // by likeness
	left      []*inlet         // see purge
	lastInlet catalog.ID
	orders    []Order
	unheard   []catalog.ID // the streams that are cut off

	// Scratch.
	pieces  []piece
	written []*pool
	writes  []table.Write
	changes []flow.TableChanges
}

// subscribers is what partition 0 and the merge have in common, so that to users they are one.
type subscribers struct {
	// Outbox is filled by commits, and left to the engine's user to deliver.
	Outbox feed.Outbox

	subscribed, errorCount atomic.Uint64 // so far

	counting sync.Mutex
	byLogin  map[catalog.RoleID]int // the sizes of permitted
}

// count adds to the subscriptions of a session user, and returns their number.
func (s *subscribers) count(login catalog.RoleID, more int) int {
	s.counting.Lock()
	defer s.counting.Unlock()
	total := s.byLogin[login] + more
	if s.byLogin[login] = total; total == 0 {
		delete(s.byLogin, login)
	}
	return total
}

// NewMerge returns the merge for partition 0's engine. Alarm is told, under the lock, when Wake has become earlier or there
// are Orders.
func (e *Engine) NewMerge(alarm func()) *Engine {
	config := e.config
	config.Instance, config.Alarm = ^config.Instance, alarm
	m := New(config)
	m.subscribers, m.inlets, m.shared = e.subscribers, map[catalog.ID]*inlet{}, map[inletKey]*inlet{}
	m.pools = map[string]*pool{}
	e.merge.Store(m)
	return m
}

// withMerge returns what gives the rows of a system view for both engines.
func withMerge(rows func(*Engine) []value.Row) func(*Engine) []value.Row {
	return func(e *Engine) []value.Row {
		all := rows(e)
		if m := e.merge.Load(); m != nil {
			all = append(all, rows(m)...)
			slices.SortStableFunc(all, func(a, b value.Row) int { return value.Compare(a.Get(0), b.Get(0)) })
		}
		return all
	}
}

// piece is a parcel with all that is known of it.
type piece struct {
	*Parcel
	inlet     *inlet
	partition int
	changes   []table.Change
	leading   bool // it is of timers, and nothing else in its partition came before it at that instant
}

// Merge applies some loaded frames, each from another partition, as one commit. It then moves the clock to a time, unless
// it is there already.
func (e *Engine) Merge(frames []*Frame, clock int64) error {
	return e.locked(func() error {
		e.position, e.stepped = e.position+1, time.Time{}
		e.graph.NextEpoch()
		if err := e.purge(); err != nil {
			return err
		}
		before, after, suspended := e.Catalog(), e.Catalog(), []*subscription(nil)
		for _, f := range frames {
			if clock, suspended = max(clock, f.Clock), e.unpack(f, suspended); f.Partition == 0 {
				after = f.catalog
				maps.Copy(e.lapsed, f.lapsed)
				e.hear(f)
			}
		}
		if len(frames) > 1 {
			e.interleave(clock)
		}
		redefined := after != before || len(e.lapsed) > 0
		rest, err := e.replay(e.pieces, beforeWrites)
		if redefined {
			suspended = append(suspended, e.suspend(before, after)...)
		}
		if err == nil {
			rest, err = e.replay(rest, inWrites)
		}
		if redefined {
			e.adopt(after)
		}
		e.reviveAll(suspended)
		if err == nil {
			_, err = e.replay(rest, afterWrites)
		}
		clear(e.pieces)
		if e.pieces = e.pieces[:0]; cap(e.pieces) > reusedChanges {
			e.pieces = nil
		}
		e.advance(clock)
		return cmp.Or(err, e.finish(nil))
	})
}

// hear is noteOutages for a frame of partition 0.
func (e *Engine) hear(f *Frame) {
	if f.hearing == nil {
		return
	}
	e.unheard = f.hearing.cutOff
	for _, in := range e.inlets {
		if s, of := in.stream, in.share.Arrivals; of != nil && f.hearing.outage {
			s.hear(e.clock)
			s.heard, s.cutOff = max(e.clock, f.Clock), slices.Contains(e.unheard, of.ID)
		} else if of != nil && s.cutOff != slices.Contains(e.unheard, of.ID) {
			s.hear(e.clock)
			s.cutOff = !s.cutOff
		}
	}
}

// unpack lists the pieces of a frame, and breaks the inlets whose shares have stopped.
func (e *Engine) unpack(f *Frame, suspended []*subscription) []*subscription {
	changes, busy := f.Changes, never
	for i := range f.Parcels {
		p := piece{Parcel: &f.Parcels[i], inlet: e.inlets[f.Parcels[i].Inlet], partition: f.Partition}
		if p.changes, changes = changes[:p.Changes], changes[p.Changes:]; !p.Timed {
			busy = p.At
		}
		switch p.leading = p.Timed && p.At != busy; {
		case p.inlet == nil || p.inlet.broken:
		case p.Kind == outdated:
			suspended = e.breakInlet(p.inlet, errRecut, nil, suspended)
		case p.Kind == failed || p.Failure != nil && p.inlet.likeness != "":
			suspended = e.breakInlet(p.inlet, nil, p.Failure, suspended)
		default:
			e.pieces = append(e.pieces, p)
		}
	}
	return suspended
}

// interleave puts the pieces of a transaction across partitions in the order that they would have had in one. Each
// partition reads the wall clock for itself, so its events are taken to have the latest time of any.
func (e *Engine) interleave(clock int64) {
	for _, p := range e.pieces {
		if p.Phase == afterWrites && !e.config.ManualClock {
			p.At = clock
		}
	}
	slices.SortStableFunc(e.pieces, func(a, b piece) int {
		return cmp.Or(cmp.Compare(a.Phase, b.Phase), cmp.Compare(a.At, b.At),
			cmp.Compare(value.Boolean(b.leading).Int(), value.Boolean(a.leading).Int()), cmp.Compare(a.Event, b.Event))
	})
}

// together reports whether two pieces are of one step here. So are all of a transaction's writes, and all timers of an instant.
func (p *piece) together(q *piece) bool {
	return p.Phase == q.Phase &&
		(p.Phase == inWrites || p.leading && q.leading && p.At == q.At || p.partition == q.partition && p.Step == q.Step && p.At == q.At)
}

// replay takes the steps of one phase, and returns the pieces that follow.
func (e *Engine) replay(pieces []piece, of phase) (rest []piece, err error) {
	for len(pieces) > 0 && pieces[0].Phase == of && err == nil {
		n := 1
		for n < len(pieces) && pieces[0].together(&pieces[n]) {
			n++
		}
		err, pieces = e.takeStep(pieces[:n]), pieces[n:]
	}
	return pieces, err
}

// takeStep passes on the changes to tables as one step, and then each event as one.
func (e *Engine) takeStep(pieces []piece) error {
	last := pieces[len(pieces)-1]
	if last.Timed {
		e.advance(last.At - 1)
	} else if last.Kind != started {
		e.advance(last.At)
	}
	for _, p := range pieces {
		if !p.inlet.broken && p.inlet.stream == nil && p.Kind != skipped {
			if err := e.writeInlet(p); err != nil {
				return err
			}
		}
	}
	if changes := e.netOfInlets(); last.Timed {
		e.clock = max(e.clock, last.At)
		e.graph.Fire(last.At, changes)
	} else {
		e.graph.Step(changes)
	}
	clear(e.changes)
	e.settle()
	for _, p := range pieces {
		if p.inlet.broken {
			continue
		} else if p.Kind == skipped {
			e.graph.Skip(p.Inlet, p.Failure)
		} else if p.inlet.stream != nil {
			e.sendToInlet(p)
		}
		if p.Kind == started {
			e.noteStarted(p.inlet)
		}
	}
	return nil
}

func (e *Engine) writeInlet(p piece) error {
	in := p.inlet
	if failure, news := in.failure(p); news {
		e.graph.Fail(p.Inlet, failure)
	}
	writes := in.share.Writes(e.writes[:0], p.partition, p.changes, in.rows)
	if in.likeness != "" {
		split.Tag(writes, int64(in.id))
	}
	err := e.write(in.stored, writes)
	if clear(writes); cap(writes) <= reusedChanges {
		e.writes = writes
	}
	for _, t := range e.changed.tables { // which is searched, and so is not for thousands of tables
		if in.parcels++; in.parcels == 1 {
			e.written = append(e.written, in.pool)
		}
		in.changes = append(in.changes, t.Changes...)
	}
	e.changed.reset()
	return err
}

// netOfInlets returns what has been written since the last call.
func (e *Engine) netOfInlets() []flow.TableChanges {
	e.changes = e.changes[:0]
	for _, p := range e.written {
		if p.parcels > 1 {
			var net table.Net
			net.Add(p.changes...)
			p.changes = net.Changes()
		}
		e.changes = append(e.changes, flow.TableChanges{ID: p.relation.ID, Changes: p.changes})
		p.changes, p.parcels = nil, 0
	}
	clear(e.written)
	e.written = e.written[:0]
	return e.changes
}

// failure notes that of a piece, and returns that of the first partition that has any, if it may have changed.
func (in *inlet) failure(p piece) (first error, news bool) {
	if p.Failure == nil && in.failures[p.partition] == nil {
		return nil, false
	} else if in.failures == nil {
		in.failures = map[int]error{}
	}
	if delete(in.failures, p.partition); p.Failure != nil {
		in.failures[p.partition] = p.Failure
	}
	for _, partition := range in.partitions {
		first = cmp.Or(first, in.failures[partition])
	}
	return first, true
}

func (e *Engine) sendToInlet(p piece) {
	in, s := p.inlet, p.inlet.stream
	for _, c := range p.changes {
		if p.Kind == started {
			e.retain(s, in.share.Event(p.partition, c.Row.Get(1).List()), c.Row.Get(0).Int())
			continue
		}
		for event := in.share.Event(p.partition, c.Row); c.Weight > 0; c.Weight-- {
			e.send(s, event, 0)
			e.settle()
		}
	}
	if p.Kind == started && in.share.Arrivals != nil {
		s.watermark = max(s.watermark, p.At)
	}
	if failure, news := in.failure(p); news {
		e.graph.Stop(p.Inlet, failure, e.timelinesOf(s))
	}
}

// noteStarted revives the subscriptions that were waiting only for one more partition to start a share.
func (e *Engine) noteStarted(in *inlet) {
	err := e.config.Room()
	var waiting []*subscription
	if in.awaited--; err != nil {
		waiting = e.breakInlet(in, nil, err, nil)
	} else if in.awaited == 0 {
		for g := range in.users {
			if g.subscription != nil && g.ready() {
				waiting = append(waiting, g.subscription)
			}
		}
	}
	slices.SortFunc(waiting, compareAges)
	for _, s := range waiting {
		e.revive(s)
	}
}

// adopt moves on to another catalog.
func (e *Engine) adopt(c *catalog.Catalog) {
	e.catalog.Store(c)
	clear(e.lapsed)
	for _, in := range e.inlets {
		if in.stream != nil {
			e.retime(in)
		}
	}
}

// reviveAll is reviveSome for a list in any order, of which some may have ended.
func (e *Engine) reviveAll(suspended []*subscription) {
	if len(suspended) > 0 {
		slices.SortFunc(suspended, compareAges)
		e.reviveSome(slices.DeleteFunc(slices.Compact(suspended), func(s *subscription) bool { return s.suspension.Load() == nil }))
	}
}

// Lose says that there will be no more frames from the taps of some partitions. Their shares are started anew, and replace
// what the inlets have. A subscription that would miss events by that ends.
func (e *Engine) Lose(partitions []int, cause error) error {
	gap := sqlerr.New(sqlerr.ObjectNotInPrerequisiteState,
		"the subscription has ended: events or the state of windows were lost with the copy of partition %d that it read", partitions[0]).
		WithDetail("%s.", sqlerr.From(cause).Message).
		WithHint("Use CREATE SUBSCRIPTION, which keeps them through failures and moves.")
	return e.locked(func() error {
		e.stepped = time.Time{}
		var suspended []*subscription
		for _, in := range e.inlets {
			if slices.ContainsFunc(in.partitions, func(p int) bool { return slices.Contains(partitions, p) }) {
				suspended = e.breakInlet(in, gap, nil, suspended)
			}
		}
		e.reviveAll(suspended)
		e.advance(e.clock)
		return e.finish(nil)
	})
}
