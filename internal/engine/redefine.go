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
		if s := e.subscriptions[name]; upset(s.Definition, before, after) {
			suspended = append(suspended, suspension{s, s.kept.Result()})
			s.kept.Detach()
			s.kept = nil
		}
	}
	return suspended
}

func (e *Engine) revive(suspended []suspension, before *catalog.Catalog) {
	for _, s := range suspended {
		q, err := e.prepareAgain(s.Query, before)
		if err != nil {
			s.feed.End(err)
			e.unsubscribe(s.subscription)
			continue
		}
		var result *flow.Result
		s.kept, result = e.start(q, s.subscription)
		var difference table.Net
		sum(&difference, s.result, -1)
		sum(&difference, result, 1)

		shape := &feed.Shape{Width: len(s.Fields), Key: q.Key()}
		s.shape = s.shape.Merge(shape)
		s.Receive(difference.Changes(), result.Failure)
		s.shape = shape
	}
}

func (e *Engine) prepareAgain(query Query, before *catalog.Catalog) (*flow.Query, error) {
	ended := func(format string, args ...any) error {
		return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "the subscription has ended: "+format, args...)
	}
	for _, use := range query.Definition.Uses {
		was, is := before.Relation(use.ID), e.Catalog().Relation(use.ID)
		if is == nil {
			return nil, ended("%s %q was dropped", was.Kind, was.Name)
		}
		for _, slot := range use.Read {
			if slot >= len(is.Columns) || is.Columns[slot].Name == "" {
				return nil, ended("column %q of %q was dropped", use.Columns[slot], is.Name)
			}
		}
	}
	q, fields, err := Prepare(e.Catalog(), query.Definition, query.ParamTypes, query.Params)
	if err != nil {
		return nil, ended("%s", sqlerr.From(err).Message)
	}
	if !value.SameTypes(fields, query.Fields) {
		return nil, ended("the types of its columns have changed")
	}
	return q, nil
}
