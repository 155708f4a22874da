package engine

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/split"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

// Binder returns the context in which to bind a query that is to be kept. Such a query reads only tables:
// it shares the operators of the views that it names.
func Binder(c *catalog.Catalog) bind.Context {
	return bind.Context{Catalog: c, Kept: true, Inline: func(*catalog.Relation) bool { return true }}
}

// prepare makes a plain subscription's query ready to be kept, or says why it cannot be.
func (q *Query) prepare(c *catalog.Catalog) (*flow.Query, []value.Field, error) {
	statement, err := q.bind(c)
	if err != nil {
		return nil, nil, err
	} else if split.Needed(statement) {
		return nil, nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "it now reads partitioned data, and must be made again")
	}
	return prepare(statement, q.Params, q.Definition.Zone)
}

func (q *Query) bind(c *catalog.Catalog) (*plan.Statement, error) {
	binder := Binder(c)
	binder.Params, binder.Actor = q.ParamTypes, q.Actor
	return binder.Query(q.Definition)
}

// PrepareNamed makes a view, a subscription, a derived stream or a rule ready to be kept, as its owner. If privileges or
// policies are what stands in the way, the query is one that gives nothing, and has that as the Denial of its Grounds.
func PrepareNamed(c *catalog.Catalog, r *catalog.Relation) (*flow.Query, []value.Field, error) {
	statement, q, err := bindNamed(c, r)
	if err != nil {
		return nil, nil, err
	}
	return q, statement.Fields, nil
}

// bindNamed is PrepareNamed for those who want the statement too.
func bindNamed(c *catalog.Catalog, r *catalog.Relation) (*plan.Statement, *flow.Query, error) {
	statement, q, denial := prepareNamed(c, r, bind.Enforced)
	if denial == nil {
		return statement, q, nil
	}
	if _, _, err := prepareNamed(c, r, bind.Unchecked); err != nil {
		return nil, nil, err
	}
	statement, q, err := prepareNamed(c, r, bind.Blind)
	if err != nil {
		return nil, nil, err
	}
	q.Grounds = &catalog.Grounds{Denial: denial, Facts: denial.Error()}
	return statement, q, nil
}

func prepareNamed(c *catalog.Catalog, r *catalog.Relation, scrutiny bind.Scrutiny) (*plan.Statement, *flow.Query, error) {
	binder := Binder(c).As(r)
	binder.Scrutiny = scrutiny
	statement, err := (*plan.Statement)(nil), error(nil)
	if r.Feeds() == 0 {
		statement, err = binder.Query(r.Query)
	} else {
		statement, err = binder.Rule(r)
	}
	if err != nil {
		return nil, nil, err
	}
	q, _, err := prepare(statement, nil, r.Query.Zone)
	return statement, q, err
}

func prepare(statement *plan.Statement, params []value.Value, zoneName string) (*flow.Query, []value.Field, error) {
	zone, err := value.LoadZone(zoneName)
	if err != nil {
		return nil, nil, err
	}
	q, err := flow.Prepare(statement, params, zone)
	return q, statement.Fields, err
}

// keepChanged follows a change of the catalog, but for the merges, which it leaves to adoptChange.
func (e *Engine) keepChanged(before *catalog.Catalog) error {
	if err := e.keepNamed(before, e.Catalog(), false); err != nil {
		return err
	} else if err := e.keepPortions(false); err != nil {
		return err
	}
	if e.config.Partition == 0 && len(e.portions)+len(e.junctions) > 0 {
		if e.adopted.Swap(before) != nil {
			return errors.New("the catalog has changed twice between two collections")
		}
		e.ringCollector()
	}
	return nil
}

