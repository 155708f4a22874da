package engine

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/expr"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// merges is an engine's part in Merged queries.
type merges struct {
	portions    map[catalog.ID]*portion
	legacies    map[catalog.ID]bequest // the bequests of those
	pressing    map[catalog.ID]bool    // the relations under those that press
	dispatches  dispatches
	onlyMerged  atomic.Bool // some relation is
	timedShares atomic.Bool // some that are merged in order have machines

	// In partition 0:
	junctions   map[catalog.ID]*junction
	intakeCount catalog.ID                      // so far
	collected   Cut                             // the position of each partition
	adopted     atomic.Pointer[catalog.Catalog] // that the merges are under, unless that is the present one
	leap        atomic.Int64                    // that is yet to be made, or 0
	recalling   map[catalog.ID]bool             // during an adoption: the intakes that are new
	blamed      *Event                          // that a share has left out, while its merge is being told
}

func (m *merges) forget() {
	m.portions, m.legacies, m.pressing = map[catalog.ID]*portion{}, map[catalog.ID]bequest{}, map[catalog.ID]bool{}
	m.junctions, m.intakeCount, m.collected = map[catalog.ID]*junction{}, 0, nil
	m.adopted.Store(nil)
	m.leap.Store(0)
	m.dispatches.trim(math.MaxUint64)
}

// junction is where the shares of a Merged query meet, in partition 0. Its merge is kept there as any named query is.
type junction struct {
	plan    *split.Plan
	intakes []*intake // by share
}

// intake is a table or a stream that no catalog has, in which a merge finds what a share has given.
type intake struct {
	*stored
	share  *split.Share
	faults []Output // of the partitions in which that is failing, oldest first
}

// firstIntakeID is above that of any relation, and below those of a node's inlets.
const firstIntakeID catalog.ID = 1 << 30

// heirs returns what names the inlets of a query that takes over from j, which may be nil. One that is as before keeps its
// ID, and so its contents and the state of the machines above it. The others are numbered from next on.
func (j *junction) heirs(replaced bool, next *catalog.ID) func(int, *split.Share) catalog.ID {
	return func(number int, share *split.Share) catalog.ID {
		for i := 0; j != nil && i < len(j.intakes); i++ {
			was := j.intakes[i].share
			if share.Query.Events() && was.Query.Events() && (!replaced && i == number || replaced && was.Query.Same(share.Query)) ||
				was.Query.Same(share.Query) && was.Query.Width() == share.Query.Width() {
				return was.Inlet.ID
			}
		}
		*next++
		return firstIntakeID + *next
	}
}

// join makes the junction of a query, out of what it can use of another, which may be nil.
func (e *Engine) join(r *catalog.Relation, was *junction, name func(int, *split.Share) catalog.ID) error {
	plan, err := splitNamed(e.mergeCatalog(), r, name)
	if err != nil {
		return err
	}
	j := &junction{plan: plan}
	for _, share := range plan.Shares {
		if err := e.define(&catalog.Change{Put: []*catalog.Relation{share.Inlet}}, e.mergeCatalog()); err != nil {
			return err
		}
		in := &intake{stored: e.tables[share.Inlet.ID], share: share}
		if old := was.intake(share.Inlet.ID); old != nil {
			in.faults = old.faults
		}
		j.intakes = append(j.intakes, in)
	}
	e.junctions[r.ID] = j
	return nil
}

// intake may be called on nil.
func (j *junction) intake(id catalog.ID) *intake {
	for i := 0; j != nil && i < len(j.intakes); i++ {
		if j.intakes[i].relation.ID == id {
			return j.intakes[i]
		}
	}
	return nil
}

// intakes returns all, by query.
func (e *Engine) intakes() (all []*intake) {
	for _, id := range slices.Sorted(maps.Keys(e.junctions)) {
		all = append(all, e.junctions[id].intakes...)
	}
	return all
}

// absorb takes a turn of a collection, moment by moment: the changes as one step, and then each event as one.
func (e *Engine) absorb(outputs []Output) error {
	for len(outputs) > 0 {
		now, changes := outputs[0].Moment, 0
		if e.clock < now.At && now.At <= e.leap.Load() {
			e.advance(now.At)
		}
		for changes < len(outputs) && outputs[changes].Moment == now && outputs[changes].Kind < shareOccurred {
			changes++
		}
		if changes == 0 {
			e.absorbEvent(&outputs[0])
		} else if err := e.absorbChanges(outputs[:changes]); err != nil {
			return err
		}
		e.relay()
		e.settle()
		outputs = outputs[max(1, changes):]
	}
	return nil
}

func (e *Engine) intakeOf(o *Output) *intake { return e.junctions[o.Query].intakes[o.Share] }

