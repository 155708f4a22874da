package engine

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A commit that changes what a kept query depends on suspends it first, and afterwards starts it anew.
// Its reader is sent the difference as one commit, or a message if the query no longer makes sense.

// promptRevivals is how many plain subscriptions that commit starts anew itself. So that thousands do not
// hold up writers, any more wait until they are read or swept, and their difference spans the commits meanwhile.
const promptRevivals = 64

// suspension is what a subscription has in place of a kept query.
type suspension struct {
	result  *flow.Result     // that the reader will have had
	catalog *catalog.Catalog // the last that it ran under
	bequest bequest
	timed   bool // it would miss events or timers if it waited
	leapt   bool // it has missed commits, and has no states
}

func (e *Engine) suspend(before, after *catalog.Catalog) []*subscription {
	permits := newReview(before, after)
	e.cutOff(permits)
	e.findLapsed(permits, false)
	e.suspendPortions(permits)
	suspended := e.upsetSubscriptions(before, after)
	for _, s := range suspended {
		s.suspend(before, true)
		if d := s.durable(); d != nil && d.relation.Kind == catalog.Rule { // another may succeed it
			e.bequests[d.relation.ID] = s.suspension.Load().bequest
		}
	}
	for _, was := range before.Relations() {
		if e.keptOf(was.ID) != nil && !was.Merged && e.redefined(was, before, after) {
			e.bequeath(was.ID, true)
		}
	}
	e.outdateShares(before, after)
	return suspended
}

// suspendWidened is suspend for the queries over a stream that has gained a column. They mean the same, and so have
// taken the commit's step. But they must hold whole events from now on, as they would after a restart.
func (e *Engine) suspendWidened(before, after *catalog.Catalog) (suspended []*subscription) {
	widened := widenedIn(after)
	if !slices.ContainsFunc(before.Relations(), widened) {
		return nil
	}
	for _, s := range e.subscriptions {
		if d := s.durable(); s.kept != nil && (d == nil || !d.relation.Merged) && slices.ContainsFunc(before.Under(s.Definition), widened) {
			suspended = append(suspended, s)
		}
	}
	slices.SortFunc(suspended, compareAges)
	for _, s := range suspended {
		s.suspend(before, false)
	}
	for _, was := range before.Relations() {
		if e.keptOf(was.ID) != nil && !was.Merged && slices.ContainsFunc(before.Under(was.Query), widened) {
			e.bequeath(was.ID, false)
		}
	}
	return suspended
}

// widenedIn returns a test for a stream that has more columns in a later catalog.
func widenedIn(after *catalog.Catalog) func(*catalog.Relation) bool {
	return func(was *catalog.Relation) bool {
		is := after.Relation(was.ID)
		return was.Kind == catalog.Stream && is != nil && len(is.Columns) > len(was.Columns)
	}
}

func (s *subscription) suspend(under *catalog.Catalog, replaced bool) {
	s.suspension.Store(&suspension{
		result: s.kept.Result(), catalog: under, timed: s.kept.Timed(),
		bequest: bequest{states: s.kept.Save(), replaced: replaced},
	})
	s.kept.Detach()
	s.kept = nil
}

func compareAges(a, b *subscription) int { return cmp.Compare(a.number, b.number) }

// upsetSubscriptions returns, oldest first, those that cannot run through a change of the catalog. It does
// not look at those whose relations are left alone or only added to, however many there are.
func (e *Engine) upsetSubscriptions(before, after *catalog.Catalog) (found []*subscription) {
	for _, d := range e.durables {
		if !d.relation.Merged && e.redefined(d.relation, before, after) {
			found = append(found, &d.subscription)
		}
	}
	for id, users := range e.users {
		r := before.Relation(id)
		if r == nil || !e.upset(&catalog.Definition{Uses: []catalog.Use{wholeUse(r)}}, before, after) {
			continue
		}
		for s := range users {
			if s.kept != nil && e.upset(s.Definition, before, after) {
				found = append(found, s)
			}
		}
	}
	slices.SortFunc(found, compareAges)
	return slices.Compact(found)
}

// wholeUse is a use of every column of a relation.
func wholeUse(r *catalog.Relation) catalog.Use {
	use := catalog.Use{ID: r.ID}
	for slot, c := range r.Columns {
		if c.Name != "" {
			use.Read = append(use.Read, slot)
		}
	}
	return use
}

// redefined reports whether a named query is dropped, replaced or upset. A rule also follows the
// columns of its target.
func (e *Engine) redefined(was *catalog.Relation, before, after *catalog.Catalog) bool {
	is := after.Relation(was.ID)
	return is == nil || e.lapsed[was.ID] || !is.Query.Equal(was.Query) || is.Trigger != was.Trigger || is.Target != was.Target ||
		before.Relation(was.Target) != after.Relation(was.Target) || e.upset(was.Query, before, after)
}

