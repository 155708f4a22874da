package engine

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/feed"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/table"
	"github.com/heddledb/heddle/internal/value"
)

// A commit that changes what a kept query depends on suspends it first, and afterwards starts it anew.
// Its reader is sent the difference as one commit, or a message if the query no longer makes sense.

type suspension struct {
	*subscription
	result *flow.Result // that the reader will have had
}

func (e *Engine) suspend(before, after *catalog.Catalog) (suspended []suspension) {
	e.suspendViews(before, after)
	for _, s := range e.upsetSubscriptions(before, after) {
		suspended = append(suspended, suspension{s, s.kept.Result()})
		s.kept.Detach()
		s.kept = nil
	}
	return suspended
}

// upsetSubscriptions returns, oldest first, those that cannot run through a change of the catalog. It does
// not look at those whose relations are left alone or only added to, however many there are.
func (e *Engine) upsetSubscriptions(before, after *catalog.Catalog) (found []*subscription) {
	for _, d := range e.durables {
		if redefined(d.relation, before, after) {
			found = append(found, &d.subscription)
		}
	}
	for id, users := range e.users {
		r := before.Relation(id)
		if !upset(&catalog.Definition{Uses: []catalog.Use{wholeUse(r)}}, before, after) {
			continue
		}
		for s := range users {
			if upset(s.Definition, before, after) {
				found = append(found, s)
			}
		}
	}
	slices.SortFunc(found, func(a, b *subscription) int { return cmp.Compare(a.number, b.number) })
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

// redefined reports whether a view or a durable subscription is dropped, replaced or upset.
func redefined(was *catalog.Relation, before, after *catalog.Catalog) bool {
	is := after.Relation(was.ID)
	return is == nil || !is.Query.Equal(was.Query) || upset(was.Query, before, after)
}

func (e *Engine) revive(suspended []suspension, before *catalog.Catalog) {
	for _, s := range suspended {
		q, err := e.prepareAgain(s.subscription, before)
		if err != nil {
			s.feed.End(err)
			e.unsubscribe(s.subscription)
			continue
		}
		var result *flow.Result
		s.kept, result = e.start(q, s.sink)
		shape := &feed.Shape{Width: len(s.Fields), Key: q.Key()}
		s.shape = s.shape.Merge(shape)
		if d := s.durable(); d != nil {
			d.Receive(difference(s.result, result), result.Failure)
		} else {
			s.feed.Defer(s.step(nil, result.Failure), func() []table.Change { return difference(s.result, result) })
		}
		s.shape = shape
	}
}

// difference returns the changes that turn one result into another.
func difference(from, to *flow.Result) []table.Change {
	var net table.Net
	for row := range from.Rows(unchecked) {
		net.Add(table.Change{Row: row, Weight: -1})
	}
	for row := range to.Rows(unchecked) {
		net.Add(table.Change{Row: row, Weight: 1})
	}
	return net.Changes()
}

func (e *Engine) prepareAgain(s *subscription, before *catalog.Catalog) (*flow.Query, error) {
	ended := func(format string, args ...any) error {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the subscription has ended: "+format, args...)
	}
	if d := s.durable(); d != nil && e.Catalog().Relation(d.relation.ID) == nil {
		return nil, ended("%q was dropped", d.relation.Name)
	}
	for _, use := range s.Definition.Uses {
		is := e.Catalog().Relation(use.ID)
		if is == nil {
			was := before.Relation(use.ID)
			return nil, ended("%s %q was dropped", was.Kind, was.Name)
		}
		for _, slot := range use.Read {
			if slot >= len(is.Columns) || is.Columns[slot].Name == "" {
				return nil, ended("column %q of %q was dropped", use.Columns[slot], is.Name)
			}
		}
	}
	q, fields, err := Prepare(e.Catalog(), s.Definition, s.ParamTypes, s.Params)
	if err != nil {
		return nil, ended("%s", sqlerr.From(err).Message)
	}
	if !value.SameTypes(fields, s.Fields) {
		return nil, ended("the types of its columns have changed")
	}
	return q, nil
}