func (e *Engine) absorbEvent(o *Output) {
	in := e.intakeOf(o)
	if o.Kind == shareSkipped {
		e.skipFor(in, o.Row)
	}
	for range o.Weight {
		e.send(e.streams[in.relation.ID], in.event(o.Row), 0)
	}
}

func (e *Engine) absorbChanges(outputs []Output) error {
	for len(outputs) > 0 {
		first, count := &outputs[0], 1
		for count < len(outputs) && outputs[count].sameSource(first) {
			count++
		}
		if err := e.absorbRun(e.intakeOf(first), outputs[:count]); err != nil {
			return err
		}
		outputs = outputs[count:]
	}
	e.step()
	e.graph.Step(nil) // for faults that came with no change
	return nil
}

func (o *Output) sameSource(other *Output) bool {
	return o.Kind == other.Kind && o.Query == other.Query && o.Share == other.Share && o.Partition == other.Partition
}

// event does not say which partition it is from, in a slot that its stream may come to have a column for.
func (in *intake) event(row value.Row) value.Row {
	var room [16]value.Value
	return value.Pack(row.AppendValues(room[:catalog.FirstEventSlot])...)
}

// absorbRun takes outputs of one kind, from a share in one partition.
func (e *Engine) absorbRun(in *intake, run []Output) error {
	last, s := run[len(run)-1], e.streams[in.relation.ID]
	switch partition := int(last.Partition); {
	case last.Kind == shareStarted:
		if e.noteFault(in, last); s == nil {
			return e.write(in.stored, in.share.Clear(partition, in.rows))
		}
	case last.Kind == shareChanged:
		changes := make([]table.Change, len(run))
		for i, o := range run {
			changes[i] = table.Change{Row: o.Row, Weight: int(o.Weight)}
		}
		return e.write(in.stored, in.share.Writes(nil, partition, changes, in.rows))
	case last.Kind == shareFailed:
		e.noteFault(in, last)
	case last.Kind == shareRecalled && e.recalling[s.relation.ID]:
		for _, o := range run {
			e.retain(s, in.event(o.Row), o.At)
			s.watermark = max(s.watermark, o.At-s.relation.Timing.Lateness.Microseconds())
		}
	}
	return nil
}

// noteFault has the merge fail while any partition's share does.
func (e *Engine) noteFault(in *intake, o Output) {
	had := len(in.faults) > 0
	if in.faults = slices.DeleteFunc(in.faults, func(f Output) bool { return f.Partition == o.Partition }); o.Row != "" {
		in.faults = append(in.faults, o)
	}
	var cause error
	if len(in.faults) > 0 {
		cause = expr.ErrorOf(in.faults[0].Row)
	} else if !had {
		return
	}
	if s := e.streams[in.relation.ID]; s != nil {
		e.step()
		e.graph.Stop(s.relation.ID, cause, e.timelinesOf(s))
	} else {
		e.graph.Fail(in.relation.ID, cause)
	}
}

// skipFor tells a merge of an event that its share has left out.
func (e *Engine) skipFor(in *intake, skipped value.Row) {
	e.blamed = &Event{Stream: catalog.ID(skipped.Get(1).Int()), Row: skipped.Get(2).List()}
	e.graph.Skip(in.relation.ID, expr.ErrorOf(skipped.Get(0).List()))
	e.blamed = nil
}

// halted may be called on nil.
func (j *junction) halted() bool {
	return j != nil && slices.ContainsFunc(j.intakes, func(in *intake) bool {
		return slices.ContainsFunc(in.faults, func(f Output) bool { return f.Weight != 0 })
	})
}

// A change of the catalog reaches the partitions after partition 0, and what they have dispatched until then is for the
// merges as they were. So those go on under the old catalog, up to the collection that has the change. There can be no
// other change meanwhile.

// Adopting reports whether the merges have yet to get to the latest change of the catalog.
func (e *Engine) Adopting() bool { return e.adopted.Load() != nil }

// HasOnlyMerged reports whether any relation is such.
func (e *Engine) HasOnlyMerged() bool { return e.onlyMerged.Load() }

func (e *Engine) mergeCatalog() *catalog.Catalog { return cmp.Or(e.adopted.Load(), e.Catalog()) }

// named returns a named query, even a merge that has been dropped and has yet to adopt that.
func (e *Engine) named(id catalog.ID) *catalog.Relation {
	return cmp.Or(e.Catalog().Relation(id), e.mergeCatalog().Relation(id))
}

// awaitsAdoption reports whether a plain subscription reads a merge that may not be as it expects.
func (e *Engine) awaitsAdoption(d *catalog.Definition) bool {
	return e.Adopting() && slices.ContainsFunc(e.Catalog().Under(d), (*catalog.Relation).OnlyMerged)
}

