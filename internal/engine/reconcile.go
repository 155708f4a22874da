package engine

import (
	"reflect"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
)

// Reconcile brings the engines of all partitions, in order, into line with partition 0's. After a forced recovery each log
// ends where it happens to: a partition may lack decisions that partition 0 has made, or have followed some that it has not.
// Rows stay as they are. What this does is in no log, so each engine needs a checkpoint.
func Reconcile(engines []*Engine) error {
	home, last := engines[0], new(catalog.Change)
	for _, e := range engines[1:] {
		if err := e.followWhatItCan(home); err != nil {
			return err
		}
		if err := e.Apply(&Commit{Clock: home.Clock(), Steps: []Step{{Catalog: changeBetween(e.Catalog(), home.Catalog())}}}); err != nil {
			return err
		}
		last.Version = max(last.Version, e.Catalog().Version()) // none can go back
	}
	for _, e := range engines {
		followed, collected, adopting := home.Cut().Of(e.Partition()), home.Collected(e.Partition()), home.Adopting()
		if err := e.locked(func() error {
			if e.catalog.Store(e.Catalog().With(last)); e != home {
				e.cut = e.cut.with(e.Partition(), followed)
				clear(e.prepared)
			}
			e.restate(collected, adopting)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) followWhatItCan(home *Engine) error {
	decided, _ := home.Decided(e.Partition(), e.Cut().Of(e.Partition()))
	for _, txn := range decided {
		if !slices.ContainsFunc(e.Prepared(), func(p *Pact) bool { return p.Txn == txn }) {
			break
		}
		if err := e.Apply(&Commit{Steps: []Step{{Pact: &Pact{Stage: Follow, Txn: txn}}}}); err != nil {
			return err
		}
	}
	return nil
}

// changeBetween returns what gives one catalog the definitions of another, or nil if it has them.
func changeBetween(from, to *catalog.Catalog) *catalog.Change {
	if from.Version() == to.Version() {
		return nil
	}
	change := to.Contents()
	change.DropSchemas = from.Schemas()
	change.Put = slices.DeleteFunc(change.Put, func(r *catalog.Relation) bool { return reflect.DeepEqual(r, from.Relation(r.ID)) })
	for _, r := range from.Relations() {
		if to.Relation(r.ID) == nil {
			change.Drop = append(change.Drop, r.ID)
		}
	}
	for _, role := range from.Roles() {
		if !slices.ContainsFunc(to.Roles(), func(r *catalog.Role) bool { return r.ID == role.ID }) {
			change.DropRoles = append(change.DropRoles, role.ID)
		}
	}
	return change
}

// restate replaces what is waiting to be collected with all that each share has, and the events that were waiting. What
// partition 0 has collected may be more than this partition remembers giving, or less than it has kept.
func (e *Engine) restate(collected uint64, adopting bool) {
	q := &e.dispatches
	waiting := q.after(collected)
	q.queue, q.bytes, q.txn, e.position = nil, 0, 0, max(e.position, collected)+1
	for _, r := range e.Catalog().Relations() {
		p := e.portions[r.ID]
		if p == nil {
			continue
		}
		usual := p.manner
		if adopting {
			p.manner = atChange
		}
		for _, o := range p.outlets {
			if o.fault = ""; !o.events {
				o.begin(o.kept.Result(), false)
			}
		}
		p.manner = usual
	}
	e.dispatch()
	for _, d := range waiting {
		if d.Version == e.Catalog().Version() {
			e.position++
			q.open[inOrder] = slices.DeleteFunc(slices.Clone(d.Outputs), func(o Output) bool { return o.Kind < shareOccurred })
			e.dispatch()
		}
	}
}
