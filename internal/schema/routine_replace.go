package schema

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// replaceRoutine puts r in the place of one with the same parameters. The engine starts the kept queries above it anew,
// so all of those must still make sense.
func (e *Editor) replaceRoutine(was, r *catalog.Relation, with []sql.Option) error {
	options := option.Read(with, nil, nil)
	discard := options.Bool("discard", false)
	if err := options.Err(); err != nil {
		return err
	}
	if err := checkCalledAlike(was, r); err != nil || sameRoutine(*was.Routine, *r.Routine) {
		return err
	}
	if err := e.put(r); err != nil {
		return err
	}
	if err := e.catalog().CheckAcyclic(r); err != nil {
		return err
	}
	if err := cmp.Or(e.checkDependents(r), e.checkUnmerged()); err != nil {
		return err
	}
	above := append(e.catalog().Above(r.ID), r)
	for _, changed := range above {
		if err := e.checkTablesCalling(changed, r); err != nil {
			return err
		}
	}
	for _, view := range above {
		if view.Kind == catalog.MaterializedView && !view.Remembers { // see saveQuery
			if _, err := e.result(view.Query, e.catalog().Owner(view)); err != nil {
				return err
			}
		}
	}
	return e.checkDiscards(r, discard)
}

// checkCalledAlike reports whether every call of one routine is also a call of its replacement.
func checkCalledAlike(was, r *catalog.Relation) error {
	refuse := func(format string, args ...any) error {
		return badRoutine(format, args...).WithHint("Drop %s first.", describe(was))
	}
	switch {
	case was.Kind != r.Kind:
		return sqlerr.New(sqlerr.WrongObjectType, "cannot change routine kind").WithDetail("It is %s.", describe(was))
	case was.Routine.Result != r.Routine.Result || was.Routine.Trigger != r.Routine.Trigger:
		return refuse("cannot change return type of existing function")
	case len(was.Routine.Defaults) > len(r.Routine.Defaults):
		return refuse("cannot remove parameter defaults from existing function")
	}
	for i, p := range was.Routine.Params {
		if p.Name != "" && p.Name != r.Routine.Params[i].Name {
			return refuse("cannot change name of input parameter %q", p.Name)
		}
	}
	return nil
}

// sameRoutine compares the two as they are stored, so that running a file of definitions again disturbs nothing.
func sameRoutine(a, b catalog.Routine) bool {
	a.Version = b.Version
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return slices.Equal(first, second)
}

// checkTablesCalling refuses the replacement of a routine if a table holds the results of a function that changes with
// it, or could no longer be written.
func (e *Editor) checkTablesCalling(function, replaced *catalog.Relation) error {
	refuse := func(by string) *sqlerr.Error {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot change %s, because %s depends on it", describe(replaced), by)
	}
	for _, table := range e.catalog().Users(function.ID) {
		if function.Routine == nil || !table.Stored() {
			continue
		}
		for _, x := range table.Indexes {
			if x.Names(function.ID) {
				return refuse("index " + x.Name).WithHint("Drop the index, and create it again afterwards.")
			}
		}
		for _, c := range table.Columns {
			if c.Generated.Names(function.ID) {
				return refuse("column " + c.Name + " of " + describe(table)).WithHint("Drop the column, and add it again afterwards.")
			}
		}
		if err := e.shaper().CheckTable(table); err != nil {
			return refuse(describe(table)).WithDetail("It would fail: %s.", sqlerr.From(err).Message)
		}
	}
	return nil
}
