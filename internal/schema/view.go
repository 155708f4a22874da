package schema

import (
	"cmp"
	"slices"

	"github.com/heddledb/heddle/internal/bind"
	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/engine"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/plan"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
	"github.com/heddledb/heddle/internal/value"
)

func (e *Editor) createView(s *sql.CreateView, kind catalog.Kind) error {
	isOwn := func(o sql.Option) bool { return o.Name == "discard" || o.Name == "security_barrier" }
	storage := slices.DeleteFunc(slices.Clone(s.Options), isOwn)
	own := slices.DeleteFunc(slices.Clone(s.Options), func(o sql.Option) bool { return !isOwn(o) })
	options := option.Read(own, nil, nil)
	options.Bool("security_barrier", true) // every view is one
	discard := options.Bool("discard", false)
	if err := cmp.Or(checkStorageOptions(storage), options.Err()); err != nil {
		return err
	}
	d, was, err := e.draftQuery(s.Name, kind, s.OrReplace, s.IfNotExists)
	if d == nil {
		return err
	}
	if err := d.setQuery(s.Query, s.Columns); err != nil {
		return err
	}
	return d.saveQuery(was, discard)
}

// draftQuery starts a relation that has a query, and returns the one that it replaces, if any.
func (e *Editor) draftQuery(name sql.QualifiedName, kind catalog.Kind, orReplace, ifNotExists bool) (
	d *draft, was *catalog.Relation, err error,
) {
	schema, err := e.home(name)
	if err != nil {
		return nil, nil, err
	}
	if orReplace && e.catalog().Lookup(nil, schema, name.Name) != nil {
		name.Schema = schema
		was, err := e.find(name, kind, false)
		if err != nil {
			return nil, nil, err
		}
		return e.draft(was), was, nil
	}
	r, err := e.newRelation(name, kind, ifNotExists)
	if r == nil {
		return nil, nil, err
	}
	return e.draft(r), nil, nil
}

// setQuery gives a view or a subscription its query and its columns.
func (d *draft) setQuery(q *sql.Query, names []sql.Name) error {
	query, bound, err := d.editor.keeper().DefineQuery(q)
	if err != nil {
		return err
	}
	if len(bound.Writes) > 0 {
		return sqlerr.Unsupported("a %s that writes or locks rows", d.Kind)
	}
	replaced := d.Columns
	d.Query, d.Columns = query, nil
	if err := d.appendFields(bound.Fields, names); err != nil {
		return err
	}
	for slot := range min(len(replaced), len(d.Columns)) {
		d.Columns[slot].Comment = replaced[slot].Comment
	}
	if d.Kind == catalog.MaterializedView {
		d.Remembers = plan.Remembers(bound.Root)
		d.keyByAllColumns()
	}
	return nil
}

// saveQuery checks and saves a draft that has a query, in place of was unless that is nil or the same.
func (d *draft) saveQuery(was *catalog.Relation, discard bool) error {
	e := d.editor
	if was != nil {
		if d.Query.Restarts = was.Query.Restarts; e.Txn.Engine().Halted(was.ID) {
			d.Query.Restarts++
		}
		if d.sameAs(was) {
			return nil
		}
	}
	if was == nil && d.Succeeds == 0 && d.Kind != catalog.View {
		d.Merged = e.catalog().Spans(d.Relation)
	}
	if err := d.save(); err != nil {
		return err
	}
	if err := e.catalog().CheckAcyclic(d.Relation); err != nil {
		return err
	}
	if was != nil || d.Succeeds != 0 {
		if err := e.checkUnmerged(); err != nil {
			return err
		}
	}
	if was != nil {
		if err := d.checkReplaces(was); err != nil {
			return err
		}
	}
	if err := e.checkQuery(d.Relation); err != nil {
		return err
	}
	if err := e.checkRuns(d.Relation); err != nil {
		return err
	}
	// The engine builds a view as the commit is applied, where nothing can refuse or cancel it. So try it here.
	if d.Kind == catalog.MaterializedView && !d.Remembers {
		if _, err := e.result(d.Query, e.catalog().Owner(d.Relation)); err != nil {
			return err
		}
	}
	if was == nil {
		return nil
	}
	if err := e.refreshLinks(was.ID); err != nil {
		return err
	} else if err := e.checkDependents(was); err != nil {
		return err
	}
	return e.checkDiscards(d.Relation, discard)
}

func (d *draft) sameAs(was *catalog.Relation) bool {
	return was.Query.Equal(d.Query) && slices.Equal(was.Columns, d.Columns) && d.Listener == nil && d.Connector == nil &&
		was.Queue == d.Queue && was.Timing == d.Timing && was.Trigger == d.Trigger && was.Target == d.Target
}

