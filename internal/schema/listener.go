package schema

import (
	"slices"
	"strings"

	"github.com/heddledb/heddle/internal/catalog"
	"github.com/heddledb/heddle/internal/option"
	"github.com/heddledb/heddle/internal/sql"
	"github.com/heddledb/heddle/internal/sqlerr"
)

// createListener makes a durable subscription to all of a relation, whose reader is the database.
func (e *Editor) createListener(s *sql.CreateListener) error {
	d, was, err := e.draftQuery(s.Name, catalog.Listener, s.OrReplace, s.IfNotExists)
	if d == nil {
		return err
	} else if err := e.checkSubscriptionLimit(); err != nil && was == nil {
		return err
	}
	d.Kind = catalog.Subscription
	options := option.Read(s.Options, nil, nil)
	d.setQueue(&options)
	discard := options.Bool("discard", false)
	skips, err := skipsFailures(&options)
	if err != nil {
		return err
	}
	on, err := e.listenable(s)
	if err != nil {
		return err
	}
	all, err := sql.ParseQuery("SELECT * FROM " + on.Quoted())
	if err != nil {
		return err
	} else if err := d.setQuery(all, nil); err != nil {
		return err
	}
	if was != nil && (was.Query.Uses[0].ID != on.ID || !slices.Equal(was.Columns, d.Columns)) {
		if err := e.retireListener(was, discard); err != nil {
			return err
		}
		d.ID, was = e.newID(), nil
	}
	h, err := e.hook("", &s.Hook, d.Relation)
	if err != nil {
		return err
	}
	h.Skips, d.Listener = skips, &h
	return d.saveQuery(was, discard)
}

func skipsFailures(options *option.List) (bool, error) {
	text, given := options.Text("on_error")
	if text = strings.ToLower(text); given && text != "retry" && text != "skip" {
		return false, sqlerr.New(sqlerr.InvalidParameterValue, "invalid value for option \"on_error\": %q", text).
			At(options.Position("on_error")).WithHint("It is retry or skip.")
	}
	return text == "skip", options.Err()
}

// listenable returns the relation that a listener is on.
func (e *Editor) listenable(s *sql.CreateListener) (*catalog.Relation, error) {
	on, err := e.lookup(s.Table, "", false)
	switch {
	case err != nil:
		return nil, err
	case on.Variable || !on.Stored() && on.Kind != catalog.View && on.Kind != catalog.MaterializedView:
		return nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a table, a stream or a view", on.Name).
			At(s.Table.Pos).WithHint("It is a %s.", on.Noun())
	case s.Of != nil:
		return nil, sqlerr.Unsupported("UPDATE OF in a listener").At(s.Of[0].Pos).
			WithHint("Compare the values: WHEN (old.x IS DISTINCT FROM new.x).")
	}
	return on, checkCommands(s.Commands, on)
}

// retireListener drops one whose queue has rows of another shape than those of its replacement.
func (e *Editor) retireListener(was *catalog.Relation, discard bool) error {
	if !discard && slices.Contains(e.Txn.Engine().Backlog(), was.ID) {
		return sqlerr.New(sqlerr.ObjectInUse, "cannot change the relation or the columns of listener %q while it has calls to make", was.Name).
			WithHint("See heddle.listeners, and try again when it is idle. To lose them, add WITH (discard = true).")
	}
	return e.dropRelations([]*catalog.Relation{was}, false)
}