// reviveSome revives the durable subscriptions, whose queues are logged state, those that cannot wait, and the oldest
// of the others.
func (e *Engine) reviveSome(suspended []*subscription) {
	for i, s := range suspended {
		if i < promptRevivals || s.durable() != nil || s.listens || s.suspension.Load().timed {
			e.revive(s)
		} else {
			e.suspended = append(e.suspended, s)
		}
	}
}

// reviveNow revives a subscription between commits.
func (e *Engine) reviveNow(s *subscription) {
	if s.suspension.Load() != nil {
		_ = e.locked(func() error { // a bug ends the feed, which tells the reader
			e.stepped = time.Time{}
			e.revive(s)
			e.advance(e.clock)
			e.rest()
			return nil
		})
	}
}

// revive starts a subscription anew, if it is still suspended.
func (e *Engine) revive(s *subscription) {
	was := s.suspension.Load()
	if was == nil || s.durable() == nil && e.awaitsAdoption(s.Definition) {
		return
	}
	q, err := e.prepareAgain(s, was.catalog)
	if g := s.gathering; g != nil && err == nil {
		if err = g.failure; err == nil && !g.ready() { // see noteStarted
			return
		}
		g.merge = nil
	}
	defer s.suspension.Store(nil) // last, so that a reader that finds none finds the difference
	d := s.durable()
	lapsed := d != nil && e.lapsed[d.relation.ID]
	if lapsed {
		was.bequest = bequest{}
	}
	var result *flow.Result
	if err == nil && was.leapt && q.Remembers() {
		err = errLeapt
	} else if err == nil {
		s.kept, result, err = e.start(q, s.sink, d != nil, was.bequest.statesFor(q))
	}
	if err != nil {
		s.feed.End(err)
		e.unsubscribe(s)
		return
	}
	shape := &feed.Shape{Width: len(s.Fields), Key: q.Key()}
	s.shape = s.shape.Merge(shape)
	switch {
	case lapsed && !q.Events(): // its queue has rows that it may no longer see
		d.mourn()
		d.begin(result, true)
		d.schedule()
	case d != nil:
		d.Receive(difference(was.result, result), result.Failure)
	default:
		e.stand(s, q.Grounds)
		s.feed.Defer(s.step(nil, result.Failure), func() []table.Change { return difference(was.result, result) })
	}
	s.shape = shape
}

// difference returns the changes that turn one result into another. It reads them side by side, so that the rows which
// they share need not all be in memory at once.
func difference(from, to *flow.Result) []table.Change {
	var net table.Net
	next, stop := iter.Pull(rowsOf(to))
	defer stop()
	add := func() bool {
		row, more := next()
		if more {
			net.Add(table.Change{Row: row, Weight: 1})
		}
		return more
	}
	for row := range rowsOf(from) {
		net.Add(table.Change{Row: row, Weight: -1})
		add()
	}
	for add() {
	}
	return net.Changes()
}

func errEnded(format string, args ...any) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the subscription has ended: "+format, args...)
}

func (e *Engine) prepareAgain(s *subscription, before *catalog.Catalog) (*flow.Query, error) {
	if d := s.durable(); d != nil && e.Catalog().Relation(d.relation.ID) == nil {
		if acknowledged, last := d.queue.Progress(); d.relation.Kind == catalog.Rule && acknowledged < last {
			d.Skip(errUnwritten)
		}
		d.mourn()
		return nil, errEnded("%q was dropped", d.relation.Name)
	}
	if d := s.durable(); d != nil && d.relation.Kind == catalog.Rule {
		q, fields, err := e.prepareKept(d.relation)
		s.Fields = fields
		return q, err
	}
	for _, use := range s.Definition.Uses {
		is := e.Catalog().Relation(use.ID)
		if is == nil {
			was := before.Relation(use.ID)
			return nil, errEnded("%s %q was dropped", was.Kind, was.Name)
		}
		for _, slot := range use.Read {
			if slot >= len(is.Columns) || is.Columns[slot].Name == "" {
				return nil, errEnded("column %q of %q was dropped", use.Columns[slot], is.Name)
			}
		}
	}
	prepare := s.prepare
	if d := s.durable(); d != nil {
		prepare = func(*catalog.Catalog) (*flow.Query, []value.Field, error) { return e.prepareKept(d.relation) }
	} else if s.gathering != nil {
		prepare = s.regather
	}
	q, fields, err := prepare(e.Catalog())
	if err != nil {
		ended := sqlerr.From(errEnded("%s", sqlerr.From(err).Message))
		if sqlerr.Is(err, sqlerr.InsufficientPrivilege) {
			ended.Code = sqlerr.InsufficientPrivilege
		}
		return nil, ended
	}
	if !value.SameTypes(fields, s.Fields) {
		return nil, errEnded("the types of its columns have changed")
	}
	if q.Events() != s.feed.Events() {
		return nil, errEnded("it has changed between events and a relation")
	}
	return q, nil
}
