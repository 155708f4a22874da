package engine

import (
	"fmt"
	"iter"
	"slices"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/flow"
	"github.com/heddledb/heddle/internal/value"
)

// Binder returns the context in which to bind a query that is to be kept. Such a query reads only tables:
// it shares the operators of the views that it names.
func Binder(c *catalog.Catalog) bind.Context {
	return bind.Context{Catalog: c, Kept: true, Inline: func(*catalog.Relation) bool { return true }}
}

// Prepare makes a stored query ready to be kept, or says why it cannot be.
func Prepare(
	c *catalog.Catalog, d *catalog.Definition, types []value.Type, params []value.Value,
) (*flow.Query, []value.Field, error) {
	zone, err := value.LoadZone(d.Zone)
	if err != nil {
		return nil, nil, err
	}
	binder := Binder(c)
	binder.Params = types
	statement, err := binder.Query(d)
	if err != nil {
		return nil, nil, err
	}
	q, err := flow.Prepare(statement, params, zone)
	return q, statement.Fields, err
}

// keepNamed brings the views and durable subscriptions into line with a new catalog. Their queries were
// checked when they were defined.
func (e *Engine) keepNamed(before *catalog.Catalog) (err error) {
	for _, r := range e.Catalog().Relations() {
		switch changed := before.Relation(r.ID) != r; {
		case r.Kind == catalog.MaterializedView && (changed || e.views[r.ID] == nil):
			err = e.keepView(r)
		case r.Kind == catalog.Subscription && changed:
			err = e.keepDurable(r)
		}
		if err != nil {
			return fmt.Errorf("cannot keep %s %q: %w", r.Kind, r.Name, err)
		}
	}
	return nil
}

// start attaches a query without letting go of the lock, as a logged one must be at its exact position.
// It fails only for want of memory, and only if the sink is expendable.
func (e *Engine) start(q *flow.Query, sink flow.Sink) (kept *flow.Kept, result *flow.Result, err error) {
	check := unchecked
	if _, ok := sink.(flow.Expendable); ok {
		check = e.config.Room
	}
	kept = e.graph.Attach(q)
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
func upset(query *catalog.Definition, before, after *catalog.Catalog) bool {
	changed := func(d *catalog.Definition) bool {
		return slices.ContainsFunc(d.Uses, func(use catalog.Use) bool {
			return upsetUse(use, before.Relation(use.ID), after.Relation(use.ID))
		})
	}
	return changed(query) || slices.ContainsFunc(before.Under(query), func(r *catalog.Relation) bool {
		return r.Query != nil && changed(r.Query)
	})
}

func upsetUse(use catalog.Use, was, is *catalog.Relation) bool {
	switch {
	case was == is:
		return false
	case was == nil || is == nil:
		return true
	case was.Query != nil:
		return !was.Query.Equal(is.Query)
	}
	return was.Indexes[0].ID != is.Indexes[0].ID || slices.ContainsFunc(use.Read, func(slot int) bool {
		return is.Columns[slot].Name == "" || is.Columns[slot].Type != was.Columns[slot].Type
	})
}