// adoptChange brings the merges into line with the catalog. It is given what the shares that have been started say.
func (e *Engine) adoptChange(starts []Output) error {
	before, after := e.adopted.Swap(nil), e.Catalog()
	e.findLapsed(newReview(before, after), true)
	replaced := map[catalog.ID]bool{} // has all that are outdated
	for _, was := range before.Relations() {
		if was.Merged {
			if outdated, anew := e.outdated(was, before, after); outdated {
				replaced[was.ID] = anew
			}
		}
	}
	suspended := e.suspendMerges(before, replaced)
	e.outdateShares(after, after)
	e.signalCut()
	if err := e.rejoin(replaced); err != nil {
		return err
	}
	if err := e.absorbChanges(starts); err != nil {
		return err
	}
	e.recalling = nil
	if err := e.keepNamed(before, after, true); err != nil {
		return err
	}
	e.reviveSome(suspended)
	e.finishKeeping()
	e.relay()
	e.advance(e.clock)
	return nil
}

// suspendMerges stops some, and the plain subscriptions that read them. It also returns those that have been waiting.
func (e *Engine) suspendMerges(before *catalog.Catalog, replaced map[catalog.ID]bool) (suspended []*subscription) {
	stops := func(r *catalog.Relation) bool { _, found := replaced[r.ID]; return found }
	breaks := func(r *catalog.Relation) bool { return r.OnlyMerged() && stops(r) }
	for _, s := range e.subscriptions {
		switch d := s.durable(); {
		case s.suspension.Load() != nil:
		case d != nil && stops(d.relation):
			if s.suspend(before, replaced[d.relation.ID]); d.relation.Kind == catalog.Rule {
				e.bequests[d.relation.ID] = s.suspension.Load().bequest
			}
		case d == nil && len(replaced) > 0 && slices.ContainsFunc(before.Under(s.Definition), breaks):
			s.suspend(before, true)
		default:
			continue
		}
		suspended = append(suspended, s)
	}
	slices.SortFunc(suspended, compareAges)
	for _, id := range slices.Sorted(maps.Keys(replaced)) {
		if e.keptOf(id) != nil {
			e.bequeath(id, replaced[id])
		}
	}
	return suspended
}

// rejoin makes the junctions that are new or outdated, and drops what is left of the old ones.
func (e *Engine) rejoin(replaced map[catalog.ID]bool) error {
	old, lastID := map[catalog.ID]*junction{}, firstIntakeID+e.intakeCount
	for id := range replaced {
		old[id] = e.junctions[id]
		if delete(e.junctions, id); e.Catalog().Relation(id) == nil {
			e.drop(id)
		}
	}
	for _, r := range e.Catalog().Relations() {
		if r.Merged && e.junctions[r.ID] == nil {
			was := cmp.Or(old[r.ID], old[r.Succeeds])
			if e.lapsed[r.ID] {
				was = nil
			}
			if err := e.join(r, was, was.heirs(replaced[r.ID] || old[r.ID] == nil, &e.intakeCount)); err != nil {
				return err
			}
		}
	}
	used := map[catalog.ID]bool{}
	e.recalling = map[catalog.ID]bool{}
	for _, in := range e.intakes() {
		used[in.relation.ID], e.recalling[in.relation.ID] = true, in.relation.ID > lastID
	}
	for id := range e.tables {
		if id >= firstIntakeID && !used[id] {
			e.graph.Withdraw(id)
			e.drop(id)
		}
	}
	return nil
}

// prepareKept is PrepareNamed for what this engine keeps of a query, which is only the merge if it has one.
func (e *Engine) prepareKept(r *catalog.Relation) (*flow.Query, []value.Field, error) {
	if j := e.junctions[r.ID]; j != nil {
		return j.plan.Query, j.plan.Merge.Fields, nil
	}
	return PrepareNamed(e.Catalog(), r)
}

// DiscardsMerged is Discards for a Merged query and its heir under another catalog. What the machines of its shares hold
// is known only in the partitions, so for those it gives no count.
func (e *Engine) DiscardsMerged(id catalog.ID, c *catalog.Catalog, heir *catalog.Relation) ([]flow.Holding, error) {
	e.mu.RLock()
	j, next := e.junctions[id], e.intakeCount
	e.mu.RUnlock()
	plan, err := splitNamed(c, heir, j.heirs(true, &next))
	if err != nil || j == nil {
		return nil, err
	}
	lost := e.Discards(id, plan.Query)
	heirs := make([]*flow.Query, len(plan.Shares))
	for i, share := range plan.Shares {
		heirs[i] = share.Query
	}
	for _, share := range j.plan.Shares {
		lost = append(lost, share.Query.Forsaken(heirs)...)
	}
	return lost, nil
}