// keepNamed brings the named queries that are Merged, or the others, into line with a catalog, each after those that it
// reads. They were checked when they were defined.
func (e *Engine) keepNamed(before, after *catalog.Catalog, merged bool) error {
	if e.config.Partition != 0 {
		return nil
	}
	kept := map[catalog.ID]bool{}
	var keep func(r *catalog.Relation) error
	keep = func(r *catalog.Relation) error {
		if r.Query == nil || kept[r.ID] || e.keptOf(r.ID) != nil && before.Relation(r.ID) == r {
			return nil
		}
		kept[r.ID] = true
		for _, use := range r.Query.Uses {
			if err := keep(after.Relation(use.ID)); err != nil {
				return err
			}
		}
		if r.Merged != merged {
			return nil
		} else if err := e.keepOne(r); err != nil {
			return fmt.Errorf("cannot keep %s %q: %w", r.Kind, r.Name, err)
		}
		return nil
	}
	for _, r := range after.Relations() {
		if err := keep(r); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) keepOne(r *catalog.Relation) error {
	switch {
	case r.Kind == catalog.View:
		return nil
	case r.Kind == catalog.MaterializedView:
		return e.keepView(r)
	case r.Feeds() != 0 && !r.Received():
		return e.keepRule(r)
	}
	return e.keepDurable(r)
}

// finishKeeping follows keepNamed, once every query that goes on has taken its state.
func (e *Engine) finishKeeping() {
	clear(e.bequests)
	clear(e.lapsed)
	e.listTableRules()
	e.rankStreams()
	e.retaining = nil
	for _, s := range e.streams {
		if s.relation.Timing.Retention > 0 || s.rows.Len() > 0 {
			e.retaining = append(e.retaining, s)
		}
	}
}

// attach puts a query on its timeline.
func (e *Engine) attach(q *flow.Query, logged bool, saved []flow.State) *flow.Kept {
	if t := e.timelineOf(q, logged); t != nil {
		return e.graph.AttachOn(t.Timeline, q, saved)
	}
	return e.graph.AttachOn(e.graph.Clock, q, saved)
}

// start attaches a query without letting go of the lock, as a logged one must be at its exact position.
// It fails only for want of memory, and only if the sink is expendable.
func (e *Engine) start(
	q *flow.Query, sink flow.Sink, logged bool, saved []flow.State,
) (kept *flow.Kept, result *flow.Result, err error) {
	check := unchecked
	if _, ok := sink.(flow.Expendable); ok {
		check = e.config.Room
	}
	kept = e.attach(q, logged, saved)
	if err = kept.Build(check); err == nil {
		result = kept.Start(sink)
		err = kept.Err()
	}
	if err != nil {
		kept.Detach()
		return nil, nil, err
	}
	return kept, result, nil
}

func unchecked() error { return nil }

// rowsOf yields all of a result's rows.
func rowsOf(result *flow.Result) iter.Seq[value.Row] {
	return func(yield func(value.Row) bool) {
		result.Rows(unchecked)(func(row value.Row, _ error) bool { return yield(row) }) // only the check can fail it
	}
}

// upset reports whether going from one catalog to the next changes what a query means or how its rows
// are identified. Adding a column or an index does not, nor does renaming.
func (e *Engine) upset(query *catalog.Definition, before, after *catalog.Catalog) bool {
	changed := func(d *catalog.Definition) bool {
		return slices.ContainsFunc(d.Uses, func(use catalog.Use) bool {
			return upsetUse(use, before.Relation(use.ID), after.Relation(use.ID))
		})
	}
	return changed(query) || slices.ContainsFunc(before.Under(query), func(r *catalog.Relation) bool {
		return e.lapsed[r.ID] || slices.ContainsFunc(r.Reading(), changed)
	})
}

func upsetUse(use catalog.Use, was, is *catalog.Relation) bool {
	switch {
	case was == is:
		return false
	case was == nil || is == nil:
		return true
	case was.Routine != nil:
		return was.Routine.Version != is.Routine.Version
	case was.Query != nil:
		return !was.Query.Equal(is.Query) || was.Trigger != is.Trigger || was.Owner != is.Owner
	case (was.Cache == nil) != (is.Cache == nil), was.Cache != nil && was.Cache.Roster != is.Cache.Roster:
		return true
	}
	return was.Indexes[0].ID != is.Indexes[0].ID || slices.ContainsFunc(use.Read, func(slot int) bool {
		return is.Columns[slot].Name == "" || is.Columns[slot].Type != was.Columns[slot].Type
	})
}