// keyByAllColumns gives a materialized view the hidden column that numbers the copies of a row, and its first index.
func (d *draft) keyByAllColumns() {
	d.Columns = append(d.Columns, catalog.Column{Type: value.Int8.Type(), NotNull: true})
	key := catalog.Index{ID: d.editor.newID(), Unique: true, NullsNotDistinct: true}
	for slot := range d.Columns {
		key.Parts = append(key.Parts, catalog.IndexPart{Slot: slot})
	}
	d.Indexes = slices.Replace(d.Indexes, 0, min(1, len(d.Indexes)), key)
}

// checkReplaces allows a new query that has the old one's columns, and perhaps more after them.
func (d *draft) checkReplaces(was *catalog.Relation) error {
	if d.Kind == catalog.Subscription && len(d.Columns) > len(was.Columns) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot add columns to a %s", d.Noun()).
			WithDetail("The changes in its queue do not have them.")
	}
	for slot, old := range was.Columns {
		switch {
		case old.Name == "":
		case slot >= len(d.Columns) || d.Columns[slot].Name == "":
			return sqlerr.New(sqlerr.InvalidTableDefinition, "cannot drop columns from %s", d.Kind)
		case d.Columns[slot].Name != old.Name:
			return sqlerr.New(sqlerr.InvalidTableDefinition,
				"cannot change name of %s column %q to %q", d.Kind, old.Name, d.Columns[slot].Name)
		case d.Columns[slot].Type.OID() != old.Type.OID():
			return sqlerr.New(sqlerr.InvalidTableDefinition,
				"cannot change data type of %s column %q from %s to %s", d.Kind, old.Name, old.Type, d.Columns[slot].Type)
		}
	}
	return nil
}

// checkQuery reports whether a relation's query binds, and can be kept if it is to be.
func (e *Editor) checkQuery(r *catalog.Relation) error {
	if r.Routine != nil {
		return e.keeper().CheckRoutine(r)
	} else if r.Kind == catalog.View {
		_, err := e.keeper().Query(r.Query)
		return err
	}
	for _, under := range e.catalog().Under(r.Query) {
		if under.Kind == catalog.SystemView {
			return sqlerr.Unsupported("a %s over the system view %s", r.Kind, under.Name).WithHint("Use SUBSCRIBE.")
		}
	}
	if err := e.checkKind(r); err != nil {
		return err
	}
	if r.Merged {
		return e.checkMerged(r)
	}
	_, _, err := engine.PrepareNamed(e.catalog(), r)
	return err
}

// checkRuns reports whether a query that is to be kept may run, as its owner.
func (e *Editor) checkRuns(r *catalog.Relation) error {
	if r.Kind == catalog.View || r.Owner == catalog.Administrator && len(e.catalog().Roles()) == 1 {
		return nil
	}
	q, _, err := engine.PrepareNamed(e.catalog(), r)
	if err != nil {
		return err
	} else if denial := q.Grounds.OrNone().Denial; denial != nil {
		return denial
	}
	if r.Kind == catalog.Rule && r.Received() {
		_, err = bind.Context{Catalog: e.catalog()}.RuleInsert(r)
	}
	return err
}

// checkKind reports whether a query that is to be kept gives what its kind of relation needs.
func (e *Editor) checkKind(r *catalog.Relation) error {
	if r.Kind == catalog.Rule && r.Received() {
		_, err := e.shaper().RuleInsert(r)
		return err
	} else if r.Kind != catalog.MaterializedView {
		return nil
	}
	switch bound, err := e.keeper().Query(r.Query); {
	case err != nil:
		return err
	case plan.Events(bound.Root):
		return sqlerr.New(sqlerr.InvalidObjectDefinition, "a materialized view holds rows, but its query gives events").
			WithHint("Use CREATE STREAM name AS SELECT ..., or give the stream a window, such as #time(10 min).")
	case plan.Remembers(bound.Root) != r.Remembers:
		return sqlerr.Unsupported("changing whether a materialized view depends on past events")
	}
	return nil
}

// checkDependents refuses a change to a relation that breaks a query above it.
func (e *Editor) checkDependents(changed *catalog.Relation) error {
	for _, r := range e.catalog().Above(changed.ID) {
		if err := e.checkQuery(r); err != nil {
			return sqlerr.New(sqlerr.DependentObjectsStillExist,
				"cannot change %s, because %s depends on it", describe(changed), describe(r)).
				WithDetail("It would fail: %s.", sqlerr.From(err).Message)
		}
	}
	return nil
}
