package engine

import (
	"maps"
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
	for _, name := range slices.Sorted(maps.Keys(e.subscriptions)) {
		if s := e.subscriptions[name]; upset(s.Definition, before, after) || s.replacedIn(after) {
			suspended = append(suspended, suspension{s, s.kept.Result()})
			s.kept.Detach()
			s.kept = nil
		}
	}
	return suspended
}

// replacedIn reports whether s is durable, and has another query or none in the catalog.
func (s *subscription) replacedIn(c *catalog.Catalog) bool {
	d := s.durable()
	if d == nil {
		return false
	}
	r := c.Relation(d.relation.ID)
	return r == nil || !r.Query.Equal(s.Definition)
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
		var difference table.Net
		sum(&difference, s.result, -1)
		sum(&difference, result, 1)

		shape := &feed.Shape{Width: len(s.Fields), Key: q.Key()}
		s.shape = s.shape.Merge(shape)
		s.sink.Receive(difference.Changes(), result.Failure)
		s.shape = shape
	}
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
